"""Decide which steps run, why, and which of them stand or fall together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from sqlguard.pipeline.walks import post_order
from sqlguard.runner.effects import DESTRUCTIVE, READS, Action
from sqlguard.runner.files import Written
from sqlguard.runner.graph import Graph
from sqlguard.runner.history import History
from sqlguard.runner.roles import Roles
from sqlguard.runner.session import Name, Session
from sqlguard.runner.state import State
from sqlguard.runner.steps import Step
from sqlguard.runner.upgrade import adopt


class Plan:
    """`reasons` has the steps to run, in order. `chosen` has those that the targets take, stale or not."""

    def __init__(self, graph: Graph, state: State, session: Session, is_forced: bool) -> None:
        self.graph, self.state, self._session = graph, state, session
        self.repeated = graph.named if is_forced else set()
        self.history = history = History(graph, state)
        self.roles = roles = Roles(graph, history, self.repeated)
        self.written = Written(graph.scope.folder, history.pipeline, state)
        # What the state should learn even if no step runs.
        self.news = [*adopt(graph, roles, history, state, session), *history.moves()]
        self._exists = cache(session.has)
        self._steps_by_id = {step_id: step for step, step_id in history.ids.items()}
        self._outside_writes = {
            table: ran for ran in history.others if ran.id not in history.removed for table in ran.wrote
        }
        # Tasks that no run has recorded, but whose outputs are all there, as after a run of SQMake.
        new = (step for step in graph.steps if step not in history.last and not step.is_group)
        self.found_done = [s for s in new if (s.declared or s.files) and not any(self.missing_outputs(s, session))]
        forced = self.repeated | {step for step in graph.asked if is_forced and step not in roles.changes}
        self._own = {
            step: "forced" if step in forced else self._own_reason(step) for step in graph.steps if not step.is_group
        }
        self._edited = {step for step, reason in self._own.items() if reason}
        self.reasons = self._spread()
        while more := dict(self._rebuilds()) | dict(self._last_copies()):
            self._own |= more
            self.reasons = self._spread()
        self._narrow()

    def _narrow(self) -> None:
        """Keep the steps that the targets need, and those that are rebuilt with them."""
        graph, roles = self.graph, self.roles
        # The steps of each table that is rebuilt, with those of its views and child tables.
        self._groups: dict[Name, list[Step]] = {}
        for table in roles.builders:
            if graph.creator[table] in self.reasons and (self.state.made(table) or self._exists(table)):
                users = graph.users[table]
                self._groups[table] = [step for step in users if step in self.reasons and users[step] != {Action.READ}]
        mates: dict[Step, list[Step]] = defaultdict(list)
        for table, group in self._groups.items():
            mates[group[0]] += group
            mates[graph.creator[table]] += group
        needed = set(post_order(graph.asked, lambda step: (*roles.upstream[step], *mates[step])))
        self.chosen = [step for step in graph.steps if step in needed]
        self.found_done = [step for step in self.found_done if step in needed and step not in self.reasons]
        self.reasons = {step: reason for step, reason in self.reasons.items() if step in needed}
        self.rebuilt = {table for table in roles.builders if graph.creator[table] in self.reasons}

    def missing_outputs(self, step: Step, session: Session) -> Iterator[Name | str]:
        for names, column in self.graph.effects[step].declared:
            if not any(session.has(table, column) for table in names):
                yield f"{names[0]}.{column}" if column else names[0]
        yield from (name for name in step.files if not (step.folder / name).exists())

    def _was_dropped(self, table: Name) -> bool:
        return bool((made := self.state.made(table)) and not made.stamp and not self._exists(table))

    def _own_reason(self, step: Step) -> str:
        last = self.history.last.get(step)
        if not last:
            return "" if step in self.found_done else "it has not run before"
        if step in self.roles.changes:
            return ""
        if not last.is_finished:
            return "its last run did not finish"
        if last.digest != step.digest:
            return "its SQL or commands changed"
        if last.data and step.data not in ("", last.data):
            return "its data file changed"
        gone = (table for table in last.outputs if not self._exists(table))
        for missing in (*gone, *self.missing_outputs(step, self._session)):
            if not (isinstance(missing, Name) and self._was_dropped(missing)):
                return f"{missing} is missing"
        for table, actions in self.graph.effects[step].uses.items():
            if actions <= READS and (ran := self._outside_writes.get(table)) and ran.serial > last.serial:
                return f"{ran.step}, which is not in this run, wrote {table} since"
        if step.report and not (step.folder / step.report).exists():
            return "its report is missing"
        if step.report and self.written.is_outdated(step.report):
            return "its report is not that of its last run"
        return ""

    def _spread(self) -> dict[Step, str]:
        reasons: dict[Step, str] = {}
        latest: dict[Step, int] = {}
        for step in self.graph.steps:
            upstream, last = self.roles.upstream[step], self.history.last.get(step)
            passed_on = max((latest[other] for other in upstream), default=0)
            latest[step] = passed_on if step.is_group else last.serial if last else 0
            if self._own.get(step):
                reasons[step] = self._own[step]
            elif step in self.roles.changes:
                continue
            elif running := next((other for other in upstream if other in reasons), None):
                reasons[step] = f"upstream {running.name} runs"
            elif passed_on > latest[step]:
                reasons[step] = f"upstream {max(upstream, key=latest.__getitem__).name} ran since"
        return reasons

    def _rebuilds(self) -> Iterator[tuple[Step, str]]:
        """A table equals a first build's only if each of its builders ran once since it was created, in order."""
        for table, builders in self.roles.builders.items():
            creator, applied = builders[0], []
            if creator not in self.reasons:
                applied = self._applied(table)
                if why := self._why_rebuild(table, applied):
                    yield creator, why
            for step in builders[len(applied) :]:
                if step not in self.reasons:
                    yield step, f"{table} lacks its work"

    def _last_copies(self) -> Iterator[tuple[Step, str]]:
        """A build that copies rows before a change removes them must have those that came since it last ran."""
        for change in (step for step in self.reasons if step in self.roles.changes):
            for table, actions in self.graph.effects[change].shared.items():
                for step in self.graph.readers_before(change, table) if actions & DESTRUCTIVE else ():
                    if step not in self.reasons and step not in self.roles.changes:
                        yield step, f"{change.name} is about to change {table}"

    def _applied(self, table: Name) -> list[Step | None]:
        """The builds that have worked on a table since it was created. None stands for one that is gone."""
        if not (made := self.state.made(table)):
            return [step for step in self.roles.builders[table] if step in self.history.last or step in self.found_done]
        applied = []
        for step_id in made.steps:
            step, ran = self._steps_by_id.get(step_id), self.state.ran(step_id)
            is_here = (
                (step not in self.roles.changes or step in self.reasons) if step else step_id in self.history.removed
            )
            if is_here and ran and not ran.is_change:
                applied.append(step)
        return applied

    def _why_rebuild(self, table: Name, applied: list[Step | None]) -> str:
        users = self.graph.users[table]
        if applied != self.roles.builders[table][: len(applied)]:
            return f"the steps that make {table} have changed"
        for step in filter(None, applied):
            # An index or grant that is in place is skipped, unless it was edited.
            if step in self.reasons and (users[step] - READS != {Action.ATTACH} or step in self._edited):
                return f"{step.name} would change {table} a second time"
        needing = [step for step in users if step in self.reasons and users[step] != {Action.DROP}]
        return f"{needing[0].name} needs {table}" if needing and self._was_dropped(table) else ""

    def held_up_by(self, step: Step, cause: Step, known: dict[Step, Step]) -> dict[Step, Step]:
        """A step that was not done and all downstream of it, each with the step that failed."""
        held = {step: cause}
        for later in self.graph.steps[self.graph.position[step] :]:
            if later not in known and any(other in held for other in self.roles.upstream[later]):
                held[later] = cause
        return held

    def batches(self) -> Iterator[list[Step]]:
        """A rebuild is committed as one, with the steps in between, as far as one transaction can hold them."""
        position, reach = self.graph.position, dict[Step, int]()
        for group in self._groups.values():
            last = max(position[step] for step in group if step is group[0] or not _only_indexes(step))
            reach[group[0]] = max(last, reach.get(group[0], 0))
        batch: list[Step] = []
        end = -1
        for step in (step for step in self.reasons if not step.is_group):
            if batch and (position[step] > end or not self._can_follow(batch[-1], step)):
                yield batch
                batch = []
            batch.append(step)
            end = max(end, reach.get(step, 0))
        if batch:
            yield batch

    def _can_follow(self, one: Step, two: Step) -> bool:
        is_late = any(each.refuses_transactions for each in one.statements)
        if is_late or any(step in self.roles.changes or step.has_shell for step in (one, two)):
            return False
        return [(each.spelling, one.home) for each in one.setup] == [(each.spelling, two.home) for each in two.setup]


def _only_indexes(step: Step) -> bool:
    return all(each.kind == "index" or each.verb in ("SET", "ANALYZE") for each in step.statements) and not step.loads
