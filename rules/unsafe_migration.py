import re
from collections.abc import Iterator
from typing import NamedTuple

from sqlguard.api import (
    Change,
    Day,
    Doubt,
    Finding,
    Script,
    SqlType,
    Table,
    TableName,
    column_type,
    ddl,
    first_few,
    meant_by,
    rule,
    steps_of,
)

_VOLATILE = re.compile(
    r"(?i)\b(?:random(?:_normal)?|gen_random_\w+|uuid_generate_v[14]\w*|uuidv[47]|clock_timestamp|timeofday|nextval)\s*\("
)
_REWRITING_UPKEEP = ("set tablespace", "set logged", "set unlogged", "set access")
# MySQL refuses a statement that has one of these, sooner than block the table.
_ONLINE = ("algorithm instant", "algorithm nocopy", "lock none")
_STRINGS = ("character varying", "text")

_REWRITES = "rewrites {}, and blocks its reads and writes until that is done"
_SCANS = "scans {}, and blocks its reads and writes until that is done"
_BLOCKS = "blocks writes to {} until it is done"
_COPIES = "copies {}, and blocks its writes until that is done"
_REBUILDS = "rebuilds {} on this server's version"
_IN_STEPS = "add a new column, fill it in batches, and move the code over to it"
_WITH_A_TOOL = "use an online schema change tool, such as gh-ost or pt-online-schema-change"
_NOT_VALID = "add it NOT VALID, and VALIDATE CONSTRAINT in a later migration"
_CHECK_FIRST = "add CHECK (... IS NOT NULL) NOT VALID, validate that in a later migration, and then SET NOT NULL"


class _Risk(NamedTuple):
    """`harm` has a place for the table's name."""

    action: str
    harm: str
    help: str
    doubts: tuple[Doubt, ...] = ()


class _Target(NamedTuple):
    """A statement, and the table as it finds it."""

    day: Day
    made: ddl.Definition
    table: Table

    def is_before(self, *version: int) -> bool:
        config = self.day.catalogue.config
        return bool(config and config.server_is_before(self.day.file.path, *version))

    def types(self, column: ddl.ColumnDefinition) -> tuple[SqlType, SqlType]:
        """Return the type that a column has, and the one that it is given."""
        old, new = (column_type(self.day.binder, each).type for each in (self.column(column.name), column))
        return old, new

    def column(self, name: str) -> ddl.ColumnDefinition:
        was = next((old for old, new in self.made.renamed_columns if new == name), name)
        return self.table.columns.get(was.lower(), ddl.ColumnDefinition(name))


@rule("unsafe-migration", "warning", weighed=True, judges_changes=True)
def unsafe_migration(script: Script, change: Change | None = None) -> Iterator[Finding]:
    """A new migration would block a table that is in use, or break the code that is deployed.

    It runs only in the hook and with `--since`, on the migrations that the change adds, and leaves alone the tables
    that the change creates. It flags:

    - on PostgreSQL and MySQL, a step that locks a table while it scans, copies or rewrites it. `server-version`
      decides which steps do;
    - a required column with no default, and a type that is made narrower;
    - a table or column that is dropped or renamed in the same change as the code that used it. The old code runs
      against the new schema until it is replaced.

    sqlguard does not know how many rows a table has. For a small one, add an ignore comment.

    ## Config

    ```toml
    dialect = "postgres"
    ```

    ## Before

    ```sql
    -- migrations/V1__sale.sql
    CREATE TABLE sale (sale_id int PRIMARY KEY, units int);
    ```

    ## Bad

    ```sql
    -- migrations/V2__index.sql
    CREATE INDEX by_units ON sale (units);
    ```

    ## Good

    ```sql
    -- migrations/V2__index.sql
    CREATE INDEX CONCURRENTLY by_units ON sale (units);
    ```
    """
    if not change or script.path in change.deleted:
        return
    # Steps may be added to a file that has been applied, as to Liquibase's changelog.
    had = change.earlier(script.path) if script.path in change.edited else None
    known = {each.subject for day, step in steps_of(had) for each in _risks(day, step, change)} if had else set()
    yield from (
        each for day, step in steps_of(script.binder) for each in _risks(day, step, change) if each.subject not in known
    )
    yield from _still_used(script, change) if not had else ()


