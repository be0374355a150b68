"""A script's join comparisons and filters."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from sqlguard.binding.bindings import Bound
from sqlguard.joins.joins import Join
from sqlguard.joins.links import Operand, Test
from sqlguard.model.facts import ColumnRef, Condition, Form, Term, Value
from sqlguard.questions.tracing import Mention, Tracer, filters_of, references_in, sources_of, spelled, tables_of

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_SYMMETRIC = ("=", "<>", "<=>", "IS DISTINCT FROM")
_LIKE = re.compile(r"'[^']*'|\b((?:NOT )?I?LIKE)\b", re.I)


class Comparison(Struct, frozen=True):
    """A test that links a join's sides, with the earlier side on the left. A computed side has its `expression`."""

    script_name: str
    line: int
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


class Filter(Struct, frozen=True):
    """One test in a WHERE, HAVING or QUALIFY clause."""

    script_name: str
    line: int
    clause: str
    operator: str
    text: str
    columns: tuple[str, ...]
    tables: tuple[str, ...]
    sources: tuple[str, ...]


class _Worded(NamedTuple):
    test: Condition
    operator: str
    term: Term | None


def _signed_tests(condition: Condition, negated: bool = False) -> Iterator[tuple[Condition, bool]]:
    if not condition.parts:
        yield condition, negated
    for part in condition.parts:
        yield from _signed_tests(part, negated != (condition.operator == "not"))


def _worded(condition: Condition) -> Iterator[_Worded]:
    tests, terms = list(_signed_tests(condition)), condition.terms
    for position, (test, negated) in enumerate(tests):
        term = terms[position] if len(terms) == len(tests) else _term_around(test, terms)
        operator = "IS TRUE" if test.operator == "true" else test.operator.upper()
        if operator == "LIKE" and term and (written := next(filter(None, _LIKE.findall(term.text)), "").upper()):
            # The facts hold one operator for all four spellings.
            operator, negated = written.removeprefix("NOT "), negated or written.startswith("NOT ")
        yield _Worded(test, _opposite(operator) if negated else operator, term)


def _term_around(test: Condition, terms: tuple[Term, ...]) -> Term | None:
    """One term may hold several tests, as `(a, b) = (1, 2)` does."""
    start = next((reference.start for reference in test.columns()), -1)
    return max((term for term in terms if term.start <= start), key=lambda term: term.start, default=None)


def _opposite(operator: str) -> str:
    if operator.startswith("IS NOT "):
        return operator.replace(" NOT", "")
    return operator.replace("IS ", "IS NOT ") if operator.startswith("IS ") else f"NOT {operator}"


def _described(tracer: Tracer, mentions: list[Mention]) -> tuple[tuple[str, ...], tuple[str, ...], tuple[str, ...]]:
    origins = tuple(origin for mention in mentions for origin in tracer.origins(mention))
    return tuple(dict.fromkeys(spelled(each.reference) for each in mentions)), tables_of(origins), sources_of(origins)


def filters(tracer: Tracer) -> list[Filter]:
    rows = []
    for index, query in enumerate(tracer.resolver.queries):
        for clause, condition in filters_of(query):
            for test, operator, term in _worded(condition):
                mentions = [tracer.mention(index, clause, reference) for reference in test.columns()]
                fallback = tracer.resolver.facts.statements[query.statement].start
                start = term.start if term else mentions[0].reference.start if mentions else fallback
                where = tracer.script.path, tracer.line(start), clause.upper()
                rows.append((start, Filter(*where, operator, term.text if term else "", *_described(tracer, mentions))))
    return list(dict.fromkeys(row for _, row in sorted(rows, key=lambda row: row[0])))


class _Side(NamedTuple):
    mentions: list[Mention]
    expression: str | None

    @property
    def last_relation(self) -> tuple[int, int]:
        return max((each.bound[:2] for each in self.mentions if isinstance(each.bound, Bound)), default=(-1, -1))


def comparisons(tracer: Tracer) -> list[Comparison]:
    rows = (
        Comparison(
            tracer.script.path,
            join.location.line,
            join.kind,
            operator,
            *_described(tracer, left.mentions),
            left.expression,
            *_described(tracer, right.mentions),
            right.expression,
        )
        for join in tracer.script.joins
        for operator, left, right in _compared(join)
    )
    return list(dict.fromkeys(rows))


def _compared(join: Join) -> Iterator[tuple[str, _Side, _Side]]:
    condition = join.clause.condition
    tests = join.scope.on(join.clause) if condition else []
    for test, (_, operator, term) in zip(tests, _worded(condition) if condition else (), strict=True):
        if len(test.places()) > 1 or (test.left and test.right and test.has_unbound()):
            left, right = _sides(join, test, term)
            is_backward = left.last_relation > right.last_relation > (-1, -1)
            if is_backward and (operator in _SYMMETRIC or operator in _MIRRORED):
                operator, left, right = _MIRRORED.get(operator, operator), right, left
            yield operator, left, right
    in_on = {id(side) for test in tests for side in (test.condition.left, test.condition.right)}
    for key in join.keys:
        if id(key.left.value) not in in_on:
            yield "=", _key_side(key.left), _key_side(key.right)


def _sides(join: Join, test: Test, term: Term | None) -> list[_Side]:
    texts = term.sides if term and term.sides else ("", "")
    return [
        _Side(
            [Mention(join.scope.index, "join", *each) for each in bound[: len(references_in(value))]],
            _expression(value, text),
        )
        for value, bound, text in zip(
            (test.condition.left, test.condition.right), (test.left, test.right), texts, strict=True
        )
    ]


def _key_side(operand: Operand) -> _Side:
    source = operand.source
    mentions = [
        Mention(source.query, "join", ColumnRef(name, 0, source.alias), Bound(source.query, source.index, name))
        for name in operand.columns
    ]
    return _Side(mentions, _expression(operand.value, ""))


def _expression(value: Value | None, written: str) -> str | None:
    return (value.text or written or None) if value and value.form != Form.COLUMN else None
