"""A change as Markdown, for a pull request's comment or a job's summary."""

import re
from collections.abc import Callable, Sequence
from typing import Any, TextIO

from sqlguard.questions.changes import Diff, Difference, FindingRow, LooseningRow
from sqlguard.questions.impact import Impact
from sqlguard.questions.usage import GapRow
from sqlguard.reporters.plain import plural, printable

# Six sections of this size fit in a GitHub comment, which holds 65,536 characters.
_SECTION_CHARACTERS = 10_000
_TEXT_CHARACTERS = 400
_DOWNSTREAM_LISTED = 25


def write(diff: Diff, out: TextIO, show_path: Callable[[str], str]) -> None:
    def place(row: Any) -> str:
        return _code(f"{show_path(row.script_name)}:{row.line}")

    sections: list[tuple[str, Sequence[Any], Callable[[Any], str]]] = [
        ("Policy loosened", diff.loosenings, _loosening),
        ("New findings", diff.new_findings, _finding),
        ("Fixed findings", diff.fixed_findings, _finding),
        ("Changes", diff.changes, _change),
        ("Downstream", diff.downstream, _downstream),
        ("Not analysed, so not compared", diff.gaps, _gap),
    ]
    out.write(f"## sqlguard: what has changed since {_code(diff.base[:10])}\n\n")
    if not diff.edited and not any(rows for _, rows, _ in sections):
        out.write("No change to the SQL, its findings or the policy.\n")
        return
    out.write(f"{plural(len(diff.edited), 'script')} edited.{'' if diff.loosenings else ' The policy is no looser.'}\n")
    for title, rows, describe in (each for each in sections if each[1]):
        out.write(f"\n### {title} ({len(rows):,})\n\n")
        room, shown = _SECTION_CHARACTERS, 0
        for row in rows[:_DOWNSTREAM_LISTED] if rows is diff.downstream else rows:
            line = f"- {describe(row)} at {place(row)}\n"
            if (room := room - len(line)) < 0:
                break
            out.write(line)
            shown += 1
        if shown < len(rows):
            out.write(f"- and {len(rows) - shown:,} more, which `--format json` lists\n")


def _code(text: str) -> str:
    """In a code span, no name is markup, a link or a mention."""
    text = printable(text if len(text) <= _TEXT_CHARACTERS else text[:_TEXT_CHARACTERS] + "...")
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if len(fence) > 1 or not text else f"`{text}`"


def _loosening(row: LooseningRow) -> str:
    return f"{_code(row.message)}, {f'because {_code(row.reason)}' if row.reason else 'with no reason'},"


def _finding(row: FindingRow) -> str:
    return f"{row.severity} {_code(row.rule)}: {_code(row.message)}"


def _change(row: Difference) -> str:
    return f"**{row.change}** {row.kind} {_code(row.name)}" + (f" ({_code(row.detail)})" if row.detail else "")


def _downstream(row: Impact) -> str:
    used = ".".join(filter(None, (row.table, row.column_name)))
    who = "" if row.name == row.script_name else f"{_code(row.name)} "
    return f"{plural(row.depth, 'step')} on, {who}" + (f"uses {_code(used)}" if used else "follows")


def _gap(row: GapRow) -> str:
    return _code(row.reason)
