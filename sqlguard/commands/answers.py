"""What the commands that ask questions share: opening the project, and printing rows."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import astuple, replace

from sqlguard.check.engine import no_sql_found
from sqlguard.commands.common import add_project_arguments, notify, output_to, request_from
from sqlguard.inventory import GapRow, Inventory, read_workspace
from sqlguard.model.report import path_shower
from sqlguard.model.runtime import tuned_for_analysis
from sqlguard.project.project import Project
from sqlguard.questions.rows import Rows
from sqlguard.reporters.plain import plural, write_csv, write_json, write_table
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
    add_project_arguments(parser, "table", "json", "csv", paths=False)


def open_inventory(arguments: Namespace, paths: tuple[Path, ...] = ()) -> Inventory:
    request = request_from(arguments)
    workspace = open_workspace(replace(request, paths=paths or request.paths))
    with progress_bar() as progress:
        inventory = read_workspace(workspace, progress)
    notify(workspace.notices)
    return inventory


@contextmanager
def open_project(arguments: Namespace, reads_catalogue: bool = False) -> Iterator[tuple[Project, list[str]]]:
    """The whole project, and the paths in it that were asked for."""
    workspace = open_workspace(request_from(arguments))
    with tuned_for_analysis():
        with progress_bar() as progress:
            snapshot = workspace.load(progress)
        paths = workspace.reported(snapshot)
        if not paths and not (reads_catalogue and snapshot.found.listings):
            raise no_sql_found(workspace.request)
        notify(workspace.notices)
        yield snapshot.project, paths


def open_script(arguments: Namespace) -> tuple[Inventory, str | None]:
    """A SCRIPT that is no path from here is looked for in this folder's project."""
    if (path := Path(arguments.script)).exists():
        return open_inventory(arguments, (path,)), None
    return open_inventory(arguments), arguments.script


def answer(
    arguments: Namespace, inventory: Inventory, sections: Mapping[str, Section[Any]], titled: bool = False
) -> int:
    """JSON has a list for each section, and a table a block. CSV holds the first section."""
    if arguments.format == "json":
        return answer_in_json(arguments, inventory, **{name: each.rows.items for name, each in sections.items()})
    clickable = path_shower(inventory.root, Path.cwd())
    with output_to(arguments.output) as out:
        if arguments.format == "csv":
            rows = next(iter(sections.values())).rows
            write_csv(rows.fields, (list(map(flat, astuple(row))) for row in rows), out)
        for at, (name, section) in enumerate(sections.items() if arguments.format == "table" else ()):
            out.write("\n" * bool(at) + f"{name.capitalize()}\n" * titled)
            cells = ((f"{clickable(row.script_name)}:{row.line}", *section.cells(row)) for row in section.rows)
            write_table(("WHERE", *section.header), cells, out)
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


def flat(value: object) -> object:
    """A list as one cell. A list within a list is a traced key pair."""
    if not isinstance(value, tuple):
        return value
    return "; ".join(["{}.{} = {}.{}".format(*each) if isinstance(each, tuple) else str(each) for each in value])


def listed(values: Iterable[object]) -> str:
    return ", ".join(map(str, values))
