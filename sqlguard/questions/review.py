"""All that a reviewer is told of a change."""

from msgspec import Struct

from sqlguard.questions.changes import Difference
from sqlguard.questions.impact import Impact
from sqlguard.questions.relationships import GapRow


class FindingRow(Struct, frozen=True):
    """A finding that is fixed has the place that it had in the earlier commit."""

    script_name: str
    line: int
    rule: str
    severity: str
    message: str


class LooseningRow(Struct, frozen=True):
    """`kind` is the setting, `comment` or `baseline`. `rule` is empty where it bears on all rules."""

    script_name: str
    line: int
    kind: str
    rule: str
    message: str
    reason: str


class Diff(Struct, frozen=True):
    """`base` is the earlier commit. `edited` are the scripts that differ by more than their place or layout."""

    base: str
    edited: tuple[str, ...]
    loosenings: tuple[LooseningRow, ...]
    new_findings: tuple[FindingRow, ...]
    fixed_findings: tuple[FindingRow, ...]
    changes: tuple[Difference, ...]
    downstream: tuple[Impact, ...]
    # In the edited scripts.
    gaps: tuple[GapRow, ...]
