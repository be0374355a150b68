"""What a column reference turns out to mean."""

from typing import Literal, NamedTuple


class Bound(NamedTuple):
    """A column of a query's relation."""

    query: int
    relation: int
    column: str


class Unbound(NamedTuple):
    """`candidates` are the relations of the query that may have the column, or that all do."""

    reason: Literal["unknown", "no-alias", "no-column", "ambiguous", "unplaced"]
    candidates: tuple[int, ...] = ()
