"""The mined set as flat rows, in the shape that `mine` prints."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from msgspec import Struct

from sqlguard.joins.joins import Join
from sqlguard.joins.links import Key, Operand
from sqlguard.joins.sources import Source
from sqlguard.lineage.origins import Origin
from sqlguard.lineage.writes import Write
from sqlguard.model.names import TableName
from sqlguard.model.queries import NO_QUERY
from sqlguard.project.project import Script
from sqlguard.questions.identities import spelled

_FED_WRITES = {"insert": "INSERT", "create-as": "INSERT", "replace": "INSERT", "update": "UPDATE", "merge": "MERGE"}


class Relationship(Struct, frozen=True, gc=False):
    """A join, or a write with its first source. `key_pairs` traces the keys to base tables' columns."""

    script_name: str
    line: int
    column: int
    relationship_type: str
    join_type: str | None
    source_table: str
    target_table: str
    source_is_cte: bool
    target_is_cte: bool
    depth: int
    left_keys: tuple[str, ...] | None = None
    right_keys: tuple[str, ...] | None = None
    on_condition: str | None = None
    key_pairs: tuple[tuple[str, str, str, str], ...] = ()


class KeyPair(Struct, frozen=True, gc=False):
    """One equality of a join: its sides as written, and the base columns that they come from."""

    script_name: str
    line: int
    column: int
    join_type: str
    source_table: str
    target_table: str
    left_key: str
    right_key: str
    left_sources: tuple[str, ...]
    right_sources: tuple[str, ...]


class TableUse(Struct, frozen=True, gc=False):
    """A read or write of a stored or temp table."""

    script_name: str
    line: int
    table: str
    role: str
    operation: str
    temporary: bool


class GapRow(Struct, frozen=True):
    """A stretch of a file that was not analysed."""

    script_name: str
    line: int
    end_line: int
    reason: str


class _Depths:
    """A table is at depth 1. Each CTE that is read through adds one, as does each enclosing subquery."""

    def __init__(self, script: Script) -> None:
        queries = self._queries = script.binder.queries
        self._layers: dict[int, int] = {}
        self._nesting = [0] * len(queries)
        for index, query in enumerate(queries):
            for branch in query.branches:
                self._nesting[branch] = self._nesting[index]
            for relation in query.relations:
                if relation.kind == "subquery":
                    self._nesting[relation.query] = self._nesting[index] + 1

    def _layers_under(self, index: int) -> int:
        if index not in self._layers:
            self._layers[index] = 0
            query = self._queries[index]
            inner = [self._layers_under(r.query) + (r.kind == "cte") for r in query.relations if r.query != NO_QUERY]
            self._layers[index] = max([*inner, *map(self._layers_under, query.branches)], default=0)
        return self._layers[index]

    def of(self, *sources: Source) -> int:
        through_ctes = max(self._layers_under(s.relation.query) + 1 if s.is_cte else 0 for s in sources)
        return 1 + through_ctes + self._nesting[sources[0].query]


class Link(Struct):
    """A relationship, with what it was made from. A write's `target` is a table, and a join's a source."""

    row: Relationship
    source: Source
    target: Source | TableName
    keys: Sequence[Key] = ()
    traced: Sequence[tuple[Key, Origin, Origin]] = ()

    def key_pairs(self) -> list[KeyPair]:
        row = self.row
        pairs = (
            KeyPair(
                *(row.script_name, row.line, row.column, row.join_type or "", row.source_table, row.target_table),
                key.left.text,
                key.right.text,
                _columns_of(key.left),
                _columns_of(key.right),
            )
            for key in self.keys
        )
        return list(dict.fromkeys(pairs))


def relationships(script: Script) -> list[Relationship]:
    return [link.row for link in links(script)]


def links(script: Script) -> list[Link]:
    depths = _Depths(script)
    found = [link for join in script.joins for link in _join_links(script.path, join, depths)]
    for write in script.writes:
        if write.operation in _FED_WRITES and (source := _first_source(write)):
            at = write.location
            row = Relationship(
                at.path,
                at.line,
                at.column,
                _FED_WRITES[write.operation],
                None,
                _name_of(source),
                spelled(script.binder.catalogue, write.table),
                source.is_cte,
                False,
                depths.of(source),
            )
            found.append(Link(row, source, write.table))
    return sorted({link.row: link for link in found}.values(), key=lambda link: (link.row.line, link.row.column))


def _name_of(source: Source) -> str:
    return spelled(source.binder.catalogue, source.table) if source.table else source.name


def _columns_of(operand: Operand) -> tuple[str, ...]:
    return tuple(f"{spelled(operand.source.binder.catalogue, each.table)}.{each.column}" for each in operand.origins)


def _first_source(write: Write) -> Source | None:
    queries, index = write.binder.queries, write.clause.query
    while index != NO_QUERY and queries[index].branches:
        index = next((b for b in queries[index].branches if queries[b].relations or queries[b].branches), NO_QUERY)
    count = len(queries[index].relations) if index != NO_QUERY else 0
    return next((Source(write.binder, index, at) for at in range(count) if at != write.clause.relation), None)


def _join_links(path: str, join: Join, depths: _Depths) -> Iterator[Link]:
    by_sources: dict[tuple[Source, Source], list[Key]] = {}
    for key in join.keys:
        by_sources.setdefault((key.left.source, key.right.source), []).append(key)
    at, spell = join.location, partial(spelled, join.block.binder.catalogue)
    for (source, target), keys in by_sources.items() or [((join.source, join.target), [])]:
        texts = dict.fromkeys([(key.left.text, key.right.text) for key in keys])
        lefts, rights = zip(*texts, strict=True) if texts else (None, None)
        traced = [each for each in join.traced_keys if len(by_sources) == 1 or each[0] in keys]
        pairs = [(spell(left.table), left.column, spell(right.table), right.column) for _, left, right in traced]
        row = Relationship(
            path,
            at.line,
            at.column,
            "JOIN",
            join.kind,
            _name_of(source),
            _name_of(target),
            source.is_cte,
            target.is_cte,
            depths.of(source, target),
            lefts,
            rights,
            join.condition or None,
            tuple(dict.fromkeys(pairs)),
        )
        yield Link(row, source, target, keys, traced)


def table_uses(script: Script, is_wanted: Callable[[TableName], bool] = bool) -> list[TableUse]:
    reads = [(read.location, read.table, "reads", "select") for read in script.reads]
    writes = [(write.location, write.table, "writes", write.operation) for write in script.writes]
    return [
        TableUse(script.path, at.line, spelled(script.binder.catalogue, table), role, operation, table.temporary)
        for at, table, role, operation in sorted([*reads, *writes], key=lambda use: use[0])
        if is_wanted(table)
    ]


def gap_rows(script: Script) -> list[GapRow]:
    return [GapRow(script.path, gap.location.line, gap.location.end_line, gap.reason) for gap in script.gaps]
