"""Keep the faults that a statement has however its template or dynamic text comes out."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Protocol

from sqlguard.model.facts import FileFacts, Statement
from sqlguard.model.findings import Location


class _Placed(Protocol):
    @property
    def location(self) -> Location: ...


def in_every_rendering[Fault: _Placed](facts: FileFacts, found: Iterable[tuple[int, Fault]]) -> list[Fault]:
    """Each fault comes with its statement. Branches are rendered in combinations that may never be run."""
    places: dict[tuple[int, Location], dict[int, Fault]] = defaultdict(dict)
    for number, fault in found:
        if _shows_its_clauses(facts.statements[number]):
            places[facts.statements[number].start, fault.location].setdefault(number, fault)
    if not places:
        return []
    renderings = Counter(statement.start for statement in facts.statements)
    return [next(iter(faults.values())) for (start, _), faults in places.items() if len(faults) == renderings[start]]


def _shows_its_clauses(statement: Statement) -> bool:
    return not statement.is_assembled and (not statement.incomplete or statement.hides_only_values)
