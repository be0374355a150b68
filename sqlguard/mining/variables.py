"""Join what the reader found of variables and RETURN to the queries that the miner found."""

from bisect import bisect_left

from msgspec.structs import replace

from sqlguard.mining.mined import Mined
from sqlguard.model.expressions import Form, Value
from sqlguard.model.facts import Fill
from sqlguard.model.queries import NO_QUERY
from sqlguard.model.routines import RESULT, SCRIPT, Assignment
from sqlguard.reading.procedures import Procedures


def linked_assignments(mined: Mined, procedures: Procedures) -> tuple[Assignment, ...]:
    """Every assignment that can bear on where a value comes from. A routine's result sets count as its RESULT."""
    statements = mined.statements
    results = sorted(
        (each.start if each.runs_at < 0 else each.runs_at, number)
        for number, each in enumerate(statements)
        if each.result != NO_QUERY
    )
    taken: set[int] = set()
    assignments = list(mined.assignments)
    for each in procedures.assignments:
        inside = [
            number for _, number in results[bisect_left(results, (each.start,)) : bisect_left(results, (each.end,))]
        ]
        taken.update(inside)
        subqueries = tuple(statements[number].result for number in inside)
        assignments.append(replace(each, value=replace(each.value, subqueries=subqueries)) if inside else each)
    for statement in (statements[number] for number in mined.returning if number not in taken):
        if (at := mined.executed.get(statement.runs_at)) is not None:
            write = mined.writes[at]
            mined.writes[at] = replace(write, fills=(*write.fills, Fill(statement.result, write.columns)))
        elif statement.routine != SCRIPT:
            value = Value(Form.COMPUTED, subqueries=(statement.result,))
            assignments.append(Assignment((RESULT,), statement.start, statement.end, statement.routine, value, until=0))
    return _relevant(_settled(sorted(assignments, key=lambda each: each.end), procedures))


def _settled(assignments: list[Assignment], procedures: Procedures) -> list[Assignment]:
    """Give each assignment the end of its block."""
    if not assignments:
        return []
    settled = _guarded(assignments, procedures.guards)
    events = [*((at, 1, nesting) for at, nesting in procedures.blocks.items())]
    events += [(each.end - 1, 2, index) for index, each in enumerate(settled)]
    blocks: list[list[int]] = [[]]
    for offset, kind, number in sorted(events):
        if kind == 2:
            blocks[-1].append(number)
            continue
        if number <= 0:
            for index in blocks.pop():
                settled[index] = replace(settled[index], until=min(offset, settled[index].until))
        if number >= 0 or not blocks:
            blocks.append([])
    return settled


def _guarded(assignments: list[Assignment], guards: dict[int, bool]) -> list[Assignment]:
    """An assignment replaces nothing if it sets a field, or may be the one statement after an IF with no BEGIN."""
    marks, settled, previous = sorted(guards), [], -1
    for each in assignments:
        mark = bisect_left(marks, each.start) - 1
        is_guarded = mark >= 0 and guards[marks[mark]] and (marks[mark] > previous or each.start == previous)
        if is_guarded or any(name.endswith(".") for name in each.variables):
            each = replace(each, variables=tuple(name.rstrip(".") for name in each.variables), until=0)
        settled.append(each)
        previous = each.start
    return settled


def _relevant(assignments: list[Assignment]) -> tuple[Assignment, ...]:
    """Outside routines and queries, a constant matters only where it replaces what may come from a table."""
    carriers = {
        name
        for each in assignments
        if each.value.columns or each.value.subqueries or each.value.variables or each.value.calls
        for name in each.variables
    }
    return tuple(
        each
        for each in assignments
        if each.routine != SCRIPT or each.query != NO_QUERY or not carriers.isdisjoint(each.variables)
    )
