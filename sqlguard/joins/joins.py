"""A join, with its keys oriented and traced."""

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from itertools import chain, islice, product
from typing import Literal

from msgspec.structs import replace

from sqlguard.binding.binder import Binder
from sqlguard.binding.bindings import Bound, Unbound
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
from sqlguard.joins.sources import Source
from sqlguard.lineage.origins import Origin
from sqlguard.model.findings import Doubt, Location
from sqlguard.model.queries import NO_QUERY, JoinClause, JoinStyle

# How a join's predicates tie its sides: by equality, by ranges alone, in some other way, not at all,
# by bare columns that nothing places, or in a way that cannot be seen.
Linkage = Literal["keys", "range", "other", "none", "unplaced", "unknown"]
# Servers allow about this many tables in one join.
_LATER_JOINS = 64
_MOST_PAIRS = 10_000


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
        return [(key, *pair) for key in self.keys for pair in _pairs(key.left.origins, key.right.origins)]

    @cached_property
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
        if self.compares_a_column_with_itself and not self.block.statement.incomplete:
            return "none"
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
        return "unplaced" if doubts else "none"

    @property
    def compares_a_column_with_itself(self) -> bool:
        """Whether such a test stands where ON should link the sides. A later join's link does not make up for it."""
        keys = (key for test in self.block.on(self.clause) for key in equated(self._binder, test))
        return self.equates_one_side and any(
            a.is_column and b.is_column and (a.source, a.columns[0].lower()) == (b.source, b.columns[0].lower())
            for a, b in keys
        )

    @property
    def placing_doubts(self) -> list[Doubt]:
        """The doubts about the DDL that says whose the bare columns of its tests are."""
        tests = (*self.block.on(self.clause), *self._where)
        if all(ref.qualifier for test in tests if test.left and test.right for ref, _ in (*test.left, *test.right)):
            return []
        tables = (source.definition for source in (*self.earlier, *self.joined))
        return [replace(doubt, at_most="note") for table in tables if table for doubt in table.doubts]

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
    def equates_one_side(self) -> bool:
        """Whether ON sets columns equal, but has no test of both sides: it was meant to link them."""
        on = self.block.on(self.clause)
        keys = (key for test in on for key in equated(self._binder, test))
        is_attempt = any(all(side.source.query == self.block.index for side in key) for key in keys)
        return is_attempt and not any(self._spans_both_sides(test.places()) or test.has_unbound() for test in on)

    @property
    def is_spelt_out(self) -> bool:
        """Whether its words ask for a product: CROSS JOIN, an ON that tests no column, or a side of constant rows."""
        if self.style == "on":
            tests_columns = any(test.left or test.right for test in self.block.on(self.clause))
            if not tests_columns:
                return True
        is_constant = any(all(each.is_constant for each in side) for side in (self.joined, self.earlier))
        return self.style == "cross" or (is_constant and not self.equates_one_side)

    @property
    def is_linked_later(self) -> bool:
        """Whether a later join links its table both to the target and to another, as a table of pairs is linked."""
        later = (other for other in self.block.query.joins if other.first > self.clause.last)
        for other in islice(later, _LATER_JOINS):
            tested = {at for test in self.block.on(other) for _, at in test.places() if at < other.first}
            if self.clause.first in tested and len(tested) > 1:
                return True
        return False

    @property
    def unlinked_target(self) -> Source | None:
        """The table that an UPDATE or DELETE changes, if it is on one side and no predicate ties it to any relation."""
        index, groups = self.block.index, self.block.connections(self.clause)
        at = self._binder.memo.keep(_write_targets, self._binder).get(index, -1)
        if not self.clause.left <= at <= self.clause.last:
            return None
        leaders = [groups.leader((index, each)) for each in range(len(self.block.query.relations))]
        return self.block.source(at) if leaders.count(leaders[at]) == 1 else None

    @property
    def has_one_row_side(self) -> bool:
        def is_single(source: Source) -> bool | None:
            fixed = (column for relation, column in self.block.fixed if relation == source.index)
            # What a write returns is mostly the one row that it has just made or changed.
            return source.is_unique_on(fixed) or source.is_returned

        return all(map(is_single, self.joined)) or all(map(is_single, self.earlier))

    @property
    def repeats_an_alias(self) -> bool:
        """Whether an earlier source has the target's alias, in a dialect that runs such a query."""
        alias = self.target.alias.lower() if self._binder.dialect.repeats_aliases else ""
        return bool(alias) and alias in (each.alias.lower() for each in self.earlier)

    @property
    def is_reconciliation(self) -> bool:
        """Whether the query is there to show how the two sides differ."""
        return JoinedSides(self.block, self.clause, self.keys).is_reconciliation


def _write_targets(binder: Binder) -> dict[int, int]:
    """Return the relation that each UPDATE or DELETE changes, by its query."""
    return {write.query: write.relation for write in binder.facts.writes if write.operation in ("update", "delete")}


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


def _pairs(lefts: Sequence[Origin], rights: Sequence[Origin]) -> Iterable[tuple[Origin, Origin]]:
    """Return all pairs. Between two wide unions, each column meets only one of each schema on the other side."""
    if len(lefts) * len(rights) <= _MOST_PAIRS:
        return product(lefts, rights)
    few = [{(each.table.database, each.table.schema): each for each in side}.values() for side in (lefts, rights)]
    return dict.fromkeys(chain(product(lefts, few[1]), product(few[0], rights)))
