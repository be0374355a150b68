"""The table that a step of DDL leaves, with what it takes from others."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

from msgspec.structs import replace

from sqlguard.catalogue.columns import Columns
from sqlguard.catalogue.files import Ddl, SqlFile
from sqlguard.catalogue.tables import DefiningQuery, Table
from sqlguard.model.ddl import AddParent, ColumnDefinition, Like, Trait
from sqlguard.model.names import TableName
from sqlguard.model.queries import NO_QUERY


class Sees(Protocol):
    """The catalogue, as far as it is needed here."""

    @property
    def describe(self) -> Callable[[SqlFile, int], Columns]: ...

    def place_in(self, name: TableName, file: SqlFile) -> TableName: ...

    def seen_from(self, name: TableName, file: SqlFile, statement: int) -> Table | None: ...


def created(catalogue: Sees, ddl: Ddl, altered: Table | None = None) -> Table:
    """Return the table that a step makes or, given the one that it alters, leaves."""
    definition, file = ddl.definition, ddl.file

    def seen(name: TableName) -> Table | None:
        # A history table is named by the statement that makes the versioned one.
        return catalogue.seen_from(catalogue.place_in(name, file), file, definition.statement + definition.is_history)

    if altered:
        # It is altered as its parents have it on that day.
        table = altered.under([seen(parent) for parent in altered.parents]) if altered.parents else altered.copy()
        table.apply(ddl)
        return table
    table = Table(ddl.name, definition.kind, ddl.location)
    if definition.other and definition.kind == "synonym":
        table.synonym_for, table.incomplete = catalogue.place_in(definition.other, file), True
    elif definition.other and definition.kind == "rename":
        table = _renamed(seen(definition.other), ddl)
    elif definition.other and definition.is_history:
        table.history_of = catalogue.place_in(definition.other, file)
    # The parents' columns come first.
    parents = {file.place(each.table): each for each in definition.operations if isinstance(each, AddParent)}
    for link in parents.values():
        table.take_in(link, ddl)
    standing = [seen(link.table) for link in parents.values()]
    table = table.under(standing) if parents else table
    for operation in definition.operations:
        if isinstance(operation, Like):
            _take_columns(table, seen(operation.table), operation, ddl)
        else:
            table.take_in(operation, ddl)
    table.take_keys(ddl)
    if definition.query != NO_QUERY:
        is_renaming = table.kind == "view" or not any(column.type for column in definition.columns)
        names = tuple(column.name for column in definition.columns) if is_renaming else ()
        table.source = DefiningQuery(file, definition.query, names, partial(catalogue.describe, file, definition.query))
    return table.under(standing) if parents else table


def _renamed(original: Table | None, ddl: Ddl) -> Table:
    table = original.copy() if original else Table(ddl.name, "table", ddl.location)
    table.name = ddl.name
    table.foreign_keys = [replace(key, table=ddl.name) for key in table.foreign_keys]
    if not original:
        table.open(ddl.location, f"{ddl.definition.other}, as it was called, is not known")
    return table


def _take_columns(table: Table, original: Table | None, like: Like, ddl: Ddl) -> None:
    location = ddl.file.locate(like.start, like.end)
    if not original or (original.source and table.source):
        table.open(location, f"the columns of {like.table} are not known")
        return
    table.take_doubts(original)
    table.like = table.like or original.like or original
    table.columns |= {key: _copied(column, like.traits) for key, column in original.columns.items()}
    if original.source:
        table.source, table.dropped, table.renamed = original.source, set(original.dropped), dict(original.renamed)
    for key in original.unique_keys if "indexes" in like.traits else ():
        table.add_unique_key(key)


def _copied(column: ColumnDefinition, traits: tuple[Trait, ...]) -> ColumnDefinition:
    needed = {"serial": "defaults", "computed": "generated"}.get(column.generation, "identity")
    return replace(
        column,
        nullable=column.nullable if "not null" in traits else True,
        default=column.default if "defaults" in traits else "",
        generation=column.generation if needed in traits else "",
    )
