"""Spell PIVOT, UNPIVOT and MATCH_RECOGNIZE as the select lists that they stand for."""

from msgspec.structs import replace
from sqlglot import exp

from sqlguard.mining.expressions import Expressions
from sqlguard.mining.select_list import outputs_of
from sqlguard.model.expressions import CONSTANT, STAR, Form, Value
from sqlguard.model.queries import Output, everything, unlisted
from sqlguard.reading.excerpt import HOLE

# A query's outputs, and a value that holds the clause's other names.
Reshaped = tuple[tuple[Output, ...], Value]


def reshaped(node: exp.Expr, expressions: Expressions) -> Reshaped:
    if type(node) is exp.MatchRecognize:
        return _recognized(node, expressions)
    if not node.args.get("fields"):
        # DuckDB's PIVOT statement, whose columns come from the data.
        others = [part for part in node.iter_expressions() if part.arg_key not in ("this", "alias", "with_", "into")]
        return (unlisted(expressions.start_of(node)),), expressions.combined(others)
    return _unpivoted(node, expressions) if node.args.get("unpivot") else _pivoted(node, expressions)


def _rest(node: exp.Expr, used: list[Value], expressions: Expressions) -> Output:
    """The columns that pass through."""
    return everything(expressions.start_of(node), excluded=tuple(each for value in used for each in value.references))


def _pivoted(node: exp.Expr, expressions: Expressions) -> Reshaped:
    fields = node.args["fields"]
    chooser = expressions.combined([field.this for field in fields])
    totals = [expressions.combined([each.unalias()]) for each in node.expressions]
    made = [replace(total, form=Form.AGGREGATE, steering=total.steering + chooser.columns) for total in totals]
    listed = [item for field in fields for item in field.expressions]
    groups = node.args["group"].expressions if node.args.get("group") else None
    kept = outputs_of(groups, expressions) if groups else (_rest(node, made, expressions),)
    queries: list[exp.Expr] = [
        each for field in fields for each in field.iter_expressions() if isinstance(each, exp.Query)
    ]
    others = expressions.combined(queries)
    expressions.see(node)
    is_unknown = any(HOLE in item.alias_or_name for item in listed)
    if len(fields) > 1 or queries or is_unknown or not listed or type(listed[0]) is exp.PivotAny:
        return (*kept, *(Output(STAR, value) for value in made)), others
    # With several totals or bare literals, each server names the columns in its own way.
    names = [item.alias_or_name if type(item) is not exp.Literal and len(made) == 1 else "" for item in listed]
    if any(each.alias for each in node.expressions):
        names = [""] * len(names)
    return (*kept, *(Output(name, value) for name in names for value in made)), others


def _unpivoted(node: exp.Expr, expressions: Expressions) -> Reshaped:
    field = node.args["fields"][0]
    groups = [_members(item.unalias()) for item in field.expressions]
    names = [member for each in node.expressions for member in _members(each)]
    values = [expressions.combined([group[at] for group in groups if at < len(group)]) for at in range(len(names))]
    made = [Output(expressions.reference(name).name, value) for name, value in zip(names, values, strict=True)]
    labels = [Output(expressions.reference(name).name, CONSTANT) for name in _members(field.this)]
    ordered = [*made, *labels] if node.args.get("value_columns_first") else [*labels, *made]
    return (_rest(node, values, expressions), *ordered), CONSTANT


def _members(node: exp.Expr) -> list[exp.Expr]:
    return node.expressions if type(node) is exp.Tuple else [node.unnest()]


def _recognized(node: exp.Expr, expressions: Expressions) -> Reshaped:
    # A column is qualified by a pattern's variable, which is no table.
    for column in list(node.find_all(exp.Column)):
        column.set("table", None)
    args = node.args
    measures = outputs_of([each.this for each in args.get("measures") or ()], expressions)
    kept = outputs_of(args.get("partition_by") or [], expressions)
    others = expressions.combined([*filter(None, [args.get("order")]), *(args.get("define") or ())])
    # With those variables gone, the terms would not say what was written.
    measures = tuple(replace(each, value=replace(each.value, terms=())) for each in measures)
    others = replace(others, terms=())
    if node.text("rows").startswith("ALL"):
        kept = (_rest(node, [], expressions),)
    return (*kept, *measures), others
