from collections.abc import Callable, Iterable, Iterator
from functools import partial

from msgspec.structs import replace

from sqlguard.api import (
    ColumnPattern,
    Exempt,
    Feed,
    Finding,
    Location,
    Options,
    Outlet,
    Related,
    Script,
    TableName,
    TablePattern,
    first_few,
    rule,
)

_FEEDS_SHOWN = 3


class Flow(Options, frozen=True, rename={"sources": "from"}):
    sources: tuple[ColumnPattern, ...]
    to: tuple[TablePattern, ...]
    through: Exempt[tuple[str, ...]] = ()
    reason: str = ""

    def forbids(self, script: Script, name: TableName | None) -> bool:
        """A file has no name, and only `*` matches it. A stage's pattern may start with its `@`."""
        patterns = [each.removeprefix("@") for each in self.to]
        return any(script.matches(name, each) for each in patterns) if name else "*" in patterns


@rule("restricted-data-flow", kind="policy")
def restricted_data_flow(script: Script, *, flows: tuple[Flow, ...] = ()) -> Iterator[Finding]:
    """A restricted column or table reaches a destination that is forbidden to it.

    Values are followed from the write back through expressions, `SELECT *`, whole rows, CTEs, temp tables,
    views, variables, cursors, routines and the tables that other scripts fill, and the finding shows each
    hop. Creating a view counts as a write. A hash or a maximum of a value still carries it, unless `through`
    approves the function.

    What a procedure or function returns reaches that routine, so a result set in a forbidden schema counts. So
    does an unload to a stage that `to` matches. An unload to a file or to any other stage could go anywhere, and is
    a warning; `to = ["*"]` makes it an error.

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
      for `table.column`, such as `hr.*` or `*.ssn`. `to` holds patterns for tables, routines and stages.
      Either may name a folder of dbt models, such as `models/exports/`.
    - `through`, in an entry: the functions that disguise a value well enough, such as `sec.pseudonym` or `sha2`.
    - `reason`, in an entry: why they were approved, for `sqlguard exceptions`.
    """
    if not flows:
        return
    walk = script.project.flows
    for write in script.writes:
        forbidden = [(flow, each) for each in write.reached for flow in flows if flow.forbids(script, each.table)]
        if forbidden and (feeds := _feeds((flow for flow, _ in forbidden), partial(walk.into, write))):
            destination, via = forbidden[0][1]
            yield _finding(feeds, write.location, str(destination), "this write", via)
    for outlet in script.outlets:
        search = partial(walk.along, outlet.binder, outlet.edges)
        here = "this unload" if outlet.kind == "unload" else "this result"
        if feeds := _feeds((flow for flow in flows if flow.forbids(script, outlet.name)), search):
            yield _finding(feeds, outlet.location, _described(outlet), here)
        elif outlet.kind == "unload" and (feeds := _feeds(flows, search)):
            yield replace(_finding(feeds, outlet.location, _described(outlet), here), severity="warning")


def _described(outlet: Outlet) -> str:
    if outlet.kind == "result":
        return f"the result of {outlet.name}"
    return f"stage {outlet.name}" if outlet.name else "a file"


def _feeds(flows: Iterable[Flow], search: Callable[[tuple[str, ...], tuple[str, ...]], list[Feed]]) -> list[Feed]:
    """Those that are proven or, with none, those that are possible."""
    sources: dict[tuple[str, ...], tuple[str, ...]] = {}
    for flow in flows:
        sources[flow.through] = sources.get(flow.through, ()) + flow.sources
    found = [feed for through, patterns in sources.items() for feed in search(patterns, through)]
    kept = {(feed.table.key, feed.column.lower()): feed for feed in [each for each in found if each.certain] or found}
    return [kept[key] for key in sorted(kept)]


def _finding(feeds: list[Feed], at: Location, destination: str, here: str, via: tuple[Related, ...] = ()) -> Finding:
    verb, names = "reaches" if feeds[0].certain else "may reach", list(map(str, feeds))
    return Finding(
        feeds[0].location or at,
        f"restricted data from {first_few(names, _FEEDS_SHOWN)} {verb} {destination}",
        f"{', '.join(names)} to {destination}".lower(),
        f"leave the data out of {here} or of a table on the way, or disguise it with a function that `through` lists",
        None if feeds[0].certain else "warning",
        related=tuple(dict.fromkeys((*(hop for feed in feeds[:_FEEDS_SHOWN] for hop in feed.hops), *via))),
        topic=destination,
        statement_line=at.line,
    )
