from collections import defaultdict
from collections.abc import Iterable, Iterator

from sqlguard.api import (
    Binder,
    Bound,
    ColumnRef,
    Doubt,
    Finding,
    Related,
    Script,
    Transaction,
    Variable,
    Write,
    in_every_rendering,
    rule,
)

_FILLS = frozenset(("insert", "load", "create", "create-as", "replace", "rename", "swap", "drop"))


@rule("unfiltered-write", "warning", weighed=True)
def unfiltered_write(script: Script) -> Iterator[Finding]:
    """An UPDATE or DELETE changes every row of a stored table.

    It has no WHERE, or only `WHERE 1 = 1`, and no join or limit narrows it.

    These are left alone: temp tables; a table that the script creates, fills or drops; a column that it adds or
    alters; TRUNCATE; and `WHERE TRUE` in BigQuery, which has no other way to say so. In an application's code,
    an UPDATE with a parameter is flagged even if the same file fills the table.

    An UPDATE that gives every row one variable's value is a warning if the table may have a key. Any other write
    is a note where every row seems to be meant:

    - an UPDATE works out each row's values from that row. `SET n = n + 1` stays a warning;
    - the script sets the same columns again, or rolls the write back;
    - a DELETE returns its rows, is in an application's code, or empties a table that the script alters;
    - it is in a migration, or in a routine that has no parameter to choose rows by;
    - the table's DDL gives it no key;
    - a DELETE empties a table that another script empties and fills again.

    ## Bad

    ```sql
    UPDATE ward SET beds = 0
    ```

    ## Good

    ```sql
    UPDATE ward SET beds = 0 WHERE ward_id = 7
    ```
    """
    binder = script.binder
    if not any(clause.operation in ("update", "delete") for clause in binder.facts.writes):
        return
    done, tables = _Done(script.writes), {write.start: write.table for write in script.writes}
    # A script lists a write once, however many renderings have it.
    rendered = (
        Write(binder, each, tables[each.start], each.start) for each in binder.facts.writes if each.start in tables
    )
    found = ((each.clause.statement, each) for each in rendered if _reaches_every_stored_row(each))
    for write in in_every_rendering(binder.facts, found):
        has_variable = _has_variable(write)
        # An application's statements are run apart, so the rest of its file does not explain one.
        stands_alone = has_variable and _is_in_an_application(write)
        own = done.to(write)
        if (own & _FILLS and not stands_alone) or any(f"defines {name}" in own for name in write.clause.column_names):
            continue
        sign = done.sign_of_intent(write) if not stands_alone else ""
        sign = sign or ("" if has_variable else _sign_of_intent(script, write))
        sign = sign or ("the table has no key to choose rows by" if _has_no_key(write) else "")
        table, is_delete = script.project.table(write.table), write.operation == "delete"
        yield Finding(
            write.location,
            f"{'DELETE removes' if is_delete else 'UPDATE changes'} every row of {write.table}",
            f"{write.operation}: {write.table.key}",
            f"add a WHERE; if every row is meant, {'use TRUNCATE or ' * is_delete}say why in an ignore comment",
            related=(Related(table.location, f"{table.name} is defined"),) if table else (),
            doubts=(Doubt("fault", f"every row may be meant: {sign}", at_most="note"),) if sign else (),
        )


def _reaches_every_stored_row(write: Write) -> bool:
    binder, clause, name = write.binder, write.clause, write.table
    # Oracle's `UPDATE INDEXES` sets nothing, and its `plan_table` is a temp table.
    is_change = clause.operation == "delete" or (clause.operation == "update" and clause.columns)
    if not is_change or clause.query < 0 or name.temporary or name.unknown_name or name.name.lower() == "plan_table":
        return False
    is_explicit = binder.dialect.requires_where and binder.queries[clause.query].where
    if is_explicit or binder.facts.statements[clause.statement].incomplete or "every row" not in write.effects:
        return False
    # A view has its own WHERE.
    table = binder.table(name, clause.statement)
    return not table or table.kind != "view"


