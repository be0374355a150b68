"""Say how a query's joins and tests bear on whether a column may be NULL."""

from sqlguard.binding.binder import Binder
from sqlguard.binding.bindings import Bound
from sqlguard.datatypes.values import Typed
from sqlguard.model.expressions import Form
from sqlguard.model.queries import Query

_REJECTS_NULL = ("is not null", "=", "<>", "<", "<=", ">", ">=", "like", "ilike", "between", "in", "true", "is true")


def is_outer_joined(query: Query, relation: int) -> bool:
    """Whether a join gives NULLs for a relation's columns where it has no row."""
    return any(
        (join.first <= relation <= join.last and join.kind.startswith(("LEFT", "FULL", "OUTER")))
        or (join.left <= relation < join.first and join.kind.startswith(("RIGHT", "FULL")))
        for join in query.joins
    )


def filtered(binder: Binder, query: int, found: Typed, column: Bound) -> Typed:
    """Return what is known of a column in the rows that a query keeps."""
    if not found.nullable:
        return found
    tested = binder.memo.ask({}, _tested, binder, query)
    is_rejected = tested.get((column.query, column.relation, column.column.lower()))
    if is_rejected is not None:
        return found._replace(nullable=False if is_rejected else None)
    # A test of another of its columns may keep only the rows that an outer join matched.
    is_undone = (*column[:2], "") in tested and is_outer_joined(binder.queries[query], column.relation)
    return found._replace(nullable=None) if is_undone else found


def _tested(binder: Binder, index: int) -> dict[tuple[int, int, str], bool]:
    """Return whether each column that a query tests is sure not to be NULL. An empty name stands for its relation."""
    query, found = binder.queries[index], dict[tuple[int, int, str], bool]()
    inner = [join for join in query.joins if join.kind == "INNER JOIN"]
    for clause in filter(None, (query.where, query.having, query.qualify, *(join.condition for join in inner))):
        for test in clause.conjuncts():
            sides = (test.left, test.right) if test.operator not in ("in", "between") else (test.left,)
            plain = [side.columns[0] for side in sides if side and side.form == Form.COLUMN]
            for reference in test.columns():
                if isinstance(bound := binder.bind(index, reference), Bound):
                    key = bound.query, bound.relation, bound.column.lower()
                    found[key] = found.get(key, False) or (test.operator in _REJECTS_NULL and reference in plain)
                    found[bound.query, bound.relation, ""] = False
    for join in inner:
        for bound in (side for each in join.using for side in binder.using(index, join, each.name)):
            found[bound.query, bound.relation, bound.column.lower()] = True
    return found
