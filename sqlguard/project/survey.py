"""Ask the same thing of many scripts, on several cores where that pays."""

from collections.abc import Callable

from msgspec import msgpack

from sqlguard.project.project import Project, Script

# Below this, starting workers takes longer than it saves.
_PARALLEL_WEIGHT = 1200
_CHUNKS_PER_PROCESS = 6
_NO_DEADLINE = 86_400


def survey[Answer](
    project: Project, paths: list[str], ask: Callable[[Script], Answer], kind: type[Answer], processes: int
) -> list[Answer]:
    """Each script's answer, in the order of `paths`."""

    def answers(chunk: list[str]) -> list[Answer]:
        return [ask(script) for script in project.scripts(chunk)]

    def in_worker(first: int) -> bytes | None:
        try:
            return msgpack.encode(answers(paths[first : first + size]))
        except Exception:
            return None

    if processes == 1 or len(paths) == 1 or sum(project.summaries[path].weight for path in paths) < _PARALLEL_WEIGHT:
        return answers(paths)
    from sqlguard.files.workers import can_fork, run_jobs

    if not can_fork():
        return answers(paths)
    size = len(paths) // (_CHUNKS_PER_PROCESS * processes) + 1
    decode = msgpack.Decoder(list[kind]).decode  # type: ignore[valid-type]
    done = run_jobs(in_worker, ([first] for first in range(0, len(paths), size)), processes, lambda _: _NO_DEADLINE)
    # Run here, a chunk that failed gives its own error.
    parts = {at: decode(part) if isinstance(part, bytes) else answers(paths[at : at + size]) for at, part in done}
    return [answer for first in sorted(parts) for answer in parts[first]]
