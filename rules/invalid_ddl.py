from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from sqlguard.api import (
    Binder,
    Conversion,
    Day,
    Dependent,
    Doubt,
    Family,
    Finding,
    Location,
    Related,
    Script,
    SqlType,
    Table,
    TableName,
    column_type,
    ddl,
    dependents,
    has_index_on,
    in_every_rendering,
    meant_by,
    repeated_names,
    rule,
    system_of,
    unguarded_steps,
)

_DIALECTS = ("postgres", "mysql", "sqlite", "tsql", "oracle")
_NEED_DISTINCT_NAMES = (Family.POSTGRES, Family.TSQL, Family.MYSQL, Family.ORACLE, Family.BIGQUERY, Family.SNOWFLAKE)
# An index's name must differ from all others in its schema, and not only from those on its table.
_SHARES_INDEX_NAMES = ("postgres", "sqlite", "oracle")
# The kinds of constraint that must be dropped before a column of theirs.
_KEEP_THEIR_COLUMNS = {
    "tsql": ("primary", "unique", "foreign", "check", "index"),
    "sqlite": ("primary", "unique", "index"),
    "mysql": ("foreign",),
}
_A_DUMP = Doubt("runs", "a program wrote it, perhaps only to describe the schema", at_most="note")
_RENAME = "choose another name"

type _Adding = ddl.AddConstraint | ddl.CreateIndex


class _Fault(NamedTuple):
    part: ddl.Step | ddl.Definition
    message: str
    help: str
    # Where the object that is in its way was made.
    other: Location | None = None


@rule("invalid-ddl", weighed=True)
def invalid_ddl(script: Script) -> Iterator[Finding]:
    """The server would reject a DDL statement, given the schema as the migrations before it leave it.

    It flags a table, view, column, index, constraint, type or enum member that is made twice; a second primary key; a
    foreign key to columns that are no key, or of another type; a drop or a change of type that a view, a foreign key
    or a child table blocks; and CONCURRENTLY in a transaction, whether BEGIN starts that or goose, dbmate or
    sql-migrate does. Outside migrations, it knows only the tables that the same script makes.

    It also flags a table, view or dbt model whose query gives two columns one name or, in T-SQL, one of them none.

    The rest covers PostgreSQL, MySQL, SQLite, SQL Server and Oracle. `IF [NOT] EXISTS`, statements in a block or under
    an IF, and tables that unseen DDL may have changed are left alone. A name that is not there is reported by
    `unknown-column` or `unknown-object`.

    ## Config

    ```toml
    dialect = "postgres"
    ```

    ## Bad

    ```sql
    -- migrations/V1__shop.sql
    CREATE TABLE buyer (buyer_id int PRIMARY KEY, town text);
    -- migrations/V2__depot.sql
    CREATE TABLE depot (town text REFERENCES buyer (town));
    ```

    ## Good

    ```sql
    -- migrations/V1__shop.sql
    CREATE TABLE buyer (buyer_id int PRIMARY KEY, town text UNIQUE);
    -- migrations/V2__depot.sql
    CREATE TABLE depot (town text REFERENCES buyer (town));
    ```
    """
    for day, step in unguarded_steps(script.binder) if script.dialect in _DIALECTS else ():
        faults = _of_definition(day, step) if isinstance(step, ddl.Definition) else _of_operation(day, step)
        for part, message, advice, other in faults:
            related = (Related(other, "it is made"),) if other and other.path else ()
            place, doubts = script.locate(part.start, part.end), (_A_DUMP,) * script.binder.facts.hints.is_generated
            yield Finding(place, message, message.lower(), advice, related=related, doubts=doubts)
    yield from in_every_rendering(script.binder.facts, _badly_named_results(script.binder))


