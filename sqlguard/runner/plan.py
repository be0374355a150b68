"""Decide which steps run, why, and which of them stand or fall together."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from sqlguard.pipeline.walks import post_order
from sqlguard.runner.effects import CREATING, READS, Action
from sqlguard.runner.files import Files
from sqlguard.runner.graph import Graph
from sqlguard.runner.session import Name, Session
from sqlguard.runner.state import State
from sqlguard.runner.steps import RunStep
from sqlguard.runner.upgrade import adopt


class Plan:
    """`reasons` has the steps to run, in order. `chosen` has those that the targets take, stale or not."""

    def __init__(self, graph: Graph, state: State, session: Session, is_forced: bool) -> None:
        self.graph, self.state, self._session, self._exists = graph, state, session, cache(session.has)
        self.history = history = graph.history
        self.files = Files(graph.targets.folder, history.pipeline, state)
        # What the state should learn even if no step runs.
        self.news = [*adopt(graph, state, session), *history.moves()]
        self.steps_by_id = {step_id: step for step, step_id in history.ids.items()}
        self._outside = {table: ran for ran in history.others if ran.id not in history.removed for table in ran.wrote}
        # Tasks that no run has recorded, but whose outputs are all there, as after a run of SQMake.
        new = (step for step in history.ids if step not in history.last and (step.declared or step.files))
        self.found_done = [step for step in new if not any(step.missing_outputs(session))]
        forced = graph.repeated | {step for step in graph.asked if is_forced and step not in graph.changes}
        self._stale = {step: "forced" if step in forced else self._own_reason(step) for step in history.ids}
        more: dict[RunStep, str] = {}
        self.reasons = self._spread(more)
        while added := dict(self._knock_ons()):
            more |= added
            self.reasons = self._spread(more)
        # The steps of each table that is rebuilt, with those of its views and child tables, under the first of them.
        self._groups: dict[RunStep, list[RunStep]] = defaultdict(list)
        for table, (creator, *_) in graph.builders.items():
            if creator in self.reasons and (state.artifact(table).steps or self._exists(table)):
                users = graph.users[table]
                group = [step for step in users if step in self.reasons and users[step] != {Action.READ}]
                self._groups[group[0]] += group
                self._groups[creator] += group
        self.needed = needed = set(post_order(graph.asked, lambda step: (*graph.upstream[step], *self._groups[step])))
        self.chosen = [step for step in history.ids if step in needed]
        self.reasons = {step: self.reasons[step] for step in self.chosen if step in self.reasons}
        self.found_done = [step for step in self.found_done if step in needed and step not in self.reasons]
        self.rebuilt = {table for table in graph.builders if graph.creator[table] in self.reasons}

    def _own_reason(self, step: RunStep) -> str:
        if not (last := self.history.last.get(step)):
            return "" if step in self.found_done else "it has not run before"
        if step in self.graph.changes:
            return ""
        if not last.is_finished:
            return "its last run did not finish"
        if last.digest != step.digest:
            return "its SQL or commands changed"
        if last.data and step.data not in ("", last.data):
            return "its data file changed"
        for table, actions in step.effects.shared.items():
            if actions & CREATING and self.state.artifact(table).stamp and not self._exists(table):
                return f"{table} is missing"
            if actions <= READS and (ran := self._outside.get(table)) and ran.serial > last.serial:
                return f"{ran.step}, which is not in this run, wrote {table} since"
        for missing in step.missing_outputs(self._session):
            if not (isinstance(missing, Name) and self.state.artifact(missing).is_dropped):
                return f"{missing} is missing"
        if step.report and not (step.folder / step.report).exists():
            return "its report is missing"
        return "its report is not that of its last run" if step.report and self.files.is_outdated(step.report) else ""

    def _spread(self, more: dict[RunStep, str]) -> dict[RunStep, str]:
        reasons: dict[RunStep, str] = {}
        latest: dict[RunStep, int] = {}
        for step in self.graph.steps:
            upstream, last = self.graph.upstream[step], self.history.last.get(step)
            passed_on = max((latest[other] for other in upstream), default=0)
            latest[step] = passed_on if step.is_group else last.serial if last else 0
            if reason := self._stale.get(step) or more.get(step):
                reasons[step] = reason
            elif step in self.graph.changes:
                continue
            elif running := next((other for other in upstream if other in reasons), None):
                reasons[step] = f"upstream {running.name} runs"
            elif passed_on > latest[step]:
                reasons[step] = f"upstream {max(upstream, key=latest.__getitem__).name} ran since"
        return reasons

    def _knock_ons(self) -> Iterator[tuple[RunStep, str]]:
        """The steps that are not stale, and must run for the sake of those that are."""
        graph, wanted = self.graph, list[tuple[RunStep, str]]()
        # A table equals a first build's only if each of its builders ran once since it was created, in order.
        for table, builders in graph.builders.items():
            applied = [] if builders[0] in self.reasons else self._applied(table)
            wanted += [(step, f"{table} lacks its work") for step in builders[len(applied) :]]
            wanted += [(builders[0], why) for why in self._why_rebuild(table, applied)]
        # A build that copies rows before a change removes them must have those that came since it last ran.
        for step, table in ((each, name) for each in self.reasons for name in each.effects.shared):
            wanted += [(each, f"{step.name} is about to change {table}") for each in graph.readers_before(step, table)]
        return (each for each in wanted if each[0] not in self.reasons)

    def _applied(self, table: Name) -> list[RunStep | None]:
        """The builds that have worked on a table since it was created. None stands for one that is gone."""
        graph, made = self.graph, self.state.artifact(table)
        if not made.steps:
            return [step for step in graph.builders[table] if step in self.history.last or step in self.found_done]
        builds = (ran.id for ran in self.state.executions(made) if not ran.is_change)
        steps = [
            self.steps_by_id.get(each) for each in builds if each in self.steps_by_id or each in self.history.removed
        ]
        return [step for step in steps if step not in graph.changes or step in self.reasons]

    def _why_rebuild(self, table: Name, applied: list[RunStep | None]) -> Iterator[str]:
        users = self.graph.users[table]
        if applied != self.graph.builders[table][: len(applied)]:
            yield f"the steps that make {table} have changed"
        for step in (step for step in users if step in self.reasons and applied):
            # An index or grant that is in place is skipped, unless it was edited.
            if step in applied and (users[step] - READS != {Action.ATTACH} or self._stale[step]):
                yield f"{step.name} would change {table} a second time"
            elif users[step] != {Action.DROP} and not self._exists(table):
                yield f"{step.name} needs {table}"

    def batches(self) -> list[list[RunStep]]:
        """A rebuild is committed as one, with the steps in between, as far as one transaction can hold them."""
        batches: list[list[RunStep]] = []
        position, end = self.graph.position, -1
        for step in self.reasons:
            if position[step] > end or not self._can_follow(batches[-1][-1], step):
                batches.append([])
            batches[-1].append(step)
            end = max([end, *map(position.__getitem__, self._groups[step])])
        return batches

    def _can_follow(self, one: RunStep, two: RunStep) -> bool:
        is_late = any(each.refuses_transactions for each in one.statements)
        if is_late or any(step in self.graph.changes or step.has_shell for step in (one, two)):
            return False
        return [(each.spelling, one.home) for each in one.setup] == [(each.spelling, two.home) for each in two.setup]
