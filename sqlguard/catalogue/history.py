"""A table after each step of some DDL that is known to run in order."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from heapq import merge
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from sqlguard.catalogue.files import Ddl, SqlFile
from sqlguard.catalogue.memo import Memo
from sqlguard.catalogue.places import is_same
from sqlguard.catalogue.tables import Table, forget_disputed_types
from sqlguard.model.ddl import Definition, DropIndex, RenameConstraint, Unplaced
from sqlguard.model.names import TableName


class State(NamedTuple):
    """`table` is as it last stood, even if it has been dropped since."""

    table: Table | None = None
    is_dropped: bool = False

    @property
    def standing(self) -> Table | None:
        return None if self.is_dropped else self.table


NOTHING = State()
_position = attrgetter("position")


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

    def before(self, file: SqlFile, statement: int, offset: int) -> State:
        return self.after(bisect_left(self.steps, (file.place_in_series, statement, offset), key=_position))

    @property
    def last(self) -> State:
        return self.after(len(self.steps))

    def _after(self, count: int) -> State:
        step, before = self.steps[count - 1], self.after(count - 1)
        state = self._applied(step, before, count)
        if state.table and state.table.is_certain and state is not before and not _is_sure_to_run(step):
            return state._replace(table=replace(state.table, is_certain=False))
        return state

    def _applied(self, step: Ddl, before: State, count: int) -> State:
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


def _is_sure_to_run(step: Ddl) -> bool:
    """Whether a table is as a step would leave it. That holds under a guard which tests for just that."""
    made, file = step.definition, step.file
    if made.is_conditional or file.may_be_skipped or file.is_stored(made.statement):
        return False
    if made.kind == "alter":
        return True
    return file.has_authority if made.if_not_exists else not made.is_guarded


def with_unplaced(
    steps: Sequence[Ddl], name: TableName, files: Iterable[SqlFile], start: Table | None = None
) -> Sequence[Ddl]:
    """Return a table's steps, with the statements in `files` that name only its types or indexes."""
    found = [(file, each) for file in files for each in file.unplaced] if steps or start else []
    if not found:
        return steps
    names = {each for step in steps for each in step.definition.constraint_names}
    names |= {each.new_name.lower() for _, each in found if isinstance(each, RenameConstraint)}
    # A table that is renamed or copied brings indexes that its own steps do not name.
    brings_more = start or any(step.definition.other and not step.definition.link for step in steps)

    def may_have(index: str) -> bool:
        return bool(brings_more) or index.lower() in names or index.lower().startswith(name.name.lower()[:25])

    def may_change(operation: Unplaced) -> bool:
        match operation:
            case DropIndex(table=TableName() as table):
                return table.may_be(name)
            case DropIndex(name=index):
                return may_have(index.name) and replace(index, name=name.name).may_be(name)
        return not isinstance(operation, RenameConstraint) or may_have(operation.name)

    changes = [
        Ddl(name, Definition("alter", name, each.start, each.end, file.statement_after(each.start), (each,)), file)
        for file, each in found
        if may_change(each)
    ]
    return list(merge(steps, sorted(changes, key=_position), key=_position))
