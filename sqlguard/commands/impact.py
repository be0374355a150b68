"""List all that is downstream of scripts, tasks or tables, or of a change, with the path to each."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from sqlguard.commands.answers import Section, answer, listed, open_inventory
from sqlguard.commands.common import add_format_arguments, add_project_arguments
from sqlguard.errors import UsageError
from sqlguard.workspace import surroundings


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="SCRIPT|TABLE", help="a file, folder, task, table or table pattern")
    parser.add_argument("--since", metavar="REF", help="start from what has changed since this git ref")
    add_project_arguments(parser, paths=False)
    add_format_arguments(parser, "table", "json", "csv")


def run(arguments: Namespace) -> int:
    if not arguments.names and not arguments.since:
        raise UsageError("name a script or a table, or give --since REF")
    # A table may have a folder's name, so a folder counts only when it is written as a path.
    paths = {
        name: Path(name) for name in arguments.names if Path(name).is_file() or ("/" in name and Path(name).is_dir())
    }
    inventory = open_inventory(arguments, tuple(map(surroundings, paths.values())))
    starts = [paths.get(name, name) for name in arguments.names]
    rows = inventory.impact(
        *(each.absolute() if isinstance(each, Path) else each for each in starts), since=arguments.since
    )
    section = Section(
        rows, ("DEPTH", "WRITES", "PATH"), lambda row: (row.depth, listed(row.writes), " -> ".join(row.path))
    )
    return answer(arguments, inventory, {"impact": section})
