"""Match each call with the project's routines that it may mean."""

from collections import defaultdict
from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from sqlguard.binding.binder import Binder
from sqlguard.catalogue.catalogue import Defined
from sqlguard.catalogue.files import SqlFile
from sqlguard.catalogue.places import DEFAULT_SCHEMAS, same_table
from sqlguard.model.built_ins import is_built_in
from sqlguard.model.dialects import DIALECTS
from sqlguard.model.findings import Doubt, Location
from sqlguard.model.routines import SCRIPT, Argument, Call, Parameter


class Signature(NamedTuple):
    """A routine as its callers see it."""

    name: str
    location: Location
    parameters: tuple[Parameter, ...]


class RoutineCall(NamedTuple):
    """`renderings` has the arguments of each way in which a template or dynamic SQL spells the call."""

    location: Location
    renderings: tuple[tuple[Argument, ...], ...]
    signatures: tuple[Signature, ...]
    doubts: tuple[Doubt, ...] = ()


def routine_calls(binder: Binder) -> Iterator[RoutineCall]:
    """Those whose arguments, and the parameters of every routine that they may mean, can all be seen."""
    by_place: dict[tuple[int, str], list[Call]] = defaultdict(list)
    for call in binder.facts.calls:
        if call.style != "fires" and not call.name.unknown_name and binder.catalogue.index.definers(call.name):
            by_place[call.start, call.name.key].append(call)
    for calls in by_place.values():
        call = calls[0]
        meant = _candidates(binder, call)
        renderings = tuple(each.arguments for each in calls if each.arguments is not None)
        is_seen = len(renderings) == len(calls) and all(each.routine.parameters is not None for each in meant)
        if (
            is_seen
            and any(_is_for_this_server(binder, each) for each in meant)
            and not _may_be_another(binder, call, meant)
        ):
            current = _current(binder, meant)
            signatures = tuple(_signature(call, each) for each in current)
            yield RoutineCall(binder.locate(call.start, call.end), renderings, signatures, _doubts(binder, current))


def _doubts(binder: Binder, versions: list[Defined]) -> tuple[Doubt, ...]:
    file = binder.file
    if file.runs_once and all(each.file.source != file.source for each in versions):
        return (Doubt("names", "a migration calls the routine of its own day, and this is today's", at_most="note"),)
    doubts = [each.doubts_for(file) for each in versions]
    return tuple(doubts[0]) if all(doubts) else ()


def meant_by(binder: Binder, call: Call) -> list[Defined]:
    """The project's routines that a call may run. Of several overloads, those that take as many arguments."""
    if call.name.unknown_name or not binder.catalogue.index.definers(call.name):
        return []
    meant = _candidates(binder, call)
    if call.style == "fires" or len(meant) < 2:
        return meant
    return [each for each in _current(binder, meant) if _may_take(call, each)] or meant


def _may_take(call: Call, defined: Defined) -> bool:
    if call.arguments is None or defined.routine.parameters is None:
        return True
    parameters = _signature(call, defined).parameters
    most = len(call.arguments) if any(each.mode == "variadic" for each in parameters) else len(parameters)
    return sum(not each.has_default for each in parameters) <= len(call.arguments) <= most


def _candidates(binder: Binder, call: Call) -> list[Defined]:
    """Inside a database project, its own routine is the one that is meant."""
    found = [each for each in binder.catalogue.routines(call.name) if _may_mean(binder, call, each)]
    return [each for each in found if each.file.is_in_project and each.file.source == binder.file.source] or found


def _may_mean(binder: Binder, call: Call, defined: Defined) -> bool:
    routine, routines = defined.routine, binder.facts.routines
    # A function's name may be that of a procedure, or of an array.
    if (routine.kind == "procedure") != (call.style == "procedure") and binder.dialect.bare_variables:
        return False
    if routine.parent != SCRIPT and call.is_bare:
        package = routines[routines[call.routine].parent or call.routine]
        return package.kind == "package" and package.name.name.lower() == routine.name.schema.lower()
    return same_table(
        replace(call.name, schema="") if call.is_bare and not routine.name.schema else call.name, routine.name
    )


def _is_for_this_server(binder: Binder, defined: Defined) -> bool:
    """A project may keep a version of each routine for several."""
    sides = binder.facts, defined.file.facts
    return len({each.dialect for each in sides if not each.is_dialect_in_doubt} - {"ansi"}) < 2


def _may_be_another(binder: Binder, call: Call, meant: list[Defined]) -> bool:
    """A bare name may be a function of the server's, which the project's overloads or has in some other schema."""
    if call.style != "function" or not call.is_bare:
        return False
    searched = {*DEFAULT_SCHEMAS, *map(str.lower, (call.name.schema, *call.name.search_path))}
    is_in_reach = any(each.routine.parent or each.routine.name.schema.lower() in searched for each in meant)
    return not is_in_reach or is_built_in(call.name.name.lower()) or (binder.dialect.has_overloads and _wrap(meant))


def _wrap(overloads: list[Defined]) -> bool:
    """Whether one passes more arguments to its own name than any of them takes, and so wraps an extension's."""
    most = max(len(each.routine.parameters or ()) for each in overloads)
    return any(each.file.memo.keep(_own_calls, each.file).get(each.number, 0) > most for each in overloads)


def _own_calls(file: SqlFile) -> dict[int, int]:
    """The most arguments that each routine gives to a call of its own name."""
    found: dict[int, int] = defaultdict(int)
    for call in file.facts.calls:
        if call.name.name.lower() == file.facts.routines[call.routine].name.name.lower():
            found[call.routine] = max(found[call.routine], len(call.arguments or ()))
    return found


def _current(binder: Binder, versions: list[Defined]) -> list[Defined]:
    """Where there are no overloads, a later version takes the place of an earlier one."""
    if binder.dialect.has_overloads or binder.file.runs_once:
        return versions
    # A script may make an empty routine, so that it can then always ALTER it.
    filled = {each.file.path for each in versions if each.routine.parameters and each.file is not binder.file}
    versions = [each for each in versions if each.routine.parameters or each.file.path not in filled]
    steps = sorted((each.file for each in versions if each.file.is_step), key=attrgetter("place_in_series"))
    last = {file.source: file for file in steps}
    return [each for each in versions if last.get(each.file.source, each.file) is each.file]


def _signature(call: Call, defined: Defined) -> Signature:
    routine, parameters = defined.routine, defined.routine.parameters or ()
    dialect = DIALECTS[defined.file.facts.dialect]
    if not dialect.inline_routines:
        # PostgreSQL passes no OUT parameter to a function, and before version 14 none to a procedure.
        passed = (each for each in parameters if each.mode != "out" or routine.kind == "procedure")
        parameters = tuple(replace(each, has_default=True) if each.mode == "out" else each for each in passed)
    if dialect.spells_out_defaults and call.style == "function":
        parameters = tuple(replace(each, has_default=False) for each in parameters)
    return Signature(str(routine.name), defined.location, parameters)
