"""Find each step's earlier run in the state, wherever its file has moved."""

from __future__ import annotations

import platform
import secrets
from collections import Counter, defaultdict
from pathlib import PurePosixPath

from msgspec.structs import replace

from sqlguard.runner.effects import READS, Action
from sqlguard.runner.graph import Graph
from sqlguard.runner.session import digest_of
from sqlguard.runner.state import Ran, State
from sqlguard.runner.steps import Step


class History:
    """`last` has the steps that have run. A step's `ids` entry stays the same through moves and edits."""

    def __init__(self, graph: Graph, state: State) -> None:
        self._graph = graph
        self.checkout = digest_of(f"{platform.node()} {graph.scope.home}")[:16]
        runs = sorted(state.every(Ran), key=lambda ran: ran.serial)
        self._alike: dict[str | None, list[Ran]] = defaultdict(list)
        for ran in runs:
            for digest in {*ran.identities, ran.old_digest} - {None, ""}:
                self._alike[digest].append(ran)
        self.twins: dict[str, list[Step]] = defaultdict(list)
        for step in graph.steps:
            self.twins[step.identity].append(step)
        self.pipeline = self._recognise(runs)
        self.last: dict[Step, Ran] = {}
        self._unclaimed = {ran.id: ran for ran in runs}
        self._match({ran.step: ran for ran in runs if ran.pipeline == self.pipeline})
        self.ids = {step: self.last[step].id if step in self.last else secrets.token_hex(8) for step in graph.steps}
        # The runs of steps that are not in this one, and those of them whose script is gone.
        self.others = list(self._unclaimed.values())
        self.removed = {ran.id for ran in self.others if self._is_removed(ran)}

    def _is_removed(self, ran: Ran) -> bool:
        scope = self._graph.scope
        return ran.pipeline == self.pipeline and (bool(scope.pipeline) or ran.step not in scope.project.summaries)

    def alike(self, step: Step) -> list[Ran]:
        """The runs of the same statements."""
        return [ran for digest in (step.identity, *step.old_digests) for ran in self._alike.get(digest, ())]

    def _recognise(self, runs: list[Ran]) -> str:
        """Pipelines can share a database, and clones differ in path. So a new clone's is known by most of its steps."""
        if own := next((ran.pipeline for ran in runs if ran.checkout == self.checkout), None):
            return own
        steps = self._graph.steps
        uses = {step.node.name: self._graph.effects[step].uses.keys() for step in steps}
        same = {ran.id for step in steps for ran in self.alike(step) if ran.step == step.node.name}
        votes = Counter(ran.pipeline for ran in runs if ran.id in same or uses.get(ran.step, set()) & set(ran.wrote))
        sizes = Counter(ran.pipeline for ran in runs)
        likely = (name for name, count in votes.most_common() if 2 * count >= min(sizes[name], len(steps)))
        return next(likely, secrets.token_hex(8))

    def _match(self, by_name: dict[str, Ran]) -> None:
        """By statements and name, then by statements alone, then by name alone."""

        def same(step: Step) -> list[Ran]:
            return [ran for ran in self.alike(step) if ran is by_name.get(step.node.name)]

        def moved(step: Step) -> list[Ran]:
            """A build of another pipeline is that one's own, unless this step would repeat it."""
            alike = [ran for ran in self.alike(step) if ran.wrote or ran.is_change or self._is_removed(ran)]
            return sorted(alike, key=lambda ran: _file_name(ran.step) != _file_name(step.node.name))

        def edited(step: Step) -> list[Ran]:
            return [by_name[step.node.name]] if step.node.name in by_name else []

        def moved_and_edited(step: Step) -> list[Ran]:
            """A migration with another name is another migration, whatever it touches."""
            written = set(self._graph.effects[step].written)
            namesakes = by_file_name[_file_name(step.node.name)]
            found = [
                ran
                for ran in namesakes
                if self._is_removed(ran)
                or (ran.pipeline != self.pipeline and ran.is_change and written & set(ran.wrote))
            ]
            return found + [ran for ran in removed if written & set(ran.wrote) and not step.is_migration]

        removed = [ran for ran in by_name.values() if ran.is_change and self._is_removed(ran)]
        by_file_name = defaultdict(list)
        for ran in self._unclaimed.values():
            by_file_name[_file_name(ran.step)].append(ran)
        for candidates in (same, moved, edited, moved_and_edited):
            for step in [step for step in self._graph.steps if step not in self.last and not step.is_group]:
                if found := [each for each in candidates(step) if each.id in self._unclaimed]:
                    self.last[step] = self._unclaimed.pop(found[0].id)

    def moves(self) -> list[Ran]:
        """The records of scripts that have moved, under their new names. A copy leaves the original its record."""
        names = {step.node.name for step in self._graph.steps}
        moved = [
            (step, ran)
            for step, ran in self.last.items()
            if ran.step != step.node.name and (self._is_removed(ran) or ran.step in names)
        ]
        return [replace(ran, step=step.node.name) for step, ran in moved]

    def record(self, step: Step, serial: int, is_change: bool) -> Ran:
        """Of a run of the step as it stands."""
        last, uses = self.last.get(step), self._graph.effects[step].uses
        earlier = last.identities if last and last.is_change else ()
        return Ran(
            id=self.ids[step],
            pipeline=self.pipeline,
            checkout=self.checkout,
            step=step.node.name,
            serial=serial,
            digest=step.digest,
            identities=tuple(dict.fromkeys((step.identity, *earlier))),
            data=step.data,
            is_change=is_change,
            wrote=tuple(self._graph.effects[step].written),
            purged=tuple(table for table in uses if is_change and uses[table] - READS == {Action.DELETE}),
        )


def _file_name(name: str) -> str:
    return PurePosixPath(name).name
