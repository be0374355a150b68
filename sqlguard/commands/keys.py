"""List the foreign keys: declared, configured, and inferred from usage or from names."""

from argparse import ArgumentParser, Namespace
from functools import partial

from msgspec import Struct
from msgspec.structs import astuple

from sqlguard.check.withholding import Withholder
from sqlguard.commands.answers import list_gaps, listed, open_project
from sqlguard.commands.common import add_project_arguments, output_to
from sqlguard.inventory import Inventory
from sqlguard.questions.identities import spelled
from sqlguard.reporters.plain import write_csv, write_json, write_table


class _Key(Struct):
    table: str
    columns: tuple[str, ...]
    ref_table: str
    ref_columns: tuple[str, ...]
    evidence: str
    files: int
    path: str
    line: int

    def cells(self) -> tuple[object, ...]:
        ends = f"{self.table}({listed(self.columns)})", f"{self.ref_table}({listed(self.ref_columns)})"
        return *ends, self.evidence, self.files, f"{self.path}:{self.line}"


def add_arguments(parser: ArgumentParser) -> None:
    add_project_arguments(parser, "table", "json", "csv")


def run(arguments: Namespace) -> int:
    with open_project(arguments) as (project, paths):
        keys = project.keys.all()
        if len(paths) < len(project.paths):
            mentioned = {name.name.lower() for name in project.table_names(paths)}
            keys = [key for key in keys if key.table.name.lower() in mentioned]
        shown, spell, rows = Withholder(project).value, partial(spelled, project.catalogue), []
        for key in keys:
            names = shown(spell(key.table)), shown(key.columns), shown(spell(key.ref_table)), shown(key.ref_columns)
            rows.append(_Key(*names, key.evidence, key.files, key.location.path, key.location.line))
        list_gaps(Inventory(project, paths).gaps())
    with output_to(arguments.output) as out:
        if arguments.format == "json":
            write_json({"keys": rows}, out)
        elif arguments.format == "csv":
            cells = ([listed(each) if isinstance(each, tuple) else each for each in astuple(row)] for row in rows)
            write_csv(_Key.__struct_fields__, cells, out)
        else:
            write_table(("KEY", "REFERENCES", "EVIDENCE", "FILES", "WHERE"), map(_Key.cells, rows), out)
    return 0
