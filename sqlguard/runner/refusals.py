"""Why a plan may not start."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from sqlguard.check import engine
from sqlguard.model.report import relative_path
from sqlguard.pipeline.nodes import Node
from sqlguard.reporters.text import details, one_line
from sqlguard.runner.doubts import doubts
from sqlguard.runner.guard import Guard
from sqlguard.runner.plan import Plan
from sqlguard.runner.scope import Scope
from sqlguard.runner.session import Session
from sqlguard.runner.steps import NOT_UNICODE, Step
from sqlguard.workspace import open_workspaces


def refusals(plan: Plan, guard: Guard, session: Session, dialect: str) -> Iterator[str]:
    yield from _doubts_of_order(plan)
    for step in plan.chosen:
        yield from (f"{path} {NOT_UNICODE}" for path in step.undecoded)
        if step in plan.roles.changes and step not in plan.repeated and (doubt := _doubt_of_change(plan, step)):
            yield f"{step.where}: {step.name} {doubt}, or `--force {step.name}` runs it all"
    for step in plan.reasons:
        yield from (f"{load.where}: {load.file.name} {NOT_UNICODE}" for load in step.loads if load.is_undecoded)
        # PostgreSQL tells what was dropped before it commits, and an empty database has nothing to lose.
        where = plan.graph.effects[step].unseen_at if dialect != "postgres" and step not in plan.repeated else ""
        if where and set(session.tables_in(session.search_path()[0])) - {plan.state.name}:
            yield f"{where}: this SQL cannot be read, and could drop any table; `--force {step.name}` runs it"
    yield from (str(failure) for _, failure in guard.losses(session, list(plan.reasons), is_preview=True))
    if plan.reasons and (findings := list(_blocking_findings(plan.graph.scope, list(plan.reasons)))):
        yield from (*findings, "Correct these findings, or accept them with `sqlguard baseline`.")


def _doubts_of_order(plan: Plan) -> Iterator[str]:
    """A change that has run comes before whatever runs now."""
    done = plan.roles.changes.keys() & {*plan.history.last, *plan.found_done} - plan.reasons.keys()
    for first, second, table in doubts(plan.graph, plan.roles.built):
        if (first in plan.reasons or second in plan.reasons) and done.isdisjoint((first, second)):
            are_rivals = all(table in plan.graph.effects[step].creates for step in (first, second))
            what = f"{first.name} and {second.name} {'each create' if are_rivals else 'both use'} {table}"
            remedy = "give one a `depends_on`" if first.node.task else "number them, as in 01_a.sql, or `exclude` one"
            yield f"{what}, and their order changes the result; {remedy}"


def _doubt_of_change(plan: Plan, step: Step) -> str:
    last = plan.history.last.get(step)
    if not last:
        # A later migration may well repeat an earlier one.
        twins = [each for each in plan.history.twins[step.identity] if each is not step and step in plan.reasons]
        twins = [each for each in twins if not step.is_migration or each.node.place[-1] == step.node.place[-1]]
        return f"has the same statements as {twins[0].name}, and a change runs once; remove one" if twins else ""
    if not last.is_finished:
        return "did not finish its last run, and a part may have taken effect; finish that by hand and remove it"
    if step.identity in last.identities and (not last.data or step.data in ("", last.data)):
        return ""
    name = "" if last.step == step.node.name else f" as {last.step}"
    return (
        f"was edited after it ran{name}. It {plan.roles.changes[step]}, and so runs once; put the edit in a new script"
    )


def _blocking_findings(scope: Scope, steps: list[Step]) -> Iterator[str]:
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
            line_of = scope.project.binder(node.path).file.line_of
            texts = [task.name, *(text for command in task.commands for text in command.sql_parts)]
            texts += [output.column or output.name for output in task.outputs]
            lines |= {(node.path, n) for text in texts for n in range(line_of(text.start), line_of(text.end - 1) + 1)}
    return lines
