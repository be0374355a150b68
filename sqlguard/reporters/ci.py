"""Findings for programs: JSON, and the forms that CI services read. Each function is named after its format."""

from collections import Counter
from typing import TextIO

from msgspec.structs import asdict

from sqlguard.model.report import Report
from sqlguard.reporters.lines import details, one_line
from sqlguard.reporters.plain import log_line, printable, write_json

_GITHUB_LEVELS = {"error": "error", "warning": "warning", "note": "notice"}
_GITLAB_LEVELS = {"error": "major", "warning": "minor", "note": "info"}
# What Azure's agent undoes, in properties and in the message alike.
_AZURE_ESCAPES = str.maketrans({"%": "%AZP25", ";": "%3B", "]": "%5D", "\r": "%0D", "\n": "%0A"})


def json(report: Report, out: TextIO) -> None:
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


def github(report: Report, out: TextIO) -> None:
    """Workflow commands that annotate a pull request."""
    for finding in report.findings:
        at = finding.location
        properties = {"file": report.repository_path(at.path), "line": at.line, "endLine": at.end_line}
        # GitHub takes columns only for a range within one line.
        if at.line == at.end_line:
            properties |= {"col": at.column, "endColumn": at.end_column}
        properties["title"] = finding.rule
        listed = ",".join(f"{name}={_github_property(str(value))}" for name, value in properties.items())
        message = "\n".join([log_line(finding.message), *details(finding, report.repository_path)])
        out.write(f"::{_GITHUB_LEVELS[finding.severity or 'error']} {listed}::{_github_data(message)}\n")


def _github_data(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _github_property(text: str) -> str:
    return _github_data(text).replace(":", "%3A").replace(",", "%2C")


def gitlab(report: Report, out: TextIO) -> None:
    """A Code Quality report."""
    issues = [
        {
            "description": finding.message,
            "check_name": finding.rule,
            "fingerprint": finding.fingerprint,
            "severity": _GITLAB_LEVELS[finding.severity or "error"],
            "location": {
                "path": report.repository_path(finding.location.path),
                "lines": {"begin": finding.location.line},
            },
        }
        for finding in report.findings
    ]
    write_json(issues, out)


def azure(report: Report, out: TextIO) -> None:
    """Logging commands that make each finding an issue of an Azure Pipelines run."""
    for finding in report.findings:
        at = finding.location
        properties = {
            # Azure has no level below a warning.
            "type": "error" if finding.severity == "error" else "warning",
            "sourcepath": printable(report.repository_path(at.path)),
            "linenumber": at.line,
            "columnnumber": at.column,
            "code": printable(finding.rule),
        }
        listed = "".join(f"{name}={str(value).translate(_AZURE_ESCAPES)};" for name, value in properties.items())
        message = "\n".join([printable(finding.message), *details(finding, report.repository_path)])
        out.write(f"##vso[task.logissue {listed}]{message.translate(_AZURE_ESCAPES)}\n")


def junit(report: Report, out: TextIO) -> None:
    """A test case for each finding, and a passing one for each clean file."""
    from xml.etree import ElementTree

    suite = ElementTree.Element("testsuite", name="sqlguard")
    failures = set(map(id, report.failures))
    # GitLab drops cases with equal names.
    names: Counter[str] = Counter()

    def add_case(path: str, detail: str) -> ElementTree.Element:
        file = printable(report.repository_path(path))
        names[name := file + detail] += 1
        name += f" ({names[name]})" if names[name] > 1 else ""
        return ElementTree.SubElement(suite, "testcase", classname="sqlguard", name=name, file=file)

    for finding in report.findings:
        at = finding.location
        case = add_case(at.path, f":{at.line}:{at.column} {finding.rule}")
        if id(finding) in failures:
            outcome = ElementTree.SubElement(case, "failure", message=printable(finding.message), type=finding.rule)
        else:
            outcome = ElementTree.SubElement(case, "system-out")
        outcome.text = "\n".join([one_line(finding, report.repository_path), *details(finding, report.repository_path)])
    for path in sorted(set(report.paths) - {finding.location.path for finding in report.findings}):
        add_case(path, "")
    totals = {"tests": str(len(suite)), "failures": str(len(failures)), "errors": "0"}
    suite.attrib |= totals
    root = ElementTree.Element("testsuites", totals)
    root.append(suite)
    ElementTree.indent(root)
    out.write(f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n')
