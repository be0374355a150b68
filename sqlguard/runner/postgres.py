"""PostgreSQL, where views and foreign keys stand in the way of replacing a table."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from psycopg.adapt import Loader
from sqlalchemy import Connection

from sqlguard.runner.failures import Failure
from sqlguard.runner.session import Found, Name, Session

if TYPE_CHECKING:
    from sqlguard.runner.statements import Statement

_KINDS = {"r": "table", "p": "table", "v": "view", "m": "materialized view", "f": "foreign table"}
_NAME_BYTES = 63
_ALREADY_THERE = ("42710", "42P07")
_LOCK = int.from_bytes(b"sqlguard")
_RELATIONS = """SELECT n.nspname, c.relname, c.relkind, c.oid{more} FROM pg_catalog.pg_class c
    JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace {join}
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND c.relpersistence <> 't' AND {where}"""
_VIEWS_ON = """c.oid <> :oid AND c.oid IN (SELECT r.ev_class FROM pg_catalog.pg_rewrite r JOIN pg_catalog.pg_depend d
    ON d.objid = r.oid AND d.classid = 'pg_rewrite'::regclass WHERE d.refobjid = :oid AND c.relkind IN ('v', 'm')
    AND (:part = '' OR d.refobjsubid IN (SELECT attnum FROM pg_attribute WHERE attrelid = :oid AND attname = :part)))"""
_DROPPED_HERE = """SELECT relation FROM pg_catalog.pg_locks WHERE pid = pg_backend_pid() AND locktype = 'relation'
    AND mode = 'AccessExclusiveLock' AND NOT EXISTS (SELECT FROM pg_catalog.pg_class WHERE oid = relation)"""


class _Raw(Loader):
    def load(self, data: Any) -> bytes:
        return bytes(data)


class Postgres(Session):
    """`outside` is a session that is not in this one's transaction."""

    def __init__(self, connection: Connection, outside: Callable[[], Session]) -> None:
        super().__init__(connection)
        self._outside = outside
        # What was taken down to replace a table, with the SQL that puts it back.
        self._displaced: list[tuple[Found, str]] = []
        # Else the server goes on with a killed run's query, and holds its locks. Older servers lack the setting.
        with suppress(Failure):
            self.execute("SET client_connection_check_interval = 1000")

    def fold(self, part: str, sql: str) -> str:
        data = part.encode() if self.quoted(part) in sql else part.encode().lower()
        return data[:_NAME_BYTES].decode(errors="ignore")

    def search_path(self) -> list[str]:
        return list(self.ask("SELECT current_schemas(false)::text[]")[0][0])

    def has_schema(self, schema: str) -> bool:
        return bool(self.ask("SELECT 1 FROM pg_catalog.pg_namespace WHERE nspname = :name", name=schema))

    @staticmethod
    def _relations(
        on: Session, where: str, more: str = "", join: str = "", **values: object
    ) -> list[tuple[Found, Any]]:
        rows = on.ask(_RELATIONS.format(where=where, more=more, join=join), (), **values)
        return [(Found(Name(row[0], row[1]), _KINDS[row[2]], str(row[3])), row[4:]) for row in rows]

    def find(self, table: Name) -> Found | None:
        found = self._relations(self, "n.nspname = :schema AND c.relname = :name", **table._asdict())
        return found[0][0] if found else None

    def lock(self) -> bool:
        with suppress(Failure):
            self.execute("SET idle_session_timeout = 0")
        return bool(self.ask(f"SELECT pg_try_advisory_lock({_LOCK})")[0][0])

    def run(self, statement: Statement, tables: Sequence[Name] = (), ddl_follows: bool = False) -> None:
        if statement.verb == "COPY" and (statement.has("STDIN") or statement.has("STDOUT")):
            raise Failure("COPY with STDIN or STDOUT needs psql; use a `sh` or `data` command in a sqmake.yml")
        self.execute(statement.sql)

    def _attempt(self, sql: str) -> Failure | None:
        """Run a statement whose failure costs nothing else in the transaction."""
        self.execute("SAVEPOINT sqlguard")
        try:
            self.execute(sql)
        except Failure as failure:
            self.execute("ROLLBACK TO SAVEPOINT sqlguard")
            return failure
        return None

    def make_room(self, found: Found, statement: Statement | None = None) -> None:
        """OR REPLACE keeps a view's grants and dependants, but fails if it loses a column."""
        if not (statement and statement.words[1:3] == ["OR", "REPLACE"]) or self._attempt(statement.sql):
            super().make_room(found)

    def create_again(self, statement: Statement, name: Name, is_unchanged: bool) -> None:
        """Tables and views may depend on it, so it cannot be dropped first."""
        if statement.kind in ("function", "procedure", "aggregate", "rule"):
            self.execute(f"CREATE OR REPLACE{statement.code[len('CREATE') :]}")
        elif (failure := self._attempt(statement.sql)) and not (is_unchanged and failure.code in _ALREADY_THERE):
            raise failure

    def before_drop(self, found: Found) -> None:
        self._displace_views(found)
        keys = self._relations(
            self,
            "k.confrelid = :oid AND k.conrelid <> :oid AND k.conparentid = 0",
            ", k.conname, pg_get_constraintdef(k.oid)",
            "JOIN pg_catalog.pg_constraint k ON k.conrelid = c.oid",
            oid=int(found.stamp),
        )
        for child, (key, definition) in keys:
            self.ledger.permit(child)
            alter = f"ALTER TABLE {self.quoted(*child.name)}"
            self.execute(f"{alter} DROP CONSTRAINT {self.quoted(key)}")
            self._displaced.append((child, f"{alter} ADD CONSTRAINT {self.quoted(key)} {definition} NOT VALID"))

    def _displace_views(self, found: Found, column: str = "") -> None:
        """A materialized view is not put back, since the step that makes it would then fill it a second time."""
        more = ", pg_get_viewdef(c.oid), array_to_string(c.reloptions, ', ')"
        for view, (query, options) in self._relations(self, _VIEWS_ON, more, oid=int(found.stamp), part=column):
            if self.find(view.name):
                self.ledger.permit(view)
                self.make_room(view)
                create = f"CREATE VIEW {self.quoted(*view.name)} {f'WITH ({options})' if options else ''} AS {query}"
                self._displaced += [(view, create)] if view.kind == "view" else []

    def drop_part(self, kind: str, table: Name, part: str) -> None:
        if (found := self.find(table)) and kind == "trigger":
            self.execute(f"DROP TRIGGER IF EXISTS {self.quoted(part)} ON {self.quoted(*table)}")
        elif found:
            if kind == "column":
                self._displace_views(found, part)
            super().drop_part(kind, table, part)

    def before_commit(self) -> None:
        """CASCADE, a function or dynamic SQL can drop a table that no statement names. Its lock gives it away."""
        if dropped := [row[0] for row in self.ask(_DROPPED_HERE)]:
            for found, _ in self._relations(self._outside(), "c.oid = ANY(:oids)", oids=dropped):
                self.ledger.permit(found)
        while self._displaced:
            found, restore = self._displaced.pop()
            # What no longer fits the new table is made again by its own step, which is now stale.
            if self.find(found.name) == (None if found.kind == "view" else found):
                self._attempt(restore)
        self.execute("RESET ROLE")

    def report_lines(self, statement: Statement) -> Iterator[bytes]:
        with self._reporting(), self.driver.cursor() as cursor:
            for oid in (0, *(oid for each in cursor.adapters.types for oid in (each.oid, each.array_oid))):
                cursor.adapters.register_loader(oid, _Raw)
            yield from (b"\t".join([value or b"" for value in row]) + b"\n" for row in cursor.stream(statement.sql))

    def failure(self, error: Any) -> Failure:
        told = error.diag
        message = "; ".join(filter(None, (told.message_primary or str(error), told.message_detail, told.message_hint)))
        return Failure(
            message,
            offset=int(told.statement_position) - 1 if told.statement_position else None,
            code=told.sqlstate or "",
        )
