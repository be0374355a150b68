"""Decide which steps run, why, and which of them stand or fall together."""

from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cache

from msgspec import Struct

from sqlguard.pipeline.walks import post_order
from sqlguard.runner.effects import CREATING, READS, Action
from sqlguard.runner.graph import Graph
from sqlguard.runner.history import History, file_digest
from sqlguard.runner.session import Name, Session
from sqlguard.runner.state import Artifact
from sqlguard.runner.steps import RunStep


class Options(Struct, frozen=True):
    url: str
    is_dry: bool
    is_forced: bool
    is_cleaning: bool
    # Patterns for the tables and files that may be replaced, whatever is lost with them.
    replaceable: list[str]
    state_schema: str

    def may_replace(self, name: Name | str) -> bool:
        if isinstance(name, Name):
            return name.matches(self.replaceable)
        return any(fnmatchcase(name, pattern) for pattern in self.replaceable)


class Plan:
    """`reasons` has the steps to run, in order. `chosen` has those that the targets take, stale or not."""

    def __init__(self, graph: Graph, history: History, session: Session, options: Options) -> None:
        self.graph, self.history, self.state, self.options = graph, history, history.state, options
        self._session, self._find, self.applied = session, cache(session.find), cache(self._applied)
        self.asked = [graph.step_of[node] for node in graph.targets.choose(graph.dependencies)]
        self.step_of = {step.id: step for step in graph.steps}
        others = (ran for ran in history.others.values() if ran.digest and not ran.is_change)
        others = (ran for ran in sorted(others, key=lambda ran: ran.serial) if ran.id not in history.removed)
        self._outside = {table: ran for ran in others for table in ran.wrote}
        self._done = self._found_done()
        forced = set(self.asked if options.is_forced else ())
        self._stale = {s: "forced" if s in forced else self._own_reason(s) for s in graph.steps if not s.is_group}
        # The steps that replace a table together, under its creator and under the first of them.
        self._units: dict[RunStep, list[RunStep]] = defaultdict(list)
        reasons: dict[RunStep, str] = {}
        for step, why in (pending := [*self._stale.items(), *self._lagging()]):
            if why and step not in reasons:
                reasons[step] = why
                pending += self._knock_ons(step)
        self.needed = set(post_order(self.asked, lambda step: (*step.upstream, *self._units[step])))
        self.chosen = [step for step in self._stale if step in self.needed]
        self.reasons = {step: reasons[step] for step in self.chosen if step in reasons}
        self.found_done = [step for step in self.chosen if step in self._done and step not in reasons]

    def _found_done(self) -> set[RunStep]:
        """Return the tasks whose outputs are all there, and that no run knows of, as after a run of SQMake."""
        known = {each.name for each in self.state.every(Artifact)}
        known |= {name for ran in self.history.removed.values() for name in ran.wrote}
        done = set()
        for step in (step for step in self.graph.steps if not (step.last or step.is_group)):
            outputs = [name for names, _ in step.declared for name in names]
            outputs += [self.history.file(path).name for path in step.files]
            if outputs and known.isdisjoint(outputs) and not any(step.missing_outputs(self._session)):
                done.add(step)
        return done

    def _own_reason(self, step: RunStep) -> str:
        if not (last := step.last):
            return "" if step in self._done else "it has not run before"
        if not last.is_finished:
            return "its last run did not finish"
        if last.digest != step.digest:
            return "its SQL or commands changed"
        if last.data and step.data not in ("", last.data):
            return "its data file changed"
        for table in (table for table, actions in step.uses.items() if actions <= READS):
            if (ran := self._outside.get(table)) and ran.serial > last.serial:
                return f"{ran.step}, which is not in this run, wrote {table} since"
        absent = (table for table, actions in step.uses.items() if actions & CREATING and not self._find(table))
        for missing in (*absent, *step.missing_outputs(self._session)):
            if not (isinstance(missing, Name) and self.state.artifact(missing).is_dropped):
                return f"{missing} is missing"
        if step.report and not (digest := file_digest(step.folder / step.report)):
            return "its report is missing"
        if step.report and self.history.written_here.get(step.report) == digest:
            return "" if digest == self.history.file(step.report).contents else "its report is not that of its last run"
        return ""

    def _lagging(self) -> Iterator[tuple[RunStep, str]]:
        """A table equals a first build's only if each builder ran once since it was created, after its upstream."""
        latest: dict[RunStep, int] = {}
        for step in self.graph.steps:
            passed_on = max((latest[other] for other in step.upstream), default=0)
            latest[step] = passed_on if step.is_group else step.last.serial if step.last else 0
            if passed_on > latest[step]:
                yield step, f"upstream {max(step.upstream, key=latest.__getitem__).name} ran since"
        for table, builders in self.graph.builders.items():
            applied = self.applied(table)
            yield from ((step, f"{table} lacks its work") for step in builders[len(applied) :])
            if applied != builders[: len(applied)]:
                yield builders[0], f"the steps that make {table} have changed"

    def _knock_ons(self, step: RunStep) -> Iterator[tuple[RunStep, str]]:
        """Yield the steps that must run if this one does."""
        yield from ((other, f"upstream {step.name} runs") for other in step.downstream)
        for table in filter(self.graph.builders.__contains__, step.uses):
            creator, actions, found = self.graph.builders[table][0], step.uses[table] - READS, self._find(table)
            if step is creator:
                tables = (table, *(each.name for each in (self._session.dependants(found) if found else ())))
                unit = [each for name in tables for each in self.graph.builders.get(name, ())]
                yield from ((other, f"it is rebuilt with {table}") for other in unit)
                for key in (step, min(unit, key=self.graph.position.__getitem__)):
                    self._units[key] += unit if found or self.state.artifact(table).steps else ()
            # An index or grant that is in place is skipped, unless it was edited.
            elif step in self.applied(table) and (actions != {Action.ATTACH} or self._stale[step]):
                yield creator, f"{step.name} would change {table} a second time"
            elif not found:
                yield creator, f"{step.name} needs {table}"
            elif actions and self.options.may_replace(table):
                yield creator, f"{table} is to be replaced"

    def _applied(self, table: Name) -> list[RunStep | None]:
        """Return the steps that have worked on a table since it was created. None stands for one that is gone."""
        if ids := self.state.artifact(table).steps:
            return [self.step_of.get(each) for each in ids if each in self.step_of or each in self.history.removed]
        builders = self.graph.builders.get(table, ())
        return [step for step in builders if (step.last and step.last.is_finished) or step in self._done]

    def batches(self) -> list[list[RunStep]]:
        """The steps that replace a table are committed as one, with those in between."""
        batches: list[list[RunStep]] = []
        position, end = self.graph.position, -1
        for step in self.reasons:
            if position[step] > end:
                batches.append([])
            batches[-1].append(step)
            end = max([end, *map(position.__getitem__, self._units[step])])
        return batches
