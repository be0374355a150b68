"""The files that steps make, and how they are told from those that people wrote."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlguard.runner.failures import Failure
from sqlguard.runner.session import Name
from sqlguard.runner.state import Artifact, State


@contextmanager
def writing(file: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Failure(f"cannot write {file}: {error.strerror}") from None


def file_digest(file: Path) -> str:
    """Empty for a folder, or a file that is not there."""
    with suppress(OSError), file.open("rb") as data:
        return hashlib.file_digest(data, "sha256").hexdigest()
    return ""


def file_key(pipeline: str, path: str) -> Name:
    return Name(f"file:{pipeline}", path)


class Files:
    """The database knows each file's last digest, and a list in the folder those that runs wrote there."""

    def __init__(self, folder: Path, pipeline: str, state: State) -> None:
        self._folder, self._list, self._pipeline, self._state = folder, folder / ".sqlguard_files", pipeline, state
        self._here: dict[str, str] = {}
        with suppress(OSError, ValueError):
            self._here = dict(line.split("  ", 1)[::-1] for line in self._list.read_text("utf-8").splitlines())

    def artifact(self, path: str) -> Artifact:
        return self._state.artifact(file_key(self._pipeline, path))

    def is_outdated(self, path: str) -> bool:
        """Whether a run wrote it, but one on another machine or database has since."""
        return self._here.get(path) == file_digest(self._folder / path) != self.artifact(path).contents

    def is_others(self, path: str) -> bool:
        return file_digest(self._folder / path) not in ("", self.artifact(path).contents, self._here.get(path))

    def note(self, path: str) -> None:
        self._here[path] = file_digest(self._folder / path)
        lines = "".join(f"{digest}  {path}\n" for path, digest in self._here.items() if digest)
        # Without the list, a file is at worst kept when it need not be.
        with suppress(OSError, ValueError):
            self._list.write_text(lines, "utf-8") if lines else self._list.unlink()
