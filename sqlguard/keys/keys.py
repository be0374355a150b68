"""Foreign keys, each with its evidence: declared, configured, usage or name."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.catalogue.places import same_table
from sqlguard.catalogue.tables import ColumnPairs, ForeignKey, Table
from sqlguard.joins.sources import Source
from sqlguard.keys.inference import NameInference
from sqlguard.model.findings import Location, Related
from sqlguard.model.names import TableName
from sqlguard.model.naming import is_named_after, is_named_like_surrogate
from sqlguard.model.votes import Vote

_MIN_FILES = 3
_MIN_SHARE = 0.75


class Habit(NamedTuple):
    """A way in which several files join two tables. `example` is a path and a range in it."""

    pairs: ColumnPairs
    files: int
    example: tuple[str, int, int]


class Usage(NamedTuple):
    """How the project joins a pair of tables. It is `settled` if nearly all files follow the habits."""

    habits: list[Habit]
    files: int
    settled: bool


class Link(NamedTuple):
    """What shows that two tables have a key between them. Only a stated key says which is the `child`."""

    evidence: Related
    child: Source | None


class Keys:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue

    def stated(self, name: TableName, table: Table | None, column: str = "") -> list[ForeignKey]:
        """A table's declared and configured foreign keys, with the parent's columns filled in.

        With a `column`, in lower case, declared keys that lack it are left out, which saves looking their parents up.
        """
        keys = table.foreign_keys if table else ()
        declared = [self.completed(key) for key in keys if not column or column in map(str.lower, key.columns)]
        configured = [key for key in self._configured if key.table.may_be(name)]
        return [key for key in (*declared, *configured) if len(key.columns) == len(key.ref_columns)]

    def referenced(self, reader: Source, name: TableName, column: str) -> set[tuple[str, str]]:
        """A column and all that foreign keys lead to from it, as a query sees them. Names are in lower case."""
        found: set[tuple[str, str]] = set()
        pending = [(name, column.lower())]
        while pending:
            name, column = pending.pop()
            if (name.name.lower(), column) not in found:
                found.add((name.name.lower(), column))
                keys = self.stated(name, reader.binder.table(name, reader.statement), column)
                pending += [(key.ref_table, b) for key in keys for a, b in key.pairs if a == column]
        return found

    def completed(self, key: ForeignKey) -> ForeignKey:
        """A declared key with its parent placed, and the parent's columns named."""
        parent = key.ref_table
        if not parent.schema and key.table.schema:
            # A bare parent is most likely beside its child.
            beside = replace(parent, schema=key.table.schema, search_path=())
            parent = beside if beside.known_schema in self._catalogue.schemas_of(beside) else parent
        parent = self._catalogue.renamed_to(self._catalogue.place(parent))
        table = self._catalogue.table(parent) or self._catalogue.as_migrated(parent, key.location.path)
        ref_columns = key.ref_columns or (table.primary_key if table else ())
        if table:
            ref_columns = tuple(table.renamed.get(column.lower(), column) for column in ref_columns)
        # The migrations may have put another column in its place.
        if table and any(table.has_column(column.lower()) is False for column in ref_columns):
            ref_columns = table.primary_key
        return replace(key, ref_table=parent, ref_columns=ref_columns)

    @property
    def _configured(self) -> list[ForeignKey]:
        return self._catalogue.memo.keep(_configured_keys, self._catalogue)

    def _ballots(self, left: TableName, right: TableName) -> Iterator[tuple[str, ColumnPairs, Vote]]:
        """Each file's ways of joining the pair, oriented as asked. Migrations knew other schemas, and have no say."""
        place = self._catalogue.placement.place
        for path, vote in self._catalogue.index.votes(left, right):
            one, other = place(vote.left, path), place(vote.right, path)
            if (member := self._catalogue.member(path)) and member.order:
                continue
            if one.may_be(left) and other.may_be(right):
                yield path, frozenset(vote.pairs), vote
            elif one.may_be(right) and other.may_be(left):
                yield path, frozenset((b, a) for a, b in vote.pairs), vote

    def usage(self, left: TableName, right: TableName) -> Usage:
        return self._catalogue.memo.ask(Usage([], 0, False), self._usage, left, right)

    def _usage(self, left: TableName, right: TableName) -> Usage:
        return _tally(list(self._ballots(left, right)))

    def link(self, one: Source, other: Source) -> Link | None:
        """Return where the project states a key between two tables, or else joins them."""
        if not (one.real_table and other.real_table):
            return None
        for child, name, parent in ((one, one.real_table, other.real_table), (other, other.real_table, one.real_table)):
            for key in self.stated(name, child.definition):
                if refers_to(key, parent):
                    return Link(Related(key.location, f"key {key.evidence}"), child)
        for path, _, vote in self._ballots(one.real_table, other.real_table):
            return Link(Related(self._catalogue.files[path].locate(vote.start, vote.end), "the two are joined"), None)
        return None

    def example(self, habit: Habit) -> Location:
        path, start, end = habit.example
        return self._catalogue.files[path].locate(start, end)

    def _tables(self) -> list[Table]:
        names = [*self._catalogue.names(), *self._catalogue.dbt.table_names()]
        tables = {table.name.key: table for name in names if (table := self._catalogue.table(name))}
        return [table for table in tables.values() if table.kind == "table"]

    def all(self) -> list[ForeignKey]:
        """Every key once, under its strongest evidence."""
        tables = self._tables()
        inference = NameInference(tables)
        stated = [key for table in tables for key in self.stated(table.name, table) if key.evidence == "declared"]
        # A parent is named as its own DDL names it, however each child does.
        stated = [replace(key, ref_table=self._defined_name(key.ref_table)) for key in stated]
        taken = {(key.table.key, column.lower()) for key in (*stated, *self._configured) for column in key.columns}
        named = [
            k for table in tables for k in inference.keys_of(table) if (k.table.key, k.columns[0].lower()) not in taken
        ]
        found: dict[frozenset[tuple[str, str]], list[ForeignKey]] = defaultdict(list)
        for key in (*stated, *self._configured, *self._habitual(), *named):
            ends = [(key.table, column) for column in key.columns] + [(key.ref_table, c) for c in key.ref_columns]
            alike = found[frozenset((table.name.lower(), column.lower()) for table, column in ends)]
            if not any(_same_tables(key, other) for other in alike):
                files = {path for path, pairs, _ in self._ballots(key.table, key.ref_table) if pairs >= key.pairs}
                alike.append(replace(key, files=len(files)))
        keys = [key for alike in found.values() for key in alike]
        return sorted(keys, key=lambda key: (key.table.key, sorted(key.pairs), key.ref_table.key))

    def _defined_name(self, name: TableName) -> TableName:
        table = self._catalogue.table(name)
        return table.name if table else name

    def _habitual(self) -> Iterator[ForeignKey]:
        catalogue = self._catalogue
        pairs = {
            tuple(
                sorted((catalogue.place(catalogue.placement.place(t, path)) for t in (vote.left, vote.right)), key=str)
            )
            for votes in catalogue.index.whole("votes").values()
            if len(votes) >= _MIN_FILES
            for path, vote in votes
        }
        for left, right in sorted(pairs, key=lambda pair: (-len(f"{pair[0]}{pair[1]}"), str(pair[0]), str(pair[1]))):
            if not (left.unknown_name or right.unknown_name):
                for habit in self.usage(left, right).habits:
                    columns, ref_columns = zip(*sorted(habit.pairs), strict=True)
                    sides = [(left, self._spelled(left, columns)), (right, self._spelled(right, ref_columns))]
                    child, parent = sorted(sides, key=lambda side: self.parenthood(*side))
                    yield ForeignKey(*child, *parent, "usage", self.example(habit))

    def _spelled(self, name: TableName, columns: tuple[str, ...]) -> tuple[str, ...]:
        declared = table.columns if (table := self._catalogue.table(name)) else {}
        return tuple(declared[column].name if column in declared else column for column in columns)

    def parenthood(self, name: TableName, columns: tuple[str, ...]) -> tuple[bool, bool, bool]:
        """How much one end of a key looks like the parent."""
        table, lowered = self._catalogue.table(name), {column.lower() for column in columns}
        return (
            bool(table and any(key.column_set <= lowered for key in table.unique_keys)),
            any(map(is_named_like_surrogate, columns)),
            any(is_named_after(column, name.name) for column in columns),
        )


