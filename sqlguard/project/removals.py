"""Find the tables and columns that a script removes for good, and the scripts that still use them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from sqlguard.model.findings import Location
from sqlguard.model.names import TableName
from sqlguard.project.catalogue import Step, is_same
from sqlguard.project.mentions import Mentions
from sqlguard.project.migrations import migration

if TYPE_CHECKING:
    from sqlguard.project.project import Project
    from sqlguard.project.resolver import Resolver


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
        """The first use in each script that may run afterwards. Files are loaded as the uses are asked for."""
        own, project = self.step.resolver, _project(self.step)
        mentions = Mentions(project, self.table, self.column.lower())
        # A file that creates the table uses it as it stood then.
        creators = {step.resolver.path for step in _steps(project, self.table) if _creates(step, self.table)}
        for path in mentions.paths():
            if path == own.path:
                after: int | None = self.step.definition.end
            else:
                after = 0 if path not in creators and _runs_later(path, own.path) is not False else None
            if after is not None and (use := mentions.first_in(project.resolver(path), after)):
                yield use


def removals(resolver: Resolver) -> Iterator[Removal]:
    here = migration(resolver.path)
    if here and here.undoes:
        return
    for definition in resolver.facts.definitions:
        old = definition.other if definition.kind == "rename" else definition.table
        if not old or old.temporary or old.unknown_name or 0 <= resolver.facts.undo_start < definition.start:
            continue
        gone = [(column, "") for column in definition.dropped_columns] + list(definition.renamed_columns)
        if definition.kind in ("drop", "rename"):
            gone = [("", str(definition.table) if definition.kind == "rename" else "")]
        for column, new_name in gone:
            table = resolver.place(old)
            removal = Removal(table, column, new_name, Step(table, definition, resolver))
            if _is_final(removal):
                yield removal


def _project(step: Step) -> Project:
    assert step.resolver.project
    return step.resolver.project


def _steps(project: Project, table: TableName) -> Iterator[Step]:
    for path in project.catalogue.paths(table):
        yield from project.resolver(path).steps(table)


def _runs_later(path: str, than: str) -> bool | None:
    """None for a script that may run at any time. Migrations of another series have another database."""
    step, other = migration(path), migration(than)
    if not step:
        return None
    return bool(other and step.folder == other.folder and step.order > other.order and not step.undoes)


def _is_final(removal: Removal) -> bool:
    own, definition, table = removal.step.resolver, removal.step.definition, removal.table
    is_migration = migration(own.path) is not None
    if any(step.definition.start >= definition.start and _undoes(step, removal) for step in own.steps(table)):
        return False
    # What could not be read may create it again.
    if any(gap.end > definition.end for gap in own.facts.gaps):
        return False
    # A script that makes a table, or a column, is free to clear it away.
    if not is_migration and any(_restores(step, removal) for step in own.steps(table)):
        return False
    project = _project(removal.step)
    if not is_migration and not removal.column and project.catalogue.schemas_of(table):
        return False
    for step in _steps(project, table):
        is_later = _runs_later(step.resolver.path, own.path)
        if step.resolver.path == own.path or (is_later is False and is_migration):
            continue
        if _undoes(step, removal) if is_later else _restores(step, removal) and _is_repeatable(step, table):
            return False
    return True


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


def _is_repeatable(step: Step, table: TableName) -> bool:
    """Whether DDL outside the migrations runs again, unlike a schema file that they started from."""
    if step.definition.kind != "table":
        return True
    writes = step.resolver.writes_to(table)
    return any(write.operation in ("drop", "replace", "truncate") or write.clause.query >= 0 for write in writes)
