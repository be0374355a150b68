"""Get every file's facts: from the cache, or by mining it here or in workers."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, cached_property, lru_cache, partial
from typing import NamedTuple

from msgspec import msgpack
from msgspec.structs import replace

from sqlguard.catalogue.inverted_index import InvertedIndex, StoredIndex, Versions
from sqlguard.catalogue.placement import Placement
from sqlguard.config.settings import Config
from sqlguard.files.cache import Cache, Files, digest
from sqlguard.files.discovery import Discovered
from sqlguard.files.summaries import Entries, Summaries
from sqlguard.files.template_rounds import TemplateRounds, entry_for
from sqlguard.files.trees import Tree, content
from sqlguard.files.vote import CLEAR, Vote, folder_of
from sqlguard.model import limits
from sqlguard.model.expansions import in_file
from sqlguard.model.facts import FileFacts, Settings, unreadable
from sqlguard.model.gaps import Gap
from sqlguard.model.runtime import process_count
from sqlguard.model.summary import Summary
from sqlguard.model.templates import Answers, Library
from sqlguard.model.text import decode
from sqlguard.reading.hosts.host import Host

# Told how many bytes are mined, of how many.
Progress = Callable[[int, int], None]

# Below this, starting workers takes longer than it saves.
_PARALLEL_BYTES = 150_000
_BATCH_BYTES = 32_000
_FLUSH_BYTES = 8 * 2**20
# A stored index serves until more files than this have changed.
_MOST_NEWER = 200
_DIGEST_LENGTH = len(digest())
# The ballot of a file whose dialect was given when it was mined.
_NOT_CAST = "-"
# The key of a file that is checked only where it is included.
PART = "!part"
_NOT_KNOWN = (None, "")
_COMMENT_LINE = re.compile(rb"^[ \t]*--[^\r\n]*", re.M)


class _Job(NamedTuple):
    path: str
    key: str
    data: bytes
    settings: Settings
    project: str | None
    answers: Answers


class _Mined(NamedTuple):
    """A template's key holds the state of its answers, and its summary comes after the questions that it asked."""

    key: str
    summary: bytes
    facts: bytes


def _mine(shared: Mapping[str | None, Answers], hosts: Mapping[str, Host], job: _Job) -> _Mined:
    from sqlguard.analyses.summarise import summarise
    from sqlguard.mining.miner import mine

    library = Library(job.answers, shared[job.project])
    try:
        facts = mine(job.data, job.settings, library, hosts.get(job.settings.host))
        summary = summarise(facts, job.settings)
    except Exception as error:  # A fault of ours in one file must not hide the findings in all others.
        culprit = f"the reader of '{job.settings.host}' files" if job.settings.host_code else "sqlguard"
        facts = unreadable(f"{culprit} failed on this file ({type(error).__name__})")
        summary = Summary(is_host=bool(job.settings.host), member=job.settings.member, hides_ddl=True)
    encoded = msgpack.encode(_with_gap_digests(facts, job.data, job.settings.encoding))
    return _Mined(*entry_for(job.key, summary, library), encoded)


def has_no_sql(summary: Summary) -> bool:
    return not (summary.statements or summary.has_gaps or summary.routines or summary.called)


@lru_cache(maxsize=1024)
def _mark(settings: Settings) -> str:
    return f"|{digest(msgpack.encode(settings))[:16]}"


def is_cached(key: str) -> bool:
    """Whether a key is that of a file's own facts, and not that of a failure or of an included part."""
    return not key.startswith("!")


def ballot_in(key: str) -> str:
    return key[_DIGEST_LENGTH : key.rfind("|")]


