"""Run commands in turn, and keep each one's median time and peak memory."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Command:
    words: Sequence[str | Path]
    folder: Path
    # Runs before each timing, off the clock.
    prepare: Callable[[], object] = lambda: None
    # A slow command runs in the first round only.
    is_slow: bool = False


@dataclass(frozen=True)
class Timing:
    seconds: float
    # Of the largest single process.
    megabytes: float


def once(command: Command) -> Timing:
    command.prepare()
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = subprocess.Popen(command.words, cwd=command.folder, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        # Every tool here exits 1 for findings. Anything else would be the timing of a failure.
        if process.returncode not in (0, 1):
            output.seek(0)
            sys.exit(f"{command.words[0]} exited {process.returncode}: {output.read()[-500:].decode(errors='replace')}")
    return Timing(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def side_by_side(commands: Sequence[Command], runs: int) -> list[Timing]:
    """Alternates the commands, so that a busy spell of the machine slows them all."""
    timings: list[list[Timing]] = [[] for _ in commands]
    for _ in range(runs):
        for command, own in zip(commands, timings, strict=True):
            if not (own and command.is_slow):
                own.append(once(command))
    return [Timing(statistics.median(t.seconds for t in own), max(t.megabytes for t in own)) for own in timings]
