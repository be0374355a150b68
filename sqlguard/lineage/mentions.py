"""Find where scripts provably use a table or one of its columns, whether or not it still exists."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from sqlguard.binding.bindings import Bound
from sqlguard.binding.outputs import references
from sqlguard.catalogue.catalogue import is_same
from sqlguard.joins.sources import Source
from sqlguard.model.facts import NO_QUERY, ColumnRef
from sqlguard.model.findings import Location
from sqlguard.model.names import TableName

if TYPE_CHECKING:
    from sqlguard.binding.resolver import Resolver
    from sqlguard.project.project import Project

_USES_ROWS = ("insert", "update", "delete", "merge", "load", "truncate", "replace", "refresh")
_Span = tuple[int, int]


class Mentions:
    """`column` is in lower case, and empty for the table itself."""

    def __init__(self, project: Project, table: TableName, column: str) -> None:
        self._project, self._table, self._column = project, table, column

    def paths(self) -> Iterator[str]:
        """The scripts that name the table or, for a column, a view that passes it on with `*`."""
        project, pending = self._project, [self._table]
        seen: set[str] = set()
        while pending:
            table = pending.pop()
            for path in sorted({*project.readers_of(table), *project.writers_of(table)} - seen):
                seen.add(path)
                yield path
                if self._column and project.summaries[path].created:
                    resolver = project.resolver(path)
                    pending += [
                        resolver.place(made.table)
                        for made in resolver.facts.definitions
                        if made.kind == "view" and made.query != NO_QUERY and self._stars(resolver, made.query)
                    ]

    def first_in(self, resolver: Resolver, after: int) -> Location | None:
        return next(iter(self.all_in(resolver, after)), None)

    def all_in(self, resolver: Resolver, after: int) -> list[Location]:
        spans = self._column_spans(resolver) if self._column else self._table_spans(resolver)
        undo_start = resolver.facts.undo_start
        kept = {span for span in spans if span[0] >= after and not 0 <= undo_start < span[0]}
        return [resolver.locate(*span) for span in sorted(kept)]

    def _is_table(self, used: TableName | None) -> bool:
        """A name that may as well mean another schema's or database's table does not count."""
        table = self._table
        if not used or not is_same(used, table) or (used.known_database and not table.known_database):
            return False
        schemas = self._project.catalogue.schemas_of(TableName(table.name)).keys()
        is_placed = used.known_schema and table.known_schema
        return bool(is_placed) or len({*schemas, used.known_schema, table.known_schema} - {""}) < 2

    def _table_spans(self, resolver: Resolver) -> Iterator[_Span]:
        for relation in (*resolver.facts.bare_reads, *(r for query in resolver.queries for r in query.relations)):
            if relation.kind == "table" and relation.table and self._is_table(resolver.place(relation.table)):
                yield relation.start, relation.end
        yield from self._write_spans(resolver)

    def _write_spans(self, resolver: Resolver) -> Iterator[_Span]:
        for write in resolver.writes_to(self._table):
            is_named = not self._column or self._column in map(str.lower, write.clause.columns)
            if is_named and write.operation in _USES_ROWS and self._is_table(write.table):
                yield write.clause.start, write.clause.end

    def _column_spans(self, resolver: Resolver) -> Iterator[_Span]:
        yield from self._write_spans(resolver)
        named: dict[str, list[tuple[int, ColumnRef]]] = resolver.memo.ask({}, _references_by_name, resolver)
        for index, reference in named.get(self._column, ()):
            if self._means_column(resolver, index, reference):
                yield reference.start, reference.start + len(reference.name)
        for index, query in enumerate(resolver.queries):
            for join in query.joins:
                sides = range(join.left, join.first), range(join.first, join.last + 1)
                if self._column in map(str.lower, join.using) and any(
                    self._is_only_holder([Source(resolver, index, at) for at in side]) for side in sides
                ):
                    yield join.start, join.end

    def _means_column(self, resolver: Resolver, index: int, reference: ColumnRef) -> bool:
        if reference.qualifier:
            bound = resolver.bind(index, reference)
            return isinstance(bound, Bound) and self._holds(Source(resolver, bound.query, bound.relation))
        query = resolver.queries[index]
        statement = resolver.facts.statements[query.statement]
        is_alias = any(
            output.name.lower() == self._column
            and all(ref.name.lower() != self._column for ref in output.value.columns)
            for output in query.outputs
        )
        if is_alias or statement.has_variables or statement.incomplete:
            return False
        visible: list[Source] = []
        while index != NO_QUERY and not any(map(self._holds, visible)):
            visible += [Source(resolver, index, at) for at in range(len(resolver.queries[index].relations))]
            index = resolver.queries[index].outer
        return self._is_only_holder(visible)

    def _is_only_holder(self, sources: list[Source]) -> bool:
        others = [source for source in sources if not self._holds(source)]
        return len(others) < len(sources) and all(source.has_column(self._column) is False for source in others)

    def _holds(self, source: Source) -> bool:
        """Whether a source is the table, or gets the column from it through `*`."""
        relation = source.relation
        if relation.pivot_columns is not None or relation.column_aliases:
            return False
        if self._is_table(source.real_table):
            return True
        table = source.definition
        if table and self._column in table.columns:
            return False
        # A stored copy keeps the column.
        is_live = not source.table or source.table.temporary or (table and table.kind == "view")
        inner = source.inner_query() if is_live else None
        return inner is not None and self._stars(*inner)

    def _stars(self, resolver: Resolver, index: int) -> bool:
        return resolver.memo.ask(False, self._passes_on, resolver, index, self._table, self._column)

    def _passes_on(self, resolver: Resolver, index: int, _table: TableName, column: str) -> bool:
        query = resolver.queries[index]
        if query.branches:
            return self._stars(resolver, query.branches[0])
        starred = [resolver.starred(index, star) for star in resolver.stars(index, column)]
        if column in resolver.output_positions(index) or None in starred:
            return False
        return self._is_only_holder([Source(resolver, index, at) for relations in starred for at in relations or ()])


def _references_by_name(resolver: Resolver) -> dict[str, list[tuple[int, ColumnRef]]]:
    found = defaultdict(list)
    for index in range(len(resolver.queries)):
        for reference in references(resolver, index):
            found[reference.name.lower()].append((index, reference))
    return found
