"""The columns that a script refers to, and the tables that they, its outputs and its aliases may come from."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from sqlguard.binding.binder import Binder
from sqlguard.binding.bindings import Binding, Bound, Unbound
from sqlguard.binding.headings import Passed
from sqlguard.binding.references import is_star
from sqlguard.datatypes.inference import node_type
from sqlguard.datatypes.values import UNKNOWN
from sqlguard.joins.blocks import QueryBlock
from sqlguard.lineage.fills import filled, filled_columns
from sqlguard.lineage.nodes import Column, Edge, OfQuery, OfRelation, Wanted
from sqlguard.lineage.origins import dependencies
from sqlguard.lineage.outputs import of_binding
from sqlguard.lineage.writes import Write, writes_of
from sqlguard.model.expressions import STAR, ColumnRef
from sqlguard.model.facts import Fill
from sqlguard.model.names import TableName
from sqlguard.model.queries import NO_QUERY
from sqlguard.project.project import Script
from sqlguard.questions.identities import spelled
from sqlguard.questions.relationships import SUBQUERY
from sqlguard.questions.rows import Row


class Mention(NamedTuple):
    """A column's name in a clause, with what it is bound to."""

    query: int
    clause: str
    reference: ColumnRef
    bound: Binding


def mention(binder: Binder, query: int, clause: str, reference: ColumnRef) -> Mention:
    return Mention(query, clause, reference, binder.bind(query, reference))


def edges_of(binder: Binder, named: Mention) -> list[Edge]:
    return [] if named.reference.unknown else of_binding(binder, named.query, named.reference, named.bound, Wanted())


def mentions(binder: Binder) -> Iterator[Mention]:
    """Every column that a script refers to."""
    assigning = {fill.query for write in binder.facts.writes for fill in write.fills if fill.assigns or not write.table}
    for index, query in enumerate(binder.queries):
        in_joins = {each.reference: each for each in _in_joins(binder, index)} if query.joins else {}
        yield from in_joins.values()
        for reference, site in binder.references(index).items():
            if reference not in in_joins and not is_star(reference):
                clause = "select" if site.clause == "star" else site.clause
                yield mention(binder, index, "set" if clause == "select" and index in assigning else clause, reference)
        # An ordinal or ALL stands for an item of the select list.
        for reference in (each for value in query.group_by or () for each in value.references):
            if binder.references(index)[reference].clause != "group by":
                yield mention(binder, index, "group by", reference)


def _in_joins(binder: Binder, index: int) -> Iterator[Mention]:
    block = QueryBlock(binder, index)
    for clause in block.query.joins:
        own = set(clause.condition.columns()) if clause.condition else set()
        for test in block.on(clause):
            yield from (Mention(index, "join", *each) for each in (*test.left, *test.right) if each[0] in own)
        for named in clause.using:
            for bound in binder.using(index, clause, named.name):
                alias = block.query.relations[bound.relation].alias
                reference = ColumnRef(named.name, named.start, named.end, alias, bound.relation)
                yield Mention(index, "join", reference, bound)


class _Traced(Row, frozen=True, kw_only=True):
    """`tables` are the stored tables and views that a script itself names, and `sources` lie behind any views.

    Unless it is `certain`, it comes from only some of those.
    """

    tables: tuple[str, ...]
    sources: tuple[str, ...]
    certain: bool
    # None where that is not known.
    type: str | None
    nullable: bool | None


class ColumnReference(_Traced, frozen=True):
    """A column's name in a clause."""

    clause: str
    qualifier: str | None
    name: str


class OutputColumn(_Traced, frozen=True):
    """A column that a statement returns, or puts in `target`. `*` stands for those that nothing lists."""

    target: str | None
    name: str


class AliasColumn(_Traced, frozen=True):
    """A column of an entry in a FROM clause."""

    alias: str
    name: str


def traced(binder: Binder, edges: list[Edge]) -> dict[str, Any]:
    """Return the fields that say where a value comes from, and what it is."""
    origins = dependencies(edges)
    is_copy = len(edges) == 1 and not (edges[0].label or edges[0].certainty)
    typed = node_type(edges[0].node) if is_copy else UNKNOWN
    tables = {spelled(binder.catalogue, origin.surface) for origin in origins}
    named = [(f"{spelled(binder.catalogue, origin.table)}.{origin.column}", origin.certain) for origin in origins]
    sources = {text.lower(): text for text, _ in named}
    return {
        "tables": tuple(sorted(tables, key=str.lower)),
        "sources": tuple(sorted(sources.values(), key=str.lower)),
        "certain": sources.keys() == {text.lower() for text, is_certain in named if is_certain},
        "type": str(typed.type) or None,
        "nullable": typed.nullable,
    }


