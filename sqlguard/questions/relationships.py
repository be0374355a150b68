"""The mined set as flat rows, in the shape that `mine` prints, and its filters and counts."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Literal, get_args

from msgspec import Struct

from sqlguard.catalogue.places import are_apart
from sqlguard.errors import UsageError, suggestion
from sqlguard.joins.joins import Join
from sqlguard.joins.links import Key, Operand
from sqlguard.joins.sources import Source
from sqlguard.lineage.origins import Origin
from sqlguard.lineage.writes import Write
from sqlguard.model.names import TableName
from sqlguard.model.queries import NO_QUERY
from sqlguard.project.project import Script
from sqlguard.questions.identities import spelled
from sqlguard.questions.lookup import Wanted

_FED_WRITES = {"insert": "INSERT", "create-as": "INSERT", "replace": "INSERT", "update": "UPDATE", "merge": "MERGE"}
TYPES = ("join", "insert", "update", "merge")
JOIN_TYPES = ("inner", "left", "right", "full", "cross", "semi", "anti", "apply", "merge", "natural", "asof")
SUBQUERY = "__subquery__"
CountBy = Literal["script", "table", "source", "target", "type"]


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


class Count(Struct, frozen=True):
    """How many relationships share a name, and where the first of them is."""

    name: str
    count: int
    script_name: str
    line: int


class Mined(Struct):
    relationships: list[Relationship] = []
    key_pairs: list[KeyPair] = []
    tables: list[TableUse] = []


class Selection(Struct, frozen=True):
    """A relationship must pass every filter that is given, and fit any one value of each."""

    types: tuple[str, ...] = ()
    join_types: tuple[str, ...] = ()
    tables: tuple[Wanted, ...] = ()
    min_depth: int = 0
    max_depth: int | None = None
    cross_schema: bool = False

    def admits(self, link: Link) -> bool:
        row = link.row
        return (
            (not self.types or row.relationship_type.lower() in self.types)
            and (not self.join_types or any(_is_of_type(row.join_type, wanted) for wanted in self.join_types))
            and self.min_depth <= row.depth <= (row.depth if self.max_depth is None else self.max_depth)
            and (not self.tables or any(wanted.fits(name) for name in tables_of(link) for wanted in self.tables))
            and (not self.cross_schema or crosses_schemas(link))
        )

    def mine(self, script: Script, pairs: bool = False, tables: bool = False) -> Mined:
        chosen = list(filter(self.admits, links(script)))
        return Mined(
            [link.row for link in chosen],
            [pair for link in chosen for pair in link.key_pairs()] if pairs else [],
            table_uses(script, self._admits_table) if tables else [],
        )

    def _admits_table(self, name: TableName) -> bool:
        return not self.tables or any(wanted.fits(name) for wanted in self.tables)


def checked(noun: str, given: str | Iterable[str], known: Sequence[str]) -> tuple[str, ...]:
    """Values in lower case. A join type may be spelled as SQL spells it: `FULL OUTER JOIN` is `full`."""
    values = []
    for value in [given] if isinstance(given, str) else given:
        words = value.lower().replace("-", " ").replace("_", " ").split()
        words = [word for word in words if word != "join" and (word != "outer" or "apply" in words)] or words
        if not words or any(word not in known for word in words if word != "outer" or len(words) == 1):
            raise UsageError(f"unknown {noun} '{value}'{suggestion(value, known)}")
        values.append(" ".join(words))
    return tuple(values)


def _is_of_type(kind: str | None, wanted: str) -> bool:
    words = (kind or "").lower().split()
    return set(wanted.split()) <= set(words) and ("apply" not in words or "apply" in wanted)


def _named(end: Source | TableName) -> TableName:
    return end if isinstance(end, TableName) else end.table or TableName(end.name, temporary=True)


def tables_of(link: Link) -> Iterator[TableName]:
    yield from (_named(link.source), _named(link.target))
    for _, left, right in link.traced:
        yield from (left.table, left.surface, right.table, right.surface)


def crosses_schemas(link: Link) -> bool:
    pairs = [(left.surface, right.surface) for _, left, right in link.traced]
    ends = pairs or [(_named(link.source), _named(link.target))]
    return link.row.relationship_type == "JOIN" and any(are_apart(*pair) for pair in ends)


def counts(rows: Iterable[Relationship], by: CountBy) -> list[Count]:
    """The largest first. Tables that differ only in letter case are one, and a subquery is none."""
    checked("count", by, get_args(CountBy))
    totals: Counter[str] = Counter()
    first: dict[str, tuple[str, Relationship]] = {}
    for row in rows:
        names = {
            "script": [row.script_name],
            "table": [row.source_table, row.target_table],
            "source": [row.source_table],
            "target": [row.target_table],
            "type": [row.join_type or row.relationship_type],
        }[by]
        for key, name in {name if by == "script" else name.lower(): name for name in names if name != SUBQUERY}.items():
            totals[key] += 1
            first.setdefault(key, (name, row))
    ranked = sorted(totals, key=lambda key: (-totals[key], key))
    return [Count(name, totals[key], row.script_name, row.line) for key in ranked for name, row in [first[key]]]
