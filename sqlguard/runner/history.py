"""Find each step's earlier run in the state, wherever its file has moved."""

import platform
import secrets
from collections import Counter, defaultdict
from posixpath import basename

from msgspec.structs import replace

from sqlguard.runner.session import digest_of
from sqlguard.runner.state import Execution, State
from sqlguard.runner.steps import RunStep
from sqlguard.runner.targets import Targets


class History:
    """`last` has the steps that have run. A step's `ids` entry stays the same through moves and edits."""

    def __init__(self, steps: list[RunStep], targets: Targets, state: State) -> None:
        self._targets, self.checkout = targets, digest_of(f"{platform.node()} {targets.home}")[:16]
        runs = sorted(state.every(Execution), key=lambda ran: ran.serial)
        # By each digest of its statements, and by the name of its file.
        self._runs: dict[str, list[Execution]] = defaultdict(list)
        for ran in runs:
            for key in (*ran.identities, basename(ran.step)):
                self._runs[key].append(ran)
        self.pipeline = self._recognise(steps, runs)
        self._removed_changes = [ran for ran in runs if ran.is_change and self._is_removed(ran)]
        self.last: dict[RunStep, Execution] = {}
        unclaimed = {ran.id: ran for ran in runs}
        steps = [step for step in steps if not step.is_group]
        for rank in zip(*map(self._candidates, steps), strict=True):
            for step, candidates in zip(steps, rank, strict=True):
                if step not in self.last and (found := [each for each in candidates if each.id in unclaimed]):
                    self.last[step] = unclaimed.pop(found[0].id)
        self.ids = {step: self.last[step].id if step in self.last else secrets.token_hex(8) for step in steps}
        # The runs of steps that are not in this one.
        self.others = list(unclaimed.values())
        self.removed = {ran.id for ran in self.others if self._is_removed(ran)}

    def _is_removed(self, ran: Execution) -> bool:
        """Whether its script is gone, given that no step of this run is the same."""
        targets = self._targets
        return ran.pipeline == self.pipeline and (bool(targets.pipeline) or ran.step not in targets.project.summaries)

    def _alike(self, step: RunStep) -> list[Execution]:
        return [ran for digest in (step.identity, *step.old_digests) for ran in self._runs[digest]]

    def _recognise(self, steps: list[RunStep], runs: list[Execution]) -> str:
        """Pipelines can share a database, and clones differ in path. So a new clone's is known by most of its steps."""
        if own := next((ran.pipeline for ran in runs if ran.checkout == self.checkout), None):
            return own
        uses = {step.node.name: step.effects.uses.keys() for step in steps}
        same = {ran.id for step in steps for ran in self._alike(step) if ran.step == step.node.name}
        votes = Counter(ran.pipeline for ran in runs if ran.id in same or uses.get(ran.step, set()) & set(ran.wrote))
        sizes = Counter(ran.pipeline for ran in runs)
        likely = (name for name, count in votes.most_common() if 2 * count >= min(sizes[name], len(steps)))
        return next(likely, secrets.token_hex(8))

    def _candidates(self, step: RunStep) -> list[list[Execution]]:
        """The runs that may be the step's own: as it is, moved, edited, or both moved and edited."""
        name, alike, written = step.node.name, self._alike(step), set(step.effects.written)
        namesakes = self._runs[basename(name)]
        edited = [ran for ran in namesakes if (ran.pipeline, ran.step) == (self.pipeline, name)][-1:]
        # A build of another pipeline is that one's own, unless this step would repeat it.
        moved = [ran for ran in alike if ran.wrote or ran.is_change or self._is_removed(ran)]
        foreign = [ran for ran in namesakes if ran.pipeline != self.pipeline and ran.is_change]
        # A migration with another name is another migration, whatever it touches.
        changes = foreign if step.is_migration else foreign + self._removed_changes
        both = [*filter(self._is_removed, namesakes), *(ran for ran in changes if written & set(ran.wrote))]
        return [
            [ran for ran in edited if ran in alike],
            [ran for ran in moved if ran in namesakes],
            moved,
            edited,
            both,
        ]

    def moves(self) -> list[Execution]:
        """The records of scripts that have moved, under their new names. A copy leaves the original its record."""
        names = {step.node.name for step in self.ids}
        moved = ((step.node.name, ran) for step, ran in self.last.items() if ran.step != step.node.name)
        return [replace(ran, step=name) for name, ran in moved if self._is_removed(ran) or ran.step in names]