def _badly_named_results(binder: Binder) -> Iterator[tuple[int, Finding]]:
    """A table or view that is made of a query needs a name of its own for each column."""
    is_built = ("materialized", "ephemeral") not in binder.facts.model_config
    for made in binder.facts.definitions if is_built and binder.file.family in _NEED_DISTINCT_NAMES else ():
        if (
            made.query < 0
            or made.kind not in ("table", "view")
            or made.operations
            or binder.queries[made.query].is_packed
        ):
            continue
        columns, name = binder.heading(made.query).columns, binder.file.place(made.table)
        if repeated := repeated_names(columns):
            message, advice = f"{name} would have two columns called {min(repeated)}", "give one of them an alias"
        elif binder.file.family is Family.TSQL and "" in columns.positions and columns.width:
            message, advice = f"column {columns.positions[''] + 1} of {name} has no name", "give it an alias"
        else:
            continue
        place = binder.locate(made.start, made.end)
        yield made.statement, Finding(place, message, f"{name.key}: {advice}", advice, doubts=columns.doubts)


def _of_operation(day: Day, step: ddl.SchemaOperation) -> Iterator[_Fault]:
    yield from _in_transaction(day, step)
    # The statements of a tool's step have one place, and so no order.
    if isinstance(step, ddl.DropIndex) and not _is_a_tools(day):
        index = day.index_named(day.file.place(step.name))
        table = day.table(day.binder.place(step.table)) if step.table else index[0] if index else None
        yield from _dropped_constraint(day, table, step) if table else ()
    elif isinstance(step, ddl.TypeStep) and day.dialect == "postgres" and (known := day.type(step.name)):
        members, made = known
        match step:
            case ddl.CreateType():
                yield _Fault(step, f"type {step.name} already exists", _RENAME, made)
            case ddl.AddMember(if_not_exists=False) if step.member in members:
                yield _Fault(step, f"enum {step.name} already has this member", "add IF NOT EXISTS", made)
            case ddl.DropType(cascades=False):
                yield from islice(_columns_of_type(day, step), 1)


def _is_a_tools(day: Day) -> bool:
    """Whether it is a step of Django's or the like, which find their own way to carry it out."""
    return day.catalogue.index.summary(day.file.path).is_host


def _columns_of_type(day: Day, drop: ddl.DropType) -> Iterator[_Fault]:
    names = (
        file.place(each.table) for file in day.files("sources", day.file.source) for each in file.facts.definitions
    )
    for table in filter(None, map(day.table, dict.fromkeys(names))):
        for column in table.columns.values():
            if column.full_type.removesuffix("[]").replace('"', "") == str(drop.name):
                message = f"type {drop.name} cannot be dropped: {table.name}.{column.name} has it"
                yield _Fault(drop, message, "change that column first", table.location)


def _in_transaction(day: Day, step: ddl.Step) -> Iterator[_Fault]:
    if getattr(step, "is_concurrent", False) and day.dialect == "postgres" and (begin := day.transaction):
        mark = "mark the file: goose's `NO TRANSACTION`, dbmate's `transaction:false` or sql-migrate's `notransaction`"
        advice = mark if isinstance(begin, ddl.Directive) else "run it outside the transaction"
        yield _Fault(step, "CONCURRENTLY cannot run inside a transaction", advice)


def _of_definition(day: Day, made: ddl.Definition) -> Iterator[_Fault]:
    for operation in made.operations:
        yield from _in_transaction(day, operation)
    name = day.binder.place(made.table) if made.kind in ("alter", "drop") else day.file.place(made.table)
    # A table may be moved to the schema that it is in.
    stays = made.kind == "rename" and name.may_be(made.other or name) and (day.dialect == "mysql" or made.table.schema)
    if name.unknown_name or stays:
        return
    if before := day.table(name):
        yield from {"drop": _dropped_table, "alter": _altered}.get(made.kind, _made_again)(day, before, made)
    elif (unsure := day.standing(name)) or made.kind in ("alter", "drop"):
        indexes = (each for each in made.operations if isinstance(each, ddl.CreateIndex) and not each.if_not_exists)
        yield from (fault for each in indexes if unsure for fault in _taken_in_schema(day, unsure, each))
    elif day.dialect in ("postgres", "sqlite") and not made.if_not_exists and (index := day.index_named(name)):
        yield _Fault(made, f"an index is already called {name}", _RENAME, index[1].location)
    elif made.kind == "table":
        yield from _additions(day, Table(name, "table", ddl.NOWHERE), made)


