"""`--format sarif`: SARIF 2.1.0, within what GitHub code scanning accepts."""

import os
import re
from typing import Any, TextIO
from urllib.parse import quote

from sqlguard.model.findings import SEVERITIES, Finding, Location, Replacement
from sqlguard.model.report import Report
from sqlguard.model.rule import Rule
from sqlguard.model.version import __version__
from sqlguard.reporters.plain import write_json

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
# GitHub refuses a run with more results, so a longer report is split into runs.
_RESULTS_PER_RUN = 25_000


def sarif(report: Report, out: TextIO) -> None:
    findings = report.findings
    if len(findings) > _RESULTS_PER_RUN:
        findings = sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity or "error"))
    parts = [findings[at : at + _RESULTS_PER_RUN] for at in range(0, len(findings) or 1, _RESULTS_PER_RUN)]
    runs = [_run(report, part) for part in parts]
    # GitHub wants a category of its own for each run of one tool.
    for number, run in enumerate(runs[1:], 2):
        run["automationDetails"] = {"id": f"sqlguard-part-{number}/"}
    write_json({"$schema": _SCHEMA, "version": "2.1.0", "runs": runs}, out)


def _run(report: Report, findings: list[Finding]) -> dict[str, Any]:
    indexes = {rule.name: index for index, rule in enumerate(report.rules)}
    return {
        "tool": {"driver": {"name": "sqlguard", "version": __version__, "rules": list(map(_rule, report.rules))}},
        "invocations": [{"executionSuccessful": True}],
        "columnKind": "unicodeCodePoints",
        "results": [
            {
                "ruleId": finding.rule,
                "ruleIndex": indexes[finding.rule],
                "level": finding.severity,
                "message": _result_message(finding),
                "locations": [_location(report, finding.location)],
                "relatedLocations": [
                    {"id": number, **_location(report, each.location), "message": _message(each.message)}
                    for number, each in enumerate(finding.related, 1)
                ],
                "partialFingerprints": {"sqlguard/v1": finding.fingerprint},
                **({"fixes": [_fix(report, finding.replacement)]} if finding.replacement else {}),
            }
            for finding in findings
        ],
    }


def _rule(rule: Rule) -> dict[str, Any]:
    return {
        "id": rule.name,
        "shortDescription": {"text": _braces_doubled(rule.summary)[:1024]},
        "fullDescription": {"text": _braces_doubled(rule.description)[:1024]},
        "help": dict.fromkeys(("text", "markdown"), _braces_doubled(rule.documentation)),
        "defaultConfiguration": {"level": rule.severity},
    }


def _braces_doubled(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _message(text: str) -> dict[str, str]:
    """Braces mark arguments, and `[text](target)` is a link."""
    return {"text": _braces_doubled(_unlinked(text) if "](" in text else text)}


def _result_message(finding: Finding) -> dict[str, str]:
    """GitHub shows a related location only if the message links to it by its id."""
    text = ". ".join([finding.message, *(remark[0].upper() + remark[1:] for remark in finding.remarks)])
    if not finding.related:
        return _message(text)
    links = (f"[{_unlinked(each.message)}]({number})" for number, each in enumerate(finding.related, 1))
    return {"text": _braces_doubled(f"{_unlinked(text)}. See: {'; '.join(links)}")}


def _unlinked(text: str) -> str:
    return re.sub(r"[\\\[\]]", r"\\\g<0>", text)


def _fix(report: Report, replacement: Replacement) -> dict[str, Any]:
    place = _location(report, replacement.location)["physicalLocation"]
    edit = {"deletedRegion": place["region"], "insertedContent": {"text": replacement.text}}
    return {
        "description": _message(f"Replace with {replacement.text}"),
        "artifactChanges": [{"artifactLocation": place["artifactLocation"], "replacements": [edit]}],
    }


def _location(report: Report, at: Location) -> dict[str, Any]:
    return {
        "physicalLocation": {
            "artifactLocation": {"uri": quote(os.fsencode(report.repository_path(at.path)))},
            "region": {
                "startLine": at.line,
                "startColumn": at.column,
                "endLine": at.end_line,
                "endColumn": at.end_column,
            },
        }
    }
