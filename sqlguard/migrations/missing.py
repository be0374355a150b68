"""The tables, columns, indexes, constraints and types that DDL names, and that are not there on its day."""

from collections.abc import Iterable, Iterator

from sqlguard.binding.binder import Binder
from sqlguard.catalogue.constraints import LONGEST_NAME, meant_by
from sqlguard.catalogue.lookup import Absent, Unknown, look_up
from sqlguard.catalogue.tables import Table
from sqlguard.datatypes.systems import system_of
from sqlguard.migrations.day import Day, tables_read, unguarded_steps
from sqlguard.model import ddl
from sqlguard.model.bad_names import BadName
from sqlguard.model.ddl import Definition
from sqlguard.model.findings import Doubt, Related
from sqlguard.model.names import TableName
from sqlguard.model.spelling import nearest_name

# Other servers give a constraint a name at random.
_PREDICTABLE = ("postgres", "mysql", "sqlite")


def columns_not_there(binder: Binder) -> Iterator[BadName]:
    """The columns of keys, and of an index that has a statement of its own, are bound as any other name is."""
    for day, step in unguarded_steps(binder):
        if not isinstance(step, Definition) or step.kind != "alter" or binder.file.queries_of(step.statement):
            continue
        # Other files' DDL may have added the column.
        table, seen = day.table(name := binder.place(step.table)), binder.table(name, step.statement)
        for operation in step.operations if table and seen else ():
            for column in _columns_needed(operation, step):
                if table and seen and seen.has_column(column.lower()) is table.has_column(column.lower()) is False:
                    yield _missing(day, operation, "column", column, table, table.column_names() or ())


def _columns_needed(operation: ddl.Operation, step: Definition) -> list[str]:
    """Return the columns that an action needs of a table as its statement finds it."""
    names: tuple[str, ...] = ()
    match operation:
        case ddl.DropColumn(if_exists=False) | ddl.RenameColumn():
            return [operation.name]
        case ddl.RedefineColumn() | ddl.AlterType():
            names = (operation.column.name,)
        case ddl.SetNullable() | ddl.SetDefault() | ddl.SetGeneration():
            names = (operation.name,)
        case ddl.MoveColumn():
            names = (operation.after,)
        case ddl.CreateIndex(is_unique=False):
            names = operation.columns
    added = [each.column.name for each in step.operations if isinstance(each, ddl.AddColumn)] if names else []
    added += [new for _, new in step.renamed_columns] if names else []
    return [name for name in names if name and name.lower() not in map(str.lower, added)]


def objects_not_there(binder: Binder) -> Iterator[BadName]:
    for day, step in unguarded_steps(binder):
        if isinstance(step, Definition):
            yield from _tables(day, step)
        if binder.facts.dialect not in _PREDICTABLE or binder.catalogue.index.summary(binder.path).is_host:
            continue
        if isinstance(step, Definition) and step.kind == "alter":
            yield from _constraints(day, step.table, step.operations)
        elif isinstance(step, ddl.DropIndex) and step.table:
            yield from _constraints(day, step.table, [step])
        elif isinstance(step, ddl.DropIndex) and not step.if_exists:
            yield from _index(day, step)
        elif isinstance(step, ddl.RenameConstraint) and step.is_needed:
            yield from _index(day, ddl.DropIndex(step.start, step.end, TableName(step.name)))
        if binder.facts.dialect == "postgres":
            yield from _types(day, step)


def _tables(day: Day, step: Definition) -> Iterator[BadName]:
    needed: list[tuple[TableName | None, Definition | ddl.Step]] = []
    if not step.if_exists:
        needed.append(
            (step.table if step.kind in ("alter", "drop") else step.other if step.kind == "rename" else None, step)
        )
    needed += [(each.table, each) for each in step.operations if isinstance(each, ddl.Like | ddl.AddParent)]
    if day.checks_keys:
        needed += [(each.constraint.ref_table, each) for each in step.operations if isinstance(each, ddl.AddConstraint)]
        needed += [(name, step) for name in tables_read(day.binder, step.statement).values() if step.kind == "view"]
    for written, part in needed:
        if written and not written.unknown_name and (absent := _absence(day, step, written)):
            bad = _missing(
                day, part, "table", written.name, absent.proof, absent.names.keys() - {written.name}, absent.doubts
            )
            yield bad._replace(qualifier=written.schema, identity=written.key)


