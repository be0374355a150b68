"""A type, and what is known of a value."""

from enum import StrEnum
from typing import NamedTuple

from sqlguard.model.ddl import ColumnDefinition
from sqlguard.model.expressions import Term
from sqlguard.model.findings import Doubt, Location
from sqlguard.model.names import TableName


class TypeKind(StrEnum):
    """The dialects' tables name these in capitals."""

    # Nothing is claimed of such a type, though it may have a name.
    UNKNOWN = "UNKNOWN"
    INTEGER = "INTEGER"
    DECIMAL = "DECIMAL"
    FLOAT = "FLOAT"
    TEXT = "TEXT"
    BINARY = "BINARY"
    BOOLEAN = "BOOLEAN"
    DATE = "DATE"
    TIME = "TIME"
    TIMESTAMP = "TIMESTAMP"
    INTERVAL = "INTERVAL"
    UUID = "UUID"
    JSON = "JSON"
    ENUM = "ENUM"
    ARRAY = "ARRAY"
    RANGE = "RANGE"
    OTHER = "OTHER"


_FAMILIES = {
    **dict.fromkeys((TypeKind.INTEGER, TypeKind.DECIMAL, TypeKind.FLOAT), "number"),
    **dict.fromkeys((TypeKind.DATE, TypeKind.TIMESTAMP), "time"),
    **{kind: kind.lower() for kind in (TypeKind.TEXT, TypeKind.UUID, TypeKind.BINARY)},
}


class SqlType(NamedTuple):
    """`name` is the dialect's usual one, in lower case. A size is None if it has no limit, or is not known."""

    name: str = ""
    kind: TypeKind = TypeKind.UNKNOWN
    length: int | None = None
    precision: int | None = None
    scale: int | None = None
    # An integer's least and greatest values.
    bounds: tuple[int, int] | None = None
    # All that an enum may have. No output may show them.
    members: tuple[str, ...] | None = None
    element: SqlType | None = None

    def __str__(self) -> str:
        sizes = ",".join(str(size) for size in (self.length, self.precision, self.scale) if size is not None)
        return f"{self.name}({sizes})" if sizes else self.name

    @property
    def is_known(self) -> bool:
        return self.kind is not TypeKind.UNKNOWN

    @property
    def family(self) -> str:
        """`number`, `text`, `time`, `uuid` or `binary`; empty for any other type."""
        return _FAMILIES.get(self.kind, "")

    @property
    def unsized(self) -> SqlType:
        is_sized = not (self.length is self.precision is self.scale is None)
        return self._replace(length=None, precision=None, scale=None) if is_sized else self

    @property
    def array(self) -> SqlType:
        """The type of an array of these. Dimensions are not counted."""
        if self.element or not self.name:
            return self
        return SqlType(f"{self.name}[]", TypeKind.ARRAY if self.is_known else TypeKind.UNKNOWN, element=self)

    def is_narrower_than(self, other: SqlType) -> bool:
        """Whether it is of the other's kind, and cannot hold all of its values."""
        if self.kind is not other.kind:
            return False
        if self.bounds and other.bounds:
            return self.bounds[0] > other.bounds[0] or self.bounds[1] < other.bounds[1]
        if self.length is not None:
            return other.length is None or self.length < other.length
        if self.precision is None or other.precision is None:
            return self.precision is not None
        own, others = self.scale or 0, other.scale or 0
        return own < others or self.precision - own < other.precision - others


NO_TYPE = SqlType()


class DeclaredType(NamedTuple):
    """The column whose DDL gives a type. `name` is the type's, in lower case and with no width."""

    table: TableName
    column: str
    name: str
    family: str
    location: Location
    definition: ColumnDefinition


class Typed(NamedTuple):
    """What is known of a value. `nullable` is True if it is shown that it may be NULL, and False if it cannot be."""

    type: SqlType = NO_TYPE
    nullable: bool | None = None
    # About the DDL and the statements that this rests on.
    doubts: tuple[Doubt, ...] = ()
    # The column that it is a plain copy of.
    declared: DeclaredType | None = None
    # The literal that it is. A string or a NULL may yet take the type of what it stands beside.
    term: Term | None = None
    variable: str = ""

    @property
    def is_string(self) -> bool:
        return bool(self.term and self.term.name in ("string", "national"))

    @property
    def is_null(self) -> bool:
        """Whether it is NULL, or a keyword such as DEFAULT, which fits anywhere as NULL does."""
        return bool(self.term and self.term.name in ("null", "keyword"))

    @property
    def settled(self) -> Typed:
        """As it is once it has left its query, where a literal is a value like any other."""
        return self._replace(term=None, variable="") if self.term or self.variable else self


UNKNOWN = Typed()
