"""Say which term a sqlglot node is, in the words that the SQL has for it."""

from bisect import bisect_right
from functools import cache

from sqlglot import exp

from sqlguard.mining.parsing import UNPARSED
from sqlguard.mining.repairs import marked_index
from sqlguard.model.built_ins import AGGREGATES, SCALAR_FUNCTIONS
from sqlguard.model.expressions import Term, TermKind, Value, literal
from sqlguard.model.names import TableName
from sqlguard.reading.calls import is_as_written, start_of_name
from sqlguard.reading.tokens import Tokens

COMPARISONS: dict[type, str] = {
    exp.EQ: "=",
    exp.NullSafeEQ: "<=>",
    exp.NullSafeNEQ: "is distinct from",
    exp.NEQ: "<>",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.Like: "like",
    exp.ILike: "ilike",
}
_OPERATORS: dict[type, str] = {
    **COMPARISONS,
    exp.And: "and",
    exp.Or: "or",
    exp.Xor: "xor",
    exp.Not: "not",
    exp.Is: "is",
    exp.Exists: "exists",
    exp.In: "in",
    exp.Between: "between",
    exp.Any: "any",
    exp.All: "all",
    exp.Escape: "escape",
    exp.SimilarTo: "similar to",
    exp.RegexpLike: "regexp",
    exp.RegexpILike: "regexp",
    exp.Glob: "glob",
    exp.Add: "+",
    exp.Sub: "-",
    exp.Neg: "-",
    exp.Mul: "*",
    exp.Div: "/",
    exp.IntDiv: "div",
    exp.Mod: "%",
    exp.Pow: "power",
    exp.BitwiseAnd: "&",
    exp.BitwiseOr: "|",
    exp.BitwiseXor: "^",
    exp.BitwiseNot: "~",
    exp.DPipe: "||",
    exp.JSONExtract: "->",
    exp.JSONExtractScalar: "->>",
    exp.JSONBExtract: "#>",
    exp.JSONBExtractScalar: "#>>",
    exp.ArrayContainsAll: "@>",
    exp.ArrayOverlaps: "&&",
    exp.Bracket: "[]",
    exp.Dot: ".",
    exp.Collate: "collate",
    exp.AtTimeZone: "at time zone",
    exp.Interval: "interval",
    exp.If: "when",
    exp.Tuple: "row",
    exp.Array: "array",
    exp.Distinct: "distinct",
    exp.Order: "order by",
    exp.Filter: "filter",
    exp.Window: "over",
    exp.WithinGroup: "within group",
    exp.IgnoreNulls: "ignore nulls",
    exp.RespectNulls: "respect nulls",
    exp.Rollup: "rollup",
    exp.Cube: "cube",
    exp.GroupingSets: "grouping sets",
}
_LITERALS: dict[type, str] = {
    exp.Null: "null",
    exp.Boolean: "boolean",
    exp.National: "national",
    exp.UnicodeString: "national",
    exp.RawString: "string",
    exp.HexString: "binary",
    exp.BitString: "binary",
    exp.ByteString: "binary",
    exp.Var: "keyword",
    exp.Star: "keyword",
    exp.DataType: "keyword",
    exp.JSONPath: "string",
}
LEAVES = (*(kind for kind in _LITERALS if kind is not exp.Star), exp.Literal, exp.Parameter, exp.Placeholder)
# These only hold an expression, or are conversions that the parser puts around one.
_HOLDERS = (
    *(exp.Subquery, exp.Alias, exp.Ordered, exp.Where, exp.TimeStrToTime, exp.TsOrDsToDate, exp.TsOrDsToTime),
    *(exp.TsOrDsToDatetime, exp.TsOrDsToTimestamp),
)
# Spark's `any` and DuckDB's `list` are aggregates.
_MAY_AGGREGATE = (exp.Any, exp.List, exp.WithinGroup, exp.Filter)
_CASTS = ("CAST", "TRY_CAST", "SAFE_CAST", "CONVERT", "TRY_CONVERT")
_SPELLINGS: dict[tuple[str, str], str] = {}


@cache
def _class_term(kind: type[exp.Expr]) -> tuple[TermKind, str, bool | None]:
    """The kind, the name and the `aggregates` of a class of node that is not written as a call."""
    may_aggregate = issubclass(kind, _MAY_AGGREGATE) or kind.__name__.endswith("Agg")
    aggregates = issubclass(kind, exp.AggFunc) or (None if may_aggregate else False)
    if kind in _OPERATORS:
        return TermKind.OPERATOR, _OPERATORS[kind], aggregates
    if issubclass(kind, (exp.Cast, exp.Convert)):
        return TermKind.CAST, "", False
    if kind is exp.Case:
        return TermKind.CASE, "", False
    if issubclass(kind, exp.Func) and not issubclass(kind, (exp.Binary, *_HOLDERS)):
        return TermKind.CALL, kind.sql_name().lower(), aggregates
    return TermKind.UNKNOWN, "", aggregates


