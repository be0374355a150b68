"""Who uses a table or a column, and what a script depends on."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from sqlguard.analyses.call_graph import invocations, routine_of
from sqlguard.binding.binder import Binder
from sqlguard.binding.bindings import Bound
from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.catalogue.places import schema_key
from sqlguard.joins.sources import Source
from sqlguard.lineage.fills import is_definition
from sqlguard.lineage.origins import Origin, dependencies
from sqlguard.lineage.writes import Write
from sqlguard.model.expressions import STAR
from sqlguard.model.names import TableName, split_name
from sqlguard.model.queries import NO_QUERY
from sqlguard.model.routines import SCRIPT
from sqlguard.pipeline.walks import post_order
from sqlguard.project.project import Script
from sqlguard.questions.columns import Mention, edges_of, mentions
from sqlguard.questions.identities import spelled
from sqlguard.questions.lookup import Wanted, under
from sqlguard.questions.rows import Row

_FILLS = ("insert", "create-as", "replace", "load", "update", "merge")
ROLES = ("reads", "writes", "defines", "calls", "reaches", "grants")
# These run dynamic SQL, which is read in their place.
_RUNNERS = ("sp_executesql", "sp_rename")


class TableUse(Row, frozen=True):
    """A read or write of a stored or temp table."""

    table: str
    role: str
    operation: str
    temporary: bool


class Use(Row, frozen=True):
    """`side` is `source` for the first table of a FROM clause, and `target` for one that is joined or written.

    `via` is the view or synonym that the script names instead. A use that is not `certain` may be of another table.
    `routine` is the one that the use is in. `chain` has the routines by which it `reaches` the table, in order.
    """

    table: str
    column_name: str | None
    role: str
    operation: str
    side: str | None = None
    via: str | None = None
    certain: bool = True
    routine: str | None = None
    chain: tuple[str, ...] = ()
    grantee: str | None = None


class Dependency(Row, frozen=True):
    """All that a script does to a stored table or a routine in one role. `line` is the first of `lines`."""

    table: str
    role: str
    operations: tuple[str, ...]
    lines: tuple[int, ...]


class GapRow(Row, frozen=True):
    """A stretch of a file that was not analysed."""

    end_line: int
    reason: str


class Touch(NamedTuple):
    """A place where a script uses a table, by its own name or `via` another."""

    line: int
    table: TableName
    role: str
    operation: str
    side: str | None = None
    routine: int = SCRIPT
    write: Write | None = None
    via: TableName | None = None
    certain: bool = True

    def use(self, script: Script, column: str | None = None) -> Use:
        spell = partial(spelled, script.binder.catalogue, path=script.path)
        what = self.role, self.operation, self.side, spell(self.via) if self.via else None, self.certain
        return Use(script.path, self.line, spell(self.table), column, *what, routine_name(script.binder, self.routine))


def table_uses(script: Script, wanted: Sequence[Wanted] = ()) -> list[TableUse]:
    reads = [(read.location, read.table, "reads", "select") for read in script.reads]
    writes = [(write.location, write.table, "writes", write.operation) for write in script.writes]
    return [
        TableUse(script.path, at.line, spelled(script.binder.catalogue, table), role, operation, table.temporary)
        for at, table, role, operation in sorted([*reads, *writes], key=lambda use: use[0])
        if not wanted or any(each.fits(table) for each in wanted)
    ]


def gap_rows(script: Script) -> list[GapRow]:
    return [GapRow(script.path, gap.location.line, gap.location.end_line, gap.reason) for gap in script.gaps]


def unread_rows(languages: Mapping[str, str], is_asked: Callable[[str], bool]) -> list[GapRow]:
    asked = filter(is_asked, languages)
    return [GapRow(path, 1, 1, f"it seems to hold SQL, and {languages[path]} is not read") for path in asked]


def routine_name(binder: Binder, number: int) -> str | None:
    return None if number == SCRIPT else spelled(binder.catalogue, binder.facts.routines[number].name)


def _routine_at(binder: Binder, query: int) -> int:
    return binder.facts.statements[binder.queries[query].statement].routine


def _named(script: Script) -> Iterator[Touch]:
    """A CREATE that fills a table writes it. One that only declares a table, view or synonym defines it."""
    binder, defined = script.binder, set()
    for table, at, source in script.reads:
        routine = _routine_at(binder, source.query) if source else SCRIPT
        yield Touch(at.line, table, "reads", "select", "target" if source and source.index else "source", routine)
    for made in binder.facts.definitions:
        if made.kind in ("view", "synonym") or (made.kind == "table" and made.query == NO_QUERY):
            name = binder.file.place(made.table)
            defined.add((made.statement, name.key))
            yield Touch(binder.file.line_of(made.start), name, "defines", "history" if made.is_history else made.kind)
    for write in script.writes:
        if (write.clause.statement, write.table.key) not in defined:
            yield Touch(write.location.line, write.table, "writes", write.operation, "target", routine_of(write), write)


def touches(script: Script) -> Iterator[Touch]:
    """Yield each use of a table: also through views and synonyms, and by cascades."""
    catalogue = script.binder.catalogue
    for touch in _named(script):
        yield touch
        behind = catalogue.memo.ask([], _behind, catalogue, touch.table) if touch.role == "reads" else []
        reached = [each.table for each in touch.write.reached if each.via] if touch.write else behind
        # A bare name is reached in the default schema too, and is one table.
        for table in {(each.name.lower(), schema_key(each)): each for each in reversed(reached)}.values():
            yield touch._replace(table=table, via=touch.table)


def _behind(catalogue: Catalogue, name: TableName) -> list[TableName]:
    return list(post_order([name], partial(under, catalogue)))[:-1]


def _calls(binder: Binder) -> Iterator[Touch]:
    """A function that the project does not define is most likely the server's, unless it is named with a schema."""
    known = set()
    for each in invocations(binder):
        known.add(each.start)
        yield Touch(each.location.line, each.name, "calls", each.target.routine.kind)
    for call in binder.facts.calls:
        is_routine = call.style != "function" or not call.is_bare
        if is_routine and call.start not in known and call.name.name.lower() not in _RUNNERS:
            kind = "procedure" if call.style == "procedure" else "function"
            yield Touch(binder.file.line_of(call.start), call.name, "calls", kind)