def _has_no_key(write: Write) -> bool:
    table = write.binder.table(write.table, write.clause.statement)
    return bool(table and not (table.unique_keys or table.hides_keys))


def _has_variable(write: Write) -> bool:
    """A variable holds the value for one row."""
    binder, index = write.binder, write.clause.query
    values = [output.value for output in binder.queries[index].outputs]
    bindings = (binder.bind(index, reference) for value in values for reference in value.columns)
    return any(value.variables for value in values) or any(isinstance(each, Variable) for each in bindings)


def _is_in_an_application(write: Write) -> bool:
    binder = write.binder
    return (
        binder.facts.statements[write.clause.statement].stored and binder.catalogue.index.summary(binder.path).is_host
    )


class _Done:
    """What a script does to each table."""

    def __init__(self, writes: list[Write]) -> None:
        self._done: dict[str, set[str]] = defaultdict(set)
        # Where each column is last set, by its table's name and its own.
        self._last_set: dict[tuple[str, str], int] = {}
        for write in writes:
            self.to(write).update(write.actions, write.effects if write.operation == "alter" else ())
            if "update" in write.actions:
                self._last_set |= {(write.table.name.lower(), each): write.start for each in write.clause.column_names}

    def to(self, write: Write) -> set[str]:
        return self._done[write.table.name.lower()]

    def sign_of_intent(self, write: Write) -> str:
        if write.operation == "delete":
            return "the script also alters the table" if "alter" in self.to(write) else ""
        set_last = (self._last_set[write.table.name.lower(), column] for column in write.clause.column_names)
        return "the script sets the same columns again" if all(start > write.start for start in set_last) else ""


def _sign_of_intent(script: Script, write: Write) -> str:
    binder, statement = script.binder, write.clause.statement
    if write.operation == "update" and _is_worked_out(write):
        return "it works out each row's values from that row"
    relations = (each for at in binder.file.queries_of(statement) for each in binder.queries[at].relations)
    if any(each.kind == "old" for each in relations):
        return "it returns the rows"
    after = (each for each in binder.facts.operations if isinstance(each, Transaction) and each.start > write.start)
    if not binder.file.is_stored(statement) and (end := next(after, None)) and end.action == "rollback":
        return "the script rolls it back"
    if script.is_migration:
        return "a migration brings all of a table's rows up to date"
    routine = binder.facts.routines[binder.facts.statements[statement].routine]
    if routine.kind in ("procedure", "function") and routine.parameters == ():
        return "its routine has no parameter to choose rows by"
    if write.operation == "update":
        return ""
    if _is_in_an_application(write):
        return "the application gives it no parameter to choose rows by"
    others = (script.project.script(path) for path in script.project.writers_of(write.table) if path != script.path)
    is_refilled = any(_refills(each, write) for each in others)
    return "another script empties the table and fills it again" if is_refilled else ""


def _refills(script: Script, write: Write) -> bool:
    own = [each for each in script.writes if each.table.may_be(write.table)]
    emptied = min(
        (each.start for each in own if each.operation in ("truncate", "delete") and each.empties), default=None
    )
    return emptied is not None and any("insert" in each.actions and each.start > emptied for each in own)


def _is_worked_out(write: Write) -> bool:
    """A backfill or a cleaning. `n = n + 1` is neither: it does harm each time that it runs."""
    binder, index = write.binder, write.clause.query
    inner = (at for at in binder.file.queries_of(write.clause.statement) if at > index)
    if any(_columns_of(binder, index, at, binder.references(at)) for at in inner):
        return True
    for output in binder.queries[index].outputs:
        own = _columns_of(binder, index, index, output.value.references)
        if own and not (output.value.expression.is_operator("+", "-", "*", "/") and own == {output.name.lower()}):
            return True
    return False


def _columns_of(binder: Binder, owner: int, query: int, references: Iterable[ColumnRef]) -> set[str]:
    """Those of a query's names that are columns of the `owner` query."""
    bindings = (binder.bind(query, reference) for reference in references)
    return {each.column.lower() for each in bindings if isinstance(each, Bound) and each.query == owner}
