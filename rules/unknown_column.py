from collections.abc import Iterator

from sqlguard.api import BadName, Finding, Script, first_few, rule

_CHOICES_SHOWN = 12
_KINDS = {"no-alias": "alias", "maybe-field": "alias", "ambiguous": "ambiguous"}


@rule("unknown-column", weighed=True)
def unknown_column(script: Script) -> Iterator[Finding]:
    """A statement names a column or an alias that does not exist.

    It flags, in any clause, a column that a table, view, CTE, temp table, table variable or dbt model lacks; a
    qualifier that is no alias in scope; and a column that two tables each have, or that one subquery has twice. Where
    a table's columns are not all known, it flags only a name that is a slip away from one that the project uses.
    `Address2` beside `Address1` is no slip.

    It also reads row-level policies, and the fields of records: NEW and OLD, a loop's variable and a `%ROWTYPE`. A
    trigger function's field is wrong only if every table that fires the function lacks it.

    Variables, parameters, pseudo-columns, struct fields and select-list aliases are left alone where the dialect
    allows them. A name in a join's condition that is provably wrong is reported by `unresolved-join-key`.

    ## Bad

    ```sql
    CREATE TABLE stay (stay_id int, nights int);
    SELECT s.stay_id FROM stay s WHERE s.nigths > 7;
    ```

    ## Good

    ```sql
    CREATE TABLE stay (stay_id int, nights int);
    SELECT s.stay_id FROM stay s WHERE s.nights > 7;
    ```
    """
    for bad in script.unknown_columns:
        message, advice = _wording(bad)
        kind = _KINDS.get(bad.reason, "column")
        yield Finding(
            bad.location,
            message + bad.question,
            subject=f"{kind} {bad.name.lower()}" + (f": {bad.identity}" if bad.identity else ""),
            help=advice,
            doubts=bad.doubts,
            related=bad.evidence,
            replacement=bad.replacement,
            cause=f"{kind} {bad.qualifier if kind == 'alias' else bad.name}".lower() if bad.evidence else "",
        )


def _wording(bad: BadName) -> tuple[str, str]:
    choices = first_few(bad.choices, _CHOICES_SHOWN)
    advice = f"use one of: {choices}" if choices else ""
    if bad.reason == "slip":
        return f"column {bad.name} {bad.rarity}", "correct the name"
    if bad.reason == "ambiguous" and not bad.choices and len(bad.owners) == 1:
        return f"{bad.name} is ambiguous: {bad.owners[0]} has two columns of that name", "give one of them an alias"
    if bad.reason == "ambiguous":
        return f"{bad.name} is ambiguous: more than one table has it ({', '.join(bad.owners)})", advice
    if bad.reason != "no-column":
        return f"{bad.qualifier}.{bad.name} uses an unknown alias", advice
    if not bad.owners:
        return f"no table is in scope for column {bad.name}", "add the FROM clause, or quote it as a string"
    message = f"{' or '.join(bad.owners)} has no column {bad.name}"
    return message, "correct the name or the definition" if bad.nearest else advice
