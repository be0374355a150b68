"""Find the names in a join's condition that are provably wrong."""

from typing import Literal, NamedTuple

from msgspec.structs import replace

from sqlguard.binding.descriptions import described
from sqlguard.binding.faults import fault_of
from sqlguard.binding.uses import Use
from sqlguard.joins.blocks import QueryBlock
from sqlguard.joins.links import Test
from sqlguard.joins.sources import Source
from sqlguard.model.bad_names import BadName
from sqlguard.model.findings import Doubt
from sqlguard.model.queries import JoinClause


class BadColumn(NamedTuple):
    """A column in a join's condition that cannot be bound. `sources` are those that were searched."""

    reason: Literal["no-alias", "no-column", "ambiguous", "maybe-field"]
    name: str
    qualifier: str
    sources: tuple[Source, ...]
    details: BadName

    @property
    def doubts(self) -> tuple[Doubt, ...]:
        """A name that may be a field is only here if the join has no other key, which is worth a warning."""
        doubts = self.details.doubts
        return (replace(doubts[0], at_most="warning"),) if self.reason == "maybe-field" else doubts


def bad_columns(block: QueryBlock, tests: list[Test], clause: JoinClause, has_keys: bool) -> list[BadColumn]:
    binder, index = block.binder, block.index
    references = dict.fromkeys(reference for test in tests for reference in test.condition.columns())
    bindings = [(reference, binder.bind(index, reference)) for reference in references]
    bindings += [(named, side) for named in clause.using for side in binder.using(index, clause, named.name)]
    found = []
    for reference, binding in bindings:
        use = Use(reference, block.query.statement, binding, index)
        fault = None if reference.unknown else fault_of(binder, use)
        if fault and (not has_keys if fault.reason == "maybe-field" else not fault.is_faint):
            sources = tuple(Source(binder, *place) for place in fault.searched)
            found.append(
                BadColumn(fault.reason, fault.name, reference.qualifier, sources, described(binder, use, fault))
            )
    return found
