"""The mined set as flat rows, in the shape that `mine` prints."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct

from sqlguard.model.facts import NO_QUERY
from sqlguard.project.joins import Join
from sqlguard.project.links import Key
from sqlguard.project.script import Script
from sqlguard.project.sources import Source

_FED_WRITES = {"insert": "INSERT", "create-as": "INSERT", "replace": "INSERT", "update": "UPDATE", "merge": "MERGE"}


class Relationship(Struct, frozen=True):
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


class TableUse(Struct, frozen=True):
    script_name: str
    line: int
    table: str
    role: str
    operation: str
    temporary: bool


class GapRow(Struct, frozen=True):
    script_name: str
    line: int
    end_line: int
    reason: str


class _Depths:
    """A table is at depth 1. Each CTE that is read through adds one, as does each enclosing subquery."""

    def __init__(self, script: Script) -> None:
        queries = self._queries = script.resolver.queries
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


def relationships(script: Script) -> list[Relationship]:
    depths = _Depths(script)
    rows = [row for join in script.joins for row in _join_rows(script.path, join, depths)]
    for write in script.writes:
        if write.operation in _FED_WRITES and (source := write.source):
            at = write.location
            kind = _FED_WRITES[write.operation]
            target = str(write.table)
            rows.append(
                Relationship(
                    at.path,
                    at.line,
                    at.column,
                    kind,
                    None,
                    source.name,
                    target,
                    source.is_cte,
                    False,
                    depths.of(source),
                )
            )
    return sorted(dict.fromkeys(rows), key=lambda row: (row.line, row.column))


def _join_rows(path: str, join: Join, depths: _Depths) -> Iterator[Relationship]:
    by_sources: dict[tuple[Source, Source], list[Key]] = {}
    for key in join.keys:
        by_sources.setdefault((key.left.source, key.right.source), []).append(key)
    at = join.location
    for (source, target), keys in by_sources.items() or [((join.source, join.target), [])]:
        texts = list(dict.fromkeys((key.left.text, key.right.text) for key in keys))
        pairs = dict.fromkeys(
            (str(left.table), left.column, str(right.table), right.column)
            for key, left, right in join.traced_keys
            if (key.left.source, key.right.source) == (source, target)
        )
        yield Relationship(
            path,
            at.line,
            at.column,
            "JOIN",
            join.kind,
            source.name,
            target.name,
            source.is_cte,
            target.is_cte,
            depths.of(source, target),
            tuple(left for left, _ in texts) or None,
            tuple(right for _, right in texts) or None,
            join.condition or None,
            tuple(pairs),
        )


def table_uses(script: Script) -> list[TableUse]:
    reads = [(read.location, read.table, "reads", "select") for read in script.reads]
    writes = [(write.location, write.table, "writes", write.operation) for write in script.writes]
    return [
        TableUse(script.path, at.line, str(table), role, operation, table.temporary)
        for at, table, role, operation in sorted([*reads, *writes], key=lambda use: use[0])
    ]


def gap_rows(script: Script) -> list[GapRow]:
    return [GapRow(script.path, gap.location.line, gap.location.end_line, gap.reason) for gap in script.gaps]
