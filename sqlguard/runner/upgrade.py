"""Open run state format 1, which knew a step by its text and a table's rows by their number."""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from sqlguard.runner.effects import READS, Action
from sqlguard.runner.files import file_key
from sqlguard.runner.graph import Graph
from sqlguard.runner.session import Name, Session, digest_of
from sqlguard.runner.state import Artifact, Execution, Record, State

# A table's own statements give it these, under names that they need not spell out.
_STRUCTURE = ("column", "constraint", "default value", "sequence", "owner", "parent")


def convert(details: str) -> Iterator[Record]:
    """All that needs no script. The rest is adopted by the first run that has the step or table."""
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


def adopt(graph: Graph, state: State, session: Session) -> list[Record]:
    history, adopted = graph.history, list[Record]()
    old = {step: ran for step, ran in history.last.items() if not ran.digest and step.old_digests & {*ran.identities}}
    for step in (step for step in graph.steps if step in old):
        # Format 1 put some steps in another order. That makes none stale, but a table created since does.
        upstream = [other for other in graph.upstream[step] if other in history.last]
        sources = [*map(graph.creator.get, step.effects.uses), *graph.prerequisites(step)]
        if not step.effects.written:
            sources += upstream
        serial = old[step].serial
        if not any(each in old and old[each].serial > serial for each in filter(None, sources)):
            serial = max([serial, *(history.last[other].serial for other in upstream)])
        history.last[step] = graph.execution(step, serial)
        adopted.append(history.last[step])
    for table, users in graph.users.items():
        if (made := state.artifact(table)).old_count is not None and not made.contents:
            writers = [step for step in users if step in history.last and users[step] - READS - {Action.KEEP}]
            steps = [
                history.ids[step] for step in writers if step in graph.changes or step in graph.builders.get(table, ())
            ]
            steps += [ran.id for ran in history.others if table in ran.wrote and ran.id not in history.removed]
            words = {word for step in writers for word in step.effects.words}
            adopted.append(_measured(replace(made, steps=tuple(steps) or made.steps), words, session))
    state.remember(adopted)
    return adopted


def _measured(made: Artifact, words: set[str], session: Session) -> Artifact:
    """A table with as many rows as runs left is taken for theirs, and so is what its scripts name."""
    found, count = session.find(made.name), f"SELECT count(*) FROM {session.quoted(*made.name)}"
    if not found or found.stamp != made.stamp or not (found.is_view or session.ask(count) == [(made.old_count,)]):
        return replace(made, old_count=None)
    parts = session.parts(found)
    own = {part.name.lower() for part in parts if part.kind in _STRUCTURE} | words
    parts = {part for part in parts if (part.kind if part.kind in ("grant", "comment") else part.name.lower()) in own}
    return replace(made, contents=session.contents(found), parts=frozenset(parts))
