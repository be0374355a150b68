"""Guess a file's dialect from its own text."""

import re
import tomllib
from functools import cache
from itertools import compress
from pathlib import Path
from typing import NamedTuple

# Tried in turn when a file has no clear signs, and the likeliest dialect leaves gaps.
_COMMON = ("ansi", "tsql", "postgres", "mysql", "snowflake", "bigquery", "oracle", "databricks")
_NOT_CODE = re.compile(
    r"--(?! command -| databricks)[^\n]*|/\*(?!!)(?s:.*?)(?:\*/|\Z)|'[^'\n]*'"
    r"|\{#(?s:.*?)(?:#\}|\Z)|\{\{[^{}]*\}\}| (?<=\n# )[^\n]*"
)
_LINE_START = re.compile(
    r"\n[ \t]*+(go(?=\s*\n)|/(?=\s*\n)|//|:setvar|\\|#(?=\s)|%sql|\.(?=[a-z]+ )"
    r"|(?:print|delimiter|prompt|spool)(?= )|pragma(?= \w+ ?[=(]))"
)
_QUOTED_PATH = re.compile(r"`[\w\[\]-]+\.[\w\[-]")
_IN_BACKTICKS = re.compile(r"`[^`\n]*`")
_ASSIGNMENT = re.compile(r"@\w+\s*:=")
_SAMPLES = (6_000, 60_000)
_CLEAR, _CERTAIN = 5, 9


class Candidate(NamedTuple):
    dialect: str
    # How strongly the file's own signs point to it.
    signs: int


def likely_dialects(text: str, around: str = "") -> list[Candidate]:
    """Dialects to try, likeliest first. There is only one when the signs are certain.

    `around` is the dialect of the neighbouring files. It takes a clear sign to outrank it.
    """
    for size in _SAMPLES:
        signs = _scores(text[:size])
        scores = {around: 0} | signs if around else signs
        if around:
            scores[around] += _CLEAR
        ranked = [Candidate(name, signs.get(name, 0)) for name in sorted(scores, key=lambda name: -scores[name])]
        best, second = (scores[each.dialect] for each in ranked[:2])
        if best - second >= _CERTAIN:
            return ranked[:1]
        if size >= len(text):
            break
    return [each for each in ranked[:3] if scores[each.dialect]] if ranked[0].signs > _CLEAR else ranked


def ballot(data: bytes) -> str:
    """The dialects that a file's first lines favour: once each for faint signs, three times for clear ones."""
    # Signs are ASCII, so any encoding will do once the zeros of UTF-16 and UTF-32 are gone.
    text = data[: 2 * _SAMPLES[0]].replace(b"\0", b"").decode("ascii", "ignore")[: _SAMPLES[0]]
    scores = _scores(text.replace("\r", "\n"))
    best = max(scores.values())
    favoured = sorted(name for name, score in scores.items() if score == best > 1)
    return " ".join(favoured * (3 if best > _CLEAR else 1))


@cache
def _rows() -> list[tuple[list[str], int, list[str], list[str]]]:
    """Each sign's longest word is looked for first, among the distinct words, which are far shorter than the text."""
    rows = tomllib.loads(Path(__file__).with_name("signs.toml").read_text(encoding="utf-8"))["rows"]
    return [
        (dialects.split(), weight, signs.split("|"), [max(sign.split(), key=len) for sign in signs.split("|")])
        for dialects, weight, signs in rows
    ]


def _scores(text: str) -> dict[str, int]:
    code = _NOT_CODE.sub(" ", f"\n{text.lower()}\n")
    marks = [f"^{word}" for word in set(_LINE_START.findall(code))] + ["`a.b`"] * bool(_QUOTED_PATH.search(code))
    marks += ["@a:="] * (":=" in code and bool(_ASSIGNMENT.search(code)))
    code = _IN_BACKTICKS.sub("`", code)
    words = [*code.replace("^", " ").split(), *marks]
    sample, vocabulary = " ".join(["", *words, ""]), " ".join(set(words))
    scores = dict.fromkeys(_COMMON, 0)
    for dialects, weight, signs, longest_words in _rows():
        if any(map(sample.__contains__, compress(signs, map(vocabulary.__contains__, longest_words)))):
            for dialect in dialects:
                scores[dialect] = scores.get(dialect, 0) + weight
    return scores
