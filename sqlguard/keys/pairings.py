"""The part of a join that is between two base tables, beside what is known of their keys."""

from functools import cached_property
from itertools import chain

from msgspec import Struct

from sqlguard.catalogue.migrations import migration
from sqlguard.catalogue.tables import ColumnPairs, ForeignKey, Table
from sqlguard.joins.joins import Join
from sqlguard.joins.links import Key
from sqlguard.keys.keys import Keys, Usage, refers_to
from sqlguard.lineage.origins import Origin
from sqlguard.model import naming
from sqlguard.model.names import TableName


class Pairing(Struct, dict=True):
    """Column pairs here are in lower case, with the earlier table's first."""

    keys: Keys
    join: Join
    left: Origin
    right: Origin
    links: list[tuple[Key, Origin, Origin]] = []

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

    @property
    def is_in_migration(self) -> bool:
        return migration(self.join.block.binder.path) is not None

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

    @property
    def shares_a_parent(self) -> bool:
        """Whether foreign keys lead from both sides of some equality to the same column."""
        source = self.links[0][0].left.source
        return any(
            self.keys.referenced(source, self.left.table, a) & self.keys.referenced(source, self.right.table, b)
            for a, b in self.used
        )

    @property
    def uses_business_key(self) -> bool:
        """Whether it finds the parent of a stated key by other identifiers, as a table of versions is searched."""
        stated = {pair for _, pairs in self.stated_keys for pair in pairs}
        is_half_a_key = any(a == c or b == d for a, b in stated for c, d in self.used)
        if is_half_a_key or any(side.source.is_unique_on(side.columns) for key, _, _ in self.links for side in key):
            return False
        if self.join.has_range and all(map(naming.is_named_like_key, chain(*self.used))):
            return True
        parents = [key.ref_table.name for key, _ in self.stated_keys]
        return any(
            naming.name_the_same_key(a, b) or (a == b and any(naming.is_named_like_code_of(a, p) for p in parents))
            for a, b in self.used
        )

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
