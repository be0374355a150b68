"""Find the rows that a record may hold: a trigger's NEW and OLD, a loop's variable, a %ROWTYPE."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from operator import attrgetter

from sqlguard.binding.binder import Binder
from sqlguard.binding.descriptions import Owner, owner_of_table
from sqlguard.binding.uses import target_definition
from sqlguard.catalogue.columns import UNKNOWN_COLUMNS
from sqlguard.catalogue.places import is_same
from sqlguard.model.dialects import Family, word_set
from sqlguard.model.findings import Doubt, Related
from sqlguard.model.names import TableName
from sqlguard.model.routines import TRIGGER_ROWS, Assignment, Call, Declaration

_UNKNOWN = Owner("", UNKNOWN_COLUMNS, None)
# By these, one function serves tables with different columns.
_TELLS_TABLES_APART = word_set("tg_table_name tg_table_schema tg_relname tg_relid tg_name tg_argv undefined_column")
_FOR_ANOTHER_TABLE = Doubt("runs", "this branch of the function may be for another table", at_most="note")


def rows_held(binder: Binder, routine: int, record: str, offset: int) -> list[Owner]:
    """Return every kind of row that a variable, named in lower case, may hold at a place. Empty if none is known."""
    declared = binder.memo.keep(_declarations, binder).get((routine, record), [])
    assigned = binder.memo.keep(_assignments, binder).get((routine, record), [])
    if record in TRIGGER_ROWS and not declared:
        return binder.memo.ask([], _trigger_rows, binder, routine)
    typed = [each for each in declared if each.type.name.lower() != "record"]
    rows = [row for each in typed for row in _of_type(binder, routine, each)]
    if len(typed) < len(declared) and (routine, record) in binder.memo.keep(_arguments, binder):
        rows.append(_UNKNOWN)
    if loops := [each for each in assigned if each.end <= offset < each.loop_end]:
        assigned = [each for each in assigned if loops[-1].start <= each.start < loops[-1].loop_end]
    elif len(typed) == len(declared):
        return rows
    # An assignment to one field leaves the record's shape as it is.
    return rows + [row for each in assigned if each.until for row in _assigned_rows(binder, each, record)]


def _declarations(binder: Binder) -> dict[tuple[int, str], list[Declaration]]:
    found = defaultdict(list)
    for number, routine in enumerate(binder.facts.routines):
        for each in routine.declarations:
            found[number, each.name].append(each)
    return found


def _assignments(binder: Binder) -> dict[tuple[int, str], list[Assignment]]:
    found = defaultdict(list)
    for each in binder.facts.assignments:
        for name in each.variables:
            found[each.routine, name].append(each)
    return found


def _arguments(binder: Binder) -> set[tuple[int, str]]:
    """Return the variables that are given to a procedure, which may put another kind of row in them."""
    calls = (call for call in binder.facts.calls if call.style == "procedure")
    return {(call.routine, name) for call in calls for each in call.arguments or () for name in each.variables}


def _firings(binder: Binder) -> dict[str, list[Call]]:
    found = defaultdict(list)
    for call in (call for call in binder.facts.calls if call.style == "fires"):
        found[call.name.name.lower()].append(call)
    return found


def _trigger_rows(binder: Binder, number: int) -> list[Owner]:
    routine = binder.facts.routines[number]
    if routine.table:
        return list(_of_table(binder, binder, routine.table, routine.start))
    rows = [
        row
        for caller in map(binder.at, binder.catalogue.index.callers(routine.name))
        for call in caller.memo.keep(_firings, caller).get(routine.name.name.lower(), ())
        if is_same(call.name, routine.name)
        for row in _of_table(binder, caller, caller.facts.routines[call.routine].table, routine.start)
    ]
    doubts = [] if _TELLS_TABLES_APART.isdisjoint(routine.variables) else [_FOR_ANOTHER_TABLE]
    return [row._replace(columns=row.columns.doubted(doubts)) for row in rows]


def _of_table(binder: Binder, namer: Binder, written: TableName | None, offset: int) -> Iterator[Owner]:
    """Yield a table that `namer` names as it is at a place, and as it is later on, when the code may run."""
    if not written:
        yield _UNKNOWN
        return
    name, statements = namer.place(written), binder.facts.statements
    moments = bisect_left(statements, offset, key=attrgetter("start")), len(statements)
    tables = [target_definition(binder, name, each) for each in moments]
    tables.append(binder.catalogue.as_migrated(name, binder.path))
    for table in dict.fromkeys(filter(None, tables)):
        owner = owner_of_table(name, table)
        yield owner._replace(columns=owner.columns.doubted(namer.guesses(written, table)))
    if not any(tables):
        yield _UNKNOWN


def _of_type(binder: Binder, routine: int, declared: Declaration) -> Iterator[Owner]:
    """In PostgreSQL, a table's name is also the type of its rows."""
    if declared.is_row_type and (rows := list(_of_cursor(binder, routine, declared.type.name.lower()))):
        return iter(rows)
    is_table = declared.is_row_type or binder.dialect.family is Family.POSTGRES
    return _of_table(binder, binder, declared.type if is_table else None, declared.start)


def _assigned_rows(binder: Binder, assignment: Assignment, record: str) -> list[Owner]:
    value = assignment.value
    if len(assignment.variables) > 1 or not (assignment.loop_end or assignment.is_into):
        return [_UNKNOWN]
    cursors = [each.name.lower() for each in value.calls[:1]] or value.variables
    if value.subqueries or len(cursors) != 1:
        return [_of_query(binder, assignment, record)]
    return list(_of_cursor(binder, assignment.routine, cursors[0])) or [_UNKNOWN]


def _of_cursor(binder: Binder, routine: int, name: str) -> Iterator[Owner]:
    assignments = binder.memo.keep(_assignments, binder)
    package = binder.facts.routines[routine].parent
    opened = assignments.get((routine, name)) or (assignments.get((package, name), []) if package else [])
    return (_UNKNOWN if each.is_into else _of_query(binder, each, name) for each in opened)


def _of_query(binder: Binder, assignment: Assignment, name: str) -> Owner:
    value = assignment.value
    if len(value.subqueries) != 1 or value.variables or value.calls:
        return _UNKNOWN
    query = binder.queries[value.subqueries[0]]
    if binder.facts.statements[query.statement].is_fragment:
        return _UNKNOWN
    place = Related(binder.locate(query.start, query.start + 1), f"{name} gets its columns")
    return Owner(name, binder.heading(value.subqueries[0]).columns, place)
