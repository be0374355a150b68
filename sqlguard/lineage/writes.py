"""A write, with its target resolved through aliases, CTEs, views and synonyms."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from msgspec import Struct

from sqlguard.binding.bindings import Bound
from sqlguard.joins.sources import Source
from sqlguard.lineage.effects import effects_of
from sqlguard.model.dialects import DIALECTS
from sqlguard.model.facts import NO_QUERY, Form, WriteClause
from sqlguard.model.findings import Location, Related
from sqlguard.model.names import TableName

if TYPE_CHECKING:
    from sqlguard.binding.resolver import Resolver

Operation = Literal[
    "alter", "create", "create-as", "delete", "drop", "insert", "load",
    "merge", "refresh", "rename", "replace", "swap", "truncate", "update",
]  # fmt: skip

_MAX_DEPTH = 50
# The others act on a view or synonym itself.
_PASS_THROUGH = ("insert", "update", "delete", "merge", "load", "truncate")


class Reached(NamedTuple):
    """A table that a write changes, and the views and synonyms on the way."""

    table: TableName
    via: tuple[Related, ...] = ()


class Write(Struct, frozen=True):
    resolver: Resolver
    clause: WriteClause
    table: TableName
    start: int

    @property
    def operation(self) -> str:
        """One of the values of `Operation`."""
        return self.clause.operation

    @property
    def actions(self) -> tuple[str, ...]:
        """All that it can do: an upsert inserts and updates, and a load inserts."""
        return self.clause.actions or ("insert" if self.operation == "load" else self.operation,)

    @property
    def effects(self) -> tuple[str, ...]:
        """What it does beyond its operation, with no alias or literal: `sets name`, `no WHERE`, `drops fax`."""
        return tuple(effects_of(self.resolver.facts, self.clause))

    @property
    def location(self) -> Location:
        return self.resolver.locate(self.start, self.start + self.clause.end - self.clause.start)

    @property
    def source(self) -> Source | None:
        """The first relation that feeds it."""
        queries, index = self.resolver.queries, self.clause.query
        while index != NO_QUERY and queries[index].branches:
            index = next((b for b in queries[index].branches if queries[b].relations or queries[b].branches), NO_QUERY)
        count = len(queries[index].relations) if index != NO_QUERY else 0
        return next((Source(self.resolver, index, at) for at in range(count) if at != self.clause.relation), None)

    @property
    def reached(self) -> list[Reached]:
        """Its own table first, then those under it if that is a view or synonym."""
        found = [Reached(self.table)]
        if self.operation not in _PASS_THROUGH and not (self.operation == "replace" and self.clause.actions):
            return found
        pending = [(found[0], self.clause.columns)]
        while pending and len(found) < _MAX_DEPTH:
            (name, via), columns = pending.pop()
            table = self.resolver.table(name, self.clause.statement)
            under: list[tuple[TableName, tuple[str, ...]]] = []
            if table and table.synonym_for:
                under = [(table.synonym_for, columns)]
            elif table and table.kind == "view" and table.source:
                under = list(tables_under(*table.source, columns, table.source_names))
            for base, base_columns in under if table else ():
                assert table
                hop = Related(
                    table.location, f"{table.name} is a {table.kind} {'for' if table.synonym_for else 'of'} {base}"
                )
                if all(base != other.table for other in found):
                    found.append(Reached(base, (*via, hop)))
                    pending.append((found[-1], base_columns))
        return found


def resolve_writes(resolver: Resolver) -> Iterator[Write]:
    for clause in resolver.facts.writes:
        for table in targets_of(resolver, clause):
            for start in (clause.start, *clause.repeats):
                yield Write(resolver, clause, table, start)


def targets_of(resolver: Resolver, clause: WriteClause) -> list[TableName]:
    if clause.table:
        return [resolver.place(clause.table, by_catalogue=clause.operation not in ("create", "create-as"))]
    source = Source(resolver, clause.query, clause.relation)
    tables = list(dict.fromkeys(table for table, _ in _tables_of(source, clause.columns, 0)))
    return _owners_of_bare_columns(source, clause) or tables or [resolver.place(TableName(source.name))]


def _owners_of_bare_columns(target: Source, clause: WriteClause) -> list[TableName]:
    """MySQL's UPDATE of joined tables writes to whichever has the column, if the first does not."""
    if clause.operation != "update" or DIALECTS[target.resolver.facts.dialect].client != "mysql":
        return []
    relations = range(len(target.resolver.queries[target.query].relations))
    sources = [target, *(Source(target.resolver, target.query, at) for at in relations)]
    owners = [next((each for each in sources if each.has_column(column)), target) for column in clause.columns]
    is_elsewhere = target.index == 0 and any(owner != target for owner in owners)
    return list(dict.fromkeys(owner.table for owner in owners if owner.table)) if is_elsewhere else []


def _tables_of(source: Source, columns: tuple[str, ...], depth: int) -> Iterator[tuple[TableName, tuple[str, ...]]]:
    if source.table:
        yield source.table, columns
    elif source.relation.query != NO_QUERY and depth < _MAX_DEPTH:
        yield from tables_under(
            source.resolver, source.relation.query, columns, source.relation.column_aliases, depth + 1
        )


def tables_under(
    resolver: Resolver, index: int, columns: tuple[str, ...], renamed: tuple[str, ...], depth: int = 0
) -> Iterator[tuple[TableName, tuple[str, ...]]]:
    """The tables that a write to these columns of a query changes, each with its own names for them."""
    query = resolver.queries[index]
    for branch in query.branches:
        yield from tables_under(resolver, branch, columns, renamed, depth + 1)
    positions = {name.lower(): at for at, name in enumerate(renamed)} or resolver.output_positions(index)
    owners: dict[int, list[str]] = {}
    for column in columns if query.relations else ():
        position = positions.get(column.lower(), len(query.outputs))
        if position < len(query.outputs) and query.outputs[position].value.form == Form.COLUMN:
            bound = resolver.bind(index, query.outputs[position].value.columns[0])
            if isinstance(bound, Bound) and bound.query == index:
                owners.setdefault(bound.relation, []).append(bound.column)
            continue
        starred = [at for star in resolver.stars(index, column.lower()) for at in resolver.starred(index, star) or ()]
        for at in [at for at in starred if resolver.relation_has(index, at, column.lower()) is not False][:1]:
            owners.setdefault(at, []).append(column)
    for at, names in owners.items() or ([(0, [])] if query.relations else []):
        yield from _tables_of(Source(resolver, index, at), tuple(names), depth)
