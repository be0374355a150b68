from collections.abc import Iterator

from sqlguard.api import Doubt, Finding, Related, Script, rule

_RUNS_ONCE = Doubt("fault", "a migration runs once, on rows that its author could see", at_most="note")


@rule("fan-out-join", "warning", weighed=True)
def fan_out_join(script: Script) -> Iterator[Finding]:
    """A join repeats rows that feed SUM or AVG, or gives an UPDATE or MERGE several rows to choose from.

    An invoice joined to its three lines is summed three times. An UPDATE takes its value from any one of
    the matches, and a MERGE fails. The evidence is a declared key, or a dbt test, that the join does not
    cover. Rows are followed through CTEs, subqueries, temp tables and views; where the join is in another
    file's view, the finding is at the read of that view.

    It is a warning where something shows that rows repeat: the join has only part of a longer key or of a subquery's
    groups, the statement adds up the repeating side's own values too, or some script totals that table by the same
    columns. Otherwise it is a note. So is a sum that starts from the many side, as one of a price for each sale does,
    and a migration's own write.

    These are left alone: unknown keys, and a surrogate key unless the join is from a parent to its children; a side
    grouped or made distinct on the key, or thinned by DISTINCT ON, QUALIFY or a test of a rank; a key that WHERE or
    GROUP BY completes; a side that a range, a subquery or a flag such as `is_current` may narrow to one row; a
    lookup by a table's own code or name; and an UPDATE that takes no value from the repeated side.

    ## Bad

    ```sql
    CREATE TABLE line (invoice_id INT, line_no INT, amount INT, PRIMARY KEY (invoice_id, line_no));
    SELECT SUM(i.freight), SUM(l.amount) FROM invoice i JOIN line l ON l.invoice_id = i.id;
    ```

    ## Good

    ```sql
    CREATE TABLE line (invoice_id INT, line_no INT, amount INT, PRIMARY KEY (invoice_id, line_no));
    SELECT SUM(i.freight), SUM(l.amount) FROM invoice i
    JOIN (SELECT invoice_id, SUM(amount) AS amount FROM line GROUP BY invoice_id) l ON l.invoice_id = i.id;
    ```
    """
    for fan_out in script.fan_outs:
        repeated, source, key = fan_out.repeated.label, fan_out.source.label, fan_out.cardinality.key
        related = [Related(key.location, f"the key of {fan_out.cardinality.table} is ({', '.join(key.columns)})")]
        if fan_out.location != fan_out.join.location:
            related.append(Related(fan_out.join.location, "joined"))
        if fan_out.effect == "sum":
            message = f"each row of {repeated} is repeated for its rows in {source}, which skews the SUM or AVG"
            message += f" of {fan_out.column}"
            related.append(Related(fan_out.use, "aggregated"))
            advice = f"aggregate {source} to one row for each key before the join, or test it with EXISTS"
        else:
            outcome = "the MERGE can fail" if fan_out.effect == "merge" else "the UPDATE takes any one of them"
            message = f"a row of {repeated} can match several rows of {source}, so {outcome}"
            advice = f"join on the whole key, or reduce {source} to one row for each target row"
        runs_once = script.is_migration and fan_out.effect != "sum" and not fan_out.join.block.statement.stored
        doubts = (*fan_out.doubts, *[_RUNS_ONCE] * runs_once)
        yield Finding(fan_out.location, message, fan_out.join.subject, advice, related=tuple(related), doubts=doubts)
