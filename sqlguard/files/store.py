"""Get every file's facts: from the cache, or by mining it here or in workers."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from typing import NamedTuple

import msgspec
from msgspec import msgpack
from msgspec.structs import replace

from sqlguard.config.settings import Config
from sqlguard.files.cache import Cache, digest
from sqlguard.files.digests import text_digest, with_gap_digests
from sqlguard.files.discovery import Discovered
from sqlguard.files.template_inputs import TemplateInputs, mark_of, state_of
from sqlguard.files.trees import Tree
from sqlguard.files.vote import Vote, folder_of
from sqlguard.model import limits
from sqlguard.model.facts import FileFacts, Settings, unreadable
from sqlguard.model.runtime import process_count
from sqlguard.model.summary import Summary
from sqlguard.model.templates import Answers, Library, Question

# Told how many bytes are mined, of how many.
Progress = Callable[[int, int], None]

# Below this, starting workers takes longer than it saves.
_PARALLEL_BYTES = 150_000
_BATCH_BYTES = 32_000
# Files past this total are read once for their key and again to be mined.
_HELD_BYTES = 32 * 2**20
_FLUSH_BYTES = 8 * 2**20
_DIGEST_LENGTH = len(digest())
# The ballot of a file whose dialect was given when it was mined.
_NOT_CAST = "-"
# Parts a key from the state of the answers that a template was given.
_UNDER = "+"
# The key of a file that is checked only where it is included.
_PART = "!part"
_decode_template = msgpack.Decoder(tuple[list[Question], msgspec.Raw]).decode
_decode_summary = msgpack.Decoder(Summary).decode


class _Job(NamedTuple):
    path: str
    key: str
    data: bytes
    settings: Settings
    project: str | None
    answers: Answers


# A full key, a summary and facts. A template's summary comes after the questions that it asked.
_Mined = tuple[str, bytes, bytes]


def _mine(shared: Mapping[str | None, Answers], job: _Job) -> _Mined:
    from sqlguard.analyses.summarise import summarise
    from sqlguard.mining.miner import mine

    library = Library(job.answers, shared[job.project])
    try:
        facts = mine(job.data, job.settings, library)
        summary = summarise(facts)
    except Exception as error:  # A fault of ours in one file must not hide the findings in all others.
        facts, summary = unreadable(f"sqlguard failed on this file ({type(error).__name__})"), Summary()
    encoded = msgpack.encode(with_gap_digests(facts, job.data, job.settings.encoding))
    if not library.asked:
        return job.key, msgpack.encode(summary), encoded
    state = state_of(map(mark_of, library.asked.values()))
    return job.key + _UNDER + state, msgpack.encode((list(library.asked), summary)), encoded


def _key(content: str, ballot: str, settings: bytes) -> str:
    """It holds the file's ballot, so that a vote needs no file that the cache knows."""
    return f"{content}{ballot}|{digest(settings)[:16]}"


def _ballot_in(key: str) -> str:
    return key[_DIGEST_LENGTH : key.rfind("|")]


