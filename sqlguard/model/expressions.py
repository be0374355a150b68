"""Expressions and predicates, reduced to the names in them. Positions are offsets into the file's text."""

from collections.abc import Iterator
from enum import IntEnum

from sqlguard.model.names import TableName
from sqlguard.model.record import Fact

# As a column's name: every column.
STAR = "*"


class ColumnRef(Fact, frozen=True):
    """A name in an expression. `start` and `end` are those of its last part."""

    name: str
    start: int
    end: int
    qualifier: str = ""
    qualifier_start: int = -1
    quoted: bool = False
    # A placeholder stands in the name or its qualifier, or the expression is not understood.
    unknown: bool = False
    # Oracle's `(+)` follows it.
    outer_mark: bool = False

    def __str__(self) -> str:
        return f"{self.qualifier}.{self.name}" if self.qualifier else self.name


class Form(IntEnum):
    """How an expression's value comes from its columns."""

    COLUMN = 0
    CONSTANT = 1
    CAST = 2
    COMPUTED = 3
    # Computed in a way that can turn NULL into a value, as COALESCE and CASE do.
    NULL_SAFE = 4
    AGGREGATE = 5
    WINDOW = 6


# A part of a value: a column by its start, a subquery by `~index`, a variable by its name, a call by `name(`.
Part = int | str


class Applied(Fact, frozen=True):
    """A function, named in lower case as it is written, and the parts that only reach the value through it."""

    name: str
    parts: tuple[Part, ...]


class Value(Fact, frozen=True):
    """An expression. It is CONSTANT if it takes nothing from a row."""

    form: Form
    columns: tuple[ColumnRef, ...] = ()
    # Columns that only choose among values: CASE conditions, window partitions, COUNT's argument.
    steering: tuple[ColumnRef, ...] = ()
    subqueries: tuple[int, ...] = ()
    # The source text of a computed side of a join's test.
    text: str = ""
    # It is a predicate, as `email IS NULL` is.
    is_test: bool = False
    # Names that can only be variables, in lower case. A record's field follows a dot.
    variables: tuple[str, ...] = ()
    # Functions that are not built in.
    calls: tuple[TableName, ...] = ()
    # It is only this column of its subquery's row, as in `SET (a, b) = (SELECT ...)`.
    position: int = -1
    # It has a subtraction in it, or a DATEDIFF.
    subtracts: bool = False
    # In a SET list: it is a sum, difference, product or quotient.
    is_arithmetic: bool = False
    functions: tuple[Applied, ...] = ()

    def functions_around(self, part: Part) -> tuple[str, ...]:
        return tuple([each.name for each in self.functions if part in each.parts])

    @property
    def references(self) -> tuple[ColumnRef, ...]:
        return self.columns + self.steering


def call_part(name: TableName) -> str:
    return f"{name.key}("


CONSTANT = Value(Form.CONSTANT)
NULL = Value(Form.CONSTANT, text="NULL")


class Condition(Fact, frozen=True):
    """A predicate: `and`, `or` or `not` over `parts`, or a test of `left` against `right`.

    A test that stands directly in a clause has its place and its text as written.
    """

    operator: str
    left: Value | None = None
    right: Value | None = None
    start: int = -1
    end: int = -1
    text: str = ""
    parts: tuple[Condition, ...] = ()

    def tests(self) -> Iterator[Condition]:
        """The comparisons at the leaves, in source order."""
        pending = [self]
        while pending:
            condition = pending.pop()
            if condition.parts:
                pending.extend(reversed(condition.parts))
            else:
                yield condition

    def conjuncts(self) -> tuple[Condition, ...]:
        """The parts that must each hold."""
        return self.parts if self.operator == "and" else (self,)

    def columns(self) -> Iterator[ColumnRef]:
        for test in self.tests():
            for side in (test.left, test.right):
                if side:
                    yield from side.columns
                    yield from side.steering
