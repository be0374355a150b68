"""A run's steps in running order, which of them are changes, and what ties each to the others."""

from collections import defaultdict

from msgspec.structs import replace

from sqlguard.model.names import TableName
from sqlguard.model.summary import Access, Stage
from sqlguard.pipeline.dependencies import Dependencies
from sqlguard.runner.effects import DESTRUCTIVE, READS, ROW_WRITES, Action, Effect
from sqlguard.runner.history import History
from sqlguard.runner.session import Name
from sqlguard.runner.state import Execution, State
from sqlguard.runner.steps import RunStep
from sqlguard.runner.targets import Targets

_STAGES = {Action.CREATE: Stage.CREATES, **dict.fromkeys(ROW_WRITES, Stage.AMENDS), Action.INSERT: Stage.FILLS}


class Graph:
    def __init__(self, targets: Targets, steps: list[RunStep], state: State, is_forced: bool) -> None:
        self.targets, self._of = targets, {step.node: step for step in steps}
        self._views = _read_through_views(steps)
        _tell_nodes(steps)
        self.dependencies = Dependencies(targets.project.makers, targets.nodes)
        self.steps = [self._of[node] for node in self.dependencies.order]
        self.position = {step: at for at, step in enumerate(self.steps)}
        self.history = History(self.steps, targets, state)
        asked, named = targets.choose(self.dependencies)
        self.asked = [self._of[node] for node in asked]
        # The steps of `--force NAME`.
        self.repeated = {self._of[node] for node in named if is_forced}
        # For each table, the steps that use it in running order, with what they do to it.
        self.users: dict[Name, dict[RunStep, set[Action]]] = defaultdict(dict)
        self.creator: dict[Name, RunStep] = {}
        # The builds that make each built table what it is, from its creator on.
        self.builders: dict[Name, list[RunStep]] = {}
        for step in self.steps:
            for table, actions in step.effects.shared.items():
                self.users[table][step] = actions
                if table in step.effects.creates and table not in self.creator:
                    self.creator[table], self.builders[table] = step, []
                if table in self.builders and actions - READS - {Action.KEEP}:
                    self.builders[table].append(step)
        # Why each is one, in words that follow "it".
        self.changes: dict[RunStep, str] = {}
        self._find_changes()
        self.upstream, self.downstream = self._upstream(), {step: list[RunStep]() for step in steps}
        for step, others in self.upstream.items():
            for other in others:
                self.downstream[other].append(step)

    def _find_changes(self) -> None:
        pending = list(self.steps)
        for step in pending:
            if step not in self.changes and (why := self._why_change(step)):
                self.changes[step] = why
                # A table that a change creates is never rebuilt, so whatever writes it is a change too.
                for table in (table for table in step.effects.creates if self.creator.get(table) is step):
                    pending += self.users[table]
                    del self.builders[table]
        for builders in self.builders.values():
            builders[:] = [step for step in builders if step not in self.changes]

    def _why_change(self, step: RunStep) -> str:
        if step.is_migration or step.effects.lasting:
            return "is a migration" if step.is_migration else step.effects.lasting[0]
        shared, last = step.effects.shared, self.history.last.get(step)
        for action, table, statement, *_ in step.effects.every:
            if action in ROW_WRITES and table in self._views:
                return f"writes through {table}"
            is_optional = action == Action.ATTACH and statement and statement.verb == "CREATE" and statement.has("IF")
            if table in shared and not (table in self.builders or action in (*READS, Action.KEEP) or is_optional):
                return f"changes {table}, which no build creates"
        return "has run as a change" if last and last.is_change and step not in self.repeated else ""

    def _upstream(self) -> dict[RunStep, list[RunStep]]:
        """The steps just before each. A change passes no rerun on, so a build also has those before that."""
        found: dict[RunStep, list[RunStep]] = {}
        writers: dict[Name | str, list[RunStep]] = defaultdict(list)
        readers: dict[Name, list[RunStep]] = defaultdict(list)
        for step in self.steps:
            before = [*self.prerequisites(step), *(each for word in step.effects.words for each in writers[word])]
            for table, actions in step.effects.shared.items():
                for writer in reversed(writers[table]):
                    before.append(writer)
                    if writer not in self.changes or step in self.changes:
                        break
                if actions - READS - {Action.ATTACH}:
                    earlier = readers.pop(table, [])
                    before += [s for s in earlier if actions & DESTRUCTIVE or self.users[table][s] != {Action.REFER}]
                    writers[table].append(step)
                else:
                    readers[table].append(step)
            for name in step.effects.defines:
                writers[name].append(step)
            found[step] = sorted({other for other in before if other in found}, key=self.position.__getitem__)
        return found

    def prerequisites(self, step: RunStep) -> list[RunStep]:
        """Those that it depends on, the migration before it, and those that create its tables."""
        return [self._of[need.maker] for need in self.dependencies.prerequisites(step.node)]

    def readers_before(self, step: RunStep, table: Name) -> list[RunStep]:
        """The builds that read rows which a change then overwrites or removes."""
        users = self.users[table]
        if step not in self.changes or not users[step] & DESTRUCTIVE:
            return []
        builds = (each for each in users if each not in self.changes and Action.READ in users[each])
        return [each for each in builds if self.position[each] < self.position[step]]

    def execution(self, step: RunStep, serial: int) -> Execution:
        """The record of a run of the step as it stands."""
        history, shared, is_change = self.history, step.effects.shared, step in self.changes
        last = history.last.get(step)
        purged = (t for t in shared if shared[t] - READS == {Action.DELETE} or self.readers_before(step, t))
        return Execution(
            id=history.ids[step],
            pipeline=history.pipeline,
            checkout=history.checkout,
            step=step.node.name,
            serial=serial,
            digest=step.digest,
            identities=tuple(dict.fromkeys((step.identity, *(last.identities if last and last.is_change else [])))),
            data=step.data,
            is_change=is_change,
            read=tuple(table for table in shared if shared[table] & {Action.READ, Action.DELETE}),
            wrote=tuple(step.effects.written),
            purged=tuple(purged) if is_change else (),
        )


