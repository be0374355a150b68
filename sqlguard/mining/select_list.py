"""Read a select list, or a SET list, into outputs."""

from msgspec.structs import replace
from sqlglot import exp

from sqlguard.mining.expressions import Expressions
from sqlguard.mining.parsing import UNPARSED
from sqlguard.mining.repairs import marked_index
from sqlguard.mining.terms import operation
from sqlguard.model.dialects import word_set
from sqlguard.model.expressions import CONSTANT, STAR, ColumnRef, Form, Value
from sqlguard.model.queries import Output, Star
from sqlguard.reading.excerpt import HOLE

_GENERATORS = word_set("apply inline inline_outer json_tuple parse_url_tuple querytransform stack unnest untuple")
_TAKE_THEIR_OPERANDS_NAME = (exp.Cast, exp.Paren, exp.Bracket, exp.Window, exp.Filter, exp.WithinGroup)
_ADDS = ("+", "-", "*", "/", "%", "&", "|")


def outputs_of(items: list[exp.Expr], expressions: Expressions) -> tuple[Output, ...]:
    return tuple([_output(item, expressions) for item in items])


def _output(item: exp.Expr, expressions: Expressions) -> Output:
    kind = type(item)
    if kind is exp.Column and type(item.args["this"]) is exp.Identifier:
        # Most items are plain columns, and need none of the rest.
        value = expressions.value(item)
        if value.columns and not value.columns[0].unknown:
            return Output(value.columns[0].name, value)
    if kind is exp.Star or (kind is exp.Column and type(item.this) is exp.Star):
        return Output(STAR, CONSTANT, _star(item, expressions))
    if kind is exp.Dot and type(item.expression) is exp.Star:
        return Output(STAR, expressions.combined([item.this]))
    if kind is exp.Alias:
        alias, item = item.args["alias"], item.args["this"]
        name, at = alias.name, alias.meta.get("start", 0)
        expressions.mining.seen.add(at)
        # The T-SQL parser takes `@a = x` for an alias.
        if name.startswith("@") and not alias.args.get("quoted") and not _is_string(expressions, at):
            tokens = expressions.mining.tokens
            return Output("", expressions.assigned(alias, item, tokens.words[tokens.index_at(at) + 1] in _ADDS))
    elif kind is exp.Subquery and item.alias:
        name = item.alias
    elif kind is exp.EQ and item.this.is_string and expressions.mining.tokens.dialect.has_leading_aliases:
        name, item = item.this.name, item.expression
    else:
        # sqlglot names `CAST('x' AS text)` after its literal.
        is_named = kind is exp.Column or (kind in (exp.Cast, exp.Dot, exp.Paren) and item.find(exp.Column))
        spreads = not is_named and expressions.mining.tokens.dialect.has_generators and _spreads(item)
        name = item.output_name if is_named else STAR if spreads else ""
        if name != STAR and kind is not exp.Column and expressions.mining.tokens.dialect.names_expressions:
            name = _made_up_name(item, expressions)
    value = expressions.value(item)
    if kind is exp.Column and value.form == Form.CONSTANT and (value.variables or name[:1] in "@$"):
        name = ""
    # A placeholder may be any number of columns, but its cast is one.
    return Output(name if HOLE not in name else "" if kind is exp.Cast else STAR, value)


def _made_up_name(item: exp.Expr, expressions: Expressions) -> str:
    """PostgreSQL's name for an item, where that is a word of the item's own."""
    tokens = expressions.mining.tokens
    while type(item) in _TAKE_THEIR_OPERANDS_NAME:
        item = item.this
    if type(item) is exp.Column or (type(item) is exp.Dot and type(item.expression) is exp.Identifier):
        return item.expression.name if type(item) is exp.Dot else item.name
    call = item.expression if type(item) is exp.Dot else item
    if not isinstance(call, exp.Func) or isinstance(call, exp.Binary) or "start" not in call.meta:
        return ""
    at = tokens.index_at(call.meta["start"])
    is_plain = tokens.words[at + 1] == "(" and tokens.words[at] not in ("EXTRACT", "TRIM", "IS")
    return tokens.items[at].text.lower() if is_plain and tokens.is_name(at) and call.name != UNPARSED else ""


