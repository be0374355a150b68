"""The steps by which values move between queries, temp tables, views and scripts, taken backwards.

Lineage stops at the first stored table, and at a `*` that it cannot expand. These steps go on through both.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from sqlguard.binding.bindings import Bound
from sqlguard.binding.outputs import Column, branch_columns, output_at, star_holders
from sqlguard.catalogue.catalogue import is_same
from sqlguard.joins.sources import Source
from sqlguard.lineage.writes import Write
from sqlguard.model.facts import NO_QUERY, ColumnRef, Form, Value
from sqlguard.model.findings import Related
from sqlguard.model.names import TableName

if TYPE_CHECKING:
    from sqlguard.binding.resolver import Resolver
    from sqlguard.project.project import Project

EVERY = "*"


class Wanted(NamedTuple):
    """A column, or EVERY one but those `left_out`. It is `sure` unless another table may be the one that has it."""

    column: Column
    left_out: frozenset[str] = frozenset()
    sure: bool = True


class _Output(Struct, frozen=True, cache_hash=True):
    path: str
    query: int
    wanted: Wanted


class Stored(Struct, frozen=True, cache_hash=True):
    """A table as one statement finds it."""

    path: str
    statement: int
    table: TableName
    wanted: Wanted


class _Filled(Struct, frozen=True, cache_hash=True):
    """A table after one script's first `count` writes to it. It is `refilled` if a later one brought rows."""

    path: str
    count: int
    table: TableName
    wanted: Wanted
    refilled: bool = False


class _Shared(Struct, frozen=True, cache_hash=True):
    """A table as all scripts together leave it."""

    table: TableName
    wanted: Wanted


Node = _Output | Stored | _Filled | _Shared
Edge = tuple[Node, Related | None]


def edges_of(project: Project, node: Node) -> Iterator[Edge]:
    if isinstance(node, _Shared):
        writers = map(project.resolver, project.writers_of(node.table))
        return (edge for each in writers for write in each.writes_to(node.table) for edge in _hop(write, node.wanted))
    resolver = project.resolver(node.path)
    if isinstance(node, _Output):
        return _of_output(resolver, node)
    return _of_table(resolver, node) if isinstance(node, Stored) else _of_filled(resolver, node)


def _of_table(resolver: Resolver, node: Stored) -> Iterator[Edge]:
    name, wanted = node.table, node.wanted
    table = resolver.table(name, node.statement)
    if table and table.synonym_for:
        hop = Related(table.location, f"{table.name} is a synonym for {table.synonym_for}")
        yield replace(node, table=table.synonym_for), hop
    elif table and table.kind == "view" and table.source:
        hop = Related(table.location, f"view {table.name} passes it on{_as(wanted)}")
        if (output := _renamed(wanted, table.source_names)) is not None:
            yield _Output(table.source[0].path, table.source[1], output), hop
    elif node.statement in resolver.view_statements and not name.temporary:
        # A view is read long after the script that made it.
        yield _Shared(name, wanted), None
    else:
        count = bisect_left(resolver.writes_to(name), node.statement, key=lambda write: write.clause.statement)
        yield _Filled(node.path, count, name, wanted), None


def _of_filled(resolver: Resolver, node: _Filled) -> Iterator[Edge]:
    """A script that has emptied and filled a table reads its own rows. Any other reads everyone's."""
    wanted = node.wanted
    if not node.count:
        yield from () if node.table.temporary else [(_Shared(node.table, wanted), None)]
        return
    write = resolver.writes_to(node.table)[node.count - 1]
    yield from _hop(write, wanted)
    refilled = node.refilled or (write.clause.query != NO_QUERY and write.operation not in ("update", "delete"))
    if write.operation == "update" and _visits_every_row(write):
        wanted = wanted._replace(left_out=wanted.left_out.union(map(str.lower, write.clause.columns)))
    is_first = _empties(write) and (refilled or node.table.temporary)
    if not is_first and str(wanted.column).lower() not in wanted.left_out:
        yield replace(node, count=node.count - 1, wanted=wanted, refilled=refilled), None


