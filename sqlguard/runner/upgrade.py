"""Open the state of earlier releases, so that nothing reruns for an upgrade.

Format 1 knew a step by its text, and a table's rows by their number. Both formats may record "changes": scripts that
are no builds, and that were run once.
"""

import re
from collections.abc import Iterator
from itertools import product

import msgspec
from msgspec.structs import replace

from sqlguard.runner.effects import CREATING, DESTRUCTIVE, READS
from sqlguard.runner.graph import Graph
from sqlguard.runner.history import History
from sqlguard.runner.session import CALLED, Name, Session, digest_of
from sqlguard.runner.state import Artifact, Execution, Record, State, file_key
from sqlguard.runner.steps import RunStep

_QUOTED_OR_WORD = re.compile(r"""('[^']*'|"[^"]*"|`[^`]*`|\$(\w*)\$.*?\$\2\$)|(\w+)| """, re.S)
# A table's own statements give it these, under names that they need not spell out.
_STRUCTURE = ("column", "constraint", "default value", "sequence", "owner", "parent")


def convert(details: str) -> Iterator[Record]:
    """Yield all of a format 1 record that needs no script. The rest is adopted by the first run that has the step."""
    match old := msgspec.json.decode(details):
        case {"record": "step", "pipeline": pipeline, "step": step, "digest": digest}:
            step_id = digest_of(pipeline, step)[:16]
            added = {"id": step_id, "digest": "", "identities": [digest], "is_finished": bool(digest)}
            yield msgspec.convert(old | added, Execution)
            if old.get("report"):
                yield Artifact(file_key(pipeline, old["report_path"]), contents=old["report"], steps=(step_id,))
        case {"record": "object", "pipeline": pipeline, "step": step, "kind": kind, "name": name, "stamp": stamp}:
            steps = (digest_of(pipeline, step)[:16],)
            if kind == "file":
                yield Artifact(file_key(pipeline, name), contents=stamp, steps=steps)
            elif kind == "table" and old["is_whole"] and stamp:
                count = -1 if old["rows"] is None else old["rows"]
                yield Artifact(Name(old["schema"], name), stamp, steps=steps, old_count=count)
        case _:
            raise msgspec.DecodeError("a record is of no known kind")


def digests(step: RunStep) -> list[str]:
    """Return a step's digest, that as a change, and those of format 1, which read any code page as Windows-1252."""
    placing = [each.spelling for each in step.config if each.verb == "USE" or each.has("SEARCH_PATH")]
    spellings = (*placing, *(command.spelling for command in step.commands))
    plain = (_QUOTED_OR_WORD.sub(lambda at: at[1] or (at[3] or "").upper(), each) for each in spellings)
    names = [load.file.name for load in step.loads]
    misread = [text.encode(step.encoding or "cp1252", "replace").decode("cp1252", "replace") for text in step.texts]
    return [step.digest, digest_of(*plain), digest_of(*step.texts, *names), digest_of(*misread, *names)]


def ran_as_change(step: RunStep) -> bool:
    """Format 1 does not say so, but it ran what is now refused."""
    return bool(step.last and step.is_unedited and (step.last.is_change or (not step.last.digest and step.refusals)))


def adopt(graph: Graph, changes: list[RunStep], history: History, session: Session) -> Iterator[Record]:
    """Yield the records that the scripts and the database complete."""
    state, runs = history.state, {step: step.last for step in (*graph.steps, *changes) if step.last}
    old = {step: ran for step, ran in runs.items() if not ran.digest and step.is_unedited}
    for step, ran in runs.items():
        if step in old and step in changes:
            purged = tuple(table for table, actions in step.uses.items() if actions & DESTRUCTIVE)
            yield replace(ran, digest=step.digest, is_change=True, purged=purged)
        elif step in old:
            step.last = history.execution(step, _serial(step, graph, old))
            yield step.last
        # Until `records_routines`, a routine was known only by the step that defines it.
        for name in () if ran.records_routines or step in changes else step.written:
            is_defined = name.name.endswith(CALLED) and step.uses.get(name, READS) & CREATING
            if is_defined and not state.artifact(name).steps and (found := session.find(name)):
                state.remember([Artifact(name, found.stamp, steps=(step.id,), old_count=-1)])
    for table in graph.users:
        if (made := state.artifact(table)).old_count is not None and not made.contents:
            writers = [each for each in (*graph.builders.get(table, ()), *changes) if table in each.written]
            ids = [step.id for step in writers if step.last]
            ids += [ran.id for ran in history.others.values() if table in ran.wrote and ran.id not in history.removed]
            yield _measured(replace(made, steps=tuple(ids) or made.steps), writers, session)


def _serial(step: RunStep, graph: Graph, old: dict[RunStep, Execution]) -> int:
    """Format 1 put some steps in another order. That makes none stale, but a table that was created since does."""
    creators = (graph.builders[table][0] for table in step.uses if table in graph.builders)
    sources = {*creators, *graph.prerequisites(step), *(() if step.written else step.upstream)}
    if any(old[each].serial > old[step].serial for each in sources if each in old):
        return old[step].serial
    return max(each.last.serial for each in (step, *step.upstream) if each.last)


def _measured(made: Artifact, writers: list[RunStep], session: Session) -> Artifact:
    """A table with as many rows as runs left is taken for theirs, and so is what its scripts name."""
    found, count = session.find(made.name), f"SELECT count(*) FROM {session.quoted(*made.name)}"
    if not found or found.stamp != made.stamp or (found.kind == "table" and session.ask(count) != [(made.old_count,)]):
        return replace(made, old_count=None)
    words = {word for step in writers if step.last for each in step.statements for word in each.vocabulary}
    words |= {"grant"} if "revoke" in words else set()
    own = words | {part.name.lower() for part in session.parts(found) if part.kind in _STRUCTURE}
    parts = (p for p in session.parts(found) if (p.kind if p.kind in ("grant", "comment") else p.name.lower()) in own)
    return replace(made, contents=session.contents(found), parts=frozenset(parts))


def purged_since(name: Name, state: State, shown: object) -> Iterator[str]:
    """Yield why a table or file may be the only copy of rows that a change then removed."""
    for ran, purge in product(state.makers(name), state.purges):
        if purge.serial >= ran.serial and (tables := {*ran.read} & {*purge.purged} - {name}):
            since = f"{purge.step} changed {min(tables)} after it was read"
            yield f"{shown} may be the only copy of its rows, since {since}"
