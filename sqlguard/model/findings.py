"""Places in files, and what rules say about them."""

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
    """A piece of evidence for a finding."""

    location: Location
    message: str


class Replacement(Struct, frozen=True, array_like=True, gc=False):
    """Text that would likely put a finding right, and the range that it takes the place of."""

    location: Location
    text: str


class Finding(Struct, frozen=True, array_like=True):
    """What a rule yields.

    `subject` names the tables and keys concerned. It identifies the finding in a baseline, so it
    must hold no alias, position or literal. `severity` is for findings that are less certain than
    the rule's others. The engine fills in `rule` and `fingerprint`.

    A baselined finding is new again once it is more severe, has one of `details` that it did not have, or lists
    a path in `files` more often. Those are the other scripts that take part in it.

    A terminal draws the findings of one rule that have the same `cause` as one, with a list of their places.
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
