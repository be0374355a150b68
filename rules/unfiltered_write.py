from collections import defaultdict
from collections.abc import Iterator

from sqlguard.api import Finding, Related, Script, Write, rule

_FILLS = frozenset(("insert", "load", "create", "create-as", "replace", "rename", "swap", "drop"))


@rule("unfiltered-write", "warning")
def unfiltered_write(script: Script) -> Iterator[Finding]:
    """An UPDATE or DELETE changes every row of a stored table.

    It has no WHERE, or only `WHERE 1 = 1`, and no join or limit narrows it.

    These are left alone: temp tables; a table that the script creates, fills or drops; a column that it adds or
    alters; TRUNCATE; and `WHERE TRUE` in BigQuery, which has no other way to say so.

    ## Bad

    ```sql
    UPDATE ward SET beds = 0
    ```

    ## Good

    ```sql
    UPDATE ward SET beds = 0 WHERE ward_id = 7
    ```
    """
    changes = list(filter(_is_stored, script.unfiltered_writes))
    if not changes:
        return
    done: dict[str, set[str]] = defaultdict(set)
    for write in script.writes:
        done[write.table.name.lower()].update(write.actions, write.effects if write.operation == "alter" else ())
    for write in changes:
        own = done[write.table.name.lower()]
        if own & _FILLS or any(f"defines {column}" in own for column in write.clause.column_names):
            continue
        table = script.project.table(write.table)
        is_delete = write.operation == "delete"
        yield Finding(
            write.location,
            f"{'DELETE removes' if is_delete else 'UPDATE changes'} every row of {write.table}",
            f"{write.operation}: {write.table.key}",
            f"add a WHERE; if every row is meant, {'use TRUNCATE or ' * is_delete}say why in an ignore comment",
            related=(Related(table.location, f"{table.name} is defined"),) if table else (),
        )


def _is_stored(write: Write) -> bool:
    return not write.table.temporary and not write.table.unknown_name
