"""List who reads, writes, defines or calls a table, a column or a routine, who reaches it, and who is granted it."""

from argparse import ArgumentParser, Namespace

from sqlguard.commands.answers import Section, answer, listed, open_inventory
from sqlguard.commands.common import add_project_arguments
from sqlguard.inventory import Rows, Use
from sqlguard.questions.usage import ROLES


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="TABLE[.COLUMN]|ROUTINE", help="the name may be a pattern, such as `audit.*`")
    add_project_arguments(parser, "table", "json", "csv")
    parser.add_argument("--role", choices=ROLES, action="append", help="list only these uses; may be repeated")


def run(arguments: Namespace) -> int:
    inventory = open_inventory(arguments)
    uses = Rows.of(Use, (use for use in inventory.uses(arguments.name) if use.role in (arguments.role or ROLES)))
    return answer(arguments, inventory, {"uses": Section(uses, ("ROLE", "OPERATION", "NAME", "NOTE"), _cells)})


def _cells(use: Use) -> tuple[str, ...]:
    notes = (
        use.grantee and f"to {use.grantee}",
        use.routine and f"in {use.routine}",
        use.chain and f"by {' -> '.join(use.chain)}",
        use.side and f"as {use.side}",
        use.via and f"through {use.via}",
        "" if use.certain else "not certain",
    )
    name = f"{use.table}.{use.column_name}" if use.column_name else use.table
    return use.role, use.operation, name, listed(filter(None, notes))
