"""One connection, and what the runner asks of every kind of database."""

import hashlib
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from sqlalchemy import Connection, Executable, text
from sqlalchemy.exc import DBAPIError

from sqlguard.model.names import TableName

STATE_TABLE = "sqlguard_state"
# Ends the name of a routine, since a table may have the same one.
CALLED = "()"
OUT_OF_BOUNDS = "this would change {}, which it does not build, so it is undone"
# What a build may create besides tables and views.
ROUTINES, TYPES = ("function", "procedure"), ("type", "domain", "sequence")


def digest_of(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode(errors="surrogateescape")).hexdigest()


class Failure(Exception):
    """What ends a step. `where` is its file and line, and `offset` the place in the statement that the server gave."""

    def __init__(self, message: str, where: str = "", offset: int | None = None) -> None:
        super().__init__(message)
        self.where, self.offset = where, offset


class Name(NamedTuple):
    """As the database's catalogue compares it."""

    schema: str
    name: str

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}"

    def matches(self, patterns: Sequence[str]) -> bool:
        names = {self.name, self.name.removesuffix(CALLED)}
        return any(TableName(name, self.schema).matches(pattern) for name in names for pattern in patterns)


class Found(NamedTuple):
    """A table, view, routine or type. `kind` is its word in DROP, and `stamp` tells it from a later namesake."""

    name: Name
    kind: str
    stamp: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"

    @property
    def is_view(self) -> bool:
        return self.kind.endswith("view")

    @property
    def holds_data(self) -> bool:
        return not (self.is_view or self.kind in ROUTINES)


class Part(NamedTuple):
    """An index, trigger, policy, grant or the like, which would go with its table."""

    kind: str
    name: str
    digest: str


