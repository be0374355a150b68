"""List scripts, and the tasks of a sqmake.yml, each after those that it depends on."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from sqlguard.commands.answers import answer_in_json, list_gaps, open_inventory
from sqlguard.commands.common import add_project_arguments, notify, output_to
from sqlguard.model.report import path_shower
from sqlguard.pipeline.cycles import cycle_text
from sqlguard.reporters.plain import log_line


def add_arguments(parser: ArgumentParser) -> None:
    add_project_arguments(parser, "text", "json")


def run(arguments: Namespace) -> int:
    inventory = open_inventory(arguments)
    steps, cycles, left_out = inventory.order(), inventory.cycles(), inventory.left_out()
    if arguments.format == "json":
        names = [[link.name for link in links] for links in cycles]
        return answer_in_json(arguments, inventory, order=steps.items, cycles=names, left_out=left_out)
    clickable = path_shower(inventory.root, Path.cwd())
    with output_to(arguments.output) as out:
        for step in steps:
            cells = [step.name] * step.is_task + [clickable(path) for path in step.files]
            out.write("\t".join(map(log_line, cells)) + "\n")
    notify(f"{clickable(path)} is left out, since {reason}" for path, reason in left_out.items())
    notify(f"no order satisfies this cycle: {cycle_text(links)}" for links in cycles)
    list_gaps(inventory.gaps_met())
    return 0
