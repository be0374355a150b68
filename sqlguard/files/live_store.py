"""A store that follows edits one file at a time, and keeps what it mines of them in memory."""

from collections import OrderedDict
from collections.abc import Mapping

from sqlguard.files.cache import Cache
from sqlguard.files.store import PART, Progress, Store, ballot_in, has_no_sql, is_cached
from sqlguard.files.vote import Vote, folder_of
from sqlguard.model.facts import FileFacts
from sqlguard.model.summary import Summary

_DECODED_FILES = 256
_ANSWERS = 200


class MustLoad(Exception):
    """An edit changes how other files are read, which only a new load can follow."""


class _Scratch(Cache):
    """It reads facts from the cache on disk, and writes nothing there: most texts last for one keystroke."""

    def __init__(self, disk: Cache) -> None:
        super().__init__(None)
        self._disk = disk
        self._answers: OrderedDict[str, bytes] = OrderedDict()

    def close(self) -> None:
        self._disk.close()

    def facts(self, key: str) -> bytes | None:
        return self._disk.facts(key)

    def answers(self, keys: list[str]) -> dict[str, bytes]:
        found = {key: self._answers[key] for key in keys if key in self._answers}
        for key in found:
            self._answers.move_to_end(key)
        return found

    def store_answers(self, answers: dict[str, bytes], files: int) -> None:
        self._answers.update(answers)
        while len(self._answers) > _ANSWERS:
            self._answers.popitem(last=False)


class LiveStore(Store):
    """`summaries` changes in place. After `MustLoad` the store is of no more use."""

    def load(self, jobs: int, progress: Progress | None = None, remember: bool = True) -> None:
        self._decoded: OrderedDict[str, FileFacts] = OrderedDict()
        super().load(jobs, progress, remember)
        self.summaries: dict[str, Summary] = dict(self.summaries.items())
        self._cache = self.cache = _Scratch(self._cache)

    def refresh(self, path: str) -> dict[str, Summary]:
        """Read a file again. Returns the summaries that files had before, for those that were mined."""
        old = self.keys.get(path)
        if old is None:
            self._confirm_absent(path)
            return {}
        if not is_cached(old):
            raise MustLoad
        shaped_others = self.may_shape_others(path)
        self._templates.expect_only(path, old)
        if not (job := self._read(path)):
            raise MustLoad
        if old.startswith(job.key):
            self.keys[path] = old
            return self._summarised([path])
        if shaped_others or self._turns_vote(path, ballot_in(job.key)):
            raise MustLoad
        key, entry, self._facts[key] = self._mine(job)
        self._templates.keep(key, entry)
        self.keys[path] = key
        if self.may_shape_others(path) or (job.settings.host and has_no_sql(self._templates.summary(key))):
            raise MustLoad
        earlier = self._summarised([path])
        return earlier if self._templates.is_current(path, key) else self.settle() | earlier

    def _confirm_absent(self, path: str) -> None:
        """For a file that was not among the scripts: it was deleted, is only included, or is code with no SQL."""
        if self._templates.inputs.is_included(path):
            raise MustLoad
        if path not in self._settings or self._tree.signature(path) is None:
            return
        job = self._read(path) if self._settings[path].host else None
        if not job or self._turns_vote(path, ballot_in(job.key)):
            raise MustLoad
        key, entry, _ = self._mine(job)
        self._templates.keep(key, entry)
        if not has_no_sql(self._templates.summary(key)):
            raise MustLoad
        del self.keys[path]

    def settle(self) -> dict[str, Summary]:
        """Mine the templates that `refresh` has given other answers, and forget the texts that no file has now."""
        before = dict(self.keys)
        self._templates.settle(self.keys, self._mine_all, self._load)
        changed = [path for path, key in self.keys.items() if key != before[path]]
        used = set(self.keys.values())
        # An included file's own questions are no longer known.
        if changed and (PART in used or any(map(self._templates.inputs.is_included, changed))):
            raise MustLoad
        for key in self._summaries.keys() - used:
            self._templates.forget(key)
            self._facts.pop(key, None)
            self._decoded.pop(key, None)
        self._cached_ballots.clear()
        return self._summarised(changed)

    def facts_if(self, path: str, data: bytes) -> FileFacts:
        """What a file's facts would be with other content."""
        if path in self.keys:
            self._templates.expect_only(path, self.keys[path])
        return self._decoder.decode(self._mine(self._job(path, "", data)).facts)

    def _summarised(self, paths: list[str]) -> dict[str, Summary]:
        now = {path: self._templates.summary(self.keys[path]) for path in paths}
        earlier = {path: self.summaries[path] for path in paths if self.summaries[path] is not now[path]}
        self.summaries.update(now)
        return earlier

    def _turns_vote(self, path: str, ballot: str) -> bool:
        """Cast a file's new ballot, and say whether some folder now favours another dialect."""
        if self._ballots.get(path, ballot) == ballot:
            return False
        # Scripts and applications vote apart.
        is_host = bool(self._settings[path].host)
        peers = {each: cast for each, cast in self._ballots.items() if bool(self._settings[each].host) == is_host}
        before, after = Vote(peers), Vote(peers | {path: ballot})
        self._ballots[path] = ballot
        return any(before.outcome(folder) != after.outcome(folder) for folder in set(map(folder_of, self._ballots)))

    def _load(self, path: str, keys: Mapping[str, str]) -> FileFacts:
        key = keys[path]
        facts = self._decoded.pop(key, None) or super()._load(path, keys)
        self._decoded[key] = facts
        if len(self._decoded) > _DECODED_FILES:
            self._decoded.popitem(last=False)
        return facts
