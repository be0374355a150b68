from collections.abc import Iterator

from sqlguard.api import BadName, Finding, Script, first_few, rule

_CHOICES_SHOWN = 12
_KINDS = {"no-alias": "alias", "maybe-field": "alias", "ambiguous": "ambiguous"}


@rule("unknown-column", weighed=True)
def unknown_column(script: Script) -> Iterator[Finding]:
    """A statement names a column or an alias that does not exist.

    It is an error, in any clause, when the table, view, CTE, temp table or dbt model is known to lack the column,
    when a qualifier is no alias in scope, and when two tables each have a bare column. With no DDL, it is a warning
    when a name is used nowhere else and is a slip away from one that is. `Address2` beside `Address1` is no slip.
    A slip that was copied into a few scripts is found too, if the right name is far more common.

    A loose copy of DDL can fall behind the server. When it lacks three or more columns that are no slips, in several
    scripts or in one statement, they are warnings; at five, or where scripts agree on a column, notes. Numbered
    migrations, database projects, dbt models and a script's own tables are always believed. A column that only DDL
    in a comment adds is a warning.

    Variables, parameters, records, pseudo-columns, struct fields and select-list aliases are left alone where the
    dialect allows them. A name in a join's condition that is provably wrong is reported by `unresolved-join-key`.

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
            severity=bad.severity,
            related=bad.evidence,
            replacement=bad.replacement,
            cause=f"{kind} {bad.qualifier if kind == 'alias' else bad.name}".lower() if bad.evidence else "",
        )


def _wording(bad: BadName) -> tuple[str, str]:
    choices = first_few(bad.choices, _CHOICES_SHOWN)
    advice = f"use one of: {choices}" if choices else ""
    if bad.reason == "slip":
        return f"column {bad.name} {bad.rarity}", "correct the name, or add the table's DDL if it is right"
    if bad.reason == "ambiguous":
        return f"{bad.name} is ambiguous: more than one table has it ({', '.join(bad.owners)})", advice
    if bad.reason != "no-column":
        return f"{bad.qualifier}.{bad.name} uses an unknown alias", advice
    if not bad.owners:
        return f"no table is in scope for column {bad.name}", "add the FROM clause, or quote it as a string"
    message = f"{' or '.join(bad.owners)} has no column {bad.name}"
    if bad.severity != "error":
        return message, "the DDL may be out of date: correct the name, or update the DDL"
    return message, "correct the name or the definition" if bad.nearest else advice
