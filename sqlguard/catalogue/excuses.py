"""What may explain a name that no DDL shows."""

from collections.abc import Iterator

from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.catalogue.files import SqlFile
from sqlguard.catalogue.places import may_be_provided
from sqlguard.model.findings import Doubt
from sqlguard.model.names import TableName


def excuses(catalogue: Catalogue, file: SqlFile, name: str, tables: tuple[TableName, ...] = ()) -> Iterator[Doubt]:
    """For the name of a table or routine, or with `tables` for that of a column of theirs."""
    key, owners = name.lower(), {table.name.lower() for table in tables}
    if key in file.facts.hints.tested:
        yield Doubt("runs", f"the script tests whether {name} exists", at_most="note")
    for table in tables:
        if path := next(_may_widen(catalogue, file, table), None):
            yield Doubt("schema", f"{path} may add columns to {table} as it runs", at_most="note")
    for path in catalogue.index.answer(("in calls", key)):
        for routine, given in catalogue.files[path].facts.hints.given:
            if key in given and (not owners or owners.intersection(given)) and _may_run_ddl(catalogue, routine):
                yield Doubt("schema", f"{path} gives its name to {routine}, which may make it", at_most="note")
                return


def _may_widen(catalogue: Catalogue, file: SqlFile, table: TableName) -> Iterator[str]:
    """Yield the routines that alter their caller's temp table, or the scripts whose loads let a schema evolve."""
    if not table.temporary:
        return (path for path in catalogue.index.writers(table) if catalogue.files[path].facts.hints.evolves_schemas)
    called = {path for call in file.facts.calls for path in catalogue.index.definers(call.name)} - {file.path}
    steps = (catalogue.files[path].ddl(table) for path in sorted(called))
    return (own[0].file.path for own in steps if own and own[0].definition.kind == "alter")


def _may_run_ddl(catalogue: Catalogue, routine: TableName) -> bool:
    """Whether a routine's body is not known, or has DDL that takes its names as it runs."""
    summaries = [catalogue.index.summary(path) for path in catalogue.index.definers(routine)]
    if not summaries:
        return not may_be_provided(routine)
    return any(each.runs_unknown_sql or any(t.unknown_name for t in each.created) for each in summaries)
