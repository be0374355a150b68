"""Kinds of key: which columns the project joins to which, across all its tables, with or without DDL."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from msgspec import msgpack

from sqlguard.binding.binder import Binder
from sqlguard.binding.references import references_of
from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.catalogue.places import is_system
from sqlguard.joins.links import Key, Operand
from sqlguard.joins.sources import Source, declared_type
from sqlguard.keys.keys import Keys
from sqlguard.keys.votes import compares_columns, equalities, joins_of, key_column, table_label
from sqlguard.model import naming
from sqlguard.model.findings import Location
from sqlguard.model.votes import Equality

# Equalities, each with its file. One that a file repeats counts once.
Joins = frozenset[tuple[str, Equality]]

# It takes this many joins to show what a column is joined to.
_LEAST_JOINS = 3
# A partner in fewer of a column's joins than this may itself be a mistake.
_LEAST_SHARE = 0.15
_NEARLY_ALL = 0.9
_decode = msgpack.Decoder(list[Equality]).decode


class _Kind:
    """All that the project joins to the columns of some key names."""

    def __init__(self, catalogue: Catalogue, names: tuple[str, ...]) -> None:
        packed = (entry for name in names for entry in catalogue.index.equalities(name))
        self.joins: Joins = frozenset((path, each) for path, data in packed for each in _decode(data))
        self._by_name: dict[str, list[tuple[str, Equality]]] = defaultdict(list)
        by_column: Counter[str] = Counter()
        for path, each in self.joins:
            by_column[each.partner.column] += 1
            for name in each.partner.names:
                self._by_name[name].append((path, each))
        self.columns = {end for _, each in self.joins for end in each.ends}
        least = max(2, _LEAST_SHARE * len(self.joins))
        self.usual_names = {name for name, joins in self._by_name.items() if len(joins) >= least}
        self.usual_columns = sorted(column for column, count in by_column.items() if count >= least)

    def to(self, names: Iterable[str]) -> Joins:
        return frozenset(join for name in names for join in self._by_name.get(name, ()))


def _kind_of(catalogue: Catalogue, names: tuple[str, ...]) -> _Kind:
    kind: _Kind | None = catalogue.memo.ask(None, _Kind, catalogue, names)
    return kind or _Kind(catalogue, ())


def joined_tables(operand: Operand) -> set[str]:
    """Return the tables that the project joins on a column of this name."""
    kind = _kind_of(operand.source.binder.catalogue, key_column(operand.source, operand.columns[0]).names)
    return {table for table, _ in kind.columns}


class KindMismatch(NamedTuple):
    """The project's other joins of `key` show that `stranger` is not its kind.

    `usual` of those `others` are to `partner`, as at `example`. The stranger's table has the column `better`, if any.
    """

    key: Operand
    stranger: Operand
    usual: int
    others: int
    partner: str
    example: Location
    better: str


def kind_mismatch(key: Key, beside: Iterable[Key]) -> KindMismatch | None:
    """Return how an equality sets two kinds of key equal. `beside` are all the equalities of its join."""
    if key.left.columns[0].lower() == key.right.columns[0].lower() or not compares_columns(key):
        return None
    # What a function or VALUES gives has no kind, and a server's catalogue has one for all its objects.
    if any(side.source.is_function or (side.source.table and is_system(side.source.table)) for side in key):
        return None
    left, right = _Column(key.left, key.right), _Column(key.right, key.left)
    if left.is_named_like(right) or right.is_named_like(left):
        return None
    equated = [{(side.source, side.columns[0].lower()) for side in each} for each in beside]
    found = [(own, other) for own, other in ((left, right), (right, left)) if _is_stranger(own, other, equated)]
    if not found:
        return None
    own, other = max(found, key=lambda pair: len(pair[0].to_better))
    return own.mismatch(other)


def _is_stranger(key: _Column, other: _Column, equated: list[set[tuple[Source, str]]]) -> bool:
    """A rare join is not enough, since a key may be held in a second role. Something must speak against `other` too."""
    if key.is_time or naming.is_only_a_role(key.name) or len(key.others) < 2 or not key.kin.isdisjoint(other.kin):
        return False
    if other.is_time:
        is_key = naming.has_key_word(key.name) or bool(key.to_better)
        return is_key and not any(map(naming.is_named_like_period, key.kin))
    if key.is_unrelated_to(other):
        # In `a.site = b.site AND a.site = b.patient`, the join itself shows what `site` is joined to.
        if {(key.source, key.column.column), (other.source, key.column.column)} in equated:
            return True
        # Two systems may each have their own name for one key, but one table would not hold it under both.
        keep_apart = all(each.keeps_to_namesakes(_NEARLY_ALL) and not each.is_own_key for each in (key, other))
        if keep_apart and not key.holders.isdisjoint(other.holders):
            return True
    if len(key.to_better) < max(_LEAST_JOINS, len(key.alike), len(key.others) / 2):
        return False
    # A table is joined to itself on two kinds of key to follow a hierarchy or a sequence.
    is_self_join = key.column.table == other.column.table
    if other.keeps_to_namesakes(0.5) and not is_self_join:
        return bool(other.to_better) or key.is_unrelated_to(other)
    if not key.is_unrelated_to(other):
        return False
    if other.is_own_key:
        return not is_self_join
    # A table's key has as many references as there are roles, but a reference has one column to refer to.
    may_refer = naming.has_key_word(other.name) and (is_self_join or not other.has_own_key(key.better))
    return other.is_stored and not (may_refer or naming.is_named_like_role(other.name))


class _Column:
    """One column of an equality, with what the project's other joins say of it."""

    def __init__(self, operand: Operand, opposite: Operand) -> None:
        self.operand, self.source, self.name = operand, operand.source, operand.columns[0]
        self.column = key_column(self.source, self.name)
        self._opposite = opposite
        origins = [origin for origin in self.source.origins(self.name) if origin.exact]
        keys = Keys(self.source.binder.catalogue)
        behind = (each for origin in origins for each in keys.referenced(self.source, origin.table, origin.column))
        # Its key names, with those behind other files' views and those that its foreign keys lead to.
        self.names = {*self.column.names, *(naming.key_name(column, table) for table, column in behind)}
        # What a query computes may be of any kind, whatever it is called.
        self.is_stored = bool(origins)
        self._tables = {self.column.table, *(origin.table.name.lower() for origin in origins)}

    @cached_property
    def is_time(self) -> bool:
        declared = declared_type(self.source, self.name)
        return declared.family == "time" if declared else naming.is_named_like_instant(self.name)

    @property
    def is_own_key(self) -> bool:
        return self.has_own_key(self.name)

    def has_own_key(self, column: str) -> bool:
        """Whether a column is the key of this one's table, by the DDL or else by its name."""
        if (table := self.source.definition) and table.primary_key:
            return [column.lower()] == [each.lower() for each in table.primary_key]
        return any(naming.is_named_like_own_key(column, table) for table in self._tables)

    def is_named_like(self, other: _Column) -> bool:
        """Whether the names alone say that the two belong together, so that most joins never ask the project."""
        if self.is_time or other.is_time:
            return all(each.is_time or naming.is_named_like_period(each.name) for each in (self, other))
        is_reference = any(naming.is_named_after(self.name, table) for table in other._tables - self._tables)
        return any(naming.are_akin(a, b) for a in self.names for b in other.names) or (is_reference and not self.better)

    def is_unrelated_to(self, other: _Column) -> bool:
        return not any(naming.share_a_word(a, b) for a in self.names for b in other.names)

    @cached_property
    def _kind(self) -> _Kind:
        return _kind_of(self.source.binder.catalogue, self.column.names)

    @property
    def holders(self) -> set[str]:
        """The tables that the project joins on a column of this name."""
        return {table for table, column in self._kind.columns if column == self.column.column}

    def _joins_to(self, column: str) -> Joins:
        return self._kind.to(key_column(self._opposite.source, column).names)

    @cached_property
    def alike(self) -> Joins:
        """The joins that are like this one, itself among them."""
        return self._joins_to(self._opposite.columns[0])

    @cached_property
    def others(self) -> Joins:
        return self._kind.joins - self.alike

    @cached_property
    def _to_namesakes(self) -> Joins:
        return self._kind.to(self.column.names) - self.alike

    def keeps_to_namesakes(self, share: float) -> bool:
        return len(self._to_namesakes) >= max(_LEAST_JOINS, len(self.alike), share * len(self.others))

    @cached_property
    def kin(self) -> set[str]:
        """Its own names, and those of its usual other partners."""
        opposite = key_column(self._opposite.source, self._opposite.columns[0])
        return (self._kind.usual_names - set(opposite.names)) | self.names

    @cached_property
    def better(self) -> str:
        """The commonest of its other partners that the opposite table has too. Empty if there is none."""
        counts = {
            each: len(self._joins_to(each) - self.alike) for each in (self.column.column, *self._kind.usual_columns)
        }
        had = [each for each, count in counts.items() if count and _has_column(self._opposite.source, each)]
        return max(had, key=counts.__getitem__, default="")

    @cached_property
    def to_better(self) -> Joins:
        return self._joins_to(self.better) - self.alike if self.better else frozenset()

    def mismatch(self, other: _Column) -> KindMismatch | None:
        usual = self.to_better or self._to_namesakes or self.others
        path, wanted = min(usual, key=lambda join: (join[1].partner.column != self.better, join[0], repr(join[1])))
        for join, key, own, partner in equalities(joins_of(self.source.binder.at(path))):
            if (own.column, partner.column) == (wanted.column, wanted.partner.column):
                spelt = key.right.columns[0]
                better = spelt if spelt.lower() == self.better else self.better
                return KindMismatch(
                    self.operand, other.operand, len(usual), len(self.others), spelt, join.location, better
                )
        return None


def _has_column(source: Source, column: str) -> bool:
    """By its definition or, with none, because this script names it or another joins on it."""
    if (known := source.has_column(column)) is not None:
        return known
    binder, table = source.binder, table_label(source.relation)
    if (table, column) in binder.memo.keep(_named_columns, binder):
        return True
    tables = {origin.surface.name.lower() for origin in source.origins(column)}
    joined = _kind_of(binder.catalogue, key_column(source, column).names).columns
    return any((table, column) in joined for table in tables)


def _named_columns(binder: Binder) -> set[tuple[str, str]]:
    """The relations and columns that a file names together, in lower case."""
    named = set()
    for query in binder.queries:
        tables = {relation.alias.lower(): table_label(relation) for relation in query.relations}
        if len(query.relations) == 1:
            tables[""] = table_label(query.relations[0])
        for reference in references_of(query):
            if table := tables.get(reference.qualifier.lower()):
                named.add((table, reference.name.lower()))
    return named
