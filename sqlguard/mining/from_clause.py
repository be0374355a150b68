"""Read a FROM clause into relations and the joins between them."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from msgspec.structs import replace
from sqlglot import exp

from sqlguard.mining.clauses import JOIN_HINTS, join_start, merge_condition
from sqlguard.mining.conditions import condition, condition_end
from sqlguard.mining.expressions import Expressions
from sqlguard.mining.repairs import marked_index
from sqlguard.model.dialects import Family
from sqlguard.model.expressions import Condition, Form, Value
from sqlguard.model.queries import NO_QUERY, JoinClause, JoinStyle, Query, Relation

# A CTE's query index and column names, by its name in lower case.
Ctes = dict[str, tuple[int, tuple[str, ...]]]

# The first and the stop of the relations that a lateral subquery can see.
Visible = tuple[int, int] | None


class Scope(NamedTuple):
    """What a query can see: the relations of the query around it, or only some of them, and the CTEs."""

    outer: int
    ctes: Ctes
    visible: Visible = None


TOP = Scope(NO_QUERY, {})
_TRIGGER_ROWS: dict[str, Literal["old", "new"]] = {"inserted": "new", "deleted": "old"}


def name_parts(table: exp.Expr) -> list[str]:
    """The dotted parts of a table node, with an empty one for T-SQL's `db..table`."""
    args = table.args
    this = args.get("this")
    last = [part.name for part in this.flatten()] if type(this) is exp.Dot else [table.name]
    # The T-SQL parser moves a temp table's # from its name to a flag.
    if isinstance(this, exp.Identifier):
        last = [("##" if this.args.get("global_") else "#" * bool(this.args.get("temporary"))) + last[0]]
    if args.get("catalog"):
        return [table.text("catalog"), table.text("db"), *last]
    return [table.text("db"), *last] if args.get("db") else last


def is_plain_table(node: exp.Expr) -> bool:
    this = node.args.get("this")
    while type(this) is exp.Dot:
        this = this.expression
    return type(node) is exp.Table and type(this) is exp.Identifier


