"""The places that a value can be in, and the edges from each to those that it comes from."""

from enum import IntEnum
from typing import Literal, NamedTuple

from msgspec import Struct

from sqlguard.binding.binder import Binder
from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.catalogue.memo import Memo
from sqlguard.model.expressions import STAR, ColumnRef
from sqlguard.model.findings import Location
from sqlguard.model.names import TableName

# A column's name, its index among a query's columns, or STAR for all.
Column = str | int


class Label(IntEnum):
    """How a value comes from the one behind it. What only steers, as a CASE's condition does, is not passed on."""

    COPIED = 0
    CAST = 1
    COMPUTED = 2
    AGGREGATED = 3
    STEERING = 4


class Certainty(IntEnum):
    SURE = 0
    # It is so if that relation is the one that has the column.
    POSSIBLE = 1
    # Something on the way is not understood, and may take anything that is in its scope.
    ASSUMED = 2


class Wanted(Struct, frozen=True, cache_hash=True, gc=False):
    """A column, or a `field` of one, or all but those `left_out`."""

    column: Column = STAR
    left_out: frozenset[str] = frozenset()
    field: str = ""
    # No other table may be the one that has it.
    sure: bool = True
    # The walk came into a routine from a call, and so has that call's arguments and no other's.
    in_call: bool = False

    def to(self, column: Column, field: str = "", sure: bool = True) -> Wanted:
        return Wanted(column, field=field, sure=sure, in_call=self.in_call)

    def all_but(self, names: frozenset[str] | set[str]) -> Wanted:
        return Wanted(STAR, frozenset(names), sure=self.sure, in_call=self.in_call)


class InFile(Struct, frozen=True, cache_hash=True):
    binder: Binder
    wanted: Wanted

    @property
    def memo(self) -> Memo:
        return self.binder.memo


class OfQuery(InFile, frozen=True, cache_hash=True):
    """What a query puts out."""

    query: int


class OfRelation(InFile, frozen=True, cache_hash=True):
    """An entry of a query's FROM clause."""

    query: int
    relation: int


class OfTable(InFile, frozen=True, cache_hash=True):
    """A table, view or synonym as one statement finds it."""

    table: TableName
    statement: int


class AfterWrites(InFile, frozen=True, cache_hash=True):
    """A table after one script's first `count` writes to it. It is `refilled` if a later one brought rows."""

    table: TableName
    count: int
    refilled: bool = False


class OfVariable(InFile, frozen=True, cache_hash=True):
    """A routine's variable, at an offset in its file."""

    routine: int
    name: str
    offset: int


class Assigned(InFile, frozen=True, cache_hash=True):
    """What one of a file's assignments gives to the variable at `position` in its list."""

    assignment: int
    position: int


class Shared(Struct, frozen=True, cache_hash=True):
    """A stored table as all scripts together leave it."""

    catalogue: Catalogue
    wanted: Wanted
    table: TableName

    @property
    def memo(self) -> Memo:
        return self.catalogue.memo


Node = OfQuery | OfRelation | OfTable | AfterWrites | OfVariable | Assigned | Shared


class Hop(Struct, frozen=True):
    """A place on the way that a reader would want to see. `name` is the table, routine or variable there."""

    kind: Literal["read", "write", "view", "synonym", "copy", "history", "variable", "call", "unknown"]
    # Most hops are never shown, so their lines are worked out only on demand.
    at: Location | tuple[Binder, int, int]
    name: TableName | str
    column: Column = STAR

    @property
    def location(self) -> Location:
        return self.at if isinstance(self.at, Location) else self.at[0].locate(*self.at[1:])


class Edge(NamedTuple):
    node: Node
    label: Label = Label.COPIED
    certainty: Certainty = Certainty.SURE
    hop: Hop | None = None
    # The name that leads along it.
    reference: ColumnRef | None = None
    # The functions that the value passes through, in lower case and as they are written.
    functions: tuple[str, ...] = ()
