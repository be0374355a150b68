"""List the stored tables that a script reads, writes and defines."""

from argparse import ArgumentParser, Namespace

from sqlguard.commands.answers import Section, add_script_arguments, answer, listed, open_script


def add_arguments(parser: ArgumentParser) -> None:
    add_script_arguments(parser)


def run(arguments: Namespace) -> int:
    inventory, script = open_script(arguments)
    section = Section(
        inventory.deps(script),
        ("ROLE", "TABLE", "OPERATIONS", "LINES"),
        lambda row: (row.role, row.table, listed(row.operations), listed(row.lines)),
    )
    return answer(arguments, inventory, {"deps": section})
