"""The names in a script, each with every table that it may come from."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlguard.binding.binder import Binder
from sqlguard.binding.bindings import Binding
from sqlguard.binding.references import is_star
from sqlguard.joins.blocks import QueryBlock
from sqlguard.lineage.nodes import Wanted
from sqlguard.lineage.origins import Origins, dependencies
from sqlguard.lineage.outputs import of_binding
from sqlguard.model.expressions import ColumnRef
from sqlguard.questions.identities import spelled


class Mention(NamedTuple):
    """A column's name in a clause, with what it is bound to."""

    query: int
    clause: str
    reference: ColumnRef
    bound: Binding


def mention(binder: Binder, query: int, clause: str, reference: ColumnRef) -> Mention:
    return Mention(query, clause, reference, binder.bind(query, reference))


def origins_of(binder: Binder, named: Mention) -> Origins:
    if named.reference.unknown:
        return ()
    return dependencies(of_binding(binder, named.query, named.reference, named.bound, Wanted()))


def mentions(binder: Binder) -> Iterator[Mention]:
    """Every column that a script refers to."""
    assigning = {fill.query for write in binder.facts.writes for fill in write.fills if fill.assigns or not write.table}
    for index, query in enumerate(binder.queries):
        in_joins = {each.reference: each for each in _in_joins(binder, index)} if query.joins else {}
        yield from in_joins.values()
        for reference, site in binder.references(index).items():
            if reference not in in_joins and not is_star(reference):
                clause = "select" if site.clause == "star" else site.clause
                yield mention(binder, index, "set" if clause == "select" and index in assigning else clause, reference)
        # An ordinal or ALL stands for an item of the select list.
        for reference in (each for value in query.group_by or () for each in value.references):
            if binder.references(index)[reference].clause != "group by":
                yield mention(binder, index, "group by", reference)


def _in_joins(binder: Binder, index: int) -> Iterator[Mention]:
    block = QueryBlock(binder, index)
    for clause in block.query.joins:
        own = set(clause.condition.columns()) if clause.condition else set()
        for test in block.on(clause):
            yield from (Mention(index, "join", *each) for each in (*test.left, *test.right) if each[0] in own)
        for named in clause.using:
            for bound in binder.using(index, clause, named.name):
                alias = block.query.relations[bound.relation].alias
                yield Mention(
                    index, "join", ColumnRef(named.name, named.start, named.end, alias, bound.relation), bound
                )


class Sources(NamedTuple):
    """`tables` are the stored tables and views that a script itself names, and `columns` lie behind any views."""

    tables: tuple[str, ...]
    columns: tuple[str, ...]
    certain: bool


def sources_of(binder: Binder, origins: Origins) -> Sources:
    tables = {spelled(binder.catalogue, origin.surface) for origin in origins}
    named = [(f"{spelled(binder.catalogue, origin.table)}.{origin.column}", origin.certain) for origin in origins]
    columns = {text.lower(): text for text, _ in named}
    proven = {text.lower() for text, is_certain in named if is_certain}
    return Sources(
        tuple(sorted(tables, key=str.lower)),
        tuple(columns[key] for key in sorted(columns)),
        len(proven) == len(columns),
    )
