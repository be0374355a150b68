"""A position in a range of tokens, for reading a clause from left to right."""

from collections.abc import Container, Iterator

from msgspec import Struct

from sqlguard.reading.tokens import Tokens


class Cursor(Struct, gc=False):
    """Reads the tokens from `at` up to `stop`, as the words of `Tokens`. Past `stop`, every word is empty.

    The tokenizer makes one word of some pairs, such as `PRIMARY KEY` and `ORDER BY`.
    """

    tokens: Tokens
    at: int
    stop: int

    @property
    def is_done(self) -> bool:
        return self.at >= self.stop

    def copy(self) -> Cursor:
        return Cursor(self.tokens, self.at, self.stop)

    def ahead(self, count: int) -> Cursor:
        """Return a new cursor some tokens further on."""
        return Cursor(self.tokens, self.at + count, self.stop)

    def peek(self, ahead: int = 0) -> str:
        """Return a word without moving. A negative number looks back, also before the range."""
        index = self.at + ahead
        return self.tokens.words[index] if 0 <= index < self.stop else ""

    def follows(self, *choices: str) -> bool:
        """Whether the word before is one of these."""
        return self.peek(-1) in choices

    def sees(self, *phrase: str) -> bool:
        """Whether these words come next, in this order."""
        at, words = self.at, self.tokens.words
        # Most calls fail at the first word.
        return at + len(phrase) <= self.stop and words[at] == phrase[0] and (*words[at : at + len(phrase)],) == phrase

    def take(self, *phrase: str) -> bool:
        """Move past these words if they all come next, in this order."""
        if is_next := self.sees(*phrase):
            self.at += len(phrase)
        return is_next

    def take_any(self, choices: Container[str]) -> str:
        """Move past the next word and return it if it is one of these. Otherwise return an empty string."""
        if (word := self.peek()) not in choices:
            return ""
        self.at += 1
        return word

    def advance(self) -> str:
        """Move past the next word, or past a whole pair of brackets, and return the word."""
        word = self.peek()
        self.at = min(self.tokens.after(self.at), self.stop)
        return word

    def take_name(self) -> list[str]:
        """Move past a dotted name and return its parts as they are spelled. There are none if no name is next."""
        if self.is_done:
            return []
        parts, after = self.tokens.dotted(self.at)
        self.at = min(after, self.stop)
        return parts

    def take_brackets(self) -> Cursor | None:
        """Move past a pair of brackets and return a cursor on what they hold, or None if no pair is next."""
        closer = self.tokens.closers.get(self.at, self.stop)
        if closer >= self.stop:
            return None
        inside = Cursor(self.tokens, self.at + 1, closer)
        self.at = closer + 1
        return inside

    def take_until(self, words: frozenset[str] | tuple[str, ...]) -> Cursor:
        """Move to the first of these words outside brackets, or to the end, and return a cursor on what was passed."""
        passed = Cursor(self.tokens, self.at, self.tokens.find(words, self.at, self.stop))
        self.at = passed.stop
        return passed

    def items(self) -> Iterator[Cursor]:
        """Yield a cursor on each item of the comma list that is left. This one does not move."""
        return (Cursor(self.tokens, start, stop) for start, stop in self.tokens.split(self.at, self.stop))

    def text(self) -> str:
        """Return the code that is left, on one line."""
        return self.tokens.text(self.at, self.stop)

    def span(self) -> tuple[int, int]:
        """Return the file range of what is left, which must not be empty."""
        return self.tokens.span(self.at, self.stop - 1)
