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
_PREDICATES = {
    *("=", "<>", "<", "<=", ">", ">=", "<=>", "is distinct from", "like", "ilike"),
    *("and", "or", "xor", "not", "is", "is not", "in", "exists", "between"),
    *("not like", "not ilike", "similar to", "regexp", "glob"),
}
# Of one expression's functions, the outermost among them, so that deep nesting stays linear.
_FUNCTIONS_KEPT = 100
_LONGEST_TEXT = 200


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
    # A variable or a bind parameter, as it is written.
    PARAMETER = 2
    # The function as it is written, in lower case. The operands are its arguments, in their written order.
    CALL = 3
    # A sign or some words, such as `+`, `not like`, `row`, `distinct`, `filter` or `over`.
    OPERATOR = 4
    # The whole type, such as `decimal(5,2)[]`, in the dialect's spelling. A style is the second operand.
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
    column: ColumnRef | None = None
    # A literal's value, cut if it is long, and its whole length; or the field that `.` takes; or `try`, for a cast
    # that gives NULL where another would fail. No output may show it.
    text: str = ""
    length: int = 0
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
        if self.is_operator("filter", "over", "keep"):
            return operands[:1]
        has_subject = term.kind == TermKind.CASE and operands and not operands[0].is_operator("when")
        return (
            operands[1:]
            if has_subject or (term.name in ("when", "if", "iif", "iff") and not term.routine)
            else operands
        )

    @property
    def parent(self) -> Expression | None:
        terms, at = self
        return next((Expression(terms, up) for up in range(at + 1, len(terms)) if up - terms[up].size < at), None)

    def is_operator(self, *names: str) -> bool:
        return self.term.kind == TermKind.OPERATOR and self.term.name in names


class Form(IntEnum):
    """How an expression's value comes from its columns."""

    COLUMN = 0
    CONSTANT = 1
    CAST = 2
    COMPUTED = 3
    AGGREGATE = 4
    WINDOW = 5


# A part of a value: a column by its start, a subquery by `~index`, a variable by its name, a call by `name(`.
Part = int | str


class Value(Fact, frozen=True):
    """An expression, with a summary of the names in it. It is CONSTANT if it takes nothing from a row."""

    form: Form
    columns: tuple[ColumnRef, ...] = ()
    # Empty for a plain column, as most values are, and for one that nobody wrote. `expression` always has some.
    terms: tuple[Term, ...] = ()
    # Columns that only choose among values: CASE conditions, window partitions, COUNT's argument.
    steering: tuple[ColumnRef, ...] = ()
    subqueries: tuple[int, ...] = ()
    # The source text of a computed side of a join's test.
    text: str = ""
    # Names that can only be variables, in lower case. A record's field follows a dot.
    variables: tuple[str, ...] = ()
    # Functions that are not built in.
    calls: tuple[TableName, ...] = ()
    # It is only this column of its subquery's row, as in `SET (a, b) = (SELECT ...)`.
    position: int = -1

    @classmethod
    def of_term(cls, term: Term) -> Value:
        """A literal, or a variable whose value is not followed."""
        return cls(Form.CONSTANT, (), (term,))

    @classmethod
    def of_names(cls, variables: tuple[str, ...], calls: tuple[TableName, ...], function: str) -> Value:
        """One that was not parsed. All that is known are its names, and any `function` that it is one call of."""
        terms = [Term(TermKind.PARAMETER, name) for name in variables]
        terms += [Term(TermKind.UNKNOWN, routine=name) for name in calls]
        if function and terms:
            terms.append(Term(TermKind.UNKNOWN, "", len(terms) + 1))
            terms.append(Term(TermKind.CALL, function, len(terms) + 1, aggregates=None))
        return cls(Form.COMPUTED, terms=tuple(terms) if function else (), variables=variables, calls=calls)

    @property
    def expression(self) -> Expression:
        terms = self.terms or tuple(map(column_term, self.references))
        if not self.terms and self.form != Form.COLUMN:
            terms += (Term(TermKind.UNKNOWN, "", len(terms) + 1),)
        return Expression(terms, len(terms) - 1)

    @property
    def references(self) -> tuple[ColumnRef, ...]:
        return self.columns + self.steering

    @property
    def is_test(self) -> bool:
        """Whether it is a predicate, as `email IS NULL` is."""
        return bool(self.terms) and self.terms[-1].kind == TermKind.OPERATOR and self.terms[-1].name in _PREDICATES

    def functions_by_part(self) -> dict[Part, tuple[str, ...]]:
        """The functions that each part only reaches the value through, from the inside out."""
        found: dict[Part, tuple[str, ...]] = {}
        has_calls = any(term.kind == TermKind.CALL for term in self.terms)
        pending: list[tuple[Expression, tuple[str, ...]]] = [(self.expression, ())] if has_calls else []
        while pending:
            expression, around = pending.pop()
            if expression.term.kind == TermKind.CALL:
                around = (expression.term.name, *around)[-_FUNCTIONS_KEPT:]
            if (part := _part_of(expression.term)) is not None:
                found[part] = tuple(name for name in found[part] if name in around) if part in found else around
            pending += [(each, around) for each in expression.inputs]
        return found


def column_term(column: ColumnRef) -> Term:
    return Term(TermKind.COLUMN, "", 1, column.start, column.end, column)


def literal(kind: str, text: str, start: int = -1, end: int = -1) -> Term:
    return Term(TermKind.LITERAL, kind, 1, start, end, None, text[:_LONGEST_TEXT], len(text))


def call_part(name: TableName) -> str:
    return f"{name.key}("


def _part_of(term: Term) -> Part | None:
    if term.column:
        return term.start
    if term.routine:
        return call_part(term.routine)
    if term.kind == TermKind.SUBQUERY:
        return ~term.query
    return term.name.lower() if term.kind == TermKind.PARAMETER else None


# A value that nobody wrote, such as that of a `*`.
CONSTANT = Value(Form.CONSTANT)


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
    # It is an `and` that stands in an `or` with no brackets.
    is_bare: bool = False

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

    @property
    def expression(self) -> Expression:
        """The whole of it, as one table of terms."""
        terms: list[Term] = []
        # Each with where its terms start, once its parts have been taken up.
        pending: list[tuple[Condition, int | None]] = [(self, None)]
        while pending:
            condition, first = pending.pop()
            if first is not None:
                terms.append(Term(TermKind.OPERATOR, condition.operator, len(terms) - first + 1))
                continue
            pending += [(condition, len(terms)), *((part, None) for part in reversed(condition.parts))]
            terms += [term for side in (condition.left, condition.right) if side for term in side.expression.terms]
        return Expression(tuple(terms), len(terms) - 1)

    def values(self) -> list[Value]:
        return [side for test in self.tests() for side in (test.left, test.right) if side]

    def columns(self) -> list[ColumnRef]:
        return [column for value in self.values() for column in value.references]
