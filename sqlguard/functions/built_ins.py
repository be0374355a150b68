"""Read a dialect's built-in functions from its table, which lies beside this file.

A row has some names, their parameters, result, kind, nulls, first version and extension. The last four may be left
out. In the parameters, `?` follows one that is optional and `...` one that repeats.
"""

from collections import defaultdict
from enum import StrEnum, auto
from functools import cache
from pathlib import Path
from typing import NamedTuple

from sqlguard.model.dialects import Dialect

_FOLDER = Path(__file__).parent
SHARED_TABLES = {"fabric": "tsql", "spark": "databricks"}
# The other tables list only everyday functions.
_COMPLETE = ("tsql", "fabric", "postgres", "mysql", "sqlite", "duckdb", "bigquery")


class FunctionKind(StrEnum):
    SCALAR = auto()
    AGGREGATE = auto()
    WINDOW = auto()
    TABLE = auto()


class Nulls(StrEnum):
    """When a function gives NULL."""

    # Only when an argument is NULL.
    STRICT = auto()
    NEVER = auto()
    # Even when no argument is.
    MAYBE = auto()
    # Only when every argument is.
    ALL = auto()
    UNKNOWN = auto()


class Overload(NamedTuple):
    """One way to call a function. Types are in the dialect's own words, in lower case and with no length.

    A parameter may also be `any`, `number`, `string`, `temporal`, or `part` for a keyword such as `day`.
    The result may be `$1` for the type of the first argument, `$*` for one common to them all, or `?`.
    """

    name: str
    parameters: tuple[str, ...]
    required: int
    variadic: bool
    result: str
    kind: FunctionKind
    nulls: Nulls
    since: str
    extension: str

    def takes(self, count: int) -> bool:
        return self.required <= count and (self.variadic or count <= len(self.parameters))

    def parameter(self, position: int) -> str:
        return self.parameters[min(position, len(self.parameters) - 1)]


def overloads(dialect: Dialect, name: str) -> tuple[Overload, ...]:
    """Return the ways to call a function, named in lower case, on a server with no extensions."""
    return tuple(each for each in all_overloads(dialect.name, name) if not each.extension)


def lists_every_function(dialect: str) -> bool:
    return dialect in _COMPLETE


@cache
def dialects_with(name: str) -> list[str]:
    tables = sorted(path.stem for path in _FOLDER.glob("*.tsv"))
    return [each for each in tables if any(not found.extension for found in all_overloads(each, name))]


def is_foreign(dialect: str, name: str, count: int | None) -> bool:
    """Whether a call fits a built-in function of another dialect, and none of this one."""

    def fits(each: str) -> bool:
        return any(count is None or found.takes(count) for found in all_overloads(each, name.lower()))

    return not fits(dialect) and any(map(fits, dialects_with(name.lower())))


def function_kinds(dialect: Dialect, name: str, count: int) -> set[FunctionKind]:
    """Return what a call may be. The standard's aggregates and window functions are those of any dialect."""
    found = all_overloads(dialect.name, name) or all_overloads("ansi", name)
    return {each.kind for each in [each for each in found if each.takes(count)] or found}


@cache
def all_overloads(dialect: str, name: str) -> tuple[Overload, ...]:
    """Return the ways to call a function, with those of the extensions that come with the server."""
    return tuple(_overload(name, *row.split("\t")) for row in function_rows(dialect).get(name, ()))


@cache
def function_rows(dialect: str) -> dict[str, list[str]]:
    """Return the unparsed rows of each function. A dialect with no table has none."""
    path = _FOLDER / f"{SHARED_TABLES.get(dialect, dialect)}.tsv"
    rows = defaultdict(list)
    for line in path.read_text("utf-8").splitlines() if path.exists() else ():
        names, _, row = line.partition("\t")
        for name in () if line.startswith("#") else names.split():
            rows[name].append(row)
    return dict(rows)


def _overload(
    name: str, listed: str, result: str, kind: str = "", nulls: str = "", since: str = "", extension: str = ""
) -> Overload:
    parameters = listed.split(",") if listed else []
    return Overload(
        name,
        tuple(each.rstrip("?.") for each in parameters),
        sum("?" not in each for each in parameters),
        "..." in listed,
        result,
        FunctionKind(kind or "scalar"),
        Nulls(nulls or "unknown"),
        since,
        extension,
    )
