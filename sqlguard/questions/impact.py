"""All that lies downstream of some scripts or tables, with a shortest path to each."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.model.summary import Access, Stage
from sqlguard.pipeline.dependencies import Asset, AssetAccess, Dependencies
from sqlguard.pipeline.namesakes import NodeAccess
from sqlguard.pipeline.nodes import Node
from sqlguard.questions.identities import spelled

# Whole paths would grow with the square of a chain's length. Each row's last step leads to the row before it.
_PATH_STEPS = 40


class Impact(Struct, frozen=True):
    """A script or task that is affected, the place where it uses `table`, and the tables that it `writes` in turn.

    `path` leads to it through scripts and tables. A changed script is at depth 0.

    Where a column is followed, a row is for one column that the script uses in some `clauses`, and `writes` and
    `path` hold columns.
    """

    name: str
    script_name: str
    line: int
    depth: int
    table: str | None
    writes: tuple[str, ...]
    path: tuple[str, ...]
    column_name: str | None = None
    clauses: tuple[str, ...] = ()
    certain: bool = True


def extended(path: tuple[str, ...], *steps: str) -> tuple[str, ...]:
    return (*(path if len(path) <= _PATH_STEPS else (path[0], "...", *path[2 - _PATH_STEPS :])), *steps)


def with_yaml(
    catalogue: Catalogue, starts: list[str], rows: list[Impact], limit: int | None, of_columns: bool = False
) -> list[Impact]:
    """Return the rows, and dbt's tests and exposures that rely on where they start or on what they write."""
    ways = [(0, (name,)) for name in starts] + [(r.depth, extended(r.path, name)) for r in rows for name in r.writes]
    reached = {path[-1].lower(): (depth, path) for depth, path in reversed(ways) if depth != limit}
    tables = {name.rpartition(".")[0]: way for name, way in reached.items()} if of_columns else reached
    found = {}
    for path in (each for each in catalogue.index.summaries if reached and each.endswith((".yml", ".yaml"))):
        file = catalogue.files[path]
        for claim in (each for each in file.facts.claims if each.by in ("test", "exposure")):
            table, column = spelled(catalogue, file.place(claim.table)), claim.column
            if way := reached.get(f"{table}.{column}".lower()) if of_columns and column else tables.get(table.lower()):
                name, line = f"{claim.by} {claim.label}" + f" of {column}" * bool(column), file.line_of(claim.start)
                row = Impact(name, path, line, way[0] + 1, table, (), extended(way[1], name))
                found[path, name, table] = replace(row, column_name=column, clauses=(name,)) if of_columns else row
    return sorted([*rows, *found.values()], key=lambda row: row.depth)


class _Arrival(NamedTuple):
    node: Node
    depth: int
    path: tuple[str, ...]
    asset: Asset | None = None
    access: Access | None = None


