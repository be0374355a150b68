"""`--format github`: workflow commands that annotate a pull request."""

from typing import TextIO

from sqlguard.model.report import Report
from sqlguard.reporters.lines import details
from sqlguard.reporters.plain import log_line

_LEVELS = {"error": "error", "warning": "warning", "note": "notice"}


def write(report: Report, out: TextIO) -> None:
    for finding in report.findings:
        at = finding.location
        properties = {"file": report.repository_path(at.path), "line": at.line, "endLine": at.end_line}
        # GitHub takes columns only for a range within one line.
        if at.line == at.end_line:
            properties |= {"col": at.column, "endColumn": at.end_column}
        properties["title"] = finding.rule
        listed = ",".join(f"{name}={_property(str(value))}" for name, value in properties.items())
        message = "\n".join([log_line(finding.message), *details(finding, report.repository_path)])
        out.write(f"::{_LEVELS[finding.severity or 'error']} {listed}::{_data(message)}\n")


def _data(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
