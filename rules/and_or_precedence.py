from collections.abc import Iterator

from sqlguard.api import Binder, Bound, ColumnRef, Condition, Finding, Script, in_every_rendering, rule


@rule("and-or-precedence", "warning", weighed=True)
def and_or_precedence(script: Script) -> Iterator[Finding]:
    """An OR with no brackets escapes a join's key, or the test that narrows an UPDATE or DELETE.

    AND binds tighter than OR, so `a AND b OR c` takes every row that has `c`, whatever `a` says.

    These are left alone: an AND that is in brackets, arms that have as many tests as each other, and arms that each
    test the same column or link the same tables.

    ## Bad

    ```sql
    DELETE FROM stay WHERE ward_id = 7 AND state = 'draft' OR state = 'void'
    ```

    ## Good

    ```sql
    DELETE FROM stay WHERE ward_id = 7 AND (state = 'draft' OR state = 'void')
    ```
    """
    binder = script.binder
    changes = {write.query for write in binder.facts.writes if write.operation in ("update", "delete")}
    found = (
        (query.statement, finding)
        for index, query in enumerate(binder.queries)
        for condition in (*(join.condition for join in query.joins), query.where)
        if condition and condition.operator == "or"
        if (finding := _escape(binder, index, condition, index in changes and condition is query.where))
    )
    yield from in_every_rendering(binder.facts, found)


def _escape(binder: Binder, query: int, either: Condition, narrows: bool) -> Finding | None:
    for arm in (each for each in either.parts if each.is_bare):
        for other in (each for each in either.parts if len(each.conjuncts()) < len(arm.parts)):
            tested = {_column(binder, query, each) for each in other.columns()}
            place = next(other.tests())
            # An arm that repeats a test of the other was written with the precedence in mind.
            if {each.text for each in arm.tests() if each.text} & {each.text for each in other.tests()}:
                continue
            for test in (each for each in arm.parts if each.operator == "=" and place.start >= 0):
                sides = [found for each in test.columns() if (found := _column(binder, query, each))]
                relations = {each[:2] for each in sides}
                if not tested.isdisjoint(sides):
                    continue
                is_linked = None in tested or relations <= {each[:2] for each in tested if each}
                is_key = len(relations) > 1 and not is_linked
                if is_key or (narrows and len(sides) == 1):
                    names = [each[2] for each in sides]
                    what = f"the join on {' = '.join(names)}" if is_key else f"the test of {names[0]}"
                    return Finding(
                        binder.locate(place.start, place.end),
                        f"{what} does not apply to this side of the OR, since AND binds tighter",
                        " ".join(names).lower(),
                        "put brackets around the OR, or around the AND if that is meant",
                    )
    return None


def _column(binder: Binder, query: int, reference: ColumnRef) -> tuple[int, int, str] | None:
    """Return a column's query, relation and name. None for a variable, or where the relation is not known."""
    bound = binder.bind(query, reference)
    return (bound.query, bound.relation, bound.column.lower()) if isinstance(bound, Bound) else None
