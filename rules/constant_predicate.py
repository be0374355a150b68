from collections.abc import Iterator

from sqlguard.api import (
    Binder,
    Bound,
    ColumnRef,
    Expression,
    Finding,
    Form,
    Join,
    Related,
    Script,
    SemiJoin,
    Source,
    TermKind,
    Value,
    Variable,
    is_one_piece,
    rule,
)

_ORDINARY = frozenset(("=", "<>", "<", "<=", ">", ">=", "like", "ilike"))
_COMPARISONS = _ORDINARY | {"<=>", "is distinct from"}
_HOLD_FOR_EQUALS = ("=", "<=>", "<=", ">=", "like", "ilike")


@rule("constant-predicate", "warning", weighed=True)
def constant_predicate(script: Script) -> Iterator[Finding]:
    """A test comes out the same for every row, and was written as if it did not.

    The server accepts each of these, and returns or changes the wrong rows:

    - a column that is compared with itself, most often through the wrong alias;
    - `= NULL` or `<> NULL`, which never holds;
    - `IN (SELECT x ...)` where the subquery's tables have no `x`, so that it means the outer query's.

    `1 = 1` and `1 = 0` are left alone, and so is `= NULL` in a script that sets ANSI_NULLS OFF. A self-comparison
    that leaves a join with no key is reported by `unresolved-join-key`.

    ## Bad

    ```sql
    SELECT v.cost FROM visit v JOIN test t ON t.person_id = v.person_id AND t.visit_id = t.visit_id
    ```

    ## Good

    ```sql
    SELECT v.cost FROM visit v JOIN test t ON t.person_id = v.person_id AND t.visit_id = v.visit_id
    ```
    """
    binder = script.binder
    for test in binder.facts.control_tests:
        if test.left and test.right:
            yield from _compared(script, -1, test.operator, test.left.expression, test.right.expression)
    for index, query in enumerate(binder.queries):
        for test in (test for condition in query.conditions() for test in condition.tests()):
            if test.left and test.right and test.operator in _COMPARISONS and _may_be_idle(test.left, test.right):
                yield from _compared(script, index, test.operator, test.left.expression, test.right.expression)
        for terms in (value.terms for value in query.values() if len(value.terms) > 1):
            for at in [at for at, term in enumerate(terms) if term.name in _COMPARISONS or term.kind == TermKind.CASE]:
                yield from _within_a_value(script, index, Expression(terms, at))
        for semi in query.semi_joins:
            if semi.operands and not binder.facts.statements[query.statement].incomplete:
                yield from _selecting_outer_columns(binder, index, semi)


def _may_be_idle(left: Value, right: Value) -> bool:
    """A quick look, since most tests are not."""
    if left.form == right.form == Form.COLUMN:
        one, other = left.columns[0].qualifier.lower(), right.columns[0].qualifier.lower()
        return one == other or not (one and other)
    return any(side.terms and side.terms[-1].name == "null" for side in (left, right))


def _within_a_value(script: Script, query: int, test: Expression) -> Iterator[Finding]:
    operands = test.operands
    if test.term.kind == TermKind.CASE:
        column = operands[0].term.column if operands else None
        if column and any(each.is_operator("when") and _is_null(each.operands[0]) for each in operands):
            yield from _with_null(script.binder, query, "=", operands[0], column.start, column.end)
    elif test.term.kind == TermKind.OPERATOR and len(operands) == 2:
        found = list(_compared(script, query, test.term.name, *operands))
        parent = test.parent if found else None
        # Some functions take `name = value` as a named argument. `ELSE @a = NULL` gives the NULL that was wanted.
        is_named_argument = parent and parent.term.kind == TermKind.CALL and parent.term.aggregates is None
        is_result = parent and parent.inputs != parent.operands and test in parent.inputs
        is_else = parent and parent.term.kind == TermKind.CASE
        if not (is_named_argument or ((is_result or is_else) and any(map(_is_null, operands)))):
            yield from found


def _is_null(expression: Expression) -> bool:
    return expression.term.name == "null" and expression.term.kind == TermKind.LITERAL


def _compared(script: Script, query: int, operator: str, left: Expression, right: Expression) -> Iterator[Finding]:
    one, other = left.term, right.term
    if one.column and other.column:
        if one.column.name.lower() == other.column.name.lower():
            yield from _with_itself(script, query, operator, one.column, other.column)
    elif operator in _ORDINARY and (one.kind == TermKind.LITERAL) != (other.kind == TermKind.LITERAL):
        null, tested = (left, right) if one.kind == TermKind.LITERAL else (right, left)
        # One with no place was pieced together, as dynamic SQL may do for what it never runs.
        if _is_null(null) and null.term.start >= 0:
            yield from _with_null(script.binder, query, operator, tested, null.term.start, null.term.end)


def _with_null(
    binder: Binder, query: int, operator: str, tested: Expression, start: int, end: int
) -> Iterator[Finding]:
    # A template may give NULL for a value that is not set, so that no row matches.
    if binder.facts.nulls_are_values or not is_one_piece(binder.facts.expansions, start - 1, end):
        return
    column = tested.term.column if tested.term.column and not tested.term.column.unknown else None
    bound = binder.bind(query, column) if column else None
    name = column.name if column else tested.term.name if tested.term.name.startswith("@") or query < 0 else ""
    yield Finding(
        binder.locate(start, end),
        f"{name or 'a value'} is compared with NULL, so the test never holds",
        _subject("null", Source(binder, *bound[:2]) if isinstance(bound, Bound) else None, name),
        f"write IS {'NOT ' * (operator == '<>')}NULL",
    )


