"""Two operands of a query with nothing between them: a comma, an operator or a keyword is missing."""

import re
from collections.abc import Iterator
from functools import lru_cache

from sqlguard.model.dialects import Family, word_set
from sqlguard.reading.cursor import Cursor
from sqlguard.reading.starters import opens_query
from sqlguard.reading.syntax.shapes import Fault
from sqlguard.reading.tokens import Tokens

# A clause is known by the letter of its keyword. These are for brackets.
_UNKNOWN, _EXPRESSIONS, _CTES = "X", "(", "w"
# That of an IF.
CONDITION = "i"
_EVENTS = re.compile(r"[][(),&SFJOWHBUTVXAnqdsvzCh](?<![^nqdsvzr)E][nqdsvzCh])")
_MISSING = {
    "S": "a comma",
    "F": "a comma or a keyword",
    "O": "an operator, AND or OR",
    "W": "an operator, AND or OR",
    "H": "an operator, AND or OR",
    CONDITION: "an operator, AND or OR",
    "B": "a comma",
    "T": "a comma or an operator",
    "V": "a comma",
    _EXPRESSIONS: "a comma or an operator",
    _CTES: "a comma",
}
# Their arguments are not a plain list of expressions.
_SPECIAL_CALLS = re.compile(
    r"XML\w+|JSON\w*|OPEN\w+|\w*CONVERT|TRIM|EXTRACT|STRUCT|ROW|TABLE|COLUMNS|MAP|TUPLE|OBJECT|VECTOR|WEIGHT_STRING|CHAR"
    r"|VARCHAR2?|LISTAGG|TRANSLATE|PREDICT\w*|CLUSTER_\w+|FEATURE_\w+|IDENTITY|COLUMN_\w+|GET_FORMAT|EXCEPT|REPLACE_\w+"
)
_LIMITS_ROWS = word_set("TOP SKIP FIRST ON")


def missing_separators(tokens: Tokens, shape: str, start: int, stop: int, first: str = _UNKNOWN) -> Iterator[Fault]:
    words = tokens.words
    # The clause in force at each depth of brackets.
    clauses = [first]
    for found in _EVENTS.finditer(shape, start, stop):
        at, letter, clause = found.start(), found[0], clauses[-1]
        if letter == ",":
            if clause == "O":
                clauses[-1] = "F"
            elif clause in "WH" and tokens.dialect.rejects_trailing_commas and not tokens.dialect.struct_fields:
                yield Fault(at, "a comma stands between conditions")
        elif letter == "&":
            if clause == "F" and "BETWEEN" not in words[max(at - 12, 0) : at] and shape[at - 1] in "nq":
                yield Fault(at, f"{words[at]} stands before any ON or WHERE")
        elif letter == "[":
            clauses.append(_UNKNOWN)
        elif letter == "(":
            if shape[at - 1] == ")" and _is_between_lists(tokens, shape, at, clause):
                yield Fault(at, "a comma is missing before this '('")
            elif shape[at - 1] == ")" and _is_between_tests(tokens, shape, at, clause):
                yield Fault(at, "an operator, AND or OR is missing before this '('")
            clauses.append(_inside_brackets(tokens, shape, at, clause))
        elif letter in ")]":
            del clauses[max(len(clauses) - 1, 1) :]
        elif letter in "SFJOWHBUTVXAh":
            if letter == "W" == clause and words[at - 1] != "AS":
                yield Fault(at, "the query already has a WHERE")
            elif clause == _CTES and words[at] == "WITH" and shape[at - 1] == ")":
                yield Fault(at, "a second WITH stands where a comma is due")
            elif clause == _CTES and letter == "S" and shape[at - 1] == "," and tokens.dialect.rejects_trailing_commas:
                yield Fault(at - 1, "SELECT cannot follow ','")
            clauses[-1] = _next_clause(tokens, shape, at, clause)
        elif clause != _UNKNOWN and at > start and _lacks_separator(tokens, shape, at, clause):
            yield Fault(at, f"{_MISSING[clause]} is missing before this")


def foreign_row_limits(tokens: Tokens, start: int, stop: int) -> Iterator[Fault]:
    """Yield each `LIMIT 10` or `SELECT TOP 10` that the dialect does not have."""
    dialect = tokens.dialect
    word = "LIMIT" if dialect.family in (Family.TSQL, Family.ORACLE) else "TOP" if dialect.has_strict_grammar else ""
    for at in tokens.indexes({word}, start, stop) if word and word in tokens.vocabulary else ():
        cursor = Cursor(tokens, at, stop)
        is_due = cursor.follows("SELECT", "DISTINCT") == (word == "TOP")
        if is_due and cursor.peek(1).isdigit() and not tokens.seems_foreign:
            yield Fault(at, f"{dialect.name} has no {word}")


