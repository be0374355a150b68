"""Reduce sqlglot expressions to values."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import compress
from typing import Any

from msgspec.structs import replace
from sqlglot import exp

from sqlguard.mining.comparisons import OPERATORS, note_comparison
from sqlguard.mining.mined import Mining
from sqlguard.mining.nulls import STRICT
from sqlguard.mining.parsing import UNPARSED
from sqlguard.mining.repairs import marked_index
from sqlguard.model.built_ins import AGGREGATES
from sqlguard.model.dialects import word_set
from sqlguard.model.expressions import CONSTANT, NULL, STAR, Applied, ColumnRef, Form, Part, Value, call_part
from sqlguard.model.names import TableName
from sqlguard.model.queries import SemiJoin
from sqlguard.model.routines import END, Assignment
from sqlguard.reading.calls import call_at, may_be_own_function, start_of_name
from sqlguard.reading.excerpt import HOLE

# Of one expression's functions, the outermost among them, so that deep nesting stays linear.
_FUNCTIONS_KEPT = 100
_Counts = tuple[int, int, int, int]
_COUNTS = (exp.Count, exp.CountIf, exp.ApproxDistinct)
_LEAVES = (exp.Literal, exp.Null, exp.Boolean, exp.Var, exp.DataType, exp.National, exp.Parameter, exp.Placeholder)
_NILADIC = word_set("sysdate systimestamp rownum level user current_user session_user sqlcode default") | word_set(
    "utc_date utc_time utc_timestamp current_schema current_role system_user sys_guid grouping__id"
)
_OF_A_SEQUENCE = ("nextval", "currval")
# T-SQL calls these on a column, as in `doc.value(...)`. So it does with the spatial ones, such as STDistance.
_METHODS = word_set("value query exist nodes modify write tostring getancestor getlevel isdescendantof")
# The functions that sqlglot does not know, and the position at which each takes a keyword.
_KEYWORD_ARGUMENTS = {"identity": 0, "isjson": 1, "get_format": 0, "raise": 0}
_MAY_BE_WHOLE = word_set("column star name opaque query membership setting comprehension")


@cache
def _role(kind: type) -> str:
    """How the walk treats a class of node. Looked up once for each, since isinstance is slow here."""
    for role, classes in (
        ("column", exp.Column),
        ("leaf", _LEAVES),
        ("name", (exp.Identifier, exp.NextValueFor)),
        ("star", exp.Star),
        ("opaque", (exp.Columns, exp.PositionalColumn)),
        ("query", (exp.Select, exp.SetOperation)),
        ("membership", (exp.Exists, exp.In)),
        ("window", exp.Window),
        ("count", _COUNTS),
        ("sum", (exp.Sum, exp.Avg)),
        ("aggregate", exp.AggFunc),
        ("choice", (exp.Case, exp.If)),
        ("clause", (exp.Where, exp.Ordered)),
        ("call", exp.Anonymous),
        ("setting", exp.PropertyEQ),
        ("comprehension", exp.Comprehension),
        ("", STRICT),
    ):
        if issubclass(kind, classes):
            return role
    return "null-safe"


@dataclass(slots=True)
class _Parts:
    """What a walk has found in one value."""

    form: Form = Form.COMPUTED
    columns: list[ColumnRef] = field(default_factory=list)
    steering: list[ColumnRef] = field(default_factory=list)
    subqueries: list[int] = field(default_factory=list)
    variables: list[str] = field(default_factory=list)
    calls: list[TableName] = field(default_factory=list)
    subtracts: bool = False
    # Each function's name, and how many of each kind of part there were before and after its arguments.
    applied: list[tuple[str, _Counts, _Counts]] = field(default_factory=list)

    @property
    def counts(self) -> _Counts:
        return len(self.columns), len(self.subqueries), len(self.variables), len(self.calls)

    def _functions(self) -> Iterator[Applied]:
        for name, before, after in self.applied[-_FUNCTIONS_KEPT:]:
            parts: list[Part] = [each.start for each in self.columns[before[0] : after[0]]]
            if before[1:] != after[1:]:
                parts += [~each for each in self.subqueries[before[1] : after[1]]]
                parts += _only_within(self.variables, before[2], after[2])
                parts += _only_within(list(map(call_part, self.calls)), before[3], after[3])
            yield Applied(name, tuple(parts))

    def take(self, value: Value, into: list[ColumnRef]) -> None:
        into += value.columns
        self.steering += value.steering
        self.subqueries += value.subqueries
        self.variables += value.variables
        self.calls += value.calls

    def value(self) -> Value:
        takes_rows = self.form >= Form.AGGREGATE or self.columns or self.steering or self.subqueries
        if not (takes_rows or self.variables or self.calls):
            return CONSTANT
        return Value(
            self.form if takes_rows else Form.CONSTANT,
            tuple(self.columns),
            tuple(self.steering),
            tuple(self.subqueries),
            variables=tuple(self.variables),
            calls=tuple(self.calls),
            subtracts=self.subtracts,
            functions=tuple(self._functions()) if self.applied else (),
        )


def _only_within(names: list[str], start: int, stop: int) -> list[str]:
    return sorted(set(names[start:stop]).difference(names[:start], names[stop:]))


class Expressions:
    """Reads the expressions of the query at `index`. `subquery` builds a nested query and returns its index."""

    def __init__(self, mining: Mining, index: int, subquery: Callable[[exp.Expr], int]) -> None:
        self.mining, self.index, self._subquery = mining, index, subquery
        self._tokens, self._origin, self._seen = mining.tokens, mining.tokens.source.origin, mining.seen
        self.semi_joins: list[SemiJoin] = []
        self.summed: list[Value] = []
        # The definitions of the WINDOW clause, by name in lower case.
        self.windows: dict[str, exp.Expr] = {}

    def start_of(self, node: exp.Expr) -> int:
        """Where the first name or literal of an expression is in the file."""
        found = next((each.meta["start"] for each in node.dfs() if "start" in each.meta), None)
        return self.mining.offset(self.mining.statement.start) if found is None else self._origin(found)

    def name(self, identifier: exp.Expr, qualifiers: Iterable[exp.Expr] = ()) -> ColumnRef:
        """A reference to a column, from the parts of its name."""
        args, meta = identifier.args, identifier.meta
        name = args.get("this")
        if type(name) is not str:
            name = STAR if type(identifier) is exp.Star else identifier.name
        at = meta.get("start", 0)
        self._seen.add(at)
        start = self._origin(at)
        qualifier, qualifier_start = "", -1
        for part in qualifiers:
            if qualifier:
                qualifier += f".{part.name}"
            else:
                first = part.meta.get("start", at)
                self._seen.add(first)
                qualifier, qualifier_start = part.name, self._origin(first)
        if HOLE not in name and HOLE not in qualifier:
            end = start + meta.get("end", at) + 1 - at
            return ColumnRef(name, start, end, qualifier, qualifier_start, bool(args.get("quoted")))
        holes = self._tokens.holes
        end = self._tokens.source.span(at, meta.get("end", at) + 1)[1]
        table = holes.tables.get(qualifier)
        qualifier = table.name if table else holes.restore(qualifier)
        return ColumnRef(holes.restore(name), start, end, qualifier, qualifier_start, unknown=HOLE in name or not table)

    def reference(self, node: exp.Expr) -> ColumnRef:
        """The name in a Column or Identifier node, whatever it may mean."""
        args: dict[str, Any] = node.args
        if type(node) is not exp.Column:
            return self.name(node)
        if not (table := args.get("table")):
            return self.name(args["this"])
        parts = filter(None, (args.get("catalog"), args["db"], table)) if args.get("db") else (table,)
        found = self.name(args["this"], parts)
        return replace(found, outer_mark=True) if args.get("join_mark") else found

    def column(self, node: exp.Expr) -> ColumnRef | str | None:
        """A column, the name of a variable, or None for a built-in value."""
        found = self.reference(node)
        head = found.qualifier or found.name
        # A bind parameter is a value. Other placeholders, such as `${name}`, are text and may be a column.
        if head.startswith(("@", ":", "%") if found.unknown else ("@", "$")) and not found.quoted:
            return str(found).lower().removeprefix(":")
        if found.qualifier:
            return None if found.name.lower() in _OF_A_SEQUENCE else found
        # The tokenizer takes T-SQL's empty binary literal for a quoted name.
        if (found.name.lower() in _NILADIC and not found.quoted) or found.name == "0x":
            return None
        return replace(found, outer_mark=True) if node.args.get("join_mark") else found

    def value(self, node: exp.Expr | None) -> Value:
        while type(node) is exp.Paren:
            node = node.this
        kind = type(node)
        if node is None or kind is exp.Literal:
            return CONSTANT
        if kind is exp.Column and type(node.args["this"]) is not exp.Star:
            column = self.column(node)
            if type(column) is ColumnRef:
                return Value(Form.COLUMN, (column,))
            return Value(Form.CONSTANT, variables=(column,)) if isinstance(column, str) else CONSTANT
        if kind is exp.Null:
            return NULL
        if isinstance(node, (exp.Cast, exp.Convert)) and not node.args.get("style"):
            inner = self.value(node.this if isinstance(node, exp.Cast) else node.expression)
            return replace(inner, form=Form.CAST) if inner.form == Form.COLUMN else inner
        if isinstance(node, exp.Convert):
            inner, style = self.value(node.expression), self.value(node.args["style"])
            form = Form.CAST if inner.form == Form.COLUMN else inner.form
            return replace(inner, form=form, steering=inner.steering + style.references)
        return self.combined([node])

    def combined(self, nodes: list[exp.Expr]) -> Value:
        """One value computed from all these expressions."""
        parts = _Parts()
        steering = parts.steering
        pending = [(node, parts.columns) for node in reversed(nodes)]
        # The functions whose arguments are being walked, each with how much was pending outside it.
        entered: list[tuple[int, str, _Counts]] = []
        while pending or entered:
            if entered and len(pending) == entered[-1][0]:
                _, name, before = entered.pop()
                if (after := parts.counts) != before:
                    parts.applied.append((name, before, after))
                continue
            node, into = pending.pop()
            kind: type = type(node)
            role = _role(kind)
            if role == "column" and type(node.args["this"]) is not exp.Star:
                column = self.column(node)
                if type(column) is ColumnRef:
                    into.append(column)
                elif type(column) is str and into is not steering:
                    parts.variables.append(column)
                continue
            if role == "leaf" or (role in _MAY_BE_WHOLE and self._is_taken_whole(role, node, parts, into)):
                continue
            if kind in OPERATORS or kind is exp.Case:
                note_comparison(self.mining, self.index, node, self.reference)
            elif kind is exp.Sub or kind is exp.DateDiff:
                parts.subtracts = True
            if into is not steering and isinstance(node, exp.Func) and (name := self._function_name(node)):
                entered.append((len(pending), name, parts.counts))
            chooser = None
            if role == "window":
                parts.form = Form.WINDOW
                pending += [(part, steering) for part in self._window_parts(node)]
                pending.append((node.this, into))
                continue
            if role in ("count", "sum", "aggregate"):
                parts.form = max(parts.form, Form.AGGREGATE)
                into = steering if role == "count" else into
                if role == "sum" and type(node.this) is not exp.Distinct and not node.find(exp.Select, exp.Star):
                    self.summed.append(self._summand(node))
            elif role == "clause":
                # An aggregate's FILTER or ORDER BY. In `WITHIN GROUP (ORDER BY x)`, x may be the value.
                into = steering if node.parent and node.parent.this else into
            elif role:
                if parts.form < Form.NULL_SAFE:
                    parts.form = Form.NULL_SAFE
                if role == "call":
                    if node.name.lower() in AGGREGATES:
                        parts.form = max(parts.form, Form.AGGREGATE)
                    pending += [(argument, into) for argument in reversed(self._arguments(node, parts, into))]
                    continue
                chooser = node.args.get("this") if role == "choice" else None
            for part in node.iter_expressions(reverse=True):
                if type(part) is not exp.Literal:
                    pending.append((part, steering if part is chooser else into))
        return parts.value()

    def _function_name(self, node: exp.Expr) -> str:
        """As it is written, which sqlglot does not keep. Empty for an operator or a CASE."""
        meta = node.meta if type(node) is not exp.Anonymous or "start" in node.meta else getattr(node.this, "meta", {})
        if (offset := meta.get("start")) is None:
            return ""
        tokens = self._tokens
        last = tokens.index_at(offset)
        if tokens.words[last - 1] != ".":
            return tokens.items[last].text.lower() if tokens.words[last + 1] == "(" else ""
        return tokens.holes.restore(".".join(tokens.dotted(start_of_name(tokens, last))[0])).lower()

    def _is_taken_whole(self, role: str, node: exp.Expr, parts: _Parts, into: list[ColumnRef]) -> bool:
        """Deals with the nodes that the walk does not enter."""
        if role in ("column", "star"):
            # `COUNT(*)` takes no value. Any other `*` takes the whole row.
            if into is not parts.steering:
                parts.subqueries.append(self._subquery(exp.Select(expressions=[node.copy()])))
            elif role == "column":
                self.reference(node)
        elif role == "name":
            self._seen.update(each.meta.get("start", 0) for each in node.find_all(exp.Identifier))
        elif role == "opaque":
            start = self.start_of(node)
            into.append(ColumnRef(STAR, start, start + 1, unknown=True))
        elif role == "query":
            parts.subqueries.append(self._subquery(node))
        elif role == "membership" and (type(node) is exp.Exists or node.args.get("query")):
            operands = [] if type(node) is exp.Exists else self.operands(node.this)
            self.semi_join(node.args.get("query") or node.this, operands, negated=False)
            parts.steering += [reference for operand in operands for reference in operand.references]
        elif role == "comprehension":
            self._hide_bound_names(node)
            return False
        elif role == "setting" and node.this.name.startswith("@"):
            parts.take(self.assigned(node.this, node.expression), into)
        else:
            return False
        return True

    def _hide_bound_names(self, comprehension: exp.Expr) -> None:
        """In `[x + 1 FOR x IN list]`, x is no column."""
        bound = {each.name.lower() for each in map(comprehension.args.get, ("expression", "position")) if each}
        for part in filter(None, map(comprehension.args.get, ("this", "condition", "expression", "position"))):
            for column in list(part.find_all(exp.Column)):
                if column.parts[0].name.lower() in bound:
                    self.reference(column)
                    column.replace(exp.Null())

    def assigned(self, variable: exp.Expr, node: exp.Expr, adds: bool = False) -> Value:
        """The value in `@a = x` or `@a := x`, which is noted as the variable's."""
        value, statement = self.value(node), self.mining.statement
        span = self._tokens.span(statement.start, statement.stop - 1)
        owner = self.mining.context.owner
        self.mining.mined.assignments.append(
            Assignment((variable.name.lower(),), *span, owner, value, until=0 if adds else END, query=self.index)
        )
        return value

    def _window_parts(self, node: exp.Expr) -> list[exp.Expr]:
        """What follows OVER, with that of any named window that it builds on."""
        found: list[exp.Expr] = []
        window: exp.Expr | None = node
        for _ in range(len(self.windows) + 1):
            if window:
                found += [part for part in window.iter_expressions() if part is not window.this]
                window = self.windows.get(window.text("alias").lower())
        return found

    def _arguments(self, call: exp.Expr, parts: _Parts, into: list[ColumnRef]) -> list[exp.Expr]:
        """Notes a function that sqlglot does not know, and returns the arguments that are values."""
        name, arguments = call.name.lower(), call.expressions
        if name == "values" and len(arguments) == 1 and type(arguments[0]) in (exp.Identifier, exp.Column):
            into.append(replace(self.reference(arguments[0]), qualifier="excluded"))
            return []
        if call.name == UNPARSED:
            # Its bare words were picked out of text that did not parse, and need not be columns.
            is_bare = [
                type(each) is exp.Column and not each.args.get("table") and each.name[:1] != "@" for each in arguments
            ]
            into += [replace(self.reference(each), unknown=True) for each in compress(arguments, is_bare)]
            return [each for each, bare in zip(arguments, is_bare, strict=True) if not bare]
        path = call.parent.this if type(call.parent) is exp.Dot and call.parent.expression is call else None
        owners = list(path.flatten()) if type(path) is exp.Dot else [path] if path else []
        is_path = bool(owners) and all(type(each) is exp.Identifier for each in owners)
        is_method = name in _METHODS or call.name.startswith("ST")
        if is_path and is_method and self._tokens.dialect.has_methods:
            receiver = self.name(owners[-1], owners[:-1])
            if receiver.name.startswith("@"):
                parts.variables.append(receiver.name.lower())
            else:
                into.append(receiver)
        elif (at := call.meta.get("start", getattr(call.this, "meta", {}).get("start"))) is not None:
            self._note_call(self._tokens.index_at(at), parts)
        keyword = _KEYWORD_ARGUMENTS.get(name)
        return [argument for position, argument in enumerate(arguments) if position != keyword]

    def _note_call(self, last: int, parts: _Parts) -> None:
        tokens = self._tokens
        if tokens.words[last + 1] != "(" or not may_be_own_function(tokens, last):
            return
        if call := call_at(tokens, start_of_name(tokens, last), self.mining.context):
            self.mining.mined.calls.append(call)
            parts.calls.append(call.name)

    def _summand(self, call: exp.Expr) -> Value:
        calls = len(self.mining.mined.calls)
        value = self.value(call.this)
        # The walk comes to them again.
        del self.mining.mined.calls[calls:]
        while (parent := call.parent) and type(parent) in (exp.Filter, exp.Window) and parent.this is call:
            parts = [parent.expression] if type(parent) is exp.Filter else parent.args.get("partition_by") or []
            found = (self.column(column) for part in parts for column in part.find_all(exp.Column))
            steering = tuple(each for each in found if isinstance(each, ColumnRef))
            form = Form.WINDOW if type(parent) is exp.Window else value.form
            value, call = replace(value, form=form, steering=value.steering + steering), parent
        return value

    def operands(self, node: exp.Expr) -> list[Value]:
        """What IN tests: one value, or each of a row's."""
        return [self.value(part) for part in (node.expressions if type(node) is exp.Tuple else [node])]

    def semi_join(self, query: exp.Expr, operands: list[Value], negated: bool) -> int:
        """Build the subquery of an EXISTS or IN, and note the join."""
        index = self._subquery(query)
        select = query.find(exp.Select, bfs=False)
        keyword = marked_index(select) if select else None
        if keyword is not None:
            words = self._tokens.words
            while keyword > 0 and words[keyword] not in ("EXISTS", "IN", "ANY", "SOME"):
                keyword -= 1
            span = self._tokens.span(keyword - (words[keyword - 1] == "NOT"), keyword)
            self.semi_joins.append(SemiJoin("ANTI JOIN" if negated else "SEMI JOIN", *span, index, tuple(operands)))
        return index
