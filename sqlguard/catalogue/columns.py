"""What is known of the columns of a table or a query."""

from collections.abc import Iterable, Sequence
from copy import copy

from sqlguard.model.expressions import STAR
from sqlguard.model.findings import Doubt


class Columns:
    """`names` are in order. STAR stands for any number that cannot be listed, and "" for one with a made-up name.

    Unless the list `is_whole`, there may be others besides: any, or only those in `others`. Unless it `is_ordered`, no
    position is known. `doubts` are those about the DDL that the list came from.
    """

    __slots__ = ("doubts", "is_exact", "is_whole", "lead", "names", "others", "positions", "trail")

    def __init__(
        self,
        names: Sequence[str],
        is_whole: bool = True,
        is_ordered: bool = True,
        others: Sequence[str] = (),
        doubts: Iterable[Doubt] = (),
    ) -> None:
        self.names, self.is_whole, self.others = names, is_whole, [name.lower() for name in others]
        self.doubts = tuple(dict.fromkeys(doubts))
        # The first of each name, in lower case.
        self.positions = {names[at].lower(): at for at in range(len(names) - 1, -1, -1)}
        is_open = STAR in self.positions
        # No name but these can be right.
        self.is_exact = is_whole and not is_open and "" not in self.positions and bool(names)
        # How many of the first and of the last have a known position.
        self.lead = self.positions.get(STAR, len(names)) if is_ordered else 0
        self.trail = (list(reversed(names)).index(STAR) if is_open else len(names)) if is_ordered else 0

    def has(self, name: str) -> bool | None:
        """For a name in lower case. None if that is not known."""
        if name in self.positions:
            return True
        return False if self.is_exact or (self.others and name not in self.others) else None

    @property
    def is_listed(self) -> bool:
        """Whether every column has its place in `names`."""
        return 0 < self.lead == len(self.names)

    @property
    def width(self) -> int | None:
        """How many there are, if that is known."""
        return len(self.names) if self.is_whole and self.is_listed else None

    def renamed(self, names: Sequence[str]) -> Columns:
        """With other names for the first few."""
        if self.lead < len(names):
            return Columns([*names, STAR])
        is_whole = self.is_exact or len(names) == len(self.names)
        return Columns([*names, *self.names[len(names) :]], is_whole, doubts=self.doubts)

    def doubted(self, doubts: Sequence[Doubt]) -> Columns:
        if not doubts:
            return self
        columns = copy(self)
        columns.doubts = tuple(dict.fromkeys((*self.doubts, *doubts)))
        return columns


UNKNOWN_COLUMNS = Columns((STAR,))
