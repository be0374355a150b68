"""Show a script's columns, the lineage of its outputs and aliases, its join comparisons and its filters."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from sqlguard.commands.answers import Section, add_script_arguments, answer, list_gaps, listed, open_script
from sqlguard.commands.common import output_to
from sqlguard.errors import UsageError
from sqlguard.inventory import ColumnReference, Comparison, Inventory, TraceStep
from sqlguard.model.report import path_shower
from sqlguard.reporters.plain import write_table

_DEEPEST_INDENT = 20
_PARTS = ("columns", "outputs", "aliases", "comparisons", "filters")


def add_arguments(parser: ArgumentParser) -> None:
    add_script_arguments(parser)
    parser.add_argument("--show", choices=_PARTS, action="append", help="print only this part; may be repeated")
    parser.add_argument("--alias", metavar="NAME", help="print only the lineage of this alias")
    trace = "follow each output back through stored tables to its sources; SCRIPT may then be a TABLE[.COLUMN]"
    parser.add_argument("--trace", action="store_true", help=trace)
    parser.add_argument("--column", metavar="NAME", help="with --trace, follow only this output")


def run(arguments: Namespace) -> int:
    if arguments.trace:
        return _trace(arguments)
    if arguments.column is not None:
        raise UsageError("--column needs --trace")
    default = ["aliases"] if arguments.alias is not None else _PARTS[:1] if arguments.format == "csv" else _PARTS
    parts = dict.fromkeys(arguments.show or default)
    if arguments.format == "csv" and len(parts) > 1:
        raise UsageError("a CSV file holds one part; give one --show")
    inventory, script = open_script(arguments)
    sections = {part: _section(part, inventory, script, arguments.alias) for part in parts}
    return answer(arguments, inventory, sections, titled=len(parts) > 1)


def _trace(arguments: Namespace) -> int:
    if arguments.show or arguments.alias is not None:
        raise UsageError("--trace prints one part, and takes neither --show nor --alias")
    inventory, name = open_script(arguments)
    steps = inventory.trace(name, column=arguments.column)
    if arguments.format != "table":
        return answer(arguments, inventory, {"trace": Section(steps, (), lambda _: ())})
    with output_to(arguments.output) as out:
        write_table(("COLUMN", "HOW", "WHERE"), _tree(steps, path_shower(inventory.root, Path.cwd())), out)
    list_gaps(inventory.gaps_met())
    return 0


def _tree(steps: Iterable[TraceStep], shown: Callable[[str], str]) -> Iterator[tuple[str, str, str]]:
    """Each output, and under each column those that it comes from."""
    for output, rows in groupby(steps, lambda row: row.output):
        yield output, "", ""
        for row in rows:
            source = f"{row.source_table}.{row.source_column}" + " (source)" * row.is_origin
            branch = f"{'  ' * min(row.depth, _DEEPEST_INDENT)}<- {source if row.source_table else '(no table)'}"
            yield branch, row.how + " (not certain)" * (not row.certain), f"{shown(row.script_name)}:{row.line}"


def _section(part: str, inventory: Inventory, script: str | None, alias: str | None) -> Section[Any]:
    if part == "columns":
        return Section(inventory.columns(script), ("CLAUSE", "COLUMN", "TABLES"), _reference)
    if part == "outputs":
        return Section(
            inventory.outputs(script),
            ("TARGET", "COLUMN", "SOURCES"),
            lambda row: (row.target or "(result)", row.name, listed(row.sources)),
        )
    if part == "aliases":
        return Section(
            inventory.aliases(script, alias=alias),
            ("ALIAS", "COLUMN", "SOURCES"),
            lambda row: (row.alias, row.name, listed(row.sources)),
        )
    if part == "comparisons":
        return Section(inventory.comparisons(script), ("JOIN", "LEFT", "OPERATOR", "RIGHT", "SOURCES"), _comparison)
    return Section(
        inventory.filters(script),
        ("CLAUSE", "OPERATOR", "TEST", "SOURCES"),
        lambda row: (row.clause, row.operator, row.text, listed(row.sources)),
    )


def _reference(row: ColumnReference) -> tuple[str, ...]:
    name = f"{row.qualifier}.{row.name}" if row.qualifier else row.name
    return row.clause, name, listed(row.tables) if row.certain else " or ".join(row.tables) or "(unknown)"


def _comparison(row: Comparison) -> tuple[str, ...]:
    left, right = row.left_expression or listed(row.left_columns), row.right_expression or listed(row.right_columns)
    return row.join_type, left, row.operator, right, listed((*row.left_sources, *row.right_sources))
