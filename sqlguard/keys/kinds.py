"""Kinds of key: which columns the project joins to which, across all its tables, with or without DDL."""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from sqlguard.binding.binder import Binder
from sqlguard.binding.references import references_of
from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.joins.links import Key, Operand
from sqlguard.joins.sources import Source, declared_type
from sqlguard.keys.votes import column_of, compares_columns, key_column, table_label
from sqlguard.lineage.types import DeclaredType
from sqlguard.model import naming
from sqlguard.model.findings import Location
from sqlguard.model.votes import KeyColumn

# A partner in fewer of a column's joins than this may itself be a slip.
_LEAST_SHARE = 0.15


class Use(NamedTuple):
    """A file joins `column` to `partner`."""

    path: str
    column: KeyColumn
    partner: KeyColumn
    start: int
    end: int


class Tally(NamedTuple):
    """Some joins. Those of one file count once for each pair of tables and columns."""

    uses: tuple[Use, ...] = ()

    @property
    def joins(self) -> int:
        return len(self.uses)

    @property
    def files(self) -> int:
        return len({use.path for use in self.uses})


class Kind:
    """All that the project joins to the columns of some names."""

    def __init__(self, catalogue: Catalogue, names: tuple[str, ...]) -> None:
        uses: dict[Use, None] = {}
        for name in names:
            for path, each in catalogue.index.equalities(name):
                ends = (each.one, each.other) if name in each.one.names else (each.other, each.one)
                uses[Use(path, *ends, each.start, each.end)] = None
        self.joins = len(uses)
        self._by_name: dict[str, list[Use]] = defaultdict(list)
        self._by_column: dict[str, list[Use]] = defaultdict(list)
        for use in uses:
            self._by_column[use.partner.column].append(use)
            for name in use.partner.names:
                self._by_name[name].append(use)
        self.usual_names = {name for name, each in self._by_name.items() if self._is_usual(each)}
        self.usual_columns = sorted(
            (column for column, each in self._by_column.items() if self._is_usual(each)),
            key=lambda column: (-len(self._by_column[column]), column),
        )

    def _is_usual(self, uses: list[Use]) -> bool:
        return len(uses) >= max(2, _LEAST_SHARE * self.joins)

    def uses_with(self, partner: KeyColumn) -> Tally:
        """The joins to a column, under any of its names."""
        named = (use for name in partner.names for use in self._by_name.get(name, ()))
        return Tally(tuple(dict.fromkeys((*self._by_column.get(partner.column, ()), *named))))

    def has_partner(self, partner: KeyColumn) -> bool:
        return any(name in self._by_name for name in partner.names)


class Side:
    """One column of an equality, with what the project's joins say of it."""

    def __init__(self, operand: Operand, opposite: Operand) -> None:
        self.source, self.name = operand.source, operand.columns[0]
        self.column, self._opposite = column_of(operand), column_of(opposite)
        self._opposite_source = opposite.source
        self._catalogue = operand.source.binder.catalogue

    @cached_property
    def _kind(self) -> Kind:
        kind: Kind | None = self._catalogue.memo.ask(None, Kind, self._catalogue, self.column.names)
        return kind or Kind(self._catalogue, ())

    @cached_property
    def alike(self) -> Tally:
        """The joins that are like this one, itself among them."""
        return self._kind.uses_with(self._opposite)

    @property
    def other_joins(self) -> int:
        return self._kind.joins - self.alike.joins

    def _unlike(self, tally: Tally) -> Tally:
        alike = set(self.alike.uses)
        return Tally(tuple(use for use in tally.uses if use not in alike))

    @cached_property
    def namesakes(self) -> Tally:
        """The joins to a column of the same name."""
        return self._unlike(self._kind.uses_with(self.column))

    @cached_property
    def usual(self) -> Tally:
        """The joins to its commonest other partner."""
        partners = (self._kind.uses_with(KeyColumn("", column, ())) for column in self._kind.usual_columns)
        return max((self.namesakes, *map(self._unlike, partners)), key=lambda tally: tally.joins)

    @cached_property
    def names(self) -> set[str]:
        """Its own names, and those of its usual other partners."""
        return (self._kind.usual_names - set(self._opposite.names)).union(self.column.names)

    @cached_property
    def expected_column(self) -> str:
        """A usual partner that the other table has too, or else nothing."""
        source = self._opposite_source
        return next(
            (
                column
                for column in self._kind.usual_columns
                if column != self._opposite.column
                and _has_column(source, column)
                and self._kind.has_partner(key_column(source, column))
            ),
            "",
        )

    @cached_property
    def expected(self) -> Tally:
        """The joins to `expected_column`, in whatever table."""
        if not self.expected_column:
            return Tally()
        return self._unlike(self._kind.uses_with(key_column(self._opposite_source, self.expected_column)))

    @property
    def expected_here(self) -> Tally:
        """Those between tables of these two names."""
        wanted = self.column.table, self._opposite.table, self.expected_column
        uses = self.expected.uses
        return Tally(tuple(use for use in uses if (use.column.table, use.partner.table, use.partner.column) == wanted))

    @cached_property
    def type(self) -> DeclaredType | None:
        return declared_type(self.source, self.name)

    def locate(self, use: Use) -> Location:
        return self._catalogue.files[use.path].locate(use.start, use.end)

    def spelling(self, column: str) -> str:
        """A partner's name as this file, or else the DDL, writes it."""
        written = self.source.binder.memo.keep(_named_columns, self.source.binder).spellings
        table = self._opposite_source.definition
        return table.columns[column].name if table and column in table.columns else written.get(column, column)


def strangers(key: Key) -> tuple[Side, Side] | None:
    """The sides of an equality of two columns, unless their names or lineage make them one kind."""
    if key.left.columns[0].lower() == key.right.columns[0].lower() or not compares_columns(key):
        return None
    left, right = Side(key.left, key.right), Side(key.right, key.left)
    if any(naming.are_akin(one, other) for one in left.column.names for other in right.column.names):
        return None
    return left, right


def _has_column(source: Source, column: str) -> bool:
    """By its definition or, with none, because this file or another's join names it."""
    if (known := source.has_column(column)) is not None:
        return known
    binder, own = source.binder, key_column(source, column)
    if (own.table, column) in binder.memo.keep(_named_columns, binder).columns:
        return True
    joined = binder.catalogue.index.equalities(own.names[0]) if source.table else ()
    return any((end.table, end.column) == (own.table, column) for _, each in joined for end in (each.one, each.other))


class _Named(NamedTuple):
    """The relations and columns that a file names together, in lower case, and how it writes each column."""

    columns: set[tuple[str, str]]
    spellings: dict[str, str]


def _named_columns(binder: Binder) -> _Named:
    named = _Named(set(), {})
    for query in binder.queries:
        tables = {relation.alias.lower(): table_label(relation) for relation in query.relations}
        if len(query.relations) == 1:
            tables[""] = table_label(query.relations[0])
        for reference in references_of(query):
            named.spellings.setdefault(reference.name.lower(), reference.name)
            if table := tables.get(reference.qualifier.lower()):
                named.columns.add((table, reference.name.lower()))
    return named
