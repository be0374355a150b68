"""The whole graph of which node comes after which. Nodes meet at tables, so it stays linear in size."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple

from msgspec.structs import replace

from sqlguard.lineage.writes import writes_to
from sqlguard.model.names import TableName
from sqlguard.model.summary import Access, Stage
from sqlguard.pipeline.cycles import CycleLink, links_of
from sqlguard.pipeline.makers import Makers, Need, cycle_among
from sqlguard.pipeline.namesakes import Namesakes, NodeAccess, likeness
from sqlguard.pipeline.nodes import Node, natural_order
from sqlguard.pipeline.numbering import is_numbered, numbered_before
from sqlguard.pipeline.walks import components, post_order

# A script that only drops a table, and that sorts before the one that creates it, makes room for it.
CLEARS = -1


class Asset:
    """One table or routine, and the nodes that access it at each stage."""

    def __init__(self, access: Access) -> None:
        self.name, self.is_table = access.table, access.is_table
        self.stages: dict[int, list[NodeAccess]] = {}

    def at(self, stages: range) -> Iterator[NodeAccess]:
        return chain.from_iterable(self.stages.get(stage, ()) for stage in stages)

    @property
    def creators(self) -> list[NodeAccess]:
        return self.stages.get(Stage.CREATES, [])

    def before(self, stage: int) -> Iterator[NodeAccess]:
        return self.at(range(CLEARS, stage))

    def after(self, stage: int) -> Iterator[NodeAccess]:
        return self.at(range(stage + 1, Stage.DROPS + 1))

    def ahead_of(self, node: Node, stage: int) -> Iterator[NodeAccess]:
        """Those that go before a node. Numbers in names outrank stages, and a migration outranks other scripts."""
        if node.migration:
            yield from self.before(stage)
            return
        for other_stage, users in self.stages.items():
            if stage == other_stage == Stage.READS:
                continue
            for user in users:
                is_first = None
                if self._follows_numbers(node, stage) and self._follows_numbers(user.node, other_stage):
                    is_first = numbered_before(user.node.path, node.path)
                if is_first is None:
                    is_migrated = stage > Stage.CREATES and other_stage < Stage.READS and bool(user.node.migration)
                    is_first = other_stage < stage or is_migrated
                if is_first:
                    yield user

    def _follows_numbers(self, node: Node, stage: int) -> bool:
        """A script that is numbered before the one that creates its table cannot mean that."""
        if node.task or not is_numbered(node.path):
            return False
        return stage == CLEARS or not (self.creators and numbered_before(node.path, self.creators[0].node.path))

    @property
    def is_source(self) -> bool:
        """Whether nothing in the project creates or fills it."""
        return self.is_table and Stage.CREATES not in self.stages and Stage.FILLS not in self.stages


class AssetAccess(NamedTuple):
    """What a node does to one asset, and at which stage."""

    asset: Asset
    stage: int
    access: Access


class Dependencies:
    """The graph among some of a project's nodes. Where nothing else decides, they keep the order given."""

    def __init__(self, makers: Makers, nodes: list[Node]) -> None:
        self._makers, self.nodes = makers, nodes
        self.catalogue = makers.nodes.catalogue
        self.accesses: dict[Node, list[AssetAccess]] = {node: [] for node in nodes}
        self._assets: dict[object, Asset] = {}
        self._found: dict[object, list[Asset]] = {}
        # A node has one access to an asset. Changing a table covers reading it.
        self._changed: set[tuple[Node, Asset]] = set()
        users = [NodeAccess(node, access) for node in nodes for access in node.accesses]
        self._spellings: dict[str, list[TableName]] = defaultdict(list)
        for table in {user.access.table for user in users}:
            self._spellings[table.name.lower()].append(table)
        creators = defaultdict(list)
        for user in (each for each in users if each.access.stage == Stage.CREATES):
            creators[user.access.table.name.lower(), user.access.is_table].append(user)
            self._join(user, self._asset_made_by(user))
        self._creators = {key: Namesakes(each) for key, each in creators.items()}
        self._add(each for each in users if each.access.stage != Stage.CREATES)
        self._add(list(self._indirect()))

    def _add(self, users: Iterable[NodeAccess]) -> None:
        for user in users:
            for asset in self.assets_of(user):
                if (user.node, asset) not in self._changed:
                    self._join(user, asset)

    def _join(self, user: NodeAccess, asset: Asset) -> None:
        stage: int = user.access.stage
        if stage == Stage.DROPS and not user.access.reads and (makers := asset.creators):
            stage = CLEARS if natural_order(user.node.path) < natural_order(makers[0].node.path) else stage
        if stage < Stage.READS:
            self._changed.add((user.node, asset))
        asset.stages.setdefault(stage, []).append(user)
        self.accesses[user.node].append(AssetAccess(asset, stage, user.access))

    def _asset(self, key: object, access: Access) -> Asset:
        if key not in self._assets:
            self._assets[key] = Asset(access)
        return self._assets[key]

    def _asset_made_by(self, creator: NodeAccess) -> Asset:
        return self._asset((creator.access.table.key, creator.access.is_table, creator.node.place[:-1]), creator.access)

    def assets_of(self, user: NodeAccess) -> list[Asset]:
        """The tables that a name may mean to a node."""
        node, access = user
        creators = self._creators.get((access.table.name.lower(), access.is_table))
        key = access.table, access.is_table, node.place[:-1] if creators else ()
        if key not in self._found:
            made = (
                list(dict.fromkeys(map(self._asset_made_by, creators.nearest(access.table, key[2]))))
                if creators
                else []
            )
            if not made:
                name = self._fullest(access.table)
                made = [self._asset((name.key, access.is_table), replace(access, table=name))]
            self._found[key] = made
        return self._found[key]

    def _fullest(self, name: TableName) -> TableName:
        """A table that nothing creates is known by its longest name, if the spellings agree on one."""
        spellings = self._spellings[name.name.lower()]
        longer = [each for each in spellings if len(each.key) > len(name.key) and likeness(name, each)]
        longest = max(longer, key=lambda each: (len(each.key), str(each)), default=name)
        return longest if all(map(longest.may_be, longer)) else name

    def _indirect(self) -> Iterator[NodeAccess]:
        """The writes that a node makes by calling a routine, or through a view or synonym."""
        for node, accesses in self.accesses.items():
            for asset, stage, access in accesses:
                if stage <= Stage.CREATES:
                    continue
                if not asset.is_table and access.at_once:
                    done = (each for maker, _ in asset.creators for each in maker.accesses if not each.at_once)
                    for each in (each for each in done if each.is_table and each.stage < Stage.READS):
                        inner = replace(access, table=each.table, stage=max(each.stage, Stage.FILLS))
                        yield NodeAccess(
                            node, replace(inner, is_table=True, reads=False, read_in=(), written_in=access.read_in)
                        )
                elif Stage.FILLS <= stage <= Stage.AMENDS and any(made.is_view for _, made in asset.creators):
                    for write in writes_to(self._makers.nodes.binder(access.path), access.table):
                        for reached in write.reached[1:]:
                            yield NodeAccess(node, replace(access, table=reached.table, reads=False))

    @property
    def assets(self) -> Iterable[Asset]:
        return self._assets.values()

    @cached_property
    def _previous(self) -> dict[Node, Node]:
        """The migration before each."""
        steps = [(each.source.key, each.order, node) for node in self.nodes if (each := node.migration)]
        steps.sort(key=lambda step: step[:2])
        return {later: node for (one, _, node), (two, _, later) in pairwise(steps) if one == two}

    def prerequisites(self, node: Node) -> list[Need]:
        """The needs without which a node would fail."""
        needs = [Need(node, other) for other in node.depends_on]
        if node in self._previous:
            needs.append(Need(node, self._previous[node]))
        if any(each.stage > Stage.CREATES and each.asset.creators for each in self.accesses[node]):
            needs += [need for need in self._makers.needs(node) if not need.of_rows]
        return [need for need in needs if need.maker in self.accesses]

    @cached_property
    def _prerequisites(self) -> dict[Node, list[Node]]:
        return {node: [need.maker for need in self.prerequisites(node)] for node in self.nodes}

    @cached_property
    def order(self) -> list[Node]:
        """Each node after all that it needs. In a cycle, the creating of a table outranks the changing of one."""
        # All who wait on a table share one pass over the nodes that access it.
        waits: dict[tuple[Asset, int], Iterator[NodeAccess]] = {}

        def predecessors(node: Node) -> Iterator[Node]:
            yield from self._prerequisites[node]
            if node.migration:
                return
            for asset, stage, _ in self.accesses[node]:
                users = asset.ahead_of(node, stage)
                if node.task or not is_numbered(node.path):
                    users = waits.setdefault((asset, stage), users)
                for user in users:
                    yield user.node

        starts = sorted(self.nodes, key=lambda node: not _only_sets_up(node))
        return list(post_order(post_order(starts, predecessors), self._prerequisites.__getitem__))

    @cached_property
    def position(self) -> dict[Node, int]:
        return {node: at for at, node in enumerate(self.order)}

    def upstream(self, node: Node) -> dict[Node, list[AssetAccess]]:
        """The nodes just before one, each with the tables that tie them. None are listed for `depends_on` alone."""
        found: dict[Node, list[AssetAccess]] = {other: [] for other in self._prerequisites[node]}
        for each in self.accesses[node]:
            for other, _ in each.asset.ahead_of(node, each.stage):
                if other is not node:
                    found.setdefault(other, []).append(each)
        return found

    def cycles(self, nodes: set[Node]) -> Iterator[list[CycleLink]]:
        """A cycle from each group that cannot be put in any order, if it passes through one of these nodes."""
        if any(self.position[other] >= at for node, at in self.position.items() for other in self._prerequisites[node]):
            for group in components(self.order, self._prerequisites.__getitem__):
                cycle = cycle_among(min(group, key=lambda node: node.place), group, self.prerequisites)
                if any(need.node in nodes for need in cycle):
                    yield links_of(self._makers.nodes, cycle)


def _only_sets_up(node: Node) -> bool:
    """A script of functions, types or schemas needs no table, and any query may use it. One with a number stays put."""
    return (
        not node.task
        and not is_numbered(node.path.rpartition("/")[2])
        and bool(node.accesses)
        and all(not a.is_table and a.stage == Stage.CREATES for a in node.accesses)
    )
