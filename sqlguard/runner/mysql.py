"""MySQL and MariaDB, where DDL cannot be rolled back. A table that is rebuilt waits under another name."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from pymysql.constants.SERVER_STATUS import SERVER_STATUS_IN_TRANS
from pymysql.cursors import SSCursor

from sqlguard.runner.session import Found, Name, Part, Session, digest_of

_OF_TABLE = "table_schema = :schema AND table_name = :name"
_CHILDREN = """SELECT DISTINCT constraint_schema, table_name, constraint_name
    FROM information_schema.referential_constraints
    WHERE unique_constraint_schema = :schema AND BINARY referenced_table_name = :name"""
_TRIGGERS = """SELECT 'trigger', trigger_name, md5(action_statement) FROM information_schema.triggers
    WHERE event_object_schema = :schema AND event_object_table = :name ORDER BY action_order"""
_PARTS = (
    _TRIGGERS,
    f"SELECT 'index', index_name, '' FROM information_schema.statistics WHERE {_OF_TABLE}",
    f"SELECT 'constraint', constraint_name, '' FROM information_schema.table_constraints WHERE {_OF_TABLE}",
    f"SELECT 'grant', grantee, privilege_type FROM information_schema.table_privileges WHERE {_OF_TABLE}",
    f"""SELECT 'column', column_name, md5(concat_ws(',', column_type, is_nullable, column_default, column_comment))
        FROM information_schema.columns WHERE {_OF_TABLE} AND :is_table""",
)
# The body of a routine that the user may not see is as unknown as dynamic SQL.
_ROUTINES = """SELECT lower(routine_name), routine_schema, coalesce(routine_definition, 'PREPARE s FROM @unknown')
    FROM information_schema.routines WHERE routine_schema NOT IN ('sys', 'mysql')"""
_CONSTRAINT = re.compile(r"^  (CONSTRAINT (`(?:[^`]|``)+`) (FOREIGN KEY|CHECK).*?),?$", re.M)
_NOT_ROLLED_BACK = 1196
_ESCAPED = re.compile(rb"[\0\t\n\\]")
_ESCAPES = {b"\0": rb"\0", b"\t": rb"\t", b"\n": rb"\n", b"\\": rb"\\"}


def aside(table: Name) -> Name:
    return Name(table.schema, f"sqlguard_old_{digest_of(table.name)[:12]}")


class Mysql(Session):
    def begin(self) -> None:
        """Unlike BEGIN, this outlasts the commit that each DDL statement makes."""
        self.execute("SET autocommit = 0")

    def reset(self, is_done: bool) -> None:
        """Each step has a connection of its own. This only lets the state be written in it."""
        self.execute("UNLOCK TABLES")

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

    def schemas(self) -> list[str]:
        return [self.fold(row[0]) for row in self.ask("SHOW DATABASES")]

    def _about(self, table: Name, query: str, **values: object) -> list[Any]:
        return [tuple(row) for row in self.ask(query, (), **table._asdict(), **values)]

    def tables_in(self, schema: str) -> list[Name]:
        rows = self.ask("SELECT table_name FROM information_schema.tables WHERE table_schema = :name", name=schema)
        return [Name(schema, self.fold(row[0])) for row in rows]

    def find(self, table: Name) -> Found | None:
        kinds = self._about(
            table, f"SELECT table_type FROM information_schema.tables WHERE {_OF_TABLE} AND table_type <> 'TEMPORARY'"
        )
        if not kinds:
            return None
        # A view's columns follow its tables, and so cannot be its stamp.
        if kinds[0][0] == "VIEW":
            kind, definition = (
                "view",
                self._about(table, f"SELECT view_definition FROM information_schema.views WHERE {_OF_TABLE}"),
            )
        else:
            kind, definition = "table", list(self.columns(table).items())
        return Found(table, kind, digest_of(repr(definition))[:12])

    def columns(self, table: Name) -> dict[str, str]:
        return dict(
            self._about(
                table, f"SELECT column_name, data_type FROM information_schema.columns WHERE {_OF_TABLE} ORDER BY 1"
            )
        )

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

    def parts(self, found: Found) -> set[Part]:
        return {Part(*row) for query in _PARTS for row in self._about(found.name, query, is_table=not found.is_view)}

    def dependants(self, found: Found) -> list[Name]:
        """The server stores a view's query with every name qualified and quoted."""
        views = """SELECT table_schema, table_name FROM information_schema.views
            WHERE table_schema <> 'sys' AND instr(view_definition, :text)"""
        rows = [*self._about(found.name, _CHILDREN), *self.ask(views, text=self.quoted(*found.name))]
        return sorted({Name(row[0], row[1]) for row in rows} - {found.name})

    def routines(self) -> Sequence[tuple[str, str]]:
        rows = self.ask(_ROUTINES)
        return [(name, f"USE {self.quoted(schema)}; CREATE PROCEDURE p() {body}") for name, schema, body in rows]

    def _unchecked(self, sql: str) -> None:
        self.execute("SET @sqlguard_checks = @@foreign_key_checks, foreign_key_checks = 0")
        self.execute(sql)
        self.execute("SET foreign_key_checks = @sqlguard_checks")

    def drop(self, found: Found) -> None:
        self._unchecked(f"DROP {found.kind} IF EXISTS {self.quoted(*found.name)}")

    def way_aside(self, found: Found) -> tuple[list[str], list[str]]:
        """The SQL that moves a table out of the way, and that which puts back its triggers and constraints.

        Their names are unique in a database, and children's keys would follow the table, so they cannot go along.
        """
        steps, back = [], [f"USE {self.quoted(found.name.schema)}"]
        for _, trigger, _ in self._about(found.name, _TRIGGERS):
            steps.append(f"DROP TRIGGER {self.quoted(found.name.schema, trigger)}")
            back.append(self.ask(f"SHOW CREATE TRIGGER {self.quoted(found.name.schema, trigger)}")[0][2])
        keys = {(Name(schema, child), self.quoted(key)) for schema, child, key in self._about(found.name, _CHILDREN)}
        for table in [] if found.is_view else sorted({found.name, *(child for child, _ in keys)}):
            for clause, name, kind in _CONSTRAINT.findall(self.ask(f"SHOW CREATE TABLE {self.quoted(*table)}")[0][1]):
                if table == found.name or (table, name) in keys:
                    steps.append(f"ALTER TABLE {self.quoted(*table)} DROP {kind.replace('CHECK', 'CONSTRAINT')} {name}")
                    back.append(f"ALTER TABLE {self.quoted(*table)} ADD {clause}")
        return [*steps, f"RENAME TABLE {self.quoted(*found.name)} TO {self.quoted(*aside(found.name))}"], back

    @property
    def is_in_transaction(self) -> bool:
        """As of the last statement that passed."""
        return bool(self.driver.server_status & SERVER_STATUS_IN_TRANS)

    def roll_back(self) -> bool:
        """Whether it undid the whole transaction, which it does not for tables such as MyISAM's."""
        self.execute("ROLLBACK")
        return all(row[1] != _NOT_ROLLED_BACK for row in self.ask("SHOW WARNINGS"))

    def report_lines(self, sql: str) -> Iterator[bytes]:
        def shown(value: str | bytes | None) -> bytes:
            data = value.encode() if isinstance(value, str) else b"NULL" if value is None else value
            return _ESCAPED.sub(lambda found: _ESCAPES[found[0]], data)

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
