from collections.abc import Iterator

from sqlguard.api import Finding, Related, Script, key_mismatch, rule


@rule("join-key-type-mismatch", "warning", weighed=True)
def join_key_type_mismatch(script: Script) -> Iterator[Finding]:
    """A join compares keys whose declared types are of different families.

    The server converts one side for every row, which defeats its index, fails on the first value that
    does not convert, and makes `'007'` equal to `7`. The families are number, text, time, UUID and
    binary. Types are followed through CTEs, subqueries, temp tables and views. Where the server
    refuses to compare the two, it is an error.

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
    for join in script.joins:
        if found := [mismatch for key in join.keys if (mismatch := key_mismatch(key))]:
            pairs = [[value.declared for value in each.mismatch.operands if value.declared] for each in found]
            subjects = {" = ".join(sorted(f"{t.table.key}.{t.column.lower()}" for t in pair)) for pair in pairs}
            described = [" is joined to ".join(f"{t.table}.{t.column} ({t.name})" for t in pair) for pair in pairs]
            rejected = [each for each in found if each.mismatch.is_rejected]
            yield Finding(
                join.location,
                "; ".join(dict.fromkeys(described)),
                ", ".join(sorted(subjects)),
                "give both columns one type, or cast one side explicitly",
                "error" if rejected else "warning",
                tuple(Related(t.location, f"{t.column} is declared {t.name}") for t in pairs[0]),
                doubts=min((each.doubts for each in rejected), key=len, default=()),
            )
