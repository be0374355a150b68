"""List all that is downstream of scripts, tasks, tables or columns, or of a change, with the path to each."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from sqlguard.commands.answers import Section, answer, listed, open_inventory, positive
from sqlguard.commands.common import add_project_arguments
from sqlguard.errors import UsageError
from sqlguard.inventory import Impact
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
    rows = inventory.impact(*starts, since=arguments.since, depth=arguments.depth)
    section = Section(rows, ("DEPTH", "WRITES", "PATH"), _cells)
    if any(row.column_name for row in rows):
        section = Section(rows, ("DEPTH", "USES", "IN", "WRITES"), _column_cells)
    return answer(arguments, inventory, {"impact": section})


def _cells(row: Impact) -> tuple[object, ...]:
    return row.depth, listed(row.writes), " -> ".join(row.path)


def _column_cells(row: Impact) -> tuple[object, ...]:
    used = ".".join(filter(None, (row.table, row.column_name))) + " (not certain)" * (not row.certain)
    return row.depth, used, listed(row.clauses), listed(row.writes)
