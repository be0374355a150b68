"""SQLite, where a schema is an attached file."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from sqlguard.runner.failures import Failure
from sqlguard.runner.session import Found, Name, Session

if TYPE_CHECKING:
    from sqlguard.runner.statements import Statement

_SIGNAL_CHECK_STEPS = 100_000
_PLAIN_NAME = re.compile(r"\w[\w-]*")


class Sqlite(Session):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        # Python handles a signal only while it runs code of its own. One that raises here aborts the query.
        self.driver.set_progress_handler(lambda: None, _SIGNAL_CHECK_STEPS)

    def fold(self, part: str, sql: str) -> str:
        return part.encode().lower().decode()

    def search_path(self) -> list[str]:
        return [self.fold(row.name, "") for row in self.ask("PRAGMA database_list") if row.name != "temp"]

    def has_schema(self, schema: str) -> bool:
        return schema in self.search_path()

    def make_schema(self, schema: str) -> None:
        """Files are attached before a transaction starts."""

    def attach_missing(self, schemas: Iterable[tuple[str, bool]], folder: Path) -> None:
        """A schema is the file `NAME.db` in a folder. Its flag says whether to make a file that is not there."""
        for schema, may_create in schemas:
            file = folder / f"{schema}.db"
            is_wanted = _PLAIN_NAME.fullmatch(schema) and not self.has_schema(self.fold(schema, ""))
            if is_wanted and schema.lower() != "temp" and (may_create or file.is_file()):
                self.ask("ATTACH :file AS :name", file=str(file), name=schema)

    def find(self, table: Name) -> Found | None:
        if not self.has_schema(table.schema):
            return None
        master = self.quoted(table.schema, "sqlite_master").replace(":", r"\:")
        query = f"SELECT type, sql FROM {master} WHERE name = :name COLLATE NOCASE AND type IN ('table', 'view')"
        rows = self.ask(query, name=table.name)
        return Found(table, rows[0].type, hashlib.sha256(rows[0].sql.encode()).hexdigest()[:16]) if rows else None

    def lock(self) -> bool:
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

    def report_lines(self, statement: Statement) -> Iterator[bytes]:
        def shown(value: object) -> bytes:
            if isinstance(value, float):
                value = self.driver.execute("SELECT CAST(? AS TEXT)", (value,)).fetchone()[0]
            return value if isinstance(value, bytes) else b"" if value is None else str(value).encode()

        self.driver.text_factory = bytes
        try:
            with self._reporting(), closing(self.driver.execute(statement.sql)) as rows:
                yield from (b"|".join(map(shown, row)) + b"\n" for row in rows)
        finally:
            self.driver.text_factory = str
