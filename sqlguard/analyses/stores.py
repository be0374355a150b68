"""Pair each value that a script stores with the column or variable that takes it."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlguard.analyses.calls import meant_by
from sqlguard.binding.binder import Binder
from sqlguard.catalogue.tables import Table
from sqlguard.datatypes.inference import evaluate, evaluate_plain, node_type, output_type, variable_type
from sqlguard.datatypes.user_types import written_type
from sqlguard.datatypes.values import Typed
from sqlguard.lineage.fills import filled_columns, is_definition
from sqlguard.lineage.nodes import OfTable, Wanted
from sqlguard.lineage.writes import Write, writes_of
from sqlguard.model.dialects import Family
from sqlguard.model.expressions import Expression
from sqlguard.model.facts import Fill
from sqlguard.model.findings import Location
from sqlguard.model.queries import NO_QUERY
from sqlguard.model.routines import PlainExpression


class Store(NamedTuple):
    """`query` gives the value, and is NO_QUERY for an assignment outside any. The last three are a write's."""

    target: Typed
    value: Typed
    query: int
    # None where a `*` stands for it.
    expression: Expression | None
    write: Write | None = None
    fill: Fill | None = None
    column: str = ""


def stores(binder: Binder) -> list[Store]:
    return binder.memo.ask([], _stores, binder)


def _stores(binder: Binder) -> list[Store]:
    written = (each for write in writes_of(binder) for each in _of_write(write))
    return [*written, *_of_assignments(binder), *_of_arguments(binder)]


def _of_write(write: Write) -> Iterator[Store]:
    binder, clause = write.binder, write.clause
    table = binder.table(write.table, clause.statement) if clause.fills and not is_definition(clause) else None
    for fill in clause.fills if table else ():
        if not (fill.columns or (table and _has_known_order(binder, table))):
            continue
        names = filled_columns(binder, clause, fill, write.table)
        # MySQL's SET list may be for several tables.
        own = [at for at in range(len(names)) if not fill.assigns or clause.table or fill.columns[at] in clause.columns]
        targets = {at: node_type(OfTable(binder, Wanted(names[at]), write.table, clause.statement)) for at in own}
        is_rows = fill.query in written_rows(binder)
        for row in (binder.queries[fill.query].branches if is_rows else ()) or (fill.query,):
            for at, target in targets.items() if binder.heading(row).columns.width == len(names) else ():
                value, expression = output_type(binder, row, at), output_at(binder, row, at)
                yield Store(target, value, row, expression, write, fill, names[at].lower())


def _has_known_order(binder: Binder, table: Table) -> bool:
    """A column may come or go at no known time. Django and Alembic promise no order, and a squash changes it."""
    member = binder.catalogue.member(table.location.path)
    is_of_models = member and member.source.tool in ("django", "alembic")
    # Whenever its routine runs, a temp table is as that makes it.
    return (table.is_certain or table.name.temporary) and not (table.others or table.doubtful or is_of_models)


def _of_assignments(binder: Binder) -> Iterator[Store]:
    for each in (each for each in binder.facts.assignments if each.query != NO_QUERY):
        target = variable_type(binder, each.routine, each.variables[0], each.start)
        yield Store(
            target, evaluate(binder, each.query, each.value.expression).result, each.query, each.value.expression
        )
    for plain in (each for each in binder.facts.plain_expressions if each.variable):
        target = variable_type(binder, plain.routine, plain.variable, plain.terms[0].start)
        yield Store(target, evaluate_plain(binder, plain).result, NO_QUERY, plain.expression)


def _of_arguments(binder: Binder) -> Iterator[Store]:
    """T-SQL gives each argument of a procedure to its parameter, as it would to a variable."""
    for call in binder.facts.calls if binder.dialect.family is Family.TSQL else ():
        meant = meant_by(binder, call) if call.style == "procedure" and call.arguments else []
        if len(meant) != 1 or not (parameters := meant[0].routine.parameters) or binder.file.runs_once:
            continue
        named, doubts = {each.name.lower(): each for each in parameters}, tuple(meant[0].doubts_for(binder.file))
        for at, argument in enumerate(call.arguments or ()):
            parameter = named.get(argument.name.lower()) if argument.name else next(iter(parameters[at:]), None)
            if parameter and argument.term:
                target = written_type(binder, parameter.type)._replace(variable=parameter.name, doubts=doubts)
                plain = PlainExpression((argument.term,), call.routine)
                yield Store(target, evaluate_plain(binder, plain).result, NO_QUERY, plain.expression)


def written_rows(binder: Binder) -> set[int]:
    """Return the VALUES lists of writes, whose rows go to their table one by one."""
    return binder.memo.keep(_written_rows, binder)


def _written_rows(binder: Binder) -> set[int]:
    given = (fill.query for write in binder.facts.writes for fill in write.fills)
    return {at for at in given if not any(binder.queries[each].is_select for each in binder.queries[at].branches)}


def output_at(binder: Binder, query: int, position: int) -> Expression | None:
    outputs = binder.queries[query].outputs
    is_plain = position < min(len(outputs), binder.memo.keep(_first_star, binder, query))
    return outputs[position].value.expression if is_plain else None


def _first_star(binder: Binder, query: int) -> int:
    outputs = binder.queries[query].outputs
    return next((at for at, each in enumerate(outputs) if each.star), len(outputs))


def location_of(binder: Binder, query: int, expression: Expression | None) -> Location:
    """Return where an expression stands or, if the parser keeps no place for it, where its query starts."""
    terms = [term for term in expression.all_terms if term.start >= 0] if expression else []
    if not terms:
        return binder.locate(binder.queries[query].start, binder.queries[query].start + 1)
    starts = (term.column.qualifier_start if term.column and term.column.qualifier else term.start for term in terms)
    return binder.locate(min(starts), max(term.end for term in terms))
