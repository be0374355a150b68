"""Decide, for every output, which names must not be shown: they are literals, and may hold a key or a password.

Those are the URLs and paths that stand for tables, and each `PossibleSecret` that nothing shows to be a name.
"""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cache, cached_property, partial
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from sqlguard.analyses.unknown_columns import unknown_columns
from sqlguard.binding.uses import uses_in
from sqlguard.check.known import Entries
from sqlguard.model.dialects import word_set
from sqlguard.model.findings import Finding
from sqlguard.model.names import TableName
from sqlguard.model.secrets import PossibleSecret
from sqlguard.model.summary import unpacked
from sqlguard.project.project import Project

_FORMATS = "avro|csv|delta|iceberg|json|jsonl|ndjson|orc|parquet|text|tsv|txt|xlsx"
# `/BIC/AZSALES`, `Sales/Region` and `HOST\INSTANCE` are names, so a slash alone shows nothing.
_SIGNS = rf":[/\\]|(?:^|\s)(?:[.~]{{1,2}}[/\\]|\\\\)|@[\w.~%]*/|\.(?:{_FORMATS})\b"
_MAY_HOLD_A_PLACE = re.compile(rf"(?i){_SIGNS}|\b(?:{_FORMATS})\.")
# Snowflake's stages are not among the tables.
_STAGE_PATH = r"(?<!\S)@[\w.~%]+/[^\s,]*"
_CREDENTIALS = r"(?<=//)[^/]*@|[?#].*"
_WORD = re.compile(r"\w+")
# The fields of rows that hold a path or one of sqlguard's own words, and those that are sentences about one script.
_OWN_FIELDS = word_set(
    """script_name files kind change role operation operations operator clause side how join_type relationship_type
    rule severity"""
)
_SENTENCES = ("message", "reason")


def _file_stand_in(place: str) -> str:
    """The same for a place whatever its case and credentials."""
    digest = hashlib.sha256(re.sub(_CREDENTIALS, "", place.lower()).encode(errors="replace")).hexdigest()
    return f"{{file {digest[:8]}}}"


def _places(table: TableName) -> Iterable[str]:
    parts = (table.database, table.schema, table.name)
    is_format = re.fullmatch(_FORMATS, table.schema.lower())
    if re.search(_SIGNS, table.name, re.I) or (is_format and re.search(r"[/\\]", table.name)):
        yield table.name
    # A quoted name may have been split at its dots.
    if any(re.search(r"[/\\]", part) and re.search(_SIGNS, str(table), re.I) for part in parts[:2]):
        yield str(table)
        yield from (part for part in parts if "/" in part)


class _Phrases[Meaning]:
    """Texts in lower case, which are found by their first words."""

    def __init__(self, meanings: Mapping[str, Meaning]) -> None:
        self._meanings = meanings
        shapes = defaultdict(set)
        for phrase in meanings:
            if word := _WORD.search(phrase):
                shapes[word[0]].add((len(phrase), word.start()))
        self._shapes = {word: sorted(found, reverse=True) for word, found in shapes.items()}

    def replaced(self, text: str, stand_in: Callable[[Meaning], str | None]) -> str:
        pieces, done = [], 0
        for word in _WORD.finditer(text) if self._shapes else ():
            for length, lead in self._shapes.get(word[0].lower(), ()):
                start = word.start() - lead
                end, phrase = start + length, text[start : start + length].lower()
                is_cut = _WORD.fullmatch(text[end - 1 : end + 1]) and end < len(text)
                is_there = start >= done and phrase in self._meanings and not is_cut
                if is_there and (new := stand_in(self._meanings[phrase])):
                    pieces += [text[done:start], new]
                    done = end
        return "".join(pieces) + text[done:]


type _Holders = list[tuple[str, PossibleSecret]]


