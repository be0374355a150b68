"""List who reads, writes, defines or calls a table, a column or a routine, who reaches it, and who is granted it."""

from argparse import ArgumentParser, Namespace

from sqlguard.commands.answers import answer, open_inventory
from sqlguard.commands.common import add_project_arguments
from sqlguard.questions.usage import ROLES


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="TABLE[.COLUMN]|ROUTINE", help="the name may be a pattern, such as `audit.*`")
    add_project_arguments(parser, "table", "json", "csv")
    parser.add_argument("--role", choices=ROLES, action="append", help="list only these uses; may be repeated")


def run(arguments: Namespace) -> int:
    inventory = open_inventory(arguments)
    uses = inventory.uses(arguments.name).where(lambda use: use.role in (arguments.role or ROLES))
    return answer(arguments, inventory, uses=uses)
