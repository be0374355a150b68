"""Parse tokens, and turn their tree into queries."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from msgspec.structs import replace
from sqlglot import exp
from sqlglot.tokenizer_core import Token

from sqlguard.mining.conditions import clause_condition, condition
from sqlguard.mining.expressions import Expressions
from sqlguard.mining.from_clause import TOP, Ctes, FromClause, Scope, Visible
from sqlguard.mining.mined import Mining
from sqlguard.mining.parsing import TOO_DEEP, Unparsed, parse
from sqlguard.mining.pivots import reshaped
from sqlguard.mining.repairs import marked_index, spell
from sqlguard.mining.select_list import outputs_of
from sqlguard.mining.terms import COMPARISONS
from sqlguard.model import limits
from sqlguard.model.expressions import STAR, ColumnRef, Condition, Form, Value
from sqlguard.model.gaps import Gap, GapKind
from sqlguard.model.queries import NO_QUERY, Output, Query, Relation, everything, unlisted
from sqlguard.reading.excerpt import HOLE
from sqlguard.reading.reader import DataStatement, cause_of
from sqlguard.reading.starters import CHANGES

# sqlglot's keys for the other clauses that can hold a column, with their names.
_CLAUSES = {
    "distinct": "distinct on",
    "prewhere": "where",
    "connect": "connect by",
    "windows": "window",
    "distribute": "order by",
    "sort": "order by",
    "cluster": "order by",
    "order": "order by",
    "limit": "limit",
    "offset": "limit",
}


class QueryBuilder:
    """`write` mines the write whose keyword is at an index, and returns the query of its RETURNING clause."""

    def __init__(self, mining: Mining, write: Callable[[QueryBuilder, int, int, Ctes], int]) -> None:
        self.mining, self._write = mining, write
        self._tokens, self._number, self._queries = mining.tokens, mining.number, mining.mined.queries

    def query(self, items: list[Token], scope: Scope = TOP, is_part: bool = False) -> int:
        return self.attempt(items, lambda tree: self.build(tree, scope), is_part)

    def listed_over(self, keyword: int, stop: int, relations: tuple[Relation, ...], scope: Scope = TOP) -> int:
        """The query for the expressions between a keyword and `stop`, whose columns are those of some relations."""
        items = [*spell("SELECT", self._tokens.items[keyword]), *self.mining.repairs.apply(keyword + 1, stop)]
        index = self.query(items, scope, is_part=True)
        return self.amend(index, start=self.mining.offset(keyword), relations=relations, one_row=False, is_select=False)

    def amend(self, index: int, **fields: object) -> int:
        """Change some fields of a query, if there is one, and return its index."""
        if index != NO_QUERY:
            self._queries[index] = replace(self._queries[index], **fields)
        return index

    def attempt(self, items: list[Token], build: Callable[[exp.Expr], int], is_part: bool = False) -> int:
        """Parse tokens and build from their tree. A failure leaves no facts but a gap: the statement, or this part."""
        mining, tokens, mined = self.mining, self._tokens, self.mining.mined
        lists: tuple[list[Any], ...] = mined.queries, mined.writes, mined.calls, mined.assignments
        lengths = list(map(len, lists))
        try:
            if not items:
                raise Unparsed("the statement does not parse")
            if mining.repairs.nested_joins > limits.NESTING:
                raise Unparsed(TOO_DEEP)
            parsed = parse(tokens, items, may_cut=not mining.repairs.lacks_condition)
            query = build(parsed.tree)
        except Unparsed as failure:
            for facts, length in zip(lists, lengths, strict=True):
                del facts[length:]
            mined.gaps.append(_gap_of(failure, mining.statement, items if is_part else []))
            return NO_QUERY
        mining.incomplete |= parsed.recovered or mining.repairs.adds_columns
        if mining.context.fragment:
            return query
        for first, last in parsed.skipped:
            span = tokens.source.span(first.start, last.end + 1)
            mined.gaps.append(Gap(*span, f"part of the statement does not parse as {tokens.dialect.name}", False))
        return query

    def reserve(self) -> int:
        """A query's index is taken before its subqueries', so that an outer one's is always the lower."""
        return self.mining.add(Query(self._number))

    def build(self, node: exp.Expr, scope: Scope, index: int = NO_QUERY) -> int:
        if index == NO_QUERY:
            index = self.reserve()
        scope = self._with_ctes(node, scope)
        is_scalar = scope.outer != NO_QUERY and _stands_for_a_value(node)
        wrappers = []
        while type(node) in (exp.Subquery, exp.Paren) and isinstance(node.this, (exp.Query, exp.Values)):
            wrappers.append(node)
            node = node.this
            scope = self._with_ctes(node, scope)
        query = self._queries[index] = self._query_of(node, index, scope)
        clauses = [clause for each in wrappers for clause in other_clauses(each, self.expressions(index, scope.ctes))]
        if clauses or is_scalar or scope.visible:
            self.amend(index, clauses=(*query.clauses, *clauses), is_scalar=is_scalar, outer_visible=scope.visible)
        return index

    def _is_packed(self, select: exp.Expr, keyword: int | None) -> bool:
        tokens = self._tokens
        if keyword is None or not self._packing_brackets:
            return bool(select.args.get("kind"))
        is_before_for = tokens.words[tokens.enclosing_closer(keyword) + 1] == "FOR"
        return is_before_for or tokens.enclosing_opener(keyword) in self._packing_brackets

    @cached_property
    def _packing_brackets(self) -> set[int]:
        """The opening bracket around each FOR XML and FOR JSON of the statement."""
        tokens, words, statement = self._tokens, self._tokens.words, self.mining.statement
        if "FOR" not in words[statement.start : statement.stop]:
            return set()
        keywords = (at for at in range(statement.start, statement.stop) if words[at] == "FOR")
        return {tokens.enclosing_opener(at) for at in keywords if words[at + 1] in ("XML", "JSON")}

    def _query_of(self, node: exp.Expr, index: int, scope: Scope) -> Query:
        if type(node) is exp.Select:
            keyword = marked_index(node)
            if keyword is None or self._tokens.words[keyword] not in CHANGES:
                return self._select(node, keyword, index, scope)
            returned = self._write(self, keyword, scope.outer, scope.ctes)
            branches = () if returned == NO_QUERY else (returned,)
            return Query(self._number, self.mining.offset(keyword), scope.outer, branches=branches)
        if isinstance(node, exp.SetOperation):
            return self._set_operation(node, index, scope)
        if type(node) is exp.Values:
            return self._values(node, scope)
        if type(node) is exp.Pivot:
            return self._reshaped(node.this, [], node, index, scope)
        source = self.from_clause(index, scope)
        start = source.expressions.start_of(node)
        if isinstance(node, (exp.Table, exp.Subquery)):
            source.add(node)
            return source.completed(Query(self._number, start, scope.outer, outputs=(everything(start),)))
        if HOLE not in node.name:
            raise Unparsed("the statement does not parse")
        return Query(self._number, start, scope.outer, outputs=(unlisted(start),))

    def _with_ctes(self, node: exp.Expr, scope: Scope) -> Scope:
        clause = node.args.get("with_")
        if not clause:
            return scope
        scope = scope._replace(ctes=dict(scope.ctes))
        entries = [(cte, (self.reserve(), tuple(cte.alias_column_names))) for cte in clause.expressions]
        if clause.args.get("recursive"):
            scope.ctes.update((cte.alias.lower(), entry) for cte, entry in entries)
        for cte, entry in entries:
            name = cte.alias.lower()
            if self._tokens.dialect.recursive_without_keyword and _recurs(cte.this, name):
                scope.ctes[name] = entry
            if isinstance(cte.this, (exp.Query, exp.Values, exp.Pivot)) or HOLE in cte.this.name:
                self.amend(self.build(cte.this, scope, entry[0]), name=self._tokens.holes.restore(cte.alias))
            scope.ctes[name] = entry
        return scope

    def expressions(self, index: int, ctes: Ctes) -> Expressions:
        return Expressions(self.mining, index, lambda node: self.build(node, Scope(index, ctes)))

    def from_clause(self, index: int, scope: Scope) -> FromClause:
        def derived(node: exp.Expr, lateral: Visible) -> int:
            return self.build(node, Scope(index, scope.ctes, lateral) if lateral else scope)

        def pivoted(node: exp.Expr, joins: list[exp.Expr], pivot: exp.Expr) -> int:
            inner = self.reserve()
            self._queries[inner] = self._reshaped(node, joins, pivot, inner, scope)
            return inner

        return FromClause(self.expressions(index, scope.ctes), scope.ctes, derived, pivoted)

    def _reshaped(self, node: exp.Expr, joins: list[exp.Expr], pivot: exp.Expr, index: int, scope: Scope) -> Query:
        source = self.from_clause(index, scope._replace(visible=None))
        source.add(node, joins)
        outputs, others = reshaped(pivot, source.expressions)
        start, clauses = source.expressions.start_of(pivot), (("from", others),)
        return source.completed(Query(self._number, start, scope.outer, outputs=outputs, thinned=True, clauses=clauses))

    def _select(self, node: exp.Expr, keyword: int | None, index: int, scope: Scope) -> Query:
        source = self.from_clause(index, scope)
        args, expressions = node.args, source.expressions
        if from_ := args.get("from_"):
            source.add(from_.this, args.get("joins"), args.get("match"))
        for lateral in args.get("laterals") or ():
            source.add(lateral)
        expressions.windows = {window.name.lower(): window for window in args.get("windows") or ()}
        outputs = outputs_of(args.get("expressions") or [], expressions)
        if args.get("kind") == "VALUE" and outputs:
            # Each row is that value, whose fields are its columns.
            outputs = (replace(outputs[0], name=STAR),)
        if args.get("exclude"):
            outputs = _without(outputs, tuple(map(expressions.reference, args["exclude"])))
        where = clause_condition(expressions, args.get("where"))
        if where and self._tokens.dialect.has_outer_marks:
            source.mark_outer_joins(args["where"])
        having = clause_condition(expressions, args.get("having"))
        qualify = self._qualify(args["qualify"], keyword, expressions) if args.get("qualify") else None
        group_by = _group_by(args["group"], outputs, expressions) if args.get("group") else None
        distinct, limit = args.get("distinct"), args.get("limit")
        aggregates = group_by is None and any(output.value.form == Form.AGGREGATE for output in outputs)
        query = Query(
            self._number,
            expressions.start_of(node) if keyword is None else self.mining.offset(keyword),
            scope.outer,
            outputs=outputs,
            where=where,
            group_by=group_by,
            distinct=distinct is not None and not distinct.args.get("on"),
            one_row=aggregates or _is_one(limit) or not (from_ or any(output.name == STAR for output in outputs)),
            thinned=bool(qualify or limit or (distinct and distinct.args.get("on"))),
            having=having,
            qualify=qualify,
            clauses=other_clauses(node, expressions),
            is_select=True,
            is_packed=self._is_packed(node, keyword),
            groups_all=group_by is not None and bool(args["group"].args.get("all")),
            is_tested=keyword is not None and self._tokens.words[keyword - 2] == "EXISTS",
        )
        return source.completed(query)

    def _qualify(self, clause: exp.Expr, select: int | None, expressions: Expressions) -> Condition:
        stop = self.mining.statement.stop
        keyword = stop if select is None else self._tokens.find(("QUALIFY",), select, stop)
        return condition(expressions, clause.this, keyword if keyword < stop else None)

    def _set_operation(self, top: exp.Expr, index: int, scope: Scope) -> Query:
        node, by_name = top, bool(top.args.get("by_name"))
        operands: list[tuple[exp.Expr, bool]] = []
        while isinstance(node, exp.SetOperation) and bool(node.args.get("by_name")) == by_name:
            if node is not top and node.args.get("with_"):
                break
            # Only a union takes rows from its right side.
            operands.append((node.expression, type(node) is exp.Union))
            node = node.this
        sides = reversed([*operands, (node, True)])
        built = [(self.build(side, scope), gives) for side, gives in sides]
        return Query(
            self._number,
            self._queries[built[0][0]].start,
            scope.outer,
            distinct=bool(top.args.get("distinct")),
            branches=tuple(branch for branch, gives in built if gives),
            clauses=other_clauses(top, self.expressions(index, scope.ctes)),
            limiting=tuple(branch for branch, gives in built if not gives),
            by_name=by_name,
        )

    def _values(self, node: exp.Expr, scope: Scope) -> Query:
        rows: list[int] = []
        for row in node.expressions:
            items = row.expressions if type(row) is exp.Tuple else [row]
            rows.append(index := self.reserve())
            expressions = self.expressions(index, scope.ctes)
            outputs, start = row_of(items, expressions), expressions.start_of(row)
            self._queries[index] = Query(self._number, start, scope.outer, outputs=outputs, outer_visible=scope.visible)
        start = self._queries[rows[0]].start if rows else 0
        return Query(self._number, start, scope.outer, one_row=len(node.expressions) == 1, branches=tuple(rows))