def _hop(write: Write, wanted: Wanted) -> Iterator[Edge]:
    hop = Related(write.location, f"it is written to {write.table}{_as(wanted)}")
    return ((node, hop) for node, _ in written(write, wanted))


def _as(wanted: Wanted) -> str:
    return "" if wanted.column == EVERY else f" as {wanted.column}"


def _empties(write: Write) -> bool:
    if write.operation == "delete":
        return _visits_every_row(write)
    if write.operation == "create":
        return write.table.temporary
    return write.operation in ("drop", "truncate", "create-as") or write.actions == ("replace",)


def _visits_every_row(write: Write) -> bool:
    query = None if write.clause.table else write.resolver.queries[write.clause.query]
    return bool(query and not query.where and len(query.relations) == 1)


def _renamed(wanted: Wanted, names: tuple[str, ...]) -> Wanted | None:
    """What to ask of a query whose outputs are given these names."""
    lowered = [name.lower() for name in names]
    if not names or wanted.column == EVERY:
        return wanted
    name = str(wanted.column).lower()
    return Wanted(lowered.index(name)) if name in lowered else None


def written(write: Write, wanted: Wanted) -> Iterator[Edge]:
    """Where a write takes a column's values from."""
    resolver, clause = write.resolver, write.clause
    if clause.query == NO_QUERY:
        yield from _copied(write, wanted)
    elif clause.table:
        output: Column | None = wanted.column
        if wanted.column != EVERY:
            output = resolver.lineage.written_output(clause, write.table, str(wanted.column))
        if output is not None:
            sure = wanted.sure or isinstance(output, int)
            yield _Output(resolver.path, clause.query, wanted._replace(column=output, sure=sure)), None
    else:
        for assignment in resolver.queries[clause.query].outputs:
            name = assignment.name.lower()
            if assignment.value.form == Form.STAR:
                yield from _of_starred(resolver, clause.query, resolver.starred(clause.query, assignment), wanted)
            elif (
                assignment.name in clause.columns
                and name not in wanted.left_out
                and str(wanted.column).lower() in (EVERY, name)
            ):
                yield from _of_value(resolver, clause.query, assignment.value)


def _copied(write: Write, wanted: Wanted) -> Iterator[Edge]:
    """A write with no query of its own: a clone, a rename, or VALUES that hold subqueries."""
    resolver, statement = write.resolver, write.clause.statement
    for step in resolver.steps(write.table) if write.operation in ("create-as", "rename") else ():
        if step.definition.statement == statement and step.definition.other and is_same(step.name, write.table):
            original = resolver.place(step.definition.other)
            yield from _read(resolver, statement, original, wanted, Related(write.location, f"{original} is copied"))
    indexes = resolver.queries_of(statement)
    if (
        write.operation == "insert"
        and indexes
        and wanted.column == EVERY
        and not resolver.queries[indexes[0]].relations
    ):
        yield _Output(resolver.path, indexes[0], wanted), None


def _of_output(resolver: Resolver, node: _Output) -> Iterator[Edge]:
    index, wanted = node.query, node.wanted
    query = resolver.queries[index]
    if wanted.column == EVERY and wanted.left_out and (names := resolver.output_names(index)):
        kept = [at for at, name in enumerate(names) if name.lower() not in wanted.left_out]
        yield from ((replace(node, wanted=Wanted(at)), None) for at in kept)
    elif query.branches:
        every = [(branch, EVERY) for branch in query.branches]
        for branch, column in every if wanted.column == EVERY else branch_columns(resolver, index, wanted.column):
            yield _Output(node.path, branch, wanted._replace(column=column)), None
    elif wanted.column == EVERY:
        for output in query.outputs:
            if output.value.form == Form.STAR:
                left_out = wanted.left_out | {ref.name.lower() for ref in output.value.steering}
                yield from _of_starred(resolver, index, resolver.starred(index, output), Wanted(EVERY, left_out))
            elif output.name.lower() not in wanted.left_out:
                yield from _of_value(resolver, index, output.value)
    elif isinstance(found := output_at(resolver, index, wanted.column), str):
        holders = star_holders(resolver, index, found)
        yield from _of_starred(resolver, index, holders, Wanted(found, sure=wanted.sure and len(holders) == 1))
    elif found:
        yield from _of_value(resolver, index, found)


