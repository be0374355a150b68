"""Print every join, read and write that the SQL holds."""

from argparse import ArgumentParser, Namespace
from typing import Any, get_args

from sqlguard.commands.answers import Section, answer, flat, listed, open_inventory, positive
from sqlguard.commands.common import add_project_arguments, notify
from sqlguard.errors import UsageError
from sqlguard.inventory import Filters, Inventory, Relationship, Rows
from sqlguard.questions.relationships import JOIN_TYPES, TYPES, CountBy


def add_arguments(parser: ArgumentParser) -> None:
    add_project_arguments(parser, "table", "json", "csv")
    several: dict[str, Any] = {
        "action": "extend",
        "type": lambda text: text.split(","),
        "default": [],
        "metavar": "A,B",
    }
    filters = parser.add_argument_group("filters")
    filters.add_argument("--type", help=listed(TYPES), **several)
    filters.add_argument("--join-type", help=listed(JOIN_TYPES), **several)
    filters.add_argument(
        "--table", action="append", default=[], metavar="PATTERN", help="on either side, or behind a key"
    )
    filters.add_argument("--depth", type=positive, metavar="N", help="1 is a table; each CTE or subquery adds 1")
    filters.add_argument("--min-depth", type=positive, default=0, metavar="N")
    filters.add_argument("--max-depth", type=positive, metavar="N")
    filters.add_argument("--cross-schema", action="store_true", help="joins between two schemas or databases")
    shape = parser.add_mutually_exclusive_group()
    shape.add_argument("--pairs", action="store_true", help="one row for each pair of keys")
    shape.add_argument("--count", choices=get_args(CountBy), help="count the relationships by this, the most first")
    shape.add_argument("--sort", choices=("place", "depth"), help="`depth` puts the deepest first (default: place)")
    parser.add_argument("--limit", type=positive, metavar="N", help="print only the first N rows")


def run(arguments: Namespace) -> int:
    if arguments.depth and (arguments.min_depth or arguments.max_depth):
        raise UsageError("--depth cannot be given with --min-depth or --max-depth")
    filters = Filters(
        type=arguments.type,
        join_type=arguments.join_type,
        table=arguments.table,
        min_depth=arguments.depth or arguments.min_depth,
        max_depth=arguments.depth or arguments.max_depth,
        cross_schema=arguments.cross_schema,
    )
    inventory = open_inventory(arguments)
    sections = _sections(inventory, filters, arguments)
    code = answer(arguments, inventory, {n: s._replace(rows=s.rows[: arguments.limit]) for n, s in sections.items()})
    for name, section in sections.items():
        if arguments.limit and len(section.rows) > arguments.limit:
            notify([f"--limit shows {arguments.limit:,} of {len(section.rows):,} {name.replace('_', ' ')}"])
    return code


def _sections(inventory: Inventory, filters: Filters, arguments: Namespace) -> dict[str, Section[Any]]:
    if arguments.count:
        counts = inventory.counts(arguments.count, **filters)
        return {"counts": Section(counts, ("COUNT", arguments.count.upper()), lambda row: (row.count, row.name))}
    if arguments.pairs:
        pairs = Section(
            inventory.key_pairs(**filters),
            ("JOIN", "SOURCE", "TARGET", "LEFT KEY", "RIGHT KEY"),
            lambda row: (row.join_type, row.source_table, row.target_table, row.left_key, row.right_key),
        )
        return {"key_pairs": pairs}
    # Under an answer about some relationships, a list of every read and write would bury it.
    is_narrowed = arguments.limit or arguments.sort or any(value for name, value in filters.items() if name != "table")
    if arguments.format == "csv" or (arguments.format == "table" and is_narrowed):
        return {"relationships": _relationships(inventory.relationships(**filters), arguments.sort)}
    rows, uses = inventory.mine(**filters)
    return {
        "relationships": _relationships(rows, arguments.sort),
        "tables": Section(uses, ("ROLE", "OPERATION", "TABLE"), lambda use: (use.role, use.operation, use.table)),
    }


def _relationships(rows: Rows[Relationship], order: str | None) -> Section[Relationship]:
    return Section(
        Rows.of(Relationship, sorted(rows, key=lambda row: -row.depth)) if order == "depth" else rows,
        ("RELATIONSHIP", "SOURCE", "TARGET", "DEPTH", "KEYS"),
        lambda row: (row.join_type or row.relationship_type, row.source_table, row.target_table, row.depth, _keys(row)),
    )


def _keys(row: Relationship) -> object:
    written = zip(row.left_keys or (), row.right_keys or (), strict=True)
    return flat(row.key_pairs) or "; ".join(f"{left} = {right}" for left, right in written) or row.on_condition or ""
