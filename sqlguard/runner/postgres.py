"""PostgreSQL, whose catalogue knows all that depends on a table. A table's stamp is its OID."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from psycopg.adapt import Loader

from sqlguard.runner.session import CALLED, OUT_OF_BOUNDS, ROUTINES, Failure, Found, Name, Session, digest_of

_NAME_BYTES = 63
_TABLES = """FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND relpersistence <> 't'"""
_NAMED = f"{_TABLES} AND nspname = :schema AND relname = :name"
_FIND = """SELECT CASE relkind WHEN 'v' THEN 'view' WHEN 'm' THEN 'materialized view' WHEN 'f' THEN 'foreign table'
        WHEN 'S' THEN 'sequence' ELSE 'table' END, c.oid::text
    FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND relpersistence <> 't' AND nspname = :schema AND relname = :name
    UNION ALL SELECT CASE typtype WHEN 'd' THEN 'domain' ELSE 'type' END, t.oid::text
    FROM pg_catalog.pg_type t JOIN pg_catalog.pg_namespace n ON n.oid = typnamespace
    LEFT JOIN pg_catalog.pg_class c ON c.oid = typrelid
    WHERE (typtype IN ('d', 'e', 'r') OR relkind = 'c') AND nspname = :schema AND typname = :name"""
# A name stands for all its overloads.
_ROUTINE = """FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_namespace n ON n.oid = pronamespace
    WHERE nspname = :schema AND lower(proname) = :name"""
_FIND_ROUTINE = f"""SELECT CASE min(prokind::text) WHEN 'p' THEN 'procedure' ELSE 'function' END,
    string_agg(p.oid::text, ',' ORDER BY p.oid) {_ROUTINE} HAVING count(*) > 0"""
_OIDS = "ANY(CAST(string_to_array(:stamp, ',') AS oid[]))"
_DEFINITION = f"""SELECT md5(string_agg(row, '' ORDER BY row)), false FROM (
    SELECT (to_jsonb(p) - 'proacl' - 'proowner')::text AS row FROM pg_proc p WHERE oid = {_OIDS}
    UNION SELECT ev_action::text FROM pg_rewrite WHERE ev_class = {_OIDS}
    UNION SELECT concat(typnotnull, typdefault) FROM pg_type WHERE oid = {_OIDS}
    UNION SELECT enumlabel FROM pg_enum WHERE enumtypid = {_OIDS}
    UNION SELECT conname FROM pg_constraint WHERE contypid = {_OIDS}
    UNION SELECT attname FROM pg_attribute JOIN pg_type t ON typrelid = attrelid WHERE t.oid = {_OIDS}) rows"""
# Any change to a table takes a lock on it. One that this does not show in the catalogue takes RowExclusiveLock.
_LOCKED = """SELECT relation, bool_or(mode = 'RowExclusiveLock') FROM pg_catalog.pg_locks
    WHERE pid = pg_backend_pid() AND relation >= 16384 AND mode NOT IN ('AccessShareLock', 'RowShareLock') GROUP BY 1"""
_SHAPES = f"""SELECT c.oid, nspname, relname, concat(relfilenode, relrowsecurity, relispartition, (
    SELECT array_agg(concat(attname, atttypid, attnotnull) ORDER BY attnum) FROM pg_catalog.pg_attribute
    WHERE attrelid = c.oid)) {_TABLES} AND c.oid = ANY(:oids)"""
# Else the server goes on with a killed run's query, and holds its locks. Older servers lack the setting.
_NOTICE_KILLS = """SELECT set_config(name, '1000', false) FROM pg_settings
    WHERE name = 'client_connection_check_interval' AND version() !~* 'windows|visual'"""


class _Raw(Loader):
    def load(self, data: Any) -> bytes:
        return bytes(data)


class Postgres(Session):
    BEGIN = f"BEGIN; {_NOTICE_KILLS}"
    DROPS_VIEWS = True
    RESET = (
        f"RESET SESSION AUTHORIZATION; RESET ROLE; RESET ALL; CLOSE ALL; DEALLOCATE ALL; DISCARD TEMP; {_NOTICE_KILLS}"
    )
    LOCK = f"""SELECT pg_try_advisory_lock({int.from_bytes(b"sqlguard")}),
        (SELECT set_config(name, '0', false) FROM pg_settings WHERE name = 'idle_session_timeout')"""
    BODIES = """SELECT 'routine', nspname, lower(proname), pg_get_functiondef(p.oid) FROM pg_proc p
            JOIN pg_language l ON l.oid = prolang JOIN pg_namespace n ON n.oid = pronamespace
            WHERE lanname IN ('sql', 'plpgsql') AND prokind IN ('f', 'p') AND p.oid >= 16384
            AND (provolatile = 'v' OR p.oid NOT IN (SELECT objid FROM pg_depend WHERE deptype = 'e'))
        UNION ALL SELECT 'view', schemaname, viewname, definition FROM pg_views
            WHERE schemaname NOT IN ('pg_catalog', 'information_schema') AND definition IS NOT NULL
        UNION ALL SELECT 'trigger', '', relname, concat('SELECT ', tgfoid::regproc, '()') FROM pg_trigger
            JOIN pg_class c ON c.oid = tgrelid WHERE NOT tgisinternal"""
    OBJECT_PARTS = f"""WITH o AS (SELECT proacl AS acl, proowner AS owner FROM pg_proc WHERE oid = {_OIDS}
            UNION ALL SELECT typacl, typowner FROM pg_type WHERE oid = {_OIDS})
        SELECT 'grant', 'or revocation', acl::text FROM o WHERE acl IS NOT NULL
        UNION SELECT 'owner', owner::regrole::text, '' FROM o
        UNION SELECT 'comment', left(description, 30), description FROM pg_description WHERE objoid = {_OIDS}"""
    SCHEMAS = "SELECT nspname FROM pg_catalog.pg_namespace"
    TABLES = f"SELECT relname {_TABLES} AND nspname = :schema"
    HOLDERS = "SELECT tablename FROM pg_indexes WHERE schemaname = :schema AND indexname = :name"
    COLUMNS = f"""SELECT attname, format_type(atttypid, NULL) FROM pg_attribute
        WHERE attrelid = (SELECT c.oid {_NAMED}) AND attnum > 0 AND NOT attisdropped"""
    # The last branch has all else that would go with the table: indexes, rules, sequences and so on.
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
            WHERE o.identity NOT LIKE '"_RETURN" on %' AND o.type NOT LIKE ALL(ARRAY['%table%', '%column', 'trigger',
                'policy', 'function', 'procedure', 'type'])"""
    # A column, key, default, trigger or policy stands for its table. An array depends on its element's type.
    DEPENDANTS = f"""WITH d AS (SELECT objid FROM pg_depend WHERE deptype = 'n' AND refobjid IN (
            SELECT unnest(ARRAY[oid, typarray]) FROM pg_type WHERE oid = {_OIDS} OR typrelid = {_OIDS}
            UNION SELECT unnest(CAST(string_to_array(:stamp, ',') AS oid[])))),
        owners AS (SELECT objid FROM d
            UNION SELECT ev_class FROM pg_rewrite JOIN d ON objid = oid
            UNION SELECT greatest(conrelid, contypid) FROM pg_constraint JOIN d ON objid = oid
            UNION SELECT adrelid FROM pg_attrdef JOIN d ON objid = oid
            UNION SELECT tgrelid FROM pg_trigger JOIN d ON objid = oid
            UNION SELECT polrelid FROM pg_policy JOIN d ON objid = oid
            UNION SELECT indrelid FROM pg_index JOIN d ON objid = indexrelid
            UNION SELECT inhrelid FROM pg_inherits WHERE inhparent = {_OIDS})
        SELECT nspname, name FROM pg_namespace n JOIN (
            SELECT relnamespace, relname::text FROM pg_class JOIN owners ON objid = oid
            UNION SELECT typnamespace, typname FROM pg_type JOIN owners ON objid = oid
            UNION SELECT pronamespace, lower(proname) || '{CALLED}' FROM pg_proc JOIN owners ON objid = oid
        ) found (namespace, name) ON namespace = n.oid"""

    def fold(self, part: str, sql: str = "") -> str:
        data = part.encode() if self.quoted(part) in sql else part.encode().lower()
        return data[:_NAME_BYTES].decode(errors="ignore")

    def search_path(self) -> list[str]:
        """With the schemas that are not there yet."""
        [(path, user)] = self.ask("SELECT current_setting('search_path'), current_user")
        return [self.fold(each.strip(' "'), path).replace("$user", user) for each in path.split(",")]

    def find(self, table: Name) -> Found | None:
        rows = self._about(_FIND_ROUTINE if table.name.endswith(CALLED) else _FIND, table)
        return next((Found(table, kind, stamp) for kind, stamp in rows), None)

    def contents(self, found: Found) -> str:
        """Each row has the number of the transaction that wrote it, which unlike its text no setting changes."""
        query, table = _DEFINITION, self.quoted(*found.name).replace(":", r"\:")
        if found.kind == "table":
            rows = "concat(count(*), ' ', sum(xmin::text::bigint))"
            query = f"SELECT {rows}, row_security_active({found.stamp}) FROM ONLY {table}"
        elif found.kind == "sequence":
            query = f"SELECT concat(last_value, is_called), false FROM {table}"
        [(contents, hides_rows)] = self._about(query, found.name, found.stamp)
        return "" if hides_rows else contents or digest_of("")

    def _signatures(self, found: Found) -> list[str]:
        """Return it as ALTER and DROP name it."""
        if found.kind not in ROUTINES:
            return [f"{found.kind} {self.quoted(*found.name)}"]
        query = f"SELECT proname, pg_get_function_identity_arguments(p.oid) {_ROUTINE}"
        return [
            f"ROUTINE {self.quoted(found.name.schema, name)}({given})" for name, given in self._about(query, found.name)
        ]

    def drop(self, found: Found) -> None:
        """Only a table or view takes its dependants along: a type or routine would take columns."""
        reach = "CASCADE" if found.is_view or found.kind.endswith("table") else ""
        for signature in self._signatures(found) if self.find(found.name) else ():
            self.execute(f"DROP {signature} {reach}")

    def aside(self, table: Name) -> Name:
        """In a schema of their own, its indexes and sequences leave their names free too."""
        return Name(f"sqlguard_old_{digest_of(table.schema)[:12]}", table.name)

    def ways_aside(self, found: Found) -> tuple[list[str], list[str]]:
        schema = self.quoted(self.aside(found.name).schema)
        moves = [f"ALTER {signature} SET SCHEMA {schema}" for signature in self._signatures(found)]
        return [f"CREATE SCHEMA IF NOT EXISTS {schema}", *moves], []

    def put_back(self, ways: Mapping[Name, Sequence[str]]) -> None:
        for table in ways:
            for signature in self._signatures(found) if (found := self.find(self.aside(table))) else ():
                self.execute(f"ALTER {signature} SET SCHEMA {self.quoted(table.schema)}")

    def keep_writers_out(self, found: Found) -> None:
        if found.kind == "table" and self.ask(f"SELECT 1 WHERE has_table_privilege({found.stamp}, 'UPDATE')"):
            self.execute(f"LOCK TABLE ONLY {self.quoted(*found.name)} IN SHARE ROW EXCLUSIVE MODE")

    @contextmanager
    def confined(self, writable: set[Name], outside: Session) -> Iterator[None]:
        """Each table that the transaction has locked is held against the one that `outside` still sees."""
        yield
        if is_written := dict(self.ask(_LOCKED)):
            now = set(self.ask(_SHAPES, oids=list(is_written)))
            for row in outside.ask(_SHAPES, oids=list(is_written)):
                oid, schema, name, _ = row
                if Name(schema, name) not in writable and (is_written[oid] or row not in now):
                    raise Failure(OUT_OF_BOUNDS.format(Name(schema, name)))

    def report_lines(self, sql: str) -> Iterator[bytes]:
        with self._reporting(), self.driver.cursor() as cursor:
            for oid in (0, *(oid for each in cursor.adapters.types for oid in (each.oid, each.array_oid))):
                cursor.adapters.register_loader(oid, _Raw)
            yield from (b"\t".join([value or b"" for value in row]) + b"\n" for row in cursor.stream(sql))

    def failure(self, error: Any) -> Failure:
        told = error.diag
        message = "; ".join(filter(None, (told.message_primary or str(error), told.message_detail, told.message_hint)))
        return Failure(message, offset=int(told.statement_position) - 1 if told.statement_position else None)
