"""A project whose answers last from one edit to the next, as far as their inputs do."""

from sqlguard.files.live_store import LiveStore
from sqlguard.model.summary import Summary
from sqlguard.workspace import Snapshot, Workspace

# Answers about texts that are gone pile up, and each edit looks through all. Past either limit, none is kept.
_EDITS = 100
_ANSWERS = 20_000


class LiveProject:
    def __init__(self, workspace: Workspace, store: LiveStore) -> None:
        self.snapshot, self._store = Snapshot(workspace.config, workspace.found, store), store
        self._edits = 0

    def follow(self, earlier: dict[str, Summary]) -> None:
        """Take the summaries that the edited files had before."""
        # A model's config places its name in every file.
        is_renamed = any(old.model_config != self._store.summaries[path].model_config for path, old in earlier.items())
        if is_renamed or "project" not in vars(self.snapshot):
            self.snapshot = Snapshot(self.snapshot.config, self.snapshot.found, self._store)
            return
        catalogue = self.snapshot.project.catalogue
        catalogue.index.follow(earlier)
        catalogue.files.forget(earlier)
        self._edits += 1
        memos = list(catalogue.tracker.memos)
        if self._edits > _EDITS or sum(map(len, memos)) > _ANSWERS:
            self._edits = 0
            catalogue.files.forget(self._store.keys)
            for memo in memos:
                memo.clear()
