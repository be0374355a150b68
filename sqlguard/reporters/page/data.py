"""What the page's scripts draw from: the rows that the commands print, from one pass over the scripts."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from itertools import count
from typing import Any, Protocol

from msgspec import Struct
from msgspec.structs import astuple, replace

from sqlguard.binding.binder import Binder
from sqlguard.catalogue.tables import Table
from sqlguard.datatypes.inference import node_type
from sqlguard.lineage.nodes import OfTable, Wanted
from sqlguard.model.ddl import ColumnDefinition
from sqlguard.model.expressions import STAR
from sqlguard.model.names import TableName
from sqlguard.project.project import Project, Script
from sqlguard.project.survey import survey
from sqlguard.questions import column_trace, edges, schemas, usage
from sqlguard.questions.columns import made_columns
from sqlguard.questions.identities import identity, is_placeholder, spelled
from sqlguard.questions.relationships import links
from sqlguard.questions.rows import Row


class Withholds(Protocol):
    """What takes possible secrets out of rows and names."""

    def row[Item: Struct](self, row: Item) -> Item: ...

    def value(self, value: Any) -> Any: ...


class _Join(Row, frozen=True):
    """A relationship without its SQL. `tables` are those for which `mine --table` lists it."""

    kind: str
    source: str
    target: str
    is_across: bool
    tables: tuple[str, ...]
    ties: tuple[tuple[str, str, str, str, bool], ...]


class _Part(Struct, array_like=True):
    """What one script gives."""

    names: list[TableName]
    uses: list[usage.Use]
    joins: list[_Join]
    flows: list[edges.Tie]
    steps: list[column_trace.TraceStep]
    gaps: list[usage.GapRow]
    equated: list[edges.Equated]


def _part_of(script: Script, seen: set[object]) -> _Part:
    catalogue, joins = script.binder.catalogue, []
    touches = [each for each in usage.touches(script) if edges.is_stored(each.table)]
    for link in (each for each in links(script) if each.row.join_type):
        tables = tuple(dict.fromkeys(spelled(catalogue, each) for each in link.tables if edges.is_stored(each)))
        row, ties = link.row, tuple(astuple(tie)[2:] for tie in edges.ties_of(script, link))
        ends = row.join_type or "", row.source_table, row.target_table
        joins.append(_Join(script.path, row.line, *ends, link.crosses_schemas, tables, ties))
    filled = [(made.target, made.name) for made in made_columns(script.binder) if made.target]
    for name in dict.fromkeys(write.table for write in script.writes if write.operation == "create-as"):
        table = catalogue.table(name)
        filled += [(name, each) for each in (table.known_columns().names if table else [STAR]) if each]
    stored = (each for each in dict.fromkeys(filled) if edges.is_stored(each[0]) and not is_placeholder(each[0]))
    steps = [step for each in stored for step in column_trace.of_column(catalogue, *each, seen)]
    names, uses = list(dict.fromkeys(each.table for each in touches)), [each.use(script) for each in touches]
    return _Part(names, uses, joins, edges.flow_ties(script), steps, usage.gap_rows(script), edges.equated(script))


def answers(project: Project, paths: list[str], processes: int, shown: Withholds) -> dict[str, Any]:
    """Return the tables, and lists of rows. In a row, each text is given by its number among the `texts`."""
    parts = survey(project, paths, partial(_part_of, seen=set()), _Part, processes)
    others = project.scripts(sorted({*project.paths} - {*paths}))
    joins = [*(each for part in parts for each in part.equated), *(j for each in others for j in edges.equated(each))]
    rows: dict[str, Iterable[Struct]] = {
        name: dict.fromkeys(row for part in parts for row in getattr(part, name))
        for name in ("uses", "joins", "flows", "gaps")
    }
    rows["joins"], rows["keys"] = [row for part in parts for row in part.joins], edges.key_rows(project, paths, joins)
    # Each process has traced on its own, so a hop may have come by several ways.
    steps = (step for part in parts for step in part.steps)
    rows["steps"] = sorted({replace(step, output="", depth=0) for step in steps}, key=repr)
    texts: dict[str, int] = defaultdict(count().__next__)

    def packed(value: object) -> object:
        if isinstance(value, tuple):
            return list(map(packed, value))
        return str(texts[value]) if isinstance(value, str) else value

    lists = {}
    for name, own in rows.items():
        listed = list(map(shown.row, own))
        lists[name] = [listed[0].__struct_fields__ if listed else (), *(packed(astuple(row)) for row in listed)]
    return {"tables": _tables(project, paths, parts, shown.value), "rows": lists, "texts": list(texts)}


def _tables(project: Project, paths: list[str], parts: list[_Part], shown: Callable[[Any], Any]) -> list[object]:
    catalogue, found = project.catalogue, dict[str, dict[str, Any]]()
    named = [(name, path) for path, part in zip(paths, parts, strict=True) for name in part.names]
    for name, path in sorted(named, key=lambda each: bool(each[0].database)):
        text, own = shown(spelled(catalogue, name, path)), identity(catalogue, name)
        schema = str(own).removesuffix(own.name).rstrip(".") if text.startswith(str(own)) else ""
        entry = found.setdefault(text, {"name": text, "schema": schema, "isPlaceholder": name.unknown_name})
        # A finding's message spells it as its script does.
        entry.setdefault("spellings", {})[shown(name.key)] = True
        if "definition" not in entry and not is_placeholder(name) and (table := project.table(name)):
            entry["definition"] = shown(_definition(project, table))
    return [found[text] for text in sorted(found, key=lambda text: (text.lower(), text))]


def _definition(project: Project, table: Table) -> dict[str, object]:
    at = schemas.defined_at(project.catalogue, table)
    binder = project.binder(at.path if at.path in project.summaries else project.paths[0])
    # dbt's tests say only that columns are unique, and a table has one primary key at most.
    unique = [
        (key.columns, key.primary and not key.location.path.endswith((".yml", ".yaml")), *astuple(key.location)[:2])
        for key in {key.column_set: key for key in sorted(table.unique_keys, key=lambda key: key.primary)}.values()
    ]
    return {
        "kind": _kind_of(project, table),
        "at": (at.path, at.line),
        "isWhole": table.known_columns().is_exact,
        **schemas.standing(project.catalogue, table),
        "columns": [_column(binder, table, each) for each in schemas.columns_of(table)],
        "unique": unique,
    }


def _column(binder: Binder, table: Table, column: ColumnDefinition) -> tuple[str, str, bool | None]:
    """A type that is only declared is told too, but without its arguments, which may be literals."""
    typed = node_type(OfTable(binder, Wanted(column.name), table.name, len(binder.facts.statements)))
    return column.name, str(typed.type) or column.type, column.nullable if typed.nullable is None else typed.nullable


def _kind_of(project: Project, table: Table) -> str:
    """The catalogue takes all that dbt knows for tables, whatever dbt makes of them."""
    path, dbt = table.location.path, project.catalogue.dbt
    folder = dbt.folder_of(path)
    if not folder or not folder.file.endswith("dbt_project.yml"):
        return table.kind
    if table.name in dbt.seeds:
        return "dbt seed"
    if not folder.is_model(path):
        return table.kind
    if folder.roots[folder.root_of(path)] == "snapshot":
        return "dbt snapshot"
    made_as = dict(project.summaries[path].model_config).get("materialized", "view")
    is_noun = made_as in ("view", "table", "snapshot", "materialized_view", "dynamic_table")
    return f"dbt {made_as.replace('_', ' ')}" if is_noun else f"dbt {made_as} model".replace("  ", " ")
