"""A finding as plain lines."""

from collections.abc import Callable

from sqlguard.model.findings import Finding
from sqlguard.reporters.plain import log_line


def one_line(finding: Finding, show_path: Callable[[str], str]) -> str:
    at = finding.location
    return log_line(f"{show_path(at.path)}:{at.line}:{at.column}: {finding.severity}[{finding.rule}] {finding.message}")


def details(finding: Finding, show_path: Callable[[str], str]) -> list[str]:
    """The evidence and the advice, a line each."""
    lines = [f"{each.message} at {show_path(each.location.path)}:{each.location.line}" for each in finding.related]
    return [log_line(line) for line in (*lines, *([f"help: {finding.help}"] if finding.help else []))]