def _spreads(item: exp.Expr) -> bool:
    """Whether an item may make several columns, as a generator or a pattern of names does."""
    if isinstance(item, (exp.Aliases, exp.Explode, exp.Columns)) or item.key in _GENERATORS:
        return True
    return (type(item) is exp.Anonymous and item.name.lower() in _GENERATORS) or type(item.this) is exp.Columns


def _is_string(expressions: Expressions, offset: int) -> bool:
    return expressions.mining.tokens.code[offset] == "'"


def _star(item: exp.Expr, expressions: Expressions) -> Star:
    reference, args = expressions.reference, (item if type(item) is exp.Star else item.this).args
    replaced, renamed = args.get("replace") or (), args.get("rename") or ()
    return Star(
        reference(item),
        excluded=tuple(map(reference, args.get("except_") or ())),
        replaced=tuple(
            (reference(each.args["alias"]), expressions.value(each.this)) for each in replaced if each.alias
        ),
        renamed=tuple((reference(each.this), each.alias) for each in renamed),
        pattern=args["ilike"].name if args.get("ilike") else "",
    )


def assignments_of(nodes: list[exp.Expr], expressions: Expressions) -> tuple[tuple[ColumnRef, ...], tuple[Output, ...]]:
    """The columns that a SET list assigns to, and an output for each."""
    pairs = [pair for node in nodes for pair in _assignment(node, expressions)]
    return tuple(column for column, _ in pairs), tuple(Output(column.name, value) for column, value in pairs)


def _assignment(node: exp.Expr, expressions: Expressions) -> list[tuple[ColumnRef, Value]]:
    if type(node) not in (exp.EQ, exp.PropertyEQ):
        value = expressions.value(node)
        # `SET doc.modify(...)` changes the column that it is called on. A placeholder may set any.
        start = expressions.start_of(node)
        is_method = type(node) is exp.Dot and value.columns
        return [(value.columns[0] if is_method else ColumnRef("", start, start + 1, unknown=True), value)]
    target, source = node.this.unnest(), node.expression
    sign = marked_index(node)
    operator = "" if sign is None else expressions.mining.tokens.words[sign - 1]
    adds = operator in _ADDS
    if type(target) is exp.Tuple:
        return list(zip(map(expressions.reference, target.expressions), _row(source, target, expressions), strict=True))
    if target.name.startswith("@"):
        # `SET @a = x = y` sets a column too.
        if type(source) is exp.EQ:
            expressions.assigned(target, source.this, adds)
            return _assignment(source, expressions)
        expressions.assigned(target, source, adds)
        return []
    if type(target) is exp.EQ:
        expressions.assigned(target.this, target.expression)
        target = target.expression
    # In `SET a[1] = x`, the rest of the column stays.
    named = target if type(target) in (exp.Column, exp.Identifier) else target.find(exp.Column) or target
    column, value = expressions.reference(named), expressions.value(source)
    if adds or named is not target:
        kept = Value(Form.COLUMN, (column,)) if adds else expressions.combined([target])
        terms = operation(operator if adds else "with element", [kept, value])
        value = replace(value, form=max(value.form, Form.COMPUTED), columns=kept.columns + value.columns, terms=terms)
    return [(column, value)]


def _row(source: exp.Expr, target: exp.Expr, expressions: Expressions) -> list[Value]:
    """The value for each column in `SET (a, b) = ...`."""
    count = len(target.expressions)
    is_row = type(source) is exp.Tuple or (type(source) is exp.Anonymous and source.name.upper() == "ROW")
    if is_row and len(source.expressions) == count:
        return list(map(expressions.value, source.expressions))
    value = expressions.value(source)
    if type(source) is not exp.Subquery:
        return [value] * count
    return [replace(value, position=position) for position in range(count)]
