"""Find the names that a grouped query uses outside its aggregates and its grouped expressions."""

from collections.abc import Iterator
from functools import cache

from sqlglot import exp

from sqlguard.mining.expressions import Expressions
from sqlguard.mining.repairs import marked_index
from sqlguard.model.built_ins import SCALAR_FUNCTIONS
from sqlguard.model.expressions import ColumnRef
from sqlguard.model.queries import Grouping
from sqlguard.reading.excerpt import HOLE

# Any one of these groups a query that has no GROUP BY. A project's own `first` or `median` need not.
_SURE_AGGREGATES = (
    *(exp.Count, exp.CountIf, exp.Sum, exp.Avg, exp.Min, exp.Max, exp.Stddev, exp.Variance),
    *(exp.ArrayAgg, exp.GroupConcat, exp.LogicalAnd, exp.LogicalOr),
)
# A function that sqlglot does not know may be an aggregate, and so may Spark's `any` and DuckDB's `list`.
_MAY_AGGREGATE = (exp.AggFunc, exp.Anonymous, exp.WithinGroup, exp.Filter, exp.Any, exp.List, exp.Columns)
_AROUND_A_CALL = (exp.IgnoreNulls, exp.RespectNulls, exp.Filter, exp.WithinGroup)
# A server may drop a cast that changes nothing.
_LISTS = (exp.Rollup, exp.Cube, exp.GroupingSets, exp.Tuple, exp.Paren, exp.Alias, exp.Cast)
_ONLY_HOLD = (exp.Alias, exp.Paren, exp.Ordered, exp.Order, exp.Having, exp.Window)
# In a set of leaves: one that no grouped expression has.
_FOREIGN = 1


def grouping_of(select: exp.Expr, expressions: Expressions) -> Grouping | None:
    """For a SELECT that has a GROUP BY, a HAVING or an aggregate."""
    dialect, args = expressions.mining.tokens.dialect, select.args
    group, items = args.get("group"), select.expressions
    if dialect.ungrouped_columns == "any" or (group and group.args.get("all")):
        return None
    if not group and not any(map(_has_aggregate, [*items, *filter(None, [args.get("having")])])):
        return None
    aliases = {item.alias.lower(): item for item in items if type(item) is exp.Alias}
    keys = _keys(group, items, aliases) if group else []
    if keys is None:
        return None
    finder = _Finder(keys, expressions)
    clauses = [*(("select", item) for item in items), ("having", args.get("having")), ("qualify", args.get("qualify"))]
    # Oracle ignores the ORDER BY of a query that has one row.
    clauses += [("order by", args.get("order"))] if group else []
    clauses += [("window", window) for window in args.get("windows") or ()]
    for clause, node in clauses:
        if node:
            sees_aliases = dialect.alias_clauses is None or clause in dialect.alias_clauses
            finder.search(node, aliases if sees_aliases else {})
    if not (finder.loose or finder.nested or _selects_everything(select, expressions)):
        return None
    columns = tuple(expressions.reference(key) for key in keys if type(key) is exp.Column)
    return Grouping(columns, tuple(finder.loose), tuple(finder.nested))


def _selects_everything(select: exp.Expr, expressions: Expressions) -> bool:
    """Under EXISTS, the standard takes `*` for a constant."""
    keyword = marked_index(select)
    is_tested = keyword is not None and expressions.mining.tokens.words[keyword - 2] == "EXISTS"
    return not is_tested and any(item.is_star for item in select.expressions)


def _keys(group: exp.Expr, items: list[exp.Expr], aliases: dict[str, exp.Alias]) -> list[exp.Expr] | None:
    """Each grouped expression, with what an ordinal or an alias stands for. None if that is not known."""
    keys, pending, unused = [], list(group.iter_expressions()), dict(aliases)
    while pending:
        node = pending.pop()
        if isinstance(node, _LISTS):
            pending += node.expressions or filter(None, [node.this])
        elif type(node) is exp.Anonymous and node.name.lower() in ("rollup", "cube", "row"):
            pending += node.expressions
        elif type(node) is exp.Literal and node.is_int:
            position = int(node.name)
            if not 0 < position <= len(items) or any(
                item.is_star or _may_be_any_columns(item) for item in items[:position]
            ):
                return None
            pending += [items[position - 1]] if items[position - 1].find(exp.Column) else []
        elif node.is_star or type(node) in (exp.Columns, exp.PositionalColumn) or _may_be_any_columns(node):
            return None
        else:
            keys.append(node)
            if type(node) is exp.Column and not node.table and node.name.lower() in unused:
                item = unused.pop(node.name.lower())
                pending += [item] if item.find(exp.Column) else []
    return keys


