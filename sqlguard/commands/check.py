"""Run the rules. Exits 1 if any finding reaches --fail-on."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import get_args

from sqlguard.check import engine
from sqlguard.commands.common import (
    add_project_arguments,
    add_rule_arguments,
    notify,
    output_file,
    output_to,
    request_from,
)
from sqlguard.config.settings import FailOn
from sqlguard.errors import PluginError, UsageError, suggestion
from sqlguard.model.report import Reporter
from sqlguard.plugins import Plugins
from sqlguard.reporters.progress import progress_bar
from sqlguard.reporters.text import summary
from sqlguard.workspace import open_workspaces


def add_arguments(parser: ArgumentParser) -> None:
    add_project_arguments(parser)
    add_rule_arguments(parser)
    # One list keeps their order, which says which file each format goes to.
    formats = "text, json, sarif, github, gitlab, azure or junit; may be repeated"
    parser.add_argument("--format", dest="outputs", action="append", default=[], metavar="NAME", help=formats)
    parser.add_argument(
        "--output",
        dest="outputs",
        action="append",
        type=output_file,
        metavar="FILE",
        help="for the format before it",
    )
    parser.add_argument("--fail-on", choices=get_args(FailOn), help="the least severity that fails (default: error)")
    parser.add_argument("--no-baseline", action="store_true", help="also report baselined findings")
    parser.add_argument("--fail-on-stale", action="store_true", help="fail if a baseline entry matches nothing")
    parser.add_argument("--since", metavar="REF", help="report only what was introduced since this git ref")
    staged = "check the staged files, and report what they cause in any other; implies --tracked"
    parser.add_argument("--staged", action="store_true", help=staged)
    parser.add_argument("--only-named", action="store_true", help="with --staged, skip staged SQL that is not a PATH")
    parser.add_argument("--show-all", action="store_true", help="in a terminal, draw every finding, with none folded")
    parser.add_argument("--quiet", action="store_true", help="print nothing when there is nothing to report")


def run(arguments: Namespace) -> int:
    if arguments.fail_on_stale and arguments.no_baseline:
        raise UsageError("--fail-on-stale needs the baseline, which --no-baseline turns off")
    if arguments.only_named and not arguments.staged:
        raise UsageError("--only-named needs --staged")
    if arguments.since == "":
        raise UsageError("--since needs a git ref, and was given an empty one")
    workspaces = open_workspaces(request_from(arguments))
    plugins = workspaces[0].plugins
    outputs = _outputs(arguments.outputs, plugins)
    with progress_bar() as progress:
        report = engine.check(workspaces, progress)[0]
    report.folds = not arguments.show_all
    # Files first, so that a closed pipe cannot cost one.
    for reporter, file in sorted(outputs, key=lambda output: output[1] is None):
        with output_to(file) as out:
            try:
                reporter.write(report, out)
            except BrokenPipeError:
                raise
            except (Exception, SystemExit) as error:
                cause = f"format '{reporter.name}' of plugin '{plugins.owners[reporter]}' crashed"
                raise PluginError(f"{cause}: {type(error).__name__}: {error}") from error
    sys.stdout.flush()
    is_stale = bool(arguments.fail_on_stale and report.counts.stale)
    notify(report.notices)
    if report.findings or is_stale or not arguments.quiet:
        print(summary(report), file=sys.stderr)
    return 1 if report.failures or is_stale else 0


def _outputs(given: list[str | Path], plugins: Plugins) -> list[tuple[Reporter, Path | None]]:
    names = [item for item in given if isinstance(item, str)]
    if len(names) < 2:
        given = [*(names or ["text"]), *(item for item in given if isinstance(item, Path))]
    outputs: list[tuple[Reporter, Path | None]] = []
    for item in given:
        if isinstance(item, str):
            if item not in plugins.reporters:
                raise UsageError(f"unknown format '{item}'{suggestion(item, plugins.reporters)}")
            outputs.append((plugins.reporters[item], None))
        elif not outputs or outputs[-1][1]:
            raise UsageError(f"--output {item} must follow a --format of its own")
        else:
            outputs[-1] = outputs[-1][0], item
    # Text and annotations are both lines of a log, and can share it.
    places = [file for reporter, file in outputs if file or reporter.name not in ("text", "github", "azure")]
    shares_stdout = None in places and sum(file is None for _, file in outputs) > 1
    if len(set(places)) < len(places) or shares_stdout:
        raise UsageError("two formats would go to the same place; follow each with an --output of its own")
    return outputs
