from collections.abc import Iterator

from sqlguard.api import Finding, Loosening, rule


@rule("loosened-policy", "warning", scope="policy")
def loosened_policy(loosenings: list[Loosening]) -> Iterator[Finding]:
    """A change lets more pass than before. It runs only with `check --since`.

    A change could otherwise pass by unprotecting a table, or by excusing its own violation. This reports a
    protected table, flow or required filter that is removed or narrowed; a new or wider `allow`, `writers`,
    `readers`, `callers`, `grantees`, `through`, `shared` or `exclude`; a rule that is turned off or lowered; a
    lower `fail-on`; a folder that gains or loses its own config; and a new ignore comment or baseline entry.

    The stricter of the two configs sets its severity, and no comment or baseline entry hides it. With
    `severity = "error"`, a loosening can be merged only by someone who may override the check.

    ## Config

    ```toml
    [rules.protected-table-write]
    tables = ["fin.pay"]
    ```

    ## Bad

    ```sql
    DELETE FROM fin.pay WHERE id = 1 -- sqlguard: ignore[protected-table-write] just this once
    ```

    ## Good

    ```sql
    DELETE FROM work.pay WHERE id = 1
    ```
    """
    for each in loosenings:
        yield Finding(
            each.location,
            each.message + (f" (reason: {each.reason})" if each.reason else ""),
            each.message,
            "have the policy's owner approve this, or take it out of the change",
        )
