"""The columns that a script refers to, and the lineage of its outputs and aliases."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from sqlguard.binding.bindings import Bound
from sqlguard.lineage.origins import Origin, Origins
from sqlguard.model.facts import NO_QUERY, Form, Output
from sqlguard.model.names import UNSEEN
from sqlguard.questions.selection import SUBQUERY
from sqlguard.questions.tracing import Tracer, references_in, sources_of, tables_of

_MAX_DEPTH = 50


class ColumnReference(Struct, frozen=True):
    """A column's name in a clause. Unless it is `certain`, it is in only some of `tables`."""

    script_name: str
    line: int
    clause: str
    qualifier: str | None
    name: str
    tables: tuple[str, ...]
    sources: tuple[str, ...]
    certain: bool


class OutputColumn(Struct, frozen=True):
    """A column that a statement returns, or puts in `target`. `*` stands for those that nothing lists."""

    script_name: str
    line: int
    target: str | None
    name: str
    tables: tuple[str, ...]
    sources: tuple[str, ...]


class AliasColumn(Struct, frozen=True):
    """A column of an entry in a FROM clause."""

    script_name: str
    line: int
    alias: str
    name: str
    tables: tuple[str, ...]
    sources: tuple[str, ...]


def references(tracer: Tracer) -> list[ColumnReference]:
    rows: dict[tuple[int, str, str], ColumnReference] = {}
    for mention in tracer.mentions():
        reference, origins = mention.reference, tracer.origins(mention)
        sources = sources_of(origins)
        is_placed = bool(sources) or isinstance(mention.bound, Bound) or tracer.alias_position(mention) is not None
        rows[reference.start, reference.name, f"{mention.clause} {reference.qualifier}"] = ColumnReference(
            tracer.script.path,
            tracer.line(reference.start),
            mention.clause,
            reference.qualifier or None,
            reference.name,
            tables_of(origins),
            sources,
            is_placed and sources == sources_of(tracer.origins(mention, certain=True)),
        )
    return list(dict.fromkeys(rows[key] for key in sorted(rows, key=lambda key: key[0])))


def outputs(tracer: Tracer) -> list[OutputColumn]:
    rows = []
    for index, (target, given) in _results(tracer).items():
        columns = list(_columns_of(tracer, index))
        is_countable = len(given) == len(columns) and all(name != "*" for name, _, _ in columns)
        for position, (name, origins, offset) in enumerate(columns):
            name = given[position] if is_countable else name or f"column {position + 1}"
            line = tracer.line(offset)
            rows.append(OutputColumn(tracer.script.path, line, target, name, tables_of(origins), sources_of(origins)))
    return list(dict.fromkeys(rows))


def _results(tracer: Tracer) -> dict[int, tuple[str | None, tuple[str, ...]]]:
    """The queries whose rows leave their statement, each with the table that gets them and its names for them."""
    resolver = tracer.resolver
    outermost = {query.statement: index for index, query in reversed(list(enumerate(resolver.queries)))}
    results: dict[int, tuple[str | None, tuple[str, ...]]] = dict.fromkeys(outermost.values(), (None, ()))
    for write in tracer.script.writes:
        clause, table = write.clause, resolver.table(write.table, write.clause.statement)
        implied = table.column_names() if table and clause.table and write.operation == "insert" else None
        results[clause.query] = str(write.table), (clause.columns or tuple(implied or ())) if clause.table else ()
    for made in resolver.facts.definitions:
        name = str(resolver.place(made.table, by_catalogue=False))
        results[made.query] = name, tuple(column.name for column in made.columns)
    return {index: results[index] for index in sorted(results) if index != NO_QUERY}


def _columns_of(tracer: Tracer, index: int, depth: int = 0) -> Iterator[tuple[str, Origins, int]]:
    """A query's columns as far as they are known, each with its origins and offset."""
    query, lineage = tracer.resolver.queries[index], tracer.possible
    if query.branches:
        branches = [list(_columns_of(tracer, branch, depth + 1)) for branch in query.branches]
        for position, (name, _, offset) in enumerate(branches[0]):
            if name != "*" and (named := lineage.of_output(index, name or position)):
                yield name, named, offset
            else:
                yield name, tuple(o for other in branches for each in other[position:][:1] for o in each[1]), offset
    offset = tracer.resolver.facts.statements[query.statement].start
    for output in query.outputs:
        offset = next((reference.start for reference in references_in(output.value)), offset)
        if output.value.form != Form.STAR:
            yield output.name, lineage.of_value(index, output.value), offset
        else:
            yield from _starred(tracer, index, output, depth)


def _starred(tracer: Tracer, index: int, star: Output, depth: int) -> Iterator[tuple[str, Origins, int]]:
    resolver = tracer.resolver
    query, left_out = resolver.queries[index], {reference.name.lower() for reference in star.value.steering}
    relations = resolver.starred(index, star) if depth < _MAX_DEPTH else None
    if relations is None:
        yield "*", (), resolver.facts.statements[query.statement].start
    shared = set() if star.value.columns[0].qualifier else {name.lower() for j in query.joins for name in j.using}
    for at in relations or ():
        for name, origins in _relation_columns(tracer, index, at, depth + 1):
            if name.lower() not in left_out:
                left_out |= shared & {name.lower()}
                yield name, origins, query.relations[at].start


def _relation_columns(tracer: Tracer, index: int, at: int, depth: int) -> list[tuple[str, Origins]]:
    resolver = tracer.resolver
    relation = resolver.queries[index].relations[at]
    if (names := resolver.relation_names(index, at)) is not None:
        return [(name, tracer.possible.of_column(index, at, name)) for name in names]
    if relation.query != NO_QUERY:
        # Remembered, since CTEs that each read the last one twice would otherwise double the work.
        return resolver.memo.ask([], _inner_columns, tracer, relation.query, depth)
    table = relation.table and resolver.place(relation.table)
    if table and table.temporary:
        fills = tracer.possible.fills(table, resolver.queries[index].statement)
        if made := [fill.query for fill in fills if fill.operation == "create-as" and fill.query != NO_QUERY]:
            return resolver.memo.ask([], _inner_columns, tracer, made[0], depth)
    return [("*", (Origin(table, "*", table, "*"),) if table and table.name != UNSEEN else ())]


def _inner_columns(tracer: Tracer, index: int, depth: int) -> list[tuple[str, Origins]]:
    return list(dict.fromkeys((name, origins) for name, origins, _ in _columns_of(tracer, index, depth)))


def aliases(tracer: Tracer) -> list[AliasColumn]:
    """A CTE's or subquery's columns, and those of a table that the script uses."""
    used: dict[tuple[int, int], dict[str, str]] = defaultdict(dict)
    for mention in tracer.mentions():
        if isinstance(bound := mention.bound, Bound) and tracer.alias_position(mention) is None:
            used[bound.query, bound.relation].setdefault(bound.column.lower(), bound.column)
    rows = []
    for index, query in enumerate(tracer.resolver.queries):
        for at, relation in enumerate(query.relations):
            columns = _relation_columns(tracer, index, at, 0) if relation.query != NO_QUERY else []
            listed = {name.lower() for name, _ in columns}
            columns = columns + [
                (name, tracer.possible.of_column(index, at, name))
                for key, name in used[index, at].items()
                if key not in listed
            ]
            where = tracer.script.path, tracer.line(relation.start), relation.alias or relation.name or SUBQUERY
            rows += [AliasColumn(*where, name, tables_of(each), sources_of(each)) for name, each in columns if name]
    return sorted(dict.fromkeys(rows), key=lambda row: row.line)