def _with_itself(script: Script, query: int, operator: str, left: ColumnRef, right: ColumnRef) -> Iterator[Finding]:
    binder = script.binder
    if not _are_one(binder, query, left, right) or (operator == "<>" and binder.dialect.has_unequal_nan):
        return
    # Where each branch adds a test to dynamic SQL, one of them may add an idle one.
    if binder.facts.statements[binder.queries[query].statement].is_assembled or right.start < left.end:
        return
    if any(map(_is_unlinked, _joins_meant(script, query, left))):
        return
    bound = binder.bind(query, left)
    source = Source(binder, *bound[:2]) if isinstance(bound, Bound) else None
    outcome = "holds for every row that has a value" if operator in _HOLD_FOR_EQUALS else "never holds"
    is_variable = isinstance(bound, Variable) and not bound.field
    yield Finding(
        binder.locate(left.qualifier_start if left.qualifier else left.start, right.end),
        f"{f'{source.label}.' if source else ''}{left.name} is compared with itself, so the test {outcome}",
        _subject("itself", source, left.name),
        "give the variable a name that no column has" if is_variable else "correct the alias on one side",
    )


def _are_one(binder: Binder, query: int, left: ColumnRef, right: ColumnRef) -> bool:
    """For two columns whose names differ at most in letter case."""
    qualifier, other_qualifier = left.qualifier.lower(), right.qualifier.lower()
    if (qualifier and other_qualifier and qualifier != other_qualifier) or left.unknown or right.unknown:
        return False
    # Quotes can make letter case count, and so tell a column from a parameter.
    if (left.quoted or right.quoted) and left.name != right.name:
        return False
    if qualifier == other_qualifier:
        return bool(qualifier) or left.quoted == right.quoted
    name = left.name.lower()
    one, other = binder.bind(query, left), binder.bind(query, right)
    if not (isinstance(one, Bound) and isinstance(other, Bound) and one[:2] == other[:2] and one.field == other.field):
        return False
    # A bare name may be a variable, the column that USING makes of two, or an alias.
    is_shared = any(join.merges(name) or join.style == "natural" for join in binder.queries[one.query].joins)
    position = binder.output_positions(query).get(name)
    is_alias = position is not None and binder.queries[query].outputs[position].value.form != Form.COLUMN
    return not (binder.may_be_variable(query, name) or is_shared or (is_alias and binder.queries[query].is_select))


def _joins_meant(script: Script, query: int, column: ColumnRef) -> list[Join]:
    """The join whose ON holds a column, or for one in WHERE, those that have no ON."""
    site = script.binder.references(query).get(column)
    if not site or site.clause not in ("join", "where"):
        return []
    own = [join for join in script.joins if join.block.index == query and join.style != "semi"]
    if site.visible:
        return [join for join in own if range(join.clause.left, join.clause.last + 1) == site.visible]
    return [join for join in own if not join.clause.condition]


def _is_unlinked(join: Join) -> bool:
    if join.style not in ("on", "implicit") or join.linkage != "none":
        return False
    return not join.target.is_function and (join.style == "on" or not join.has_one_row_side)


def _selecting_outer_columns(binder: Binder, index: int, semi: SemiJoin) -> Iterator[Finding]:
    inner = binder.queries[semi.query]
    if not inner.relations or any(relation.kind == "rows" for relation in inner.relations):
        return
    for operand, output in zip(semi.operands, inner.outputs, strict=False):
        if output.value.form != Form.COLUMN:
            continue
        reference = output.value.columns[0]
        bound = binder.bind(semi.query, reference)
        if not isinstance(bound, Bound) or bound.query == semi.query:
            continue
        if not reference.qualifier and binder.may_be_variable(semi.query, reference.name.lower()):
            continue
        # With its alias, another column of the outer row may be meant.
        name = bound.column.lower()
        tested = binder.bind(index, operand.columns[0]) if operand.form == Form.COLUMN else None
        is_tested = isinstance(tested, Bound) and tested[:2] == bound[:2] and tested.column.lower() == name
        # Where the subquery's DDL is out of date, no other table is known to have the name.
        if is_tested or (not reference.qualifier and binder.relation_has(bound.query, bound.relation, name)):
            lacking = () if reference.qualifier else range(len(inner.relations))
            yield _of_outer_query(
                reference, Source(binder, *bound[:2]), [Source(binder, semi.query, at) for at in lacking]
            )


def _of_outer_query(reference: ColumnRef, source: Source, searched: list[Source]) -> Finding:
    """`source` has the column, and `searched` are the subquery's relations, which lack it."""
    message = f"the subquery selects {reference.name} of {source.label}, which is the outer query's"
    if searched:
        message = f"{' or '.join(each.label for each in searched)} has no column {reference.name}, so {message}"
    tables = [table for each in searched if (table := each.definition)]
    return Finding(
        source.binder.locate(reference.start, reference.end),
        message,
        _subject("outer", source, reference.name),
        "select a column of the subquery's own table, and qualify it",
        related=tuple(Related(table.location, f"{table.name} is defined") for table in tables),
        doubts=tuple(doubt for table in tables for doubt in table.doubts),
    )


def _subject(kind: str, source: Source | None, column: str) -> str:
    return f"{kind}: {source.identity if source else '(rows)'}.{column.lower()}"