def _absence(day: Day, step: Definition, written: TableName) -> Absent | None:
    """Return the proof that a table has not been made yet, or is gone."""
    name, catalogue = day.binder.place(written), day.catalogue
    if (
        not (absent := day.closed_schema(name))
        or (day if step.kind != "table" else day.next).standing(name)
        or day.standing(name)
    ):
        return None
    # One statement may rename several tables in turn.
    if any(each.kind == "rename" and each is not step for each in day.definitions):
        return None
    # ALTER of a table that nothing ever makes is found as a query's would be.
    answer = look_up(catalogue, "table", written, day.file)
    is_looked_up = step.kind == "view" or (step.kind == "alter" and written is step.table and day.file.is_step)
    if isinstance(answer, Unknown) or (isinstance(answer, Absent) and is_looked_up):
        return None
    makers = {catalogue.files[path].source for _, path in catalogue.index.creators(name)}
    is_elsewhere = makers - {day.file.source} and day.file.source not in makers
    is_unsure = any(each.definition.is_guarded or each.file.may_be_skipped for each in day.steps_on(name))
    return (
        None
        if is_elsewhere
        or is_unsure
        or catalogue.index.other_makers(name.name.lower())
        or catalogue.listings.places(name)
        else absent
    )


def _constraints(day: Day, name: TableName, operations: Iterable[ddl.Operation]) -> Iterator[BadName]:
    table, added = day.table(day.binder.place(name)), False
    # A child keeps what it inherited when it leaves its parent.
    has_had_parents = table and any(step.definition.link for step in day.steps_on(table.name))
    for each in operations if table and not has_had_parents and not table.like else ():
        assert table
        added |= isinstance(each, ddl.AddConstraint | ddl.CreateIndex)
        if isinstance(each, ddl.Naming) and not (added or getattr(each, "if_exists", False) or meant_by(table, each)):
            kind, wanted = ("index", each.name.name) if isinstance(each, ddl.DropIndex) else ("constraint", each.name)
            if not wanted.endswith("_not_null"):
                yield _missing(day, each, kind, wanted, table, _constraint_names(table))


def _index(day: Day, step: ddl.DropIndex) -> Iterator[BadName]:
    name = day.file.place(step.name)
    if not (absent := day.closed_schema(name)) or len(name.name) >= LONGEST_NAME - 1:
        return
    if any(
        isinstance(each, ddl.RenameConstraint)
        for file in day.files("indexes", name.name.lower())
        for each in file.unplaced
    ):
        return
    standing = [day.table(each) for each in day.tables_with(name) if day.standing(each)]
    if all(table and not table.parents and not meant_by(table, step) for table in standing):
        names = [each for table in standing if table for each in _constraint_names(table)]
        yield _missing(day, step, "index", name.name, absent.proof, names, absent.doubts)


def _types(day: Day, step: Definition | ddl.SchemaOperation) -> Iterator[BadName]:
    """A column's type counts only if the project makes one of that name on some day."""
    names = []
    if isinstance(step, Definition):
        typed = (TableName(each.type.removesuffix("[]")) for each in step.columns)
        names = [
            name
            for name in typed
            if not system_of("postgres").parse(name.name).is_known
            and day.catalogue.index.answer(("indexes", name.name))
        ]
    elif isinstance(step, ddl.AddMember | ddl.RenameType | ddl.DropType) and not getattr(step, "if_exists", False):
        names = [step.name]
    for name in dict.fromkeys(names):
        steps = [each for _, each in day.type_steps(name)]
        is_gone = not steps or (
            isinstance(steps[-1], ddl.DropType | ddl.RenameType)
            and len({each.name for each in steps}) == 1
            and steps[-1].name.name.lower() == name.name.lower()
        )
        if is_gone and not day.catalogue.index.creators(name) and (absent := day.closed_schema(name)):
            yield _missing(day, step, "type", name.name, absent.proof, (), absent.doubts)


def _constraint_names(table: Table) -> list[str]:
    return [name for each in table.constraints if "*" not in (name := each.name or each.implied_name)]


def _missing(
    day: Day,
    part: Definition | ddl.Step,
    kind: str,
    name: str,
    owner: Table | str,
    choices: Iterable[str],
    doubts: tuple[Doubt, ...] = (),
) -> BadName:
    is_table, choices = isinstance(owner, Table), sorted(choices)
    title = str(owner.name) if isinstance(owner, Table) else f"{owner} so far"
    return BadName(
        "no-column" if kind == "column" else "no-object",
        name,
        day.binder.locate(part.start, part.end),
        doubts,
        owners=(title,) if kind == "column" else (kind, title),
        identity=title.lower() if kind == "column" else name.lower(),
        choices=tuple(choices) if is_table else (),
        nearest=nearest_name(name, choices),
        evidence=(Related(owner.location, f"{title} is defined"),) if isinstance(owner, Table) else (),
    )
