"""What the DDL defines: each object's place, and tables in GitSchemas' shape, for the project or for one file."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from sqlguard.binding.binder import Binder
from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.catalogue.files import Ddl
from sqlguard.catalogue.places import is_same, same_table
from sqlguard.catalogue.tables import ForeignKey, Table
from sqlguard.model.ddl import ColumnDefinition
from sqlguard.model.expressions import STAR
from sqlguard.model.findings import WITHHELD, Location
from sqlguard.model.names import TableName
from sqlguard.project.project import Project, Script
from sqlguard.questions.identities import identity, spelled
from sqlguard.questions.rows import Row

Schema = dict[str, dict[str, Any]]
_MAKERS = ("table", "view", "synonym", "rename")
_DETAILS = ("NAME", "TYPE", "NULLABLE", "DEFAULT")
_SOURCES = {"migrations": "migrations in", "project": "database project", "models": "models in", "ddl": "DDL in"}
# A call with no arguments, or a word for one. Any other bare word is a string to SQLite.
_PLAIN_DEFAULT = re.compile(r"\(*(?:[\w.]+\(\)|null|current_(?:date|time|timestamp|user)|sysdate)\)*", re.I)


class Definition(Row, frozen=True):
    """`name` is the last part of `full_name`."""

    kind: str
    name: str
    full_name: str


class DeclaredColumn(Row, frozen=True):
    """A column of a table, as the whole project leaves it. A `closed` table is proven to have no others."""

    table: str
    name: str
    type: str | None
    nullable: bool | None
    default: str | None
    closed: bool


def definitions(script: Script) -> list[Definition]:
    binder, facts = script.binder, script.binder.facts
    made: list[tuple[int, str, TableName]] = [
        (each.start, "table" if each.kind == "rename" else each.kind, binder.file.place(each.table))
        for each in facts.definitions
        if each.kind in _MAKERS and not (each.is_history and binder.catalogue.index.creators(each.table)[1:])
    ]
    made += [(each.start, each.kind, each.name) for each in facts.objects if each.role == "defines"]
    rows = (
        Definition(script.path, binder.file.line_of(start), kind, name.name, spelled(binder.catalogue, name))
        for start, kind, name in sorted(made, key=lambda each: each[0])
        if not (name.temporary or name.unknown_name)
    )
    return list(dict.fromkeys(rows))


def defined_at(catalogue: Catalogue, table: Table) -> Location:
    """Return the statement that gives a table its name: for choice, one that is about it and is in no routine."""

    def rank(ddl: Ddl) -> tuple[bool, ...]:
        return ddl.definition.is_history, ddl.file.is_stored(ddl.definition.statement), ddl.location != table.location

    made = (e for e in catalogue.ddl(table.name) if e.definition.kind in _MAKERS and is_same(table.name, e.name))
    return best.location if (best := min(made, key=rank, default=None)) else table.location


def standing(catalogue: Catalogue, table: Table) -> dict[str, Any]:
    """Return the source of a table's DDL, whether that has authority, and what keeps it from being closed."""
    member = catalogue.member(path := defined_at(catalogue, table).path)
    if member:
        source = f"{_SOURCES[member.source.kind]} {member.source.root or '.'}"
    else:
        source = "the catalogue" if table.is_listed else "dbt" if catalogue.dbt.folder_of(path) else "loose DDL"
    has_authority = member.source.has_authority if member else source != "loose DDL"
    return {"CLOSED": table.is_closed, "OPENED_BY": _why_open(table), "SOURCE": source, "AUTHORITY": has_authority}


def declared_columns(script: Script) -> list[DeclaredColumn]:
    catalogue, rows = script.binder.catalogue, list[DeclaredColumn]()
    made = (each for each in script.binder.facts.definitions if each.kind in ("table", "rename"))
    names = dict.fromkeys(script.binder.file.place(each.table) for each in made if not each.table.temporary)
    for table in filter(None, map(catalogue.table, names)):
        if (at := defined_at(catalogue, table)).path == script.path:
            name, columns = spelled(catalogue, table.name), map(details, columns_of(table))
            rows += [DeclaredColumn(at.path, at.line, name, *column, table.is_closed) for column in columns]
    return rows


