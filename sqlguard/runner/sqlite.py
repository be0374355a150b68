"""SQLite, where a schema is an attached file."""

import hashlib
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from sqlalchemy import Connection

from sqlguard.runner.effects import uses_in
from sqlguard.runner.session import OUT_OF_BOUNDS, Failure, Found, Name, Session, digest_of

_SIGNAL_CHECK_INSTRUCTIONS = 100_000
_TABLES = "FROM {master} WHERE type IN ('table', 'view')"
_WRITES = (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE)
_HEAD = re.compile(r"^CREATE (?:UNIQUE |VIRTUAL )?\w+ ")


class Sqlite(Session):
    BEGIN = "BEGIN IMMEDIATE"
    SCHEMAS = "SELECT lower(name) FROM pragma_database_list WHERE name <> 'temp'"
    TABLES = f"SELECT lower(name) {_TABLES}"
    COLUMNS = "SELECT name, lower(type) FROM pragma_table_xinfo(:name, :schema)"
    PARTS = """SELECT type, name, sql FROM {master}
        WHERE lower(tbl_name) = :name AND type IN ('index', 'trigger') AND sql NOT NULL"""
    HOLDERS = "SELECT tbl_name FROM {master} WHERE lower(name) = :name"
    DEPENDANTS = """SELECT :schema, lower(name) FROM {master}, pragma_foreign_key_list(name, :schema)
        WHERE type = 'table' AND lower("table") = :name"""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        # Python handles a signal only while it runs code of its own. One that raises here aborts the query.
        self.driver.set_progress_handler(lambda: None, _SIGNAL_CHECK_INSTRUCTIONS)

    def reset(self) -> None:
        for kind, name in self.ask("SELECT type, name FROM temp.sqlite_master WHERE name NOT GLOB 'sqlite_*'"):
            self.drop(Found(Name("temp", name), kind, ""))

    def lock(self, owner: str) -> bool:
        """This session is on a file of its own, since a lock on the database would shut out the run itself."""
        try:
            for sql in ("PRAGMA busy_timeout = 0", "PRAGMA journal_mode = OFF", "BEGIN EXCLUSIVE"):
                self.execute(sql)
        except Failure as failure:
            if "locked" not in str(failure):
                raise
            return False
        return True

    def fold(self, part: str, sql: str = "") -> str:
        return part.encode().lower().decode()

    search_path = Session.schemas

    def make_schema(self, schema: str) -> None:
        """Files are attached before a transaction starts."""

    def _about(self, query: str, table: Name, stamp: str = "") -> list[Any]:
        master = self.quoted(table.schema, "sqlite_master").replace(":", r"\:")
        return super()._about(query.format(master=master), table) if table.schema in self.schemas() else []

    def find(self, table: Name) -> Found | None:
        rows = self._about(f"SELECT type, sql {_TABLES} AND lower(name) = :name", table)
        return next((Found(table, kind, digest_of(sql)[:16]) for kind, sql in rows), None)

    def dependants(self, found: Found) -> list[Found]:
        """SQLite keeps no list of what a view reads."""
        schema, name = found.name
        query = "SELECT lower(name), sql FROM {master} WHERE type = 'view' AND instr(lower(sql), :name)"
        views = [
            self.find(Name(schema, view))
            for view, sql in self._about(query, found.name)
            if view != name and any(self.fold(use.table.name) in (name, "") for _, use in uses_in(sql, "sqlite"))
        ]
        return [*super().dependants(found), *filter(None, views)]

    def bodies(self) -> list[tuple[str, str, str, str]]:
        query = "SELECT type, :schema, tbl_name, sql FROM {master} WHERE type IN ('view', 'trigger')"
        return [row for schema in self.schemas() for row in self._about(query, Name(schema, ""))]

    @contextmanager
    def confined(self, writable: set[Name], outside: Session) -> Iterator[None]:
        """The authorizer sees what triggers and foreign keys do too. A DROP shows as a DELETE."""
        stored = {table for schema in self.schemas() for table in self.tables_in(schema)}
        # A virtual table keeps its rows in tables that are named after it.
        query = "SELECT lower(name) || '_' FROM {master} WHERE sql LIKE 'CREATE VIRTUAL%'"
        inner = ("sqlite_", *(name for each in self.schemas() for (name,) in self._about(query, Name(each, ""))))
        guarded, denied = {each for each in stored - writable if not each.name.startswith(inner)}, list[Name]()

        def authorize(action: int, first: str | None, second: str | None, schema: str | None, _: object) -> int:
            schema, name = (first, second) if action == sqlite3.SQLITE_ALTER_TABLE else (schema, first)
            table = Name(self.fold(schema or ""), self.fold(name or ""))
            if action in (*_WRITES, sqlite3.SQLITE_ALTER_TABLE) and table in guarded:
                denied.append(table)
            return sqlite3.SQLITE_DENY if denied else sqlite3.SQLITE_OK

        self.driver.set_authorizer(authorize)
        try:
            yield
        except Failure as failure:
            raise Failure(OUT_OF_BOUNDS.format(denied[0]), failure.where) if denied else failure from None
        finally:
            if not self.connection.invalidated:
                self.driver.set_authorizer(None)

    def ways_aside(self, found: Found) -> tuple[list[str], list[str]]:
        """Its rows are copied, since a RENAME would rewrite the views and keys that name it."""
        table, aside, schema = self.quoted(*found.name), self.quoted(*self.aside(found.name)), found.name.schema
        query = "SELECT sql FROM {master} WHERE lower(tbl_name) = :name AND sql NOT NULL ORDER BY name <> tbl_name"
        rows = self._about(query, found.name)
        create, *parts = (_HEAD.sub(lambda head: f"{head[0]}{self.quoted(schema)}.", sql) for (sql,) in rows)
        if found.is_view:
            return [f"CREATE TABLE {aside} (unused)", f"DROP VIEW {table}"], [create, *parts]
        rows = self._about("SELECT name FROM pragma_table_info(:name, :schema)", found.name)
        columns = ", ".join(self.quoted(name) for (name,) in rows)
        away = [f"CREATE TABLE {aside} AS SELECT {columns} FROM {table} NOT INDEXED", f"DROP TABLE {table}"]
        return away, [create, f"INSERT INTO {table} ({columns}) SELECT * FROM {aside}", *parts]

    @contextmanager
    def _raw_rows(self, sql: str) -> Iterator[Any]:
        """Text is left as bytes, since SQLite stores any."""
        self.driver.text_factory = bytes
        try:
            with self._reporting(), closing(self.driver.execute(sql)) as rows:
                yield rows
        finally:
            self.driver.text_factory = str

    def contents(self, found: Found) -> str:
        hasher = hashlib.sha256()
        if not found.is_view:
            with self._raw_rows(f"SELECT * FROM {self.quoted(*found.name)} NOT INDEXED") as rows:
                while some := rows.fetchmany(500):
                    hasher.update(repr(some).encode())
        return hasher.hexdigest()[:32]

    def report_lines(self, sql: str) -> Iterator[bytes]:
        def shown(value: object) -> bytes:
            if isinstance(value, float):
                # A cast gives 15 digits or 17, by the library's version. A report must be the same on every machine.
                value = self.driver.execute("SELECT printf('%!.15g', ?)", (value,)).fetchone()[0]
            return value if isinstance(value, bytes) else b"" if value is None else str(value).encode()

        with self._raw_rows(sql) as rows:
            yield from (b"|".join(map(shown, row)) + b"\n" for row in rows)
