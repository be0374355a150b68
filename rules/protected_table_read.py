from collections.abc import Iterator

from sqlguard.api import Approval, Exempt, Finding, Options, PathPattern, Script, TablePattern, placeholder_doubt, rule


class Guarded(Options, frozen=True):
    name: TablePattern
    readers: Exempt[tuple[PathPattern, ...]] = ()
    reason: str = ""


@rule("protected-table-read", kind="policy")
def protected_table_read(script: Script, *, tables: tuple[TablePattern | Guarded, ...] = ()) -> Iterator[Finding]:
    """A script reads a table that only some paths may read.

    This is how layers are kept apart: staging reads the raw data, and everything else reads staging. A read
    by a synonym, in a subquery or in dynamic SQL counts, and so does an unload. A read of a view or model that
    is built on the table is left alone, as are a write to the table and a dbt model's read of itself.

    ## Config

    ```toml
    [rules.protected-table-read]
    tables = [{ name = "raw.*", readers = ["models/staging/**"] }]
    ```

    ## Bad

    ```sql
    CREATE VIEW mart.buyer AS SELECT id FROM raw.buyer
    ```

    ## Good

    ```sql
    CREATE VIEW mart.buyer AS SELECT id FROM staging.buyer
    ```

    ## Options

    - `tables`: patterns, or `{ name = "...", readers = [...], reason = "..." }`. `readers` are the paths that may
      read. A read must pass every entry that matches it.
    """
    entries = [Guarded(entry) if isinstance(entry, str) else entry for entry in tables]
    guarded = [entry for entry in entries if not script.is_in(entry.readers)]
    for read in script.reads if guarded else ():
        names = script.names_of(read)
        found = next(((table, each) for table in names for each in guarded if script.matches(table, each.name)), None)
        doubts = {d: each for each in guarded if not found and (d := placeholder_doubt(read.table, each.name))}
        if read.table != script.own_model and (found or doubts):
            table, entry = found or (read.table, next(iter(doubts.values())))
            through = f" through {read.table}" if table.name.lower() != read.table.name.lower() else ""
            instead = f"read what {', '.join(entry.readers)} makes of it" if entry.readers else "read a view of it"
            yield Finding(
                read.location,
                f"read of protected table {table}{through}",
                f"read {table.key}",
                f"{instead}, or add this file to the `readers` of '{entry.name}'",
                doubts=tuple(doubts),
                topic=entry.name,
                approval=Approval.of_path("readers", script.path),
            )
