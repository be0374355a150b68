"""PostgreSQL, whose catalogue knows all that depends on a table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from psycopg.adapt import Loader
from sqlalchemy import Connection

from sqlguard.runner.failures import Failure
from sqlguard.runner.session import Found, Name, Part, Session

_KINDS = {"r": "table", "p": "table", "v": "view", "m": "materialized view", "f": "foreign table"}
_NAME_BYTES = 63
_LOCK = int.from_bytes(b"sqlguard")
_RELATIONS = """SELECT n.nspname, c.relname, c.relkind, c.oid FROM pg_catalog.pg_class c
    JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND c.relpersistence <> 't' AND """
_DEPENDANTS = """c.oid <> :oid AND c.oid IN (
    SELECT ev_class FROM pg_rewrite r JOIN pg_depend d ON d.objid = r.oid AND d.classid = 'pg_rewrite'::regclass
        WHERE d.refobjid = :oid AND r.rulename = '_RETURN'
    UNION SELECT conrelid FROM pg_constraint WHERE confrelid = :oid
    UNION SELECT inhrelid FROM pg_inherits WHERE inhparent = :oid)"""
# The last branch has all else that would go with the table: indexes, rules, functions of its row type, and so on.
_PARTS = """WITH t AS (SELECT * FROM pg_class WHERE oid = :oid)
    SELECT 'column', attname::text, concat(atttypid, atttypmod, attnotnull, attacl) FROM pg_attribute
        WHERE attrelid = :oid AND attnum > 0 AND NOT attisdropped
    UNION SELECT 'constraint', conname, '' FROM pg_constraint WHERE conrelid = :oid
    UNION SELECT 'policy', polname, md5(concat(polroles, polqual, polwithcheck)) FROM pg_policy WHERE polrelid = :oid
    UNION SELECT 'policy', 'of row-level security', relforcerowsecurity::text FROM t WHERE relrowsecurity
    UNION SELECT 'trigger', tgname, '' FROM pg_trigger WHERE tgrelid = :oid AND NOT tgisinternal
    UNION SELECT 'grant', 'or revocation', md5(relacl::text) FROM t WHERE relacl IS NOT NULL
    UNION SELECT 'owner', relowner::regrole::text, '' FROM t
    UNION SELECT 'parent', inhparent::text, '' FROM pg_inherits WHERE inhrelid = :oid
    UNION SELECT 'comment', left(description, 30), md5(description) FROM pg_description
        WHERE objoid = :oid AND classoid = 'pg_class'::regclass
    UNION SELECT o.type, coalesce(o.name, o.identity), '' FROM t
        JOIN pg_depend d ON d.refobjid IN (t.oid, t.reltype) AND d.deptype IN ('a', 'n') AND d.objid <> t.oid,
        pg_identify_object(d.classid, d.objid, d.objsubid) o
        WHERE o.type NOT IN ('table', 'table constraint', 'trigger') AND o.identity NOT LIKE '"_RETURN" on %'
        AND d.objid NOT IN (SELECT oid FROM pg_policy WHERE polrelid = :oid)"""
_ROUTINES = """SELECT lower(proname), pg_get_functiondef(p.oid) FROM pg_proc p JOIN pg_language l ON l.oid = prolang
    WHERE lanname IN ('sql', 'plpgsql') AND provolatile = 'v' AND prokind IN ('f', 'p') AND p.oid >= 16384"""
_DROPPED_HERE = """SELECT relation FROM pg_catalog.pg_locks WHERE pid = pg_backend_pid() AND locktype = 'relation'
    AND mode = 'AccessExclusiveLock' AND NOT EXISTS (SELECT FROM pg_catalog.pg_class WHERE oid = relation)"""


class _Raw(Loader):
    def load(self, data: Any) -> bytes:
        return bytes(data)


class Postgres(Session):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._notice_kills()

    def _notice_kills(self) -> None:
        """Else the server goes on with a killed run's query, and holds its locks. Older servers lack the setting."""
        self.ask("""SELECT set_config(name, '1000', false) FROM pg_settings
            WHERE name = 'client_connection_check_interval' AND version() !~* 'windows|visual'""")

    def begin(self) -> None:
        self.execute("BEGIN")

    def reset(self, is_done: bool) -> None:
        if is_done:
            self.execute("RESET SESSION AUTHORIZATION; RESET ROLE; RESET ALL; CLOSE ALL; DEALLOCATE ALL; DISCARD TEMP")
            self._notice_kills()
        else:
            self.execute("SET LOCAL ROLE NONE")

    def lock(self, owner: str) -> bool:
        with suppress(Failure):
            self.execute("SET idle_session_timeout = 0")
        return bool(self.ask(f"SELECT pg_try_advisory_lock({_LOCK})")[0][0])

    def fold(self, part: str, sql: str) -> str:
        data = part.encode() if self.quoted(part) in sql else part.encode().lower()
        return data[:_NAME_BYTES].decode(errors="ignore")

    def search_path(self) -> list[str]:
        """With the schemas that are not there yet."""
        [(path, user)] = self.ask("SELECT current_setting('search_path'), current_user")
        return [self.fold(each.strip(' "'), path).replace("$user", user) for each in path.split(",")]

    def schemas(self) -> list[str]:
        return [row[0] for row in self.ask("SELECT nspname FROM pg_catalog.pg_namespace")]

    def _relations(self, where: str, **values: object) -> list[Found]:
        rows = self.ask(_RELATIONS + where, (), **values)
        return [Found(Name(schema, name), _KINDS[kind], str(oid)) for schema, name, kind, oid in rows]

    def tables_in(self, schema: str) -> list[Name]:
        return [found.name for found in self._relations("n.nspname = :schema", schema=schema)]

    def find(self, table: Name) -> Found | None:
        return next(iter(self._relations("n.nspname = :schema AND c.relname = :name", **table._asdict())), None)

    def columns(self, table: Name) -> dict[str, str]:
        query = """SELECT attname, format_type(atttypid, NULL) FROM pg_attribute
            WHERE attrelid = CAST(:table AS regclass) AND attnum > 0 AND NOT attisdropped"""
        return dict(map(tuple, self.ask(query, table=self.quoted(*table))))

    def contents(self, found: Found) -> str:
        """Each row has the number of the transaction that wrote it, which unlike its text no setting changes."""
        oid = int(found.stamp)
        if found.kind != "table":
            return str(
                self.ask("SELECT md5(concat(max(ev_action::text))) FROM pg_rewrite WHERE ev_class = :oid", oid=oid)[0][
                    0
                ]
            )
        query = (
            f"SELECT count(*), sum(xmin::text::bigint), row_security_active({oid}) FROM ONLY {self.quoted(*found.name)}"
        )
        [(count, writers, hides_rows)] = self.ask(query)
        return "" if hides_rows else f"{count} {writers}"

    def parts(self, found: Found) -> set[Part]:
        return {Part(*row) for row in self.ask(_PARTS, oid=int(found.stamp))}

    def dependants(self, found: Found) -> list[Name]:
        return [each.name for each in self._relations(_DEPENDANTS, oid=int(found.stamp))]

    def drops_along(self, dependant: Found) -> bool:
        is_child = self.ask("SELECT 1 FROM pg_inherits WHERE inhrelid = :oid", oid=int(dependant.stamp))
        return dependant.is_view or bool(is_child)

    def drop(self, found: Found) -> None:
        self.execute(f"DROP {found.kind} IF EXISTS {self.quoted(*found.name)} CASCADE")

    def keep_writers_out(self, found: Found) -> None:
        if (
            found.kind == "table"
            and self.ask("SELECT has_table_privilege(CAST(:oid AS oid), 'UPDATE')", oid=int(found.stamp))[0][0]
        ):
            self.execute(f"LOCK TABLE ONLY {self.quoted(*found.name)} IN SHARE ROW EXCLUSIVE MODE")

    def dropped_so_far(self, outside: Session) -> list[Found]:
        """CASCADE or dynamic SQL can drop a table that no statement names. Its lock gives it away."""
        assert isinstance(outside, Postgres)
        dropped = [row[0] for row in self.ask(_DROPPED_HERE)]
        return outside._relations("c.oid = ANY(:oids)", oids=dropped) if dropped else []

    def routines(self) -> Sequence[tuple[str, str]]:
        return self.ask(_ROUTINES)

    def report_lines(self, sql: str) -> Iterator[bytes]:
        with self._reporting(), self.driver.cursor() as cursor:
            for oid in (0, *(oid for each in cursor.adapters.types for oid in (each.oid, each.array_oid))):
                cursor.adapters.register_loader(oid, _Raw)
            yield from (b"\t".join([value or b"" for value in row]) + b"\n" for row in cursor.stream(sql))

    def failure(self, error: Any) -> Failure:
        told = error.diag
        message = "; ".join(filter(None, (told.message_primary or str(error), told.message_detail, told.message_hint)))
        return Failure(message, offset=int(told.statement_position) - 1 if told.statement_position else None)
