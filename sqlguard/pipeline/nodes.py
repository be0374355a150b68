"""The things that run: each task of a `sqmake.yml`, and each script that no task runs."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from sqlguard.binding.binder import Binder, binder_of, lone_binder
from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.model.ddl import Definition
from sqlguard.model.names import TableName, parse_name
from sqlguard.model.sources import Member
from sqlguard.model.sqmake import Command, Makefile, Task
from sqlguard.model.summary import Access, Stage, Summary
from sqlguard.pipeline.accesses import combined, single_accesses
from sqlguard.pipeline.tasks import NamedTask, Pipeline, path_from, pipelines_of

CONFIG_SCRIPT = ".config.sql"
_TEARDOWN = re.compile(
    r"tear_?down|uninstall|downgrade|rollback|destroy|reset|(?:drop|delete)[_-]?all"
    r"|(?:^|[/._-])(?:downs?|undo|revert)[./]",
    re.I,
)


class Stretch(NamedTuple):
    """Some of a task's SQL: a whole file, or the part of a makefile that is one command's."""

    path: str
    span: range = range(2**32)


class Node(Struct, eq=False):
    """A script, named by its path, or a task. Its accesses have their names placed."""

    name: str
    path: str
    line: int
    accesses: list[Access]
    # Where it stands. Of several nodes that create a table, a reader takes the one that shares most of this.
    place: tuple[str, ...]
    pipeline: Pipeline | None = None
    task: Task | None = None
    stretches: tuple[Stretch, ...] = ()
    depends_on: list[Node] = []
    # Its place in a series of migrations.
    migration: Member | None = None

    @property
    def files(self) -> list[str]:
        """The files that say what it does."""
        return list(dict.fromkeys((self.path, *(stretch.path for stretch in self.stretches))))


def stretches_of(nodes: Nodes, node: Node) -> list[tuple[Binder, range]]:
    """A node's SQL, as far as it was read."""
    stretches = node.stretches if node.task else (Stretch(node.path),)
    return [(nodes.binder(path), span) for path, span in stretches if nodes.catalogue.index.has_script(path)]


def definitions_of(nodes: Nodes, node: Node, table: TableName) -> list[tuple[Binder, Definition]]:
    """A node's DDL about a table."""
    ddl = ((each, span) for binder, span in stretches_of(nodes, node) for each in binder.file.ddl(table))
    return [(nodes.binder(each.file.path), each.definition) for each, span in ddl if each.definition.start in span]


def natural_order(path: str) -> list[str | int]:
    """Puts `2_b.sql` before `10_a.sql`."""
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"([0-9]{1,30})", path.lower()))]


