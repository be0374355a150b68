"""Which files do what to each name. All that one file learns of others starts here, and is noted as an input."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from sqlguard.catalogue.lexicon import Lexicon
from sqlguard.catalogue.memo import EVERYTHING, Input, Tracker
from sqlguard.catalogue.migrations import migration
from sqlguard.catalogue.placement import Placement
from sqlguard.catalogue.places import DEFAULT_SCHEMAS
from sqlguard.model.names import TableName
from sqlguard.model.summary import Summary
from sqlguard.model.votes import Vote

# What one file adds to a topic: entries, each with its key.
Topic = Callable[[Placement, str, Summary], Iterable[tuple[str, Any]]]


class Index:
    """A name's key is its last part, in lower case."""

    def __init__(self, summaries: Mapping[str, Summary], placement: Placement, tracker: Tracker) -> None:
        self._summaries, self._placement, self._tracker = summaries, placement, tracker
        self._topics: dict[str, dict[str, list[Any]]] = {}
        self._lexicon = Lexicon(summaries)

    def creators(self, name: TableName) -> Sequence[tuple[TableName, str]]:
        """Each table, view or synonym of this name that DDL creates, with its file."""
        return self.answer(("creators", name.name.lower()))

    def changers(self, name: TableName) -> Sequence[str]:
        """The files that alter, drop or rename something of this name."""
        return self.answer(("changers", name.name.lower()))

    def readers(self, name: TableName) -> Sequence[str]:
        return self.answer(("readers", name.name.lower()))

    def writers(self, name: TableName) -> Sequence[str]:
        return self.answer(("writers", name.name.lower()))

    def definers(self, routine: TableName) -> Sequence[str]:
        return self.answer(("definers", routine.name.lower()))

    def callers(self, routine: TableName) -> Sequence[str]:
        return self.answer(("callers", routine.name.lower()))

    def triggers(self, table: TableName) -> Sequence[str]:
        """The files that put a trigger on a table of this name."""
        return self.answer(("triggers", table.name.lower()))

    def votes(self, one: TableName, other: TableName) -> Sequence[tuple[str, Vote]]:
        """Each way in which a file joins tables of these two names."""
        return self.answer(("votes", _pair(one, other)))

    def suspects(self, path: str) -> dict[str, list[str]]:
        """Each name of a script that may be a slip, in lower case, with the names that it may be a slip for."""
        return dict(self.answer(("suspects", path)))

    def scripts_with(self, name: str) -> Sequence[str]:
        """For a name of any kind, in lower case."""
        return self.answer(("scripts with", name))

    def names_with(self, word: str) -> Sequence[str]:
        return self.answer(("names with", word))

    def is_settled(self, name: str) -> bool:
        """Whether any file defines this name, or has it more than once."""
        return bool(self.answer(("settled", name))[0])

    def hinters(self, name: str) -> Sequence[str]:
        """The files that may make something of this name: a temp table, or by DDL that was not read."""
        return self.answer(("hinted", name))

    def is_commented(self, name: str) -> bool:
        """Whether DDL in a comment would make something of this name. It may have been run once, by hand."""
        return bool(self.answer(("commented", name)))

    def in_schema(self, schema: str) -> Sequence[tuple[TableName, str, str]]:
        """Each `table` and `routine` defined in a schema, and each table `used`. The default schema is empty."""
        return self.answer(("schemas", schema))

    @property
    def has_migrations(self) -> bool:
        return bool(self.answer(("migrations", "")))

    @property
    def has_unread_migrations(self) -> bool:
        return False in self.answer(("migrations", ""))

    def equalities(self, key_name: str) -> Sequence[tuple[str, bytes]]:
        """Each file that joins a column that is known by this name, with those equalities, encoded."""
        return self.answer(("equalities", key_name))

    @property
    def has_types(self) -> bool:
        """Whether any file gives a stored table's column a type."""
        return bool(self.answer(("types", "")))

    def summary(self, path: str) -> Summary:
        self._tracker.note(("file", path))
        return self._summaries[path]

    @property
    def summaries(self) -> Mapping[str, Summary]:
        self._tracker.note(EVERYTHING)
        return self._summaries

    def whole(self, topic: str) -> Mapping[str, Sequence[Any]]:
        self._tracker.note(EVERYTHING)
        return self._built(topic)

    def answer(self, question: Input) -> Sequence[Any]:
        self._tracker.note(question)
        topic, key = question
        return _LOOKUPS[topic](self._lexicon, key) if topic in _LOOKUPS else self._built(topic).get(key, ())

    def _built(self, topic: str) -> dict[str, list[Any]]:
        if topic not in self._topics:
            entries: dict[str, list[Any]] = defaultdict(list)
            of = _TOPICS[topic]
            for path, summary in self._summaries.items():
                for key, entry in of(self._placement, path, summary):
                    listed = entries[key]
                    if not listed or listed[-1] is not entry:
                        listed.append(entry)
            self._topics[topic] = entries
        return self._topics[topic]


