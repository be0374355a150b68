"""Run a statement so that what it creates takes the place of what the step created last time."""

from __future__ import annotations

import hashlib

from sqlguard.model.facts import Definition
from sqlguard.model.names import TableName
from sqlguard.runner.ownership import Ledger
from sqlguard.runner.session import Name, Session
from sqlguard.runner.statements import Statement
from sqlguard.runner.tally import Tally


class Replacer:
    def __init__(self, session: Session, ledger: Ledger, tally: Tally) -> None:
        self._session, self._ledger, self._tally = session, ledger, tally
        # The tables, and columns, that the statements so far have said should be there.
        self.outputs: dict[tuple[Name, str], None] = {}

    def run(self, statement: Statement, ddl_follows: bool = False) -> None:
        session, ledger = self._session, self._ledger
        for found in session.swept_away_by(statement):
            ledger.permit(found)
        if statement.verb == "CREATE" and statement.kind not in ("table", "view") and (subject := statement.subject):
            self._create_other(statement, TableName(subject.parts[-1], "".join(subject.parts[-2:-1])))
            return
        tables, added = list(ledger.tables(statement)), []
        for made, table in tables:
            self._clear_the_way(made, table, statement)
            if made.kind == "alter" and statement.has("ADD"):
                added += self._new_columns(made, table, statement)
        session.run(statement, [table for _, table in tables], ddl_follows)
        for emptied in statement.emptied:
            self._tally.note_emptied(session.name(emptied, statement.sql))
        for table, column in added:
            ledger.note_part(table, "column", column)
            self.outputs[table, column] = None

    def _clear_the_way(self, made: Definition, table: Name, statement: Statement) -> None:
        session, ledger = self._session, self._ledger
        found = ledger.in_the_way(made, table)
        if made.kind in ("table", "view"):
            session.make_schema(table.schema)
            self.outputs[table, ""] = None
            self._tally.note_created(table, is_counted=made.kind == "table" and not made.keeps_rows)
            if found:
                session.make_room(found, statement)
            if found or not ledger.watch(table):
                ledger.note_created(table)
        elif made.kind == "drop" and found:
            session.before_drop(found)
        elif made.kind == "rename" and (old := found or session.find(session.working_name(table))):
            written = TableName(made.table.name, made.table.schema or session.schema_after_rename(table))
            new = session.name(written, statement.sql + session.quoted(table.schema), is_new=True)
            self.outputs[new, ""] = None
            ledger.note_renamed(old._replace(name=table), new)

    def _new_columns(self, made: Definition, table: Name, statement: Statement) -> list[tuple[Name, str]]:
        """First drops those that the step added last time, and its indexes, which may be on them."""
        session, earlier = self._session, self._ledger.earlier_parts(table)
        columns = [session.fold(column.name, statement.sql) for column in made.columns]
        again = [part for part in earlier if part.kind == "column" and part.name in columns]
        if again and not statement.has("IF"):
            for part in (*(part for part in earlier if part.kind == "index"), *again):
                session.drop_part(part.kind, table, part.name)
        return [(table, column) for column in columns if not session.has(table, column)]

    def _create_other(self, statement: Statement, written: TableName) -> None:
        session, kind = self._session, statement.kind
        if kind in ("schema", "database"):
            if "REPLACE" in statement.words or not session.has_schema(session.fold(written.name, statement.sql)):
                session.run(statement)
        elif "REPLACE" in statement.words[:3] or "EXISTS" in statement.words:
            # It can run again as it is, and its success does not show that it made anything.
            session.make_schema(session.fold(written.schema, statement.sql))
            session.run(statement)
        elif on := next(
            (each.name for each in statement.facts.objects if each.kind == kind and each.role == "needs"), None
        ):
            self._create_part(statement, TableName(on.name, on.schema or written.schema), written.name)
        else:
            self._create_routine(statement, session.name(written, statement.sql, is_new=True))

    def _create_part(self, statement: Statement, on: TableName, written: str) -> None:
        """An index or a trigger."""
        session, ledger, kind = self._session, self._ledger, statement.kind
        table, name = session.name(on, statement.sql), session.fold(written, statement.sql)
        is_stored = ledger.watch(table)
        if any((part.kind, part.name) == (kind, name) for part in ledger.earlier_parts(table)):
            session.drop_part(kind, table, name)
        session.run(statement)
        if is_stored:
            ledger.note_part(table, kind, name)

    def _create_routine(self, statement: Statement, name: Name) -> None:
        """Or a type, a sequence or the like."""
        stamp = hashlib.sha256(statement.code.strip().encode()).hexdigest()[:16]
        self._session.make_schema(name.schema)
        if made := self._ledger.earlier_other(statement.kind, name):
            self._session.create_again(statement, name, made.stamp == stamp)
        else:
            self._session.run(statement)
        self._ledger.note_other(statement.kind, name, stamp)
