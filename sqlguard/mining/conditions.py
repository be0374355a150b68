"""Reduce a clause's predicate to a condition. The tree's AND, OR and comparison nodes say where each test is."""

import re
from typing import NamedTuple

from msgspec.structs import replace
from sqlglot import exp

from sqlguard.mining.clauses import CLAUSES, JOIN_WORDS
from sqlguard.mining.expressions import Expressions
from sqlguard.mining.repairs import marked_index
from sqlguard.mining.terms import COMPARISONS, operation
from sqlguard.model.dialects import word_set
from sqlguard.model.expressions import Condition, Form, Term, TermKind, Value
from sqlguard.reading.tokens import Tokens

_ENDS_CONDITION = CLAUSES - {"FROM"} | word_set("JOIN STRAIGHT_JOIN ON WHEN SET RETURNING OUTPUT PIVOT UNPIVOT , ) ;")
_ENDS_CLAUSE = (
    _ENDS_CONDITION | word_set("CONNECT START FETCH OFFSET WITH") | {"START WITH", "CONNECT BY", "CLUSTER BY"}
)
_SIGNS = word_set("= <=> <> != < <= > >= BETWEEN LIKE ILIKE IN IS")
_SIGN_WORDS = _SIGNS | word_set("NOT DISTINCT FROM")
# A list of codes can run to megabytes.
_LONGEST_TEXT = 120
_NULLS_ARE_VALUES = r"\bansi_nulls(?:\s*,\s*\w+)*\s+off\b|\btransform_null_equals\b"


class _Range(NamedTuple):
    """Some tokens. It is empty where they are not known."""

    start: int = 0
    stop: int = 0


def sets_nulls_as_values(text: str) -> bool:
    """Whether a script tells its server to take `= NULL` for IS NULL."""
    lower = text.lower()
    return ("ansi_nulls" in lower or "null_equals" in lower) and bool(re.search(_NULLS_ARE_VALUES, lower))


def condition_end(tokens: Tokens, start: int, stop: int, enders: frozenset[str] = _ENDS_CONDITION) -> int:
    """The index past the condition that starts at `start`."""
    words, cases = tokens.words, 0
    for at in tokens.level(start, stop):
        word = words[at]
        cases += (word == "CASE") - (word == "END")
        if cases <= 0 and (word in enders or (word in JOIN_WORDS and words[at + 1] not in ("(", ".", "["))):
            return at
    return stop


def condition(expressions: Expressions, node: exp.Expr, keyword: int | None = None) -> Condition:
    """`keyword` is the index of the WHERE, ON or the like before it, if that is known."""
    mining = expressions.mining
    if keyword is None:
        return _Conditions(expressions, is_join=False).of(node, _Range())
    stop = condition_end(mining.tokens, keyword + 1, mining.statement.stop, _ENDS_CLAUSE)
    return _Conditions(expressions, mining.tokens.words[keyword] == "ON").of(node, _Range(keyword + 1, stop))


def clause_condition(expressions: Expressions, clause: exp.Expr | None) -> Condition | None:
    """The condition of a WHERE or HAVING."""
    return condition(expressions, clause.this, marked_index(clause)) if clause else None


