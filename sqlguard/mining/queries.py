"""Parse tokens, and turn their tree into queries."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from msgspec.structs import replace
from sqlglot import exp
from sqlglot.tokenizer_core import Token

from sqlguard.mining.conditions import clause_condition, condition
from sqlguard.mining.expressions import Expressions
from sqlguard.mining.failures import gap_of
from sqlguard.mining.from_clause import Ctes, FromClause, Visible
from sqlguard.mining.mined import Mining
from sqlguard.mining.parsing import TOO_DEEP, Unparsed, parse
from sqlguard.mining.pivots import reshaped
from sqlguard.mining.repairs import marked_index
from sqlguard.mining.select_list import outputs_of
from sqlguard.mining.terms import COMPARISONS
from sqlguard.model import limits
from sqlguard.model.expressions import CONSTANT, STAR, ColumnRef, Condition, Form, Value
from sqlguard.model.gaps import Gap
from sqlguard.model.queries import NO_QUERY, Output, Query, Star, unlisted
from sqlguard.reading.excerpt import HOLE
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

    def query(self, items: list[Token], outer: int = NO_QUERY, ctes: Ctes | None = None, is_part: bool = False) -> int:
        return self.attempt(items, lambda tree: self.build(tree, outer, ctes or {}), is_part)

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
            mined.gaps.append(gap_of(failure, mining.statement, items if is_part else []))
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

    def build(self, node: exp.Expr, outer: int, ctes: Ctes, index: int = NO_QUERY, visible: Visible = None) -> int:
        if index == NO_QUERY:
            index = self.reserve()
        ctes = self._with_ctes(node, outer, ctes, visible)
        is_scalar = outer != NO_QUERY and _stands_for_a_value(node)
        wrappers = []
        while type(node) in (exp.Subquery, exp.Paren) and isinstance(node.this, (exp.Query, exp.Values)):
            wrappers.append(node)
            node = node.this
            ctes = self._with_ctes(node, outer, ctes, visible)
        query = self._query_of(node, index, outer, ctes, visible)
        if wrappers:
            expressions = self.expressions(index, ctes)
            clauses = [clause for each in wrappers for clause in other_clauses(each, expressions)]
            query = replace(query, clauses=(*query.clauses, *clauses)) if clauses else query
        if is_scalar:
            query = replace(query, is_scalar=True)
        self._queries[index] = replace(query, outer_visible=visible) if visible else query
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

    def _query_of(self, node: exp.Expr, index: int, outer: int, ctes: Ctes, visible: Visible) -> Query:
        if type(node) is exp.Select:
            keyword = marked_index(node)
            if keyword is None or self._tokens.words[keyword] not in CHANGES:
                return self._select(node, keyword, index, outer, ctes, visible)
            returned = self._write(self, keyword, outer, ctes)
            branches = () if returned == NO_QUERY else (returned,)
            return Query(self._number, self.mining.offset(keyword), outer, branches=branches)
        if isinstance(node, exp.SetOperation):
            return self._set_operation(node, index, outer, ctes, visible)
        if type(node) is exp.Values:
            return self._values(node, outer, ctes, visible)
        if type(node) is exp.Pivot:
            return self._reshaped(node.this, [], node, index, outer, ctes)
        expressions, source = self.from_clause(index, outer, ctes, visible)
        start = expressions.start_of(node)
        if isinstance(node, (exp.Table, exp.Subquery)):
            source.add(node)
            everything = Output(STAR, CONSTANT, Star(ColumnRef(STAR, start, start + 1)))
            return Query(self._number, start, outer, tuple(source.relations), (everything,), tuple(source.joins))
        if HOLE not in node.name:
            raise Unparsed("the statement does not parse")
        return Query(self._number, start, outer, outputs=(unlisted(start),))

    def _with_ctes(self, node: exp.Expr, outer: int, ctes: Ctes, visible: Visible) -> Ctes:
        clause = node.args.get("with_")
        if not clause:
            return ctes
        ctes = dict(ctes)
        entries = [
            (cte, cte.alias.lower(), (self.reserve(), tuple(cte.alias_column_names))) for cte in clause.expressions
        ]
        if clause.args.get("recursive"):
            ctes |= {name: entry for _, name, entry in entries}
        for cte, name, entry in entries:
            if self._tokens.dialect.recursive_without_keyword and _recurs(cte.this, name):
                ctes[name] = entry
            if isinstance(cte.this, (exp.Query, exp.Values, exp.Pivot)) or HOLE in cte.this.name:
                self.build(cte.this, outer, ctes, entry[0], visible)
                self._queries[entry[0]] = replace(self._queries[entry[0]], name=self._tokens.holes.restore(cte.alias))
            ctes[name] = entry
        return ctes

    def expressions(self, index: int, ctes: Ctes) -> Expressions:
        return Expressions(self.mining, index, lambda node: self.build(node, index, ctes))

    def from_clause(
        self, index: int, outer: int, ctes: Ctes, visible: Visible = None
    ) -> tuple[Expressions, FromClause]:
        def derived(node: exp.Expr, lateral: Visible) -> int:
            return self.build(node, index if lateral else outer, ctes, visible=lateral or visible)

        def pivoted(node: exp.Expr, joins: list[exp.Expr], pivot: exp.Expr) -> int:
            inner = self.reserve()
            self._queries[inner] = self._reshaped(node, joins, pivot, inner, outer, ctes)
            return inner

        expressions = self.expressions(index, ctes)
        return expressions, FromClause(expressions, ctes, derived, pivoted)

    def _reshaped(
        self, node: exp.Expr, joins: list[exp.Expr], pivot: exp.Expr, index: int, outer: int, ctes: Ctes
    ) -> Query:
        expressions, source = self.from_clause(index, outer, ctes)
        source.add(node, joins)
        outputs, others = reshaped(pivot, expressions)
        return Query(
            self._number,
            expressions.start_of(pivot),
            outer,
            relations=tuple(source.relations),
            outputs=outputs,
            joins=tuple(source.joins),
            semi_joins=tuple(expressions.semi_joins),
            thinned=True,
            clauses=(("from", others), *source.clauses),
        )

    def _select(
        self, node: exp.Expr, keyword: int | None, index: int, outer: int, ctes: Ctes, visible: Visible
    ) -> Query:
        args = node.args
        expressions, source = self.from_clause(index, outer, ctes, visible)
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
        clauses = (*source.clauses, *other_clauses(node, expressions))
        distinct, limit = args.get("distinct"), args.get("limit")
        aggregates = group_by is None and any(output.value.form == Form.AGGREGATE for output in outputs)
        return Query(
            self._number,
            expressions.start_of(node) if keyword is None else self.mining.offset(keyword),
            outer,
            relations=tuple(source.relations),
            outputs=outputs,
            joins=tuple(source.joins),
            where=where,
            semi_joins=tuple(expressions.semi_joins),
            group_by=group_by,
            distinct=distinct is not None and not distinct.args.get("on"),
            one_row=aggregates or _is_one(limit) or not (from_ or any(output.name == STAR for output in outputs)),
            thinned=bool(qualify or limit or (distinct and distinct.args.get("on"))),
            having=having,
            qualify=qualify,
            clauses=clauses,
            is_select=True,
            is_packed=self._is_packed(node, keyword),
            groups_all=group_by is not None and bool(args["group"].args.get("all")),
            is_tested=keyword is not None and self._tokens.words[keyword - 2] == "EXISTS",
        )

    def _qualify(self, clause: exp.Expr, select: int | None, expressions: Expressions) -> Condition:
        stop = self.mining.statement.stop
        keyword = stop if select is None else self._tokens.find(("QUALIFY",), select, stop)
        return condition(expressions, clause.this, keyword if keyword < stop else None)

    def _set_operation(self, top: exp.Expr, index: int, outer: int, ctes: Ctes, visible: Visible) -> Query:
        node, by_name = top, bool(top.args.get("by_name"))
        operands: list[tuple[exp.Expr, bool]] = []
        while True:
            # Only a union takes rows from its right side.
            operands.append((node.expression, type(node) is exp.Union))
            node = node.this
            if (
                not isinstance(node, exp.SetOperation)
                or node.args.get("with_")
                or bool(node.args.get("by_name")) != by_name
            ):
                break
        sides = reversed([*operands, (node, True)])
        built = [(self.build(side, outer, ctes, visible=visible), gives) for side, gives in sides]
        return Query(
            self._number,
            self._queries[built[0][0]].start,
            outer,
            distinct=bool(top.args.get("distinct")),
            branches=tuple(branch for branch, gives in built if gives),
            clauses=tuple(other_clauses(top, self.expressions(index, ctes))),
            limiting=tuple(branch for branch, gives in built if not gives),
            by_name=by_name,
        )

    def _values(self, node: exp.Expr, outer: int, ctes: Ctes, visible: Visible) -> Query:
        rows: list[int] = []
        widths: set[int] = set()
        for row in node.expressions:
            items = row.expressions if type(row) is exp.Tuple else [row]
            # A literal row adds nothing but its width.
            if len(items) in widths and all(type(item) in (exp.Literal, exp.Null) for item in items):
                continue
            widths.add(len(items))
            rows.append(index := self.reserve())
            expressions = self.expressions(index, ctes)
            outputs = row_of(items, expressions)
            start = expressions.start_of(row)
            self._queries[index] = Query(self._number, start, outer, outputs=outputs, outer_visible=visible)
        start = self._queries[rows[0]].start if rows else 0
        return Query(self._number, start, outer, one_row=len(node.expressions) == 1, branches=tuple(rows))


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
    """A row of VALUES. Masking puts zeros in the place of a row of literals, so those say nothing."""
    if all(type(item) is exp.Literal and item.name == "0" for item in items):
        return (Output("", CONSTANT),) * len(items)
    return tuple(map(unnamed, outputs_of(items, expressions)))


def unnamed(output: Output) -> Output:
    """An item of VALUES does not take its column's name."""
    return output if output.name in ("", STAR) else replace(output, name="")


def other_clauses(node: exp.Expr, expressions: Expressions) -> list[tuple[str, Value]]:
    found = []
    for key, given in node.args.items():
        if given and key in _CLAUSES and given is not True:
            value = expressions.combined(given if type(given) is list else [given])
            if value.form != Form.CONSTANT:
                found.append((_CLAUSES[key], value))
    return found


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
    if not limit or (
        (options := limit.args.get("limit_options")) and (options.args.get("percent") or options.args.get("with_ties"))
    ):
        return False
    count = limit.args.get("expression") or limit.args.get("count")
    return count is None or count.unnest().name == "1"


def _recurs(body: exp.Expr, name: str) -> bool:
    """Whether a later branch of a union reads the CTE that it defines."""
    return isinstance(body, exp.Union) and any(
        table.name.lower() == name and not table.db for table in body.expression.find_all(exp.Table)
    )
