"""Count the rows that runs put in a table, so that those of people and applications can be told from them."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec.structs import replace

from sqlguard.runner.session import Name, Session
from sqlguard.runner.state import Changes, Key, Made, State


def _count(session: Session, table: Name) -> int:
    return int(session.first_row(f"SELECT count(*) FROM {session.quoted(*table)}")[0])


def stray_rows(session: Session, state: State, table: Name) -> int:
    """How many more rows a table has than runs are known to have left in it."""
    found = session.find(table)
    made = state.record_of(found)
    return max(0, _count(session, table) - ((made and made.rows) or 0)) if found and found.kind == "table" else 0


class Tally:
    """One step's count."""

    def __init__(self, session: Session, state: State, step: str) -> None:
        self._session, self._state, self._step = session, state, step
        self._strays: dict[Name, int | None] = {}

    def start(self, written: Iterable[Name]) -> None:
        """A table that the step itself made is about to be replaced, and so is not worth a scan."""
        for table in written:
            made = self._state.made(Key("table", *table))
            if made and made.rows is not None and not made.is_by(self._state.pipeline, self._step):
                self._strays[table] = stray_rows(self._session, self._state, table)

    def note_created(self, table: Name, is_counted: bool) -> None:
        self._strays[table] = 0 if is_counted else None

    def note_emptied(self, table: Name) -> None:
        if self._strays.get(table):
            self._strays[table] = 0

    def with_counts(self, changes: Changes, created: Iterable[Name]) -> Changes:
        """`created` may have tables that no statement names, as a DO block makes."""
        for found in filter(None, (self._session.find(table) for table in created if table not in self._strays)):
            self.note_created(found.name, is_counted=found.kind == "table")
        for table, strays in self._strays.items():
            if isinstance(made := changes.get(Key("table", *table)), Made):
                rows = None if strays is None else max(0, _count(self._session, table) - strays)
                changes[made.key] = replace(made, rows=rows)
        return changes
