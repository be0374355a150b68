"""Who uses a table or a column, and what a script depends on."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from sqlguard.binding.bindings import Bound
from sqlguard.joins.sources import Source
from sqlguard.lineage.origins import Origin
from sqlguard.lineage.writes import Write
from sqlguard.model.facts import NO_QUERY, Definition, Form
from sqlguard.model.findings import Location
from sqlguard.model.names import TableName, split_name
from sqlguard.project.script import Script
from sqlguard.questions.lookup import Wanted, tables_in
from sqlguard.questions.tracing import Mention, Tracer, references_in

_FILLS = ("insert", "create-as", "replace", "load", "update", "merge")
_ROLES = ("reads", "writes", "defines")


class Use(Struct, frozen=True):
    """`side` is `source` for the first table of a FROM clause, and `target` for one that is joined or written.

    `via` is the view or synonym that the script names instead. A use that is not `certain` may be of another table.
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


class Dependency(Struct, frozen=True):
    """All that a script does to a stored table in one role. `line` is the first of `lines`."""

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


def touches(script: Script) -> Iterator[Touch]:
    """A CREATE that fills a table writes it. One that only declares a table, view or synonym defines it."""
    defined = set()
    for table, location, source in script.reads:
        yield Touch(location, table, "reads", "select", "target" if source and source.index else "source")
    for made, name in _definitions(script):
        if made.kind in ("view", "synonym") or (made.kind == "table" and made.query == NO_QUERY):
            defined.add((made.statement, name.key))
            yield Touch(script.resolver.locate(made.start, made.end), name, "defines", made.kind)
    for write in script.writes:
        if (write.clause.statement, write.table.key) not in defined:
            yield Touch(write.location, write.table, "writes", write.operation, "target", write)


def _definitions(script: Script) -> Iterator[tuple[Definition, TableName]]:
    resolver = script.resolver
    return (
        (made, resolver.place(made.table, by_catalogue=made.kind == "alter")) for made in resolver.facts.definitions
    )


def dependencies(script: Script) -> list[Dependency]:
    grouped: dict[tuple[int, str], list[Touch]] = {}
    for touch in sorted(touches(script), key=lambda touch: touch.location):
        if not touch.table.temporary:
            grouped.setdefault((_ROLES.index(touch.role), touch.table.key), []).append(touch)
    return [
        Dependency(
            script.path,
            group[0].location.line,
            str(group[0].table),
            group[0].role,
            tuple(dict.fromkeys(touch.operation for touch in group)),
            tuple(dict.fromkeys(touch.location.line for touch in group)),
        )
        for group in map(grouped.__getitem__, sorted(grouped))
    ]


def _behind(script: Script, name: TableName) -> Iterator[TableName]:
    """The tables under a view or synonym, at any depth."""
    pending, seen = [name], {name.key}
    while pending:
        table = script.project.table(pending.pop())
        under = [table.synonym_for] if table and table.synonym_for else []
        if table and table.kind == "view" and table.source:
            resolver, index = table.source
            under = tables_in(resolver, resolver.queries[index].statement)
        for each in under:
            if each.key not in seen:
                seen.add(each.key)
                pending.append(each)
                yield each


