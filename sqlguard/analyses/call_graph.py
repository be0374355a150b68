"""What each routine or script sets off: the routines that it calls, and the triggers that its writes fire."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

from sqlguard.analyses.calls import meant_by
from sqlguard.binding.binder import Binder
from sqlguard.catalogue.catalogue import Defined
from sqlguard.catalogue.files import SqlFile
from sqlguard.lineage.writes import Write, are_one, writes_of
from sqlguard.model.dialects import Family
from sqlguard.model.findings import Location, Related
from sqlguard.model.names import TableName
from sqlguard.model.routines import SCRIPT

# Marks the record that a routine leads to no wanted write.
_HARMLESS = "harmless"


class Invocation(NamedTuple):
    """A place where the routine at index `caller` sets off another: by a call, or by a `write` that fires it."""

    binder: Binder
    caller: int
    start: int
    end: int
    target: Defined
    write: Write | None = None

    @property
    def location(self) -> Location:
        return self.binder.locate(self.start, self.end)

    @property
    def name(self) -> TableName:
        return self.target.routine.name


class IndirectWrite(NamedTuple):
    """A write that some code sets off. `hops` are those after the `invocation`, and end at the write."""

    invocation: Invocation
    write: Write
    hops: tuple[Related, ...]


def routine_of(write: Write) -> int:
    statements, number = write.binder.facts.statements, write.clause.statement
    return statements[number].routine if number < len(statements) else SCRIPT


def invocations(binder: Binder) -> list[Invocation]:
    """In file order."""
    return binder.memo.ask([], _invocations, binder)


def _invocations(binder: Binder) -> list[Invocation]:
    found = [
        Invocation(binder, call.routine, call.start, call.end, target)
        for call in binder.facts.calls
        for target in meant_by(binder, call)
    ]
    found += [
        Invocation(binder, routine_of(write), write.clause.start, write.clause.end, trigger, write)
        for write in writes_of(binder)
        for trigger in _fired_by(write)
    ]
    return sorted(dict.fromkeys(found), key=lambda each: each.start)


def _fired_by(write: Write) -> Iterator[Defined]:
    catalogue, columns = write.binder.catalogue, write.clause.column_names
    for table, via in () if write.table.temporary else write.reached:
        for file in map(catalogue.files.__getitem__, catalogue.index.triggers(table)):
            for number in file.memo.keep(_triggers, file)[table.name.lower()]:
                trigger = file.facts.routines[number]
                events = set(trigger.events).intersection(write.actions)
                if trigger.event_columns and columns and not via and set(columns).isdisjoint(trigger.event_columns):
                    events.discard("update")
                if events and trigger.table and are_one(catalogue, table, catalogue.place_in(trigger.table, file)):
                    yield Defined(file, number)


def may_be_rewritten(write: Write, action: str) -> bool:
    """Whether a trigger may change a row before it is checked. One whose table is not known may be on this."""
    binder = write.binder
    triggers = [each.routine for each in _fired_by(write)]
    table = binder.table(write.table, write.clause.statement)
    if any(action in each.events and not each.is_after for each in triggers):
        return True
    # PostgreSQL's rules rewrite a write too.
    if binder.dialect.family is Family.POSTGRES and binder.catalogue.index.is_loosened(write.table.name):
        return True
    others = (*(table.parents if table else ()), *[TableName("")] * (not write.table.temporary))
    return any(map(binder.catalogue.index.triggers, others))


def _triggers(file: SqlFile) -> dict[str, list[int]]:
    found = defaultdict(list)
    for number, routine in enumerate(file.facts.routines):
        if routine.table:
            found[routine.table.name.lower()].append(number)
    return found


def _bodies(binder: Binder) -> dict[int, tuple[list[Write], list[Invocation]]]:
    """What each routine does itself."""
    found: dict[int, tuple[list[Write], list[Invocation]]] = defaultdict(lambda: ([], []))
    for write in writes_of(binder):
        found[routine_of(write)][0].append(write)
    for invocation in invocations(binder):
        found[invocation.caller][1].append(invocation)
    return found


def indirect_writes(binder: Binder, is_wanted: Callable[[Write], object]) -> Iterator[IndirectWrite]:
    """For each place that sets off a wanted write, the nearest. What is found harmless is remembered by `is_wanted`."""
    tracker, places = binder.catalogue.tracker, set()
    for invocation in invocations(binder):
        if invocation.start not in places:
            (found, met), inputs = tracker.run(_walk, invocation, is_wanted)
            if found:
                places.add(invocation.start)
                yield found
            for routine in met:
                routine.file.memo.record((_HARMLESS, is_wanted, routine.number), True, inputs)


def _walk(first: Invocation, is_wanted: Callable[[Write], object]) -> tuple[IndirectWrite | None, list[Defined]]:
    """The nearest wanted write, or else the routines that have turned out to be harmless."""
    ways: dict[Defined, Invocation] = {}
    pending = deque([first])
    while pending:
        invocation = pending.popleft()
        file, number = target = invocation.target
        if file.memo.recall((_HARMLESS, is_wanted, number)) or target in ways:
            continue
        ways[target] = invocation
        binder = first.binder.at(file.path)
        writes, onward = binder.memo.ask(defaultdict(lambda: ([], [])), _bodies, binder)[number]
        if write := next(filter(is_wanted, writes), None):
            return IndirectWrite(first, write, _hops(first, invocation, write, ways)), []
        pending += onward
    return None, list(ways)


def _hops(first: Invocation, last: Invocation, write: Write, ways: dict[Defined, Invocation]) -> tuple[Related, ...]:
    hops = [Related(write.location, f"{last.name} writes to {write.table}")]
    while last is not first:
        before = ways[Defined(last.binder.file, last.caller)]
        hops.append(Related(last.location, f"{before.name} {'fires' if last.write else 'calls'} {last.name}"))
        last = before
    return tuple(reversed(hops))