def _pair(one: TableName, other: TableName) -> str:
    return "\0".join(sorted((one.name.lower(), other.name.lower())))


def _creators(placement: Placement, path: str, summary: Summary) -> Iterator[tuple[str, tuple[TableName, str]]]:
    for written in summary.created:
        name = placement.place(written, path)
        yield name.name.lower(), (name, path)


def _naming(tables: Callable[[Summary], Iterable[TableName]]) -> Topic:
    def entries(placement: Placement, path: str, summary: Summary) -> list[tuple[str, str]]:
        return [((placement.place(name, path) if name.dbt else name).name.lower(), path) for name in tables(summary)]

    return entries


def _votes(placement: Placement, path: str, summary: Summary) -> Iterator[tuple[str, tuple[str, Vote]]]:
    for vote in summary.votes:
        if vote.left.dbt or vote.right.dbt:
            vote = replace(vote, left=placement.place(vote.left, path), right=placement.place(vote.right, path))
        yield _pair(vote.left, vote.right), (path, vote)


def _qualifiers(placement: Placement, path: str, summary: Summary) -> Iterator[tuple[str, str]]:
    """The schemas in which scripts name each table. Interned, so that a run of the same one is listed once."""
    for name in (*summary.read, *summary.written):
        if name.schema and not name.search_path:
            yield name.name.lower(), sys.intern(name.schema.lower())


def _places(placement: Placement, path: str, summary: Summary) -> Iterator[tuple[str, TableName]]:
    """The tables that scripts name, by schema, and by database with a dot after it."""
    for written in (*summary.created, *summary.read, *summary.written):
        name = placement.place(written, path)
        if not name.unknown_name and not name.unknown_schema:
            yield name.known_schema, name
            if name.known_database:
                yield f"{name.known_database}.", name


def _referrers(placement: Placement, path: str, summary: Summary) -> Iterator[tuple[str, str]]:
    """The files whose DDL may hang a foreign key or a partition on each table."""
    for access in summary.accesses if summary.created or summary.changed else ():
        if access.reads and access.is_table:
            yield access.table.name.lower(), path


def _schemas(placement: Placement, path: str, summary: Summary) -> Iterator[tuple[str, tuple[TableName, str, str]]]:
    roles = {"table": summary.created, "routine": summary.routine_names[0], "used": (*summary.read, *summary.written)}
    for role, names in roles.items():
        for name in (placement.place(each, path) for each in names if not each.dbt and not each.unknown_name):
            yield "" if name.schema.lower() in DEFAULT_SCHEMAS else name.schema.lower(), (name, path, role)


def _migrations(_: Placement, path: str, summary: Summary) -> Iterator[tuple[str, bool]]:
    """Whether all that each one may create is known."""
    if migration(path):
        is_hidden = summary.has_serious_gaps or summary.runs_scripts
        yield "", not is_hidden and not any(name.unknown_name for name in summary.created)


# Topics that are worked out a key at a time.
_LOOKUPS: dict[str, Callable[[Lexicon, str], Sequence[Any]]] = {
    "suspects": Lexicon.suspects,
    "scripts with": Lexicon.scripts_with,
    "names with": Lexicon.names_with,
    "settled": lambda lexicon, name: [lexicon.is_settled(name)],
}
_TOPICS: dict[str, Topic] = {
    "creators": _creators,
    "changers": lambda _, path, summary: [(name, path) for name in summary.changed],
    "readers": _naming(lambda summary: summary.read),
    "writers": _naming(lambda summary: summary.written),
    "definers": lambda _, path, summary: [(name, path) for name in summary.routines],
    "callers": lambda _, path, summary: [(name, path) for name in summary.called],
    "triggers": lambda _, path, summary: [(name, path) for name in summary.triggered],
    "votes": _votes,
    "qualifiers": _qualifiers,
    "places": _places,
    "referrers": _referrers,
    "hinted": lambda _, path, summary: [(name, path) for name in summary.hinted],
    "commented": lambda _, path, summary: [(name, True) for name in summary.commented],
    "schemas": _schemas,
    "migrations": _migrations,
    "equalities": lambda _, path, summary: [(name, (path, each)) for name, each in summary.equalities.items()],
    "types": lambda _, path, summary: [("", True)] * summary.has_types,
}
