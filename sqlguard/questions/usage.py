"""Who uses a table or a column, and what a script depends on."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from sqlguard.analyses.call_graph import invocations, routine_of
from sqlguard.binding.binder import Binder
from sqlguard.binding.bindings import Bound
from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.joins.sources import Source
from sqlguard.lineage.fills import is_definition
from sqlguard.lineage.origins import Origin
from sqlguard.lineage.writes import Write
from sqlguard.model.ddl import Definition
from sqlguard.model.expressions import STAR
from sqlguard.model.findings import Location
from sqlguard.model.names import TableName, split_name
from sqlguard.model.queries import NO_QUERY
from sqlguard.model.routines import SCRIPT
from sqlguard.project.project import Script
from sqlguard.questions.columns import Mention, mentions, origins_of
from sqlguard.questions.identities import spelled
from sqlguard.questions.lookup import Wanted, tables_in

_FILLS = ("insert", "create-as", "replace", "load", "update", "merge")
ROLES = ("reads", "writes", "defines", "calls", "reaches", "grants")
# These run dynamic SQL, which is read in their place.
_RUNNERS = ("sp_executesql", "sp_rename")


class Use(Struct, frozen=True):
    """`side` is `source` for the first table of a FROM clause, and `target` for one that is joined or written.

    `via` is the view or synonym that the script names instead. A use that is not `certain` may be of another table.
    `routine` is the one that the use is in. `chain` has the routines by which it `reaches` the table, in order.
    """

    script_name: str
    line: int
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


class Dependency(Struct, frozen=True):
    """All that a script does to a stored table or a routine in one role. `line` is the first of `lines`."""

    script_name: str
    line: int
    table: str
    role: str
    operations: tuple[str, ...]
    lines: tuple[int, ...]


class Touch(NamedTuple):
    """A place where a script names a table."""

    location: Location
    table: TableName
    role: str
    operation: str
    side: str | None = None
    write: Write | None = None
    routine: int = SCRIPT

    def is_passed_to(self, table: TableName) -> bool:
        """Whether it is also a use of a table that is `behind` its own."""
        return self.role == "reads" or bool(self.write and table in [each.table for each in self.write.reached])


def routine_name(binder: Binder, number: int) -> str | None:
    return None if number == SCRIPT else spelled(binder.catalogue, binder.facts.routines[number].name)


def touches(script: Script) -> Iterator[Touch]:
    """A CREATE that fills a table writes it. One that only declares a table, view or synonym defines it."""
    defined = set()
    for table, location, source in script.reads:
        side = "target" if source and source.index else "source"
        routine = _routine_at(script.binder, source.query) if source else SCRIPT
        yield Touch(location, table, "reads", "select", side, routine=routine)
    for made, name in _definitions(script):
        if made.kind in ("view", "synonym") or (made.kind == "table" and made.query == NO_QUERY):
            defined.add((made.statement, name.key))
            yield Touch(script.binder.locate(made.start, made.end), name, "defines", made.kind)
    for write in script.writes:
        if (write.clause.statement, write.table.key) not in defined:
            yield Touch(write.location, write.table, "writes", write.operation, "target", write, routine_of(write))


def _routine_at(binder: Binder, query: int) -> int:
    return binder.facts.statements[binder.queries[query].statement].routine


def _calls(binder: Binder) -> Iterator[Touch]:
    """A function that the project does not define is most likely the server's, unless it is named with a schema."""
    known = set()
    for each in invocations(binder):
        known.add(each.start)
        yield Touch(each.location, each.name, "calls", each.target.routine.kind)
    for call in binder.facts.calls:
        is_routine = call.style != "function" or not call.is_bare
        if is_routine and call.start not in known and call.name.name.lower() not in _RUNNERS:
            kind = "procedure" if call.style == "procedure" else "function"
            yield Touch(binder.locate(call.start, call.end), call.name, "calls", kind)


def _definitions(script: Script) -> Iterator[tuple[Definition, TableName]]:
    binder = script.binder
    return (
        (made, (binder if made.kind == "alter" else binder.file).place(made.table)) for made in binder.facts.definitions
    )


def dependencies(script: Script) -> list[Dependency]:
    catalogue = script.binder.catalogue
    grouped: dict[tuple[int, str], list[Touch]] = {}
    for touch in sorted([*touches(script), *_calls(script.binder)], key=lambda touch: touch.location):
        if not touch.table.temporary:
            grouped.setdefault((ROLES.index(touch.role), spelled(catalogue, touch.table).lower()), []).append(touch)
    return [
        Dependency(
            script.path,
            group[0].location.line,
            spelled(catalogue, group[0].table),
            group[0].role,
            tuple(dict.fromkeys(touch.operation for touch in group)),
            tuple(dict.fromkeys(touch.location.line for touch in group)),
        )
        for group in map(grouped.__getitem__, sorted(grouped))
    ]


def behind(script: Script, name: TableName) -> Iterator[TableName]:
    """The tables under a view or synonym, at any depth."""
    pending, seen = [name], {name.key}
    while pending:
        table = script.project.table(pending.pop())
        under = [table.synonym_for] if table and table.synonym_for else []
        if table and table.kind == "view" and table.source:
            binder = script.binder.of(table.source.file)
            under = tables_in(binder, binder.queries[table.source.query].statement)
        for each in under:
            if each.key not in seen:
                seen.add(each.key)
                pending.append(each)
                yield each


