"""A write, with its target resolved through aliases, CTEs, views and synonyms."""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from sqlguard.binding.binder import Binder
from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.catalogue.places import DEFAULT_SCHEMAS, is_same
from sqlguard.catalogue.tables import Table
from sqlguard.lineage.cascades import Change, knock_on
from sqlguard.lineage.effects import effects_of
from sqlguard.lineage.fills import is_definition
from sqlguard.lineage.nodes import Certainty, Label, Node, OfQuery, OfRelation, OfTable, Wanted
from sqlguard.lineage.outputs import of_query, of_relation
from sqlguard.model.expressions import STAR
from sqlguard.model.facts import WriteClause
from sqlguard.model.findings import Location, Related
from sqlguard.model.names import TableName
from sqlguard.model.queries import NO_QUERY

Operation = Literal[
    "alter", "create", "create-as", "delete", "drop", "insert", "load",
    "merge", "refresh", "rename", "replace", "swap", "truncate", "update",
]  # fmt: skip
# Tables, each with its own names for the columns that are written.
_Targets = dict[TableName, tuple[str, ...]]

# The others act on a view or synonym itself.
_PASS_THROUGH = ("insert", "update", "delete", "merge", "load", "truncate")


class Reached(NamedTuple):
    """A table that a write changes, and the views, synonyms and keys on the way."""

    table: TableName
    via: tuple[Related, ...] = ()


class Write(Struct, frozen=True):
    binder: Binder
    clause: WriteClause
    table: TableName
    start: int

    @property
    def operation(self) -> str:
        """One of the values of `Operation`."""
        return self.clause.operation

    @property
    def actions(self) -> tuple[str, ...]:
        """All that it can do: an upsert inserts and updates, and a load inserts."""
        return self.clause.actions or ("insert" if self.operation == "load" else self.operation,)

    @property
    def effects(self) -> tuple[str, ...]:
        """What it does beyond its operation, with no alias or literal: `sets name`, `no WHERE`, `drops fax`."""
        return tuple(effects_of(self.binder.facts, self.clause))

    @property
    def location(self) -> Location:
        return self.binder.locate(self.start, self.start + self.clause.end - self.clause.start)

    @property
    def visits_every_row(self) -> bool:
        """Whether it is an UPDATE or DELETE of every row."""
        query = None if self.clause.table else self.binder.queries[self.clause.query]
        return bool(
            query and not (query.where or query.thinned) and len(query.relations) == 1 and query.relations[0].table
        )

    @property
    def empties(self) -> bool:
        """Whether none of the rows that the table had are left."""
        if self.operation == "delete":
            return self.visits_every_row
        if self.operation == "create":
            return self.table.temporary
        return self.operation in ("drop", "truncate") or is_definition(self.clause)

    def is_start(self, refilled: bool) -> bool:
        """Whether to look no further back for a table's rows. One that is emptied and then read was not always."""
        return self.empties and (refilled or (self.table.temporary and self.operation != "delete"))

    @property
    def reached(self) -> list[Reached]:
        """Its own table first, then all that change with it: under a view or synonym, by a cascade, or as its parts."""
        change = Change(self.table, frozenset(self.actions), self.clause.column_names, self.clause.reach)
        reached = self.binder.memo.ask([Reached(self.table)], _reached, self.binder, change, self.clause.statement)
        if self.table.name == STAR:
            is_default = self.table.known_schema == self.binder.dialect.default_schema.lower() != ""
            hop = Related(self.location, "all that it holds goes with it")
            return reached + [Reached(name, (hop,)) for name in self.binder.catalogue.tables_in(self.table, is_default)]
        return reached


def _reached(binder: Binder, first: Change, statement: int) -> list[Reached]:
    found = {first.table: Reached(first.table)}
    pending, seen = deque([(first, found[first.table].via)]), {first}
    while pending:
        change, via = pending.popleft()
        for step, hop in _next_changes(binder, change, statement):
            if step not in seen:
                seen.add(step)
                found.setdefault(step.table, Reached(step.table, (*via, hop)))
                pending.append((step, (*via, hop)))
    # A name that nothing has placed is where the server puts it when it is not told.
    default = binder.dialect.default_schema
    bare = [
        each for each in found.values() if not (each.table.schema or each.table.temporary or each.table.unknown_name)
    ]
    return [*found.values(), *(Reached(replace(table, schema=default), via) for table, via in bare if default)]


def _next_changes(binder: Binder, change: Change, statement: int) -> Iterator[tuple[Change, Related]]:
    table = binder.table(change.table, statement)
    if table and not change.actions.isdisjoint(_PASS_THROUGH):
        for base, columns in _under(binder, table, change.columns).items():
            hop = f"{table.name} is a {table.kind} {'for' if table.synonym_for else 'of'} {base}"
            yield change._replace(table=base, columns=tuple(dict.fromkeys(columns))), Related(table.location, hop)
    if not change.table.temporary and not change.table.unknown_name:
        yield from knock_on(binder, change, table, statement)


def writes_of(binder: Binder) -> list[Write]:
    """Return a file's writes in order, each once however often a dump repeats it."""
    return binder.memo.ask([], _writes, binder)


def _writes(binder: Binder) -> list[Write]:
    clauses = binder.facts.writes
    return [Write(binder, clause, table, clause.start) for clause in clauses for table in targets_of(binder, clause)]


