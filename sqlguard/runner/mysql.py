"""MySQL and MariaDB, where DDL cannot be rolled back."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import cached_property

from pymysql.cursors import SSCursor

from sqlguard.runner.session import CALLED, ROUTINES, Failure, Found, Name, Part, Session, digest_of

_NAMED = "WHERE table_schema = :schema AND table_name = :name"
_CHILDREN = """FROM information_schema.referential_constraints
    WHERE unique_constraint_schema = :schema AND BINARY referenced_table_name = :name"""
_TRIGGERS = "FROM information_schema.triggers WHERE event_object_schema = :schema AND event_object_table = :name"
_CONSTRAINT = re.compile(r"^  (CONSTRAINT (`(?:[^`]|``)+`) (FOREIGN KEY|CHECK).*?),?$", re.M)
_ROUTINE = """SELECT lower(routine_type), coalesce(routine_definition, '') FROM information_schema.routines
    WHERE routine_schema = :schema AND lower(routine_name) = :name"""
# The body of a routine that the user may not see is as unknown as dynamic SQL.
_BODY = "concat('USE `', {}, '`; CREATE PROCEDURE p() ', coalesce({}, 'PREPARE s FROM @unknown'))"
_ESCAPES = {b"\\": rb"\\", b"\0": rb"\0", b"\t": rb"\t", b"\n": rb"\n"}


class Mysql(Session):
    # Unlike BEGIN, this outlasts the commit that each DDL statement makes.
    BEGIN = "SET autocommit = 0"
    UNMOVABLE = ROUTINES
    STATE_COLUMNS = Session.STATE_COLUMNS.replace("TEXT", "LONGTEXT CHARACTER SET utf8mb4") + " ENGINE=InnoDB"
    # Each step has a connection of its own.
    RESET = "UNLOCK TABLES"
    LOCK = "SELECT GET_LOCK(:name, 0)"
    BODIES = f"""SELECT 'routine', routine_schema, lower(routine_name),
            {_BODY.format("routine_schema", "routine_definition")}
            FROM information_schema.routines WHERE routine_schema NOT IN ('sys', 'mysql')
        UNION ALL SELECT 'trigger', event_object_schema, event_object_table,
            {_BODY.format("trigger_schema", "action_statement")} FROM information_schema.triggers
        UNION ALL SELECT 'view', table_schema, table_name, view_definition FROM information_schema.views
            WHERE table_schema NOT IN ('sys', 'mysql')"""
    # Its definer's own grants come with it.
    OBJECT_PARTS = """SELECT 'grant', concat(user, '@', host), proc_priv FROM mysql.procs_priv
        WHERE db = :schema AND lower(routine_name) = :name AND concat(user, '@', host) <> current_user()"""
    SCHEMAS = "SELECT if(@@lower_case_table_names, lower(schema_name), schema_name) FROM information_schema.schemata"
    TABLES = """SELECT if(@@lower_case_table_names, lower(table_name), table_name) FROM information_schema.tables
        WHERE table_schema = :schema"""
    HOLDERS = """SELECT event_object_table FROM information_schema.triggers
        WHERE trigger_schema = :schema AND trigger_name = :name"""
    COLUMNS = f"SELECT column_name, data_type FROM information_schema.columns {_NAMED} ORDER BY 1"
    # A view's columns follow its tables.
    PARTS = f"""SELECT 'trigger', trigger_name, action_statement {_TRIGGERS}
        UNION SELECT 'index', index_name, '' FROM information_schema.statistics {_NAMED}
        UNION SELECT 'constraint', constraint_name, '' FROM information_schema.table_constraints {_NAMED}
        UNION SELECT 'grant', grantee, privilege_type FROM information_schema.table_privileges {_NAMED}
        UNION SELECT 'column', column_name, concat_ws(',', column_type, is_nullable, column_default, column_comment)
            FROM information_schema.columns {_NAMED} AND NOT EXISTS (SELECT 1 FROM information_schema.views {_NAMED})"""
    # The server stores a view's query with every name qualified and quoted.
    DEPENDANTS = f"""SELECT constraint_schema, table_name {_CHILDREN}
        UNION SELECT table_schema, table_name FROM information_schema.views
            WHERE table_schema <> 'sys' AND instr(view_definition, concat('`', :schema, '`.`', :name, '`'))"""

    def lock(self, owner: str) -> bool:
        self.execute("SET SESSION wait_timeout = 2147483")
        return super().lock(owner)

    @cached_property
    def _ignores_case(self) -> bool:
        return bool(self.ask("SELECT @@lower_case_table_names")[0][0])

    def fold(self, part: str, sql: str = "") -> str:
        return part.lower() if self._ignores_case else part

    def search_path(self) -> list[str]:
        return [self.fold(self.ask("SELECT DATABASE()")[0][0] or "")]

    def find(self, table: Name) -> Found | None:
        if table.name.endswith(CALLED):
            return next((Found(table, kind, digest_of(sql)[:12]) for kind, sql in self._about(_ROUTINE, table)), None)
        kinds = self._about(f"SELECT table_type FROM information_schema.tables {_NAMED}", table)
        if ("VIEW",) in kinds:
            query = self._about(f"SELECT view_definition FROM information_schema.views {_NAMED}", table)
            return Found(table, "view", digest_of(repr(query))[:12])
        if set(kinds) - {("TEMPORARY",)}:
            return Found(table, "table", digest_of(repr(self._about(self.COLUMNS, table)))[:12])
        return None

    def contents(self, found: Found) -> str:
        """CHECKSUM TABLE depends on the row format, and in some versions skips the columns after a NULL."""
        if found.kind != "table":
            return found.stamp
        values = (
            f"unix_timestamp({self.quoted(name)})" if kind == "timestamp" else self.quoted(name)
            for name, kind in self.columns(found.name).items()
        )
        row = ", ".join(f"coalesce(md5({value}), '-')" for value in values)
        total = f"sum(CAST(conv(left(md5(concat({row})), 15), 16, 10) AS unsigned))"
        return "{} {}".format(*self.ask(f"SELECT count(*), {total} FROM {self.quoted(*found.name)}")[0])

    def parts(self, found: Found) -> set[Part]:
        """Not every user may read the table of routines' grants."""
        with suppress(Failure) if found.kind in ROUTINES else nullcontext():
            return super().parts(found)
        return set()

    def drop(self, found: Found) -> None:
        self.execute("SET @sqlguard_checks = @@foreign_key_checks, foreign_key_checks = 0")
        super().drop(found)
        self.execute("SET foreign_key_checks = @sqlguard_checks")

    def abort(self, outside: Session) -> None:
        """After an interrupt, the server goes on with the statement until told."""
        with suppress(Failure):
            outside.execute(f"KILL {self.driver.thread_id()}")
        self.close()

    def ways_aside(self, found: Found) -> tuple[list[str], list[str]]:
        name = self.quoted(*found.name)
        if found.kind in ROUTINES:
            return [f"DROP {found.kind} {name}"], [self.ask(f"SHOW CREATE {found.kind} {name}")[0][2]]
        ties, rename = list(self._ties(found)), f"RENAME TABLE {name} TO {self.quoted(*self.aside(found.name))}"
        return [*(drop for drop, _ in ties), rename], [add for _, add in ties]

    def put_back(self, ways: Mapping[Name, Sequence[str]]) -> None:
        home = self.quoted(self.search_path()[0])
        for table in (table for table in ways if self.find(self.aside(table))):
            self.execute(f"RENAME TABLE {self.quoted(*self.aside(table))} TO {self.quoted(*table)}")
        self.execute("SET foreign_key_checks = 0")
        for table, ties in ways.items():
            for sql in (f"USE {self.quoted(table.schema)}", *ties, f"USE {home}"):
                # It is still there if the run stopped before taking it away.
                with suppress(Failure):
                    self.execute(sql)

    def _ties(self, found: Found) -> Iterator[tuple[str, str]]:
        """Yield the SQL that drops, and that puts back, each trigger and constraint that cannot go with a RENAME.

        Their names are unique in a database, and children's keys would follow the table.
        """
        for (name,) in self._about(f"SELECT trigger_name {_TRIGGERS} ORDER BY action_order", found.name):
            trigger = self.quoted(found.name.schema, name)
            yield f"DROP TRIGGER {trigger}", self.ask(f"SHOW CREATE TRIGGER {trigger}")[0][2]
        rows = self._about(f"SELECT constraint_schema, table_name, constraint_name {_CHILDREN}", found.name)
        own, keys = self.quoted(*found.name), {(self.quoted(*child), self.quoted(key)) for *child, key in rows}
        for table in sorted({own, *(child for child, _ in keys)}):
            for clause, name, kind in _CONSTRAINT.findall(self.ask(f"SHOW CREATE TABLE {table}")[0][1]):
                if table == own or (table, name) in keys:
                    kind = kind.replace("CHECK", "CONSTRAINT")
                    yield f"ALTER TABLE {table} DROP {kind} {name}", f"ALTER TABLE {table} ADD {clause}"

    def report_lines(self, sql: str) -> Iterator[bytes]:
        def shown(value: str | bytes | None) -> bytes:
            data = value.encode() if isinstance(value, str) else b"NULL" if value is None else value
            return re.sub(rb"[\0\t\n\\]", lambda found: _ESCAPES[found[0]], data)

        decoders, self.driver.decoders = self.driver.decoders, {}
        try:
            with self._reporting():
                cursor = self.driver.cursor(SSCursor)
                cursor.execute(sql)
                for number, row in enumerate(cursor.fetchall_unbuffered()):
                    if not number:
                        yield "\t".join(column[0] for column in cursor.description).encode() + b"\n"
                    yield b"\t".join(map(shown, row)) + b"\n"
        finally:
            self.driver.decoders = decoders