class UseFinder:
    """`stand_ins` are the last parts of the names, in lower case, of views and synonyms that may lead to the table."""

    def __init__(self, catalogue: Catalogue, wanted: Wanted, stand_ins: set[str]) -> None:
        self._catalogue, self._wanted, self._stand_ins = catalogue, wanted, stand_ins
        self._reached: dict[TableName, list[TableName]] = {}

    def _tables(self, script: Script, name: TableName) -> list[TableName]:
        """The wanted tables that a read of this name reads."""
        if name not in self._reached:
            under = behind(script, name) if name.name.lower() in self._stand_ins and not name.temporary else ()
            self._reached[name] = [name] if self._wanted.fits(name) else list(filter(self._wanted.fits, under))
        return self._reached[name]

    def _is_certain(self, name: TableName) -> bool:
        return bool(name.schema) or len(split_name(self._wanted.pattern)) == 1

    def _use(
        self, script: Script, touch: Touch, table: TableName, column: str | None = None, certain: bool = True
    ) -> Use:
        via = None if table == touch.table else spelled(self._catalogue, touch.table)
        at, is_certain = touch.location, certain and self._is_certain(table)
        name = spelled(self._catalogue, table)
        routine = routine_name(script.binder, touch.routine)
        return Use(at.path, at.line, name, column, touch.role, touch.operation, touch.side, via, is_certain, routine)

    def _touched(self, script: Script) -> Iterator[tuple[Touch, TableName]]:
        for touch in touches(script):
            tables = self._tables(script, touch.table)
            if touch.write and touch.table not in tables:
                # The last of those reached may only be the first again, in the default schema.
                tables = [each.table for each in touch.write.reached if each.via and self._wanted.fits(each.table)]
                tables = list({spelled(self._catalogue, each): each for each in reversed(tables)}.values())
            elif touch.role != "reads":
                tables = [each for each in tables if each == touch.table]
            yield from ((touch, table) for table in tables)

    def of_table(self, script: Script) -> list[Use]:
        return _in_order([self._use(script, touch, table) for touch, table in self._touched(script)])

    def of_column(self, script: Script, column: str) -> list[Use]:
        found = [*self._reads(script, column), *self._stars(script, column), *self._defined(script, column)]
        for touch, table in self._touched(script):
            if touch.write and (certain := _fills(script, touch.write, column)) is not False:
                found.append(self._use(script, touch, table, column, bool(certain) and table == touch.table))
        return _in_order(found)

    def _reads(self, script: Script, column: str) -> Iterator[Use]:
        binder = script.binder
        for named in mentions(binder):
            for origin in self._origins(binder, named, column):
                table = origin.table if self._wanted.fits(origin.table) else origin.surface
                at = binder.locate(named.reference.start, named.reference.end)
                touch = Touch(at, origin.surface, "reads", named.clause, routine=_routine_at(binder, named.query))
                yield self._use(script, touch, table, column, origin.certain)

    def _origins(self, binder: Binder, named: Mention, column: str) -> list[Origin]:
        """A temp table's lineage passes through it, so a name that is bound to the table itself is taken first."""
        name, bound = column.lower(), named.bound
        if isinstance(bound, Bound) and bound.column.lower() == name:
            table = Source(binder, bound.query, bound.relation).table
            if table and self._wanted.fits(table):
                return [Origin(table, column, table, column)]
        found = []
        for origin in origins_of(binder, named):
            ends = ((origin.table, origin.column.lower()), (origin.surface, origin.surface_column.lower()))
            if any(own == name and self._wanted.fits(table) for table, own in ends):
                found.append(origin)
            elif origin.column == STAR and self._wanted.fits(origin.table):
                found.append(origin._replace(certain=False))
        return found

    def _stars(self, script: Script, column: str) -> Iterator[Use]:
        binder = script.binder
        for index in range(len(binder.queries)):
            for place in binder.starred_with(index, column.lower()) or ():
                source = Source(binder, *place)
                table = source.table
                if table and self._wanted.fits(table) and (has := source.has_column(column)) is not False:
                    touch = Touch(source.location, table, "reads", "select *", routine=_routine_at(binder, index))
                    yield self._use(script, touch, table, column, bool(has))

    def _defined(self, script: Script, column: str) -> Iterator[Use]:
        binder, name = script.binder, column.lower()
        for made, table in _definitions(script):
            if self._wanted.fits(table):
                renamed = (each for pair in made.renamed_columns for each in pair)
                listed = {each.lower() for each in (*(c.name for c in made.columns), *made.dropped_columns, *renamed)}
                is_made = (
                    made.kind == "view" and made.query != NO_QUERY and binder.heading(made.query).columns.has(name)
                )
                if name in listed or (is_made and not made.columns):
                    touch = Touch(binder.locate(made.start, made.end), table, "defines", made.kind)
                    yield self._use(script, touch, table, column)

    def column_names(self, script: Script) -> set[str]:
        """What the script calls the table's columns, to suggest in place of one that is unknown."""
        binder = script.binder
        used = {o.column for each in mentions(binder) for o in origins_of(binder, each) if self._wanted.fits(o.table)}
        return used | {c.name for made, table in _definitions(script) if self._wanted.fits(table) for c in made.columns}


def _fills(script: Script, write: Write, column: str) -> bool | None:
    """Whether a write gives a column its values. None if that is not known."""
    clause, name = write.clause, column.lower()
    if write.operation not in _FILLS:
        return False
    if name in clause.column_names or any(each.name.lower() == name for fill in clause.fills for each in fill.columns):
        return True
    if clause.columns and all(fill.columns for fill in clause.fills):
        return None if any(each.unknown for each in clause.columns) else False
    if is_definition(clause) and clause.query != NO_QUERY:
        return script.binder.heading(clause.query).columns.has(name)
    table = script.binder.table(write.table, clause.statement)
    return table.has_column(name) if table else None


def _in_order(uses: list[Use]) -> list[Use]:
    return sorted(dict.fromkeys(uses), key=lambda use: (use.line, ROLES.index(use.role), use.operation, use.table))
