"""Work out which relations a predicate ties together, and on what."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from sqlguard.binding.binder import Binder
from sqlguard.binding.bindings import Binding, Bound, Unbound
from sqlguard.joins.sources import Source
from sqlguard.lineage.nodes import Label
from sqlguard.lineage.origins import Origins, distinct, shaped
from sqlguard.model.expressions import ColumnRef, Condition, Form, Value

EQUALS = ("=", "<=>")
RANGES = ("<", "<=", ">", ">=", "between", "<>")


class Operand(Struct, frozen=True):
    """One side of a key: an expression over some columns of one source."""

    source: Source
    columns: tuple[str, ...]
    value: Value

    @property
    def text(self) -> str:
        """The column's name, or the expression as written."""
        return self.value.text or self.columns[0]

    @property
    def is_column(self) -> bool:
        """Whether it is a column as it stands: not cast, not computed, and not a field of one."""
        reference = self.value.columns[0]
        return self.value.form == Form.COLUMN and not reference.unknown and reference.name == self.columns[0]

    @property
    def origins(self) -> Origins:
        references = self.value.columns
        if self.value.form == Form.COLUMN and not references[0].unknown:
            return self.source.origins(self.columns[0])
        if any(reference.unknown for reference in references):
            return ()
        found = distinct(origin for column in self.columns for origin in self.source.origins(column))
        return shaped(found, Label.CAST if self.value.form == Form.CAST else Label.COMPUTED)


class Key(NamedTuple):
    """An equality between an earlier source and the joined one."""

    left: Operand
    right: Operand


class Test(NamedTuple):
    """A comparison, with the columns of each side bound. `required` unless it lies under OR or NOT."""

    condition: Condition
    left: list[tuple[ColumnRef, Binding]]
    right: list[tuple[ColumnRef, Binding]]
    required: bool

    def has_unbound(self) -> bool:
        return any(not isinstance(bound, Bound) for _, bound in (*self.left, *self.right))

    def places(self) -> set[tuple[int, int]]:
        return {bound[:2] for _, bound in (*self.left, *self.right) if isinstance(bound, Bound)}


def bound_tests(binder: Binder, query: int, condition: Condition | None, visible: range | None = None) -> list[Test]:
    def bind(value: Value | None) -> list[tuple[ColumnRef, Binding]]:
        if value is None:
            return []
        found = [(ref, binder.bind(query, ref)) for ref in value.references]
        for subquery in value.subqueries:
            found += outer_references(binder, subquery)
        return found

    return [
        _settled(Test(test, bind(test.left), bind(test.right), test is part), query, visible)
        for part in (condition.conjuncts() if condition else ())
        for test in part.tests()
    ]


def _settled(test: Test, query: int, visible: range | None) -> Test:
    """In `a.id = parent_id`, a bare column that nothing places is taken to be the other relation's."""
    for bare, known in ((test.left, test.right), (test.right, test.left)):
        if len(bare) != 1 or len(known) != 1:
            continue
        (reference, unbound), bound = bare[0], known[0][1]
        if isinstance(unbound, Unbound) and isinstance(bound, Bound):
            others = [at for scope, at in unbound.candidates if scope == query and (scope, at) != bound[:2]]
            if visible and bound.relation < visible[-1] and visible[-1] in others:
                others = [visible[-1]]
            if unbound.reason == "unplaced" and len(others) == 1:
                bare[0] = reference, Bound(query, others[0], reference.name)
    return test


def nested_queries(binder: Binder, index: int) -> Iterator[int]:
    """A subquery, and those in it that can see the queries around it."""
    pending = [index]
    while pending:
        yield (index := pending.pop())
        query = binder.queries[index]
        pending += query.branches
        pending += [relation.query for relation in query.relations if relation.kind == "subquery"]


def outer_references(binder: Binder, index: int) -> Iterator[tuple[ColumnRef, Bound]]:
    """The columns of enclosing queries that a subquery's conditions use, or the functions in its FROM."""
    for inner in nested_queries(binder, index):
        query = binder.queries[inner]
        for condition in (query.where, *(join.condition for join in query.joins)):
            for test in bound_tests(binder, inner, condition):
                for reference, bound in (*test.left, *test.right):
                    if isinstance(bound, Bound) and bound.query < index:
                        yield reference, bound
        for reference in (
            each for relation in query.relations for value in relation.arguments for each in value.references
        ):
            if isinstance(bound := binder.bind(inner, reference), Bound) and bound.query < index:
                yield reference, bound


def operands(binder: Binder, value: Value | None, bound: list[tuple[ColumnRef, Binding]]) -> list[Operand]:
    """One operand for each source whose columns make up a side's value."""
    if value is None:
        return []
    if value.form == Form.COLUMN and isinstance(only := bound[0][1], Bound):
        return [Operand(Source(binder, only.query, only.relation), (only.column,), value)]
    columns: dict[tuple[int, int], list[str]] = {}
    for _, each in bound[: len(value.columns)]:
        if isinstance(each, Bound):
            columns.setdefault((each.query, each.relation), []).append(each.column)
    return [Operand(Source(binder, *place), tuple(names), value) for place, names in columns.items()]


def equated(binder: Binder, test: Test) -> Iterator[Key]:
    """Each pair of operands that an equality ties, both ways round."""
    if test.condition.operator in EQUALS:
        for one in operands(binder, test.condition.left, test.left):
            for other in operands(binder, test.condition.right, test.right):
                yield Key(one, other)
                yield Key(other, one)


def plain_operand(source: Source, column: str) -> Operand:
    return Operand(source, (column,), Value(Form.COLUMN, (ColumnRef(column, 0, 0),)))
