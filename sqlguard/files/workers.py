"""Run jobs in other processes, so that a crash or a hang costs one job."""

import gc
import multiprocessing
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from msgspec import Struct

from sqlguard.model.runtime import tuned_for_analysis

# Windows cannot wait on more.
_MOST_WORKERS = 61


class _Worker[Job](Struct):
    process: BaseProcess
    connection: Connection
    batch: list[Job] = []
    deadline: float = 0.0

    def stop(self) -> None:
        self.process.kill()
        self.connection.close()


def _serve(connection: Connection, inherited: list[Connection], work: Callable[[Any], Any]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # With the parent's ends left open here, its death would go unnoticed.
    for end in inherited:
        end.close()
    # The collector would otherwise touch, and so copy, every page that the fork shares.
    gc.freeze()
    with tuned_for_analysis(), suppress(EOFError, OSError):
        while True:
            connection.send([work(job) for job in connection.recv()])


class _Pool[Job, Result]:
    def __init__(self, work: Callable[[Job], Result], size: int, seconds_for: Callable[[list[Job]], float]) -> None:
        self._work, self._size, self._seconds_for = work, size, seconds_for
        self._context: Any = multiprocessing.get_context("fork" if can_fork() else "spawn")
        self.workers: list[_Worker[Job]] = []
        self._retries: deque[list[Job]] = deque()

    def _start(self) -> _Worker[Job]:
        ours, theirs = self._context.Pipe()
        is_fork = self._context.get_start_method() == "fork"
        inherited = [ours, *(worker.connection for worker in self.workers)] if is_fork else []
        process = self._context.Process(target=_serve, args=(theirs, inherited, self._work), daemon=True)
        process.start()
        theirs.close()
        self.workers.append(_Worker(process, ours))
        return self.workers[-1]

    def hand_out(self, batches: Iterator[list[Job]]) -> None:
        while (idle := next((each for each in self.workers if not each.batch), None)) or len(self.workers) < self._size:
            if not (batch := self._retries.popleft() if self._retries else next(batches, None)):
                return
            worker = idle or self._start()
            worker.batch, worker.deadline = batch, time.monotonic() + self._seconds_for(batch)
            try:
                worker.connection.send(batch)
            except OSError:
                worker.process.kill()

    def collect(self) -> Iterator[tuple[Job, Result | str]]:
        """Wait until some worker answers, dies or runs out of time."""
        busy = [worker for worker in self.workers if worker.batch]
        patience = max(0.0, min(worker.deadline for worker in busy) - time.monotonic())
        ready = wait([worker.connection for worker in busy], patience)
        for worker in busy:
            if worker.connection in ready:
                try:
                    results = worker.connection.recv()
                except EOFError, OSError:
                    yield from self._replace(worker, "crashed")
                else:
                    yield from zip(worker.batch, results, strict=True)
                    worker.batch = []
            elif worker.deadline < time.monotonic():
                yield from self._replace(worker, "took too long")

    def _replace(self, worker: _Worker[Job], reason: str) -> Iterator[tuple[Job, str]]:
        """The jobs of a failed batch are run again one by one, to find the one at fault."""
        worker.stop()
        self.workers.remove(worker)
        if len(worker.batch) == 1:
            yield worker.batch[0], reason
        else:
            self._retries.extend([job] for job in worker.batch)


def run_jobs[Job, Result](
    work: Callable[[Job], Result],
    batches: Iterable[list[Job]],
    processes: int,
    seconds_for: Callable[[list[Job]], float],
) -> Iterator[tuple[Job, Result | str]]:
    """Yields each job with its result, or with the reason why it has none."""
    pool, supply = _Pool(work, min(processes, _MOST_WORKERS), seconds_for), iter(batches)
    try:
        pool.hand_out(supply)
        while any(worker.batch for worker in pool.workers):
            finished = list(pool.collect())
            pool.hand_out(supply)
            yield from finished
    finally:
        for worker in pool.workers:
            worker.stop()


def can_fork() -> bool:
    """Forking spares each worker its imports, but is safe only on Linux and with no other thread."""
    chosen = multiprocessing.get_start_method(allow_none=True)
    return sys.platform == "linux" and threading.active_count() == 1 and chosen != "spawn"
