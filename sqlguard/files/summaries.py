"""Files' summaries, which are fetched from the cache and decoded only when they are asked for."""

from collections.abc import Callable, ItemsView, Iterator, Mapping, ValuesView
from functools import cached_property

from sqlguard.files.cache import Cache
from sqlguard.model.summary import Summary

# Past this many, one query for all is quicker.
_FETCHED_SINGLY = 500


class Entries(dict[str, bytes]):
    """Encoded summaries by their keys. `remake` gives one that the cache has lost."""

    def __init__(self, cache: Cache, remake: Callable[[str], bytes]) -> None:
        super().__init__(dict.fromkeys(cache.summary_keys(), b""))
        self._cache, self._remake, self._fetched = cache, remake, 0

    def __getitem__(self, key: str) -> bytes:
        if not (value := self.get(key) or self._stored(key)):
            value = self[key] = self._remake(key)
        return value

    def fetch(self, keys: list[str]) -> None:
        """Forgets those that the cache has lost."""
        for key in keys:
            if value := self.get(key) or self._stored(key):
                self[key] = value
            else:
                self.pop(key, None)

    def _stored(self, key: str) -> bytes | None:
        self._fetched += 1
        if self._fetched == _FETCHED_SINGLY:
            self.update([(each, value) for each, value in self._cache.summaries().items() if each in self])
        return self._cache.summaries(key).get(key)


class Summaries(Mapping[str, Summary]):
    """By path."""

    def __init__(self, keys: Mapping[str, str], decoded: Callable[[str], Summary]) -> None:
        self._keys, self._decoded = dict(keys), decoded

    def __getitem__(self, path: str) -> Summary:
        return self._decoded(self._keys[path])

    def __contains__(self, path: object) -> bool:
        return path in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    def items(self) -> ItemsView[str, Summary]:
        return self._all.items()

    def values(self) -> ValuesView[Summary]:
        return self._all.values()

    @cached_property
    def _all(self) -> dict[str, Summary]:
        return {path: self._decoded(key) for path, key in self._keys.items()}
