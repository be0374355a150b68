"""Findings and gaps as plain lines."""

from collections.abc import Callable, Iterable

from sqlguard.model.findings import Finding
from sqlguard.reporters.plain import log_line, plural


def one_line(finding: Finding, show_path: Callable[[str], str]) -> str:
    at = finding.location
    return log_line(f"{show_path(at.path)}:{at.line}:{at.column}: {finding.severity}[{finding.rule}] {finding.message}")


def with_evidence(finding: Finding, show_path: Callable[[str], str]) -> str:
    return "; ".join([one_line(finding, show_path), *_evidence(finding, show_path)])


def details(finding: Finding, show_path: Callable[[str], str]) -> list[str]:
    """The evidence, the doubts and the advice, a line each."""
    return [*_evidence(finding, show_path), *map(log_line, finding.remarks)]


def _evidence(finding: Finding, show_path: Callable[[str], str]) -> list[str]:
    return [log_line(f"{e.message} at {show_path(e.location.path)}:{e.location.line}") for e in finding.related]


def gap_lines(gaps: Iterable[tuple[str, str]], folds: bool) -> list[str]:
    """From each gap's place and reason. Folded, a reason has one line."""
    groups: dict[object, list[tuple[str, str]]] = {}
    for number, (place, reason) in enumerate(gaps):
        groups.setdefault(reason if folds else number, []).append((place, reason))
    lines = []
    for (place, reason), *others in groups.values():
        subject = f"{place} and {plural(len(others), 'more place')} were" if others else f"{place} was"
        lines.append(f"{subject} not analysed: {reason}")
    return lines
