from collections.abc import Iterator

from sqlguard.api import Finding, Related, Script, first_few, rule

_USES_SHOWN = 5


@rule("dropped-object-in-use")
def dropped_object_in_use(script: Script) -> Iterator[Finding]:
    """A table or column is dropped or renamed, and a script still uses it.

    The migration succeeds, and the report or procedure fails the next time it runs. The finding is at
    the DROP or rename and points at the uses, also those that reach a column through `SELECT *`.

    These are left alone: uses in earlier migrations, undo migrations, temp tables, and whatever is
    created again, by a later migration or by a script that builds it. Outside migrations, a dropped table
    counts only in a script that builds and loads nothing, and does not take a whole schema down.

    ## Bad

    ```sql
    -- migrations/V7__tidy.sql
    ALTER TABLE crm.customer DROP COLUMN fax;
    -- reports/contacts.sql
    SELECT c.phone, c.fax FROM crm.customer c;
    ```

    ## Good

    ```sql
    -- migrations/V7__tidy.sql
    ALTER TABLE crm.customer DROP COLUMN fax;
    -- reports/contacts.sql
    SELECT c.phone FROM crm.customer c;
    ```
    """
    for removal in script.removals:
        every = list(removal.uses())
        if not every:
            continue
        firsts = {use.path: use for use in reversed(every)}
        uses = [firsts[path] for path in dict.fromkeys(use.path for use in every)][:_USES_SHOWN]
        name = f"{removal.table}.{removal.column}" if removal.column else str(removal.table)
        change = f"renamed to {removal.new_name}" if removal.new_name else "dropped"
        users = f"{first_few(list(dict.fromkeys(use.path for use in every)), 1)} still use{'s' * (len(firsts) == 1)}"
        yield Finding(
            removal.location,
            f"{'column' if removal.column else 'table'} {name} is {change}, but {users} it",
            name.lower(),
            "change the scripts that use it first, and remove it in a later release",
            related=tuple(Related(use, "still used") for use in uses),
            files=tuple(use.path for use in every),
            doubts=tuple(removal.doubts(every)),
        )
