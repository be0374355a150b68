"""Print every join, read and write that the SQL holds."""

from argparse import ArgumentParser, Namespace
from typing import TextIO

from msgspec.structs import astuple

from sqlguard.commands.common import add_format_arguments, add_project_arguments, notify, open_project, output_to
from sqlguard.project.relationships import GapRow, Relationship, TableUse, gap_rows, relationships, table_uses
from sqlguard.reporters.plain import write_csv, write_json, write_table


def add_arguments(parser: ArgumentParser) -> None:
    add_project_arguments(parser)
    add_format_arguments(parser, "table", "json", "csv")


def run(arguments: Namespace) -> int:
    rows: list[Relationship] = []
    uses: list[TableUse] = []
    gaps: list[GapRow] = []
    with open_project(arguments) as (project, paths):
        for script in project.scripts(paths):
            rows += relationships(script)
            uses += table_uses(script)
            gaps += gap_rows(script)
    with output_to(arguments.output) as out:
        if arguments.format == "json":
            write_json({"relationships": rows, "tables": uses, "gaps": gaps}, out)
            return 0
        if arguments.format == "csv":
            flat = ([*(map(_flat, astuple(row)[:-1])), _traced(row)] for row in rows)
            write_csv(Relationship.__struct_fields__, flat, out)
        else:
            _write_tables(rows, uses, out)
    notify(f"{gap.script_name}:{gap.line} was not analysed: {gap.reason}" for gap in gaps)
    return 0


def _flat(value: object) -> object:
    return "; ".join(value) if isinstance(value, tuple) else value


def _traced(row: Relationship) -> str:
    return "; ".join("{}.{} = {}.{}".format(*pair) for pair in row.key_pairs)


def _write_tables(rows: list[Relationship], uses: list[TableUse], out: TextIO) -> None:
    def keys(row: Relationship) -> str:
        written = zip(row.left_keys or (), row.right_keys or (), strict=True)
        return _traced(row) or "; ".join(f"{left} = {right}" for left, right in written)

    write_table(
        ("WHERE", "RELATIONSHIP", "SOURCE", "TARGET", "KEYS"),
        (
            (f"{r.script_name}:{r.line}", r.join_type or r.relationship_type, r.source_table, r.target_table, keys(r))
            for r in rows
        ),
        out,
    )
    out.write("\n")
    write_table(
        ("WHERE", "ROLE", "OPERATION", "TABLE"),
        ((f"{use.script_name}:{use.line}", use.role, use.operation, use.table) for use in uses),
        out,
    )