class UseFinder:
    """`stand_ins` are the last parts of the names, in lower case, of views and synonyms that may lead to the table."""

    def __init__(self, wanted: Wanted, stand_ins: set[str]) -> None:
        self._wanted, self._stand_ins = wanted, stand_ins
        self._reached: dict[TableName, list[TableName]] = {}

    def _tables(self, script: Script, name: TableName) -> list[TableName]:
        """The wanted tables that a read of this name reads."""
        if name not in self._reached:
            under = _behind(script, name) if name.name.lower() in self._stand_ins and not name.temporary else ()
            self._reached[name] = [name] if self._wanted.fits(name) else list(filter(self._wanted.fits, under))
        return self._reached[name]

    def _is_certain(self, name: TableName) -> bool:
        return bool(name.schema) or len(split_name(self._wanted.pattern)) == 1

    def _use(self, touch: Touch, table: TableName, column: str | None = None, certain: bool = True) -> Use:
        via = None if table == touch.table else str(touch.table)
        at, is_certain = touch.location, certain and self._is_certain(table)
        return Use(at.path, at.line, str(table), column, touch.role, touch.operation, touch.side, via, is_certain)

    def _touched(self, script: Script) -> Iterator[tuple[Touch, TableName]]:
        for touch in touches(script):
            for table in self._tables(script, touch.table):
                is_passed_on = touch.role == "reads" or (
                    touch.write and table in [r.table for r in touch.write.reached]
                )
                if table == touch.table or is_passed_on:
                    yield touch, table

    def of_table(self, script: Script) -> list[Use]:
        return _in_order([self._use(touch, table) for touch, table in self._touched(script)])

    def of_column(self, script: Script, column: str) -> list[Use]:
        found = [*self._reads(script, column), *self._stars(script, column), *self._defined(script, column)]
        for touch, table in self._touched(script):
            if touch.write and (certain := _fills(script, touch.write, column)) is not False:
                found.append(self._use(touch, table, column, bool(certain) and table == touch.table))
        return _in_order(found)

    def _reads(self, script: Script, column: str) -> Iterator[Use]:
        tracer = Tracer(script)
        names = {read.table.name.lower() for read in script.reads}
        # A view may call the column anything.
        for mention in tracer.mentions(None if names & self._stand_ins else _names_for(script, column)):
            start, operation = mention.reference.start, mention.clause
            for origin in self._origins(tracer, mention, column):
                table = origin.table if self._wanted.fits(origin.table) else origin.surface
                touch = Touch(script.resolver.locate(start, start + 1), origin.surface, "reads", operation)
                is_proven = origin in self._origins(tracer, mention, column, True)
                yield self._use(touch, table, column, is_proven)

    def _origins(self, tracer: Tracer, mention: Mention, column: str, certain: bool = False) -> list[Origin]:
        """A temp table's lineage passes through it, so a name that is bound to the table itself is taken first."""
        name, bound = column.lower(), mention.bound
        if isinstance(bound, Bound) and bound.column.lower() == name and tracer.alias_position(mention) is None:
            table = Source(tracer.resolver, bound.query, bound.relation).table
            if table and self._wanted.fits(table):
                return [Origin(table, column, table, column)]
        return [
            origin
            for origin in tracer.origins(mention, certain)
            if (origin.column.lower() == name and self._wanted.fits(origin.table))
            or (origin.surface_column.lower() == name and self._wanted.fits(origin.surface))
        ]

    def _stars(self, script: Script, column: str) -> Iterator[Use]:
        resolver = script.resolver
        for index in range(len(resolver.queries)):
            for at in (
                at for star in resolver.stars(index, column.lower()) for at in resolver.starred(index, star) or ()
            ):
                source = Source(resolver, index, at)
                if (
                    (table := source.table)
                    and self._wanted.fits(table)
                    and (has := source.has_column(column)) is not False
                ):
                    yield self._use(Touch(source.location, table, "reads", "select *"), table, column, bool(has))

    def _defined(self, script: Script, column: str) -> Iterator[Use]:
        resolver, name = script.resolver, column.lower()
        for made, table in _definitions(script):
            if self._wanted.fits(table):
                renamed = (each for pair in made.renamed_columns for each in pair)
                listed = {each.lower() for each in (*(c.name for c in made.columns), *made.dropped_columns, *renamed)}
                is_made = made.kind == "view" and made.query != NO_QUERY and resolver.query_has(made.query, name)
                if name in listed or (is_made and not made.columns):
                    touch = Touch(resolver.locate(made.start, made.end), table, "defines", made.kind)
                    yield self._use(touch, table, column)

    def column_names(self, script: Script) -> set[str]:
        """What the script calls the table's columns, to suggest in place of one that is unknown."""
        tracer = Tracer(script)
        used = {o.column for each in tracer.mentions() for o in tracer.origins(each) if self._wanted.fits(o.table)}
        return used | {c.name for made, table in _definitions(script) if self._wanted.fits(table) for c in made.columns}


def _names_for(script: Script, column: str) -> set[str]:
    """A column's name, and those that the script's queries, CTEs and temp tables may pass its values on under."""
    names, facts = {column.lower()}, script.resolver.facts
    names |= {name.lower() for query in facts.queries for each in query.relations for name in each.column_aliases}
    if any(write.table and write.table.temporary for write in facts.writes):
        names |= {name.lower() for write in facts.writes for name in write.columns}
        names |= {each.name.lower() for made in facts.definitions for each in made.columns}
    read_on = [output for query in facts.queries for output in query.outputs if output.value.form != Form.STAR]
    passed = [(o.name.lower(), {ref.name.lower() for ref in references_in(o.value)}) for o in read_on]
    while more := {name for name, used in passed if name not in names and not used.isdisjoint(names)}:
        names |= more
    return names


def _fills(script: Script, write: Write, column: str) -> bool | None:
    """Whether a write gives a column its values. None if that is not known."""
    clause, name = write.clause, column.lower()
    if write.operation not in _FILLS:
        return False
    if clause.columns:
        return name in map(str.lower, clause.columns) or (None if "" in clause.columns else False)
    if write.operation == "create-as" and clause.query != NO_QUERY:
        return script.resolver.query_has(clause.query, name)
    table = script.resolver.table(write.table, clause.statement)
    return table.has_column(name) if table else None


def _in_order(uses: list[Use]) -> list[Use]:
    return sorted(dict.fromkeys(uses), key=lambda use: (use.line, _ROLES.index(use.role), use.operation, use.table))
