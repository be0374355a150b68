from collections.abc import Iterator

from sqlguard.api import Finding, Script, rule


@rule("unknown-object", weighed=True)
def unknown_object(script: Script) -> Iterator[Finding]:
    """A statement names a table, view, routine or dbt model that does not exist.

    It flags a `ref()` or `source()` to nothing, and a name that is missing from a closed schema: that of a database
    project, of migrations, of `trusted-ddl` or of the config's `catalogue`. Elsewhere, it flags only a name that is
    a slip away from a known one.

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
            message, advice = f"{kind} {name} {bad.rarity}", "correct the name"
        else:
            message = f"there is no {kind} {name} in {source[0] if source else 'the dbt project'}"
            advice = "correct the name, or add the definition"
        yield Finding(
            bad.location,
            message + bad.question,
            subject=f"{kind} {bad.identity}",
            help=advice,
            doubts=bad.doubts,
            related=bad.evidence,
            replacement=bad.replacement,
            cause=bad.identity,
        )
