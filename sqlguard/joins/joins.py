"""A join, with its keys oriented and traced."""

from collections.abc import Hashable
from functools import cached_property
from itertools import islice
from typing import Literal

from sqlguard.binding.binder import Binder
from sqlguard.binding.bindings import Bound, Unbound
from sqlguard.catalogue.places import is_system
from sqlguard.joins.bad_columns import BadColumn, bad_columns
from sqlguard.joins.blocks import Groups, QueryBlock
from sqlguard.joins.links import (
    EQUALS,
    RANGES,
    Key,
    Operand,
    Test,
    bound_tests,
    equated,
    nested_queries,
)
from sqlguard.joins.reconciliation import JoinedSides
from sqlguard.joins.sources import Source, fixed_columns
from sqlguard.lineage.origins import Origin
from sqlguard.model.findings import Location
from sqlguard.model.queries import NO_QUERY, JoinClause, JoinStyle

# How a join's predicates tie its sides: by equality, by ranges alone, in some other way, not at all,
# by bare columns that nothing places, or in a way that cannot be seen.
Linkage = Literal["keys", "range", "other", "none", "unplaced", "unknown"]
# Servers allow about this many tables in one join.
_LATER_JOINS = 64


class Join:
    def __init__(self, block: QueryBlock, clause: JoinClause) -> None:
        self.block, self.clause = block, clause
        self._binder = block.binder

    @property
    def kind(self) -> str:
        """Such as `LEFT JOIN`, `FULL OUTER JOIN`, `CROSS APPLY` or `SEMI JOIN`."""
        return self.clause.kind

    @property
    def style(self) -> JoinStyle:
        return self.clause.style

    @property
    def condition(self) -> str:
        """The ON or USING clause as written. It may hold literals, so keep it out of findings."""
        return self.clause.text

    @property
    def location(self) -> Location:
        return self._binder.locate(self.clause.start, self.clause.end)

    @property
    def target(self) -> Source:
        return self.block.source(self.clause.first)

    @property
    def joined(self) -> list[Source]:
        """The target, and the rest of its bracketed group."""
        return [self.block.source(at) for at in range(self.clause.first, self.clause.last + 1)]

    @property
    def earlier(self) -> list[Source]:
        return [self.block.source(at) for at in range(self.clause.left, self.clause.first)]

    @property
    def source(self) -> Source:
        """The earlier source that the first key comes from, or else the first in the FROM clause."""
        return self.keys[0].left.source if self.keys else self.block.source(min(self.clause.left, self.clause.first))

    @cached_property
    def keys(self) -> list[Key]:
        """The equalities that make the join: those in ON or USING, or else those in WHERE or in a later ON."""
        clause = self.clause
        keys = self.block.using_keys(clause) or self._keys_in(self.block.on(clause))
        if clause.style == "lateral" and self.target.relation.query != NO_QUERY:
            keys = keys + correlations(self.block, self.target.relation.query)
        keys = keys or self._keys_in(self._where)
        if not keys and not clause.condition:
            later = (other for other in self.block.query.joins if other.first > clause.last)
            keys = self._keys_in([test for other in islice(later, _LATER_JOINS) for test in self.block.on(other)])
        return keys

    @property
    def _where(self) -> list[Test]:
        return [test for source in self.joined for test in self.block.where_by_relation.get(source.index, ())]

    def _keys_in(self, tests: list[Test]) -> list[Key]:
        index, first, last = self.block.index, self.clause.first, self.clause.last
        return [
            key
            for test in tests
            for key in equated(self._binder, test)
            if key.right.source.query == key.left.source.query == index
            and key.left.source.index < first <= key.right.source.index <= last
        ]

    @cached_property
    def traced_keys(self) -> list[tuple[Key, Origin, Origin]]:
        """Each key with each pair of base columns that it compares."""
        return [
            (key, left, right)
            for key in self.keys
            for rights in [key.right.origins]
            for left in key.left.origins
            for right in rights
        ]

    @property
    def required_keys(self) -> list[Key]:
        """The keys that lie under no OR or NOT."""
        tests = (*self.block.on(self.clause), *self._where)
        optional = {
            id(side) for test in tests if not test.required for side in (test.condition.left, test.condition.right)
        }
        return [key for key in self.keys if id(key.left.value) not in optional]

    @property
    def subject(self) -> str:
        """The tables and keys, spelled the same however the SQL is laid out or aliased."""

        def side(operand: Operand) -> str:
            traced = sorted({o.identity for o in operand.origins})
            return traced[0] if traced else f"{operand.source.identity}.{operand.columns[0].lower()}"

        pairs = sorted({" = ".join(sorted(map(side, key))) for key in self.keys})
        return ", ".join(pairs) or " with ".join(sorted((self.source.identity, self.target.identity)))

    def holds_equal(self, left: Origin, right: Origin, or_fixed: bool = False) -> bool:
        """Whether the query sets two base columns equal, directly or through others (or fixes either)."""
        groups, fixed = self._equal_columns
        leaders = [groups.leader((origin.table.key, origin.column.lower())) for origin in (left, right)]
        return leaders[0] == leaders[1] or (or_fixed and any(groups.leader(end) in leaders for end in fixed))

    @cached_property
    def _equal_columns(self) -> tuple[Groups, list[tuple[str, str]]]:
        groups, fixed = Groups(), []
        pending, seen = [self.block], set()
        while pending:
            block = pending.pop()
            for key in block.all_keys:
                ends: list[Hashable] = [(operand.source, operand.columns[0].lower()) for operand in key]
                ends += [(o.table.key, o.column.lower()) for operand in key for o in operand.origins]
                for end in ends[1:]:
                    groups.tie(ends[0], end)
            for relation, column in block.fixed:
                fixed += [(o.table.key, o.column.lower()) for o in block.source(relation).origins(column)]
            inners = [block.source(at).inner_query() for at in range(len(block.query.relations))]
            for inner in [*inners, *((block.binder, branch) for branch in block.query.branches)]:
                if inner and inner not in seen:
                    seen.add(inner)
                    pending.append(QueryBlock(*inner))
        return groups, fixed

    @cached_property
    def bad_columns(self) -> list[BadColumn]:
        """What is provably wrong with the names in the join's condition."""
        tests = self.block.on(self.clause)
        if self.style == "implicit":
            tests = [test for test in self._where if test.left and test.right and self._is_mine(test)]
        return bad_columns(self.block, tests, self.clause, bool(self.keys))

    def _is_mine(self, test: Test) -> bool:
        return max(relation for query, relation in test.places() if query == self.block.index) <= self.clause.last

    @cached_property
    def linkage(self) -> Linkage:
        if self.keys:
            return "keys"
        on = self.block.on(self.clause)
        linking = [test for test in (*on, *self._where) if self._spans_both_sides(test.places())]
        doubts = {
            bound.reason if isinstance(bound, Unbound) and not reference.unknown else "unknown"
            for test in (*filter(self._may_link, on), *self.block.unbound_links)
            for reference, bound in (*test.left, *test.right)
            if not isinstance(bound, Bound)
        }
        if self.block.statement.incomplete or doubts - {"unplaced"} or any(map(self.block.may_use_alias, on)):
            return "unknown"
        if any(clause == "connect by" for clause, _ in self.block.query.clauses) and self.style == "implicit":
            return "other"
        if linking:
            return (
                "range" if not doubts and all(map(self._is_range, linking)) and not self._has_other_key() else "other"
            )
        groups, index = self.block.connections(self.clause), self.block.index
        earlier = {groups.leader((index, at)) for at in range(self.clause.first)}
        if any(groups.leader((index, source.index)) in earlier for source in self.joined):
            return "other"
        # In `b.id = parent_id`, the bare column can only be on the other side, in one table or another.
        is_half_placed = any(
            test.left and test.right and test.has_unbound() for test in (*on, *self._where) if test.places()
        )
        if is_half_placed:
            return "other"
        return "unplaced" if doubts or any(map(self._is_placed_by_elimination, on)) else "none"

    def _is_placed_by_elimination(self, test: Test) -> bool:
        """Whether it compares a bare column that is one table's only because another file's DDL lacks it."""
        tables = (source.definition for source in (*self.earlier, *self.joined))
        if not (test.left and test.right and any(each and each.location.path != self._binder.path for each in tables)):
            return False
        return any(
            isinstance(bound, Bound)
            and not reference.qualifier
            and self._binder.relation_has(bound.query, bound.relation, bound.column.lower()) is None
            for reference, bound in (*test.left, *test.right)
        )

    @staticmethod
    def _may_link(test: Test) -> bool:
        references = [*test.left, *test.right]
        return len(references) > 1 or any(reference.unknown for reference, _ in references)

    def _spans_both_sides(self, places: set[tuple[int, int]]) -> bool:
        relations = [relation for query, relation in places if query == self.block.index]
        return any(at < self.clause.first for at in relations) and any(
            self.clause.first <= at <= self.clause.last for at in relations
        )

    @staticmethod
    def _is_range(test: Test) -> bool:
        """`CHARINDEX(a.code, b.codes) > 0` is a search, not a range."""
        return test.condition.operator in RANGES and bool(test.left and test.right)

    def _has_other_key(self) -> bool:
        """Whether an equality ties the target to an enclosing query or, after a comma, to a later relation."""
        return any(
            key.left.source == self.target != key.right.source
            for key in self.block.all_keys
            if key.right.source.query != self.block.index or self.style == "implicit"
        )

    @property
    def has_range(self) -> bool:
        """Whether a range links the sides as well as any keys, as in a time window."""
        return any(self._is_range(test) for test in self.block.on(self.clause) if len(test.places()) > 1)

    @property
    def fixed_columns(self) -> set[str]:
        """The target's columns that are set equal to one value, in lower case."""
        return {column for relation, column in self.block.fixed if relation == self.clause.first}

    @property
    def is_pinned(self) -> bool:
        """Whether one side is narrowed to fixed values, and ON does not try to compare columns."""
        on = self.block.on(self.clause)
        pinned = {relation for relation, _ in self.block.fixed}
        # ON may also narrow what it joins by LIKE, IN or a range.
        pinned |= {
            at for test in on for _, at in test.places() if at >= self.clause.first and not (test.left and test.right)
        }
        # A subquery or CTE may narrow itself.
        sources = (each for each in (*self.joined, *self.earlier) if each.relation.query != NO_QUERY)
        pinned |= {each.index for each in sources if _looks_up_a_value(self._binder, each.relation.query)}
        is_narrowed = any(all(source.index in pinned for source in side) for side in (self.joined, self.earlier))
        return is_narrowed and not any(map(self._equates_own_columns, on))

    def _equates_own_columns(self, test: Test) -> bool:
        return any(all(side.source.query == self.block.index for side in key) for key in equated(self._binder, test))

    @property
    def has_one_row_side(self) -> bool:
        def is_single(source: Source) -> bool | None:
            fixed = (column for relation, column in self.block.fixed if relation == source.index)
            # What a write returns is mostly the one row that it has just made or changed.
            return source.is_unique_on(fixed) or source.is_returned

        return all(map(is_single, self.joined)) or all(map(is_single, self.earlier))

    @property
    def makes_a_tally(self) -> bool:
        """Whether it is a comma join that is there for its number of rows, as in `FROM digits a, digits b`."""
        if self.style != "implicit":
            return False
        sources, query = (self.target, *self.earlier), self.block.query
        is_repeated = len({each.name for each in sources}) == 1 or all(e.table and is_system(e.table) for e in sources)
        takes_columns = query.where or any(each.value.columns or each.star for each in query.outputs)
        return self.target.is_constant or (is_repeated and not takes_columns)

    @property
    def repeats_an_alias(self) -> bool:
        """Whether an earlier source has the target's alias, in a dialect that runs such a query."""
        alias = self.target.alias.lower() if self._binder.dialect.repeats_aliases else ""
        return bool(alias) and alias in (each.alias.lower() for each in self.earlier)

    @property
    def is_reconciliation(self) -> bool:
        """Whether the query is there to show how the two sides differ."""
        return JoinedSides(self.block, self.clause, self.keys).is_reconciliation


def _looks_up_a_value(binder: Binder, index: int) -> bool:
    query = binder.queries[index]
    is_one_value = len(query.relations) == len(query.outputs) == 1 and not query.outputs[0].star
    return is_one_value and bool(fixed_columns(binder, index))


def correlations(block: QueryBlock, subquery: int) -> list[Key]:
    """The equalities that tie a subquery's sources to those of the queries around it."""
    binder = block.binder
    return [
        key
        for inner in nested_queries(binder, subquery)
        for query in [binder.queries[inner]]
        for condition in (query.where, *(join.condition for join in query.joins))
        for test in bound_tests(binder, inner, condition)
        if test.condition.operator in EQUALS
        for key in equated(binder, test)
        if key.left.source.query < subquery and key.right.source.query == inner
    ]
