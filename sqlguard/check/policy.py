"""A config as terms: what it demands, and what it excuses. Exceptions are listed, and changes judged, from these."""

from collections.abc import Iterator
from datetime import date
from fnmatch import fnmatchcase
from itertools import product
from typing import Any, NamedTuple

from msgspec import Struct, inspect

from sqlguard.config.files import read_table
from sqlguard.config.loading import Request, build_config
from sqlguard.config.places import KeyPath
from sqlguard.config.settings import ActiveRule, Config
from sqlguard.model.globs import path_matches
from sqlguard.model.names import split_name
from sqlguard.model.rule import Allowance
from sqlguard.workspace import Workspace


class Pattern(NamedTuple):
    """`kind` is `path`, `table`, `column` or `schema`, and empty for any other value."""

    kind: str
    text: str

    def covers(self, other: Pattern) -> bool:
        """Whether it matches all that another does. The other's wildcards are put as text that only wildcards match."""
        if self in (ANYTHING, other) or other == ANYTHING:
            return self in (ANYTHING, other) or self.text in ("*", "**")
        probe = other.text.replace("**", "\0/\0").replace("*", "\0\0")
        if self.kind == "path":
            probe = probe.replace("\\", "/").rstrip("/")
            return path_matches(probe.removeprefix(".").lstrip("/") if "/" in probe else f"\0/{probe}", [self.text])
        wide, narrow = split_name(self.text.lower()), split_name(probe.lower())
        if self.kind == "schema":
            return _ends_with(narrow, wide) or (len(wide) == 1 and _ends_with(narrow[:1], wide))
        return _ends_with(narrow, wide) or (self.kind == "column" and len(wide) > 1 and _ends_with(narrow[:-1], wide))


ANYTHING = Pattern("", "anything")


def _ends_with(parts: tuple[str, ...], globs: tuple[str, ...]) -> bool:
    padded = ("\0\0",) * len(globs) + parts
    return all(map(fnmatchcase, padded[-len(globs) :], (glob.replace("[", "[[]") for glob in globs), strict=False))


class Term(NamedTuple):
    """One entry of a setting. `rule` is empty for a setting of the whole project."""

    rule: str
    setting: str
    # Each of the entry's keys, with its values.
    fields: tuple[tuple[str, tuple[Pattern, ...]], ...]
    path: KeyPath
    reason: str = ""
    expires: date | None = None
    # What a demand excuses, as a protected table's `writers`.
    exceptions: tuple[Term, ...] = ()

    def __str__(self) -> str:
        given = ((key, values) for key, values in self.fields if values != (ANYTHING,))
        return " ".join(f"{key} {', '.join(each.text for each in values)}".strip() for key, values in given)

    @property
    def is_unbounded(self) -> bool:
        return all(values == (ANYTHING,) for _, values in self.fields)

    def singles(self) -> Iterator[Term]:
        """The same, as terms with one value for each key."""
        for chosen in product(*([(key, (each,)) for each in values] for key, values in self.fields)):
            yield self._replace(fields=chosen)

    def covers(self, other: Term) -> bool:
        """Whether it says all that another does, for at least as long."""
        own, others = dict(self.fields), dict(other.fields)
        # With no `grantees`, any role may be granted a write, but for PUBLIC.
        is_open = self.setting == "grantees" and self.is_unbounded and not other.is_unbounded
        if is_open and any(each.covers(Pattern("", "public")) for each in others.get("", ())):
            return False
        return (
            (self.rule, self.setting) == (other.rule, other.setting)
            and (self.expires or date.max) >= (other.expires or date.max)
            and all(
                any(wide.covers(narrow) for wide in own[key]) for key in own for narrow in others.get(key, (ANYTHING,))
            )
        )


class Policy(Struct):
    demands: list[Term] = []
    exceptions: list[Term] = []


def as_written(workspace: Workspace) -> Config:
    """The config without what the command line adds to it, since that is no part of the policy."""
    config = workspace.config
    table = read_table(config.file, "utf-8", config.text.encode())[0] if config.file else {}
    return build_config(config.root, config.file, table, config.text, workspace.plugins.rules, Request())


