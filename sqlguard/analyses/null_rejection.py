"""Find the WHERE predicates that discard the rows which an outer join pads with NULLs."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from sqlguard.binding.bindings import Bound
from sqlguard.joins.blocks import QueryBlock
from sqlguard.joins.joins import Join
from sqlguard.joins.sources import Source, output_value
from sqlguard.keys.grain import cells_of
from sqlguard.model.dialects import word_set
from sqlguard.model.expressions import ColumnRef, Condition, Expression, TermKind
from sqlguard.model.findings import Location
from sqlguard.model.queries import NO_QUERY, Query

_COMPARISONS = ("=", "<>", "<", "<=", ">", ">=", "like", "ilike", "true")
_GIVE_A_DEFAULT = ("coalesce", "ifnull", "isnull", "nvl", "nvl2", "zeroifnull")
# The operators and functions that give NULL if any operand is NULL, in every dialect that has them.
_STRICT_OPERATORS = {
    *word_set("+ - * / div % power & | not = <> < <= > >= like ilike escape regexp collate interval . ->>"),
    *("not like", "not ilike", "similar to", "at time zone"),
}
_STRICT_FUNCTIONS = word_set(
    """abs ceil ceiling floor mod pow power round sign sqrt
    char_length charindex instr lcase left len length locate lower ltrim position regexp_contains regexp_like right
    rtrim starts_with startswith strpos substr substring trim ucase upper
    add_months date date_add date_diff date_format date_part date_sub date_trunc dateadd datediff datepart datetime_add
    datetime_diff datetime_sub datetime_trunc datetrunc day eomonth extract format_date last_day month parse_date
    quarter str_to_date strftime timestamp_add timestamp_diff timestamp_sub timestamp_trunc timestampadd timestampdiff
    to_char to_date to_timestamp year json_extract_scalar"""
)


class Rejection(NamedTuple):
    """WHERE cannot hold for a row in which `source` is padded with NULLs, because of `column`."""

    source: Source
    column: str
    location: Location
    # WHERE says so in so many words, with IS NOT NULL.
    is_deliberate: bool = False
    # Where the query provides for such a row all the same.
    expected_at: Location | None = None


def null_rejections(join: Join) -> list[Rejection]:
    """One for each optional side of an outer join whose unmatched rows WHERE discards."""
    block, where = join.block, join.block.query.where
    # ClickHouse pads with zeros and empty strings.
    if not where or block.statement.incomplete or block.binder.facts.dialect == "clickhouse":
        return []
    found = []
    for side in _optional_sides(join):
        if block.where_by_relation.keys().isdisjoint(side):
            continue
        padded = _Padded(block, side)
        # A predicate with Oracle's `(+)` is part of a join.
        filters = [part for part in where.conjuncts() if not any(ref.outer_mark for ref in part.columns())]
        if null := next(filter(None, (padded.prevents(True, part, block.index) for part in filters)), None):
            reference, bound = null
            location = block.binder.locate(reference.start, reference.end)
            explicit = _Padded(block, side, only_null_tests=True)
            is_deliberate = any(explicit.prevents(True, part, block.index) for part in filters)
            expecting = min(_expecting(join, bound), key=lambda each: each.start, default=None)
            expected_at = block.binder.locate(expecting.start, expecting.end) if expecting else None
            found.append(Rejection(block.source(bound.relation), bound.column, location, is_deliberate, expected_at))
    return found


def _optional_sides(join: Join) -> list[Collection[int]]:
    clause, words = join.clause, set(join.kind.split())
    if not words.isdisjoint(("SEMI", "ANTI")) or ("APPLY" in words and _always_has_a_row(join.target)):
        return []
    sides: list[Collection[int]] = []
    if not words.isdisjoint(("LEFT", "OUTER")):
        sides.append(range(clause.first, clause.last + 1))
    if "RIGHT" in words and join.style == "implicit":
        sides.append({key.left.source.index for key in join.keys if key.left.value.columns[0].outer_mark})
    elif not words.isdisjoint(("RIGHT", "FULL")):
        sides.append(range(clause.left, clause.first))
    return sides


def _always_has_a_row(source: Source) -> bool:
    """A subquery does if it aggregates with no GROUP BY, or only works out some values."""
    if source.relation.query == NO_QUERY:
        return False
    query = source.binder.queries[source.relation.query]
    return query.one_row and not (query.thinned or query.having) and bool(query.relations or not query.where)


def _expecting(join: Join, rejected: Bound) -> Iterator[ColumnRef]:
    """The columns of the rejected relation whose use provides for rows that have no match.

    One is counted or given a default in groups of the other relations' rows, where a total of none is the reason for an
    outer join. Or it is given a default or tested for NULL, which no matched row that passes WHERE has in it.
    """
    block, query, source = join.block, join.block.query, join.block.source(rejected.relation)

    def own(references: Iterable[ColumnRef]) -> dict[ColumnRef, str]:
        cells = ((each, cells_of(block, [block.binder.bind(block.index, each)])) for each in references)
        return {each: column for each, found in cells for at, column in found if at == source.index}

    if _drops_the_default(query):
        return
    defaulted = list(_arguments(query, _GIVE_A_DEFAULT))
    if query.group_by and not own(each for value in query.group_by for each in value.references):
        yield from own(each for first in (*_arguments(query, ("count",)), *defaulted) for each in first.columns)
    keys = {
        name.lower() for key in join.keys for each in key if each.source.index == source.index for name in each.columns
    }
    provided = own(column for each in (*defaulted, *_null_tested(query)) for column in _null_makers(each))
    for reference, column in provided.items():
        if column in (*keys, rejected.column.lower()) or _is_never_null(source, column):
            yield reference


def _is_never_null(source: Source, column: str) -> bool:
    """By its DDL, or as a count or a sum for each group, which is only missing where the group is."""
    if (table := source.definition) and (declared := table.columns.get(column)):
        return declared.nullable is False or column in map(str.lower, table.primary_key)
    value = output_value(output) if source.inner_query() and (output := source.inner_column(column)) else None
    return bool(value and value.expression.term.name in ("count", "sum"))


def _drops_the_default(query: Query) -> bool:
    """As `WHERE n > 0` does beside `COALESCE(n, 0)`. Rows that would get the default are then unwanted."""

    def spelled(operands: Iterable[Expression]) -> tuple[str, ...]:
        return tuple(str(each.term.column or each.term.text).lower() for each in operands)

    defaults = {
        spelled(first.parent.operands)
        for first in _arguments(query, _GIVE_A_DEFAULT)
        if first.parent and first.term.column
    }
    tests = (each for each in (query.where.conjuncts() if query.where else ()) if each.operator in ("<", ">", "<>"))
    return any(spelled(test.expression.operands) in defaults for test in tests)


def _null_tested(query: Query) -> Iterator[Expression]:
    tests = (test for condition in (query.where, query.having) if condition for test in condition.tests())
    yield from (test.left.expression for test in tests if test.operator == "is null" and test.left)
    for tested in _arguments(query, ("is", "is not")):
        if tested.parent and tested.parent.operands[-1].term.name == "null":
            yield tested


def _arguments(query: Query, names: tuple[str, ...]) -> Iterator[Expression]:
    """The first operand of each of a select list's calls and operators that has one of these names."""
    for terms in (output.value.terms for output in query.outputs):
        for at, term in enumerate(terms):
            if term.name in names and term.size > 1:
                yield Expression(terms, at).operands[0]


