"""From the targets on the command line to the steps that they take, in running order."""

from __future__ import annotations

import os
import re
from collections import Counter
from functools import cached_property
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from sqlguard.config.files import project_root
from sqlguard.config.loading import Request
from sqlguard.engine import no_sql_found
from sqlguard.errors import UsageError
from sqlguard.model.names import TableName
from sqlguard.model.report import relative_path
from sqlguard.model.sqmake import FILE_NAMES, Fault
from sqlguard.model.summary import Access, Stage
from sqlguard.project.dependencies import Dependencies
from sqlguard.project.nodes import Node
from sqlguard.project.tasks import Pipeline
from sqlguard.project.walks import post_order
from sqlguard.questions.starts import named, nodes_under
from sqlguard.runner.steps import Files, Step
from sqlguard.sources.store import Progress
from sqlguard.workspace import open_workspace, resolved

_WORD = re.compile(r"(\w+)(\s*\()?")


def _makefile_in(folder: Path) -> Path | None:
    return next((folder / name for name in FILE_NAMES if (folder / name).is_file()), None)


class Scope:
    """What a run may touch: the tasks of one makefile, or the scripts in some folders. Other targets narrow it."""

    def __init__(self, request: Request, targets: list[str], progress: Progress | None) -> None:
        here = Path.cwd()
        # Beside a makefile, a plain word is a task even if a folder has its name.
        folders = [
            each for each in targets if Path(each).is_dir() and (each == "." or "/" in each or not _makefile_in(here))
        ]
        makefiles = [each for each in targets if each.lower().endswith((".yml", ".yaml"))]
        self.names = [each for each in targets if each not in (*folders, *makefiles)]
        self.folders = [resolved(Path(each)) for each in folders] or self._folders_of_scripts(here)
        found = [resolved(Path(each)) for each in makefiles] or list(filter(None, map(_makefile_in, self.folders)))
        if len(found) > 1 or (found and len(self.folders) > 1):
            raise UsageError("a run takes one sqmake.yml, or folders of scripts")
        # Outside git and any config, a makefile further up may include the one asked for.
        outer = [
            each
            for file in found
            if not project_root(file.parent)
            for each in map(_makefile_in, file.parents[::-1])
            if each
        ]
        self.request = replace(request, paths=(*outer, *found) or tuple(self.folders), makefiles=tuple(found))
        workspace = open_workspace(self.request)
        self.project, self.root = workspace.load(progress).project, workspace.root
        self.makefile = relative_path(found[0], self.root) if found else ""
        self.pipeline = next((each for each in self.project.nodes.pipelines if self.makefile in each.paths), None)
        if found and not self.pipeline:
            raise UsageError(f"{relative_path(found[0], here)} is excluded by the config")
        self.folder = (
            (self.root / self.pipeline.path).parent if self.pipeline else Path(os.path.commonpath(self.folders))
        )
        self.nodes = [node for node in self.project.nodes.every if node.pipeline is self.pipeline]
        self.left_out: list[str] = []
        if not self.pipeline:
            self.nodes = [node for node in self.nodes if workspace.covers(node.path)]
            others = (path for path in self.project.paths if workspace.covers(path))
            self.left_out = [p for p in others if p in self.project.makefiles or self.project.nodes.takes_back(p)]
            if not self.nodes:
                raise no_sql_found(self.request)

    def _folders_of_scripts(self, here: Path) -> list[Path]:
        scripts = [resolved(Path(name)) for name in self.names if Path(name).is_file()]
        return list(dict.fromkeys(here if each.is_relative_to(here) else each.parent for each in scripts)) or [here]

    @property
    def home(self) -> Path:
        """What its steps' names are relative to."""
        return self.root / self.pipeline.path if self.pipeline else self.root

    @property
    def url(self) -> str:
        """The `db` of the makefile asked for, or else of the one that includes it."""
        return (self.project.makefiles[self.makefile].db or self.pipeline.makefile.db) if self.pipeline else ""

    def refuse_faults(self, files: Files) -> None:
        pipeline: Pipeline | None = self.pipeline
        for path in sorted(pipeline.paths) if pipeline else ():
            files.text(path)
        malformed = (
            [Fault(path, *fault) for path in sorted(pipeline.paths) for fault in self.project.makefiles[path].faults]
            if pipeline
            else []
        )
        if faults := malformed or (pipeline.faults if pipeline else []):
            raise UsageError(
                "; ".join(f"{files.where(each.path, each.at.start)}: {each.message}" for each in faults[:5])
            )