def _writes_by_name(binder: Binder) -> dict[str, list[Write]]:
    writes = defaultdict(list)
    for write in writes_of(binder):
        writes[write.table.name.lower()].append(write)
    return writes


def writes_to(binder: Binder, name: TableName) -> list[Write]:
    """Return a file's writes to a placed table, in order."""
    return binder.memo.ask([], _writes_to, binder, name)


def _writes_to(binder: Binder, name: TableName) -> list[Write]:
    alike: list[Write] = binder.memo.ask({}, _writes_by_name, binder).get(name.name.lower(), [])
    return [write for write in alike if is_same(name, write.table)]


def are_one(catalogue: Catalogue, one: TableName, other: TableName) -> bool:
    """Whether two scripts may mean one table. A bare `visit` is not `stage.visit` where the project creates both."""
    if not is_same(one, other):
        return False
    schemas = {one.known_schema, other.known_schema}
    if len(schemas) == 1 or schemas <= set(DEFAULT_SCHEMAS):
        return True
    return not schemas <= catalogue.schemas_of(TableName(one.name)).keys()


def is_ambiguous(catalogue: Catalogue, name: TableName) -> bool:
    """Whether a bare name may be any of several schemas' tables."""
    schemas = {} if name.schema else catalogue.schemas_of(name)
    return len(schemas) > 1 and "" not in schemas


def writes_before(binder: Binder, name: TableName, statement: int) -> int:
    """Return how many of a file's writes to a table come before a statement."""
    return bisect_left(writes_to(binder, name), statement, key=lambda write: write.clause.statement)


def fills_of(binder: Binder, name: TableName, statement: int) -> Iterator[Write]:
    """Yield the writes that put into a temp table what a statement finds there, the latest first."""
    writes, refilled = writes_to(binder, name), False
    for at in range(writes_before(binder, name, statement) - 1, -1, -1):
        write = writes[at]
        if write.operation not in ("alter", "create", "delete", "drop", "truncate"):
            yield write
            refilled |= write.operation != "update"
        if write.is_start(refilled):
            return


def targets_of(binder: Binder, clause: WriteClause) -> list[TableName]:
    if clause.table:
        is_created = clause.operation in ("create", "create-as")
        return [binder.file.place(clause.table) if is_created else binder.place(clause.table)]
    relation = binder.queries[clause.query].relations[clause.relation]
    if owners := _owners_of_bare_columns(binder, clause):
        return owners
    if relation.table:
        return [binder.place(relation.table)]
    starts = [OfRelation(binder, Wanted(column), clause.query, clause.relation) for column in clause.column_names]
    tables = _copied_from(starts) or _first_tables(binder, relation.query)
    return list(tables) or [binder.place(TableName(relation.name or "__subquery__"))]


def _owners_of_bare_columns(binder: Binder, clause: WriteClause) -> list[TableName]:
    """Return the joined tables that have the columns which MySQL's UPDATE sets and its first table lacks."""
    relations = binder.queries[clause.query].relations
    if (
        clause.operation != "update"
        or clause.relation
        or len(relations) == 1
        or not binder.dialect.updates_joined_tables
    ):
        return []
    owners = [
        next((at for at in range(len(relations)) if binder.relation_has(clause.query, at, column)), 0)
        for column in clause.column_names
    ]
    tables = (relations[at].table for at in dict.fromkeys(owners))
    return [binder.place(table) for table in tables if table] if any(owners) else []


def _under(binder: Binder, table: Table, columns: tuple[str, ...]) -> _Targets:
    """Return what a write to some columns of a view or synonym changes."""
    if table.synonym_for:
        return {table.synonym_for: columns}
    if table.kind != "view" or not table.source:
        return {}
    inner, query = binder.of(table.source.file), table.source.query
    positions = {name.lower(): at for at, name in enumerate(table.source.names)}
    starts = [OfQuery(inner, Wanted(positions.get(column.lower(), column)), query) for column in columns]
    return _copied_from(starts) or _first_tables(inner, query)


def _copied_from(starts: list[OfQuery] | list[OfRelation]) -> _Targets:
    """Return the tables of one statement whose columns these are, unchanged."""
    found: _Targets = {}
    pending: list[Node] = list(reversed(starts))
    seen = set(pending)
    while pending:
        node = pending.pop()
        if isinstance(node, OfTable):
            found[node.table] = (*found.get(node.table, ()), str(node.wanted.column))
        elif isinstance(node, OfQuery | OfRelation):
            edges = of_query(node) if isinstance(node, OfQuery) else of_relation(node)
            copied = [edge for edge in edges if edge.label == Label.COPIED and edge.certainty < Certainty.ASSUMED]
            # Of several relations that may have a column, the first is the likeliest to be written.
            for edge in reversed([edge for edge in copied if not edge.certainty] or copied[:1]):
                if edge.node not in seen:
                    seen.add(edge.node)
                    pending.append(edge.node)
    return found


def _first_tables(binder: Binder, index: int) -> _Targets:
    """Return the table that each branch of a query starts from."""
    found: _Targets = {}
    pending, seen = [index], {NO_QUERY}
    while pending:
        if (index := pending.pop()) not in seen:
            seen.add(index)
            query = binder.queries[index]
            pending += reversed(query.branches)
            for relation in query.relations[:1]:
                pending.append(relation.query)
                if relation.table:
                    found[binder.place(relation.table)] = ()
    return found
