"""A table as the DDL leaves it."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct, structs

from sqlguard.catalogue.columns import UNKNOWN_COLUMNS, Columns
from sqlguard.catalogue.files import Ddl, SqlFile
from sqlguard.model import ddl as operations
from sqlguard.model.ddl import ColumnDefinition, Constraint
from sqlguard.model.expressions import STAR
from sqlguard.model.findings import Doubt, Location, Related
from sqlguard.model.names import TableName

Evidence = Literal["declared", "configured", "usage", "name"]
ColumnPairs = frozenset[tuple[str, str]]
_TYPE_FIELDS = ("type", "full_type", "type_arguments", "collation")
_NULLABLE_KEYS = ("sqlite", "bigquery")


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
        return structs.replace(
            self,
            columns=dict(self.columns),
            unique_keys=list(self.unique_keys),
            foreign_keys=list(self.foreign_keys),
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

    def under(self, parents: Sequence[Table | None]) -> Table:
        """Return it with its parents' columns as they stand. `parents` has an entry for each of `self.parents`."""
        table, given = self.copy(), dict[str, ColumnDefinition]()
        for name, parent in zip(self.parents, parents, strict=True):
            if parent:
                table._follow(parent, given)
            else:
                table.open(self.location, f"its parent {name} is not known")
        if all(parents):
            for gone in (table.columns if self.is_partition else table.inherited).keys() - given.keys():
                table._drop_column(gone)
        for key, column in given.items():
            own, before = table.columns.get(key), table.inherited.get(key)
            table.columns[key] = _inheriting(own, before, column) if own else column
            if before or not own or self.is_partition:
                table.inherited[key] = column
        return table

    def _follow(self, parent: Table, given: dict[str, ColumnDefinition]) -> None:
        """Take in a parent's renames, and add its columns to `given`."""
        self.take_doubts(parent)
        if parent.source and not parent.known_columns().is_exact:
            self.open(parent.location, f"the columns of its parent {parent.name} are not all known")
        for old, new in parent.renamed.items():
            if old not in self.columns or new.lower() in self.columns:
                continue
            if old in self.inherited or self.is_partition:
                self._rename_columns({old: new})
            else:
                self.open(parent.location, f"its parent has renamed {old}, which it declares too")
        for name in parent.left_to_children:
            self.inherited.pop(name, None)
        names = parent.known_columns().names if parent.source else parent.columns
        for name in (name for name in names if name not in ("", STAR)):
            column = parent.columns.get(name.lower()) or ColumnDefinition(name)
            if column.generation in ("identity", "always"):
                column = structs.replace(column, generation="")
            if column.nullable is False or name.lower() not in given:
                given[name.lower()] = column

    def apply(self, ddl: Ddl, in_order: bool = True) -> None:
        """Take in a CREATE or ALTER. Out of order or in a branch, what it removes or changes is only in doubt."""
        step, is_sure = ddl.definition, in_order and not ddl.definition.is_conditional
        # A server drops before it adds, whatever the order of the actions, and MySQL renames all at once.
        for operation in step.operations:
            self._remove(operation, ddl, is_sure)
        if renames := {old.lower(): new for old, new in step.renamed_columns}:
            if is_sure:
                self._rename_columns(renames)
            else:
                self.doubtful |= {*renames, *map(str.lower, renames.values())}
        # A server keeps a column that is there, whether it skips the step or refuses it, and adds none of its keys.
        skipped = [each for each in step.operations if in_order and self._is_added_again(each)]
        taken = [each for each in step.operations if not any(one.start <= each.start < one.end for one in skipped)]
        for operation in taken:
            self.take_in(operation, ddl, in_order)
        self.take_keys(ddl._replace(definition=structs.replace(step, operations=tuple(taken))), is_sure)

    def _is_added_again(self, operation: operations.Operation) -> bool:
        if not isinstance(operation, operations.AddColumn):
            return False
        column, key = operation.column, operation.column.name.lower()
        known = self.columns.get(key)
        return bool(known and known.type and key not in self.others and not (known.keeps_case or column.keeps_case))

    def _remove(self, operation: operations.Operation, ddl: Ddl, is_sure: bool) -> None:
        match operation:
            case operations.DropColumn(name=name) if not is_sure:
                self.doubtful.add(name.lower())
            case operations.DropColumn(name=name):
                self._drop_column(name.lower())
                self.left_to_children |= {name.lower()} if ddl.definition.is_only else set()
                if operation.cascades and any(each.generation == "computed" for each in self.columns.values()):
                    self.open(ddl.location, "CASCADE may drop a computed column too")
            case operations.DropConstraint(name=name) | operations.DropIndex(name=TableName(name=name)) if is_sure:
                self._drop_constraint(name.lower())
            case operations.DropType(name=name, cascades=True):
                for key in self._of_type(name):
                    self._drop_column(key)
            case operations.DropParent(table=parent) if is_sure:
                self.parents = tuple(each for each in self.parents if not each.may_be(ddl.file.place(parent)))
                self.is_partition, self.inherited = False, {}

    def take_in(self, operation: operations.Operation, ddl: Ddl, in_order: bool = True) -> None:
        """Take in an operation that adds or changes a column, a parent or a name."""
        is_sure = ddl.definition.kind != "alter" or (in_order and not ddl.definition.is_conditional)
        match operation:
            case operations.Opaque():
                self.open(ddl.file.locate(operation.start, operation.end), operation.reason)
            case operations.AddColumn(column=column):
                self._add_column(column, ddl)
            case operations.RedefineColumn(column=column):
                is_key = column.name.lower() in map(str.lower, self.primary_key)
                column = structs.replace(column, nullable=False) if is_key else column
                self._change(column.name, is_sure, **structs.asdict(column))
            case operations.AlterType(column=column):
                self._change(column.name, is_sure, **{field: getattr(column, field) for field in _TYPE_FIELDS})
            case operations.SetNullable():
                self._change(operation.name, is_sure, nullable=operation.nullable)
            case operations.SetDefault():
                known = self.columns.get(operation.name.lower())
                # A serial's values come from its default.
                is_serial = known and known.generation == "serial" and known.type.endswith("serial")
                self._change(
                    operation.name, is_sure, default=operation.default, **{"generation": ""} if is_serial else {}
                )
            case operations.SetGeneration():
                self._change(operation.name, is_sure, generation=operation.generation)
            case operations.RenameType(name=old, new_name=new):
                for key in self._of_type(old):
                    brackets = "[]" * self.columns[key].type.endswith("[]")
                    self._change(key, is_sure, type=new.lower() + brackets, full_type=_quoted(new) + brackets)
            case operations.MoveColumn():
                self._move_column(operation.name.lower(), operation.after.lower())
            case operations.RenameConstraint(name=old, new_name=new):
                self._rename_constraint(old.lower(), new)
            case operations.AddParent(table=parent):
                self.parents = tuple(dict.fromkeys((*self.parents, ddl.file.place(parent))))
                self.is_partition = operation.is_partition

    def _of_type(self, name: TableName) -> list[str]:
        return [key for key, column in self.columns.items() if column.type.removesuffix("[]") == name.name.lower()]

    def take_keys(self, ddl: Ddl, is_sure: bool = True) -> None:
        for constraint in ddl.definition.constraints:
            if constraint.index:
                index = next((key for key in self.unique_keys if key.name.lower() == constraint.index.lower()), None)
                constraint = structs.replace(constraint, columns=index.columns if index else ())
            if constraint.columns:
                self._add_constraint(constraint, ddl.file)
            # Elsewhere the miner says which columns of a key cannot be NULL.
            if constraint.kind == "primary" and ddl.file.facts.dialect not in _NULLABLE_KEYS:
                for name in filter(self.columns.__contains__, map(str.lower, constraint.columns)):
                    self._change(name, is_sure, nullable=False)

    def _add_column(self, column: ColumnDefinition, ddl: Ddl) -> None:
        key = column.name.lower()
        known = self.columns.get(key)
        if known and known.name != column.name and (known.keeps_case or column.keeps_case):
            self.twins |= {key}
            self.open(ddl.location, f"{known.name} and {column.name} differ only in letter case")
        is_in_branch = ddl.definition.is_conditional and ddl.definition.kind == "alter"
        if is_in_branch and not known:
            self.others += (key,)
        elif not is_in_branch and key in self.others:
            self.others = tuple(each for each in self.others if each != key)
        if known and not column.type:
            # A partition lists a column only for its default or NOT NULL.
            self.columns[key] = _inheriting(column, None, known) if key in self.inherited else known
        elif not (known and known.type) or key in self.inherited:
            self.columns[key] = column
            self.inherited.pop(key, None)
        self.renamed.pop(key, None)

    def _change(self, name: str, is_sure: bool, /, **fields: object) -> None:
        """Where the change may not have been made, what it would alter becomes unknown."""
        key = name.lower()
        if not (known := self.columns.get(key)):
            if is_sure and not (self.source or self.incomplete):
                return
            known, is_sure = ColumnDefinition(name), True
        column = structs.replace(known, **fields)
        self.columns[key] = column if is_sure else either(known, column)

    def _move_column(self, name: str, after: str) -> None:
        order = [each for each in self.columns if each != name]
        if name in self.columns and (not after or after in order):
            order.insert(order.index(after) + 1 if after else 0, name)
            self.columns = {each: self.columns[each] for each in order}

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
        self.inherited.pop(name, None)
        self.others = tuple(each for each in self.others if each != name)
        self.doubtful.discard(name)
        if self.columns.pop(name, None) is None or self.source or self.incomplete:
            self.dropped.add(name)
        self.unique_keys = [key for key in self.unique_keys if name not in key.column_set]
        self.foreign_keys = [key for key in self.foreign_keys if name not in map(str.lower, key.columns)]

    def _rename_columns(self, renames: dict[str, str]) -> None:
        """`renames` has the new names by the old ones in lower case."""

        def renamed(columns: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(renames.get(column.lower(), column) for column in columns)

        def moved(columns: dict[str, ColumnDefinition]) -> dict[str, ColumnDefinition]:
            return {
                renames.get(key, key).lower(): (
                    structs.replace(column, name=renames[key], keeps_case=False) if key in renames else column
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
        self.unique_keys = [structs.replace(key, columns=renamed(key.columns)) for key in self.unique_keys]
        self.foreign_keys = [structs.replace(key, columns=renamed(key.columns)) for key in self.foreign_keys]

    def _rename_constraint(self, old: str, new: str) -> None:
        def renamed[Key: (UniqueKey, ForeignKey)](keys: list[Key]) -> list[Key]:
            return [structs.replace(key, name=new) if key.name.lower() == old else key for key in keys]

        self.unique_keys, self.foreign_keys = renamed(self.unique_keys), renamed(self.foreign_keys)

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


def _quoted(name: str) -> str:
    return name if name.islower() and name.isidentifier() else f'"{name}"'


def either(one: ColumnDefinition, other: ColumnDefinition) -> ColumnDefinition:
    """Return what holds of a column whichever of two definitions is in force."""
    if one.type != other.type:
        one = one.typed_like(ColumnDefinition(""))
    elif one.type_arguments != other.type_arguments or one.is_unsigned != other.is_unsigned:
        one = structs.replace(one, full_type="", type_arguments=())
    return structs.replace(
        one,
        nullable=one.nullable if one.nullable == other.nullable else None,
        default=one.default or other.default,
        generation=one.generation or other.generation,
    )


def _inheriting(own: ColumnDefinition, before: ColumnDefinition | None, given: ColumnDefinition) -> ColumnDefinition:
    """Return a child's column under its parent's, which was `before` when the child last saw it."""
    sets_nullable = own.nullable != before.nullable if before else own.nullable is False
    sets_default = own.default != (before.default if before else "")
    return structs.replace(
        given,
        nullable=own.nullable if sets_nullable else given.nullable,
        default=own.default if sets_default else given.default,
        generation=own.generation or given.generation,
    )
