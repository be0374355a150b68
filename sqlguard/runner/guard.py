"""What must hold before anything runs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from sqlguard import engine
from sqlguard.model.report import relative_path
from sqlguard.reporters.text import details, one_line
from sqlguard.runner.database import Database, place_names
from sqlguard.runner.failures import Failure, located
from sqlguard.runner.ownership import Ledger
from sqlguard.runner.plan import Look
from sqlguard.runner.state import State
from sqlguard.runner.steps import Step
from sqlguard.runner.targets import Scope
from sqlguard.workspace import open_workspaces


def blocking_findings(scope: Scope, steps: list[Step]) -> Iterator[str]:
    """What `check` finds in the steps' SQL, if it is an error or reaches `fail-on`."""
    paths = {path for step in steps for path in (*step.node.files, step.config_path) if path}
    configs = {scope.root / step.config_path for step in steps if step.config_path}
    asked = (scope.root, *scope.request.makefiles) if scope.pipeline else scope.request.paths
    report = engine.check(open_workspaces(replace(scope.request, paths=(*asked, *sorted(configs)))))[0]
    running = {step.node for step in steps}
    idle: dict[str, set[int]] = {}
    for node in (node for node in scope.nodes if node.task and node not in running):
        assert node.task
        line_of = scope.project.resolver(node.path).line_of
        idle.setdefault(node.path, set()).update(range(line_of(node.task.start), line_of(node.task.end)))
    failures = set(report.failures)
    for finding in (each for each in report.findings if each.severity == "error" or each in failures):
        path = relative_path(report.root / finding.location.path, scope.root)
        if path in paths and finding.location.line not in idle.get(path, ()):
            yield "\n  ".join([one_line(finding, report.clickable_path), *details(finding, report.clickable_path)])


def refusals(steps: list[Step], database: Database, look: Look, state: State, allowed: Sequence[str]) -> Iterator[str]:
    """The tables that the steps would replace and may not. Each statement is checked again when it runs."""
    for step in steps:
        statements = []
        # A script that cannot be cut up fails by itself, when its turn comes.
        with suppress(Failure):
            statements = step.statements
        moves = any(each.only_places_names for each in statements)
        with database.looking(step) if moves else look(step) as session:
            ledger = Ledger(session, state, step.node.name, allowed)
            try:
                for statement in statements:
                    place_names(session, statement) if statement.verb != "ATTACH" else None
                    with located(statement):
                        for made, table in ledger.tables(statement):
                            ledger.in_the_way(made, table)
            except Failure as failure:
                yield str(failure)
