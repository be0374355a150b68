"""Open the state of earlier releases.

Format 1 knew a step by its text, and a table's rows by their number. Both formats may record "changes": scripts that
are no builds, and that were run once.
"""

import re
from collections.abc import Iterator
from itertools import product

import msgspec

from sqlguard.runner.files import file_key
from sqlguard.runner.session import Name, digest_of
from sqlguard.runner.state import Artifact, Execution, Record, State
from sqlguard.runner.steps import RunStep

_QUOTED_OR_WORD = re.compile(r"""('[^']*'|"[^"]*"|`[^`]*`|\$(\w*)\$.*?\$\2\$)|(\w+)| """, re.S)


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


def old_digests(step: RunStep) -> list[str]:
    """Return a step's digest as a change, and those of format 1, which read any code page as Windows-1252."""
    placing = [each.spelling for each in step.config if each.verb == "USE" or each.has("SEARCH_PATH")]
    plain = (_QUOTED_OR_WORD.sub(lambda at: at[1] or (at[3] or "").upper(), each) for each in placing + step.spellings)
    names = [load.file.name for load in step.loads]
    misread = [text.encode(step.encoding or "cp1252", "replace").decode("cp1252", "replace") for text in step.texts]
    return [digest_of(*plain), digest_of(*step.texts, *names), digest_of(*misread, *names)]


def purged_since(made: Artifact, state: State, shown: object) -> str:
    """Return why a table or file may be the only copy of rows that a change then removed, or nothing."""
    for ran, purge in product(state.executions(made), state.purges):
        if purge.serial >= ran.serial and (tables := {*ran.read} & {*purge.purged} - {made.name}):
            since = f"{purge.step} changed {min(tables)} after it was read"
            return f"{shown} may be the only copy of its rows, since {since}"
    return ""
