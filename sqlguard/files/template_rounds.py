"""Keep a template's facts under the answers that it was given, and mine it again until those are the ones that hold."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial

from msgspec import msgpack

from sqlguard.config.settings import Config
from sqlguard.files.discovery import Discovered
from sqlguard.files.summaries import Entries, Summaries
from sqlguard.files.template_inputs import TemplateInputs, mark_of, state_of
from sqlguard.files.trees import Tree
from sqlguard.model import limits
from sqlguard.model.facts import FileFacts
from sqlguard.model.summary import Summary
from sqlguard.model.templates import Answers, Library, Question

# Parts a file's own key from the state of the answers that it was given.
_UNDER = "+"
# What stands for a file of macros until it is known which of its lines the other files output.
_WAITING = msgpack.encode(([("rendered", "")], Summary()))
_decode_template = msgpack.Decoder(tuple[list[Question], Summary]).decode
_decode_summary = msgpack.Decoder(Summary).decode


def entry_for(key: str, summary: Summary, library: Library) -> tuple[str, bytes]:
    """The full key of a file that was just mined, and what to store there. A template's questions go with it."""
    if not library.asked:
        return key, msgpack.encode(summary)
    return key + _UNDER + state_of(map(mark_of, library.asked.values())), msgpack.encode((list(library.asked), summary))


class TemplateRounds:
    """`entries` is the store's own: what `entry_for` gave, by key. A template is any file that asked something."""

    def __init__(self, tree: Tree, found: Discovered, config: Config, entries: Entries) -> None:
        # What a template asked cannot be found again once it is lost, so none is left in the cache.
        entries.fetch(list(filter(_is_template, entries)))
        self.inputs = TemplateInputs(tree, found, config)
        self._files, self._entries = found.files, entries
        # All that each template has asked so far.
        self._asked: dict[str, dict[Question, None]] = {}
        self._decoded: dict[str, tuple[list[Question], Summary]] = {}

    def summary(self, key: str) -> Summary:
        return self._entry(key)[1]

    def _entry(self, key: str) -> tuple[list[Question], Summary]:
        if key not in self._decoded:
            stored = self._entries[key]
            self._decoded[key] = _decode_template(stored) if _is_template(key) else ([], _decode_summary(stored))
        return self._decoded[key]

    @cached_property
    def _renderings(self) -> dict[str, list[str]]:
        """For each template's own key, the full keys under which it has been mined."""
        found: dict[str, list[str]] = {}
        for key in filter(_is_template, self._entries):
            found.setdefault(key.rpartition(_UNDER)[0], []).append(key)
        return found

    def keep(self, key: str, entry: bytes) -> None:
        if _is_template(key):
            self._renderings.setdefault(key.rpartition(_UNDER)[0], []).append(key)
        self._entries[key] = entry

    def forget(self, key: str) -> None:
        """For a process that lives long."""
        self._entries.pop(key, None)
        self._decoded.pop(key, None)
        own = key.rpartition(_UNDER)[0]
        if others := [each for each in self._renderings.pop(own, ()) if each != key]:
            self._renderings[own] = others

    def latest(self, key: str) -> str:
        """The full key under which a file was last mined, with whatever answers. Its own key, if it never was."""
        return key if key in self._entries else self._renderings.get(key, [key])[-1]

    def first_key(self, path: str, key: str) -> str:
        """The key with which a file enters the rounds. Unless that has an entry, it is to be mined before them."""
        key = self.latest(key)
        if key not in self._entries and self._files[path].dbt == "macros":
            self._entries[key := key + _UNDER] = _WAITING
        return key

    def answers_for(self, path: str) -> Answers:
        return self.inputs.own(path, self._asked.get(path, ()))

    def expect_questions(self, path: str, key: str) -> None:
        """When a file is next mined, it is given the answers to what it asked under this key."""
        self._asked.setdefault(path, {}).update(dict.fromkeys(self._entry(key)[0]))

    def expect_only(self, path: str, key: str) -> None:
        """As `expect_questions`, but what the file asked of earlier texts is dropped."""
        self._asked[path] = dict.fromkeys(self._entry(key)[0])

    def is_current(self, path: str, key: str) -> bool:
        """Whether a file was mined with the answers that held when the templates were last settled."""
        return not _is_template(key) or self._current_key(path, key) == key

    def settle(
        self,
        keys: dict[str, str],
        mine: Callable[[list[str]], None],
        load: Callable[[str, Mapping[str, str]], FileFacts],
    ) -> set[str]:
        """Bring `keys` up to date, which `mine` does for the files that it is given. Returns those that others include.

        A model's columns may depend on those of another, so one round may change the answers for the next.
        """
        templates = [path for path, key in keys.items() if _is_template(key)]
        for _ in range(limits.TEMPLATE_ROUNDS if templates else 0):
            then = dict(keys)
            asked = {path: self._entry(then[path])[0] for path in templates}
            self.inputs.look_at(asked, Summaries(then, self.summary), partial(_loaded, load, then))
            current = {path: self._current_key(path, then[path]) for path in templates if _is_template(then[path])}
            keys |= {path: key for path, key in current.items() if key}
            stale = [path for path, key in current.items() if not key]
            # Macros wait for their callers.
            stale = [path for path in stale if self._files[path].dbt != "macros"] or stale
            for path in stale:
                self.expect_questions(path, then[path])
            if stale:
                mine(stale)
            if keys == then:
                break
        return self.inputs.included()

    def _current_key(self, path: str, key: str) -> str | None:
        """The key under which a template was mined with the answers that hold now, if it has been."""
        own = key.rpartition(_UNDER)[0]

        def holds(key: str) -> bool:
            return key == own + _UNDER + self.inputs.state(path, self._entry(key)[0])

        return key if holds(key) else next(filter(holds, self._renderings.get(own, ())), None)

    def may_shape_others(self, path: str, keys: Mapping[str, str]) -> bool:
        if path not in keys:
            return any(map(_is_template, keys.values()))
        includes = any(topic in ("file", "script") for topic, _ in self._entry(keys[path])[0])
        return includes or self._files[path].dbt in ("macros", "yaml") or self.inputs.is_included(path)


def _loaded(load: Callable[[str, Mapping[str, str]], FileFacts], keys: Mapping[str, str], path: str) -> FileFacts:
    return load(path, keys)


def _is_template(key: str) -> bool:
    return _UNDER in key and not key.startswith("!")
