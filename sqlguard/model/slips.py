"""Tell a slip of the fingers from a second real name that happens to be spelt much like the first."""

import re
from collections.abc import Iterable
from enum import IntEnum
from functools import cache

from sqlguard.model.spelling import is_one_edit

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+")
_MARKS = re.compile(r"\d+|\W")
_DOUBLED = re.compile(r"([^\W\d])\1+")
# These end another form of a word: `rates`, `rated`, `rater`.
_ENDINGS = "sdrny"
_AFTER_A_PLURAL = re.compile(r"(?:id|key|code|name|date|count|type)(?![a-z])")


class Likelihood(IntEnum):
    SIBLING = 0
    # Two tables may well differ in this way, though one would hardly have both.
    POSSIBLE = 1
    LIKELY = 2


@cache
def words_in(name: str) -> tuple[str, ...]:
    """In lower case, and otherwise as they are spelt."""
    return tuple(word.lower() for word in _WORD.findall(name))


def marks_in(name: str) -> str:
    """Its numbers and punctuation, which no slip changes."""
    return "_".join(_MARKS.findall(name))


def changed_word(wrong: str, right: str) -> str:
    """The one word in which a name differs from another, if it is long enough to mean something."""
    typed, meant = words_in(wrong), words_in(right)
    changed = [word for word in typed if word not in meant]
    return changed[0] if len(typed) == len(meant) and len(changed) == 1 and len(changed[0]) > 2 else ""


def likelihood(wrong: str, right: str) -> Likelihood:
    """How well one name reads as a slip for another. Numbers, plurals and one-letter marks make siblings."""
    typed, meant = wrong.lower(), right.lower()
    is_one = is_one_edit(typed, meant)
    is_redoubled = len(meant) > 5 and set(typed) == set(meant) and _undoubled(typed) == _undoubled(meant)
    if not (is_one or is_redoubled) or len(meant) < 3 or typed == meant:
        return Likelihood.SIBLING
    # Nobody types a space or a hyphen into a name by mistake, since that needs quotes.
    if marks_in(typed) != marks_in(meant):
        return Likelihood.SIBLING
    if not is_one:
        return Likelihood.LIKELY
    at = next((at for at, (a, b) in enumerate(zip(typed, meant, strict=False)) if a != b), None)
    at = min(len(typed), len(meant)) if at is None else at
    if meant.endswith("_id") and typed.removeprefix(meant[:-2]) in ("i", "d", "di", "iid", "idd"):
        return Likelihood.LIKELY
    if typed.replace("_", "") == meant.replace("_", ""):
        is_inside = typed.strip("_") != meant.strip("_")
        return Likelihood(is_inside + (is_inside and typed.count("_") >= meant.count("_") > 0))
    longer = wrong if len(wrong) > len(right) else right
    word = next((each for each in _WORD.finditer(longer) if each.start() <= at < each.end()), None)
    if len(typed) == len(meant) and sorted(typed) == sorted(meant):
        return Likelihood.LIKELY if not word or len(word[0]) > 2 + (len(meant) < 6) else Likelihood.POSSIBLE
    if not word:
        # A letter in the place of an underscore runs two words together.
        is_run_on = len(typed) == len(meant) > 5 and meant[at] == "_" and typed[at].isalpha()
        return Likelihood.LIKELY if is_run_on else Likelihood(longer[at] == "_")
    letter = longer[at].lower()
    if len(typed) != len(meant) and at and letter == longer[at - 1].lower():
        # `ii` and `xx` may be numerals.
        if len(word[0]) <= 3 and letter in "ix":
            return Likelihood.SIBLING
        return Likelihood.LIKELY if len(word[0]) > 3 or len(meant) > 7 else Likelihood.POSSIBLE
    return _of_one_letter(word, at, change=len(typed) - len(meant))


def _of_one_letter(word: re.Match[str], at: int, change: int) -> Likelihood:
    """A letter of a word was lost (-1), changed (0) or added (1)."""
    letter, length = word.string[at].lower(), len(word[0])
    if at == word.start():
        return Likelihood(at > 0 and length > 3)
    if at == word.end() - 1:
        is_last = word.end() == len(word.string)
        return Likelihood(length > 3 and not (change and letter in _ENDINGS) and (change < 0 or not is_last))
    if change and letter == "s" and _AFTER_A_PLURAL.match(word.string, at + 1):
        return Likelihood.SIBLING
    return Likelihood.LIKELY if length > 4 else Likelihood.POSSIBLE


def is_plural_pair(one: str, other: str) -> bool:
    return f"{one}s".lower() == other.lower() or one.lower() == f"{other}s".lower()


def _undoubled(name: str) -> str:
    return _DOUBLED.sub(r"\1", name)


def near_miss(name: str, known: Iterable[str]) -> str | None:
    """Return a known name that is one letter away. Names with other numbers in them are siblings."""
    typed, marks = name.lower(), marks_in(name)
    return next((each for each in known if is_one_edit(typed, each.lower()) and marks_in(each) == marks), None)
