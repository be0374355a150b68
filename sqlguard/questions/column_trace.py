"""Where a column comes from: each hop back through stored tables and views, as far as a source or a dead end."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlguard.binding.binder import Binder, binder_of
from sqlguard.binding.headings import Passed
from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.lineage.fills import is_definition
from sqlguard.lineage.nearest import Nearest, fills, nearest
from sqlguard.lineage.nodes import Certainty, Edge, Node, OfQuery, OfRelation, OfTable, OfVariable, Shared, Wanted
from sqlguard.lineage.step import step
from sqlguard.lineage.writes import are_one, writes_to
from sqlguard.model.expressions import STAR, Form, TermKind
from sqlguard.model.findings import Location
from sqlguard.model.names import TableName
from sqlguard.pipeline.walks import post_order
from sqlguard.project.project import Script
from sqlguard.questions.columns import made_columns
from sqlguard.questions.identities import is_placeholder, spelled
from sqlguard.questions.rows import Row

# How a value comes about if no table gives it. Of several, the first is told.
_DEAD_ENDS = ("not analysed", "placeholder", "unknown", "parameter", "function", "row count", "constant")


class TraceStep(Row, frozen=True):
    """One hop on the way back from `output`: a script gives a column of `table` its values from a source column.

    `table` is None for a result set. With no `source_table` it is a dead end, and `how` says of which kind.
    `is_origin` says that the source column is filled from outside the project. Each hop comes before those behind it.
    """

    output: str
    depth: int
    table: str | None
    column_name: str
    source_table: str | None
    source_column: str | None
    how: str
    is_origin: bool
    certain: bool


class _Hop(NamedTuple):
    """`source` is a column, or the kind of a dead end."""

    at: Location
    source: Nearest | str


def of_script(script: Script, column: str | None = None) -> list[TraceStep]:
    """Return the trace of each column that it returns or stores, or of those of one name."""
    binder, rows = script.binder, list[TraceStep]()
    for offset, target, name, edges in made_columns(binder):
        if not (target and target.temporary) and (column or name).lower() == name.lower():
            hops = _hops(edges, binder, binder.locate(offset, offset + 1))
            rows += _steps(spelled(binder.catalogue, target, script.path) if target else None, name, hops, set())
    return list(dict.fromkeys(rows))


def of_column(catalogue: Catalogue, table: TableName, column: str, seen: set[object]) -> Iterator[TraceStep]:
    """Yield the trace of a stored column, as all scripts together fill it, but for the hops that have been `seen`."""
    return _steps(spelled(catalogue, table), column, _hops_into(Shared(catalogue, Wanted(column), table)), seen)


def _steps(table: str | None, column: str, hops: list[_Hop], seen: set[object]) -> Iterator[TraceStep]:
    """Depth first. A hop that several ways lead to is given once."""
    output, pending = f"{table}.{column}" if table else column, [(1, table, column, hop) for hop in reversed(hops)]
    while pending:
        depth, table, column, (at, source) = pending.pop()
        here, place = (at.path, table, column.lower()), (at.path, at.line, output, depth, table, column)
        if isinstance(source, str):
            if (*here, source) not in seen:
                seen.add((*here, source))
                yield TraceStep(*place, None, None, source, False, True)
            continue
        node, label, certainty, _ = source
        name, own = spelled(node.binder.catalogue, node.table, node.binder.path), str(node.wanted.column)
        if (*here, name, own.lower()) not in seen:
            seen.add((*here, name, own.lower()))
            is_open = is_placeholder(node.table) or node.table.temporary
            kind = "unknown" if node.table.temporary else "placeholder"
            behind: list[_Hop] = [_Hop(at, kind)] if is_open else node.memo.ask([], _hops_into, node)
            yield TraceStep(*place, name, own, label.name.lower(), not behind, not certainty)
            # What is only assumed would bring in all that feeds every column in its scope.
            if certainty < Certainty.ASSUMED:
                pending += [(depth + 1, name, own, hop) for hop in reversed(behind)]


def _hops_into(node: OfTable | Shared) -> list[_Hop]:
    catalogue = node.catalogue if isinstance(node, Shared) else node.binder.catalogue
    hops = []
    for write, edges in fills(node):
        binder = binder_of(catalogue.files[write.location.path], catalogue)
        # Rows that are spelled out are data, and their table is a source.
        is_data = all(isinstance(e.node, OfQuery) and _is_values(e.node) for e in edges)
        hops += [hop for hop in _hops(edges, binder, write.location) if not (is_data and hop.source == "constant")]
    return hops or list(_unfilled(catalogue, node.table))


def _is_values(node: OfQuery) -> bool:
    query = node.binder.queries[node.query]
    assigning = (fill.query for write in node.binder.facts.writes for fill in write.fills if fill.assigns)
    return not query.is_select and not query.branches and node.query not in assigning


def _unfilled(catalogue: Catalogue, table: TableName) -> Iterator[_Hop]:
    """Yield the writes that build a table, for a column to which none is seen to give a value."""
    for binder in (binder_of(catalogue.files[path], catalogue) for path in catalogue.index.writers(table)):
        for write in (each for each in writes_to(binder, table) if are_one(catalogue, table, each.table)):
            if is_definition(write.clause) or write.clause.statement in binder.file.view_statements:
                yield _Hop(write.location, "unknown" if write.clause.fills else "not analysed")
            elif write.clause.columns and any(binder.queries[fill.query].is_select for fill in write.clause.fills):
                yield _Hop(write.location, "default")


def _hops(edges: list[Edge], binder: Binder, at: Location) -> list[_Hop]:
    """Return the nearest stored columns, each where the script names it, or else the dead end."""
    found = []
    for source in nearest(edges, binder):
        named = source.named[1] if source.named and source.named[0] is binder else None
        found.append(_Hop(binder.locate(named.start, named.end) if named else at, source))
    if found:
        return found
    nodes = post_order((edge.node for edge in edges), lambda node: (edge.node for edge in step(node)))
    ends = [end for node in nodes if not step(node) for end in _dead_ends(node, at)]
    return [min(ends, key=lambda end: _DEAD_ENDS.index(str(end.source)), default=_Hop(at, "unknown"))]


def _dead_ends(node: Node, at: Location) -> Iterator[_Hop]:
    """Yield what a value is that has nothing behind it."""
    if isinstance(node, OfVariable):
        yield _Hop(at, "parameter")
    elif isinstance(node, OfRelation):
        relation = node.binder.queries[node.query].relations[node.relation]
        kind = "placeholder" if relation.table else "function" if relation.name else "constant"
        yield _Hop(node.binder.locate(relation.start, relation.end), kind)
    elif isinstance(node, OfQuery):
        (columns, fields), column = node.binder.heading(node.query), node.wanted.column
        position = column if isinstance(column, int) else columns.positions.get(column.lower(), len(fields))
        own = fields if column == STAR else fields[position : position + 1]
        values = [each.value for each in own if not isinstance(each, Passed) and not each.value.references]
        if not values or len(values) < len(own):
            yield _gap_in(node) or _Hop(at, "unknown")
        for value in values:
            is_call = value.calls or any(term.kind is TermKind.CALL for term in value.terms)
            is_count = value.form in (Form.AGGREGATE, Form.WINDOW)
            yield _Hop(at, "row count" if is_count else "function" if is_call else "constant")


def _gap_in(node: OfQuery) -> _Hop | None:
    """Return the first stretch of a query's statement that was not read."""
    facts = node.binder.facts
    own = facts.statements[facts.queries[node.query].statement]
    gaps = (gap for gap in facts.gaps if gap.start <= own.end and own.start <= gap.end)
    return next((_Hop(node.binder.locate(gap.start, gap.end), "not analysed") for gap in gaps), None)
