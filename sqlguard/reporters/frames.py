"""Draw each finding under its line of source."""

from functools import cache, lru_cache
from pathlib import Path
from typing import TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style

from sqlguard.model.findings import Finding
from sqlguard.model.report import Report
from sqlguard.model.text import decode
from sqlguard.reporters.lines import details
from sqlguard.reporters.plain import printable, without_url_passwords

_STYLES = {"error": Style.parse("bold red"), "warning": Style.parse("bold yellow"), "note": Style.parse("bold cyan")}
_GUTTER, _BOLD = Style.parse("bold blue"), Style.parse("bold")


def write_frames(report: Report, out: TextIO) -> None:
    console = Console(file=out)
    clickable = cache(report.clickable_path)
    lines_of = lru_cache(maxsize=1)(_lines)
    for finding, *others in _by_cause(report.findings):
        at = finding.location
        style, margin = _STYLES[finding.severity or "error"], " " * len(str(at.line))
        rows = [
            [Segment(f"{finding.severity}[{finding.rule}]", style), Segment(f": {printable(finding.message)}", _BOLD)],
            [Segment(f"{margin}--> ", _GUTTER), Segment(printable(f"{clickable(at.path)}:{at.line}:{at.column}"))],
        ]
        lines = lines_of(report.root / at.path, report.encodings.get(at.path, ""))
        line = lines[at.line - 1] if at.line <= len(lines) else ""
        if line.strip() and line == without_url_passwords(line):
            before, marked, after = _excerpt(line, finding, max(console.width - len(margin) - 4, 30))
            underline = " " * cell_len(before) + "^" * max(cell_len(marked), 1)
            rows += [
                [Segment(f"{margin} |", _GUTTER)],
                [Segment(f"{at.line} | ", _GUTTER), Segment(printable(before + marked + after))],
                [Segment(f"{margin} | ", _GUTTER), Segment(underline, style)],
            ]
        places = (f"also at {clickable(f.location.path)}:{f.location.line}:{f.location.column}" for f in others)
        notes = [*map(printable, places), *details(finding, clickable)]
        rows += [[Segment(f"{margin} = ", _GUTTER), Segment(note)] for note in notes]
        console.print(Segments(part for row in (*rows, []) for part in (*row, Segment.line())), crop=False)


def _by_cause(findings: list[Finding]) -> list[list[Finding]]:
    groups: dict[object, list[Finding]] = {}
    for number, finding in enumerate(findings):
        key = (finding.rule, finding.severity, finding.cause, finding.related) if finding.cause else number
        groups.setdefault(key, []).append(finding)
    return list(groups.values())


def _lines(file: Path, encoding: str) -> list[str]:
    try:
        return (decode(file.read_bytes(), encoding) or "").split("\n")
    except OSError:
        return []


def _excerpt(line: str, finding: Finding, width: int) -> tuple[str, str, str]:
    """The line before, at and after the finding, cut to fit."""
    at = finding.location
    end = at.end_column - 1 if at.end_line == at.line else len(line.rstrip())
    pieces = line[: at.column - 1].lstrip(), line[at.column - 1 : end], line[end:].rstrip()
    before, marked, after = (printable(piece.replace("\t", " ")) for piece in pieces)
    if len(before) + len(marked) > width and len(before) > 20:
        before = "…" + before[-19:]
    room = width - len(before)
    if len(marked) + len(after) > room:
        marked = marked[: room - 1]
        after = after[: room - 1 - len(marked)] + "…"
    return before, marked, after
