"""What DDL statements say, as it is written."""

from collections.abc import Iterable
from typing import Literal

from msgspec.structs import replace

from sqlguard.model.names import TableName
from sqlguard.model.queries import NO_QUERY
from sqlguard.model.record import Fact


class ColumnDefinition(Fact, frozen=True):
    name: str
    type: str = ""
    # The server gives it its value, as it does an identity or computed column.
    is_generated: bool = False
    # `*` and an INSERT with no column list may pass over it.
    is_hidden: bool = False
    # Quotes make it another column than the bare name would be.
    keeps_case: bool = False


class Constraint(Fact, frozen=True):
    kind: Literal["primary", "unique", "foreign"]
    columns: tuple[str, ...]
    start: int
    name: str = ""
    ref_table: TableName | None = None
    # Empty when the reference is to the primary key.
    ref_columns: tuple[str, ...] = ()
    # What befalls the rows that refer to one that is deleted, and whether they follow a change of its key.
    on_delete: Literal["", "delete", "update"] = ""
    follows_updates: bool = False


class Definition(Fact, frozen=True):
    """One DDL step. `other` is a synonym's target, a rename's old name, or a table that is copied or versioned."""

    kind: Literal["table", "view", "synonym", "alter", "drop", "rename"]
    table: TableName
    start: int
    end: int
    statement: int
    columns: tuple[ColumnDefinition, ...] = ()
    constraints: tuple[Constraint, ...] = ()
    query: int = NO_QUERY
    other: TableName | None = None
    dropped_columns: tuple[str, ...] = ()
    renamed_columns: tuple[tuple[str, str], ...] = ()
    dropped_constraints: tuple[str, ...] = ()
    # There may be more columns than are listed.
    incomplete: bool = False
    if_not_exists: bool = False
    # The server fills it with the past rows of `other`.
    is_history: bool = False
    # From now on it is a partition of `other`, inherits from it, or does neither.
    link: Literal["", "partition", "inherits", "none"] = ""
    # The columns that it drops or renames may be left as they are, since it is in a branch.
    is_conditional: bool = False

    @property
    def keeps_rows(self) -> bool:
        """Whether it only declares a table that should be there, and so leaves an earlier one as it is."""
        return self.if_not_exists and self.query == NO_QUERY

    def opened(self, reason: str) -> Definition:
        """Return it with a reason why its table may have other columns."""
        return replace(self, incomplete=bool(reason))

    def declaring(self, columns: Iterable[ColumnDefinition], constraints: Iterable[Constraint]) -> Definition:
        """Return it with columns and keys that are declared outside SQL."""
        return replace(self, columns=tuple(columns), constraints=tuple(constraints))

    def made_of(self, query: int) -> Definition:
        """Return it with the query that gives its columns."""
        return self.opened("its query was not read") if query == NO_QUERY else replace(self, query=query)
