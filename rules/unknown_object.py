from collections.abc import Iterator

from sqlguard.api import Finding, Script, rule


@rule("unknown-object", weighed=True)
def unknown_object(script: Script) -> Iterator[Finding]:
    """A statement names a table, view, routine or dbt model that does not exist.

    It is an error for a `ref()` or `source()` to nothing, and for a name that is missing from a schema which is wholly
    known: that of a database project, of migrations that start from nothing, or of the config's `catalogue`.
    Elsewhere, it is a warning when a name is used nowhere else and is a slip away from a known one.

    Other schemas, system objects, a caller's temp table, and a name whose existence the script tests are left alone.

    ## Bad

    ```sql
    CREATE TABLE app.referral (referral_id int);
    SELECT referral_id FROM app.referal;
    ```

    ## Good

    ```sql
    CREATE TABLE app.referral (referral_id int);
    SELECT referral_id FROM app.referral;
    ```
    """
    for bad in script.unknown_objects:
        kind, *source = bad.owners
        name = f"{bad.qualifier}.{bad.name}" if bad.qualifier else bad.name
        if bad.reason == "slip":
            message, advice = f"{kind} {name} {bad.rarity}", "correct the name, or add its DDL if it is right"
        else:
            message = f"there is no {kind} {name} in {source[0] if source else 'the dbt project'}"
            advice = "correct the name, or add the definition"
        yield Finding(
            bad.location,
            message + bad.question,
            subject=f"{kind} {bad.identity}",
            help=advice,
            severity=bad.severity,
            related=bad.evidence,
            replacement=bad.replacement,
            cause=bad.identity,
        )
