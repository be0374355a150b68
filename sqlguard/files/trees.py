"""A project's files: as they are on disk, or as a commit holds them."""

import os
import sys
import time
from functools import cached_property
from pathlib import Path
from typing import Protocol

from sqlguard.config.files import git_root
from sqlguard.errors import UsageError
from sqlguard.files.git import git, git_lines
from sqlguard.model import limits

_NEVER_SOURCES = frozenset(("node_modules", "__pycache__", "site-packages"))
# A file changed this recently could change again within one tick of a coarse file clock.
_SETTLING_NS = 2_000_000_000


class Tree(Protocol):
    @property
    def paths(self) -> list[str]: ...

    def read(self, path: str) -> bytes:
        """Raises OSError."""

    def signature(self, path: str) -> str | None:
        """Text that changes whenever the content does; empty if there is none; None if the file is gone."""


class WorkTree:
    def __init__(self, root: Path, tracked: bool) -> None:
        self.root, self._tracked = root, tracked
        # The folders that could not be listed, each with the reason.
        self.unreadable: dict[str, str | None] = {}
        self._prefix = os.path.join(root, "")
        self._settled = time.time_ns() - _SETTLING_NS

    @cached_property
    def listed_by_git(self) -> list[str] | None:
        untracked = () if self._tracked else ("--others", "--exclude-standard")
        listed = git_lines(self.root, "ls-files", "-z", "--cached", *untracked) if git_root(self.root) else None
        if self._tracked and listed is None:
            raise UsageError(f"--tracked needs a git repository, and git finds none at {self.root}")
        # Git lists nothing in a folder that it ignores, though the user has asked for that folder.
        return listed if listed or self._tracked else None

    @cached_property
    def paths(self) -> list[str]:
        listed = self.listed_by_git
        return self.walk("") if listed is None else listed

    def walk(self, folder: str) -> list[str]:
        def prefix(path: str) -> str:
            return f"{Path(path).relative_to(self.root).as_posix()}/".removeprefix("./")

        def note(error: OSError) -> None:
            self.unreadable[prefix(error.filename)] = error.strerror

        found: list[str] = []
        for parent, folders, files in os.walk(self.root / folder, onerror=note):
            folders[:] = [name for name in folders if name[0] != "." and name not in _NEVER_SOURCES]
            found += map(prefix(parent).__add__, files)
        return found

    def read(self, path: str) -> bytes:
        with open(self._prefix + path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size > limits.FILE_BYTES:
                raise OSError(0, f"at {size:,} bytes it is over the limit of {limits.FILE_BYTES >> 20} MB")
            return file.read()

    def signature(self, path: str) -> str | None:
        try:
            status = os.stat(self._prefix + path)
        except OSError:
            return "" if os.path.lexists(self._prefix + path) else None
        if status.st_mode & 0o170000 != 0o100000:
            return None
        # No program can set the change time back. Windows has none.
        if status.st_ctime_ns > self._settled or sys.platform == "win32":
            return ""
        return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


class CommitTree:
    """Files that are the same on disk are read from there."""

    def __init__(self, now: WorkTree, commit: str) -> None:
        self._now, self._commit = now, commit
        self.paths = git_lines(now.root, "ls-tree", "-r", "-z", "--name-only", commit) or []
        self._changed = set(
            git_lines(now.root, "diff", "--relative", "--no-renames", "--name-only", "-z", commit, "--") or ()
        )

    def read(self, path: str) -> bytes:
        if path not in self._changed:
            return self._now.read(path)
        data = git(self._now.root, "cat-file", "blob", f"{self._commit}:./{path}")
        if data is None:
            raise OSError(0, "git cannot show it")
        return data

    def signature(self, path: str) -> str | None:
        return "" if path in self._changed else self._now.signature(path)
