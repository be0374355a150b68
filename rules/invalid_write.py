import re
from collections.abc import Iterator

from sqlguard.api import (
    Doubt,
    Expression,
    Family,
    Fill,
    Finding,
    Location,
    Related,
    Script,
    SqlType,
    Store,
    Table,
    TermKind,
    TypeKind,
    Write,
    column_type,
    ddl,
    in_every_rendering,
    is_definition,
    is_plain_text,
    location_of,
    may_be_rewritten,
    rule,
    stores,
    system_of,
)

# These give a column that is left out, or NULL, a value of its type's own.
_NO_NULLS = (Family.CLICKHOUSE, Family.OTHER)
# These store any value, or cut it to fit. DuckDB minds only the size of a number.
_NO_SIZES = (Family.SQLITE, Family.HIVE, Family.CLICKHOUSE, Family.ANSI)
# The server fills a column of these types itself.
_SELF_FILLED = {Family.TSQL: ("rowversion", "timestamp"), Family.MYSQL: ("timestamp", "enum")}
_NAMES_ONCE = (Family.POSTGRES, Family.TSQL, Family.MYSQL, Family.ORACLE, Family.BIGQUERY, Family.SNOWFLAKE)
_HAVE_PARTS = (TypeKind.UNKNOWN, TypeKind.ARRAY, TypeKind.JSON, TypeKind.OTHER)
_DIALECT = Doubt("statement", "the dialect is a guess, and others allow this", "set `dialect`")
_LIFTED = Doubt("fault", "the script changes the session's settings, which may allow it", at_most="note")


@rule("invalid-write", weighed=True)
def invalid_write(script: Script) -> Iterator[Finding]:
    """A write breaks what its table declares.

    It is an error to leave out a required column, to store NULL in a NOT NULL column or a literal that does not fit,
    to give a value to a computed or identity column, or to one column twice, and to name in ON CONFLICT columns that
    are no key. It is a warning where T-SQL cuts a string to fit a variable.

    A column with a default is not required, and nothing is claimed of a row that a trigger may change first.

    ## Bad

    ```sql
    CREATE TABLE stay (ward_id int NOT NULL, nights int);
    INSERT INTO stay (nights) VALUES (3);
    ```

    ## Good

    ```sql
    CREATE TABLE stay (ward_id int NOT NULL, nights int);
    INSERT INTO stay (ward_id, nights) VALUES (7, 3);
    ```
    """
    binder, found = script.binder, list[tuple[int, Finding]]()
    for write in (each for each in script.writes if each.start == each.clause.start):
        if table := _declared(write):
            found += ((write.clause.statement, each) for each in (*_left_out(write, table), *_conflict(write, table)))
        found += ((write.clause.statement, each) for each in _named_twice(write, table))
    for store in stores(binder):
        if store.write and (table := _declared(store.write)):
            found += ((store.write.clause.statement, each) for each in _stored(store.write, table, store))
    # The rows of one statement share a fault.
    firsts = {(statement, each.subject): (statement, each) for statement, each in reversed(found)}
    yield from in_every_rendering(binder.facts, firsts.values())
    if binder.dialect.family is Family.TSQL:
        yield from (each for store in stores(binder) if not store.write for each in _cut(script, store))


def _declared(write: Write) -> Table | None:
    """Return the table that a write fills, if its DDL declares all that the server holds it to."""
    table = write.binder.table(write.table, write.clause.statement) if write.clause.fills else None
    return table if table and table.kind == "table" and not (table.source or table.incomplete) else None


def _finding(write: Write, table: Table, place: Location, words: tuple[str, str, str]) -> Finding:
    binder, (message, subject, advice) = write.binder, words
    guesses = binder.guesses(written, table) if (written := binder.facts.target_of(write.clause)) else ()
    doubts = (*table.doubts, *guesses, *[_DIALECT] * binder.facts.is_dialect_in_doubt)
    doubts += (_LIFTED,) * binder.facts.hints.lifts_checks
    related = (Related(table.location, f"{table.name} is defined"),)
    return Finding(place, message, f"{table.name.key}: {subject}".lower(), advice, related=related, doubts=doubts)


def _left_out(write: Write, table: Table) -> Iterator[Finding]:
    for fill in (each for each in write.clause.fills if each.columns and not each.assigns):
        listed = {*(each.name.lower() for each in fill.columns), *fill.fixed, *fill.last}
        # A name that is wrong is most likely meant for the column that is missing.
        if listed <= table.columns.keys() and _minds_nulls(write, table, fill):
            unlisted = (each for key, each in table.columns.items() if key not in listed and key not in table.doubtful)
            missing = [each.name for each in unlisted if not each.default and _needs_a_value(write, table, each)]
            if missing and not may_be_rewritten(write, "insert"):
                names, advice = ", ".join(missing), "give each a value, or a default in the table"
                message = f"INSERT leaves out {names} of {table.name}: NOT NULL, with no default"
                yield _finding(write, table, write.location, (message, f"without {names}", advice))


