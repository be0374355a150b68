"""Findings for people: source frames in a terminal, one line each in a pipe."""

from collections import Counter
from functools import cache
from typing import TextIO

from sqlguard.model.findings import SEVERITIES, Finding
from sqlguard.model.report import Report
from sqlguard.reporters.lines import one_line
from sqlguard.reporters.plain import plural


def write(report: Report, out: TextIO) -> None:
    if out.isatty() and report.findings:
        from sqlguard.reporters.frames import write_frames

        write_frames(report, out)
    else:
        clickable = cache(report.clickable_path)
        out.writelines(f"{one_line(finding, clickable)}\n" for finding in report.findings)


def summary(report: Report) -> str:
    counts = report.counts
    by_rule: dict[str, list[Finding]] = {}
    for finding in report.findings:
        by_rule.setdefault(finding.rule, []).append(finding)
    width = max(map(len, by_rule), default=0)
    lines = [f"  {rule:{width}}  {_by_severity(by_rule[rule])}" for rule in sorted(by_rule)]
    others = (
        (counts.unanalysed, "unanalysed"),
        (counts.baselined, "baselined"),
        (counts.suppressed, "suppressed"),
        (counts.preexisting, "older than the change"),
    )
    aside = ", ".join(f"{count:,} {label}" for count, label in others if count)
    lines.append(
        f"{_by_severity(report.findings) or 'No findings'} in {plural(counts.files, 'file')}, "
        f"{plural(counts.statements, 'statement')}" + (f" ({aside})" if aside else "")
    )
    if counts.stale:
        lines.append(f"{plural(counts.stale, 'stale baseline entry')}: run `sqlguard baseline --prune`")
    return "\n".join(lines)


def _by_severity(findings: list[Finding]) -> str:
    counts = Counter(finding.severity for finding in findings)
    return ", ".join(plural(counts[severity], severity) for severity in SEVERITIES if counts[severity])
