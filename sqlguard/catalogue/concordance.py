"""Which files have each key of the index. It is kept between runs, so that a hook need not read every summary."""

import os
from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec import Struct, msgpack

from sqlguard.catalogue.placement import Placement
from sqlguard.catalogue.topics import BY_NAME, TOPICS
from sqlguard.model.summary import Summary, unpacked

# Besides those of the index: the lexicon's names, as they are spelt.
SETTLED, LONE = "settled names", "lone names"

_decode_topic = msgpack.Decoder(dict[str, bytes]).decode


class Postings(Struct, array_like=True):
    """A concordance as it is stored. Files are numbered in the order of `paths`, which NUL parts."""

    paths: bytes = b""
    # What each file's summary is cached under.
    contents: list[str] = []
    # Each is an encoded map from a key to an array of files' numbers.
    topics: dict[str, bytes] = {}

    @classmethod
    def of(cls, contents: Mapping[str, str], summaries: Mapping[str, Summary], placement: Placement) -> Postings:
        topics = {}
        for topic in (*BY_NAME, SETTLED, LONE):
            posted = _posted(topic, summaries.items(), placement)
            topics[topic] = msgpack.encode({key: array("I", numbers).tobytes() for key, numbers in posted.items()})
        return cls(os.fsencode("\0".join(summaries)), [contents[path] for path in summaries], topics)


class Concordance:
    """Stored postings, less those of files that have changed since, and with what such files hold now."""

    def __init__(
        self, stored: Postings, contents: Mapping[str, str], summaries: Mapping[str, Summary], placement: Placement
    ) -> None:
        self._stored, self._summaries, self._placement = stored, summaries, placement
        then = dict(zip(unpacked(os.fsdecode(stored.paths)), stored.contents, strict=True))
        # Empty for a file that has changed or gone.
        self._paths = [path if contents.get(path) == content else "" for path, content in then.items()]
        self.newer = [path for path, content in contents.items() if then.get(path) != content]
        self._topics: dict[str, tuple[dict[str, bytes], dict[str, list[int]]]] = {}

    def paths(self, topic: str, key: str) -> list[str]:
        """In order."""
        stored, newer = self._topic(topic)
        unchanged = filter(None, map(self._paths.__getitem__, array("I", stored.get(key, b""))))
        return sorted([*unchanged, *(self.newer[number] for number in newer.get(key, ()))])

    def has(self, topic: str, key: str) -> bool:
        stored, newer = self._topic(topic)
        return key in newer or any(map(self._paths.__getitem__, array("I", stored.get(key, b""))))

    def possible_keys(self, topic: str) -> set[str]:
        """Some may be those of files that have changed."""
        return set().union(*self._topic(topic))

    def _topic(self, topic: str) -> tuple[dict[str, bytes], dict[str, list[int]]]:
        if topic not in self._topics:
            newer = _posted(topic, ((path, self._summaries[path]) for path in self.newer), self._placement)
            self._topics[topic] = _decode_topic(self._stored.topics[topic]), newer
        return self._topics[topic]


def _posted(topic: str, files: Iterable[tuple[str, Summary]], placement: Placement) -> dict[str, list[int]]:
    numbers = defaultdict(list)
    for number, (path, summary) in enumerate(files):
        for key in _keys(topic, path, summary, placement):
            numbers[key].append(number)
    return numbers


def _keys(topic: str, path: str, summary: Summary, placement: Placement) -> Iterable[str]:
    if topic in (SETTLED, LONE):
        return unpacked(summary.settled_names if topic == SETTLED else summary.lone_names)
    return dict(TOPICS[topic](placement, path, summary))
