"""Find the names in a join's condition that are provably wrong."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from sqlguard.binding.faults import fault_in
from sqlguard.joins.links import Key, Test
from sqlguard.joins.scope import Scope
from sqlguard.joins.sources import Source


class BadColumn(NamedTuple):
    """A column in a join's condition that cannot be bound. `sources` are those that were searched."""

    reason: Literal["no-alias", "no-column", "ambiguous", "maybe-field"]
    name: str
    qualifier: str
    sources: tuple[Source, ...]


def bad_columns(scope: Scope, tests: list[Test], using: list[Key], has_keys: bool) -> list[BadColumn]:
    if scope.statement.incomplete:
        return []
    found = [bad for test in tests for bad in _bad_in(scope, test) if not (bad.reason == "maybe-field" and has_keys)]
    found += [
        BadColumn("no-column", side.columns[0], "", (side.source,))
        for key in using
        for side in key
        if side.source.has_column(side.columns[0]) is False
    ]
    return list(dict.fromkeys(found))


def _bad_in(scope: Scope, test: Test) -> Iterator[BadColumn]:
    for reference in test.condition.columns():
        if fault := fault_in(scope.binder, scope.index, reference):
            sources = tuple(Source(scope.binder, *place) for place in fault.searched)
            yield BadColumn(fault.reason, fault.name, reference.qualifier, sources)
