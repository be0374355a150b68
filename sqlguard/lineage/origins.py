"""Walk from a column, through queries, temp tables and views, to the columns of stored tables."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from sqlguard.lineage.nodes import AfterWrites, Edge, Hop, Label, Node, OfQuery, OfTable, OfVariable
from sqlguard.lineage.step import step
from sqlguard.lineage.writes import fills_of
from sqlguard.model import limits
from sqlguard.model.expressions import STAR
from sqlguard.model.findings import Related
from sqlguard.model.names import TableName

_MAX_CHAIN = 8
_STRIDE = 64


class Origin(NamedTuple):
    """A base column that a value comes from."""

    table: TableName
    column: str
    # The first stored table or view on the way, and its column.
    surface: TableName
    surface_column: str
    # The value is unchanged, but for casts.
    exact: bool = True
    cast: bool = False
    # Rows were grouped, made distinct or thinned on the way.
    regrouped: bool = False
    via: tuple[Related, ...] = ()
    certain: bool = True

    def __str__(self) -> str:
        return f"{self.table}.{self.column}"

    @property
    def identity(self) -> str:
        """How a baseline's subject names it."""
        return f"{self.surface.key}.{self.surface_column.lower()}"


Origins = tuple[Origin, ...]


def origins(node: Node) -> Origins:
    """Return the columns that a value provably comes from, within reach of its own statement.

    Rules judge joins by these.
    """
    return node.memo.ask((), _walk, node, True)


def dependencies(edges: list[Edge]) -> Origins:
    """Return every column that may bear on a value: also those that steer, are uncertain or come by variables."""
    return _gathered(edges, None, is_strict=False)


def _behind(node: Node, is_strict: bool) -> Origins:
    # A table is only a step away from what is remembered anyway.
    if type(node) is OfTable and node.table.temporary:
        return _of_table(node, is_strict)
    return node.memo.ask((), _walk, node, is_strict)


def _walk(node: Node, is_strict: bool) -> Origins:
    if isinstance(node, OfTable):
        return _of_table(node, is_strict)
    if isinstance(node, AfterWrites) and node.count > _STRIDE:
        # In strides, so that a long run of writes is no deep recursion.
        node.memo.ask((), _walk, replace(node, count=node.count - _STRIDE), is_strict)
    found = _gathered(step(node), node, is_strict)
    if isinstance(node, OfQuery):
        query = node.binder.queries[node.query]
        if query.group_by is not None or query.distinct or query.thinned:
            return tuple([each if each.regrouped else each._replace(regrouped=True) for each in found])
    if is_strict and isinstance(node, AfterWrites) and len(found) > limits.TEMP_TABLE_ORIGINS:
        return _thinned(found)
    return found


def _of_table(node: OfTable, is_strict: bool) -> Origins:
    binder, name, column = node.binder, node.table, str(node.wanted.column)
    if is_strict and column == STAR:
        return ()
    itself = Origin(name, column, name, column)
    if name.temporary:
        found = _gathered(step(node), node, is_strict)
        is_fed = found or is_strict or any(each.clause.query >= 0 for each in fills_of(binder, name, node.statement))
        return found if is_fed else (itself,)
    table = binder.table(name, node.statement)
    if not table or not (table.synonym_for or (table.kind == "view" and table.source)):
        return (itself,)
    return _gathered(step(node), node, is_strict) or (itself._replace(exact=False),)


def _gathered(edges: list[Edge], node: Node | None, is_strict: bool) -> Origins:
    if is_strict:
        edges = list(filter(_is_proven_here, edges))
    if len(edges) == 1:
        return _along(edges[0], _behind(edges[0].node, is_strict), node)
    found: dict[tuple[str, str, str], Origin] = {}
    for edge in edges:
        behind = _behind(edge.node, is_strict)
        if isinstance(node, AfterWrites) and found:
            behind = tuple([each for each in behind if not _is_known(each, found)])
        for origin in _along(edge, behind, node):
            if not _is_known(origin, found):
                found[_key(origin)] = origin
    return tuple(found.values())


def _is_proven_here(edge: Edge) -> bool:
    node, label, certainty, hop, _, _ = edge
    return not (certainty or label is Label.STEERING or type(node) is OfVariable or (hop and hop.kind == "call"))


def _key(origin: Origin) -> tuple[str, str, str]:
    return origin.surface.key, origin.table.key, origin.column.lower()


def _is_known(origin: Origin, found: dict[tuple[str, str, str], Origin]) -> bool:
    known = found.get(_key(origin))
    return known is not None and known.certain >= origin.certain


def _along(edge: Edge, found: Origins, node: Node | None) -> Origins:
    """Return origins as they are on the near side of an edge."""
    if edge.label:
        found = shaped(found, edge.label)
    if edge.certainty:
        found = tuple([each._replace(certain=False) for each in found])
    if edge.hop and edge.hop.kind in ("write", "view", "synonym"):
        found = tuple([_through(each, edge.hop, node) for each in found])
    return found


def _through(origin: Origin, hop: Hop, node: Node | None) -> Origin:
    message = str(hop.name) if hop.kind == "synonym" else f"{hop.name} takes {hop.column} from {origin.surface}"
    if hop.kind == "view" and isinstance(node, OfTable):
        message = f"view {message}"
        origin = origin._replace(surface=node.table, surface_column=str(hop.column))
    return origin._replace(via=(Related(hop.location, message), *origin.via[: _MAX_CHAIN - 1]))


def shaped(found: Iterable[Origin], label: Label) -> Origins:
    if label == Label.CAST:
        return tuple([each._replace(cast=True) for each in found])
    return tuple([each._replace(exact=False) if each.exact and label else each for each in found])


def distinct(found: Iterable[Origin]) -> Origins:
    kept: dict[tuple[str, str, str], Origin] = {}
    for origin in found:
        kept.setdefault(_key(origin), origin)
    return tuple(kept.values())


def _thinned(found: Origins) -> Origins:
    """Return the first few, and one from each further schema."""
    kept = list(found[: limits.TEMP_TABLE_ORIGINS])
    places = {(each.surface.known_database, each.surface.known_schema) for each in kept}
    for each in found[limits.TEMP_TABLE_ORIGINS :]:
        if (place := (each.surface.known_database, each.surface.known_schema)) not in places:
            places.add(place)
            kept.append(each)
    return tuple(kept)
