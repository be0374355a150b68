"""Findings as plain lines."""

from collections.abc import Callable

from sqlguard.model.findings import Finding
from sqlguard.reporters.plain import log_line


def one_line(finding: Finding, show_path: Callable[[str], str]) -> str:
    at = finding.location
    return log_line(f"{show_path(at.path)}:{at.line}:{at.column}: {finding.severity}[{finding.rule}] {finding.message}")


def with_evidence(finding: Finding, show_path: Callable[[str], str]) -> str:
    doubts = (log_line(f"in doubt: {doubt}") for doubt in finding.doubts)
    return "; ".join([one_line(finding, show_path), *_evidence(finding, show_path), *doubts])


def details(finding: Finding, show_path: Callable[[str], str]) -> list[str]:
    """The evidence, the doubts and the advice, a line each."""
    return [*_evidence(finding, show_path), *map(log_line, finding.remarks)]


def _evidence(finding: Finding, show_path: Callable[[str], str]) -> list[str]:
    return [log_line(f"{e.message} at {show_path(e.location.path)}:{e.location.line}") for e in finding.related]
