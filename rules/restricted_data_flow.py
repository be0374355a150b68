from collections.abc import Iterator

from sqlguard.api import ColumnPattern, Finding, Options, Script, TablePattern, rule

_FEEDS_SHOWN = 3


class Flow(Options, frozen=True, rename={"sources": "from"}):
    sources: tuple[ColumnPattern, ...]
    to: tuple[TablePattern, ...]


@rule("restricted-data-flow", kind="policy")
def restricted_data_flow(script: Script, *, flows: tuple[Flow, ...] = ()) -> Iterator[Finding]:
    """A restricted column or table reaches a destination that is forbidden to it.

    Values are followed from the write back through expressions, `SELECT *`, whole rows, CTEs, temp tables,
    views, variables, cursors, routines and the tables that other scripts fill, and the finding shows each
    hop. Creating a view counts as a write. A hash or a maximum of a value still carries it.

    It is a warning where the flow is possible and not proven: a bare column may be another table's, or a
    placeholder or an expression that is not understood has the restricted table in its scope.

    A column that only filters, joins, orders, is counted, or chooses a branch of a CASE is left alone.

    ## Config

    ```toml
    [rules.restricted-data-flow]
    flows = [{ from = ["crm.customer.email", "hr.*"], to = ["export.*"] }]
    ```

    ## Bad

    ```sql
    CREATE TABLE work.contact AS SELECT id, lower(email) AS address FROM crm.customer;
    INSERT INTO export.mailing (id, handle) SELECT id, address FROM work.contact;
    ```

    ## Good

    ```sql
    CREATE TABLE work.contact AS SELECT id, lower(email) AS address FROM crm.customer;
    INSERT INTO export.reachable (id) SELECT id FROM work.contact WHERE address IS NOT NULL;
    ```

    ## Options

    - `flows`: what may not go where, as `{ from = [...], to = [...] }`. `from` holds patterns for tables or
      for `table.column`, such as `hr.*` or `*.ssn`. `to` holds patterns for tables.
    """
    for write in script.writes if flows else ():
        forbidden = [(flow, each) for each in write.reached for flow in flows if any(map(each.table.matches, flow.to))]
        patterns = tuple(pattern for flow, _ in forbidden for pattern in flow.sources)
        if not patterns or not (feeds := script.project.flows.into(write, patterns)):
            continue
        (destination, via), shown = forbidden[0][1], feeds[:_FEEDS_SHOWN]
        more = f" and {len(feeds) - len(shown)} more" if feeds != shown else ""
        verb = "reaches" if feeds[0].certain else "may reach"
        yield Finding(
            write.location,
            f"restricted data from {', '.join(map(str, shown))}{more} {verb} {destination}",
            f"{', '.join(map(str, feeds))} to {destination}".lower(),
            "leave the data out of this write, or out of a table on the way",
            None if feeds[0].certain else "warning",
            related=tuple(dict.fromkeys((*(hop for feed in shown for hop in feed.hops), *via))),
            topic=str(destination),
        )
