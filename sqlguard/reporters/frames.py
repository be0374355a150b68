"""Draw findings in a terminal: each under its line of source, or a policy's many as a line for each group."""

from functools import cache, lru_cache
from pathlib import Path
from typing import TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style

from sqlguard.model.findings import SEVERITIES, Finding
from sqlguard.model.report import Report
from sqlguard.model.rule import Rule
from sqlguard.model.text import decode
from sqlguard.reporters.lines import details
from sqlguard.reporters.plain import plural, printable, without_url_passwords
from sqlguard.reporters.ranking import Tally, folds_of, ranked

_STYLES = {"error": Style.parse("bold red"), "warning": Style.parse("bold yellow"), "note": Style.parse("bold cyan")}
_GUTTER, _BOLD = Style.parse("bold blue"), Style.parse("bold")
# A policy with more findings than this is folded.
_MOST_FRAMES = 10
# These keep the last screen free for the faults.
_FOLDS_SHOWN = 8
_PLACES_SHOWN = 5

_Rows = list[list[Segment]]


def write_frames(report: Report, out: TextIO) -> None:
    """The end of the output is what stays on the screen, so the worst faults come last, and only policy follows."""
    console = Console(file=out)

    def draw(rows: _Rows) -> None:
        console.print(Segments(part for row in (*rows, []) for part in (*row, Segment.line())), crop=False)

    frames, tallies, policies = _Frames(report, console.width), ranked(report), report.policies
    faults = [finding for finding in report.findings if finding.rule not in policies]
    faults.sort(key=lambda finding: -SEVERITIES.index(finding.severity or "error"))
    for finding, *others in _by_cause(faults) if report.folds else ([each] for each in faults):
        draw(frames.of(finding, others))
    folded = [each for each in tallies if report.folds and each.is_policy and len(each.findings) > _MOST_FRAMES]
    unfolded = policies - {tally.rule for tally in folded}
    for finding in report.findings:
        if finding.rule in unfolded:
            draw(frames.of(finding, []))
    for tally in folded:
        draw(_folded(tally, next(rule for rule in report.rules if rule.name == tally.rule), is_alone=len(tallies) == 1))


def _title(finding: Finding, text: str) -> list[Segment]:
    label = Segment(f"{finding.severity}[{finding.rule}]", _STYLES[finding.severity or "error"])
    return [label, Segment(f": {printable(text)}", _BOLD)]


def _notes(margin: str, notes: list[str]) -> _Rows:
    return [[Segment(f"{margin} = ", _GUTTER), Segment(printable(note))] for note in notes]


class _Frames:
    def __init__(self, report: Report, width: int) -> None:
        self._report, self._width = report, width
        self._clickable, self._lines_of = cache(report.clickable_path), lru_cache(maxsize=1)(_lines)

    def _place(self, finding: Finding) -> str:
        return f"{self._clickable(finding.location.path)}:{finding.location.line}:{finding.location.column}"

    def of(self, finding: Finding, others: list[Finding]) -> _Rows:
        at = finding.location
        margin = " " * len(str(at.line))
        rows = [
            _title(finding, finding.message),
            [Segment(f"{margin}--> ", _GUTTER), Segment(printable(self._place(finding)))],
        ]
        lines = self._lines_of(self._report.root / at.path, self._report.encodings.get(at.path, ""))
        line = lines[at.line - 1] if at.line <= len(lines) else ""
        if line.strip() and line == without_url_passwords(line):
            before, marked, after = _excerpt(line, finding, max(self._width - len(margin) - 4, 30))
            underline = " " * cell_len(before) + "^" * max(cell_len(marked), 1)
            rows += [
                [Segment(f"{margin} |", _GUTTER)],
                [Segment(f"{at.line} | ", _GUTTER), Segment(printable(before + marked + after))],
                [Segment(f"{margin} | ", _GUTTER), Segment(underline, _STYLES[finding.severity or "error"])],
            ]
        places = [f"also at {self._place(other)}" for other in others[:_PLACES_SHOWN]]
        if cut := others[_PLACES_SHOWN:]:
            places.append(f"and at {plural(len(cut), 'more place')}: `--show-all` draws each")
        return rows + _notes(margin, [*details(finding, self._clickable), *places])


def _by_cause(findings: list[Finding]) -> list[list[Finding]]:
    groups: dict[object, list[Finding]] = {}
    for number, finding in enumerate(findings):
        shared = finding.topic or (finding.cause and (finding.cause, finding.related)) or number
        groups.setdefault((finding.rule, finding.severity, shared), []).append(finding)
    return list(groups.values())


def _folded(tally: Tally, rule: Rule, is_alone: bool) -> _Rows:
    folds = folds_of(tally.findings)
    shown = folds if is_alone or len(folds) == _FOLDS_SHOWN + 1 else folds[:_FOLDS_SHOWN]
    counts = [f"{len(fold.findings):,}" for fold in shown]
    margin = " " * len(counts[0])
    width = max(len(fold.topic) for fold in shown)
    rows = [_title(tally.worst[0], f"{len(tally.findings):,} findings of this policy; `--show-all` draws each")]
    for count, fold in zip(counts, shown, strict=True):
        text = f"{fold.topic:{width}}  {fold.config_line}" if width else fold.config_line
        rows.append([Segment(f"{count:>{len(margin)}} | ", _GUTTER), Segment(printable(text))])
    approval = shown[0].findings[0].approval
    is_in_entry = approval is not None and approval.option not in (*rule.defaults, "exclude")
    notes = [
        f"help: to approve a line, add it to {'its entry in ' * is_in_entry}[rules.{tally.rule}] in the config",
        "help: to fail only on new findings, run `sqlguard baseline`",
    ]
    if cut := folds[len(shown) :]:
        hidden = sum(len(fold.findings) for fold in cut)
        notes.insert(0, f"and {hidden:,} more, on {len(cut):,} lines that `--select {tally.rule}` lists")
    return rows + _notes(margin, notes)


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
