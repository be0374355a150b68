"""`--format gitlab`: a Code Quality report."""

from typing import TextIO

from sqlguard.model.report import Report
from sqlguard.reporters.plain import write_json

_SEVERITIES = {"error": "major", "warning": "minor", "note": "info"}


def write(report: Report, out: TextIO) -> None:
    issues = [
        {
            "description": finding.message,
            "check_name": finding.rule,
            "fingerprint": finding.fingerprint,
            "severity": _SEVERITIES[finding.severity or "error"],
            "location": {
                "path": report.repository_path(finding.location.path),
                "lines": {"begin": finding.location.line},
            },
        }
        for finding in report.findings
    ]
    write_json(issues, out)