def _may_be_any_columns(node: exp.Expr) -> bool:
    return type(node) is exp.Column and HOLE in node.name


def _has_aggregate(top: exp.Expr) -> bool:
    found = top.walk(prune=lambda node: isinstance(node, (exp.Query, exp.Window)))
    return any(isinstance(node, _SURE_AGGREGATES) for node in found)


@cache
def _may_aggregate(kind: type) -> bool:
    return issubclass(kind, _MAY_AGGREGATE) or kind.__name__.endswith("Agg")


def _operands(node: exp.Expr) -> Iterator[exp.Expr]:
    """The parts of an expression that are worked out for each group."""
    kind: type = type(node)
    if kind is exp.Window:
        call = node.this
        if node.text("over").upper() == "KEEP":
            return
        while isinstance(call, _AROUND_A_CALL):
            call = call.this
        yield from (part for part in node.iter_expressions() if part is not node.this)
        if type(call) is not exp.Window:
            yield from call.iter_expressions()
    elif kind is exp.Star:
        yield from node.args.get("replace") or ()
    elif not _may_aggregate(kind) or (kind is exp.Anonymous and node.name.lower() in SCALAR_FUNCTIONS):
        yield from node.iter_expressions()


class _Finder:
    """Servers take `CAST(d AS date)` for `CONVERT(date, d)`, and each has its own such pairs. So an expression
    counts as grouped if it is made of the same columns and literals as one that is. A set of those is a bit mask.
    """

    def __init__(self, keys: list[exp.Expr], expressions: Expressions) -> None:
        self._expressions = expressions
        self._columns = {(key.table.lower(), _name(key)) for key in keys if type(key) is exp.Column}
        self._computed = [key for key in keys if type(key) is not exp.Column]
        self._bits: dict[str, int] = {}
        self._grouped = {self._mask_of_key(key) for key in self._computed}
        self.loose: list[ColumnRef] = []
        self.nested: list[ColumnRef] = []

    def search(self, top: exp.Expr, aliases: dict[str, exp.Alias]) -> None:
        found = list(self._ungrouped(top, aliases, {}))
        # Masks are dear, and most items need none.
        if found and self._computed:
            found = list(self._ungrouped(top, aliases, self._masks(top)))
        for node, is_nested in found:
            column = None if node.is_star else self._expressions.column(node)
            if isinstance(column, ColumnRef) and not column.unknown:
                (self.nested if is_nested else self.loose).append(column)

    def _ungrouped(
        self, top: exp.Expr, aliases: dict[str, exp.Alias], masks: dict[int, int]
    ) -> Iterator[tuple[exp.Expr, bool]]:
        """Each column, and whether it is in a subquery."""
        pending = [(top, False)]
        while pending:
            node, is_nested = pending.pop()
            if type(node) is exp.Column:
                name, qualifier = _name(node), node.table.lower()
                is_alias = not qualifier and aliases.get(name, top) is not top
                if not (is_alias or (qualifier, name) in self._columns or (is_nested and name in self._bits)):
                    yield node, is_nested
            elif masks.get(id(node)) not in self._grouped or type(node) in _ONLY_HOLD:
                is_nested |= isinstance(node, exp.Query)
                pending += [(part, is_nested) for part in _operands(node)]

    def _mask_of_key(self, key: exp.Expr) -> int:
        mask = 0
        for node in key.walk(prune=lambda node: type(node) is exp.DataType):
            if leaf := _leaf(node):
                mask |= self._bits.setdefault(leaf, _FOREIGN << (len(self._bits) + 1))
        return mask

    def _masks(self, top: exp.Expr) -> dict[int, int]:
        """The leaves under each node, by its id."""
        masks: dict[int, int] = {}
        for node in reversed(list(top.walk())):
            mask = self._bits.get(leaf, _FOREIGN) if (leaf := _leaf(node)) else 0
            if type(node) is not exp.DataType:
                for part in node.iter_expressions():
                    mask |= masks[id(part)]
            masks[id(node)] = mask
        return masks


def _name(column: exp.Expr) -> str:
    """T-SQL ignores the spaces at the end of one."""
    return column.name.lower().rstrip()


def _leaf(node: exp.Expr) -> str:
    """A literal with no position was made up by the parser."""
    if type(node) is exp.Column:
        return _name(node)
    return f"'{node.name.lower()}" if type(node) is exp.Literal and "start" in node.meta else ""
