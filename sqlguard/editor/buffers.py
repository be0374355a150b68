"""A project's files as the editor shows them: those on disk, under the text of the open ones."""

import os
import time
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

from sqlguard.config.loading import Request
from sqlguard.config.settings import EXTENSIONS
from sqlguard.files.cache import Cache
from sqlguard.files.hosts import Readers, Scans
from sqlguard.files.roots import Roots
from sqlguard.files.trees import SETTLING_NS, Tree, WorkTree
from sqlguard.reading.hosts.host import Host

_FILES_BETWEEN_PAUSES = 200


class Stamps:
    """What each file's status was when it was first read. Not every editor reports changes on disk."""

    def __init__(self, root: Path) -> None:
        self._root = str(root)
        self._stamps: dict[str, int | None] = {}

    def note(self, path: str) -> None:
        if path not in self._stamps:
            self._stamps[path] = self._stamp(path)

    def changed(self, is_wanted: Callable[[], bool]) -> list[str] | None:
        """The files that have changed since they were noted or last reported. None if `is_wanted` turns false."""
        now = {}
        for at, path in enumerate(self._stamps):
            if at % _FILES_BETWEEN_PAUSES == 0 and not is_wanted():
                return None
            if (stamp := self._stamp(path)) != self._stamps[path]:
                now[path] = stamp
        self._stamps |= now
        return list(now)

    def _stamp(self, path: str) -> int | None:
        try:
            status = os.stat(os.path.join(self._root, path))
        except OSError, ValueError:
            return None
        # So a file that was fresh when it was read is read once more.
        is_fresh = abs(time.time_ns() - status.st_mtime_ns) < SETTLING_NS
        return hash((status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino, is_fresh))


class BufferTree(WorkTree):
    """Unless it `is_deep`, it holds only the files that lie directly in its root."""

    def __init__(self, root: Path, buffers: dict[str, bytes], stamps: Stamps, is_deep: bool) -> None:
        super().__init__(root, tracked=False)
        self._buffers, self._stamps, self._is_deep = buffers, stamps, is_deep
        # The files that were asked about, and the linked folders that were walked.
        self.touched: set[str] = set()
        self._walked: dict[str, list[str]] = {}

    @cached_property
    def on_disk(self) -> frozenset[str]:
        listed = self.listed_by_git
        return frozenset(self.walk("") if listed is None else listed)

    @cached_property
    def paths(self) -> list[str]:
        """With the open files that are new, and the open scripts that git ignores, as when `check` is given them."""
        others = (path for path in self._buffers if path not in self.on_disk)
        added = [path for path in others if path.lower().endswith(EXTENSIONS) or not (self.root / path).exists()]
        return sorted([*self.on_disk, *added])

    def is_listed_as_before(self) -> bool:
        now = BufferTree(self.root, {}, self._stamps, self._is_deep)
        return now.on_disk == self.on_disk and all(list(now.walk(f)) == paths for f, paths in self._walked.items())

    def walk(self, folder: str) -> Iterator[str]:
        if not self._is_deep:
            return (entry.name for entry in self.root.glob("*") if not entry.is_dir())
        paths = list(super().walk(folder))
        if folder:
            self._walked[folder] = paths
        return iter(paths)

    def read(self, path: str) -> bytes:
        self._touch(path)
        return self._buffers[path] if path in self._buffers else super().read(path)

    def signature(self, path: str) -> str | None:
        self._touch(path)
        return "" if path in self._buffers else super().signature(path)

    def _touch(self, path: str) -> None:
        self.touched.add(path)
        self._stamps.note(path)


class BufferRoots(Roots):
    def __init__(self, request: Request, tree: BufferTree) -> None:
        super().__init__(request)
        self._trees[tree.root] = tree


class BufferScans(Scans):
    """It can tell whether an edit has brought SQL into an application's file, without a look at all the others."""

    def __init__(self, cache: Cache, readers: Readers, tree: BufferTree) -> None:
        super().__init__(cache, readers)
        self._tree = tree
        self._verdicts: dict[str, tuple[Host | None, bool]] = {}

    def may_hold(self, tree: Tree, path: str, host: Host | None) -> bool:
        was_touched, holds = path in self._tree.touched, super().may_hold(tree, path, host)
        if not was_touched:
            self._tree.touched.discard(path)
        self._verdicts[path] = host, holds
        return holds

    def has_turned(self, path: str) -> bool:
        host, held = self._verdicts.get(path, (None, False))
        return host is not None and super().may_hold(self._tree, path, host) != held