def needs(script: Script) -> list[Dependency]:
    grouped: dict[tuple[str, str], list[Touch]] = {}
    for touch in sorted([*_named(script), *_calls(script.binder)], key=lambda touch: touch.line):
        if not touch.table.temporary:
            grouped.setdefault((spelled(script.binder.catalogue, touch.table), touch.role), []).append(touch)
    rows = []
    for name, group in grouped.items():
        lines = tuple(dict.fromkeys(touch.line for touch in group))
        rows.append(Dependency(script.path, lines[0], *name, tuple(dict.fromkeys(t.operation for t in group)), lines))
    return sorted(rows, key=lambda row: (ROLES.index(row.role), row.table.lower()))


def uses(script: Script, wanted: Wanted, column: str | None = None) -> list[Use]:
    """Return a script's uses of the wanted tables, or of one column of theirs."""
    found = _of_column(script, wanted, column.lower()) if column else touches(script)
    is_qualified = len(split_name(wanted.pattern)) > 1
    fitting = (t._replace(certain=False) if is_qualified and not t.table.schema else t for t in found)
    rows = (touch.use(script, column) for touch in fitting if wanted.fits(touch.table))
    return sorted(dict.fromkeys(rows), key=lambda use: (use.line, ROLES.index(use.role), use.operation, use.table))


def _of_column(script: Script, wanted: Wanted, column: str) -> Iterator[Touch]:
    binder = script.binder
    for named in mentions(binder):
        line, routine = binder.file.line_of(named.reference.start), _routine_at(binder, named.query)
        for origin in _origins(binder, named, wanted, column):
            table = origin.table if wanted.fits(origin.table) else origin.surface
            via = None if table == origin.surface else origin.surface
            yield Touch(line, table, "reads", named.clause, routine=routine, via=via, certain=origin.certain)
    for index in range(len(binder.queries)):
        for source in (Source(binder, *place) for place in binder.starred_with(index, column) or ()):
            if source.table and (has := source.has_column(column)) is not False:
                line, routine = source.location.line, _routine_at(binder, index)
                yield Touch(line, source.table, "reads", "select *", routine=routine, certain=bool(has))
    yield from _defining(binder, column)
    for touch in touches(script):
        if touch.write and (fills := _fills(touch.write, column)) is not False:
            yield touch._replace(certain=bool(fills) and not touch.via)


def _origins(binder: Binder, named: Mention, wanted: Wanted, column: str) -> Iterator[Origin]:
    """A temp table's lineage passes through it, so a name that is bound to the table itself is taken first."""
    if isinstance(bound := named.bound, Bound) and bound.column.lower() == column:
        table = Source(binder, bound.query, bound.relation).table
        if table and wanted.fits(table):
            yield Origin(table, column, table, column)
            return
    for origin in dependencies(edges_of(binder, named)):
        ends = ((origin.table, origin.column.lower()), (origin.surface, origin.surface_column.lower()))
        if any(own == column and wanted.fits(table) for table, own in ends):
            yield origin
        elif origin.column == STAR and wanted.fits(origin.table):
            yield origin._replace(certain=False)


def _defining(binder: Binder, column: str) -> Iterator[Touch]:
    for made in binder.facts.definitions:
        renamed = (each for pair in made.renamed_columns for each in pair)
        listed = map(str.lower, (*(each.name for each in made.columns), *made.dropped_columns, *renamed))
        has_query = made.kind == "view" and made.query != NO_QUERY and not made.columns
        if column in listed or (has_query and binder.heading(made.query).columns.has(column)):
            table = (binder if made.kind == "alter" else binder.file).place(made.table)
            yield Touch(binder.file.line_of(made.start), table, "defines", made.kind)


def _fills(write: Write, column: str) -> bool | None:
    """Whether a write gives a column its values. None if that is not known."""
    clause = write.clause
    if write.operation not in _FILLS:
        return False
    if column in (*clause.column_names, *(each.name.lower() for fill in clause.fills for each in fill.columns)):
        return True
    if clause.columns and all(fill.columns for fill in clause.fills):
        return None if any(each.unknown for each in clause.columns) else False
    if is_definition(clause) and clause.query != NO_QUERY:
        return write.binder.heading(clause.query).columns.has(column)
    table = write.binder.table(write.table, clause.statement)
    return table.has_column(column) if table else None


def column_names(script: Script, wanted: Wanted) -> list[str]:
    """Return what a script calls a table's columns, to suggest in place of one that is unknown."""
    binder = script.binder
    origins = dependencies([edge for each in mentions(binder) for edge in edges_of(binder, each)])
    used = [each.column for each in origins if wanted.fits(each.table)]
    return used + [c.name for made in binder.facts.definitions if wanted.fits(made.table) for c in made.columns]
