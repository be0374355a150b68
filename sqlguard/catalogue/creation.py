"""The table that a CREATE or a rename makes, with what it takes from others."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

from msgspec.structs import replace

from sqlguard.catalogue.columns import Columns
from sqlguard.catalogue.files import Ddl, SqlFile
from sqlguard.catalogue.tables import DefiningQuery, Table
from sqlguard.model.names import TableName
from sqlguard.model.queries import NO_QUERY


class Sees(Protocol):
    """The catalogue, as far as it is needed here."""

    @property
    def describe(self) -> Callable[[SqlFile, int], Columns]: ...

    def place_in(self, name: TableName, file: SqlFile) -> TableName: ...

    def seen_from(self, name: TableName, file: SqlFile, statement: int) -> Table | None: ...


def created(catalogue: Sees, ddl: Ddl) -> Table:
    definition, file = ddl.definition, ddl.file
    table = Table(ddl.name, definition.kind, ddl.location)
    other = definition.other and catalogue.place_in(definition.other, file)
    if other and definition.kind == "synonym":
        table.synonym_for, table.incomplete = other, True
    elif other:
        # A history table is named by the statement that makes the versioned one.
        original = catalogue.seen_from(other, file, definition.statement + definition.is_history)
        if original and definition.kind == "rename":
            table = original.copy()
            table.name = ddl.name
            table.foreign_keys = [replace(key, table=ddl.name) for key in table.foreign_keys]
        elif original:
            table.columns, table.source = dict(original.columns), original.source
            table.incomplete, table.like = original.incomplete, original.like or original
        else:
            table.kind, table.incomplete = "table", True
        table.history_of = other if definition.is_history else table.history_of
    table.apply(ddl)
    if definition.query != NO_QUERY:
        is_renaming = table.kind == "view" or not any(column.type for column in definition.columns)
        names = tuple(column.name for column in definition.columns) if is_renaming else ()
        table.source = DefiningQuery(file, definition.query, names, partial(catalogue.describe, file, definition.query))
    return table
