"""Find the places where a script's types do not agree."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlguard.analyses.renderings import in_every_rendering
from sqlguard.analyses.stores import Store, location_of, output_at, stores, written_rows
from sqlguard.binding.binder import Binder
from sqlguard.datatypes.inference import evaluate, evaluate_plain, is_recursive, node_type, output_type
from sqlguard.datatypes.operations import Mismatch, Operations, doubts_of
from sqlguard.datatypes.systems import Conversion, system_of
from sqlguard.datatypes.values import Typed
from sqlguard.joins.links import Key
from sqlguard.model.expressions import Expression, Form
from sqlguard.model.findings import Doubt, Location
from sqlguard.model.queries import NO_QUERY

_DIALECT = Doubt("statement", "the dialect is a guess, and others convert types differently", "set `dialect`", "note")
_TESTS = ("=", "<>", "<", "<=", ">", ">=", "in", "between")
# A mismatch, the query that has it, and the part of an expression that it is in.
_Found = tuple[Mismatch, int, Expression | None]


class TypeMismatch(NamedTuple):
    """`columns` are where the names in it start. It `filters` if it is a test of a stored column in WHERE or ON."""

    mismatch: Mismatch
    location: Location
    doubts: tuple[Doubt, ...]
    columns: frozenset[int] = frozenset()
    filters: bool = False


def type_mismatches(binder: Binder) -> list[TypeMismatch]:
    if not system_of(binder.dialect.name).bad_literal:
        return []
    found = [each for index in range(len(binder.queries)) for each in _in_query(binder, index)]
    found += [each for store in stores(binder) for each in _in_store(binder, store)]
    plain = (evaluate_plain(binder, each) for each in binder.facts.plain_expressions if len(each.terms) > 1)
    found += [(mismatch, NO_QUERY, part) for each in plain for mismatch, part in each.faults]
    placed = [(query, _placed(binder, each, query, part)) for each, query, part in found]
    in_queries = ((binder.queries[query].statement, each) for query, each in placed if query != NO_QUERY)
    return [*in_every_rendering(binder.facts, in_queries), *(each for query, each in placed if query == NO_QUERY)]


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
    literal = mismatch.operands[0].term
    if mismatch.fault == "literal" and literal and part and literal.start >= 0 and literal in part.all_terms:
        part = Expression((literal,), 0)
    columns = part.columns if part else ()
    doubts = doubts_of(mismatch.operands) + (_DIALECT,) * binder.facts.is_dialect_in_doubt
    declared, starts = mismatch.operands[0].declared, frozenset(each.start for each in columns)
    sites = binder.references(query) if declared and not declared.table.temporary and query != NO_QUERY else {}
    is_test = bool(part and part.is_operator(*_TESTS))
    filters = is_test and any(sites[each].clause in ("where", "join") for each in columns if each in sites)
    return TypeMismatch(mismatch, location_of(binder, query, part), doubts, starts, filters)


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
    if len(branches) > 1 and not query.by_name and index not in written_rows(binder):
        yield from _in_branches(binder, branches, is_recursive(binder, index))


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
            yield mismatch, branch, output_at(binder, branch, position)


def _in_store(binder: Binder, store: Store) -> Iterator[_Found]:
    target, value, query, expression, _, fill, _ = store
    # An INSERT may list one element of an array.
    element = target.type.element if fill and not fill.assigns else None
    if not element or _assigned(binder, value, Typed(element)):
        yield from ((each, query, expression) for each in _assigned(binder, value, target))


def _assigned(binder: Binder, value: Typed, target: Typed) -> list[Mismatch]:
    operations = Operations(system_of(binder.dialect.name))
    operations.convert(value, target, Conversion.ASSIGNED, "assign")
    return operations.mismatches