def references(script: Script) -> list[ColumnReference]:
    binder, rows = script.binder, []
    for named in sorted(mentions(binder), key=lambda each: each.reference.start):
        reference, fields = named.reference, traced(binder, edges_of(binder, named))
        fields["certain"] &= bool(fields["sources"]) or not isinstance(named.bound, Unbound)
        where = binder.path, binder.file.line_of(reference.start), named.clause, reference.qualifier or None
        rows.append(ColumnReference(*where, reference.name, **fields))
    return list(dict.fromkeys(rows))


class Made(NamedTuple):
    """A column that a statement puts in `target`, or returns."""

    offset: int
    target: TableName | None
    name: str
    edges: list[Edge]


def made_columns(binder: Binder) -> Iterator[Made]:
    fills = [(fill.query, write, fill) for write in writes_of(binder) for fill in write.clause.fills]
    results = [(index, None, None) for index in _results(binder) - {index for index, _, _ in fills}]
    for index, write, fill in sorted([*fills, *results], key=lambda each: each[0]):
        for name, position, edges in _written(write, fill) if write and fill else _returned(binder, index):
            target = write.table if write else None
            yield Made(_offset_of(binder, index, position), target, name or f"column {position + 1}", edges)


def outputs(script: Script) -> list[OutputColumn]:
    binder, rows = script.binder, []
    for offset, target, name, edges in made_columns(binder):
        line, table = binder.file.line_of(offset), spelled(binder.catalogue, target) if target else None
        rows.append(OutputColumn(binder.path, line, table, name, **traced(binder, edges)))
    return list(dict.fromkeys(rows))


def _results(binder: Binder) -> set[int]:
    """The queries whose rows may leave their statement for no table."""
    outermost = {query.statement: index for index, query in reversed(list(enumerate(binder.queries)))}
    writing = {write.statement for write in binder.facts.writes}
    found = {
        index
        for statement, index in outermost.items()
        if statement not in writing and (binder.queries[index].is_select or binder.queries[index].branches)
    }
    return (found | {each.result for each in binder.facts.statements}) - {NO_QUERY}


def _returned(binder: Binder, index: int) -> Iterator[tuple[str, int, list[Edge]]]:
    for position, name in enumerate(binder.heading(index).columns.names):
        yield name, position, [Edge(OfQuery(binder, Wanted(position), index))]


def _written(write: Write, fill: Fill) -> Iterator[tuple[str, int, list[Edge]]]:
    """Under the target's names for them, where those are known."""
    binder, given = write.binder, write.binder.heading(fill.query).columns
    names = filled_columns(binder, write.clause, fill, write.table)
    if not names or (given.is_listed and len(given.names) > len(names)):
        yield from _returned(binder, fill.query)
        return
    for position, name in enumerate(names):
        edges = filled(binder, write.clause, fill, write.table, Wanted(name))
        if edges:
            # What is only assumed of a `*` would list its whole table for every column.
            yield name, position, [edge for edge in edges if not edge.certainty] or edges


def _offset_of(binder: Binder, index: int, position: int) -> int:
    """Where an output's first column is, or else that of an earlier one."""
    while binder.queries[index].branches:
        index = binder.queries[index].branches[0]
    fields = binder.heading(index).fields
    for at in range(min(position, len(fields) - 1), -1, -1):
        field = fields[at]
        if isinstance(field, Passed):
            return binder.queries[field.place[0]].relations[field.place[1]].start
        if field.value.references:
            return field.value.references[0].start
    return binder.facts.statements[binder.queries[index].statement].start


def aliases(script: Script) -> list[AliasColumn]:
    """A CTE's or subquery's columns, and those of a table that the script uses."""
    binder = script.binder
    used: dict[tuple[int, int], dict[str, str]] = defaultdict(dict)
    for named in mentions(binder):
        if isinstance(bound := named.bound, Bound):
            used[bound.query, bound.relation].setdefault(bound.column.lower(), bound.column)
    rows = []
    for index, query in enumerate(binder.queries):
        for at, relation in enumerate(query.relations):
            names = binder.relation_columns(index, at).names if relation.query != NO_QUERY else ()
            listed = set(map(str.lower, names))
            columns: list[tuple[str, Column]] = [
                (name, place if name == STAR else name) for place, name in enumerate(names) if name
            ]
            columns += [(name, name) for key, name in used[index, at].items() if key not in listed]
            where = binder.path, binder.file.line_of(relation.start), relation.alias or relation.name or SUBQUERY
            for name, column in columns:
                edges = [Edge(OfRelation(binder, Wanted(column), index, at))]
                rows.append(AliasColumn(*where, name, **traced(binder, edges)))
    return sorted(dict.fromkeys(rows), key=lambda row: row.line)
