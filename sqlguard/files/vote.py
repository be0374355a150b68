"""Let a project's files vote on the dialect of those whose own text leaves it open."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

# One file with clear signs has this many votes. To overturn a wider vote takes a lead of as many.
CLEAR = 3
# Faint signs decide only if one file in this many shows them.
_TURNOUT = 5


class Winner(NamedTuple):
    dialect: str
    # It has fewer votes than one file with clear signs would give it.
    is_faint: bool = False


def folder_of(path: str) -> str:
    return path[: path.rfind("/") + 1]


def folders_above(folder: str) -> Iterator[str]:
    """A folder and those around it, innermost first. Each ends with `/`, but for the root, which is empty."""
    while folder:
        yield folder
        folder = folder_of(folder[:-1])
    yield ""


class Vote:
    """A ballot lists the dialects that a file's signs favour. A dialect listed three times has three votes."""

    def __init__(self, ballots: Mapping[str, str]) -> None:
        self._ballots: dict[str, Counter[str]] = defaultdict(Counter)
        self._winners: dict[str, Winner] = {}
        cast = Counter((folder_of(path), ballot) for path, ballot in ballots.items())
        for (own, ballot), count in cast.items():
            for folder in folders_above(own):
                self._ballots[folder][ballot] += count

    def outcome(self, folder: str) -> Winner:
        """The dialect of the nearest folder that has a clear majority. Empty if there is none."""
        if folder not in self._winners:
            outer = self.outcome(folder_of(folder[:-1])) if folder else Winner("")
            own = self._majority(folder, outer.dialect)
            is_new = own.dialect and (own.dialect != outer.dialect or outer.is_faint)
            self._winners[folder] = own if is_new else outer
        return self._winners[folder]

    def _majority(self, folder: str, outer: str) -> Winner:
        ballots = self._ballots[folder]
        votes: Counter[str] = Counter()
        total, clear = 0, set[str]()
        for ballot, count in ballots.items():
            names = ballot.split()
            weight = names.count(names[0]) if names else 0
            total += count * weight
            votes.update(dict.fromkeys(names, count * weight))
            if weight == CLEAR:
                clear.update(names)
        (first, most), (_, next_most) = [*votes.most_common(2), ("", 0), ("", 0)][:2]
        has_lead = most - next_most >= (CLEAR if outer else 1) and 3 * most >= 2 * total
        has_won = has_lead and (first in clear or _TURNOUT * most >= ballots.total())
        return Winner(first, most < CLEAR) if has_won else Winner("")
