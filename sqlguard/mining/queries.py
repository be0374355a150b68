"""Turn one statement's tree into queries, and the writes that UPDATE, DELETE and MERGE make."""

from msgspec.structs import replace
from sqlglot import exp

from sqlguard.mining.changes import assignments_of, changed_relations, merge_guards, merge_outputs
from sqlguard.mining.expressions import Expressions
from sqlguard.mining.from_clause import Ctes, FromClause
from sqlguard.mining.parsing import Unparsed
from sqlguard.mining.repairs import Repairs, marked_index
from sqlguard.mining.targets import insert_writes, keyword_span
from sqlguard.model.facts import NO_QUERY, ColumnRef, Condition, Form, Output, Query, Relation, Value, WriteClause
from sqlguard.reading.excerpt import HOLE
from sqlguard.reading.reader import DataStatement

_WRITES = (exp.Insert, exp.Update, exp.Delete, exp.Merge)
_UNKNOWN_OUTPUTS = Output("*", Value(Form.STAR, (ColumnRef("*", 0, "", True),)))


class QueryBuilder:
    """Appends to the file's lists of queries and writes."""

    def __init__(
        self, statement: DataStatement, number: int, repairs: Repairs, queries: list[Query], writes: list[WriteClause]
    ) -> None:
        self._statement, self._number, self._repairs = statement, number, repairs
        self._tokens = statement.tokens
        self._queries, self._writes = queries, writes

    def build(self, node: exp.Expr, outer: int = NO_QUERY, ctes: Ctes | None = None, index: int = NO_QUERY) -> int:
        if index == NO_QUERY:
            index = self._reserve()
        ctes = self._with_ctes(node, outer, ctes or {})
        while type(node) in (exp.Subquery, exp.Paren) and isinstance(node.this, exp.Query):
            node = node.this
            ctes = self._with_ctes(node, outer, ctes)
        if type(node) is exp.Select:
            query = self._select(node, index, outer, ctes)
        elif isinstance(node, exp.SetOperation):
            query = self._set_operation(node, outer, ctes)
        elif isinstance(node, _WRITES):
            query = self._write(node, outer, ctes)
        elif isinstance(node, (exp.Values, exp.Table, exp.Pivot, exp.Subquery)):
            source = self._from_clause(index, outer, ctes)[1]
            source.add(node.this if type(node) is exp.Pivot else node)
            query = Query(self._number, outer, tuple(source.relations), (_UNKNOWN_OUTPUTS,), tuple(source.joins))
        elif HOLE in node.name:
            query = Query(self._number, outer, outputs=(_UNKNOWN_OUTPUTS,))
        else:
            raise Unparsed("the statement does not parse")
        self._queries[index] = query
        return index

    def _reserve(self) -> int:
        self._queries.append(Query(self._number))
        return len(self._queries) - 1

    def _with_ctes(self, node: exp.Expr, outer: int, ctes: Ctes) -> Ctes:
        clause = node.args.get("with_")
        if not clause:
            return ctes
        ctes = dict(ctes)
        recursive = clause.args.get("recursive")
        entries = [
            (cte, cte.alias.lower(), (self._reserve(), tuple(cte.alias_column_names))) for cte in clause.expressions
        ]
        if recursive:
            ctes |= {name: entry for _, name, entry in entries}
        for cte, name, entry in entries:
            if self._tokens.dialect.recursive_without_keyword and _recurs(cte.this, name):
                ctes[name] = entry
            if isinstance(cte.this, (exp.Query, exp.Values, exp.Pivot, *_WRITES)) or HOLE in cte.this.name:
                self.build(cte.this, outer, ctes, entry[0])
            ctes[name] = entry
        return ctes

    def _from_clause(self, index: int, outer: int, ctes: Ctes) -> tuple[Expressions, FromClause]:
        stop = self._statement.stop
        expressions = Expressions(self._tokens, stop, lambda node: self.build(node, index, ctes))
        return expressions, FromClause(
            self._repairs,
            stop,
            self._statement.context,
            ctes,
            expressions,
            lambda node, lateral: self.build(node, index if lateral else outer, ctes),
        )

    def _select(self, node: exp.Expr, index: int, outer: int, ctes: Ctes) -> Query:
        args = node.args
        expressions, source = self._from_clause(index, outer, ctes)
        if from_ := args.get("from_"):
            source.add(from_.this, args.get("joins"))
        for lateral in args.get("laterals") or ():
            source.add(lateral)
        outputs = self._outputs(args.get("expressions") or [], expressions)
        where, having, qualify = (
            expressions.condition(clause.this) if (clause := args.get(name)) else None
            for name in ("where", "having", "qualify")
        )
        if where and self._tokens.dialect.name in ("oracle", "snowflake", "redshift", "exasol"):
            source.mark_outer_joins(args["where"])
        group_by = self._group_by(args["group"], outputs, expressions) if args.get("group") else None
        order_by = (
            tuple([expressions.value(item.this) for item in args["order"].expressions]) if args.get("order") else ()
        )
        for name in ("limit", "connect"):
            if (clause := args.get(name)) and clause.find(exp.Select):
                expressions.combined([clause])
        distinct, limit = args.get("distinct"), args.get("limit")
        aggregates = group_by is None and any(output.value.form == Form.AGGREGATE for output in outputs)
        return Query(
            self._number,
            outer,
            tuple(source.relations),
            outputs,
            tuple(source.joins),
            where,
            tuple(expressions.semi_joins),
            group_by,
            distinct is not None and not distinct.args.get("on"),
            aggregates or _is_one(limit) or not (from_ or _UNKNOWN_OUTPUTS in outputs),
            bool(qualify or limit or (distinct and distinct.args.get("on"))),
            (),
            having,
            qualify,
            tuple(expressions.summed),
            order_by,
        )

    def _outputs(self, items: list[exp.Expr], expressions: Expressions) -> tuple[Output, ...]:
        outputs: list[Output] = []
        for item in items:
            kind = type(item)
            if kind is exp.Star or (kind is exp.Column and type(item.this) is exp.Star):
                outputs += self._star(item, expressions)
                continue
            if kind is exp.Dot and type(item.expression) is exp.Star:
                expressions.value(item.this)
                outputs.append(_UNKNOWN_OUTPUTS)
                continue
            if kind is exp.Alias:
                name, item = item.args["alias"].name, item.args["this"]
            else:
                # sqlglot names `CAST('x' AS text)` after its literal.
                is_named = kind is exp.Column or (kind in (exp.Cast, exp.Dot, exp.Paren) and item.find(exp.Column))
                name = item.output_name if is_named else ""
            value = expressions.value(item)
            if value.form > Form.CAST and isinstance(item.unnest(), (exp.Predicate, exp.Connector, exp.Not)):
                value = replace(value, is_test=True)
            outputs.append(_UNKNOWN_OUTPUTS if HOLE in name else Output(name, value))
        return tuple(outputs)

    def _star(self, item: exp.Expr, expressions: Expressions) -> list[Output]:
        star = item if type(item) is exp.Star else item.this
        if star.args.get("rename") or star.args.get("ilike"):
            return [_UNKNOWN_OUTPUTS]
        replaced = self._outputs(star.args.get("replace") or [], expressions)
        left_out = tuple(ColumnRef(column.name, 0) for column in (*(star.args.get("except_") or ()), *replaced))
        kept = Output("*", Value(Form.STAR, (ColumnRef("*", 0, item.text("table")),), left_out))
        # A replaced column keeps its place, which this list cannot show.
        return [kept, *replaced, _UNKNOWN_OUTPUTS] if replaced else [kept]

    @staticmethod
    def _group_by(group: exp.Expr, outputs: tuple[Output, ...], expressions: Expressions) -> tuple[Value, ...]:
        if group.args.get("all"):
            return tuple(output.value for output in outputs if output.value.form < Form.AGGREGATE)
        values = []
        for item in group.iter_expressions():
            ordinal = int(item.name) if type(item) is exp.Literal and item.is_int else 0
            values.append(outputs[ordinal - 1].value if 0 < ordinal <= len(outputs) else expressions.value(item))
        return tuple(values)

    def _set_operation(self, node: exp.Expr, outer: int, ctes: Ctes) -> Query:
        distinct = bool(node.args.get("distinct"))
        operands: list[tuple[exp.Expr, bool]] = []
        while True:
            # Only a union takes rows from its right side.
            operands.append((node.expression, type(node) is exp.Union))
            node = node.this
            if not isinstance(node, exp.SetOperation) or node.args.get("with_"):
                break
        built = [(self.build(side, outer, ctes), gives) for side, gives in reversed([*operands, (node, True)])]
        branches = tuple(branch for branch, gives in built if gives)
        return Query(self._number, outer, distinct=distinct, branches=branches)

    def _write(self, node: exp.Expr, outer: int, ctes: Ctes) -> Query:
        """Record a write, and return the query that its RETURNING clause makes."""
        keyword = marked_index(node)
        if keyword is None:
            raise Unparsed("the statement does not parse")
        written = len(self._writes)
        if type(node) is exp.Insert:
            stop = min(self._tokens.enclosing_closer(keyword), self._statement.stop)
            query = self.build(node.expression, outer, ctes) if node.expression else NO_QUERY
            found = insert_writes(self._statement, keyword, stop, self._number)[0]
            self._writes += [replace(write, query=query) for write in found]
            changed = Relation("changed", "", 0, 0, found[0].table) if found else None
        else:
            self._change(node, keyword, outer, ctes)
            target = self._writes[-1]
            changed = self._queries[target.query].relations[target.relation] if len(self._writes) > written else None
        returning = node.args.get("returning")
        if not returning or not changed or not changed.table:
            return Query(self._number, outer)
        expressions = self._from_clause(outer, outer, ctes)[0]
        outputs = self._outputs(returning.expressions, expressions)
        return Query(self._number, outer, (replace(changed, kind="changed"),), outputs)

    def _change(self, node: exp.Expr, keyword: int, outer: int, ctes: Ctes) -> None:
        args = node.args
        index = self._reserve()
        expressions, source = self._from_clause(index, outer, ctes)
        actions: tuple[str, ...] = ()
        outputs: list[Output] = []
        guards: tuple[Condition, ...] = ()
        if type(node) is exp.Merge:
            source.add_target(node.this)
            using = self._tokens.find(("USING",), keyword, self._statement.stop)
            source.add_merge_source(args["using"], using, args.get("on") or None, args.get("using_cond") or [])
            targets: dict[int, tuple[str, ...]] = {0: ()}
            outputs = merge_outputs(args["whens"], expressions, source.relations[-1].alias)
            guards = merge_guards(args["whens"], expressions)
            spelled = {self._tokens.words[at].lower() for at in self._tokens.level(using, self._statement.stop)}
            actions = tuple(action for action in ("delete", "insert", "update") if action in spelled)
        else:
            targets = changed_relations(self._tokens, node, source)
            for assignment in node.expressions if type(node) is exp.Update else ():
                outputs += assignments_of(assignment, expressions)
        where = expressions.condition(args["where"].this) if args.get("where") else None
        self._queries[index] = Query(
            self._number,
            outer,
            tuple(source.relations),
            tuple(outputs),
            tuple(source.joins),
            where,
            tuple(expressions.semi_joins),
            guards=guards,
        )
        span = keyword_span(self._tokens, keyword)
        assigned = tuple(output.name for output in outputs if output.value.form != Form.STAR)
        self._writes += [
            WriteClause(node.key, *span, self._number, None, index, relation, columns or assigned, actions)
            for relation, columns in targets.items()
        ]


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
