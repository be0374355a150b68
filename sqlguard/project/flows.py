"""Follow the values that a write stores back through every query, temp table, view and script on their way.

Lineage stops at the first stored table, and at a `*` that it cannot expand. This goes on through both.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, NamedTuple

from sqlguard.model.facts import NO_QUERY, ColumnRef, Form, Value
from sqlguard.model.findings import Related
from sqlguard.model.names import TableName, split_name
from sqlguard.project.bindings import Bound
from sqlguard.project.catalogue import is_same
from sqlguard.project.outputs import Column, branch_columns, output_at, star_holders
from sqlguard.project.sources import Source
from sqlguard.project.tables import Table
from sqlguard.project.writes import Write

if TYPE_CHECKING:
    from sqlguard.project.project import Project
    from sqlguard.project.resolver import Resolver

EVERY = "*"
_EMPTIES = ("drop", "truncate", "create-as")


class Wanted(NamedTuple):
    """A column, or EVERY one but those `left_out`. It is `sure` unless another table may be the one that has it."""

    column: Column
    left_out: frozenset[str] = frozenset()
    sure: bool = True


class _Output(NamedTuple):
    path: str
    query: int
    wanted: Wanted


class _Stored(NamedTuple):
    """A table as one statement finds it."""

    path: str
    statement: int
    table: TableName
    wanted: Wanted


_Node = _Output | _Stored
_Edge = tuple[_Node, Related | None]


class Trail(NamedTuple):
    """A hop, and those after it on the way to the write."""

    hop: Related
    onward: Trail | None


class Feed(NamedTuple):
    """A stored column whose values reach a write. `column` is `*` for a table whose columns are not known."""

    table: TableName
    wanted: Wanted
    definition: Table | None
    trail: Trail | None

    @property
    def column(self) -> str:
        return str(self.wanted.column)

    @property
    def hops(self) -> tuple[Related, ...]:
        """Each read and write on the way, starting at the column."""
        hops, trail = [], self.trail
        while trail:
            hops.append(trail.hop)
            trail = trail.onward
        return tuple(hops)

    def matching(self, pattern: str) -> str | None:
        """The column that a pattern for a table or for `table.column` selects here, or `*` for the whole table.

        A pattern that spells out a table and a column is taken as evidence that the table has the column.
        """
        *qualifiers, last = split_name(pattern.lower())
        if self.table.matches(pattern) or (last == EVERY and qualifiers and self.table.matches(".".join(qualifiers))):
            return EVERY if self.wanted.sure else None
        if not qualifiers or not self.table.matches(".".join(qualifiers)):
            return None
        column = last if self.column == EVERY else self.column
        has_it = self.definition.has_column(column.lower()) if self.definition else None
        is_vouched = has_it is None and not any(mark in qualifiers[-1] + last for mark in "*?")
        is_shown = has_it or is_vouched or (self.wanted.sure and self.column != EVERY)
        return column if is_shown and fnmatchcase(column.lower(), last) and last not in self.wanted.left_out else None


class Flows:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._edges: dict[_Node, list[_Edge]] = {}

    def into(self, write: Write) -> Iterator[Feed]:
        """The stored columns that feed a write, nearest first. Columns that only steer or filter do not."""
        pending: deque[tuple[_Node, Trail | None]] = deque(
            (node, Trail(hop, None) if hop else None) for node, hop in _written(write, Wanted(EVERY))
        )
        seen = {node for node, _ in pending}
        while pending:
            node, trail = pending.popleft()
            if isinstance(node, _Stored) and not node.table.temporary:
                # What the target already holds is not this write's doing.
                if is_same(node.table, write.table):
                    continue
                definition = self._project.resolver(node.path).table(node.table, node.statement)
                yield Feed(node.table, node.wanted, definition, trail)
            if node not in self._edges:
                resolver = self._project.resolver(node.path)
                self._edges[node] = list(
                    self._of_table(resolver, node) if isinstance(node, _Stored) else _of_output(resolver, node)
                )
            for earlier, hop in self._edges[node]:
                if earlier not in seen:
                    seen.add(earlier)
                    pending.append((earlier, Trail(hop, trail) if hop else trail))

    def _of_table(self, resolver: Resolver, node: _Stored) -> Iterator[_Edge]:
        name, wanted = node.table, node.wanted
        table = resolver.table(name, node.statement)
        if table and table.synonym_for:
            hop = Related(table.location, f"{table.name} is a synonym for {table.synonym_for}")
            yield node._replace(table=table.synonym_for), hop
        elif table and table.kind == "view" and table.source:
            hop = Related(table.location, f"view {table.name} passes it on{_as(wanted)}")
            if (output := _renamed(wanted, table.source_names)) is not None:
                yield _Output(table.source[0].path, table.source[1], output), hop
        else:
            for write in reversed(self._fills(resolver, node)):
                if _overwrites(write) and write.resolver is resolver and write.clause.statement < node.statement:
                    assigned = frozenset(map(str.lower, write.clause.columns))
                    yield from self._hops_of(write, wanted)
                    if str(wanted.column).lower() in assigned:
                        return
                    wanted = wanted._replace(left_out=wanted.left_out | assigned)
                else:
                    yield from self._hops_of(write, wanted)

    @staticmethod
    def _hops_of(write: Write, wanted: Wanted) -> Iterator[_Edge]:
        hop = Related(write.location, f"it is written to {write.table}{_as(wanted)}")
        return ((node, hop) for node, _ in _written(write, wanted))

    def _fills(self, resolver: Resolver, node: _Stored) -> list[Write]:
        """A script that has just emptied and filled a table reads its own rows. Any other reads everyone's."""
        own = [write for write in resolver.writes_to(node.table) if write.clause.statement < node.statement]
        emptied = [at for at, write in enumerate(own) if _empties(write)]
        fresh = own[emptied[-1] :] if emptied else own
        if node.table.temporary:
            return fresh
        is_refilled = emptied and any(write.clause.query != NO_QUERY for write in fresh)
        if is_refilled and not any(
            d.kind == "view" and d.statement == node.statement for d in resolver.facts.definitions
        ):
            return fresh
        resolvers = map(self._project.resolver, self._project.writers_of(node.table))
        return [write for writer in resolvers for write in writer.writes_to(node.table)]


