"""The table that dbt or a like tool makes of a model's query."""

from sqlguard.model.ddl import Constraint, Definition
from sqlguard.model.facts import WriteClause
from sqlguard.model.queries import NO_QUERY, Query
from sqlguard.reading.rendering import Model


def table_of(model: Model, writes: list[WriteClause], queries: list[Query]) -> Definition:
    """`writes` has one for each rendering. For several, a query that unites them is added to `queries`."""
    own, first = [write.query for write in writes], writes[0]
    # Columns that only some renderings have may or may not be there.
    shapes: dict[object, int] = {}
    is_whole = first.query != NO_QUERY and len({_shape(queries, query, shapes, {}) for query in own}) == 1
    if own[1:]:
        queries.append(Query(queries[-1].statement, first.start, branches=tuple(own), by_name=True))
    query = len(queries) - 1 if own[1:] else first.query
    keys = [Constraint("primary", model.unique_key, first.start)] if model.unique_key else []
    made = Definition("table", model.table, first.start, first.end, first.statement, query=query)
    made = made.declaring(model.columns, keys)
    if model.is_disabled:
        return made.opened("the model is disabled")
    if model.is_custom:
        return made.opened("its materialization may add columns")
    return made if model.is_declared or is_whole else made.opened("its columns depend on how it is rendered")


def _shape(queries: list[Query], index: int, shapes: dict[object, int], known: dict[int, int]) -> int:
    """A number that is the same for queries whose columns have the same names."""
    if index == NO_QUERY or index in known:
        return known.get(index, -1)
    query, known[index] = queries[index], -1
    stars = [each.star for each in query.outputs if each.star]
    qualifiers = {star.reference.qualifier.lower() for star in stars}
    shape = (
        tuple(each.name.lower() for each in query.outputs),
        tuple((star.reference.qualifier, *(each.name for each in star.excluded)) for star in stars),
        tuple(
            (each.table, each.column_aliases, _shape(queries, each.query, shapes, known))
            for each in query.relations
            if qualifiers & {"", each.alias.lower()}
        ),
        tuple(_shape(queries, each, shapes, known) for each in query.branches[: None if query.by_name else 1]),
    )
    known[index] = shapes.setdefault(shape, len(shapes))
    return known[index]
