"""The part of the lineage step that crosses variables, cursors, parameters and what routines return."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator

from sqlguard.binding.binder import Binder
from sqlguard.catalogue.places import is_same
from sqlguard.lineage.fills import at_position
from sqlguard.lineage.nodes import Assigned, Certainty, Edge, Hop, Label, OfQuery, OfVariable, Wanted
from sqlguard.lineage.outputs import applied, of_call, of_read, of_reference, of_value, to_result, weakened
from sqlguard.model.expressions import STAR, ColumnRef, call_part
from sqlguard.model.queries import NO_QUERY
from sqlguard.model.routines import RESULT, SCRIPT, Argument, Call, Parameter, Routine

_TRIGGER_ROWS = ("new", "old")


def of_variable(node: OfVariable) -> list[Edge]:
    """Return the edges to each assignment since the last that must have run, or else to the routine's arguments."""
    binder, name, offset = node.binder, node.name, node.offset
    assignments, routine = binder.facts.assignments, binder.facts.routines[node.routine]
    own = binder.memo.keep(_assignments, binder).get((node.routine, name), [])
    count = bisect_right(own, offset, key=lambda each: assignments[each[0]].end)
    edges, since = [], -1
    for at in range(count - 1, -1, -1):
        edges.append(_to_assignment(node, *own[at]))
        if offset < assignments[own[at][0]].until:
            since = assignments[own[at][0]].end
            break
    if since < routine.first_loop < offset:
        edges += weakened([_to_assignment(node, *each) for each in own[count:]], certainty=Certainty.ASSUMED)
    edges += _passed_back(node, since)
    if since < 0 and name != RESULT:
        edges += _passed_in(node, routine)
    return edges


def _assignments(binder: Binder) -> dict[tuple[int, str], list[tuple[int, int]]]:
    """Return, for each routine's variable, the index of each assignment and the variable's position in it."""
    found = defaultdict(list)
    for index, assignment in enumerate(binder.facts.assignments):
        for position, name in enumerate(assignment.variables):
            found[assignment.routine, name].append((index, position))
    return found


def _to_assignment(node: OfVariable, index: int, position: int) -> Edge:
    assignment = node.binder.facts.assignments[index]
    hop = Hop("variable", node.binder.locate(assignment.start, assignment.start + 1), node.name)
    return Edge(Assigned(node.binder, node.wanted, index, position), hop=None if node.name == RESULT else hop)


def of_assignment(node: Assigned) -> list[Edge]:
    binder, wanted = node.binder, node.wanted
    assignment = binder.facts.assignments[node.assignment]
    value = assignment.value
    if assignment.query != NO_QUERY:
        return of_value(binder, assignment.query, value, wanted)
    if len(assignment.variables) > 1:
        wanted = wanted.to(node.position)
    # Only a query, a cursor or a record alone has columns to choose from.
    is_row = not value.calls and (not value.variables or (len(value.variables) == 1 and not value.subqueries))
    if not is_row and not value.subqueries:
        wanted = wanted.to(STAR)
    edges, functions = [], value.functions_by_part()
    for query in value.subqueries:
        if isinstance(wanted.column, int):
            edges += at_position(binder, query, wanted.column, (), wanted)
        else:
            edges.append(Edge(OfQuery(binder, wanted, query)))
    for name in value.variables:
        held = _of_variables(
            binder, assignment.routine, (name,), assignment.start, wanted if is_row else wanted.to(STAR)
        )
        edges += applied(functions.get(name), held)
    for call in value.calls:
        edges += applied(functions.get(call_part(call)), of_call(binder, call, wanted.to(STAR)))
    return weakened(edges, Label.COMPUTED)


def _of_variables(binder: Binder, routine: int, names: tuple[str, ...], offset: int, wanted: Wanted) -> list[Edge]:
    split = (name.partition(".") for name in names)
    return [
        Edge(OfVariable(binder, wanted.to(STAR, field) if field else wanted, routine, name, offset))
        for name, _, field in split
    ]


def _passed_back(node: OfVariable, since: int) -> list[Edge]:
    """Return the edges from a variable to the OUT parameters that it is given for."""
    binder, edges = node.binder, []
    for call, argument in binder.memo.keep(_arguments, binder).get((node.routine, node.name), ()):
        for defined in binder.catalogue.routines(call.name) if since <= call.start < node.offset else ():
            for parameter, given in matched(defined.routine, call):
                if given is argument and parameter.mode in ("out", "inout"):
                    edges.append(to_result(binder, defined, parameter.name.lower(), node.wanted))
                    edges += _of_arguments(binder, call, node.wanted)
    return edges


