"""Find the places where a script's types do not agree."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlguard.analyses.renderings import in_every_rendering
from sqlguard.binding.binder import Binder
from sqlguard.datatypes.inference import evaluate, is_recursive, node_type, output_type, variable_type
from sqlguard.datatypes.operations import Mismatch, Operations, doubts_of
from sqlguard.datatypes.systems import Conversion, system_of
from sqlguard.datatypes.values import Typed
from sqlguard.joins.links import Key
from sqlguard.lineage.fills import filled_columns, is_definition
from sqlguard.lineage.nodes import OfTable, Wanted
from sqlguard.lineage.writes import Write, writes_of
from sqlguard.model.expressions import Expression, Form
from sqlguard.model.findings import Doubt, Location
from sqlguard.model.queries import NO_QUERY

_DIALECT = Doubt("statement", "the dialect is a guess, and others convert types differently", "set `dialect`", "note")
# A mismatch, the query that has it, and the part of an expression that it is in.
_Found = tuple[Mismatch, int, Expression | None]


class TypeMismatch(NamedTuple):
    """`columns` are where the names in it start."""

    mismatch: Mismatch
    location: Location
    doubts: tuple[Doubt, ...]
    columns: frozenset[int] = frozenset()


def type_mismatches(binder: Binder) -> list[TypeMismatch]:
    if not system_of(binder.dialect.name).bad_literal:
        return []
    found = [each for index in range(len(binder.queries)) for each in _in_query(binder, index)]
    found += [each for write in writes_of(binder) for each in _in_write(write)]
    found += _in_assignments(binder)
    placed = [(binder.queries[query].statement, _placed(binder, each, query, part)) for each, query, part in found]
    return in_every_rendering(binder.facts, placed)


def key_mismatch(key: Key) -> TypeMismatch | None:
    """Return the mismatch of two declared columns that a join equates, if they are of different families."""
    if not (key.left.is_column and key.right.is_column):
        return None
    pair = [node_type(side.source.node(side.columns[0])) for side in (key.right, key.left)]
    if not (pair[0].declared and pair[1].declared):
        return None
    binder, families = key.right.source.binder, {each.declared.family for each in pair if each.declared}
    operations = Operations(system_of(binder.dialect.name))
    operations.compare("=", *pair)
    is_rejected = any(each.is_rejected for each in operations.mismatches) and not binder.facts.is_dialect_in_doubt
    if not is_rejected and len(families - {""}) < 2:
        return None
    columns = frozenset(side.value.columns[0].start for side in key)
    location = binder.locate(min(columns), max(columns))
    return TypeMismatch(Mismatch("compare", pair, is_rejected=is_rejected), location, doubts_of(pair), columns)


def _placed(binder: Binder, mismatch: Mismatch, query: int, part: Expression | None) -> TypeMismatch:
    terms = [term for term in part.all_terms if term.start >= 0] if part else []
    literal = mismatch.operands[0].term
    if mismatch.fault == "literal" and literal in terms:
        terms = [literal]
    starts = [term.column.qualifier_start if term.column and term.column.qualifier else term.start for term in terms]
    start = min(starts, default=binder.queries[query].start)
    location = binder.locate(start, max((term.end for term in terms), default=start + 1))
    doubts = doubts_of(mismatch.operands) + (_DIALECT,) * binder.facts.is_dialect_in_doubt
    return TypeMismatch(mismatch, location, doubts, frozenset(term.start for term in terms if term.column))


def _in_query(binder: Binder, index: int) -> Iterator[_Found]:
    query = binder.queries[index]
    values = (
        *(output.value for output in query.outputs),
        *(argument for relation in query.relations for argument in relation.arguments),
        *(query.group_by or ()),
        *(value for _, value in query.clauses),
    )
    expressions = [value.expression for value in values if len(value.terms) > 1 and value.form != Form.COLUMN]
    for expression in (*expressions, *(condition.expression for condition in query.conditions())):
        yield from ((mismatch, index, part) for mismatch, part in evaluate(binder, index, expression).faults)
    branches = (*query.branches, *query.limiting)
    if len(branches) > 1 and not query.by_name and index not in binder.memo.keep(_written_rows, binder):
        yield from _in_branches(binder, branches, is_recursive(binder, index))


def _written_rows(binder: Binder) -> set[int]:
    """Return the VALUES lists of writes, whose rows go to their table one by one."""
    given = (fill.query for write in binder.facts.writes for fill in write.fills)
    return {at for at in given if not any(binder.queries[each].is_select for each in binder.queries[at].branches)}


def _in_branches(binder: Binder, branches: tuple[int, ...], recurs: bool) -> Iterator[_Found]:
    widths = {binder.heading(each).columns.width for each in branches}
    for position in range(widths.pop() or 0) if len(widths) == 1 else ():
        operations = Operations(system_of(binder.dialect.name))
        values = [output_type(binder, each, position) for each in branches]
        values[0] = values[0].settled if recurs else values[0]
        shared = operations.common(values, Conversion.EQUATED)
        if recurs and not operations.mismatches:
            operations.keep(values[0], values[-1], shared)
        for mismatch in operations.mismatches:
            culprit = mismatch.operands[0 if mismatch.fault in ("literal", "column") else -1]
            branch = next(at for at, value in zip(branches, values, strict=True) if value is culprit)
            yield mismatch, branch, _output(binder, branch, position)


def _output(binder: Binder, query: int, position: int) -> Expression | None:
    outputs = binder.queries[query].outputs
    is_plain = position < len(outputs) and not any(each.star for each in outputs[: position + 1])
    return outputs[position].value.expression if is_plain else None


def _in_write(write: Write) -> Iterator[_Found]:
    binder, clause = write.binder, write.clause
    for fill in () if is_definition(clause) or not binder.table(write.table, clause.statement) else clause.fills:
        is_rows = fill.query in binder.memo.keep(_written_rows, binder)
        rows = (binder.queries[fill.query].branches if is_rows else ()) or (fill.query,)
        names = filled_columns(binder, clause, fill, write.table)
        for row in (each for each in rows if binder.heading(each).columns.width == len(names)):
            for position, name in enumerate(names):
                # MySQL's SET list may be for several tables.
                if not fill.assigns or clause.table or fill.columns[position] in clause.columns:
                    target = node_type(OfTable(binder, Wanted(name), write.table, clause.statement))
                    value = output_type(binder, row, position)
                    # An INSERT may list one element of an array.
                    element = None if fill.assigns else target.type.element
                    if not element or _assigned(binder, value, Typed(element)):
                        part = _output(binder, row, position)
                        yield from ((each, row, part) for each in _assigned(binder, value, target))


def _in_assignments(binder: Binder) -> Iterator[_Found]:
    for each in binder.facts.assignments:
        if each.query != NO_QUERY:
            target = variable_type(binder, each.routine, each.variables[0], each.start)
            value = evaluate(binder, each.query, each.value.expression).result
            yield from ((found, each.query, each.value.expression) for found in _assigned(binder, value, target))


def _assigned(binder: Binder, value: Typed, target: Typed) -> list[Mismatch]:
    operations = Operations(system_of(binder.dialect.name))
    operations.convert(value, target, Conversion.ASSIGNED, "assign")
    return operations.mismatches
