"""Run commands in turn, and keep each one's median time and peak memory."""

import statistics
import subprocess
import sys
import tempfile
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


# A process's peak memory starts at its parent's, so a small one starts each command.
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print("\\n", os.waitstatus_to_exitcode(status), time.perf_counter() - started, usage.ru_maxrss)
"""


def once(command: Command) -> Timing:
    command.prepare()
    with tempfile.TemporaryFile() as file:
        words = [sys.executable, "-ISc", _LAUNCHER, *command.words]
        subprocess.run(words, cwd=command.folder, stdout=file, stderr=file, check=True)
        file.seek(0)
        output, code, seconds, peak = (b"> " + file.read()).rsplit(maxsplit=3)
    # Every tool here exits 1 for findings. Anything else would be the timing of a failure.
    if code not in (b"0", b"1"):
        sys.exit(f"{command.words[0]} exited {int(code)}: {output[-500:].decode(errors='replace')}")
    return Timing(float(seconds), int(peak) / (2**20 if sys.platform == "darwin" else 2**10))


def side_by_side(commands: Sequence[Command], runs: int) -> list[Timing]:
    """Alternates the commands, so that a busy spell of the machine slows them all."""
    timings: list[list[Timing]] = [[] for _ in commands]
    for _ in range(runs):
        for command, own in zip(commands, timings, strict=True):
            if not (own and command.is_slow):
                own.append(once(command))
    return [Timing(statistics.median(t.seconds for t in own), max(t.megabytes for t in own)) for own in timings]
