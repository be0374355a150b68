"""Write a ctags file of the tables, views and routines that are defined, for an editor to jump to."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from sqlguard.commands.answers import answer_in_json, list_gaps, open_inventory
from sqlguard.commands.common import add_project_arguments, notify, output_to
from sqlguard.errors import UsageError
from sqlguard.model.report import path_shower, relative_path
from sqlguard.reporters.ctags import can_tag, ctags
from sqlguard.reporters.plain import log_line, plural


def add_arguments(parser: ArgumentParser) -> None:
    add_project_arguments(parser, "ctags", "json")


def run(arguments: Namespace) -> int:
    inventory = open_inventory(arguments)
    found = inventory.definitions()
    if arguments.format == "json":
        return answer_in_json(arguments, inventory, definitions=found.items)
    file = arguments.output or inventory.root / "tags"
    if not arguments.output and not _may_overwrite(file):
        raise UsageError(f"{file} is not a tags file, and was left as it is; choose another with --output")
    tagged = list(filter(can_tag, found))
    with output_to(file) as out:
        out.write(ctags(tagged, path_shower(inventory.root, file.parent.resolve())))
    left_out = (each for each in found if not can_tag(each))
    notify(f"{each.script_name}:{each.line}: a tags file cannot hold this name or path" for each in left_out)
    list_gaps(inventory.gaps_met())
    if str(file) != "-":
        print(
            log_line(f"Wrote {plural(len(tagged), 'definition')} to {relative_path(file, Path.cwd())}"), file=sys.stderr
        )
    return 0


def _may_overwrite(file: Path) -> bool:
    try:
        with file.open("rb") as old:
            first = old.readline(4096)
    except OSError:
        return not file.exists()
    return not first or first.count(b"\t") >= 2
