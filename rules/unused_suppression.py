from collections.abc import Iterator

from sqlguard.api import Finding, Ignore, rule, suggestion

# For each problem: the message, and what to do.
WORDING = {
    "unused": ("this comment ignores {rule}, which finds nothing here", "remove the comment"),
    "no-rule": ("this ignore comment names no rule", "write `sqlguard: ignore[rule-name] reason`"),
    "unknown-rule": ("this comment ignores an unknown rule, '{rule}'", "correct the name"),
    "no-reason": (
        "this comment gives no reason for ignoring {rule}, so it has no effect",
        "add the reason after the ]",
    ),
    "forbidden": ("the config forbids ignoring {rule} in a comment", "fix the finding, or approve it in the config"),
    "expired": ("this `allow` entry of {rule} has expired", "renew the approval or remove the entry"),
    "lapsed": ("this comment that ignores {rule} has expired", "fix the finding, or renew the date"),
    "bad-date": (
        "this comment's date is not valid, so it does not ignore {rule}",
        "write it as `expires=2027-12-31`",
    ),
}


@rule("unused-suppression", "warning", scope="ignores")
def unused_suppression(ignores: list[Ignore]) -> Iterator[Finding]:
    """An ignore comment or `allow` entry has no effect.

    One that is left behind hides the next real finding in its place. This reports a comment that matches
    nothing, names no rule or an unknown one, lacks a required reason or is forbidden for its rule, and a
    comment or `allow` entry that has expired.

    ## Bad

    ```sql
    SELECT c.id FROM claim c LEFT JOIN payment p ON p.claim_id = c.id -- sqlguard: ignore[full-outer-join] audit
    ```

    ## Good

    ```sql
    SELECT c.id FROM claim c FULL JOIN payment p ON p.claim_id = c.id -- sqlguard: ignore[full-outer-join] audit
    ```
    """
    for ignore in ignores:
        message, advice = WORDING[ignore.problem]
        advice += suggestion(ignore.rule, ignore.known_rules)
        yield Finding(
            ignore.location, message.format(rule=ignore.rule), f"{ignore.problem} {ignore.rule}".strip(), advice
        )
