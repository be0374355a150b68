"""Show a script's columns, the lineage of its outputs and aliases, its join comparisons and its filters."""

from argparse import ArgumentParser, Namespace
from typing import Any

from sqlguard.commands.answers import Section, add_script_arguments, answer, listed, open_script
from sqlguard.errors import UsageError
from sqlguard.inventory import ColumnReference, Comparison, Inventory

_PARTS = ("columns", "outputs", "aliases", "comparisons", "filters")


def add_arguments(parser: ArgumentParser) -> None:
    add_script_arguments(parser)
    parser.add_argument("--show", choices=_PARTS, action="append", help="print only this part; may be repeated")
    parser.add_argument("--alias", metavar="NAME", help="print only the lineage of this alias")


def run(arguments: Namespace) -> int:
    default = ["aliases"] if arguments.alias is not None else _PARTS[:1] if arguments.format == "csv" else _PARTS
    parts = dict.fromkeys(arguments.show or default)
    if arguments.format == "csv" and len(parts) > 1:
        raise UsageError("a CSV file holds one part; give one --show")
    inventory, script = open_script(arguments)
    sections = {part: _section(part, inventory, script, arguments.alias) for part in parts}
    return answer(arguments, inventory, sections, titled=len(parts) > 1)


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
