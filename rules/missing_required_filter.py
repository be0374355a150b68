from collections.abc import Iterator

from sqlguard.api import ColumnPattern, Finding, Options, Script, TablePattern, looks_up_a_date, rule


class Filtered(Options, frozen=True):
    name: TablePattern
    columns: tuple[ColumnPattern, ...]


@rule("missing-required-filter", kind="policy")
def missing_required_filter(script: Script, *, tables: tuple[Filtered, ...] = ()) -> Iterator[Finding]:
    """A table is read with no predicate on its tenant, soft-delete or current-row column.

    Such a query returns other tenants' rows, deleted rows or old versions, and nothing fails. Any
    predicate on the column counts: in ON, USING, WHERE, HAVING or QUALIFY, or in the view that is read. So
    does one that every later use of a CTE, subquery or temp table applies. A view that lacks the
    predicate is reported once, where it is defined.

    These are left alone: the target of a write; a table whose DDL lacks the column; a statement to which a
    template or dynamic SQL may add clauses; and a query that only takes a table's `MAX` or `MIN` date.

    ## Config

    ```toml
    [rules.missing-required-filter]
    tables = [{ name = "crm.account", columns = ["is_deleted"] }]
    ```

    ## Bad

    ```sql
    SELECT c.id, a.id FROM crm.customer c JOIN crm.account a ON a.customer_id = c.id
    ```

    ## Good

    ```sql
    SELECT c.id, a.id FROM crm.customer c JOIN crm.account a ON a.customer_id = c.id AND a.is_deleted = 0
    ```

    ## Options

    - `tables`: `{ name = "...", columns = [...] }`, where `name` is a pattern. Every column needs a predicate.
    """
    for read in script.reads if tables else ():
        definition = read.source.definition if read.source else None
        names = (read.table, (read.source and read.source.real_table) or read.table)
        is_view = definition and definition.kind == "view"
        missing = {
            column.lower(): name
            for entry in tables
            for name in names
            # A view that only a wildcard selects is judged by the tables that it reads.
            if name.matches(entry.name) and not (is_view and entry.name.endswith("*"))
            for column in entry.columns
            if is_view or not definition or definition.has_column(column.lower()) is not False
            if not script.may_filter(read, column)
        }
        if missing and not (read.source and looks_up_a_date(read.source)):
            table, columns = next(iter(missing.values())), " or ".join(sorted(missing))
            yield Finding(
                read.location,
                f"{table} is read with no predicate on {columns}",
                f"{table.key} without {columns}",
                f"test {' and '.join(sorted(missing))} in WHERE or ON, or read a view that does",
                topic=str(table),
            )
