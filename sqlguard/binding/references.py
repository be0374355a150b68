"""List the names in a query, each with the clause that it stands in."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlguard.model.expressions import STAR, ColumnRef, Condition
from sqlguard.model.facts import Query


class Site(NamedTuple):
    """Where a name stands. `visible` narrows the relations that it can mean, and `output` is its own item."""

    clause: str
    visible: range | None = None
    output: int = -1


def filters_of(query: Query) -> list[tuple[str, Condition]]:
    clauses = (("where", query.where), ("having", query.having), ("qualify", query.qualify))
    return [(clause, condition) for clause, condition in clauses if condition]


def tested_references(query: Query) -> Iterator[ColumnRef]:
    """The columns in a query's predicates."""
    for condition in (query.where, query.having, query.qualify, *query.guards, *(j.condition for j in query.joins)):
        if condition:
            yield from condition.columns()


def references_of(query: Query) -> dict[ColumnRef, Site]:
    """Every name but those in USING, which mean two columns each, and those that a write assigns to."""
    found: dict[ColumnRef, Site] = {}

    def add(references: Iterator[ColumnRef] | tuple[ColumnRef, ...], site: Site) -> None:
        for reference in references:
            found.setdefault(reference, site)

    for position, output in enumerate(query.outputs):
        site = Site("select", None, position)
        add(output.value.references, site)
        if star := output.star:
            add((star.reference,), site)
            for _, value in star.replaced:
                add(value.references, site)
            add((*star.excluded, *(each for each, _ in (*star.replaced, *star.renamed))), Site("star"))
    for at, relation in enumerate(query.relations):
        for argument in relation.arguments:
            add(argument.references, Site("from", range(at)))
    for join in query.joins:
        if join.condition:
            add(join.condition.columns(), Site("join", range(join.left, join.last + 1)))
    for clause, condition in (*filters_of(query), *(("when", guard) for guard in query.guards)):
        add(condition.columns(), Site(clause))
    for clause, value in (*(("group by", value) for value in query.group_by or ()), *query.clauses):
        add(value.references, Site(clause))
    return found


def is_star(reference: ColumnRef) -> bool:
    return reference.name == STAR and not reference.quoted