def _as(wanted: Wanted) -> str:
    return "" if wanted.column == EVERY else f" as {wanted.column}"


def _empties(write: Write) -> bool:
    is_remade = (write.operation, write.clause.actions) == ("replace", ()) or (
        write.operation == "create" and write.table.temporary
    )
    return write.operation in _EMPTIES or is_remade


def _overwrites(write: Write) -> bool:
    """An UPDATE of every row."""
    query = write.resolver.queries[write.clause.query] if write.operation == "update" else None
    return bool(query and not query.where and len(query.relations) == 1)


def _renamed(wanted: Wanted, names: tuple[str, ...]) -> Wanted | None:
    """What to ask of a query whose outputs are given these names."""
    lowered = [name.lower() for name in names]
    if not names or wanted.column == EVERY:
        return wanted
    name = str(wanted.column).lower()
    return Wanted(lowered.index(name)) if name in lowered else None


def _written(write: Write, wanted: Wanted) -> Iterator[_Edge]:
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


def _copied(write: Write, wanted: Wanted) -> Iterator[_Edge]:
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


def _of_output(resolver: Resolver, node: _Output) -> Iterator[_Edge]:
    index, wanted = node.query, node.wanted
    query = resolver.queries[index]
    if wanted.column == EVERY and wanted.left_out and (names := resolver.output_names(index)):
        kept = [at for at, name in enumerate(names) if name.lower() not in wanted.left_out]
        yield from ((node._replace(wanted=Wanted(at)), None) for at in kept)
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


def _of_starred(resolver: Resolver, index: int, relations: list[int] | None, wanted: Wanted) -> Iterator[_Edge]:
    for at in relations or ():
        yield from _of_source(Source(resolver, index, at), wanted)


def _of_value(resolver: Resolver, index: int, value: Value) -> Iterator[_Edge]:
    for subquery in value.subqueries:
        yield _Output(resolver.path, subquery, Wanted(EVERY)), None
    for reference in value.columns:
        yield from () if reference.unknown else _of_reference(resolver, index, reference)


def _of_reference(resolver: Resolver, index: int, reference: ColumnRef) -> Iterator[_Edge]:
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


def _of_source(source: Source, wanted: Wanted) -> Iterator[_Edge]:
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


def _read(resolver: Resolver, statement: int, name: TableName, wanted: Wanted, hop: Related | None) -> Iterator[_Edge]:
    table, each = resolver.table(name, statement), [wanted]
    if table and wanted.column == EVERY:
        left_out = wanted.left_out | table.doubtful | (table.dropped - table.columns.keys())
        names = table.column_names()
        known = [column.name for column in table.columns.values()] if names is None else names
        each = [Wanted(column) for column in known if column.lower() not in left_out]
        if names is None or "" in names:
            each.append(Wanted(EVERY, left_out))
    return ((_Stored(resolver.path, statement, name, one), hop) for one in each)
