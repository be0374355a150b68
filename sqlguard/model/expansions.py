"""Where a template's rendered text came from.

The facts of a template have offsets into its expanded text: the file, with room made for all that its tags output.
"""

from bisect import bisect_right
from collections.abc import Sequence
from operator import attrgetter

from sqlguard.model.record import Fact

# In the place of an end: the text is the file's own, character for character.
COPIED = -1


class Expansion(Fact, frozen=True):
    """From `at` on, the expanded text is what the tag from `start` to `end` outputs, or is the file's from `start`."""

    at: int
    start: int
    end: int = COPIED
    # Where a macro or an included file has that text.
    path: str = ""
    line: int = 0


def expansion_at(expansions: Sequence[Expansion], offset: int) -> Expansion:
    found = bisect_right(expansions, offset, key=attrgetter("at"))
    return expansions[found - 1] if found else Expansion(0, 0)


def in_file(expansions: Sequence[Expansion], start: int, end: int) -> tuple[int, int]:
    """The range of the file that a range of the expanded text came from."""
    first, last = expansion_at(expansions, start), expansion_at(expansions, max(start, end - 1))
    start = first.start + start - first.at if first.end == COPIED else first.start
    end = last.start + end - last.at if last.end == COPIED else last.end
    return start, end if end >= start else start + 1


def is_one_piece(expansions: Sequence[Expansion], start: int, end: int) -> bool:
    """Whether a range of the expanded text was written as it stands, in the file or on a line of a macro."""
    return expansion_at(expansions, start).at == expansion_at(expansions, end - 1).at
