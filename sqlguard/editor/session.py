"""One project, kept in step with the editor's buffers and the disk."""

from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from datetime import date
from pathlib import Path

from sqlguard.binding.binder import Binder, binder_of
from sqlguard.catalogue.files import SqlFile
from sqlguard.check import baseline
from sqlguard.check.analysis import Analysis, analysis_of
from sqlguard.check.known import Entries
from sqlguard.check.runs import withholder
from sqlguard.config.files import CONFIG_NAMES
from sqlguard.config.loading import Request
from sqlguard.editor.buffers import BufferRoots, BufferTree, Stamps
from sqlguard.editor.trust import TrustedWorkspace, UntrustedWorkspace
from sqlguard.errors import UsageError
from sqlguard.files.live_store import LiveStore, MustLoad
from sqlguard.files.store import Progress
from sqlguard.files.trees import content
from sqlguard.model import naming
from sqlguard.model.findings import Finding
from sqlguard.model.names import split_name
from sqlguard.model.slips import words_in
from sqlguard.model.summary import Summary
from sqlguard.model.text import decode
from sqlguard.project.project import Project
from sqlguard.workspace import Snapshot

# Past this many changed files a new load is quicker, since it has the cache and the cores.
_FEW_FILES = 20
# Answers about texts that are gone pile up, and each edit looks through all. Past either limit, none is kept.
_EDITS = 100
_ANSWERS = 20_000

# Entered for the length of a load.
Loading = Callable[[], AbstractContextManager[Progress]]


class _Baseline:
    """A baseline by file, so that a keystroke does not cost as much as the baseline is long."""

    def __init__(self, entries: Entries, snapshot: Snapshot) -> None:
        self._all = entries
        self._by_path: dict[str, Entries] = defaultdict(Counter)
        # What was found in files that are gone, and may have been moved.
        self._homeless: set[tuple[str, str]] = set()
        for entry, count in withholder(snapshot).entries(entries).items():
            self._by_path[entry.path][entry] = count
            if any(path not in snapshot.store.keys for path in (entry.path, *dict(entry.files))):
                self._homeless.add((entry.rule, entry.subject))

    def new_in(self, analysis: Analysis, path: str) -> list[Finding]:
        may_be_moved = any((each.rule, each.subject) in self._homeless for each in analysis.linted.findings)
        known = analysis.followed(self._all) if may_be_moved else self._by_path.get(path, Counter())
        return analysis.matched(known).new


