"""One test item for each SQL file, from one analysis."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import pytest

from sqlguard.errors import NoSqlFound, PluginError, UsageError
from sqlguard.model.findings import Finding
from sqlguard.reporters.lines import details, one_line
from sqlguard.testing import Lint, lint_paths

_LINTS = pytest.StashKey[dict[tuple[Path, ...], Lint]]()


def lint_of(config: pytest.Config, paths: tuple[Path, ...]) -> Lint:
    lints = config.stash.setdefault(_LINTS, {})
    if paths not in lints:
        file = config.getoption("sqlguard_config")
        # Under xdist the controller has filled the cache, and the workers already take up the cores.
        jobs = 1 if hasattr(config, "workerinput") else 0
        try:
            lints[paths] = lint_paths(*paths, config=file and config.invocation_params.dir / file, jobs=jobs)
        except (UsageError, PluginError) as error:
            raise pytest.UsageError(f"sqlguard: {error}") from error
    return lints[paths]


class SqlCollection:
    """Adds items for the files that sqlguard finds, since pytest's own walk skips folders such as `build`."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    @cached_property
    def lint(self) -> Lint | None:
        """None if the paths given hold no SQL, as when `addopts` has the flag and one Python test is run."""
        config = self._config
        # `testpaths` says where the Python tests are, not the SQL.
        are_named = config.args_source == pytest.Config.ArgsSource.ARGS
        names = [name.partition("::")[0] for name in config.args] if are_named else ["."]
        try:
            return lint_of(config, tuple((config.invocation_params.dir / name).resolve() for name in names))
        except pytest.UsageError as error:
            if are_named and isinstance(error.__cause__, NoSqlFound):
                return None
            raise

    @cached_property
    def _files(self) -> dict[Path, list[Finding]]:
        if not self.lint:
            return {}
        report = self.lint.report
        found: dict[Path, list[Finding]] = {report.root / path: [] for path in report.paths}
        for finding in report.findings:
            found.setdefault(report.root / finding.location.path, []).append(finding)
        return found

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        """Analyse before xdist starts its workers, and let a bad config end the run with one line."""
        assert self._files is not None

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> SqlFile | None:
        return (
            self._collector(file_path, parent)
            if parent.session.isinitpath(file_path) and file_path in self._files
            else None
        )

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        collected = {item.path for item in items if isinstance(item, SqlItem)}
        for path in self._files:
            if path not in collected:
                items.extend(session.genitems(self._collector(path, session)))

    def _collector(self, path: Path, parent: pytest.Collector) -> SqlFile:
        assert self.lint
        collector = SqlFile.from_parent(parent, path=path)
        collector.lint, collector.findings = self.lint, self._files[path]
        return collector

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if not self.lint:
            terminalreporter.line("sqlguard: the paths given hold no SQL, so none was checked", yellow=True)
            return
        report = self.lint.report
        failures = set(map(id, report.failures))
        lines = [one_line(finding, report.clickable_path) for finding in report.findings if id(finding) not in failures]
        if lines or report.notices:
            terminalreporter.section("sqlguard")
            for line in (*lines, *(f"notice: {notice}" for notice in report.notices)):
                terminalreporter.line(line)


class SqlFile(pytest.File):
    lint: Lint
    findings: list[Finding]

    def collect(self) -> Iterator[SqlItem]:
        item = SqlItem.from_parent(self, name="sqlguard")
        item.add_marker("sqlguard")
        yield item


class SqlItem(pytest.Item):
    # Some plugins take every item for a function.
    funcargs: ClassVar[dict[str, object]] = {}

    def runtest(self) -> None:
        assert isinstance(self.parent, SqlFile)
        lint = self.parent.lint
        show = lint.report.clickable_path
        lines = [
            line
            for finding in self.parent.findings
            if lint.fails(finding)
            for line in (one_line(finding, show), *(f"  {detail}" for detail in details(finding, show)))
        ]
        if lines:
            raise _Findings("\n".join(lines))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        return str(excinfo.value) if isinstance(excinfo.value, _Findings) else super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, None, str]:
        return self.path, None, self.nodeid


class _Findings(Exception):
    pass
