"""What a run may touch: the tasks of one makefile, or the scripts in some folders."""

import os
from pathlib import Path

from msgspec.structs import replace

from sqlguard.check.engine import no_sql_found
from sqlguard.config.files import project_root
from sqlguard.config.loading import Request
from sqlguard.errors import UsageError
from sqlguard.files.layouts.numbered import is_in_a_folder_of_migrations
from sqlguard.files.store import Progress
from sqlguard.model.report import relative_path
from sqlguard.model.sqmake import FILE_NAMES, Fault
from sqlguard.model.summary import Stage
from sqlguard.pipeline.dependencies import Asset, Dependencies
from sqlguard.pipeline.nodes import Node
from sqlguard.questions.starts import named, nodes_under
from sqlguard.reading.undo import has_migration_marks
from sqlguard.runner.steps import Sources
from sqlguard.workspace import open_workspace, resolved

_FAULTS_TOLD = 5
_MIGRATION = "is a migration, which is for a migration tool to apply"


def _makefile_in(folder: Path) -> Path | None:
    return next((folder / name for name in FILE_NAMES if (folder / name).is_file()), None)


def _is_folder(target: str) -> bool:
    """Beside a makefile, a plain word is a task even if a folder has its name."""
    return Path(target).is_dir() and (target == "." or "/" in target or not _makefile_in(Path()))


def _folders_around(names: list[str]) -> list[Path]:
    """The working folder, unless the scripts named lie outside it."""
    here, scripts = Path.cwd(), [resolved(Path(name)) for name in names if Path(name).is_file()]
    return list(dict.fromkeys(here if each.is_relative_to(here) else each.parent for each in scripts)) or [here]


def _makefiles_above(file: Path) -> list[Path]:
    """Outside git and any config, only these show that a makefile is part of a larger pipeline."""
    return [] if project_root(file.parent) else list(filter(None, map(_makefile_in, reversed(file.parents))))


class Targets:
    """`names` are the targets that narrow it. `folder` is where it runs."""

    def __init__(self, request: Request, targets: list[str], progress: Progress | None) -> None:
        folders = list(filter(_is_folder, targets))
        given = [target for target in targets if target.lower().endswith((".yml", ".yaml"))]
        self.names = [target for target in targets if target not in (*folders, *given)]
        self.folders = [resolved(Path(each)) for each in folders] or _folders_around(self.names)
        makefiles = [resolved(Path(each)) for each in given] or list(filter(None, map(_makefile_in, self.folders)))
        if len(makefiles) > 1 or (makefiles and len(self.folders) > 1):
            raise UsageError("a run takes one sqmake.yml, or folders of scripts")
        paths = [*_makefiles_above(makefiles[0]), *makefiles] if makefiles else self.folders
        self.request = replace(request, paths=tuple(paths), makefiles=tuple(makefiles), embedded=False)
        workspace = open_workspace(self.request)
        self.project, self.root = workspace.load(progress).project, workspace.root
        nodes, self.sources = self.project.nodes, Sources(self.project.config)
        self.makefile = relative_path(makefiles[0], self.root) if makefiles else ""
        self.pipeline = next((each for each in nodes.pipelines if self.makefile in each.paths), None)
        # The files in its folders that are not run, each with the reason.
        self.left_out: dict[str, str] = {}
        if self.pipeline:
            self.folder = (self.root / self.pipeline.path).parent
            self.nodes = [node for node in nodes.tasks if node.pipeline is self.pipeline]
        elif makefiles:
            raise UsageError(f"{self.makefile} is excluded by the config")
        else:
            self.folder = Path(os.path.commonpath(self.folders))
            for path in filter(workspace.covers, self.project.paths):
                if reason := self._why_left_out(path):
                    self.left_out[path] = reason
            scripts = (node for node in nodes.every if not node.task and workspace.covers(node.path))
            self.nodes = [node for node in scripts if node.path not in self.left_out]
            if not (self.nodes or self.left_out):
                raise no_sql_found(self.request)

    def _why_left_out(self, path: str) -> str:
        if path in self.project.makefiles:
            return "is a pipeline of its own"
        if reason := self.project.nodes.why_left_out(path):
            return reason
        return _MIGRATION if self._is_migration(path) or has_migration_marks(self.sources.text(path)) else ""

    def _is_migration(self, path: str) -> bool:
        member = self.project.catalogue.member(path)
        # Outside git and any config, the folder that was asked for is the root, and may be `migrations` itself.
        whole = path if project_root(self.root) else f"{self.root.name}/{path}"
        return bool(member and member.source.kind == "migrations") or is_in_a_folder_of_migrations(whole)

    @property
    def home(self) -> Path:
        """What its steps' names are relative to."""
        return self.root / self.pipeline.path if self.pipeline else self.root

    @property
    def url(self) -> str:
        """The `db` of the makefile asked for, or else of the one that includes it."""
        return (self.project.makefiles[self.makefile].db or self.pipeline.makefile.db) if self.pipeline else ""

    def refuse_faults(self) -> None:
        """No baseline can make a malformed pipeline run."""
        if not self.pipeline:
            return
        faults, sources = [], self.sources
        for path in sorted(self.pipeline.paths):
            sources.text(path)
            faults += [Fault(path, *fault) for fault in self.project.makefiles[path].faults]
        if told := (faults or self.pipeline.faults)[:_FAULTS_TOLD]:
            raise UsageError("; ".join(f"{sources.where(each.path, each.at.start)}: {each.message}" for each in told))

    def is_named(self, node: Node) -> bool:
        if node.task:
            return node.name in self.names or (node.path == self.makefile and node.task.name.value in self.names)
        return any(resolved(Path(name)) == self.root / node.path for name in self.names)

    def choose(self, graph: Dependencies) -> list[Node]:
        """Return the nodes that the targets take."""
        if not self.names:
            is_part = self.pipeline and self.pipeline.path != self.makefile
            return [node for node in graph.order if not is_part or node.path == self.makefile]
        asked = []
        for name in self.names:
            nodes = [n for n in graph.nodes if n.task and n.path == self.makefile and n.task.name.value == name]
            assets: list[Asset] = []
            if not nodes and Path(name).is_file():
                path = relative_path(resolved(Path(name)), self.root)
                if path in self.left_out:
                    raise UsageError(f"{name} is left out, since it {self.left_out[path]}")
                nodes = nodes_under(graph, path)
            elif not nodes:
                nodes, assets = named(self.project, graph, name)
            if not (nodes := nodes + [each.node for asset in assets for each in asset.before(Stage.READS)]):
                raise UsageError(f"nothing in this pipeline makes or runs '{name}'")
            asked += nodes
        return asked

    def would_hold(self, name: str) -> bool:
        """Whether a step that is no longer there would be run, had it stayed."""
        if self.names:
            return False
        if self.pipeline:
            return self.pipeline.path == self.makefile
        return name not in self.project.summaries and any(map((self.root / name).is_relative_to, self.folders))
