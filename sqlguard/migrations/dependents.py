"""What is proven to hang on a table on some day: foreign keys, children and views."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlguard.binding.bindings import Bound
from sqlguard.catalogue.tables import Table
from sqlguard.migrations.day import Day, tables_read
from sqlguard.model.ddl import Constraint
from sqlguard.model.findings import Location
from sqlguard.model.names import TableName


class Dependent(NamedTuple):
    """`columns` are those that it needs of the table, in lower case, as far as they have kept their names."""

    table: Table
    location: Location
    columns: frozenset[str] = frozenset()
    # The foreign key that it hangs by. A view or a child has none.
    key: Constraint | None = None


def dependents(day: Day, parent: Table) -> Iterator[Dependent]:
    names = day.names_of(parent.name)
    renamed = {
        old.lower() for name in names for step in day.steps_on(name) for old, _ in step.definition.renamed_columns
    }
    for table in filter(None, map(day.table, _candidates(day, names))):
        for each in (
            _views(day, table, parent) if table.kind == "view" else _keys(day, table, parent) if day.checks_keys else ()
        ):
            yield each._replace(columns=each.columns - renamed)
        if not table.is_partition and any(_is(day.standing(name), parent) for name in table.parents):
            yield Dependent(table, table.location)


def _candidates(day: Day, names: list[TableName]) -> list[TableName]:
    """Return the tables and views whose DDL has any of some names."""
    keys, found = {name.name.lower() for name in names}, list[TableName]()
    for file in dict.fromkeys(file for key in sorted(keys) for file in day.files("referrers", key)):
        for made in file.facts.definitions:
            named = [made.other, *(key.ref_table for key in made.constraints)]
            named += tables_read(day.binder.of(file), made.statement).values() if made.kind == "view" else ()
            if any(each and each.name.lower() in keys for each in named):
                found += day.names_of(file.place(made.table))
    return list(dict.fromkeys(found))


def _is(table: Table | None, other: Table) -> bool:
    """A table keeps the place where it was made, whatever it is called later."""
    return bool(table and table.location == other.location)


def _keys(day: Day, child: Table, parent: Table) -> Iterator[Dependent]:
    for key in child.constraints:
        if (
            key.ref_table
            and _is(then := day.at(key.location).standing(key.ref_table), parent)
            and then
            and day.keeps(key)
        ):
            yield Dependent(child, key.location, frozenset(map(str.lower, key.ref_columns or then.primary_key)), key)


def _views(day: Day, view: Table, parent: Table) -> Iterator[Dependent]:
    then = day.at(view.location)
    binder, statement = then.binder, then.statement - 1
    tables = {place: then.standing(name) for place, name in tables_read(binder, statement).items()}
    if not (read := {place: table for place, table in tables.items() if table and _is(table, parent)}):
        return
    columns = set()
    for query in binder.file.queries_of(statement):
        bound = (binder.bind(query, reference) for reference in binder.references(query))
        columns |= {each.column.lower() for each in bound if isinstance(each, Bound) and each[:2] in read}
    # Only PostgreSQL fixes what a star stands for when the view is made.
    for place, table in read.items() if day.dialect == "postgres" else ():
        columns |= {name for name in table.columns if place in (binder.starred_with(place[0], name) or ())}
    yield Dependent(view, view.location, frozenset(columns))
