"""One step from a column to the columns behind it. Origins, flows, types, filters and grain are walks over this."""

from msgspec.structs import replace

from sqlguard.binding.binder import Binder, binder_of
from sqlguard.catalogue.places import is_same
from sqlguard.catalogue.tables import Table
from sqlguard.lineage.fills import at_position, filled
from sqlguard.lineage.nodes import (
    AfterWrites,
    Assigned,
    Certainty,
    Edge,
    Hop,
    Node,
    OfQuery,
    OfRelation,
    OfTable,
    OfVariable,
    Shared,
    Wanted,
)
from sqlguard.lineage.outputs import of_query, of_read, of_relation, weakened
from sqlguard.lineage.variables import of_assignment, of_variable
from sqlguard.lineage.writes import Write, are_one, is_ambiguous, writes_before, writes_of, writes_to
from sqlguard.model.expressions import STAR


def step(node: Node) -> list[Edge]:
    if isinstance(node, OfRelation):
        return of_relation(node)
    if isinstance(node, OfQuery):
        return of_query(node)
    if isinstance(node, OfTable):
        return _of_table(node)
    if isinstance(node, AfterWrites):
        return _after_writes(node)
    if isinstance(node, OfVariable):
        return of_variable(node)
    return of_assignment(node) if isinstance(node, Assigned) else _of_shared(node)


def _of_table(node: OfTable) -> list[Edge]:
    binder, name, wanted = node.binder, node.table, node.wanted
    table = binder.table(name, node.statement)
    if table and table.synonym_for:
        hop = Hop("synonym", table.location, f"{table.name} is a synonym for {table.synonym_for}")
        return of_read(binder, node.statement, table.synonym_for, wanted, hop)
    if table and table.kind == "view" and table.source:
        hop = Hop("view", table.location, str(table.name), wanted.column)
        return [edge._replace(hop=hop) for edge in defined_by(binder, table, wanted)]
    edges = []
    if table and table.history_of:
        hop = Hop("history", table.location, f"{table.name} keeps the past rows of {table.history_of}")
        edges = of_read(binder, node.statement, table.history_of, wanted, hop)
    if node.statement in binder.file.view_statements and not name.temporary:
        # A view is read long after the script that made it.
        return [*edges, _to_shared(node)]
    return [*edges, Edge(AfterWrites(binder, wanted, name, writes_before(binder, name, node.statement)))]


def defined_by(binder: Binder, table: Table, wanted: Wanted) -> list[Edge]:
    """Return the edges to the output of the query that makes a view or table."""
    if not table.source:
        return []
    inner, query, names = binder.of(table.source.file), table.source.query, table.source.names
    lowered, column = [name.lower() for name in names], str(wanted.column).lower()
    if column in lowered:
        return at_position(inner, query, lowered.index(column), names, wanted)
    if names and column == STAR:
        wanted = wanted.all_but({name.lower() for name in inner.heading(query).columns.names[: len(names)]} - {STAR})
    return [Edge(OfQuery(inner, wanted, query))]


def _to_shared(node: OfTable | AfterWrites) -> Edge:
    return Edge(Shared(node.binder.catalogue, replace(node.wanted, in_call=False), node.table))


def _after_writes(node: AfterWrites) -> list[Edge]:
    """Return the edges to a script's own writes and, unless it emptied and filled the table, to everyone's."""
    wanted = node.wanted
    if not node.count:
        return [] if node.table.temporary else [_to_shared(node)]
    write = writes_to(node.binder, node.table)[node.count - 1]
    edges = _through(write, wanted)
    refilled = node.refilled or (bool(write.clause.fills) and write.operation != "update")
    if write.operation == "update" and write.visits_every_row:
        overwritten = frozenset(write.clause.column_names)
        if str(wanted.column).lower() in overwritten:
            return edges
        if wanted.column == STAR:
            wanted = wanted.all_but(wanted.left_out | overwritten)
    if write.is_start(refilled):
        return edges
    return [Edge(AfterWrites(node.binder, wanted, node.table, node.count - 1, refilled)), *edges]


def _of_shared(node: Shared) -> list[Edge]:
    catalogue = node.catalogue
    writers = [binder_of(catalogue.files[path], catalogue) for path in catalogue.index.writers(node.table)]
    writes = (write for each in writers for write in writes_to(each, node.table))
    own = (write for write in writes if are_one(catalogue, node.table, write.table))
    edges = [edge for write in own for edge in _through(write, node.wanted)]
    return weakened(edges, certainty=Certainty.POSSIBLE) if is_ambiguous(catalogue, node.table) else edges


def _through(write: Write, wanted: Wanted) -> list[Edge]:
    edges = written(write, wanted)
    if not edges:
        return edges
    hop = Hop("write", (write.binder, write.clause.start, write.clause.end), write.table, wanted.column)
    return [Edge(edge.node, edge.label, edge.certainty, hop) for edge in edges]


def written(write: Write, wanted: Wanted) -> list[Edge]:
    """Return the edges to where a write takes a column's values from."""
    binder, clause = write.binder, write.clause
    if clause.fills:
        return [edge for fill in clause.fills for edge in filled(binder, clause, fill, write.table, wanted)]
    originals = []
    if write.operation in ("create-as", "rename"):
        own = binder.file.ddl(write.table)[binder.file.ddl_before(write.table, clause.statement) :][:1]
        made = (
            each.definition
            for each in own
            if each.definition.statement == clause.statement and is_same(each.name, write.table)
        )
        originals = [binder.place(each.other) for each in made if each.other]
    elif write.operation == "swap":
        swapped = (each for each in writes_of(binder) if each.clause.statement == clause.statement)
        originals = [each.table for each in swapped if each.table != write.table]
    return [
        edge
        for name in originals
        for edge in of_read(binder, clause.statement, name, wanted, Hop("copy", write.location, str(name)))
    ]
