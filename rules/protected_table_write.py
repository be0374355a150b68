from collections.abc import Iterator

from sqlguard.api import Approval, Exempt, Finding, Operation, Options, PathPattern, Script, TablePattern, Write, rule


class Protected(Options, frozen=True):
    name: TablePattern
    allow: Exempt[tuple[Operation, ...]] = ()
    writers: Exempt[tuple[PathPattern, ...]] = ()
    reason: str = ""


@rule("protected-table-write", kind="policy")
def protected_table_write(script: Script, *, tables: tuple[TablePattern | Protected, ...] = ()) -> Iterator[Finding]:
    """A statement writes to a protected table.

    Every kind of write counts, also through an alias, a CTE, a view, a synonym or dynamic SQL. So does a
    bare name of unknown schema that matches a pattern's literal table name. A plain CREATE TABLE, and a
    temp table of the same name, are left alone.

    ## Config

    ```toml
    [rules.protected-table-write]
    tables = ["clinical.patient", { name = "audit.*", allow = ["insert"] }]
    ```

    ## Bad

    ```sql
    UPDATE p SET gp_id = 0 FROM clinical.patient p WHERE p.gp_id IS NULL
    ```

    ## Good

    ```sql
    INSERT INTO audit.missing_gp SELECT patient_id FROM clinical.patient WHERE gp_id IS NULL
    ```

    ## Options

    - `tables`: patterns, or `{ name = "...", allow = [...], writers = [...] }`. `writers` are the paths that
      may write. `allow` lists the operations that anyone may use: `alter`, `create-as`, `delete`, `drop`,
      `insert`, `load`, `merge`, `refresh`, `rename`, `replace`, `swap`, `truncate`, `update`. A MERGE, upsert
      or overwrite passes if all that it can do is allowed. A write must pass every entry that matches it.
    """
    entries = [Protected(entry) if isinstance(entry, str) else entry for entry in tables]
    guarded = [entry for entry in entries if not script.is_in(entry.writers)]
    if not guarded:
        return
    for write in script.writes:
        if write.operation == "create":
            continue
        broken = (
            (table, via, entry)
            for table, via in write.reached
            for entry in guarded
            if table.matches(entry.name) and not _is_allowed(write, entry)
        )
        if found := next(broken, None):
            table, via, entry = found
            through = f" through {write.table}" if via else ""
            writers = f"move it to {', '.join(entry.writers)}" if entry.writers else "write to another table"
            yield Finding(
                write.location,
                f"{write.operation.replace('-', ' ').upper()} on protected table {table}{through}",
                f"{write.operation} {table.key}",
                f"{writers}, or add this file to the `writers` of '{entry.name}'",
                related=via,
                details=write.effects,
                topic=entry.name,
                approval=Approval.of_path("writers", script.path),
            )


def _is_allowed(write: Write, entry: Protected) -> bool:
    is_more_than_its_name = write.operation == "insert" and write.actions != ("insert",)
    return (write.operation in entry.allow and not is_more_than_its_name) or set(write.actions) <= set(entry.allow)
