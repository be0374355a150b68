"""Open a folder without running its code."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

from sqlguard.config.loading import only_known_rules
from sqlguard.editor.buffers import BufferScans, BufferTree
from sqlguard.files.hosts import SUFFIXED
from sqlguard.files.live_store import LiveStore
from sqlguard.model.findings import Finding
from sqlguard.plugins import Plugins
from sqlguard.workspace import Workspace


def disarm_child_processes() -> None:
    """The server starts git and workers in the folder, and neither may take a program from there."""
    # A folder's own `.git/config` can name a file monitor, and a command that fetches missing objects.
    count = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    os.environ.update(
        {
            "GIT_CONFIG_COUNT": str(count + 1),
            f"GIT_CONFIG_KEY_{count}": "core.fsmonitor",
            f"GIT_CONFIG_VALUE_{count}": "false",
            "GIT_ALLOW_PROTOCOL": "none",
            # Python would look for modules in the working folder, and Windows for programs.
            "PYTHONSAFEPATH": "1",
            "NoDefaultCurrentDirectoryInExePath": "1",
        }
    )


class TrustedWorkspace(Workspace):
    store_type = LiveStore
    skipped_plugins: tuple[str, ...] = ()

    @cached_property
    def _scans(self) -> BufferScans:
        assert isinstance(self.tree, BufferTree)
        return BufferScans(self.cache, self.plugins.readers, self.tree)

    def has_gained_or_lost_sql(self, path: str) -> bool:
        return self._scans.has_turned(path)

    def can_judge(self, finding: Finding) -> bool:
        """An ignore comment may name a rule of a plugin that was skipped."""
        is_stranger = finding.rule == "unused-suppression" and finding.subject.startswith("unknown-rule ")
        return not (is_stranger and self.skipped_plugins)


class UntrustedWorkspace(TrustedWorkspace):
    """Its config is read as if it named no local plugins, and had no settings for their rules."""

    def _read_config(self, file: Path) -> tuple[dict[str, Any], str]:
        table, text = super()._read_config(file)
        listed = table.get("plugins")
        if not listed or not isinstance(listed, list):
            return table, text
        self.skipped_plugins = tuple(map(str, table.pop("plugins")))
        plugins = Plugins()
        if isinstance(kinds := table.get("embedded"), dict):
            table["embedded"] = {kind: is_on for kind, is_on in kinds.items() if kind in (*plugins.hosts, SUFFIXED)}
        return only_known_rules(table, plugins.rules), text
