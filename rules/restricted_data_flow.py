from collections.abc import Iterator

from sqlguard.api import Feed, Finding, Options, Script, rule

_NAMES_SHOWN = 3


class Flow(Options, frozen=True, rename={"sources": "from"}):
    sources: tuple[str, ...]
    to: tuple[str, ...]


@rule("restricted-data-flow")
def restricted_data_flow(script: Script, *, flows: tuple[Flow, ...] = ()) -> Iterator[Finding]:
    """A restricted column or table reaches a destination that is forbidden to it.

    Values are followed from the write back through expressions, `SELECT *`, CTEs, temp tables, views and
    the tables that other scripts fill, and the finding shows each hop. Creating a view counts as a write.
    A hash or a maximum of a value still carries it.

    A column that only filters, joins, orders, is counted, or chooses a branch of a CASE is left alone.
    Values are not followed through variables, procedure calls or T-SQL's OUTPUT clause.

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
        reached = write.reached
        forbidden = [(flow, each) for each in reached for flow in flows if any(map(each.table.matches, flow.to))]
        leaks: dict[str, Feed] = {}
        for feed in script.project.flows.into(write) if forbidden else ():
            for column in filter(None, (feed.matching(pattern) for flow, _ in forbidden for pattern in flow.sources)):
                leaks.setdefault(feed.table.key if column == "*" else f"{feed.table.key}.{column.lower()}", feed)
        if leaks:
            (destination, via), names = forbidden[0][1], sorted(leaks)
            more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
            hops = [hop for name in names[:_NAMES_SHOWN] for hop in leaks[name].hops]
            yield Finding(
                write.location,
                f"restricted data from {', '.join(names[:_NAMES_SHOWN])}{more} reaches {destination}",
                f"{', '.join(names)} to {destination.key}",
                "leave the data out of this write, or out of a table on the way",
                related=tuple(dict.fromkeys((*hops, *via))),
            )
