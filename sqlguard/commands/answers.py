"""What the commands that ask questions share: opening the project, and printing rows."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec.structs import astuple, replace

from sqlguard.commands.common import add_project_arguments, notify, output_to, request_from
from sqlguard.inventory import GapRow, Inventory, Rows, read_workspace
from sqlguard.model.report import path_shower
from sqlguard.reporters.plain import plural, write_csv, write_json, write_table
from sqlguard.reporters.progress import progress_bar
from sqlguard.reporters.tables import flat, table_of
from sqlguard.workspace import open_workspace


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def add_script_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("script", metavar="SCRIPT", help="a file or folder, or the last parts of a script's path")
    add_project_arguments(parser, "table", "json", "csv", paths=False)


def open_inventory(arguments: Namespace, paths: tuple[Path, ...] = ()) -> Inventory:
    request = request_from(arguments)
    workspace = open_workspace(replace(request, paths=paths or request.paths))
    with progress_bar() as progress:
        inventory = read_workspace(workspace, progress)
    notify(workspace.notices)
    return inventory


def open_script(arguments: Namespace) -> tuple[Inventory, str | None]:
    """A SCRIPT that is no path from here is looked for in this folder's project."""
    if (path := Path(arguments.script)).exists():
        return open_inventory(arguments, (path,)), None
    return open_inventory(arguments), arguments.script


def answer(arguments: Namespace, inventory: Inventory, titled: bool = False, **parts: Rows[Any]) -> int:
    """JSON has a list for each part, and a table a block. CSV holds the first part."""
    if arguments.format == "json":
        return answer_in_json(arguments, inventory, **{name: rows.items for name, rows in parts.items()})
    with output_to(arguments.output) as out:
        for at, (name, rows) in enumerate(parts.items()):
            if arguments.format == "table":
                out.write("\n" * bool(at) + f"{name.capitalize()}\n" * titled)
                write_table(*table_of(rows, path_shower(inventory.root, Path.cwd())), out)
            elif not at:
                write_csv(rows.fields, (list(map(flat, astuple(row))) for row in rows), out)
    list_gaps(inventory.gaps_met())
    return 0


def answer_in_json(arguments: Namespace, inventory: Inventory, **parts: object) -> int:
    with output_to(arguments.output) as out:
        write_json({**parts, "gaps": inventory.gaps_met().items}, out)
    return 0


def list_gaps(gaps: Iterable[GapRow]) -> None:
    """Commands other than `check` pass in spite of gaps, but say where they are. In a terminal, a reason has a line."""
    groups: dict[object, list[GapRow]] = {}
    for number, gap in enumerate(gaps):
        groups.setdefault(gap.reason if sys.stderr.isatty() else number, []).append(gap)
    for first, *others in groups.values():
        verb = f"and {plural(len(others), 'more place')} were" if others else "was"
        notify([f"{first.script_name}:{first.line} {verb} not analysed: {first.reason}"])
