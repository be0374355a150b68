"""Schema sources: the sets of files that each say what one database holds. DDL that is in none of them is loose."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal

from msgspec import Struct

from sqlguard.model.record import Fact

# Compared piece by piece. See `order_of`.
Order = tuple[str, ...]

_COPY = re.compile(
    r"(?i)(?:^|/)(?:_?vendor(?:ed|s)?|(?:third|3rd)[_-]?party|dist)/|(?:[.-]min\.m?js|\.bundle\.js|\.d\.ts)\Z"
)
_TESTS = re.compile(r"(?:^|/)(?:(?:[^/]*[._-])?tests?|__tests__|test_?data|fixtures)/", re.I)


class SchemaSource(Fact, frozen=True):
    """`migrations` run once each, in order. A `project` declares every object, and `models` each build a table.

    With authority, its DDL is complete and current, so what it lacks does not exist.
    """

    kind: Literal["migrations", "project", "models", "ddl"]
    root: str
    has_authority: bool = True
    database: str = ""
    dialect: str = ""
    # The last of its steps that cannot be read, and its place among the others.
    unread: str = ""
    unread_order: Order = ()
    # A package that brings more objects into its database.
    imports: str = ""

    @property
    def key(self) -> str:
        return f"{self.kind}:{self.root}"


class Member(Fact, frozen=True):
    """A file's place in a source. A migration with no `order` has not been given a version."""

    source: SchemaSource
    order: Order = ()
    undoes: bool = False
    # `history` brought old installations up to date, and new ones never run it. `aside` is kept but not built.
    role: Literal["", "history", "aside"] = ""

    @property
    def is_step(self) -> bool:
        """Whether it is applied in a known order."""
        return bool(self.order) and not self.undoes

    def runs_after(self, other: Member | None) -> bool | None:
        """None unless version numbers in one series tell."""
        if not other or not (self.order and other.order and self.source.key == other.source.key):
            return None
        for mine, theirs in zip(self.order, other.order, strict=False):
            if mine != theirs:
                return mine > theirs if _is_number(mine) or _is_number(theirs) else None
        return len(self.order) > len(other.order)


class Checkout(Struct, frozen=True):
    """A project's files. `scripts` are those with SQL, each with the kind of file that it is inside, if any."""

    paths: Sequence[str]
    scripts: Mapping[str, str]
    # Gives None for a file that is missing.
    read: Callable[[str], bytes | None]

    def named(self, *endings: str) -> list[str]:
        return sorted(path for path in self.paths if path.endswith(endings))


class Layout(Struct, frozen=True):
    """How one tool keeps its schema. `members` gives the path and the place of each script that the tool would run."""

    name: str
    members: Callable[[Checkout], Iterable[tuple[str, Member]]]


def order_of(version: str) -> Order:
    """Numbers sort by their value, and after words."""
    pieces = re.findall(r"\d+|[^\W\d_]+", version.lower())
    return tuple(
        f"#{len(each.lstrip('0')):04}{each.lstrip('0')}" if each.isdecimal() else f" {each}" for each in pieces
    )


def undoing(source: SchemaSource, version: Order) -> Member:
    """Return the place of the script that takes a version back, which is just after that version's own."""
    return Member(source, (*version, "!"), undoes=True)


def _is_number(piece: str) -> bool:
    return piece.startswith("#")


def is_in_tests(path: str) -> bool:
    return bool(_TESTS.search(path))


def is_copy(path: str) -> bool:
    """Whether a file is another project's, or was built from other files."""
    return bool(_COPY.search(path))
