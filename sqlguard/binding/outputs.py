"""Take one step into a query: from one of its outputs to the columns that make it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from sqlguard.binding.bindings import Bound
from sqlguard.model.facts import ColumnRef, Form, Value

if TYPE_CHECKING:
    from sqlguard.binding.resolver import Resolver

# An output's name or position.
Column = str | int


class Made(NamedTuple):
    """A value, with its columns bound."""

    form: Form
    columns: tuple[Bound, ...]
    steering: tuple[Bound, ...] = ()


def output_at(resolver: Resolver, index: int, column: Column) -> Value | str | None:
    """An output's value or, if it can only come from a `*`, its name."""
    outputs, positions = resolver.queries[index].outputs, resolver.output_positions(index)
    if isinstance(column, int):
        if column < positions.get("*", len(outputs)):
            return outputs[column].value
        names = resolver.output_names(index)
        if not names or column >= len(names):
            return None
        column = names[column]
    return outputs[positions[column.lower()]].value if column.lower() in positions else column


def star_holders(resolver: Resolver, index: int, column: str) -> list[int]:
    """The relation from which a query's `*` takes a column or, if that is not known, all that may have it."""
    name = column.lower()
    relations = [at for star in resolver.stars(index, name) for at in resolver.starred(index, star) or ()]
    answers = [(at, resolver.relation_has(index, at, name)) for at in relations]
    return [at for at, answer in answers if answer][:1] or [at for at, answer in answers if answer is None]


def by_position(resolver: Resolver, index: int, position: int | None, name: Column) -> Column:
    """An output's position, or its name where a `*` hides positions."""
    is_countable = "*" not in resolver.output_positions(index) or resolver.output_names(index)
    return position if position is not None and is_countable else name


def branch_columns(resolver: Resolver, index: int, column: Column) -> list[tuple[int, Column]]:
    """The output of each branch that makes up one of a union's."""
    branches = resolver.queries[index].branches
    position = column if isinstance(column, int) else None
    if isinstance(column, str):
        names = [name.lower() for name in resolver.output_names(branches[0]) or ()]
        position = names.index(column.lower()) if column.lower() in names else None
    return [(branch, by_position(resolver, branch, position, column)) for branch in branches]


def bound_value(resolver: Resolver, index: int, value: Value) -> Made | None:
    """None if some column cannot be bound."""
    found = [resolver.bind(index, ref) for ref in (*value.columns, *value.steering) if not ref.unknown]
    bound = tuple(each for each in found if isinstance(each, Bound))
    count = len(value.columns)
    return Made(value.form, bound[:count], bound[count:]) if len(bound) == count + len(value.steering) else None


def made_of(resolver: Resolver, index: int, column: Column) -> Made | None:
    """What an output of a SELECT is made of, if that is known."""
    output = output_at(resolver, index, column)
    if isinstance(output, str):
        holders = star_holders(resolver, index, output)
        return Made(Form.COLUMN, (Bound(index, holders[0], output),)) if len(holders) == 1 else None
    return bound_value(resolver, index, output) if output else None


def tested_references(resolver: Resolver, index: int) -> Iterator[ColumnRef]:
    """The columns in a query's predicates."""
    query = resolver.queries[index]
    for condition in (query.where, query.having, query.qualify, *query.guards, *(j.condition for j in query.joins)):
        yield from condition.columns() if condition else ()


def references(resolver: Resolver, index: int) -> Iterator[ColumnRef]:
    """Every column that a query names, but for those in USING."""
    query = resolver.queries[index]
    values = [output.value for output in query.outputs if output.value.form != Form.STAR]
    values += [relation.arguments for relation in query.relations if relation.arguments]
    for value in (*values, *(query.group_by or ()), *query.order_by):
        yield from value.columns
        yield from value.steering
    yield from tested_references(resolver, index)
