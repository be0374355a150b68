"""The stretches of a file that gave no facts."""

from sqlguard.model.record import Fact

# Starts the reason of a gap that a server would reject too.
SYNTAX_ERROR = "syntax error: "
# Starts the reason of a gap in text that may not be what runs.
ASSEMBLED = "dynamic SQL that was pieced together from its branches"
# Starts the reason of a gap in an application's string, which may be only part of what runs.
IN_A_STRING = "a string that may be only part of a statement"


class Gap(Fact, frozen=True):
    """A stretch of the file that gave no facts. `serious` when a join or write may be in it."""

    start: int
    end: int
    reason: str
    serious: bool
    # Names the stretch without positions or literals.
    subject: str = ""
    # Where the parser stopped.
    fault: int = -1
    # Of its text, for the baseline.
    digest: str = ""
