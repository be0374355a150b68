"""Bring the records of earlier releases up to date with the scripts, so that nothing reruns for an upgrade."""

import re

from msgspec.structs import replace

from sqlguard.runner.effects import CREATING, DESTRUCTIVE, READS
from sqlguard.runner.graph import Graph
from sqlguard.runner.history import History
from sqlguard.runner.session import CALLED, Session
from sqlguard.runner.state import Artifact, Execution, Record, State
from sqlguard.runner.steps import RunStep

# A table's own statements give it these, under names that they need not spell out.
_STRUCTURE = ("column", "constraint", "default value", "sequence", "owner", "parent")


def old_changes(steps: list[RunStep], history: History) -> list[RunStep]:
    """Return the steps that were run as changes, and have not been edited since. Format 1 does not say which."""
    unedited = ((step, ran) for step in steps if (ran := history.last.get(step)) and ran in history.alike[step])
    return [step for step, ran in unedited if ran.is_change or (not ran.digest and step.refusals)]


def adopt(graph: Graph, changes: list[RunStep], history: History, state: State, session: Session) -> list[Record]:
    """Return the records that are new."""
    last, adopted = history.last, list[Record]()
    old = {step: ran for step, ran in last.items() if not ran.digest and ran in history.alike[step]}
    for step in (step for step in changes if step in old):
        purged = tuple(table for table, actions in step.uses.items() if actions & DESTRUCTIVE)
        adopted.append(replace(old.pop(step), digest=step.digest, is_change=True, purged=purged))
    for step in (step for step in graph.steps if step in last):
        # Until `records_routines`, a routine was known only by the step that defines it.
        for name in (each for each in step.written if each.name.endswith(CALLED) and not last[step].records_routines):
            if (
                step.uses.get(name, READS) & CREATING
                and not state.artifact(name).steps
                and (found := session.find(name))
            ):
                state.remember([Artifact(name, found.stamp, steps=(last[step].id,), old_count=-1)])
        if step in old:
            last[step] = history.execution(step, _serial(step, graph, history, old))
            adopted.append(last[step])
    for table in graph.users:
        if (made := state.artifact(table)).old_count is not None and not made.contents:
            writers = [
                step for step in (*graph.builders.get(table, ()), *changes) if step in last and table in step.written
            ]
            steps = [history.ids[step] for step in writers]
            steps += [ran.id for ran in history.others.values() if table in ran.wrote and ran.id not in history.removed]
            adopted.append(_measured(replace(made, steps=tuple(steps) or made.steps), writers, session))
    state.remember(adopted)
    return adopted


def _serial(step: RunStep, graph: Graph, history: History, old: dict[RunStep, Execution]) -> int:
    """Format 1 put some steps in another order. That makes none stale, but a table that was created since does."""
    upstream = [other for other in graph.upstream[step] if other in history.last]
    creators = (graph.builders[table][0] for table in step.uses if table in graph.builders)
    sources = {*creators, *graph.prerequisites(step), *(() if step.written else upstream)} & old.keys()
    serial = history.last[step].serial
    if any(old[each].serial > serial for each in sources):
        return serial
    return max([serial, *(history.last[other].serial for other in upstream)])


def _measured(made: Artifact, writers: list[RunStep], session: Session) -> Artifact:
    """A table with as many rows as runs left is taken for theirs, and so is what its scripts name."""
    found, count = session.find(made.name), f"SELECT count(*) FROM {session.quoted(*made.name)}"
    if not found or found.stamp != made.stamp or (found.kind == "table" and session.ask(count) != [(made.old_count,)]):
        return replace(made, old_count=None)
    words = {word for step in writers for text in step.spellings for word in re.findall(r"\w+", text.lower())}
    words |= {"grant"} if "revoke" in words else set()
    own = words | {part.name.lower() for part in session.parts(found) if part.kind in _STRUCTURE}
    parts = (p for p in session.parts(found) if (p.kind if p.kind in ("grant", "comment") else p.name.lower()) in own)
    return replace(made, contents=session.contents(found), parts=frozenset(parts))
