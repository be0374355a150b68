"""`--format json`."""

from typing import TextIO

from msgspec.structs import asdict

from sqlguard.model.report import Report
from sqlguard.reporters.plain import write_json


def write(report: Report, out: TextIO) -> None:
    findings = [
        {
            "rule": finding.rule,
            "severity": finding.severity,
            **asdict(finding.location),
            "message": finding.message,
            "help": finding.help,
            "doubts": [
                {"piece": each.piece, "what": each.what, "settled_by": each.settled_by} for each in finding.doubts
            ],
            "fingerprint": finding.fingerprint,
            "related": [
                {"path": each.location.path, "line": each.location.line, "message": each.message}
                for each in finding.related
            ],
            "replacement": (edit := finding.replacement) and {**asdict(edit.location), "text": edit.text},
        }
        for finding in report.findings
    ]
    write_json({"findings": findings, "summary": report.counts}, out)
