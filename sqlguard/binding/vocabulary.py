"""The names that one file has, for the catalogue that is learned from usage."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from sqlguard.binding.references import is_star, references_in
from sqlguard.model.expressions import Form
from sqlguard.model.facts import FileFacts


class Vocabulary(NamedTuple):
    """Names as they are spelt. The `settled` ones are defined in the file, or stand in it more than once."""

    settled: set[str]
    lone: set[str]


def vocabulary_of(facts: FileFacts) -> Vocabulary:
    used = [*column_names(facts).values(), *_objects(facts)]
    counts = Counter(map(str.lower, used))
    defined = set(_defined(facts))
    counts.update(map(str.lower, defined))
    names = set(used)
    lone = {name for name in names if counts[name.lower()] == 1}
    return Vocabulary((names - lone) | defined, lone)


def column_names(facts: FileFacts) -> dict[int, str]:
    """Each name that stands as a column, by its offset, which the renderings of a template share."""
    references = [each for query in facts.queries for _, group in references_in(query) for each in group]
    references += [each for query in facts.queries for join in query.joins for each in join.using]
    references += [each for write in facts.writes for each in write.columns]
    return {each.start: each.name for each in references if not each.unknown and not is_star(each)}


def _defined(facts: FileFacts) -> Iterator[str]:
    for query in facts.queries:
        if query.is_select:
            for output in query.outputs:
                if output.value.form != Form.COLUMN or output.name not in [each.name for each in output.value.columns]:
                    yield output.name
        yield from (name for relation in query.relations for name in relation.column_aliases)
        yield query.name
    for definition in facts.definitions:
        if definition.kind not in ("alter", "drop"):
            yield definition.table.name
        yield from (column.name for column in definition.columns)
        yield from (name for pair in definition.renamed_columns for name in pair)
        yield from definition.dropped_columns
    for routine in facts.routines:
        yield from (routine.name.name, *routine.columns, *routine.variables)
        yield from (each.name for each in routine.parameters or ())


def _objects(facts: FileFacts) -> Iterator[str]:
    relations = (*facts.bare_reads, *(each for query in facts.queries for each in query.relations))
    named = {each.start: each.table for each in relations if each.table and each.kind == "table"}
    named |= {each.start: each.table for each in facts.writes if each.table}
    named |= {each.start: each.name for each in facts.calls}
    named |= {each.start: each.name for each in facts.objects}
    return (name.name for name in named.values() if not name.unknown_name)
