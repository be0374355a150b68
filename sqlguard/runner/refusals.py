"""Why a plan may not start."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from sqlguard.check import engine
from sqlguard.model.report import relative_path
from sqlguard.pipeline.cycles import cycle_text
from sqlguard.pipeline.nodes import Node
from sqlguard.reporters.lines import details, one_line
from sqlguard.runner.guard import Guard
from sqlguard.runner.plan import Plan
from sqlguard.runner.steps import NOT_UNICODE, RunStep
from sqlguard.runner.targets import Targets
from sqlguard.workspace import open_workspaces

_TOLD_OF_A_STEP = 3


def refusals(plan: Plan, guard: Guard) -> list[str]:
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
    told = told or [str(loss) for _, loss in guard.losses()]
    if steps and not told and (findings := list(_blocking_findings(graph.targets, list(steps)))):
        return [*findings, "Correct these findings, or accept them with `sqlguard baseline`."]
    return list(dict.fromkeys(told))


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
