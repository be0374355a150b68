"""Keep count of the tables that a step meets, so that it replaces only its own and records what it made."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from sqlguard.model.facts import Definition
from sqlguard.runner.failures import Failure
from sqlguard.runner.session import Found, Name, Session
from sqlguard.runner.state import ANY_STAMP, Changes, Key, Made, Part, State

if TYPE_CHECKING:
    from sqlguard.runner.statements import Statement


class Ledger:
    """`allowed` are the patterns of `--replace`."""

    def __init__(self, session: Session, state: State, step: str, allowed: Sequence[str]) -> None:
        self._session, self._state, self._step, self._allowed = session, state, step, allowed
        # Each table as it was when first met, or last saved.
        self._before: dict[Name, Found | None] = {}
        self._temporary: set[str] = set()
        self._parts: dict[Name, list[Part]] = {}
        self._dropped_parts: set[Part] = set()
        self._others: Changes = {}
        self.created: dict[Name, None] = {}
        # Those of them that are not yet saved.
        self._fresh: set[Name] = set()

    def watch(self, table: Name) -> Found | None:
        found = self._session.find(table)
        self._before.setdefault(table, found)
        return found

    def is_own(self, found: Found) -> bool:
        old = self._before.setdefault(found.name, found)
        return old is None or found.name in self.created or self._state.owns(old)

    def permit(self, found: Found) -> None:
        name = found.name
        if found.name == self._state.name:
            raise Failure(f"this would drop {found.name}, which records the runs; move that with --state-schema")
        if not self.is_own(found) and not name.matches(self._allowed):
            raise Failure(f"no run created {found.kind} {name}, so it is kept; `--replace {name}` lets it be replaced")

    def tables(self, statement: Statement) -> Iterator[tuple[Definition, Name]]:
        """The stored tables that a statement creates, alters or drops. For a rename, it is the old name."""
        for made in statement.definitions:
            table = made.other if made.kind == "rename" and made.other else made.table
            is_new, name = made.kind in ("table", "view"), table.name.lower()
            if table.temporary or table.schema.lower() == "temp" or "TEMPORARY" in statement.words[:2]:
                self._temporary |= {name} if is_new else set()
            elif not is_new and name in self._temporary and not table.schema:
                self._temporary -= {name} if made.kind == "drop" else set()
            else:
                yield made, self._session.name(table, statement.sql, is_new)

    def in_the_way(self, made: Definition, table: Name) -> Found | None:
        """The table that a definition would do away with. Raises Failure if it may not."""
        found = self.watch(table)
        if not found or made.kind == "alter":
            return None
        if made.kind in ("table", "view") and (
            made.keeps_rows or table in self.created or (made.if_not_exists and not self.is_own(found))
        ):
            return None
        self.permit(found)
        return found

    def note_created(self, table: Name) -> None:
        self.created[table] = None
        self._fresh.add(table)

    def note_renamed(self, old: Found, new: Name) -> None:
        """A table is no more a run's own under a new name than it was before."""
        self.watch(new)
        if self.is_own(old):
            self.note_created(new)
        else:
            self._before[new] = old

    def note_part(self, table: Name, kind: str, name: str) -> None:
        if table not in self.created:
            self._parts.setdefault(table, []).append(Part(kind, name, self._state.pipeline, self._step))

    def forget_part(self, part: Part) -> None:
        self._dropped_parts.add(part)

    def note_other(self, kind: str, name: Name, stamp: str) -> None:
        made = Made(self._state.pipeline, self._step, kind, *name, stamp)
        self._others[made.key] = made

    def earlier_parts(self, table: Name) -> list[Part]:
        """The columns, indexes and triggers that this step gave a table when it last ran."""
        record = self._state.record_of(self._before.get(table)) if table not in self.created else None
        own = self._state.pipeline, self._step
        mine = [part for part in (record.parts if record else ()) if (part.pipeline, part.step) == own]
        return [part for part in mine if part not in self._parts.get(table, ())]

    def earlier_other(self, kind: str, name: Name) -> Made | None:
        return self._state.made(Key(kind, *name))

    def claims(self, tables: list[Name]) -> Changes:
        """Records that hold both before and after these tables are swapped in."""
        changes: Changes = {}
        for table in tables:
            record = self._state.made(Key("table", *table)) or Made(self._state.pipeline, self._step, "table", *table)
            changes[record.key] = replace(record, stamp=ANY_STAMP, is_whole=True)
        return changes

    def changes(self) -> Changes:
        """The records as they should stand now. From here on, now counts as before."""
        changes, self._others = self._others, {}
        for table, old in list(self._before.items()):
            if self._session.working_name(table) != table:
                continue
            now, record = self._session.find(table), self._state.record_of(old)
            if now and (old is None or table in self._fresh):
                record = Made(self._state.pipeline, self._step, "table", *table)
                self.created[table] = None
                self._fresh.discard(table)
            elif record or table in self._parts:
                record = record or Made(self._state.pipeline, self._step, "table", *table, is_whole=False)
                parts = [
                    p
                    for p in dict.fromkeys((*record.parts, *self._parts.get(table, ())))
                    if p not in self._dropped_parts
                ]
                record = replace(record, parts=tuple(parts)) if parts or record.is_whole else None
            changes[Key("table", *table)] = replace(record, stamp=now.stamp) if record and now else None
            self._before[table] = now
        return changes
