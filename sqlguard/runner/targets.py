"""From a scope to the steps that its targets take, in running order."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from functools import cached_property
from pathlib import Path, PurePosixPath

from sqlguard.errors import UsageError
from sqlguard.model.names import TableName
from sqlguard.model.report import relative_path
from sqlguard.model.summary import Access, Stage
from sqlguard.pipeline.dependencies import Dependencies
from sqlguard.pipeline.handlers import Handler
from sqlguard.pipeline.nodes import Node, definitions_of
from sqlguard.pipeline.walks import post_order
from sqlguard.questions.starts import named, nodes_under
from sqlguard.runner.scope import Scope
from sqlguard.runner.steps import Files, Step
from sqlguard.workspace import resolved

_WORD = re.compile(r"(\w+)(\s*\()?")
# A schema is made where it is missing, and no query names a trigger.
_NEVER_AWAITED = ("schema", "database", "trigger")


class Steps:
    """`every` step of the scope. Those `asked` for are named by a target, and those `chosen` include their upstream."""

    def __init__(self, scope: Scope, files: Files) -> None:
        self.scope = scope
        self.of = {node: Step(node, files, scope.folder) for node in scope.nodes}
        self._note_routines_used()
        self.graph = Dependencies(scope.project, scope.nodes)
        self.every = [self.of[node] for node in self.graph.order]
        for node, step in self.of.items():
            step.upstream = [self.of[other] for other in self._upstream(node)]
            written = (part for part in self.graph.parts[node] if part.life.is_table and part.stage < Stage.READS)
            step.written_tables = [part.access.table for part in written]
        self._place_reports()

    def _upstream(self, node: Node) -> list[Node]:
        """A task waits only for what it declares, and for the tables that it cannot do without."""
        graph = self.graph
        found = list(graph.upstream(node))
        if node.task:
            creators = {each.node for part in graph.parts[node] for each in part.life.creators}
            found = [other for other in found if other in creators or other in node.depends_on]
        return [other for other in found if graph.position[other] < graph.position[node]]

    def _note_routines_used(self) -> None:
        """Mining does not follow a function or a type into the queries that use it, so their words are searched."""
        defined: dict[str, TableName] = {}
        for access in (each for node in self.of for each in node.accesses if not each.is_table):
            for each in self.scope.project.resolver(access.path).facts.objects:
                if each.start == access.start and each.role == "defines" and each.kind not in _NEVER_AWAITED:
                    defined[access.table.name.lower()] = access.table
        for node, step in self.of.items() if defined else ():
            used = {(word.lower(), bool(call)) for command in step.sql for word, call in _WORD.findall(command.text)}
            known = {access.table.name.lower() for access in node.accesses if not access.is_table}
            for word in sorted({word for word, _ in used} & defined.keys() - known):
                is_called = (word, True) in used
                node.accesses.append(Access(defined[word], Stage.READS, 0, 1, node.line, True, is_called, False))

    def _place_reports(self) -> None:
        """Reports of one name keep their folders, or their namespaces."""
        paths = {step: self._report_path(step.node) for step in self.every if step.only_reads}
        copies = Counter(path.name.lower() for path in paths.values())
        for step, path in paths.items():
            step.report = self.scope.folder / "reports" / (path if copies[path.name.lower()] > 1 else path.name)

    def _report_path(self, node: Node) -> PurePosixPath:
        if node.task:
            return PurePosixPath(*(part for part in f"{node.name}.txt".split("/") if part != ".."))
        return PurePosixPath(relative_path(self.scope.root / node.path, self.scope.folder)).with_suffix(".txt")

    @cached_property
    def asked(self) -> list[Step]:
        scope = self.scope
        if scope.names:
            return [self.of[node] for name in scope.names for node in self._nodes_named(name)]
        is_part = scope.pipeline and scope.pipeline.path != scope.makefile
        return [step for step in self.every if not is_part or step.node.path == scope.makefile]

    def _nodes_named(self, name: str) -> list[Node]:
        scope, graph = self.scope, self.graph
        nodes = [n for n in graph.nodes if n.task and n.path == scope.makefile and n.task.name.value == name]
        if not nodes and Path(name).is_file():
            nodes = nodes_under(graph, relative_path(resolved(Path(name)), scope.root))
        elif not nodes:
            nodes, lives = named(scope.project, graph, name)
            nodes += [handler.node for life in lives for handler in life.before(Stage.READS)]
        if not nodes:
            raise UsageError(f"nothing in this pipeline makes or runs '{name}'")
        return nodes

    @cached_property
    def chosen(self) -> list[Step]:
        needed = set(post_order(self.asked, lambda step: step.upstream))
        return [step for step in self.every if step in needed]

    def refuse_rivals(self) -> None:
        """Each would replace the other's table, and which one a third step saw would be chance."""
        chosen = {step.node for step in self.chosen}
        creators: dict[str, list[Handler]] = defaultdict(list)
        used: set[str] = set()
        for life in (life for life in self.graph.lives if life.is_table):
            creators[life.name.key] += [each for each in life.creators if each.node in chosen and each.access.at_once]
            if any(each.node in chosen for each in life.after(Stage.CREATES)):
                used.add(life.name.key)
        for table in sorted(table for table in used if len(creators[table]) > 1):
            names = [
                self.of[node].name
                for node, access in creators[table]
                if not any(made.keeps_rows for _, made in definitions_of(self.scope.project, node, access.table))
            ]
            if len(names) > 1:
                listed = " and ".join(names[:3])
                raise UsageError(f"{listed} each create {table}; `exclude` all but one, or run a smaller folder")
