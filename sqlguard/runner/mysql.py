"""MySQL and MariaDB, where DDL cannot be rolled back."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property

from pymysql.constants.SERVER_STATUS import SERVER_STATUS_IN_TRANS
from pymysql.cursors import SSCursor
from sqlalchemy import Connection

from sqlguard.model.dialects import word_set
from sqlguard.runner.failures import Failure
from sqlguard.runner.session import Found, Name, Session, digest_of

_NAMED = "WHERE table_schema = :schema AND table_name = :name"
_CHILDREN = """FROM information_schema.referential_constraints
    WHERE unique_constraint_schema = :schema AND BINARY referenced_table_name = :name"""
_TRIGGERS = "FROM information_schema.triggers WHERE event_object_schema = :schema AND event_object_table = :name"
_CONSTRAINT = re.compile(r"^  (CONSTRAINT (`(?:[^`]|``)+`) (FOREIGN KEY|CHECK).*?),?$", re.M)
_COMPOUND = word_set("CALL EXECUTE BEGIN")
# These may commit what came before them, even if they then fail.
_COMMITTING = _COMPOUND | word_set("CREATE ALTER DROP RENAME TRUNCATE GRANT REVOKE LOCK ANALYZE OPTIMIZE")
_NOT_ROLLED_BACK = 1196
_ESCAPES = {b"\\": rb"\\", b"\0": rb"\0", b"\t": rb"\t", b"\n": rb"\n"}


class Mysql(Session):
    # Unlike BEGIN, this outlasts the commit that each DDL statement makes.
    BEGIN = "SET autocommit = 0"
    RELEASE = "UNLOCK TABLES"
    SCHEMAS = "SELECT if(@@lower_case_table_names, lower(schema_name), schema_name) FROM information_schema.schemata"
    TABLES = """SELECT if(@@lower_case_table_names, lower(table_name), table_name) FROM information_schema.tables
        WHERE table_schema = :schema"""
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
    # The body of a routine that the user may not see is as unknown as dynamic SQL.
    ROUTINES = """SELECT lower(routine_name), concat('USE `', routine_schema, '`; CREATE PROCEDURE p() ',
            coalesce(routine_definition, 'PREPARE s FROM @unknown'))
        FROM information_schema.routines WHERE routine_schema NOT IN ('sys', 'mysql')"""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        # The step's statements that have passed, how many of them are committed, and the one that is running.
        self._passed: list[str] = []
        self._committed, self._running = 0, ""

    def reset(self) -> None:
        """Each step has a connection of its own."""
        self.execute(self.RELEASE)

    def lock(self, owner: str) -> bool:
        self.execute("SET SESSION wait_timeout = 2147483")
        return bool(self.ask("SELECT GET_LOCK(:name, 0)", name=f"sqlguard_{digest_of(owner)[:6]}_")[0][0])

    @cached_property
    def _ignores_case(self) -> bool:
        return bool(self.ask("SELECT @@lower_case_table_names")[0][0])

    def fold(self, part: str, sql: str = "") -> str:
        return part.lower() if self._ignores_case else part

    def search_path(self) -> list[str]:
        return [self.fold(self.ask("SELECT DATABASE()")[0][0] or "")]

    def find(self, table: Name) -> Found | None:
        kinds = self._about(f"SELECT table_type FROM information_schema.tables {_NAMED}", table)
        if ("VIEW",) in kinds:
            query = self._about(f"SELECT view_definition FROM information_schema.views {_NAMED}", table)
            return Found(table, "view", digest_of(repr(query))[:12])
        if set(kinds) - {("TEMPORARY",)}:
            return Found(table, "table", digest_of(repr(self._about(self.COLUMNS, table)))[:12])
        return None

    def contents(self, found: Found) -> str:
        """CHECKSUM TABLE depends on the row format, and in some versions skips the columns after a NULL."""
        if found.is_view:
            return found.stamp
        values = (
            f"unix_timestamp({self.quoted(name)})" if kind == "timestamp" else self.quoted(name)
            for name, kind in self.columns(found.name).items()
        )
        row = ", ".join(f"coalesce(md5({value}), '-')" for value in values)
        total = f"sum(CAST(conv(left(md5(concat({row})), 15), 16, 10) AS unsigned))"
        return "{} {}".format(*self.ask(f"SELECT count(*), {total} FROM {self.quoted(*found.name)}")[0])

    def drop(self, found: Found) -> None:
        self.execute("SET @sqlguard_checks = @@foreign_key_checks, foreign_key_checks = 0")
        super().drop(found)
        self.execute("SET foreign_key_checks = @sqlguard_checks")

    def ties(self, found: Found) -> Iterator[tuple[str, str]]:
        """The SQL that drops, and that puts back, each trigger and constraint that cannot go along with a RENAME.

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

    @contextmanager
    def tracking(self, verb: str, where: str) -> Iterator[None]:
        self._running = f"{verb} at {where}"
        yield
        self._passed.append(self._running)
        self._running = ""
        if verb in _COMMITTING or not self.driver.server_status & SERVER_STATUS_IN_TRANS:
            self._committed = len(self._passed) - (verb == "LOCK")

    def roll_back(self, outside: Session) -> list[str]:
        """Returns the step's statements that stay."""
        verb = self._running.partition(" ")[0]
        is_partial = verb in _COMPOUND
        try:
            self.execute("DO 0")
            is_committed = verb in _COMMITTING and not self.driver.server_status & SERVER_STATUS_IN_TRANS
            self.execute("ROLLBACK")
            # Such tables as MyISAM's have no transactions.
            if any(code == _NOT_ROLLED_BACK for _, code, _ in self.ask("SHOW WARNINGS")):
                is_committed, is_partial = True, bool(verb)
        except Failure:
            # The run was interrupted, and the server goes on with the statement until told.
            with suppress(Failure):
                outside.execute(f"KILL {self.driver.thread_id()}")
            is_committed = is_partial = verb in _COMMITTING
        lasting = self._passed if is_committed else self._passed[: self._committed]
        return [*lasting, f"perhaps a part of {self._running}"] if is_partial else lasting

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
