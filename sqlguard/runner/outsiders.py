"""What runs of other folders and pipelines did to the tables that a step uses."""

from __future__ import annotations

from collections import defaultdict

from sqlguard.model.summary import Stage
from sqlguard.runner.session import Name, Session
from sqlguard.runner.state import Key, Ran, State
from sqlguard.runner.steps import Step


class Outsiders:
    def __init__(self, state: State, steps: list[Step]) -> None:
        self._state, inside = state, set(map(state.ran, steps))
        self._writes: dict[str, list[tuple[Name, Ran]]] = defaultdict(list)
        for ran in (each for each in state.records.values() if isinstance(each, Ran) and each not in inside):
            for schema, name in ran.wrote:
                self._writes[name.lower()].append((Name(schema, name), ran))

    def overtook(self, step: Step, last: Ran, session: Session) -> str:
        """Any later write counts for a reader. For a writer only a new table does, or two would rerun in turn."""
        for access in (each for each in step.node.accesses if each.is_table):
            for table, ran in self._writes.get(access.table.name.lower(), ()):
                counts = ran.serial > last.serial and (access.stage == Stage.READS or self._has_made(ran, table))
                if counts and table in step.spellings(session, access.table):
                    return f"{ran.step}, which is not in this run, wrote {table} since"
        return ""

    def _has_made(self, ran: Ran, table: Name) -> bool:
        made = self._state.made(Key("table", *table))
        return bool(made and made.is_whole and made.is_by(ran.pipeline, ran.step))
