"""A project as an earlier commit holds it: its config, its baseline, its scripts, and where they have moved."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from sqlguard.check import baseline
from sqlguard.check.known import Entries
from sqlguard.check.moves import pair_by_words
from sqlguard.config.files import CONFIG_NAMES, read_table
from sqlguard.config.loading import Request, build_config, only_known_rules
from sqlguard.config.settings import Config
from sqlguard.errors import UsageError
from sqlguard.files.store import Progress
from sqlguard.files.trees import CommitTree, Tree, content
from sqlguard.model.report import relative_path
from sqlguard.workspace import Snapshot, Workspace

ConfigFile = tuple[Path | None, dict[str, Any], str]


def config_names(workspace: Workspace) -> Iterable[str]:
    file = workspace.config.file
    return [relative_path(file, workspace.root)] if file and workspace.request.config else CONFIG_NAMES


def config_file_in(tree: Tree, workspace: Workspace) -> ConfigFile:
    for name in config_names(workspace):
        if name in tree.paths:
            table, text = read_table(workspace.root / name, data=tree.read(name))
            if table or name != "pyproject.toml" or "[tool.sqlguard]" in text:
                return workspace.root / name, table, text
    return None, {}, ""


def had_config(tree: Tree, folder: str) -> bool:
    own, shared = (folder + name for name in CONFIG_NAMES)
    return own in tree.paths or (shared in tree.paths and b"tool.sqlguard" in tree.read(shared))


def baseline_in(tree: Tree, workspace: Workspace, file: Path) -> Entries:
    path = relative_path(file, workspace.root)
    with suppress(OSError, UsageError):
        if path in tree.paths or (path.startswith("../") and workspace.tree.tracks(path)):
            return baseline.counted(baseline.parse(tree.read(path), file))
    return Counter()


class Earlier:
    def __init__(self, workspace: Workspace, now: Snapshot, commit: str, progress: Progress | None = None) -> None:
        self.commit, self._workspace, self._now, self._progress = commit, workspace, now, progress

    @cached_property
    def tree(self) -> CommitTree:
        return CommitTree(self._workspace.tree, self.commit)

    @cached_property
    def snapshot(self) -> Snapshot:
        """Its scripts, read under today's config."""
        return self._workspace.load_commit(self.tree, self._progress)

    @cached_property
    def edited(self) -> set[str]:
        """The files that git finds changed, and the scripts that it does not know yet."""
        return {*self.tree.edited, *(self._now.store.keys.keys() - self.tree.paths)}

    @cached_property
    def moves(self) -> dict[str, str]:
        """Today's path of each script that has moved."""
        old, new = self.snapshot.store.keys.keys(), self._now.store.keys.keys()
        if not (old - new and new - old):
            return {}
        gone = {path: content(self.tree, path) for path in old - new}
        return pair_by_words(gone, {path: content(self._workspace.tree, path) for path in new - old})

    @cached_property
    def config_file(self) -> ConfigFile:
        """Raises UsageError. A file that `--config` names and git did not have is taken to be as it is today."""
        workspace, found = self._workspace, config_file_in(self.tree, self._workspace)
        if not found[0] and workspace.request.config and (file := workspace.config.file):
            return file, *read_table(file)
        return found

    def config(self, request: Request) -> Config:
        """Raises UsageError. What it said of rules that are gone, as a removed plugin's are, is left out."""
        (file, table, text), rules = self.config_file, self._workspace.plugins.rules
        return build_config(self._workspace.root, file, only_known_rules(table, rules), text, rules, request)