def _risks(day: Day, step: ddl.Definition | ddl.SchemaOperation, change: Change) -> Iterator[Finding]:
    if isinstance(step, ddl.DropIndex) and day.dialect == "postgres" and not step.is_concurrent:
        yield from _dropped_index(day, step, change)
    if not isinstance(step, ddl.Definition) or step.kind != "alter":
        return
    name = day.binder.place(step.table)
    table = day.standing(name) or day.binder.table(name, step.statement) or Table(name, "table", ddl.NOWHERE)
    if table.kind != "table" or _is_new(day, table, change):
        return
    target, skipped = _Target(day, step, table), -1
    is_online = any(isinstance(each, ddl.Upkeep) and each.action in _ONLINE for each in step.operations)
    locks = {"postgres": _on_postgres, "mysql": None if is_online else _on_mysql}.get(day.dialect)
    for each in step.operations:
        if isinstance(each, ddl.AddColumn) and each.if_not_exists and each.column.name.lower() in table.columns:
            skipped = each.end
        if each.start >= skipped and (risk := _to_data(target, each) or (locks and locks(target, each))):
            yield _finding(day, each, name, risk)


def _is_new(day: Day, table: Table, change: Change) -> bool:
    return change.has_made(table.location.path, day.names_of(table.name))


def _finding(day: Day, step: ddl.Step, table: object, risk: _Risk) -> Finding:
    message, subject = f"{risk.action} {risk.harm.replace('{}', str(table))}", f"{table}: {risk.action}".lower()
    location, first = (
        day.binder.locate(step.start, step.end),
        min((each.start for each in day.definitions if each.start <= step.start), default=step.start),
    )
    return Finding(location, message, subject, risk.help, doubts=risk.doubts, statement_line=day.file.line_of(first))


def _dropped_index(day: Day, drop: ddl.DropIndex, change: Change) -> Iterator[Finding]:
    names = day.tables_with(day.file.place(drop.name))
    holders = [table for table in map(day.standing, names) if table and meant_by(table, drop)]
    # An index that no migration makes may still be there.
    if any(not _is_new(day, table, change) for table in holders) or not (names or drop.if_exists):
        harm = "waits for each transaction on {}, and blocks its reads and writes meanwhile"
        risk = _Risk(f"dropping the index {drop.name}", harm, "use DROP INDEX CONCURRENTLY, outside a transaction")
        yield _finding(day, drop, holders[0].name if holders else "its table", risk)


def _to_data(target: _Target, step: ddl.Operation) -> _Risk | None:
    match step:
        case ddl.AddColumn(column=column) if column.nullable is False and not (column.default or column.generation):
            harm = (
                "fails if {} has rows"
                if target.day.dialect != "mysql"
                else "breaks each INSERT into {} that leaves it out"
            )
            advice = "give it a default, or add it nullable, fill it, and make it NOT NULL later"
            if target.day.dialect != "clickhouse":
                return _Risk(f"adding {column.name} as NOT NULL with no default", harm, advice)
        case ddl.AlterType(column=column) | ddl.RedefineColumn(column=column):
            old, new = target.types(column)
            if new.is_narrower_than(old):
                harm = "fails, or loses data, if {} has a value that does not fit"
                return _Risk(f"narrowing {column.name} from {old} to {new}", harm, "keep the type, and add a CHECK")
    return None


