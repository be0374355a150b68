"""Hold what a task declares against what its SQL does."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from sqlguard.lineage.mentions import Mentions
from sqlguard.model.findings import Location
from sqlguard.model.names import TableName, parse_name
from sqlguard.model.sqmake import Output, Text
from sqlguard.model.summary import Access, Stage
from sqlguard.pipeline.makers import Makers
from sqlguard.pipeline.namesakes import SURELY, NodeAccess, likeness
from sqlguard.pipeline.nodes import Node, definitions_of, stretches_of
from sqlguard.pipeline.tasks import path_from
from sqlguard.pipeline.walks import post_order


class Undeclared(NamedTuple):
    """A task uses a table, or `column` of it, that `maker` makes, and does not depend on that task."""

    task: str
    maker: str
    table: TableName
    column: str
    location: Location
    used: Location
    made: Location


class Unmade(NamedTuple):
    """An output that no SQL of its task makes. `made` lists the tables that the SQL does."""

    task: str
    output: str
    location: Location
    made: tuple[str, ...]


class Mismatches:
    """For the tasks of one makefile."""

    def __init__(self, makers: Makers, path: str) -> None:
        self._makers, self._nodes, self._path = makers, makers.nodes, path
        self._tasks = self._nodes.in_file(path)

    def faults(self) -> Iterator[tuple[Location, str]]:
        """Tasks and files that are named and do not exist, and names that are taken."""
        for fault in (fault for pipeline in self._nodes.pipelines for fault in pipeline.faults):
            if fault.path == self._path:
                yield self._at(fault.at), fault.message
        for command in (command for task in self._nodes.makefiles[self._path].tasks for command in task.commands):
            if command.type == "sql" and command.file:
                script = path_from(self._path, command.file.value, self._nodes.root)
                if script not in self._nodes.summaries and not (self._nodes.root / script).exists():
                    yield self._at(command.file), f"the file {script} does not exist"

    def undeclared(self) -> Iterator[Undeclared]:
        for node in self._tasks:
            assert node.task
            listed: set[Node] = set()
            # Later makers first, since depending on one of them may bring in the others.
            missing = [(access, *each) for access in node.accesses for each in self._makers_unwaited(node, access)]
            for access, (maker, made), column, used in sorted(missing, key=lambda each: -self._bits[each[1].node]):
                if not any(other is maker or self._follows(other, maker) for other in listed):
                    listed.add(maker)
                    at = self._at(node.task.name)
                    yield Undeclared(node.name, maker.name, access.table, column, at, used, self._where(made))

    def _makers_unwaited(self, node: Node, access: Access) -> Iterator[tuple[NodeAccess, str, Location]]:
        if not (access.at_once and access.is_table) or access.stage in (Stage.CREATES, Stage.DROPS):
            return
        others = [
            each
            for each in self._makers.writers(access.table)
            if each.node.pipeline is node.pipeline and each.node is not node and each.access.at_once
            if likeness(access.table, each.access.table) == SURELY
        ]
        creators = [each for each in others if each.access.stage == Stage.CREATES]
        if creators and not any(self._follows(node, each.node) for each in creators):
            yield creators[0], "", self._where(access)
        for other in others:
            if other in creators or self._follows(node, other.node) or self._follows(other.node, node):
                continue
            if other.access.stage == Stage.FILLS and access.stage == Stage.READS:
                yield other, "", self._where(access)
            for column in self._added_columns(other.node, access.table):
                if used := self._use_of(node, access.table, column):
                    yield other, column, used

    @cached_property
    def _bits(self) -> dict[Node, int]:
        """A bit for each task, higher than those of the tasks that it depends on."""
        return {node: 1 << at for at, node in enumerate(post_order(self._nodes.tasks, lambda n: n.depends_on))}

    @cached_property
    def _ancestors(self) -> dict[Node, int]:
        found = dict.fromkeys(self._bits, 0)
        # The second pass completes the tasks that are in a cycle.
        for node in (*found, *found):
            for other in node.depends_on:
                found[node] |= found[other] | self._bits[other]
        return found

    def _follows(self, node: Node, other: Node) -> bool:
        return bool(self._ancestors[node] & self._bits[other])

    def _added_columns(self, node: Node, table: TableName) -> set[str]:
        assert node.task
        declared = [o.column.value for o in node.task.outputs if o.column and parse_name(o.name.value).may_be(table)]
        changes = [made for _, made in definitions_of(self._nodes, node, table) if made.kind == "alter"]
        return {name.lower() for name in (*declared, *(column.name for made in changes for column in made.columns))}

    def _use_of(self, node: Node, table: TableName, column: str) -> Location | None:
        for binder, span in stretches_of(self._nodes, node):
            used = Mentions(self._nodes.catalogue, table, column).first_in(binder, span.start)
            if used and used.line <= binder.file.line_of(span.stop - 1):
                return used
        return None

    def unmade(self) -> Iterator[Unmade]:
        for node in self._tasks:
            assert node.task
            unmade = [output for output in node.task.outputs if not output.is_file and not self._makes(node, output)]
            if not unmade or not self._is_all_known(node):
                continue
            for output in unmade:
                name = f"{output.name.value}.{output.column.value}" if output.column else output.name.value
                made = tuple(str(a.table) for a in node.accesses if a.is_table and a.stage == Stage.CREATES)
                yield Unmade(node.name, name, self._at(output.column or output.name), made)

    def _makes(self, node: Node, output: Output) -> bool:
        table = parse_name(output.name.value)
        writes = [a for a in node.accesses if a.is_table and a.stage < Stage.READS and a.table.may_be(table)]
        if not output.column:
            return any(access.stage in (Stage.CREATES, Stage.FILLS) for access in writes)
        column = output.column.value.lower()
        for access in writes:
            for binder, made in definitions_of(self._nodes, node, access.table):
                after = binder.table(access.table, made.statement + 1) if made.kind != "alter" else None
                named = [*(each.name for each in made.columns), *(new for _, new in made.renamed_columns)]
                if column in map(str.lower, named) or (
                    made.kind != "drop" and after and after.has_column(column) is not False
                ):
                    return True
        return False

    def _is_all_known(self, node: Node) -> bool:
        """A shell command, a call or a gap could make anything. A task with no commands only groups others."""
        assert node.task
        if not node.task.commands or any(command.type == "sh" for command in node.task.commands):
            return False
        for binder, span in stretches_of(self._nodes, node):
            facts = binder.facts
            writing = {write.statement for write in facts.writes} | {made.statement for made in facts.definitions}
            bare = (
                facts.statements[q.statement] for q in facts.queries if not q.relations and q.statement not in writing
            )
            calls = (each for each in facts.objects if each.role == "calls")
            unknown = (write for write in facts.writes if write.table and write.table.unknown_name)
            if any(each.start in span for doubts in (facts.gaps, bare, calls, unknown) for each in doubts):
                return False
        return all(path in self._nodes.summaries for path, _ in node.stretches)

    def _at(self, text: Text) -> Location:
        return self._nodes.binder(self._path).locate(text.start, text.end)

    def _where(self, access: Access) -> Location:
        return self._nodes.binder(access.path).locate(access.start, access.end)