def _read_through_views(steps: list[RunStep]) -> set[Name]:
    """Returns the views and foreign tables, whose rows lie elsewhere."""
    sources: dict[Name, list[Name]] = {}
    for statement, effects in (each for step in steps for each in step.effects.of.items()):
        if (
            statement
            and (statement.kind == "view" or statement.words[1] == "FOREIGN")
            and not statement.has("MATERIALIZED")
        ):
            for view in (each.table for each in effects if each.action == Action.CREATE):
                sources[view] = [each.table for each in effects if each.action == Action.REFER]
    for step in steps:
        for action, table, statement, *_ in step.effects.every:
            for source in sources.get(table, ()):
                if action == Action.READ and action not in step.effects.uses.get(source, ()):
                    step.effects.add(Effect(action, source, statement))
    return set(sources)


def _tell_nodes(steps: list[RunStep]) -> None:
    """The project's graph lacks what is reached through a function, a view or a policy."""
    defined = {name for step in steps for name in step.effects.defines}
    for node, effects in ((step.node, step.effects) for step in steps):
        known = {(access.table.name.lower(), access.is_table) for access in node.accesses}
        routine = Access(TableName(""), Stage.READS, 0, 1, node.line, at_once=False, is_table=False, path=node.path)
        more = [replace(routine, table=TableName(word)) for word in sorted(effects.words & defined)]
        for (schema, name), actions in effects.shared.items():
            stage = min(_STAGES.get(action, Stage.READS) for action in actions)
            more.append(replace(routine, table=TableName(name, schema), stage=stage, is_table=True))
        node.accesses += [each for each in more if (each.table.name.lower(), each.is_table) not in known]
