"""List the names in a query, each with the clause that it stands in."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sqlguard.model.expressions import STAR, ColumnRef, Condition
from sqlguard.model.queries import Query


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


def references_in(query: Query) -> Iterator[tuple[Site, Iterable[ColumnRef]]]:
    """Every name but those in USING, which mean two columns each, and those that a write assigns to."""
    groups = _by_clause(query)
    if not query.one_sided:
        return groups
    return ((_narrowed(site, query, each), (each,)) for site, references in groups for each in references)


def _narrowed(site: Site, query: Query, reference: ColumnRef) -> Site:
    """A MERGE's row that has no match has the columns of one side only."""
    for start, end, is_target in query.one_sided:
        if start <= reference.start < end:
            return site._replace(visible=range(1) if is_target else range(1, len(query.relations)))
    return site


def _by_clause(query: Query) -> Iterator[tuple[Site, Iterable[ColumnRef]]]:
    for position, output in enumerate(query.outputs):
        site = Site("select", None, position)
        yield site, output.value.references
        if star := output.star:
            yield site, (star.reference, *(each for _, value in star.replaced for each in value.references))
            own = [
                at for at, each in enumerate(query.relations) if each.alias.lower() == star.reference.qualifier.lower()
            ]
            visible = range(own[0], own[0] + 1) if own and star.reference.qualifier else None
            yield Site("star", visible), (*star.excluded, *(each for each, _ in (*star.replaced, *star.renamed)))
    for at, relation in enumerate(query.relations):
        for argument in relation.arguments:
            yield Site("from", range(at)), argument.references
    for join in query.joins:
        if join.condition:
            yield Site("join", range(join.left, join.last + 1)), join.condition.columns()
    for clause, condition in (*filters_of(query), *(("when", guard) for guard in query.guards)):
        yield Site(clause), condition.columns()
    for clause, value in (*(("group by", value) for value in query.group_by or ()), *query.clauses):
        yield Site(clause), value.references


def references_of(query: Query) -> dict[ColumnRef, Site]:
    found: dict[ColumnRef, Site] = {}
    for site, references in references_in(query):
        for reference in references:
            found.setdefault(reference, site)
    return found


def is_star(reference: ColumnRef) -> bool:
    return reference.name == STAR and not reference.quoted
