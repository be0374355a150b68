"""Run the scripts of a folder, or the tasks of a sqmake.yml, that are stale. Error findings stop it first."""

import os
from argparse import ArgumentParser, Namespace
from importlib.util import find_spec

from sqlguard.commands.common import add_format_arguments, add_project_arguments, output_to, request_from
from sqlguard.errors import UsageError
from sqlguard.model.runtime import tuned_for_analysis
from sqlguard.reporters.plain import write_json
from sqlguard.reporters.progress import progress_bar


def add_arguments(parser: ArgumentParser) -> None:
    targets = "a folder or a sqmake.yml (default: this folder), and scripts, tasks or tables in it"
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=targets)
    parser.add_argument("--db", metavar="URL", help="the database (default: $SQLGUARD_DB, or `db` in the sqmake.yml)")
    parser.add_argument("--dry-run", action="store_true", help="show the plan with its reasons, and change nothing")
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--force", action="store_true", help="run the targets even if they are up to date")
    either.add_argument("--clean", action="store_true", help="drop what the targets made")
    replace = "let these tables or files be replaced, whatever is lost with them"
    parser.add_argument("--replace", action="append", default=[], metavar="PATTERN", help=replace)
    parser.add_argument("--state-schema", default="", metavar="NAME", help="keep the table of run state here")
    parser.add_argument("-v", "--verbose", action="store_true", help="show each statement")
    add_project_arguments(parser, paths=False)
    add_format_arguments(parser, "text", "json")


def run(arguments: Namespace) -> int:
    if not find_spec("sqlalchemy"):
        raise UsageError("`run` needs the `run` extra: install sqlguard-lint[run]")
    if arguments.db == "":
        raise UsageError("--db needs a URL, and was given an empty one")
    if any("://" in target for target in arguments.targets):
        raise UsageError("a database URL goes after --db")
    is_json = arguments.format == "json"
    if arguments.output and not is_json:
        raise UsageError("--output needs --format json")
    from sqlguard.runner.console import Console
    from sqlguard.runner.plan import Options
    from sqlguard.runner.run import run_targets
    from sqlguard.runner.session import Failure
    from sqlguard.runner.targets import Targets

    console = Console(arguments.verbose, has_stdout=not is_json)
    url = arguments.db or os.environ.get("SQLGUARD_DB", "")
    options = Options(
        url, arguments.dry_run, arguments.force, arguments.clean, arguments.replace, arguments.state_schema
    )
    try:
        with tuned_for_analysis():
            with progress_bar() as progress:
                targets = Targets(request_from(arguments), arguments.targets, progress)
            result = run_targets(targets, options, console)
    except UsageError as error:
        raise UsageError(console.safe(str(error))) from None
    except Failure as failure:
        console.say(f"sqlguard: {failure}")
        return 1
    if is_json:
        with output_to(arguments.output) as out:
            write_json(result, out)
    return 0 if result.passed else 1
