"""A project's files: as they are on disk, as they are staged, or as a commit holds them."""

import os
import re
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Protocol

from sqlguard.config.files import git_root
from sqlguard.errors import UsageError
from sqlguard.files.git import git, git_lines
from sqlguard.files.history import committed_files, differences, is_under_pre_commit, read_blobs
from sqlguard.model import limits
from sqlguard.model.report import relative_path

_NEVER_SOURCES = frozenset(("node_modules", "__pycache__", "site-packages"))
# A file changed this recently could change again within one tick of a coarse file clock.
SETTLING_NS = 2_000_000_000


class Tree(Protocol):
    @property
    def paths(self) -> list[str]: ...

    def read(self, path: str) -> bytes:
        """Raises OSError."""

    def signature(self, path: str) -> str | None:
        """Text that changes whenever the content does; empty if there is none; None if the file is gone."""


class _Blobs:
    """Some files' contents in git. All those of one kind are fetched together, since each process costs."""

    def __init__(self, root: Path, ids: dict[str, str]) -> None:
        self._root, self.ids = root, ids
        self._by_suffix: dict[str, dict[str, bytes]] = {}

    def read(self, path: str) -> bytes:
        suffix = os.path.splitext(path)[1] or path
        if suffix not in self._by_suffix:
            wanted = (blob for other, blob in self.ids.items() if other.endswith(suffix))
            self._by_suffix[suffix] = read_blobs(self._root, wanted)
        data = self._by_suffix[suffix].get(self.ids[path])
        if data is None:
            raise OSError(0, "git cannot show it")
        return data