def policy_of(config: Config) -> Policy:
    """All but the severities."""
    settings, policy = config.settings, Policy()
    policy.exceptions += _listed("", ("exclude",), "path", settings.exclude)
    policy.exceptions += _unread(settings.embedded)
    policy.demands += _listed("", ("extensions",), "", settings.extensions)
    policy.demands += _listed("", ("trusted-ddl",), "path", settings.trusted_ddl)
    policy.demands += _listed("", ("plugins",), "", settings.plugins)
    policy.demands += _listed("", ("suppressions", "forbid"), "", settings.suppressions.forbid)
    policy.demands += _listed("", ("suppressions", "require-reason"), "", settings.suppressions.require_reason)
    for active in config.rules:
        _add_rule(policy, active)
    return policy


def _unread(embedded: bool | dict[str, bool]) -> list[Term]:
    """The kinds of file whose SQL is not read."""
    kinds = {"*": embedded} if isinstance(embedded, bool) else embedded
    off = (kind for kind, is_read in kinds.items() if not is_read)
    return [Term("", "embedded", (("off for", (Pattern("", kind),)),), ("embedded", kind)) for kind in off]


def _add_rule(policy: Policy, active: ActiveRule) -> None:
    rule, section = active.rule.name, ("rules", active.rule.name)
    policy.exceptions += _listed(rule, (*section, "exclude"), "path", active.exclude)
    policy.demands += _listed(rule, (*section, "include"), "path", active.include or None)
    types = active.rule.option_types if active.rule.defaults else {}
    for option, default in active.rule.defaults.items():
        value, marks = active.options.get(option.replace("-", "_"), default), _marks(inspect.type_info(types[option]))
        for term, entry in zip(_listed(rule, (*section, option), _kind(marks), value), _entries(value), strict=True):
            excuses = "exempts" in marks or isinstance(entry, Allowance)
            whole = _with_fields(term, entry, excuses) if isinstance(entry, Struct) else _as_name(term, marks)
            (policy.exceptions if excuses else policy.demands).append(whole)


def _entries(value: object) -> list[Any]:
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=str)
    return list(value) if isinstance(value, (tuple, list)) else [] if value is False else [value]


def _pattern(kind: str, value: object) -> Pattern:
    return ANYTHING if value is None or value is True else Pattern(kind, str(value))


def _listed(rule: str, path: KeyPath, kind: str, value: object) -> list[Term]:
    """A term for each entry of a list, or one for any other value but false."""
    return [
        Term(rule, str(path[-1]), (("", (_pattern(kind, entry),)),), (*path, at))
        for at, entry in enumerate(_entries(value))
    ]


def _as_name(term: Term, marks: dict[str, Any]) -> Term:
    """A string among tables of settings is short for one that has only a `name`."""
    if "struct" not in marks or "name" not in marks["struct"].__struct_fields__:
        return term
    try:
        return _with_fields(term, marks["struct"](name=str(term)), "exempts" in marks)
    except TypeError:
        return term


def _with_fields(term: Term, entry: Struct, excuses: bool) -> Term:
    fields: list[tuple[str, tuple[Pattern, ...]]] = []
    exceptions: list[Term] = []
    reason, info = getattr(entry, "reason", ""), inspect.type_info(type(entry))
    assert isinstance(info, inspect.StructType)
    for field in (each for each in info.fields if each.name not in ("reason", "expires")):
        value, marks, key = getattr(entry, field.name), _marks(field.type), field.encode_name
        values = tuple(_pattern(_kind(marks), each) for each in _entries(value))
        if "exempts" in marks:
            listed = _listed(term.rule, (*term.path, key), _kind(marks), value)
            exceptions += [each._replace(reason=reason) for each in listed]
        elif isinstance(field.type, inspect.TupleType):
            # A pair means the same either way round.
            fields += [(key if not at else "and" + " " * (at - 1), (each,)) for at, each in enumerate(sorted(values))]
        else:
            fields.append(("" if key == "name" else key, values or (ANYTHING,) * excuses))
    expires = entry.expires if isinstance(entry, Allowance) else None
    return term._replace(fields=tuple(fields), reason=reason, expires=expires, exceptions=tuple(exceptions))


def _kind(marks: dict[str, Any]) -> str:
    return str(marks.get("pattern", ""))


def _marks(kind: inspect.Type) -> dict[str, Any]:
    """What a type, or that of its items, is annotated with, and under `struct` the table that an item may be."""
    match kind:
        case inspect.Metadata():
            return _marks(kind.type) | (kind.extra or {})
        case inspect.UnionType():
            return {key: value for each in kind.types for key, value in _marks(each).items()}
        case inspect.CollectionType():
            return _marks(kind.item_type)
        case inspect.TupleType() if kind.item_types:
            return _marks(kind.item_types[0])
        case inspect.StructType():
            return {"struct": kind.cls}
    return {}
