"""The whole graph of which node comes after which. Nodes meet at tables, so it stays linear in size."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple

from msgspec.structs import replace

from sqlguard.catalogue.migrations import migration
from sqlguard.lineage.writes import writes_to
from sqlguard.model.names import TableName
from sqlguard.model.summary import Access, Stage
from sqlguard.pipeline.cycles import CycleLink, links_of
from sqlguard.pipeline.handlers import Handler, Namesakes, likeness
from sqlguard.pipeline.makers import Makers, Need, cycle_among
from sqlguard.pipeline.nodes import Node, natural_order
from sqlguard.pipeline.numbering import is_numbered, numbered_before
from sqlguard.pipeline.walks import components, post_order

# A script that only drops a table, and that sorts before the one that creates it, makes room for it.
CLEARS = -1


class Life:
    """One table or routine, and the nodes that handle it at each stage."""

    def __init__(self, access: Access) -> None:
        self.name, self.is_table = access.table, access.is_table
        self.stages: dict[int, list[Handler]] = {}

    def handlers(self, stages: range) -> Iterator[Handler]:
        return chain.from_iterable(self.stages.get(stage, ()) for stage in stages)

    @property
    def creators(self) -> list[Handler]:
        return self.stages.get(Stage.CREATES, [])

    def before(self, stage: int) -> Iterator[Handler]:
        return self.handlers(range(CLEARS, stage))

    def after(self, stage: int) -> Iterator[Handler]:
        return self.handlers(range(stage + 1, Stage.DROPS + 1))

    def ahead_of(self, node: Node, stage: int) -> Iterator[Handler]:
        """Those that go before a node. Numbers in names outrank stages, and a migration outranks other scripts."""
        if _is_migration(node):
            yield from self.before(stage)
            return
        for other_stage, handlers in self.stages.items():
            if stage == other_stage == Stage.READS:
                continue
            for handler in handlers:
                is_first = None
                if self._follows_numbers(node, stage) and self._follows_numbers(handler.node, other_stage):
                    is_first = numbered_before(handler.node.path, node.path)
                if is_first is None:
                    is_migrated = stage > Stage.CREATES and other_stage < Stage.READS and _is_migration(handler.node)
                    is_first = other_stage < stage or is_migrated
                if is_first:
                    yield handler

    def _follows_numbers(self, node: Node, stage: int) -> bool:
        """A script that is numbered before the one that creates its table cannot mean that."""
        if node.task or not is_numbered(node.path):
            return False
        return stage == CLEARS or not (self.creators and numbered_before(node.path, self.creators[0].node.path))

    @property
    def is_source(self) -> bool:
        """Whether nothing in the project creates or fills it."""
        return self.is_table and Stage.CREATES not in self.stages and Stage.FILLS not in self.stages


class Part(NamedTuple):
    """A node's part in a table's life."""

    life: Life
    stage: int
    access: Access


class Dependencies:
    """The graph among some of a project's nodes. Where nothing else decides, they keep the order given."""

    def __init__(self, makers: Makers, nodes: list[Node]) -> None:
        self._makers, self.nodes = makers, nodes
        self.catalogue = makers.nodes.catalogue
        self.parts: dict[Node, list[Part]] = {node: [] for node in nodes}
        self._lives: dict[object, Life] = {}
        self._found: dict[object, list[Life]] = {}
        # A node takes one part in a life. Changing a table covers reading it.
        self._changed: set[tuple[Node, Life]] = set()
        handlers = [Handler(node, access) for node in nodes for access in node.accesses]
        self._spellings: dict[str, list[TableName]] = defaultdict(list)
        for table in {handler.access.table for handler in handlers}:
            self._spellings[table.name.lower()].append(table)
        creators = defaultdict(list)
        for handler in (each for each in handlers if each.access.stage == Stage.CREATES):
            creators[handler.access.table.name.lower(), handler.access.is_table].append(handler)
            self._join(handler, self._life_made_by(handler))
        self._creators = {key: Namesakes(each) for key, each in creators.items()}
        self._add(each for each in handlers if each.access.stage != Stage.CREATES)
        self._add(list(self._indirect()))

    def _add(self, handlers: Iterable[Handler]) -> None:
        for handler in handlers:
            for life in self.lives_of(handler):
                if (handler.node, life) not in self._changed:
                    self._join(handler, life)

    def _join(self, handler: Handler, life: Life) -> None:
        stage: int = handler.access.stage
        if stage == Stage.DROPS and not handler.access.reads and (makers := life.creators):
            stage = CLEARS if natural_order(handler.node.path) < natural_order(makers[0].node.path) else stage
        if stage < Stage.READS:
            self._changed.add((handler.node, life))
        life.stages.setdefault(stage, []).append(handler)
        self.parts[handler.node].append(Part(life, stage, handler.access))

    def _life(self, key: object, access: Access) -> Life:
        if key not in self._lives:
            self._lives[key] = Life(access)
        return self._lives[key]

    def _life_made_by(self, creator: Handler) -> Life:
        return self._life((creator.access.table.key, creator.access.is_table, creator.node.place[:-1]), creator.access)

    def lives_of(self, handler: Handler) -> list[Life]:
        """The tables that a name may mean to a node."""
        node, access = handler
        creators = self._creators.get((access.table.name.lower(), access.is_table))
        key = access.table, access.is_table, node.place[:-1] if creators else ()
        if key not in self._found:
            made = (
                list(dict.fromkeys(map(self._life_made_by, creators.nearest(access.table, key[2])))) if creators else []
            )
            if not made:
                name = self._fullest(access.table)
                made = [self._life((name.key, access.is_table), replace(access, table=name))]
            self._found[key] = made
        return self._found[key]

    def _fullest(self, name: TableName) -> TableName:
        """A table that nothing creates is known by its longest name, if the spellings agree on one."""
        spellings = self._spellings[name.name.lower()]
        longer = [each for each in spellings if len(each.key) > len(name.key) and likeness(name, each)]
        longest = max(longer, key=lambda each: (len(each.key), str(each)), default=name)
        return longest if all(map(longest.may_be, longer)) else name

    def _indirect(self) -> Iterator[Handler]:
        """The writes that a node makes by calling a routine, or through a view or synonym."""
        for node, parts in self.parts.items():
            for life, stage, access in parts:
                makers = life.creators if stage > Stage.CREATES else ()
                if not life.is_table and access.at_once:
                    done = (each for maker, _ in makers for each in maker.accesses if not each.at_once)
                    for each in (each for each in done if each.is_table and each.stage < Stage.READS):
                        yield Handler(
                            node,
                            replace(
                                access, table=each.table, stage=max(each.stage, Stage.FILLS), is_table=True, reads=False
                            ),
                        )
                elif Stage.FILLS <= stage <= Stage.AMENDS and any(made.is_view for _, made in makers):
                    for write in writes_to(self._makers.nodes.binder(access.path), access.table):
                        for reached in write.reached[1:]:
                            yield Handler(node, replace(access, table=reached.table, reads=False))

    @property
    def lives(self) -> Iterable[Life]:
        return self._lives.values()

    @cached_property
    def _previous(self) -> dict[Node, Node]:
        """The migration before each."""
        steps = [(step, node) for node in self.nodes if not node.task and (step := migration(node.path))]
        steps.sort(key=lambda each: each[0])
        return {later: node for (one, node), (two, later) in pairwise(steps) if one.folder == two.folder}

    def musts(self, node: Node) -> list[Need]:
        """The needs without which a node would fail."""
        declared = [*node.depends_on, *([self._previous[node]] if node in self._previous else ())]
        may_need = any(part.stage > Stage.CREATES and part.life.creators for part in self.parts[node])
        needs = [need for need in self._makers.needs(node) if not need.of_rows] if may_need else []
        return [need for need in (*(Need(node, other) for other in declared), *needs) if need.maker in self.parts]

    @cached_property
    def _musts(self) -> dict[Node, list[Node]]:
        return {node: [need.maker for need in self.musts(node)] for node in self.nodes}

    @cached_property
    def order(self) -> list[Node]:
        """Each node after all that it needs. In a cycle, the creating of a table outranks the changing of one."""
        # All who wait on a table share one pass over its handlers.
        waits: dict[tuple[Life, int], Iterator[Handler]] = {}

        def wishes(node: Node) -> Iterator[Node]:
            yield from self._musts[node]
            if _is_migration(node):
                return
            for life, stage, _ in self.parts[node]:
                handlers = life.ahead_of(node, stage)
                if node.task or not is_numbered(node.path):
                    handlers = waits.setdefault((life, stage), handlers)
                for handler in handlers:
                    yield handler.node

        starts = sorted(self.nodes, key=lambda node: not _only_sets_up(node))
        return list(post_order(post_order(starts, wishes), self._musts.__getitem__))

    @cached_property
    def position(self) -> dict[Node, int]:
        return {node: at for at, node in enumerate(self.order)}

    def upstream(self, node: Node) -> dict[Node, list[Part]]:
        """The nodes just before one, each with the tables that tie them. None are listed for `depends_on` alone."""
        found: dict[Node, list[Part]] = {other: [] for other in self._musts[node]}
        for part in self.parts[node]:
            for other, _ in part.life.ahead_of(node, part.stage):
                if other is not node:
                    found.setdefault(other, []).append(part)
        return found

    def cycles(self, nodes: set[Node]) -> Iterator[list[CycleLink]]:
        """A cycle from each group that cannot be put in any order, if it passes through one of these nodes."""
        if any(self.position[other] >= at for node, at in self.position.items() for other in self._musts[node]):
            for group in components(self.order, self._musts.__getitem__):
                cycle = cycle_among(min(group, key=lambda node: node.place), group, self.musts)
                if any(need.node in nodes for need in cycle):
                    yield links_of(self._makers.nodes, cycle)


def _is_migration(node: Node) -> bool:
    return not node.task and migration(node.path) is not None


def _only_sets_up(node: Node) -> bool:
    """A script of functions, types or schemas needs no table, and any query may use it. One with a number stays put."""
    return (
        not node.task
        and not is_numbered(node.path.rpartition("/")[2])
        and bool(node.accesses)
        and all(not a.is_table and a.stage == Stage.CREATES for a in node.accesses)
    )