def _on_postgres(target: _Target, step: ddl.Operation) -> _Risk | None:
    match step:
        case ddl.CreateIndex(is_concurrent=False) if not target.made.is_only:
            if not (step.if_not_exists and meant_by(target.table, ddl.DropIndex(0, 0, TableName(step.name)))):
                advice = "use CREATE INDEX CONCURRENTLY, outside a transaction"
                return _Risk(f"building the index {step.name}".strip(), _BLOCKS, advice)
        case ddl.AddColumn(column=column):
            return _filled_on_postgres(target, column)
        case ddl.AlterType(column=column) if _is_rewritten(target, step):
            old, new = target.types(column)
            doubts = () if old.is_known and new.is_known else (Doubt("schema", "the two types may be stored alike"),)
            if {old.name, new.name} == {"timestamp with time zone", "timestamp without time zone"}:
                doubts = (Doubt("runs", "from PostgreSQL 12, it does not if the session's time zone is UTC"),)
            return _Risk(f"changing the type of {column.name}", _REWRITES, _IN_STEPS, doubts)
        case ddl.SetNullable(nullable=False) if _may_be_null(target, step.name):
            return _Risk(f"making {step.name} NOT NULL", _SCANS, _CHECK_FIRST)
        case ddl.AddConstraint(checks_rows=True):
            return _constrained_on_postgres(target, step)
        case ddl.ValidateConstraint() if target.day.transaction:
            if any(
                not key.is_valid and key.location.path == target.day.file.path for key in meant_by(target.table, step)
            ):
                return _Risk(f"validating {step.name} in the transaction that added it", _BLOCKS, _NOT_VALID)
        case ddl.Upkeep() if step.action in _REWRITING_UPKEEP:
            return _Risk(step.action.upper(), _REWRITES, "do it while the table is not in use")
    return None


def _filled_on_postgres(target: _Target, column: ddl.ColumnDefinition) -> _Risk | None:
    advice = "add it with no default, set the default next, and fill the old rows in batches"
    if column.is_stored or column.generation in ("serial", "identity", "always"):
        return _Risk(f"adding the generated column {column.name}", _REWRITES, advice)
    if _VOLATILE.search(column.default):
        return _Risk(f"adding {column.name} with a volatile default", _REWRITES, advice)
    if target.is_before(11) and column.default.upper() not in ("", "NULL"):
        return _Risk(f"adding {column.name} with a default", _REWRITES, advice)
    if any(target.day.catalogue.index.definers(TableName(name)) for name in re.findall(r"(\w+)\s*\(", column.default)):
        doubt = Doubt("schema", "it does not if the function is declared STABLE or IMMUTABLE")
        return _Risk(f"adding {column.name} with a function for a default", _REWRITES, advice, (doubt,))
    return None


def _is_rewritten(target: _Target, step: ddl.AlterType) -> bool:
    """PostgreSQL keeps the rows only if each old value is stored just as a new one is."""
    was, (old, new) = target.column(step.column.name), target.types(step.column)
    cast = re.sub(r'["\s]', "", step.using.lower()).partition("::")
    if step.using and (cast[0] != was.name.lower() or "::" in cast[2]):
        return True
    if old == new and was.type_arguments == step.column.type_arguments:
        return not old.name
    if old.name in _STRINGS and new.name in _STRINGS:
        return new.is_narrower_than(old)
    if old.name == new.name and old.name.startswith(("numeric", "time", "interval", "bit varying")) and not old.element:
        sizes = [[int(size) for size in each.type_arguments if size.isdecimal()] for each in (was, step.column)]
        is_same_scale = (old.scale or 0) == (new.scale or 0)
        return bool(sizes[1]) and not (sizes[0] and sizes[0][0] <= sizes[1][0] and is_same_scale)
    return (old.name, new.name) != ("cidr", "inet")


def _may_be_null(target: _Target, name: str) -> bool:
    """From version 12, a valid CHECK spares the scan."""
    checks = (each for each in target.table.constraints if each.kind == "check" and each.is_valid)
    tests = (each.condition for each in checks if each.uses == {name.lower()})
    is_checked = any(re.fullmatch(r'(?i)\(*"?\w+"?\s+is\s+not\s+null\)*', each) for each in tests)
    return target.column(name).nullable is not False and (target.is_before(12) or not is_checked)


