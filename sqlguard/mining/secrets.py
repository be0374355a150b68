"""Find the words that read as names, and may be a password or a key that lacks its single quotes."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from operator import attrgetter

from sqlguard.model.dialects import word_set
from sqlguard.model.expansions import Expansion
from sqlguard.model.secrets import Constant, PossibleSecret
from sqlguard.reading.excerpt import HOLE
from sqlguard.reading.tokens import QUOTED, STRING, Tokens

_COMPARISONS = word_set("= == <> != < > <= >= <=> := => LIKE ILIKE RLIKE REGEXP GLOB BETWEEN")
_BEFORE_A_RESULT = word_set("|| THEN ELSE DEFAULT")
_BEFORE_AN_OPERAND = word_set("( [ , + - * / % | & ~ SELECT DISTINCT WHERE AND OR NOT ON HAVING CASE WHEN RETURN")
_AFTER_AN_OPERAND = word_set("AS FROM INTO WHERE AND OR IS IN NOT LIKE ILIKE BETWEEN WHEN THEN ELSE END UNION")
_ENDS_A_VALUE = word_set("( ) ; SELECT FROM WHERE JOIN ON AND OR CASE")
# What a word processor makes of a quote.
_CURLY_QUOTE = re.compile(r"[\u2018\u2019\u201c\u201d]")
_PLACES = ("column", "constant", "value")


class SecretScan:
    """It is shown each batch of one file."""

    def __init__(self, constants: Iterable[Constant], expansions: Sequence[Expansion]) -> None:
        self._constants, self._expansions = sorted(constants), expansions
        self._found: dict[str, PossibleSecret] = {}
        self._plain: set[str] = set()

    def look(self, tokens: Tokens) -> None:
        suspects: dict[int, PossibleSecret] = {}
        for at, secret in (*_quoted(tokens), *_pasted(tokens, self._expansions), *self._in_constants(tokens)):
            is_value = at in suspects and suspects[at].place == "value"
            suspects[at] = PossibleSecret(secret.word, "value", secret.stand_in) if is_value else secret
        for secret in suspects.values():
            earlier = self._found.get(secret.word, secret)
            self._found[secret.word] = max(earlier, secret, key=lambda each: _PLACES.index(each.place))
        if suspects:
            others = (at for at in range(tokens.count) if at not in suspects and tokens.is_name(at))
            self._plain.update(_word(tokens, at) for at in others)
        else:
            self._plain.update(map(str.lower, tokens.vocabulary))

    def found(self) -> tuple[PossibleSecret, ...]:
        """A word that the file also has as a plain name is no secret."""
        return tuple(each for word, each in self._found.items() if word not in self._plain and HOLE not in word)

    def _in_constants(self, tokens: Tokens) -> Iterator[tuple[int, PossibleSecret]]:
        if not self._constants:
            return
        offset = 0
        for text, origin in tokens.source.pieces():
            after = bisect_right(self._constants, origin, key=attrgetter("start"))
            if text and after and origin < (constant := self._constants[after - 1]).end:
                for at in range(max(tokens.index_at(offset), 0), tokens.index_at(offset + len(text) - 1) + 1):
                    if tokens.is_name(at) and tokens.items[at].end >= offset and not _is_keyword(tokens, at):
                        yield at, PossibleSecret(_word(tokens, at), "constant", constant.stand_in)
            offset += len(text)


def _word(tokens: Tokens, at: int) -> str:
    return tokens.items[at].text.lower()


def _is_keyword(tokens: Tokens, at: int) -> bool:
    return not tokens.is_plain_name(at) and tokens.words[at].isupper()


def _stands_as_value(tokens: Tokens, at: int) -> bool:
    """Whether a token follows a comparison, or starts an item of IN or VALUES."""
    words = tokens.words
    if words[at - 1] not in ("(", ","):
        return words[at - 1] in _COMPARISONS
    opener = tokens.enclosing_opener(at)
    is_later_row = opener > 1 and words[opener - 1] == "," and words[opener - 2] == ")"
    is_list = opener > 0 and (words[opener - 1] in ("IN", "VALUES") or is_later_row)
    return is_list and words[opener + 1] not in ("SELECT", "WITH")


def _is_later_argument(tokens: Tokens, at: int) -> bool:
    words, opener = tokens.words, tokens.enclosing_opener(at)
    is_item = opener > 0 and words[at - 1] == "," and words[at + 1] in (",", ")")
    is_column_list = words[tokens.enclosing_closer(at) + 1] in ("VALUES", "SELECT", "WITH")
    return is_item and tokens.is_name(opener - 1) and not is_column_list


def _quoted(tokens: Tokens) -> Iterator[tuple[int, PossibleSecret]]:
    """Bare names in quotes that other languages put around a string."""
    words = tokens.words
    for at in (tokens.index_at(found.start()) for found in _CURLY_QUOTE.finditer(tokens.code)):
        if words[at] not in (STRING, QUOTED):
            yield at, PossibleSecret(_word(tokens, at), "value")
    quoted = tokens.indexes({QUOTED})
    # Someone who quotes no other name hardly quotes one only as a later argument.
    are_values = all(_stands_as_value(tokens, at) or _is_later_argument(tokens, at) for at in quoted)
    for at in quoted:
        quote, before, after = tokens.code[tokens.items[at].end], words[at - 1], words[at + 1]
        if quote not in '"`' or after in (".", "("):
            continue
        if are_values or before in _BEFORE_A_RESULT or after == "||" or _stands_as_value(tokens, at):
            yield at, PossibleSecret(_word(tokens, at), "value")
        elif (
            quote == '"' and before in _BEFORE_AN_OPERAND and (after in _AFTER_AN_OPERAND or not tokens.is_name(at + 1))
        ):
            yield at, PossibleSecret(_word(tokens, at), "column")


def _pasted(tokens: Tokens, expansions: Sequence[Expansion]) -> Iterator[tuple[int, PossibleSecret]]:
    """Words that a template, a client's variable or dynamic SQL puts in the place of an operand."""
    words = tokens.words
    for start, end in pairwise([*_seams(tokens, expansions), len(tokens.code)]):
        first, stop = tokens.index_at(start - 1) + 1, tokens.index_at(end - 1) + 1
        if not 0 < first < stop:
            continue
        is_value = _stands_as_value(tokens, first)
        is_operand = words[first - 1] in _BEFORE_A_RESULT or words[first - 1] in _BEFORE_AN_OPERAND
        if is_value or (is_operand and stop == first + 1):
            run = range(first, tokens.find(_ENDS_A_VALUE, first, stop))
            # Macros often paste a qualified column into a comparison.
            is_value &= not any(words[at + 1] == "." for at in run)
            for at in (at for at in run if tokens.is_plain_name(at) and words[at + 1] != "("):
                yield at, PossibleSecret(_word(tokens, at), "value" if is_value else "column")


def _seams(tokens: Tokens, expansions: Sequence[Expansion]) -> Iterator[int]:
    """Where one piece of the text meets the next. A stand-in has a piece for each character, and counts as one."""
    offset, was_single = 0, False
    for text, origin in tokens.source.pieces():
        is_single = len(text) == 1
        if offset and not (is_single and was_single):
            yield offset
        first, last = (bisect_right(expansions, at, key=attrgetter("at")) for at in (origin, origin + len(text) - 1))
        yield from (offset + each.at - origin for each in expansions[first:last])
        offset, was_single = offset + len(text), is_single
