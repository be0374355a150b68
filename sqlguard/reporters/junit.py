"""`--format junit`: a test case for each finding, and a passing one for each clean file."""

from collections import Counter
from typing import TextIO
from xml.etree import ElementTree

from sqlguard.model.report import Report
from sqlguard.reporters.lines import details, one_line
from sqlguard.reporters.plain import printable


def write(report: Report, out: TextIO) -> None:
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
