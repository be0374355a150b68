"""What a run did, as `--format json` prints it."""

from collections import Counter
from typing import Literal

from msgspec import Struct

from sqlguard.reporters.plain import plural

_LABELS = {"planned": "to run", "ran": "ran", "failed": "failed", "stopped": "not run", "fresh": "up to date"}


class Outcome(Struct):
    """`reason` says why a step was stale."""

    name: str
    status: Literal["planned", "ran", "failed", "stopped", "fresh"]
    reason: str = ""
    seconds: float = 0.0
    error: str = ""
    # A change is a script that an earlier release ran once. It is never run again.
    kind: Literal["build", "change"] = "build"


class Result(Struct):
    steps: list[Outcome] = []
    dropped: list[str] = []
    # Why nothing was run.
    refused: list[str] = []

    @property
    def passed(self) -> bool:
        return not self.refused and all(step.status not in ("failed", "stopped") for step in self.steps)

    def summary(self, noun: str) -> str:
        counts: Counter[str] = Counter(step.status for step in self.steps)
        told = [f"{counts[status]:,} {label}" for status, label in _LABELS.items() if counts[status]]
        return f"{plural(len(self.steps), noun)}: {', '.join(told) or 'nothing to do'}"
