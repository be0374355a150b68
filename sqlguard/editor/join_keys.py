"""Offer the ON clauses that the project's keys suggest."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import NamedTuple

from sqlguard.binding.binder import Binder
from sqlguard.binding.bindings import Place
from sqlguard.catalogue.tables import ColumnPairs, ForeignKey, Table
from sqlguard.editor.drafts import Draft
from sqlguard.editor.offers import RESERVED, Kind, Offer, column_offer, name_for, table_name
from sqlguard.joins.sources import Source
from sqlguard.keys.inference import NameInference
from sqlguard.keys.keys import refers_to
from sqlguard.model.expressions import STAR
from sqlguard.model.names import TableName
from sqlguard.model.queries import NO_QUERY
from sqlguard.model.summary import unpacked
from sqlguard.project.project import Project


class _Side(NamedTuple):
    """A table whose columns a relation has. Through a CTE or view it has only those in `renamed`."""

    table: TableName
    definition: Table | None
    renamed: dict[str, str] | None = None

    def column(self, name: str) -> str | None:
        """What the relation calls a column of the table."""
        if self.renamed is not None:
            return self.renamed.get(name.lower())
        declared = self.definition.columns.get(name.lower()) if self.definition else None
        return declared.name if declared else name


class _Link(NamedTuple):
    """Each pair is a column of the joined relation, and one of the earlier."""

    pairs: tuple[tuple[str, str], ...]
    evidence: str


def on_clauses(project: Project, found: Draft, lead: str) -> Iterator[Offer]:
    binder, use = found.binder, found.use
    if not use or use.query == NO_QUERY:
        return
    for join in binder.queries[use.query].joins:
        if join.condition and use.reference in join.condition.columns():
            joined = Source(binder, use.query, join.last)
            for at in reversed(range(join.left, join.first)):
                earlier = Source(binder, use.query, at)
                for link in _links(project, _sides_of(joined), _sides_of(earlier)):
                    yield Offer(
                        lead + _condition(link, joined.alias, joined.definition, earlier), Kind.Snippet, link.evidence
                    )


def joins(project: Project, binder: Binder, place: Place) -> Iterator[Offer]:
    """Each table that a key leads to from those before it, with its ON clause."""
    taken = {each.alias.lower() for each in binder.queries[place[0]].relations} | RESERVED
    for earlier in (Source(binder, place[0], at) for at in reversed(range(place[1]))):
        sides = _sides_of(earlier)
        for name in (each for side in sides for each in _related_tables(project, side.table)):
            if name.unknown_name or name.unknown_schema:
                continue
            table, alias = binder.table(name, earlier.statement), _alias_for(name.name, taken)
            for link in _links(project, [_Side(name, table)], sides):
                text = f"{table_name(name, binder.dialect)} {alias} ON {_condition(link, alias, table, earlier)}"
                yield Offer(text, Kind.Snippet, link.evidence)


def _alias_for(name: str, taken: set[str] | frozenset[str]) -> str:
    initials = "".join(word[0] for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)).lower() or "t"
    return next(alias for n in count(1) if (alias := initials + str(n) * (n > 1)) not in taken)


def _condition(link: _Link, alias: str, table: Table | None, earlier: Source) -> str:
    binder = earlier.binder

    def side(alias: str, table: Table | None, column: str) -> str:
        return f"{name_for(alias, binder.dialect)}." * bool(alias) + column_offer(binder, table, column, "", "").text

    return " AND ".join(
        f"{side(alias, table, a)} = {side(earlier.alias, earlier.definition, b)}" for a, b in link.pairs
    )


def _sides_of(source: Source) -> list[_Side]:
    """The relation's own table, and those from which it copies columns."""
    binder, table = source.binder, source.real_table
    copied: dict[TableName, dict[str, str]] = {}
    for name in binder.relation_columns(source.query, source.index).names:
        for origin in source.origins(name) if name not in ("", STAR) else ():
            if origin.exact and origin.table != table:
                copied.setdefault(origin.table, {}).setdefault(origin.column.lower(), name)
    sides = [_Side(name, binder.table(name, source.statement), renamed) for name, renamed in copied.items()]
    return [_Side(table, source.definition), *sides] if table else sides


def _links(project: Project, joined: list[_Side], earlier: list[_Side]) -> list[_Link]:
    """The surest first."""
    found: dict[tuple[tuple[str, str], ...], _Link] = {}
    for one in joined:
        for other in earlier:
            for key, evidence in _keys_between(project, one, other):
                named = [(one.column(a), other.column(b)) for a, b in sorted(key)]
                pairs = tuple((a, b) for a, b in named if a and b)
                if pairs and len(pairs) == len(key):
                    found.setdefault(tuple((a.lower(), b.lower()) for a, b in pairs), _Link(pairs, evidence))
    return list(found.values())


def _related_tables(project: Project, table: TableName) -> list[TableName]:
    """The tables to which a key may join this one."""
    catalogue, name = project.catalogue, table.name.lower()
    index, place = catalogue.index, catalogue.placement.place
    found = [place(made, path) for path in index.answer(("referrers", name)) for made in index.summary(path).created]
    found += [key[0] for key in project.config.foreign_keys.values()]
    found += [*catalogue.dbt.table_names(), *catalogue.listings.referrers(table)]
    children = [each for each in found if any(refers_to(key, table) for key in _stated(project, each))]
    parents = [key.ref_table for key in _stated(project, table)]
    habitual = [
        place(vote.right if vote.left.name.lower() == name else vote.left, path)
        for pair, votes in index.whole("votes").items()
        if name in pair.split("\0")
        for path, vote in votes[:1]
    ]
    return list({each.key: each for each in map(catalogue.place, (*parents, *children, *habitual))}.values())


def _stated(project: Project, table: TableName) -> list[ForeignKey]:
    return project.keys.stated(table, project.table(table))


def _keys_between(project: Project, one: _Side, other: _Side) -> Iterator[tuple[ColumnPairs, str]]:
    stated = list(_both_ways(one, other, lambda side: project.keys.stated(side.table, side.definition)))
    yield from ((pairs, "foreign key") for pairs in stated)
    habits = project.keys.usage(one.table, other.table).habits
    for habit in habits:
        summary = project.catalogue.index.summary(habit.example[0])
        spelt = {name.lower(): name for name in unpacked(f"{summary.lone_names}\0{summary.settled_names}")}
        yield frozenset((spelt.get(a, a), spelt.get(b, b)) for a, b in habit.pairs), f"as in {habit.files} files"
    if not stated and not habits and one.definition and other.definition:
        inference = NameInference([one.definition, other.definition])
        named = _both_ways(one, other, lambda side: inference.keys_of(side.definition) if side.definition else ())
        yield from ((pairs, "by the columns' names") for pairs in named)


def _both_ways(one: _Side, other: _Side, keys_of: Callable[[_Side], Iterable[ForeignKey]]) -> Iterator[ColumnPairs]:
    yield from (key.pairs for key in keys_of(one) if refers_to(key, other.table))
    yield from (frozenset((b, a) for a, b in key.pairs) for key in keys_of(other) if refers_to(key, one.table))
