"""Find the columns that a grouped query uses, and that have no one value in a group."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlguard.analyses.renderings import in_every_rendering
from sqlguard.binding.binder import Binder
from sqlguard.binding.bindings import Bound, Place, Row, Unbound
from sqlguard.binding.headings import Passed
from sqlguard.joins.sources import Source
from sqlguard.model.built_ins import KEYWORDS
from sqlguard.model.expressions import STAR, ColumnRef
from sqlguard.model.findings import Location
from sqlguard.model.names import TableName
from sqlguard.model.naming import is_named_like_surrogate
from sqlguard.model.queries import Grouping


class Ungrouped(NamedTuple):
    """The first such column of a query, and the `others`. `source` is None where several relations may have it."""

    location: Location
    column: str
    source: Source | None
    has_group_by: bool
    others: tuple[str, ...] = ()


def ungrouped_columns(binder: Binder) -> list[Ungrouped]:
    return in_every_rendering(binder.facts, _faults(binder))


def _faults(binder: Binder) -> Iterator[tuple[int, Ungrouped]]:
    for index, query in enumerate(binder.queries):
        # A placeholder at the end of WHERE may go on to a GROUP BY.
        if not query.grouping or (query.group_by is None and binder.facts.statements[query.statement].incomplete):
            continue
        if found := sorted(_Groups(binder, index, query.grouping).loose(), key=lambda each: each.location):
            others = dict.fromkeys(each.column for each in found if each.column.lower() != found[0].column.lower())
            yield query.statement, found[0]._replace(others=tuple(others))


class _Groups:
    def __init__(self, binder: Binder, index: int, grouping: Grouping) -> None:
        self._binder, self._index, self._grouping = binder, index, grouping
        self._query = binder.queries[index]
        # For each relation, the columns that it may be grouped by. STAR stands for the whole row.
        self._keys: dict[int, set[str]] = {at: set() for at in range(len(self._query.relations))}

    def loose(self) -> Iterator[Ungrouped]:
        binder, index, grouping = self._binder, self._index, self._grouping
        # A wrong name in GROUP BY is the one cause.
        if any(_is_wrong(binder.bind(index, key)) for key in grouping.keys) or self._aggregates_outer_rows():
            return
        for key in grouping.keys:
            self._add_key(key)
        for reference in grouping.loose:
            yield from self._judged(index, reference)
        if grouping.nested:
            owners = binder.memo.keep(_owners, binder, self._query.statement)
            for reference in grouping.nested:
                if reference in owners:
                    yield from self._judged(owners[reference], reference)
        stars = [output.star.reference for output in self._query.outputs if output.star]
        if stars:
            for field in binder.heading(index).fields:
                is_named = isinstance(field, Passed) and isinstance(field.column, str) and field.column != STAR
                if is_named and isinstance(field, Passed) and self._is_loose(field.place, str(field.column).lower()):
                    yield self._fault(stars[0], str(field.column), Source(binder, *field.place))

    def _aggregates_outer_rows(self) -> bool:
        """An aggregate of an outer query's columns belongs to that query."""
        if self._query.group_by is not None or self._query.outer < 0:
            return False
        used = (reference for output in self._query.outputs for reference in output.value.references)
        bindings = (self._binder.bind(self._index, reference) for reference in used)
        return any(isinstance(each, Bound) and each.query != self._index for each in bindings)

    def _add_key(self, key: ColumnRef) -> None:
        bound = self._binder.bind(self._index, key)
        name = bound.column.lower() if isinstance(bound, Bound) else key.name.lower()
        if isinstance(bound, Row) and bound.query == self._index:
            self._keys[bound.relation].add(STAR)
        # USING makes one column of those on both sides.
        is_shared = any(join.merges(name) or join.style == "natural" for join in self._query.joins)
        for at, names in self._keys.items():
            if not isinstance(bound, Bound) or bound[:2] == (self._index, at) or is_shared:
                names.update([name] * (self._binder.relation_has(self._index, at, name) is not False))

    def _judged(self, owner: int, reference: ColumnRef) -> Iterator[Ungrouped]:
        binder, bound = self._binder, self._binder.bind(owner, reference)
        if isinstance(bound, Bound):
            places, column = [bound[:2]], bound.column
        elif isinstance(bound, Unbound) and bound.reason == "unplaced":
            places, column = list(bound.candidates), reference.name
        else:
            return
        has = binder.relation_has(*places[0], column.lower())
        if has is False or self._may_be_no_column(owner, reference, bool(has)):
            return
        if all(self._is_loose(place, column.lower()) for place in places):
            yield self._fault(reference, column, Source(binder, *places[0]) if len(places) == 1 else None)

    def _may_be_no_column(self, owner: int, reference: ColumnRef, is_declared: bool) -> bool:
        """A bare name may be a variable, and one that no DDL shows may also be a keyword, an alias, an outer
        query's or a function that needs no brackets.
        """
        if reference.qualifier:
            return False
        binder, name = self._binder, reference.name.lower()
        if binder.may_be_variable(owner, name):
            return True
        is_item = any(output.name.lower() == name for output in self._query.outputs)
        is_keyword = "$" in name or "__" in name or (name in KEYWORDS and not is_item)
        if is_declared or is_keyword or binder.dialect.has_free_aliases or binder.queries[owner].outer >= 0:
            return not is_declared
        return binder.dialect.has_packages and bool(binder.catalogue.routines(TableName(name)))

    def _is_loose(self, place: Place, name: str) -> bool:
        if place[0] != self._index:
            return False
        keys = self._keys[place[1]]
        return name not in keys and STAR not in keys and not self._may_hold_its_key(place, keys)

    def _may_hold_its_key(self, place: Place, keys: set[str]) -> bool:
        binder = self._binder
        if binder.dialect.ungrouped_columns != "by-key" or not keys or not self._query.relations[place[1]].table:
            return False
        table = binder.table_of(*place)
        if table and table.primary_key:
            return keys.issuperset(column.lower() for column in table.primary_key)
        if not table or table.incomplete or table.hides_keys:
            return True
        if table.kind != "table":
            return False
        # A key may be copied from another table, made of a unique index, or added by whatever loads the table.
        return (
            any(each.definition.other for each in binder.catalogue.ddl(table.name))
            or any(key.column_set <= keys for key in table.unique_keys)
            or (table.location.path != binder.path and any(map(is_named_like_surrogate, keys)))
        )

    def _fault(self, reference: ColumnRef, column: str, source: Source | None) -> Ungrouped:
        location = self._binder.locate(reference.start, reference.end)
        return Ungrouped(location, column, source, self._query.group_by is not None)


def _owners(binder: Binder, statement: int) -> dict[ColumnRef, int]:
    """The query that each name of a statement stands in."""
    return {name: index for index in binder.file.queries_of(statement) for name in binder.references(index)}


def _is_wrong(binding: object) -> bool:
    return isinstance(binding, Unbound) and binding.reason not in ("unknown", "unplaced")
