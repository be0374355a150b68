"""Follow the tables that a batch of steps touches, to record them as it leaves them."""

from collections.abc import Iterator

from msgspec.structs import replace

from sqlguard.pipeline.walks import post_order
from sqlguard.runner.effects import READS, Action, Effect
from sqlguard.runner.guard import Guard, Own
from sqlguard.runner.plan import Plan
from sqlguard.runner.session import Name, Session
from sqlguard.runner.state import Artifact
from sqlguard.runner.steps import RunStep


class Ledger:
    def __init__(self, plan: Plan, guard: Guard, session: Session, steps: list[RunStep]) -> None:
        self._plan, self._state = plan, plan.state
        self.own: dict[Name, Own | None] = {}
        # The tables that the batch has dropped, or is the first to create.
        self.fresh: set[Name] = set()

        def watch(table: Name) -> list[Name]:
            if (found := session.find(table)) and plan.state.owns(found):
                session.keep_writers_out(found)
            self.own[table] = guard.ownership(session, found) if found else Own()
            return [each.name for each in session.dependants(found)] if found else []

        # A write can reach child tables, and SQL that cannot be read any table.
        tables = [table for step in steps for table in step.effects.written]
        if any(step.effects.unread for step in steps):
            tables += [made.name for made in plan.state.every(Artifact) if made.stamp]
        self.steps = {table: plan.state.artifact(table).steps for table in post_order(tables, watch)}

    def start(self, step: RunStep) -> None:
        graph, step_id = self._plan.graph, self._plan.history.ids[step]
        for table, actions in step.effects.shared.items():
            # Only its first creator starts a built table's history.
            if table in step.effects.creates and (graph.creator[table] is step or table not in graph.builders):
                self.steps[table] = ()
            if actions - READS - {Action.KEEP} or (Action.KEEP in actions and not self.steps[table]):
                self.steps[table] = tuple(dict.fromkeys((*self.steps[table], step_id)))

    def note(self, effect: Effect[Name]) -> None:
        """It has taken effect."""
        table = effect.table
        if effect.renamed_to:
            self.own[effect.renamed_to] = self.own[table]
        if effect.action in (Action.DROP, Action.RENAME):
            self.own[table] = Own()
            self.fresh.add(table)
        elif effect.action == Action.CREATE:
            self.own[table] = Own(others_parts=(self.own[table] or Own()).others_parts)

    def artifacts(self, session: Session, dropped: set[Name]) -> Iterator[Artifact]:
        """A table that is gone keeps its record, and so counts as missing, unless a script has dropped it."""
        for table, steps in self.steps.items():
            own, found, made = self.own[table], session.find(table), self._state.artifact(table)
            if found and own:
                contents = "" if own.has_others_rows else session.contents(found)
                old_count = None if table in self.fresh or own.has_others_rows else made.old_count
                parts = frozenset(session.parts(found) - own.others_parts)
                yield Artifact(table, found.stamp, contents, parts, steps, old_count)
            elif found and made.steps:
                yield replace(made, steps=steps)
            elif not found and table in dropped:
                yield Artifact(table, steps=steps)
