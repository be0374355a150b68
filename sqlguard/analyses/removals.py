"""Find the tables and columns that a script removes for good, and the scripts that still use them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from sqlguard.catalogue.catalogue import Step, is_same
from sqlguard.catalogue.migrations import is_undo, runs_after, runs_once
from sqlguard.lineage.mentions import Mentions
from sqlguard.model.findings import Location
from sqlguard.model.names import TableName

if TYPE_CHECKING:
    from sqlguard.binding.resolver import Resolver
    from sqlguard.project.project import Project


class Removal(NamedTuple):
    """A table, or with `column` one of its columns, that is dropped or, with `new_name`, renamed."""

    table: TableName
    column: str
    new_name: str
    step: Step

    @property
    def location(self) -> Location:
        return self.step.resolver.locate(self.step.definition.start, self.step.definition.end)

    def uses(self) -> Iterator[Location]:
        """Each use in the scripts that may run afterwards. Files are loaded as the uses are asked for."""
        own, project = self.step.resolver, _project(self.step)
        mentions = Mentions(project, self.table, self.column.lower())
        # A file that creates the table uses it as it stood then.
        creators = {step.resolver.path for step in _steps(project, self.table) if _creates(step, self.table)}
        for path in mentions.paths():
            is_own = path == own.path
            if is_own or (path not in creators and _outlives(path, own.path)):
                yield from mentions.all_in(project.resolver(path), self.step.definition.end if is_own else 0)


def removals(resolver: Resolver) -> Iterator[Removal]:
    facts = resolver.facts
    # What could not be read may create anything again.
    unread = max((gap.end for gap in facts.gaps if gap.serious or not runs_once(resolver.path)), default=0)
    judges_tables = runs_once(resolver.path) or _only_retires(resolver)
    for definition in facts.definitions:
        gone = [(column, "") for column in definition.dropped_columns] + list(definition.renamed_columns)
        if definition.kind in ("drop", "rename") and judges_tables:
            gone = [("", str(definition.table) if definition.kind == "rename" else "")]
        old = definition.other if definition.kind == "rename" else definition.table
        if not gone or not old or old.temporary or old.unknown_name or definition.end < unread:
            continue
        if is_undo(resolver.path) or 0 <= facts.undo_start < definition.start:
            return
        for column, new_name in gone:
            table = resolver.place(old)
            removal = Removal(table, column, new_name, Step(table, definition, resolver))
            if _is_final(removal):
                yield removal


def _only_retires(resolver: Resolver) -> bool:
    """A script that also builds or loads tables drops them to make room."""
    facts = resolver.facts
    return not facts.queries and all(write.operation in ("drop", "rename", "alter") for write in facts.writes)


def _project(step: Step) -> Project:
    assert step.resolver.project
    return step.resolver.project


def _steps(project: Project, table: TableName) -> Iterator[Step]:
    for path in project.catalogue.paths(table):
        yield from project.resolver(path).steps(table)


def _outlives(path: str, remover: str) -> bool:
    if is_undo(path):
        return False
    if runs_once(path):
        return bool(runs_after(path, remover))
    # Numbered or dated scripts in one folder tree are a series of their own, whatever they are called.
    is_series = path.partition("/")[0] == remover.partition("/")[0] or "/" not in path + remover
    return runs_once(remover) or not (is_series and all(any(map(str.isdigit, each)) for each in (path, remover)))


def _is_final(removal: Removal) -> bool:
    own, start, table = removal.step.resolver, removal.step.definition.start, removal.table
    is_migration, project = runs_once(own.path), _project(removal.step)
    for step in own.steps(table):
        # Any script but a migration is free to clear away what it made.
        if _undoes(step, removal) if step.definition.start >= start else not is_migration and _restores(step, removal):
            return False
    if any(own.steps(TableName(table.name, temporary=True))):
        return False
    for step in _steps(project, table):
        path = step.resolver.path
        if path == own.path or is_undo(path) or runs_after(path, own.path) is False:
            continue
        if runs_after(path, own.path):
            if _undoes(step, removal):
                return False
        elif _restores(step, removal) and (_may_run_again(step, table) or _tears_down(removal, step.resolver)):
            return False
    return True


def _tears_down(removal: Removal, schema_file: Resolver) -> bool:
    """Whether a script drops most of what a schema file creates, so that the file can be run again."""
    own, summaries = removal.step.resolver.path, _project(removal.step).summaries
    created = {name.name.lower() for name in summaries[schema_file.path].created}
    is_most = 2 * len(created.intersection(summaries[own].changed)) > len(created)
    return is_most and not removal.column and not runs_once(own)


def _creates(step: Step, table: TableName) -> bool:
    return step.definition.kind not in ("alter", "drop") and is_same(table, step.name)


def _restores(step: Step, removal: Removal) -> bool:
    definition, column = step.definition, removal.column.lower()
    if not column:
        return _creates(step, removal.table)
    named = [each.name for each in definition.columns] + [new for _, new in definition.renamed_columns]
    is_unlisted = definition.incomplete or definition.other or definition.query >= 0
    return column in map(str.lower, named) or bool(
        is_unlisted and (definition.incomplete or _creates(step, removal.table))
    )


def _undoes(step: Step, removal: Removal) -> bool:
    """Whether a later step brings it back, or removes it again and so is the one to blame."""
    definition = step.definition
    is_again = definition.kind in ("drop", "rename") or removal.column.lower() in map(
        str.lower, definition.dropped_columns
    )
    return _restores(step, removal) or (is_again and definition != removal.step.definition)


def _may_run_again(step: Step, table: TableName) -> bool:
    """Whether DDL in no known order may come later, unlike a schema file that the changes started from."""
    if step.definition.kind != "table":
        return True
    if runs_once(step.resolver.path):
        return False
    writes = step.resolver.writes_to(table)
    return any(write.operation in ("drop", "replace", "truncate") or write.clause.query >= 0 for write in writes)