def _stands_for_a_value(query: exp.Expr) -> bool:
    """Whether a query in brackets is an item of a select list, or an operand beside what cannot be a row."""
    brackets = query.parent
    around = brackets.parent if brackets and type(brackets) is exp.Subquery else None
    if not brackets or not around:
        return False
    if type(around) in COMPARISONS or type(around) in (exp.Add, exp.Sub, exp.Mul, exp.Div):
        other = around.expression if around.this is brackets else around.this
        return type(other) in (exp.Column, exp.Literal)
    return type(around) in (exp.Alias, exp.Select, exp.Coalesce)


def row_of(items: list[exp.Expr], expressions: Expressions) -> tuple[Output, ...]:
    return tuple(map(unnamed, outputs_of(items, expressions)))


def unnamed(output: Output) -> Output:
    """An item of VALUES does not take its column's name."""
    return output if output.name in ("", STAR) else replace(output, name="")


def other_clauses(node: exp.Expr, expressions: Expressions) -> tuple[tuple[str, Value], ...]:
    found = []
    for key, given in node.args.items():
        if given and key in _CLAUSES and given is not True:
            value = expressions.combined(given if type(given) is list else [given])
            if value.form != Form.CONSTANT:
                found.append((_CLAUSES[key], value))
    return tuple(found)


