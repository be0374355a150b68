"""The check that nothing is lost: each JOIN or write keyword gave a fact, or lies in a reported gap."""

from bisect import bisect_left, bisect_right

from msgspec.structs import replace

from sqlguard.mining.clauses import is_join, join_start
from sqlguard.mining.statements import Mined
from sqlguard.mining.targets import target_index
from sqlguard.model.dialects import word_set
from sqlguard.model.facts import Gap
from sqlguard.reading.masking import OPEN_QUOTE
from sqlguard.reading.starters import CHANGES, starts_statement
from sqlguard.reading.tokens import Tokens

_JOINS = word_set("JOIN APPLY STRAIGHT_JOIN")
_KEYWORDS = _JOINS | CHANGES | word_set("TRUNCATE DROP ALTER")


class Ledger:
    """Counts keywords straight from the tokens, so that it does not share the carver's mistakes."""

    def __init__(self) -> None:
        # By the offset at which its fact should start: where a keyword ends, and what it is about.
        self._keywords: dict[int, tuple[int, str]] = {}

    def expect(self, tokens: Tokens) -> None:
        words = tokens.words
        for index in [i for i, word in enumerate(words) if word in _KEYWORDS]:
            if words[index] in _JOINS:
                if not is_join(words, index):
                    continue
                first, name = join_start(words, index), index + 1
            elif _is_write(tokens, index):
                first, name = index, target_index(tokens, index)
            else:
                continue
            start, end = tokens.span(first, index)
            table = tokens.holes.restore(".".join(tokens.dotted(name)[0]))
            self._keywords[start] = end, f"{words[index]} {table}".strip().lower()

    def settle(self, mined: Mined, gaps: list[Gap]) -> tuple[Gap, ...]:
        """The gaps, now that it is known what they hide, and a new one for each keyword outside them."""
        found = {join.start for query in mined.queries for join in query.joins}
        found.update(write.start for write in mined.writes)
        every = sorted(self._keywords)
        lost = {start for start in every if start not in found}
        causes = sorted(gap.start for gap in gaps if gap.reason == OPEN_QUOTE)
        settled: dict[int, Gap] = {}
        for gap in sorted(gaps, key=lambda gap: (gap.start, -gap.end)):
            inside = every[bisect_left(every, gap.start) : bisect_left(every, gap.end)]
            hidden = [start for start in inside if start in lost]
            lost.difference_update(inside)
            subject = ", ".join(sorted({self._keywords[start][1] for start in inside})[:8])
            is_write = any(not self._keywords[start][1].startswith(("join", "apply")) for start in inside)
            serious = gap.serious or bool(hidden) or is_write
            # An open quote spoils the statement that it is in. That is one cause.
            cause = bisect_right(causes, gap.start)
            if cause == len(causes) or causes[cause] > gap.end:
                settled.setdefault(gap.start, replace(gap, serious=serious, subject=subject))
        for start in lost:
            end, subject = self._keywords[start]
            reason = f"this {subject.split()[0].upper()} is not part of a statement that could be read"
            settled.setdefault(start, Gap(start, end, reason, True, subject))
        return tuple(gap for _, gap in sorted(settled.items()))


def _is_write(tokens: Tokens, index: int) -> bool:
    words = tokens.words
    word, before, after = words[index], words[index - 1], words[index + 1]
    if word in ("DROP", "ALTER"):
        return after == "TABLE" and words[index + 2] != "FUNCTION"
    if before == "BULK" or not starts_statement(tokens, index) or tokens.words[index + 2] == "=":
        return False
    # These write, but their facts start elsewhere or they write to files.
    name = tokens.skip(target_index(tokens, index), ("LOCAL",))
    return words[name] not in ("ALL", "FIRST", "DIRECTORY") and not (before == "THEN" and after in ("*", "BY"))
