"""The inverted index: which files have each key of each topic. A stored one spares a hook most summaries."""

import os
from array import array
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

from msgspec import Struct, msgpack

from sqlguard.catalogue.placement import Placement
from sqlguard.catalogue.topics import TOPICS
from sqlguard.model.summary import Summary, unpacked

# Besides those of `TOPICS`: the lexicon's names, as they are spelt. They have keys and no entries.
SETTLED, LONE = "settled names", "lone names"

# Some files' summaries in another state of the project. One that is not there has None.
type Versions = Mapping[str, Summary | None]
type Entries = Mapping[str, list[Any]]

_NO_ENTRIES: Entries = {}
_decode_topic = msgpack.Decoder(dict[str, bytes]).decode


class StoredIndex(Struct, array_like=True):
    """An inverted index as it is stored. Files are numbered in the order of `paths`, which NUL parts."""

    paths: bytes = b""
    # What each file's summary is cached under. It is empty for a file that has changed or gone since.
    contents: list[str] = []
    # Each is an encoded map from a key to an array of files' numbers.
    topics: dict[str, bytes] = {}

    def for_files(self, contents: Mapping[str, str]) -> StoredIndex:
        """Return it without the files that are no longer as they were."""
        then = zip(unpacked(os.fsdecode(self.paths)), self.contents, strict=True)
        return StoredIndex(self.paths, [key if contents.get(path) == key else "" for path, key in then], self.topics)


class InvertedIndex:
    """The files that the stored index lacks are indexed in memory, one topic at a time."""

    def __init__(self, summaries: Mapping[str, Summary], placement: Placement, stored: StoredIndex) -> None:
        self._summaries, self._placement, self._stored = summaries, placement, stored
        numbered = zip(unpacked(os.fsdecode(stored.paths)), stored.contents, strict=True)
        self._stored_paths = [path if content else "" for path, content in numbered]
        self._numbers = {path: number for number, path in enumerate(self._stored_paths) if path}
        self._newer = [path for path in summaries if path not in self._numbers]
        self._topics: dict[str, tuple[dict[str, bytes], dict[str, list[str]]]] = {}
        self._entries: dict[str, dict[str, Entries]] = defaultdict(dict)

    def paths(self, topic: str, key: str) -> Iterator[str]:
        """Return the files that have a key, in no order."""
        stored, newer = self._topic(topic)
        numbers = array("I", stored.get(key, b""))
        return chain(newer.get(key, ()), filter(None, map(self._stored_paths.__getitem__, numbers)))

    def has(self, topic: str, key: str, besides: Container[str] = ()) -> bool:
        return any(path not in besides for path in self.paths(topic, key))

    def possible_keys(self, topic: str) -> set[str]:
        """Return every key, and some that only files which have changed had."""
        return set().union(*self._topic(topic))

    def entries(self, topic: str, path: str) -> Entries:
        """Return what a file adds to a topic, by key."""
        known = self._entries[topic]
        if path not in known:
            known[path] = self.entries_from(topic, path, self._summaries.get(path))
        return known[path]

    def entries_from(self, topic: str, path: str, summary: Summary | None) -> Entries:
        found: dict[str, list[Any]] = {}
        for key, entry in TOPICS[topic](self._placement, path, summary) if summary else ():
            found.setdefault(key, []).append(entry)
        return found or _NO_ENTRIES

    def follow(self, earlier: Mapping[str, Summary]) -> None:
        """Index some files anew, given the summaries that they had."""
        for path, old in earlier.items():
            if was_stored := path in self._numbers:
                self._stored_paths[self._numbers.pop(path)] = ""
                self._newer.append(path)
            for known in self._entries.values():
                known.pop(path, None)
            for topic, (_, newer) in self._topics.items():
                before = set() if was_stored else set(self._keys(topic, path, old))
                after = set(self._keys(topic, path, self._summaries[path]))
                for key in after - before:
                    newer[key].append(path)
                for key in before - after:
                    newer[key].remove(path)
                    if not newer[key]:
                        del newer[key]

    def to_store(self, contents: Mapping[str, str]) -> StoredIndex:
        numbers = {path: number for number, path in enumerate(contents)}
        topics = {
            topic: msgpack.encode(
                {key: array("I", map(numbers.__getitem__, paths)).tobytes() for key, paths in posted.items()}
            )
            for topic in (*TOPICS, SETTLED, LONE)
            for posted in [self._posted(topic, contents)]
        }
        return StoredIndex(os.fsencode("\0".join(contents)), list(contents.values()), topics)

    def _topic(self, topic: str) -> tuple[dict[str, bytes], dict[str, list[str]]]:
        if topic not in self._topics:
            stored = _decode_topic(self._stored.topics[topic]) if self._stored.topics else {}
            self._topics[topic] = stored, self._posted(topic, self._newer)
        return self._topics[topic]

    def _posted(self, topic: str, paths: Iterable[str]) -> dict[str, list[str]]:
        posted = defaultdict(list)
        for path in paths:
            for key in self._keys(topic, path, self._summaries[path]):
                posted[key].append(path)
        return posted

    def _keys(self, topic: str, path: str, summary: Summary) -> Collection[str]:
        if topic in (SETTLED, LONE):
            return names_in(summary, topic)
        return dict(TOPICS[topic](self._placement, path, summary))


def names_in(summary: Summary | None, topic: str) -> list[str]:
    """Return a file's `SETTLED` or `LONE` names."""
    return unpacked(summary.settled_names if topic == SETTLED else summary.lone_names) if summary else []
