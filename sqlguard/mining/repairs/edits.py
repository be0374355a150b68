"""Changes to a range of tokens, which are applied together."""

from collections.abc import Callable

from msgspec import Struct
from sqlglot.tokenizer_core import Token, TokenType

from sqlguard.model.dialects import word_set
from sqlguard.reading.cursor import Cursor
from sqlguard.reading.tokens import Tokens

# It is called with a cursor at each use of its word.
type Repair = Callable[[Edits, Cursor], None]

# A function that the parser knows nothing of.
PLAIN_CALL = "plain_call"
_KEYWORDS = word_set("AND DELETE EXCEPT FROM ON SELECT SET TEXT THEN TRUE UNNEST UPDATE WHEN WITH")
_TYPES = {word: TokenType[word] for word in _KEYWORDS} | {
    "(": TokenType.L_PAREN,
    ")": TokenType.R_PAREN,
    ",": TokenType.COMMA,
    ".": TokenType.DOT,
    "*": TokenType.STAR,
    ":": TokenType.COLON,
    "+": TokenType.PLUS,
    "AS": TokenType.ALIAS,
}


def spell(text: str, at: Token) -> list[Token]:
    """Return new tokens for some words, placed at an existing one."""
    return [Token(_TYPES.get(word, TokenType.VAR), word, 0, 0, at.start, at.end) for word in text.split()]


def dotted(name: list[str], at: Token) -> list[Token]:
    parts = [Token(TokenType.IDENTIFIER, part, 0, 0, at.start, at.end) for part in name]
    return [token for part in parts for token in (*spell(".", part), part)][1:]


class Repaired(Struct):
    """What the repairs of one statement found and cut out."""

    tokens: Tokens
    # The ON or USING that belongs to each JOIN.
    conditions: dict[int, int] = {}
    lacks_condition: bool = False
    # A relation gains columns from SEARCH, CYCLE or VERSIONS.
    adds_columns: bool = False
    # As in `a JOIN b JOIN c ON ... ON ...`, which the parser reads by recursion.
    nested_joins: int = 0
    # SELECT's INTO keywords.
    intos: list[int] = []
    # The ranges of hints, options and the like.
    skipped: list[tuple[int, int]] = []


class Edits:
    def __init__(self, found: Repaired, start: int, stop: int) -> None:
        self.found, self.tokens, self.start, self.stop = found, found.tokens, start, stop
        self._edits: list[tuple[int, int, list[Token]]] = []
        self._covered: set[int] = set()

    def replace(self, start: int, stop: int, new: str | list[Token] = "") -> None:
        stop = min(stop, self.stop)
        self._edits.append((start, stop, spell(new, self.tokens.items[start]) if isinstance(new, str) else new))
        self._covered.update(range(start, stop))

    def insert(self, index: int, text: str, placed_at: int) -> None:
        self.replace(index, index, spell(text, self.tokens.items[placed_at]))

    def bracket(self, start: int, stop: int) -> None:
        self.insert(start, "(", start)
        self.insert(stop, ")", stop - 1)

    def skip(self, start: int, stop: int, new: str | list[Token] = "") -> None:
        """Replace words that are known to name no column or table of their own."""
        self.found.skipped.append((start, stop))
        self.replace(start, stop, new)

    def covers(self, index: int) -> bool:
        return index in self._covered

    def level_end(self, index: int) -> int:
        """Return the closing bracket around a token, or the end of the range."""
        return min(self.tokens.enclosing_closer(index), self.stop)

    def result(self) -> list[Token]:
        items, done = self.tokens.items, self.start
        repaired: list[Token] = []
        for first, stop, new in sorted(self._edits, key=lambda edit: edit[:2]):
            repaired += items[done:first]
            repaired += new
            done = max(done, stop)
        return repaired + items[done : self.stop]
