from collections.abc import Iterator

from sqlguard.api import Finding, Related, Script, first_few, rule

_NAMES_SHOWN = 4


@rule("ungrouped-column", weighed=True)
def ungrouped_column(script: Script) -> Iterator[Finding]:
    """A grouped query uses a column that is neither grouped nor aggregated.

    The server rejects the query. The select list, HAVING, ORDER BY, windows and correlated subqueries count, and so
    does a query that aggregates with no GROUP BY. A query gets one finding, at the first such column.

    These are left alone: MySQL and SQLite, which allow it; in PostgreSQL, the columns of a table that is grouped by
    its primary key, or may be; the arguments of a function that is not built in, since it may be an aggregate; and an
    expression that has the same columns and literals as a grouped one. It is a warning in a file whose dialect is in
    doubt.

    ## Bad

    ```sql
    SELECT TOP 10 ward_id, nights, SUM(cost) FROM dbo.stay GROUP BY ward_id
    ```

    ## Good

    ```sql
    SELECT TOP 10 ward_id, MAX(nights), SUM(cost) FROM dbo.stay GROUP BY ward_id
    ```
    """
    for found in script.ungrouped_columns:
        names = [found.column, *found.others]
        listed = first_few(names, _NAMES_SHOWN)
        fault = (
            "neither in GROUP BY nor aggregated" if found.has_group_by else "not aggregated, and there is no GROUP BY"
        )
        table = found.source and found.source.definition
        yield Finding(
            found.location,
            f"{listed} {'are' if found.others else 'is'} {fault}",
            f"{found.source.identity if found.source else '(rows)'}.{found.column.lower()}",
            "group by each, or put it in an aggregate such as MAX",
            "warning" if script.is_dialect_in_doubt else "error",
            (Related(table.location, f"{table.name} is defined"),) if table else (),
        )