def _made_again(day: Day, before: Table, made: ddl.Definition) -> Iterator[_Fault]:
    # Letter case tells MySQL's tables apart on some systems. Only PostgreSQL counts a sequence among its tables.
    is_namesake = before.name.name == made.table.name or day.dialect != "mysql"
    is_namesake &= "object" not in (made.kind, before.kind) or day.dialect == "postgres"
    if is_namesake and not (made.replaces or made.if_not_exists or made.is_history):
        yield _Fault(made, f"{before.name} already exists", "alter it, drop it first, or " + _RENAME, before.location)
    elif made.replaces and day.dialect == "postgres" and (after := day.next.table(before.name)):
        old, new = ([name.lower() for name in each.column_names() or [""]] for each in (before, after))
        if all((*old, *new)) and (lost := [name for at, name in enumerate(old) if new[at : at + 1] != [name]]):
            message = f"the new view {before.name} drops, renames or moves its column {lost[0]}"
            yield _Fault(made, message, "add new columns at the end, or drop the view first", before.location)


def _dropped_table(day: Day, table: Table, made: ddl.Definition) -> Iterator[_Fault]:
    together = [day.binder.place(each.table) for each in day.definitions]
    blockers = [] if made.cascades or day.dialect == "sqlite" else dependents(day, table)
    others = (each for each in blockers if not any(map(each.table.name.may_be, together)))
    yield from _blocked(
        made, f"{table.name} cannot be dropped", (e for e in others if e.key or day.dialect == "postgres")
    )


def _blocked(part: ddl.Step | ddl.Definition, what: str, blockers: Iterable[Dependent]) -> Iterator[_Fault]:
    for by in islice(blockers, 1):
        noun = "a foreign key of" if by.key else "the view" if by.table.kind == "view" else "its child"
        yield _Fault(part, f"{what}: {noun} {by.table.name} depends on it", "drop that first", by.location)


def _altered(day: Day, table: Table, made: ddl.Definition) -> Iterator[_Fault]:
    if table.kind != "table":
        return
    left = day.after_drops(table, made)
    for each in made.operations:
        match each:
            case ddl.DropColumn() if each.name.lower() in table.columns:
                yield from islice(_dropped_column(day, table, made, each), 1)
            case ddl.DropConstraint() | ddl.DropIndex():
                yield from _dropped_constraint(day, table, each)
            case ddl.AlterType() if day.dialect == "postgres" and (old := left.columns.get(each.column.name.lower())):
                yield from _retyped(day, table, old, each)
            case ddl.SetNullable(nullable=True) if day.dialect == "postgres":
                if each.name.lower() in map(str.lower, left.primary_key):
                    yield _Fault(each, f"{table.name}.{each.name} is in the primary key", "leave it NOT NULL")
            case ddl.AddConstraint() if day.dialect == "sqlite" and each.constraint.is_key and not _is_a_tools(day):
                yield _Fault(each, f"SQLite cannot add a key to {table.name}", "create a unique index instead")
    yield from _additions(day, left, made)


def _retyped(day: Day, table: Table, old: ddl.ColumnDefinition, change: ddl.AlterType) -> Iterator[_Fault]:
    views = (each for each in dependents(day, table) if not each.key and old.name.lower() in each.columns)
    yield from _blocked(change, f"the type of {table.name}.{old.name} cannot change", views)
    before, after = (column_type(day.binder, each).type for each in (old, change.column))
    if not (change.using or system_of(day.dialect).converts(before, after, Conversion.ASSIGNED)):
        yield _Fault(change, f"{table.name}.{old.name} is not cast from {before} to {after} by itself", "add USING")


