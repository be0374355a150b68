"""EXISTS and IN subqueries, as joins."""

from functools import cached_property

from sqlguard.joins.blocks import QueryBlock
from sqlguard.joins.joins import Join, Linkage, correlations
from sqlguard.joins.links import (
    Key,
    nested_queries,
    operands,
    outer_references,
)
from sqlguard.joins.sources import Source
from sqlguard.model.expressions import STAR
from sqlguard.model.queries import JoinClause, SemiJoin


class SubqueryJoin(Join):
    """An EXISTS or IN subquery. Its target is the first source inside it."""

    def __init__(self, block: QueryBlock, semi: SemiJoin) -> None:
        super().__init__(block, JoinClause(semi.kind, "semi", semi.start, semi.end, 0, 0, -1))
        self._semi = semi
        queries = block.binder.queries
        self._inner = [at for at in nested_queries(block.binder, semi.query) if queries[at].relations]

    @property
    def is_join(self) -> bool:
        """An EXISTS that does not refer to the query around it joins nothing."""
        return bool(
            self._inner and self.block.query.relations and (self._semi.operands or self.keys or self._is_correlated)
        )

    @property
    def _is_correlated(self) -> bool:
        return any(True for _ in outer_references(self._binder, self._semi.query))

    @property
    def target(self) -> Source:
        return self.keys[0].right.source if self.keys else Source(self._binder, min(self._inner), 0)

    @property
    def joined(self) -> list[Source]:
        return [self.target]

    @cached_property
    def keys(self) -> list[Key]:
        binder, queries = self._binder, self._binder.queries
        keys = []
        for inner in queries[self._semi.query].branches or (self._semi.query,):
            for tested, output in zip(self._semi.operands, queries[inner].outputs, strict=False):
                if output.name != STAR:
                    left = [(ref, binder.bind(self.block.index, ref)) for ref in tested.columns]
                    right = [(ref, binder.bind(inner, ref)) for ref in output.value.columns]
                    keys += [
                        Key(one, other)
                        for one in operands(binder, tested, left)
                        for other in operands(binder, output.value, right)
                    ]
        return keys + correlations(self.block, self._semi.query)

    @cached_property
    def linkage(self) -> Linkage:
        return "keys" if self.keys else "unknown"
