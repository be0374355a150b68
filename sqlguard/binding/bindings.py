"""What a name in a statement turns out to mean."""

from typing import Literal, NamedTuple

# A query's index, and that of one of its relations.
Place = tuple[int, int]


class Bound(NamedTuple):
    """A column of a query's relation, or a `field` of one. The relation need not be known to have it."""

    query: int
    relation: int
    column: str
    field: str = ""
    # Relations of the queries around it that may have a bare name, if this one turns out not to.
    candidates: tuple[Place, ...] = ()


class Alias(NamedTuple):
    """An item of a query's own select list, unless one of the `candidates` has such a column."""

    query: int
    name: str
    candidates: tuple[Place, ...] = ()


class Row(NamedTuple):
    """A relation's whole row, as in `row_to_json(c)`."""

    query: int
    relation: int
    candidates: tuple[Place, ...] = ()


class Variable(NamedTuple):
    """A variable or parameter, or a `field` of a record; unless one of the `candidates` has such a column."""

    name: str
    field: str = ""
    candidates: tuple[Place, ...] = ()


class Unbound(NamedTuple):
    """Why a name has no one meaning. `candidates` are the relations that may have it, or that all do.

    - `unknown`: it holds a placeholder, or may be something that the server provides.
    - `unplaced`: several relations may have it, and their columns are not known.
    - `maybe-field`: its qualifier is no alias, but may be a column that has fields.
    - `no-alias`, `no-column`, `ambiguous`: it is wrong.
    """

    reason: Literal["unknown", "unplaced", "maybe-field", "no-alias", "no-column", "ambiguous"]
    candidates: tuple[Place, ...] = ()


Binding = Bound | Alias | Row | Variable | Unbound
