"""Find the node that makes a table, and the cycles among such needs. Only the files concerned are looked at."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from sqlguard.catalogue.migrations import migration
from sqlguard.lineage.writes import writes_to
from sqlguard.model.names import TableName
from sqlguard.model.queries import NO_QUERY
from sqlguard.model.summary import Access, Stage
from sqlguard.pipeline.accesses import STAGES
from sqlguard.pipeline.namesakes import SURELY, Namesakes, NodeAccess, likeness
from sqlguard.pipeline.nodes import Node, Nodes, definitions_of, stretches_of
from sqlguard.pipeline.walks import components, shortest_cycle


class Need(NamedTuple):
    """`node` cannot run before `maker`, because of `access` or, with none, because `depends_on` says so."""

    node: Node
    maker: Node
    access: Access | None = None
    # The maker only fills the table, so the node would run, on old rows or none.
    of_rows: bool = False


class Makers:
    def __init__(self, nodes: Nodes) -> None:
        self.nodes = nodes
        self._written: dict[Node, dict[str, list[NodeAccess]]] = {}
        # For each name: those that create a table of it, and those that fill one.
        self._namesakes: dict[str, tuple[Namesakes, Namesakes] | None] = {}
        self._needs: dict[Node, list[Need]] = {}
        self._is_empty: dict[tuple[Node, TableName], bool] = {}
        self._groups: dict[tuple[Node, bool], frozenset[Node]] = {}

    @cached_property
    def _tasks_writing(self) -> dict[str, list[Node]]:
        found = defaultdict(list)
        for task in self.nodes.tasks:
            for name in self._writes(task):
                found[name].append(task)
        return found

    def writers(self, table: TableName) -> list[NodeAccess]:
        """The nodes that create or change a table of this name, in whatever schema."""
        scripts = filter(None, map(self.nodes.script, self.nodes.catalogue.index.writers(table)))
        name = table.name.lower()
        return [
            each for node in (*self._tasks_writing.get(name, ()), *scripts) for each in self._writes(node).get(name, ())
        ]

    def _writes(self, node: Node) -> dict[str, list[NodeAccess]]:
        if node not in self._written:
            found = self._written[node] = defaultdict(list)
            for access in node.accesses:
                if access.stage != Stage.READS and access.is_table:
                    found[access.table.name.lower()].append(NodeAccess(node, access))
        return self._written[node]

    def needs(self, node: Node) -> list[Need]:
        """Those that are beyond doubt: each is for a table that one other node alone creates, or alone fills."""
        if node not in self._needs:
            self._needs[node] = [
                Need(node, maker, access, of_rows)
                for access in node.accesses
                if access.at_once and access.is_table and Stage.CREATES < access.stage < Stage.DROPS
                for maker, of_rows in self._makers(access.table, node)
                if maker is not node and not _are_in_one_series(node, maker) and (access.reads or not of_rows)
            ]
        return self._needs[node]

    def _makers(self, table: TableName, node: Node) -> Iterator[tuple[Node, bool]]:
        name = table.name.lower()
        if name not in self._namesakes:
            stages = (Stage.CREATES, Stage.FILLS)
            groups = [[each for each in self.writers(table) if each.access.stage == stage] for stage in stages]
            self._namesakes[name] = (Namesakes(groups[0]), Namesakes(groups[1])) if any(groups) else None
        if found := self._namesakes[name]:
            creators, fillers = found[0].nearest(table, node.place[:-1]), found[1].alike(table)
            sole = [(creators[0], False)] if len(creators) == 1 else []
            if len(fillers) == 1 and len(found[0].alike(table)) < 2 and all(map(self._leaves_empty, creators)):
                sole.append((fillers[0][1], True))
            for (maker, access), of_rows in sole:
                if access.at_once and likeness(table, access.table) == SURELY:
                    yield maker, of_rows

    def _leaves_empty(self, creator: NodeAccess) -> bool:
        """Whether it only declares its table. A view, a copy or a shell command's table comes with rows."""
        node, table = creator.node, creator.access.table
        if (node, table) not in self._is_empty:
            made = [each for _, each in definitions_of(self.nodes, node, table) if each.kind not in ("alter", "drop")]
            writes = (
                write.clause
                for binder, span in stretches_of(self.nodes, node)
                for write in writes_to(binder, table)
                if write.clause.start in span
            )
            is_declared = bool(made) and made[-1].kind == "table" and made[-1].query == NO_QUERY
            self._is_empty[node, table] = is_declared and not any(
                STAGES.get(w.operation) == Stage.FILLS for w in writes
            )
        return self._is_empty[node, table]

    def cycle(self, node: Node) -> list[Need]:
        """A shortest cycle of needs that starts at a node. Of the nodes caught in it, only the first has one."""
        return self._cycle(node, self.needs, False) or self._cycle(node, _declared, True)

    def _cycle(self, node: Node, needs: Callable[[Node], list[Need]], declared: bool) -> list[Need]:
        def unsettled(each: Node) -> Iterator[Node]:
            return (need.maker for need in needs(each) if (need.maker, declared) not in self._groups)

        if (node, declared) not in self._groups:
            for group in map(frozenset, list(components([node], unsettled))):
                first = min(group, key=lambda each: each.place)
                self._groups |= {(each, declared): group if each is first else frozenset() for each in group}
        return cycle_among(node, self._groups[node, declared], needs)


def cycle_among(node: Node, group: Iterable[Node], needs: Callable[[Node], list[Need]]) -> list[Need]:
    members = set(group)
    ring = shortest_cycle(node, lambda each: (need.maker for need in needs(each) if need.maker in members))
    return [next(n for n in needs(one) if n.maker is two) for one, two in zip(ring, ring[1:] + ring[:1], strict=True)]


def _declared(node: Node) -> list[Need]:
    return [Need(node, other) for other in node.depends_on]


def _are_in_one_series(one: Node, other: Node) -> bool:
    """Migrations run in the order of their versions, whatever they read."""
    first, second = (None if node.task else migration(node.path) for node in (one, other))
    return bool(first and second and first.folder == second.folder)
