"""What the commands that ask questions share: opening the project, and printing rows."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import astuple, replace

from sqlguard.commands.common import add_format_arguments, add_project_arguments, notify, output_to, request_from
from sqlguard.inventory import Inventory, read_workspace
from sqlguard.model.report import path_shower
from sqlguard.questions.rows import Rows
from sqlguard.reporters.lines import gap_lines
from sqlguard.reporters.plain import write_csv, write_json, write_table
from sqlguard.reporters.progress import progress_bar
from sqlguard.workspace import open_workspace


class Section[Row: Struct](NamedTuple):
    """Some rows, with the cells that a table shows after each one's place."""

    rows: Rows[Row]
    header: Sequence[str]
    cells: Callable[[Row], Sequence[object]]


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def add_script_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("script", metavar="SCRIPT", help="a file or folder, or the last parts of a script's path")
    add_project_arguments(parser, paths=False)
    add_format_arguments(parser, "table", "json", "csv")


def open_inventory(arguments: Namespace, paths: tuple[Path, ...] = ()) -> Inventory:
    request = request_from(arguments)
    workspace = open_workspace(replace(request, paths=paths or request.paths))
    with progress_bar() as progress:
        inventory = read_workspace(workspace, progress)
    notify(workspace.notices)
    return inventory


def open_script(arguments: Namespace) -> tuple[Inventory, str | None]:
    """A SCRIPT that is no path from here is looked for in this folder's project."""
    path = Path(arguments.script)
    return (
        (open_inventory(arguments, (path,)), None) if path.exists() else (open_inventory(arguments), arguments.script)
    )


def answer(
    arguments: Namespace, inventory: Inventory, sections: Mapping[str, Section[Any]], titled: bool = False
) -> int:
    """JSON has a list for each section, and a table a block. CSV holds the first section."""
    clickable = path_shower(inventory.root, Path.cwd())
    with output_to(arguments.output) as out:
        if arguments.format == "json":
            lists = {name: section.rows.items for name, section in sections.items()}
            write_json({**lists, "gaps": inventory.gaps_met().items}, out)
            return 0
        if arguments.format == "csv":
            rows = next(iter(sections.values())).rows
            write_csv(rows.fields, (list(map(flat, astuple(row))) for row in rows), out)
        for at, (name, section) in enumerate(sections.items() if arguments.format == "table" else ()):
            out.write("\n" * bool(at) + f"{name.capitalize()}\n" * titled)
            cells = ((f"{clickable(row.script_name)}:{row.line}", *section.cells(row)) for row in section.rows)
            write_table(("WHERE", *section.header), cells, out)
    list_gaps_met(inventory)
    return 0


def list_gaps_met(inventory: Inventory) -> None:
    notify(
        gap_lines(((f"{gap.script_name}:{gap.line}", gap.reason) for gap in inventory.gaps_met()), sys.stderr.isatty())
    )


def flat(value: object) -> object:
    """A list as one cell. A list within a list is a traced key pair."""
    if not isinstance(value, tuple):
        return value
    return "; ".join(["{}.{} = {}.{}".format(*each) if isinstance(each, tuple) else str(each) for each in value])


def listed(values: Iterable[object]) -> str:
    return ", ".join(map(str, values))
