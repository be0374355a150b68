"""Apply the operations of a step of DDL to a table."""

from collections.abc import Iterable

from msgspec.structs import asdict, replace

from sqlguard.catalogue.constraints import change_constraint, declared, without_column
from sqlguard.catalogue.files import Ddl
from sqlguard.catalogue.tables import Table, either, inheriting
from sqlguard.model import ddl
from sqlguard.model.ddl import ColumnDefinition, Operation
from sqlguard.model.dialects import Family
from sqlguard.model.names import TableName

_TYPE_FIELDS = ("type", "full_type", "type_arguments", "collation")
_NULLABLE_KEYS = ("sqlite", "bigquery")
# MySQL gives these a longer type where a new character set needs more bytes, and so it does a VARCHAR that is too long.
_TEXT_TYPES = ("tinytext", "text", "mediumtext")
_LONGEST_VARCHAR = 16383


class Alteration:
    """Changes a table in place. Out of order or in a branch, what a step removes or changes is only in doubt."""

    def __init__(self, table: Table, step: Ddl, in_order: bool = True) -> None:
        self._table, self._step, self._in_order = table, step, in_order
        definition = step.definition
        self._is_in_branch = definition.is_conditional and definition.kind == "alter"
        self._is_sure = in_order and not self._is_in_branch

    def apply(self) -> None:
        definition = self._step.definition
        # A server drops before it adds, whatever the order of the actions, and MySQL renames all at once.
        self.remove()
        renames = {old.lower(): new for old, new in definition.renamed_columns}
        if renames and self._is_sure:
            self._table.rename_columns(renames)
        else:
            self._table.doubtful |= {*renames, *map(str.lower, renames.values())}
        # A server keeps a column that is there, whether it skips the step or refuses it, and adds none of its keys.
        skipped = list(filter(self._is_added_again, definition.operations))
        taken = [each for each in definition.operations if not any(s.start <= each.start < s.end for s in skipped)]
        for operation in taken:
            self.take_in(operation)
        self.constrain(taken)

    def _is_added_again(self, operation: Operation) -> bool:
        if not (self._in_order and isinstance(operation, ddl.AddColumn)):
            return False
        column, key = operation.column, operation.column.name.lower()
        known = self._table.columns.get(key)
        is_certain = known and known.type and key not in self._table.others
        return bool(known and is_certain and not (known.keeps_case or column.keeps_case))

    def remove(self) -> None:
        for operation in self._step.definition.operations:
            self._remove(operation)

    def _remove(self, operation: Operation) -> None:
        table, step = self._table, self._step
        match operation:
            case ddl.DropColumn(name=name) if not self._is_sure:
                table.doubtful.add(name.lower())
            case ddl.DropColumn(name=name):
                if step.file.family is Family.MYSQL:
                    table.constraints = tuple(without_column(each, name.lower()) for each in table.constraints)
                table.drop_column(name.lower())
                table.left_to_children |= {name.lower()} if step.definition.is_only else set()
                if operation.cascades and any(each.generation == "computed" for each in table.columns.values()):
                    table.open(step.location, "CASCADE may drop a computed column too")
            case ddl.DropConstraint() | ddl.DropIndex() if self._is_sure:
                change_constraint(table, operation)
            case ddl.DropType(name=name, cascades=True):
                for key in self._of_type(name):
                    table.drop_column(key)
            case ddl.DropParent(table=parent) if self._is_sure:
                table.parents = tuple(each for each in table.parents if not each.may_be(step.file.place(parent)))
                table.is_partition, table.inherited = False, {}

    def take_in(self, operation: Operation) -> None:
        """Take in an operation that adds or changes a column, a parent or a name."""
        table, file = self._table, self._step.file
        match operation:
            case ddl.Opaque():
                table.open(file.locate(operation.start, operation.end), operation.reason)
            case ddl.AddColumn(column=column):
                self._add_column(column)
            case ddl.RedefineColumn(column=column):
                is_key = column.name.lower() in map(str.lower, table.primary_key)
                self._change(column.name, **asdict(replace(column, nullable=False) if is_key else column))
            case ddl.AlterType(column=column):
                self._change(column.name, **{field: getattr(column, field) for field in _TYPE_FIELDS})
            case ddl.SetNullable():
                self._change(operation.name, nullable=operation.nullable)
            case ddl.SetDefault():
                known = table.columns.get(operation.name.lower())
                self._change(operation.name, default=operation.default)
                # A serial's values come from its default.
                if known and known.generation == "serial" and known.type.endswith("serial"):
                    self._change(operation.name, generation="")
            case ddl.SetGeneration():
                self._change(operation.name, generation=operation.generation)
            case ddl.RenameType(name=old, new_name=new):
                written = new if new.islower() and new.isidentifier() else f'"{new}"'
                for key in self._of_type(old):
                    brackets = "[]" * table.columns[key].type.endswith("[]")
                    self._change(key, type=new.lower() + brackets, full_type=written + brackets)
            case ddl.ConvertCharacters():
                table.columns = {key: _converted(column, operation) for key, column in table.columns.items()}
            case ddl.MoveColumn():
                self._move_column(operation.name.lower(), operation.after.lower())
            case ddl.RenameConstraint() | ddl.ValidateConstraint():
                change_constraint(table, operation)
            case ddl.AddParent(table=parent):
                table.parents = tuple(dict.fromkeys((*table.parents, file.place(parent))))
                table.is_partition = operation.is_partition

    def constrain(self, operations: Iterable[Operation]) -> None:
        """Take in the constraints and indexes that some operations add."""
        table, file = self._table, self._step.file
        for operation in operations:
            if isinstance(operation, ddl.AddConstraint | ddl.CreateIndex):
                table.constraints = declared(table, operation, file)
                # Elsewhere the miner says which columns of a key cannot be NULL.
                if operation.constraint.primary and file.facts.dialect not in _NULLABLE_KEYS:
                    for name in table.columns.keys() & table.constraints[-1].column_set:
                        self._change(name, nullable=False)

    def _of_type(self, name: TableName) -> list[str]:
        return [key for key, each in self._table.columns.items() if each.type.removesuffix("[]") == name.name.lower()]

    def _add_column(self, column: ColumnDefinition) -> None:
        table, key = self._table, column.name.lower()
        known = table.columns.get(key)
        if known and known.name != column.name and (known.keeps_case or column.keeps_case):
            table.twins |= {key}
            table.open(self._step.location, f"{known.name} and {column.name} differ only in letter case")
        if self._is_in_branch and not known:
            table.others += (key,)
        elif not self._is_in_branch and key in table.others:
            table.others = tuple(each for each in table.others if each != key)
        if known and not column.type:
            # A partition lists a column only for its default or NOT NULL.
            table.columns[key] = inheriting(column, None, known) if key in table.inherited else known
        elif not (known and known.type) or key in table.inherited:
            # One that may not be there yet is not required.
            table.columns[key] = column if self._is_sure or column.nullable else replace(column, nullable=None)
            table.inherited.pop(key, None)
        table.renamed.pop(key, None)

    def _change(self, name: str, /, **fields: object) -> None:
        """Where the change may not have been made, what it would alter becomes unknown."""
        table, key = self._table, name.lower()
        is_made = self._is_sure or self._step.definition.kind != "alter"
        if known := table.columns.get(key):
            column = replace(known, **fields)
            table.columns[key] = column if is_made else either(known, column)
        elif not is_made or table.source or table.incomplete:
            column = replace(ColumnDefinition(name), **fields)
            table.columns[key] = column if is_made else replace(column, nullable=None)

    def _move_column(self, name: str, after: str) -> None:
        columns = self._table.columns
        order = [each for each in columns if each != name]
        if name in columns and (not after or after in order):
            order.insert(order.index(after) + 1 if after else 0, name)
            self._table.columns = {each: columns[each] for each in order}


def _converted(column: ColumnDefinition, conversion: ddl.ConvertCharacters) -> ColumnDefinition:
    """Return a column without a type that the conversion may change. That depends on the set that it had."""
    lengths = column.type_arguments if column.type == "varchar" else ()
    is_long = any(n.isdecimal() and int(n) > _LONGEST_VARCHAR for n in lengths)
    becomes_binary = conversion.character_set == "binary" and column.type.endswith(("char", "text"))
    may_change = column.type in _TEXT_TYPES or is_long or becomes_binary
    return column.typed_like(ColumnDefinition("")) if may_change else replace(column, collation="")
