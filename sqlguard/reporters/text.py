"""Findings and manuals for people: drawn in a terminal, and as plain lines in a pipe."""

from collections import Counter
from functools import cache
from typing import TextIO

from sqlguard.model.findings import first_few
from sqlguard.model.report import Report
from sqlguard.model.rule import Rule
from sqlguard.model.sources import UNREAD_STEPS
from sqlguard.reporters.lines import with_evidence
from sqlguard.reporters.plain import plural, printable
from sqlguard.reporters.ranking import Tally, by_severity, ranked, starting_point


def text(report: Report, out: TextIO) -> None:
    if out.isatty() and report.findings:
        from sqlguard.reporters.frames import write_frames

        write_frames(report, out)
    else:
        clickable = cache(report.clickable_path)
        out.writelines(f"{with_evidence(finding, clickable)}\n" for finding in report.findings)


def summary(report: Report) -> str:
    counts, tallies = report.counts, ranked(report)
    lines = _rule_lines(tallies)
    if len(tallies) > 1:
        start = starting_point(tallies)
        at = start.worst[0].location
        place = printable(f"{report.clickable_path(at.path)}:{at.line}:{at.column}")
        worst = by_severity(start.worst).removeprefix("1 ")
        lines.append(f"Start with the {worst} of {start.rule}: add `--select {start.rule}`")
        lines.append(f"  {'first ' * (len(start.worst) > 1)}at {place}")
    others = (
        (counts.unanalysed, "unanalysed"),
        (counts.baselined, "baselined"),
        (counts.suppressed, "suppressed"),
        (counts.preexisting, "older than the change"),
    )
    aside = ", ".join(f"{count:,} {label}" for count, label in others if count)
    lines.append(
        f"{by_severity(report.findings) or 'No findings'} in {plural(counts.files, 'file')}, "
        f"{plural(counts.statements, 'statement')}" + (f" ({aside})" if aside else "")
    )
    lines += _settled_by_trust(report)
    unread = dict(counts.unread)
    if steps := unread.pop(UNREAD_STEPS, 0):
        lines.append(f"Not read: the steps of {plural(steps, 'migration')}, so their schema is open")
    if unread:
        kinds = ", ".join(f"{unread[kind]:,} {kind}" for kind in sorted(unread, key=lambda kind: (-unread[kind], kind)))
        lines.append(f"Not read: {plural(sum(unread.values()), 'file')} in which there seems to be SQL ({kinds})")
    if counts.stale:
        lines.append(f"{plural(counts.stale, 'stale baseline entry')}: run `sqlguard baseline --prune`")
    return "\n".join(lines)


def _settled_by_trust(report: Report) -> list[str]:
    """Say how many warnings lack nothing but a word on their DDL."""
    proving = {rule.name for rule in report.rules if rule.severity == "error"}
    warnings = (each for each in report.findings if each.severity == "warning" and each.rule in proving)
    settled = [each.doubts for each in warnings if each.doubts and all(doubt.ddl for doubt in each.doubts)]
    paths = Counter(doubt.ddl[0] for doubts in settled for doubt in doubts)
    files = printable(first_few([path for path, _ in paths.most_common()], 2))
    count = plural(len(settled), "warning")
    return [f"Loose DDL leaves {count} unproven: if it is current, list {files} in `trusted-ddl`"] * bool(settled)


def _rule_lines(tallies: list[Tally]) -> list[str]:
    width = max((len(tally.rule) for tally in tallies), default=0)
    lines = []
    for heading, is_policy in (("Faults", False), ("Policy", True)):
        own = [tally for tally in tallies if tally.is_policy == is_policy]
        if 0 < len(own) < len(tallies):
            lines.append(heading)
        lines += [f"  {tally.rule:{width}}  {by_severity(tally.findings)}" for tally in own]
    return lines


def write_manual(rule: Rule, out: TextIO) -> None:
    off = "" if rule.on_by_default else f" Off until the config has `[rules.{rule.name}]`."
    markdown = f"# {rule.name}\n\nDefault severity: {rule.severity}.{off}\n\n{rule.documentation}\n"
    if out.isatty():
        from rich.console import Console
        from rich.markdown import Markdown

        Console(file=out).print(Markdown(markdown))
    else:
        out.write(markdown)