class Store:
    def __init__(self, tree: Tree, found: Discovered, config: Config, cache: Cache) -> None:
        self._tree, self._settings, self._cache = tree, dict(found.files), cache
        self.keys: dict[str, str] = {}
        self._summaries = Entries(cache, self._summarise_again)
        self._templates = TemplateRounds(tree, found, config, self._summaries)
        self._hosts = found.hosts
        self._mine = partial(_mine, self._templates.inputs.shared, found.hosts)
        # Facts that the cache does not hold.
        self._facts: dict[str, bytes] = {}
        self._ballots: dict[str, str] = {}
        self._sizes: dict[str, int] = {}

    def load(self, jobs: int, progress: Progress | None = None, remember: bool = True) -> None:
        """Mine what the cache lacks. `remember` is off for a tree that is not the one on disk."""
        self._is_remembered, known = remember, self._cache.files()
        signatures = {path: sign for path in self._settings if (sign := self._tree.signature(path)) is not None}
        # What is known of each file's content: its last key, or the start of one.
        found = {path: key for path, sign in signatures.items() if (key := self._known(path, sign, known))}
        self._vote(found)
        failed, self.keys = self.keys, {}
        missing: dict[str, str] = {}
        for path in signatures:
            key, mark = found.get(path) or failed[path], _mark(self._settings[path])
            self.keys[path] = key
            if path in found and (mark not in key or key not in self._summaries):
                self.keys[path] = key[: key.rfind("|")] + mark
                if not self._adopt(path):
                    missing.setdefault(self.keys[path], path)
        self._mine_all(list(missing.values()), jobs, progress)
        # A file that changed while it was read no longer stands for its copies.
        for path in [path for path, key in self.keys.items() if key not in self._summaries]:
            if not self._adopt(path):
                self._mine_all([path])
        parts = self._templates.settle(self.keys, partial(self._mine_all, jobs=jobs), self._load)
        if remember:
            self._remember(signatures, known, bool(missing))
        for path in parts & self.keys.keys():
            self.keys[path] = PART
            self._summaries[PART] = msgpack.encode(Summary(has_gaps=False))
            self._facts[PART] = msgpack.encode(replace(unreadable(""), gaps=()))
        for path, settings in self._settings.items() if self._hosts else ():
            if settings.host and path in self.keys and has_no_sql(self._templates.summary(self.keys[path])):
                del self.keys[path]

    def _remember(self, signatures: dict[str, str], known: Files, has_mined: bool) -> None:
        now = {path: (sign, key) for path, sign in signatures.items() if sign and is_cached(key := self.keys[path])}
        if has_changed := len(known) > len(self.keys) or not now.items() <= known.items():
            self._cache.store_files(now)
        if has_changed or has_mined:
            # What the files held last time is what a hook compares them with.
            used = {*self.keys.values(), *(key for _, key in known.values())}
            self._cache.prune([key for key in self._summaries if key not in used])

    def _adopt(self, path: str) -> bool:
        """Whether a file needs no mining before the templates' rounds."""
        self.keys[path] = self._templates.first_key(path, self.keys[path])
        return self.keys[path] in self._summaries

    def _known(self, path: str, signature: str, known: Files) -> str | None:
        signed, key = known.get(path, _NOT_KNOWN)
        if signed == signature and (ballot_in(key) == _NOT_CAST) == bool(self._settings[path].dialect):
            return key
        return None if (data := self._content(path)) is None else f"{self._key_of(path, data)}|"

    def _vote(self, keys: dict[str, str]) -> None:
        """Give each file with no dialect the one that its neighbours favour."""
        self._ballots = {path: ballot_in(key) for path, key in keys.items() if not self._settings[path].dialect}
        # An application's drivers say nothing of the scripts beside it.
        of_hosts = {path: cast for path, cast in self._ballots.items() if self._settings[path].host}
        vote = Vote({path: cast for path, cast in self._ballots.items() if path not in of_hosts})
        drivers = Vote(of_hosts)

        @cache
        def advised(settings: Settings, folder: str) -> Settings:
            if settings.likely_dialect:
                return settings
            winner = vote.outcome(folder)
            if settings.host and (driven := drivers.outcome(folder)).dialect:
                winner = driven._replace(is_faint=winner.dialect not in ("", driven.dialect))
            return replace(settings, likely_dialect=winner.dialect, is_dialect_faint=winner.is_faint)

        for path in self._ballots:
            self._settings[path] = advised(self._settings[path], folder_of(path))

    @cached_property
    def _cached_ballots(self) -> dict[str, str]:
        return {key[:_DIGEST_LENGTH]: cast for key in self._summaries if (cast := ballot_in(key)) != _NOT_CAST}

    def _key_of(self, path: str, data: bytes) -> str:
        """Return the start of a key. It holds the file's ballot, so that a vote needs no file that the cache knows."""
        self._sizes[path], content = len(data), digest(data)
        return content + self._ballot(path, data, content)

    def _ballot(self, path: str, data: bytes, content: str) -> str:
        if self._settings[path].dialect:
            return _NOT_CAST
        if self._settings[path].dbt == "yaml":
            return ""
        if self._settings[path].host:
            from sqlguard.reading.hosts.scanning import driver_dialect

            return " ".join([driver_dialect(data)] * CLEAR).strip()
        if content not in self._cached_ballots:
            from sqlguard.reading.detection import ballot

            self._cached_ballots[content] = ballot(data)
        return self._cached_ballots[content]

    def versions(self, keys: Mapping[str, str]) -> Versions | None:
        """Return the summaries of the files that differ in another state. None if the cache has lost one."""
        changed = {path: keys.get(path) for path, _ in self.keys.items() ^ keys.items()}
        wanted = [key for key in changed.values() if key]
        self._summaries.fetch(wanted)
        if not all(key in self._summaries for key in wanted):
            return None
        return {path: self._templates.summary(key) if key else None for path, key in changed.items()}

    def may_shape_others(self, path: str) -> bool:
        """Whether a change to a file may change the facts of others, apart from those that name its tables."""
        return self._templates.may_shape_others(path, self.keys)

    def likely_dialect(self, path: str) -> str:
        """The dialect that a file was given, or that its neighbours favour."""
        return self._settings[path].dialect or self._settings[path].likely_dialect

    def _content(self, path: str) -> bytes | None:
        try:
            return self._tree.read(path)
        except OSError as error:
            self._fail(path, f"the file cannot be read: {error.strerror}")
            return None

    def _read(self, path: str) -> _Job | None:
        if (data := self._content(path)) is None:
            return None
        self.keys[path] = self._key_of(path, data) + _mark(self._settings[path])
        return self._job(path, self.keys[path], data)

    def _job(self, path: str, key: str, data: bytes) -> _Job:
        project, answers = self._templates.inputs.project_of(path), self._templates.answers_for(path)
        return _Job(path, key, data, self._settings[path], project, answers)

    def _fail(self, path: str, reason: str, data: bytes = b"") -> None:
        """A failure that may not happen again, and so is not cached."""
        key = self.keys[path] = f"!{reason} {_text_digest(data)}"
        facts = _with_gap_digests(unreadable(reason), reason.encode() + data, "")
        self._summaries[key], self._facts[key] = msgpack.encode(Summary()), msgpack.encode(facts)

    def _mine_all(self, paths: list[str], jobs: int = 1, progress: Progress | None = None) -> None:
        sizes = {path: self._sizes.get(path) or len(content(self._tree, path)) for path in paths}
        total, done, pending = sum(sizes.values()), 0, 0
        mined: list[_Mined] = []
        for job, result in self._results(sizes, process_count(jobs)):
            if isinstance(result, str):
                for path in [path for path, key in self.keys.items() if key == job.key]:
                    self._fail(path, f"the process that was reading this file {result}", job.data)
            else:
                self._templates.keep(result.key, result.summary)
                self.keys[job.path], self._facts[result.key] = result.key, result.facts
                mined.append(result)
                pending += len(result.facts)
            if pending > _FLUSH_BYTES:
                if self._cache.store_facts(mined):
                    for each in mined:
                        self._facts.pop(each.key, None)
                mined, pending = [], 0
            done += len(job.data)
            if progress:
                progress(done, total)
        if mined:
            self._cache.store_facts(mined)

    def _results(self, sizes: dict[str, int], processes: int) -> Iterator[tuple[_Job, _Mined | str]]:
        if processes == 1 or sum(sizes.values()) < _PARALLEL_BYTES:
            return self._results_here(sizes)
        # Imported before the fork, so that the workers need not.
        import sqlguard.mining.miner  # noqa: F401
        from sqlguard.files.workers import can_fork, run_jobs

        # A worker that starts afresh could not import a plugin's local file.
        if not can_fork() and any(settings.host_code for settings in self._settings.values()):
            return self._results_here(sizes)
        return run_jobs(
            self._mine,
            self._batches(sizes),
            processes,
            lambda batch: limits.seconds_for(sum(len(job.data) for job in batch)),
        )

    def _results_here(self, paths: Iterable[str]) -> Iterator[tuple[_Job, _Mined]]:
        return ((job, self._mine(job)) for path in paths if (job := self._read(path)))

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
    def summaries(self) -> Mapping[str, Summary]:
        return Summaries(self.keys, self._templates.summary)

    def _summarise_again(self, key: str) -> bytes:
        path = next(path for path, each in self.keys.items() if each == key)
        self._mine_all([path])
        return msgpack.encode(self._templates.summary(self.keys[path]))

    def stored_index(self, placement: Placement, settings: str) -> StoredIndex | None:
        """Return the stored index, made anew once many files have changed. `settings` stands for the placement."""
        if len(self.keys) <= _MOST_NEWER or not self._cache.is_open:
            return None
        if stored := self._cache.last("postings", settings):
            found = msgpack.decode(stored, type=StoredIndex).for_files(self.keys)
            if len(self.keys) - sum(map(bool, found.contents)) <= _MOST_NEWER:
                return found
        if not self._is_remembered:
            return None
        found = InvertedIndex(self.summaries, placement, StoredIndex()).to_store(self.keys)
        self._cache.store_last("postings", msgpack.encode(found), settings)
        return found

    @cached_property
    def _decoder(self) -> msgpack.Decoder[FileFacts]:
        return msgpack.Decoder(FileFacts)

    def facts(self, path: str) -> FileFacts:
        return self._load(path, self.keys)

    def _load(self, path: str, keys: Mapping[str, str]) -> FileFacts:
        key = keys[path]
        stored = self._facts.get(key) or self._cache.facts(key)
        if stored is None:
            self._templates.expect_questions(path, key)
            self._mine_all([path])
            stored = self._facts[self.keys[path]]
        return self._decoder.decode(stored)


def _text_digest(data: bytes) -> str:
    """Return what stands for some SQL, whatever its layout, letter case and lines of comment."""
    return digest(_COMMENT_LINE.sub(b"", data).lower().translate(None, b" \t\r\n"))[:12]


def _with_gap_digests(facts: FileFacts, data: bytes, encoding: str) -> FileFacts:
    """Nothing is known of a gap but its text, so any edit to that may have added a fault."""
    if not facts.gaps:
        return facts
    text = decode(data, encoding)

    def digest_of(gap: Gap) -> str:
        if text is None:
            return _text_digest(data)
        # One name in an unknown encoding stands for all the others in its file.
        is_whole_file = gap.start == gap.end or gap.subject == "encoding"
        start, end = in_file(facts.expansions, gap.start, gap.end)
        return _text_digest((text if is_whole_file else text[start:end]).encode(errors="replace"))

    return replace(facts, gaps=tuple(replace(gap, digest=digest_of(gap)) for gap in facts.gaps))
