"""Tell a query that only looks up a table's first or last date."""

from sqlguard.joins.sources import Source, declared_type
from sqlguard.model.expressions import ColumnRef, Form, Value
from sqlguard.model.naming import is_named_like_calendar, is_named_like_instant, is_named_like_time


def looks_up_a_date(source: Source) -> bool:
    """As `SELECT MAX(load_date) FROM t` does, which is how an incremental load finds where it stopped."""
    query = source.binder.queries[source.query]
    if len(query.relations) > 1 or query.group_by is not None or query.semi_joins:
        return False
    taken = [(output.value, column) for output in query.outputs for column in output.value.references]
    is_plain = all(
        not (each.star or each.value.subqueries) and (each.value.columns or each.value.form == Form.CONSTANT)
        for each in query.outputs
    )
    return is_plain and bool(taken) and all(_is_extreme(*each) and _is_date(source, each[1]) for each in taken)


def _is_extreme(value: Value, column: ColumnRef) -> bool:
    functions = value.functions_by_part().get(column.start, ())
    return value.form == Form.AGGREGATE and not {"max", "min"}.isdisjoint(functions)


def _is_date(source: Source, column: ColumnRef) -> bool:
    declared = declared_type(source, column.name)
    return bool(declared and declared.family == "time") or any(
        is_named(column.name) for is_named in (is_named_like_time, is_named_like_instant, is_named_like_calendar)
    )