def _dropped_column(day: Day, table: Table, made: ddl.Definition, drop: ddl.DropColumn) -> Iterator[_Fault]:
    what, column = f"{table.name}.{drop.name} cannot be dropped", drop.name.lower()
    dropped = [each for step in made.operations if isinstance(step, ddl.Naming) for each in meant_by(table, step)]
    for own in table.constraints:
        is_in_the_way = column in own.uses and own.kind in _KEEP_THEIR_COLUMNS.get(day.dialect, ())
        if is_in_the_way and own not in dropped and day.keeps(own) and (day.checks_keys or not own.ref_table):
            yield _Fault(drop, f"{what}: {own.title} has it", "drop that first", own.location)
    blockers = [] if drop.cascades else dependents(day, table)
    others = (each for each in blockers if column in each.columns and each.table.location != table.location)
    # PostgreSQL minds both keys and views, SQLite only views, and the others only keys.
    minded = (each for each in others if day.dialect == "postgres" or bool(each.key) != (day.dialect == "sqlite"))
    yield from _blocked(drop, what, minded)


def _dropped_constraint(day: Day, table: Table, drop: ddl.DropConstraint | ddl.DropIndex) -> Iterator[_Fault]:
    if len(meant := meant_by(table, drop)) != 1 or getattr(drop, "cascades", False):
        return
    (key,) = meant
    is_only_key = sum(each.is_key and each.column_set == key.column_set for each in table.constraints) == 1
    if day.dialect == "postgres" and isinstance(drop, ddl.DropIndex) and key.kind != "index":
        yield _Fault(drop, f"{drop.name} belongs to a constraint of {table.name}", "use DROP CONSTRAINT", key.location)
    elif key.is_key and is_only_key and day.dialect not in ("mysql", "sqlite"):
        others = (each for each in dependents(day, table) if each.key and each.table.location != table.location)
        what = f"{key.title} of {table.name} cannot be dropped"
        yield from _blocked(drop, what, (each for each in others if each.columns == key.column_set))


def _additions(day: Day, table: Table, made: ddl.Definition) -> Iterator[_Fault]:
    """`table` is as the additions find it."""
    renamed = {old.lower() for old, new in made.renamed_columns if old != new or day.dialect != "postgres"}
    columns = {
        key: column for key, column in table.columns.items() if key not in renamed and key not in table.inherited
    }
    constraints, skipped = list(table.constraints), -1
    for each in made.operations:
        if getattr(each, "if_not_exists", False):
            skipped = each.end
        elif isinstance(each, ddl.AddColumn | ddl.RenameColumn) and not made.incomplete:
            new = each.column if isinstance(each, ddl.AddColumn) else each.new_column
            known = columns.setdefault(new.name.lower(), new)
            if known is not new and (known.name == new.name or not (known.keeps_case or new.keeps_case)):
                yield _Fault(each, f"{table.name} already has a column {new.name}", _RENAME)
        elif isinstance(each, ddl.AddConstraint | ddl.CreateIndex) and each.start >= skipped:
            yield from islice(_added_again(day, table, each, constraints), 1)
            yield from islice(_foreign_key(day, table, each), 1) if day.checks_keys else ()
            constraints.append(each.constraint)


def _added_again(day: Day, table: Table, added: _Adding, others: list[ddl.Constraint]) -> Iterator[_Fault]:
    new = added.constraint
    for other in others:
        if new.primary and other.primary:
            yield _Fault(added, f"{table.name} already has a primary key", "drop it, or use UNIQUE", other.location)
        is_namesake = new.name and new.name.lower() == other.name.lower() != new.index.lower()
        if is_namesake and _share_names(day.dialect, new, other) and (not other.location.path or day.keeps(other)):
            yield _Fault(added, f"{table.name} already has {other.title}", _RENAME, other.location)
    yield from _taken_in_schema(day, table, added)


