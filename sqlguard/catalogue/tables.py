"""A table as the DDL leaves it."""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from sqlguard.catalogue.columns import UNKNOWN_COLUMNS, Columns
from sqlguard.catalogue.files import SqlFile
from sqlguard.model.ddl import ColumnDefinition, Constraint
from sqlguard.model.expressions import STAR
from sqlguard.model.findings import Doubt, Location, Related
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
    constraints: tuple[Constraint, ...] = ()
    # There may be columns that nothing shows.
    incomplete: bool = False
    # Where it was first opened, and why.
    opened_by: Related | None = None
    source: DefiningQuery | None = None
    synonym_for: TableName | None = None
    # The table whose past rows it keeps.
    history_of: TableName | None = None
    # The table whose columns it took by LIKE or CLONE.
    like: Table | None = None
    # The table that it is a partition of, or those that it inherits from.
    parents: tuple[TableName, ...] = ()
    is_partition: bool = False
    # The columns that it has only from its parents, as they gave them.
    inherited: dict[str, ColumnDefinition] = {}
    # Columns that ALTER TABLE ONLY dropped, so that its children keep them.
    left_to_children: frozenset[str] = frozenset()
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
    # In lower case: columns that it has in only some of the sources that may be meant, or that a branch adds.
    others: tuple[str, ...] = ()
    # Each of its steps is known to have run, and to have found what it names.
    is_certain: bool = True

    @property
    def unique_keys(self) -> list[UniqueKey]:
        """One for each set of columns, and the primary key."""
        keys: dict[object, UniqueKey] = {}
        for each in self.constraints:
            if each.is_key and each.columns:
                key = UniqueKey(each.columns, each.primary, each.location, each.name)
                keys.setdefault((each.column_set, each.primary), key)
        return list(keys.values())

    @property
    def foreign_keys(self) -> list[ForeignKey]:
        """Of two that link the same columns, the one that has an action."""
        keys: dict[object, ForeignKey] = {}
        for each in self.constraints:
            if each.ref_table:
                link = self.name, each.columns, each.ref_table, each.ref_columns
                key = ForeignKey(*link, "declared", each.location, 0, each.name, each.on_delete, each.follows_updates)
                same = each.ref_table.key, each.column_set, key.pairs
                if same not in keys or key.on_delete or key.follows_updates:
                    keys[same] = key
        return list(keys.values())

    @property
    def parent(self) -> TableName | None:
        return next(iter(self.parents), None)

    @property
    def is_closed(self) -> bool:
        """Whether it is proven to have just the columns that are listed."""
        columns = self.known_columns()
        return columns.is_exact and not columns.doubts

    @property
    def primary_key(self) -> tuple[str, ...]:
        return next((key.columns for key in self.constraints if key.primary), ())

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
        has_only_others = not (self.columns or self.incomplete or self.source)
        if (self.others or self.doubtful) and (columns.is_exact or has_only_others):
            return Columns(
                () if has_only_others else columns.names, False, False, (*self.others, *self.doubtful), doubts
            )
        return columns.doubted(doubts)

    def _with(self, made: Columns | None) -> Columns:
        names = [column.name for column in self.columns.values()]
        if made and self.source and not self.source.names:
            standing = (name for name in made.names if name.lower() in self.renamed or name.lower() not in self.dropped)
            current = (self.renamed.get(name.lower(), name) for name in standing)
            queried = [name for name in current if name.lower() in self.columns or name.lower() not in self.dropped]
            known = set(map(str.lower, queried))
            names = [*queried, *(name for name in names if name.lower() not in known)]
        elif made and self.source and made.is_listed:
            names += [name for name in made.names[len(self.source.names) :] if name.lower() not in self.dropped]
        names = [name for name in names if name.lower() not in self.doubtful]
        if self.incomplete or not names:
            names = [name for name in names if name != STAR]
            return Columns([*names, STAR], is_ordered=False) if names else UNKNOWN_COLUMNS
        if not made or (self.source and self.source.names):
            return Columns(names)
        return Columns(names, made.is_exact, bool(made.lead))

    def copy(self) -> Table:
        return replace(
            self,
            columns=dict(self.columns),
            dropped=set(self.dropped),
            doubtful=set(self.doubtful),
            renamed=dict(self.renamed),
            inherited=dict(self.inherited),
        )

    def open(self, location: Location, reason: str) -> None:
        self.incomplete, self.opened_by = True, self.opened_by or Related(location, reason)

    def take_doubts(self, original: Table) -> None:
        """Be no surer than a table whose columns this one has."""
        self.incomplete |= original.incomplete
        self.opened_by = self.opened_by or original.opened_by
        self.doubts = tuple(dict.fromkeys((*self.doubts, *original.doubts)))
        self.others = tuple(dict.fromkeys((*self.others, *original.others)))
        self.doubtful |= original.doubtful

    def drop_column(self, name: str) -> None:
        """For a name in lower case."""
        if name in self.twins:
            self.twins -= {name}
            return
        self.inherited.pop(name, None)
        self.others = tuple(each for each in self.others if each != name)
        self.doubtful.discard(name)
        if self.columns.pop(name, None) is None or self.source or self.incomplete:
            self.dropped.add(name)
        self.constraints = tuple(each for each in self.constraints if name not in each.uses | each.column_set)

    def rename_columns(self, renames: dict[str, str]) -> None:
        """`renames` has the new names by the old ones in lower case."""

        def renamed(columns: Iterable[str]) -> tuple[str, ...]:
            return tuple(renames.get(column.lower(), column) for column in columns)

        def moved(columns: dict[str, ColumnDefinition]) -> dict[str, ColumnDefinition]:
            return {
                renames.get(key, key).lower(): (
                    replace(column, name=renames[key], keeps_case=False) if key in renames else column
                )
                for key, column in columns.items()
            }

        # A rename to a name that is taken is skipped by its guard, or refused.
        taken = self.columns.keys() - renames.keys()
        renames = {old: new for old, new in renames.items() if new.lower() not in taken or old in self.twins}
        new_names = set(map(str.lower, renames.values()))
        self.renamed = {was: renames.get(now.lower(), now) for was, now in self.renamed.items() if was not in new_names}
        self.renamed |= renames
        for old in renames:
            self.columns.setdefault(old, ColumnDefinition(old))
        self.columns, self.inherited = moved(self.columns), moved(self.inherited)
        self.others = tuple(map(str.lower, renamed(self.others)))
        if self.source or self.incomplete:
            self.dropped |= renames.keys()
        self.constraints = tuple(
            replace(each, columns=renamed(each.columns), uses=frozenset(map(str.lower, renamed(each.uses))))
            for each in self.constraints
        )


def either(one: ColumnDefinition, other: ColumnDefinition) -> ColumnDefinition:
    """Return what holds of a column whichever of two definitions is in force."""
    if one.type != other.type:
        one = one.typed_like(ColumnDefinition(""))
    elif one.type_arguments != other.type_arguments or one.is_unsigned != other.is_unsigned:
        one = replace(one, full_type="", type_arguments=())
    return replace(
        one,
        nullable=one.nullable if one.nullable == other.nullable else None,
        default=one.default or other.default,
        generation=one.generation or other.generation,
    )


def forget_disputed_types(table: Table, other: Table) -> None:
    for name in table.columns.keys() & other.columns.keys():
        table.columns[name] = either(table.columns[name], other.columns[name])


def inheriting(own: ColumnDefinition, before: ColumnDefinition | None, given: ColumnDefinition) -> ColumnDefinition:
    """Return a child's column under its parent's, which was `before` when the child last saw it."""
    sets_nullable = own.nullable != before.nullable if before else own.nullable is False
    sets_default = own.default != (before.default if before else "")
    return replace(
        given,
        nullable=own.nullable if sets_nullable else given.nullable,
        default=own.default if sets_default else given.default,
        generation=own.generation or given.generation,
    )
