"""Rank the rules' findings, and fold a policy's by what they are about. The terminal and the page do so alike."""

from collections import Counter
from typing import NamedTuple

from sqlguard.model.findings import SEVERITIES, Finding
from sqlguard.model.report import Report
from sqlguard.reporters.plain import plural

_ITEMS_SHOWN = 3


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


class Fold(NamedTuple):
    topic: str
    findings: list[Finding]

    @property
    def config_line(self) -> str:
        """Valid TOML, also when its list is cut."""
        approvals = list(dict.fromkeys(finding.approval for finding in self.findings if finding.approval))
        if not approvals:
            return ""
        items = [each.item for each in approvals] if self.topic else [approvals[0].item]
        cut = f"  # and {len(items) - _ITEMS_SHOWN:,} more" if len(items) > _ITEMS_SHOWN else ""
        return f"{approvals[0].option} = [{', '.join(items[:_ITEMS_SHOWN])}]{cut}"


def folds_of(findings: list[Finding]) -> list[Fold]:
    """The largest first. Letter case does not tell two groups apart."""
    folds: dict[tuple[str, str], Fold] = {}
    for finding in findings:
        option, item = (finding.approval.option, finding.approval.item) if finding.approval else ("", "")
        key = option, (finding.topic or item).lower()
        folds.setdefault(key, Fold(finding.topic, [])).findings.append(finding)
    return sorted(folds.values(), key=lambda fold: -len(fold.findings))