class Withholder:
    """It looks at other files only once some text has a word that is in doubt."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._secrets_in = cache(self._find_secrets)
        self._unknown_columns = cache(self._find_unknown_columns)
        self._text_of_any = cache(self.text)

    def text(self, text: str, paths: tuple[str, ...] | None = None) -> str:
        """`paths` are the scripts that the text is about, if those are known."""
        if _MAY_HOLD_A_PLACE.search(text):
            text = self._file_tables.replaced(text, _file_stand_in)
            text = re.sub(_STAGE_PATH, lambda found: _file_stand_in(found[0]), text)
        return self._secrets_in(paths).replaced(text, self._stand_in)

    def finding(self, finding: Finding) -> Finding:
        own = (finding.location.path, *finding.files)
        paths = tuple(dict.fromkeys((*own, *(each.location.path for each in finding.related))))
        edit, approval, shown = finding.replacement, finding.approval, partial(self.text, paths=paths)
        return replace(
            finding,
            message=shown(finding.message),
            # As in `entries`, which has no related places.
            subject=self.text(finding.subject, own),
            details=tuple(self.text(each, own) for each in finding.details),
            help=shown(finding.help),
            related=tuple(replace(each, message=shown(each.message)) for each in finding.related),
            doubts=tuple(replace(d, what=shown(d.what), settled_by=shown(d.settled_by)) for d in finding.doubts),
            replacement=edit if edit and shown(edit.text) == edit.text else None,
            cause=shown(finding.cause),
            topic=shown(finding.topic),
            approval=approval and replace(approval, item=shown(approval.item)),
        )

    def entries(self, entries: Entries) -> Entries:
        """An older baseline holds the secrets themselves."""
        withheld: Entries = Counter()
        for entry, count in entries.items():
            paths = (entry.path, *(path for path, _ in entry.files))
            details = tuple(sorted({self.text(each, paths) for each in entry.details}))
            withheld[entry._replace(subject=self.text(entry.subject, paths), details=details)] += count
        return withheld

    def row[Row: Struct](self, row: Row) -> Row:
        script, changes = (getattr(row, "script_name", ""),), {}
        for name, value in asdict(row).items():
            if value and name not in _OWN_FIELDS:
                changes[name] = self.text(value, script) if name in _SENTENCES else self.value(value)
        return replace(row, **changes)

    def table(self, name: TableName) -> TableName:
        shown = self._text_of_any(str(name))
        return name if shown == str(name) else TableName(shown)

    def value(self, value: Any) -> Any:
        """Return a name as it may be shown, or a tuple, list or dict of names at any depth. The rest is left alone."""
        if isinstance(value, str):
            return value if value in self._project.summaries else self._text_of_any(value)
        if isinstance(value, dict):
            return {key: self.value(each) for key, each in value.items()}
        return type(value)(map(self.value, value)) if type(value) in (tuple, list) else value

    @cached_property
    def _file_tables(self) -> _Phrases[str]:
        return _Phrases({place.lower(): place for table in self._project.table_names() for place in _places(table)})

    def _find_secrets(self, paths: tuple[str, ...] | None) -> _Phrases[_Holders]:
        summaries, holders = self._project.summaries, defaultdict(list)
        for path in summaries if paths is None else (path for path in paths if path in summaries):
            for secret in summaries[path].possible_secrets:
                holders[secret.word].append((path, secret))
        return _Phrases(holders)

    def _stand_in(self, holders: _Holders) -> str | None:
        """Where a column would stand, a word is taken for one unless the DDL has nothing like it."""
        doubted = (each for path, each in holders if each.place != "column" or each.word in self._unknown_columns(path))
        secret = next(doubted, None)
        if not secret or secret.word in self._names or (secret.place != "value" and secret.word in self._configured):
            return None
        return secret.stand_in

    def _find_unknown_columns(self, path: str) -> set[str]:
        """Return the names that no table in their scope has, whether or not a rule reports them, but for slips."""
        binder = self._project.binder(path)
        absent = {
            use.reference.name.lower()
            for use in uses_in(binder)
            if use.places and all(binder.relation_has(*place, use.column.lower()) is False for place in use.places)
        }
        reported = {each.name.lower(): each.nearest for each in unknown_columns(binder)}
        return {name for name in (*absent, *reported) if not reported.get(name)}

    @cached_property
    def _names(self) -> set[str]:
        """What some file creates, or has as a plain name."""
        names: set[str] = set()
        for summary in self._project.summaries.values():
            tables = (*summary.created, *summary.read, *summary.written)
            own = {*unpacked(summary.settled_names.lower()), *unpacked(summary.lone_names.lower())}
            own.update(part.lower() for table in tables for part in (table.database, table.schema))
            names |= own - {each.word for each in summary.possible_secrets}
            names.update(table.name.lower() for table in summary.created)
        return names

    @cached_property
    def _configured(self) -> set[str]:
        config = self._project.config
        return set(_WORD.findall(" ".join([config.text, *map(str, config.protected_names)]).lower()))
