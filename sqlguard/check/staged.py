"""Work out which scripts a staged change may affect besides its own, and what the project was before it."""

import re
from collections import Counter
from contextlib import suppress
from functools import cached_property

from msgspec.structs import replace

from sqlguard.check import baseline
from sqlguard.check.affected import Edit, affected
from sqlguard.check.earlier import baseline_in, config_file_in, config_names, had_config
from sqlguard.check.known import Entries
from sqlguard.config.files import CONFIG_NAMES
from sqlguard.config.loading import build_config
from sqlguard.config.settings import Config
from sqlguard.errors import UsageError
from sqlguard.files.discovery import PARTIALS, Discovered
from sqlguard.files.history import read_blobs
from sqlguard.files.trees import CommitTree
from sqlguard.model.report import relative_path
from sqlguard.model.summary import Summary
from sqlguard.model.text import decode
from sqlguard.workspace import Snapshot, Workspace

# A template's tag counts even in a comment.
_IDLE_LINE = re.compile(rb"^[ \t]*(?:--[^\n{]*|\r)?(?:\n|\Z)", re.M)


class StagedChange:
    def __init__(self, workspace: Workspace) -> None:
        self._now, self._changes = workspace, workspace.changed_files()

    @property
    def matters(self) -> bool:
        """False for a commit that is about something else, which then need not wait for any SQL to be read."""
        files = self._now.found.files
        return (
            any(path in files or self._was_script(path) for path in self._changes)
            or self._changes_partials
            or any(map(self._now.covers, files))
            or self._changes_settings
            or bool(self._unbaselined)
        )

    def others(self, snapshot: Snapshot) -> list[str]:
        """The scripts that were not asked for, and whose findings may differ."""
        paths = list(snapshot.store.keys)
        if not self._changes_settings:
            rendered = self._rendered_anew(snapshot)
            edits = [*self._edits(snapshot), *rendered]
            chosen = self._unbaselined.union(affected(snapshot.project, edits) if edits else ())
            chosen.update(edit.path for edit in rendered)
            paths = [path for path in paths if path in chosen]
        # A changed script that was not asked for is one that the hook's `exclude` leaves out.
        return [path for path in paths if path not in self._changes and not self._now.covers(path)]

    @cached_property
    def before(self) -> Workspace | None:
        """The project under the config that it had. None if it had no valid one, or was part of another."""
        config = self._config_before
        if config is None:
            return None
        nested = set(self._now.nested_roots) ^ self._toggled_roots
        return self._now.at(self._tree, config, tuple(sorted(nested)))

    @cached_property
    def baseline_before(self) -> Entries:
        file = (self.before or self._now).baseline_file
        return baseline_in(self._tree, self._now, file) if self._now.request.baseline else Counter()

    @cached_property
    def _tree(self) -> CommitTree:
        return CommitTree(self._now.tree, self._now.change.base)

    def _was_script(self, path: str) -> bool:
        """It is deleted, or is application code that has lost its SQL."""
        is_gone = not self._changes[path].after or path not in self._now.found.files
        return is_gone and bool(self.before) and path in self._found_before.files

    @cached_property
    def _found_before(self) -> Discovered:
        return self.before.found if self.before else Discovered()

    @cached_property
    def _changes_settings(self) -> bool:
        """Whether the config, a plugin, dbt's YAML or any other file changes how scripts are read or judged."""
        now = self._now.found
        # A hidden script, such as `.config.sql`, speaks for its neighbours.
        if all(path in now.files and path not in now.makefiles and "/." not in f"/{path}" for path in self._changes):
            return False
        if not self.before or self._toggled_roots or _judging(self.before.config) != _judging(self._now.config):
            return True
        then = self._found_before
        return _settings_in(then) != _settings_in(now) or any(
            then.files.get(path) != now.files.get(path)
            for path in (then.files.keys() | now.files.keys()) - self._changes.keys()
        )

    @cached_property
    def _config_before(self) -> Config | None:
        now, config = self._now, self._now.config
        if any(name in self._changes for name in config_names(now)):
            try:
                file, table, text = config_file_in(self._tree, now)
                if not file and now.is_nested:
                    return None
                config = build_config(now.root, file, table, text, now.plugins.rules, now.request)
            except OSError, UsageError:
                return None
        # The earlier code of a plugin is not run, so all that a new or edited one finds is put down to the change.
        edited = {
            str(file)
            for name, file in now.plugin_files.items()
            if name not in config.settings.plugins or relative_path(file, now.root) in self._changes
        }
        return replace(config, rules=tuple(a for a in config.rules if now.plugins.owners[a.rule] not in edited))

    @cached_property
    def _toggled_roots(self) -> set[str]:
        """The folders that have become projects of their own, or have stopped being such."""
        configs = [path for path in self._changes if "/" in path and path.rpartition("/")[2] in CONFIG_NAMES]
        folders = {path.rpartition("/")[0] + "/" for path in configs}
        nested = self._now.nested_roots
        return {
            folder
            for folder in folders
            if (folder in nested or not folder.startswith(nested))
            and (folder in nested) != had_config(self._tree, folder)
        }

    @cached_property
    def _unbaselined(self) -> set[str]:
        """The scripts that lose entries of the baseline."""
        if relative_path(self._now.baseline_file, self._now.root) not in self._changes:
            return set()
        return {entry.path for entry in self.baseline_before - baseline.of(self._now)}

    def _edits(self, snapshot: Snapshot) -> list[Edit]:
        store = snapshot.store
        changed = {path: change for path, change in self._changes.items() if path in store.keys}
        blobs = read_blobs(self._now.root, (change.before for change in changed.values() if change.before))
        edits = []
        for path, change in changed.items():
            old, new, after = blobs.get(change.before), b"", store.summaries[path]
            with suppress(OSError):
                new = self._now.tree.read(path)
            before = Summary() if old is None else store.summary_of(path, old)
            is_same_code = old is not None and _code(old) == _code(new)
            # A comment may still mark the part of a migration that undoes it.
            if not is_same_code or _stages(before) != _stages(after):
                text = decode(new, self._now.config.encoding_for(path)) or ""
                edits.append(Edit(path, before, after, text.lower()))
        emptied = [path for path in self._changes if path not in changed and path in self._now.found.files]
        for path in {*filter(self._was_script, self._changes), *(emptied if emptied and self.before else ())}:
            edits.append(Edit(path, self.snapshot_before.store.summaries.get(path, Summary()), Summary(), ""))
        return edits

    @property
    def _changes_partials(self) -> bool:
        return not self._changes.keys().isdisjoint(self._now.found.partials) or any(
            path.lower().endswith(PARTIALS) for path, change in self._changes.items() if not change.after
        )

    def _rendered_anew(self, snapshot: Snapshot) -> list[Edit]:
        """The templates that come out otherwise, since a macro, a variable or an included file has changed."""
        store = snapshot.store
        if not any(map(store.may_shape_others, self._changes)) or not self.before:
            return []
        before = self.snapshot_before.store
        return [
            Edit(path, before.summaries[path], store.summaries[path], "")
            for path, key in store.keys.items()
            if path not in self._changes and before.keys.get(path, key) != key
        ]

    @cached_property
    def snapshot_before(self) -> Snapshot:
        assert self.before
        return self.before.load()


def _settings_in(found: Discovered) -> object:
    return found.dbt_folders, found.makefiles, found.other_folders, found.state


def _judging(config: Config) -> Config:
    """A config without its comments and layout, and other tools' part of `pyproject.toml`."""
    return replace(config, file=None, text="")


def _code(data: bytes) -> bytes:
    return _IDLE_LINE.sub(b"", data).rstrip()


def _stages(summary: Summary) -> list[object]:
    return [(access.table, access.stage) for access in summary.accesses]
