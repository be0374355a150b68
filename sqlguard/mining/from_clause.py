"""Read a FROM clause into relations and the joins between them."""

from collections.abc import Callable

from msgspec.structs import replace
from sqlglot import exp

from sqlguard.mining.clauses import JOIN_HINTS, join_start, merge_condition
from sqlguard.mining.expressions import Expressions, condition_end
from sqlguard.mining.repairs import Repairs, marked_index
from sqlguard.model.facts import Condition, JoinClause, JoinStyle, Relation
from sqlguard.reading.context import Context

# A CTE's query index and column names, by its name in lower case.
Ctes = dict[str, tuple[int, tuple[str, ...]]]

_TRIGGER_ROWS = ("inserted", "deleted")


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
    """`derived` builds a subquery and returns its index; its flag says whether the subquery is lateral."""

    def __init__(
        self,
        repairs: Repairs,
        stop: int,
        context: Context,
        ctes: Ctes,
        expressions: Expressions,
        derived: Callable[[exp.Expr, bool], int],
    ) -> None:
        self._tokens, self._conditions, self._stop = repairs.tokens, repairs.conditions, stop
        self._context, self._ctes, self._expressions, self._derived = context, ctes, expressions, derived
        self.relations: list[Relation] = []
        self.joins: list[JoinClause] = []

    def add(self, node: exp.Expr, joins: list[exp.Expr] | None = None) -> None:
        """Add a relation, or a bracketed group of them, and those joined to it."""
        left = len(self.relations)
        inner = node.args.get("this")
        if type(node) is exp.Subquery and isinstance(inner, exp.Expr) and _is_group(inner):
            self.add(inner)
            if node.alias and len(self.relations) == left + 1:
                self.relations[-1] = replace(self.relations[-1], alias=node.alias)
            elif node.alias:
                self.relations.append(Relation("rows", node.alias, *self._span(node)))
        else:
            self.relations.append(self._relation(node))
        for join in (*(node.args.get("joins") or ()), *(joins or ())):
            left = self._join(join, left)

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
        self.joins.append(
            JoinClause(
                "MERGE JOIN",
                "on" if on else "using",
                *self._tokens.span(using, using),
                0,
                1,
                len(self.relations) - 1,
                self._expressions.condition(on) if on else None,
                self._condition_text(keyword) if on else "",
                tuple(column.name for column in columns),
            )
        )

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
        condition: Condition | None = None
        text = ""
        if keyword in self._conditions:
            condition = self._expressions.condition(on) if on and not using else None
            text = self._condition_text(self._conditions[keyword])
        joined = self.relations[first]
        style: JoinStyle = "using" if using else "on"
        if words[keyword] == "APPLY" or type(node.this) in (exp.Lateral, exp.Unnest) or "ARRAY" in spelled:
            style = "lateral"
        elif "NATURAL" in spelled:
            style = "natural"
        elif not using and ("CROSS" in spelled or (not condition and {"POSITIONAL", "ASOF"}.intersection(spelled))):
            style = "cross"
        span = self._tokens.span(start, keyword)
        if joined.kind in ("table", "cte") and 0 < joined.start - span[1] < 4 and joined.end > joined.start:
            span = span[0], joined.end
        kind = f"{spelled[-1]} APPLY" if words[keyword] == "APPLY" else _join_kind(spelled)
        names = tuple(column.name for column in using)
        self.joins.append(JoinClause(kind, style, *span, left, first, last, condition, text, names))
        for pivot in node.args.get("pivots") or ():
            self.relations.append(Relation("rows", pivot.alias, *span))
        return left

    def _comma_join(self, left: int, first: int, last: int, lateral: bool = False) -> None:
        joined = self.relations[first]
        if joined.kind != "rows":
            style: JoinStyle = "lateral" if lateral else "implicit"
            self.joins.append(JoinClause("INNER JOIN", style, joined.start, joined.end, left, first, last))

    def _condition_text(self, keyword: int) -> str:
        start = keyword + (self._tokens.words[keyword] == "ON")
        return self._tokens.text(start, condition_end(self._tokens, keyword + 1, self._stop))

    def _relation(self, node: exp.Expr) -> Relation:
        alias_node = node.args.get("alias")
        alias = self._tokens.holes.restore(alias_node.name) if alias_node else ""
        names = tuple(column.name for column in alias_node.args.get("columns") or ()) if alias_node else ()
        inner = node.args.get("this")
        if is_plain_table(node):
            relation = self._named(node, alias, names)
        elif isinstance(node, exp.Query) or (type(node) is exp.Lateral and isinstance(inner, exp.Query)):
            query = self._derived(
                node.this if type(node) in (exp.Subquery, exp.Lateral) else node, type(node) is exp.Lateral
            )
            relation = Relation("subquery", alias, *self._span(node), query=query, column_aliases=names)
        else:
            given = [part for part in node.iter_expressions() if part.arg_key not in ("alias", "joins", "pivots")]
            function = node.find(exp.Func)
            name = "" if not function else function.name if type(function) is exp.Anonymous else function.key
            relation = Relation(
                "rows",
                alias or (names[0] if type(node) is exp.Unnest and names else name),
                *self._span(node),
                name="__values__" if type(node) is exp.Values else name,
                column_aliases=names,
                arguments=self._expressions.combined(given),
                one_row=type(node) is exp.Values and len(node.expressions) == 1,
            )
        for pivot in node.args.get("pivots") or ():
            made = {found.name for found in pivot.find_all(exp.Identifier, exp.Literal)}
            self._expressions.combined(list(pivot.find_all(exp.Subquery)))
            relation = replace(relation, alias=pivot.alias or relation.alias, pivot_columns=tuple(sorted(made)))
        return relation

    def _named(self, node: exp.Expr, alias: str, names: tuple[str, ...]) -> Relation:
        parts, span = name_parts(node), self._span(node)
        bare = parts[0].lower() if len(parts) == 1 else ""
        if bare in self._ctes:
            query, cte_names = self._ctes[bare]
            name = self._tokens.holes.restore(parts[0])
            return Relation("cte", alias or name, *span, query=query, name=name, column_aliases=names or cte_names)
        if bare in _TRIGGER_ROWS and self._context.trigger_table:
            return Relation("changed", alias or parts[0], *span, self._context.trigger_table)
        may_be_array = self._tokens.dialect.arrays_in_from and len(parts) > 1
        if may_be_array and any(parts[0].lower() == other.alias.lower() for other in self.relations):
            return Relation("rows", alias, *span, name=".".join(parts))
        if parts[-1].lower() == "dual" and len(parts) < 3:
            return Relation("rows", alias or parts[-1], *span, name=parts[-1], one_row=True)
        if self._tokens.holes.restore(parts[0])[:1] == "@" and self._tokens.dialect.name == "snowflake":
            return Relation("rows", alias, *span, name=self._tokens.holes.restore(".".join(parts)))
        table = self._context.table(self._tokens, parts)
        return Relation("table", alias or table.name, *span, table, column_aliases=names)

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
                return tokens.source.span(first["start"], end + 1)
        for inside in node.walk(bfs=False):
            if type(inside) is exp.Select and (keyword := marked_index(inside)) is not None:
                opener = max(tokens.enclosing_opener(keyword), 0)
                return tokens.span(opener, opener)
            if "start" in inside.meta and inside.arg_key != "alias":
                return tokens.source.span(inside.meta["start"], inside.meta["end"] + 1)
        return tokens.span(self._stop - 1, self._stop - 1)


def _is_group(node: exp.Expr) -> bool:
    """Whether brackets hold tables and joins, not a query."""
    while type(node) is exp.Subquery and not node.args.get("joins") and not node.alias:
        node = node.this
    return not isinstance(node, (exp.Select, exp.SetOperation))


def _join_kind(spelled: list[str]) -> str:
    words = [word for word in spelled if word not in ("OUTER", "INNER", "GLOBAL")]
    return " ".join([*("FULL OUTER" if word == "FULL" else word for word in words or ["INNER"]), "JOIN"])
