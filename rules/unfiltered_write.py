from collections import defaultdict
from collections.abc import Iterator

from sqlguard.api import Finding, Related, Script, rule

_FILLS = frozenset(("insert", "load", "create", "create-as", "replace", "rename", "swap", "drop"))


@rule("unfiltered-write", "warning", weighed=True)
def unfiltered_write(script: Script) -> Iterator[Finding]:
    """An UPDATE or DELETE changes every row of a stored table.

    It has no WHERE, or only `WHERE 1 = 1`, and no join or limit narrows it.

    These are left alone: temp tables; a table that the script creates, fills or drops; a column that it adds or
    alters; TRUNCATE; and `WHERE TRUE` in BigQuery, which has no other way to say so. In an application's code,
    an UPDATE with a parameter is flagged even if the same file fills the table.

    It is a note where every row seems to be meant:

    - an UPDATE works out each row's values from that row, with no variable. `SET n = n + 1` stays a warning;
    - the script sets the same columns again;
    - a DELETE returns its rows, or empties a table that the script alters;
    - the script undoes a change, or does the same to three tables or more;
    - a name says so, as in `stg_claim`, `db_version`, a routine `clear_cache` or a folder `tests`.

    ## Bad

    ```sql
    UPDATE ward SET beds = 0
    ```

    ## Good

    ```sql
    UPDATE ward SET beds = 0 WHERE ward_id = 7
    ```
    """
    changes = script.whole_table_writes
    if not changes:
        return
    done: dict[str, set[str]] = defaultdict(set)
    for write in script.writes:
        done[write.table.name.lower()].update(write.actions, write.effects if write.operation == "alter" else ())
    for write, sign_of_intent, stands_alone in changes:
        own = done[write.table.name.lower()]
        is_filled = own & _FILLS and not stands_alone
        if is_filled or any(f"defines {column}" in own for column in write.clause.column_names):
            continue
        table = script.project.table(write.table)
        is_delete = write.operation == "delete"
        message = f"{'DELETE removes' if is_delete else 'UPDATE changes'} every row of {write.table}"
        yield Finding(
            write.location,
            f"{message}, which may be meant: {sign_of_intent}" if sign_of_intent else message,
            f"{write.operation}: {write.table.key}",
            f"add a WHERE; if every row is meant, {'use TRUNCATE or ' * is_delete}say why in an ignore comment",
            "note" if sign_of_intent else None,
            (Related(table.location, f"{table.name} is defined"),) if table else (),
        )
