"""One connection, and what the runner asks of every kind of database."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from sqlalchemy import Connection, Executable, text
from sqlalchemy.exc import DBAPIError

from sqlguard.model.names import TableName
from sqlguard.runner.failures import Failure

if TYPE_CHECKING:
    from sqlguard.runner.statements import Statement


class Name(NamedTuple):
    """As the database's catalogue compares it."""

    schema: str
    name: str

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}"

    def matches(self, patterns: Sequence[str]) -> bool:
        return any(map(TableName(self.name, self.schema).matches, patterns))


class Found(NamedTuple):
    """A table or view. `kind` is its word in DROP, and `stamp` tells it from another that took its name."""

    name: Name
    kind: str
    stamp: str


class Ownership(Protocol):
    def is_own(self, found: Found) -> bool: ...

    def permit(self, found: Found) -> None:
        """Raise Failure unless the table may be dropped."""


class Session(ABC):
    """The connection is in autocommit mode, so that no driver starts or ends a transaction unasked."""

    # Set by the step that uses the session.
    ledger: Ownership

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.driver: Any = connection.connection.driver_connection
        # Told of the tables that were built aside, just before they are swapped in.
        self.before_swap: Callable[[list[Name]], None] = lambda tables: None

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        if self.connection.invalidated:
            raise Failure("the connection to the database was lost")
        try:
            yield
        except DBAPIError as error:
            raise self.failure(error.orig) from None
        except self.connection.dialect.loaded_dbapi.Error as error:
            raise self.failure(error) from None

    def execute(self, sql: str) -> None:
        with self._reporting():
            result = self.connection.exec_driver_sql(sql, execution_options={"no_parameters": True})
            # SQLite works out a query's rows only as they are fetched.
            for _ in result if result.returns_rows else ():
                pass

    def ask(self, query: str | Executable, rows: Sequence[dict[str, Any]] = (), **values: object) -> Sequence[Any]:
        with self._reporting():
            result = self.connection.execute(text(query) if isinstance(query, str) else query, rows or values)
            return result.all() if result.returns_rows else []

    def first_row(self, sql: str) -> Sequence[Any]:
        """For SQL with names in it, where `ask` would take a colon for a parameter."""
        return tuple(self.ask(sql.replace(":", r"\:"))[0])

    def quoted(self, *parts: str) -> str:
        """The preparer doubles `%` for drivers' parameters, and these names go into SQL that has none."""
        mark = self.connection.dialect.identifier_preparer.initial_quote
        return ".".join(mark + part.replace(mark, mark * 2) + mark for part in parts)

    def columns(self, table: Name) -> list[str]:
        with self._reporting(), closing(self.driver.cursor()) as cursor:
            cursor.execute(f"SELECT * FROM {self.quoted(*self.working_name(table))} LIMIT 0")
            return [each[0] for each in cursor.description]

    def has(self, table: Name, column: str = "") -> bool:
        exists = bool(self.find(self.working_name(table)))
        return exists and (not column or column.lower() in map(str.lower, self.columns(table)))

    def name(self, table: TableName, sql: str = "", is_new: bool = False) -> Name:
        """What a name in some SQL means now. A bare one is looked for as the database would, unless it is new."""
        schema, name = (self.fold(part, sql) for part in (table.schema, table.name))
        if schema:
            return Name(schema, name)
        path = self.search_path()
        known = (each for each in path if not is_new and len(path) > 1 and self.find(Name(each, name)))
        return Name(next(known, path[0] if path else ""), name)

    def make_schema(self, schema: str) -> None:
        if schema and not self.has_schema(schema):
            self.execute(f"CREATE SCHEMA {self.quoted(schema)}")

    def begin(self) -> None:
        self.execute("BEGIN")

    def end_transactions(self) -> None:  # noqa: B027
        """After a commit, go back to committing each statement."""

    def abandon(self) -> None:
        """Closing the connection undoes its transaction."""
        self.connection.invalidate()

    def run(self, statement: Statement, tables: Sequence[Name] = (), ddl_follows: bool = False) -> None:
        """`tables` are the stored ones that the statement creates, alters or drops."""
        self.execute(statement.sql)

    def make_room(self, found: Found, statement: Statement | None = None) -> None:
        """Get a table out of the way, for good or for the statement that creates it anew."""
        self.before_drop(found)
        self.execute(f"DROP {found.kind} {self.quoted(*found.name)}")

    def drop_part(self, kind: str, table: Name, part: str) -> None:
        """Drop a column, index or trigger, if it is there."""
        if kind != "column":
            self.execute(f"DROP {kind} IF EXISTS {self.quoted(table.schema, part)}")
        elif self.has(table, part):
            self.execute(f"ALTER TABLE {self.quoted(*self.working_name(table))} DROP COLUMN {self.quoted(part)}")

    def create_again(self, statement: Statement, name: Name, is_unchanged: bool) -> None:
        """Create a routine or the like that an earlier run created."""
        self.execute(f"DROP {statement.kind} IF EXISTS {self.quoted(*name)}")
        self.run(statement)

    def before_drop(self, found: Found) -> None:  # noqa: B027
        """Called for a table that is about to be dropped."""

    def before_change(self, table: Name) -> None:  # noqa: B027
        """Called for a table whose rows change before some DDL runs."""

    def before_commit(self) -> None:  # noqa: B027
        """Called when a transaction's statements have all run."""

    def swept_away_by(self, statement: Statement) -> list[Found]:
        """The tables that a statement drops without naming them, where `before_commit` would be too late."""
        return []

    def has_committed(self) -> bool:
        """Whether the last statement changed a table or routine in a way that cannot be undone."""
        return False

    def schema_after_rename(self, table: Name) -> str:
        return table.schema

    def working_name(self, table: Name) -> Name:
        """Where a table's new rows go."""
        return table

    def failure(self, error: Any) -> Failure:
        return Failure(str(error))

    @abstractmethod
    def fold(self, part: str, sql: str) -> str:
        """One part of a name as the catalogue has it. The SQL shows whether it was quoted."""

    @abstractmethod
    def search_path(self) -> list[str]:
        """The schemas that a bare name may be in. A new table goes to the first."""

    @abstractmethod
    def find(self, table: Name) -> Found | None: ...

    @abstractmethod
    def has_schema(self, schema: str) -> bool: ...

    @abstractmethod
    def lock(self) -> bool:
        """Try to take the lock that only one run can hold. The connection's end frees it."""

    @abstractmethod
    def report_lines(self, statement: Statement) -> Iterator[bytes]:
        """A query's rows, as the database's own client prints them for simple-rolap."""
