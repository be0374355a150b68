"""Choose among the overloads of a function or operator, in the steps that PostgreSQL's manual gives."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from sqlguard.datatypes.systems import LITERAL, TypeSystem, is_among
from sqlguard.datatypes.values import NO_TYPE, SqlType, Typed, TypeKind
from sqlguard.functions.built_ins import Overload

_CLASSES: dict[str, Sequence[str]] = {
    "number": ["NUMBER"],
    "string": ["TEXT", "BINARY"],
    "temporal": ["TEMPORAL", "INTERVAL"],
    **{name: ["ARRAY"] for name in ("any[]", "anyarray", "anycompatiblearray")},
    **{f"any{middle}range": ["RANGE"] for middle in ("", "multi", "compatible", "compatiblemulti")},
    **{name: [kind for kind in TypeKind if kind != "ARRAY"] for name in ("anynonarray", "anycompatiblenonarray")},
    **{name: ["ANY"] for name in ("any", "part", "anyelement", "anycompatible")},
    "anyenum": ["ENUM"],
}
# In one call, these all stand for one type, or for an array of it.
_ELEMENTS = ("anyelement", "anynonarray", "anyenum", "anycompatible", "anycompatiblenonarray")
_ARRAYS = ("anyarray", "anycompatiblearray")


class Choice(NamedTuple):
    """An overload, with the type that each argument takes and that of the result. A class of types is unknown."""

    overload: Overload
    parameters: list[SqlType]
    result: SqlType


def choices(
    system: TypeSystem, overloads: tuple[Overload, ...], arguments: Sequence[Typed], is_operator: bool
) -> list[Choice]:
    """Return the overloads that fit best. Where an argument is unknown, that is all that fit."""
    types = [None if each.is_null else LITERAL if is_untyped(system, each) else each.type.unsized for each in arguments]
    return _choices(system, overloads, tuple(types), is_operator)


@lru_cache(maxsize=20_000)
def _choices(
    system: TypeSystem, overloads: tuple[Overload, ...], given: tuple[SqlType | None, ...], is_operator: bool
) -> list[Choice]:
    """None is a NULL, which fits anywhere."""
    types = [each or LITERAL for each in given]
    fitting = [
        choice
        for overload in overloads
        if overload.takes(len(given))
        if all(not each or _fits(system, each, overload.parameter(at)) for at, each in enumerate(given))
        if (choice := _bound(system, overload, types))
    ]
    if len(fitting) < 2 or not all(each.is_known for each in types):
        return fitting
    scores = [_score(system, each.overload, types, is_operator) for each in fitting]
    best = max(scores)
    return [each for each, score in zip(fitting, scores, strict=True) if score == best]


def is_untyped(system: TypeSystem, value: Typed) -> bool:
    """Whether it is a string that takes its type from what it stands beside."""
    return value.is_string and value.term is not None and value.term.name == "string" and system.has_untyped_strings


@cache
def _fits(system: TypeSystem, given: SqlType, parameter: str) -> bool:
    names = _CLASSES.get(parameter) or ([parameter] if parameter.isupper() else None)
    if not given.is_known or (names and is_among(given, names)):
        return True
    if names is None:
        wanted = system.parse(parameter)
        return system.converts(given, wanted) if wanted.is_known else given is LITERAL
    if parameter.startswith("any"):
        return given is LITERAL
    return any(is_among(each, names) and system.converts(given, each) for each in system.types.values())


def _bound(system: TypeSystem, overload: Overload, types: Sequence[SqlType]) -> Choice | None:
    """Return an overload with its polymorphic types filled in, or None if the arguments disagree on them."""
    names = [overload.parameter(at) for at in range(len(types))]
    given = [
        each.element or NO_TYPE if name in _ARRAYS else each
        for name, each in zip(names, types, strict=True)
        if name in (*_ELEMENTS, *_ARRAYS) and each is not LITERAL
    ]
    is_loose = any("compatible" in name for name in names)
    element = next((one for one in given if all(system.converts(each, one) for each in given)), None)
    if given and (not element or (not is_loose and len({each.name for each in given if each.is_known}) > 1)):
        return None
    element = element if element and all(each.is_known for each in given) else NO_TYPE

    def resolved(name: str) -> SqlType:
        if name in (*_ELEMENTS, *_ARRAYS):
            return element.array if name in _ARRAYS else element
        return NO_TYPE if name.startswith(("any", "?", "$")) or name.isupper() else system.parse(name)

    parameters = [NO_TYPE if name in _CLASSES and name[:3] != "any" else resolved(name) for name in names]
    by_place = {f"${at + 1}": each for at, each in enumerate(types) if _is_of(each, names[at])}
    return Choice(overload, parameters, (by_place.get(overload.result) or resolved(overload.result)).unsized)


def _is_of(given: SqlType, parameter: str) -> bool:
    """Whether a type is the one that a parameter names, or is of its class, and so is not converted."""
    return given is not LITERAL and is_among(given, _CLASSES.get(parameter, [parameter]))


def _score(system: TypeSystem, overload: Overload, types: Sequence[SqlType], is_operator: bool) -> tuple[int, ...]:
    """Exact matches count first, then preferred types, and then text for the strings that have no type yet."""
    pairs = [(each, overload.parameter(at)) for at, each in enumerate(types)]
    typed = [(each, name, system.parse(name)) for each, name in pairs if each is not LITERAL]
    exact = sum(each.name == wanted.name or (name[:3] != "any" and _is_of(each, name)) for each, name, wanted in typed)
    is_like_other_side = is_operator and exact == 1 == len(typed) and len(set(overload.parameters)) == 1
    preferred = sum(
        each.name != wanted.name and wanted.name in system.preferred and each.family == wanted.family
        for each, _, wanted in typed
    )
    untyped = [system.parse(name) for each, name in pairs if each is LITERAL]
    as_text = sum(each.kind is TypeKind.TEXT for each in untyped)
    return exact + is_like_other_side, preferred, as_text, sum(each.name in system.preferred for each in untyped)