class _Conditions:
    def __init__(self, expressions: Expressions, is_join: bool) -> None:
        self._expressions, self._value, self._is_join = expressions, expressions.value, is_join
        self._tokens = expressions.mining.tokens

    def of(self, node: exp.Expr, within: _Range, negated: bool = False) -> Condition:
        tokens = self._tokens
        while type(node) is exp.Paren:
            node = node.this
            if tokens.closers.get(within.start) == within.stop - 1:
                within = _Range(within.start + 1, within.stop - 1)
        kind = type(node)
        if kind is exp.And or kind is exp.Or:
            return self._connected(node, "and" if kind is exp.And else "or", within)
        if kind is exp.Not:
            inner = self.of(
                node.this, _Range(within.start + (tokens.words[within.start] == "NOT"), within.stop), not negated
            )
            if inner.operator == "is null":
                return self._placed("is not null", inner.left, None, within)
            if not inner.parts:
                inner = self._placed(inner.operator, inner.left, inner.right, within)
            return Condition("not", parts=(inner,))
        if kind is exp.EQ and type(node.this) is type(node.expression) is exp.Tuple and node.this.expressions:
            pairs = zip(node.this.expressions, node.expression.expressions, strict=False)
            return Condition(
                "and", parts=tuple(self._placed("=", self._value(a), self._value(b), within) for a, b in pairs)
            )
        operator, left, right = self._test(node, negated)
        if left and (left.form or (right and right.form)) and within.start < within.stop:
            left, right = self._with_text(node, operator, left, right, within)
        test = self._placed(operator, left, right, within)
        return Condition("not", parts=(test,)) if "like" in operator and node.args.get("negate") else test

    def _connected(self, node: exp.Expr, operator: str, within: _Range) -> Condition:
        """The tree leans left, and may be thousands deep."""
        kind, operands = type(node), []
        start, stop = within
        while type(node) is kind:
            at = marked_index(node)
            is_placed = at is not None and start < at < stop
            operands.append((node.expression, _Range(at + 1 if at and is_placed else start, stop)))
            node, stop = node.this, at if at and is_placed else stop
        parts: list[Condition] = []
        for operand, place in reversed([*operands, (node, _Range(start, stop))]):
            part = self.of(operand, place)
            if kind is exp.Or and type(operand) is exp.And:
                part = replace(part, is_bare=True)
            parts += part.parts if part.operator == operator else (part,)
        return Condition(operator, parts=tuple(parts))

    def _test(self, node: exp.Expr, negated: bool) -> tuple[str, Value | None, Value | None]:
        kind, value, combined = type(node), self._value, self._expressions.combined
        if kind is exp.Exists:
            return self._semi_join("exists", node.this, [], negated)
        if kind is exp.In and node.args.get("query"):
            return self._semi_join("in", node.args["query"], self._expressions.operands(node.this), negated)
        if kind is exp.EQ and type(node.expression) is exp.Any and isinstance(node.expression.this, exp.Query):
            return self._semi_join("in", node.expression.this, self._expressions.operands(node.this), negated)
        if kind in COMPARISONS:
            return COMPARISONS[kind], value(node.this), value(node.expression)
        if kind is exp.In:
            others = [*node.expressions, *filter(None, map(node.args.get, ("unnest", "field")))]
            return "in", value(node.this), combined(others)
        if kind is exp.Between:
            return "between", value(node.this), combined([node.args["low"], node.args["high"]])
        if kind is exp.Is and type(node.expression) is exp.Null:
            return "is not null" if node.args.get("negate") else "is null", value(node.this), None
        if kind is exp.Is and type(node.expression) is exp.Boolean and not node.args.get("negate"):
            return "is true" if node.expression.this else "is false", value(node.this), None
        return "true", value(node), None

    def _semi_join(
        self, operator: str, query: exp.Expr, operands: list[Value], negated: bool
    ) -> tuple[str, Value, Value]:
        index = self._expressions.semi_join(query, operands, negated)
        rows = Value(Form.COMPUTED, terms=(Term(TermKind.SUBQUERY, query=index),), subqueries=(index,))
        if len(operands) == 1:
            return operator, operands[0], rows
        columns = tuple(column for operand in operands for column in operand.references)
        return operator, Value(Form.COMPUTED, columns, operation("row", operands)), rows

    def _with_text(
        self, node: exp.Expr, operator: str, left: Value, right: Value | None, within: _Range
    ) -> tuple[Value, Value | None]:
        """A computed side of what may link two tables keeps its text."""
        tokens, (start, stop) = self._tokens, within
        links = left.columns and right.columns if right else len(left.columns) > 1
        if not links or not (self._is_join or operator == "="):
            return left, right
        sign = marked_index(node) if right else stop
        if sign is None or not start < sign <= stop:
            sign = tokens.find(_SIGNS, start, stop)
        if left.form:
            left = replace(left, text=tokens.text(start, sign - (tokens.words[sign - 1] == "NOT")))
        if right and right.form:
            right = replace(right, text=tokens.text(tokens.skip(sign, _SIGN_WORDS), stop))
        return left, right

    def _placed(self, operator: str, left: Value | None, right: Value | None, within: _Range) -> Condition:
        tokens, (start, stop) = self._tokens, within
        if start >= stop:
            return Condition(operator, left, right)
        text = ""
        if not self._is_join:
            text = tokens.text(start, min(stop, start + _LONGEST_TEXT)) + " ..." * (stop - start > _LONGEST_TEXT)
        return Condition(operator, left, right, *tokens.span(start, stop - 1), text)
