"""The table that a step of DDL leaves, with what it takes from others."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol

from msgspec.structs import replace

from sqlguard.catalogue.columns import Columns
from sqlguard.catalogue.constraints import copied
from sqlguard.catalogue.files import Ddl, SqlFile
from sqlguard.catalogue.operations import Alteration
from sqlguard.catalogue.tables import DefiningQuery, Table, inheriting
from sqlguard.model.ddl import AddParent, ColumnDefinition, Like, Trait
from sqlguard.model.expressions import STAR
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
        table = under(altered, [seen(parent) for parent in altered.parents]) if altered.parents else altered.copy()
        Alteration(table, ddl).apply()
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
        Alteration(table, ddl).take_in(link)
    standing = [seen(link.table) for link in parents.values()]
    table = under(table, standing) if parents else table
    alteration = Alteration(table, ddl)
    for operation in definition.operations:
        if isinstance(operation, Like):
            _take_columns(table, seen(operation.table), operation, ddl)
        else:
            alteration.take_in(operation)
    alteration.constrain(definition.operations)
    if definition.query != NO_QUERY:
        is_renaming = table.kind == "view" or not any(column.type for column in definition.columns)
        names = tuple(column.name for column in definition.columns) if is_renaming else ()
        table.source = DefiningQuery(file, definition.query, names, partial(catalogue.describe, file, definition.query))
    return under(table, standing) if parents else table


def under(child: Table, parents: Sequence[Table | None]) -> Table:
    """Return a table with its parents' columns as they stand. `parents` has an entry for each of its own."""
    table, given = child.copy(), dict[str, ColumnDefinition]()
    for name, parent in zip(child.parents, parents, strict=True):
        if parent:
            _follow(table, parent, given)
        else:
            table.open(child.location, f"its parent {name} is not known")
    if all(parents):
        for gone in (table.columns if child.is_partition else table.inherited).keys() - given.keys():
            table.drop_column(gone)
    for key, column in given.items():
        own, before = table.columns.get(key), table.inherited.get(key)
        table.columns[key] = inheriting(own, before, column) if own else column
        if before or not own or child.is_partition:
            table.inherited[key] = column
    return table


def _follow(table: Table, parent: Table, given: dict[str, ColumnDefinition]) -> None:
    """Take in a parent's renames, and add its columns to `given`."""
    table.take_doubts(parent)
    if parent.source and not parent.known_columns().is_exact:
        table.open(parent.location, f"the columns of its parent {parent.name} are not all known")
    for old, new in parent.renamed.items():
        if old not in table.columns or new.lower() in table.columns:
            continue
        if old in table.inherited or table.is_partition:
            table.rename_columns({old: new})
        else:
            table.open(parent.location, f"its parent has renamed {old}, which it declares too")
    for name in parent.left_to_children:
        table.inherited.pop(name, None)
    names = parent.known_columns().names if parent.source else parent.columns
    for name in (name for name in names if name not in ("", STAR)):
        column = parent.columns.get(name.lower()) or ColumnDefinition(name)
        if column.generation in ("identity", "always"):
            column = replace(column, generation="")
        if column.nullable is False or name.lower() not in given:
            given[name.lower()] = column


def _renamed(original: Table | None, ddl: Ddl) -> Table:
    table = original.copy() if original else Table(ddl.name, "table", ddl.location)
    table.name = ddl.name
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
    if "indexes" in like.traits:
        table.constraints += tuple(copied(each, table, ddl.file) for each in original.constraints if not each.ref_table)


def _copied(column: ColumnDefinition, traits: tuple[Trait, ...]) -> ColumnDefinition:
    needed = {"serial": "defaults", "computed": "generated"}.get(column.generation, "identity")
    return replace(
        column,
        nullable=column.nullable if "not null" in traits else True,
        default=column.default if "defaults" in traits else "",
        generation=column.generation if needed in traits else "",
    )
