"""A staged change: whether it matters, and what the project was before it."""

from collections import Counter
from functools import cached_property

from msgspec.structs import replace

from sqlguard.check import baseline
from sqlguard.check.affected import affected
from sqlguard.check.earlier import baseline_in, config_file_in, config_names, had_config
from sqlguard.check.known import Entries
from sqlguard.config.files import CONFIG_NAMES
from sqlguard.config.loading import build_config
from sqlguard.config.settings import Config
from sqlguard.errors import UsageError
from sqlguard.files.trees import Reverted
from sqlguard.model.report import relative_path
from sqlguard.workspace import Snapshot, Workspace


class StagedChange:
    def __init__(self, workspace: Workspace) -> None:
        self._now, self.files = workspace, workspace.change.files
        self.tree = Reverted(workspace.tree, {path: each.before for path, each in self.files.items()})

    @property
    def matters(self) -> bool:
        """False for a commit that is about something else, which then need not wait for any SQL to be read."""
        found = self._now.found
        if any(map(self._now.covers, found.files)) or self.unbaselined:
            return True
        if not self.files:
            return False
        if not self.before or _judging(self.before.config) != _judging(self._now.config):
            return True
        return self.before.found != found or not self.files.keys().isdisjoint((*found.files, *found.partials))

    def others(self, now: Snapshot) -> list[str]:
        """The scripts that were not asked for, and whose findings may differ."""
        # A changed script that was not asked for is one that the hook's `exclude` leaves out.
        paths = [path for path in now.store.keys if path not in self.files and not self._now.covers(path)]
        if not paths or not self.before or not self.snapshot:
            return paths
        chosen = self.unbaselined | affected(self._now, now, self.before, self.snapshot)
        return [path for path in paths if path in chosen]

    @cached_property
    def before(self) -> Workspace | None:
        """The project under the config that it had. None if it had no valid one, or was part of another."""
        config = self._config_before
        if config is None:
            return None
        nested = set(self._now.nested_roots) ^ self._toggled_roots
        before = self._now.at(self.tree, config, tuple(sorted(nested)))
        if config == self._now.config and self._only_edits_scripts:
            before.found = self._now.found
        return before

    @property
    def _only_edits_scripts(self) -> bool:
        """Whether each changed file is a script before and after, whose text had no part in finding the others."""
        scripts, looked_at = self._now.found.files, self._now.looked_at
        edited = {path for path, each in self.files.items() if each.before and each.after and path in scripts}
        return edited - looked_at >= {*self.files, *self._now.asked_files}

    @cached_property
    def baseline_before(self) -> Entries:
        file = (self.before or self._now).baseline_file
        return baseline_in(self.tree, self._now, file) if self._now.request.baseline else Counter()

    @cached_property
    def _config_before(self) -> Config | None:
        now, config = self._now, self._now.config
        if any(name in self.files for name in config_names(now)):
            try:
                file, table, text = config_file_in(self.tree, now)
                if not file and now.is_nested:
                    return None
                config = build_config(now.root, file, table, text, now.plugins.rules, now.request)
            except OSError, UsageError:
                return None
        # The earlier code of a plugin is not run, so all that a new or edited one finds is put down to the change.
        edited = {
            str(file)
            for name, file in now.plugin_files.items()
            if name not in config.settings.plugins or relative_path(file, now.root) in self.files
        }
        return replace(config, rules=tuple(a for a in config.rules if now.plugins.owners[a.rule] not in edited))

    @cached_property
    def _toggled_roots(self) -> set[str]:
        """The folders that have become projects of their own, or have stopped being such."""
        configs = [path for path in self.files if "/" in path and path.rpartition("/")[2] in CONFIG_NAMES]
        folders = {path.rpartition("/")[0] + "/" for path in configs}
        nested = self._now.nested_roots
        return {
            folder
            for folder in folders
            if (folder in nested or not folder.startswith(nested))
            and (folder in nested) != had_config(self.tree, folder)
        }

    @cached_property
    def unbaselined(self) -> set[str]:
        """The scripts that lose entries of the baseline."""
        if relative_path(self._now.baseline_file, self._now.root) not in self.files:
            return set()
        return {entry.path for entry in self.baseline_before - baseline.of(self._now)}

    @cached_property
    def snapshot(self) -> Snapshot | None:
        """The scripts as they were."""
        return self.before.load() if self.before else None


def _judging(config: Config) -> Config:
    """A config without its comments and layout, and other tools' part of `pyproject.toml`."""
    return replace(config, file=None, text="")
