"""A catalogue that outlives an edit: its index is patched, and only the answers whose inputs changed are dropped."""

from bisect import bisect_left, bisect_right, insort
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.catalogue.files import Files
from sqlguard.catalogue.index import _LOOKUPS, Index
from sqlguard.catalogue.lexicon import Lexicon, _rack_of
from sqlguard.catalogue.memo import EVERYTHING, Input, Inputs
from sqlguard.model.facts import FileFacts
from sqlguard.model.slips import words_in
from sqlguard.model.summary import Summary, unpacked


class Changes(NamedTuple):
    """The inputs that an edit has changed, and the topics in which it may have changed any."""

    inputs: set[Input]
    topics: set[str]


def forget(catalogue: Catalogue, changes: Changes, untracked: Container[object]) -> int:
    """Drop the answers whose inputs have changed, and all that the `untracked` functions gave. Counts the rest."""
    files, judged = catalogue.files, dict[Inputs, bool]()
    for topic, path in changes.inputs:
        if topic == "file":
            files._alive.pop(path, None)
            files._recent.pop(path, None)

    def is_stale(inputs: Inputs) -> bool:
        if inputs not in judged:
            judged[inputs] = (
                any(map(is_stale, inputs))
                if isinstance(inputs, frozenset)
                else inputs in changes.inputs or inputs[0] in changes.topics
            )
        return judged[inputs]

    kept = 0
    for memo in (catalogue.memo, *(file.memo for file in list(files._alive.values()))):
        answers: dict[Any, tuple[Any, Inputs | None]] = memo._answers
        stale = [key for key, (_, inputs) in answers.items() if (is_stale(inputs) if inputs else key[0] in untracked)]
        for key in stale:
            del answers[key]
        kept += len(answers)
    return kept


class LiveIndex(Index):
    """Its owner changes `summaries` in place, but never their paths."""

    def __init__(self, summaries: Mapping[str, Summary], first: Catalogue) -> None:
        super().__init__(summaries, first.placement, first.tracker)
        self._dbt = first.dbt
        self._order = {path: at for at, path in enumerate(summaries)}
        self._lexicon: _LiveLexicon = _LiveLexicon(summaries, self._order)
        # Beside each list of entries: the number of the file that gave each.
        self._givers: dict[str, dict[str, list[int]]] = {}

    def serve(self, catalogue: Catalogue, load_facts: Callable[[str], FileFacts]) -> None:
        """Take the place of a new catalogue's own index. Names stay placed as they were."""
        self._tracker = catalogue.tracker
        catalogue.index, catalogue.placement, catalogue.dbt = self, self._placement, self._dbt
        catalogue.files = Files(load_facts, self._placement, catalogue.tracker)

    def follow(self, earlier: Mapping[str, Summary]) -> Changes:
        """Takes the summaries that some files had before."""
        changes = Changes({EVERYTHING, *(("file", path) for path in earlier)}, set())
        if self._lexicon.follow(earlier):
            changes.topics.update(_LOOKUPS)
        for path, old in earlier.items():
            number = self._order[path]
            for topic, entries in self._topics.items():
                before, after = (self._given(topic, path, each) for each in (old, self._summaries[path]))
                for key in [key for key in before.keys() | after.keys() if before[key] != after[key]]:
                    changes.inputs.add((topic, key))
                    givers = self._givers[topic][key]
                    own = slice(bisect_left(givers, number), bisect_right(givers, number))
                    entries[key][own], givers[own] = after[key], [number] * len(after[key])
                    if not givers:
                        del entries[key], self._givers[topic][key]
        return changes

    def _given(self, topic: str, path: str, summary: Summary) -> dict[str, list[Any]]:
        return self._gathered(topic, [(path, summary)])

    def _built(self, topic: str) -> dict[str, list[Any]]:
        if topic not in self._topics:
            entries: dict[str, list[Any]] = defaultdict(list)
            givers = self._givers[topic] = defaultdict(list)
            for path, number in self._order.items():
                for key, given in self._given(topic, path, self._summaries[path]).items():
                    entries[key] += given
                    givers[key] += [number] * len(given)
            self._topics[topic] = entries
        return self._topics[topic]


class _LiveLexicon(Lexicon):
    """It counts the files that have each name, and so knows when the last one loses it."""

    def __init__(self, summaries: Mapping[str, Summary], order: Mapping[str, int]) -> None:
        super().__init__(summaries)
        self._order = order
        settled = Counter(name for each in summaries.values() for name in unpacked(each.settled_names))
        self._settling: Counter[str] = Counter()
        for name, count in settled.items():
            self._settling[name.lower()] += count
        self._having = settled + Counter(name for each in summaries.values() for name in unpacked(each.lone_names))

    def is_settled(self, name: str) -> bool:
        return name in self._settling

    @cached_property
    def _spellings(self) -> set[str]:
        return set(self._having)

    def follow(self, earlier: Mapping[str, Summary]) -> bool:
        """Returns whether any file's names have changed."""
        has_changed = False
        for path, old in earlier.items():
            new = self._summaries[path]
            if (old.settled_names, old.lone_names) == (new.settled_names, new.lone_names):
                continue
            has_changed = True
            settled = [unpacked(each.settled_names) for each in (old, new)]
            before, after = ([*unpacked(each.settled_names), *unpacked(each.lone_names)] for each in (old, new))
            _recount(self._settling, *([name.lower() for name in names] for names in settled))
            for name in _recount(self._having, before, after):
                self._reshelve(name)
            if "_scripts" in vars(self):
                self._relist(path, set(map(str.lower, before)), set(map(str.lower, after)))
        return has_changed

    def _reshelve(self, name: str) -> None:
        """For a spelling that has just come into the project, or left it."""
        is_new, built = name in self._having, vars(self)
        self._close.clear()
        built.pop("_spellings", None)
        rack = _rack_of(name)
        self._shelved.pop(rack, None)
        if "_racks" in built:
            self._racks[rack].append(name) if is_new else self._racks[rack].remove(name)
        for word in words_in(name) if "_words" in built else ():
            names = self._words[word]
            names.add(name) if is_new else names.discard(name)
            if not names:
                del self._words[word]

    def _relist(self, path: str, before: set[str], after: set[str]) -> None:
        for name in after - before:
            insort(self._scripts[name], path, key=self._order.__getitem__)
        for name in before - after:
            self._scripts[name].remove(path)
            if not self._scripts[name]:
                del self._scripts[name]


def _recount(counts: Counter[str], before: list[str], after: list[str]) -> list[str]:
    """Returns the names whose count leaves zero or reaches it."""
    change = Counter(after)
    change.subtract(before)
    crossed = [name for name, by in change.items() if by and 0 in (counts[name], counts[name] + by)]
    for name, by in change.items():
        counts[name] += by
        if not counts[name]:
            del counts[name]
    return crossed
