from collections.abc import Iterator

from sqlguard.api import Finding, Script, rule


@rule("full-outer-join", kind="policy")
def full_outer_join(script: Script) -> Iterator[Finding]:
    """A FULL OUTER JOIN.

    It keeps the unmatched rows of both sides, so keys can be NULL on either and counts mix two
    populations. That is right for a reconciliation, and seldom elsewhere. The message says when the join has
    that shape: WHERE keeps the rows that are missing or that differ; or the select list has both sides' keys,
    as COALESCE merges them, and compares, subtracts or sets side by side their values.

    ## Bad

    ```sql
    SELECT c.claim_id, p.paid FROM claim c FULL OUTER JOIN payment p ON p.claim_id = c.claim_id
    ```

    ## Good

    ```sql
    SELECT c.claim_id, p.paid FROM claim c LEFT JOIN payment p ON p.claim_id = c.claim_id
    ```
    """
    for join in script.joins:
        if "FULL" not in join.kind:
            continue
        message = f"FULL OUTER JOIN of {join.source.label} and {join.target.label}"
        advice = "start from the table whose rows you want, and LEFT JOIN the other"
        if join.is_reconciliation:
            message += ", in the shape of a reconciliation"
            advice = "keep reconciliations in a folder that this rule's `exclude` names"
        yield Finding(join.location, message, join.subject, advice)
