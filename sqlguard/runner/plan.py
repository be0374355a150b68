"""Decide which steps run, why, and which of them stand or fall together."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from msgspec import Struct

from sqlguard.pipeline.walks import post_order
from sqlguard.runner.effects import CREATING, READS, Action
from sqlguard.runner.files import Files, file_key
from sqlguard.runner.graph import Graph
from sqlguard.runner.history import History
from sqlguard.runner.session import Name, Session
from sqlguard.runner.state import Artifact, State
from sqlguard.runner.steps import RunStep


class Options(Struct, frozen=True):
    url: str
    is_dry: bool
    is_forced: bool
    is_cleaning: bool
    # Patterns for the tables and files that may be replaced, whatever is lost with them.
    replaceable: list[str]
    state_schema: str


class Plan:
    """`reasons` has the steps to run, in order. `chosen` has those that the targets take, stale or not."""

    def __init__(self, graph: Graph, history: History, state: State, session: Session, options: Options) -> None:
        self.graph, self.history, self.state, self._session = graph, history, state, session
        self.allowed = options.replaceable
        self._find, self.files = cache(session.find), Files(graph.targets.folder, history.pipeline, state)
        self._dependants = cache(lambda name: session.dependants(found) if (found := self._find(name)) else [])
        self.asked = [graph.step_of[node] for node in graph.targets.choose(graph.dependencies)]
        self._step_of = {step_id: step for step, step_id in history.ids.items()}
        others = (ran for ran in history.others.values() if ran.digest and not ran.is_change)
        others = (ran for ran in sorted(others, key=lambda ran: ran.serial) if ran.id not in history.removed)
        self._outside = {table: ran for ran in others for table in ran.wrote}
        self.found_done = self._found_done()
        forced = set(self.asked if options.is_forced else ())
        self._stale = {s: "forced" if s in forced else self._own_reason(s) for s in graph.steps if not s.is_group}
        more: dict[RunStep, str] = {}
        self.reasons = self._spread(more)
        while added := {step: why for step, why in self._knock_ons() if step not in self.reasons}:
            more |= added
            self.reasons = self._spread(more)
        # The steps of each table that is replaced, with those of its views and child tables, under the first of them.
        self._groups: dict[RunStep, list[RunStep]] = defaultdict(list)
        for table, (creator, *rest) in graph.builders.items():
            if creator in self.reasons and (state.artifact(table).steps or self._find(table)):
                group = [
                    creator,
                    *rest,
                    *(s for each in self._dependants(table) for s in graph.builders.get(each.name, ())),
                ]
                self._groups[min(group, key=graph.position.__getitem__)] += group
                self._groups[creator] += group
        self.needed = needed = set(post_order(self.asked, lambda step: (*graph.upstream[step], *self._groups[step])))
        self.chosen = [step for step in self._stale if step in needed]
        self.reasons = {step: self.reasons[step] for step in self.chosen if step in self.reasons}
        self.found_done = [step for step in self.found_done if step in needed and step not in self.reasons]

    def _found_done(self) -> list[RunStep]:
        """Return the tasks whose outputs are all there, and that no run knows of, as after a run of SQMake."""
        history = self.history
        known = {each.name for each in self.state.every(Artifact)}
        known |= {name for ran in history.others.values() if ran.id in history.removed for name in ran.wrote}
        done = []
        for step in (step for step in self.graph.steps if step in history.ids and step not in history.last):
            outputs = [name for names, _ in step.declared for name in names]
            outputs += [file_key(history.pipeline, path) for path in step.files]
            if outputs and known.isdisjoint(outputs) and not any(step.missing_outputs(self._session)):
                done.append(step)
        return done

    def _own_reason(self, step: RunStep) -> str:
        if not (last := self.history.last.get(step)):
            return "" if step in self.found_done else "it has not run before"
        if not last.is_finished:
            return "its last run did not finish"
        if last.digest != step.digest:
            return "its SQL or commands changed"
        if last.data and step.data not in ("", last.data):
            return "its data file changed"
        for table, actions in step.uses.items():
            if actions & CREATING and not self.state.artifact(table).is_dropped and not self._find(table):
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
            elif running := next((other for other in upstream if other in reasons), None):
                reasons[step] = f"upstream {running.name} runs"
            elif passed_on > latest[step]:
                reasons[step] = f"upstream {max(upstream, key=latest.__getitem__).name} ran since"
        return reasons

    def _knock_ons(self) -> Iterator[tuple[RunStep, str]]:
        """A table equals a first build's only if each of its builders ran once since it was created, in order."""
        for table, builders in self.graph.builders.items():
            creator = builders[0]
            applied = [] if creator in self.reasons else self.applied(table)
            yield from ((step, f"{table} lacks its work") for step in builders[len(applied) :])
            if creator in self.reasons:
                for other in (each.name for each in self._dependants(table) if each.name in self.graph.builders):
                    yield self.graph.builders[other][0], f"{other} depends on {table}"
            elif applied != builders[: len(applied)]:
                yield creator, f"the steps that make {table} have changed"
            for step in (step for step in self.graph.users[table] if step in self.reasons and applied):
                actions = step.uses[table] - READS
                # An index or grant that is in place is skipped, unless it was edited.
                if step in applied and (actions != {Action.ATTACH} or self._stale[step]):
                    yield creator, f"{step.name} would change {table} a second time"
                elif not self._find(table):
                    yield creator, f"{step.name} needs {table}"
                elif actions and table.matches(self.allowed):
                    yield creator, f"{table} is to be replaced"

    def applied(self, table: Name) -> list[RunStep | None]:
        """Return the steps that have worked on a table since it was created. None stands for one that is gone."""
        builders, history = self.graph.builders.get(table, []), self.history
        if not (ids := self.state.artifact(table).steps):
            finished = {step for step in builders if step in history.last and history.last[step].is_finished}
            return [step for step in builders if step in finished or step in self.found_done]
        steps = (self._step_of.get(each) for each in ids if each in self._step_of or each in history.removed)
        return [step for step in steps if step is None or step in self.graph.position]

    def batches(self) -> list[list[RunStep]]:
        """The steps that replace a table are committed as one, with those in between."""
        batches: list[list[RunStep]] = []
        position, end = self.graph.position, -1
        for step in self.reasons:
            if position[step] > end:
                batches.append([])
            batches[-1].append(step)
            end = max([end, *map(position.__getitem__, self._groups[step])])
        return batches
