"""Accept today's findings into the baseline, so that `check` reports only new ones."""

import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path

from sqlguard.check import baseline, engine
from sqlguard.check.known import Entries, entries_of
from sqlguard.commands.common import add_project_arguments, add_rule_arguments, notify, request_from
from sqlguard.model.report import relative_path
from sqlguard.reporters.plain import log_line, plural
from sqlguard.reporters.progress import progress_bar
from sqlguard.workspace import open_workspaces

_LISTED = 20


def add_arguments(parser: ArgumentParser) -> None:
    add_project_arguments(parser)
    add_rule_arguments(parser)
    parser.add_argument("--prune", action="store_true", help="only remove entries that match nothing")


def run(arguments: Namespace) -> int:
    workspaces = open_workspaces(request_from(arguments))
    stored = [baseline.read(workspace.baseline_file) for workspace in workspaces]
    with progress_bar() as progress:
        analyses = engine.analyse(workspaces, progress)
    for analysis, entries in zip(analyses, stored, strict=True):
        file = analysis.workspace.baseline_file
        if not analysis.paths and not entries:
            continue
        before = analysis.followed(entries)
        new, known, spare = analysis.matched(before)
        added = entries_of([] if arguments.prune else new)
        removed = Counter({entry: count for entry, count in spare.items() if analysis.has_judged(entry)})
        # A known finding is written as it is today, so that what has been mended cannot come back.
        after = entries_of(known) + added + (spare - removed)
        if file.exists() or not arguments.prune:
            baseline.write(file, after)
        _list("+", added)
        _list("-", removed)
        notify([*analysis.workspace.notices, *analysis.linted.notices])
        totals = f"added {added.total():,}, removed {removed.total():,}; it holds {plural(after.total(), 'finding')}"
        print(log_line(f"{relative_path(file, Path.cwd())}: {totals}"))
        if unread := sum(count for key, count in added.items() if key.rule == "unanalysed-sql"):
            print(f"notice: {unread:,} of those added are SQL that no rule has checked", file=sys.stderr)
    return 0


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
