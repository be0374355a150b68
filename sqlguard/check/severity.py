"""The one place where a finding gets its severity: that of its weakest evidence."""

from msgspec.structs import replace

from sqlguard.config.settings import ActiveRule
from sqlguard.model.findings import SEVERITIES, Finding


def weighed(finding: Finding, active: ActiveRule) -> Finding:
    """A severity that the config sets holds whatever is in doubt."""
    doubts = tuple(dict.fromkeys(finding.doubts))
    limits = [finding.severity or active.rule.severity, *(doubt.at_most for doubt in doubts)]
    return replace(finding, doubts=doubts, severity=active.severity or max(limits, key=SEVERITIES.index))
