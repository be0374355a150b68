"""Match a query's columns by position with those of an alias list, a union's first branch or a write's target."""

from collections.abc import Sequence

from sqlguard.binding.binder import Binder
from sqlguard.lineage.nodes import Certainty, Edge, OfQuery, Wanted
from sqlguard.model.expressions import STAR
from sqlguard.model.facts import Fill, WriteClause
from sqlguard.model.names import TableName


def at_position(binder: Binder, query: int, position: int, names: Sequence[str], wanted: Wanted) -> list[Edge]:
    """Return the output of a query that is taken for `names[position]`."""
    columns = binder.heading(query).columns
    from_end = len(names) - position
    if position < columns.lead or procedure_behind(binder, query):
        return [Edge(OfQuery(binder, wanted.to(position, wanted.field), query))]
    if columns.is_listed:
        return []
    if STAR not in names and 0 < from_end <= columns.trail:
        return [Edge(OfQuery(binder, wanted.to(len(columns.names) - from_end, wanted.field), query))]
    # A `*` hides the positions. Its columns are most likely named as those that they fill, and may not be.
    others = {name.lower() for name in (*names, *columns.names[: columns.lead])} - {STAR}
    edges = [Edge(OfQuery(binder, wanted.all_but(others), query), certainty=Certainty.ASSUMED)]
    if position < len(names) and names[position] not in ("", STAR):
        edges.insert(0, Edge(OfQuery(binder, wanted.to(names[position], wanted.field, wanted.sure), query)))
    return edges


def procedure_behind(binder: Binder, query: int) -> TableName | None:
    """Return the procedure whose result sets a query stands for, as in `INSERT ... EXEC`."""
    own = binder.queries[query]
    called = binder.called(own.relations[0]) if len(own.relations) == 1 and not own.is_select else ()
    is_procedure = called and all(each.routine.kind == "procedure" for each in called)
    return own.relations[0].call if is_procedure else None


def filled_columns(binder: Binder, write: WriteClause, fill: Fill, target: TableName) -> Sequence[str]:
    """Return the columns that a fill's outputs go to, in order. Empty where they go by name, or that is not known."""
    if fill.columns:
        return [column.name for column in fill.columns]
    if fill.by_name:
        return ()
    if is_definition(write):
        made = binder.table(target, write.statement + 1)
        return made.source.names if made and made.source else ()
    table = binder.table(binder.catalogue.real_name(target, binder.file, write.statement), write.statement)
    names = (table and table.column_names()) or []
    given = binder.heading(fill.query).columns
    if table and binder.dialect.skips_generated_columns and not (given.is_listed and len(given.names) == len(names)):
        generated = {name for name, column in table.columns.items() if column.is_generated}
        is_one_short = table.source and not generated and given.is_listed and len(names) == len(given.names) + 1
        # SELECT INTO copies an identity column, which comes first.
        names = names[1:] if is_one_short else [name for name in names if name.lower() not in generated]
    if names and (fill.fixed or fill.last):
        names = [*(name for name in names if name.lower() not in (*fill.fixed, *fill.last)), *fill.last]
    return names


def is_definition(write: WriteClause) -> bool:
    """Whether a write makes its table or view, and so gives it its columns."""
    return write.operation == "create-as" or (write.operation == "replace" and not write.actions)


def filled(binder: Binder, write: WriteClause, fill: Fill, target: TableName, wanted: Wanted) -> list[Edge]:
    """Return the outputs that one fill puts in a column of its target."""
    names = filled_columns(binder, write, fill, target)
    if not names:
        return _by_name(binder, write, fill, target, wanted)
    if wanted.column == STAR and not wanted.left_out and not fill.assigns:
        return [Edge(OfQuery(binder, wanted, fill.query))]
    column = str(wanted.column).lower()
    chosen = [
        at for at, name in enumerate(names) if column in (STAR, name.lower()) and name.lower() not in wanted.left_out
    ]
    if fill.assigns:
        # MySQL's SET list may be for several tables.
        own = [at for at in chosen if write.table or fill.columns[at] in write.columns]
        return [Edge(OfQuery(binder, wanted.to(at, wanted.field), fill.query)) for at in own]
    return [edge for at in chosen for edge in at_position(binder, fill.query, at, names, wanted)]


def _by_name(binder: Binder, write: WriteClause, fill: Fill, target: TableName, wanted: Wanted) -> list[Edge]:
    given = binder.heading(fill.query).columns
    if wanted.column == STAR and fill.by_name and (table := binder.table(target, write.statement)):
        unused = {name for name in given.positions if name != STAR and table.has_column(name) is False}
        wanted = wanted.all_but(wanted.left_out | unused)
    if (
        wanted.column == STAR
        or fill.by_name
        or is_definition(write)
        or given.has(str(wanted.column).lower()) is not False
    ):
        return [Edge(OfQuery(binder, wanted, fill.query))]
    # With no column list and no DDL, any output may be the one.
    return [Edge(OfQuery(binder, wanted.to(STAR), fill.query), certainty=Certainty.ASSUMED)]
