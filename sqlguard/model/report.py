"""The outcome of a check, as reporters see it."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TextIO

from msgspec import Struct, field

from sqlguard.model.findings import SEVERITIES, Finding
from sqlguard.model.rule import Rule


class Counts(Struct):
    files: int = 0
    statements: int = 0
    unanalysed: int = 0
    baselined: int = 0
    suppressed: int = 0
    # Baseline entries that match nothing.
    stale: int = 0
    # Findings that `--since` or `--staged` found to be there before the change.
    preexisting: int = 0
    # By language, the files that seem to hold SQL and that no reader takes.
    unread: dict[str, int] = {}


class Report(Struct):
    """Paths in findings are relative to `root`."""

    root: Path
    git_root: Path | None
    rules: list[Rule]
    paths: list[str] = []
    findings: list[Finding] = []
    counts: Counts = field(default_factory=Counts)
    # The findings that fail the run.
    failures: list[Finding] = []
    notices: list[str] = []
    # The `encoding` of each file with a finding.
    encodings: dict[str, str] = {}
    # Whether a terminal may fold findings that repeat.
    folds: bool = True

    @property
    def policies(self) -> set[str]:
        return {rule.name for rule in self.rules if rule.kind == "policy"}

    def repository_path(self, path: str) -> str:
        """A path as CI systems want it: from the git root."""
        return relative_path(self.root / path, self.git_root or self.root)

    def clickable_path(self, path: str) -> str:
        return relative_path(self.root / path, Path.cwd())


def relative_path(path: Path, start: Path) -> str:
    try:
        return os.path.relpath(path, start).replace(os.sep, "/")
    except ValueError:  # On another Windows drive.
        return path.as_posix()


def folder_prefix(folder: Path, start: Path) -> str:
    """What the paths of a folder's files begin with, as seen from `start`."""
    return f"{relative_path(folder, start)}/".removeprefix("./")


def path_shower(root: Path, start: Path) -> Callable[[str], str]:
    """Turns paths from `root` into paths from `start`, with the slow part done once for each folder."""
    folder_from = cache(lambda folder: folder_prefix(root / folder, start))
    return lambda path: folder_from(path.rpartition("/")[0]) + path.rpartition("/")[2]


def reaches(finding: Finding, threshold: str) -> bool:
    return threshold in SEVERITIES and finding.severity in SEVERITIES[: SEVERITIES.index(threshold) + 1]


class Reporter(Struct, frozen=True):
    """An output format for `check --format NAME`."""

    name: str
    write: Callable[[Report, TextIO], None]
