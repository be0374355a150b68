"""Places in files, and what rules say about them."""

import json
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")
# In a subject, stands for words that may have come from a literal.
WITHHELD = "(?)"


class Location(Struct, frozen=True, order=True, array_like=True, gc=False):
    """A range in a file. The path is relative to the project root; the end column is exclusive."""

    path: str
    line: int
    column: int
    end_line: int
    end_column: int

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


class Related(Struct, frozen=True, array_like=True, gc=False):
    """Another place that bears on a finding."""

    location: Location
    message: str


class Replacement(Struct, frozen=True, array_like=True, gc=False):
    """Text that would likely put a finding right, and the range that it takes the place of."""

    location: Location
    text: str


class Approval(Struct, frozen=True, array_like=True, gc=False):
    """What approves a finding in the config: an option of its rule, and an item for that option's list, as TOML."""

    option: str
    item: str

    @classmethod
    def of(cls, option: str, **entry: list[str]) -> Approval:
        """An item that is a table, such as `{ between = ["a", "b"] }`."""
        return cls(option, "{ " + ", ".join(f"{key} = {_toml(value)}" for key, value in entry.items()) + " }")

    @classmethod
    def of_path(cls, option: str, path: str) -> Approval:
        """An item that matches one file. A name with no slash would match in every folder."""
        return cls(option, _toml(path if "/" in path else f"/{path}"))


def _toml(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False)


class Doubt(Struct, frozen=True, array_like=True, gc=False):
    """A piece of a finding's evidence that falls short of proof, and what would settle it.

    The pieces are that the `statement` was read rightly, that it `runs`, that its `names` mean what they were taken to,
    that the `schema` is complete, and that no intent explains the `fault`.
    """

    piece: Literal["statement", "runs", "names", "schema", "fault"]
    what: str
    settled_by: str = ""
    at_most: Literal["warning", "note"] = "warning"
    # The files of loose DDL that it is about. It ends when they are trusted, or when an edit to them made the finding.
    ddl: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.what} ({self.settled_by})" if self.settled_by else self.what


def first_few(names: Sequence[str], most: int) -> str:
    """A list for a message. If it is cut, it says by how much."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


class Finding(Struct, frozen=True, array_like=True):
    """What a rule yields.

    `subject` names the tables and keys concerned. It identifies the finding in a baseline, so it
    must hold no alias, position or literal. The engine fills in `rule` and `fingerprint`,
    and gives it the `severity` of its weakest evidence: the rule's own, unless it has `doubts`.

    A baselined finding is new again once it is more severe, has one of `details` that it did not have, or lists
    a path in `files` more often. Those are the other scripts that take part in it.

    A terminal draws a fault's findings as one, with a list of their places, if they have the same `cause` and
    evidence, or the same `topic`. A policy's many findings fold to a line for each `topic`, such as a table, or else
    for each `approval`. By default, what approves a policy's finding is its file in the rule's `exclude`.
    """

    location: Location
    message: str
    subject: str
    help: str = ""
    severity: Severity | None = None
    related: tuple[Related, ...] = ()
    rule: str = ""
    fingerprint: str = ""
    details: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    replacement: Replacement | None = None
    cause: str = ""
    topic: str = ""
    approval: Approval | None = None
    # Where its statement starts, if it stands further in. An ignore comment on that line covers it too.
    statement_line: int = 0
    doubts: tuple[Doubt, ...] = ()

    @property
    def remarks(self) -> list[str]:
        """What is in doubt, and the advice."""
        return [*(f"in doubt: {doubt}" for doubt in self.doubts), *[f"help: {self.help}"] * bool(self.help)]
