"""Say what a name is: a column's type, keys and lineage, a table's columns, a routine's parameters."""

import re
from collections.abc import Iterable, Iterator

from sqlguard.binding.binder import Binder
from sqlguard.catalogue.tables import Table
from sqlguard.datatypes.inference import node_type
from sqlguard.editor.declarations import (
    Column,
    ColumnTarget,
    LocalTarget,
    OutputTarget,
    RoutineTarget,
    TableTarget,
    Target,
)
from sqlguard.editor.mentions import mention_at, passed_on
from sqlguard.editor.pages import Page
from sqlguard.joins.sources import Source
from sqlguard.lineage.nodes import OfQuery, OfTable, Shared, Wanted
from sqlguard.lineage.origins import Origins, dependencies
from sqlguard.lineage.step import step
from sqlguard.model.expressions import STAR
from sqlguard.model.findings import Location, first_few
from sqlguard.model.names import TableName
from sqlguard.reporters.plain import printable

_WIDTH = re.compile(r"[^(]*(\(\s*(?:\d+|max)[\w\s,]*\))", re.I)
_LISTED_COLUMNS = 60
_LISTED_ORIGINS = 8
_LINEAGE_STEPS = 3
# To find what fills a table, each of its writers is loaded.
_MOST_WRITERS = 50


def hover_at(page: Page, offset: int) -> tuple[str, Location] | None:
    if not (mention := mention_at(page, offset)):
        return None
    parts = dict.fromkeys("\n".join(map(printable, _described(target))) for target in mention.targets)
    text = "\n\n".join(filter(None, parts))
    return (text, page.location(mention.span)) if text else None


def _described(target: Target) -> Iterable[str]:
    if isinstance(target, TableTarget):
        return _table(target)
    if isinstance(target, RoutineTarget):
        return _routine(target)
    return _local(target) if isinstance(target, LocalTarget) else _column(target)


def _column(column: Column) -> Iterator[str]:
    node, owner = _node(column), column.table
    if owner and owner.definition and owner.definition.has_column(column.name.lower()) is False:
        return
    typed = node_type(node)
    declared = typed.declared
    name = f"{owner.name}.{column.name}" if owner else column.name
    width = found[1] if declared and (found := _WIDTH.match(declared.definition.full_type)) else ""
    kind = f"{declared.name}{width}" if declared else str(typed.type)
    yield f"{name}: {kind}{' not null' * (typed.nullable is False)}" if kind else name
    tables = (each.table for each in passed_on(column) if isinstance(each, ColumnTarget | OutputTarget))
    if table := next(filter(None, tables), None):
        yield from _keys(table, column.name.lower())
    yield from _lineage(node, column)


def _node(column: Column) -> OfQuery | OfTable:
    if isinstance(column, OutputTarget):
        return OfQuery(column.page.binder, Wanted(column.name), column.query)
    return OfTable(column.table.page.binder, Wanted(column.name), column.table.name, column.table.statement)


def _keys(table: TableTarget, column: str = "") -> Iterator[str]:
    """Those that hold a column, named in lower case, or else all."""
    definition = table.definition
    for unique in definition.unique_keys if definition else ():
        if not column or column in unique.column_set:
            yield f"{'primary' if unique.primary else 'unique'} key ({', '.join(unique.columns)})"
    for key in table.page.pages.project.keys.stated(table.name, definition):
        if not column or column in map(str.lower, key.columns):
            yield f"foreign key ({', '.join(key.columns)}) references {key.ref_table} ({', '.join(key.ref_columns)})"


def _lineage(node: OfQuery | OfTable, column: Column) -> Iterator[str]:
    """A line for each step: the columns that it is made from, then those that other scripts fill these from."""
    binder, owner = node.binder, column.table
    seen = {(owner.name.key, column.name.lower())} if owner else set()
    is_view = owner and owner.definition and owner.definition.kind == "view"
    if isinstance(node, OfTable) and not node.table.temporary and not is_view:
        origins = _filled_from(binder, node.table, column.name)
    else:
        origins = dependencies(step(node))
    for number in range(_LINEAGE_STEPS):
        fresh = {key: each for each in origins if (key := (each.table.key, each.column.lower())) not in seen}
        if not fresh:
            return
        seen |= fresh.keys()
        shown = list(fresh.values())[:_LISTED_ORIGINS]
        names = [f"{each}{'' if each.certain else ' (perhaps)'}" for each in fresh.values()]
        verb = "from" if all(each.exact for each in fresh.values()) else "computed from"
        yield f"{'in turn ' * bool(number)}{verb} {first_few(names, _LISTED_ORIGINS)}"
        origins = tuple(further for each in shown for further in _filled_from(binder, each.table, each.column))


def _filled_from(binder: Binder, table: TableName, column: str) -> Origins:
    is_followed = not table.temporary and len(binder.catalogue.index.writers(table)) <= _MOST_WRITERS
    return dependencies(step(Shared(binder.catalogue, Wanted(column), table))) if is_followed else ()


def _table(target: TableTarget) -> Iterator[str]:
    if not (table := target.definition):
        count = len(target.declarations())
        yield f"{target.name}: {'its DDL conflicts, or drops it' if count else 'no DDL in this project defines it'}"
        return
    kind = "temporary table" if table.name.temporary else table.kind
    yield f"{kind} {table.name}" + (f" for {table.synonym_for}" if table.synonym_for else "")
    yield from _columns(table.known_columns().names, table)
    yield from _keys(target)


def _local(target: LocalTarget) -> Iterator[str]:
    source = Source(target.page.binder, *target.place)
    if source.table:
        yield from _table(TableTarget(target.page, source.table, source.statement))
    else:
        yield f"CTE {source.name}" if source.is_cte else source.label
        yield from _columns(source.binder.relation_columns(*target.place).names, None)


def _columns(names: Iterable[str], table: Table | None) -> Iterator[str]:
    named = [name for name in names if name]
    for name in named[:_LISTED_COLUMNS]:
        declared = table.columns.get(name.lower()) if table else None
        yield "  and perhaps others" if name == STAR else f"  {name} {declared.type if declared else ''}".rstrip()
    if len(named) > _LISTED_COLUMNS:
        yield f"  and {len(named) - _LISTED_COLUMNS} more"


def _routine(target: RoutineTarget) -> Iterator[str]:
    for defined in target.page.binder.catalogue.routines(target.name):
        routine = defined.routine
        parameters = [
            f"{each.name or '?'}{'' if each.mode == 'in' else f' {each.mode}'}{' = default' * each.has_default}"
            for each in routine.parameters or ()
        ]
        yield f"{routine.kind} {routine.name}({'...' if routine.parameters is None else ', '.join(parameters)})"
