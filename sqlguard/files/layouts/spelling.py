"""Spell a migration tool's steps as SQL, by the templates in `steps.toml`."""

import re
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from hashlib import md5
from importlib.resources import files
from typing import Any, Self

from sqlguard.model.sources import BY_SERVER, QUOTE, UNKNOWN, Order, SqlStep, order_of

type Span = tuple[int, int]

TOOLS = tomllib.loads(files(__package__).joinpath("steps.toml").read_text("utf-8"))
# The name of a value that is one of its arguments.
EITHER = "|"
# The place of what is written nowhere.
TOP = (0, 1)
# On PostgreSQL, MySQL and SQLite.
_LONGEST_NAMES = (63, 64, 9999)
_OPTIONAL = re.compile(r"\[([^\[\]]+)\]")
_FIELD = re.compile(r"\{(\w+)(?::(\w+))?\}")
SERIAL = BY_SERVER + TOOLS["serial"] + BY_SERVER
_WRITES = TOOLS["sqlalchemy"]["writes"]


class Unreadable(Exception):
    """A whole file of steps cannot be read."""


class Text(str):
    """A string that knows where it is written."""

    at: Span

    def __new__(cls, value: str, at: Span) -> Self:
        text = super().__new__(cls, value)
        text.at = at
        return text


@dataclass(eq=False, slots=True)
class Call:
    """A call, a name whose value is unknown, or an element of a changelog. `name` is dotted, as it is imported."""

    name: str = ""
    args: list[Any] = field(default_factory=list)
    named: dict[str, Any] = field(default_factory=dict)
    at: Span = TOP
    # The call whose result it is a method of.
    owner: Call | None = None
    is_guarded: bool = False
    # Its result is not used.
    is_statement: bool = False

    @property
    def last(self) -> str:
        return self.name.rpartition(".")[2]

    def bound(self, parameters: Sequence[str]) -> dict[str, Any]:
        """Return the arguments by name, with those past the parameters as `rest`."""
        return {"rest": self.args[len(parameters) :], **dict(zip(parameters, self.args, strict=False)), **self.named}

    def parts(self) -> list[Any]:
        """Return itself, and all that it is given at any depth."""
        found: dict[int, Any] = {}
        pending: list[Any] = [self]
        for each in pending:
            if id(each) not in found:
                found[id(each)] = each
                inside = [each.owner, *each.args, *each.named.values()] if isinstance(each, Call) else each
                pending += inside if isinstance(inside, list) else ()
        return list(found.values())

    def steps(self, statements: Iterable[str]) -> list[SqlStep]:
        return [SqlStep(*self.at, sql, is_guarded=self.is_guarded) for sql in statements]

    def words(self) -> list[str]:
        return [word for each in self.parts() if isinstance(each, str) for word in re.findall(r"\w+", each)]

    def unread(self, tables: Iterable[str] = ()) -> list[SqlStep]:
        """Return steps that open some tables or, with none, the schema and all that is in it."""
        statements = [f"ALTER TABLE IF EXISTS {quoted(table)} {UNKNOWN}" for table in dict.fromkeys(tables)]
        return self.steps(statements or [""])

    def running(self, sql: Any) -> list[SqlStep]:
        """Return the step of SQL that it runs: a string, a string in a wrapper, or a statement of SQLAlchemy's."""
        if isinstance(sql, Text) and not sql.lstrip().startswith(UNKNOWN):
            return [SqlStep(*sql.at, str(sql), True, self.is_guarded)] * bool(sql.strip())
        if not isinstance(sql, Call):
            return self.unread()
        if sql.name == EITHER:
            return [step for each in sql.args if each for step in replace(self, is_guarded=True).running(each)]
        if verb := next((each for each in sql.name.split(".") if each in _WRITES), None):
            tables = (each for each in sql.parts() if isinstance(each, Call) and each.last.lower() == "table")
            table = next((each.bound(["name"]) for each in tables), {})
            return self.steps(filled(_WRITES[verb], table))
        is_wrapper = sql.last in TOOLS["sqlalchemy"]["wrappers"] and sql.args
        return self.running(sql.args[0] if is_wrapper else sql.owner)


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def quoted(name: Any) -> str:
    if isinstance(name, Call) and name.last in TOOLS["sqlalchemy"]["names"] and name.args:
        if name.last in ("f", "conv") and isinstance(made := name.args[0], str) and len(made) > _LONGEST_NAMES[0]:
            return BY_SERVER + "|".join(quoted(_shortened(made, most)) for most in _LONGEST_NAMES) + BY_SERVER
        name = name.args[0]
    if isinstance(name, list):
        return ", ".join(map(quoted, name))
    if isinstance(name, int):
        return str(name)
    return f"{QUOTE}{name}{QUOTE}" if isinstance(name, str) and re.fullmatch('[^"`\1\2]+', name) else UNKNOWN


