"""Answer what templates ask of their project, and tell when facts were mined under other answers."""

import json
import operator
import posixpath
from collections.abc import Callable, Iterable, Mapping
from functools import cache, cached_property
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from msgspec import msgpack

from sqlguard.config.settings import Config
from sqlguard.files.cache import digest
from sqlguard.files.discovery import Discovered
from sqlguard.files.trees import Tree, is_inside
from sqlguard.files.vote import folder_of, folders_above
from sqlguard.model.facts import FileFacts
from sqlguard.model.summary import Summary
from sqlguard.model.templates import Answers, Question, Source, table_of
from sqlguard.model.text import decode

if TYPE_CHECKING:
    from sqlguard.catalogue.catalogue import Catalogue
    from sqlguard.catalogue.tables import Table

# The topics whose answers are for one file, or are not known until others are mined.
_OWN_TOPICS = ("node", "file", "module", "script", "inherited", "columns", "stands", "rendered")


def mark_of(answer: object) -> bytes:
    return b"-" if answer is None else digest(msgpack.encode(answer)).encode()


def state_of(marks: Iterable[bytes]) -> str:
    return digest(b" ".join(marks))[:16]


class TemplateInputs:
    def __init__(self, tree: Tree, found: Discovered, config: Config) -> None:
        self._tree, self._found, self._config = tree, found, config
        self._folders = sorted(found.dbt_folders, key=lambda folder: -len(folder.path))
        self._projects = sorted(found.answers, key=len, reverse=True)
        # By a project's folder, and under None for the files outside all.
        self.shared: dict[str | None, Answers] = {
            None: {("var", name): [value] for name, value in config.settings.variables.items()},
        }
        self.shared.update(found.answers.items())
        self._marks: dict[tuple[str | None, Question], bytes] = {}
        self._read = cache(self._read_now)
        self._paths: dict[tuple[str, str], str | None] = {}
        self._asked: Mapping[str, list[Question]] = {}
        self._summaries: Mapping[str, Summary] = {}
        self._load: Callable[[str], FileFacts] | None = None

    def project_of(self, path: str) -> str | None:
        return next((folder for folder in self._projects if path.startswith(folder)), None)

    def look_at(
        self, asked: Mapping[str, list[Question]], summaries: Mapping[str, Summary], load: Callable[[str], FileFacts]
    ) -> None:
        """From now on, answer from these files."""
        self._asked, self._summaries, self._load = asked, summaries, load
        for name in ("_catalogue", "_rendered", "_inherited"):
            vars(self).pop(name, None)

    def own(self, path: str, questions: Iterable[Question]) -> Answers:
        """The answers that are not shared."""
        first = [("node", "")] if self._found.files[path].dbt in ("model", "dataform") else []
        return {each: self._answer(path, *each) for each in (*first, *questions) if each[0] in _OWN_TOPICS}

    def state(self, path: str, questions: list[Question]) -> str:
        project, marks = self.project_of(path), []
        for question in questions:
            if question[0] in _OWN_TOPICS:
                marks.append(mark_of(self._answer(path, *question)))
                continue
            if (project, question) not in self._marks:
                self._marks[project, question] = mark_of(self.shared[project].get(question))
            marks.append(self._marks[project, question])
        return state_of(marks)

    def is_included(self, path: str) -> bool:
        return path in self._paths.values()

    def included(self) -> set[str]:
        """The scripts that are checked where they are included, since they need not be whole."""
        found = {
            path: {each.path for topic, name in questions if topic == "file" and (each := self._source(path, name))}
            for path, questions in self._asked.items()
        }
        parts = set().union(*found.values())
        return set().union(*(paths for path, paths in found.items() if path not in parts))

    def _answer(self, path: str, topic: str, key: str) -> Any:
        if topic == "node":
            folder = next((folder for folder in self._folders if path.startswith(folder.path)), None)
            is_node = folder and (key or folder.is_model(path) or folder.kind_of(path) == "function")
            return folder.settings_of(path, key) if folder and is_node else None
        if topic == "rendered":
            return sorted(self._rendered.get(path, ())) or None
        if topic == "columns":
            return self._columns(path, key) if self._load else None
        if topic == "stands":
            table = self._table(path, key) if self._load and self._found.listings else None
            return (table and table.is_listed) or None
        if topic == "inherited":
            return self._inherited.get(path)
        if topic == "script" and (found := self._path_of(path, key)):
            # Most scripts leave nothing to one that runs them, which then need not read them or follow their edits.
            summary = self._summaries.get(found)
            if summary and not summary.sets_session:
                return Source("", found)
        return self._source(path, key) or False

    @cached_property
    def _inherited(self) -> dict[str, dict[str, str]]:
        passes = [(path, key) for path, asked in self._asked.items() for topic, key in asked if topic == "passes"]
        found: dict[str, dict[str, str]] = {}
        for (path, _), (name, given) in zip(passes, json.loads(f"[{','.join(key for _, key in passes)}]"), strict=True):
            if script := self._path_of(path, name):
                agreed = found.get(script, given)
                found[script] = {key: value for key, value in agreed.items() if given.get(key) == value}
        return {path: variables for path, variables in found.items() if variables}

    @cached_property
    def _rendered(self) -> dict[str, set[int]]:
        found: dict[str, set[int]] = {}
        for key in {key for questions in self._asked.values() for topic, key in questions if topic == "renders"}:
            path, *lines = key.split("\0")
            found.setdefault(path, set()).update(map(int, lines))
        return found

    @cached_property
    def _catalogue(self) -> Catalogue:
        from sqlguard.binding.binder import open_catalogue

        assert self._load
        return open_catalogue(self._config, self._summaries, self._load, self._found.dbt_folders, self._found.listings)

    def _table(self, path: str, key: str) -> Table | None:
        return self._catalogue.table(self._catalogue.placement.place(table_of(key), path))

    def _columns(self, path: str, key: str) -> list[str] | None:
        table = self._table(path, key)
        columns = table.known_columns() if table else None
        return list(columns.names) if columns and columns.is_exact and columns.is_listed else None

    @cached_property
    def _includable(self) -> set[str]:
        return {*self._found.partials, *(path for path, each in self._found.files.items() if each.dbt != "yaml")}

    def _source(self, path: str, name: str) -> Source | None:
        return self._read(found) if (found := self._path_of(path, name)) else None

    def _path_of(self, path: str, name: str) -> str | None:
        if (path, name) not in self._paths:
            self._paths[path, name] = self._find(path, name)
        return self._paths[path, name]

    def _find(self, path: str, name: str) -> str | None:
        """A name is looked for from the file's own folder upwards, and then at the end of any path."""
        name = name.replace("\\", "/")
        nearest = (posixpath.normpath(folder + name) for folder in folders_above(folder_of(path)))
        found = next((each for each in nearest if each in self._includable), None)
        if not found:
            # The start of a path may be a variable, or a folder of the machine that runs it.
            parts = name.lower().split("/")
            others = self._by_name.get(parts[-1], ())
            shared = {each: _shared_ending(each.lower().split("/"), parts) for each in others}
            best = [each for each, count in shared.items() if count == max(shared.values())]
            found = best[0] if len(best) == 1 else None
        return found

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self._includable:
            found.setdefault(path.rpartition("/")[2].lower(), []).append(path)
        return found

    def _read_now(self, path: str) -> Source | None:
        try:
            data = self._tree.read(path) if is_inside(self._config.root, path) else None
        except OSError:
            return None
        text = None if data is None else decode(data, self._config.encoding_for(path))
        return None if text is None else Source(text, path)


def _shared_ending(one: list[str], other: list[str]) -> int:
    return len(list(takewhile(bool, map(operator.eq, reversed(one), reversed(other), strict=False))))
