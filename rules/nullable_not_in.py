from collections.abc import Iterator

from sqlguard.api import Binder, Doubt, Finding, Related, Script, Typed, in_every_rendering, output_type, rule

_HABIT = Doubt("schema", "its table has no NOT NULL column but its key, so the DDL says little", at_most="note")


@rule("nullable-not-in", "warning", weighed=True)
def nullable_not_in(script: Script) -> Iterator[Finding]:
    """NOT IN tests against a subquery whose column may be NULL.

    One NULL among the subquery's rows makes the test unknown for every row, so the query returns none. A column may be
    NULL if its DDL allows that, or it is on the far side of an outer join. A subquery that filters the NULLs out
    is left alone.

    ## Bad

    ```sql
    CREATE TABLE stay (nights int NOT NULL, ward_id int);
    SELECT title FROM ward WHERE ward_id NOT IN (SELECT ward_id FROM stay);
    ```

    ## Good

    ```sql
    CREATE TABLE stay (nights int NOT NULL, ward_id int);
    SELECT title FROM ward w WHERE NOT EXISTS (SELECT 1 FROM stay s WHERE s.ward_id = w.ward_id);
    ```
    """
    yield from in_every_rendering(script.binder.facts, _tests(script.binder))


def _tests(binder: Binder) -> Iterator[tuple[int, Finding]]:
    for query in binder.queries:
        for test in (each for each in query.semi_joins if each.kind == "ANTI JOIN" and len(each.operands) == 1):
            if (column := output_type(binder, test.query, 0)).nullable and (declared := column.declared):
                name = f"{declared.table}.{declared.column}"
                finding = Finding(
                    binder.locate(test.start, test.end),
                    f"NOT IN matches no row once {name} has a NULL, which it may",
                    name.lower(),
                    "use NOT EXISTS, or leave out the NULLs in the subquery",
                    related=(Related(declared.location, f"{declared.table} is defined"),),
                    doubts=(_HABIT,) * _is_nullable_by_habit(binder, query.statement, column),
                )
                yield query.statement, finding


def _is_nullable_by_habit(binder: Binder, statement: int, column: Typed) -> bool:
    """Leaving out NOT NULL shows an intent only in DDL that writes it elsewhere."""
    table = column.declared and column.declared.definition.nullable and binder.table(column.declared.table, statement)
    if not table:
        return False
    return not any(each.nullable is False and each.name not in table.primary_key for each in table.columns.values())
