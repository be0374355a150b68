"""Find which columns of a table a script tests, where it reads the table or further on."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from sqlguard.binding.bindings import Bound
from sqlguard.binding.outputs import Column, branch_columns, output_at, star_holders, tested_references
from sqlguard.joins.sources import Source
from sqlguard.model.facts import NO_QUERY, ColumnRef, WriteClause

if TYPE_CHECKING:
    from sqlguard.binding.resolver import Resolver

# Column names in lower case. None where text that cannot be seen may test any of them.
Tested = frozenset[str] | None
# When this many reads of a temp table all test a column, the rest are taken to.
_READERS_FOLLOWED = 32


class Filters:
    def __init__(self, resolver: Resolver) -> None:
        self._resolver, self._queries = resolver, resolver.queries

    def may_test(self, source: Source, column: str) -> bool:
        """Whether a predicate tests the column: here, inside the view that is read, or in every later use."""
        name = column.lower()
        if name in self._own_tests.get((source.query, source.index), ()):
            return True
        tested = self._tested(source)
        return tested is None or name in tested or _is_tested_inside(source, name)

    def _tested(self, source: Source) -> Tested:
        return self._resolver.memo.ask(None, self._tested_columns, source)

    def _tested_columns(self, source: Source) -> Tested:
        query = self._queries[source.query]
        own = self._own_tests.get((source.query, source.index), set())
        is_unseen = self._resolver.facts.statements[query.statement].incomplete
        if is_unseen or "" in own or any(join.style == "natural" for join in query.joins):
            return None
        removed: set[str] = set()
        kept: set[str] | None = None
        for reader, write, unions in self._readers_of(source.query):
            tested = self._tested(reader)
            if tested is None:
                return None
            outputs = [column for name in tested if (column := self._output_for(reader, write, name)) is not None]
            for union, branch in unions:
                outputs = [dict(branch_columns(self._resolver, union, column))[branch] for column in outputs]
            names = {name for each in outputs for at, name in self._behind(source.query, each) if at == source.index}
            operation = self._targets.get((reader.query, reader.index))
            if operation == "delete":
                removed |= names
            elif not operation and not (kept := names if kept is None else kept & names):
                break
        return frozenset(own | removed | (kept or set()))

    @cached_property
    def _own_tests(self) -> dict[tuple[int, int], set[str]]:
        """An empty name stands for a placeholder."""
        tests: dict[tuple[int, int], set[str]] = defaultdict(set)
        for index, query in enumerate(self._queries):
            for reference in tested_references(self._resolver, index):
                for place in self._holders(index, reference):
                    tests[place].add("" if reference.unknown else reference.name.lower())
            for join in query.joins:
                for at in range(join.left, join.last + 1) if join.using else ():
                    tests[index, at].update(map(str.lower, join.using))
        return tests

    def _holders(self, index: int, reference: ColumnRef) -> list[tuple[int, int]]:
        """The relations whose column a name may be. Where the DDL lacks the name, that is any of them."""
        bound = self._resolver.bind(index, reference)
        if isinstance(bound, Bound):
            return [bound[:2]]
        every = range(0 if bound.reason == "no-alias" else len(self._queries[index].relations))
        return [(index, at) for at in bound.candidates or every]

    def _behind(self, index: int, column: Column) -> list[tuple[int, str]]:
        output = output_at(self._resolver, index, column)
        if isinstance(output, str):
            return [(at, output.lower()) for at in star_holders(self._resolver, index, output)]
        found = (*output.columns, *output.steering) if output else ()
        return [(at, ref.name.lower()) for ref in found for query, at in self._holders(index, ref) if query == index]

    def _output_for(self, reader: Source, write: WriteClause | None, name: str) -> Column | None:
        if write and reader.table:
            return self._resolver.lineage.written_output(write, reader.table, name)
        return reader.inner_column(name)

    def _readers_of(self, index: int) -> Iterator[tuple[Source, WriteClause | None, list[tuple[int, int]]]]:
        """Each source that holds a query's rows, the write that put them there, and the unions on the way down."""
        unions: list[tuple[int, int]] = []
        while index in self._unions:
            unions.insert(0, (self._unions[index], index))
            index = self._unions[index]
        yield from ((reader, None, unions) for reader in self._readers.get(index, ()))
        for write in self._fills.get(index, ()):
            assert write.table
            readers = self._readers.get(write.table.key, [])
            first = bisect_right(readers, write.statement, key=self._statement_of)
            for reader in readers[first : first + _READERS_FOLLOWED]:
                fills = self._resolver.lineage.fills(write.table, self._statement_of(reader))
                if not fills or fills[0].statement > write.statement:
                    break
                yield reader, write, unions

    def _statement_of(self, source: Source) -> int:
        return self._queries[source.query].statement

    @cached_property
    def _unions(self) -> dict[int, int]:
        return {branch: index for index, query in enumerate(self._queries) for branch in query.branches}

    @cached_property
    def _targets(self) -> dict[tuple[int, int], str]:
        return {(write.query, write.relation): write.operation for write in self._resolver.facts.writes}

    @cached_property
    def _fills(self) -> dict[int, list[WriteClause]]:
        fills = defaultdict(list)
        for write in self._resolver.facts.writes:
            if write.table and write.table.temporary:
                fills[write.query].append(write)
        return fills

    @cached_property
    def _readers(self) -> dict[int | str, list[Source]]:
        """By a query's index, or a temp table's name."""
        readers: dict[int | str, list[Source]] = defaultdict(list)
        for index, query in enumerate(self._queries):
            for at, relation in enumerate(query.relations):
                if relation.query != NO_QUERY or (relation.table and relation.table.temporary):
                    key = relation.table.key if relation.table else relation.query
                    readers[key].append(Source(self._resolver, index, at))
        return readers


def _is_tested_inside(source: Source, column: str) -> bool:
    """Whether a view, or one under it, has a predicate on a column of this name."""
    view = source.definition
    if not view or view.kind != "view" or not view.source:
        return False
    resolver, index = view.source
    return resolver.memo.ask(False, _statement_tests, resolver, resolver.queries[index].statement, column)


def _statement_tests(resolver: Resolver, statement: int, column: str) -> bool:
    return resolver.facts.statements[statement].incomplete or any(
        any(reference.name.lower() == column for reference in tested_references(resolver, index))
        or any(_is_tested_inside(Source(resolver, index, at), column) for at in range(len(query.relations)))
        for index in resolver.queries_of(statement)
        for query in [resolver.queries[index]]
    )
