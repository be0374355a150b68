"""Print every join, read and write that the SQL holds."""

from argparse import ArgumentParser, Namespace
from functools import partial
from typing import Any, get_args

from sqlguard.commands.answers import answer, open_inventory, positive
from sqlguard.commands.common import add_project_arguments, notify
from sqlguard.errors import UsageError
from sqlguard.inventory import Filters, Inventory, Relationship, Rows
from sqlguard.questions.relationships import JOIN_TYPES, TYPES, CountBy


def add_arguments(parser: ArgumentParser) -> None:
    add_project_arguments(parser, "table", "json", "csv")
    filters = parser.add_argument_group("filters")
    for option, values in (("--type", TYPES), ("--join-type", JOIN_TYPES)):
        split, about = partial(str.split, sep=","), ", ".join(values)
        filters.add_argument(option, action="extend", type=split, default=[], metavar="A,B", help=about)
    about = "on either side, or behind a key"
    filters.add_argument("--table", action="append", default=[], metavar="PATTERN", help=about)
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
    parts = _parts(inventory, filters, arguments)
    if arguments.sort == "depth":
        deepest = sorted(parts["relationships"], key=lambda row: -row.depth)
        parts["relationships"] = Rows(Relationship, tuple(deepest))
    code = answer(arguments, inventory, False, **{name: rows[: arguments.limit] for name, rows in parts.items()})
    for name, rows in parts.items():
        if arguments.limit and len(rows) > arguments.limit:
            notify([f"--limit shows {arguments.limit:,} of {len(rows):,} {name.replace('_', ' ')}"])
    return code


def _parts(inventory: Inventory, filters: Filters, arguments: Namespace) -> dict[str, Rows[Any]]:
    if arguments.count:
        return {"counts": inventory.counts(arguments.count, **filters)}
    if arguments.pairs:
        return {"key_pairs": inventory.key_pairs(**filters)}
    # Under an answer about some relationships, a list of every read and write would bury it.
    is_narrowed = arguments.limit or arguments.sort or any(value for name, value in filters.items() if name != "table")
    if arguments.format == "csv" or (arguments.format == "table" and is_narrowed):
        return {"relationships": inventory.relationships(**filters)}
    relationships, tables = inventory.mine(**filters)
    return {"relationships": relationships, "tables": tables}
