"""The ways in which rows leave a script other than by a write: a routine's results, and unloads."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import Literal, NamedTuple

from sqlguard.analyses.call_graph import Invocation, invocations
from sqlguard.binding.binder import Binder
from sqlguard.catalogue.catalogue import Defined
from sqlguard.lineage.nodes import Assigned, Edge, Hop, OfQuery, Wanted
from sqlguard.lineage.outputs import of_read, of_returned, to_result
from sqlguard.model.expressions import STAR
from sqlguard.model.facts import Unload
from sqlguard.model.findings import Location
from sqlguard.model.names import TableName
from sqlguard.model.queries import NO_QUERY
from sqlguard.model.routines import CALLABLE, RESULT
from sqlguard.pipeline.walks import post_order

# What a caller passes in, it already has.
_OWN = Wanted(in_call=True)


class Outlet(NamedTuple):
    """`name` is the routine's or the stage's, and None for a file."""

    kind: Literal["result", "unload"]
    name: TableName | None
    location: Location
    binder: Binder
    edges: list[Edge]


def outlets(binder: Binder) -> Iterator[Outlet]:
    for number, statement in enumerate(binder.facts.statements):
        if unload := statement.unload:
            at, stage = binder.locate(unload.start, unload.end), unload.stage
            yield Outlet("unload", stage and binder.file.place(stage), at, binder, _unloaded(binder, number, unload))
    routines = binder.facts.routines
    for number, start, end, edges in _results(binder):
        if routines[number].kind in CALLABLE and edges:
            yield Outlet("result", binder.file.place(routines[number].name), binder.locate(start, end), binder, edges)


def _unloaded(binder: Binder, statement: int, unload: Unload) -> list[Edge]:
    if unload.query != NO_QUERY:
        return [Edge(OfQuery(binder, Wanted(), unload.query))]
    if not (relation := unload.table) or not relation.table:
        return []
    table = binder.place(relation.table)
    hop = Hop("read", (binder, relation.start, relation.end), table)
    return [edge for each in unload.columns or (STAR,) for edge in of_read(binder, statement, table, Wanted(each), hop)]


def _results(binder: Binder) -> Iterator[tuple[int, int, int, list[Edge]]]:
    """Each result set and RETURN; what a routine declares that it hands back; and the result sets of what it runs."""
    for index, each in enumerate(binder.facts.assignments):
        if each.variables == (RESULT,):
            yield each.routine, each.start, each.end, [Edge(Assigned(binder, _OWN, index, 0))]
    for number, routine in enumerate(binder.facts.routines):
        own = Defined(binder.file, number)
        passed = [each.name for each in routine.parameters or () if each.mode in ("out", "inout")]
        edges = [to_result(binder, own, name.lower(), _OWN) for name in dict.fromkeys((*passed, *routine.columns))]
        if routine.returns and routine.returns.temporary:
            edges = of_returned(binder, own, _OWN)
        yield number, routine.start, routine.end, edges
    for call in _passing_on(binder):
        if call.caller:
            run = post_order([call.target], lambda each: _run_by(binder, each))
            yield call.caller, call.start, call.end, [to_result(binder, each, RESULT, _OWN) for each in run]


def _run_by(binder: Binder, routine: Defined) -> list[Defined]:
    inner = binder.of(routine.file)
    return inner.memo.ask({}, _targets_by_caller, inner).get(routine.number, [])


def _targets_by_caller(binder: Binder) -> dict[int, list[Defined]]:
    found: dict[int, list[Defined]] = {}
    for call in _passing_on(binder):
        found.setdefault(call.caller, []).append(call.target)
    return found


def _passing_on(binder: Binder) -> Iterator[Invocation]:
    """In T-SQL and MySQL a called procedure's result sets go to the client, unless an INSERT takes them."""
    if binder.dialect.bare_variables and binder.dialect.client != "mysql":
        return
    # An `INSERT ... EXEC` has no query of its own, and its call is the next after it.
    starts = sorted(call.start for call in binder.facts.calls if call.style == "procedure")
    inserts = (each for each in binder.facts.writes if each.fills and each.query == NO_QUERY and each.table)
    taken = {start for each in inserts for at in [bisect_left(starts, each.end)] for start in starts[at : at + 1]}
    calls = (each for each in invocations(binder) if each.target.routine.kind == "procedure")
    yield from (each for each in calls if each.start not in taken)
