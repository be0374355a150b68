"""List the foreign keys: declared, configured, and inferred from usage or from names."""

from argparse import ArgumentParser, Namespace

from sqlguard.commands.answers import answer, open_inventory
from sqlguard.commands.common import add_project_arguments


def add_arguments(parser: ArgumentParser) -> None:
    add_project_arguments(parser, "table", "json", "csv")


def run(arguments: Namespace) -> int:
    inventory = open_inventory(arguments)
    return answer(arguments, inventory, keys=inventory.keys())
