from collections.abc import Iterator

from sqlguard.api import Doubt, Finding, Related, Script, null_rejections, rule

_MAY_BE_INNER = Doubt(
    "fault", "nothing in the query expects an unmatched row, so an inner join may be meant", at_most="note"
)


@rule("nullified-outer-join", "warning", weighed=True)
def nullified_outer_join(script: Script) -> Iterator[Finding]:
    """WHERE discards the unmatched rows that an outer join was written to keep.

    An unmatched row has NULL in every column of the optional side, and a comparison with NULL never
    holds. Either rows are lost by mistake, or the join is an inner one and misleads its readers. LEFT,
    RIGHT and FULL joins count, as do OUTER APPLY and Oracle's `(+)`.

    It is a warning where the query shows that it expects unmatched rows: it counts the optional side's rows for each
    group of the other side's, or it provides for a NULL that no matched row has, as COALESCE of a key does. Otherwise
    it is a note.

    These are left alone: an APPLY that always gives a row; `IS NULL`; an `IS NOT NULL` that drops the unmatched
    rows on purpose; an OR with a branch that an unmatched row can pass; and a column inside COALESCE, CASE or any
    function that is not known to return NULL for NULL.

    ## Bad

    ```sql
    SELECT c.id, COUNT(i.id) FROM customer c
    LEFT JOIN invoice i ON i.customer_id = c.id WHERE i.total > 100 GROUP BY c.id
    ```

    ## Good

    ```sql
    SELECT c.id, COUNT(i.id) FROM customer c
    LEFT JOIN invoice i ON i.customer_id = c.id AND i.total > 100 GROUP BY c.id
    ```
    """
    for join in script.joins:
        every = null_rejections(join)
        if not (rejections := [each for each in every if not each.is_deliberate]):
            continue
        source, column = rejections[0].source, rejections[0].column
        is_halved = "FULL" in join.kind and len(every) == 1
        expected = [Related(each.expected_at, "unmatched rows are expected") for each in rejections if each.expected_at]
        yield Finding(
            join.location,
            f"WHERE rejects the NULLs in {source.label}.{column}, so this {join.kind} "
            + ("keeps the unmatched rows of one side only" if is_halved else "keeps no unmatched row"),
            join.subject,
            "to keep those rows, move the predicate into the join or allow NULL; if not, write the join that is meant",
            related=(*(Related(each.location, f"{each.column} is tested") for each in rejections), *expected),
            doubts=() if expected else (_MAY_BE_INNER,),
        )
