"""Which rules' findings matter most. The terminal and the page rank them alike."""

from collections import Counter
from typing import NamedTuple

from sqlguard.model.findings import SEVERITIES, Finding
from sqlguard.model.report import Report
from sqlguard.reporters.plain import plural


class Tally(NamedTuple):
    """One rule's findings. `worst` are those of the highest severity among them."""

    rule: str
    is_policy: bool
    findings: list[Finding]
    worst: list[Finding]


def ranked(report: Report) -> list[Tally]:
    """Faults before policy, and then by the number of errors, of warnings and of notes."""
    by_rule: dict[str, list[Finding]] = {}
    for finding in report.findings:
        by_rule.setdefault(finding.rule, []).append(finding)
    policies, ranks = report.policies, []
    for rule, findings in by_rule.items():
        levels = [[each for each in findings if each.severity == severity] for severity in SEVERITIES]
        tally = Tally(rule, rule in policies, findings, next(filter(None, levels)))
        ranks.append(((tally.is_policy, *(-len(level) for level in levels), rule), tally))
    return [tally for _, tally in sorted(ranks)]


def starting_point(tallies: list[Tally]) -> Tally:
    """A fault that has only notes is not worth more than a broken policy."""
    return next((tally for tally in tallies if tally.worst[0].severity != "note"), tallies[0])


def by_severity(findings: list[Finding]) -> str:
    counts = Counter(finding.severity for finding in findings)
    return ", ".join(plural(counts[severity], severity) for severity in SEVERITIES if counts[severity])
