"""What DDL statements say, as typed operations. An action that is not understood is `Opaque`."""

from collections.abc import Iterable
from typing import Literal

from msgspec.structs import replace

from sqlguard.model.findings import Location
from sqlguard.model.names import TableName
from sqlguard.model.queries import NO_QUERY
from sqlguard.model.record import Fact

# How the server fills a column. A `serial` or `identity` takes a given value too, and an `always` identity does not.
# One that is only `generated` is a period's, or is from a server's export.
Generation = Literal["", "serial", "identity", "always", "computed", "generated"]
# What LIKE, CLONE and the like may take from a table, besides its columns' names and types.
Trait = Literal["not null", "defaults", "identity", "generated", "indexes"]
Claim = Literal["has a version", "is one transaction", "may be skipped", "is a block", "leaves keys unchecked"]
NOWHERE = Location("", 1, 1, 1, 1)


class ColumnDefinition(Fact, frozen=True):
    name: str
    # The type's name in lower case, without its schema or arguments, and with `[]` for an array. Empty if unknown.
    type: str = ""
    # The whole type as written, and its length, precision and scale, or the members of an enum.
    full_type: str = ""
    type_arguments: tuple[str, ...] = ()
    # None if that is not known.
    nullable: bool | None = None
    # The expression as written.
    default: str = ""
    generation: Generation = ""
    collation: str = ""
    # `*` and an INSERT with no column list may pass over it.
    is_hidden: bool = False
    # Quotes make it another column than the bare name would be.
    keeps_case: bool = False
    # A computed column's values are kept in the rows.
    is_stored: bool = False

    @property
    def is_generated(self) -> bool:
        """Whether it is an identity or computed column."""
        return self.generation not in ("", "serial")

    @property
    def is_unsigned(self) -> bool:
        return not {"unsigned", "zerofill"}.isdisjoint(self.full_type.lower().rpartition(")")[2].split())

    def typed_like(self, other: ColumnDefinition) -> ColumnDefinition:
        return replace(
            self,
            type=other.type,
            full_type=other.full_type,
            type_arguments=other.type_arguments,
            collation=other.collation,
        )


class Constraint(Fact, frozen=True):
    """A constraint or an index. An empty name in `columns` stands for an expression."""

    kind: Literal["primary", "unique", "foreign", "check", "exclude", "index"]
    columns: tuple[str, ...]
    start: int
    name: str = ""
    ref_table: TableName | None = None
    # Empty when the reference is to the primary key.
    ref_columns: tuple[str, ...] = ()
    # What befalls the rows that refer to one that is deleted, and whether they follow a change of its key.
    on_delete: Literal["", "delete", "update"] = ""
    follows_updates: bool = False
    # As written: a CHECK's condition or an index's WHERE, and what an index holds if that is more than plain columns.
    condition: str = ""
    expressions: str = ""
    # The index that a key is made of, in place of `columns`.
    index: str = ""
    # Of an index.
    is_unique: bool = False
    # The catalogue fills in the rest. `uses` has each column that it involves, in lower case.
    location: Location = NOWHERE
    uses: frozenset[str] = frozenset()
    # A glob for the name that the server gives it, if it has none.
    implied_name: str = ""
    is_valid: bool = True

    @property
    def is_key(self) -> bool:
        """Whether no two rows match on its columns. `WHERE x IS NOT NULL` leaves out only rows that match none."""
        tested = self.condition.upper()
        is_whole = not tested or ("NOT" in tested.split() and "=" not in tested)
        return self.primary or self.kind == "unique" or (self.is_unique and all(self.columns) and is_whole)

    @property
    def title(self) -> str:
        """What a message calls it."""
        noun = {"index": "index", "check": "check", "exclude": "exclusion"}.get(self.kind, f"{self.kind} key")
        columns = ", ".join(filter(None, self.columns))
        return f"the {noun} {self.name or (columns and f'on {columns}')}".strip()

    @property
    def primary(self) -> bool:
        return self.kind == "primary"

    @property
    def column_set(self) -> frozenset[str]:
        return frozenset(map(str.lower, self.columns))


class Step(Fact, frozen=True, tag=True):
    """The base of all operations."""

    start: int
    end: int


class Opaque(Step, frozen=True):
    """Something that may change a table's columns or, outside a `Definition`, which tables there are."""

    reason: str


class Upkeep(Step, frozen=True):
    """An action that leaves the columns as they are, by its first words in lower case, such as `set tablespace`."""

    action: str


class AddColumn(Step, frozen=True):
    column: ColumnDefinition
    if_not_exists: bool = False


