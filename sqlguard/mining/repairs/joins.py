"""Pair each JOIN with its ON, and give one to a JOIN that has none. Without it the parser takes exponential time."""

from sqlguard.mining.clauses import CLAUSES, JOIN_HINTS, is_join, join_start
from sqlguard.mining.repairs.edits import Edits
from sqlguard.model.dialects import word_set

_JOINS = word_set("JOIN APPLY STRAIGHT_JOIN")
_NEEDS_NO_ON = word_set("CROSS NATURAL ARRAY POSITIONAL")
_ENDS_FROM = CLAUSES - {"FOR"} | word_set("SELECT SET RETURNING")
JOIN_MARKS = _JOINS | _ENDS_FROM | {"ON", "USING"}


class OpenJoins:
    def __init__(self, edits: Edits) -> None:
        self._edits, self._tokens, self._found = edits, edits.tokens, edits.found
        # For each FROM clause that is open: where its brackets end, and its joins that wait for an ON.
        self._levels: list[tuple[int, list[int]]] = []

    def meet(self, index: int) -> None:
        """Take in one of JOIN_MARKS."""
        self.close_up_to(index)
        word = self._tokens.words[index]
        if word in _JOINS:
            self._join(index)
        elif self._is_open_at(index):
            (self._close if word in _ENDS_FROM else self._condition)(index)

    def close_up_to(self, index: int) -> None:
        while self._levels and (end := self._levels[-1][0]) <= index:
            self._close(end)

    def _is_open_at(self, index: int) -> bool:
        return bool(self._levels) and self._levels[-1][0] == self._edits.level_end(index)

    def _join(self, index: int) -> None:
        words, items = self._tokens.words, self._tokens.items
        if not is_join(words, index):
            if words[index] == "STRAIGHT_JOIN":
                self._edits.replace(index, index + 1)
            return
        if words[index] == "APPLY":
            items[index - 1].comments = [str(index)]
            return
        items[index].comments = [str(index)]
        if join_start(words, index) < index and words[index - 1] in JOIN_HINTS:
            self._edits.replace(index - 1, index)
        if not self._is_open_at(index):
            self._levels.append((self._edits.level_end(index), []))
        self._levels[-1][1].append(index)

    def _condition(self, index: int) -> None:
        end, waiting = self._levels[-1]
        while len(waiting) > 1 and not self._needs_on(waiting[-1]) and self._needs_on(waiting[-2]):
            waiting.pop()
        if not waiting:
            return
        join, previous = waiting.pop(), next(reversed(self._found.conditions), -1)
        self._found.nested_joins += join < previous and self._edits.level_end(previous) == end
        self._found.conditions[join] = index
        # The parser would give this ON to the APPLY.
        if self._tokens.words[self._tokens.find(("JOIN", "APPLY"), join + 1, index)] == "APPLY":
            self._edits.bracket(join + 1, index)

    def _needs_on(self, join: int) -> bool:
        words = self._tokens.words
        return _NEEDS_NO_ON.isdisjoint(words[join_start(words, join) : join]) and words[join + 1] != "UNNEST"

    def _close(self, end: int) -> None:
        words = self._tokens.words
        for join in filter(self._needs_on, self._levels.pop()[1]):
            at = self._tokens.find((*_JOINS, ","), join + 1, end)
            self._edits.insert(join_start(words, at) if at < end and words[at] != "," else at, "ON TRUE", join)
            self._found.lacks_condition = True
