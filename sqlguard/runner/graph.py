"""A run's steps in running order, and what ties each to the others."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from sqlguard.errors import UsageError
from sqlguard.model.names import TableName
from sqlguard.model.report import relative_path
from sqlguard.model.summary import Access, Stage
from sqlguard.pipeline.cycles import cycle_text
from sqlguard.pipeline.dependencies import Asset, Dependencies
from sqlguard.questions.starts import named, nodes_under
from sqlguard.runner.effects import DESTRUCTIVE, READS, Action, Effect
from sqlguard.runner.placing import Placer
from sqlguard.runner.scope import Scope
from sqlguard.runner.session import Name
from sqlguard.runner.steps import Step
from sqlguard.workspace import resolved

_STAGES = {
    Action.CREATE: Stage.CREATES,
    Action.INSERT: Stage.FILLS,
    Action.UPDATE: Stage.AMENDS,
    Action.DELETE: Stage.AMENDS,
}


class Graph:
    def __init__(self, scope: Scope, steps: list[Step], placer: Placer) -> None:
        self.scope, self.effects = scope, placer.effects
        self._of = {step.node: step for step in steps}
        self._read_through_views()
        self._tell_nodes()
        self._dependencies = Dependencies(scope.project.makers, scope.nodes)
        self.steps = [self._of[node] for node in self._dependencies.order]
        self.position = {step: at for at, step in enumerate(self.steps)}
        # For each table, the steps that use it in running order, with what they do to it.
        self.users: dict[Name, dict[Step, set[Action]]] = defaultdict(dict)
        self.creator: dict[Name, Step] = {}
        for step in self.steps:
            for table, actions in self.effects[step].shared.items():
                self.users[table][step] = actions
                if table in self.effects[step].creates:
                    self.creator.setdefault(table, step)
        self._place_reports()
        # The steps that the targets take, and those of them that are named themselves and not by a table.
        self.named: set[Step] = set()
        self.asked = [step for name in scope.names for step in self._called(name)]
        if not scope.names:
            is_part = scope.pipeline and scope.pipeline.path != scope.makefile
            self.asked = [step for step in self.steps if not is_part or step.node.path == scope.makefile]

    def _read_through_views(self) -> None:
        sources: dict[Name, list[Name]] = {}
        for effects in self.effects.values():
            for table, made in effects.creates.items():
                if made.statement and (made.is_view or "FOREIGN" in made.statement.words[:2]):
                    under = effects.of[made.statement]
                    if not made.statement.has("MATERIALIZED"):
                        sources[table] = [each.table for each in under if each.action == Action.REFER]
        # The views and foreign tables, whose rows lie elsewhere.
        self.windows = set(sources)
        for effects in self.effects.values():
            for each in effects.every:
                for source in sources.get(each.table, ()) if each.action == Action.READ else ():
                    if Action.READ not in effects.uses.get(source, ()):
                        effects.add(Effect(Action.READ, source, each.statement))

    def _tell_nodes(self) -> None:
        """The project's graph lacks what is reached through a function, a view or a policy."""
        defined = {name for effects in self.effects.values() for name in effects.defines}
        for step, effects in self.effects.items():
            node = step.node
            known = {(access.table.name.lower(), access.is_table) for access in node.accesses}
            routine = Access(TableName(""), Stage.READS, 0, 1, node.line, at_once=False, is_table=False, path=node.path)
            more = [replace(routine, table=TableName(word)) for word in sorted(effects.words & defined)]
            for (schema, name), actions in effects.shared.items():
                stage = min(_STAGES.get(action, Stage.READS) for action in actions)
                more.append(replace(routine, table=TableName(name, schema), stage=stage, is_table=True))
            node.accesses += [each for each in more if (each.table.name.lower(), each.is_table) not in known]

    def _place_reports(self) -> None:
        """Reports of one name keep their folders, or their namespaces."""
        paths = {}
        for step in self.steps:
            effects, node = self.effects[step], step.node
            is_more = effects.written or effects.lasting or step.declared or step.has_shell or step.is_migration
            if not is_more and any(each.is_query for each in step.statements):
                name = (
                    f"{node.name}.sql" if node.task else relative_path(self.scope.root / node.path, self.scope.folder)
                )
                paths[step] = PurePosixPath(*(part for part in name.split("/") if part != "..")).with_suffix(".txt")
        copies = Counter(path.name.lower() for path in paths.values())
        for step, path in paths.items():
            step.report = f"reports/{path if copies[path.name.lower()] > 1 else path.name}"

    def _called(self, name: str) -> list[Step]:
        scope, graph = self.scope, self._dependencies
        nodes = [n for n in graph.nodes if n.task and n.path == scope.makefile and n.task.name.value == name]
        assets: list[Asset] = []
        if not nodes and Path(name).is_file():
            nodes = nodes_under(graph, relative_path(resolved(Path(name)), scope.root))
        elif not nodes:
            nodes, assets = named(scope.project, graph, name)
        self.named.update(self._of[node] for node in nodes)
        nodes += [user.node for asset in assets for user in asset.before(Stage.READS)]
        if not nodes:
            raise UsageError(f"nothing in this pipeline makes or runs '{name}'")
        return [self._of[node] for node in nodes]

    def cycles(self, steps: set[Step]) -> Iterator[str]:
        for links in self._dependencies.cycles({step.node for step in steps}):
            yield f"no order satisfies this cycle: {cycle_text(links)}"

    def readers_before(self, step: Step, table: Name) -> list[Step]:
        users = self.users.get(table, {})
        return [each for each in users if Action.READ in users[each] and self.position[each] < self.position[step]]

    def prerequisites(self, step: Step) -> list[Step]:
        """Those that it depends on, the migration before it, and those that create its tables."""
        return [self._of[need.maker] for need in self._dependencies.prerequisites(step.node)]

    def upstream(self, changes: set[Step]) -> dict[Step, list[Step]]:
        """The steps just before each. A change passes no rerun on, so a build also has those before that."""
        found: dict[Step, list[Step]] = {}
        writers: dict[Name, list[Step]] = defaultdict(list)
        readers: dict[Name, list[Step]] = defaultdict(list)
        definers: dict[str, list[Step]] = defaultdict(list)
        for step in self.steps:
            effects = self.effects[step]
            before = [
                *self.prerequisites(step),
                *(other for word in effects.words & definers.keys() for other in definers[word]),
            ]
            for table, actions in effects.shared.items():
                for writer in reversed(writers[table]):
                    before.append(writer)
                    if writer not in changes or step in changes:
                        break
                if actions - READS - {Action.ATTACH}:
                    before += [
                        each
                        for each in readers.pop(table, ())
                        if actions & DESTRUCTIVE or self.users[table][each] != {Action.REFER}
                    ]
                    writers[table].append(step)
                else:
                    readers[table].append(step)
            for name in effects.defines:
                definers[name].append(step)
            found[step] = [other for other in dict.fromkeys(before) if self.position[other] < self.position[step]]
        return found
