"""Get every file's facts: from the cache, or by mining it here or in workers."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from msgspec import msgpack

from sqlguard.files.cache import Cache, digest
from sqlguard.files.digests import text_digest, with_gap_digests
from sqlguard.files.trees import Tree
from sqlguard.model import limits
from sqlguard.model.facts import FileFacts, Settings, unreadable
from sqlguard.model.runtime import process_count
from sqlguard.model.summary import Summary

# Told how many bytes are mined, of how many.
Progress = Callable[[int, int], None]

# Below this, starting workers takes longer than it saves.
_PARALLEL_BYTES = 150_000
_BATCH_BYTES = 32_000
# Files past this total are read once for their key and again to be mined.
_HELD_BYTES = 32 * 2**20
_FLUSH_BYTES = 8 * 2**20


class _Job(NamedTuple):
    path: str
    key: str
    data: bytes
    settings: Settings


def _mine(job: _Job) -> tuple[bytes, bytes]:
    from sqlguard.mining.miner import mine
    from sqlguard.project.summarise import summarise

    try:
        facts = mine(job.data, job.settings)
        summary = summarise(facts)
    except Exception as error:  # A fault of ours in one file must not hide the findings in all others.
        facts, summary = unreadable(f"sqlguard failed on this file ({type(error).__name__})"), Summary()
    return msgpack.encode(summary), msgpack.encode(with_gap_digests(facts, job.data, job.settings.encoding))


def _key(data: bytes, settings: Settings) -> str:
    return digest(data, msgpack.encode(settings))


class Store:
    def __init__(self, tree: Tree, files: Mapping[str, Settings], cache: Cache) -> None:
        self._tree, self._settings, self._cache = tree, files, cache
        self.keys: dict[str, str] = {}
        self._summaries = cache.summaries()
        # Facts that the cache does not hold.
        self._facts: dict[str, bytes] = {}
        self._held: dict[str, _Job] = {}

    def load(self, jobs: int, progress: Progress | None = None, remember: bool = True) -> None:
        """Mine what the cache lacks. `remember` is off for a tree that is not the one on disk."""
        known = self._cache.files()
        entries: dict[str, bytes] = {}
        missing: dict[str, int] = {}
        first_with_key: dict[str, str] = {}
        held, encode = 0, msgpack.Encoder().encode
        for path, settings in self._settings.items():
            signature = self._tree.signature(path)
            if signature is None:
                continue
            entry = signature.encode() + encode(settings)
            stored_entry, key = known.get(os.fsencode(path), (None, ""))
            if signature and stored_entry == entry and key in self._summaries:
                self.keys[path] = key
            elif job := self._read(path):
                if signature:
                    entries[path] = entry
                if job.key not in self._summaries and first_with_key.setdefault(job.key, path) == path:
                    missing[path] = len(job.data)
                    if (held := held + len(job.data)) < _HELD_BYTES:
                        self._held[path] = job
        self._mine_all(missing, jobs, progress)
        # A file that changed while it was read no longer stands for its copies.
        for path in [path for path, key in self.keys.items() if key not in self._summaries]:
            self._mine_all({path: 0}, 1, None)
        if remember and (entries or missing or len(known) > len(self.keys)):
            used = set(self.keys.values())
            self._cache.store_files(
                [
                    (os.fsencode(p), entry, self.keys[p])
                    for p, entry in entries.items()
                    if not self.keys[p].startswith("!")
                ],
                known.keys() - map(os.fsencode, self.keys),
                [key for key in self._summaries if key not in used],
            )

    def _read(self, path: str) -> _Job | None:
        if path in self._held:
            return self._held.pop(path)
        try:
            data = self._tree.read(path)
        except OSError as error:
            self._fail(path, f"the file cannot be read: {error.strerror}")
            return None
        self.keys[path] = _key(data, self._settings[path])
        return _Job(path, self.keys[path], data, self._settings[path])

    def _fail(self, path: str, reason: str, data: bytes = b"") -> None:
        """A failure that may not happen again, and so is not cached."""
        key = self.keys[path] = f"!{reason} {text_digest(data)}"
        facts = with_gap_digests(unreadable(reason), reason.encode() + data, "")
        self._summaries[key], self._facts[key] = msgpack.encode(Summary()), msgpack.encode(facts)

    def _mine_all(self, sizes: dict[str, int], jobs: int, progress: Progress | None) -> None:
        total, done, pending = sum(sizes.values()), 0, 0
        mined: list[tuple[str, bytes, bytes]] = []
        for job, result in self._results(sizes, process_count(jobs)):
            if isinstance(result, str):
                for path in [path for path, key in self.keys.items() if key == job.key]:
                    self._fail(path, f"the process that was reading this file {result}", job.data)
            else:
                self._summaries[job.key], self._facts[job.key] = result
                mined.append((job.key, *result))
                pending += len(result[1])
            if pending > _FLUSH_BYTES:
                if self._cache.store_facts(mined):
                    for key, _, _ in mined:
                        self._facts.pop(key, None)
                mined, pending = [], 0
            done += len(job.data)
            if progress:
                progress(done, total)
        if mined:
            self._cache.store_facts(mined)

    def _results(self, sizes: dict[str, int], processes: int) -> Iterator[tuple[_Job, tuple[bytes, bytes] | str]]:
        if processes == 1 or sum(sizes.values()) < _PARALLEL_BYTES:
            return ((job, _mine(job)) for path in sizes if (job := self._read(path)))
        # Imported before the fork, so that the workers need not.
        import sqlguard.mining.miner  # noqa: F401
        from sqlguard.files.workers import run_jobs

        return run_jobs(
            _mine,
            self._batches(sizes),
            processes,
            lambda batch: limits.seconds_for(sum(len(job.data) for job in batch)),
        )

    def _batches(self, sizes: dict[str, int]) -> Iterator[list[_Job]]:
        """Largest first, so that no big file is left to run alone at the end."""
        batch: list[_Job] = []
        size = 0
        for path in sorted(sizes, key=lambda path: -sizes[path]):
            if job := self._read(path):
                batch.append(job)
                size += len(job.data) + 500
            if size >= _BATCH_BYTES:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    @cached_property
    def summaries(self) -> dict[str, Summary]:
        decode = msgpack.Decoder(Summary).decode
        return {path: decode(self._summaries[key]) for path, key in self.keys.items()}

    @cached_property
    def _decoder(self) -> msgpack.Decoder[FileFacts]:
        return msgpack.Decoder(FileFacts)

    def facts(self, path: str) -> FileFacts:
        key = self.keys[path]
        stored = self._facts.get(key) or self._cache.facts(key)
        if stored is None:
            self._mine_all({path: 0}, 1, None)
            stored = self._facts[self.keys[path]]
        return self._decoder.decode(stored)
