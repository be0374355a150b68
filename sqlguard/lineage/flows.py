"""Find the chosen tables and columns whose values reach a write, and the way that they take."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, NamedTuple

from sqlguard.catalogue.catalogue import is_same
from sqlguard.lineage.flow_graph import EVERY, Edge, Node, Stored, Wanted, edges_of, written
from sqlguard.lineage.writes import Write
from sqlguard.model.facts import NO_QUERY
from sqlguard.model.findings import Related
from sqlguard.model.names import TableName, split_name

if TYPE_CHECKING:
    from sqlguard.project.project import Project


class Feed(NamedTuple):
    """A stored column, or with `*` a table, whose values reach a write. `hops` start at the column."""

    table: TableName
    column: str
    hops: tuple[Related, ...]

    def __str__(self) -> str:
        return str(self.table) if self.column == EVERY else f"{self.table}.{self.column}"


class Flows:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._edges: dict[Node, list[Edge]] = {}
        self._selected: dict[tuple[Stored, str], str | None] = {}
        # For some patterns, the nodes that nothing they select is known to reach.
        self._clean: dict[tuple[str, ...], set[Node]] = defaultdict(set)

    def into(self, write: Write, patterns: tuple[str, ...]) -> list[Feed]:
        """What feeds a write, of the tables and `table.column`s that match. Steering and filtering do not feed."""
        clean = self._clean[patterns]
        onward: dict[Node, tuple[Node | None, Related | None]] = {
            node: (None, hop) for rendering in _renderings(write) for node, hop in written(rendering, Wanted(EVERY))
        }
        pending, is_whole = deque(onward), True
        feeds: dict[tuple[str, str], Feed] = {}
        while pending:
            node = pending.popleft()
            if isinstance(node, Stored) and not node.table.temporary:
                # What the target already holds is not this write's doing.
                if is_same(node.table, write.table):
                    is_whole = False
                    continue
                for column in filter(None, (self._selects(pattern, node) for pattern in patterns)):
                    if (key := (node.table.key, column.lower())) not in feeds:
                        feeds[key] = Feed(node.table, column, tuple(_hops(node, onward)))
            if node not in self._edges:
                self._edges[node] = list(edges_of(self._project, node))
            for earlier, hop in self._edges[node]:
                if earlier not in onward and earlier not in clean:
                    onward[earlier] = node, hop
                    pending.append(earlier)
        if is_whole and not feeds:
            clean.update(onward)
        return [feeds[key] for key in sorted(feeds)]

    def _selects(self, pattern: str, node: Stored) -> str | None:
        if (node, pattern) not in self._selected:
            self._selected[node, pattern] = self._column_for(pattern, node)
        return self._selected[node, pattern]

    def _column_for(self, pattern: str, node: Stored) -> str | None:
        """A pattern that spells out a table and a column is taken as evidence that the table has the column."""
        *qualifiers, last = split_name(pattern.lower())
        table, wanted = node.table, node.wanted
        is_column_of = bool(qualifiers) and table.matches(".".join(qualifiers))
        if table.matches(pattern) or (is_column_of and last == EVERY):
            return EVERY if wanted.sure else None
        column = last if wanted.column == EVERY else str(wanted.column)
        if not is_column_of or not fnmatchcase(column.lower(), last) or last in wanted.left_out:
            return None
        definition = self._project.resolver(node.path).table(table, node.statement)
        has_it = definition.has_column(column.lower()) if definition else None
        is_vouched = has_it is None and not any(mark in qualifiers[-1] + last for mark in "*?")
        return column if has_it or is_vouched or (wanted.sure and wanted.column != EVERY) else None


def _renderings(write: Write) -> list[Write]:
    """A template gives one write for each way through its branches."""
    if write.clause.query == NO_QUERY:
        return [write]
    return [each for each in write.resolver.writes_to(write.table) if each.start == write.clause.start]


def _hops(node: Node | None, onward: dict[Node, tuple[Node | None, Related | None]]) -> Iterator[Related]:
    while node:
        node, hop = onward[node]
        yield from [hop] if hop else ()
