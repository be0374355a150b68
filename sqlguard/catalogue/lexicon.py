"""Every name in the project's scripts, with or without DDL, and the names that each rare one is close to."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property

from sqlguard.catalogue.concordance import LONE, SETTLED, Concordance
from sqlguard.model.slips import is_plural_pair, likelihood, marks_in, words_in
from sqlguard.model.summary import Summary, unpacked


class Lexicon:
    """A name is settled if some script defines it or has it more than once. Any other may be a slip."""

    def __init__(self, summaries: Mapping[str, Summary]) -> None:
        self._summaries = summaries
        self._close: dict[str, list[str]] = {}
        self._shelved: dict[tuple[str, int], dict[str, list[str]]] = {}

    def suspects(self, path: str) -> list[tuple[str, list[str]]]:
        """Each name of a script that may be a slip, in lower case, with the names that it may be a slip for."""
        summary = self._summaries.get(path)
        rare = [name for name in unpacked(summary.lone_names if summary else "") if not self.is_settled(name.lower())]
        return [(name.lower(), close) for name in rare if (close := self._close_to(name))]

    def is_settled(self, name: str) -> bool:
        return name in self._settled

    def scripts_with(self, name: str) -> list[str]:
        """For a name in lower case."""
        return self._scripts.get(name, [])

    def names_with(self, word: str) -> list[str]:
        """The names, in lower case, that a word is a part of."""
        return sorted(set(map(str.lower, self._words.get(word, ()))))

    @cached_property
    def _settled_spellings(self) -> set[str]:
        return set(unpacked("\0".join(summary.settled_names for summary in self._summaries.values())))

    @cached_property
    def _settled(self) -> set[str]:
        return set(map(str.lower, self._settled_spellings))

    @cached_property
    def _spellings(self) -> set[str]:
        return self._settled_spellings.union(unpacked("\0".join(each.lone_names for each in self._summaries.values())))

    @cached_property
    def _racks(self) -> dict[tuple[str, int], list[str]]:
        found = defaultdict(list)
        for name in self._spellings:
            found[_rack_of(name)].append(name)
        return found

    def _rack(self, rack: tuple[str, int]) -> list[str]:
        return self._racks.get(rack, [])

    def _shelves(self, rack: tuple[str, int]) -> dict[str, list[str]]:
        """A rack's names by their halves. Few racks are ever asked for."""
        if rack not in self._shelved:
            found = self._shelved[rack] = defaultdict(list)
            for name in self._rack(rack):
                for key in _halves(name.lower(), len(name)):
                    found[key].append(name)
        return self._shelved[rack]

    def _close_to(self, name: str) -> list[str]:
        """The likeliest first."""
        if name not in self._close:
            typed, near = name.lower(), set[str]()
            for length in range(len(name) - 2, len(name) + 3):
                if shelves := self._shelves((typed[:1], length)):
                    near.update(*(shelves.get(key, ()) for key in _halves(typed, length)))
            alike = {each.lower(): each for each in sorted(near)}
            rated = sorted((-likelihood(name, known), known) for known in alike.values())
            self._close[name] = [known for rating, known in rated if rating or is_plural_pair(name, known)]
        return self._close[name]

    @cached_property
    def _scripts(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path, summary in self._summaries.items():
            for name in set(unpacked(f"{summary.settled_names}\0{summary.lone_names}".lower())):
                found[name].append(path)
        return found

    @cached_property
    def _words(self) -> dict[str, set[str]]:
        """As they are spelt, since two spellings of a name may part it into different words."""
        found = defaultdict(set)
        for name in self._spellings:
            for word in words_in(name):
                found[word].add(name)
        return found


class StoredLexicon(Lexicon):
    """It reads no summaries but those of the scripts that it is asked about."""

    def __init__(self, summaries: Mapping[str, Summary], concordance: Concordance) -> None:
        super().__init__(summaries)
        self._concordance = concordance
        self._having: dict[str, list[str]] = {}

    def is_settled(self, name: str) -> bool:
        return any(self._concordance.has(SETTLED, each) for each in self._spelt.get(name, ()))

    def scripts_with(self, name: str) -> list[str]:
        if name not in self._having:
            lists = (
                self._concordance.paths(topic, each) for topic in (SETTLED, LONE) for each in self._spelt.get(name, ())
            )
            self._having[name] = sorted(set().union(*lists))
        return self._having[name]

    def names_with(self, word: str) -> list[str]:
        return sorted({name.lower() for name in self._words.get(word, ()) if self._is_present(name)})

    def _rack(self, rack: tuple[str, int]) -> list[str]:
        return list(filter(self._is_present, super()._rack(rack)))

    def _is_present(self, name: str) -> bool:
        return self._concordance.has(SETTLED, name) or self._concordance.has(LONE, name)

    @cached_property
    def _spellings(self) -> set[str]:
        """Some may have left the project."""
        return self._concordance.possible_keys(SETTLED) | self._concordance.possible_keys(LONE)

    @cached_property
    def _spelt(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name in self._spellings:
            found[name.lower()].append(name)
        return found


def _rack_of(name: str) -> tuple[str, int]:
    """No slip changes the first letter."""
    return name.lower()[:1], len(name)


def _halves(name: str, length: int) -> tuple[str, str]:
    """One slip leaves the marks of a name of this length as they were, and its start or its end."""
    half, marks = max(1, (length - 1) // 2), marks_in(name)
    return f"{marks}<{name[:half]}", f"{marks}>{name[-half:]}"
