"""Keep each script's findings with the inputs that they came from, and use them again while those are the same."""

from collections.abc import Callable, Mapping
from contextlib import suppress

from msgspec import Struct, msgpack

from sqlguard.catalogue.dbt import NODE, NODES
from sqlguard.catalogue.memo import EVERYTHING, TODAY, Input, Inputs, flattened
from sqlguard.files.cache import Cache, digest
from sqlguard.project.project import CYCLES, Project, Script
from sqlguard.project.survey import survey


class _Kept[Answer](Struct, array_like=True):
    """`state` is a digest of what the inputs were."""

    answer: Answer
    inputs: list[Input]
    state: str


class Reuse:
    """`contents` has a key for each file's text and settings. `settings` stands for all else that answers depend on."""

    def __init__(self, project: Project, contents: Mapping[str, str], cache: Cache, settings: str) -> None:
        self._project, self._contents, self._cache = project, contents, cache
        self._summaries = project.catalogue.index.summaries
        self.settings = digest(_bytes((settings, project.catalogue.dbt.places_in_yaml())))
        # For each question: a digest of its answer, and that answer's own inputs.
        self._asked: dict[Input, tuple[bytes, Inputs]] = {}
        self._inputs: dict[str, list[Input]] = {}

    def answers[Answer](
        self, paths: list[str], ask: Callable[[Script], Answer], kind: type[Answer], processes: int
    ) -> list[Answer]:
        """Each script's answer, in the order of `paths`. Only those that may have changed are worked out."""
        keys = {path: digest(self.settings.encode(), _bytes((path, self._file(path)))) for path in paths}
        stored, kept_kind = self._cache.answers(list(keys.values())), _Kept[kind]  # type: ignore[valid-type]
        decode = msgpack.Decoder(kept_kind).decode
        known = {path: decode(stored[key]) for path, key in keys.items() if key in stored}
        stale = [path for path in paths if path not in known or known[path].state != self._state(known[path].inputs)]

        def tracked(script: Script) -> _Kept[Answer]:
            answer, noted = self._project.catalogue.tracker.run(ask, script)
            inputs = flattened(noted)
            return _Kept(answer, inputs, self._state(inputs))

        known.update(zip(stale, survey(self._project, stale, tracked, kept_kind, processes), strict=True))
        if stale:
            with suppress(UnicodeEncodeError):  # A path that is not valid Unicode.
                self._cache.store_answers(
                    {keys[path]: msgpack.encode(known[path]) for path in stale}, len(self._contents)
                )
        self._inputs |= {path: kept.inputs for path, kept in known.items()}
        return [known[path].answer for path in paths]

    def inputs_behind(self, path: str) -> list[Input]:
        """Return the inputs of the answer that `answers` gave for a script, with none that is derived."""
        behind = (self._answered(question)[1] for question in self._inputs[path])
        return flattened(frozenset([("file", path), *behind]), is_deep=True)

    def _state(self, inputs: list[Input]) -> str:
        return digest(b"".join([self._answered(question)[0] for question in inputs]))

    def _answered(self, question: Input) -> tuple[bytes, Inputs]:
        if question not in self._asked:
            value, inputs = self._project.catalogue.tracker.run(self._value, question)
            self._asked[question] = digest(_bytes(value)).encode(), inputs or question
        return self._asked[question]

    def _value(self, question: Input) -> object:
        topic, key = question
        if question == EVERYTHING:
            self._project.catalogue.tracker.note(EVERYTHING)
            return self._contents, self._project.today
        if question == TODAY:
            return self._project.today
        if topic == "file":
            return self._file(key)
        if question == NODES:
            return [folder.nodes for folder in self._project.catalogue.dbt.folders]
        if topic == NODE:
            return key in self._project.catalogue.dbt.names, key in self._project.catalogue.dbt.disabled
        if topic == CYCLES:
            return self._project.cycles_at(key)
        return self._project.catalogue.index.answer(question)

    def _file(self, path: str) -> object:
        """Return what stands for a file: its content, and where the dbt nodes that it names are."""
        content, dbt = self._contents.get(path), self._project.catalogue.dbt
        return (content, dbt.places_in(path, self._summaries[path])) if content and dbt.folders else content


def _bytes(value: object) -> bytes:
    try:
        return msgpack.encode(value, order="deterministic")
    except UnicodeEncodeError:
        return ascii(value).encode()