class Steps:
    """`every` step of the scope. Those `asked` for are named by a target, and those `chosen` include their upstream."""

    def __init__(self, scope: Scope, files: Files) -> None:
        self._scope, self.folder = scope, scope.folder
        steps = {node: Step(node, files, scope.folder) for node in scope.nodes}
        self._note_routines_used(steps)
        self.graph = graph = Dependencies(scope.project, scope.nodes)
        self.of = {node: steps[node] for node in graph.order}
        self.every = list(self.of.values())
        for node, step in self.of.items():
            musts = {need.maker for need in graph.musts(node)}
            for other, parts in graph.upstream(node).items():
                # A task waits for what it declares, and for the tables that it cannot do without.
                creates = (
                    handler.node is other for part in parts for handler in part.life.stages.get(Stage.CREATES, ())
                )
                if graph.position[other] < graph.position[node] and (not node.task or other in musts or any(creates)):
                    step.upstream.append(steps[other])
            step.indirect_tables = [
                part.access.table for part in graph.parts[node] if part.life.is_table and part.stage < Stage.READS
            ]
        self._place_reports()

    def _note_routines_used(self, steps: dict[Node, Step]) -> None:
        """Mining does not follow a function or a type into the queries that use it, so their words are searched."""
        project, defined = self._scope.project, dict[str, TableName]()
        for access in (each for node in steps for each in node.accesses):
            if not access.is_table and access.stage == Stage.CREATES:
                kinds = {
                    each.kind for each in project.resolver(access.path).facts.objects if each.start == access.start
                }
                defined |= (
                    {} if kinds & {"schema", "database", "trigger"} else {access.table.name.lower(): access.table}
                )
        for node, step in steps.items() if defined else ():
            used = {(word.lower(), bool(call)) for command in step.sql for word, call in _WORD.findall(command.text)}
            known = {access.table.name.lower() for access in node.accesses if not access.is_table}
            node.accesses += [
                Access(defined[word], Stage.READS, 0, 1, node.line, True, (word, True) in used, False, path=node.path)
                for word in sorted({word for word, _ in used} & defined.keys() - known)
            ]

    def _place_reports(self) -> None:
        """Scripts of one name in different folders keep their folders under `reports`."""
        scope, reporting = self._scope, [step for step in self.every if step.only_reads and not step.declared_tables]
        paths = {
            step: PurePosixPath(re.sub(r"(^|/)\.\.?(?=/|$)|^/", r"\1_", step.node.name) + ".sql")
            if step.node.task
            else PurePosixPath(relative_path(scope.root / step.node.path, scope.folder))
            for step in reporting
        }
        stems = Counter(path.stem.lower() for path in paths.values())
        for step, path in paths.items():
            step.report = (
                scope.folder
                / "reports"
                / (path if stems[path.stem.lower()] > 1 else Path(path.name)).with_suffix(".txt")
            )

    @cached_property
    def asked(self) -> list[Step]:
        scope = self._scope
        if scope.names:
            return [self.of[node] for name in scope.names for node in self._nodes_named(name)]
        is_part = scope.pipeline and scope.pipeline.path != scope.makefile
        return [step for step in self.every if not is_part or step.node.path == scope.makefile]

    def _nodes_named(self, name: str) -> list[Node]:
        scope, graph = self._scope, self.graph
        tasks = [n for n in graph.nodes if n.task and n.path == scope.makefile and n.task.name.value == name]
        if tasks or Path(name).is_file():
            nodes = tasks or nodes_under(graph, relative_path(resolved(Path(name)), scope.root))
        else:
            nodes, lives = named(scope.project, graph, name)
            nodes += [handler.node for life in lives for handler in life.handlers(range(Stage.READS))]
        if not nodes:
            raise UsageError(f"nothing in this pipeline makes or runs '{name}'")
        return nodes

    @cached_property
    def chosen(self) -> list[Step]:
        needed = set(post_order(self.asked, lambda step: step.upstream))
        return [step for step in self.every if step in needed]

    def is_gone(self, name: str) -> bool:
        """Whether a step that once ran would be among those asked for, had it not been removed."""
        scope = self._scope
        if scope.names or name in self._names:
            return False
        if scope.pipeline:
            return scope.pipeline.path == scope.makefile
        return name not in scope.project.summaries and any(map((scope.root / name).is_relative_to, scope.folders))

    @cached_property
    def _names(self) -> set[str]:
        return {node.name for node in self.of}

    def refuse_rivals(self) -> None:
        """Each would replace the other's table, and which one a third step saw would be chance."""
        chosen = {step.node for step in self.chosen}
        for table, makers in self._makers_of_used_tables(chosen).items():
            if len(makers) > 1:
                names = " and ".join(self.of[node].name for node in list(makers)[:3])
                raise UsageError(f"{names} each create {table}; `exclude` all but one, or run a smaller folder")

    def _makers_of_used_tables(self, chosen: set[Node]) -> dict[str, dict[Node, None]]:
        lives = [life for life in self.graph.lives if life.is_table and Stage.CREATES in life.stages]
        used = {life.name.key for life in lives if any(each.node in chosen for each in life.after(Stage.CREATES))}
        makers: dict[str, dict[Node, None]] = {}
        for node, access in (each for life in lives if life.name.key in used for each in life.stages[Stage.CREATES]):
            made = self._scope.project.resolver(access.path).steps(access.table)
            if node in chosen and access.at_once and not any(step.definition.keeps_rows for step in made):
                makers.setdefault(access.table.key, {})[node] = None
        return makers
