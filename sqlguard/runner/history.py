"""Find each step's earlier run in the state, wherever its file has moved."""

import platform
import secrets
from collections import Counter, defaultdict

from msgspec.structs import replace

from sqlguard.runner.effects import READS
from sqlguard.runner.files import file_key
from sqlguard.runner.session import digest_of
from sqlguard.runner.state import Execution, State
from sqlguard.runner.steps import RunStep
from sqlguard.runner.targets import Targets
from sqlguard.runner.upgrade import old_digests


class History:
    """`last` has the steps that have run. A step's `ids` entry stays the same through moves and edits."""

    def __init__(self, steps: list[RunStep], targets: Targets, state: State) -> None:
        self._targets, self._checkout = targets, digest_of(f"{platform.node()} {targets.home}")[:16]
        runs, steps = state.every(Execution), [step for step in steps if not step.is_group]
        by_digest = defaultdict(list)
        for ran in runs:
            for digest in (ran.digest, *ran.identities):
                by_digest[digest].append(ran)
        # The runs of the same SQL as each step's.
        self.alike = {s: [ran for digest in (s.digest, *old_digests(s)) for ran in by_digest[digest]] for s in steps}
        self.pipeline = self._recognise(steps, runs)
        named = {ran.step: ran for ran in sorted(runs, key=lambda ran: ran.serial) if ran.pipeline == self.pipeline}
        edited = {step: [named[step.node.name]] for step in steps if step.node.name in named}
        same = {step: [ran for ran in own if ran in self.alike[step]] for step, own in edited.items()}
        # A report of another pipeline is that one's own.
        moved = {s: [ran for ran in self.alike[s] if ran.wrote or ran.is_change or self._is_gone(ran)] for s in steps}
        self.last: dict[RunStep, Execution] = {}
        # The runs of steps that are not in this one.
        self.others = {ran.id: ran for ran in runs}
        for step, candidates in (each for rank in (same, moved, edited) for each in rank.items()):
            if step not in self.last and (free := [ran for ran in candidates if ran.id in self.others]):
                self.last[step] = self.others.pop(free[0].id)
        self.ids = {step: self.last[step].id if step in self.last else secrets.token_hex(8) for step in steps}
        self.removed = {ran.id for ran in self.others.values() if self._is_gone(ran) and not ran.is_change}

    def _is_gone(self, ran: Execution) -> bool:
        """Whether its script was removed, given that no step of this run is the same."""
        targets = self._targets
        return ran.pipeline == self.pipeline and (bool(targets.pipeline) or ran.step not in targets.project.summaries)

    def _recognise(self, steps: list[RunStep], runs: list[Execution]) -> str:
        """Pipelines can share a database, and clones differ in path. So a new clone's is known by most of its steps."""
        if own := next((ran.pipeline for ran in runs if ran.checkout == self._checkout), None):
            return own
        written = {step.node.name: set(step.written) for step in steps}
        same = {ran.id for step in steps for ran in self.alike[step] if ran.step == step.node.name}
        votes = Counter(ran.pipeline for ran in runs if ran.id in same or written.get(ran.step, set()) & {*ran.wrote})
        sizes = Counter(ran.pipeline for ran in runs)
        likely = (name for name, count in votes.most_common() if 2 * count >= min(sizes[name], len(steps)))
        return next(likely, secrets.token_hex(8))

    def moves(self) -> list[Execution]:
        """Return the records of scripts that have moved, under their new names. A copy leaves the original its own."""
        names = {step.node.name for step in self.ids}
        moved = ((step.node.name, ran) for step, ran in self.last.items() if ran.step != step.node.name)
        return [replace(ran, step=name) for name, ran in moved if self._is_gone(ran) or ran.step in names]

    def execution(self, step: RunStep, serial: int) -> Execution:
        """Return the record of a run of the step as it stands."""
        read = tuple(table for table, actions in step.uses.items() if actions & READS)
        wrote = (*step.written, *(file_key(self.pipeline, path) for path in step.files))
        place = (self.ids[step], self.pipeline, self._checkout, step.node.name)
        return Execution(*place, serial, step.digest, data=step.data, read=read, wrote=wrote, records_routines=True)
