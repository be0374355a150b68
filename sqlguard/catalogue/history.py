"""A table after each step of some DDL that is known to run in order."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from heapq import merge
from typing import NamedTuple

from msgspec.structs import replace

from sqlguard.catalogue.files import Ddl, SqlFile
from sqlguard.catalogue.memo import Memo
from sqlguard.catalogue.places import is_same
from sqlguard.catalogue.tables import Table, forget_disputed_types
from sqlguard.model.ddl import Definition, DropIndex, DropType, RenameType, TypeChange
from sqlguard.model.names import TableName


class State(NamedTuple):
    """`table` is as it last stood, even if it has been dropped since."""

    table: Table | None = None
    is_dropped: bool = False

    @property
    def standing(self) -> Table | None:
        return None if self.is_dropped else self.table


NOTHING = State()


class History:
    """Each state is worked out once, from the one before. `create` is as `creation.created`."""

    def __init__(
        self,
        name: TableName,
        steps: Sequence[Ddl],
        create: Callable[[Ddl, Table | None], Table],
        memo: Memo,
        start: State = NOTHING,
    ) -> None:
        self.steps, self._name, self._create, self._memo, self._start = steps, name, create, memo, start
        self._reached = 0

    def after(self, count: int) -> State:
        # In order, so that a long history is no deep recursion.
        while self._reached + 1 < count:
            self._reached += 1
            self._memo.ask(NOTHING, self._after, self._reached)
        return self._memo.ask(NOTHING, self._after, count) if count else self._start

    @property
    def last(self) -> State:
        return self.after(len(self.steps))

    def _after(self, count: int) -> State:
        step, before = self.steps[count - 1], self.after(count - 1)
        kind, table = step.definition.kind, before.table
        if kind == "drop":
            return State(table, is_dropped=True)
        if kind == "rename" and not is_same(self._name, step.name):
            return NOTHING
        if kind == "alter":
            return State(table and self._create(step, table), before.is_dropped)
        rival = before.standing if kind == "table" and table and table.kind != "object" else None
        # Within one file, the first may be in another branch or rendering.
        if rival and step.definition.if_not_exists and rival.location.path != step.file.path:
            return before
        created = self._create(step, None)
        if step.definition.is_conditional and step.file.is_step and not self._was_made(count - 1):
            created.open(step.location, "it is made only in place of a table that no migration makes")
        if rival:
            if rival.source or rival.columns.keys() != created.columns.keys():
                created.open(step.location, "it is made twice, with no DROP between")
            created.history_of = created.history_of or rival.history_of
            if not self._name.temporary:
                forget_disputed_types(created, rival)
        return State(created)

    def _was_made(self, count: int) -> bool:
        return bool(self._start.table) or any(self.after(each).table for each in range(count, 0, -1))


def with_unplaced(steps: Sequence[Ddl], name: TableName, files: Iterable[SqlFile]) -> list[Ddl]:
    """Return a table's steps in a series, with the statements in `files` that name only its types or indexes."""
    # A table that is renamed or copied brings keys that its own steps do not name.
    brings_keys = any(step.definition.other and not step.definition.link for step in steps)
    keys = {key.name.lower() for step in steps for key in step.definition.constraints}

    def may_change(operation: TypeChange | DropIndex) -> bool:
        if not isinstance(operation, DropIndex):
            return True
        if operation.table:
            return operation.table.may_be(name)
        index = operation.name
        return (brings_keys or index.name.lower() in keys) and replace(index, name=name.name).may_be(name)

    changes = [
        Ddl(name, Definition("alter", name, each.start, each.end, _next_statement(file, each.start), (each,)), file)
        for file in files
        for each in file.facts.operations
        if isinstance(each, RenameType | DropType | DropIndex)
        if may_change(each) and not file.facts.is_undo(each.start)
    ]
    return list(merge(steps, sorted(changes, key=_position), key=_position))


def _next_statement(file: SqlFile, offset: int) -> int:
    return bisect_left(file.facts.statements, offset, key=lambda statement: statement.start)


def _position(step: Ddl) -> tuple[object, int]:
    return step.file.place_in_series, step.definition.start
