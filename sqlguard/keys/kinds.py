"""Kinds of key: which columns the project joins to which, across all its tables, with or without DDL."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from msgspec import msgpack

from sqlguard.binding.binder import Binder
from sqlguard.binding.references import references_of
from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.joins.links import Operand
from sqlguard.joins.sources import Source, declared_type
from sqlguard.keys.keys import Keys
from sqlguard.keys.votes import equalities, joins_of, key_column, table_label
from sqlguard.lineage.types import DeclaredType
from sqlguard.model import naming
from sqlguard.model.findings import Location
from sqlguard.model.summary import Summary
from sqlguard.model.votes import Equality

# Equalities, each with its file. One that a file repeats counts once.
Joins = frozenset[tuple[str, Equality]]

# A partner in fewer of a column's joins than this may itself be a slip.
_LEAST_SHARE = 0.15
_PAIRS_THAT_MAKE_A_KEY = 5
_BOOLEANS = ("bit", "bool", "boolean")
_decode = msgpack.Decoder(list[Equality]).decode


def files(joins: Joins) -> int:
    return len({path for path, _ in joins})


class Kind:
    """All that the project joins to the columns of some key names."""

    def __init__(self, catalogue: Catalogue, names: tuple[str, ...]) -> None:
        packed = (entry for name in names for entry in catalogue.index.equalities(name))
        self.joins: Joins = frozenset((path, each) for path, data in packed for each in _decode(data))
        self._by_name: dict[str, list[tuple[str, Equality]]] = defaultdict(list)
        self._by_column: dict[str, list[tuple[str, Equality]]] = defaultdict(list)
        for join in self.joins:
            partner = join[1].partner
            self._by_column[partner.column].append(join)
            for name in partner.names:
                self._by_name[name].append(join)
        self.columns = {(table, column) for _, each in self.joins for table, column in each.ends}
        least = max(2, _LEAST_SHARE * len(self.joins))
        self.usual_names = {name for name, joins in self._by_name.items() if len(joins) >= least}
        self.usual_columns = sorted(
            (column for column, joins in self._by_column.items() if len(joins) >= least),
            key=lambda column: (-len(self._by_column[column]), column),
        )

    def to_names(self, names: Iterable[str]) -> Joins:
        return frozenset(join for name in names for join in self._by_name.get(name, ()))

    def to_column(self, column: str) -> Joins:
        return frozenset(self._by_column.get(column, ()))


def kind_of(catalogue: Catalogue, names: tuple[str, ...]) -> Kind:
    kind: Kind | None = catalogue.memo.ask(None, Kind, catalogue, names)
    return kind or Kind(catalogue, ())


def is_used_as_key(operand: Operand) -> bool:
    """Whether the project joins so many pairs of tables on such a column that it is a key, whatever its name."""
    kind = kind_of(operand.source.binder.catalogue, key_column(operand.source, operand.columns[0]).names)
    return len({frozenset((each.table, each.partner.table)) for _, each in kind.joins}) >= _PAIRS_THAT_MAKE_A_KEY


def scripts_in_doubt(catalogue: Catalogue, before: Summary, after: Summary) -> set[str]:
    """The scripts with a join of unlike names that an edit of another script bears on."""
    old, new = before.equalities, after.equalities
    paths = set()
    for name in (name for name in old.keys() | new.keys() if old.get(name) != new.get(name)):
        had, has = ({*_decode(side[name])} if name in side else set() for side in (old, new))
        # A join for one's own way does no harm.
        added = {each.partner.column for each in has - had}
        for path, each in kind_of(catalogue, (name,)).joins:
            is_alike = each.column == each.partner.column or any(naming.are_akin(name, n) for n in each.partner.names)
            if not is_alike and (had - has or added - {each.partner.column}):
                paths.add(path)
    return paths


class JoinedColumn:
    """One column of an equality, with what the project's joins say of it."""

    def __init__(self, operand: Operand, opposite: Operand) -> None:
        self.source, self.name = operand.source, operand.columns[0]
        self.column = key_column(self.source, self.name)
        self._opposite_source = opposite.source
        self._opposite = key_column(opposite.source, opposite.columns[0])

    @cached_property
    def all_names(self) -> set[str]:
        """Its key names, with those behind other files' views and those that its foreign keys lead to."""
        source, keys = self.source, Keys(self.source.binder.catalogue)
        origins = [origin for origin in source.origins(self.name) if origin.exact]
        columns = [(origin.table.name, origin.column) for origin in origins]
        columns += [each for origin in origins for each in keys.referenced(source, origin.table, origin.column)]
        return {*self.column.names, *(naming.key_name(column, table) for table, column in columns)}

    @cached_property
    def type(self) -> DeclaredType | None:
        return declared_type(self.source, self.name)

    @cached_property
    def is_instant(self) -> bool:
        return self.type.family == "time" if self.type else naming.is_named_like_instant(self.name)

    @property
    def is_flag(self) -> bool:
        return self.type.name in _BOOLEANS if self.type else naming.is_named_like_flag(self.name)

    @cached_property
    def _tables(self) -> set[str]:
        return {self.column.table, *(origin.table.name.lower() for origin in self.source.origins(self.name))}

    @property
    def is_own_key(self) -> bool:
        return any(naming.is_named_like_own_key(self.name, table) for table in self._tables)

    def is_named_after(self, other: JoinedColumn) -> bool:
        """Whether it reads as a reference to the other's table, whose key has a name of its own."""
        is_named_so = any(naming.is_named_after(self.name, table) for table in other._tables - self._tables)
        return is_named_so and not self.expected

    @property
    def is_stored(self) -> bool:
        """Whether it is a table's column or a copy of one, and not one that the query makes."""
        return any(origin.exact for origin in self.source.origins(self.name))

    @property
    def holds_any_key(self) -> bool:
        """Whether, like `old_id`, it is joined to several other kinds of key."""
        return naming.is_only_a_role(self.name) and len({each.partner.column for _, each in self.others}) > 1

    @property
    def keeps_to_namesakes(self) -> bool:
        return len(self.namesakes) >= max(2, len(self.others) / 2)

    @cached_property
    def _kind(self) -> Kind:
        return kind_of(self.source.binder.catalogue, self.column.names)

    @cached_property
    def alike(self) -> Joins:
        """The joins that are like this one, itself among them."""
        return self._kind.to_names(self._opposite.names) | self._kind.to_column(self._opposite.column)

    @property
    def repeats(self) -> int:
        """How many other files have such a join."""
        return len({path for path, _ in self.alike} - {self.source.binder.path})

    @cached_property
    def others(self) -> Joins:
        return self._kind.joins - self.alike

    @cached_property
    def namesakes(self) -> Joins:
        return self._kind.to_names(self.column.names) - self.alike

    @cached_property
    def usual(self) -> Joins:
        """The joins to its commonest other partner."""
        partners = (self._kind.to_column(column) - self.alike for column in self._kind.usual_columns)
        return max((self.namesakes, *partners), key=len)

    @cached_property
    def kin(self) -> set[str]:
        """Its own names, and those of its usual other partners."""
        return (self._kind.usual_names - set(self._opposite.names)) | self.all_names

    @cached_property
    def expected_column(self) -> str:
        """A usual partner, or a namesake, that the other table has too. Empty if there is none."""
        source = self._opposite_source
        columns = dict.fromkeys((*self._kind.usual_columns, self.column.column))
        columns.pop(self._opposite.column, None)
        return next((each for each in columns if self._to_opposite(each) and _has_column(source, each)), "")

    def _to_opposite(self, column: str) -> Joins:
        return self._kind.to_names(key_column(self._opposite_source, column).names) - self.alike

    @cached_property
    def expected(self) -> Joins:
        """The joins to `expected_column`, in whatever table."""
        return self._to_opposite(self.expected_column) if self.expected_column else frozenset()

    @property
    def expected_here(self) -> Joins:
        """Those between tables of these two names."""
        tables = self.column.table, self._opposite.table
        return frozenset((path, each) for path, each in self.expected if (each.table, each.partner.table) == tables)

    def example(self, joins: Joins) -> tuple[Location, str] | None:
        """Where one of some joins is, and how it spells the partner."""
        path, wanted = min(
            joins, key=lambda join: (join[1].partner.column != self.expected_column, join[0], repr(join[1]))
        )
        for join, key, own, partner in equalities(joins_of(self.source.binder.at(path))):
            if (own.column, partner.column) == (wanted.column, wanted.partner.column):
                return join.location, key.right.columns[0]
        return None


def _has_column(source: Source, column: str) -> bool:
    """By its definition or, with none, because this script names it or another joins on it."""
    if (known := source.has_column(column)) is not None:
        return known
    binder, table = source.binder, table_label(source.relation)
    if (table, column) in binder.memo.keep(_named_columns, binder):
        return True
    tables = {origin.surface.name.lower() for origin in source.origins(column)}
    joined = kind_of(binder.catalogue, key_column(source, column).names).columns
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
