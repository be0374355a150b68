"""Give each rendering's text offsets of its own, in order, within the file's expanded text."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

from sqlguard.model.expansions import COPIED, Expansion
from sqlguard.reading.excerpt import HOLE, Excerpt
from sqlguard.reading.templates.values import Piece

# An offset of the file, and the pieces that go in before it: what a tag outputs, or a loop repeats.
_Room = tuple[int, tuple[Piece, ...]]


class Layout:
    """Text that renderings share has the same offsets in each, so that what is found in it is found once."""

    def __init__(self, text: str, renderings: list[list[Piece]]) -> None:
        self._plans = [list(_planned(pieces)) for pieces in renderings]
        rooms = dict.fromkeys(step for plan in self._plans for step in plan if not isinstance(step, Piece))
        self._rooms: dict[_Room, int] = {}
        self._anchors: list[int] = []
        self._growth = [0]
        expansions: list[Expansion] = []
        parts, done = [], 0
        for room in sorted(rooms, key=lambda room: room[0]):
            anchor, pieces = room
            at = self._rooms[room] = anchor + self._growth[-1]
            if expansions and expansions[-1].at == at:
                expansions.pop()
            for piece in pieces:
                expansions += _expansions(piece, at)
                at += len(piece.text)
            expansions.append(Expansion(at, anchor))
            parts += [text[done:anchor], *(piece.text for piece in pieces)]
            done = anchor
            self._anchors.append(anchor)
            self._growth.append(at - anchor)
        self.text = "".join([*parts, text[done:]])
        self.expansions = tuple(expansions)

    def offset(self, in_file: int) -> int:
        return in_file + self._growth[bisect_right(self._anchors, in_file)]

    def span(self, start: int, end: int) -> tuple[int, int]:
        return self.offset(start), self.offset(max(start, end - 1)) + 1

    def excerpt(self, number: int) -> Excerpt:
        parts = [part for step in self._plans[number] for part in self._placed(step)]
        starts = list(accumulate((len(text) for text, _ in parts[:-1]), initial=0))
        return Excerpt("".join([text for text, _ in parts]), starts, [origin for _, origin in parts])

    def _placed(self, step: Piece | _Room) -> Iterator[tuple[str, int]]:
        if not isinstance(step, Piece):
            yield "".join([piece.text for piece in step[1]]), self._rooms[step]
            return
        # Another rendering's room may lie inside it.
        start, end = step.start, step.start + len(step.text)
        inside = self._anchors[bisect_right(self._anchors, start) : bisect_right(self._anchors, end - 1)]
        for stop in dict.fromkeys([*inside, end]):
            yield step.text[start - step.start : stop - step.start], self.offset(start)
            start = stop


def _planned(pieces: list[Piece]) -> Iterator[Piece | _Room]:
    """The file's own text stays where it is for as long as it comes in order."""
    reached = 0
    room: list[Piece] = []
    for piece in _glued([piece for piece in pieces if piece.text]):
        is_ahead = piece.start > reached or (piece.start == reached and piece.end == COPIED)
        if room and is_ahead:
            yield reached, tuple(room)
            room = []
        if is_ahead and piece.end == COPIED:
            yield piece
            reached = piece.start + len(piece.text)
        else:
            room.append(piece)
            reached = max(reached, piece.start)
    if room:
        yield reached, tuple(room)


def _glued(pieces: list[Piece]) -> Iterator[Piece]:
    """A relation is output between spaces, but `{{ this }}_old` is one name."""
    for piece, following in zip(pieces, [*pieces[1:], Piece("")], strict=False):
        is_prefix = following.text.startswith("_") and piece.text.endswith(f"{HOLE} ") and piece.end != COPIED
        yield piece._replace(text=piece.text[:-1]) if is_prefix else piece


def _expansions(piece: Piece, at: int) -> Iterator[Expansion]:
    """One for each line of a macro."""
    is_blank = not piece.text.partition("\n")[0].strip()
    yield Expansion(at, piece.start, piece.end, *(("", 0) if is_blank else (piece.path, piece.line)))
    if piece.path and "\n" in piece.text:
        for number, line in enumerate(piece.text.split("\n")):
            if number and line.strip():
                yield Expansion(at, piece.start, piece.end, piece.path, piece.line + number)
            at += len(line) + 1
