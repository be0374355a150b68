"""Accept today's findings into the baseline, so that `check` reports only new ones."""

import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path

from sqlguard.check import baseline, engine
from sqlguard.check.analysis import Analysis
from sqlguard.check.known import Entries, Entry, entries_of
from sqlguard.commands.common import add_project_arguments, add_rule_arguments, notify, request_from
from sqlguard.errors import UsageError
from sqlguard.model.report import relative_path
from sqlguard.reporters.plain import log_line, plural
from sqlguard.reporters.progress import progress_bar
from sqlguard.workspace import open_workspaces

_LISTED = 20


def add_arguments(parser: ArgumentParser) -> None:
    add_project_arguments(parser)
    add_rule_arguments(parser)
    parser.add_argument("--prune", action="store_true", help="only remove entries that match nothing")
    parser.add_argument("--reason", default="", metavar="TEXT", help="record this beside each entry that is added")


def run(arguments: Namespace) -> int:
    if arguments.prune and arguments.reason:
        raise UsageError("--reason is for the entries that are added, and --prune adds none")
    workspaces = open_workspaces(request_from(arguments))
    stored = [baseline.read(workspace.baseline_file) for workspace in workspaces]
    with progress_bar() as progress:
        analyses = engine.analyse(workspaces, progress)
    for analysis, records in zip(analyses, stored, strict=True):
        file, entries = analysis.workspace.baseline_file, baseline.counted(records)
        if not analysis.paths and not entries:
            continue
        before = analysis.followed(entries)
        new, known, spare = analysis.matched(before)
        added = entries_of([] if arguments.prune else new)
        removed = Counter({entry: count for entry, count in spare.items() if analysis.has_judged(entry)})
        # A known finding is written as it is today, so that what has been mended cannot come back.
        after = entries_of(known) + added + (spare - removed)
        if file.exists() or not arguments.prune:
            reasons = _kept_reasons(analysis, records, after - added)
            for entry in added if arguments.reason else ():
                reasons[entry] = "; ".join(dict.fromkeys(filter(None, (reasons.get(entry), arguments.reason))))
            baseline.write(file, after, reasons)
        _list("+", added)
        _list("-", removed)
        notify([*analysis.workspace.notices, *analysis.linted.notices])
        totals = f"added {added.total():,}, removed {removed.total():,}; it holds {plural(after.total(), 'finding')}"
        print(log_line(f"{relative_path(file, Path.cwd())}: {totals}"))
        if unread := sum(count for key, count in added.items() if key.rule == "unanalysed-sql"):
            print(f"notice: {unread:,} of those added are SQL that no rule has checked", file=sys.stderr)
    return 0


def _kept_reasons(analysis: Analysis, records: baseline.Records, kept: Entries) -> dict[Entry, str]:
    """An entry keeps its reason when its file moves, and when it narrows."""
    if not any(record.reason for record in records.values()):
        return {}
    moves = analysis.moves(baseline.counted(records))
    own = {entry._replace(path=moves.get(entry.path, entry.path)): each.reason for entry, each in records.items()}
    alike = {entry[:3]: reason for entry, reason in own.items() if entry not in kept}
    return {entry: own.get(entry, alike.get(entry[:3], "")) for entry in kept}


def _list(sign: str, entries: Entries) -> None:
    """Each entry, or for a long list the count by rule."""
    if len(entries) <= _LISTED:
        lines = [
            f"{key.path}: {key.rule}: {key.subject}"
            + f" ({', '.join(key.details)})" * bool(key.details)
            + f" (x{count})" * (count > 1)
            for key, count in sorted(entries.items())
        ]
    else:
        by_rule = Counter(key.rule for key in entries.elements())
        lines = [f"{count:,} {rule}" for rule, count in sorted(by_rule.items())]
    for line in lines:
        print(log_line(f"{sign} {line}"))
