import json
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import partial

from sqlguard.api import (
    Approval,
    Exempt,
    Finding,
    Operation,
    Options,
    PathPattern,
    Reached,
    Script,
    TablePattern,
    Write,
    placeholder_doubt,
    rule,
)


class Protected(Options, frozen=True):
    name: TablePattern
    allow: Exempt[tuple[Operation, ...]] = ()
    writers: Exempt[tuple[PathPattern, ...]] = ()
    callers: Exempt[tuple[PathPattern, ...] | None] = None
    grantees: Exempt[tuple[str, ...] | None] = None
    reason: str = ""

    def is_open_to(self, write: Write) -> bool:
        is_more_than_its_name = write.operation == "insert" and write.actions != ("insert",)
        is_open = (write.operation in self.allow and not is_more_than_its_name) or set(write.actions) <= set(self.allow)
        return is_open or write.operation == "create"

    def changed_by(self, script: Script, write: Write) -> Reached | None:
        """Return the protected table that a write changes in a way that is not open to anyone."""
        reached = () if self.is_open_to(write) else write.reached
        return next((each for each in reached if script.matches(each.table, self.name)), None)

    def may_hold(self, grantee: str) -> bool:
        if self.grantees is None:
            return grantee.lower() != "public"
        return any(fnmatchcase(grantee.lower(), each.lower()) for each in self.grantees)


@rule("protected-table-write", kind="policy")
def protected_table_write(script: Script, *, tables: tuple[TablePattern | Protected, ...] = ()) -> Iterator[Finding]:
    """A statement writes to a protected table.

    Every kind of write counts, also through an alias, a CTE, a view, a synonym or dynamic SQL. So does a
    bare name of unknown schema that matches a pattern's literal table name. A plain CREATE TABLE, and a
    temp table of the same name, are left alone. It is a warning where a placeholder stands for the schema.

    A GRANT of a write to PUBLIC is flagged too: on the table, on a view of it, or on its schema or database.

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
    - `callers`, in an entry: only these paths may set off a routine or trigger that writes the table, by any chain
      of calls and triggers. Without it, anyone may.
    - `grantees`, in an entry: only these roles may be granted a write. They ignore case, and may hold `*`.
    - `reason`, in an entry: why its exceptions were made, for `sqlguard exceptions`.
    """
    entries = [Protected(entry) if isinstance(entry, str) else entry for entry in tables]
    direct = list(_writes(script, entries))
    yield from direct
    # A write that is forbidden itself is not also blamed for its triggers.
    blamed = {(each.location, each.topic) for each in direct}
    yield from (each for each in _calls(script, entries) if (each.location, each.topic) not in blamed)
    yield from _grants(script, entries)


def _writes(script: Script, entries: list[Protected]) -> Iterator[Finding]:
    guarded = [entry for entry in entries if not script.is_in(entry.writers)]
    for write in script.writes if guarded else ():
        broken = ((reached, entry) for entry in guarded if (reached := entry.changed_by(script, write)))
        found = min(broken, key=lambda each: write.reached.index(each[0]), default=None)
        closed = [] if found else [entry for entry in guarded if not entry.is_open_to(write)]
        doubts = {doubt: entry for entry in closed if (doubt := placeholder_doubt(write.table, entry.name))}
        if found or doubts:
            (table, via), entry = found or (Reached(write.table), next(iter(doubts.values())))
            through = f" through {write.table}" if via else ""
            writers = f"move it to {', '.join(entry.writers)}" if entry.writers else "write to another table"
            yield Finding(
                write.location,
                f"{write.operation.replace('-', ' ').upper()} on protected table {table}{through}",
                f"{write.operation} {table.key}",
                f"{writers}, or add this file to the `writers` of '{entry.name}'",
                related=via,
                details=write.effects,
                doubts=tuple(doubts),
                topic=entry.name,
                approval=Approval.of_path("writers", script.path),
            )


def _calls(script: Script, entries: list[Protected]) -> Iterator[Finding]:
    for entry in (each for each in entries if each.callers is not None and not script.is_in(each.callers)):
        for invocation, write, hops in script.indirect_writes(partial(entry.changed_by, script)):
            table, via = entry.changed_by(script, write) or Reached(write.table)
            start = f"this write fires trigger {invocation.name}" if invocation.write else f"call of {invocation.name}"
            yield Finding(
                invocation.location,
                f"{start}, which writes to protected table {table}",
                f"call {invocation.name.key} writes {table.key}",
                f"move it to one of the `callers` of '{entry.name}', or add this file to them",
                related=(*hops, *via),
                topic=entry.name,
                approval=Approval.of_path("callers", script.path),
            )


def _grants(script: Script, entries: list[Protected]) -> Iterator[Finding]:
    for grant in script.grants if entries else ():
        for entry in (each for each in entries if grant.action == "grant" and not each.may_hold(grant.grantee)):
            writes = tuple(each for each in grant.writes if each not in entry.allow)
            if writes and (found := grant.table_matching(entry.name)):
                through = f" through {grant.name}" if found.via or grant.name.name == "*" else ""
                yield Finding(
                    grant.location,
                    f"{grant.grantee} is granted {', '.join(writes).upper()} on protected table {found.table}{through}",
                    f"grant {found.table.key} to {grant.grantee.lower()}",
                    f"grant it to a role that the `grantees` of '{entry.name}' lists",
                    None if grant.certain else "warning",
                    related=found.via,
                    details=writes,
                    topic=entry.name,
                    approval=Approval("grantees", json.dumps(grant.grantee, ensure_ascii=False)),
                )
                break
