"""Tell a FULL JOIN that compares two sets of rows from one that merges them."""

from collections.abc import Iterable

from sqlguard.binding.bindings import Bound
from sqlguard.joins.blocks import QueryBlock
from sqlguard.joins.links import Key
from sqlguard.model.expressions import ColumnRef, Form, Value
from sqlguard.model.queries import JoinClause

_DIFFERS = ("<>", "is distinct from")


def _subtracts(value: Value) -> bool:
    """Whether it has a difference of two values in it. A negation has one operand."""
    terms = value.terms
    return any(
        (term.name == "-" and term.size > terms[at - 1].size + 1) or term.name in ("datediff", "date_diff")
        for at, term in enumerate(terms)
    )


class JoinedSides:
    """What a query does with the two sides of one of its joins."""

    def __init__(self, block: QueryBlock, clause: JoinClause, keys: list[Key]) -> None:
        self._block, self._clause = block, clause
        self._keys = {(side.source.index, column.lower()) for key in keys for side in key for column in side.columns}
        self._outputs = [output.value for output in block.query.outputs]

    @property
    def is_reconciliation(self) -> bool:
        compares = self._shows_both_keys() and any(map(self._compares, self._outputs))
        return compares or self._keeps_differences() or self._shows_values_side_by_side()

    def _cells(self, references: Iterable[ColumnRef]) -> set[tuple[int, str]]:
        block = self._block
        bindings = (block.binder.bind(block.index, reference) for reference in references)
        return {(b.relation, b.column.lower()) for b in bindings if isinstance(b, Bound) and b.query == block.index}

    def _has_both_sides(self, cells: Iterable[tuple[int, str]]) -> bool:
        return len({at >= self._clause.first for at, _ in cells if at <= self._clause.last}) == 2

    def _keeps_differences(self) -> bool:
        """WHERE or HAVING picks the rows that either side lacks, or on which the sides differ."""
        query = self._block.query
        tests = [test for condition in (query.where, query.having) if condition for test in condition.tests()]
        nulls = (column for test in tests if test.operator == "is null" for column in test.columns())
        return self._has_both_sides(self._cells(nulls)) or any(
            self._has_both_sides(self._cells(test.columns()) - self._keys)
            for test in tests
            if test.operator in _DIFFERS or (test.left and _subtracts(test.left))
        )

    def _shows_both_keys(self) -> bool:
        """Merged by COALESCE, CASE or USING, or each in its own column."""
        shown = self._cells(reference for value in self._outputs for reference in value.references)
        return bool(self._clause.using) or self._has_both_sides(shown & self._keys)

    def _compares(self, value: Value) -> bool:
        """A test or difference of the two sides. A CASE that picks one of their values merges them."""
        if value.is_test:
            return len(cells := self._cells(value.references)) == 2 and self._has_both_sides(cells)
        if _subtracts(value):
            return self._has_both_sides(self._cells(value.references) - self._keys)
        return value.form != Form.WINDOW and not value.columns and self._has_both_sides(self._cells(value.steering))

    def _shows_values_side_by_side(self) -> bool:
        """Whether more of the values that both sides have are shown apart than are merged."""
        made_of = [self._cells(value.references) - self._keys for value in self._outputs]
        lone, first = {cell for cells in made_of if len(cells) == 1 for cell in cells}, self._clause.first
        earlier = {column for at, column in lone if at < first}
        apart = {column for at, column in lone if first <= at <= self._clause.last and column in earlier}
        return len(apart) > sum(map(self._has_both_sides, made_of))
