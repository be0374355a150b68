"""A project whose answers last from one edit to the next, as far as their inputs do."""

from functools import cached_property

from sqlguard.catalogue.live import Changes, LiveIndex, forget
from sqlguard.files.live_store import LiveStore
from sqlguard.lineage.flows import _clean_nodes
from sqlguard.model.summary import Summary
from sqlguard.project.project import CYCLES, Project
from sqlguard.workspace import Snapshot, Workspace

# Answers about texts that are gone pile up, and each edit looks through all. Past either limit, none is kept.
_EDITS = 100
_ANSWERS = 20_000
# These keep their answers' inputs themselves, out of a memo's sight.
_UNTRACKED = {_clean_nodes}
# What a script's node depends on besides its own file: where its bare names are.
_PLACING = ("creators", "qualifiers")


class LiveProject:
    snapshot: Snapshot

    def __init__(self, store: LiveStore) -> None:
        self._store = store
        self._index: LiveIndex | None = None
        self._edits = 0

    def renew(self, workspace: Workspace) -> None:
        """Keep only the index, which takes every file to build."""
        self._workspace, self._edits = workspace, 0
        self.snapshot = Snapshot(workspace.config, workspace.found, self._store)
        catalogue = self.snapshot.project.catalogue
        self._index = self._index or LiveIndex(self._store.summaries, catalogue)
        self._index.serve(catalogue, self._store.facts)

    def follow(self, earlier: dict[str, Summary]) -> None:
        """Takes the summaries that the edited files had before."""
        # A model's config places its name in every file.
        if any(old.model_config != self._store.summaries[path].model_config for path, old in earlier.items()):
            self._index = None
        self._edits += 1
        changes = self._index and self._index.follow(earlier)
        if not changes or self._edits > _EDITS or self._forget(list(earlier), changes) > _ANSWERS:
            self.renew(self._workspace)

    def _forget(self, paths: list[str], changes: Changes) -> int:
        project = self.snapshot.project
        nodes = project.nodes
        for name in [name for name in vars(project) if isinstance(getattr(Project, name, None), cached_property)]:
            delattr(project, name)
        if not project.makefiles and not any(topic in _PLACING for topic, _ in changes.inputs):
            for path in paths:
                nodes.forget(path)
            project.nodes = nodes
        changes.topics.add(CYCLES)
        return forget(project.catalogue, changes, _UNTRACKED)
