"""Draw the joins between tables, the flow of data through them, or the scripts in their order, as Mermaid or DOT."""

from argparse import ArgumentParser, Namespace
from typing import get_args

from sqlguard.commands.answers import answer_in_json, list_gaps, open_inventory, positive
from sqlguard.commands.common import add_project_arguments, notify, output_to
from sqlguard.errors import UsageError
from sqlguard.questions.edges import Kind
from sqlguard.questions.lookup import Wanted
from sqlguard.reporters.graphs import MERMAID_CHARACTERS, MERMAID_EDGES, Box, dot, ends, mermaid


def add_arguments(parser: ArgumentParser) -> None:
    add_project_arguments(parser, "mermaid", "dot", "json")
    kinds = (*get_args(Kind), "script")
    parser.add_argument("--kind", choices=kinds, default="join", help="what an edge is (default: join)")
    parser.add_argument("--sources", action="store_true", help="with the scripts, draw the tables that none makes")
    parser.add_argument("--around", metavar="NAME", help="draw only what is near this table, pattern or script")
    parser.add_argument("--hops", type=positive, metavar="N", help="how far from it to go (default: 1)")


def run(arguments: Namespace) -> int:
    around, hops, of_scripts = arguments.around, arguments.hops or 1, arguments.kind == "script"
    if arguments.hops and around is None:
        raise UsageError("--hops needs --around")
    if arguments.sources and not of_scripts:
        raise UsageError("--sources needs --kind script")
    inventory = open_inventory(arguments)
    if of_scripts:
        edges = inventory.script_graph(sources=arguments.sources, around=around, hops=hops)
    else:
        edges = inventory.graph(arguments.kind, around=around, hops=hops)
    alone = (Box(step.name) for step in inventory.order()) if of_scripts and around is None else ()
    boxes = sorted({*alone, *(box for edge in edges for box in ends(edge))}, key=lambda box: (box.name.lower(), box))
    if arguments.format == "json":
        scripts = {"scripts": [box.name for box in boxes if not box.is_source]} if of_scripts else {}
        tables = [box.name for box in boxes if box.is_source or not of_scripts]
        return answer_in_json(arguments, inventory, **scripts, tables=tables, edges=edges.items)
    marked = {box.name for box in boxes if around and Wanted(around).fits_text(box.name)}
    text = (dot if arguments.format == "dot" else mermaid)(boxes, edges, marked)
    with output_to(arguments.output) as out:
        out.write(text)
    if not boxes:
        missing = "nothing" if of_scripts else f"no {arguments.kind} between stored tables"
        notify([f"there is {missing} to draw"])
    if arguments.format == "mermaid" and (len(edges) > MERMAID_EDGES or len(text) > MERMAID_CHARACTERS):
        notify([f"{len(edges):,} edges are more than Mermaid draws by default; use --around, or --format dot"])
    list_gaps(inventory.gaps_met())
    return 0
