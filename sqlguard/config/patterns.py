"""The tables, columns, schemas and paths that a rule's options select."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import inspect

from sqlguard.config.settings import ActiveRule


class Pattern(NamedTuple):
    kind: str
    text: str
    # The table patterns of the same entry, which say whose column a bare name is.
    tables: tuple[str, ...] = ()
    # The paths that the same entry lets read or write it.
    owners: tuple[str, ...] = ()


def patterns_of(active: ActiveRule) -> Iterator[Pattern]:
    """Those that the user gave. A rule's defaults cannot be misspelt."""
    for text in (*active.include, *active.exclude):
        yield Pattern("path", text)
    for name, value in active.options.items():
        yield from _patterns_in(value, inspect.type_info(active.rule.option_types[name.replace("_", "-")]))


def _patterns_in(value: Any, kind: inspect.Type) -> Iterator[Pattern]:
    match kind, value:
        case inspect.Metadata(extra={"pattern": str(selected)}), str():
            yield Pattern(selected, value)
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
            owners = (*getattr(value, "readers", ()), *getattr(value, "writers", ()))
            for each in (pattern._replace(owners=owners) for pattern in found):
                yield each._replace(tables=each.tables or tables) if each.kind == "column" else each
