"""Trace a column through CTEs, subqueries, unions, temp tables and views to base tables."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from sqlguard.binding.bindings import Bound
from sqlguard.binding.outputs import Column, branch_columns, by_position, output_at, star_holders
from sqlguard.model.facts import NO_QUERY, Form, Value, WriteClause
from sqlguard.model.findings import Related
from sqlguard.model.names import UNSEEN, TableName

if TYPE_CHECKING:
    from sqlguard.binding.resolver import Resolver

_MAX_CHAIN = 8


class Origin(NamedTuple):
    """A base column that a value comes from."""

    table: TableName
    column: str
    # The first stored table or view on the way, and its column.
    surface: TableName
    surface_column: str
    # The value is unchanged, but for casts.
    exact: bool = True
    cast: bool = False
    # Rows were grouped, made distinct or thinned on the way.
    regrouped: bool = False
    via: tuple[Related, ...] = ()

    def __str__(self) -> str:
        return f"{self.table}.{self.column}"

    @property
    def identity(self) -> str:
        """How a baseline's subject names it."""
        return f"{self.surface.key}.{self.surface_column.lower()}"

    def through(self, hop: Related) -> Origin:
        return self._replace(via=(hop, *self.via[: _MAX_CHAIN - 1]))


Origins = tuple[Origin, ...]


def _distinct(origins: Iterable[Origin]) -> Origins:
    found: dict[tuple[str, str, str], Origin] = {}
    for origin in origins:
        found.setdefault((origin.surface.key, origin.table.key, origin.column.lower()), origin)
    return tuple(found.values())


