"""Find the node that makes a table, and the cycles among such needs. Only the files concerned are looked at."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from sqlguard.model.names import TableName
from sqlguard.model.summary import Access, Stage
from sqlguard.project.catalogue import DEFAULT_SCHEMAS, is_same
from sqlguard.project.migrations import migration
from sqlguard.project.nodes import Node
from sqlguard.project.walks import components, shortest_cycle

if TYPE_CHECKING:
    from sqlguard.project.project import Project


class Handler(NamedTuple):
    """A node, and what it does to one table."""

    node: Node
    access: Access


class Need(NamedTuple):
    """`node` cannot run before `maker`, because of `access` or, with none, because `depends_on` says so."""

    node: Node
    maker: Node
    access: Access | None = None
    # The maker only fills the table, so the node would run, on old rows or none.
    of_rows: bool = False


def likeness(used: TableName, made: TableName) -> int:
    """2 where a name surely means a table that is made, 1 where it may, and else 0."""
    if not is_same(used, made) or {used.dbt, made.dbt} == {"source", "ref"}:
        return 0
    schemas = {"" if name.schema.lower() in DEFAULT_SCHEMAS else name.schema.lower() for name in (used, made)}
    return 2 if len(schemas) == 1 else 1


def nearest(access: Access, place: tuple[str, ...], candidates: Iterable[Handler]) -> list[Handler]:
    """A repository may hold several versions of a pipeline, so the best match in the closest folder is taken."""
    scored = [
        ((like, _shared(place, each.node.place)), each)
        for each in candidates
        if each.access.is_table == access.is_table and (like := likeness(access.table, each.access.table))
    ]
    best = max((score for score, _ in scored), default=None)
    return [each for score, each in scored if score == best]


def _shared(one: tuple[str, ...], other: tuple[str, ...]) -> int:
    return next(
        (at for at, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1]), min(len(one), len(other))
    )


class Makers:
    def __init__(self, project: Project) -> None:
        self._project, self._nodes = project, project.nodes
        self._writers: dict[str, list[Handler]] = {}
        self._made_by: dict[tuple[TableName, tuple[str, ...]], list[tuple[Node, bool]]] = {}
        self._needs: dict[Node, list[Need]] = {}
        self._groups: dict[tuple[Node, bool], frozenset[Node]] = {}

    @cached_property
    def _task_writers(self) -> dict[str, list[Handler]]:
        return _by_name(Handler(task, access) for task in self._nodes.tasks for access in task.accesses)

    def writers(self, table: TableName) -> list[Handler]:
        """The nodes that create or change a table of this name, in whatever schema."""
        name = table.name.lower()
        if name not in self._writers:
            scripts = filter(None, map(self._nodes.script, self._project.writers_of(table)))
            found = _by_name(Handler(node, access) for node in scripts for access in node.accesses)
            self._writers[name] = [*self._task_writers.get(name, ()), *found.get(name, ())]
        return self._writers[name]

    def needs(self, node: Node) -> list[Need]:
        """Those that are beyond doubt: each is for a table that one other node alone creates, or alone fills."""
        if node not in self._needs:
            self._needs[node] = [
                Need(node, maker, access, of_rows)
                for access in node.accesses
                if access.at_once and access.is_table and Stage.CREATES < access.stage < Stage.DROPS
                for maker, of_rows in self._makers(access, node)
                if maker is not node and not _are_in_one_series(node, maker) and (access.reads or not of_rows)
            ]
        return self._needs[node]

    def _makers(self, access: Access, node: Node) -> list[tuple[Node, bool]]:
        key = access.table, node.place[:-1]
        if key not in self._made_by:
            writers = self.writers(access.table)
            creators = nearest(access, key[1], (each for each in writers if each.access.stage == Stage.CREATES))
            rivals = [each for each in writers if each.access.stage <= Stage.FILLS and each not in creators[:1]]
            fillers = [each for each in rivals if each.access.stage != Stage.PREPARES]
            fillers = [each for each in fillers if likeness(access.table, each.access.table)]
            self._made_by[key] = [
                (found[0].node, found is fillers)
                for found, stage in ((creators, Stage.CREATES), (fillers, Stage.FILLS))
                if len(found) == 1 and found[0].access.stage == stage and found[0].access.at_once
                if likeness(access.table, found[0].access.table) == 2
            ]
        return self._made_by[key]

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


def _by_name(handlers: Iterable[Handler]) -> dict[str, list[Handler]]:
    found = defaultdict(list)
    for handler in handlers:
        if handler.access.stage != Stage.READS:
            found[handler.access.table.name.lower()].append(handler)
    return found


def _are_in_one_series(one: Node, other: Node) -> bool:
    """Migrations run in the order of their versions, whatever they read."""
    first, second = (None if node.task else migration(node.path) for node in (one, other))
    return bool(first and second and first.folder == second.folder)
