"""The flow of a run: targets, lock, plan, guard, steps."""

from collections.abc import Iterable, Iterator
from contextlib import closing, nullcontext
from pathlib import Path

from msgspec.structs import replace

from sqlguard.check import engine
from sqlguard.model.report import relative_path
from sqlguard.pipeline.cycles import cycle_text
from sqlguard.pipeline.nodes import Node
from sqlguard.reporters.lines import details, one_line
from sqlguard.runner import upgrade
from sqlguard.runner.backups import restore
from sqlguard.runner.cleaning import clean
from sqlguard.runner.console import Console, Outcome, Result
from sqlguard.runner.database import Database
from sqlguard.runner.execution import execute
from sqlguard.runner.graph import Graph
from sqlguard.runner.guard import Guard
from sqlguard.runner.history import History
from sqlguard.runner.loading import NOT_UNICODE
from sqlguard.runner.placing import Placer
from sqlguard.runner.plan import Options, Plan
from sqlguard.runner.session import Session
from sqlguard.runner.state import Backup, State
from sqlguard.runner.steps import RunStep, name_reports
from sqlguard.runner.targets import Targets
from sqlguard.runner.urls import parse_url, passwords_in
from sqlguard.workspace import open_workspaces

_TOLD_OF_A_STEP = 3


def run_targets(targets: Targets, options: Options, console: Console) -> Result:
    console.hide(password for text in (options.url, targets.url) for password in passwords_in(text))
    targets.refuse_faults()
    url = parse_url(options.url or targets.url, Path.cwd() if options.url else targets.folder)
    database = Database(url, options.state_schema, targets)
    for path, reason in () if targets.names else targets.left_out.items():
        console.say(f"notice: {targets.sources.shown(path)} is left out, since it {reason}")
    with nullcontext() if options.is_dry else database.locked(console.say):
        with closing(database.open()) as session:
            plan, changes = _plan(targets, options, database, session, console)
            result = clean(plan, session, console) if options.is_cleaning else _check(plan, changes, session, console)
        if result.refused:
            result.refused = list(map(console.safe, result.refused))
            console.say("\n".join([*result.refused, "Nothing was run."]))
        elif not options.is_cleaning:
            if not options.is_dry and (plan.reasons or plan.found_done or plan.history.news):
                execute(plan, database, console)
            console.say(result.summary("task" if targets.pipeline else "script"))
    return result


def _plan(
    targets: Targets, options: Options, database: Database, session: Session, console: Console
) -> tuple[Plan, list[RunStep]]:
    """Return the plan, and the steps that it leaves alone since an earlier release ran them as changes."""
    steps, state = database.steps, State(session, options.state_schema, upgrade.convert)
    database.set_up(session, steps)
    if not options.is_dry:
        restore(session, state, console, was_killed=True)
    elif state.every(Backup):
        console.say("notice: a run is under way or was killed, so some tables are not yet put back")
    Placer(steps, session, database.dialect).fill_in_effects()
    history = History({step: upgrade.digests(step) for step in steps}, targets, state)
    graph, changes = Graph(targets, steps), list[RunStep]()
    while more := [step for step in graph.steps if upgrade.ran_as_change(step) and not targets.is_named(step.node)]:
        changes += more
        graph = Graph(targets, [step for step in steps if step not in changes])
    name_reports(graph.steps, targets.root)
    state.remember(adopted := list(upgrade.adopt(graph, changes, history, session)))
    history.news += adopted
    return Plan(graph, history, session, options), changes


def _check(plan: Plan, changes: list[RunStep], session: Session, console: Console) -> Result:
    result = Result([step.outcome for step in plan.chosen])
    for step, reason in plan.reasons.items():
        step.outcome.status, step.outcome.reason = "planned", reason
        if plan.options.is_dry:
            console.tell(f"would run {step.name}: {reason}")
    for step in () if plan.graph.targets.names else changes:
        result.steps.append(Outcome(step.name, kind="change"))
        console.say(f"notice: {step.name} is left alone, since an earlier sqlguard ran it as a change")
    for step in plan.found_done:
        console.say(f"notice: task {step.name} is taken as done, since its outputs are all there")
    result.refused = list(dict.fromkeys(_refusals(plan, session)))
    return result


def _refusals(plan: Plan, session: Session) -> list[str]:
    """Losses are told only for a plan of builds, so that no message invites `--replace` for a script that is none."""
    graph, steps = plan.graph, plan.reasons
    if cycles := list(graph.dependencies.cycles({step.node for step in plan.needed})):
        return [f"no order satisfies this cycle: {cycle_text(links)}" for links in cycles]
    told = [doubt for first, second, doubt in graph.doubts() if first in steps or second in steps]
    # A step with a fault fails before its first statement.
    told += (refusal for step in steps if not step.faults for refusal in step.refusals[:_TOLD_OF_A_STEP])
    told += (f"{path} {NOT_UNICODE}" for step in plan.chosen for path in step.undecoded)
    loads = (load for step in steps for load in step.loads)
    told += (f"{load.where}: {load.file.name} {NOT_UNICODE}" for load in loads if load.is_undecoded)
    told = told or [f"{loss.where}: {loss}" for _, loss in Guard(plan, session, list(steps)).losses()]
    if steps and not told and (findings := list(_blocking_findings(graph.targets, list(steps)))):
        return [*findings, "Correct these findings, or accept them with `sqlguard baseline`."]
    return told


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
