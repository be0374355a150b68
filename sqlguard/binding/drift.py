"""Tell a wrong column from a loose copy of DDL that has fallen behind the server."""

from collections import defaultdict

from sqlguard.binding.binder import Binder, binder_of
from sqlguard.binding.uses import uses_by_table
from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.catalogue.migrations import migration
from sqlguard.catalogue.tables import Table
from sqlguard.model.findings import Severity
from sqlguard.model.slips import likelihood

# DDL may be out of date when scripts use this many columns that it lacks, and surely is at the second figure.
_DRIFT, _WIDE_DRIFT = 3, 5
_SCRIPTS_SAMPLED = 20


def weight_of_absence(binder: Binder, table: Table, column: str, statement: int) -> Severity:
    """What it shows that a table lacks a column. Stale DDL lacks more columns than mistakes would explain."""
    catalogue, path = binder.catalogue, table.location.path
    step = migration(path)
    if path == binder.path or table.name.temporary or table.is_listed or (step and step.is_versioned):
        return "error"
    if catalogue.dbt.is_model(path):
        # A script outside dbt that names no schema may well mean another table.
        is_by_name_alone = not any(
            each.dbt or each.schema
            for each in catalogue.index.summary(binder.path).read
            if table.name.may_be(binder.file.place(each))
        )
        return "note" if is_by_name_alone and not catalogue.dbt.is_model(binder.path) else "error"
    if not catalogue.index.creators(table.name) or catalogue.files[path].facts.in_database_project:
        return "error"
    own = binder.memo.ask({}, _lacking_in, binder, table)
    others = lacking_columns(catalogue, table)
    scripts = {name: {binder.path} for name in own}
    for name, paths in others.items():
        scripts[name] = scripts.get(name, set()) | paths
    is_spread = any(paths != {binder.path} for paths in scripts.values())
    count = len(scripts) if is_spread else sum(statement in statements for statements in own.values())
    if column in own and _is_anothers_work_table(binder, table):
        return "warning" if len(own) == 1 else "note"
    if count < _DRIFT:
        return "error"
    return "note" if column in scripts and (len(scripts[column]) > 1 or count >= _WIDE_DRIFT) else "warning"


def _is_anothers_work_table(binder: Binder, table: Table) -> bool:
    """Scripts of unrelated folders give one bare name to different tables. A file of plain DDL speaks for all."""
    here, there = (path.rpartition("/")[0] + "/" for path in (binder.path, table.location.path))
    if table.name.schema or "/" in (here, there) or here.startswith(there) or there.startswith(here):
        return False
    return table.location.path in binder.catalogue.index.readers(table.name)


def lacking_columns(catalogue: Catalogue, table: Table) -> dict[str, set[str]]:
    """Some of the scripts that use each column that a table lacks."""
    return catalogue.memo.ask({}, _lacking, catalogue, table)


def _lacking(catalogue: Catalogue, table: Table) -> dict[str, set[str]]:
    found = defaultdict(set)
    for path in sorted({*catalogue.index.readers(table.name), *catalogue.index.writers(table.name)})[:_SCRIPTS_SAMPLED]:
        for name in _lacking_in(binder_of(catalogue.files[path], catalogue), table):
            found[name].add(path)
    return dict(found)


def _lacking_in(binder: Binder, table: Table) -> dict[str, set[int]]:
    """The statements that use each column that a table lacks, slips aside."""
    known = table.known_columns()
    return {
        name: {use.statement for use in uses}
        for name, uses in uses_by_table(binder, table.name).items()
        if known.has(name) is False and not any(likelihood(uses[0].column, each) for each in known.names)
    }
