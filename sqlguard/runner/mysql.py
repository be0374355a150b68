"""MySQL and MariaDB, where DDL cannot be rolled back: a step builds its tables aside, and swaps them in at its end."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pymysql.cursors import SSCursor
from sqlalchemy import Connection

from sqlguard.runner.failures import Failure
from sqlguard.runner.renaming import Renaming
from sqlguard.runner.session import Found, Name, Session

if TYPE_CHECKING:
    from sqlguard.runner.statements import Statement

_OF_TABLE = "table_schema = :schema AND table_name = :name"
_CHILDREN = """SELECT DISTINCT constraint_schema, table_name FROM information_schema.referential_constraints
    WHERE unique_constraint_schema = :schema AND referenced_table_name = :name"""
# CREATE TABLE LIKE and INSERT SELECT * would lose these, or fail on them.
_HINDERS_COPY = f"""SELECT 1 FROM information_schema.table_constraints WHERE {_OF_TABLE}
    AND constraint_type = 'FOREIGN KEY'
    UNION SELECT 1 FROM information_schema.triggers WHERE event_object_schema = :schema AND event_object_table = :name
    UNION SELECT 1 FROM information_schema.columns WHERE {_OF_TABLE}
    AND (extra LIKE '%VIRTUAL%' OR extra LIKE '%STORED%' OR extra LIKE '%INVISIBLE%')"""
_ESCAPED = re.compile(rb"[\0\t\n\\]")
_ESCAPES = {b"\0": rb"\0", b"\t": rb"\t", b"\n": rb"\n", b"\\": rb"\\"}


def _short(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


class Mysql(Session):
    """`owner` names the database that holds the state. `outside` is another session, which can stop this one."""

    def __init__(self, connection: Connection, owner: str, outside: Callable[[], Session]) -> None:
        super().__init__(connection)
        self._prefix, self._outside = f"sqlguard_{_short(owner)[:6]}_", outside
        self._id = self.driver.thread_id()
        # Each table or view that is being built, with the statement that makes it if it is a view.
        self._aside: dict[Name, str] = {}
        # Those that are to go when the new ones come.
        self._doomed: dict[Name, Found] = {}
        # For each table that was copied aside, a checksum of its rows then.
        self._copied: dict[Name, object] = {}
        self._swept: set[str] = set()
        self._has_committed = False

    @cached_property
    def _ignores_case(self) -> bool:
        return bool(self.ask("SELECT @@lower_case_table_names")[0][0])

    def fold(self, part: str, sql: str) -> str:
        return part.lower() if self._ignores_case else part

    def search_path(self) -> list[str]:
        return [self.fold(self.ask("SELECT DATABASE()")[0][0] or "", "")]

    def has_schema(self, schema: str) -> bool:
        return bool(self.ask("SELECT 1 FROM information_schema.schemata WHERE schema_name = :name", name=schema))

    def swept_away_by(self, statement: Statement) -> list[Found]:
        is_drop = statement.verb == "DROP" or statement.words[1:3] == ["OR", "REPLACE"]
        if not (is_drop and statement.kind in ("database", "schema") and statement.subject):
            return []
        schema = self.fold(statement.subject.parts[-1], "")
        rows = self.ask("SELECT table_name FROM information_schema.tables WHERE table_schema = :name", name=schema)
        return list(filter(None, (self.find(Name(schema, row[0])) for row in rows)))

    def find(self, table: Name) -> Found | None:
        kinds = self.ask(f"SELECT table_type FROM information_schema.tables WHERE {_OF_TABLE}", (), **table._asdict())
        if not kinds or kinds[0][0] == "TEMPORARY":
            return None
        # A view's columns follow its tables, and so cannot be its stamp.
        if kinds[0][0] == "VIEW":
            query = f"SELECT view_definition FROM information_schema.views WHERE {_OF_TABLE}"
        else:
            query = f"SELECT column_name, data_type FROM information_schema.columns WHERE {_OF_TABLE} ORDER BY 1"
        stamp = _short(repr([tuple(row) for row in self.ask(query, (), **table._asdict())]))
        return Found(table, "view" if kinds[0][0] == "VIEW" else "table", stamp)

    def lock(self) -> bool:
        self.execute("SET SESSION wait_timeout = 2147483")
        return bool(self.ask("SELECT GET_LOCK(:name, 0)", name=self._prefix)[0][0])

    def begin(self) -> None:
        """Unlike BEGIN, this outlasts the commit that each DDL statement makes."""
        self.execute("SET autocommit = 0")

    def end_transactions(self) -> None:
        self.execute("SET autocommit = 1")

    def has_committed(self) -> bool:
        answer, self._has_committed = self._has_committed, False
        return answer

    def schema_after_rename(self, table: Name) -> str:
        return ""

    def _beside(self, table: Name, role: str = "new") -> Name:
        return Name(table.schema, f"{self._prefix}{role}_{_short(table.name)}")

    def working_name(self, table: Name) -> Name:
        return self._beside(table) if table in self._aside else table

    def _sweep(self, schema: str, on: Session) -> None:
        """Drop what a failed or killed step left aside."""
        query = "SELECT table_name, table_type FROM information_schema.tables WHERE table_schema = :schema"
        left = on.ask(
            f"{query} AND LEFT(table_name, {len(self._prefix)}) = :prefix", schema=schema, prefix=self._prefix
        )
        for name, kind in left:
            self._unchecked(f"DROP {'VIEW' if kind == 'VIEW' else 'TABLE'} {self.quoted(schema, name)}", on)

    def _sweep_once(self, schema: str) -> None:
        if schema not in self._swept:
            self._swept.add(schema)
            self._sweep(schema, self)

    @staticmethod
    def _unchecked(sql: str, on: Session) -> None:
        on.execute("SET @sqlguard_checks = @@foreign_key_checks, foreign_key_checks = 0")
        on.execute(sql)
        on.execute("SET foreign_key_checks = @sqlguard_checks")

    def abandon(self) -> None:
        super().abandon()
        with suppress(Failure):
            self._outside().execute(f"KILL {self._id}")
        with suppress(Failure):
            for schema in self._swept:
                self._sweep(schema, self._outside())

    def make_room(self, found: Found, statement: Statement | None = None) -> None:
        for child in self._children(found.name):
            self.ledger.permit(child)
        self._doomed[found.name] = found

    def before_drop(self, found: Found) -> None:
        self.make_room(found)

    def _children(self, table: Name) -> list[Found]:
        names = (Name(*row) for row in self.ask(_CHILDREN, (), **table._asdict()))
        return [found for name in names if not name.name.startswith(self._prefix) and (found := self.find(name))]

    def drop_part(self, kind: str, table: Name, part: str) -> None:
        if kind != "trigger":
            self.before_change(table)
        working = self.working_name(table)
        query = f"SELECT 1 FROM information_schema.statistics WHERE {_OF_TABLE} AND index_name = :part"
        if kind != "index":
            super().drop_part(kind, table, part)
        elif self.ask(query, (), part=part, **working._asdict()):
            self.execute(f"DROP INDEX {self.quoted(part)} ON {self.quoted(*working)}")

    def run(self, statement: Statement, tables: Sequence[Name] = (), ddl_follows: bool = False) -> None:
        if statement.verb == "DROP" and any(table in self._doomed or table in self._aside for table in tables):
            self._drop(tables, statement)
            return
        if statement.verb == "CREATE" and tables:
            self._start_aside(tables[0], statement)
        elif self._changes_in_steps(statement, ddl_follows):
            for target in filter(None, map(statement.facts.target_of, statement.facts.writes)):
                self.before_change(self.name(target))
        sql = self._sql(statement)
        self.execute(sql)
        self._has_committed |= statement.is_ddl and sql == statement.sql

    @staticmethod
    def _changes_in_steps(statement: Statement, ddl_follows: bool) -> bool:
        """Whether what it does to a table would be committed before the step's end."""
        if statement.verb == "ALTER":
            return all(each.kind == "alter" for each in statement.definitions)
        return ddl_follows and not statement.is_ddl

    def _sql(self, statement: Statement) -> str:
        """A statement that cannot be pointed at the tables aside gets them swapped in first."""
        sql: str | None = statement.sql
        if self._aside or self._doomed:
            beside = {table: self.quoted(*self._beside(table)) for table in self._aside}
            sql = Renaming(self, beside, self._doomed.keys()).sql(statement)
        if sql is None:
            self.swap()
        elif statement.verb == "TRUNCATE" and statement.facts.writes and (table := statement.facts.writes[0].table):
            # TRUNCATE would commit.
            return f"DELETE FROM {self.quoted(*self.working_name(self.name(table)))}"
        return sql or statement.sql

    def _drop(self, tables: Iterable[Name], statement: Statement) -> None:
        """One that is doomed stays until the swap."""
        for table in tables:
            if table in self._aside:
                kind = "VIEW" if self._aside.pop(table) else "TABLE"
                self.execute(f"DROP {kind} {self.quoted(*self._beside(table))}")
            elif table not in self._doomed and not statement.has("IF"):
                self.execute(f"DROP {statement.kind} {self.quoted(*table)}")

    def _start_aside(self, table: Name, statement: Statement) -> None:
        # What is there and not doomed is kept by an IF NOT EXISTS.
        if table in self._doomed or not self.find(table):
            self._sweep_once(table.schema)
            self._aside[table] = statement.sql if statement.kind == "view" else ""

    def before_change(self, table: Name) -> None:
        found = None if table in self._aside or table in self._doomed else self.find(table)
        if not found or found.kind != "table" or not self.ledger.is_own(found):
            return
        if not self._children(table) and not self.ask(_HINDERS_COPY, (), **table._asdict()):
            self._sweep_once(table.schema)
            self._aside[table], self._doomed[table] = "", found
            old, new = self.quoted(*table), self.quoted(*self._beside(table))
            self.execute(f"CREATE TABLE {new} LIKE {old}")
            self._copied[table] = self._checksum(table)
            self.execute(f"INSERT INTO {new} SELECT * FROM {old}")

    def _checksum(self, table: Name) -> object:
        """Taken outside the step's transaction, whose snapshot would not show others' changes."""
        return self._outside().first_row(f"CHECKSUM TABLE {self.quoted(*table)}")[1]

    def before_commit(self) -> None:
        self.swap()

    def swap(self) -> None:
        """One RENAME moves all the tables at once."""
        if not self._aside and not self._doomed:
            return
        while self._copied:
            table, checksum = self._copied.popitem()
            if self._checksum(table) != checksum:
                raise Failure(f"{table} was changed while the step worked on a copy of it, so it is left as it is")
        self.before_swap(list(self._aside))
        tables, moves, last = [table for table, view in self._aside.items() if not view], [], []
        for table, found in self._doomed.items():
            # Foreign keys would follow a table that is moved away, but wait for one that is dropped.
            if table in tables and found.kind == "table" and not self._children(table):
                moves.append((table, self._beside(table, "old")))
                last.append(f"DROP TABLE {self.quoted(*moves[-1][1])}")
            else:
                self._unchecked(f"DROP {found.kind} {self.quoted(*table)}", self)
        moves += [(self._beside(table), table) for table in tables]
        if moves:
            listed = ", ".join(f"{self.quoted(*old)} TO {self.quoted(*new)}" for old, new in moves)
            self._unchecked(f"RENAME TABLE {listed}", self)
        for table, view in self._aside.items():
            last += [f"DROP VIEW {self.quoted(*self._beside(table))}", view] if view else []
        self._aside, self._doomed = {}, {}
        for sql in last:
            self.execute(sql)

    def report_lines(self, statement: Statement) -> Iterator[bytes]:
        def shown(value: str | bytes | None) -> bytes:
            data = value.encode() if isinstance(value, str) else b"NULL" if value is None else value
            return _ESCAPED.sub(lambda found: _ESCAPES[found[0]], data)

        decoders, self.driver.decoders = self.driver.decoders, {}
        try:
            with self._reporting():
                cursor = self.driver.cursor(SSCursor)
                cursor.execute(statement.sql)
                for number, row in enumerate(cursor.fetchall_unbuffered()):
                    if not number:
                        yield "\t".join(column[0] for column in cursor.description).encode() + b"\n"
                    yield b"\t".join(map(shown, row)) + b"\n"
        finally:
            self.driver.decoders = decoders

    def failure(self, error: Any) -> Failure:
        message = str(error.args[-1]) if error.args else repr(error)
        for table in self._aside:
            message = message.replace(self._beside(table).name, table.name)
        return Failure(message)