def _without(outputs: tuple[Output, ...], excluded: tuple[ColumnRef, ...]) -> tuple[Output, ...]:
    """Redshift's EXCLUDE follows the whole select list."""
    names = {reference.name.lower() for reference in excluded}
    return tuple(
        replace(output, star=replace(output.star, excluded=excluded)) if output.star else output
        for output in outputs
        if output.name.lower() not in names
    )


def _group_by(group: exp.Expr, outputs: tuple[Output, ...], expressions: Expressions) -> tuple[Value, ...]:
    if group.args.get("all"):
        return tuple(output.value for output in outputs if output.value.form < Form.AGGREGATE)
    values = []
    for item in group.iter_expressions():
        ordinal = int(item.name) if type(item) is exp.Literal and item.is_int else 0
        values.append(outputs[ordinal - 1].value if 0 < ordinal <= len(outputs) else expressions.value(item))
    return tuple(values)


def _is_one(limit: exp.Expr | None) -> bool:
    options = limit.args.get("limit_options") if limit else None
    if not limit or (options and (options.args.get("percent") or options.args.get("with_ties"))):
        return False
    count = limit.args.get("expression") or limit.args.get("count")
    return count is None or count.unnest().name == "1"


def _recurs(body: exp.Expr, name: str) -> bool:
    """Whether a later branch of a union reads the CTE that it defines."""
    return isinstance(body, exp.Union) and any(
        table.name.lower() == name and not table.db for table in body.expression.find_all(exp.Table)
    )


def _gap_of(failure: Unparsed, statement: DataStatement, part: list[Token]) -> Gap:
    """Return a gap over the whole statement, or only over `part` if that has tokens."""
    tokens, token = statement.tokens, failure.token
    kind, reason = GapKind.OVER_LIMIT if failure.reason == TOO_DEEP else GapKind.UNPARSED, failure.reason
    if token and token.line:
        kind, detail = cause_of(tokens, token, statement.start, statement.stop)
        reason += f" as {tokens.dialect.name}{detail}"
    span = tokens.span(statement.start, statement.stop - 1)
    if part:
        reason, span = reason.replace("the", "part of the", 1), tokens.source.span(part[0].start, part[-1].end + 1)
    return Gap(*span, reason, False, kind, fault=tokens.source.origin(token.start) if token else -1)
