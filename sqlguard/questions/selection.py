"""Filter and count the mined relationships."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, get_args

from msgspec import Struct

from sqlguard.catalogue.places import are_apart
from sqlguard.errors import UsageError, suggestion
from sqlguard.joins.sources import Source
from sqlguard.model.names import TableName
from sqlguard.project.project import Script
from sqlguard.questions.lookup import Wanted
from sqlguard.questions.relationships import (
    KeyPair,
    Link,
    Relationship,
    TableUse,
    links,
    table_uses,
)

TYPES = ("join", "insert", "update", "merge")
JOIN_TYPES = ("inner", "left", "right", "full", "cross", "semi", "anti", "apply", "merge", "natural", "asof")
SUBQUERY = "__subquery__"
CountBy = Literal["script", "table", "source", "target", "type"]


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
