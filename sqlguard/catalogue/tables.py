"""A table as the DDL leaves it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from msgspec import Struct, structs

from sqlguard.model.facts import NO_QUERY, ColumnDefinition, Constraint, Definition
from sqlguard.model.findings import Location
from sqlguard.model.names import TableName

if TYPE_CHECKING:
    from sqlguard.binding.resolver import Resolver

Evidence = Literal["declared", "configured", "usage", "name"]
ColumnPairs = frozenset[tuple[str, str]]


class ForeignKey(Struct, frozen=True):
    """`table` is the child. `files` counts the files that join on the key, where that has been counted."""

    table: TableName
    columns: tuple[str, ...]
    ref_table: TableName
    ref_columns: tuple[str, ...]
    evidence: Evidence
    location: Location
    files: int = 0
    name: str = ""

    @property
    def pairs(self) -> ColumnPairs:
        """The child's and the parent's columns, in lower case."""
        return frozenset((a.lower(), b.lower()) for a, b in zip(self.columns, self.ref_columns, strict=False))


class UniqueKey(Struct, frozen=True):
    columns: tuple[str, ...]
    primary: bool
    location: Location
    name: str = ""

    @property
    def column_set(self) -> frozenset[str]:
        return frozenset(column.lower() for column in self.columns)


class Table(Struct, eq=False):
    """A table, view or synonym. `columns` holds the declared ones, by their names in lower case."""

    name: TableName
    kind: str
    location: Location
    columns: dict[str, ColumnDefinition] = {}
    unique_keys: list[UniqueKey] = []
    foreign_keys: list[ForeignKey] = []
    # There may be columns that nothing shows.
    incomplete: bool = False
    # The query that makes it, and the names that it gives that query's columns.
    source: tuple[Resolver, int] | None = None
    source_names: tuple[str, ...] = ()
    synonym_for: TableName | None = None
    # Columns that are gone, and those that may be.
    dropped: set[str] = set()
    doubtful: set[str] = set()

    @property
    def primary_key(self) -> tuple[str, ...]:
        return next((key.columns for key in self.unique_keys if key.primary), ())

    def has_column(self, name: str) -> bool | None:
        """None if the DDL does not say."""
        if name in self.doubtful:
            return None
        if name in self.columns:
            return True
        found: bool | None = False
        if self.source and not self.source_names and name not in self.dropped:
            found = self.source[0].query_has(self.source[1], name)
        return None if found is False and self.incomplete else found

    def column_names(self) -> list[str] | None:
        """Every column in order, if all are known."""
        made: list[str] | None = []
        if self.source and not self.source_names:
            made = self.source[0].output_names(self.source[1])
        if made is None or self.incomplete or self.doubtful:
            return None
        kept = [name for name in made if name.lower() not in self.dropped and name.lower() not in self.columns]
        return kept + [column.name for column in self.columns.values()]

    def copy(self) -> Table:
        return structs.replace(
            self,
            columns=dict(self.columns),
            unique_keys=list(self.unique_keys),
            foreign_keys=list(self.foreign_keys),
            dropped=set(self.dropped),
            doubtful=set(self.doubtful),
        )

    def apply(self, step: Definition, resolver: Resolver, in_order: bool = True) -> None:
        """Take in a CREATE or ALTER. Out of order, what it removes is only in doubt."""
        self.incomplete |= step.incomplete
        for old, new in step.renamed_columns:
            if in_order:
                self._rename_column(old.lower(), new)
            else:
                self.doubtful |= {old.lower(), new.lower()}
        for name in map(str.lower, step.dropped_columns):
            self._drop_column(name) if in_order else self.doubtful.add(name)
        for name in map(str.lower, step.dropped_constraints) if in_order else ():
            self._drop_constraint(name)
        for column in step.columns:
            known = self.columns.get(column.name.lower())
            self.columns[column.name.lower()] = column if column.type or not known else known
        for constraint in step.constraints:
            self._add_constraint(constraint, resolver)
        if step.query != NO_QUERY:
            self.source = resolver, step.query
            is_renaming = self.kind == "view" or not any(column.type for column in step.columns)
            self.source_names = tuple(column.name for column in step.columns) if is_renaming else ()

    def _add_constraint(self, constraint: Constraint, resolver: Resolver) -> None:
        location = resolver.locate(constraint.start, constraint.start + 1)
        if constraint.ref_table:
            parent = resolver.place(constraint.ref_table, by_catalogue=False)
            key = ForeignKey(
                self.name, constraint.columns, parent, constraint.ref_columns, "declared", location, 0, constraint.name
            )
            self.add_foreign_key(key)
        else:
            self.add_unique_key(UniqueKey(constraint.columns, constraint.kind == "primary", location, constraint.name))

    def add_foreign_key(self, key: ForeignKey) -> None:
        def identity(key: ForeignKey) -> tuple[str, ...]:
            return tuple(part.lower() for part in (key.ref_table.key, *key.columns, "", *key.ref_columns))

        if all(identity(known) != identity(key) for known in self.foreign_keys):
            self.foreign_keys.append(key)

    def add_unique_key(self, key: UniqueKey) -> None:
        if all((known.column_set, known.primary) != (key.column_set, key.primary) for known in self.unique_keys):
            self.unique_keys.append(key)

    def _drop_column(self, name: str) -> None:
        self.columns.pop(name, None)
        self.dropped.add(name)
        self.unique_keys = [key for key in self.unique_keys if name not in key.column_set]
        self.foreign_keys = [key for key in self.foreign_keys if name not in map(str.lower, key.columns)]

    def _rename_column(self, old: str, new: str) -> None:
        def renamed(columns: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(new if column.lower() == old else column for column in columns)

        self.columns.setdefault(old, ColumnDefinition(old))
        self.columns = {
            (new.lower() if name == old else name): ColumnDefinition(new, column.type) if name == old else column
            for name, column in self.columns.items()
        }
        self.dropped.add(old)
        self.unique_keys = [structs.replace(key, columns=renamed(key.columns)) for key in self.unique_keys]
        self.foreign_keys = [structs.replace(key, columns=renamed(key.columns)) for key in self.foreign_keys]

    def _drop_constraint(self, name: str) -> None:
        """An unnamed key answers to the name that PostgreSQL or MySQL would have given it."""
        table = self.name.name.lower()

        def unique_name(key: UniqueKey) -> tuple[str, ...]:
            made = ("primary", f"{table}_pkey") if key.primary else (f"{table}_{'_'.join(key.columns)}_key".lower(),)
            return key.name.lower(), *made

        self.unique_keys = [key for key in self.unique_keys if name not in unique_name(key)]
        self.foreign_keys = [
            key
            for number, key in enumerate(self.foreign_keys, 1)
            if name
            not in (
                (key.name.lower(),)
                if key.name
                else (f"{table}_{'_'.join(key.columns)}_fkey".lower(), f"{table}_ibfk_{number}")
            )
        ]
