"""The stretches of a file that gave no facts."""

from enum import StrEnum, auto
from typing import NamedTuple

from msgspec.structs import replace

from sqlguard.model.names import TableName
from sqlguard.model.record import Fact

ASSEMBLED = "dynamic SQL that was pieced together from its branches"
IN_A_STRING = "a string that may be only part of a statement"


class GapKind(StrEnum):
    # Any server of the dialect rejects it.
    SYNTAX = auto()
    OPEN_QUOTE = auto()
    # It is wrong whatever the dialect.
    MERGE_CONFLICT = auto()
    INVALID_FILE = auto()
    # The rest may be valid, and are limits of sqlguard's.
    UNPARSED = auto()
    # A keyword or a name that no statement accounts for. The gap covers only that word.
    LOST_WORD = auto()
    OVER_LIMIT = auto()
    UNREADABLE_FILE = auto()
    UNKNOWN_ENCODING = auto()
    HOST_CODE = auto()
    FOREIGN_TAG = auto()
    UNRENDERED = auto()
    MISSING_MACRO = auto()
    MISSING_FILE = auto()
    # Dynamic SQL whose text is unknown, and that which is pieced together from branches that may never meet.
    DYNAMIC = auto()
    ASSEMBLED = auto()
    # An application's string, which may be only part of what runs.
    PARTIAL_STRING = auto()

    @property
    def is_syntax_error(self) -> bool:
        return self in (GapKind.SYNTAX, GapKind.OPEN_QUOTE)

    @property
    def is_fault(self) -> bool:
        """Whether the text is at fault, and not sqlguard."""
        return self.is_syntax_error or self in (GapKind.MERGE_CONFLICT, GapKind.INVALID_FILE)

    @property
    def is_dynamic(self) -> bool:
        return self in (GapKind.DYNAMIC, GapKind.ASSEMBLED)


class Cause(NamedTuple):
    """Why a part of a template has no known text."""

    kind: GapKind
    reason: str


class Contents(Fact, frozen=True):
    """What the words of a gap show of what it may hide."""

    # Every dotted name, in lower case, and those that stand where a table does.
    names: tuple[str, ...] = ()
    tables: tuple[TableName, ...] = ()
    has_unknown_table: bool = False
    has_write: bool = False
    has_join: bool = False
    has_full_join: bool = False


# Of text that is not known at all.
ANYTHING = Contents(has_unknown_table=True, has_write=True)


class Gap(Fact, frozen=True):
    """A stretch of the file that gave no facts. `serious` when a join or write may be in it."""

    start: int
    end: int
    reason: str
    serious: bool
    kind: GapKind = GapKind.UNPARSED
    # Names the stretch without positions or literals.
    subject: str = ""
    # Where the parser stopped.
    fault: int = -1
    # Of its text, for the baseline.
    digest: str = ""
    contents: Contents = ANYTHING
    # For a syntax error: a dialect that the file may be in, and that is not known to reject it.
    allowed_by: str = ""
    # A blank line stands in the place of a script's semicolon.
    runs_on: bool = False

    def in_assembled_text(self) -> Gap:
        """Return this gap as one in pieces of dynamic SQL, where another piece may mend it."""
        reason = f"{ASSEMBLED}: {self.reason.removeprefix(f'{ASSEMBLED}: ')}"
        return replace(self, reason=reason, kind=GapKind.ASSEMBLED)

    def in_partial_string(self) -> Gap:
        """Return this gap as one in a string that its program may add to."""
        reason = f"{IN_A_STRING}: {self.reason.removeprefix(f'{ASSEMBLED}: ')}"
        return replace(self, reason=reason, serious=False, kind=GapKind.PARTIAL_STRING)
