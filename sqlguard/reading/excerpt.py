"""Text cut and joined from a file, which knows where each character came from."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator

from sqlguard.model.names import TableName
from sqlguard.model.templates import Library

Edit = tuple[int, int, str]


class Excerpt:
    __slots__ = ("_origins", "_starts", "text")

    def __init__(self, text: str, starts: list[int] | None = None, origins: list[int] | None = None) -> None:
        self.text = text
        self._starts = starts or [0]
        self._origins = origins or [0]

    def origin(self, offset: int) -> int:
        """The file offset of a character."""
        piece = bisect_right(self._starts, offset) - 1
        return self._origins[piece] + offset - self._starts[piece]

    def span(self, start: int, end: int) -> tuple[int, int]:
        """The file range of a stretch. Pieces of dynamic SQL need not be in file order."""
        starts = self._starts
        piece = bisect_right(starts, start)
        first = self._origins[piece - 1] + start - starts[piece - 1]
        if start < end and (piece == len(starts) or end <= starts[piece]):
            return first, first + end - start
        return first, max(first, self.origin(max(start, end - 1))) + 1

    def slice(self, start: int, end: int) -> Excerpt:
        first, last = bisect_right(self._starts, start), bisect_left(self._starts, end)
        return Excerpt(
            self.text[start:end],
            [0, *[at - start for at in self._starts[first:last]]],
            [self.origin(start), *self._origins[first:last]],
        )

    def pieces(self) -> Iterator[tuple[str, int]]:
        """Each run of text that is whole in the file, with its offset there."""
        for start, end, origin in zip(self._starts, [*self._starts[1:], len(self.text)], self._origins, strict=True):
            yield self.text[start:end], origin

    def in_place(self) -> str:
        """The text with each character at its offset in the file, and spaces between. It must be in file order."""
        parts, reached = [], 0
        for text, origin in self.pieces():
            parts.append(text.rjust(origin + len(text) - reached))
            reached = origin + len(text)
        return "".join(parts)

    def stand_in(self, start: int, end: int, text: str) -> Excerpt:
        """New text that takes the place of a stretch, and starts and ends where that did."""
        first, last = self.span(start, end)
        origins = [first] * (len(text) - 1) + [last - 1 if len(text) > 1 else first]
        return Excerpt(text, list(range(len(text))), origins)

    def edit(self, edits: Iterable[Edit]) -> Excerpt:
        """Apply replacements, given in order."""
        pieces, done = [], 0
        for start, end, text in edits:
            pieces += [self.slice(done, start), self.stand_in(start, end, text)]
            done = end
        return concatenate([*pieces, self.slice(done, len(self.text))]) if pieces else self


def concatenate(pieces: Iterable[Excerpt]) -> Excerpt:
    texts: list[str] = []
    starts: list[int] = []
    origins: list[int] = []
    length = 0
    for piece in pieces:
        if piece.text:
            texts.append(piece.text)
            starts += [length + at for at in piece._starts]
            origins += piece._origins
            length += len(piece.text)
    return Excerpt("".join(texts), starts, origins)


def joined[Piece](terms: list[list[tuple[Piece, ...]]]) -> list[tuple[Piece, ...]]:
    """Concatenate, taking each choice of each term at least once without multiplying them out."""
    return [
        tuple(piece for term in terms for piece in term[min(choice, len(term) - 1)])
        for choice in range(max(map(len, terms), default=1))
    ]


# A letter that SQL does not use, so that a hole is read as a name or part of one.
HOLE = "\u01c2"
_MARKER = re.compile(rf"{HOLE}(\d+){HOLE}")


def markers_in(text: str) -> list[str]:
    return [found[0] for found in _MARKER.finditer(text)]


class Holes:
    """Stand-in names for text that is unknown until run time."""

    def __init__(self, values: dict[str, str] | None = None, library: Library | None = None) -> None:
        # What is known after all, by the placeholder's name in lower case.
        self.values = values or {}
        self.library = library or Library()
        self._markers: dict[str, str] = {}
        self._labels: dict[str, str] = {}
        self.tables: dict[str, TableName] = {}

    def marker(self, label: str, table: TableName | None = None) -> str:
        marker = self._markers.setdefault(label, f"{HOLE}{len(self._markers)}{HOLE}")
        self._labels[marker] = label
        if table:
            self.tables[marker] = table
        return marker

    def restore(self, text: str) -> str:
        return _MARKER.sub(lambda m: self._labels.get(m[0], m[0]), text) if HOLE in text else text

    def is_blank(self, text: str) -> bool:
        """Whether the text is nothing but holes."""
        return not _MARKER.sub("", text).strip(" \t\n;")
