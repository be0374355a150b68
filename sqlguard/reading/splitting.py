"""Cut a script where a database's own client would, to send it one statement at a time."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from sqlguard.model.dialects import Dialect
from sqlguard.model.text import INVISIBLE
from sqlguard.reading.excerpt import Excerpt, Holes
from sqlguard.reading.extent import routine_end
from sqlguard.reading.masking import Batch, mask
from sqlguard.reading.patterns import COMMENT
from sqlguard.reading.starters import ROUTINES, ddl_object
from sqlguard.reading.tokens import QUOTED, STRING, Tokens

_ODD_SPACE = re.compile(f"[{INVISIBLE}\u00a0\u2000-\u200a\u202f\u205f\u3000]")

_TOKEN, _ESCAPING_TOKEN = (
    re.compile(rf"""{COMMENT}|(\w*(?:'(?:{inside})*+')+|"[^"]*"|[\w.]+|\S)""", re.S)
    for inside in ("[^']+", r"[^'\\]+|\\.")
)
_SQL_BODY = frozenset(("PLPGSQL", "SQL"))


class Cut(NamedTuple):
    """A statement's range in the text, with the comments before it, and its range among `tokens`."""

    start: int
    end: int
    tokens: Tokens
    first: int
    stop: int

    def spelling(self, text: str) -> Iterator[str]:
        """Its tokens as the script has them, without comments and layout. That goes for a routine's body too."""
        tokens, rows = self.tokens, None
        has_body = tokens.words[self.first] == "DO" or not _SQL_BODY.isdisjoint(tokens.words[self.first : self.stop])
        for at in range(self.first, self.stop):
            start, end = tokens.span(at, at)
            # Masking puts a few tokens in the place of many, such as the rows of an INSERT, and they overlap.
            if at + 1 < self.stop and tokens.span(at + 1, at + 1)[0] == start:
                rows = start
            elif rows is not None and start > rows:
                pattern = _ESCAPING_TOKEN if tokens.dialect.backslash_escapes else _TOKEN
                yield from filter(None, pattern.findall(text, rows, end))
                rows = None
            elif rows is not None:
                continue
            elif tokens.words[at] not in (STRING, QUOTED):
                yield from tokens.holes.restore(tokens.code[tokens.items[at].start : tokens.items[at].end + 1]).split()
            elif has_body and text[start] == "$" and not (body := split(tokens.string(at).text, tokens.dialect)).faults:
                for statement in body.statements:
                    yield from (*statement.spelling(body.text), ";")
            else:
                yield text[start:end]


class Split(NamedTuple):
    # The text, with plain spaces for the odd ones between its words.
    text: str
    statements: list[Cut]
    # What is meant for the client program and not the server.
    client_commands: list[tuple[int, int]]
    # Where the text cannot be cut, and why.
    faults: list[tuple[int, str]]


def split(text: str, dialect: Dialect) -> Split:
    holes = Holes()
    masked = mask(Excerpt(text), dialect, holes, hides_rows=True)
    faults = [(gap.start, gap.reason) for gap in masked.gaps if gap.serious]
    if faults:
        return Split(text, [], masked.client_commands, faults)
    ends = dict(sorted((*masked.separators, *masked.client_commands)))
    statements: list[Cut] = []
    done, odd = 0, list[int]()
    pending = sorted(ends.values(), reverse=True)
    for batch in masked.batches:
        tokens = Tokens(Batch(_ODD_SPACE.sub(" ", batch.code), batch.source), dialect, holes)
        odd += (batch.source.origin(at) for at in _between_tokens(tokens, batch.code))
        closer = tokens.span(tokens.count - 1, tokens.count - 1)[0] if tokens.count else -1
        is_delimited = closer in ends and not text[closer:].lower().startswith(("delimiter", "\\"), 0, 9)
        for first, stop in _ranges(tokens, is_delimited and dialect.client == "mysql"):
            while pending and pending[-1] <= tokens.span(first, first)[0]:
                done = max(done, pending.pop())
            end = tokens.span(stop, stop)[0] if stop < tokens.count else len(text)
            if first < stop:
                statements.append(Cut(done, end, tokens, first, stop))
            done = end + 1
    plain = Excerpt(text).edit((at, at + 1, " ") for at in odd).text
    return Split(plain, statements, masked.client_commands, faults)


def _between_tokens(tokens: Tokens, code: str) -> Iterator[int]:
    """Where the odd spaces are that no string or quoted name holds."""
    for at in (found.start() for found in _ODD_SPACE.finditer(code)):
        if (
            (index := tokens.index_at(at)) < 0
            or tokens.words[index] not in (STRING, QUOTED)
            or tokens.items[index].end < at
        ):
            yield at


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
