"""Walk back from a write, across scripts, to the chosen tables and columns whose values reach it."""

from collections import deque
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from sqlguard.binding.binder import Binder
from sqlguard.catalogue.patterns import is_selected
from sqlguard.catalogue.places import is_same
from sqlguard.lineage.nodes import Assigned, Certainty, Edge, Label, Node, OfQuery, OfRelation, OfTable, Wanted
from sqlguard.lineage.step import step, written
from sqlguard.lineage.writes import Write, writes_to
from sqlguard.model.expressions import STAR
from sqlguard.model.findings import Location, Related
from sqlguard.model.names import TableName, parse_name, split_name

# For each node that a walk has met: the one that its value goes on to, and the edge between them.
_Onward = dict[Node, tuple[Node | None, Edge]]

_WORDING = {
    "read": "{name} is read",
    "write": "it is written to {name}{column}",
    "view": "view {name} passes it on{column}",
    "copy": "{name} is copied",
    "variable": "it goes into {name}",
    "call": "{name} returns it",
    "unknown": "this is not understood, and may take it",
}


class Feed(NamedTuple):
    """A stored column, or with `*` a table, whose values reach a write. `hops` start at the column."""

    table: TableName
    column: str
    hops: tuple[Related, ...]
    # It is not proven: a column may be another table's, or something on the way is not understood.
    certain: bool = True
    # Where the last statement names the column that carries it, or else the table.
    location: Location | None = None

    def __str__(self) -> str:
        return str(self.table) if self.column == STAR else f"{self.table}.{self.column}"


class _Search(NamedTuple):
    patterns: tuple[str, ...]
    # The functions that make a value harmless.
    through: tuple[str, ...]

    def is_stopped_by(self, functions: tuple[str, ...]) -> bool:
        return any(parse_name(name).matches(pattern) for pattern in self.through for name in functions)


class Flows:
    def into(self, write: Write, patterns: tuple[str, ...], through: tuple[str, ...] = ()) -> list[Feed]:
        """Return the tables and columns that match and feed a write: those that are proven or, with none, possible.

        Steering and filtering do not feed, and nor does what passes `through` a function that matches.
        """
        edges = [edge for rendering in _renderings(write) for edge in written(rendering, Wanted())]
        return _feeds(write.binder, edges, write.table, _Search(patterns, through))

    def along(
        self, binder: Binder, edges: list[Edge], patterns: tuple[str, ...], through: tuple[str, ...] = ()
    ) -> list[Feed]:
        """Return the feeds, as `into` does, of values that leave by any other way."""
        return _feeds(binder, edges, None, _Search(patterns, through))


def _feeds(binder: Binder, edges: list[Edge], target: TableName | None, search: _Search) -> list[Feed]:
    tracker = binder.catalogue.tracker
    (possible, met), inputs = tracker.run(_walk, edges, target, search, False)
    for node in met:
        node.memo.record((node, search), True, inputs)
    return possible and (_walk(edges, target, search, True)[0] or possible)


def _walk(
    start: list[Edge], target: TableName | None, search: _Search, is_strict: bool
) -> tuple[list[Feed], list[Node]]:
    """Return the feeds, and the nodes that have turned out to be clean."""
    onward: _Onward = {}
    pending: deque[Node] = deque()

    def follow(edges: list[Edge], later: Node | None) -> None:
        for edge in edges:
            node, label, certainty, _, _, functions = edge
            if label == Label.STEERING or (is_strict and certainty == Certainty.ASSUMED) or node in onward:
                continue
            if functions and search.is_stopped_by(functions):
                continue
            # A node is recorded once it is known that nothing which is searched for can reach it.
            if not node.memo.recall((node, search)):
                onward[node] = later, edge
                pending.append(node)

    follow(start, None)
    feeds: dict[tuple[str, str], Feed] = {}
    is_whole = True
    while pending:
        node = pending.popleft()
        if isinstance(node, OfTable) and not node.table.temporary:
            # What the target already holds is not this write's doing.
            if target and is_same(node.table, target):
                is_whole = False
                continue
            for column, is_proven in node.memo.ask([], _selected, node, search.patterns):
                if (is_proven or not is_strict) and (key := (node.table.key, column.lower())) not in feeds:
                    feeds[key] = Feed(node.table, column, tuple(_hops(node, onward)), is_strict, _place(node, onward))
        follow(node.memo.ask([], step, node), node)
    return [feeds[key] for key in sorted(feeds)], list(onward) if is_whole and not feeds else []


def _selected(node: OfTable, patterns: tuple[str, ...]) -> list[tuple[str, bool]]:
    return [found for pattern in patterns if (found := _column_for(pattern, node))]


def _column_for(pattern: str, node: OfTable) -> tuple[str, bool] | None:
    """Return the column that a pattern selects, and whether the table is known to have it.

    A pattern that spells out a table and a column is taken as evidence that it does.
    """
    *qualifiers, last = split_name(pattern.lower())
    table, wanted = node.table, node.wanted
    is_column_of = bool(qualifiers) and table.matches(".".join(qualifiers))
    if is_selected(node.binder.catalogue, table, pattern) or (is_column_of and last == STAR):
        return STAR, wanted.sure
    column = last if wanted.column == STAR else str(wanted.column)
    if not is_column_of or not fnmatchcase(column.lower(), last) or last in wanted.left_out:
        return None
    definition = node.binder.table(table, node.statement)
    has_it = definition.has_column(column.lower()) if definition else None
    is_vouched = has_it is None and not any(mark in qualifiers[-1] + last for mark in "*?")
    if has_it or is_vouched or (wanted.sure and wanted.column != STAR):
        return column, True
    # `*.ssn` says nothing of a table with no DDL that is read whole.
    return (column, False) if has_it is None and wanted.column != STAR else None


def _renderings(write: Write) -> list[Write]:
    """Return a write as each way through its template's branches gives it."""
    if not write.clause.fills:
        return [write]
    return write.binder.memo.ask({}, _writes_by_start, write.binder, write.table)[write.clause.start]


def _writes_by_start(binder: Binder, table: TableName) -> dict[int, list[Write]]:
    found: dict[int, list[Write]] = {}
    for write in writes_to(binder, table):
        found.setdefault(write.clause.start, []).append(write)
    return found


def _place(node: Node | None, onward: _Onward) -> Location | None:
    way: list[tuple[Node | None, Edge]] = []
    while node:
        way.append(onward[node])
        node = way[-1][0]
    for later, edge in reversed(way):
        if isinstance(later, OfQuery | OfRelation | Assigned):
            if edge.reference:
                return later.binder.locate(edge.reference.start, edge.reference.end)
        elif later:
            break
        if edge.hop and edge.hop.kind in ("read", "call"):
            return edge.hop.location if edge.hop.kind == "read" else None
    return None


def _hops(node: Node | None, onward: _Onward) -> Iterator[Related]:
    while node:
        node, edge = onward[node]
        if hop := edge.hop:
            column = "" if hop.column == STAR else f" as {hop.column}"
            yield Related(hop.location, _WORDING.get(hop.kind, "{name}").format(name=hop.name, column=column))
