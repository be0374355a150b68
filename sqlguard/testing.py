"""Lint from a test: a project on disk, or a string with one assertion."""

from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from sqlguard.check import engine
from sqlguard.check.analysis import Analysis
from sqlguard.check.linting import Batch, lint
from sqlguard.config.loading import Request, build_config
from sqlguard.model.findings import Finding
from sqlguard.model.report import Report
from sqlguard.model.rule import Rule
from sqlguard.model.runtime import tuned_for_analysis
from sqlguard.plugins import Plugins
from sqlguard.project.in_memory import project_of
from sqlguard.project.project import Script
from sqlguard.questions.relationships import Relationship, relationships
from sqlguard.questions.usage import TableUse, table_uses
from sqlguard.reporters.lines import one_line
from sqlguard.workspace import open_workspaces

__all__ = ["Lint", "assert_clean", "assert_flags", "findings_of", "lint_paths"]

_SCRIPT = "test.sql"


class Lint:
    """A checked project. `findings` leaves out what is baselined or suppressed."""

    def __init__(self, report: Report, analyses: list[Analysis]) -> None:
        self.report, self._analyses = report, analyses
        self.findings = tuple(report.findings)
        self._failures = frozenset(report.failures)

    def fails(self, finding: Finding) -> bool:
        """Whether a finding reaches `fail-on`."""
        return finding in self._failures

    @cached_property
    def relationships(self) -> tuple[Relationship, ...]:
        return self._rows(relationships)

    @cached_property
    def tables(self) -> tuple[TableUse, ...]:
        return self._rows(table_uses)

    def _rows[Row](self, of: Callable[[Script], list[Row]]) -> tuple[Row, ...]:
        with tuned_for_analysis():
            scripts = (script for each in self._analyses for script in each.snapshot.project.scripts(each.paths))
            return tuple(row for script in scripts for row in of(script))


def lint_paths(*paths: Path, config: Path | None = None, jobs: int = 1) -> Lint:
    """What `sqlguard check PATH...` finds."""
    return Lint(*engine.check(open_workspaces(Request(paths, config, jobs=jobs))))


def findings_of(
    rule: Rule | str,
    sql: str,
    *,
    dialect: str = "",
    files: Mapping[str, str] | None = None,
    config: Mapping[str, Any] | None = None,
    **options: object,
) -> list[Finding]:
    """One rule's findings in `sql`. `files` are the rest of the project, and `options` the rule's own.

    Fails if any of the SQL was not analysed, so that a case cannot pass because it was never read.
    """
    __tracebackhide__ = True
    plugins = Plugins()
    chosen = plugins.rules[rule] if isinstance(rule, str) else rule
    plugins.rules[chosen.name] = chosen
    plugins.owners.setdefault(chosen, "under test")
    table = dict(config or {})
    if options:
        table["rules"] = {chosen.name: {name.replace("_", "-"): value for name, value in options.items()}}
    select = () if chosen.scope == "ignores" else (chosen.name,)
    settings = build_config(Path.cwd(), None, table, "", plugins.rules, Request(dialect=dialect, select=select))
    with tuned_for_analysis():
        project = project_of({**(files or {}), _SCRIPT: sql}, settings, plugins.sources)
        gaps = [f"{gap.location}: {gap.reason}" for script in project.scripts() for gap in script.gaps]
        if gaps and chosen.name != "unanalysed-sql":
            raise AssertionError(f"some SQL was not analysed: {'; '.join(gaps)}")
        linted = lint(project, [_SCRIPT], plugins, Batch(settings.rules))
        return [finding for finding in linted.findings if finding.rule == chosen.name]


def assert_flags(rule: Rule | str, sql: str, lines: list[int], **settings: Any) -> list[Finding]:
    """Assert that a rule's findings are on exactly these lines, and return them."""
    __tracebackhide__ = True
    findings = findings_of(rule, sql, **settings)
    if [finding.location.line for finding in findings] != sorted(lines):
        found = "".join(f"\n  {one_line(finding, str)}" for finding in findings) or " none"
        raise AssertionError(f"expected findings on lines {sorted(lines)}, and got:{found}")
    return findings


def assert_clean(rule: Rule | str, sql: str, **settings: Any) -> None:
    __tracebackhide__ = True
    assert_flags(rule, sql, [], **settings)
