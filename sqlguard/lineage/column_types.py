"""Find the declared type of a column, wherever it is passed through unchanged."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from sqlguard.binding.outputs import Column, branch_columns, made_of
from sqlguard.joins.sources import Source
from sqlguard.model.facts import Form
from sqlguard.model.findings import Location
from sqlguard.model.names import TableName
from sqlguard.model.naming import type_family

if TYPE_CHECKING:
    from sqlguard.binding.resolver import Resolver

# Types that are not what their names suggest.
_MISLEADING = {("tsql", "timestamp"), ("fabric", "timestamp"), ("oracle", "long")}


class DeclaredType(NamedTuple):
    """`name` is in lower case and has no width. `family` is empty if the type belongs to none."""

    table: TableName
    column: str
    name: str
    family: str
    location: Location


def declared_type(source: Source, column: str) -> DeclaredType | None:
    """None if no DDL gives one, or the column is cast or computed on the way."""
    if source.relation.pivot_columns is not None or (source.table and source.relation.column_aliases):
        return None
    table, name = source.definition, column.lower()
    if table and name in table.doubtful:
        return None
    if table and (declared := table.columns.get(name)) and declared.type:
        dialect, family = source.resolver.facts.dialect, type_family(declared.type)
        # SQLite keeps times as text or as numbers.
        is_misleading = (dialect, declared.type) in _MISLEADING or (dialect, family) == ("sqlite", "time")
        family = "" if is_misleading or declared.type.endswith("]") else family
        return DeclaredType(table.name, declared.name, declared.type, family, table.location)
    # What an INSERT gives a column says nothing of its type.
    inner = source.inner_query() if not source.table or (table and table.source) else None
    output = source.inner_column(column) if inner else None
    return _type_of_output(*inner, output) if inner and output is not None else None


def _type_of_output(resolver: Resolver, index: int, column: Column) -> DeclaredType | None:
    return resolver.memo.ask(None, _output_type, resolver, index, column)


def _output_type(resolver: Resolver, index: int, column: Column) -> DeclaredType | None:
    if resolver.queries[index].branches:
        types = [_type_of_output(resolver, *branch) for branch in branch_columns(resolver, index, column)]
        return types[0] if len({each and each.family for each in types}) == 1 else None
    made = made_of(resolver, index, column)
    if not made or made.form != Form.COLUMN:
        return None
    [bound] = made.columns
    return declared_type(Source(resolver, bound.query, bound.relation), bound.column)