class Session(ABC):
    """The connection is in autocommit mode, so that no driver starts or ends a transaction unasked."""

    BEGIN: str
    # Whether a view goes with the table that it reads.
    DROPS_VIEWS = False
    # The kinds that cannot be set aside. They are dropped, and their way back creates them.
    UNMOVABLE: tuple[str, ...] = ()
    STATE_COLUMNS = "(id VARCHAR(64) PRIMARY KEY, version INTEGER NOT NULL, details TEXT NOT NULL)"
    # Forgets a step's settings and temp tables.
    RESET: str
    # Tries to take the lock that only one run can hold. The connection's end frees it.
    LOCK: str
    # The kind, schema, name and SQL of each stored view, routine and trigger. A trigger has its table's name.
    BODIES: str
    # Queries of the catalogue. They may use a table's `:schema`, `:name` and `:stamp`.
    SCHEMAS: str
    TABLES: str
    COLUMNS: str
    PARTS: str
    # Those of a routine or type.
    OBJECT_PARTS: str
    DEPENDANTS: str
    # The table of an index or trigger, where their names are unique in a schema.
    HOLDERS: str

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.driver: Any = connection.connection.driver_connection

    def close(self) -> None:
        """This also undoes its transaction."""
        self.connection.invalidate()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        if self.connection.invalidated:
            raise Failure("the connection to the database was lost")
        try:
            yield
        except (DBAPIError, self.connection.dialect.loaded_dbapi.Error) as error:
            raise self.failure(getattr(error, "orig", error)) from None

    def failure(self, error: Any) -> Failure:
        return Failure(str(error.args[-1]) if error.args else repr(error))

    def execute(self, sql: str) -> None:
        with self._reporting():
            result = self.connection.exec_driver_sql(sql, execution_options={"no_parameters": True})
            if result.returns_rows:
                # SQLite works out a query's rows only as they are fetched.
                deque(result, maxlen=0)

    def ask(self, query: str | Executable, rows: Sequence[dict[str, Any]] = (), **values: object) -> list[Any]:
        """A colon marks a parameter only if values are given."""
        if isinstance(query, str):
            query = text(query if values else query.replace(":", r"\:"))
        with self._reporting():
            result = self.connection.execute(query, rows or values)
            return list(map(tuple, result)) if result.returns_rows else []

    def _about(self, query: str, table: Name, stamp: str = "") -> list[Any]:
        return self.ask(query, schema=table.schema, name=table.name.removesuffix(CALLED), stamp=stamp)

    def quoted(self, *parts: str) -> str:
        """The preparer doubles `%` for drivers' parameters, and these names go into SQL that has none."""
        mark = self.connection.dialect.identifier_preparer.initial_quote
        return ".".join(mark + part.removesuffix(CALLED).replace(mark, mark * 2) + mark for part in parts)

    def schemas(self) -> list[str]:
        return [schema for (schema,) in self.ask(self.SCHEMAS)]

    def bodies(self) -> list[tuple[str, str, str, str]]:
        return self.ask(self.BODIES)

    def reset(self) -> None:
        self.execute(self.RESET)

    def lock(self, owner: str) -> bool:
        return bool(self.ask(self.LOCK, name=f"sqlguard_{digest_of(owner)[:6]}_")[0][0])

    def tables_in(self, schema: str) -> list[Name]:
        return [Name(schema, name) for (name,) in self._about(self.TABLES, Name(schema, ""))]

    def columns(self, table: Name) -> dict[str, str]:
        """Each column's type, in lower case."""
        return dict(self._about(self.COLUMNS, table))

    def parts(self, found: Found) -> set[Part]:
        query = self.OBJECT_PARTS if found.kind in (*ROUTINES, "type", "domain") else self.PARTS
        rows = self._about(query, found.name, found.stamp)
        return {Part(kind, name, digest_of(str(definition))[:16]) for kind, name, definition in rows}

    def dependants(self, found: Found) -> list[Found]:
        """Return the views, child tables and the like that need it."""
        names = {Name(*row) for row in self._about(self.DEPENDANTS, found.name, found.stamp)}
        return list(filter(None, map(self.find, sorted(names - {found.name}))))

    def holders(self, part: Name) -> list[Name]:
        return [Name(part.schema, self.fold(name, self.quoted(name))) for (name,) in self._about(self.HOLDERS, part)]

    def has(self, table: Name, column: str = "") -> bool:
        return bool(self.find(table)) and (not column or column.lower() in map(str.lower, self.columns(table)))

    def make_schema(self, schema: str) -> None:
        if schema and schema not in self.schemas():
            self.execute(f"CREATE SCHEMA {self.quoted(schema)}")

    def drop(self, found: Found) -> None:
        self.execute(f"DROP {found.kind} IF EXISTS {self.quoted(*found.name)}")

    def drop_all(self, doomed: Iterable[Found]) -> None:
        """Tables go first, since their triggers and columns hold on to routines and types."""
        for found in sorted(doomed, key=lambda each: each.kind in (*ROUTINES, *TYPES)):
            self.drop(found)

    def keep_writers_out(self, found: Found) -> None:  # noqa: B027
        """Until the transaction ends."""

    @contextmanager
    def confined(self, writable: set[Name], outside: Session) -> Iterator[None]:
        """Fail what changes any other stored table, where the database can tell. `outside` is in no transaction."""
        yield

    @contextmanager
    def paused(self) -> Iterator[None]:
        self.execute("COMMIT")
        yield
        self.execute(self.BEGIN)

    def abort(self, outside: Session) -> None:
        self.close()

    def aside(self, table: Name) -> Name:
        """Return the name under which a table waits while it is rebuilt."""
        return Name(table.schema, f"sqlguard_old_{digest_of(table.name)[:12]}")

    def put_back(self, ways: Mapping[Name, Sequence[str]]) -> None:
        for sql in (sql for way in ways.values() for sql in way):
            self.execute(sql)

    @abstractmethod
    def ways_aside(self, found: Found) -> tuple[list[str], list[str]]:
        """Return the SQL that sets it aside, and the SQL that `put_back` needs."""

    @abstractmethod
    def fold(self, part: str, sql: str = "") -> str:
        """One part of a name as the catalogue has it. The SQL shows whether it was quoted."""

    @abstractmethod
    def search_path(self) -> list[str]: ...

    @abstractmethod
    def find(self, table: Name) -> Found | None: ...

    @abstractmethod
    def contents(self, found: Found) -> str:
        """A value that changes when any row does, or a definition. Empty if some rows cannot be seen."""

    @abstractmethod
    def report_lines(self, sql: str) -> Iterator[bytes]:
        """A query's rows, as the database's own client prints them for simple-rolap."""
