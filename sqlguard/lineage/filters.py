"""Find which columns of a table a script tests, where it reads the table or further on."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from sqlguard.binding.binder import Binder
from sqlguard.binding.bindings import Alias, Bound, Place, Unbound
from sqlguard.binding.references import tested_references
from sqlguard.lineage.nodes import Certainty, Edge, Node, OfQuery, OfRelation, Wanted
from sqlguard.lineage.step import step, written
from sqlguard.lineage.writes import Write, writes_before, writes_of, writes_to
from sqlguard.model.expressions import ColumnRef
from sqlguard.model.queries import NO_QUERY

# Column names in lower case. None where text that cannot be seen may test any of them.
Tested = frozenset[str] | None
# When this many reads of a temp table all test a column, the rest are taken to.
_READERS_FOLLOWED = 32


class Filters:
    def __init__(self, binder: Binder) -> None:
        self._binder, self._queries = binder, binder.queries

    def may_test(self, place: Place, column: str) -> bool:
        """Whether a predicate tests a relation's column: here, inside the view that is read, or in every later use."""
        name = column.lower()
        if name in self._own_tests.get(place, ()):
            return True
        tested = self._tested(place)
        return tested is None or name in tested or _is_tested_inside(self._binder, place, name)

    def _tested(self, place: Place) -> Tested:
        return self._binder.memo.ask(None, self._tested_columns, place)

    def _tested_columns(self, place: Place) -> Tested:
        binder, query = self._binder, self._queries[place[0]]
        own = self._own_tests.get(place, set())
        if (
            binder.facts.statements[query.statement].incomplete
            or "" in own
            or any(j.style == "natural" for j in query.joins)
        ):
            return None
        removed: set[str] = set()
        kept: set[str] | None = None
        for reader, write in self._readers_of(place[0]):
            tested = self._tested(reader)
            if tested is None:
                return None
            names: set[str] = set()
            for name in tested:
                names |= binder.memo.ask({}, self._behind, reader, write, name).get(place, set())
            operation = self._targets.get(reader)
            if operation == "delete":
                removed |= names
            elif not operation and not (kept := names if kept is None else kept & names):
                break
        return frozenset(own | removed | (kept or set()))

    def _behind(self, reader: Place, write: int | None, name: str) -> dict[Place, set[str]]:
        """Return the columns that make one of a reader's, in the queries that feed it or the write at this index."""
        binder = self._binder
        edges: list[Edge] = step(OfRelation(binder, Wanted(name), *reader))
        if write is not None:
            edges = written(writes_of(binder)[write], Wanted(name))
        found: dict[Place, set[str]] = defaultdict(set)
        seen: set[Node] = set()
        while edges:
            node, _, certainty, *_ = edges.pop()
            if certainty == Certainty.ASSUMED or node in seen:
                continue
            seen.add(node)
            if isinstance(node, OfRelation):
                found[node.query, node.relation].add(str(node.wanted.column).lower())
            elif isinstance(node, OfQuery):
                edges += step(node)
        return found

    @cached_property
    def _own_tests(self) -> dict[Place, set[str]]:
        """An empty name stands for a placeholder."""
        tests: dict[Place, set[str]] = defaultdict(set)
        for index, query in enumerate(self._queries):
            for reference in tested_references(query):
                for place in self._holders(index, reference):
                    tests[place].add("" if reference.unknown else reference.name.lower())
            for join in query.joins:
                for at in range(join.left, join.last + 1) if join.using else ():
                    tests[index, at].update(each.name.lower() for each in join.using)
        return tests

    def _holders(self, index: int, reference: ColumnRef) -> tuple[Place, ...]:
        """Return the relations whose column a name may be. Where the DDL lacks the name, that is any of them."""
        bound = self._binder.bind(index, reference)
        if isinstance(bound, Bound):
            return (bound[:2],)
        if bound.candidates or not (isinstance(bound, Alias) or bound == Unbound("unknown")):
            return bound.candidates
        return tuple((index, at) for at in range(len(self._queries[index].relations)))

    def _readers_of(self, index: int) -> Iterator[tuple[Place, int | None]]:
        """Yield each relation that holds a query's rows, and the index of the write that put them in its temp table."""
        while index in self._unions:
            index = self._unions[index]
        yield from ((reader, None) for reader in self._readers.get(index, ()))
        for at, write in self._fills.get(index, ()):
            readers = self._readers.get(write.table.key, [])
            first = bisect_right(readers, write.clause.statement, key=self._statement_of)
            own = writes_to(self._binder, write.table)
            later = writes_before(self._binder, write.table, write.clause.statement + 1)
            for reader in readers[first : first + _READERS_FOLLOWED]:
                stop = writes_before(self._binder, write.table, self._statement_of(reader))
                if any(own[each].empties for each in range(later, stop)):
                    break
                later = stop
                yield reader, at

    def _statement_of(self, place: Place) -> int:
        return self._queries[place[0]].statement

    @cached_property
    def _unions(self) -> dict[int, int]:
        return {branch: index for index, query in enumerate(self._queries) for branch in query.branches}

    @cached_property
    def _targets(self) -> dict[Place, str]:
        return {(write.query, write.relation): write.operation for write in self._binder.facts.writes}

    @cached_property
    def _fills(self) -> dict[int, list[tuple[int, Write]]]:
        fills = defaultdict(list)
        for at, write in enumerate(writes_of(self._binder)):
            if write.clause.table and write.table.temporary:
                fills[write.clause.query].append((at, write))
        return fills

    @cached_property
    def _readers(self) -> dict[int | str, list[Place]]:
        """By a query's index, or a temp table's name."""
        readers: dict[int | str, list[Place]] = defaultdict(list)
        for index, query in enumerate(self._queries):
            for at, relation in enumerate(query.relations):
                if relation.query != NO_QUERY or (
                    relation.kind == "table" and relation.table and relation.table.temporary
                ):
                    readers[relation.table.key if relation.table else relation.query].append((index, at))
        return readers


def _is_tested_inside(binder: Binder, place: Place, column: str) -> bool:
    """Whether a view, or one under it, has a predicate on a column of this name."""
    view = binder.table_of(*place)
    if not view or view.kind != "view" or not view.source:
        return False
    inner = binder.of(view.source.file)
    return inner.memo.ask(False, _statement_tests, inner, inner.queries[view.source.query].statement, column)


def _statement_tests(binder: Binder, statement: int, column: str) -> bool:
    return binder.facts.statements[statement].incomplete or any(
        any(reference.name.lower() == column for reference in tested_references(query))
        or any(_is_tested_inside(binder, (index, at), column) for at in range(len(query.relations)))
        for index in binder.file.queries_of(statement)
        for query in [binder.queries[index]]
    )
