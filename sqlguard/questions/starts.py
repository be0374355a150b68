"""Scripts and tasks in answers: those that a question starts from, their steps, and the edges between them."""

from collections.abc import Iterator

from msgspec import Struct

from sqlguard.pipeline.dependencies import Asset, Dependencies
from sqlguard.pipeline.nodes import Node
from sqlguard.project.project import Project
from sqlguard.questions.edges import Edge
from sqlguard.questions.identities import spelled
from sqlguard.questions.lookup import Lookup, Wanted, unknown


def nodes_under(graph: Dependencies, path: str) -> list[Node]:
    """The nodes of a file or folder, given from the project root."""
    folder = f"{path}/".removeprefix("./")
    return [node for node in graph.nodes if any(each == path or each.startswith(folder) for each in node.files)]


def named(project: Project, graph: Dependencies, name: str) -> tuple[list[Node], list[Asset]]:
    """A name is taken for a task, else a table, else a script or folder."""
    if tasks := [node for node in graph.nodes if node.task and node.name == name]:
        return tasks, []
    wanted, is_path = Wanted(name), name.lower().endswith(project.config.settings.extensions)
    assets = [] if is_path else [asset for asset in graph.assets if wanted.fits(asset.name)]
    # `stage.visit` does not mean a bare `visit` as well, where the two are different tables.
    if assets := [asset for asset in assets if asset.name.schema and "." in name] or assets:
        return [], assets
    if is_path:
        return nodes_under(graph, Lookup(project).script(name)), []
    stems = (node for node in graph.nodes if f"/{node.name}".removesuffix(".sql").endswith(f"/{name}"))
    if nodes := list(stems) or nodes_under(graph, name.rstrip("/")):
        return nodes, []
    known = [*(str(asset.name) for asset in graph.assets), *(node.name for node in graph.nodes if node.task)]
    raise unknown("script, task or table", name, known)


def boxes(project: Project, graph: Dependencies, name: str) -> set[str]:
    """Return what a name means in a graph of scripts. A table is there as a source, or by those that make it."""
    nodes, assets = named(project, graph, name)
    nodes += [node for asset in assets for node, _ in asset.stages[min(asset.stages)] if not asset.is_source]
    return {*(node.name for node in nodes), *(spelled(graph.catalogue, asset.name) for asset in assets)}


def changed(now: Project, then: Project, paths: set[str]) -> Iterator[tuple[Node | None, Node | None]]:
    """Each node that differs between two commits, as it is and as it was. `paths` are the files that differ."""
    today, before = ({node.place: node for node in each.nodes.every} for each in (now, then))
    for place in {**today, **before}:
        new, old = today.get(place), before.get(place)
        if not new or not old or _said(new) != _said(old) or not paths.isdisjoint(step_of(new).files):
            yield new, old


def _said(node: Node) -> object:
    """What a task is, wherever in its file it stands."""
    if not node.task:
        return None
    texts = [text for each in node.task.commands for text in (each.code, each.file, each.table, each.cleanup)]
    texts += [text for each in node.task.outputs for text in (each.name, each.column)]
    return [text and text.value for text in texts], [other.name for other in node.depends_on]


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
