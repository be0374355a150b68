"""An entry of a FROM clause, with what is known of its rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING

from msgspec import Struct

from sqlguard.binding.bindings import Bound
from sqlguard.catalogue.tables import Table
from sqlguard.lineage.origins import Origins
from sqlguard.model.facts import NO_QUERY, Condition, Form, Relation, Value, WriteClause
from sqlguard.model.findings import Location
from sqlguard.model.names import TableName

if TYPE_CHECKING:
    from sqlguard.binding.resolver import Resolver

_MAX_DEPTH = 50


class Source(Struct, frozen=True):
    resolver: Resolver
    query: int
    index: int

    @property
    def relation(self) -> Relation:
        return self.resolver.queries[self.query].relations[self.index]

    @property
    def table(self) -> TableName | None:
        """None for a CTE, subquery or function."""
        table = self.relation.table
        return table and self.resolver.place(table)

    @property
    def real_table(self) -> TableName | None:
        """The table, or the one that it is a synonym for."""
        table = self.table
        return table and self.resolver.real_name(table, self.resolver.queries[self.query].statement)

    @property
    def definition(self) -> Table | None:
        return self.resolver.table_of(self.query, self.relation)

    @property
    def name(self) -> str:
        return str(self.table or self.relation.name or "__subquery__")

    @property
    def alias(self) -> str:
        return self.relation.alias

    @property
    def label(self) -> str:
        """What to call it in a message."""
        return str(self.table or self.relation.name or self.alias or "a subquery")

    @property
    def is_cte(self) -> bool:
        return self.relation.kind == "cte"

    @property
    def is_function(self) -> bool:
        return self.relation.kind == "rows"

    @property
    def location(self) -> Location:
        return self.resolver.locate(self.relation.start, self.relation.end)

    @property
    def identity(self) -> str:
        """A name that does not change when a CTE or alias is renamed: the table's, or the first one inside."""
        source = self
        for _ in range(_MAX_DEPTH):
            inner = source.relation.query
            while inner != NO_QUERY and source.resolver.queries[inner].branches:
                inner = source.resolver.queries[inner].branches[0]
            if inner == NO_QUERY or not source.resolver.queries[inner].relations:
                break
            source = Source(source.resolver, inner, 0)
        return source.table.key if source.table else "(rows)"

    def origins(self, column: str) -> Origins:
        return self.resolver.lineage.of_column(self.query, self.index, column)

    def has_column(self, column: str) -> bool | None:
        return self.resolver.relation_has(self.query, self.index, column.lower())

    def inner_query(self) -> tuple[Resolver, int] | None:
        """The one query that makes all its rows: a CTE's, a view's or CREATE AS's, or a temp table's only fill."""
        relation, table = self.relation, self.table
        if relation.query != NO_QUERY:
            return self.resolver, relation.query
        if table and table.temporary:
            fill = self._only_fill(table)
            return (self.resolver, fill.query) if fill else None
        definition = self.definition
        return definition.source if definition else None

    def _only_fill(self, table: TableName) -> WriteClause | None:
        statement = self.resolver.queries[self.query].statement
        fills = list(islice((f for f in self.resolver.lineage.fills(table, statement) if f.operation != "update"), 2))
        return fills[0] if len(fills) == 1 and fills[0].table and fills[0].query != NO_QUERY else None

    def inner_column(self, column: str) -> str | int | None:
        """The name or position of the inner query's output that gives a column, if one does."""
        table, renamed = self.table, self.relation.column_aliases
        if table and table.temporary and not renamed:
            fill = self._only_fill(table)
            return self.resolver.lineage.written_output(fill, table, column) if fill else None
        if not renamed and (definition := self.definition):
            renamed = definition.source_names
        names = [name.lower() for name in renamed]
        return names.index(column.lower()) if column.lower() in names else None if names else column

    def is_rewritten(self, columns: Iterable[str]) -> bool:
        """Whether a table may have lost rows that its inner query made, or got other values in these columns."""
        table, project, names = self.table, self.resolver.project, set(map(str.lower, columns))
        if not table:
            return False
        is_shared = project and not table.temporary
        resolvers = map(project.resolver, project.writers_of(table)) if project and is_shared else [self.resolver]
        before = self.resolver.queries[self.query].statement
        return any(
            write.operation in ("delete", "merge")
            or (write.operation == "update" and not names.isdisjoint(map(str.lower, write.clause.columns)))
            for resolver in resolvers
            for write in resolver.writes_to(table)
            if is_shared or write.clause.statement < before
        )

    def is_unique_on(self, columns: Iterable[str], depth: int = 0) -> bool | None:
        """Whether no two rows agree on these columns; with none, whether there is at most one row.

        False only when known keys show that rows can agree. None when nothing shows either way.
        """
        wanted = {column.lower() for column in columns}
        if self.relation.one_row:
            return True
        if self.relation.pivot_columns is not None or depth > _MAX_DEPTH:
            return None
        definition = self.definition
        keys = definition.unique_keys if definition else []
        if any(key.column_set <= wanted for key in keys):
            return True
        if not (inner := self.inner_query()):
            return False if keys else None
        outputs = [self.inner_column(name) for name in wanted]
        wanted = {output for output in outputs if isinstance(output, str)}
        if positions := [output for output in outputs if isinstance(output, int)]:
            given = inner[0].output_names(inner[1]) or []
            wanted |= {given[position].lower() for position in positions if position < len(given)}
        return _query_is_unique_on(*inner, wanted, depth + 1)