class Downstream:
    """A change goes on only through the routines and statements that read what has changed.

    A script that only refers to a changed table, as by a foreign key, is listed, and nothing goes on through it.
    Without `with_shapes`, a script changes no table that it only declares or alters.
    """

    def __init__(self, graph: Dependencies, limit: int | None = None, with_shapes: bool = True) -> None:
        self._graph, self._limit, self._with_shapes = graph, limit, with_shapes
        self._pending: deque[tuple[_Arrival, list[AssetAccess]]] = deque()
        self._reached: dict[Node, _Arrival] = {}
        self._changed: dict[Node, dict[Asset, None]] = defaultdict(dict)
        self._entered: dict[Node, set[int]] = defaultdict(set)
        self._writes: dict[Node, dict[int, list[AssetAccess]]] = {}
        self._tables: list[str] = []
        self._followed: set[tuple[Asset, int]] = set()
        self._dependants: dict[Node, list[Node]] = defaultdict(list)
        for node in graph.nodes:
            for other in node.depends_on:
                self._dependants[other].append(node)

    def start_at_nodes(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            self._arrive(_Arrival(node, 0, (node.name,)))

    def start_at_changes(self, changes: list[tuple[Node | None, Node | None]]) -> None:
        """Each is a node as it is and as it was, when it may have written other tables."""
        self.start_at_nodes(new for new, _ in changes if new)
        for old in (old for _, old in changes if old):
            for access in (each for each in old.accesses if each.stage < Stage.READS and self._counts(each)):
                for asset in self._graph.assets_of(NodeAccess(old, access)):
                    self.start_at_table(asset, (old.name,))

    def _counts(self, access: Access) -> bool:
        return bool(self._with_shapes or access.written_in) or access.stage == Stage.DROPS

    def start_at_table(self, asset: Asset, before: tuple[str, ...] = ()) -> None:
        self._tables.append(self._name(asset))
        for node, access in asset.after(Stage.CREATES):
            if access.reads:
                self._arrive(_Arrival(node, 1, (*before, self._name(asset), node.name), asset, access))

    def _name(self, asset: Asset) -> str:
        return spelled(self._graph.catalogue, asset.name)

    def _arrive(self, arrival: _Arrival) -> None:
        node, access = arrival.node, arrival.access
        is_nominal = access and not (access.read_in or access.written_in)
        if (self._limit is not None and arrival.depth > self._limit) or (is_nominal and arrival.depth > 1):
            return
        changes = [each for each in self._changes(arrival) if each.asset not in self._changed[node]]
        if changes or node not in self._reached:
            self._reached.setdefault(node, arrival)
            self._changed[node] |= dict.fromkeys(each.asset for each in changes)
            self._pending.append((arrival, changes))

    def _changes(self, arrival: _Arrival) -> Iterator[AssetAccess]:
        node, access = arrival.node, arrival.access
        own = (each for each in self._graph.accesses[node] if each.stage != Stage.READS)
        if not access:
            yield from (each for each in own if self._counts(each.access))
            return
        if node not in self._writes:
            self._writes[node] = defaultdict(list)
            for each in own:
                for part in each.access.written_in:
                    self._writes[node][part].append(each)
        if arrival.asset and access.written_in and access.stage != Stage.READS:
            yield AssetAccess(arrival.asset, access.stage, access)
        pending = list(access.read_in)
        while pending:
            if (part := pending.pop()) not in self._entered[node]:
                self._entered[node].add(part)
                for each in self._writes[node][part]:
                    pending += each.access.read_in
                    yield each

    def _next(self, node: Node, changes: list[AssetAccess]) -> Iterator[tuple[Node, Asset | None, Access | None]]:
        for asset, stage, access in changes:
            # A dropped table is gone for all who use it.
            start = Stage.CREATES if access.stage == Stage.DROPS else stage
            if (asset, start) not in self._followed:
                later = [
                    each
                    for each in asset.after(start)
                    if self._graph.catalogue.runs_after(each.node.path, node.path) is not False
                ]
                if self._graph.catalogue.runs_after(node.path, node.path) is None:
                    self._followed.add((asset, start))
                yield from ((other, asset, used) for other, used in later if used.reads or used.stage != Stage.DROPS)
        yield from ((other, None, None) for other in self._dependants[node])

    def rows(self) -> list[Impact]:
        """The nearest first, and in running order within a depth."""
        while self._pending:
            (node, depth, path, _, _), changes = self._pending.popleft()
            for other, asset, access in self._next(node, changes):
                steps = (self._name(asset), other.name) if asset else (other.name,)
                self._arrive(_Arrival(other, depth + 1, extended(path, *steps), asset, access))
        position = self._graph.position
        rows = [self._row(each) for each in sorted(self._reached.values(), key=lambda a: (a.depth, position[a.node]))]
        return with_yaml(self._graph.catalogue, self._tables, rows, self._limit)

    def _row(self, arrival: _Arrival) -> Impact:
        node, depth, path, asset, access = arrival
        written = tuple(dict.fromkeys(map(self._name, self._changed[node])))
        place = (access.path, access.line) if access else (node.path, node.line)
        return Impact(node.name, *place, depth, self._name(asset) if asset else None, written, path)