class DropColumn(Step, frozen=True):
    name: str
    if_exists: bool = False
    cascades: bool = False


class RenameColumn(Step, frozen=True):
    name: str
    new_name: str
    keeps_case: bool = False

    @property
    def new_column(self) -> ColumnDefinition:
        return ColumnDefinition(self.new_name, keeps_case=self.keeps_case)


class MoveColumn(Step, frozen=True):
    """With no `after`, the column goes first."""

    name: str
    after: str = ""


class RedefineColumn(Step, frozen=True):
    """MySQL's MODIFY and CHANGE, which forget all that they do not repeat."""

    column: ColumnDefinition


class AlterType(Step, frozen=True):
    """`column` has only a name and a type."""

    column: ColumnDefinition
    using: str = ""


class SetNullable(Step, frozen=True):
    name: str
    nullable: bool


class SetDefault(Step, frozen=True):
    """An empty `default` drops it."""

    name: str
    default: str


class SetGeneration(Step, frozen=True):
    name: str
    generation: Generation


class AddConstraint(Step, frozen=True):
    constraint: Constraint
    # NOT VALID, NOCHECK and the like leave the rows that are there unchecked.
    checks_rows: bool = True


class DropConstraint(Step, frozen=True):
    """MySQL's primary key is named `PRIMARY`."""

    name: str
    if_exists: bool = False
    cascades: bool = False


class RenameConstraint(Step, frozen=True):
    """It may be an index. With `is_needed`, the statement fails if the default schema has no such index."""

    name: str
    new_name: str
    is_needed: bool = False


class ValidateConstraint(Step, frozen=True):
    name: str


class CreateIndex(Step, frozen=True):
    """An empty name in `columns` stands for an expression. `condition` is a partial index's WHERE as written."""

    name: str
    columns: tuple[str, ...]
    is_unique: bool = False
    condition: str = ""
    is_concurrent: bool = False
    if_not_exists: bool = False
    expressions: str = ""
    # In lower case, as in `fulltext`, if it is of a kind that is built differently.
    method: str = ""

    @property
    def constraint(self) -> Constraint:
        index = Constraint("index", self.columns, self.start, self.name, is_unique=self.is_unique)
        return replace(index, condition=self.condition, expressions=self.expressions)


class DropIndex(Step, frozen=True):
    """That of ALTER TABLE is in a `Definition`. A statement of its own has a `table` only if it names one."""

    name: TableName
    if_exists: bool = False
    is_concurrent: bool = False
    table: TableName | None = None


class ConvertCharacters(Step, frozen=True):
    """MySQL's CONVERT TO CHARACTER SET. The set is in lower case."""

    character_set: str


class Like(Step, frozen=True):
    """The table takes another's columns as they are now."""

    table: TableName
    traits: tuple[Trait, ...] = ()


class AddParent(Step, frozen=True):
    table: TableName
    is_partition: bool = False


class DropParent(Step, frozen=True):
    table: TableName
    is_concurrent: bool = False


class Transaction(Step, frozen=True):
    action: Literal["begin", "commit", "rollback"]


class Cascade(Step, frozen=True):
    """A drop takes with it whatever depends on one of these words, in lower case. With none, it may take anything."""

    words: tuple[str, ...] = ()


class Directive(Step, frozen=True):
    """What a comment or a setting tells a tool or the server about the whole file. Only a block is a part of one."""

    says: Claim


class CreateType(Step, frozen=True):
    """An enum has `members`. A domain or alias has a `base`, whose name is empty.

    A table type has `columns`, if all were read.
    """

    name: TableName
    members: tuple[str, ...] | None = None
    base: ColumnDefinition | None = None
    columns: tuple[ColumnDefinition, ...] = ()


class AddMember(Step, frozen=True):
    """An enum gains a member, which may be the new name of the one that it `replaces`."""

    name: TableName
    member: str
    replaces: str | None = None
    if_not_exists: bool = False


class RenameType(Step, frozen=True):
    name: TableName
    new_name: str


class DropType(Step, frozen=True):
    name: TableName
    if_exists: bool = False
    cascades: bool = False


class CreateExtension(Step, frozen=True):
    """`relations` are the tables and views that it brings. If those are not known, an `Opaque` follows."""

    name: str
    relations: tuple[str, ...] = ()


