"""List the stored tables that a script reads, writes and defines, and the routines that it calls or fires."""

from argparse import ArgumentParser, Namespace

from sqlguard.commands.answers import Section, add_script_arguments, answer, listed, open_script


def add_arguments(parser: ArgumentParser) -> None:
    add_script_arguments(parser)


def run(arguments: Namespace) -> int:
    inventory, script = open_script(arguments)
    section = Section(
        inventory.deps(script),
        ("ROLE", "NAME", "OPERATIONS", "LINES"),
        lambda row: (row.role, row.table, listed(row.operations), listed(row.lines)),
    )
    return answer(arguments, inventory, {"deps": section})
