"""List all that is downstream of scripts, tasks, tables or columns, or of a change, with the path to each."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from sqlguard.commands.answers import answer, open_inventory, positive
from sqlguard.commands.common import add_project_arguments
from sqlguard.errors import UsageError
from sqlguard.workspace import surroundings


def add_arguments(parser: ArgumentParser) -> None:
    names = "a file, folder, task, table, table pattern or column"
    parser.add_argument("names", nargs="*", metavar="SCRIPT|TABLE[.COLUMN]", help=names)
    parser.add_argument("--depth", type=positive, metavar="N", help="go no further than N scripts")
    parser.add_argument("--since", metavar="REF", help="start from what has changed since this git ref")
    add_project_arguments(parser, "table", "json", "csv", paths=False)


def run(arguments: Namespace) -> int:
    if not arguments.names and not arguments.since:
        raise UsageError("name a script, a table or a column, or give --since REF")
    # A table may have a folder's name, so a folder counts only when it is written as a path.
    paths = {
        name: Path(name) for name in arguments.names if Path(name).is_file() or ("/" in name and Path(name).is_dir())
    }
    inventory = open_inventory(arguments, tuple(map(surroundings, paths.values())))
    starts = [paths[name].absolute() if name in paths else name for name in arguments.names]
    return answer(arguments, inventory, impact=inventory.impact(*starts, since=arguments.since, depth=arguments.depth))