type ColumnChange = RedefineColumn | AlterType | SetNullable | SetDefault | SetGeneration
# These name no table, and yet reach each one that has the index, or a column of the type.
Unplaced = RenameType | DropType | DropIndex | RenameConstraint
TypeStep = CreateType | AddMember | RenameType | DropType
Naming = DropConstraint | DropIndex | RenameConstraint | ValidateConstraint
type Operation = (
    AddColumn
    | DropColumn
    | RenameColumn
    | MoveColumn
    | ColumnChange
    | AddConstraint
    | DropConstraint
    | ValidateConstraint
    | CreateIndex
    | ConvertCharacters
    | Like
    | AddParent
    | DropParent
    | Unplaced
    | Upkeep
    | Opaque
)
# A statement that names no table.
type SchemaOperation = Transaction | CreateType | AddMember | CreateExtension | Unplaced | Cascade | Directive | Opaque


def names_given(operation: Operation | SchemaOperation) -> list[str]:
    """Return, in lower case, the name that an operation gives to a constraint or an index, or those of its type."""
    names = [operation.new_name] if isinstance(operation, RenameConstraint | RenameType) else []
    if isinstance(operation, AddConstraint | CreateIndex):
        names.append(operation.constraint.name)
    elif isinstance(operation, TypeStep):
        names.append(operation.name.name)
    return [name.lower() for name in names if name]


class Definition(Fact, frozen=True):
    """What one statement does to one relation.

    An `object` is a sequence, queue or composite type. `other` is a synonym's target, a rename's old name, or the first
    table that is copied, versioned or made its parent.
    """

    kind: Literal["table", "view", "synonym", "object", "alter", "drop", "rename"]
    table: TableName
    start: int
    end: int
    statement: int
    operations: tuple[Operation, ...] = ()
    query: int = NO_QUERY
    other: TableName | None = None
    # By those words, or under an IF that names the table.
    if_not_exists: bool = False
    if_exists: bool = False
    cascades: bool = False
    # The server fills it with the past rows of `other`.
    is_history: bool = False
    # It may not run: an ALTER in a branch whose test is not about what it changes, or a CREATE that only replaces.
    is_conditional: bool = False
    # ALTER TABLE ONLY, which does not reach the table's children.
    is_only: bool = False
    # It stands under an IF or in a block, which may skip it or catch its failure.
    is_guarded: bool = False
    # CREATE OR REPLACE, CREATE OR ALTER, or ALTER VIEW.
    replaces: bool = False

    @property
    def keeps_rows(self) -> bool:
        """Whether it only declares a table that should be there, and so leaves an earlier one as it is."""
        return self.if_not_exists and self.query == NO_QUERY

    @property
    def incomplete(self) -> bool:
        """Whether there may be more columns than are listed."""
        return any(isinstance(each, Opaque) for each in self.operations)

    @property
    def columns(self) -> list[ColumnDefinition]:
        """The columns that it adds, or gives a type."""
        return [each.column for each in self.operations if isinstance(each, AddColumn | RedefineColumn | AlterType)]

    @property
    def constraints(self) -> list[Constraint]:
        """The primary, unique and foreign keys that it adds."""
        added = (each.constraint for each in self.operations if isinstance(each, AddConstraint | CreateIndex))
        return [each for each in added if each.is_key or each.ref_table]

    @property
    def constraint_names(self) -> list[str]:
        return [name for each in self.operations for name in names_given(each)]

    @property
    def dropped_columns(self) -> list[str]:
        return [each.name for each in self.operations if isinstance(each, DropColumn)]

    @property
    def renamed_columns(self) -> list[tuple[str, str]]:
        return [(each.name, each.new_name) for each in self.operations if isinstance(each, RenameColumn)]

    @property
    def dropped_constraints(self) -> list[str]:
        indexes = (each.name.name for each in self.operations if isinstance(each, DropIndex))
        return [*(each.name for each in self.operations if isinstance(each, DropConstraint)), *indexes]

    @property
    def link(self) -> bool:
        """Whether it gives the table a parent, or takes one away."""
        return any(isinstance(each, AddParent | DropParent) for each in self.operations)

    def opened(self, reason: str) -> Definition:
        """Return it with a reason why its table may have other columns."""
        return replace(self, operations=(*self.operations, Opaque(self.start, self.end, reason)))

    def declaring(self, columns: Iterable[ColumnDefinition], constraints: Iterable[Constraint]) -> Definition:
        """Return it with columns and keys that are declared outside SQL."""
        added = (AddColumn(self.start, self.end, column) for column in columns)
        keys = (AddConstraint(self.start, self.end, constraint) for constraint in constraints)
        return replace(self, operations=(*self.operations, *added, *keys))

    def made_of(self, query: int) -> Definition:
        """Return it with the query that gives its columns."""
        return self.opened("its query was not read") if query == NO_QUERY else replace(self, query=query)
