"""What the DDL defines: each object's place, and tables in GitSchemas' shape, for the project or for one file."""

import re
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from sqlguard.catalogue.places import same_table
from sqlguard.catalogue.tables import ForeignKey, Table
from sqlguard.model.ddl import ColumnDefinition
from sqlguard.model.findings import WITHHELD
from sqlguard.model.names import TableName
from sqlguard.project.project import Project, Script
from sqlguard.questions.identities import identity, spelled

Schema = dict[str, dict[str, Any]]
# A call with no arguments, or a word for one. Any other bare word is a string to SQLite.
_PLAIN_DEFAULT = re.compile(r"\(*(?:[\w.]+\(\)|null|current_(?:date|time|timestamp|user)|sysdate)\)*", re.I)


class Definition(Struct, frozen=True):
    """`name` is the last part of `full_name`."""

    script_name: str
    line: int
    kind: str
    name: str
    full_name: str


def definitions(script: Script) -> list[Definition]:
    binder, facts = script.binder, script.binder.facts
    made: list[tuple[int, str, TableName]] = [
        (each.start, "table" if each.kind == "rename" else each.kind, binder.file.place(each.table))
        for each in facts.definitions
        if each.kind not in ("alter", "drop", "object")
    ]
    made += [(each.start, each.kind, each.name) for each in facts.objects if each.role == "defines"]
    rows = (
        Definition(script.path, binder.file.line_of(start), kind, name.name, spelled(binder.catalogue, name))
        for start, kind, name in sorted(made, key=lambda each: each[0])
        if not (name.temporary or name.unknown_name)
    )
    return list(dict.fromkeys(rows))


class DeclaredColumn(Struct, frozen=True):
    """A column of a table, as the whole project leaves it. A `closed` table is proven to have no others."""

    script_name: str
    line: int
    table: str
    name: str
    type: str | None
    nullable: bool | None
    default: str | None
    closed: bool


def declared_columns(script: Script) -> list[DeclaredColumn]:
    catalogue = script.binder.catalogue
    made = (each for each in script.binder.facts.definitions if each.kind in ("table", "rename"))
    names = dict.fromkeys(script.binder.file.place(each.table) for each in made if not each.table.temporary)
    return [
        DeclaredColumn(
            script.path,
            table.location.line if table.location.path == script.path else 1,
            spelled(catalogue, table.name),
            column.name,
            column.full_type or None,
            column.nullable,
            column.default or None,
            table.is_closed,
        )
        for table in filter(None, map(catalogue.table, names))
        for column in _columns(table)
    ]


def _columns(table: Table) -> list[ColumnDefinition]:
    names = table.column_names() or [column.name for column in table.columns.values()]
    return [_without_literals(table.columns.get(name.lower()) or ColumnDefinition(""), name) for name in names]


def _without_literals(column: ColumnDefinition, name: str) -> ColumnDefinition:
    """A default may be a secret."""
    default = column.default if not column.default or _PLAIN_DEFAULT.fullmatch(column.default) else WITHHELD
    return replace(column, name=name, default=default)


def _why_open(table: Table) -> str | None:
    if opener := table.opened_by:
        return f"{opener.location.path}:{opener.location.line}: {opener.message}"
    if doubts := table.known_columns().doubts:
        return doubts[0].what
    if unsure := sorted({*table.others, *table.doubtful}):
        return f"it may or may not have {', '.join(unsure)}"
    return None if table.is_closed else "not all its columns are known"


def _described(table: Table, foreign_keys: list[ForeignKey]) -> dict[str, Any]:
    columns = _columns(table)
    return {
        "COLUMNS": [[column.name, column.type] for column in columns],
        "PRIMARY_KEYS": list(table.primary_key),
        "FOREIGN_KEYS": [
            {"FOREIGN_KEY": key.columns, "REFERENCE_TABLE": str(key.ref_table), "REFERENCE_COLUMN": key.ref_columns}
            for key in foreign_keys
        ],
        "COLUMN_DETAILS": [
            {
                "NAME": each.name,
                "TYPE": each.full_type or None,
                "NULLABLE": each.nullable,
                "DEFAULT": each.default or None,
            }
            for each in columns
        ],
        "CLOSED": table.is_closed,
        "OPENED_BY": _why_open(table),
    }


def project_schema(project: Project, paths: list[str]) -> tuple[Schema, list[str]]:
    """The tables that some files create, as the whole project leaves them; and those in conflict.

    With all the files come the tables of the config's `catalogue`.
    """
    schema: Schema = {}
    conflicts = []
    created = {
        project.catalogue.placement.place(name, path) for path in paths for name in project.summaries[path].created
    }
    if len(paths) == len(project.paths):
        created.update(project.catalogue.listed_names())
    for name in sorted(created, key=lambda name: (name.key, str(name))):
        table = project.table(name)
        if table and table.kind == "table":
            keys = [
                replace(key, ref_table=identity(project.catalogue, key.ref_table))
                for key in map(project.keys.completed, table.foreign_keys)
            ]
            schema.setdefault(spelled(project.catalogue, table.name), _described(table, keys))
        elif name in project.catalogue.conflicts:
            conflicts.append(str(name))
    return schema, conflicts


def file_schema(project: Project, path: str) -> Schema:
    """A table that the file only alters has just the columns and keys that the file adds."""
    binder = project.binder(path)
    tables: list[Table] = []
    names = [binder.file.place(d.table) for d in binder.facts.definitions if d.kind != "drop"]
    by_last_part: dict[str, list[Table]] = {}
    for name in dict.fromkeys(name for name in names if not name.temporary):
        alike = by_last_part.setdefault(name.name.lower(), [])
        if any(same_table(name, table.name) or same_table(table.name, name) for table in alike):
            continue
        steps = list(binder.file.ddl(name))
        if not (is_made := not steps or steps[0].definition.kind != "alter"):
            first = steps[0]
            steps[0] = first._replace(definition=replace(first.definition, kind="table").opened("it is made elsewhere"))
        is_renamed = bool(steps) and steps[-1].definition.kind == "rename" and not same_table(name, steps[-1].name)
        last = project.catalogue.history(name, steps, binder.memo).last
        table = last.standing if is_renamed else last.table
        if table and table.kind == "table" and (is_made or table.columns or table.unique_keys or table.foreign_keys):
            alike.append(table)
            tables.append(table)

    def completed(key: ForeignKey) -> ForeignKey:
        parent = next(
            (t for t in by_last_part.get(key.ref_table.name.lower(), ()) if t.name.may_be(key.ref_table)), None
        )
        return replace(key, ref_columns=key.ref_columns or (parent.primary_key if parent else ()))

    return {str(table.name): _described(table, list(map(completed, table.foreign_keys))) for table in tables}