def _next_clause(tokens: Tokens, shape: str, at: int, clause: str) -> str:
    words, letter = tokens.words, shape[at]
    if letter == "A":
        # In brackets, a type follows.
        return _UNKNOWN if clause == _EXPRESSIONS else clause
    if words[at - 1] == "AS" and clause == "S":
        return clause
    if letter == "F" and words[at - 1] == "DISTINCT" and words[at - 2] in ("IS", "NOT"):
        return clause
    if words[at] == "OVER" or (letter == "O" and words[at - 1] == "DISTINCT"):
        return clause
    if words[at] == "WITH" and tokens.is_plain_name(at + 1) and shape[at + 2 : at + 4] == "A(":
        return _CTES
    if letter in "FO" and clause == _EXPRESSIONS:
        return _UNKNOWN
    if letter == "O" and (clause != "F" or words[at + 1] in ("CONFLICT", "DUPLICATE")):
        return _UNKNOWN
    if letter == "T" and (words[at - 1] == "CHARACTER" or words[at - 2] in ("IS", "NOT")):
        return _UNKNOWN
    if letter == "V" and shape[at + 1] != "(":
        return _UNKNOWN
    if letter == "V" and clause != _UNKNOWN:
        return _UNKNOWN if clause in "FS" else clause
    return "F" if letter == "J" else letter if letter in _MISSING else _UNKNOWN


def _inside_brackets(tokens: Tokens, shape: str, opener: int, clause: str) -> str:
    if clause == _UNKNOWN:
        return _EXPRESSIONS if _lists_inserted_columns(tokens, shape, opener) else _UNKNOWN
    if clause == "F" or shape[opener - 1] in "XA":
        return _UNKNOWN
    return _inside_call(tokens.words[opener - 1])


@lru_cache(1024)
def _inside_call(name: str) -> str:
    return _UNKNOWN if _SPECIAL_CALLS.fullmatch(name.upper()) else _EXPRESSIONS


def _lists_inserted_columns(tokens: Tokens, shape: str, opener: int) -> bool:
    at = opener - 1
    while at > 0 and shape[at] in "nqk.h" and opener - at < 8:
        at -= 1
    return tokens.words[at] == "INSERT" or tokens.words[at - 1 : at + 1] == ["INSERT", "INTO"]


def _is_between_lists(tokens: Tokens, shape: str, opener: int, clause: str) -> bool:
    if clause != "S" or tokens.dialect.has_packages or not tokens.dialect.rejects_trailing_commas:
        return clause == "V" and shape[opener + 1] != "S"
    return not _ends_a_row_limit(tokens, opener - 1)


def _is_between_tests(tokens: Tokens, shape: str, opener: int, clause: str) -> bool:
    """The brackets before are no call's, and these hold no query, which might start a statement."""
    before = shape[tokens.enclosing_opener(opener - 1) - 1]
    return clause in ("W", "H", "O", CONDITION, _EXPRESSIONS) and before in "&WHO(" and not opens_query(tokens, opener)


def _ends_a_row_limit(tokens: Tokens, last: int) -> bool:
    """`TOP 5`, `TOP (5)` and `DISTINCT ON (a)` come straight before an operand."""
    first = tokens.enclosing_opener(last) if tokens.words[last] == ")" else last
    return tokens.words[first - 1] in _LIMITS_ROWS or tokens.words[first - 1] == "OPERATOR"


def _lacks_separator(tokens: Tokens, shape: str, at: int, clause: str) -> bool:
    """Whether the operand that starts at `at` cannot be an alias or a part of the one before it."""
    before, letter, after = shape[at - 1], shape[at], shape[at + 1]
    is_word_split = tokens.touches_previous(at) and before != ")"
    if is_word_split or _ends_a_row_limit(tokens, at - 1) or _is_part_of_a_literal(tokens, shape, at):
        return False
    if (
        clause == "F"
        and tokens.words[at + 1] in ("IN", "IS", "LIKE", "BETWEEN", "NOT")
        and tokens.words[at + 2] != "INDEXED"
        and letter in "nq"
    ):
        return True
    if before == "E" and (letter == "C" or tokens.words[at - 2] in ("", ",", "(", "SELECT")):
        return False
    if clause not in "SF":
        return not (clause == _CTES and before != ")")
    if after in ".=" and letter != "s":
        return True
    if letter not in "nqs":
        return clause == "S"
    follows_alias = before in "nq" and (shape[at - 2] == "A" or _follows_an_operand(tokens, shape, at - 1))
    if follows_alias and tokens.words[at - 3] != "SELECT":
        return True
    return clause == "S" and letter != "s" and (after in "(o" or tokens.words[at + 1] == "::")


def _follows_an_operand(tokens: Tokens, shape: str, at: int) -> bool:
    is_joined = tokens.touches_previous(at) or _ends_a_row_limit(tokens, at - 1)
    return shape[at - 1] in "nqdsvz)" and not is_joined and not _is_part_of_a_literal(tokens, shape, at)


def _is_part_of_a_literal(tokens: Tokens, shape: str, at: int) -> bool:
    """A type before a string, a unit after an interval, or a string that is written in pieces."""
    before, letter = shape[at - 1], shape[at]
    dialect = tokens.dialect
    if "INTERVAL" in tokens.words[max(at - 6, 0) : at] and letter in "nds" and shape[at + 1] not in ".(":
        return True
    if letter != "s" or dialect.has_optional_semicolons:
        return False
    if before == "s":
        return dialect.backslash_escapes or "\n" in tokens.between(at)
    return before in "nq)"
