"""PostgreSQL, whose catalogue knows all that depends on a table. A table's stamp is its OID."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from psycopg.adapt import Loader

from sqlguard.runner.failures import Failure
from sqlguard.runner.session import Found, Name, Session

_KINDS = {"r": "table", "p": "table", "v": "view", "m": "materialized view", "f": "foreign table"}
_NAME_BYTES = 63
_LOCK = int.from_bytes(b"sqlguard")
_TABLES = """FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND relpersistence <> 't'"""
_NAMED = f"{_TABLES} AND nspname = :schema AND relname = :name"
# Else the server goes on with a killed run's query, and holds its locks. Older servers lack the setting.
_NOTICE_KILLS = """SELECT set_config(name, '1000', false) FROM pg_settings
    WHERE name = 'client_connection_check_interval' AND version() !~* 'windows|visual'"""


class _Raw(Loader):
    def load(self, data: Any) -> bytes:
        return bytes(data)


class Postgres(Session):
    BEGIN = f"BEGIN; {_NOTICE_KILLS}"
    RELEASE = "SET LOCAL ROLE NONE"
    SCHEMAS = "SELECT nspname FROM pg_catalog.pg_namespace"
    TABLES = f"SELECT relname {_TABLES} AND nspname = :schema"
    COLUMNS = f"""SELECT attname, format_type(atttypid, NULL) FROM pg_attribute
        WHERE attrelid = (SELECT c.oid {_NAMED}) AND attnum > 0 AND NOT attisdropped"""
    # The last branch has all else that would go with the table: indexes, rules, functions of its row type, and so on.
    PARTS = """WITH t AS (SELECT * FROM pg_class WHERE oid = :stamp)
        SELECT 'column', attname::text, concat(atttypid, atttypmod, attnotnull, attacl) FROM pg_attribute
            WHERE attrelid = :stamp AND attnum > 0 AND NOT attisdropped
        UNION SELECT 'constraint', conname, '' FROM pg_constraint WHERE conrelid = :stamp
        UNION SELECT 'policy', polname, concat(polroles, polqual, polwithcheck) FROM pg_policy WHERE polrelid = :stamp
        UNION SELECT 'policy', 'of row-level security', relforcerowsecurity::text FROM t WHERE relrowsecurity
        UNION SELECT 'trigger', tgname, '' FROM pg_trigger WHERE tgrelid = :stamp AND NOT tgisinternal
        UNION SELECT 'grant', 'or revocation', relacl::text FROM t WHERE relacl IS NOT NULL
        UNION SELECT 'owner', relowner::regrole::text, '' FROM t
        UNION SELECT 'parent', inhparent::text, '' FROM pg_inherits WHERE inhrelid = :stamp
        UNION SELECT 'comment', left(description, 30), description FROM pg_description
            WHERE objoid = :stamp AND classoid = 'pg_class'::regclass
        UNION SELECT o.type, coalesce(o.name, o.identity), '' FROM t
            JOIN pg_depend d ON d.refobjid IN (t.oid, t.reltype) AND d.deptype IN ('a', 'n') AND d.objid <> t.oid,
            pg_identify_object(d.classid, d.objid, d.objsubid) o
            WHERE o.type NOT IN ('table', 'table constraint', 'trigger') AND o.identity NOT LIKE '"_RETURN" on %'
            AND d.objid NOT IN (SELECT oid FROM pg_policy WHERE polrelid = :stamp)"""
    DEPENDANTS = f"""SELECT nspname, relname {_TABLES} AND c.oid IN (
        SELECT ev_class FROM pg_rewrite r JOIN pg_depend d ON d.objid = r.oid AND d.classid = 'pg_rewrite'::regclass
            WHERE d.refobjid = :stamp AND r.rulename = '_RETURN'
        UNION SELECT conrelid FROM pg_constraint WHERE confrelid = :stamp
        UNION SELECT inhrelid FROM pg_inherits WHERE inhparent = :stamp)"""
    ROUTINES = """SELECT lower(proname), pg_get_functiondef(p.oid) FROM pg_proc p JOIN pg_language l ON l.oid = prolang
        WHERE lanname IN ('sql', 'plpgsql') AND provolatile = 'v' AND prokind IN ('f', 'p') AND p.oid >= 16384"""

    def reset(self) -> None:
        self.execute("RESET SESSION AUTHORIZATION; RESET ROLE; RESET ALL; CLOSE ALL; DEALLOCATE ALL; DISCARD TEMP")
        self.execute(_NOTICE_KILLS)

    def lock(self, owner: str) -> bool:
        with suppress(Failure):
            self.execute("SET idle_session_timeout = 0")
        return bool(self.ask(f"SELECT pg_try_advisory_lock({_LOCK})")[0][0])

    def fold(self, part: str, sql: str = "") -> str:
        data = part.encode() if self.quoted(part) in sql else part.encode().lower()
        return data[:_NAME_BYTES].decode(errors="ignore")

    def search_path(self) -> list[str]:
        """With the schemas that are not there yet."""
        [(path, user)] = self.ask("SELECT current_setting('search_path'), current_user")
        return [self.fold(each.strip(' "'), path).replace("$user", user) for each in path.split(",")]

    def find(self, table: Name) -> Found | None:
        rows = self._about(f"SELECT relkind, c.oid {_NAMED}", table)
        return next((Found(table, _KINDS[kind], str(oid)) for kind, oid in rows), None)

    def contents(self, found: Found) -> str:
        """Each row has the number of the transaction that wrote it, which unlike its text no setting changes."""
        query = f"SELECT md5(concat(max(ev_action::text))), false FROM pg_rewrite WHERE ev_class = {found.stamp}"
        if found.kind == "table":
            query = f"""SELECT concat(count(*), ' ', sum(xmin::text::bigint)), row_security_active({found.stamp})
                FROM ONLY {self.quoted(*found.name)}"""
        [(contents, hides_rows)] = self.ask(query)
        return "" if hides_rows else str(contents)

    def drops_along(self, dependant: Found) -> bool:
        return dependant.is_view or bool(self.ask(f"SELECT 1 FROM pg_inherits WHERE inhrelid = {dependant.stamp}"))

    def drop(self, found: Found) -> None:
        self.execute(f"DROP {found.kind} IF EXISTS {self.quoted(*found.name)} CASCADE")

    def keep_writers_out(self, found: Found) -> None:
        if found.kind == "table" and self.ask(f"SELECT 1 WHERE has_table_privilege({found.stamp}, 'UPDATE')"):
            self.execute(f"LOCK TABLE ONLY {self.quoted(*found.name)} IN SHARE ROW EXCLUSIVE MODE")

    def dropped_so_far(self, outside: Session) -> list[Name]:
        """CASCADE or dynamic SQL can drop a table that no statement names. Its lock gives it away."""
        [(oids,)] = self.ask("""SELECT array_agg(relation) FROM pg_catalog.pg_locks WHERE pid = pg_backend_pid()
            AND mode = 'AccessExclusiveLock' AND NOT EXISTS (SELECT FROM pg_catalog.pg_class WHERE oid = relation)""")
        query = f"SELECT nspname, relname {_TABLES} AND c.oid = ANY(:oids)"
        return [Name(*row) for row in outside.ask(query, oids=oids)] if oids else []

    def report_lines(self, sql: str) -> Iterator[bytes]:
        with self._reporting(), self.driver.cursor() as cursor:
            for oid in (0, *(oid for each in cursor.adapters.types for oid in (each.oid, each.array_oid))):
                cursor.adapters.register_loader(oid, _Raw)
            yield from (b"\t".join([value or b"" for value in row]) + b"\n" for row in cursor.stream(sql))

    def failure(self, error: Any) -> Failure:
        told = error.diag
        message = "; ".join(filter(None, (told.message_primary or str(error), told.message_detail, told.message_hint)))
        return Failure(message, offset=int(told.statement_position) - 1 if told.statement_position else None)
