"""Open run state format 1, which knew a step by its text and a table's rows by their number."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from sqlguard.runner.effects import READS, Action
from sqlguard.runner.files import file_key
from sqlguard.runner.graph import Graph
from sqlguard.runner.history import History
from sqlguard.runner.roles import Roles
from sqlguard.runner.session import Name, Session, digest_of
from sqlguard.runner.state import Made, Ran, Record, State

# A table's own statements give it these, under names that they need not spell out.
_STRUCTURE = ("column", "constraint", "default value", "sequence", "owner", "parent")


class _Step(Struct, tag="step", tag_field="record"):
    pipeline: str
    step: str
    digest: str
    serial: int
    checkout: str
    outputs: tuple[tuple[str, str, str], ...] = ()
    wrote: tuple[Name, ...] = ()
    report: str = ""
    report_path: str = ""


class _Object(Struct, tag="object", tag_field="record"):
    pipeline: str
    step: str
    kind: str
    schema: str
    name: str
    stamp: str = ""
    is_whole: bool = True
    rows: int | None = None


def convert(state: State) -> Iterator[Record]:
    """All that needs no script. The rest is adopted by the first run that has the step or table."""
    records = [state.decoded(details, _Step | _Object) for details in state.old]
    for old in records:
        step_id = digest_of(old.pipeline, old.step)[:16]
        if isinstance(old, _Step):
            outputs = tuple(Name(schema, name) for schema, name, column in old.outputs if not column)
            yield Ran(
                step_id,
                old.pipeline,
                old.checkout,
                old.step,
                old.serial,
                is_finished=bool(old.digest),
                outputs=outputs,
                wrote=old.wrote,
                old_digest=old.digest,
            )
            if old.report:
                yield Made(file_key(old.pipeline, old.report_path), contents=old.report, steps=(step_id,))
        elif old.kind == "file":
            yield Made(file_key(old.pipeline, old.name), contents=old.stamp, steps=(step_id,))
        elif old.kind == "table" and old.is_whole and old.stamp:
            yield Made(
                Name(old.schema, old.name), old.stamp, steps=(step_id,), old_count=-1 if old.rows is None else old.rows
            )


def adopt(graph: Graph, roles: Roles, history: History, state: State, session: Session) -> list[Record]:
    adopted: list[Record] = []
    old = {step: ran for step, ran in history.last.items() if ran.old_digest in step.old_digests}
    for step in (step for step in graph.steps if step in old):
        upstream = [history.last[other] for other in roles.upstream[step] if other in history.last]
        # Format 1 put some steps in another order. That makes none stale, but a table created since does.
        sources = [*map(graph.creator.get, graph.effects[step].uses), *graph.prerequisites(step)]
        if not graph.effects[step].written:
            sources += roles.upstream[step]
        is_stale = any(each and each in old and old[each].serial > old[step].serial for each in sources)
        ran = history.record(step, max(ran.serial for ran in (old[step], *upstream)), step in roles.changes)
        history.last[step] = replace(ran, outputs=old[step].outputs, digest="" if is_stale else ran.digest)
        adopted.append(history.last[step])
    for table, users in graph.users.items():
        if (made := state.made(table)) and made.old_count is not None and not made.contents:
            writers = [step for step in roles.builders.get(table, ()) if step in history.last]
            writers += [
                step
                for step in users
                if step in history.last and step in roles.changes and users[step] - READS - {Action.KEEP}
            ]
            steps = [history.ids[step] for step in writers]
            steps += [ran.id for ran in history.others if table in ran.wrote and ran.id not in history.removed]
            words = {word for step in writers for word in graph.effects[step].words}
            adopted.append(_measured(replace(made, steps=tuple(steps) or made.steps), words, session))
    state.remember(adopted)
    return adopted


def _measured(made: Made, words: set[str], session: Session) -> Made:
    """A table with as many rows as runs left is taken for theirs, and so is what its scripts name."""
    found = session.find(made.name)
    if not found or found.stamp != made.stamp:
        return replace(made, old_count=None)
    if not found.is_view and session.ask(f"SELECT count(*) FROM {session.quoted(*made.name)}")[0][0] != made.old_count:
        return replace(made, old_count=None)
    parts = session.parts(found)
    own = {part.name for part in parts if part.kind in _STRUCTURE} | words
    parts = {
        part
        for part in parts
        if part.name in own or part.name.lower() in own or (part.kind in ("grant", "comment") and part.kind in own)
    }
    return replace(
        made,
        contents=session.contents(found),
        parts=frozenset(parts),
        old_count=None if found.is_view else made.old_count,
    )
