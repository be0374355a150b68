"""Subqueries that stand for a value, and are tied by keys to the query around them."""

from collections.abc import Iterator

from sqlguard.binding.binder import Binder
from sqlguard.joins.blocks import QueryBlock
from sqlguard.joins.subquery_joins import SubqueryJoin
from sqlguard.model.queries import SemiJoin


def correlated_subqueries(binder: Binder) -> Iterator[SubqueryJoin]:
    """Those after EXISTS and IN are among a script's joins, and are left out."""
    outers = {query.outer for query in binder.queries}
    for index, query in enumerate(binder.queries):
        inside = {each for value in query.values() for each in value.subqueries} if index in outers else set()
        for subquery in sorted(inside - {semi.query for semi in query.semi_joins}):
            start = binder.queries[subquery].start
            clause = SemiJoin("SEMI JOIN", start, start + len("SELECT"), subquery, ())
            if (join := SubqueryJoin(QueryBlock(binder, index), clause)).keys:
                yield join
