"""Skip the rows of VALUES lists, which are most of the bytes of a dump and none of its relationships."""

import re

from sqlguard.model.dialects import Dialect
from sqlguard.reading.patterns import skippable_rows

_HEAD = (
    r"(?:insert|replace)\s+(?:ignore\s+)?(?:into\s+)?(?:(?>\[[^\]\n]*+\]|[^\s;'(]))+?"
    r"\s*+(?:\([^;'()]*+\)\s*+)?values?\s*+"
)
_HEAD_BEFORE = re.compile(rf"\b{_HEAD}\Z", re.I)
_NEXT_HEAD = re.compile(rf"[\s;]*+(?:go\s++)?({_HEAD})(?=\()", re.I)
_LONGEST_HEAD = 4000


class RowSkipper:
    def __init__(self, text: str, dialect: Dialect, skips_repeats: bool) -> None:
        self._text, self._dialect, self._skips_repeats = text, dialect, skips_repeats
        # For the start of an INSERT, the starts of the skipped ones that differ from it only in their rows.
        self.repeats: dict[int, list[int]] = {}
        # The heads in the current run of INSERTs, and where the run's next one starts.
        self._heads: dict[str, int] = {}
        self._next = -1

    def skip(self, earliest: int, start: int) -> tuple[int, str] | None:
        """For rows at `start`: where reading resumes, and what stands in for them."""
        head = _HEAD_BEFORE.search(self._text, max(earliest, start - _LONGEST_HEAD), start)
        first, end = self._rows(start, bool(head))
        if not first:
            return None
        stand_in = "(0)" if first == end else "(0),(0)"
        if head and self._skips_repeats:
            if head.start() != self._next:
                self._heads = {}
            self._heads[head[0]] = head.start()
            end = self._skip_repeats(end)
        return end, stand_in

    def _skip_repeats(self, end: int) -> int:
        while (head := _NEXT_HEAD.match(self._text, end)) and head[1] in self._heads:
            after = self._rows(head.end(), True)[1]
            # A clause after the rows, such as ON CONFLICT, makes it another kind of write.
            if not after or not (self._text.startswith(";", after) or _NEXT_HEAD.match(self._text, after)):
                break
            self.repeats.setdefault(self._heads[head[1]], []).append(head.start(1))
            end = after
        self._next = head.start(1) if head else -1
        return end

    def _rows(self, start: int, inserted: bool) -> tuple[int, int]:
        """Where the first row ends, and where the last does; zeros if the first cannot be skipped."""
        row, more = skippable_rows(self._dialect, inserted)
        if not (first := row.match(self._text, start)):
            return 0, 0
        end = first.end()
        while run := more.match(self._text, end):
            end = run.end()
        return first.end(), end
