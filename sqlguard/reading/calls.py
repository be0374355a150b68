"""Read calls of routines, and the variables in an expression, from tokens."""

from collections.abc import Iterable, Iterator
from typing import Literal

from sqlglot.tokenizer_core import TokenType

from sqlguard.model.dialects import word_set
from sqlguard.model.routines import Argument, Call
from sqlguard.reading.context import Context
from sqlguard.reading.excerpt import HOLE
from sqlguard.reading.plain_expressions import plain_term
from sqlguard.reading.starters import STARTERS
from sqlguard.reading.tokens import Tokens, sqlglot_dialect

_NO_VARIABLE = word_set("AND AS CASE ELSE END FALSE FROM IN IS NOT NULL OR THEN TRUE WHEN")
_GENERIC_TYPES = word_set("ARRAY MAP STRUCT TABLE")
_AFTER_A_CALL = STARTERS | {"", ";", ")"}
_PLAIN_NAMES = (TokenType.VAR, TokenType.IDENTIFIER)


def variable_name(tokens: Tokens, at: int) -> str:
    """In lower case. A colon before it only says that it is a variable."""
    return tokens.holes.restore(tokens.items[at].text).lower().removeprefix(":")


def variables_among(tokens: Tokens, indexes: Iterable[int]) -> tuple[str, ...]:
    """Each name that may be a variable, with the field that is taken from it."""
    words, found = tokens.words, []
    for at in indexes:
        word = words[at]
        if not (word[0] == "@" or (tokens.dialect.bare_variables and tokens.is_name(at))):
            continue
        if word not in _NO_VARIABLE and words[at - 1] not in (".", "::") and words[at + 1] != "(":
            has_field = words[at + 1] == "." and tokens.is_name(at + 2) and words[at + 3] != "("
            found.append(variable_name(tokens, at) + (f".{variable_name(tokens, at + 2)}" if has_field else ""))
    return tuple(dict.fromkeys(found))


def is_as_written(tokens: Tokens, first: int, last: int) -> bool:
    """Whether tokens stand together in the file. A template or dynamic SQL may piece together what it never runs."""
    start, end = tokens.span(first, last)
    return end - start == tokens.items[last].end + 1 - tokens.items[first].start


def start_of_name(tokens: Tokens, last: int) -> int:
    """The first token of the dotted name that ends at `last`."""
    while tokens.words[last - 1] == "." and (tokens.is_name(last - 2) or tokens.words[last - 2] == "."):
        last -= 1 if tokens.words[last - 2] == "." else 2
    return last


def may_be_own_function(tokens: Tokens, last: int) -> bool:
    """Whether the name that ends at `last`, before a bracket, is not that of a built-in function or a keyword."""
    if tokens.words[last - 1] == ".":
        return True
    built_in = sqlglot_dialect(tokens.dialect).parser_class.FUNCTIONS
    return tokens.items[last].token_type in _PLAIN_NAMES and tokens.words[last] not in built_in


def call_at(
    tokens: Tokens, first: int, context: Context, style: Literal["procedure", "function", "fires"] = "function"
) -> Call | None:
    """The call of the routine whose name starts at `first`."""
    parts, after = tokens.dotted(first)
    if not parts or not parts[-1]:
        return None
    is_bracketed = style != "procedure" or tokens.dialect.bare_variables
    if is_bracketed:
        ranges = list(listed_items(tokens, after + 1, tokens.closers.get(after, after)))
    else:
        ranges = list(_unbracketed_arguments(tokens, after))
    end = ranges[-1][1] if ranges else after
    is_whole = (after in tokens.closers or _ends_call(tokens, after)) if is_bracketed else _ends_call(tokens, end)
    is_hidden = not is_whole or context.assembled or any(_may_be_several(tokens, *each) for each in ranges)
    arguments = None if is_hidden else tuple(_argument(tokens, *each) for each in ranges)
    name, name_start = context.table(tokens, parts), tokens.name_start(tokens.items[after - 1].end, parts[-1])
    return Call(
        name,
        *tokens.span(first, after - 1),
        context.owner,
        style,
        arguments,
        name_start=name_start,
        is_bare=len(parts) == 1,
    )


def listed_items(tokens: Tokens, start: int, stop: int) -> Iterator[tuple[int, int]]:
    """The arguments or parameters in a list. The commas of an array, a struct's type or an ORDER BY part none."""
    words, depth, angles = tokens.words, 0, 0
    for at in tokens.level(start, stop):
        word = words[at]
        if word == "ORDER BY":
            break
        depth += (word in ("[", "{")) - (word in ("]", "}"))
        if word == "<" and words[at - 1] in _GENERIC_TYPES:
            angles += 1
        elif angles and word in (">", ">>"):
            angles -= len(word)
        elif word == "," and depth <= 0 and angles <= 0:
            if start < at:
                yield start, at
            start = at + 1
    if start < stop:
        yield start, stop


def _unbracketed_arguments(tokens: Tokens, at: int) -> Iterator[tuple[int, int]]:
    """Each of EXEC's arguments is a single constant or variable, so no keyword is needed to end the list."""
    words = tokens.words
    at += 2 * (words[at] == ";" and words[at + 1].isdigit())
    while not _ends_call(tokens, at):
        start = at
        at = tokens.skip(at + 2 * (words[at + 1] == "=" and words[at].startswith("@")), ("-", "+", "."))
        if at >= tokens.count:
            return
        at = tokens.skip(max(tokens.dotted(at)[1], tokens.after(at)), ("OUT", "OUTPUT"))
        yield start, min(at, tokens.count)
        if words[at] != ",":
            return
        at += 1


def _ends_call(tokens: Tokens, at: int) -> bool:
    """Whether a statement surely ends before a token, as it does before a label."""
    word = tokens.words[at]
    return word in _AFTER_A_CALL or word in tokens.dialect.enders or tokens.words[at + 1] == ":"


def _may_be_several(tokens: Tokens, start: int, stop: int) -> bool:
    """A template's placeholder may hold any number of arguments, and VARIADIC spreads an array."""
    word = tokens.words[start]
    if HOLE in word or HOLE in tokens.words[stop - 1]:
        return tokens.holes.restore(word)[0] not in ":%"
    return word == "VARIADIC" or (word == "(" and not tokens.dialect.bare_variables)


def _argument(tokens: Tokens, start: int, stop: int) -> Argument:
    words = tokens.words
    is_named = words[start + 1] in ("=>", ":=") or (words[start + 1] == "=" and not tokens.dialect.bare_variables)
    is_named, is_output = is_named and start + 2 < stop, words[stop - 1] in ("OUT", "OUTPUT") and start + 1 < stop
    first = start + 2 * is_named
    name, name_end = (tokens.items[start].text, tokens.span(start, start)[1]) if is_named else ("", -1)
    term = plain_term(tokens, first) if first + 1 + is_output == stop else None
    variables = variables_among(tokens, range(first, stop))
    return Argument(*tokens.span(start, stop - 1), name, variables, name_end, term)
