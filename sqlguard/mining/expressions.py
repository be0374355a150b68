"""Reduce sqlglot expressions to values and conditions."""

from collections.abc import Callable
from functools import cache
from typing import Any

from msgspec.structs import replace
from sqlglot import exp

from sqlguard.mining.clauses import CLAUSES, JOIN_WORDS
from sqlguard.mining.nulls import STRICT
from sqlguard.mining.repairs import marked_index
from sqlguard.mining.terms import terms
from sqlguard.model.dialects import word_set
from sqlguard.model.facts import ColumnRef, Condition, Form, SemiJoin, Value
from sqlguard.reading.excerpt import HOLE
from sqlguard.reading.tokens import Tokens

CONSTANT = Value(Form.CONSTANT)
ENDS_CONDITION = CLAUSES - {"FROM"} | word_set("JOIN STRAIGHT_JOIN ON WHEN SET RETURNING OUTPUT PIVOT UNPIVOT , ) ;")
_ENDS_OPERAND = ENDS_CONDITION | word_set("AND OR ( NOT THEN ELSE")
_ENDS_CLAUSE = ENDS_CONDITION | word_set("CONNECT START FETCH OFFSET WITH") | {"START WITH", "CONNECT BY", "CLUSTER BY"}
_KEYWORDS: dict[type, str] = {
    exp.Where: "WHERE",
    exp.Having: "HAVING",
    exp.Qualify: "QUALIFY",
    exp.Join: "ON",
    exp.Merge: "ON",
}

_OPERATORS: dict[type, str] = {
    exp.EQ: "=",
    exp.NullSafeEQ: "<=>",
    exp.NullSafeNEQ: "is distinct from",
    exp.NEQ: "<>",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.Like: "like",
    exp.ILike: "like",
}
_COUNTS = (exp.Count, exp.CountIf, exp.ApproxDistinct)
_LEAVES = (exp.Literal, exp.Null, exp.Boolean, exp.Identifier, exp.Var, exp.DataType, exp.National, exp.Star)
_NILADIC = word_set("sysdate systimestamp rownum level user current_user session_user sqlcode default") | word_set(
    "utc_date utc_time utc_timestamp current_schema current_role system_user"
)


@cache
def _role(kind: type) -> str:
    """How the walk treats a class of node. Looked up once for each, since isinstance is slow here."""
    for role, classes in (
        ("column", exp.Column),
        ("leaf", (*_LEAVES, exp.Parameter, exp.Placeholder)),
        ("query", (exp.Select, exp.SetOperation)),
        ("membership", (exp.Exists, exp.In)),
        ("window", exp.Window),
        ("count", _COUNTS),
        ("sum", (exp.Sum, exp.Avg)),
        ("aggregate", exp.AggFunc),
        ("choice", (exp.Case, exp.If)),
        ("clause", (exp.Where, exp.Ordered)),
        ("", STRICT),
    ):
        if issubclass(kind, classes):
            return role
    return "null-safe"


def condition_end(tokens: Tokens, start: int, stop: int, enders: frozenset[str] = ENDS_CONDITION) -> int:
    """The index past the condition or operand that starts at `start`."""
    words, cases = tokens.words, 0
    for at in tokens.level(start, stop):
        word = words[at]
        cases += (word == "CASE") - (word == "END")
        ends = word in enders and word != "("
        if cases <= 0 and (ends or (word in JOIN_WORDS and words[at + 1] not in ("(", ".", "["))):
            return at
    return stop


def _lacks_text(test: Condition) -> bool:
    """Whether a test may link two tables through a computed side. Those of `=` have their text already."""
    left, right = test.left, test.right
    if left and right:
        return test.operator != "=" and bool((left.form or right.form) and left.columns and right.columns)
    return bool(left and len(left.columns) > 1)


