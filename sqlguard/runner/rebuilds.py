"""Running an INSERT or UPDATE a second time does not give what a first build gives. Find where to start over."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from sqlguard.model.facts import NO_QUERY
from sqlguard.model.names import TableName
from sqlguard.model.summary import Stage
from sqlguard.pipeline.dependencies import Life
from sqlguard.pipeline.handlers import Handler
from sqlguard.pipeline.nodes import definitions_of, stretches_of
from sqlguard.project.project import Project
from sqlguard.runner.steps import Step
from sqlguard.runner.targets import Steps


class Rebuild(NamedTuple):
    """A table that one step creates and others change. When one of the `repeaters` runs again, so must `origin`.

    The origin is the creator if that fills the table. Else it is the first step that does, which then `empties` it.
    """

    table: TableName
    creator: Step
    origin: Step
    empties: bool
    repeaters: list[Step]


def rebuilds(project: Project, steps: Steps) -> Iterator[Rebuild]:
    """Also puts each origin upstream of the other steps that change its table."""
    for life in steps.graph.lives:
        changers = sorted(
            life.handlers(range(Stage.FILLS, Stage.READS)), key=lambda each: steps.graph.position[each.node]
        )
        if changers and len(life.creators) == 1 and (found := _rebuild(project, steps, life, changers)):
            for step in (steps.of[each.node] for each in changers):
                if step is not found.origin and found.origin not in step.upstream:
                    step.upstream.append(found.origin)
            yield found


def _rebuild(project: Project, steps: Steps, life: Life, changers: list[Handler]) -> Rebuild | None:
    creator = life.creators[0]
    made = [each for _, each in definitions_of(project, creator.node, creator.access.table)]
    habits = {steps.of[each.node]: _habit(project, each) for each in changers}
    is_replaced = any(each.kind == "table" for each in made) and not any(each.keeps_rows for each in made)
    if not is_replaced or not creator.access.at_once or "unknown" in habits.values():
        return None
    origin = steps.of[creator.node]
    if not _operations(project, creator) - {"create", "alter", "drop"}:
        origin = next((steps.of[each.node] for each in changers if each.access.stage == Stage.FILLS), origin)
        if habits.get(origin) not in ("appends", "refills"):
            return None
    if any(steps.graph.position[step.node] < steps.graph.position[origin.node] for step in habits):
        return None
    repeaters = [step for step, habit in habits.items() if habit in ("appends", "amends") and step is not origin]
    return Rebuild(life.name, steps.of[creator.node], origin, habits.get(origin) == "appends", repeaters)


def _operations(project: Project, handler: Handler) -> set[str]:
    """`log` is an INSERT of literal rows by a step that also makes tables of its own."""
    node, access = handler
    makes_tables = access.stage != Stage.CREATES and any(a.is_table and a.stage == Stage.CREATES for a in node.accesses)
    return {
        "log" if makes_tables and write.clause.query == NO_QUERY and action == "insert" else action
        for resolver, span in stretches_of(project, node)
        for write in resolver.writes_to(resolver.place(access.table))
        if write.start in span and not resolver.facts.statements[write.clause.statement].stored
        for action in (write.actions if not write.clause.actions else ("upsert",))
    }


def _habit(project: Project, handler: Handler) -> str:
    """How a step changes a table. Some look after the rows of their last run themselves."""
    done = _operations(project, handler)
    if not done:
        return "unknown"
    if "truncate" in done:
        return "refills"
    if done & {"upsert", "merge", "log"} or {"delete", "insert"} <= done:
        return "copes"
    if "insert" in done:
        return "copes" if handler.access.reads and "update" not in done else "appends"
    return "copes" if "alter" in done else "amends"
