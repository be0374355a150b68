"""What one query's predicates say about its relations, taken together."""

from collections import defaultdict
from collections.abc import Hashable
from functools import cached_property

from sqlguard.binding.binder import Binder
from sqlguard.binding.bindings import Binding, Bound
from sqlguard.joins.links import Key, Test, bound_tests, equated, nested_queries, plain_operand
from sqlguard.joins.sources import Source, fixed_columns
from sqlguard.model.queries import NO_QUERY, JoinClause, Relation


class Groups:
    """Things that have been tied together, directly or through others."""

    def __init__(self) -> None:
        self._parents: dict[Hashable, Hashable] = {}

    def leader(self, item: Hashable) -> Hashable:
        parents = self._parents
        while (parent := parents.get(item, item)) != item:
            parents[item] = parents.get(parent, parent)
            item = parents[item]
        return item

    def tie(self, one: Hashable, other: Hashable) -> None:
        self._parents[self.leader(one)] = self.leader(other)


class QueryBlock:
    """One SELECT, UPDATE or the like, with the columns in its predicates bound."""

    def __init__(self, binder: Binder, index: int) -> None:
        self.binder, self.index = binder, index
        self.query = binder.queries[index]
        self.statement = binder.facts.statements[self.query.statement]
        self._on: dict[int, list[Test]] = {}

    @property
    def place(self) -> tuple[Binder, int]:
        return self.binder, self.index

    def source(self, relation: int) -> Source:
        return Source(self.binder, self.index, relation)

    @property
    def is_derived(self) -> bool:
        """Whether its rows feed another query's FROM, or a write."""
        return self.index in self.binder.memo.keep(_derived_queries, self.binder)

    def takes_values_from(self, sources: list[Source]) -> bool:
        """Whether its select list or SET list may use a column of one of some relations."""
        places = {(each.query, each.index) for each in sources}
        bindings = (self.binder.bind(self.index, ref) for each in self.query.outputs for ref in each.value.references)
        is_used = any(not isinstance(bound, Bound) or (bound.query, bound.relation) in places for bound in bindings)
        return is_used or any(each.value.subqueries for each in self.query.outputs)

    @cached_property
    def where(self) -> list[Test]:
        return bound_tests(self.binder, self.index, self.query.where)

    @cached_property
    def where_by_relation(self) -> dict[int, list[Test]]:
        tests = defaultdict(list)
        for test in self.where:
            for query, relation in test.places():
                if query == self.index:
                    tests[relation].append(test)
        return tests

    @cached_property
    def unbound_links(self) -> list[Test]:
        """WHERE's comparisons of a column with another, where one of them cannot be bound."""
        return [test for test in self.where if test.left and test.right and test.has_unbound()]

    def on(self, clause: JoinClause) -> list[Test]:
        if id(clause) not in self._on:
            visible = range(clause.left, clause.last + 1)
            self._on[id(clause)] = bound_tests(self.binder, self.index, clause.condition, visible)
        return self._on[id(clause)]

    def may_use_alias(self, test: Test) -> bool:
        """Whether a comparison of columns has a bare name that may stand for an item of the select list."""
        if not (test.left and test.right and self.binder.dialect.aliases_in_on):
            return False
        positions = self.binder.output_positions(self.index)
        for reference, bound in (*test.left, *test.right):
            name = reference.name.lower()
            if reference.qualifier or name not in positions:
                continue
            is_column = isinstance(bound, Bound) and self.binder.relation_has(bound.query, bound.relation, name)
            made_of = self.query.outputs[positions[name]].value.columns
            if not is_column and any(column.name.lower() != name for column in made_of):
                return True
        return False

    def using_keys(self, clause: JoinClause) -> list[Key]:
        pairs = (self.binder.using(self.index, clause, named.name) for named in clause.using)
        return [
            Key(*(plain_operand(self.source(each.relation), each.column) for each in pair)) for pair in pairs if pair
        ]

    @cached_property
    def fixed(self) -> set[tuple[int, str]]:
        return fixed_columns(self.binder, self.index)

    @cached_property
    def all_keys(self) -> list[Key]:
        """Every equality between columns, from WHERE and from all joins."""
        tests = [*self.where, *(test for clause in self.query.joins for test in self.on(clause))]
        keys = [key for test in tests for key in equated(self.binder, test)]
        return keys + [key for clause in self.query.joins for key in self.using_keys(clause)]

    def connections(self, clause: JoinClause) -> Groups:
        """The relations that predicates tie together, as they bear on one join.

        A later outer join filters nothing, so it ties nothing. Two relations that are each tied to
        the same enclosing query count as tied.
        """
        return self._inner_connections if clause.kind.startswith("INNER") else self._connect(clause)

    @cached_property
    def _inner_connections(self) -> Groups:
        return self._connect(None)

    def _connect(self, also: JoinClause | None) -> Groups:
        groups = Groups()
        tests = list(self.where)
        for clause in self.query.joins:
            joined = (self.index, clause.first)
            if clause.kind.startswith(("INNER", "MERGE")) or clause is also:
                tests += self.on(clause)
            elif earlier := sorted(p for test in self.on(clause) for p in test.places() if p < joined):
                groups.tie(joined, earlier[-1])
            for key in self.using_keys(clause):
                groups.tie(joined, (self.index, key.left.source.index))
        laterals = {clause.first for clause in self.query.joins if clause.style == "lateral"}
        for at, relation in enumerate(self.query.relations):
            inputs = self._inputs(relation) if relation.arguments or at in laterals else []
            used = [bound[:2] for bound in inputs if isinstance(bound, Bound) and bound.query <= self.index]
            # What a lateral relation takes from is likeliest to stand just before it.
            if at in laterals and (not used or not all(isinstance(bound, Bound) for bound in inputs)):
                used.append((self.index, at - 1))
            for each in used:
                groups.tie((self.index, at), each)
        for test in tests:
            places = [place if place[0] == self.index else "outer" for place in test.places()]
            for place in places[1:]:
                groups.tie(places[0], place)
        return groups

    def _inputs(self, relation: Relation) -> list[Binding]:
        """The columns in a function's arguments, or anywhere in a subquery."""
        binder = self.binder
        found = [binder.bind(self.index, each) for argument in relation.arguments for each in argument.references]
        if relation.kind == "subquery":
            inners = nested_queries(binder, relation.query)
            found += [binder.bind(inner, each) for inner in inners for each in binder.references(inner)]
        return found


def _derived_queries(binder: Binder) -> set[int]:
    inner = {relation.query for query in binder.queries for relation in query.relations}
    inner = inner.union(write.query for write in binder.facts.writes if write.table) - {NO_QUERY}
    return inner.union(*(binder.queries[index].branches for index in inner))
