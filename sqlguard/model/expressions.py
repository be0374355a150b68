"""Expressions and predicates. Positions are offsets into the file's text.

An expression is a flat table of terms, each after its operands, so that no depth of SQL is a depth of recursion.
A `Value` holds one, with a summary of the names in it. A `Condition` holds the values that a clause tests.
"""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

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


class TermKind(IntEnum):
    """What a term is, and so what its `name` holds."""

    COLUMN = 0
    # Its kind: `string`, `national`, `number`, `binary`, `boolean`, `null`, or `keyword`, such as a date's part.
    LITERAL = 1
    # A variable or parameter, with its sigil.
    PARAMETER = 2
    # The function as it is written, in lower case. The operands are its arguments, in their written order.
    CALL = 3
    # A sign or some words, such as `+`, `not like`, `row`, `distinct`, `filter`, `over` or `partition by`.
    OPERATOR = 4
    # The whole type, such as `decimal(5,2)[]`, in the parser's spelling. A style is the second operand.
    CAST = 5
    # The operands are its subject if it has one, a `when` of a test and a result for each branch, and any ELSE.
    CASE = 6
    SUBQUERY = 7
    # Nothing is known of it, but that it is made of its operands.
    UNKNOWN = 8


class Term(Fact, frozen=True):
    """A row of an expression's table. `size` counts it and all the terms that it is made of, which come before it.

    `start` and `end` are those of its own token, or -1 where the parser does not keep them.
    """

    kind: TermKind
    name: str = ""
    size: int = 1
    start: int = -1
    end: int = -1
    # A literal's value, cut if it is long, and its whole length. No output may show it.
    text: str = ""
    length: int = 0
    column: ColumnRef | None = None
    query: int = -1
    # For a call: whether it takes many rows. None where that is not known, as for a project's own function.
    aggregates: bool | None = False
    # What a call may mean among the project's routines.
    routine: TableName | None = None


class Expression(NamedTuple):
    """A term of a table, with those that it is made of."""

    terms: tuple[Term, ...]
    at: int

    @property
    def term(self) -> Term:
        return self.terms[self.at]

    @property
    def all_terms(self) -> tuple[Term, ...]:
        return self.terms[self.at + 1 - self.term.size : self.at + 1]

    @property
    def columns(self) -> list[ColumnRef]:
        return [term.column for term in self.all_terms if term.column]

    @property
    def operands(self) -> list[Expression]:
        terms, at = self
        found, before = [], at - terms[at].size
        at -= 1
        while at > before:
            found.append(Expression(terms, at))
            at -= terms[at].size
        return found[::-1]

    @property
    def inputs(self) -> list[Expression]:
        """The operands that its value may come from, and not those that only choose."""
        term, operands = self.term, self.operands
        if term.name in ("filter", "over", "keep"):
            return operands[:1]
        has_subject = term.kind == TermKind.CASE and operands and not operands[0].is_operator("when")
        return operands[1:] if has_subject or term.name in ("when", "if", "iif", "iff") else operands

    def is_operator(self, *names: str) -> bool:
        return self.term.kind == TermKind.OPERATOR and self.term.name in names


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
    # Empty for a plain column, as most values are.
    terms: tuple[Term, ...] = ()

    @classmethod
    def of_term(cls, term: Term) -> Value:
        """A literal, or a variable whose value is not followed."""
        return cls(Form.CONSTANT, terms=(term,))

    @classmethod
    def of_names(cls, variables: tuple[str, ...], calls: tuple[TableName, ...], function: str) -> Value:
        """One that was not parsed. All that is known are its names, and any `function` that it is one call of."""
        parts = (*variables, *map(call_part, calls))
        functions = (Applied(function, parts),) if function and parts else ()
        return cls(Form.COMPUTED, variables=variables, calls=calls, functions=functions)

    def functions_by_part(self) -> dict[Part, tuple[str, ...]]:
        """The functions that each part only reaches the value through, from the inside out."""
        return {part: self.functions_around(part) for each in self.functions for part in each.parts}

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
