"""Where a column comes from: each hop back through stored tables and views, as far as the sources."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from sqlguard.binding.binder import binder_of
from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.lineage.nearest import Nearest, fills, nearest
from sqlguard.lineage.nodes import Certainty, OfTable, Shared, Wanted
from sqlguard.model.findings import Location
from sqlguard.model.names import TableName
from sqlguard.project.project import Script
from sqlguard.questions.columns import made_columns
from sqlguard.questions.identities import spelled


class TraceStep(Struct, frozen=True):
    """One hop on the way back from `output`: a script gives a column of `table` its values from a source column.

    `table` is None for a result set, and `source_table` for a value that no table gives. `is_origin` says that
    nothing in the project fills the source column from another. Each hop comes before those behind it.
    """

    script_name: str
    line: int
    output: str
    depth: int
    table: str | None
    column_name: str
    source_table: str | None
    source_column: str | None
    how: str
    is_origin: bool
    certain: bool


class _Link(NamedTuple):
    at: Location
    table: str | None
    column: str
    source: Nearest


def of_script(script: Script, column: str | None = None) -> list[TraceStep]:
    """For each column that it returns or stores, or for those of one name."""
    binder, rows = script.binder, list[TraceStep]()
    for made in made_columns(binder):
        if (made.target and made.target.temporary) or (column and column.lower() != made.name.lower()):
            continue
        table = spelled(binder.catalogue, made.target) if made.target else None
        at = binder.locate(made.offset, made.offset + 1)
        links = [_Link(_place(each, at), table, made.name, each) for each in nearest(made.edges, binder)]
        output = f"{table}.{made.name}" if table else made.name
        constant = TraceStep(at.path, at.line, output, 1, table, made.name, None, None, "constant", True, True)
        rows += _steps(output, links) if links else [constant]
    return list(dict.fromkeys(rows))


def of_column(catalogue: Catalogue, table: TableName, column: str) -> list[TraceStep]:
    """For a stored column, as all scripts together fill it."""
    output = f"{spelled(catalogue, table)}.{column}"
    return list(_steps(output, _links_into(Shared(catalogue, Wanted(column), table))))


def _place(source: Nearest, otherwise: Location) -> Location:
    """Where the script names the column, if it does."""
    if source.named and source.named[0].path == otherwise.path:
        binder, reference = source.named
        return binder.locate(reference.start, reference.end)
    return otherwise


def _links_into(node: OfTable | Shared) -> list[_Link]:
    catalogue = node.catalogue if isinstance(node, Shared) else node.binder.catalogue
    return [
        _Link(_place(source, at), spelled(catalogue, node.table), str(node.wanted.column), source)
        for hop, edges in fills(node)
        for at in [hop.location]
        for source in nearest(edges, binder_of(catalogue.files[at.path], catalogue))
    ]


def _steps(output: str, links: list[_Link]) -> Iterator[TraceStep]:
    """Depth first. A hop that several ways lead to is given once."""
    pending, seen = [(1, link) for link in reversed(links)], set()
    while pending:
        depth, (at, table, column, (node, label, certainty, _)) = pending.pop()
        source, source_column = spelled(node.binder.catalogue, node.table), str(node.wanted.column)
        if (key := (at.path, table, column.lower(), source, source_column.lower())) in seen:
            continue
        seen.add(key)
        behind: list[_Link] = node.memo.ask([], _links_into, node)
        hop = table, column, source, source_column, label.name.lower()
        yield TraceStep(at.path, at.line, output, depth, *hop, is_origin=not behind, certain=not certainty)
        # What is only assumed would bring in all that feeds every column in its scope.
        if certainty < Certainty.ASSUMED:
            pending += [(depth + 1, link) for link in reversed(behind)]
