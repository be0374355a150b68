"""Show a script's columns, the lineage of its outputs and aliases, its join comparisons and its filters."""

from argparse import ArgumentParser, Namespace

from sqlguard.commands.answers import add_script_arguments, answer, open_script
from sqlguard.errors import UsageError

# Each is a method of the inventory.
_PARTS = ("columns", "outputs", "aliases", "comparisons", "filters")


def add_arguments(parser: ArgumentParser) -> None:
    add_script_arguments(parser)
    parser.add_argument("--show", choices=_PARTS, action="append", help="print only this part; may be repeated")
    parser.add_argument("--alias", metavar="NAME", help="print only the lineage of this alias")
    trace = "follow each output back through stored tables to its sources; SCRIPT may then be a TABLE[.COLUMN]"
    parser.add_argument("--trace", action="store_true", help=trace)
    parser.add_argument("--column", metavar="NAME", help="with --trace, follow only this output")


def run(arguments: Namespace) -> int:
    if arguments.column is not None and not arguments.trace:
        raise UsageError("--column needs --trace")
    if arguments.trace and (arguments.show or arguments.alias is not None):
        raise UsageError("--trace prints one part, and takes neither --show nor --alias")
    default = ["aliases"] if arguments.alias is not None else _PARTS[:1] if arguments.format == "csv" else _PARTS
    parts = dict.fromkeys(arguments.show or default)
    if arguments.format == "csv" and len(parts) > 1:
        raise UsageError("a CSV file holds one part; give one --show")
    inventory, script = open_script(arguments)
    if arguments.trace:
        return answer(arguments, inventory, trace=inventory.trace(script, column=arguments.column))
    options = {"aliases": {"alias": arguments.alias}}
    found = {part: getattr(inventory, part)(script, **options.get(part, {})) for part in parts}
    return answer(arguments, inventory, len(parts) > 1, **found)
