"""`--format azure`: logging commands that make each finding an issue of an Azure Pipelines run."""

from typing import TextIO

from sqlguard.model.report import Report
from sqlguard.reporters.lines import details
from sqlguard.reporters.plain import printable

# What the agent undoes, in properties and in the message alike.
_ESCAPES = str.maketrans({"%": "%AZP25", ";": "%3B", "]": "%5D", "\r": "%0D", "\n": "%0A"})


def write(report: Report, out: TextIO) -> None:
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
        listed = "".join(f"{name}={str(value).translate(_ESCAPES)};" for name, value in properties.items())
        message = "\n".join([printable(finding.message), *details(finding, report.repository_path)])
        out.write(f"##vso[task.logissue {listed}]{message.translate(_ESCAPES)}\n")
