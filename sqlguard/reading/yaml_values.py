"""Read YAML as plain values. PyYAML is slow to import, so it is imported only when a file is read."""

from collections.abc import Callable
from typing import Any

# In a file of settings. An alias can make a few lines into millions.
MOST_VALUES = 200_000


class InvalidYaml(ValueError):
    """Says what is wrong and where, without the excerpt that PyYAML adds."""


class Fields(dict[str, Any]):
    """A mapping, which knows the line that it starts on."""

    line = 1


class Scalar(str):
    """A value, which knows its range of the file."""

    span: tuple[int, int]

    @classmethod
    def at(cls, value: str, span: tuple[int, int]) -> Scalar:
        scalar = cls(value)
        scalar.span = span
        return scalar


def fields(value: object) -> Fields:
    return value if isinstance(value, Fields) else Fields()


def mappings(value: object) -> list[Fields]:
    """Return the mappings in a list, or the one that stands alone."""
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, Fields)]


def strings(node: Fields, *keys: str) -> tuple[Any, ...]:
    """Return the texts in a list, or the one that stands alone, under the first of the keys that has any."""
    for value in filter(None, map(node.get, keys)):
        return tuple(item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str) and item)
    return ()


def placed(node: Any) -> Scalar:
    return Scalar.at(_string(node), (node.start_mark.index, node.end_mark.index))


def _string(node: Any) -> str:
    return "" if node.value in ("null", "~") else str(node.value)


def untyped(data: bytes | str, scalar: Callable[[Any], object] = _string) -> Fields:
    """Return a file's mapping. Every scalar stays a string, so that a column called `on` or `no` keeps its name."""
    seen: dict[int, Any] = {}

    def plain(node: Any) -> Any:
        if node.id == "scalar":
            return scalar(node)
        if id(node) not in seen:
            seen[id(node)] = None
            seen[id(node)] = list(map(plain, node.value)) if node.id == "sequence" else mapping(node)
        return seen[id(node)]

    def mapping(node: Any) -> Fields:
        found = Fields((str(key.value), plain(value)) for key, value in node.value)
        found.line = node.start_mark.line + 1
        for merged in mappings(found.pop("<<", None)):
            found.update(merged | found)
        return found

    return fields(_read(data, "compose", "BaseLoader", lambda root: root and plain(root)))


def typed(data: bytes) -> Any:
    """Return a file's value. A scalar has its type, as far as that is one of JSON's."""
    left = MOST_VALUES

    def plain(value: object) -> Any:
        nonlocal left
        if (left := left - 1) < 0:
            raise ValueError(f"it holds over {MOST_VALUES:,} values")
        if isinstance(value, dict):
            return {key if isinstance(key, int) else str(key): plain(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(plain, value))
        is_simple = value is None or isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**63)
        return value if is_simple else str(value)

    return _read(data, "load", "SafeLoader", plain)


def _read(data: bytes | str, function: str, loader: str, convert: Callable[[Any], Any]) -> Any:
    import yaml

    try:
        return convert(getattr(yaml, function)(data, getattr(yaml, f"C{loader}", getattr(yaml, loader))))
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
            raise InvalidYaml(f"line {error.problem_mark.line + 1}: {error.problem}") from None
        raise InvalidYaml(str(error).partition("\n")[0]) from None
