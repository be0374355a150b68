"""Why a plan may not start."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from sqlguard.check import engine
from sqlguard.model.report import relative_path
from sqlguard.pipeline.nodes import Node
from sqlguard.reporters.lines import details, one_line
from sqlguard.runner.doubts import doubts
from sqlguard.runner.guard import Guard
from sqlguard.runner.plan import Plan
from sqlguard.runner.session import Session
from sqlguard.runner.steps import NOT_UNICODE, RunStep
from sqlguard.runner.targets import Targets
from sqlguard.workspace import open_workspaces


def refusals(plan: Plan, guard: Guard, session: Session, dialect: str) -> Iterator[str]:
    graph = plan.graph
    yield from _doubts_of_order(plan)
    twins = defaultdict(list)
    for step in graph.steps:
        twins[step.identity, step.is_migration and step.node.place[-1]].append(step)
    # A later migration may well repeat an earlier one.
    twin_of = {step: steps[step is steps[0]] for steps in twins.values() if len(steps) > 1 for step in steps}
    for step in plan.chosen:
        yield from (f"{path} {NOT_UNICODE}" for path in step.undecoded)
        if step in graph.changes and step not in graph.repeated and (doubt := _doubt(plan, step, twin_of.get(step))):
            yield f"{step.where}: {step.name} {doubt}, or `--force {step.name}` runs it all"
    for step in plan.reasons:
        yield from (f"{load.where}: {load.file.name} {NOT_UNICODE}" for load in step.loads if load.is_undecoded)
        # PostgreSQL tells what was dropped before it commits, and an empty database has nothing to lose.
        is_blind = step.effects.unread and dialect != "postgres" and step not in graph.repeated
        if is_blind and set(session.tables_in(session.search_path()[0])) - {plan.state.name}:
            where = step.effects.unread[0]
            yield f"{where}: this SQL cannot be read, and could drop any table; `--force {step.name}` runs it"
    yield from (str(failure) for _, failure in guard.losses(session, list(plan.reasons)))
    if plan.reasons and (findings := list(_blocking_findings(graph.targets, list(plan.reasons)))):
        yield from (*findings, "Correct these findings, or accept them with `sqlguard baseline`.")


def _doubts_of_order(plan: Plan) -> Iterator[str]:
    """A change that has run comes before whatever runs now."""
    done = plan.graph.changes.keys() & {*plan.history.last, *plan.found_done} - plan.reasons.keys()
    for first, second, table in doubts(plan.graph):
        if (first in plan.reasons or second in plan.reasons) and done.isdisjoint((first, second)):
            are_rivals = table in first.effects.creates & second.effects.creates
            what = f"{first.name} and {second.name} {'each create' if are_rivals else 'both use'} {table}"
            remedy = "give one a `depends_on`" if first.node.task else "number them, as in 01_a.sql, or `exclude` one"
            yield f"{what}, and their order changes the result; {remedy}"


def _doubt(plan: Plan, change: RunStep, twin: RunStep | None) -> str:
    if not (last := plan.history.last.get(change)):
        twin = twin if change in plan.reasons else None
        return f"has the same statements as {twin.name}, and a change runs once; remove one" if twin else ""
    if not last.is_finished:
        return "did not finish its last run, and a part may have taken effect; finish that by hand and remove it"
    if change.identity in last.identities and (not last.data or change.data in ("", last.data)):
        return ""
    name, why = "" if last.step == change.node.name else f" as {last.step}", plan.graph.changes[change]
    return f"was edited after it ran{name}. It {why}, and so runs once; put the edit in a new script"


def _blocking_findings(targets: Targets, steps: list[RunStep]) -> Iterator[str]:
    """What `check` finds in the steps' SQL, if it is an error or reaches `fail-on`."""
    configs = {step.config_path for step in steps if step.config_path}
    paths = configs | {path for step in steps for path in step.node.files}
    asked = (targets.root, *targets.request.makefiles) if targets.pipeline else targets.request.paths
    request = replace(targets.request, paths=(*asked, *(targets.root / path for path in sorted(configs))))
    report = engine.check(open_workspaces(request))[0]
    idle = _task_lines(targets, targets.nodes) - _task_lines(targets, (step.node for step in steps))
    failures = set(report.failures)
    for finding in (each for each in report.findings if each.severity == "error" or each in failures):
        path = relative_path(report.root / finding.location.path, targets.root)
        if path in paths and (path, finding.location.line) not in idle:
            yield "\n  ".join([one_line(finding, report.clickable_path), *details(finding, report.clickable_path)])


def _task_lines(targets: Targets, nodes: Iterable[Node]) -> set[tuple[str, int]]:
    """The lines that hold some tasks' names and SQL, which an alias may take from anywhere in the file."""
    lines: set[tuple[str, int]] = set()
    for node in nodes:
        if task := node.task:
            line_of = targets.project.binder(node.path).file.line_of
            texts = [task.name, *(text for command in task.commands for text in command.sql_parts)]
            texts += [output.column or output.name for output in task.outputs]
            lines |= {(node.path, n) for text in texts for n in range(line_of(text.start), line_of(text.end - 1) + 1)}
    return lines
