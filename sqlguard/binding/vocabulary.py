"""The names that one file has, for the catalogue that is learned from usage."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property

from sqlguard.binding.binder import Binder
from sqlguard.binding.references import is_star
from sqlguard.binding.uses import tables_behind, uses_in
from sqlguard.catalogue.learned import copies_of_slip
from sqlguard.model.names import TableName
from sqlguard.model.slips import Speller, changed_word, words_in


class Vocabulary:
    """What it remembers depends on no other file."""

    def __init__(self, binder: Binder) -> None:
        self._binder = binder

    @cached_property
    def columns(self) -> dict[int, str]:
        """Each name that stands as a column, by its offset."""
        binder = self._binder
        references = [each for index in range(len(binder.queries)) for each in binder.references(index)]
        references += [each for query in binder.queries for join in query.joins for each in join.using]
        references += [each for write in binder.facts.writes for each in write.columns]
        return {each.start: each.name for each in references if not is_star(each)}

    @cached_property
    def counts(self) -> Counter[str]:
        """How often each name stands anywhere, in lower case."""
        return Counter(map(str.lower, self._names))

    @cached_property
    def speller(self) -> Speller:
        return Speller(self.columns.values())

    @cached_property
    def _names(self) -> list[str]:
        return [*self.columns.values(), *self._defined, *self._objects()]

    def words(self, but: str = "") -> set[str]:
        """Every name, and every word of one, in lower case."""
        return {word for name in set(self._names) - {but} for word in (name.lower(), *words_in(name))}

    def copies_of_slip(self, wrong: str, right: str, is_close: bool) -> int | None:
        """How many other scripts have a name that this one has once. None if it is no slip for `right`."""
        if changed_word(wrong, right) in self.words(but=wrong):
            return None
        return copies_of_slip(self._binder.catalogue, wrong, right, self._binder.path, is_close)

    def settled_names(self) -> set[str]:
        """Those that it defines, or has more than once, in lower case."""
        return {name for name, count in self.counts.items() if count > 1} | set(map(str.lower, self._defined))

    @cached_property
    def _defined(self) -> list[str]:
        facts = self._binder.facts
        ctes = (query.name for query in facts.queries if query.name)
        return [*self._defined_columns(), *ctes, *(routine.name.name for routine in facts.routines[1:])]

    def _defined_columns(self) -> Iterator[str]:
        facts = self._binder.facts
        for query in facts.queries:
            for output in query.outputs if query.is_select else ():
                if output.name and not any(each.name == output.name for each in output.value.columns):
                    yield output.name
            yield from (name for relation in query.relations for name in relation.column_aliases)
        for definition in facts.definitions:
            yield from (column.name for column in definition.columns)
            yield from (name for pair in definition.renamed_columns for name in pair)
            yield from definition.dropped_columns
        for routine in facts.routines:
            yield from (*routine.columns, *routine.variables, *(each.name for each in routine.parameters or ()))

    def _objects(self) -> Iterator[str]:
        facts = self._binder.facts
        relations = (*facts.bare_reads, *(each for query in facts.queries for each in query.relations))
        named = {each.start: each.table for each in relations if each.table and each.kind == "table"}
        named |= {each.start: each.table for each in facts.writes if each.table}
        named |= {each.start: each.name for each in facts.calls}
        named |= {each.start: each.name for each in facts.objects}
        return (name.name for name in named.values())


def vocabulary_of(binder: Binder) -> Vocabulary:
    return binder.memo.keep(Vocabulary, binder)


def columns_by_table(binder: Binder) -> dict[TableName, set[str]]:
    """The columns that a file defines, or uses where only one stored table can have them."""
    found: dict[TableName, set[str]] = defaultdict(set)
    for definition in binder.facts.definitions:
        found[definition.table].update(column.name for column in definition.columns)
    for use in uses_in(binder):
        if use.table or len(use.places) == 1:
            tables = [each.name for each in tables_behind(binder, use) if not each.definition]
            if len(tables) == 1 and not (use.places and binder.relation_has(*use.places[0], use.column.lower())):
                found[tables[0]].add(use.column)
    return {table: names for table, names in found.items() if names and not table.temporary}