def type_text(node: exp.Expr | None) -> str:
    """Such as `varchar(10)` or `int[]`. A structure's fields are left out."""
    dimensions = ""
    while isinstance(node, exp.DataType) and node.this == exp.DType.ARRAY and node.expressions:
        node, dimensions = node.expressions[0], dimensions + "[]"
    if not isinstance(node, exp.DataType):
        return ""
    name = node.args.get("kind") or getattr(node.this, "value", node.this)
    if isinstance(name, exp.Expr):
        name = ".".join(each.name for each in name.find_all(exp.Identifier, bfs=False)) or name.key
    sizes = ",".join(each.name for each in node.expressions if type(each) is exp.DataTypeParam)
    return f"{name}{f'({sizes})' if sizes else ''}{dimensions}".lower()


def _spelled(node: exp.Expr | None, dialect: str) -> str:
    """Return a type as its dialect spells it. The parser's own names mean other types there."""
    key = dialect, type_text(node)
    if key not in _SPELLINGS:
        is_plain = isinstance(node, exp.DataType) and not node.find(exp.Identifier)
        _SPELLINGS[key] = node.sql(dialect, comments=False).lower().replace(", ", ",") if node and is_plain else key[1]
    return _SPELLINGS[key]


def operation(name: str, operands: list[Value]) -> tuple[Term, ...]:
    """The terms of an operator over values that have been read."""
    terms = [term for operand in operands for term in operand.expression.terms]
    return *terms, Term(TermKind.OPERATOR, name, len(terms) + 1)


