"""List the stored tables that a script reads, writes and defines, and the routines that it calls or fires."""

from argparse import ArgumentParser, Namespace

from sqlguard.commands.answers import add_script_arguments, answer, open_script


def add_arguments(parser: ArgumentParser) -> None:
    add_script_arguments(parser)


def run(arguments: Namespace) -> int:
    inventory, script = open_script(arguments)
    return answer(arguments, inventory, deps=inventory.deps(script))
