"""Find the conditions under which each statement of a batch runs."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from sqlglot.tokenizer_core import Token, TokenType

from sqlguard.model.dialects import word_set
from sqlguard.reading.starters import STARTERS
from sqlguard.reading.tokens import Tokens

# The first token of a condition, and the one past it.
_Test = tuple[int, int]

_BEFORE_AN_IF = word_set("; BEGIN THEN ELSE LOOP DO")
# Only so many of the innermost conditions are kept.
_DEEPEST = 8
_WORD = re.compile(r"\w+")
_STRINGS = (TokenType.STRING, TokenType.NATIONAL_STRING)
_ABOUT_A_PART_OR_ABSENCE = re.compile(r"\bcol|_col|pg_att|constraint|index|keys\b|not exists|is null")


def guard_of(tokens: Tokens, statement: int, names: Iterable[str], table: str = "") -> Literal["", "own", "other"]:
    """Tell what a statement's conditions test: none, its `own` names as a test that they exist does, or some `other`.

    A test that `table` exists holds wherever an ALTER of it matters, and so does not count.
    """
    tests = [tokens.items[start:stop] for start, stop in _tests(tokens).get(statement, ())]
    if not tests:
        return ""
    wanted = {word for name in names for word in _WORD.findall(name.lower())}
    for test in tests:
        words = {word for item in test for word in _WORD.findall(item.text.lower())}
        if wanted.isdisjoint(words) and not _tests_table(test, table):
            return "other"
    return "own"


def needs_table(tokens: Tokens, statement: int, table: str) -> bool:
    """Whether a statement runs only if a table exists."""
    return any(_tests_table(tokens.items[start:stop], table) for start, stop in _tests(tokens).get(statement, ()))


def _tests_table(test: list[Token], table: str) -> bool:
    text = " ".join(item.text for item in test).lower()
    strings = [_WORD.findall(item.text.lower()) for item in test if item.token_type in _STRINGS]
    return any(table.lower() in words for words in strings) and not _ABOUT_A_PART_OR_ABSENCE.search(text)


@lru_cache(maxsize=1)
def _tests(tokens: Tokens) -> dict[int, tuple[_Test, ...]]:
    if "IF" not in tokens.vocabulary:
        return {}
    return _before_blocks(tokens) if tokens.dialect.has_optional_semicolons else _up_to_end_if(tokens)


def _before_blocks(tokens: Tokens) -> dict[int, tuple[_Test, ...]]:
    """T-SQL's IF governs one statement or block."""
    words, found = tokens.words, {}
    # What is in force inside each open BEGIN or CASE.
    blocks: list[tuple[str, tuple[_Test, ...]]] = [("", ())]
    waiting: list[int] = []
    for at in tokens.level(0, tokens.count):
        word = words[at]
        if word == "IF" or (word == "ELSE" and blocks[-1][0] != "CASE"):
            # `DROP TABLE IF EXISTS t` governs nothing.
            if words[at + 1] != "EXISTS" or words[at + 2] == "(":
                waiting.append(at)
        elif word == "CASE":
            blocks.append((word, blocks[-1][1]))
        elif word == "END":
            del blocks[max(len(blocks) - 1, 1) :]
        elif word != "ELSE" and (word in STARTERS or word in tokens.dialect.enders):
            found[at] = (*blocks[-1][1][-_DEEPEST:], *((start, at) for start in waiting[-_DEEPEST:]))
            waiting = []
            if word == "BEGIN" and not words[at + 1].startswith("TRAN"):
                blocks.append((word, found[at]))
    return found


def _up_to_end_if(tokens: Tokens) -> dict[int, tuple[_Test, ...]]:
    words, found = tokens.words, {}
    tests: list[_Test] = []
    for at in tokens.level(0, tokens.count):
        if words[at] == "IF" and words[at - 1] == "END":
            del tests[-1:]
        elif words[at] == "IF" and words[at - 1] in _BEFORE_AN_IF:
            tests.append((at, tokens.find(("THEN", ";"), at, tokens.count)))
        elif words[at] in ("ELSE", "ELSIF", "ELSEIF") and words[at - 1] == ";":
            # As in T-SQL, what holds in another arm is not the first one's test.
            tests[-1:] = [(at, at if words[at] == "ELSE" else tokens.find(("THEN", ";"), at, tokens.count))] * bool(
                tests
            )
        elif words[at] in STARTERS:
            found[at] = tuple(tests[-_DEEPEST:])
    return found