def _constrained_on_postgres(target: _Target, step: ddl.AddConstraint) -> _Risk | None:
    key, action = step.constraint, f"adding {step.constraint.title}"
    if key.ref_table:
        added = (each for each in target.made.operations if isinstance(each, ddl.AddColumn))
        # A column that is added with its key, and with no default, has nothing to check.
        is_empty = any(each.start <= step.start < each.end and not each.column.default for each in added)
        return None if is_empty else _Risk(action, _BLOCKS.format(f"{{}} and {key.ref_table}"), _NOT_VALID)
    if key.kind == "check":
        return _Risk(action, _SCANS, _NOT_VALID)
    if not key.index:
        advice = "CREATE UNIQUE INDEX CONCURRENTLY first, and add the constraint USING INDEX"
        return _Risk(action, _SCANS, advice if key.is_key else "do it while the table is not in use")
    indexes = meant_by(target.table, ddl.DropIndex(0, 0, TableName(key.index))) if key.primary else []
    may_be_null = any(_may_be_null(target, name) for index in indexes for name in index.columns)
    return _Risk(action, _SCANS, _CHECK_FIRST) if may_be_null else None


def _on_mysql(target: _Target, step: ddl.Operation) -> _Risk | None:
    match step:
        case ddl.RedefineColumn(column=column) if _is_copied(target, column):
            return _Risk(f"changing the type of {column.name}", _COPIES, _WITH_A_TOOL)
        case ddl.ConvertCharacters():
            return _Risk("converting the character set", _COPIES, _WITH_A_TOOL)
        case ddl.CreateIndex(method="fulltext" | "spatial"):
            return _Risk(f"building the {step.method} index {step.name}".strip(), _BLOCKS, _WITH_A_TOOL)
        case ddl.AddConstraint(constraint=key) if key.ref_table and target.day.checks_keys:
            return _Risk(
                f"adding {key.title}", _COPIES, "if the rows are known to fit, SET foreign_key_checks = 0 first"
            )
        case ddl.AddConstraint(constraint=key) if key.kind == "check" and not target.is_before(8, 0, 16):
            return _Risk(f"adding {key.title}", _COPIES, _WITH_A_TOOL)
        case ddl.DropConstraint(name="PRIMARY") if not any(key.primary for key in target.made.constraints):
            return _Risk("dropping the primary key", _COPIES, "add the new primary key in the same statement")
        case ddl.AddColumn(column=column) if column.is_stored or column.generation == "serial":
            return _Risk(f"adding the generated column {column.name}", _BLOCKS, _WITH_A_TOOL)
        case ddl.AddColumn(column=column) if target.is_before(8, 0, 12) and not column.generation:
            return _Risk(f"adding {column.name}", _REBUILDS, _WITH_A_TOOL)
        case ddl.DropColumn() if target.is_before(8, 0, 29):
            return _Risk(f"dropping {step.name}", _REBUILDS, _WITH_A_TOOL)
    return None


def _is_copied(target: _Target, column: ddl.ColumnDefinition) -> bool:
    """In place, InnoDB only adds members at an enum's end, or lengthens a VARCHAR whose length takes no more bytes."""
    was, (old, new) = target.column(column.name), target.types(column)
    if not (old.is_known and new.is_known):
        return False
    if old.name == new.name and old.name in ("enum", "set"):
        return column.type_arguments[: len(was.type_arguments)] != was.type_arguments
    if old.name == new.name == "varchar" and old.length and new.length:
        # A length takes two bytes from 256 bytes on, and a character of the default set up to four.
        return new.length < old.length or old.length * 4 < 256 <= new.length * 4
    return old != new


def _still_used(script: Script, change: Change) -> Iterator[Finding]:
    """What today's code uses too is reported by `dropped-object-in-use`."""
    for removal in script.removals:
        uses = list(change.deployed_uses(removal.table, removal.column, bool(removal.new_name)))
        if uses and not any(removal.uses()):
            name = f"{removal.table}.{removal.column}" if removal.column else str(removal.table)
            action = f"{'renaming' if removal.new_name else 'dropping'} {name}"
            yield Finding(
                removal.location,
                f"{action} breaks the deployed {first_few([str(use) for use in uses], 1)} until that is replaced",
                action.lower(),
                "release the code that no longer uses it first, and remove it in a later change",
            )
