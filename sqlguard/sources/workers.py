"""Run jobs in other processes, so that a crash or a hang costs one job."""

from __future__ import annotations

import multiprocessing
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, Generic, TypeVar

from sqlguard.model.runtime import tuned_for_analysis

Job = TypeVar("Job")
Result = TypeVar("Result")


@dataclass
class _Worker(Generic[Job]):
    process: BaseProcess
    connection: Connection
    jobs: deque[Job] = field(default_factory=deque)
    deadline: float = 0.0


def _serve(connection: Connection, inherited: list[Connection], work: Callable[[Any], Any]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # With the parent's ends left open here, its death would go unnoticed.
    for end in inherited:
        end.close()
    with tuned_for_analysis():
        try:
            while True:
                for job in connection.recv():
                    connection.send(work(job))
        except (EOFError, OSError):
            pass


def run_jobs(
    work: Callable[[Job], Result], batches: Iterable[list[Job]], processes: int, seconds_for: Callable[[Job], float]
) -> Iterator[tuple[Job, Result | str]]:
    """Yields each job with its result, or with the reason why it has none."""
    context: Any = multiprocessing.get_context("fork" if can_fork() else "spawn")
    waiting: deque[list[Job]] = deque()
    supply = iter(batches)
    workers: list[_Worker[Job]] = []

    def start() -> _Worker[Job]:
        ours, theirs = context.Pipe()
        inherited = [ours, *(worker.connection for worker in workers)] if context.get_start_method() == "fork" else []
        process = context.Process(target=_serve, args=(theirs, inherited, work), daemon=True)
        process.start()
        theirs.close()
        workers.append(_Worker(process, ours))
        return workers[-1]

    def hand_out() -> None:
        while (idle := next((w for w in workers if not w.jobs), None)) or len(workers) < processes:
            if not (batch := waiting.popleft() if waiting else next(supply, None)):
                return
            worker = idle or start()
            worker.jobs.extend(batch)
            worker.deadline = time.monotonic() + seconds_for(batch[0])
            try:
                worker.connection.send(batch)
            except OSError:
                worker.process.kill()

    try:
        hand_out()
        while busy := [worker for worker in workers if worker.jobs]:
            soonest = min(worker.deadline for worker in busy)
            ready = wait([worker.connection for worker in busy], max(0.0, soonest - time.monotonic()))
            finished: list[tuple[Job, Result | str]] = []
            for worker in busy:
                if worker.connection in ready or worker.deadline < time.monotonic():
                    job = worker.jobs.popleft()
                    try:
                        if not worker.connection.poll():
                            raise TimeoutError
                        finished.append((job, worker.connection.recv()))
                        worker.deadline = time.monotonic() + (seconds_for(worker.jobs[0]) if worker.jobs else 0)
                    except (EOFError, OSError) as error:
                        finished.append((job, "took too long" if isinstance(error, TimeoutError) else "crashed"))
                        worker.process.kill()
                        workers.remove(worker)
                        waiting.extend([list(worker.jobs)] if worker.jobs else [])
            hand_out()
            yield from finished
    finally:
        for worker in workers:
            worker.process.kill()
            worker.connection.close()


def can_fork() -> bool:
    """Forking spares each worker its imports, but is safe only on Linux and with no other thread."""
    chosen = multiprocessing.get_start_method(allow_none=True)
    return sys.platform == "linux" and threading.active_count() == 1 and chosen != "spawn"