class Nodes:
    """A project's scripts and tasks. `makefiles` are its `sqmake.yml` files and those that they include."""

    def __init__(self, catalogue: Catalogue, makefiles: Mapping[str, Makefile], root: Path) -> None:
        self.catalogue, self.makefiles, self.root = catalogue, makefiles, root
        self._inline: dict[str, list[Access]] = {}
        self.pipelines = pipelines_of(makefiles, root)
        self.tasks = [node for pipeline in self.pipelines for node in self._tasks_of(pipeline)]
        self._in_tasks: dict[str, list[Node]] = {path: [] for path in makefiles}
        for task in self.tasks:
            for path in task.files:
                self._in_tasks.setdefault(path, []).append(task)

    def binder(self, path: str) -> Binder:
        return binder_of(self.catalogue.files[path], self.catalogue)

    @property
    def summaries(self) -> Mapping[str, Summary]:
        return self.catalogue.index.summaries

    def script(self, path: str) -> Node | None:
        """None for a file that is not run by itself."""
        return self.catalogue.memo.ask(None, self._script, path)

    def _script(self, path: str) -> Node | None:
        place = tuple(path.split("/"))
        is_own = path not in self._in_tasks and place[-1] != CONFIG_SCRIPT and not self.why_left_out(path)
        member = self.catalogue.member(path)
        migration = member if member and member.is_step else None
        accesses = self._accesses(path) if is_own else []
        # Most of dbt's YAML only describes its models.
        is_own &= bool(accesses) or not path.endswith((".yml", ".yaml"))
        return Node(path, path, 1, accesses, place, migration=migration) if is_own else None

    def why_left_out(self, path: str) -> str:
        """Why a script has no place among the others, to follow "it". Empty if it has one."""
        summary = self.catalogue.index.summary(path)
        undoes = summary.member and summary.member.undoes
        if path in self._in_tasks or not (undoes or summary.runs_scripts or _TEARDOWN.search(path)):
            return ""
        stages = {access.stage for access in summary.accesses}
        if summary.runs_scripts and not stages:
            return "only runs other scripts"
        only_drops = Stage.DROPS in stages and not stages & {Stage.CREATES, Stage.FILLS}
        tears_down = only_drops and _TEARDOWN.search(path) and not (summary.member and summary.member.is_step)
        return "undoes the work of other scripts" if undoes or tears_down else ""

    @property
    def every(self) -> list[Node]:
        """Tasks as they are listed, then scripts by their paths."""
        return self.catalogue.memo.ask([], self._every)

    def _every(self) -> list[Node]:
        return [*self.tasks, *filter(None, map(self.script, sorted(self.summaries, key=natural_order)))]

    def in_file(self, path: str) -> list[Node]:
        """A script, the tasks that run it, or a makefile's tasks."""
        return [node] if (node := self.script(path)) else self._in_tasks.get(path, [])

    def _accesses(self, path: str) -> list[Access]:
        return [self._placed(access, path) for access in self.catalogue.index.summary(path).accesses]

    def _placed(self, access: Access, path: str) -> Access:
        placement, table = self.catalogue.placement, access.table
        placed = placement.place(table, path)
        if table.dbt:
            # A source is never a model, whatever their names.
            placed = replace(placed, dbt="source" if table.dbt == "source" else "ref")
        elif table.search_path and access.stage != Stage.CREATES:
            placed = self.catalogue.place(placed)
        return replace(access, table=placed, path=path)

    def _tasks_of(self, pipeline: Pipeline) -> list[Node]:
        nodes = {name: self._task(named, pipeline) for name, named in pipeline.tasks.items()}
        for name, node in nodes.items():
            node.depends_on = [nodes[other] for other in pipeline.depends_on[name]]
        self._count_declared_tables(list(nodes.values()))
        return list(nodes.values())

    def _task(self, named: NamedTask, pipeline: Pipeline) -> Node:
        stretches = tuple(each for command in named.task.commands for each in self._stretches(command, named.path))
        accesses = combined(access for stretch in stretches for access in self._accesses_in(stretch))
        line = self.binder(named.path).file.line_of(named.task.name.start)
        place = (*pipeline.path.split("/"), named.name)
        return Node(named.name, named.path, line, accesses, place, pipeline, named.task, stretches)

    def _stretches(self, command: Command, makefile: str) -> Iterator[Stretch]:
        if command.type == "sql" and command.file:
            yield Stretch(path_from(makefile, command.file.value, self.root))
        yield from (Stretch(makefile, range(text.start, text.end)) for text in command.sql_parts)

    def _accesses_in(self, stretch: Stretch) -> list[Access]:
        path = stretch.path
        if path not in self.makefiles:
            return self._accesses(path) if self.catalogue.index.has_script(path) else []
        if path not in self._inline:
            alone = lone_binder(self.binder(path).facts, path)
            self._inline[path] = [self._placed(access, path) for access in single_accesses(alone)]
        inline, edges = self._inline[path], (stretch.span.start, stretch.span.stop)
        first, last = (bisect_left(inline, edge, key=lambda access: access.start) for edge in edges)
        return inline[first:last]

    def _count_declared_tables(self, tasks: list[Node]) -> None:
        """Only its outputs tell what a shell command does."""
        created = defaultdict(list)
        for access in (access for node in tasks for access in node.accesses if access.stage == Stage.CREATES):
            created[access.table.name.lower()].append(access.table)
        for node in tasks:
            assert node.task
            if not any(each.type == "sh" for each in node.task.commands):
                continue
            for output in node.task.outputs:
                table, at = parse_name(output.name.value), output.name
                is_made = output.column or any(map(table.may_be, created[table.name.lower()]))
                if not output.is_file and not any(
                    table.may_be(a.table) and a.stage < Stage.READS for a in node.accesses
                ):
                    stage = Stage.AMENDS if output.column else Stage.FILLS if is_made else Stage.CREATES
                    line = self.binder(node.path).file.line_of(at.start)
                    declared = self._placed(Access(table, stage, at.start, at.end, line), node.path)
                    node.accesses = combined([*node.accesses, declared])