class WorkTree:
    def __init__(self, root: Path, tracked: bool, staged: bool = False) -> None:
        self.root, self._tracked = root, tracked
        # The folders that could not be listed, each with the reason.
        self.unreadable: dict[str, str | None] = {}
        self._prefix = os.path.join(root, "")
        self._settled = time.time_ns() - SETTLING_NS
        self._links: list[str] = []
        # The files that have been read or looked at. A hook looks at each once, though it opens two states.
        self.met: dict[str, str | None] = {}
        self._is_staged = staged
        # pre-commit has set unstaged edits aside, unless it was asked to check them.
        edits = differences(root) if staged and not is_under_pre_commit() else {}
        self._staged = _Blobs(root, {path: edit.before for path, edit in edits.items() if edit.before})

    @cached_property
    def listed_by_git(self) -> list[str] | None:
        untracked = () if self._tracked else ("--others", "--exclude-standard")
        top, warnings = git_root(self.root), list[str]()
        entries = git_lines(self.root, "ls-files", "-ztcs", *untracked, warnings=warnings) if top else None
        for folder, reason in re.findall(r"could not open directory '(.*)': (.*)", "\n".join(warnings)):
            self.unreadable[relative_path((top or self.root) / folder, self.root) + "/"] = reason
        if self._tracked and entries is None:
            raise UsageError(f"--tracked needs a git repository, and git finds none at {self.root}")
        # An entry is `? PATH` if untracked, and otherwise `TAG MODE BLOB STAGE\tPATH`.
        listed = [entry[2:] if entry[0] == "?" else entry.partition("\t")[2] for entry in entries or ()]
        self._links = [
            path
            for path, entry in zip(listed, entries or (), strict=True)
            if (os.path.islink(self._prefix + path) if entry[0] == "?" else entry[2:4] == "12")
        ]
        # Git lists nothing in a folder that it ignores, though the user has asked for that folder.
        return listed if listed or self._tracked else None

    @cached_property
    def paths(self) -> list[str]:
        listed = self.listed_by_git
        return list(self.walk("")) if listed is None else listed

    def tracks(self, path: str) -> bool:
        """For a tree of tracked files. The path may lie outside it."""
        if path.startswith("../"):
            return git(self.root, "ls-files", "--error-unmatch", "--", path) is not None
        return path in self.paths

    def has_unstaged_edits(self, path: str) -> bool:
        return path in self._staged.ids

    def linked_folders(self) -> Iterator[str]:
        """The links to folders whose files are not among `paths` already. Walking one may add more."""
        listed = self.paths
        seen: set[Path] = set()
        for link in self._links:
            target = Path(os.path.realpath(self._prefix + link))
            if not os.path.isdir(target) or self.root.is_relative_to(target):
                continue
            inside = f"{target.relative_to(self.root).as_posix()}/" if target.is_relative_to(self.root) else None
            is_listed = inside and any(path.startswith(inside) for path in listed)
            if not is_listed and seen.isdisjoint((target, *target.parents)):
                seen.add(target)
                yield f"{link}/"

    def walk(self, folder: str) -> Iterator[str]:
        def prefix(path: str) -> str:
            return f"{Path(path).relative_to(self.root).as_posix()}/".removeprefix("./")

        def note(error: OSError) -> None:
            self.unreadable[prefix(error.filename)] = error.strerror

        for parent, folders, files in os.walk(self.root / folder, onerror=note):
            folders[:] = sorted(name for name in folders if name[0] != "." and name not in _NEVER_SOURCES)
            here = prefix(parent)
            self._links += [here + name for name in folders if os.path.islink(os.path.join(parent, name))]
            yield from map(here.__add__, files)

    def read(self, path: str) -> bytes:
        if self._is_staged:
            self.signature(path)
        if path in self._staged.ids:
            return self._staged.read(path)
        with open(self._prefix + path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size > limits.FILE_BYTES:
                raise OSError(0, f"at {size:,} bytes it is over the limit of {limits.FILE_BYTES >> 20} MB")
            return file.read()

    def signature(self, path: str) -> str | None:
        if not self._is_staged:
            return self._signature(path)
        if path not in self.met:
            self.met[path] = self._signature(path)
        return self.met[path]

    def _signature(self, path: str) -> str | None:
        if path in self._staged.ids:
            return ""
        try:
            status = os.stat(self._prefix + path)
        except PermissionError:
            return ""
        except OSError:
            return "" if os.path.lexists(self._prefix + path) else None
        if status.st_mode & 0o170000 != 0o100000:
            return None
        # No program can set the change time back. Windows has none.
        if status.st_ctime_ns > self._settled or sys.platform == "win32":
            return ""
        return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


class Reverted:
    """A work tree with some files put back as git has them. Their blobs' ids are empty for files that were added."""

    def __init__(self, now: WorkTree, blobs: Mapping[str, str], unlisted: Iterable[str] = ()) -> None:
        self._now, self._unlisted = now, unlisted
        self._added = {path for path, blob in blobs.items() if not blob}
        self._changed = _Blobs(now.root, {path: blob for path, blob in blobs.items() if blob})

    @cached_property
    def paths(self) -> list[str]:
        listed = dict.fromkeys([*self._now.paths, *self._unlisted, *self._changed.ids])
        return [path for path in listed if path not in self._added]

    def differs(self, path: str) -> bool:
        """Whether a file of the work tree is otherwise here, or absent."""
        return path in self._changed.ids or path not in self._listed

    @cached_property
    def _listed(self) -> set[str]:
        return set(self.paths)

    def only(self, paths: Iterable[str], unlisted: Iterable[str]) -> Reverted:
        """Return the work tree with just these files put back. It lists the `unlisted` files too."""
        return Reverted(self._now, {path: self._changed.ids.get(path, "") for path in paths}, unlisted)

    def read(self, path: str) -> bytes:
        if path in self._added:
            raise FileNotFoundError(0, "the commit does not have it")
        return self._changed.read(path) if path in self._changed.ids else self._now.read(path)

    def signature(self, path: str) -> str | None:
        if path in self._added:
            return None
        return "" if path in self._changed.ids else self._now.signature(path)


class CommitTree(Reverted):
    """A commit's files. Those that are the same on disk are read from there."""

    def __init__(self, now: WorkTree, commit: str) -> None:
        files = committed_files(now.root, commit)
        # The files that git finds changed since.
        self.edited = differences(now.root, commit).keys()
        changed = (*self.edited, *filter(now.has_unstaged_edits, files))
        super().__init__(now, {path: files.get(path, "") for path in changed})
        self.paths = list(files)


def content(tree: Tree, path: str) -> bytes:
    """Empty for a file that cannot be read."""
    try:
        return tree.read(path)
    except OSError:
        return b""


def content_if_there(tree: Tree, path: str) -> bytes | None:
    return None if tree.signature(path) is None else content(tree, path)


def is_inside(root: Path, path: str) -> bool:
    """Whether a path stays in the project once links are followed."""
    return os.path.realpath(os.path.join(root, path)).startswith(os.path.join(os.path.realpath(root), ""))