class Session:
    """Paths are from `root`. Call `update` after any change, and before asking anything."""

    workspace: TrustedWorkspace
    _snapshot: Snapshot
    _baseline: _Baseline

    def __init__(self, root: Path, is_trusted: bool, is_deep: bool, loading: Loading) -> None:
        self.root, self._is_trusted, self._is_deep, self._loading = root, is_trusted, is_deep, loading
        self.buffers: dict[str, bytes] = {}
        # What stops a check of this project, such as a fault in its config.
        self.fault: Exception | None = None
        # Grows whenever any file's findings may have changed.
        self.revision = 0
        self._stamps = Stamps(root)
        self._tree = self._new_tree()
        self._store: LiveStore | None = None
        # The files that decide which others are read, and how.
        self._settings: set[str] = set()
        self._changed: set[str] = set()
        self._must_open = True
        self._is_settled = True
        self._edits = 0

    @property
    def project(self) -> Project:
        return self._snapshot.project

    @property
    def store(self) -> LiveStore:
        assert self._store
        return self._store

    def edit(self, path: str, data: bytes | None) -> None:
        """Give an open file its text, or with None close it."""
        if (data is None) == (path in self.buffers):
            self._must_open = self._must_open or bool(self.fault) or path not in self._tree.on_disk
        if data is None:
            del self.buffers[path]
        else:
            self.buffers[path] = data
        self._changed.add(path)

    def scan(self, is_wanted: Callable[[], bool]) -> bool:
        """Look for changes on disk. Returns whether it got to the end before `is_wanted` turned false."""
        changed = self._stamps.changed(is_wanted)
        self._changed.update(changed or ())
        if changed is None or not is_wanted():
            return False
        if self._store and self.project.today != date.today():
            self._renew()
        # The cure for a fault may lie in any file.
        with suppress(UsageError):
            self._must_open = self._must_open or bool(self.fault) or not self._tree.is_listed_as_before()
        return True

    @property
    def has_news(self) -> bool:
        return self._must_open or bool(self._changed)

    def has_read(self, path: str) -> bool:
        return self._store is not None and path in self._store.keys

    def may_hold_sql(self, path: str) -> bool:
        """Also true of an application's file whose only SQL is too unfinished to be known as such."""
        return self._store is not None and path in self.workspace.found.files

    def update(self) -> None:
        if self.has_news:
            self._attempt(self._update)

    def settle(self) -> None:
        """What can wait for a pause in the typing: other files' templates, and freeing memory."""
        if self._store and not self._is_settled:
            self._is_settled = True
            self._attempt(lambda: self._follow(self.store.settle()))
            # These would keep every name that was ever half typed.
            for by_name in (naming.words, naming.key_name, split_name, words_in):
                by_name.cache_clear()

    def findings(self, path: str) -> list[Finding]:
        """What `check` reports in a file. The config's own findings need no script."""
        analysis = analysis_of(self.workspace, self._snapshot, [path] if path in self.store.keys else [])
        found = self._baseline.new_in(analysis, path)
        return [each for each in found if each.location.path == path and self.workspace.can_judge(each)]

    def text(self, path: str) -> str:
        """As positions count it. Empty for a file that cannot be read."""
        return decode(content(self._tree, path), self.workspace.config.encoding_for(path)) or ""

    def binder_if(self, path: str, text: str) -> Binder:
        """The binder that a file would have with another text, in the project as it is."""
        catalogue = self.project.catalogue
        facts = self.store.facts_if(path, text.encode(errors="replace"))
        return binder_of(
            SqlFile(path, facts, catalogue.files[path].member, catalogue.placement, catalogue.tracker), catalogue
        )

    def close(self) -> None:
        if self._store:
            self._store.cache.close()
        self._store = None
        vars(self).pop("_snapshot", None)

    def _new_tree(self) -> BufferTree:
        return BufferTree(self.root, self.buffers, self._stamps, self._is_deep)

    def _attempt(self, step: Callable[[], None]) -> None:
        try:
            try:
                step()
            except MustLoad:
                self.close()
                self._open()
        except Exception as fault:
            self.close()
            self.fault = fault
            self.revision += 1

    def _update(self) -> None:
        changed, must_open = sorted(self._changed), self._must_open
        self._changed, self._must_open = set(), False
        if len(changed) > _FEW_FILES:
            self.close()
        must_open = must_open or not self._store or not self._settings.isdisjoint(changed)
        if (must_open or any(map(self.workspace.has_gained_or_lost_sql, changed))) and self._open():
            return
        earlier: dict[str, Summary] = {}
        for path in changed:
            earlier = self.store.refresh(path) | earlier
            self._is_settled = False
        self._follow(earlier)

    def _open(self) -> bool:
        """Read the config and find the files. Returns whether that called for a new load."""
        with self._loading() as progress:
            tree = self._tree = self._new_tree()
            self._watch(*CONFIG_NAMES, *(path for path in tree.on_disk if path.endswith(CONFIG_NAMES)))
            request = Request(paths=(self.root,), cache=self._is_deep)
            kind = TrustedWorkspace if self._is_trusted else UntrustedWorkspace
            workspace = kind(self.root, request, BufferRoots(request, tree), split_nested=True)
            self._watch(workspace.config.settings.baseline, *map(str, workspace.plugin_files.values()))
            entries = baseline.of(workspace)
            workspace.refuse_broken_yaml()
            self._watch(*(folder.packages_path for folder in workspace.found.dbt_folders if folder.packages_path))
            self._settings |= tree.touched
            before = self._snapshot if self._store else None
            is_new = not before or (before.config.text, before.found) != (workspace.config.text, workspace.found)
            if is_new:
                self.close()
                store = workspace.load(progress).store
                assert isinstance(store, LiveStore)
                self._store, self._is_settled = store, True
            else:
                workspace.cache.close()
            workspace.cache = self.store.cache
            self.workspace, self.fault = workspace, None
            self._renew()
            self._baseline = _Baseline(entries, self._snapshot)
            return is_new

    def _watch(self, *paths: str) -> None:
        self._settings.update(paths)
        for path in paths:
            self._stamps.note(path)

    def _follow(self, earlier: dict[str, Summary]) -> None:
        """Keep the answers whose inputs have not changed. `earlier` has the summaries that the edited files had."""
        if not earlier:
            return
        # A model's config places its name in every file.
        is_renamed = any(old.model_config != self.store.summaries[path].model_config for path, old in earlier.items())
        if is_renamed or "project" not in vars(self._snapshot):
            self._renew()
            return
        catalogue = self.project.catalogue
        catalogue.index.follow(earlier)
        catalogue.files.forget(earlier)
        self.revision += 1
        self._edits += 1
        memos = list(catalogue.tracker.memos)
        if self._edits > _EDITS or sum(map(len, memos)) > _ANSWERS:
            self._edits = 0
            catalogue.files.forget(self.store.keys)
            for memo in memos:
                memo.clear()

    def _renew(self) -> None:
        self._snapshot, self._edits = Snapshot(self.workspace.config, self.workspace.found, self.store), 0
        self.revision += 1