def _shortened(name: str, most: int) -> str:
    """SQLAlchemy cuts a name of its own making that is too long, and ends it with a little of its hash."""
    digest = md5(name.encode(errors="replace"), usedforsecurity=False).hexdigest()
    return name if len(name) <= most else f"{name[: most - 8]}_{digest[-4:]}"


def expression(value: Any) -> str:
    """Return SQL that is given as a string, or in SQLAlchemy's `text`."""
    value = value.args[0] if isinstance(value, Call) and value.last == "text" and value.args else value
    return str(value) if isinstance(value, str | int | float) and value != "" else UNKNOWN


def literal(value: Any) -> str:
    if not isinstance(value, str):
        return expression(value)
    return UNKNOWN if "\\" in value else "'" + value.replace("'", "''") + "'"


def _flag(*wanted: object) -> Callable[[Any], str | None]:
    return lambda value: UNKNOWN if isinstance(value, Call) else "" if value in wanted else None


_FORMS: Mapping[str | None, Callable[[Any], str | None]] = {
    None: quoted,
    "sql": expression,
    "literal": literal,
    "on": _flag(True, "true"),
    "off": _flag(False, "false"),
}


def filled(templates: Iterable[str], values: Mapping[str, Any]) -> Iterator[str]:
    """Yield each template that has all its values. A part in square brackets that lacks one is left out."""

    def value_of(found: re.Match[str]) -> str | None:
        value = values.get(found[1]) if found[1] != "unknown" else Call()
        return None if value is None else _FORMS[found[2]](value)

    def is_whole(template: str) -> bool:
        return None not in map(value_of, _FIELD.finditer(template))

    for template in templates:
        kept = template
        while _OPTIONAL.search(kept):
            kept = _OPTIONAL.sub(lambda part: part[1] * is_whole(part[1]), kept)
        if is_whole(kept):
            yield _FIELD.sub(lambda found: value_of(found) or "", kept)


def type_of(template: str | None, call: Call, item: str = "") -> str:
    """Return a column's type, which may vary by server. Positional arguments fill the template's fields in order."""
    values = call.bound(list(dict.fromkeys(name for name, _ in _FIELD.findall(template or ""))))
    # Only PostgreSQL has arrays.
    values["item"] = item.strip(BY_SERVER).partition("|")[0]
    each = [next(filled([part], values), "") for part in (template or "").split("|")]
    each = [UNKNOWN if UNKNOWN in part or not part else part for part in each]
    return each[0] if len(each) == 1 else BY_SERVER + "|".join(each) + BY_SERVER


def in_order(before: Mapping[str, Iterable[str]]) -> dict[str, Order]:
    """Return each migration's place, in order, given those that it needs. A new one moves no other."""
    depths: dict[str, int] = {}
    try:
        for key in TopologicalSorter(before).static_order():
            depths[key] = 1 + max(map(depths.__getitem__, before.get(key, ())), default=0)
    except CycleError:
        return {}
    return {key: (*order_of(str(depths[key])), f" {key}") for key in sorted(before, key=lambda key: (depths[key], key))}