def _of_arguments(binder: Binder, call: Call, wanted: Wanted) -> list[Edge]:
    """Return the edges to a call's arguments, since what goes into a routine may come out of it."""
    edges = [edge for each in call.arguments or () for edge in _of_argument(binder, call, each, wanted.to(STAR))]
    return weakened(edges, Label.COMPUTED, Certainty.ASSUMED)


def _arguments(binder: Binder) -> dict[tuple[int, str], list[tuple[Call, Argument]]]:
    found = defaultdict(list)
    for call in binder.facts.calls:
        for argument in call.arguments or () if call.style == "procedure" else ():
            if argument.variables:
                found[call.routine, argument.variables[0]].append((call, argument))
    return found


def matched(routine: Routine, call: Call) -> Iterator[tuple[Parameter, Argument]]:
    """Yield each argument that fits a parameter, by name or by position."""
    parameters = routine.parameters or ()
    by_name = {each.name.lower(): each for each in parameters}
    in_order = [each for each in parameters if each.mode != "out" or routine.kind != "function"]
    for position, argument in enumerate(call.arguments or ()):
        if argument.name and argument.name.lower() in by_name:
            yield by_name[argument.name.lower()], argument
        elif not argument.name and in_order and (position < len(in_order) or in_order[-1].mode == "variadic"):
            yield in_order[min(position, len(in_order) - 1)], argument


def _passed_in(node: OfVariable, routine: Routine) -> list[Edge]:
    """Return the edges from a parameter to every call's argument, and from NEW or OLD to the table that a trigger is
    on.
    """
    binder, wanted, name = node.binder, node.wanted, node.name
    if routine.table and name in _TRIGGER_ROWS:
        return _of_trigger_row(binder, node.routine, wanted)
    parameters = routine.parameters or ()
    parameter = next((each for at, each in enumerate(parameters, 1) if name in (each.name.lower(), f"${at}")), None)
    if node.routine == SCRIPT or not (name in _TRIGGER_ROWS or (parameter and not wanted.in_call)):
        return []
    edges = []
    for caller in map(binder.at, binder.catalogue.index.callers(routine.name)):
        for call in caller.memo.keep(_calls, caller).get(routine.name.name.lower(), ()):
            if not is_same(call.name, routine.name):
                continue
            if call.style == "fires" and not parameter:
                edges += _of_trigger_row(caller, call.routine, wanted)
            for each, argument in matched(routine, call):
                if each is parameter:
                    hop = Hop("variable", caller.locate(argument.start, argument.end), f"{routine.name} as {name}")
                    edges += [edge._replace(hop=hop) for edge in _of_argument(caller, call, argument, wanted)]
    return weakened(edges, Label.COMPUTED)


def _calls(binder: Binder) -> dict[str, list[Call]]:
    found = defaultdict(list)
    for call in binder.facts.calls:
        found[call.name.name.lower()].append(call)
    return found


def _of_trigger_row(binder: Binder, number: int, wanted: Wanted) -> list[Edge]:
    trigger = binder.facts.routines[number]
    if not trigger.table:
        return []
    table = binder.place(trigger.table)
    hop = Hop("read", binder.locate(trigger.start, trigger.end), str(table))
    column = wanted.to(wanted.field) if wanted.field else wanted.to(STAR)
    return of_read(binder, binder.file.statements_of(number).start or len(binder.facts.statements), table, column, hop)


def _of_argument(binder: Binder, call: Call, argument: Argument, wanted: Wanted) -> list[Edge]:
    named = binder.memo.keep(_references_in_order, binder)
    first, stop = (bisect_left(named, edge, key=lambda each: each[1].start) for edge in (argument.start, argument.end))
    edges = [edge for index, reference in named[first:stop] for edge in of_reference(binder, index, reference, wanted)]
    return edges + _of_variables(binder, call.routine, argument.variables, call.start, wanted)


def _references_in_order(binder: Binder) -> list[tuple[int, ColumnRef]]:
    """Return the names in select lists and FROM clauses, in file order."""
    named = [
        (index, reference)
        for index in range(len(binder.queries))
        for reference, site in binder.references(index).items()
        if site.clause in ("select", "from")
    ]
    return sorted(named, key=lambda each: each[1].start)
