"""The files that steps make, and how they are told from those that people wrote."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlguard.runner.failures import Failure
from sqlguard.runner.session import Name
from sqlguard.runner.state import Made, State


@contextmanager
def writing(file: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Failure(f"cannot write {file}: {error.strerror}") from None


def stamp_of(file: Path) -> str:
    """Empty for a folder, or a file that is not there."""
    with suppress(OSError), file.open("rb") as data:
        return hashlib.file_digest(data, "sha256").hexdigest()
    return ""


def file_key(pipeline: str, path: str) -> Name:
    return Name(f"file:{pipeline}", path)


class Written:
    """The database knows each file's last digest, and a list in the folder those that runs wrote there."""

    def __init__(self, folder: Path, pipeline: str, state: State) -> None:
        self._folder, self._list, self._pipeline, self._state = folder, folder / ".sqlguard_files", pipeline, state
        self._here: dict[str, str] = {}
        with suppress(OSError, ValueError):
            self._here = dict(line.split("  ", 1)[::-1] for line in self._list.read_text("utf-8").splitlines())

    def made(self, path: str) -> Made:
        key = file_key(self._pipeline, path)
        return self._state.made(key) or Made(key)

    def is_outdated(self, path: str) -> bool:
        """Whether a run wrote it, but one on another machine or database has since."""
        return self._here.get(path) == stamp_of(self._folder / path) != self.made(path).contents

    def risk(self, path: str) -> str:
        made, stamp = self.made(path), stamp_of(self._folder / path)
        if stamp not in ("", made.contents, self._here.get(path)):
            return f"no run wrote {path} as it is now"
        return stamp and made.lost_source and f"{path} may be the only copy of its rows, since {made.lost_source}"

    def note(self, path: str) -> None:
        self._here[path] = stamp_of(self._folder / path)
        lines = "".join(f"{stamp}  {path}\n" for path, stamp in self._here.items() if stamp)
        # Without the list, a file is at worst kept when it need not be.
        with suppress(OSError, ValueError):
            self._list.write_text(lines, "utf-8") if lines else self._list.unlink()


def draft_of(file: Path) -> Path:
    """A report takes the earlier one's place only once its step is done."""
    return file.with_name(f".{file.name}.tmp")


def write_draft(file: Path, lines: Iterable[bytes], is_first: bool) -> None:
    with writing(file):
        file.parent.mkdir(parents=True, exist_ok=True)
        with draft_of(file).open("wb" if is_first else "ab") as out:
            out.writelines(lines)