def _configured_keys(catalogue: Catalogue) -> list[ForeignKey]:
    if not (config := catalogue.config):
        return []
    return [ForeignKey(*key, "configured", config.locate(text)) for text, key in config.foreign_keys.items()]


def _same_tables(one: ForeignKey, other: ForeignKey) -> bool:
    return any(
        one.table.may_be(child) and one.ref_table.may_be(parent)
        for child, parent in ((other.table, other.ref_table), (other.ref_table, other.table))
    )


def refers_to(key: ForeignKey, parent: TableName) -> bool:
    return same_table(parent, key.ref_table) or (key.evidence == "configured" and key.ref_table.may_be(parent))


def _tally(ballots: list[tuple[str, ColumnPairs, Vote]]) -> Usage:
    exact: dict[ColumnPairs, set[str]] = defaultdict(set)
    examples: dict[ColumnPairs, tuple[str, int, int]] = {}
    for path, pairs, vote in ballots:
        exact[pairs].add(path)
        examples.setdefault(pairs, (path, vote.start, vote.end))
    everyone = {path for path, _, _ in ballots}
    support = {pairs: {path for other, paths in exact.items() if other >= pairs for path in paths} for pairs in exact}

    def is_habit(pairs: ColumnPairs) -> bool:
        is_part_of_one = any(other > pairs and len(support[other]) >= _MIN_SHARE * len(everyone) for other in exact)
        return len(exact[pairs]) >= _MIN_FILES or (len(support[pairs]) >= _MIN_FILES and not is_part_of_one)

    kept = [pairs for pairs in exact if is_habit(pairs)]
    habits = [
        Habit(pairs, len(support[pairs]), examples[pairs]) for pairs in kept if not any(other < pairs for other in kept)
    ]
    followers = {path for habit in habits for path in support[habit.pairs]}
    habits.sort(key=lambda habit: (-habit.files, sorted(habit.pairs)))
    return Usage(habits, len(everyone), bool(habits) and len(followers) >= _MIN_SHARE * len(everyone))
