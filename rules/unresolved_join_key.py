from collections.abc import Iterator

from sqlguard.api import BadColumn, Doubt, Exempt, Finding, Join, Link, Related, Script, Source, is_system, rule

_MAY_BE_MEANT = Doubt("fault", "the product may be meant")
_LIKELY_MEANT = Doubt("fault", "the project shows no key between them, so the product may be meant", at_most="note")
_MAY_BE_ONE_ROW = Doubt("fault", "one side may have only one row", "declare what picks it unique")
_LIKELY_ONE_ROW = Doubt("fault", "a fixed value may pick one row of a side", "declare its column unique", "note")


@rule("unresolved-join-key", weighed=True)
def unresolved_join_key(script: Script, *, allow_range: Exempt[bool] = False) -> Iterator[Finding]:
    """A join has no key that ties its two sides together.

    It is an error when:

    - the condition uses an unknown alias, a column that the table lacks or an ambiguous column;
    - ON links nothing: it compares columns of one side, or only filters a table that has a foreign key to the other;
    - nothing links the table that an UPDATE or DELETE changes.

    Any other join that nothing links is a warning if the project declares a key between the tables or joins them
    elsewhere. It is a note where the product is likely to be meant: a fixed value may pick one row
    (`ON s.name = 'rate'`), the script built a side itself, or the DDL has no key between them. A join that only
    ranges link is a note too.

    These are left alone: a product that is spelt out (CROSS JOIN, `ON 1 = 1`, a side of constant rows), NATURAL JOIN,
    APPLY, LATERAL, UNNEST, a side with one row, a link made in WHERE, and bare columns that no DDL places.

    ## Bad

    ```sql
    SELECT e.episode_id FROM episode e JOIN ward w ON w.ward_id = w.ward_id
    ```

    ## Good

    ```sql
    SELECT e.episode_id FROM episode e JOIN ward w ON w.ward_id = e.ward_id
    ```

    ## Options

    - `allow-range`: give no note for joins that only `<`, `>` or BETWEEN link.
    """
    for join in script.joins:
        if join.style != "semi" and join.bad_columns:
            yield from (_bad_column(join, bad) for bad in join.bad_columns)
        elif join.style in ("cross", "lateral", "semi", "natural") or join.target.is_function:
            continue
        elif join.linkage == "none" and not _is_meant(join):
            yield _unlinked(script, join)
        elif join.linkage == "range" and not (allow_range or join.has_one_row_side):
            yield _range(join)


def _is_meant(join: Join) -> bool:
    """`a.id = @id AND b.id = @id` links the two through the variable."""
    if join.compares_a_column_with_itself:
        return False
    shares_a_value = any(join.target.looked_up_by & source.looked_up_by for source in join.earlier)
    return join.is_spelt_out or join.has_one_row_side or (shares_a_value and not join.equates_one_side)


def _unlinked(script: Script, join: Join) -> Finding:
    links = (script.project.keys.link(one, other) for one in join.joined for other in join.earlier)
    link = next(filter(None, links), None)
    message = f"nothing links {join.target.label} to {join.source.label}, so every row meets every row"
    advice, doubt = "add the key, or write CROSS JOIN if that is meant", _doubt(join, link)
    if script.is_migration and not (doubt or join.equates_one_side or join.compares_a_column_with_itself):
        doubt = Doubt("fault", "a migration runs once, on rows that its author could see")
    if join.repeats_an_alias:
        message = f"two tables of this query are called {join.target.alias}, so its columns may be either's"
        advice, doubt = "give each an alias of its own", Doubt("names", "the server may take the one that is meant")
    return Finding(
        join.location,
        message,
        f"none: {join.subject}",
        advice,
        related=(link.evidence,) if link else (),
        doubts=(*filter(None, [doubt]), *join.placing_doubts),
    )


def _doubt(join: Join, link: Link | None) -> Doubt | None:
    """Return the intent that may explain a join which nothing links."""
    sources = [*join.earlier, *join.joined]
    if join.equates_one_side:
        return None
    if target := join.unlinked_target:
        others = [each for each in sources if each != target]
        takes_values = join.block.takes_values_from(others)
        if takes_values and all(each.looked_up_by for each in others):
            return _LIKELY_ONE_ROW
        if not (target.looked_up_by or join.block.query.semi_joins):
            return _MAY_BE_ONE_ROW if takes_values and (not link or all(each.is_built for each in others)) else None
    if any(all(each.looked_up_by for each in side) for side in (join.earlier, join.joined)):
        return _MAY_BE_ONE_ROW if link else _LIKELY_ONE_ROW
    if join.is_linked_later:
        return Doubt("fault", "a later join tests both sides, so their pairs may be meant", at_most="note")
    if join.style == "on":
        # A filter may pick the one current row of a parent, but hardly one row of all the children.
        return None if link and link.child in join.joined else _MAY_BE_MEANT
    return _MAY_BE_MEANT if link or _may_have_a_key(join, sources) else _LIKELY_MEANT


def _may_have_a_key(join: Join, sources: list[Source]) -> bool:
    """Whether the tables' DDL is not at hand to show a key. A product that feeds a query or a write is mostly meant."""
    stored = [each for each in sources if each.table and not (each.is_built or is_system(each.table))]
    are_distinct = len({each.name for each in stored}) == len(sources)
    return are_distinct and not all(each.definition for each in stored) and not join.block.is_derived


def _range(join: Join) -> Finding:
    return Finding(
        join.location,
        f"only a range links {join.target.label} to {join.source.label}, so a row can match many",
        f"range: {join.subject}",
        "add an equality on a key, or set `allow-range`",
        doubts=(Doubt("fault", "such a join is mostly meant", at_most="note"),),
    )


def _bad_column(join: Join, bad: BadColumn) -> Finding:
    labels = [source.label for source in bad.sources]
    if bad.reason == "ambiguous" and len(labels) == 1:
        message, advice = f"{bad.name} is ambiguous: {labels[0]} has two columns of that name", "give one an alias"
    elif bad.reason == "ambiguous":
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
        doubts=bad.doubts,
        replacement=details.replacement,
        cause=bad.name.lower() if bad.reason == "no-column" else "",
    )
