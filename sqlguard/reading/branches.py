"""Find the conditions under which each statement of a batch runs."""

import re
from functools import lru_cache

from sqlguard.model.dialects import word_set
from sqlguard.reading.starters import STARTERS
from sqlguard.reading.tokens import Tokens

# The first token of a condition, and the one past it.
_Test = tuple[int, int]

_BEFORE_AN_IF = word_set("; BEGIN THEN ELSE LOOP DO")
# Only so many of the innermost conditions are kept.
_DEEPEST = 8


def is_conditional(tokens: Tokens, statement: int, name: str) -> bool:
    """Whether a statement runs only under a condition that does not mention a name, as a test that it exists would."""
    word = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)", re.I)
    tests = _tests(tokens).get(statement, ())
    return not all(any(word.search(item.text) for item in tokens.items[slice(*test)]) for test in tests)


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
        elif words[at] in STARTERS:
            found[at] = tuple(tests[-_DEEPEST:])
    return found
