"""Which files do what to each name. All that one file learns of others starts here, and is noted as an input."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from sqlguard.catalogue.inverted_index import InvertedIndex, StoredIndex, Versions
from sqlguard.catalogue.lexicon import Lexicon
from sqlguard.catalogue.memo import EVERYTHING, Input, Memo, Tracker
from sqlguard.catalogue.placement import Placement
from sqlguard.catalogue.topics import TOPICS, pair
from sqlguard.model.names import TableName
from sqlguard.model.summary import Summary
from sqlguard.model.votes import Vote


class Index:
    """A name's key is its last part, in lower case. With a stored index, a few questions need only a few summaries."""

    def __init__(
        self,
        summaries: Mapping[str, Summary],
        placement: Placement,
        tracker: Tracker,
        stored_index: StoredIndex | None = None,
    ) -> None:
        self._summaries, self._tracker, self._memo = summaries, tracker, Memo(tracker)
        self._inverted = InvertedIndex(summaries, placement, stored_index or StoredIndex())
        self._lexicon = Lexicon(summaries, self._inverted, tracker)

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

    def is_loosened(self, name: str) -> bool:
        """Whether some script may give a table or type other rules than its DDL does."""
        return bool(self.answer(("loosened", name.lower())) or self.answer(("loosened", "")))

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

    def other_makers(self, name: str) -> Sequence[str]:
        """The files that give this name to something that is in no catalogue, such as a temp table."""
        return self.answer(("other names", name))

    def equalities(self, key_name: str) -> Sequence[tuple[str, bytes]]:
        """Each file that joins a column that is known by this name, with those equalities, encoded."""
        return self.answer(("equalities", key_name))

    def summary(self, path: str) -> Summary:
        self._tracker.note(("file", path))
        return self._summaries[path]

    def has_script(self, path: str) -> bool:
        self._tracker.note(("file", path))
        return path in self._summaries

    @property
    def summaries(self) -> Mapping[str, Summary]:
        self._tracker.note(EVERYTHING)
        return self._summaries

    def whole(self, topic: str) -> Mapping[str, Sequence[Any]]:
        return self._memo.ask({}, self._whole, topic)

    def answer(self, question: Input) -> Sequence[Any]:
        """Return a key's entries, in the order of their files' paths. A run of one object is listed once."""
        topic, key = question
        if topic in _LOOKUPS:
            return self._tracker.derived(question, self._memo.ask, (), _LOOKUPS[topic], self._lexicon, key)
        return self._memo.ask((), self._answer, question)

    def changed_by(self, other: Versions) -> set[Input]:
        """Return the inputs that may differ in a project where some files are otherwise. None of them is derived."""
        if not other:
            return set()
        questions = (question for topic in TOPICS for question in self._changed_in(topic, other))
        return {EVERYTHING, *(("file", path) for path in other), *questions, *self._lexicon.changed_by(other)}

    def follow(self, earlier: Mapping[str, Summary]) -> None:
        """Take the summaries that some files had before they changed in place, and forget what rested on those."""
        self._inverted.follow(earlier)
        self._lexicon.follow(earlier)
        self._tracker.forget(self.changed_by(earlier))

    def _whole(self, topic: str) -> dict[str, list[Any]]:
        self._tracker.note(EVERYTHING)
        keys = dict.fromkeys(key for path in self._summaries for key in self._inverted.entries(topic, path))
        return {key: self._answer((topic, key)) for key in keys}

    def _answer(self, question: Input) -> list[Any]:
        self._tracker.note(question)
        listed: list[Any] = []
        for entry in self._entries(question, sorted(self._inverted.paths(*question))):
            if not listed or listed[-1] is not entry:
                listed.append(entry)
        return listed

    def _entries(self, question: Input, paths: Iterable[str]) -> Iterator[Any]:
        topic, key = question
        return (entry for path in paths for entry in self._inverted.entries(topic, path)[key])

    def _changed_in(self, topic: str, other: Versions) -> Iterator[Input]:
        differing: dict[str, list[Any]] = defaultdict(list)
        for path, summary in other.items():
            here, there = self._inverted.entries(topic, path), self._inverted.entries_from(topic, path, summary)
            for key in here.keys() | there.keys():
                if here.get(key) != there.get(key):
                    differing[key] += [*here.get(key, ()), *there.get(key, ())]
        for key, (first, *rest) in differing.items():
            unchanged = [path for path in self._inverted.paths(topic, key) if path not in other]
            # One more file that says what all others say changes no answer.
            if not unchanged or any(each is not first for each in chain(rest, self._entries((topic, key), unchanged))):
                yield topic, key


# Topics that are worked out a key at a time.
_LOOKUPS: dict[str, Callable[[Lexicon, str], Sequence[Any]]] = {
    "suspects": lambda lexicon, path: lexicon.suspects(path),
    "scripts with": lambda lexicon, name: lexicon.scripts_with(name),
    "names with": lambda lexicon, word: lexicon.names_with(word),
    "settled": lambda lexicon, name: [lexicon.is_settled(name)],
}
