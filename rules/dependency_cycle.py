from collections.abc import Iterator

from sqlguard.api import Finding, Related, Script, cycle_text, rule

_LINKS_SHOWN = 10


@rule("dependency-cycle", "warning")
def dependency_cycle(script: Script) -> Iterator[Finding]:
    """Scripts need each other's tables, so no order builds them from nothing.

    A script needs another that alone creates, or alone fills, a table that it uses. Tasks of a `sqmake.yml`
    are judged alike, and so is their `depends_on`. A cycle gives one finding, in its first script by path.

    These are left alone: a script that reads what it writes, tables that several scripts fill (a creator that
    loads rows counts), foreign keys, statements in routines, and migrations, which run in the order of their versions.

    ## Bad

    ```sql
    -- mart/active.sql
    CREATE TABLE mart.active AS SELECT member_id FROM mart.score WHERE points > 0;
    -- mart/score.sql
    CREATE TABLE mart.score AS SELECT member_id, 1 AS points FROM mart.active;
    ```

    ## Good

    ```sql
    -- mart/active.sql
    CREATE TABLE mart.active AS SELECT member_id FROM mart.score WHERE points > 0;
    -- mart/score.sql
    CREATE TABLE mart.score AS SELECT member_id, 1 AS points FROM club.member;
    ```
    """
    for links in script.cycles:
        yield Finding(
            links[0].location,
            f"a cycle: {cycle_text(links)}",
            " ".join(sorted(link.table.key if link.table else link.maker for link in links)[:_LINKS_SHOWN]),
            "move the part that both need into a step of its own" if links[0].table else "remove one `depends_on`",
            related=tuple(Related(link.location, str(link)) for link in links[1:_LINKS_SHOWN]),
        )
