"""All that lies downstream of some scripts or tables, with a shortest path to each."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec import Struct

from sqlguard.catalogue.migrations import runs_after
from sqlguard.model.summary import Access, Stage
from sqlguard.pipeline.dependencies import Asset, Dependencies
from sqlguard.pipeline.namesakes import NodeAccess
from sqlguard.pipeline.nodes import Node
from sqlguard.questions.identities import spelled

# Whole paths would grow with the square of a chain's length. Each row's last step leads to the row before it.
_PATH_STEPS = 40
ELIDED = "..."


class Impact(Struct, frozen=True):
    """A script or task that is affected, the place where it uses `table`, and the tables that it `writes` in turn.

    `path` leads to it through scripts and tables. A changed script is at depth 0.
    """

    name: str
    script_name: str
    line: int
    depth: int
    table: str | None
    writes: tuple[str, ...]
    path: tuple[str, ...]


class _Arrival(NamedTuple):
    node: Node
    depth: int
    path: tuple[str, ...]
    asset: Asset | None = None
    access: Access | None = None


class Downstream:
    def __init__(self, graph: Dependencies) -> None:
        self._graph = graph
        self._pending: deque[_Arrival] = deque()
        self._reached: dict[Node, _Arrival] = {}
        self._followed: set[tuple[Asset, int]] = set()
        self._dependants: dict[Node, list[Node]] = defaultdict(list)
        for node in graph.nodes:
            for other in node.depends_on:
                self._dependants[other].append(node)

    def start_at_nodes(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            self._arrive(_Arrival(node, 0, (node.name,)))

    def start_at_table(self, asset: Asset, before: tuple[str, ...] = ()) -> None:
        for node, access in asset.after(Stage.CREATES):
            if access.reads:
                self._arrive(_Arrival(node, 1, (*before, self._name(asset), node.name), asset, access))

    def start_at_former(self, node: Node) -> None:
        """The tables that a node of an earlier commit wrote, which it may no longer."""
        for access in (access for access in node.accesses if access.stage < Stage.READS):
            for asset in self._graph.assets_of(NodeAccess(node, access)):
                self.start_at_table(asset, (node.name,))

    def _name(self, asset: Asset) -> str:
        return spelled(self._graph.catalogue, asset.name)

    def _arrive(self, arrival: _Arrival) -> None:
        if arrival.node not in self._reached:
            self._reached[arrival.node] = arrival
            self._pending.append(arrival)

    def _next(self, node: Node) -> Iterator[tuple[Node, Asset | None, Access | None]]:
        for asset, stage, access in self._graph.accesses[node]:
            # A dropped table is gone for all who use it.
            start = Stage.CREATES if access.stage == Stage.DROPS else stage
            if start != Stage.READS and (asset, start) not in self._followed:
                later = [each for each in asset.after(start) if runs_after(each.node.path, node.path) is not False]
                if runs_after(node.path, node.path) is None:
                    self._followed.add((asset, start))
                yield from ((other, asset, used) for other, used in later if used.reads or used.stage != Stage.DROPS)
        yield from ((other, None, None) for other in self._dependants[node])

    def rows(self) -> list[Impact]:
        """The nearest first, and in running order within a depth."""
        while self._pending:
            node, depth, path, _, _ = self._pending.popleft()
            path = path if len(path) <= _PATH_STEPS else (path[0], ELIDED, *path[2 - _PATH_STEPS :])
            for other, asset, access in self._next(node):
                if other not in self._reached:
                    steps = (self._name(asset), other.name) if asset else (other.name,)
                    self._arrive(_Arrival(other, depth + 1, (*path, *steps), asset, access))
        position = self._graph.position
        return [self._row(each) for each in sorted(self._reached.values(), key=lambda a: (a.depth, position[a.node]))]

    def _row(self, arrival: _Arrival) -> Impact:
        node, depth, path, asset, access = arrival
        written = (self._name(each.asset) for each in self._graph.accesses[node] if each.stage != Stage.READS)
        place = (access.path, access.line) if access else (node.path, node.line)
        return Impact(
            node.name, *place, depth, self._name(asset) if asset else None, tuple(dict.fromkeys(written)), path
        )
