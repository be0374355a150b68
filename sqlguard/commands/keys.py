"""List the foreign keys: declared, configured, and inferred from usage or from names."""

from argparse import ArgumentParser, Namespace
from functools import partial

from msgspec.structs import replace

from sqlguard.check.withholding import Withholder
from sqlguard.commands.common import add_format_arguments, add_project_arguments, list_gaps, open_project, output_to
from sqlguard.questions.identities import identity
from sqlguard.reporters.plain import write_csv, write_json, write_table

_FIELDS = ("table", "columns", "ref_table", "ref_columns", "evidence", "files", "path", "line")


def add_arguments(parser: ArgumentParser) -> None:
    add_project_arguments(parser)
    add_format_arguments(parser, "table", "json", "csv")


def run(arguments: Namespace) -> int:
    with open_project(arguments) as (project, paths):
        keys = project.keys.all()
        if len(paths) < len(project.paths):
            mentioned = {name.name.lower() for name in project.table_names(paths)}
            keys = [key for key in keys if key.table.name.lower() in mentioned]
        same = partial(identity, project.catalogue)
        shown = Withholder(project)
        keys = [
            replace(key, table=shown.table(same(key.table)), ref_table=shown.table(same(key.ref_table))) for key in keys
        ]
        keys = [
            replace(key, columns=shown.value(key.columns), ref_columns=shown.value(key.ref_columns)) for key in keys
        ]
        list_gaps(project, paths)
    rows = [
        (
            str(k.table),
            k.columns,
            str(k.ref_table),
            k.ref_columns,
            k.evidence,
            k.files,
            k.location.path,
            k.location.line,
        )
        for k in keys
    ]
    with output_to(arguments.output) as out:
        if arguments.format == "json":
            write_json({"keys": [dict(zip(_FIELDS, row, strict=True)) for row in rows]}, out)
        elif arguments.format == "csv":
            write_csv(_FIELDS, ([", ".join(v) if isinstance(v, tuple) else v for v in row] for row in rows), out)
        else:
            cells = (
                (
                    f"{k.table}({', '.join(k.columns)})",
                    f"{k.ref_table}({', '.join(k.ref_columns)})",
                    k.evidence,
                    k.files,
                    k.location,
                )
                for k in keys
            )
            write_table(("KEY", "REFERENCES", "EVIDENCE", "FILES", "WHERE"), cells, out)
    return 0