class Store:
    def __init__(self, tree: Tree, found: Discovered, config: Config, cache: Cache) -> None:
        self._tree, self._settings, self._cache = tree, dict(found.files), cache
        self._inputs = TemplateInputs(tree, found, config)
        self._mine = partial(_mine, self._inputs.shared)
        # All that each template has asked so far.
        self._asked: dict[str, dict[Question, None]] = {}
        self._decoded: dict[str, tuple[list[Question], Summary]] = {}
        self.keys: dict[str, str] = {}
        self._summaries = cache.summaries()
        # Facts that the cache does not hold.
        self._facts: dict[str, bytes] = {}
        # The bytes and digest of files that were read and are still needed.
        self._held: dict[str, tuple[bytes, str]] = {}
        self._held_bytes = 0
        self._ballots: dict[str, str] = {}

    def load(self, jobs: int, progress: Progress | None = None, remember: bool = True) -> None:
        """Mine what the cache lacks. `remember` is off for a tree that is not the one on disk."""
        known = self._cache.files()
        signatures = {path: sign for path in self._settings if (sign := self._tree.signature(path)) is not None}
        self._vote(signatures, known)
        # A file that could not be read for the vote gets its place among the others below.
        self.keys.clear()
        entries: dict[str, bytes] = {}
        missing: dict[str, int] = {}
        first_with_key: dict[str, str] = {}
        encode = msgpack.Encoder().encode
        for path, signature in signatures.items():
            entry = f"{signature}|".encode() + encode(self._settings[path])
            if signature:
                entries[path] = entry
            stored_entry, key = known.get(os.fsencode(path), (None, ""))
            if signature and stored_entry == entry and key in self._summaries:
                self.keys[path] = key
            elif (job := self._read(path)) and not self._adopt(path):
                if first_with_key.setdefault(job.key, path) != path:
                    continue
                missing[path] = len(job.data)
                self._hold(path, job.data, job.key[:_DIGEST_LENGTH])
        self._mine_all(missing, jobs, progress)
        # A file that changed while it was read no longer stands for its copies.
        for path in [path for path, key in self.keys.items() if key not in self._summaries]:
            if not self._adopt(path):
                self._mine_all({path: 0}, 1, None)
        parts = self._settle(jobs)
        changed = [
            (os.fsencode(path), entry, key)
            for path, entry in entries.items()
            if not (key := self.keys[path]).startswith("!") and known.get(os.fsencode(path)) != (entry, key)
        ]
        if remember and (changed or missing or len(known) > len(self.keys)):
            used = set(self.keys.values())
            gone = known.keys() - map(os.fsencode, self.keys)
            self._cache.store_files(changed, gone, [key for key in self._summaries if key not in used])
        for path in parts & self.keys.keys():
            self.keys[path] = _PART
            self._summaries[_PART] = msgpack.encode(Summary(has_gaps=False, has_serious_gaps=False))
            self._facts[_PART] = msgpack.encode(replace(unreadable(""), gaps=()))

    @cached_property
    def _renderings(self) -> dict[str, list[str]]:
        """For each template's own key, the full keys under which it has been mined."""
        found: dict[str, list[str]] = {}
        for key in self._summaries:
            if _is_template(key):
                found.setdefault(key.rpartition(_UNDER)[0], []).append(key)
        return found

    def _adopt(self, path: str) -> bool:
        """Whether a file has been mined before, under any answers."""
        key = self.keys[path]
        if key not in self._summaries and key in self._renderings:
            self.keys[path] = self._renderings[key][-1]
        return self.keys[path] in self._summaries

    def _settle(self, jobs: int) -> set[str]:
        """Mine templates again until each had the answers that hold. Returns the files that others include.

        A model's columns may depend on those of another, so one round may change the answers for the next.
        """
        templates = [path for path, key in self.keys.items() if _is_template(key)]
        for _ in range(limits.TEMPLATE_ROUNDS if templates else 0):
            keys = dict(self.keys)
            asked = {path: self._entry(keys[path])[0] for path in templates}
            summaries = {path: self._entry(key)[1] for path, key in keys.items()}
            self._inputs.look_at(asked, summaries, partial(self._load, keys=keys))
            current = {path: self._current_key(path, keys[path]) for path in templates if _is_template(keys[path])}
            stale = [path for path, key in current.items() if not key]
            for path in stale:
                self._asked.setdefault(path, {}).update(dict.fromkeys(asked[path]))
            self.keys |= {path: key for path, key in current.items() if key}
            self._mine_all({path: self._tree_size(path) for path in stale}, jobs, None)
            if self.keys == keys:
                break
        return self._inputs.included()

    def _tree_size(self, path: str) -> int:
        read = self._content(path)
        if read:
            self._hold(path, *read)
        return len(read[0]) if read else 0

    def _current_key(self, path: str, key: str) -> str | None:
        """The key under which a template was mined with the answers that hold now, if it has been."""
        own = key.rpartition(_UNDER)[0]

        def holds(key: str) -> bool:
            return key == own + _UNDER + self._inputs.state(path, self._entry(key)[0])

        return key if holds(key) else next(filter(holds, self._renderings.get(own, ())), None)

    def _entry(self, key: str) -> tuple[list[Question], Summary]:
        if key not in self._decoded:
            stored = self._summaries[key]
            questions, summary = _decode_template(stored) if _is_template(key) else ([], stored)
            self._decoded[key] = questions, _decode_summary(summary)
        return self._decoded[key]

    def _keep(self, mined: _Mined) -> None:
        key = mined[0]
        if _is_template(key):
            self._renderings.setdefault(key.rpartition(_UNDER)[0], []).append(key)
        self._summaries[key] = mined[1]

    def _vote(self, signatures: dict[str, str], known: dict[bytes, tuple[bytes | None, str]]) -> None:
        """Give each file with no dialect the one that its neighbours favour."""
        voters = [path for path in signatures if not self._settings[path].dialect]
        for path in voters:
            entry, key = known.get(os.fsencode(path), (None, ""))
            is_same = signatures[path] and entry and entry.startswith(f"{signatures[path]}|".encode())
            if is_same and (cast := _ballot_in(key)) != _NOT_CAST:
                self._ballots[path] = cast
            elif read := self._content(path):
                self._ballots[path] = self._ballot(path, *read)
                self._hold(path, *read)
        vote = Vote(self._ballots)
        for path in voters:
            if not (settings := self._settings[path]).likely_dialect:
                self._settings[path] = replace(settings, likely_dialect=vote.winner(folder_of(path)))

    @cached_property
    def _cached_ballots(self) -> dict[str, str]:
        return {key[:_DIGEST_LENGTH]: cast for key in self._summaries if (cast := _ballot_in(key)) != _NOT_CAST}

    def _ballot(self, path: str, data: bytes, content: str) -> str:
        if self._settings[path].dialect:
            return _NOT_CAST
        if content not in self._cached_ballots:
            from sqlguard.reading.detection import ballot

            self._cached_ballots[content] = ballot(data)
        return self._cached_ballots[content]

    def summary_of(self, path: str, data: bytes) -> Summary:
        """What a file's summary would be with other content."""
        content, settings = digest(data), self._settings[path]
        key = _key(content, self._ballot(path, data, content), msgpack.encode(settings))
        key = self._renderings.get(key, [key])[-1]
        if key not in self._summaries:
            mined = self._mine(self._job(path, key, data))
            self._cache.store_facts([mined])
            self._keep(mined)
            key = mined[0]
        return self._entry(key)[1]

    def may_shape_others(self, path: str) -> bool:
        """Whether a change to a file may change the facts of others, apart from those that name its tables."""
        if path not in self.keys:
            return any(map(_is_template, self.keys.values()))
        includes = any(topic in ("file", "script") for topic, _ in self._entry(self.keys[path])[0])
        return includes or self._settings[path].dbt in ("macros", "yaml") or self._inputs.is_included(path)

    def likely_dialect(self, path: str) -> str:
        """The dialect that a file was given, or that its neighbours favour."""
        return self._settings[path].dialect or self._settings[path].likely_dialect

    def _hold(self, path: str, data: bytes, content: str) -> None:
        if self._held_bytes + len(data) < _HELD_BYTES:
            self._held[path] = data, content
            self._held_bytes += len(data)

    def _content(self, path: str) -> tuple[bytes, str] | None:
        if held := self._held.pop(path, None):
            self._held_bytes -= len(held[0])
            return held
        try:
            data = self._tree.read(path)
        except OSError as error:
            self._fail(path, f"the file cannot be read: {error.strerror}")
            return None
        return data, digest(data)

    def _read(self, path: str) -> _Job | None:
        if not (read := self._content(path)):
            return None
        data, content = read
        settings = self._settings[path]
        self.keys[path] = _key(content, self._ballot(path, data, content), msgpack.encode(settings))
        return self._job(path, self.keys[path], data)

    def _job(self, path: str, key: str, data: bytes) -> _Job:
        answers = self._inputs.own(path, self._asked.get(path, ()))
        return _Job(path, key, data, self._settings[path], self._inputs.project_of(path), answers)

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
                self._keep(result)
                self.keys[job.path], self._facts[result[0]] = result[0], result[2]
                mined.append(result)
                pending += len(result[2])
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

    def _results(self, sizes: dict[str, int], processes: int) -> Iterator[tuple[_Job, _Mined | str]]:
        if processes == 1 or sum(sizes.values()) < _PARALLEL_BYTES:
            return ((job, self._mine(job)) for path in sizes if (job := self._read(path)))
        # Imported before the fork, so that the workers need not.
        import sqlguard.mining.miner  # noqa: F401
        from sqlguard.files.workers import run_jobs

        return run_jobs(
            self._mine,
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
        return {path: self._entry(key)[1] for path, key in self.keys.items()}

    @cached_property
    def _decoder(self) -> msgpack.Decoder[FileFacts]:
        return msgpack.Decoder(FileFacts)

    def facts(self, path: str) -> FileFacts:
        return self._load(path, self.keys)

    def _load(self, path: str, keys: Mapping[str, str]) -> FileFacts:
        key = keys[path]
        stored = self._facts.get(key) or self._cache.facts(key)
        if stored is None:
            self._asked.setdefault(path, {}).update(dict.fromkeys(self._entry(key)[0]))
            self._mine_all({path: 0}, 1, None)
            stored = self._facts[self.keys[path]]
        return self._decoder.decode(stored)


def _is_template(key: str) -> bool:
    return _UNDER in key and not key.startswith("!")
