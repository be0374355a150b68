"""What must hold before anything runs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from sqlguard.check import engine
from sqlguard.model.report import relative_path
from sqlguard.pipeline.nodes import Node
from sqlguard.reporters.text import details, one_line
from sqlguard.runner.database import Database, Look, place_names
from sqlguard.runner.failures import Failure, located
from sqlguard.runner.ownership import Ledger
from sqlguard.runner.plan import Plan
from sqlguard.runner.scope import Scope
from sqlguard.runner.state import State
from sqlguard.runner.steps import Step
from sqlguard.runner.tally import stray_rows
from sqlguard.workspace import open_workspaces


def blocking_findings(scope: Scope, steps: list[Step]) -> Iterator[str]:
    """What `check` finds in the steps' SQL, if it is an error or reaches `fail-on`."""
    configs = {step.config_path for step in steps if step.config_path}
    paths = configs | {path for step in steps for path in step.node.files}
    asked = (scope.root, *scope.request.makefiles) if scope.pipeline else scope.request.paths
    request = replace(scope.request, paths=(*asked, *(scope.root / path for path in sorted(configs))))
    report = engine.check(open_workspaces(request))[0]
    idle = _task_lines(scope, scope.nodes) - _task_lines(scope, (step.node for step in steps))
    failures = set(report.failures)
    for finding in (each for each in report.findings if each.severity == "error" or each in failures):
        path = relative_path(report.root / finding.location.path, scope.root)
        if path in paths and (path, finding.location.line) not in idle:
            yield "\n  ".join([one_line(finding, report.clickable_path), *details(finding, report.clickable_path)])


def _task_lines(scope: Scope, nodes: Iterable[Node]) -> set[tuple[str, int]]:
    """The lines that hold some tasks' names and SQL, which an alias may take from anywhere in the file."""
    lines: set[tuple[str, int]] = set()
    for node in nodes:
        if task := node.task:
            line_of = scope.project.resolver(node.path).line_of
            texts = [task.name, *(text for command in task.commands for text in command.sql_parts)]
            texts += [output.column or output.name for output in task.outputs]
            lines |= {(node.path, n) for text in texts for n in range(line_of(text.start), line_of(text.end - 1) + 1)}
    return lines


def refusals(steps: list[Step], database: Database, look: Look, state: State, allowed: Sequence[str]) -> Iterator[str]:
    """The tables that the steps would replace and may not. Each statement is checked again when it runs."""
    for step in steps:
        statements = []
        # A script that cannot be cut up fails by itself, when its turn comes.
        with suppress(Failure):
            statements = [each for each in step.statements if each.verb != "ATTACH"]
        moves = any(each.only_places_names for each in statements)
        with database.looking(step) if moves else look(step) as session:
            ledger = Ledger(session, state, step.node.name, allowed)
            for statement in statements:
                place_names(session, statement)
                for made, table in ledger.tables(statement):
                    try:
                        with located(statement.where):
                            ledger.in_the_way(made, table)
                    except Failure as failure:
                        yield str(failure)


def rows_at_risk(plan: Plan, look: Look, state: State, allowed: Sequence[str]) -> Iterator[str]:
    """Starting a table over is the runner's own idea, so it may cost no rows but those that runs can put back."""
    for step in plan.to_run:
        for table in (table for table in plan.started_over_by(step) if not table.matches(allowed)):
            with look(step) as session:
                if stray_rows(session, state, table):
                    risk = f"{table} has rows that no run wrote, which this step could lose"
                    yield f"{step.where}: error: {risk}; `--replace {table}` lets it run"
