"""Turn sqlglot expressions into values: one walk gives their terms, and the summary of the names in them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from msgspec.structs import replace
from sqlglot import exp

from sqlguard.mining.mined import Mining
from sqlguard.mining.parsing import UNPARSED
from sqlguard.mining.repairs import marked_index
from sqlguard.mining.terms import LEAVES, Terms, operation
from sqlguard.model.built_ins import AGGREGATES
from sqlguard.model.dialects import word_set
from sqlguard.model.expressions import CONSTANT, STAR, ColumnRef, Form, Term, TermKind, Value, column_term, literal
from sqlguard.model.names import TableName
from sqlguard.model.queries import SemiJoin
from sqlguard.model.routines import END, Assignment
from sqlguard.reading.calls import call_at, may_be_own_function, start_of_name
from sqlguard.reading.excerpt import HOLE

_NILADIC = word_set("sysdate systimestamp rownum level user current_user session_user sqlcode default") | word_set(
    "current_timestamp utc_date utc_time utc_timestamp current_schema current_role system_user sys_guid grouping__id"
)
_OF_A_SEQUENCE = ("nextval", "currval")
# T-SQL calls these on a column, as in `doc.value(...)`. So it does with the spatial ones, such as STDistance.
_METHODS = word_set("value query exist nodes modify write tostring getancestor getlevel isdescendantof")
# The functions that sqlglot does not know, and the position at which each takes a keyword.
_KEYWORD_ARGUMENTS = {"identity": 0, "isjson": 1, "get_format": 0, "raise": 0}
_MAY_BE_WHOLE = word_set("column star name opaque query membership setting comprehension")
_CASTS = (exp.Cast, exp.Convert)
# In the walk, in the place of a node's first term: its operands are yet to be walked.
_ENTERING = -1


@cache
def _role(kind: type) -> str:
    """How the walk treats a class of node. Looked up once for each, since isinstance is slow here."""
    for role, classes in (
        ("column", exp.Column),
        ("leaf", LEAVES),
        ("brackets", exp.Paren),
        ("name", (exp.Identifier, exp.NextValueFor, exp.TableAlias)),
        ("star", exp.Star),
        ("opaque", (exp.Columns, exp.PositionalColumn)),
        ("query", (exp.Select, exp.SetOperation)),
        ("membership", (exp.Exists, exp.In)),
        ("window", exp.Window),
        ("count", (exp.Count, exp.CountIf, exp.ApproxDistinct)),
        ("aggregate", exp.AggFunc),
        ("choice", (exp.Case, exp.If)),
        ("cast", _CASTS),
        ("clause", (exp.Where, exp.Ordered)),
        ("call", exp.Anonymous),
        ("setting", exp.PropertyEQ),
        ("comprehension", exp.Comprehension),
    ):
        if issubclass(kind, classes):
            return role
    return ""


@dataclass(slots=True)
class _Parts:
    """What a walk has found in one value."""

    form: Form = Form.COMPUTED
    columns: list[ColumnRef] = field(default_factory=list)
    steering: list[ColumnRef] = field(default_factory=list)
    subqueries: list[int] = field(default_factory=list)
    variables: list[str] = field(default_factory=list)
    calls: list[TableName] = field(default_factory=list)
    terms: list[Term] = field(default_factory=list)

    def add(self, column: ColumnRef, into: list[ColumnRef]) -> None:
        into.append(column)
        self.terms.append(column_term(column))

    def add_subquery(self, index: int) -> None:
        self.subqueries.append(index)
        self.terms.append(Term(TermKind.SUBQUERY, query=index))

    def take(self, value: Value, into: list[ColumnRef]) -> None:
        into += value.columns
        self.steering += value.steering
        self.subqueries += value.subqueries
        self.variables += value.variables
        self.calls += value.calls
        self.terms += value.expression.terms

    def value(self) -> Value:
        terms = self.terms
        if terms and terms[-1].size < len(terms):
            terms.append(Term(TermKind.OPERATOR, "row", len(terms) + 1))
        takes_rows = self.form >= Form.AGGREGATE or self.columns or self.steering or self.subqueries
        return Value(
            self.form if takes_rows else Form.CONSTANT,
            tuple(self.columns),
            tuple(terms),
            tuple(self.steering),
            tuple(self.subqueries),
            variables=tuple(self.variables),
            calls=tuple(self.calls),
        )


# A node, the list that its columns go to, where its terms start, and the project's routine that it may call.
_Step = tuple[exp.Expr, list[ColumnRef], int, TableName | None]


class Expressions:
    """Reads the expressions of the query at `index`. `subquery` builds a nested query and returns its index."""

    def __init__(self, mining: Mining, index: int, subquery: Callable[[exp.Expr], int]) -> None:
        self.mining, self.index, self._subquery = mining, index, subquery
        self._tokens, self._origin, self._seen = mining.tokens, mining.tokens.source.origin, mining.seen
        self.semi_joins: list[SemiJoin] = []
        self._terms = Terms(mining.tokens)
        # The definitions of the WINDOW clause, by name in lower case.
        self.windows: dict[str, exp.Expr] = {}

    def start_of(self, node: exp.Expr) -> int:
        """Where the first name or literal of an expression is in the file."""
        found = next((start for each in node.dfs() if (start := each.meta_get("start")) is not None), None)
        return self.mining.offset(self.mining.statement.start) if found is None else self._origin(found)

    def see(self, node: exp.Expr) -> None:
        """Account for the names in a node that give no fact, or repeat others."""
        self._seen.update(each.meta_get("start", 0) for each in node.find_all(exp.Identifier))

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

    def _named(self, node: exp.Expr) -> ColumnRef | Term:
        """What the parser takes for a column may be a variable, or a value that the server provides."""
        found = self.reference(node)
        head, name = found.qualifier or found.name, found.name.lower()
        # A bind parameter is a value. Other placeholders, such as `${name}`, are text and may be a column.
        if head.startswith(("@", ":", "%") if found.unknown else ("@", "$")) and not found.quoted:
            return Term(TermKind.PARAMETER, str(found).removeprefix(":"), 1, found.start, found.end)
        if name in _OF_A_SEQUENCE if found.qualifier else name in _NILADIC and not found.quoted:
            if name == "default":
                return literal("keyword", name, found.start, found.end)
            return Term(TermKind.CALL, str(found).lower(), 1, found.start, found.end)
        if found.qualifier:
            return found
        # The tokenizer takes T-SQL's empty binary literal for a quoted name.
        if found.name == "0x":
            return literal("binary", "", found.start, found.end)
        return replace(found, outer_mark=True) if node.args.get("join_mark") else found

    def value(self, node: exp.Expr | None) -> Value:
        while type(node) is exp.Paren:
            node = node.this
        if node is None:
            return CONSTANT
        kind = type(node)
        if kind is exp.Column and type(node.args["this"]) is not exp.Star:
            term = self._named(node)
            if isinstance(term, ColumnRef):
                return Value(Form.COLUMN, (term,))
            return Value(
                Form.CONSTANT, terms=(term,), variables=(term.name.lower(),) * (term.kind == TermKind.PARAMETER)
            )
        if kind is exp.Literal:
            return Value.of_term(self._terms.leaf(node))
        if kind is exp.Null:
            return Value(Form.CONSTANT, text="NULL", terms=(self._terms.leaf(node),))
        value = self.combined([node])
        while isinstance(node, (*_CASTS, exp.Paren)):
            node = node.expression if type(node) is exp.Convert else node.this
        return replace(value, form=Form.CAST) if type(node) is exp.Column and len(value.columns) == 1 else value

    def combined(self, nodes: list[exp.Expr]) -> Value:
        """One value computed from all these expressions. Several make a `row`."""
        parts = _Parts()
        terms, steering = parts.terms, parts.steering
        pending: list[_Step] = [(node, parts.columns, _ENTERING, None) for node in reversed(nodes)]
        while pending:
            node, into, first, routine = pending.pop()
            if first != _ENTERING:
                self._terms.close(node, terms, first, routine)
                continue
            kind: type = type(node)
            role = _role(kind)
            if role == "column" and type(node.args["this"]) is not exp.Star:
                named = self._named(node)
                if isinstance(named, ColumnRef):
                    parts.add(named, into)
                    continue
                terms.append(named)
                if named.kind == TermKind.PARAMETER and into is not steering:
                    parts.variables.append(named.name.lower())
            elif role == "leaf":
                terms.append(self._terms.leaf(node))
            elif role == "brackets":
                pending += [(part, into, _ENTERING, None) for part in node.iter_expressions()]
            elif role == "call":
                pending += self._steps_of_call(node, parts, into)
            elif role not in _MAY_BE_WHOLE or not self._is_taken_whole(role, node, parts, into):
                pending.append((node, into, len(terms), None))
                if role:
                    operands = self._operands(role, node, parts, into)
                    pending += [(part, own, _ENTERING, None) for part, own in reversed(operands)]
                else:
                    pending += [(part, into, _ENTERING, None) for part in node.iter_expressions(reverse=True)]
        return parts.value()

    def _operands(
        self, role: str, node: exp.Expr, parts: _Parts, into: list[ColumnRef]
    ) -> list[tuple[exp.Expr, list[ColumnRef]]]:
        """Each operand, with the list that its columns go to."""
        steering, operands, chooser = parts.steering, list(node.iter_expressions()), None
        if role == "window":
            parts.form = Form.WINDOW
            return [(node.this, into), *((part, steering) for part in self._window_parts(node))]
        if role in ("count", "aggregate"):
            parts.form = max(parts.form, Form.AGGREGATE)
            into = steering if role == "count" else into
        elif role == "clause":
            # An aggregate's FILTER or ORDER BY. In `WITHIN GROUP (ORDER BY x)`, x may be the value.
            into = steering if node.parent and node.parent.this else into
        elif role == "choice":
            chooser = node.args.get("this")
        elif role == "cast":
            operands = [part for part in operands if not isinstance(part, exp.DataType)]
            chooser = node.args.get("style")
        return [(part, steering if part is chooser else into) for part in operands]

    def _is_taken_whole(self, role: str, node: exp.Expr, parts: _Parts, into: list[ColumnRef]) -> bool:
        """Deals with the nodes that the walk does not enter."""
        terms = parts.terms
        if role in ("column", "star"):
            # `COUNT(*)` takes no value. Any other `*` takes the whole row.
            if into is not parts.steering:
                parts.add_subquery(self._subquery(exp.Select(expressions=[node.copy()])))
                return True
            if role == "column":
                self.reference(node)
            terms.append(literal("keyword", STAR))
        elif role == "name":
            self.see(node)
            if node.arg_key != "alias" and type(node.parent) is not exp.Dot:
                terms.append(Term(TermKind.UNKNOWN))
        elif role == "opaque":
            start = self.start_of(node)
            parts.add(ColumnRef(STAR, start, start + 1, unknown=True), into)
        elif role == "query":
            parts.add_subquery(self._subquery(node))
        elif role == "membership" and (type(node) is exp.Exists or node.args.get("query")):
            first, operands = len(terms), [] if type(node) is exp.Exists else self.operands(node.this)
            query = self.semi_join(node.args.get("query") or node.this, operands, negated=False)
            parts.steering += [reference for operand in operands for reference in operand.references]
            terms += operation("row", operands) if operands[1:] else operands[0].expression.terms if operands else ()
            terms.append(Term(TermKind.SUBQUERY, query=query))
            self._terms.close(node, terms, first, None)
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
        """What follows OVER, with that of any named window that it builds on. What is in no `order by` partitions."""
        found: list[exp.Expr] = []
        window: exp.Expr | None = node
        for _ in range(len(self.windows) + 1):
            if window:
                found += [part for part in window.iter_expressions() if part is not window.this]
                window = self.windows.get(window.text("alias").lower())
        return found

    def _steps_of_call(self, call: exp.Expr, parts: _Parts, into: list[ColumnRef]) -> list[_Step]:
        """For a function that sqlglot does not know, last step first."""
        name, arguments, first, routine = call.name.lower(), call.expressions, len(parts.terms), None
        if name == "values" and len(arguments) == 1 and type(arguments[0]) in (exp.Identifier, exp.Column):
            parts.add(replace(self.reference(arguments[0]), qualifier="excluded"), into)
            return []
        if name in AGGREGATES:
            parts.form = max(parts.form, Form.AGGREGATE)
        if call.name == UNPARSED:
            # Its bare words were picked out of text that did not parse, and need not be columns.
            for each in filter(_is_bare_word, arguments):
                parts.add(replace(self.reference(each), unknown=True), into)
            arguments = [each for each in arguments if not _is_bare_word(each)]
        elif receiver := self._receiver(call):
            if receiver.name.startswith("@"):
                parts.variables.append(receiver.name.lower())
                parts.terms.append(Term(TermKind.PARAMETER, receiver.name, 1, receiver.start, receiver.end))
            else:
                parts.add(receiver, into)
        elif routine := self.noted_call(call):
            parts.calls.append(routine)
        keyword = _KEYWORD_ARGUMENTS.get(name)
        arguments = [exp.Var(this=each.name) if at == keyword else each for at, each in enumerate(arguments)]
        return [(call, into, first, routine), *((each, into, _ENTERING, None) for each in reversed(arguments))]

    def _receiver(self, call: exp.Expr) -> ColumnRef | None:
        """The column or variable that a method is called on."""
        path = call.parent.this if type(call.parent) is exp.Dot and call.parent.expression is call else None
        is_method = call.name.lower() in _METHODS or call.name.startswith("ST")
        if not (path and is_method and self._tokens.dialect.has_methods):
            return None
        owners = list(path.flatten()) if type(path) is exp.Dot else [path]
        return self.name(owners[-1], owners[:-1]) if all(type(each) is exp.Identifier for each in owners) else None

    def noted_call(self, node: exp.Expr) -> TableName | None:
        """Note a call that may be of the project's own function, and return its name."""
        tokens, last = self._tokens, self._terms.name_token(node)
        if last is None or not may_be_own_function(tokens, last):
            return None
        if call := call_at(tokens, start_of_name(tokens, last), self.mining.context):
            self.mining.mined.calls.append(call)
        return call.name if call else None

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


def _is_bare_word(node: exp.Expr) -> bool:
    return type(node) is exp.Column and not node.args.get("table") and not node.name.startswith("@")
