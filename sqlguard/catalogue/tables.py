"""A table as the DDL leaves it."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from msgspec import Struct, structs

from sqlguard.catalogue.columns import UNKNOWN_COLUMNS, Columns
from sqlguard.catalogue.files import Ddl, SqlFile
from sqlguard.model.ddl import ColumnDefinition, Constraint
from sqlguard.model.expressions import STAR
from sqlguard.model.findings import Doubt, Location
from sqlguard.model.names import TableName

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
    # As in `Constraint`.
    on_delete: Literal["", "delete", "update"] = ""
    follows_updates: bool = False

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


class DefiningQuery(NamedTuple):
    """The query that makes a view or table, the names that are given to its columns, and a way to get its own."""

    file: SqlFile
    query: int
    names: tuple[str, ...]
    columns: Callable[[], Columns]


class Table(Struct, eq=False, dict=True):
    """A table, view or synonym. `columns` holds the declared ones, by their names in lower case."""

    name: TableName
    kind: str
    location: Location
    columns: dict[str, ColumnDefinition] = {}
    unique_keys: list[UniqueKey] = []
    foreign_keys: list[ForeignKey] = []
    # There may be columns that nothing shows.
    incomplete: bool = False
    source: DefiningQuery | None = None
    synonym_for: TableName | None = None
    # The table whose past rows it keeps.
    history_of: TableName | None = None
    # The table whose columns it took by LIKE or CLONE.
    like: Table | None = None
    # The table that it is a partition of, or that it inherits from.
    parent: TableName | None = None
    is_partition: bool = False
    # Columns that are gone though `columns` never listed them, and those that may be gone.
    dropped: set[str] = set()
    doubtful: set[str] = set()
    # Today's name of each column that was renamed, by its former names in lower case. Others' keys still use those.
    renamed: dict[str, str] = {}
    # Names in lower case that stand for two columns, such as `"Fax"` and `fax`. Dropping one leaves the other.
    twins: frozenset[str] = frozenset()
    # It is from the config's `catalogue`, and so from no script of the project.
    is_listed: bool = False
    # It may have keys, and columns that the server fills, that nothing shows.
    hides_keys: bool = False
    # What keeps its DDL from proving anything: its source has no authority, or its name was placed by a guess.
    doubts: tuple[Doubt, ...] = ()
    # In lower case: columns that it has in only some of the sources that may be meant.
    others: tuple[str, ...] = ()

    @property
    def primary_key(self) -> tuple[str, ...]:
        return next((key.columns for key in self.unique_keys if key.primary), ())

    def has_column(self, name: str) -> bool | None:
        """For a name in lower case. None if the DDL does not say."""
        return self.known_columns().has(name)

    def column_names(self) -> list[str] | None:
        """Every column in order, if all are known."""
        columns = self.known_columns()
        return list(columns.names) if columns.is_listed else None

    def known_columns(self) -> Columns:
        made = self.source.columns() if self.source else None
        # The query's columns are asked for each time, since that notes their inputs.
        kept: tuple[Columns | None, Columns] | None = self.__dict__.get("kept")
        if not kept or kept[0] is not made:
            kept = self.__dict__["kept"] = made, self._doubted(self._with(made), made)
        return kept[1]

    def _doubted(self, columns: Columns, made: Columns | None) -> Columns:
        doubts = (*self.doubts, *(made.doubts if made else ()))
        if self.others and columns.is_exact:
            return Columns(columns.names, False, False, self.others, doubts)
        return columns.doubted(doubts)

    def _with(self, made: Columns | None) -> Columns:
        names = [column.name for column in self.columns.values()]
        if made and self.source and not self.source.names:
            hidden = self.dropped | self.columns.keys()
            names = [*(name for name in made.names if name.lower() not in hidden), *names]
        elif made and self.source and made.is_listed:
            names += [name for name in made.names[len(self.source.names) :] if name.lower() not in self.dropped]
        if self.incomplete or self.doubtful or not names:
            names = [name for name in names if name.lower() not in self.doubtful and name != STAR]
            return Columns([*names, STAR], is_ordered=False) if names else UNKNOWN_COLUMNS
        if not made or (self.source and self.source.names):
            return Columns(names)
        return Columns(names, made.is_exact, bool(made.lead))

    def copy(self) -> Table:
        return structs.replace(
            self,
            columns=dict(self.columns),
            unique_keys=list(self.unique_keys),
            foreign_keys=list(self.foreign_keys),
            dropped=set(self.dropped),
            doubtful=set(self.doubtful),
            renamed=dict(self.renamed),
        )

    def altered(self, ddl: Ddl) -> Table:
        table = self.copy()
        table.apply(ddl)
        return table

    def apply(self, ddl: Ddl, in_order: bool = True) -> None:
        """Take in a CREATE or ALTER. Out of order, what it removes is only in doubt."""
        step = ddl.definition
        self.incomplete |= step.incomplete
        in_order = in_order and not step.is_conditional
        if step.link and step.other and (in_order or step.link != "none"):
            self.parent = None if step.link == "none" else ddl.file.place(step.other)
            self.is_partition = step.link == "partition"
        for old, new in step.renamed_columns:
            if in_order:
                self._rename_column(old.lower(), new)
            else:
                self.doubtful |= {old.lower(), new.lower()}
        for name in map(str.lower, step.dropped_columns):
            if in_order:
                self._drop_column(name)
            else:
                self.doubtful.add(name)
        if in_order:
            for name in step.dropped_constraints:
                self._drop_constraint(name.lower())
        for column in step.columns:
            known = self.columns.get(column.name.lower())
            if known and known.name != column.name and (known.keeps_case or column.keeps_case):
                self.twins |= {column.name.lower()}
                self.incomplete = True
            self.columns[column.name.lower()] = column if column.type or not known else known
            self.renamed.pop(column.name.lower(), None)
        for constraint in step.constraints:
            self._add_constraint(constraint, ddl.file)

    def _add_constraint(self, constraint: Constraint, file: SqlFile) -> None:
        location, columns = file.locate(constraint.start, constraint.start + 1), constraint.columns
        if constraint.ref_table:
            parent = file.place(constraint.ref_table)
            self.add_foreign_key(
                ForeignKey(
                    self.name,
                    columns,
                    parent,
                    constraint.ref_columns,
                    "declared",
                    location,
                    name=constraint.name,
                    on_delete=constraint.on_delete,
                    follows_updates=constraint.follows_updates,
                )
            )
        else:
            self.add_unique_key(UniqueKey(columns, constraint.kind == "primary", location, constraint.name))

    def add_foreign_key(self, key: ForeignKey) -> None:
        def identity(key: ForeignKey) -> tuple[str, ...]:
            return tuple(part.lower() for part in (key.ref_table.key, *key.columns, "", *key.ref_columns))

        same = next((at for at, known in enumerate(self.foreign_keys) if identity(known) == identity(key)), None)
        if same is None:
            self.foreign_keys.append(key)
        elif key.on_delete or key.follows_updates:
            self.foreign_keys[same] = structs.replace(
                self.foreign_keys[same], on_delete=key.on_delete, follows_updates=key.follows_updates
            )

    def add_unique_key(self, key: UniqueKey) -> None:
        if all((known.column_set, known.primary) != (key.column_set, key.primary) for known in self.unique_keys):
            self.unique_keys.append(key)

    def _drop_column(self, name: str) -> None:
        if name in self.twins:
            self.twins -= {name}
            return
        if self.columns.pop(name, None) is None or self.source or self.incomplete:
            self.dropped.add(name)
        self.unique_keys = [key for key in self.unique_keys if name not in key.column_set]
        self.foreign_keys = [key for key in self.foreign_keys if name not in map(str.lower, key.columns)]

    def _rename_column(self, old: str, new: str) -> None:
        def renamed(columns: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(new if column.lower() == old else column for column in columns)

        self.renamed = {was: renamed((now,))[0] for was, now in self.renamed.items() if was != new.lower()} | {old: new}
        self.columns.setdefault(old, ColumnDefinition(old))
        self.columns = {
            (new.lower() if name == old else name): structs.replace(column, name=new, keeps_case=False)
            if name == old
            else column
            for name, column in self.columns.items()
        }
        if self.source or self.incomplete:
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
