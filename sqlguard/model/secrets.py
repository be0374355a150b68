"""Words that stand as names in SQL, and may really be data."""

from typing import Literal, NamedTuple

from sqlguard.model.findings import WITHHELD
from sqlguard.model.record import Fact


class PossibleSecret(Fact, frozen=True):
    """A word, in lower case, that a file has only in a pasted constant or in quotes that may be meant for a string.

    It stands where a `value` usually does, where a `column` does, or is some other `constant` of a program.
    """

    word: str
    place: Literal["column", "constant", "value"]
    stand_in: str = WITHHELD


class Constant(NamedTuple):
    """A range of a program's file whose text is pasted into SQL and is no SQL itself, and what to call it."""

    start: int
    end: int
    stand_in: str
