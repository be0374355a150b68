"""The part of a join that is between two base tables, beside what is known of their keys."""

from collections.abc import Iterator
from functools import cached_property

from msgspec import Struct

from sqlguard.catalogue.tables import ColumnPairs, ForeignKey, Table
from sqlguard.joins.joins import Join
from sqlguard.joins.links import Key
from sqlguard.keys.keys import Keys, Usage, refers_to
from sqlguard.lineage.origins import Origin
from sqlguard.model.findings import Doubt
from sqlguard.model.names import TableName


class Pairing(Struct, dict=True):
    """Column pairs here are in lower case, with the earlier table's first."""

    keys: Keys
    join: Join
    left: Origin
    right: Origin
    links: list[tuple[Key, Origin, Origin]] = []

    @property
    def ends(self) -> tuple[Origin, Origin]:
        return self.left, self.right

    @cached_property
    def used(self) -> ColumnPairs:
        return frozenset((left.column.lower(), right.column.lower()) for _, left, right in self.links)

    @property
    def is_plain(self) -> bool:
        """Whether it compares stored values, not computed ones."""
        return all(left.exact and right.exact for _, left, right in self.links)

    @property
    def is_regrouped(self) -> bool:
        return any(left.regrouped or right.regrouped for _, left, right in self.links)

    @property
    def other_keys(self) -> list[Key]:
        """The join's equalities that are not between these tables."""
        mine = {id(key) for key, _, _ in self.links}
        return [key for key in self.join.keys if id(key) not in mine]

    @property
    def usage(self) -> Usage:
        return self.keys.usage(self.left.table, self.right.table)

    def definition(self, table: TableName) -> Table | None:
        return self.join.block.binder.table(table, self.join.block.query.statement)

    def foreign_keys(self, table: TableName) -> list[ForeignKey]:
        return self.keys.stated(table, self.definition(table))

    @cached_property
    def stated_keys(self) -> list[tuple[ForeignKey, ColumnPairs]]:
        """The declared and configured keys between the tables, in either direction."""
        left, right = self.left.table, self.right.table
        forward = [(key, key.pairs) for key in self.foreign_keys(left) if refers_to(key, right)]
        backward = [key for key in self.foreign_keys(right) if refers_to(key, left)]
        return forward + [(key, frozenset((b, a) for a, b in key.pairs)) for key in backward]

    def follows(self, pairs: ColumnPairs) -> bool:
        """Whether the join uses a key, counting the parts that the rest of the query fixes or implies."""
        missing = [(self.left._replace(column=a), self.right._replace(column=b)) for a, b in pairs - self.used]
        return all(self.join.holds_equal(*ends, or_fixed=bool(pairs & self.used)) for ends in missing)

    def referenced(self, origin: Origin) -> set[tuple[str, str]]:
        """Return a column and all that foreign keys lead to from it, as tables and columns in lower case."""
        return self.keys.referenced(self.links[0][0].left.source, origin.table, origin.column)

    def doubts(self, key: ColumnPairs) -> Iterator[Doubt]:
        """Yield what keeps the tables' DDL from proving anything of the columns that are used, or of those of a key."""
        for side, end in enumerate(self.ends):
            if table := self.definition(end.table):
                yield from (*table.doubts, *self.join.block.binder.guesses(end.table, table))
                if any(pair[side] in table.doubtful for pair in self.used | key):
                    yield Doubt("schema", f"a script renames or drops a column of {end.table}", at_most="note")

    @cached_property
    def declaration(self) -> str:
        """The entry of `foreign-keys` that would declare the columns used. Empty if a placeholder is in a name."""
        if any(end.table.unknown_name or end.table.temporary for end in self.ends):
            return ""
        pairs = sorted({(left.column, right.column) for _, left, right in self.links})
        sides = [(end.table, columns) for end, columns in zip(self.ends, zip(*pairs, strict=True), strict=True)]
        sides.sort(key=lambda side: (self.keys.parenthood(*side), self._is_referred_to(side[0]), side[0].key))
        return " -> ".join(
            f"{table.name if table.unknown_schema or table.unknown_database else table}({', '.join(columns)})"
            for table, columns in sides
        )

    def _is_referred_to(self, table: TableName) -> bool:
        return any(refers_to(key, table) for key, _ in self.stated_keys)

    def on_clause(self, pairs: ColumnPairs) -> str:
        """A key as this query would write it. Behind a CTE or temp table, the base table is named."""
        names = [
            operand.source.alias if operand.source.table == origin.table else origin.table.name
            for operand, origin in zip(self.links[0][0], (self.left, self.right), strict=True)
        ]
        left, right = (self._spellings(origin.table) for origin in (self.left, self.right))
        return "ON " + " AND ".join(
            f"{names[0]}.{left.get(a, a)} = {names[1]}.{right.get(b, b)}" for a, b in sorted(pairs)
        )

    def _spellings(self, name: TableName) -> dict[str, str]:
        table = self.definition(name)
        written = {origin.column.lower(): origin.column for _, *ends in self.links for origin in ends}
        return written | {lowered: column.name for lowered, column in (table.columns.items() if table else ())}


def pairings(keys: Keys, join: Join) -> list[Pairing]:
    found: dict[tuple[TableName, TableName], Pairing] = {}
    for link in join.traced_keys:
        _, left, right = link
        found.setdefault((left.table, right.table), Pairing(keys, join, left, right)).links.append(link)
    return list(found.values())
