"""The joins and flows of data between stored tables. CTEs, subqueries and temp tables are traced through."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.joins.links import Key
from sqlguard.lineage.origins import Origin
from sqlguard.lineage.writes import fills_of
from sqlguard.model.names import UNSEEN, TableName
from sqlguard.project.project import Script
from sqlguard.questions.identities import spelled

Kind = Literal["join", "flow"]


class Tie(Struct, frozen=True, array_like=True, gc=False):
    """One join or flow. A join's `label` is its key columns, and a flow's its operation."""

    source: TableName
    target: TableName
    label: tuple[tuple[str, str], ...]
    path: str
    line: int


class Edge(Struct, frozen=True):
    """All the joins of two tables, or all the flows from one to another, and where the first of them is.

    `labels` are the keys or the operations, the commonest first.
    """

    kind: str
    source: str
    target: str
    labels: tuple[str, ...]
    count: int
    scripts: int
    script_name: str
    line: int


def join_ties(script: Script) -> list[Tie]:
    return [
        tie
        for join in script.joins
        for tie in ties_of(join.traced_keys, (join.source.table, join.target.table), script.path, join.location.line)
    ]


def ties_of(
    traced: Iterable[tuple[Key, Origin, Origin]], ends: tuple[TableName | None, TableName | None], path: str, line: int
) -> list[Tie]:
    """The pairs of stored tables that a join's keys come from or, with no keys, that it names."""
    pairs: dict[tuple[TableName, TableName], set[tuple[str, str]]] = defaultdict(set)
    for _, left, right in traced:
        pairs[left.surface, right.surface].add((left.surface_column, right.surface_column))
    if not pairs and ends[0] and ends[1]:
        pairs[ends[0], ends[1]] = set()
    return [Tie(*pair, tuple(sorted(keys)), path, line) for pair, keys in pairs.items() if _are_stored(*pair)]


def _are_stored(one: TableName, other: TableName) -> bool:
    return not (one.temporary or other.temporary or UNSEEN in (one.name, other.name))


def flow_ties(script: Script) -> list[Tie]:
    binder, feeds = script.binder, _Feeds(script)
    flows = [
        (
            source,
            write.table,
            "view" if statement in binder.file.view_statements else write.operation,
            write.location.line,
        )
        for write in script.writes
        if write.operation not in ("delete", "drop", "truncate", "alter") and not write.table.temporary
        for statement in [write.clause.statement]
        for source in feeds.of(statement)
    ]
    flows += [
        (binder.place(made.other), binder.file.place(made.table), made.kind, line)
        for made in binder.facts.definitions
        if made.other and made.kind in ("synonym", "rename")
        for line in [binder.file.line_of(made.start)]
    ]
    return [
        Tie(source, target, ((operation, ""),), script.path, line)
        for source, target, operation, line in dict.fromkeys(flows)
        if _are_stored(source, target)
    ]


class _Feeds:
    """The stored tables that each statement reads, itself or through temp tables."""

    def __init__(self, script: Script) -> None:
        self._binder = binder = script.binder
        facts = binder.facts
        self._reads: dict[int, list[TableName]] = defaultdict(list)
        for query in facts.queries:
            self._reads[query.statement] += [
                binder.place(each.table) for each in query.relations if each.table and each.kind == "table"
            ]
        models = [write.statement for write in facts.writes if write.table and write.table.dbt == "this"]
        for read in facts.bare_reads:
            around = models or [at for at, each in enumerate(facts.statements) if each.start <= read.start < each.end]
            for statement in around:
                self._reads[statement] += [binder.place(read.table)] if read.table else []
        self._found: dict[int, dict[TableName, None]] = {}

    def of(self, statement: int) -> Iterable[TableName]:
        if statement not in self._found:
            found = self._found[statement] = {}
            for table in self._reads[statement]:
                if not table.temporary:
                    found[table] = None
                for fill in fills_of(self._binder, table, statement) if table.temporary else ():
                    found |= dict.fromkeys(self.of(fill.clause.statement))
        return self._found[statement]


def edges(kind: Kind, ties: list[Tie], catalogue: Catalogue) -> list[Edge]:
    """A join has no direction of its own, so its edge runs the way in which it was first written."""
    groups: dict[tuple[str, str], list[tuple[Tie, bool]]] = {}
    for tie in ties:
        ends = spelled(catalogue, tie.source), spelled(catalogue, tie.target)
        is_backward = kind == "join" and ends not in groups and ends[::-1] in groups
        if kind == "join" or ends[0] != ends[1]:
            groups.setdefault(ends[::-1] if is_backward else ends, []).append((tie, is_backward))
    found = []
    for ends, group in sorted(groups.items(), key=lambda item: (item[0][0].lower(), item[0][1].lower())):
        labels = [label_of(kind, tie, is_backward) for tie, is_backward in group]
        cased = {label.lower(): label for label in reversed(labels)}
        common = tuple(cased[key] for key, _ in Counter(map(str.lower, labels)).most_common() if key)
        first = group[0][0]
        found.append(Edge(kind, *ends, common, len(group), len({tie.path for tie, _ in group}), first.path, first.line))
    return found


def label_of(kind: Kind, tie: Tie, is_backward: bool) -> str:
    if kind == "flow":
        return tie.label[0][0]
    pairs = sorted((b, a) for a, b in tie.label) if is_backward else tie.label
    return ", ".join([a if a.lower() == b.lower() else f"{a} = {b}" for a, b in pairs])


def around(found: list[Edge], tables: set[str], hops: int) -> list[Edge]:
    """Joins are followed either way. Flows are followed upstream and downstream, and never turn round."""
    kept: set[Edge] = set()
    directions = [(True, True)] if found and found[0].kind == "join" else [(True, False), (False, True)]
    for forward, backward in directions:
        reached = set(tables)
        for _ in range(min(hops, len(found))):
            steps = [e for e in found if (forward and e.source in reached) or (backward and e.target in reached)]
            kept.update(steps)
            if not (new := {name for edge in steps for name in (edge.source, edge.target)} - reached):
                break
            reached |= new
    return [edge for edge in found if edge in kept]
