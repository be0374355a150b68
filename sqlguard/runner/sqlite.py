"""SQLite, where a schema is an attached file."""

import hashlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from sqlalchemy import Connection

from sqlguard.runner.facts import uses_in
from sqlguard.runner.failures import Failure
from sqlguard.runner.session import Found, Name, Session, digest_of

_SIGNAL_CHECK_INSTRUCTIONS = 100_000
_TABLES = "FROM {master} WHERE type IN ('table', 'view')"


class Sqlite(Session):
    BEGIN = "BEGIN IMMEDIATE"
    SCHEMAS = "SELECT lower(name) FROM pragma_database_list WHERE name <> 'temp'"
    TABLES = f"SELECT lower(name) {_TABLES}"
    COLUMNS = "SELECT name, lower(type) FROM pragma_table_xinfo(:name, :schema)"
    PARTS = """SELECT type, name, sql FROM {master}
        WHERE lower(tbl_name) = :name AND type IN ('index', 'trigger') AND sql NOT NULL"""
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
            if "locked" not in failure.message:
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

    def drops_along(self, dependant: Found) -> bool:
        """With foreign keys on, DROP TABLE first deletes the rows, and that cascades."""
        return not dependant.is_view and bool(self.ask("PRAGMA foreign_keys")[0][0])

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
                value = self.driver.execute("SELECT CAST(? AS TEXT)", (value,)).fetchone()[0]
            return value if isinstance(value, bytes) else b"" if value is None else str(value).encode()

        with self._raw_rows(sql) as rows:
            yield from (b"|".join(map(shown, row)) + b"\n" for row in rows)
