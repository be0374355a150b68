"""A script's join comparisons and filters."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlguard.binding.binder import Binder
from sqlguard.binding.bindings import Bound
from sqlguard.binding.references import filters_of
from sqlguard.joins.joins import Join
from sqlguard.joins.links import Operand, Test
from sqlguard.model.expressions import ColumnRef, Condition, Form, Value
from sqlguard.project.project import Script
from sqlguard.questions.columns import Mention, edges_of, mention, traced
from sqlguard.questions.rows import Row

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_SYMMETRIC = ("=", "<>", "<=>", "IS DISTINCT FROM")


class Comparison(Row, frozen=True):
    """A test that links a join's sides, with the earlier side on the left. A computed side has its `expression`."""

    join_type: str
    operator: str
    left_columns: tuple[str, ...]
    left_tables: tuple[str, ...]
    left_sources: tuple[str, ...]
    left_expression: str | None
    right_columns: tuple[str, ...]
    right_tables: tuple[str, ...]
    right_sources: tuple[str, ...]
    right_expression: str | None


class Filter(Row, frozen=True):
    """One test in a WHERE, HAVING or QUALIFY clause."""

    clause: str
    operator: str
    text: str
    columns: tuple[str, ...]
    tables: tuple[str, ...]
    sources: tuple[str, ...]


def _worded(condition: Condition, negated: bool = False) -> Iterator[tuple[Condition, str]]:
    """Each test, with its operator as it applies under any NOT."""
    if not condition.parts:
        operator = "IS TRUE" if condition.operator == "true" else condition.operator.upper()
        yield condition, _opposite(operator) if negated else operator
    for part in condition.parts:
        yield from _worded(part, negated != (condition.operator == "not"))


def _opposite(operator: str) -> str:
    if operator.startswith("IS NOT "):
        return operator.replace(" NOT", "")
    return operator.replace("IS ", "IS NOT ") if operator.startswith("IS ") else f"NOT {operator}"


def _described(binder: Binder, mentions: list[Mention]) -> tuple[tuple[str, ...], tuple[str, ...], tuple[str, ...]]:
    fields = traced(binder, [edge for each in mentions for edge in edges_of(binder, each)])
    return tuple(dict.fromkeys(str(each.reference) for each in mentions)), fields["tables"], fields["sources"]


def filters(script: Script) -> list[Filter]:
    binder, rows = script.binder, []
    for index, query in enumerate(binder.queries):
        for clause, condition in filters_of(query):
            for test, operator in _worded(condition):
                mentions = [mention(binder, index, clause, reference) for reference in test.columns()]
                start = test.start if test.start >= 0 else mentions[0].reference.start if mentions else query.start
                where = binder.path, binder.file.line_of(start), clause.upper()
                rows.append((start, Filter(*where, operator, test.text, *_described(binder, mentions))))
    return list(dict.fromkeys(row for _, row in sorted(rows, key=lambda row: row[0])))


class _Side(NamedTuple):
    mentions: list[Mention]
    expression: str | None

    @property
    def last_relation(self) -> tuple[int, int]:
        return max((each.bound[:2] for each in self.mentions if isinstance(each.bound, Bound)), default=(-1, -1))


def comparisons(script: Script) -> list[Comparison]:
    rows = []
    for join in script.joins:
        for operator, *sides in _compared(join):
            left, right = ((*_described(script.binder, side.mentions), side.expression) for side in sides)
            rows.append(Comparison(script.path, join.location.line, join.kind, operator, *left, *right))
    return list(dict.fromkeys(rows))


def _compared(join: Join) -> Iterator[tuple[str, _Side, _Side]]:
    condition = join.clause.condition
    tests = join.block.on(join.clause) if condition else []
    for test, (_, operator) in zip(tests, _worded(condition) if condition else (), strict=True):
        if len(test.places()) > 1 or (test.left and test.right and test.has_unbound()):
            left, right = _sides(join, test)
            is_backward = left.last_relation > right.last_relation > (-1, -1)
            if is_backward and (operator in _SYMMETRIC or operator in _MIRRORED):
                operator, left, right = _MIRRORED.get(operator, operator), right, left
            yield operator, left, right
    in_on = {id(side) for test in tests for side in (test.condition.left, test.condition.right)}
    for key in join.keys:
        if id(key.left.value) not in in_on:
            yield "=", _key_side(key.left), _key_side(key.right)


def _sides(join: Join, test: Test) -> list[_Side]:
    sides = []
    for value, bound in ((test.condition.left, test.left), (test.condition.right, test.right)):
        own = bound[: len(value.references)] if value else ()
        sides.append(_Side([Mention(join.block.index, "join", *each) for each in own], _expression(value)))
    return sides


def _key_side(operand: Operand) -> _Side:
    source = operand.source
    mentions = [
        Mention(source.query, "join", ColumnRef(name, 0, 0, source.alias), Bound(source.query, source.index, name))
        for name in operand.columns
    ]
    return _Side(mentions, _expression(operand.value))


def _expression(value: Value | None) -> str | None:
    return (value.text or None) if value and value.form != Form.COLUMN else None
