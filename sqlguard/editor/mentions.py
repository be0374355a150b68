"""The names in a file, each with what it stands for."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from sqlguard.binding.bindings import Alias, Bound, Place
from sqlguard.binding.uses import Use, uses_in
from sqlguard.editor.declarations import (
    Column,
    ColumnTarget,
    LocalTarget,
    OutputTarget,
    RoutineTarget,
    TableTarget,
    Target,
    column_in,
    columns_made,
    last_part,
    name_in,
    of_query,
    of_relation,
    of_table,
)
from sqlguard.editor.pages import Page, Span
from sqlguard.model.ddl import Constraint, Definition
from sqlguard.model.expressions import STAR
from sqlguard.model.names import TableName
from sqlguard.model.queries import NO_QUERY
from sqlguard.model.routines import CALLABLE

# Chooses among names, in lower case.
Wanted = Callable[[str], bool]

_OWN_COLUMNS = re.compile(r"(?:(?!references\b)[^(),])*\([^)]*\)", re.I)


class Mention(NamedTuple):
    """`reach` also holds the name's qualifiers, or its `ref()`. With no DDL there may be several `targets`."""

    name: str
    span: Span
    targets: list[Target]
    reach: Span | None = None


def mention_at(page: Page, offset: int) -> Mention | None:
    text = page.lines.text
    line = text[text.rfind("\n", 0, offset) + 1 :].partition("\n")[0].lower()
    around = [
        each
        for each in mentions(page, line.__contains__)
        if (reach := each.reach or each.span)[0] <= offset <= reach[1] and each.targets
        # All that a macro makes stands at its call.
        if each.name.lower() in text[slice(*each.span)].lower() and each.span[1] - each.span[0] <= len(each.name) + 2
    ]
    return min(around, key=lambda each: not each.span[0] <= offset < each.span[1], default=None)


def mentions(page: Page, wanted: Wanted) -> Iterator[Mention]:
    yield from _columns(page, wanted)
    yield from _relations(page, wanted)
    yield from _in_ddl(page, wanted)
    yield from _routines(page, wanted)


def passed_on(target: Target) -> Iterator[Target]:
    """A target, and the columns that it only passes on inside its own statement."""
    pending, seen = [target], set()
    while pending:
        yield (each := pending.pop())
        if isinstance(each, OutputTarget) and each.is_passed_on and not each.table and each not in seen:
            seen.add(each)
            reference, binder = each.output.value.references[0], each.page.binder
            use = Use(reference, binder.queries[each.query].statement, binder.bind(each.query, reference), each.query)
            pending += _columns_of(each.page, use)


def _columns_of(page: Page, use: Use) -> list[Column]:
    if use.table:
        return of_table(page, use.table, use.seen_at, use.column)
    if isinstance(use.binding, Alias):
        return of_query(page, use.binding.query, use.binding.name)
    places = [each for each in use.places if page.binder.relation_has(*each, use.column.lower()) is not False]
    meant = use.places[:1] if isinstance(use.binding, Bound) else places
    return [column for place in meant for column in of_relation(page, place, use.column)]


def _columns(page: Page, wanted: Wanted) -> Iterator[Mention]:
    binder = page.binder
    for use in uses_in(binder):
        reference = use.reference
        if not use.in_key and reference.name != STAR and wanted(reference.name.lower()):
            yield Mention(reference.name, page.span(reference.start, reference.end), [*_columns_of(page, use)])
        if reference.qualifier and wanted(reference.qualifier.lower()) and use.query != NO_QUERY:
            yield from _qualifier(page, use)
    for index, query in enumerate(binder.queries):
        for join in query.joins:
            for named in (each for each in join.using if wanted(each.name.lower())):
                sides = binder.using(index, join, named.name)
                columns = [column for side in sides for column in of_relation(page, side[:2], named.name)]
                yield Mention(named.name, page.span(named.start, named.end), [*columns])
        for output in query.outputs if query.is_select else ():
            made = OutputTarget(page, index, output)
            if output.name not in ("", STAR) and wanted(output.name.lower()) and not made.is_passed_on:
                span = made.span()
                # Some servers name an item after its function.
                if not page.code.startswith("(", span[1]):
                    yield Mention(output.name, span, [made])


def _qualifier(page: Page, use: Use) -> Iterator[Mention]:
    reference, alias = use.reference, use.reference.qualifier
    if isinstance(use.binding, Bound) and not use.binding.field and reference.qualifier_start >= 0:
        span = last_part(page, alias, page.span(reference.qualifier_start, reference.start))
        yield Mention(alias, span, [_alias(page, use.binding[:2])])


def _alias(page: Page, place: Place) -> LocalTarget:
    relation = page.binder.queries[place[0]].relations[place[1]]
    span = page.span(relation.start, relation.end)
    after = page.find(relation.alias, span[0], page.statement_end(page.binder.queries[place[0]].statement))
    own = last_part(page, relation.alias, span)
    return LocalTarget(page, own if own != span else after or span, place)


