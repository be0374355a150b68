"""Every name in the project's scripts, with or without DDL, and the names that each rare one is close to."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping

from sqlguard.catalogue.inverted_index import LONE, SETTLED, InvertedIndex, Versions, names_in
from sqlguard.catalogue.memo import Input, Memo, Tracker
from sqlguard.model.slips import is_plural_pair, likelihood, marks_in, words_in
from sqlguard.model.summary import Summary

# It gives the keys under which a spelling is looked up.
type _Grouping = Callable[[str], Iterable[str]]


class Lexicon:
    """A name is settled if some script defines it or has it more than once. Any other may be a typo."""

    def __init__(self, summaries: Mapping[str, Summary], inverted: InvertedIndex, tracker: Tracker) -> None:
        self._summaries, self._inverted, self._tracker = summaries, inverted, tracker
        self._memo = Memo(tracker)
        # Some of these spellings may have left the project.
        self._groups: dict[_Grouping, dict[str, set[str]]] = {}
        self._by_half: dict[str, dict[str, list[str]]] = {}

    def suspects(self, path: str) -> list[tuple[str, list[str]]]:
        """Return each name of a script that may be a typo, in lower case, with the names that it may be a typo for."""
        self._tracker.note(("file", path))
        rare = [name for name in names_in(self._summaries.get(path), LONE) if not self.is_settled(name.lower())]
        return [(name.lower(), close) for name in rare if (close := self._memo.ask([], self._close_to, name))]

    def is_settled(self, name: str) -> bool:
        self._tracker.note(("settled", name))
        return any(self._inverted.has(SETTLED, each) for each in self._spellings(_lower, name))

    def scripts_with(self, name: str) -> list[str]:
        """For a name in lower case."""
        self._tracker.note(("scripts with", name))
        spellings = self._spellings(_lower, name)
        return sorted({p for each in spellings for topic in (SETTLED, LONE) for p in self._inverted.paths(topic, each)})

    def names_with(self, word: str) -> list[str]:
        """Return the names, in lower case, that a word is a part of."""
        self._tracker.note(("names with", word))
        return sorted({name.lower() for name in self._spellings(words_in, word) if self._is_present(name)})

    def _close_to(self, name: str) -> list[str]:
        """The likeliest first."""
        near = set[str]()
        for length in range(len(name) - 2, len(name) + 3):
            for half in _halves(name, length):
                self._tracker.note(("names with half", half))
                near.update(self._halved(_bucket(name, length)).get(half, ()))
        alike = {each.lower(): each for each in sorted(near) if self._is_present(each)}
        rated = sorted((-likelihood(name, known), known) for known in alike.values())
        return [known for rating, known in rated if rating or is_plural_pair(name, known)]

    def changed_by(self, other: Versions) -> Iterator[Input]:
        """Yield the inputs that may differ in a project where some files are otherwise."""
        for topic, name in self._differences(other):
            yield "scripts with", name.lower()
            if topic == SETTLED and not self._inverted.has(SETTLED, name, besides=other):
                yield "settled", name.lower()
            if not self._is_present(name, besides=other):
                yield from (("names with", word) for word in words_in(name))
                yield from (("names with half", half) for half in _halves(name, len(name)))

    def follow(self, earlier: Versions) -> None:
        """Call it once the inverted index has followed the same edits."""
        for _, name in self._differences(earlier):
            is_present = self._is_present(name)
            self._by_half.pop(_bucket(name, len(name)), None)
            for grouping, groups in self._groups.items():
                for key in grouping(name):
                    groups[key] = groups[key] | {name} if is_present else groups[key] - {name}
                    if not groups[key]:
                        del groups[key]

    def _differences(self, other: Versions) -> set[tuple[str, str]]:
        return {
            (topic, name)
            for path, summary in other.items()
            for topic in (SETTLED, LONE)
            for name in set(names_in(summary, topic)) ^ set(names_in(self._summaries.get(path), topic))
        }

    def _is_present(self, name: str, besides: Container[str] = ()) -> bool:
        return self._inverted.has(SETTLED, name, besides) or self._inverted.has(LONE, name, besides)

    def _spellings(self, grouping: _Grouping, key: str) -> Iterable[str]:
        if grouping not in self._groups:
            groups = self._groups[grouping] = defaultdict(set)
            for name in self._inverted.possible_keys(SETTLED) | self._inverted.possible_keys(LONE):
                for each in grouping(name):
                    groups[each].add(name)
        return self._groups[grouping].get(key, ())

    def _halved(self, bucket: str) -> dict[str, list[str]]:
        """Return a bucket's names by their halves. Few buckets are ever asked for."""
        if bucket not in self._by_half:
            found = self._by_half[bucket] = defaultdict(list)
            for name in self._spellings(_own_bucket, bucket):
                for half in _halves(name, len(name)):
                    found[half].append(name)
        return self._by_half[bucket]


def _lower(name: str) -> list[str]:
    return [name.lower()]


def _own_bucket(name: str) -> list[str]:
    return [_bucket(name, len(name))]


def _bucket(name: str, length: int) -> str:
    """No typo changes the first letter."""
    return f"{length} {name.lower()[:1]}"


def _halves(name: str, length: int) -> tuple[str, str]:
    """One typo leaves the marks of a name of this length as they were, and its start or its end."""
    lower, half = name.lower(), max(1, (length - 1) // 2)
    shared = f"{_bucket(name, length)}{marks_in(lower)}"
    return f"{shared}<{lower[:half]}", f"{shared}>{lower[-half:]}"