def _named_twice(write: Write, table: Table | None) -> Iterator[Finding]:
    """MySQL takes the last of two assignments. PostgreSQL may name a column once for each of its elements or fields."""
    binder, family = write.binder, write.binder.dialect.family
    for fill in write.clause.fills if family in _NAMES_ONCE and not is_definition(write.clause) else ():
        # One list holds the assignments of all of a MERGE's WHEN clauses.
        if fill.assigns and write.operation == "merge":
            continue
        firsts = {each.name: each for each in reversed(fill.columns) if not (each.unknown or each.qualifier)}
        for again in (each for each in fill.columns if firsts.get(each.name, each) != each):
            column = table.columns.get(again.name.lower()) if table else None
            kind = column_type(binder, column).type.kind if column else TypeKind.UNKNOWN
            if not (kind in _HAVE_PARTS if family is Family.POSTGRES else fill.assigns and family is Family.MYSQL):
                place, message = binder.locate(again.start, again.end), f"{again.name} is given a value twice"
                subject = f"{write.table.key}: {again.name} twice".lower()
                doubts = (_DIALECT,) * binder.facts.is_dialect_in_doubt
                yield Finding(place, message, subject, "name it once, or correct the name", doubts=doubts)


def _minds_nulls(write: Write, table: Table, fill: Fill) -> bool:
    return not (fill.is_lenient or table.hides_keys or write.binder.dialect.family in _NO_NULLS)


def _needs_a_value(write: Write, table: Table, column: ddl.ColumnDefinition) -> bool:
    """A type that the project makes, or that is not known, may bring a default."""
    family = write.binder.dialect.family
    if column.nullable is not False or column.generation or column.type in _SELF_FILLED.get(family, ()):
        return False
    is_row_id = family is Family.SQLITE and column.type == "integer" and table.primary_key == (column.name,)
    is_built_in = family is Family.SQLITE or system_of(write.binder.dialect.name).parse(column.type).is_known
    return not is_row_id and (is_built_in or column_type(write.binder, column).type.kind is TypeKind.ENUM)


def _conflict(write: Write, table: Table) -> Iterator[Finding]:
    target = write.clause.conflict
    wanted = frozenset(each.name.lower() for each in target)
    if not target or table.hides_keys or table.parents or table.like or not wanted <= table.columns.keys():
        return
    keys = [each for each in table.constraints if each.is_unique or each.is_key]
    is_unsure = any(not each.columns or ("" in each.columns and each.uses == wanted) for each in keys)
    if not is_unsure and not any(each.column_set == wanted and not each.condition for each in keys):
        names = ", ".join(each.name for each in target)
        is_partial = any(each.column_set == wanted for each in keys)
        advice = "repeat the WHERE of the partial index" if is_partial else "name a key's columns, or make these UNIQUE"
        words = f"ON CONFLICT names ({names}), which is no key of {table.name}", f"conflict on {names}", advice
        yield _finding(write, table, write.binder.locate(target[0].start, target[-1].end), words)


def _stored(write: Write, table: Table, store: Store) -> Iterator[Finding]:
    (target, value, query, expression, _, fill, key), family = store, write.binder.dialect.family
    if not (fill and (column := table.columns.get(key))) or key in table.doubtful:
        return
    catalogue = write.binder.catalogue
    name, is_null = f"{table.name}.{column.name}", bool(value.term and value.term.name == "null")
    if fill.is_lenient or (value.is_null and not is_null):
        return
    is_version = family is Family.TSQL and target.type.name == "rowversion" and not is_null
    if is_version or (column.generation in ("computed", "always") and not (is_null and family is Family.MYSQL)):
        kind = "an identity" if column.generation == "always" else "a computed"
        words = f"{name} is {kind} column, and is given a value", f"generated {column.name}", "leave it out"
        if column.generation == "always" and not fill.assigns and catalogue.index.is_loosened(table.name.name):
            return
    elif is_null and _minds_nulls(write, table, fill) and _needs_a_value(write, table, column):
        # Oracle's DEFAULT ON NULL and SQLite's ON CONFLICT REPLACE put the default in its place.
        if column.default and family in (Family.ORACLE, Family.SQLITE):
            return
        words = f"{name} is NOT NULL, and is given NULL", f"null in {column.name}", "give it a value, or allow NULL"
    elif expression and _minds_size(family, target.type) and (excess := _excess(expression, target.type)):
        words = f"{excess} does not fit {name} ({target.type})", f"too large for {column.name}", "widen the column"
    else:
        return
    if not may_be_rewritten(write, "update" if fill.assigns else "insert"):
        yield _finding(write, table, location_of(write.binder, query, expression), words)


def _minds_size(family: Family, target: SqlType) -> bool:
    return family not in _NO_SIZES and (family is not Family.DUCKDB or target.kind is not TypeKind.TEXT)


def _excess(expression: Expression, target: SqlType) -> str:
    """Describe a literal that is too large for a type. Servers drop a string's last spaces to make it fit."""
    is_negative = expression.is_operator("-") and expression.term.size == 2
    term = expression.operands[0].term if is_negative else expression.term
    if term.kind != TermKind.LITERAL:
        return ""
    if term.name != "number":
        length = term.length - (len(term.text) - len(term.text.rstrip(" ")))
        is_long = target.kind is TypeKind.TEXT and length > (target.length or length) and is_plain_text(term)
        return f"a string of {length} characters" * is_long
    if not (found := re.fullmatch(r"0*(\d{1,40})(?:\.\d*)?", term.text)):
        return ""
    whole = int(found[1]) * (-1 if is_negative else 1)
    if target.bounds:
        return "a number" * (not target.bounds[0] <= whole <= target.bounds[1])
    return "a number" * bool(target.precision and abs(whole) >= 10 ** (target.precision - (target.scale or 0)))


def _cut(script: Script, store: Store) -> Iterator[Finding]:
    target, expression = store.target, store.expression
    if expression and store.value.is_string and (excess := _excess(expression, target.type)):
        message = f"{excess} is cut to fit {target.variable} ({target.type})"
        place = location_of(script.binder, store.query, expression)
        yield Finding(place, message, f"cut for {target.variable}", "declare it longer", "warning")
