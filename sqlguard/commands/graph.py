"""Draw the joins between tables, or the flow of data through them, as Mermaid or DOT."""

from argparse import ArgumentParser, Namespace
from typing import get_args

from sqlguard.commands.answers import list_gaps_met, open_inventory, positive
from sqlguard.commands.common import add_format_arguments, add_project_arguments, notify, output_to
from sqlguard.errors import UsageError
from sqlguard.questions.edges import Kind
from sqlguard.questions.lookup import Wanted
from sqlguard.reporters.graphs import MERMAID_CHARACTERS, MERMAID_EDGES, dot, mermaid
from sqlguard.reporters.plain import write_json


def add_arguments(parser: ArgumentParser) -> None:
    add_project_arguments(parser)
    add_format_arguments(parser, "mermaid", "dot", "json")
    parser.add_argument("--kind", choices=get_args(Kind), default="join", help="what an edge is (default: join)")
    parser.add_argument("--around", metavar="TABLE", help="draw only what is near this table or pattern")
    parser.add_argument("--hops", type=positive, metavar="N", help="how far from that table to go (default: 1)")


def run(arguments: Namespace) -> int:
    if arguments.hops and arguments.around is None:
        raise UsageError("--hops needs --around")
    inventory = open_inventory(arguments)
    edges = inventory.graph(arguments.kind, around=arguments.around, hops=arguments.hops or 1)
    tables = sorted({name for edge in edges for name in (edge.source, edge.target)}, key=lambda name: name.lower())
    with output_to(arguments.output) as out:
        if arguments.format == "json":
            write_json({"tables": tables, "edges": edges.items, "gaps": inventory.gaps_met().items}, out)
            return 0
        marked = set(filter(Wanted(arguments.around).fits_text, tables)) if arguments.around else set()
        text = (dot if arguments.format == "dot" else mermaid)(tables, edges, marked)
        out.write(text)
    if not edges:
        notify([f"there is no {arguments.kind} between stored tables to draw"])
    if arguments.format == "mermaid" and (len(edges) > MERMAID_EDGES or len(text) > MERMAID_CHARACTERS):
        notify([f"{len(edges):,} edges are more than Mermaid draws by default; use --around, or --format dot"])
    list_gaps_met(inventory)
    return 0
