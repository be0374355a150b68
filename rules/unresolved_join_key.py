from collections.abc import Iterator

from msgspec.structs import replace

from sqlguard.api import (
    BadColumn,
    Exempt,
    Finding,
    Join,
    Related,
    Script,
    Source,
    is_named_like_calendar,
    is_named_like_key,
    is_named_like_own_key,
    rule,
)

_MATCHES_NOTHING = ("1=0", "0=1", "1=2", "false")
_MATCHES_ALL = ("1=1", "true")


@rule("unresolved-join-key", weighed=True)
def unresolved_join_key(script: Script, *, allow_range: Exempt[bool] = False) -> Iterator[Finding]:
    """A join has no key that ties its two sides together.

    It is an error when the condition uses an unknown alias, a column that the DDL lacks or an ambiguous
    column; when nothing links the sides (a comma join, `ON 1 = 1`, a one-sided ON); and for NATURAL JOIN.
    It is a warning when bare columns cannot be placed, when only ranges link the sides, when one side is
    only pinned to a literal or variable (`ON s.name = 'rate'`) that no key shows to pick one row, when two
    tables have one alias in Oracle, SQLite or Trino, and for an outer join `ON TRUE`.

    CROSS JOIN, APPLY, LATERAL, UNNEST, a side with one row, the rows that a write returns and a link made in
    WHERE are left alone. So is a comma join that makes a tally of rows or adds constant ones, and a range join to
    a CTE, temp table or model that is named as a list of dates or periods.

    ## Bad

    ```sql
    SELECT e.episode_id FROM episode e JOIN ward w ON w.ward_id = w.ward_id
    ```

    ## Good

    ```sql
    SELECT e.episode_id FROM episode e JOIN ward w ON w.ward_id = e.ward_id
    ```

    ## Options

    - `allow-range`: accept joins that only `<`, `>` or BETWEEN link.
    """
    weak = ("none", "unplaced") if allow_range else ("none", "unplaced", "range")
    for join in script.joins:
        if join.style != "semi" and join.bad_columns:
            yield from (_bad_column(join, bad) for bad in join.bad_columns)
        elif join.style in ("cross", "lateral", "semi"):
            continue
        elif join.style == "natural":
            message = f"NATURAL JOIN to {join.target.label} takes its keys from whatever names the tables share"
            yield Finding(join.location, message, f"natural: {join.subject}", "name the keys with ON or USING")
        elif join.linkage in weak and not join.target.is_function and not _is_meant(join):
            yield _weak_link(join)


def _bare_condition(join: Join) -> str:
    return "".join(join.condition.split()).strip("()").lower()


def _is_meant(join: Join) -> bool:
    if _bare_condition(join) in _MATCHES_NOTHING:
        return True
    # A list of dates that the project builds itself is there to be joined by range.
    sides = (*join.earlier, join.target) if join.linkage == "range" else ()
    return (
        join.has_one_row_side
        or join.makes_a_tally
        or _pins_its_own_key(join)
        or _pins_one_key_on_both_sides(join)
        or any(is_named_like_calendar(side.label) and _is_built(side) for side in sides)
    )


def _pins_its_own_key(join: Join) -> bool:
    """With no declared key to say otherwise, `vocabulary.vocabulary_id = 'x'` picks one row."""
    target = join.target
    if not (join.is_pinned and target.table) or (target.definition and target.definition.unique_keys):
        return False
    return any(is_named_like_own_key(column, target.table.name) for column in join.fixed_columns)


def _pins_one_key_on_both_sides(join: Join) -> bool:
    """`a.id = @id AND b.id = @id` links the two through the variable."""
    earlier = {column for relation, column in join.block.fixed if relation < join.target.index}
    return join.is_pinned and any(
        is_named_like_key(column) or join.target.is_in_declared_key(column) for column in earlier & join.fixed_columns
    )


def _is_built(source: Source) -> bool:
    return not source.table or source.table.temporary or source.inner_query() is not None


def _bad_column(join: Join, bad: BadColumn) -> Finding:
    labels = [source.label for source in bad.sources]
    if bad.reason == "ambiguous":
        message, advice = (f"{bad.name} is ambiguous: {' and '.join(labels)} each have it", "qualify the column")
    elif bad.reason == "no-column":
        message = f"{' or '.join(labels) or 'the query'} has no column {bad.name}"
        advice = "correct the name or the DDL"
    else:
        aliases = ", ".join(source.alias for source in (*join.earlier, *join.joined) if source.alias)
        message, advice = f"{bad.qualifier}.{bad.name} uses an unknown alias", f"use one of: {aliases}"
    subject = f"{bad.reason} {bad.name.lower()}: {join.target.identity}"
    details = bad.details
    is_further_down = details.location.line != join.location.line
    place = [Related(details.location, f"{bad.name} is used")] if is_further_down else []
    return Finding(
        join.location,
        message + details.question,
        subject,
        advice,
        related=(*details.evidence, *place),
        doubts=details.doubts if bad.reason != "maybe-field" else (replace(details.doubts[0], at_most="warning"),),
        replacement=details.replacement,
        cause=bad.name.lower() if bad.reason == "no-column" else "",
    )


def _weak_link(join: Join) -> Finding:
    sides = f"{join.target.label} to {join.source.label}"
    subject = f"{join.linkage}: {join.subject}"
    if join.repeats_an_alias:
        message = f"two tables of this query are called {join.target.alias}, so its columns may be either's"
        return Finding(join.location, message, subject, "give each an alias of its own", "warning")
    if join.linkage == "unplaced":
        message = f"cannot tell which tables the bare columns joining {sides} belong to"
        return Finding(join.location, message, subject, "qualify each column, or add the tables' DDL", "warning")
    if join.linkage == "range":
        message = f"only a range links {sides}, so a row can match many"
        return Finding(join.location, message, subject, "add an equality on a key, or set `allow-range`", "warning")
    if join.is_pinned:
        message = f"only a fixed value narrows the join of {sides}, and no key shows that it picks one row"
        advice = "add the key, declare the column unique, or write CROSS JOIN if that is meant"
        return Finding(join.location, message, subject, advice, "warning")
    message = f"nothing links {sides}, so every row meets every row"
    if join.kind.startswith(("LEFT", "RIGHT", "FULL")) and _bare_condition(join) in _MATCHES_ALL:
        # CROSS JOIN would lose the rows when the other side is empty, so this may be just what is meant.
        return Finding(join.location, message, subject, "add the key, or an ignore comment if that is meant", "warning")
    return Finding(join.location, message, subject, "add the key, or write CROSS JOIN if that is meant")
