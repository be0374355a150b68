"""Decide which steps are stale, and why."""

from __future__ import annotations

from sqlguard.catalogue.migrations import migration
from sqlguard.model.names import TableName
from sqlguard.runner.database import Look
from sqlguard.runner.files import stamp_of
from sqlguard.runner.outsiders import Outsiders
from sqlguard.runner.rebuilds import Rebuild
from sqlguard.runner.session import Name
from sqlguard.runner.state import UNFINISHED, Key, Made, Ran, State
from sqlguard.runner.steps import Step
from sqlguard.runner.targets import Steps


class Plan:
    def __init__(self, steps: Steps, rebuilds: list[Rebuild], state: State, look: Look, is_forced: bool) -> None:
        self._steps, self._rebuilds, self._state, self._look = steps, rebuilds, state, look
        # Tasks that no run has recorded, but whose outputs are all there, as after a run of SQMake.
        self.found_done: list[Ran] = []
        self._outsiders = Outsiders(state, steps.every)
        forced = set(steps.asked) if is_forced else set()
        self._own = {step: "forced" if step in forced else self._own_reason(step) for step in steps.chosen}
        self.reasons = self._stale = self._spread()
        while self._start_over():
            self.reasons = self._spread()
        # A task with no commands only passes staleness on.
        self.to_run = [step for step in self.reasons if step.commands]
        running = {step.node.name for step in self.reasons}
        self.found_done = [ran for ran in self.found_done if ran.step not in running]

    def _own_reason(self, step: Step) -> str:
        ran = self._state.ran(step)
        if not step.commands:
            return ""
        if ran and ran.digest != step.digest:
            return (
                "its SQL or commands changed"
                if ran.digest != UNFINISHED
                else "its last run did not finish, or was cleaned"
            )
        if not ran and not (step.declared_tables or step.declared_files):
            return "it has not run before"
        with self._look(step) as session:
            recorded = [(Name(schema, name), column) for schema, name, column in ran.outputs] if ran else []
            if missing := step.missing_output(session, [*recorded, *step.declared(session)]):
                return f"{missing} is missing"
            if ran and (reason := self._outsiders.overtook(step, ran, session)):
                return reason
        if not ran:
            self.found_done.append(self._state.run_of(step, step.digest, 0))
        elif ran.report and step.report and stamp_of(step.report) != ran.report:
            return f"its report {'is not that of its last run' if step.report.exists() else 'is missing'}"
        return ""

    def _serial(self, step: Step) -> int:
        return ran.serial if (ran := self._state.ran(step)) else 0

    def _spread(self) -> dict[Step, str]:
        reasons: dict[Step, str] = {}
        latest: dict[Step, int] = {}
        for step in self._steps.chosen:
            passed_on = max((latest[other] for other in step.upstream), default=0)
            latest[step] = self._serial(step) if step.commands else passed_on
            if self._own[step]:
                reasons[step] = self._own[step]
            elif running := next((other for other in step.upstream if other in reasons), None):
                reasons[step] = f"upstream {running.name} runs"
            elif passed_on > latest[step]:
                reasons[step] = f"upstream {max(step.upstream, key=latest.__getitem__).name} ran since"
        return reasons

    def _start_over(self) -> bool:
        """Whether some step would change a table for the second time, and another must now run first."""
        count, names = 0, {step.node.name for step in self._steps.every}
        # A step that has not run may be one that did, under another name.
        renamed = max((ran.serial for ran in self._state.runs() if ran.step not in names), default=0)
        for table, _, origin, _, repeaters in self._rebuilds:
            again = (s for s in repeaters if s in self.reasons and (self._serial(s) or renamed) > self._serial(origin))
            if origin not in self.reasons and (step := next(again, None)):
                self._own[origin] = f"{step.name} would change {table} a second time"
                count += 1
        return bool(count)

    def _counted(self, step: Step) -> list[Made]:
        """The tables that a step created, and would replace."""
        ran = self._state.ran(step)
        records = (self._state.made(Key("table", *table)) for table in (ran.wrote if ran else ()))
        return [made for made in records if made and made.rows is not None and made.step == step.node.name]

    def emptied_by(self, step: Step) -> list[Name]:
        """The tables that a step adds to, and so must first empty of the rows of its last run."""
        return [
            Name(made.schema, made.name)
            for table, creator, origin, empties, _ in self._rebuilds
            if empties and origin is step and creator not in self.reasons
            for made in self._counted(creator)
            if made.rows and table.may_be(TableName(made.name, made.schema))
        ]

    def started_over_by(self, step: Step) -> list[Name]:
        """The tables that may lose rows in a step, though no stale script says so. A migration means to run once."""
        if migration(step.node.path) and not step.node.task and (ran := self._state.ran(step)):
            return [Name(*table) for table in ran.wrote]
        replaced = [] if step in self._stale else [Name(made.schema, made.name) for made in self._counted(step)]
        return replaced + self.emptied_by(step)