class Expressions:
    """Reads the expressions of one query. `subquery` builds a nested query and returns its index."""

    def __init__(self, tokens: Tokens, stop: int, subquery: Callable[[exp.Expr], int]) -> None:
        self._tokens, self._stop, self._subquery = tokens, stop, subquery
        self._origin = tokens.source.origin
        self.semi_joins: list[SemiJoin] = []
        self.summed: list[Value] = []

    def column(self, node: exp.Expr) -> ColumnRef | None:
        """None for a variable or parameter."""
        args: dict[str, Any] = node.args
        identifier = args["this"]
        name = identifier.args.get("this")
        if type(name) is not str:
            name = identifier.name
        qualifier = ""
        if table := args.get("table"):
            qualifier = table.name
            if args.get("db") or args.get("catalog"):
                qualifier = ".".join(node.text(part) for part in ("catalog", "db", "table")).lstrip(".")
        elif not identifier.args.get("quoted") and (name[:1] in "@$" or name.lower() in _NILADIC):
            return None
        start = self._origin(identifier.meta.get("start", 0))
        if HOLE not in name and HOLE not in qualifier:
            return ColumnRef(name, start, qualifier, False, bool(args.get("join_mark")))
        holes = self._tokens.holes
        if table := holes.tables.get(qualifier):
            return ColumnRef(holes.restore(name), start, table.name, HOLE in name)
        name, qualifier = holes.restore(name), holes.restore(qualifier)
        # A bind parameter is a value; other placeholders are text and may be a column.
        return None if (qualifier or name)[0] in ":%" else ColumnRef(name, start, qualifier, True)

    def _receiver(self, node: exp.Expr) -> ColumnRef | None:
        """In `a.shape.STIntersects(...)` the parser cannot tell a column from a function's schema, and nor can we."""
        path = node.this
        if type(path) is exp.Dot and type(path.this) is exp.Identifier and isinstance(node.expression, exp.Func):
            return ColumnRef(path.name, self._origin(path.this.meta.get("start", 0)), path.this.name, True)
        return None

    def value(self, node: exp.Expr | None) -> Value:
        while type(node) is exp.Paren:
            node = node.this
        if node is None or type(node) is exp.Literal:
            return CONSTANT
        if type(node) is exp.Column:
            column = self.column(node)
            return Value(Form.COLUMN, (column,)) if column else CONSTANT
        if isinstance(node, (exp.Cast, exp.Convert)):
            inner = self.value(node.this if isinstance(node, exp.Cast) else node.expression)
            return replace(inner, form=Form.CAST) if inner.form == Form.COLUMN else inner
        return self.combined([node])

    def combined(self, nodes: list[exp.Expr]) -> Value:
        """One value computed from all these expressions."""
        columns: list[ColumnRef] = []
        steering: list[ColumnRef] = []
        subqueries: list[int] = []
        form = Form.COMPUTED
        pending = [(node, columns) for node in reversed(nodes)]
        while pending:
            node, into = pending.pop()
            kind: type = type(node)
            role = _role(kind)
            if role == "column":
                if type(node.args["this"]) is not exp.Star and (column := self.column(node)):
                    into.append(column)
                continue
            if kind is exp.Dot and (receiver := self._receiver(node)):
                steering.append(receiver)
            if role == "leaf":
                continue
            if role == "query":
                subqueries.append(self._subquery(node))
                continue
            if role == "membership" and (type(node) is exp.Exists or node.args.get("query")):
                steering += self.condition(node).columns()
                continue
            chooser = None
            if role == "window":
                form = Form.WINDOW
                pending += [(part, steering) for part in node.iter_expressions() if part is not node.this]
                pending.append((node.this, into))
                continue
            if role in ("count", "sum", "aggregate"):
                form = max(form, Form.AGGREGATE)
                into = steering if role == "count" else into
                if role == "sum" and type(node.this) is not exp.Distinct and not node.find(exp.Select):
                    self.summed.append(self._summand(node))
            elif role == "clause":
                # An aggregate's FILTER or ORDER BY. In `WITHIN GROUP (ORDER BY x)`, x may be the value.
                into = steering if node.parent and node.parent.this else into
            elif role:
                form = max(form, Form.NULL_SAFE)
                chooser = node.args.get("this") if role == "choice" else None
            for part in node.iter_expressions(reverse=True):
                pending.append((part, steering if part is chooser else into))
        if form < Form.AGGREGATE and not (columns or steering or subqueries):
            return CONSTANT
        return Value(form, tuple(columns), tuple(steering), tuple(subqueries))

    def _summand(self, call: exp.Expr) -> Value:
        value = self.value(call.this)
        while (parent := call.parent) and type(parent) in (exp.Filter, exp.Window) and parent.this is call:
            parts = [parent.expression] if type(parent) is exp.Filter else parent.args.get("partition_by") or []
            steering = filter(None, (self.column(column) for part in parts for column in part.find_all(exp.Column)))
            form = Form.WINDOW if type(parent) is exp.Window else value.form
            value, call = replace(value, form=form, steering=(*value.steering, *steering)), parent
        return value

    def condition(self, node: exp.Expr, negated: bool = False) -> Condition:
        """One that makes up a whole clause also keeps its words."""
        condition = self._reduced(node, negated)
        keyword = _KEYWORDS.get(type(node.parent))
        if keyword is None or (keyword == "ON" and not any(map(_lacks_text, condition.tests()))):
            return condition
        start = self._clause_start(node, keyword)
        if start is None:
            return condition
        stop = condition_end(self._tokens, start, self._stop, _ENDS_CLAUSE)
        return replace(condition, terms=terms(self._tokens, start, stop, keyword == "ON"))

    def _clause_start(self, node: exp.Expr, keyword: str) -> int | None:
        """The token after a clause's keyword, found by going back from the first name or literal in it."""
        first = node
        while isinstance(inner := first.args.get("this"), exp.Expr):
            first = inner
        offset = first.meta.get("start")
        if offset is None:
            offset = next((each.meta["start"] for each in node.dfs() if "start" in each.meta), None)
        if offset is None:
            return None
        tokens, words = self._tokens, self._tokens.words
        at = tokens.index_at(offset)
        while at >= 0 and words[at] != keyword:
            at = tokens.enclosing_opener(at) - 1 if words[at] == ")" else at - 1
        return at + 1 if at >= 0 else None

    def _reduced(self, node: exp.Expr, negated: bool) -> Condition:
        while type(node) is exp.Paren:
            node = node.this
        kind = type(node)
        if kind is exp.And or kind is exp.Or:
            operator = "and" if kind is exp.And else "or"
            parts: list[Condition] = []
            for operand in node.flatten():
                part = self.condition(operand)
                parts += part.parts if part.operator == operator else (part,)
            return Condition(operator, parts=tuple(parts))
        if kind is exp.Not:
            inner = self.condition(node.this, negated=not negated)
            if inner.operator == "is null":
                return replace(inner, operator="is not null")
            return Condition("not", parts=(inner,))
        if kind is exp.Exists:
            return self._semi_join("exists", node.this, [], negated)
        if kind is exp.In and node.args.get("query"):
            return self._semi_join("in", node.args["query"], self._operands(node.this), negated)
        if kind is exp.In:
            others = [*node.expressions, *filter(None, map(node.args.get, ("unnest", "field")))]
            return Condition("in", self.value(node.this), self.combined(others))
        if kind is exp.Between:
            return Condition("between", self.value(node.this), self.combined([node.args["low"], node.args["high"]]))
        if kind is exp.Is and type(node.expression) is exp.Null:
            return Condition("is not null" if node.args.get("negate") else "is null", self.value(node.this))
        if kind is exp.Is and type(node.expression) is exp.Boolean and not node.args.get("negate"):
            return Condition("is true" if node.expression.this else "is false", self.value(node.this))
        if kind in _OPERATORS:
            return self._comparison(node, _OPERATORS[kind], negated)
        return Condition("true", self.value(node))

    def _comparison(self, node: exp.Expr, operator: str, negated: bool) -> Condition:
        left, right = node.this, node.expression
        if operator == "=" and type(right) is exp.Any and isinstance(right.this, exp.Query):
            return self._semi_join("in", right.this, self._operands(left), negated)
        if operator == "=" and type(left) is exp.Tuple and type(right) is exp.Tuple and left.expressions:
            pairs = zip(left.expressions, right.expressions, strict=False)
            return Condition("and", parts=tuple(Condition("=", self.value(a), self.value(b)) for a, b in pairs))
        one, other = self.value(left), self.value(right)
        if operator == "=" and one.columns and other.columns and (one.form or other.form):
            one, other = self._with_text(node, one, other)
        return Condition(operator, one, other)

    def _with_text(self, node: exp.Expr, left: Value, right: Value) -> tuple[Value, Value]:
        tokens, words = self._tokens, self._tokens.words
        sign = marked_index(node)
        if sign is None or words[sign] != "=":
            return left, right
        start, cases = sign, 0
        while start and (words[start - 1] == ")" or cases or words[start - 1] not in _ENDS_OPERAND):
            start = max(tokens.enclosing_opener(start - 1), 0) if words[start - 1] == ")" else start - 1
            cases += (words[start] == "END") - (words[start] == "CASE")
        stop = condition_end(tokens, sign + 1, self._stop, _ENDS_OPERAND)
        return (
            replace(left, text=tokens.text(start, sign)) if left.form else left,
            replace(right, text=tokens.text(sign + 1, stop)) if right.form else right,
        )

    def _operands(self, node: exp.Expr) -> list[Value]:
        return [self.value(part) for part in (node.expressions if type(node) is exp.Tuple else [node])]

    def _semi_join(self, operator: str, query: exp.Expr, operands: list[Value], negated: bool) -> Condition:
        index = self._subquery(query)
        select = query.find(exp.Select, bfs=False)
        keyword = marked_index(select) if select else None
        if keyword is not None:
            words = self._tokens.words
            while keyword > 0 and words[keyword] not in ("EXISTS", "IN", "ANY", "SOME"):
                keyword -= 1
            span = self._tokens.span(keyword - (words[keyword - 1] == "NOT"), keyword)
            self.semi_joins.append(SemiJoin("ANTI JOIN" if negated else "SEMI JOIN", *span, index, tuple(operands)))
        tested = Value(Form.COMPUTED, tuple(column for operand in operands for column in operand.columns))
        left = operands[0] if len(operands) == 1 else tested
        return Condition(operator, left, Value(Form.COMPUTED, subqueries=(index,)))
