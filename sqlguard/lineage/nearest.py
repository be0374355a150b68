"""Walk from a value to the first stored tables and views behind it, and from one of those to what fills it."""

from collections import deque
from typing import NamedTuple

from sqlguard.binding.binder import Binder
from sqlguard.lineage.nodes import AfterWrites, Certainty, Edge, Hop, Label, Node, OfTable, Shared
from sqlguard.lineage.step import step
from sqlguard.lineage.writes import writes_before
from sqlguard.model.expressions import ColumnRef


class Nearest(NamedTuple):
    """A stored column behind a value, by the most direct way. `named` is the first name on that way."""

    node: OfTable
    label: Label
    certainty: Certainty
    named: tuple[Binder, ColumnRef] | None


def nearest(edges: list[Edge], binder: Binder) -> list[Nearest]:
    """Return the nearest stored columns, through synonyms. A temp table counts only if nothing here fills it."""
    best: dict[Node, tuple[Certainty, Label]] = {}
    found: dict[Node, Nearest] = {}
    pending = deque((edge, (binder, edge.reference) if edge.reference else None) for edge in edges)
    while pending:
        edge, named = pending.popleft()
        node, label, certainty = edge.node, edge.label, edge.certainty
        if node in best and best[node] <= (certainty, label):
            continue
        best[node] = certainty, label
        if isinstance(node, OfTable) and _is_end(node):
            found[node] = Nearest(node, label, certainty, named)
            continue
        for each in node.memo.ask([], step, node):
            own = (node.binder, each.reference) if each.reference and not isinstance(node, Shared) else None
            if label > each.label or certainty > each.certainty:
                each = Edge(each.node, max(label, each.label), max(certainty, each.certainty))
            pending.append((each, named or own))
    return list(found.values())


def _is_end(node: OfTable) -> bool:
    if node.table.temporary:
        return not writes_before(node.binder, node.table, node.statement)
    table = node.binder.table(node.table, node.statement)
    return not (table and table.synonym_for)


def fills(node: OfTable | Shared) -> list[tuple[Hop, list[Edge]]]:
    """Return each write or view that gives a stored column its values, with the edges into it."""
    found: dict[Hop, list[Edge]] = {}
    pending: list[Node] = [node]
    while pending:
        each = pending.pop()
        for edge in each.memo.ask([], step, each):
            if edge.hop:
                found.setdefault(edge.hop, []).append(edge)
            elif isinstance(edge.node, AfterWrites | Shared):
                pending.append(edge.node)
    return list(found.items())
