"""Schema sources: the sets of files that each say what one database holds. DDL that is in none of them is loose."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal

from msgspec import Struct

from sqlguard.model.record import Fact
from sqlguard.model.text import decode

# Compared piece by piece. See `order_of`.
Order = tuple[str, ...]
# In the SQL of a step: the marks around a name, those around a choice by server such as `bytea|blob|blob`, and a piece
# that is not known.
QUOTE, BY_SERVER, UNKNOWN = "\1", "\2", "\3"
# A migration in one of these kinds of file has only SQL to change a schema with.
SQL_ALONE = ("", "go", "java")
# Stands for the language of a migration whose steps are not read.
UNREAD_STEPS = "migration"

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
    # The tool whose own files give the order. Empty where a script's name is its version.
    tool: str = ""
    # The key of the source that its scripts are written against, if that is another.
    schema_key: str = ""

    @property
    def key(self) -> str:
        return f"{self.kind}:{self.root}"


class SqlStep(Fact, frozen=True):
    """A stretch of a migration that is not SQL, and the SQL that it amounts to. That is empty if it cannot be read."""

    start: int
    end: int
    sql: str
    # The SQL is written there, as in a string.
    is_written: bool = False
    # It may not run.
    is_guarded: bool = False


class Member(Fact, frozen=True):
    """A file's place in a source. A migration with no `order` has not been given a version."""

    source: SchemaSource
    order: Order = ()
    undoes: bool = False
    # `history` brought old installations up to date, and new ones never run it. `aside` is kept but not built.
    role: Literal["", "history", "aside"] = ""
    # For a file of another kind than SQL.
    steps: tuple[SqlStep, ...] | None = None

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


Members = list[tuple[str, Member]]


class Checkout(Struct, frozen=True):
    """A project's files. `scripts` are those with SQL, each with the kind of file that it is inside, if any."""

    paths: Sequence[str]
    scripts: Mapping[str, str]
    # Gives None for a file that is missing.
    read: Callable[[str], bytes | None]
    # Calls a reader of some files, unless it has that reader's answer for the same content.
    kept: Callable[[Checkout, list[str], Callable[[Checkout], Members]], Members] = lambda own, _, read: read(own)

    def text(self, path: str) -> str:
        return decode(self.read(path) or b"") or ""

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