def _query_is_unique_on(resolver: Resolver, index: int, wanted: set[str], depth: int) -> bool | None:
    query = resolver.queries[index]
    if query.one_row:
        return True
    if query.branches or query.thinned or resolver.facts.statements[query.statement].incomplete:
        return None

    def identity(value: Value) -> object:
        return value.form, [(ref.name.lower(), resolver.bind(index, ref)[:2]) for ref in value.columns]

    fixed = fixed_columns(resolver, index)
    given = [output.value for output in query.outputs if output.name.lower() in wanted]
    known = [identity(value) for value in given]
    grouping = (
        query.group_by if query.group_by is not None else [o.value for o in query.outputs] if query.distinct else None
    )
    if grouping is not None:
        aliases = {output.name.lower(): output.value for output in query.outputs}

        def is_given(value: Value) -> bool:
            if value.form == Form.CONSTANT or identity(value) in known:
                return True
            reference = value.columns[0] if value.form == Form.COLUMN else None
            bound = reference and resolver.bind(index, reference)
            if isinstance(bound, Bound) and (bound.relation, bound.column.lower()) in fixed:
                return True
            return bool(reference and not reference.qualifier and aliases.get(reference.name.lower()) in given)

        return True if all(map(is_given, grouping)) else None
    if len(query.relations) != 1:
        singles = (Source(resolver, index, at).is_unique_on((), depth + 8) for at in range(len(query.relations)))
        return all(singles) or None
    passed = {value.columns[0].name for value in given if value.form in (Form.COLUMN, Form.CAST)}
    passed |= {name for name in wanted if resolver.stars(index, name)} | {column for _, column in fixed}
    unique = Source(resolver, index, 0).is_unique_on(passed, depth)
    is_filtered = query.where or any(output.value.form == Form.WINDOW for output in query.outputs)
    return None if unique is False and is_filtered else unique


def equalities(condition: Condition | None) -> Iterator[tuple[Value, Value]]:
    """The two sides of each `=` that must hold."""
    for part in condition.conjuncts() if condition else ():
        if part.operator in ("=", "<=>") and part.left and part.right:
            yield part.left, part.right


def fixed_columns(resolver: Resolver, index: int) -> set[tuple[int, str]]:
    """The relations' columns that a query's WHERE and ON clauses set equal to one value."""
    query = resolver.queries[index]
    fixed = set()
    for condition in (query.where, *(join.condition for join in query.joins)):
        for sides in equalities(condition):
            for column, other in (sides, sides[::-1]):
                if len(column.columns) != 1:
                    continue
                bound = resolver.bind(index, column.columns[0])
                others = [resolver.bind(index, reference) for reference in other.columns]
                varies = any(
                    each.query == index if isinstance(each, Bound) else each.reason in ("ambiguous", "unplaced")
                    for each in others
                )
                if isinstance(bound, Bound) and bound.query == index and not varies:
                    fixed.add((bound.relation, bound.column.lower()))
    return fixed