class FromClause:
    """`derived` builds a subquery, and `pivoted` one for a relation, its joins and a PIVOT. Both return its index."""

    def __init__(
        self,
        expressions: Expressions,
        ctes: Ctes,
        derived: Callable[[exp.Expr, Visible], int],
        pivoted: Callable[[exp.Expr, list[exp.Expr], exp.Expr], int],
    ) -> None:
        mining = self._mining = expressions.mining
        self._tokens, self._context, self._stop = mining.tokens, mining.context, mining.statement.stop
        self._ctes, self.expressions, self._derived, self._pivoted = ctes, expressions, derived, pivoted
        self.relations: list[Relation] = []
        self.joins: list[JoinClause] = []
        # The names in what is neither a relation nor a join's condition.
        self.clauses: list[tuple[str, Value]] = []

    def completed(self, query: Query) -> Query:
        """Return a query with this clause, and with the semi-joins that its expressions have shown so far."""
        relations, joins, semi_joins = tuple(self.relations), tuple(self.joins), tuple(self.expressions.semi_joins)
        clauses = (*self.clauses, *query.clauses)
        return replace(query, relations=relations, joins=joins, semi_joins=semi_joins, clauses=clauses)

    def add(self, node: exp.Expr, joins: list[exp.Expr] | None = None, match: exp.Expr | None = None) -> None:
        """Add a relation, or a bracketed group of them, and those joined to it. `match` is a MATCH_RECOGNIZE."""
        left = len(self.relations)
        joins = [*(node.args.get("joins") or ()), *(joins or ())]
        pivot, joined = (match, len(joins)) if match else _take_last_pivot(node, joins)
        inner = node.args.get("this")
        if pivot:
            node.set("joins", None)
            self.relations.append(self._pivot(node, joins[:joined], pivot))
        elif type(node) is exp.Subquery and isinstance(inner, exp.Expr) and _is_group(inner):
            self.add(inner)
            if node.alias and len(self.relations) == left + 1:
                self.relations[-1] = replace(self.relations[-1], alias=node.alias)
            elif node.alias:
                self.relations.append(Relation("rows", node.alias, *self._span(node)))
        else:
            # After DELETE's USING, the parser wraps an UNNEST in a table.
            is_wrapped = type(node) is exp.Table and type(inner) is exp.Unnest
            self.relations.append(self._relation(node.this if is_wrapped else node))
        for join in joins[joined:]:
            left = self._join(join, left)

    def _pivot(self, node: exp.Expr, joins: list[exp.Expr], pivot: exp.Expr) -> Relation:
        query = self._pivoted(node, joins, pivot)
        first = self._mining.mined.queries[query].relations[0]
        alias, names = self._alias(pivot)
        name = str(first.table or first.name) if not joins else ""
        return Relation("subquery", alias or first.alias, first.start, first.end, None, query, name, names)

    def add_target(self, node: exp.Expr) -> None:
        """In most dialects a write's target is a table even if a CTE has its name."""
        self.add(node)
        first = self.relations[0]
        if first.kind == "cte" and len(self.relations) == 1 and not self._tokens.dialect.writes_through_ctes:
            table = self._context.table(self._tokens, name_parts(node))
            self.relations[0] = Relation("table", first.alias, first.start, first.end, table)

    def add_implicit(self, node: exp.Expr) -> None:
        """Add the FROM or USING list of a write, which is joined to the target by WHERE alone."""
        first = len(self.relations)
        self.add(node)
        self._comma_join(0, first, first)

    def add_merge_source(self, node: exp.Expr, using: int, on: exp.Expr | None, columns: list[exp.Expr]) -> None:
        self.add(node)
        keyword = merge_condition(self._tokens, using, self._stop)
        span, last = self._tokens.span(using, using), len(self.relations) - 1
        test, text = (condition(self.expressions, on, keyword), self._condition_text(keyword)) if on else (None, "")
        names = tuple(map(self.expressions.reference, columns))
        self.joins.append(JoinClause("MERGE JOIN", "on" if on else "using", *span, 0, 1, last, test, text, names))

    def mark_outer_joins(self, where: exp.Expr) -> None:
        """Oracle's `(+)` makes a comma join an outer one."""
        for test in where.find_all(exp.Binary, exp.Between):
            columns = list(test.find_all(exp.Column)) if not isinstance(test, exp.Connector) else []
            optional = {column.table.lower() for column in columns if column.args.get("join_mark")}
            involved = [
                i for i, r in enumerate(self.relations) if any(c.table.lower() == r.alias.lower() for c in columns)
            ]
            if not optional or len(involved) < 2:
                continue
            side = "LEFT" if self.relations[involved[-1]].alias.lower() in optional else "RIGHT"
            self.joins = [
                replace(join, kind=f"{side} JOIN") if join.first == involved[-1] and join.style == "implicit" else join
                for join in self.joins
            ]

    def _join(self, node: exp.Expr, left: int) -> int:
        """Returns the first relation that the next join's ON can see."""
        first = len(self.relations)
        self.add(node.this)
        last = len(self.relations) - 1
        keyword = marked_index(node)
        words = self._tokens.words
        if keyword is None or words[keyword] not in ("JOIN", "APPLY", "STRAIGHT_JOIN"):
            self._comma_join(0, first, last, lateral=type(node.this) is exp.Lateral)
            return first
        start = join_start(words, keyword)
        spelled = [word for word in words[start:keyword] if word not in JOIN_HINTS]
        on, using = node.args.get("on"), node.args.get("using") or []
        predicate: Condition | None = None
        text = ""
        if (on_at := self._mining.repairs.conditions.get(keyword)) is not None:
            predicate = condition(self.expressions, on, on_at) if on and not using else None
            text = self._condition_text(on_at)
        if match := node.args.get("match_condition"):
            self.clauses.append(("join", self.expressions.value(match)))
        joined = self.relations[first]
        style: JoinStyle = "using" if using else "on"
        if words[keyword] == "APPLY" or type(node.this) in (exp.Lateral, exp.Unnest) or "ARRAY" in spelled:
            style = "lateral"
        elif "NATURAL" in spelled:
            style = "natural"
        elif not using and ("CROSS" in spelled or (not predicate and {"POSITIONAL", "ASOF"}.intersection(spelled))):
            style = "cross"
        span = self._tokens.span(start, keyword)
        if joined.kind in ("table", "cte") and 0 < joined.start - span[1] < 4 and joined.end > joined.start:
            span = span[0], joined.end
        kind = f"{spelled[-1]} APPLY" if words[keyword] == "APPLY" else _join_kind(spelled)
        names = tuple(map(self.expressions.reference, using))
        self.joins.append(JoinClause(kind, style, *span, left, first, last, predicate, text, names))
        for item in node.expressions:
            self.relations.append(self._relation(item))
        return left

    def _comma_join(self, left: int, first: int, last: int, lateral: bool = False) -> None:
        joined = self.relations[first]
        if joined.kind != "rows":
            style: JoinStyle = "lateral" if lateral else "implicit"
            self.joins.append(JoinClause("INNER JOIN", style, joined.start, joined.end, left, first, last))

    def _condition_text(self, keyword: int) -> str:
        start = keyword + (self._tokens.words[keyword] == "ON")
        return self._tokens.text(start, condition_end(self._tokens, keyword + 1, self._stop))

    def _alias(self, node: exp.Expr) -> tuple[str, tuple[str, ...]]:
        """A relation's alias, and the names that it gives its columns."""
        alias = node.args.get("alias")
        if not alias:
            return "", ()
        return self._tokens.holes.restore(alias.name), tuple(each.name for each in alias.args.get("columns") or ())

    def _relation(self, node: exp.Expr) -> Relation:
        # In later versions of sqlglot it holds its relation, and is no clause of the query.
        if type(node) is exp.MatchRecognize:
            return self._pivot(node.this.pop(), [], node)
        alias, names = self._alias(node)
        if type(node) is exp.Table and is_plain_table(node):
            return self._named(node, alias, names)
        is_lateral = type(node) is exp.Lateral
        inner = node.this if is_lateral or type(node) is exp.Subquery else node
        if not isinstance(inner, (exp.Query, exp.Values, exp.Pivot)):
            return self._function(node, alias, names)
        # VALUES may use the relations before it with no LATERAL, as a function may. In DuckDB any subquery may.
        rows, is_duckdb = inner.unnest(), self._tokens.dialect.family is Family.DUCKDB
        sees_earlier = is_lateral or type(rows) is exp.Values or (is_duckdb and bool(self.relations))
        query = self._derived(inner, (0, len(self.relations)) if sees_earlier else None)
        if type(rows) is not exp.Values:
            return Relation("subquery", alias, *self._span(node), query=query, column_aliases=names)
        if not alias:
            alias, names = self._alias(rows)
        one_row = len(rows.expressions) == 1
        return Relation("rows", alias, *self._span(node), None, query, "__values__", names, one_row=one_row)

    def _function(self, node: exp.Expr, alias: str, names: tuple[str, ...]) -> Relation:
        function = node.find(exp.Func)
        name = "" if not function else function.name if type(function) is exp.Anonymous else function.key
        span = self._span(node)
        if type(node) is exp.Unnest:
            arguments = tuple(self.expressions.combined([each]) for each in node.expressions)
            offset = node.args.get("offset")
            names += (offset.name,) if isinstance(offset, exp.Expr) else ()
            by_argument = 1 < len(arguments) <= len(names)
            alias = alias or (names[0] if names else name)
            return Relation(
                "rows", alias, *span, name=name, column_aliases=names, arguments=arguments, by_argument=by_argument
            )
        given = self.expressions.combined(
            [part for part in node.iter_expressions() if part.arg_key not in ("alias", "joins")]
        )
        if name.upper() == "OPENQUERY":
            # It takes a server and a string.
            given = replace(given, columns=())
        call = given.calls[0] if given.calls and given.calls[0].name == name else None
        arguments = (replace(given, calls=given.calls[1:]) if call else given,)
        if function and node.args.get("db") and type(function) is not exp.Anonymous:
            # The parser takes `dbo.Split(a, b)` for a built-in function.
            call = self.expressions.noted_call(function)
        return Relation("rows", alias or name, *span, name=name, column_aliases=names, arguments=arguments, call=call)

    def _named(self, node: exp.Table, alias: str, names: tuple[str, ...]) -> Relation:
        parts, span = name_parts(node), self._span(node)
        bare = parts[0].lower() if len(parts) == 1 else ""
        if bare in self._ctes:
            query, cte_names = self._ctes[bare]
            name = self._tokens.holes.restore(parts[0])
            return Relation("cte", alias or name, *span, query=query, name=name, column_aliases=names or cte_names)
        if bare in _TRIGGER_ROWS and self._context.trigger_table:
            return Relation(_TRIGGER_ROWS[bare], alias or parts[0], *span, self._context.trigger_table)
        may_be_array = self._tokens.dialect.arrays_in_from and len(parts) > 1
        if may_be_array and any(parts[0].lower() == other.alias.lower() for other in self.relations):
            path = Value(Form.COMPUTED, (self.expressions.name(node.parts[1], node.parts[:1]),))
            return Relation("rows", alias, *span, name=".".join(parts), arguments=(path,))
        if parts[-1].lower() == "dual" and len(parts) < 3:
            return Relation("rows", alias or parts[-1], *span, name=parts[-1], one_row=True)
        if self._tokens.holes.restore(parts[0])[:1] == "@" and self._tokens.dialect.name == "snowflake":
            return Relation("rows", alias, *span, name=self._tokens.holes.restore(".".join(parts)))
        last = (node.this.expression if type(node.this) is exp.Dot else node.this).meta.get("end")
        is_quoted = None
        if last is not None and self._tokens.dialect.folds_names:
            at = self._tokens.index_at(last)
            is_quoted = self._tokens.is_quoted(at) if self._tokens.items[at].text == parts[-1] else None
        table = self._context.table(self._tokens, parts, is_quoted)
        name_start = -1 if last is None else self._tokens.name_start(last, table.name)
        return Relation("table", alias or table.name, *span, table, column_aliases=names, name_start=name_start)

    def _span(self, node: exp.Expr) -> tuple[int, int]:
        """From a table's name to its alias; for a subquery, its opening bracket."""
        tokens = self._tokens
        args = node.args
        if is_plain_table(node):
            first = (args.get("catalog") or args.get("db") or args["this"]).meta
            alias = args.get("alias")
            last = args["this"].expression if type(args["this"]) is exp.Dot else args["this"]
            end = ((alias and alias.this) or last).meta.get("end")
            if "start" in first and end is not None:
                self._mining.seen.add(first["start"])
                return tokens.source.span(first["start"], end + 1)
        for inside in node.walk(bfs=False):
            if type(inside) is exp.Select and (keyword := marked_index(inside)) is not None:
                opener = max(tokens.enclosing_opener(keyword), 0)
                return tokens.span(opener, opener)
            if "start" in inside.meta and inside.arg_key != "alias":
                return tokens.source.span(inside.meta["start"], inside.meta["end"] + 1)
        return tokens.span(self._stop - 1, self._stop - 1)


def _take_last_pivot(node: exp.Expr, joins: list[exp.Expr]) -> tuple[exp.Expr | None, int]:
    """Detach the outermost PIVOT that takes in a relation, and count the joins that it takes in as well."""
    for count in range(len(joins), -1, -1):
        holder = joins[count - 1] if count else node
        # The parser gives one that follows an APPLY to what is applied.
        if count and type(holder.this) is exp.Lateral and not holder.args.get("pivots"):
            holder = holder.this.this
        if pivots := holder.args.get("pivots"):
            holder.set("pivots", pivots[:-1])
            return pivots[-1], count
    return None, 0


def _is_group(node: exp.Expr) -> bool:
    """Whether brackets hold tables and joins, not a query."""
    while type(node) is exp.Subquery and not node.args.get("joins") and not node.alias:
        node = node.this
    return not isinstance(node, (exp.Select, exp.SetOperation, exp.Values, exp.Pivot))


def _join_kind(spelled: list[str]) -> str:
    words = [word for word in spelled if word not in ("OUTER", "INNER", "GLOBAL")]
    return " ".join([*("FULL OUTER" if word == "FULL" else word for word in words or ["INNER"]), "JOIN"])
