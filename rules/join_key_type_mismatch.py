from collections.abc import Iterator

from sqlguard.api import DeclaredType, Finding, Key, Related, Script, declared_type, rule


@rule("join-key-type-mismatch", "warning", weighed=True)
def join_key_type_mismatch(script: Script) -> Iterator[Finding]:
    """A join compares keys whose declared types are of different families.

    The server converts one side for every row, which defeats its index, fails on the first value that
    does not convert, and makes `'007'` equal to `7`. The families are number, text, time, UUID and
    binary. Types are followed through CTEs, subqueries, temp tables and views.

    These are left alone: widths within a family, a key that is cast or computed, a type of no family,
    and a column whose definitions disagree.

    ## Bad

    ```sql
    CREATE TABLE customer (id INT, legacy_ref VARCHAR(12));
    CREATE TABLE invoice (id BIGINT);
    SELECT 1 FROM customer c JOIN invoice i ON i.id = c.legacy_ref;
    ```

    ## Good

    ```sql
    CREATE TABLE customer (id INT, legacy_ref VARCHAR(12));
    CREATE TABLE invoice (id BIGINT);
    SELECT 1 FROM customer c JOIN invoice i ON i.id = CAST(c.legacy_ref AS BIGINT);
    ```
    """
    if script.sees_types:
        for join in script.joins:
            if mismatches := [types for key in join.keys if (types := _mismatch(key))]:
                pairs = {" = ".join(sorted(f"{t.table.key}.{t.column.lower()}" for t in types)) for types in mismatches}
                described = [" is joined to ".join(f"{t.table}.{t.column} ({t.name})" for t in ts) for ts in mismatches]
                yield Finding(
                    join.location,
                    "; ".join(dict.fromkeys(described)),
                    ", ".join(sorted(pairs)),
                    "give both columns one type, or cast one side explicitly",
                    related=tuple(Related(t.location, f"{t.column} is declared {t.name}") for t in mismatches[0]),
                )


def _mismatch(key: Key) -> tuple[DeclaredType, DeclaredType] | None:
    if not (key.left.is_column and key.right.is_column):
        return None
    right = declared_type(key.right.source, key.right.columns[0])
    left = right and declared_type(key.left.source, key.left.columns[0])
    return (right, left) if left and right and "" != left.family != right.family != "" else None
