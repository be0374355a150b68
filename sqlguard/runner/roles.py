"""Tell builds, which rerun, from changes, which run once."""

from __future__ import annotations

from sqlguard.runner.effects import READS, ROW_WRITES, Action, Effect
from sqlguard.runner.graph import Graph
from sqlguard.runner.history import History
from sqlguard.runner.steps import Step


class Roles:
    """`changes` says why each is one, in words that follow "it". `repeated` are the steps of `--force NAME`."""

    def __init__(self, graph: Graph, history: History, repeated: set[Step]) -> None:
        self._graph = graph
        self.changes: dict[Step, str] = {}
        self.built = set(graph.creator)
        pending = graph.steps[::-1]
        while pending:
            step = pending.pop()
            if step in self.changes:
                continue
            has_run_as_one = step in history.last and history.last[step].is_change and step not in repeated
            if why := self._why_change(step) or ("has run as a change" if has_run_as_one else ""):
                self.changes[step] = why
                # A table that a change creates is never rebuilt, so whatever writes it is a change too.
                for table in (table for table in graph.effects[step].creates if graph.creator.get(table) is step):
                    self.built.discard(table)
                    pending += graph.users[table]
        self.upstream = graph.upstream(set(self.changes))
        # The builds that make each table what it is, from its creator on.
        self.builders = {
            table: [
                step
                for step, actions in graph.users[table].items()
                if actions - READS - {Action.KEEP}
                and step not in self.changes
                and graph.position[step] >= graph.position[graph.creator[table]]
            ]
            for table in graph.creator
            if table in self.built
        }

    def _why_change(self, step: Step) -> str:
        effects = self._graph.effects[step]
        if step.is_migration or effects.lasting:
            return "is a migration" if step.is_migration else effects.lasting
        scratch = effects.removes.intersection(effects.creates)
        for effect in effects.every:
            if effect.action in ROW_WRITES and effect.table in self._graph.windows:
                return f"writes through {effect.table}"
            if effect.table not in self.built and effect.table not in scratch and not _can_repeat(effect):
                return f"changes {effect.table}, which no build creates"
        return ""


def _can_repeat(effect: Effect) -> bool:
    is_optional = effect.statement and effect.statement.verb == "CREATE" and effect.statement.has("IF", "SETOF")
    return effect.action in (*READS, Action.KEEP) or (effect.action == Action.ATTACH and bool(is_optional))