def _taken_in_schema(day: Day, table: Table, added: _Adding) -> Iterator[_Fault]:
    new = added.constraint
    has_index = new.kind == "index" or (day.dialect == "postgres" and new.kind not in ("foreign", "check"))
    if new.name and has_index and day.dialect in _SHARES_INDEX_NAMES:
        name = TableName(new.name, table.name.schema, table.name.database)
        holder, index = day.index_named(name) or (table, new)
        if holder.location != table.location and (day.dialect == "postgres" or index.kind == "index"):
            yield _Fault(added, f"an index called {new.name} is already on {holder.name}", _RENAME, index.location)
        elif day.dialect != "oracle" and (namesake := day.table(name)):
            yield _Fault(added, f"a {namesake.kind} is already called {name}", _RENAME, namesake.location)


def _share_names(dialect: str, one: ddl.Constraint, other: ddl.Constraint) -> bool:
    """Whether two constraints or indexes of one table must have different names."""
    kinds = {one.kind, other.kind}
    if dialect == "sqlite":
        return kinds == {"index"}
    if dialect == "mysql":
        return len(kinds) == 1 or kinds == {"index", "unique"}
    return len(kinds) == 1 or "index" not in kinds or (dialect != "oracle" and kinds.isdisjoint(("foreign", "check")))


def _foreign_key(day: Day, table: Table, added: _Adding) -> Iterator[_Fault]:
    key = added.constraint
    parent = key.ref_table and day.next.table(day.binder.place(key.ref_table))
    if (
        not parent
        or parent.parents
        or parent.like
        or not all(name.lower() in parent.columns for name in key.ref_columns)
    ):
        return
    wanted, child = key.ref_columns or parent.primary_key, day.next.table(table.name) or table
    if not wanted:
        yield _Fault(added, f"{parent.name} has no primary key to refer to", "name its columns", parent.location)
    elif len(wanted) != len(key.columns):
        message = f"the foreign key has {len(key.columns)} columns of {table.name} and {len(wanted)} of {parent.name}"
        yield _Fault(added, message, "list the same number on each side", parent.location)
    elif not _is_key(day.dialect, parent, wanted):
        message = f"the foreign key refers to {parent.name} ({', '.join(wanted)}), which is not a key"
        yield _Fault(added, message, "refer to its primary key, or make those columns UNIQUE first", parent.location)
    for own, other in zip(key.columns, wanted, strict=False):
        columns = child.columns.get(own.lower()), parent.columns.get(other.lower())
        one, two = (column_type(day.binder, each or ddl.ColumnDefinition("")).type for each in columns)
        if one.is_known and two.is_known and not _may_refer(day.dialect, one, two):
            message = f"{table.name}.{own} cannot refer to {parent.name}.{other}: their types differ"
            yield _Fault(added, message, f"give it the type of {other}, {two}", parent.location)


def _is_key(dialect: str, table: Table, columns: tuple[str, ...]) -> bool:
    """InnoDB is content with any index that starts with the columns, and ends each with the primary key."""
    if dialect == "mysql":
        return has_index_on(table, columns[:1])
    wanted = {name.lower() for name in columns}
    return any(each.is_key and not each.condition and each.column_set == wanted for each in table.constraints)


def _may_refer(dialect: str, child: SqlType, parent: SqlType) -> bool:
    if dialect == "postgres":
        is_alike = child.kind is parent.kind or child.family == parent.family == "time"
        return is_alike or system_of(dialect).converts(child, parent)
    if dialect == "tsql":
        return child.name == parent.name
    if dialect == "mysql" and child.bounds and parent.bounds:
        return child.bounds == parent.bounds
    return {child.family, parent.family} != {"number", "text"}