class Lineage:
    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        self._queries = resolver.queries
        self._ask = resolver.memo.ask
        self._temporary: dict[tuple[str, int, str], Origins] = {}

    def of_column(self, query: int, index: int, column: str) -> Origins:
        relation = self._queries[query].relations[index]
        name = column.lower()
        if relation.pivot_columns and name in map(str.lower, relation.pivot_columns):
            return ()
        aliases = [alias.lower() for alias in relation.column_aliases]
        if relation.query != NO_QUERY:
            return self.of_output(relation.query, aliases.index(name) if name in aliases else column)
        if relation.table is None or relation.table.name == UNSEEN:
            return self._ask((), self._of_arguments, query, index) if relation.arguments else ()
        if name in aliases:
            names = (table := self._resolver.table_of(query, relation)) and table.column_names()
            if not names or aliases.index(name) >= len(names):
                return ()
            column = names[aliases.index(name)]
        return self.of_table(self._resolver.place(relation.table), column, self._queries[query].statement)

    def _of_arguments(self, query: int, index: int) -> Origins:
        """What UNNEST or `APPLY (VALUES ...)` makes comes from the columns that it is given."""
        relation = self._queries[query].relations[index]
        return (
            self.of_value(query, relation.arguments) if relation.arguments and len(relation.column_aliases) < 2 else ()
        )

    def of_table(self, name: TableName, column: str, statement: int, depth: int = 0) -> Origins:
        if name.temporary:
            return self._of_temporary(name, column, statement)
        itself = (Origin(name, column, name, column),)
        table = self._resolver.table(name, statement)
        if table and table.synonym_for and depth < _MAX_CHAIN:
            hop = Related(table.location, f"{table.name} is a synonym for {table.synonym_for}")
            return tuple(o.through(hop) for o in self.of_table(table.synonym_for, column, statement, depth + 1))
        if not table or table.kind != "view" or not table.source:
            return itself
        resolver, query = table.source
        renamed = [alias.lower() for alias in table.source_names]
        origins = resolver.lineage.of_output(
            query, renamed.index(column.lower()) if column.lower() in renamed else column
        )
        return tuple(
            origin._replace(surface=name, surface_column=column).through(
                Related(table.location, f"view {table.name} takes {column} from {origin.surface}")
            )
            for origin in origins
        ) or (itself[0]._replace(exact=False),)

    def of_value(self, query: int, value: Value) -> Origins:
        origins: list[Origin] = []
        for reference in value.columns:
            bound = self._resolver.bind(query, reference)
            if isinstance(bound, Bound):
                origins += () if reference.unknown else self.of_column(*bound)
            elif bound.reason == "no-column":
                # Some dialects let a select list use its own earlier aliases.
                position = self._resolver.output_positions(query).get(reference.name.lower())
                origins += () if position is None else self.of_output(query, position)
        for subquery in value.subqueries:
            origins += self.of_output(subquery, 0)
        return shaped(origins, value)

    def of_output(self, query: int, column: str | int) -> Origins:
        """The origins of a query's output, given by name or position."""
        return self._ask((), self._regrouped, query, column)

    def _regrouped(self, index: int, column: str | int) -> Origins:
        origins, query = self._of_output(index, column), self._queries[index]
        if query.group_by is not None or query.distinct or query.thinned:
            return tuple([origin._replace(regrouped=True) for origin in origins])
        return origins

    def _of_output(self, index: int, column: str | int) -> Origins:
        resolver = self._resolver
        if self._queries[index].branches:
            return _distinct([o for branch in branch_columns(resolver, index, column) for o in self.of_output(*branch)])
        output = output_at(resolver, index, column)
        if isinstance(output, str):
            holders = star_holders(resolver, index, output)
            return self.of_column(index, holders[0], output) if len(holders) == 1 else ()
        return self.of_value(index, output) if output else ()

    @cached_property
    def _temporary_writes(self) -> dict[str, list[WriteClause]]:
        writes = defaultdict(list)
        for write in self._resolver.facts.writes:
            table = self._resolver.facts.target_of(write)
            if table and table.temporary and write.operation not in ("alter", "delete"):
                writes[table.name.lower()].append(write)
        return writes

    def fills(self, name: TableName, statement: int) -> list[WriteClause]:
        """The writes that put into a temp table what a statement finds there."""
        writes = self._temporary_writes.get(name.name.lower(), [])
        stop = bisect_left(writes, statement, key=lambda write: write.statement)
        return writes[self._first_fills[name.name.lower()][stop] : stop] if writes else []

    @cached_property
    def _first_fills(self) -> dict[str, list[int]]:
        """For each temp table and each count of its writes, the first of them whose rows are still there."""
        firsts = {name: [0] for name in self._temporary_writes}
        for name, writes in self._temporary_writes.items():
            for at, write in enumerate(writes):
                empties = write.operation in ("drop", "truncate", "create")
                remakes = write.operation == "create-as" or (write.operation == "replace" and not write.actions)
                firsts[name].append(at + 1 if empties else at if remakes else firsts[name][-1])
        return firsts

    def _of_temporary(self, name: TableName, column: str, statement: int) -> Origins:
        writes = self._temporary_writes.get(name.name.lower(), [])
        key = name.key, bisect_left(writes, statement, key=lambda write: write.statement), column.lower()
        if key not in self._temporary:
            self._temporary[key] = ()
            self._temporary[key] = _distinct(
                [
                    origin.through(
                        Related(
                            self._resolver.locate(write.start, write.end),
                            f"{name} takes {column} from {origin.surface}",
                        )
                    )
                    for write in self.fills(name, statement)
                    for origin in self.of_written(write, name, column)
                ]
            )
        return self._temporary[key]

    def of_written(self, write: WriteClause, target: TableName, column: str) -> Origins:
        """The origins of what a write puts in one column."""
        if write.query == NO_QUERY:
            return ()
        name = column.lower()
        if write.table is None:
            outputs = self._queries[write.query].outputs
            return _distinct(
                o for out in outputs if out.name.lower() == name for o in self.of_value(write.query, out.value)
            )
        output = self.written_output(write, target, column)
        return () if output is None else self.of_output(write.query, output)

    def written_output(self, write: WriteClause, target: TableName, column: str) -> Column | None:
        """The output of an INSERT's or CREATE AS's query that fills one column, if any does."""
        name, listed = column.lower(), [each.lower() for each in write.columns or self._implied_columns(write, target)]
        if not listed:
            return column
        return by_position(self._resolver, write.query, listed.index(name), column) if name in listed else None

    def _implied_columns(self, write: WriteClause, target: TableName) -> Iterable[str]:
        if write.operation != "insert":
            made = self._resolver.table(target, write.statement + 1)
            return made.source_names if made else ()
        table = self._resolver.table(target, write.statement)
        names = (table and table.column_names()) or []
        given = self._resolver.output_names(write.query)
        # An INSERT leaves out the identity column, which comes first.
        return names[1:] if given and len(names) == len(given) + 1 and self._resolver.facts.dialect == "tsql" else names


def shaped(origins: Iterable[Origin], value: Value) -> Origins:
    """Origins as they are after the expression that holds their columns."""
    if value.form == Form.CAST:
        origins = (origin._replace(cast=True) for origin in origins)
    elif value.form != Form.COLUMN:
        origins = (origin._replace(exact=False) for origin in origins)
    return _distinct(origins)
