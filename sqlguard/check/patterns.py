"""Find the patterns in rules' options that match nothing. A misspelt one guards nothing, and no finding shows it."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, NamedTuple

from msgspec import inspect

from sqlguard.catalogue.places import is_in
from sqlguard.config.settings import ActiveRule
from sqlguard.model.globs import path_matches
from sqlguard.model.names import TableName, split_name
from sqlguard.project.project import Project


class _Pattern(NamedTuple):
    kind: str
    text: str
    # The table patterns of the same entry, which say whose column a bare name is.
    tables: tuple[str, ...] = ()


def unmatched_patterns(project: Project) -> list[str]:
    names = _Names(project)
    return [
        f"{active.rule.name}: pattern '{pattern.text}' matches no {pattern.kind} in the project"
        for active in project.config.rules
        for pattern in dict.fromkeys(patterns_of(active))
        if project.paths and not names.has_match(pattern)
    ]


def patterns_of(active: ActiveRule) -> Iterator[_Pattern]:
    """Those that the user gave. A rule's defaults cannot be misspelt."""
    for text in (*active.include, *active.exclude):
        yield _Pattern("path", text)
    for name, value in active.options.items():
        yield from _patterns_in(value, inspect.type_info(active.rule.option_types[name.replace("_", "-")]))


def _patterns_in(value: Any, kind: inspect.Type) -> Iterator[_Pattern]:
    match kind, value:
        case inspect.Metadata(extra={"pattern": str(selected)}), str():
            yield _Pattern(selected, value)
        case inspect.Metadata(), _:
            yield from _patterns_in(value, kind.type)
        case inspect.UnionType(), _:
            for member in kind.types:
                yield from _patterns_in(value, member)
        case inspect.CollectionType(), tuple() | list() | set() | frozenset():
            for item in value:
                yield from _patterns_in(item, kind.item_type)
        case inspect.TupleType(), tuple():
            for item, item_type in zip(value, kind.item_types, strict=True):
                yield from _patterns_in(item, item_type)
        case inspect.DictType(), dict():
            for key, item in value.items():
                yield from _patterns_in(key, kind.key_type)
                yield from _patterns_in(item, kind.value_type)
        case inspect.StructType() | inspect.DataclassType(), _ if isinstance(value, kind.cls):
            given = [field for field in kind.fields if getattr(value, field.name) != field.default]
            found = [each for field in given for each in _patterns_in(getattr(value, field.name), field.type)]
            tables = tuple(each.text for each in found if each.kind == "table")
            for each in found:
                yield each._replace(tables=each.tables or tables) if each.kind == "column" else each


class _Names:
    def __init__(self, project: Project) -> None:
        self._project = project

    @cached_property
    def _tables(self) -> set[TableName]:
        return self._project.table_names()

    def has_match(self, pattern: _Pattern) -> bool:
        match pattern.kind:
            case "path":
                return any(path_matches(path, [pattern.text]) for path in self._project.paths)
            case "schema":
                return any(is_in(table, pattern.text) for table in self._tables)
            case "column":
                return self._has_column(pattern)
        if any(table.matches(pattern.text) for table in self._tables):
            return True
        # A flow may also end at a routine or a stage.
        routines = (name for summary in self._project.summaries.values() for name in summary.routine_names[0])
        return pattern.text.startswith("@") or any(name.matches(pattern.text) for name in routines)

    def _has_column(self, pattern: _Pattern) -> bool:
        *qualifiers, column = split_name(pattern.text.lower())
        if self.has_match(_Pattern("table", pattern.text)):
            return True
        owners = [".".join(qualifiers)] if qualifiers else pattern.tables or ["*"]
        tables = [table for table in self._tables if any(map(table.matches, owners))]
        # If its entry's table pattern matches nothing, that one has the notice.
        return any(self._may_have(table, column) for table in tables) or not (tables or qualifiers)

    def _may_have(self, name: TableName, column: str) -> bool:
        table = self._project.table(name)
        names = table.column_names() if table else None
        return names is None or any(fnmatchcase(each.lower(), column) for each in names)
