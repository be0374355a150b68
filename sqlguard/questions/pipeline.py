"""The order of scripts and tasks, and the edges between them."""

from collections.abc import Iterator

from msgspec import Struct

from sqlguard.pipeline.dependencies import Dependencies
from sqlguard.pipeline.nodes import Node
from sqlguard.questions.edges import Edge
from sqlguard.questions.identities import spelled


class Step(Struct, frozen=True):
    """A script, or a task with the SQL `files` that it runs."""

    name: str
    script_name: str
    line: int
    is_task: bool
    files: tuple[str, ...]


def step_of(node: Node) -> Step:
    return Step(node.name, node.path, node.line, bool(node.task), tuple(node.files[1:] if node.task else node.files))


def script_edges(graph: Dependencies, nodes: list[Node], sources: bool) -> Iterator[Edge]:
    """The edges that end at some nodes. One from a source table has the kind `source`."""
    for node in nodes:
        for other, accesses in graph.upstream(node).items():
            tables = tuple(dict.fromkeys(spelled(graph.catalogue, each.asset.name) for each in accesses))
            place = (accesses[0].access.path, accesses[0].access.line) if accesses else (node.path, node.line)
            yield Edge("script", other.name, node.name, tables, len(tables), 1, *place)
        read = {
            spelled(graph.catalogue, asset.name): access
            for asset, _, access in graph.accesses[node]
            if access.reads and asset.is_source
        }
        for name, access in read.items() if sources else ():
            yield Edge("source", name, node.name, (), 1, 1, access.path, access.line)
