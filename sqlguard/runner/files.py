"""The files that steps make."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from sqlguard.runner.failures import Failure


def stamp_of(file: Path) -> str:
    """Empty for a folder, or a file that is not there."""
    try:
        with file.open("rb") as data:
            return hashlib.file_digest(data, "sha256").hexdigest()
    except OSError:
        return ""


def remove(file: Path) -> None:
    try:
        file.unlink()
    except OSError as error:
        raise Failure(f"cannot remove {file}: {error.strerror}") from None


class Draft:
    """A report that takes the earlier one's place only once its step is done."""

    def __init__(self, file: Path) -> None:
        self._file, self._draft = file, file.with_name(f".{file.name}.tmp")
        self.discard()

    def write(self, lines: Iterable[bytes]) -> None:
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with self._draft.open("ab") as out:
                out.writelines(lines)
        except OSError as error:
            raise Failure(f"cannot write {self._file}: {error.strerror}") from None

    @property
    def digest(self) -> str:
        return stamp_of(self._draft)

    def publish(self) -> None:
        try:
            self._draft.replace(self._file)
        except OSError as error:
            raise Failure(f"cannot write {self._file}: {error.strerror}") from None

    def discard(self) -> None:
        if os.path.lexists(self._draft):
            remove(self._draft)
