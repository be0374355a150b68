"""Find the node that makes a table, and the cycles among such needs. Only the files concerned are looked at."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import chain
from typing import NamedTuple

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
        # What is known of other files is kept in the memo, which tracks its inputs.
        self.nodes, self._memo = nodes, nodes.catalogue.memo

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
        return self._memo.keep(_writes_by_name, node)

    def needs(self, node: Node) -> list[Need]:
        """Those that are beyond doubt: each is for a table that one other node alone creates, or alone fills."""
        return self._memo.ask([], self._needs, node)

    def _needs(self, node: Node) -> list[Need]:
        return [
            Need(node, maker, access, of_rows)
            for access in node.accesses
            if access.at_once and access.is_table and Stage.CREATES < access.stage < Stage.DROPS
            for maker, of_rows in self._makers(access.table, node)
            if maker is not node and not _are_in_one_series(node, maker) and (access.reads or not of_rows)
        ]

    def _namesakes(self, name: str) -> tuple[Namesakes, Namesakes] | None:
        """Those that create a table of a name, and those that fill one."""
        writers = self.writers(TableName(name))
        creators, fillers = ([w for w in writers if w.access.stage == stage] for stage in (Stage.CREATES, Stage.FILLS))
        return (Namesakes(creators), Namesakes(fillers)) if creators or fillers else None

    def _makers(self, table: TableName, node: Node) -> Iterator[tuple[Node, bool]]:
        if found := self._memo.ask(None, self._namesakes, table.name.lower()):
            creators, fillers = found[0].nearest(table, node.place[:-1]), found[1].alike(table)
            sole = [(creators[0], False)] if len(creators) == 1 else []
            are_empty = (self._memo.ask(False, self._leaves_empty, each.node, each.access.table) for each in creators)
            if len(fillers) == 1 and len(found[0].alike(table)) < 2 and all(are_empty):
                sole.append((fillers[0][1], True))
            for (maker, access), of_rows in sole:
                if access.at_once and likeness(table, access.table) == SURELY:
                    yield maker, of_rows

    def _leaves_empty(self, node: Node, table: TableName) -> bool:
        """Whether it only declares its table. A view, a copy or a shell command's table comes with rows."""
        made = [each for _, each in definitions_of(self.nodes, node, table) if each.kind not in ("alter", "drop")]
        writes = (
            write.clause
            for binder, span in stretches_of(self.nodes, node)
            for write in writes_to(binder, table)
            if write.clause.start in span
        )
        is_declared = bool(made) and made[-1].kind == "table" and made[-1].query == NO_QUERY
        return is_declared and not any(STAGES.get(write.operation) == Stage.FILLS for write in writes)

    def cycle(self, node: Node) -> list[Need]:
        """A shortest cycle of needs that starts at a node. Of the nodes caught in it, only the first has one."""
        return self._cycle(node, self.needs) or self._cycle(node, _declared)

    def _cycle(self, node: Node, needs: Callable[[Node], list[Need]]) -> list[Need]:
        memo = self._memo

        def unsettled(each: Node) -> Iterator[Node]:
            return (need.maker for need in needs(each) if memo.recall((needs, need.maker)) is None)

        if memo.recall((needs, node)) is None:
            # Upstream first, so that each group's inputs hold those of all that it needs.
            for group in map(frozenset, reversed(list(components([node], unsettled)))):
                _, inputs = self.nodes.catalogue.tracker.run(list, chain.from_iterable(map(unsettled, group)))
                first = min(group, key=lambda each: each.place)
                for each in group:
                    memo.record((needs, each), group if each is first else frozenset(), inputs)
        return cycle_among(node, memo.recall((needs, node)), needs)


def _writes_by_name(node: Node) -> dict[str, list[NodeAccess]]:
    found = defaultdict(list)
    for access in node.accesses:
        if access.stage != Stage.READS and access.is_table:
            found[access.table.name.lower()].append(NodeAccess(node, access))
    return found


def cycle_among(node: Node, group: Iterable[Node], needs: Callable[[Node], list[Need]]) -> list[Need]:
    members = set(group)
    ring = shortest_cycle(node, lambda each: (need.maker for need in needs(each) if need.maker in members))
    return [next(n for n in needs(one) if n.maker is two) for one, two in zip(ring, ring[1:] + ring[:1], strict=True)]


def _declared(node: Node) -> list[Need]:
    return [Need(node, other) for other in node.depends_on]


def _are_in_one_series(one: Node, other: Node) -> bool:
    """Migrations run in the order of their versions, whatever they read."""
    return bool(one.migration and other.migration and one.migration.source.key == other.migration.source.key)
