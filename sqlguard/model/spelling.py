"""Compare a name with those that it may have been meant for."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from sqlguard.model.findings import Location, Replacement

_LEAST_LIKENESS = 0.65


def is_one_edit(one: str, other: str) -> bool:
    """Whether a letter was lost, added, changed, or swapped with the next."""
    shorter, longer = (one, other) if len(one) <= len(other) else (other, one)
    if len(longer) - len(shorter) > 1 or one == other:
        return False
    at = next((at for at, letter in enumerate(shorter) if letter != longer[at]), len(shorter))
    if len(shorter) < len(longer):
        return shorter[at:] == longer[at + 1 :]
    is_swap = shorter[at : at + 2] == longer[at : at + 2][::-1]
    return shorter[at + 1 + is_swap :] == longer[at + 1 + is_swap :]


def nearest_name(wrong: str, known: Iterable[str]) -> str | None:
    """The known name that is most like a wrong one, in any letter case. None if none is much like it."""
    from difflib import SequenceMatcher

    wanted = wrong.lower()
    matcher = SequenceMatcher(b=wanted, autojunk=False)
    best, nearest = _LEAST_LIKENESS, None
    for name in sorted(known):
        matcher.set_seq1(lower := name.lower())
        bonus = len(wanted) > 1 and is_one_edit(wanted, lower)
        if lower != wanted and bonus + matcher.quick_ratio() > best and (likeness := bonus + matcher.ratio()) > best:
            best, nearest = likeness, name
    return nearest


def respelling(location: Location, wrong: str, right: str | None) -> Replacement | None:
    """The edit for a name that fills `location`, keeping its quotes. None if the right one may need others."""
    if not right or location.line != location.end_line:
        return None
    quotes = location.end_column - location.column - len(wrong)
    if quotes == 0 and re.fullmatch(r"[@#]*[^\W\d][\w$#]*", right):
        return Replacement(location, right)
    if quotes == 2 and not re.search(r"""[]"'`]""", right):
        return Replacement(replace(location, column=location.column + 1, end_column=location.end_column - 1), right)
    return None
