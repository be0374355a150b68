"""Find the targets and assignments in the tree of an UPDATE, DELETE or MERGE."""

from sqlglot import exp

from sqlguard.mining.expressions import Expressions
from sqlguard.mining.from_clause import FromClause, is_plain_table, name_parts
from sqlguard.mining.parsing import Unparsed
from sqlguard.model.facts import ColumnRef, Condition, Form, Output, Relation, Value
from sqlguard.reading.tokens import Tokens


def changed_relations(tokens: Tokens, node: exp.Expr, source: FromClause) -> dict[int, tuple[str, ...]]:
    """Fill in the FROM clause of an UPDATE or DELETE. Returns its targets, with their columns if several."""
    args = node.args
    if type(node) is exp.Update:
        named, listed = [node.this], [args["from_"].this] if args.get("from_") else []
    elif args.get("tables"):
        named, listed = args["tables"], [node.this] if node.this else []
    else:
        named, listed = [node.this], args.get("using") or []
    if not isinstance(named[0], exp.Expr):
        raise Unparsed("the statement does not parse")
    in_from = tokens.dialect.target_in_from or bool(args.get("tables"))
    if listed:
        # MySQL's `DELETE FROM a, b USING ...` lists its targets as if they were joined.
        candidates = [*named, *(join.this for join in named[0].args.get("joins") or ())]
        found = [_position(candidate, listed, in_from) for candidate in candidates]
        if all(found):
            source.add(listed[0])
            for other in listed[1:]:
                source.add_implicit(other)
            aliases = [relation.alias.lower() for relation in source.relations]
            restore = tokens.holes.restore
            return {aliases.index(a): () for name in found if (a := restore(name).lower()) in aliases}
    source.add_target(named[0])
    joined = len(source.relations)
    for other in listed:
        source.add_implicit(other)
    return _assigned_relations(node, source.relations[:joined]) if joined > 1 else {0: ()}


def _position(target: exp.Expr, listed: list[exp.Expr], even_if_aliased: bool) -> str:
    """The alias of the FROM entry that a write's target names: by alias, or else by table."""
    if not is_plain_table(target) or target.alias:
        return ""
    wanted = [part.lower() for part in name_parts(target)]
    entries = []
    pending = list(reversed(listed))
    while pending:
        entry = pending.pop()
        entries.append(entry)
        pending += [join.this for join in reversed(entry.args.get("joins") or ())]
        if type(entry) is exp.Subquery and type(entry.this) in (exp.Table, exp.Subquery):
            pending.append(entry.this)
    if len(wanted) == 1 and any(entry.alias.lower() == wanted[0] for entry in entries):
        return wanted[0]
    same = [
        entry
        for entry in entries
        if is_plain_table(entry)
        and (even_if_aliased or not entry.alias)
        and all(a.lower() == b or not (a and b) for a, b in zip(name_parts(entry)[::-1], wanted[::-1], strict=False))
    ]
    chosen = min(same, key=lambda entry: bool(entry.alias), default=None)
    return (chosen.alias or name_parts(chosen)[-1]) if chosen else ""


def _assigned_relations(node: exp.Expr, relations: list[Relation]) -> dict[int, tuple[str, ...]]:
    """In MySQL's UPDATE of joined tables, the SET list says which are written."""
    aliases = [relation.alias.lower() for relation in relations]
    targets: dict[int, tuple[str, ...]] = {}
    for assignment in node.expressions:
        alias = assignment.this.text("table").lower() if isinstance(assignment.this, exp.Expr) else ""
        position = aliases.index(alias) if alias in aliases else 0
        targets[position] = (*targets.get(position, ()), assignment.name or assignment.this.name)
    return targets or {0: ()}


def assignments_of(node: exp.Expr, expressions: Expressions) -> list[Output]:
    if type(node) is not exp.EQ:
        return [Output("", expressions.value(node))]
    value = expressions.value(node.expression)
    columns = node.this.expressions if type(node.this) is exp.Tuple else [node.this.unnest()]
    return [Output(column.name, value) for column in columns]


def merge_guards(whens: exp.Expr, expressions: Expressions) -> tuple[Condition, ...]:
    return tuple(
        expressions.condition(guard.this if type(guard) is exp.Where else guard)
        for when in whens.expressions
        for action in [when.args.get("then")]
        for guard in (when.args.get("condition"), action and action.args.get("where"))
        if guard
    )


def _copies_the_row(action: exp.Expr) -> bool:
    """`UPDATE SET *`, `INSERT *` or `INSERT ROW`."""
    return any(
        type(part) is exp.Star or (type(part) is exp.Var and part.name == "ROW") for part in action.iter_expressions()
    )


def merge_outputs(whens: exp.Expr, expressions: Expressions, source_alias: str) -> list[Output]:
    outputs: list[Output] = []
    for when in whens.expressions:
        action = when.args.get("then")
        if action and _copies_the_row(action):
            outputs.append(Output("*", Value(Form.STAR, (ColumnRef("*", 0, source_alias),))))
        elif type(action) is exp.Update:
            assignments = action.args.get("expressions")
            for assignment in assignments if isinstance(assignments, list) else ():
                outputs += assignments_of(assignment, expressions)
        elif type(action) is exp.Insert:
            names = [column.name for column in action.this.expressions] if action.this else []
            values = action.expression.expressions if isinstance(action.expression, exp.Expr) else []
            outputs += [
                Output(names[at] if at < len(names) else "", expressions.value(value))
                for at, value in enumerate(values)
            ]
    return outputs