def _cte(page: Page, place: Place) -> LocalTarget:
    binder = page.binder
    relation = binder.queries[place[0]].relations[place[1]]
    statement = binder.facts.statements[binder.queries[place[0]].statement]
    start, use = page.span(statement.start, statement.end)[0], page.span(relation.start, relation.end)
    heads = page.find_all(relation.name, start, use[1], before=r"""["`\]]?\s*(?:\([^()]*\))?\s*as\s*(?:\w+\s+)*?\(""")
    return LocalTarget(page, heads[-1] if heads else use, place)


def _table(page: Page, name: TableName, span: Span, statement: int, name_start: int = -1) -> Mention:
    start = page.span(name_start, name_start + 1)[0] if name_start >= 0 and not name.dbt else span[0]
    found = page.find(name.name, start, span[1], before=r"""(?!["`\]]?\.)""")
    target = TableTarget(page, page.binder.place(name), statement, name)
    if not found:
        return Mention(name.name, span, [target])
    tag_end = page.code.find("}", found[1], span[1]) if name.dbt else -1
    return Mention(name.name, found, [target], (span[0], max(found[1], tag_end)))


def _relations(page: Page, wanted: Wanted) -> Iterator[Mention]:
    binder, facts = page.binder, page.binder.facts
    for index, query in enumerate(binder.queries):
        for at, relation in enumerate(query.relations):
            own = relation.table.name if relation.table else relation.name
            if wanted(own.lower()):
                span = page.span(relation.start, relation.end)
                if relation.table and relation.kind == "table":
                    yield _table(page, relation.table, span, query.statement, relation.name_start)
                elif relation.kind == "cte":
                    target = _cte(page, (index, at))
                    yield Mention(own, page.find(own, *span) or span, [target])
                    yield Mention(own, target.span, [target])
            if relation.alias and relation.alias != own and wanted(relation.alias.lower()):
                target = _alias(page, (index, at))
                yield Mention(relation.alias, target.span, [target])
    last = len(facts.statements)
    named = [(each.table, each.start, each.end, last) for each in facts.bare_reads]
    named += [(each.name, each.start, each.end, last) for each in facts.objects if each.role == "needs"]
    for table, start, end, statement in named:
        if table and wanted(table.name.lower()):
            yield _table(page, table, page.span(start, end), statement)
    defining = {each.statement for each in facts.definitions if each.kind not in ("alter", "drop")}
    for write in facts.writes:
        if write.table and wanted(write.table.name.lower()) and write.statement not in defining:
            yield _table(page, write.table, page.span(write.start, write.end), write.statement, write.name_start)


def _in_ddl(page: Page, wanted: Wanted) -> Iterator[Mention]:
    for definition in page.binder.facts.definitions:
        table = TableTarget(page, page.binder.file.place(definition.table), definition.statement + 1)
        if wanted(table.name.name.lower()) and definition.kind not in ("alter", "drop"):
            yield Mention(table.name.name, name_in(page, definition), [table])
        removed = (*definition.dropped_columns, *(old for old, _ in definition.renamed_columns))
        for name in (*columns_made(definition), *removed):
            if wanted(name.lower()) and (span := column_in(page, definition, name)):
                yield Mention(name, span, [ColumnTarget(table, name)])
        for key in definition.constraints:
            names = (*key.columns, *key.ref_columns, *([key.ref_table.name] if key.ref_table else ()))
            if any(wanted(name.lower()) for name in names):
                yield from (each for each in _in_key(table, definition, key) if wanted(each.name.lower()))


def _in_key(table: TableTarget, definition: Definition, key: Constraint) -> Iterator[Mention]:
    page = table.page
    start, stop = page.span(key.start, key.start + 1)[0], page.statement_end(definition.statement)
    own = _OWN_COLUMNS.match(page.code, start, stop)
    for name in key.columns if own else ():
        if own and (span := page.find(name, *own.span(), after="[(,]")):
            yield Mention(name, span, [ColumnTarget(table, name)])
    if key.ref_table and (word := page.find("references", start, stop)):
        parent = _table(page, key.ref_table, (word[1], stop), table.statement)
        yield parent
        for name in key.ref_columns:
            if span := page.find(name, parent.span[1], stop):
                yield Mention(name, span, [*of_table(page, page.binder.place(key.ref_table), table.statement, name)])


def _routines(page: Page, wanted: Wanted) -> Iterator[Mention]:
    facts = page.binder.facts
    named = [(each.name, each.start, each.end) for each in facts.routines if each.kind in CALLABLE]
    named += [(each.name, each.start, each.end) for each in facts.calls]
    for name, start, end in named:
        if wanted(name.name.lower()):
            span = page.span(start, end)
            yield Mention(name.name, last_part(page, name.name, span), [RoutineTarget(page, name)], span)