def columns_of(table: Table) -> list[ColumnDefinition]:
    names = (name for name in table.known_columns().names if name not in ("", STAR))
    return [replace(table.columns.get(name.lower()) or ColumnDefinition(""), name=name) for name in names]


def details(column: ColumnDefinition) -> tuple[str, str | None, bool | None, str | None]:
    """Return a column's name, type, nullability and default. A literal there may be a secret."""
    default = column.default if not column.default or _PLAIN_DEFAULT.fullmatch(column.default) else WITHHELD
    return column.name, column.full_type or None, column.nullable, default or None


def _why_open(table: Table) -> str | None:
    if opener := table.opened_by:
        return f"{opener.location.path}:{opener.location.line}: {opener.message}"
    if doubts := table.known_columns().doubts:
        return doubts[0].what
    if unsure := sorted({*table.others, *table.doubtful}):
        return f"it may or may not have {', '.join(unsure)}"
    return None if table.is_closed else "not all its columns are known"


def _described(catalogue: Catalogue, table: Table, foreign_keys: Iterable[ForeignKey]) -> dict[str, Any]:
    columns = columns_of(table)
    return {
        "COLUMNS": [[column.name, column.type] for column in columns],
        "PRIMARY_KEYS": list(table.primary_key),
        "FOREIGN_KEYS": [
            {"FOREIGN_KEY": key.columns, "REFERENCE_TABLE": str(key.ref_table), "REFERENCE_COLUMN": key.ref_columns}
            for key in foreign_keys
        ],
        "COLUMN_DETAILS": [dict(zip(_DETAILS, details(each), strict=True)) for each in columns],
        **standing(catalogue, table),
    }


def project_schema(project: Project, paths: list[str]) -> tuple[Schema, list[str]]:
    """The tables that some files create, as the whole project leaves them; and those in conflict.

    With all the files come the tables of the config's `catalogue`.
    """
    schema: Schema = {}
    catalogue, conflicts = project.catalogue, []
    created = {catalogue.placement.place(name, path) for path in paths for name in project.summaries[path].created}
    if len(paths) == len(project.paths):
        created.update(catalogue.listed_names())
    for name in sorted(created, key=lambda name: (name.key, str(name))):
        table = project.table(name)
        if table and table.kind == "table":
            keys = map(project.keys.completed, table.foreign_keys)
            named = [replace(key, ref_table=identity(catalogue, key.ref_table)) for key in keys]
            schema.setdefault(spelled(catalogue, table.name), _described(catalogue, table, named))
        elif name in catalogue.conflicts:
            conflicts.append(str(name))
    return schema, conflicts


def own_table(binder: Binder, name: TableName) -> Table | None:
    """Return a table as one file has it. If that only alters it, it has just what the file adds."""
    steps = list(binder.file.ddl(name))
    if steps and (first := steps[0].definition).kind == "alter":
        steps[0] = steps[0]._replace(definition=replace(first, kind="table").opened("it is made elsewhere"))
    is_renamed = bool(steps) and steps[-1].definition.kind == "rename" and not same_table(name, steps[-1].name)
    last = binder.catalogue.history(name, steps, binder.memo).last
    return last.standing if is_renamed else last.table


def file_schema(binder: Binder) -> Schema:
    tables: dict[str, list[Table]] = defaultdict(list)
    for made in (each for each in binder.facts.definitions if each.kind != "drop" and not each.table.temporary):
        name = binder.file.place(made.table)
        alike = tables[name.name.lower()]
        table = None if any(is_same(name, each.name) for each in alike) else own_table(binder, name)
        if table and table.kind == "table":
            alike += [table] * bool(made.kind != "alter" or table.columns or table.unique_keys or table.foreign_keys)

    def completed(key: ForeignKey) -> ForeignKey:
        parents = (each for each in tables.get(key.ref_table.name.lower(), ()) if each.name.may_be(key.ref_table))
        return replace(key, ref_columns=key.ref_columns or next((each.primary_key for each in parents), ()))

    found = (table for alike in tables.values() for table in alike)
    return {str(each.name): _described(binder.catalogue, each, map(completed, each.foreign_keys)) for each in found}
