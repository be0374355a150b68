"""Find the tests whose outcome does not depend on the rows that they seem to test."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from sqlguard.binding.binder import Binder
from sqlguard.binding.bindings import Bound, Variable
from sqlguard.joins.blocks import QueryBlock
from sqlguard.joins.joins import Join
from sqlguard.joins.sources import Source
from sqlguard.model.expansions import is_one_piece
from sqlguard.model.expressions import ColumnRef, Form
from sqlguard.model.findings import Location
from sqlguard.model.queries import Comparison, SemiJoin


class IdleTest(NamedTuple):
    """A column is compared with `itself` or with `null`, or IN's subquery selects a column of the `outer` query.

    `source` has the column, and `searched` are the subquery's relations, which lack it.
    """

    kind: Literal["itself", "null", "outer"]
    location: Location
    operator: str
    # Empty for an expression.
    column: str
    source: Source | None
    searched: tuple[Source, ...] = ()
    # The name is also that of a variable, which both sides mean or neither does.
    is_variable: bool = False
    # The joins that it may have been meant to make.
    joins: tuple[Join, ...] = ()


def idle_tests(binder: Binder) -> Iterator[IdleTest]:
    for each in binder.facts.comparisons:
        if not each.right:
            # A template may give NULL for a value that is not set, so that no row matches.
            if is_one_piece(binder.facts.expansions, each.start, each.end):
                yield _test(binder, "null", each)
        elif each.operator == "<>" and binder.dialect.has_unequal_nan:
            continue
        elif each.left and _are_one(binder, each.query, each.left, each.right):
            yield _test(binder, "itself", each)._replace(joins=_joins(binder, each))
    for index, query in enumerate(binder.queries):
        for semi in query.semi_joins:
            if semi.operands and not binder.facts.statements[query.statement].incomplete:
                yield from _selecting_outer_columns(binder, index, semi)


def _test(binder: Binder, kind: Literal["itself", "null"], test: Comparison) -> IdleTest:
    named = test.left if test.left and not test.left.unknown else None
    is_in_query = named and test.query >= 0 and not named.name.startswith("@")
    bound = binder.bind(test.query, named) if named and is_in_query else None
    source = Source(binder, *bound[:2]) if isinstance(bound, Bound) else None
    is_variable = isinstance(bound, Variable) and not bound.field
    location = binder.locate(test.start, test.end)
    return IdleTest(kind, location, test.operator, named.name if named else "", source, is_variable=is_variable)


def _joins(binder: Binder, test: Comparison) -> tuple[Join, ...]:
    """The one whose ON holds a test, or for one in WHERE, those that have no ON."""
    query = binder.queries[test.query]
    site = binder.references(test.query).get(test.left) if test.left else None
    if not site or site.clause not in ("join", "where"):
        return ()
    block = QueryBlock(binder, test.query)
    if site.visible:
        return tuple(Join(block, each) for each in query.joins if range(each.left, each.last + 1) == site.visible)
    return tuple(Join(block, each) for each in query.joins if not each.condition)


def _are_one(binder: Binder, query: int, left: ColumnRef, right: ColumnRef) -> bool:
    if left.unknown or right.unknown or left.name[0] in "@$":
        return False
    # Quotes can make letter case count, and so tell a column from a parameter.
    if (left.quoted or right.quoted) and left.name != right.name:
        return False
    if left.quoted != right.quoted and not (left.qualifier or right.qualifier):
        return False
    if left.qualifier.lower() == right.qualifier.lower():
        return True
    name = left.name.lower()
    if (left.qualifier and right.qualifier) or binder.may_be_variable(query, name):
        return False
    one, other = binder.bind(query, left), binder.bind(query, right)
    if not (isinstance(one, Bound) and isinstance(other, Bound) and one[:2] == other[:2] and one.field == other.field):
        return False
    # A bare name may be the column that USING makes of two, or an alias.
    is_shared = any(join.merges(name) or join.style == "natural" for join in binder.queries[one.query].joins)
    position = binder.output_positions(query).get(name)
    is_alias = position is not None and binder.queries[query].outputs[position].value.form != Form.COLUMN
    return not is_shared and not (is_alias and binder.queries[query].is_select)


def _selecting_outer_columns(binder: Binder, index: int, semi: SemiJoin) -> Iterator[IdleTest]:
    inner = binder.queries[semi.query]
    if not inner.relations or any(relation.kind == "rows" for relation in inner.relations):
        return
    for operand, output in zip(semi.operands, inner.outputs, strict=False):
        if output.value.form != Form.COLUMN:
            continue
        reference = output.value.columns[0]
        bound = binder.bind(semi.query, reference)
        if not isinstance(bound, Bound) or bound.query == semi.query:
            continue
        if not reference.qualifier and binder.may_be_variable(semi.query, reference.name.lower()):
            continue
        # With its alias, another column of the outer row may be meant.
        tested = binder.bind(index, operand.columns[0]) if operand.form == Form.COLUMN else None
        is_tested = isinstance(tested, Bound) and (*tested[:2], tested.column.lower()) == (
            *bound[:2],
            bound.column.lower(),
        )
        # Where the subquery's DDL is out of date, no other table is known to have the name.
        is_outers = binder.relation_has(bound.query, bound.relation, bound.column.lower())
        if is_tested or (is_outers and not reference.qualifier):
            lacking = () if reference.qualifier else range(len(inner.relations))
            searched = tuple(Source(binder, semi.query, at) for at in lacking)
            location = binder.locate(reference.start, reference.end)
            yield IdleTest("outer", location, "in", bound.column, Source(binder, *bound[:2]), searched)