class Terms:
    """Makes the terms of one query's nodes."""

    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        # The tokens that have been taken for the name of a call with a syntax of its own.
        self._named: set[int] = set()

    def leaf(self, node: exp.Expr) -> Term:
        kind, text = type(node), node.args.get("this")
        if kind is exp.Literal:
            name = "string" if node.args.get("is_string") else "number"
        elif kind is exp.Null:
            return self._null(node)
        elif kind is exp.Parameter or kind is exp.Placeholder:
            return Term(TermKind.PARAMETER, node.name)
        else:
            name = _LITERALS.get(kind, "keyword")
            text = type_text(node) or (str(text).lower() if kind is exp.Boolean else node.name)
        start = node.meta_get("start")
        if start is None:
            return literal(name, str(text))
        return literal(name, str(text), *self._tokens.source.span(start, node.meta["end"] + 1))

    def _null(self, node: exp.Expr) -> Term:
        """The parser keeps no place for NULL. It has one if it is written beside the sign of a comparison."""
        if node.parent and type(node.parent) in COMPARISONS and (sign := marked_index(node.parent)) is not None:
            at = sign - 1 if node.arg_key == "this" else sign + 1
            if is_as_written(self._tokens, min(at, sign), max(at, sign)):
                return literal("null", "", *self._tokens.span(at, at))
        return literal("null", "")

    def close(self, node: exp.Expr, terms: list[Term], first: int, routine: TableName | None) -> None:
        """Add the term of a node, whose operands are `terms` from `first` on."""
        kind: type = type(node)
        term_kind, name, aggregates = _class_term(kind)
        size = len(terms) - first + 1
        at = self.name_token(node) if kind is exp.Anonymous or node.meta_get("start") is not None else None
        if at is not None or kind is exp.Anonymous:
            terms.append(self._call(node, at, terms, first, aggregates, routine))
        elif term_kind == TermKind.CALL:
            at = self._keyword_of(node)
            span = (-1, -1) if at is None else self._tokens.span(at, at)
            name = name if at is None else self._tokens.words[at].lower()
            terms.append(Term(term_kind, name, size, *span, aggregates=aggregates))
        elif term_kind == TermKind.CAST:
            self._cast(node, terms, size)
        elif kind is exp.Dot and type(node.expression) is exp.Identifier:
            # Names alone are the schema of a function, or a path in a lambda's parameter.
            if size > 1 or type(node.parent) is not exp.Dot:
                terms.append(Term(term_kind, name, size, text=node.name))
        elif kind in _HOLDERS and node.args.get("default_date"):
            del terms[-1]
        elif (kind is exp.Dot or kind in _HOLDERS) and size > 1 and terms[-1].size == size - 1:
            return
        elif kind is exp.Window and node.text("over").upper() == "KEEP":
            terms.append(Term(term_kind, "keep", size, aggregates=True))
        else:
            if node.args.get("negate"):
                name = "is not" if name == "is" else f"not {name}"
            terms.append(Term(term_kind, name, size, aggregates=aggregates))

    def _cast(self, node: exp.Expr, terms: list[Term], size: int) -> None:
        # One that has a type already was made up by the parser, around a function's argument.
        if node._type is None or size != terms[-1].size + 1:
            dialect = self._tokens.dialect.name
            target = _spelled(node.args.get("to") or node.this, "" if dialect == "ansi" else dialect)
            tries = type(node) is exp.TryCast or node.args.get("safe")
            terms.append(Term(TermKind.CAST, target, size, text="try" if tries else ""))

    def name_token(self, node: exp.Expr) -> int | None:
        """The last token of a function's name, if the node is written as a plain call."""
        offset = node.meta_get("start")
        if offset is None and type(node) is exp.Anonymous and type(node.this) is exp.Identifier:
            offset = node.this.meta_get("start")
        if offset is None:
            return None
        at = self._tokens.index_at(offset)
        return at if self._tokens.words[at + 1] == "(" else None

    def _call(
        self,
        node: exp.Expr,
        at: int | None,
        terms: list[Term],
        first: int,
        aggregates: bool | None,
        routine: TableName | None,
    ) -> Term:
        tokens = self._tokens
        if type(node) is exp.Anonymous:
            bare = node.name.lower()
            aggregates = bare in AGGREGATES or (False if bare in SCALAR_FUNCTIONS else None)
            if at is None or node.name == UNPARSED:
                return Term(TermKind.UNKNOWN, "", len(terms) - first + 1, aggregates=aggregates)
        elif at is not None and len(terms) > first and terms[-1].size < len(terms) - first:
            self._put_in_written_order(terms, first, at + 1)
        assert at is not None
        start, name = at, tokens.items[at].text
        if tokens.words[at - 1] == ".":
            start = start_of_name(tokens, at)
            name = tokens.holes.restore(".".join(tokens.dotted(start)[0]))
        size = len(terms) - first + 1
        return Term(TermKind.CALL, name.lower(), size, *tokens.span(start, at), aggregates=aggregates, routine=routine)

    def _keyword_of(self, call: exp.Expr) -> int | None:
        """The name of a call with a syntax of its own, such as STRING_AGG. It is found from a token inside it."""
        tokens = self._tokens
        offset = next((found for each in call.dfs() if (found := each.meta_get("start")) is not None), None)
        opener = -1 if offset is None else tokens.enclosing_opener(tokens.index_at(offset))
        while opener > 0:
            word = tokens.words[opener - 1]
            if word in tokens.parser.FUNCTION_PARSERS and word not in _CASTS and opener not in self._named:
                self._named.add(opener)
                return opener - 1
            opener = tokens.enclosing_opener(opener)
        return None

    def _put_in_written_order(self, terms: list[Term], first: int, opener: int) -> None:
        """The parser orders a known function's arguments in its own way, and makes up some that are left out."""
        operands: list[tuple[int, int, int]] = []
        stop = len(terms)
        while stop > first:
            start = stop - terms[stop - 1].size
            operands.append((max(terms[start].start, terms[stop - 1].start), start, stop))
            stop = start
        operands.reverse()
        if operands[0][0] >= 0 and operands == sorted(operands):
            return
        tokens = self._tokens
        listed = list(tokens.split(opener + 1, tokens.closers.get(opener, opener)))
        written = [tokens.span(at, at)[0] for at, _ in listed]
        if written != sorted(written):
            return
        slots = {start: bisect_right(written, place) for place, start, _ in operands if place >= 0}
        # A string that the parser has made a keyword of, such as a date's part, has lost its place.
        alone = {tokens.items[at].text.lower(): slot for slot, (at, stop) in enumerate(listed, 1) if stop == at + 1}
        for place, start, stop in operands:
            if place < 0 and stop == start + 1 and (slot := alone.get(terms[start].text.lower())):
                slots[start] = slot
        free = sorted(set(range(1, len(written) + 1)).difference(slots.values()), reverse=True)
        for _, start, stop in operands:
            if start not in slots and (free or stop - start > 1 or terms[start].kind != TermKind.LITERAL):
                slots[start] = free.pop() if free else len(written)
        kept = sorted((slots[start], start, stop) for _, start, stop in operands if start in slots)
        terms[first:] = [term for _, start, stop in kept for term in terms[start:stop]]
