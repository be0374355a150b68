"""Joins and writes as flat rows, in the shape that `mine` prints, and their filters and counts."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Literal, NamedTuple, TypedDict, get_args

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
from sqlguard.questions.lookup import Wanted, unknown
from sqlguard.questions.rows import Row

_FED_WRITES = {"insert": "INSERT", "create-as": "INSERT", "replace": "INSERT", "update": "UPDATE", "merge": "MERGE"}
TYPES = ("join", "insert", "update", "merge")
JOIN_TYPES = ("inner", "left", "right", "full", "cross", "semi", "anti", "apply", "merge", "natural", "asof")
SUBQUERY = "__subquery__"
CountBy = Literal["script", "table", "source", "target", "type"]


class Relationship(Row, frozen=True):
    """A join, or a write with its first source. `key_pairs` traces the keys to base tables' columns."""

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


class KeyPair(Row, frozen=True):
    """One equality of a join: its sides as written, and the base columns that they come from."""

    column: int
    join_type: str
    source_table: str
    target_table: str
    left_key: str
    right_key: str
    left_sources: tuple[str, ...]
    right_sources: tuple[str, ...]


class Count(Struct, frozen=True):
    """How many relationships share a name, and where the first of them is."""

    name: str
    count: int
    script_name: str
    line: int


class Link(NamedTuple):
    """A relationship, with what it was made from. An end that is no stored table is a temporary name."""

    row: Relationship
    ends: tuple[TableName, TableName]
    keys: Sequence[Key] = ()
    traced: Sequence[tuple[Key, Origin, Origin]] = ()

    def key_pairs(self) -> list[KeyPair]:
        row = self.row
        join = row.script_name, row.line, row.column, row.join_type or "", row.source_table, row.target_table
        pairs = (KeyPair(*join, a.text, b.text, _columns_of(a), _columns_of(b)) for a, b in self.keys)
        return list(dict.fromkeys(pairs))

    @property
    def tables(self) -> list[TableName]:
        """Those on either side, and those behind its keys."""
        behind = (name for _, *sides in self.traced for side in sides for name in (side.table, side.surface))
        return [*self.ends, *behind]

    @property
    def pairs(self) -> dict[tuple[TableName, TableName], set[tuple[str, str]]]:
        """The pairs of tables that its keys come from, each with its columns. With no keys, the pair that it names."""
        pairs = defaultdict(set)
        for _, left, right in self.traced:
            pairs[left.surface, right.surface].add((left.surface_column, right.surface_column))
        return pairs or {self.ends: set()}

    @property
    def crosses_schemas(self) -> bool:
        return bool(self.row.join_type) and any(are_apart(*pair) for pair in self.pairs)


def relationships(script: Script) -> list[Relationship]:
    return [link.row for link in links(script)]


def links(script: Script) -> list[Link]:
    depths = _Depths(script)
    found = [link for join in script.joins for link in _join_links(join, depths)]
    for write in script.writes:
        if write.operation in _FED_WRITES and (source := _first_source(write)):
            at, ends = write.location, (_name_of(source), write.table)
            one, other = (spelled(script.binder.catalogue, each) for each in ends)
            head = at.path, at.line, at.column, _FED_WRITES[write.operation], None
            found.append(Link(Relationship(*head, one, other, source.is_cte, False, depths.of(source)), ends))
    return sorted({link.row: link for link in found}.values(), key=lambda link: (link.row.line, link.row.column))


def _join_links(join: Join, depths: _Depths) -> Iterator[Link]:
    by_sources: dict[tuple[Source, Source], list[Key]] = {}
    for key in join.keys:
        by_sources.setdefault((key.left.source, key.right.source), []).append(key)
    at, spell = join.location, partial(spelled, join.block.binder.catalogue)
    for (source, target), keys in by_sources.items() or [((join.source, join.target), [])]:
        texts = dict.fromkeys([(key.left.text, key.right.text) for key in keys])
        lefts, rights = zip(*texts, strict=True) if texts else (None, None)
        traced = [each for each in join.traced_keys if len(by_sources) == 1 or each[0] in keys]
        pairs = tuple(dict.fromkeys((spell(a.table), a.column, spell(b.table), b.column) for _, a, b in traced))
        head, ends = (at.path, at.line, at.column, "JOIN", join.kind), (_name_of(source), _name_of(target))
        sides = spell(ends[0]), spell(ends[1]), source.is_cte, target.is_cte, depths.of(source, target)
        yield Link(Relationship(*head, *sides, lefts, rights, join.condition or None, pairs), ends, keys, traced)


def _name_of(source: Source) -> TableName:
    return source.table or TableName(source.name, temporary=True)


def _columns_of(operand: Operand) -> tuple[str, ...]:
    return tuple(f"{spelled(operand.source.binder.catalogue, each.table)}.{each.column}" for each in operand.origins)


def _first_source(write: Write) -> Source | None:
    queries, index = write.binder.queries, write.clause.query
    while index != NO_QUERY and queries[index].branches:
        index = next((b for b in queries[index].branches if queries[b].relations or queries[b].branches), NO_QUERY)
    count = len(queries[index].relations) if index != NO_QUERY else 0
    return next((Source(write.binder, index, at) for at in range(count) if at != write.clause.relation), None)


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


class Filters(TypedDict, total=False):
    """What narrows the relationships. A filter that is given several values passes any of them."""

    type: str | Iterable[str]
    join_type: str | Iterable[str]
    table: str | Iterable[str]
    min_depth: int
    max_depth: int | None
    cross_schema: bool


def selector(filters: Filters, tables: list[Wanted]) -> Callable[[Script], list[Link]]:
    """Return what gives those links of a script that pass every filter. `tables` stand for the `table` filter."""
    if wrong := sorted(filters.keys() - Filters.__optional_keys__):
        raise unknown("filter", wrong[0], Filters.__optional_keys__)
    types = checked("type", filters.get("type", ()), TYPES)
    join_types = checked("join type", filters.get("join_type", ()), JOIN_TYPES)
    least, most = filters.get("min_depth", 0), filters.get("max_depth")

    def admits(link: Link) -> bool:
        row = link.row
        return (
            (not types or row.relationship_type.lower() in types)
            and (not join_types or any(_is_of_type(row.join_type, wanted) for wanted in join_types))
            and least <= row.depth <= (row.depth if most is None else most)
            and (not tables or any(wanted.fits(name) for name in link.tables for wanted in tables))
            and (not filters.get("cross_schema") or link.crosses_schemas)
        )

    return lambda script: list(filter(admits, links(script)))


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