def _null_makers(top: Expression) -> list[ColumnRef]:
    """The columns whose NULL makes an expression NULL."""
    found, pending = [], [top]
    while pending:
        term = (expression := pending.pop()).term
        strict = _STRICT_OPERATORS if term.kind == TermKind.OPERATOR else _STRICT_FUNCTIONS
        if term.column:
            found.append(term.column)
        elif term.kind == TermKind.CAST or term.name in strict:
            pending += expression.operands[: 1 if term.kind == TermKind.CAST else None][::-1]
    return found


_Null = tuple[ColumnRef, Bound] | None


class _Padded:
    """Three-valued logic over a row in which every column of some relations is NULL."""

    def __init__(self, block: QueryBlock, relations: Collection[int], only_null_tests: bool = False) -> None:
        self._block, self._binder, self._relations = block, block.binder, relations
        self._only_null_tests = only_null_tests

    def prevents(self, outcome: bool, condition: Condition, query: int) -> _Null:
        """A NULL column that keeps a condition from ever having this outcome."""
        operator = condition.operator
        if operator == "not":
            return self.prevents(not outcome, condition.parts[0], query)
        if condition.parts:
            nulls = [self.prevents(outcome, part, query) for part in condition.parts]
            one_is_enough = (operator == "and") == outcome
            return next(filter(None, nulls), None) if one_is_enough or all(nulls) else None
        if self._only_null_tests and operator not in ("is null", "is not null"):
            return None
        left, right = (
            self._null_in(side.expression, query) if side else None for side in (condition.left, condition.right)
        )
        subqueries = condition.right.subqueries if condition.right else ()
        if operator in _COMPARISONS:
            # `x > ALL (no rows)` holds whatever x is.
            is_quantified = condition.right and condition.right.expression.is_operator("all", "any")
            return None if is_quantified else left or right
        if operator == "between":
            bounds = condition.right.expression.operands if condition.right and outcome else []
            return left or next(filter(None, (self._null_in(each, query) for each in bounds)), None)
        if operator == "in":
            return left if outcome or not subqueries else None
        if operator == "exists" and outcome:
            inner = self._binder.queries[subqueries[0]]
            is_plain = not (inner.one_row or inner.having)
            return self.prevents(True, inner.where, subqueries[0]) if inner.where and is_plain else None
        if operator == "is null":
            return None if outcome else left
        return left if outcome and operator in ("is not null", "is true", "is false") else None

    def _null_in(self, expression: Expression, query: int) -> _Null:
        for reference in _null_makers(expression):
            bound = self._binder.bind(query, reference)
            is_padded = (
                isinstance(bound, Bound) and bound.query == self._block.index and bound.relation in self._relations
            )
            if is_padded and isinstance(bound, Bound) and (reference.qualifier or self._owns(bound)):
                return reference, bound
        return None

    def _owns(self, bound: Bound) -> bool:
        """A bare name may be a variable or an alias, or the column that USING makes of both sides."""
        name = bound.column.lower()
        is_merged = any(j.style == "natural" or j.merges(name) for j in self._block.query.joins)
        return not is_merged and bool(self._block.source(bound.relation).has_column(name))
