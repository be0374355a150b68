"""The statements of a series that name only a type, and yet change the columns of that type."""

from collections.abc import Iterable, Sequence
from heapq import merge

from sqlguard.catalogue.files import Ddl, SqlFile
from sqlguard.model.ddl import Definition, DropType, RenameType
from sqlguard.model.names import TableName


def with_type_changes(steps: Sequence[Ddl], name: TableName, files: Iterable[SqlFile]) -> list[Ddl]:
    """Return a table's steps in a series, with each rename or drop of a type in `files` as a step of its own."""
    changes = [
        Ddl(name, Definition("alter", name, each.start, each.end, 0, (each,)), file)
        for file in files
        for each in file.facts.operations
        if isinstance(each, RenameType | DropType) and not file.facts.is_undo(each.start)
    ]
    return list(merge(steps, sorted(changes, key=_position), key=_position))


def _position(step: Ddl) -> tuple[object, int]:
    return step.file.place_in_series, step.definition.start
