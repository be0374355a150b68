"""SQLite, where a schema is an attached file."""

from __future__ import annotations

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from sqlalchemy import Connection

from sqlguard.runner.failures import Failure
from sqlguard.runner.session import Found, Name, Part, Session, digest_of

_SIGNAL_CHECK_STEPS = 100_000


class Sqlite(Session):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        # Python handles a signal only while it runs code of its own. One that raises here aborts the query.
        self.driver.set_progress_handler(lambda: None, _SIGNAL_CHECK_STEPS)

    def begin(self) -> None:
        self.execute("BEGIN IMMEDIATE")

    def reset(self, is_done: bool) -> None:
        for kind, name in (
            self.ask("SELECT type, name FROM temp.sqlite_master WHERE name NOT GLOB 'sqlite_*'") if is_done else ()
        ):
            self.execute(f"DROP {kind} IF EXISTS {self.quoted('temp', name)}")

    def lock(self, owner: str) -> bool:
        """This session is on a file of its own, since a lock on the database would shut out the run itself."""
        self.execute("PRAGMA busy_timeout = 0")
        try:
            self.execute("PRAGMA journal_mode = OFF")
            self.execute("BEGIN EXCLUSIVE")
        except Failure as failure:
            if "locked" not in failure.message:
                raise
            return False
        return True

    def fold(self, part: str, sql: str = "") -> str:
        return part.encode().lower().decode()

    def schemas(self) -> list[str]:
        return [self.fold(row.name) for row in self.ask("PRAGMA database_list") if row.name != "temp"]

    search_path = schemas

    def make_schema(self, schema: str) -> None:
        """Files are attached before a transaction starts."""

    def _objects(self, schema: str, where: str, name: str = "") -> list[Any]:
        master = self.quoted(schema, "sqlite_master").replace(":", r"\:")
        query = f"SELECT type, name, sql FROM {master} WHERE sql NOT NULL AND {where}"
        return list(self.ask(query, name=name)) if schema in self.schemas() else []

    def tables_in(self, schema: str) -> list[Name]:
        return [Name(schema, self.fold(row.name)) for row in self._objects(schema, "type IN ('table', 'view')")]

    def find(self, table: Name) -> Found | None:
        rows = self._objects(table.schema, "name = :name COLLATE NOCASE AND type IN ('table', 'view')", table.name)
        return Found(table, rows[0].type, digest_of(rows[0].sql)[:16]) if rows else None

    def columns(self, table: Name) -> dict[str, str]:
        rows = self.ask("SELECT name, lower(type) FROM pragma_table_xinfo(:name, :schema)", (), **table._asdict())
        return dict(map(tuple, rows))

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

    def parts(self, found: Found) -> set[Part]:
        where = "tbl_name = :name COLLATE NOCASE AND type IN ('index', 'trigger')"
        rows = self._objects(found.name.schema, where, found.name.name)
        return {Part(kind, name, digest_of(sql)[:16]) for kind, name, sql in rows}

    def dependants(self, found: Found) -> list[Name]:
        """SQLite keeps no list of them, but tells an authorizer what a view reads."""
        schema, name = found.name
        has_key = f"""EXISTS (SELECT 1 FROM pragma_foreign_key_list(sqlite_master.name, '{schema.replace("'", "''")}')
            WHERE "table" = :name COLLATE NOCASE)"""
        rows = self._objects(schema, f"instr(lower(sql), :name) AND (type = 'view' OR {has_key})", name)
        names = (row.name for row in rows if row.type != "view" or name in self._read_by(Name(schema, row.name)))
        return [Name(schema, each) for each in map(self.fold, names) if each != name]

    def _read_by(self, view: Name) -> set[str]:
        read: set[str] = set()

        def note(action: int, table: str | None, column: str | None, schema: str | None, view: str | None) -> int:
            read.update(self.fold(name) for name in (table, view) if name)
            return sqlite3.SQLITE_OK

        self.driver.set_authorizer(note)
        with suppress(Failure):
            self.execute(f"EXPLAIN SELECT * FROM {self.quoted(*view)}")
        self.driver.set_authorizer(None)
        return read

    def preview(self, pragmas: list[str]) -> None:
        for sql in ("PRAGMA foreign_keys = OFF", *pragmas):
            self.execute(sql)

    def drops_along(self, dependant: Found) -> bool:
        """With foreign keys on, DROP TABLE first deletes the rows, and that cascades."""
        return not dependant.is_view and bool(self.ask("PRAGMA foreign_keys")[0][0])

    def report_lines(self, sql: str) -> Iterator[bytes]:
        def shown(value: object) -> bytes:
            if isinstance(value, float):
                value = self.driver.execute("SELECT CAST(? AS TEXT)", (value,)).fetchone()[0]
            return value if isinstance(value, bytes) else b"" if value is None else str(value).encode()

        with self._raw_rows(sql) as rows:
            yield from (b"|".join(map(shown, row)) + b"\n" for row in rows)
