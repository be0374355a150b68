"""Find this pipeline's part of the state: each step's earlier run, wherever it has moved, and the files written."""

import hashlib
import platform
import secrets
from collections import Counter, defaultdict
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from sqlguard.runner.effects import READS
from sqlguard.runner.session import digest_of
from sqlguard.runner.state import Artifact, Execution, Record, State, file_key
from sqlguard.runner.steps import RunStep
from sqlguard.runner.targets import Targets

FILE_LIST = ".sqlguard_files"


def file_digest(file: Path) -> str:
    """Empty for a folder, or a file that is not there."""
    with suppress(OSError), file.open("rb") as data:
        return hashlib.file_digest(data, "sha256").hexdigest()
    return ""


class History:
    """`known_as` has each step's digests. It gives each its `last` run, whose `id` outlasts moves and edits."""

    def __init__(self, known_as: dict[RunStep, list[str]], targets: Targets, state: State) -> None:
        self._targets, self._checkout = targets, digest_of(f"{platform.node()} {targets.home}")[:16]
        self.state, runs, steps = state, state.every(Execution), [step for step in known_as if not step.is_group]
        by_digest = defaultdict(list)
        for ran in runs:
            for digest in (ran.digest, *ran.identities):
                by_digest[digest].append(ran)
        alike = {step: [ran for digest in known_as[step] for ran in by_digest[digest]] for step in steps}
        self.pipeline = self._recognise(alike, runs)
        named = {ran.step: ran for ran in sorted(runs, key=lambda ran: ran.serial) if ran.pipeline == self.pipeline}
        edited = {step: [named[step.node.name]] for step in steps if step.node.name in named}
        same = {step: [ran for ran in own if ran in alike[step]] for step, own in edited.items()}
        # A report of another pipeline is that one's own.
        moved = {s: [ran for ran in alike[s] if ran.wrote or ran.is_change or self._is_gone(ran)] for s in steps}
        # The runs of steps that are not in this one.
        self.others = {ran.id: ran for ran in runs}
        for step, candidates in (each for rank in (same, moved, edited) for each in rank.items()):
            if not step.last and (free := [ran.id for ran in candidates if ran.id in self.others]):
                step.id, step.last = free[0], self.others.pop(free[0])
                step.is_unedited = step.last in alike[step]
        self.removed = {key: ran for key, ran in self.others.items() if self._is_gone(ran) and not ran.is_change}
        # What the state should learn even if no step runs. A copy of a script leaves the original its record.
        self.news: list[Record] = []
        names = {step.node.name for step in steps}
        for step in steps:
            if (last := step.last) and last.step != step.node.name and (self._is_gone(last) or last.step in names):
                self.news.append(replace(last, step=step.node.name))
        # The state has each file's last digest, from any machine. These are of the files that runs wrote here.
        self.written_here: dict[str, str] = {}
        with suppress(OSError, ValueError):
            lines = (targets.folder / FILE_LIST).read_text("utf-8").splitlines()
            self.written_here = dict(line.split("  ", 1)[::-1] for line in lines)

    def _is_gone(self, ran: Execution) -> bool:
        """Whether its script was removed, given that no step of this run is the same."""
        targets = self._targets
        return ran.pipeline == self.pipeline and (bool(targets.pipeline) or ran.step not in targets.project.summaries)

    def _recognise(self, alike: dict[RunStep, list[Execution]], runs: list[Execution]) -> str:
        """Pipelines can share a database, and clones differ in path. So a new clone's is known by most of its steps."""
        if own := next((ran.pipeline for ran in runs if ran.checkout == self._checkout), None):
            return own
        written = {step.node.name: set(step.written) for step in alike}
        same = {ran.id for step in alike for ran in alike[step] if ran.step == step.node.name}
        votes = Counter(ran.pipeline for ran in runs if ran.id in same or written.get(ran.step, set()) & {*ran.wrote})
        sizes = Counter(ran.pipeline for ran in runs)
        likely = (name for name, count in votes.most_common() if 2 * count >= min(sizes[name], len(alike)))
        return next(likely, secrets.token_hex(8))

    def execution(self, step: RunStep, serial: int) -> Execution:
        """Return the record of a run of the step as it stands."""
        read = tuple(table for table, actions in step.uses.items() if actions & READS)
        wrote = (*step.written, *(self.file(path).name for path in step.files))
        place = (step.id, self.pipeline, self._checkout, step.node.name)
        return Execution(*place, serial, step.digest, data=step.data, read=read, wrote=wrote, records_routines=True)

    def file(self, path: str) -> Artifact:
        return self.state.artifact(file_key(self.pipeline, path))

    def note_files(self, paths: Collection[str]) -> None:
        folder = self._targets.folder
        self.written_here |= {path: file_digest(folder / path) for path in paths}
        lines = "".join(f"{digest}  {path}\n" for path, digest in self.written_here.items() if digest)
        # Without the list, a file is at worst kept when it need not be.
        with suppress(OSError, ValueError):
            if paths:
                (folder / FILE_LIST).write_text(lines, "utf-8") if lines else (folder / FILE_LIST).unlink()
