"""A table after each step of some DDL that is known to run in order."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from sqlguard.catalogue.files import Ddl
from sqlguard.catalogue.memo import Memo
from sqlguard.catalogue.migrations import migration, runs_once
from sqlguard.catalogue.places import is_same
from sqlguard.catalogue.tables import Table, either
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
    """`create` makes the table of a CREATE or rename. Each state is worked out once, from the one before."""

    def __init__(
        self, name: TableName, steps: Sequence[Ddl], create: Callable[[Ddl], Table], memo: Memo, start: State = NOTHING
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
            return State(table and table.altered(step), before.is_dropped)
        rival = before.standing if kind == "table" else None
        # Within one file, the first may be in another branch or rendering.
        if rival and step.definition.if_not_exists and rival.location.path != step.file.path:
            return before
        created = self._create(step)
        if rival:
            if rival.source or rival.columns.keys() != created.columns.keys():
                created.open(step.location, "it is made twice, with no DROP between")
            created.history_of = created.history_of or rival.history_of
            if not self._name.temporary:
                forget_disputed_types(created, rival)
        return State(created)


def merged(table: Table, other: Table) -> Table | None:
    """One table with the keys of two definitions. None if they are not of the same table."""
    primary_keys = {frozenset(map(str.lower, each.primary_key)) for each in (table, other)} - {frozenset()}
    if _outline(table) != _outline(other) or len(primary_keys) > 1:
        return None
    table = table.copy()
    table.incomplete |= other.incomplete
    table.history_of = table.history_of or other.history_of
    if other.parents:
        table.parents, table.is_partition = other.parents, other.is_partition
    for unique in other.unique_keys:
        table.add_unique_key(unique)
    for foreign in other.foreign_keys:
        table.add_foreign_key(foreign)
    forget_disputed_types(table, other)
    return table


def snapshot_among(one: Table, other: Table) -> Table | None:
    """A schema file that has a table which a migration beside it creates was written later, and outranks it."""
    made, kept = (one, other) if migration(one.location.path) else (other, one)
    step, path = migration(made.location.path), kept.location.path
    if not step or runs_once(path) or one.source or other.source or (one.kind, other.kind) != ("table", "table"):
        return None
    is_beside = path.startswith(step.folder[:-1].rpartition("/")[0])
    is_alike = 2 * len(one.columns.keys() & other.columns.keys()) > len(made.columns)
    return kept if is_beside and is_alike else None


def forget_disputed_types(table: Table, other: Table) -> None:
    for name in table.columns.keys() & other.columns.keys():
        table.columns[name] = either(table.columns[name], other.columns[name])


def _outline(table: Table) -> object:
    """What two copies of one definition have in common."""
    made = None
    if table.source:
        file = table.source.file
        queries = [file.facts.queries[at] for at in file.queries_of(file.facts.queries[table.source.query].statement)]
        made = (
            [output.name.lower() for query in queries for output in query.outputs],
            [relation.table.key for query in queries for relation in query.relations if relation.table],
        )
    return table.kind, table.synonym_for, table.columns.keys(), made
