"""Cut a script where a database's own client would, to send it one statement at a time."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlguard.model.dialects import Dialect
from sqlguard.scripts.excerpt import Excerpt, Holes
from sqlguard.scripts.extent import routine_end
from sqlguard.scripts.masking import mask
from sqlguard.scripts.starters import ROUTINES, ddl_object
from sqlguard.scripts.tokens import Tokens


class Cut(NamedTuple):
    """A statement's range in the text, with the comments before it, and its range among `tokens`."""

    start: int
    end: int
    tokens: Tokens
    first: int
    stop: int


class Split(NamedTuple):
    statements: list[Cut]
    # What is meant for the client program and not the server.
    client_commands: list[tuple[int, int]]
    # Where the text cannot be cut, and why.
    faults: list[tuple[int, str]]


def split(text: str, dialect: Dialect) -> Split:
    holes = Holes()
    masked = mask(Excerpt(text), dialect, holes, skips_repeats=False)
    faults = [(gap.start, gap.reason) for gap in masked.gaps if gap.serious]
    ends = dict(sorted((*masked.separators, *masked.client_commands)))
    statements: list[Cut] = []
    done = 0
    pending = sorted(ends.values(), reverse=True)
    for batch in () if faults else masked.batches:
        tokens = Tokens(batch, dialect, holes)
        closer = tokens.span(tokens.count - 1, tokens.count - 1)[0] if tokens.count else -1
        is_delimited = closer in ends and not text[closer:].lower().startswith(("delimiter", "\\"), 0, 9)
        for first, stop in _ranges(tokens, is_delimited and dialect.client == "mysql"):
            while pending and pending[-1] <= tokens.span(first, first)[0]:
                done = max(done, pending.pop())
            end = tokens.span(stop, stop)[0] if stop < tokens.count else len(text)
            statements += [Cut(done, end, tokens, first, stop)] if first < stop else []
            done = end + 1
    return Split(statements, masked.client_commands, faults)


def _ranges(tokens: Tokens, is_delimited: bool) -> Iterator[tuple[int, int]]:
    """Up to a delimiter of the script's own choosing, a routine has no other end."""
    first, words = 0, tokens.words
    while first < tokens.count:
        is_routine = words[first] == "CREATE" and words[ddl_object(tokens, first)] in ROUTINES
        if is_routine or words[first : first + 3] == ["BEGIN", "NOT", "ATOMIC"]:
            stop = tokens.count - 1 if is_delimited else routine_end(tokens, first)
        else:
            stop = tokens.find((";",), first, tokens.count)
        yield first, stop
        first = stop + 1