def _of_starred(resolver: Resolver, index: int, relations: list[int] | None, wanted: Wanted) -> Iterator[Edge]:
    for at in relations or ():
        yield from _of_source(Source(resolver, index, at), wanted)


def _of_value(resolver: Resolver, index: int, value: Value) -> Iterator[Edge]:
    if value.is_test:
        return
    for subquery in value.subqueries:
        yield _Output(resolver.path, subquery, Wanted(EVERY)), None
    for reference in value.columns:
        yield from () if reference.unknown else _of_reference(resolver, index, reference)


def _of_reference(resolver: Resolver, index: int, reference: ColumnRef) -> Iterator[Edge]:
    name, query = reference.name.lower(), resolver.queries[index]
    bound = resolver.bind(index, reference)
    is_certain = isinstance(bound, Bound) and (reference.qualifier or resolver.relation_has(*bound[:2], name))
    # `row_to_json(c)` takes the whole row.
    rows = [
        at
        for at, r in enumerate(query.relations)
        if r.alias.lower() == name and not (r.table and r.table.name == r.alias)
    ]
    if rows and not is_certain and not reference.qualifier:
        yield from _of_starred(resolver, index, rows, Wanted(EVERY))
    elif isinstance(bound, Bound):
        may_be_variable = not is_certain and resolver.facts.statements[query.statement].has_variables
        yield from _of_source(Source(resolver, *bound[:2]), Wanted(bound.column, sure=not may_be_variable))
    elif bound.reason == "unplaced":
        yield from _of_starred(resolver, index, list(bound.candidates), Wanted(reference.name, sure=False))
    elif bound.reason == "no-column" and name in resolver.output_positions(index):
        yield _Output(resolver.path, index, Wanted(name)), None


def _of_source(source: Source, wanted: Wanted) -> Iterator[Edge]:
    resolver, relation = source.resolver, source.relation
    output = _renamed(wanted, relation.column_aliases) or wanted
    if relation.query != NO_QUERY:
        yield _Output(resolver.path, relation.query, output), None
    elif table := source.table:
        if isinstance(output.column, int):
            names = (source.definition and source.definition.column_names()) or []
            if output.column >= len(names):
                return
            output = Wanted(names[output.column])
        statement = resolver.queries[source.query].statement
        hop = None if table.temporary else Related(source.location, f"{table} is read")
        yield from _read(resolver, statement, table, output, hop)
    elif relation.arguments and wanted.sure and (wanted.column == EVERY or len(relation.column_aliases) < 2):
        # A function's argument cannot be its own result.
        own = (source.query, source.index)
        for reference in relation.arguments.columns:
            if (
                isinstance(bound := resolver.bind(source.query, reference, range(source.index)), Bound)
                and bound[:2] < own
            ):
                yield from _of_source(Source(resolver, *bound[:2]), Wanted(bound.column))


def _read(resolver: Resolver, statement: int, name: TableName, wanted: Wanted, hop: Related | None) -> Iterator[Edge]:
    table, each = resolver.table(name, statement), [wanted]
    if table and wanted.column == EVERY:
        left_out = wanted.left_out | table.doubtful | (table.dropped - table.columns.keys())
        names = table.column_names()
        known = [column.name for column in table.columns.values()] if names is None else names
        each = [Wanted(column) for column in known if column.lower() not in left_out]
        if names is None or "" in names:
            each.append(Wanted(EVERY, left_out))
    return ((Stored(resolver.path, statement, name, one), hop) for one in each)
