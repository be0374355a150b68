from collections.abc import Iterator

from sqlguard.api import Finding, IdleTest, Join, Related, Script, rule

_NULL_SAFE = ("<=>", "is distinct from")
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
    for test in script.idle_tests:
        if test.kind == "outer":
            yield _outer(test)
        elif test.kind == "null":
            if test.operator not in _NULL_SAFE:
                yield _null(test)
        elif not any(map(_is_unlinked, test.joins)):
            yield _itself(test)


def _is_unlinked(join: Join) -> bool:
    if join.style not in ("on", "implicit") or join.linkage != "none":
        return False
    return not join.target.is_function and not join.has_one_row_side


def _subject(test: IdleTest) -> str:
    return f"{test.kind}: {test.source.identity if test.source else '(rows)'}.{test.column.lower()}"


def _itself(test: IdleTest) -> Finding:
    outcome = "holds for every row that has a value" if test.operator in _HOLD_FOR_EQUALS else "never holds"
    advice = "give the variable a name that no column has" if test.is_variable else "correct the alias on one side"
    name = f"{test.source.label}.{test.column}" if test.source else test.column
    return Finding(test.location, f"{name} is compared with itself, so the test {outcome}", _subject(test), advice)


def _null(test: IdleTest) -> Finding:
    message = f"{test.column or 'a value'} is compared with NULL, so the test never holds"
    return Finding(test.location, message, _subject(test), f"write IS {'NOT ' * (test.operator == '<>')}NULL")


def _outer(test: IdleTest) -> Finding:
    assert test.source
    message = f"the subquery selects {test.column} of {test.source.label}, which is the outer query's"
    if test.searched:
        message = f"{' or '.join(each.label for each in test.searched)} has no column {test.column}, so {message}"
    tables = (source.definition for source in test.searched)
    related = tuple(Related(table.location, f"{table.name} is defined") for table in tables if table)
    advice = "select a column of the subquery's own table, and qualify it"
    return Finding(test.location, message, _subject(test), advice, related=related)
