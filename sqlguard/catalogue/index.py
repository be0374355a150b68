"""Which files do what to each name. All that one file learns of others starts here, and is noted as an input."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from sqlguard.catalogue.concordance import Concordance
from sqlguard.catalogue.lexicon import Lexicon, StoredLexicon
from sqlguard.catalogue.memo import EVERYTHING, Input, Tracker
from sqlguard.catalogue.placement import Placement
from sqlguard.catalogue.topics import BY_NAME, TOPICS, pair
from sqlguard.model.names import TableName
from sqlguard.model.summary import Summary
from sqlguard.model.votes import Vote


class Index:
    """A name's key is its last part, in lower case. With a `concordance`, a few questions need only a few summaries."""

    def __init__(
        self,
        summaries: Mapping[str, Summary],
        placement: Placement,
        tracker: Tracker,
        concordance: Concordance | None = None,
    ) -> None:
        self._summaries, self._placement, self._tracker = summaries, placement, tracker
        self._topics: dict[str, dict[str, list[Any]]] = {}
        self._concordance = concordance
        self._lexicon = StoredLexicon(summaries, concordance) if concordance else Lexicon(summaries)
        # The questions that were answered from the concordance, and how many files and keys each topic's have taken.
        self._looked_up: dict[Input, Sequence[Any]] = {}
        self._spent: Counter[str] = Counter()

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

    def namers(self, name: str) -> Sequence[str]:
        """The files that do anything with a table or routine of this name, which is in lower case."""
        return self.answer(("namers", name))

    def votes(self, one: TableName, other: TableName) -> Sequence[tuple[str, Vote]]:
        """Each way in which a file joins tables of these two names."""
        return self.answer(("votes", pair(one, other)))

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
        if topic in _LOOKUPS:
            return _LOOKUPS[topic](self._lexicon, key)
        # Past some number of questions, it is quicker to build the whole topic.
        if self._concordance and topic in BY_NAME and self._spent[topic] < len(self._summaries):
            if question not in self._looked_up:
                paths = self._concordance.paths(topic, key)
                entries = self._gathered(topic, ((path, self._summaries[path]) for path in paths))
                self._spent[topic] += len(paths) + len(entries)
                self._looked_up[question] = entries.get(key, ())
            return self._looked_up[question]
        return self._built(topic).get(key, ())

    def _built(self, topic: str) -> dict[str, list[Any]]:
        if topic not in self._topics:
            self._topics[topic] = self._gathered(topic, self._summaries.items())
        return self._topics[topic]

    def _gathered(self, topic: str, files: Iterable[tuple[str, Summary]]) -> dict[str, list[Any]]:
        entries: dict[str, list[Any]] = defaultdict(list)
        of = TOPICS[topic]
        for path, summary in files:
            for key, entry in of(self._placement, path, summary):
                listed = entries[key]
                if not listed or listed[-1] is not entry:
                    listed.append(entry)
        return entries


# Topics that are worked out a key at a time.
_LOOKUPS: dict[str, Callable[[Lexicon, str], Sequence[Any]]] = {
    "suspects": lambda lexicon, path: lexicon.suspects(path),
    "scripts with": lambda lexicon, name: lexicon.scripts_with(name),
    "names with": lambda lexicon, word: lexicon.names_with(word),
    "settled": lambda lexicon, name: [lexicon.is_settled(name)],
}
