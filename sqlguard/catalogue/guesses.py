"""Say where a name was placed by a guess, and so may mean another table than the one that was found."""

import re

from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.catalogue.files import SqlFile
from sqlguard.catalogue.places import schema_key
from sqlguard.catalogue.tables import Table
from sqlguard.model.findings import Doubt
from sqlguard.model.names import TableName
from sqlguard.model.sources import is_in_tests

_DATED = re.compile(r"(?<!\d)(?:19|20)\d\d([_-]?)[01]\d\1[0-3]\d[^/]*$")


def guesses(catalogue: Catalogue, file: SqlFile, name: TableName, table: Table) -> list[Doubt]:
    """`name` is as it was written, and `table` is what was found for it."""
    if name.dbt:
        return []
    if name.unknown_name:
        return [Doubt("names", "a placeholder in its name may have another value each time", at_most="note")]
    if table.location.path == file.path:
        return []
    if is_in_tests(table.location.path) and not is_in_tests(file.path):
        return [Doubt("schema", f"only a test defines {name}, perhaps with just the columns it needs", at_most="note")]
    if file.is_step and catalogue.runs_after(table.location.path, file.path):
        return [Doubt("schema", f"the migrations show {name} only as a later one makes it", at_most="note")]
    is_bare = not (file.place(name).schema or _searches(name, table))
    if catalogue.dbt.is_model(table.location.path) and file.source != catalogue.files[table.location.path].source:
        what = f"{name} is taken to be the dbt model of that name"
        return [Doubt("names", what, at_most="note" if is_bare else "warning")]
    if is_bare and schema_key(table.name) and not _is_only_schema(catalogue, table):
        return [Doubt("names", f"{name} is taken to be {table.name}", "set `default-schema`")]
    if _DATED.search(file.path) and not file.has_authority:
        return [Doubt("schema", "the script has a date, and its tables may have changed since", at_most="note")]
    if is_bare and _is_anothers_work_table(catalogue, file, table):
        return [Doubt("names", f"{name} is taken to be the table that {table.location.path} works in", at_most="note")]
    if is_bare and not file.member and file.memo.ask(False, _mostly_names_others, catalogue, file):
        what = "no DDL shows most of the script's tables, so it may run in another database"
        return [Doubt("names", what, "set `database` for its file")]
    return []


def _mostly_names_others(catalogue: Catalogue, file: SqlFile) -> bool:
    """A table with no DDL is another database's, and no mere mistake, if several scripts read it."""
    index, summary = catalogue.index, catalogue.index.summary(file.path)
    names = {TableName(each.name.lower()) for each in (*summary.read, *summary.written) if not each.schema}
    undefined = [name for name in names if not (index.creators(name) or catalogue.listings.may_have(name.name))]
    return sum(len(index.readers(name)) > 1 for name in undefined) > max(len(names) - len(undefined), 1)


def _is_anothers_work_table(catalogue: Catalogue, file: SqlFile, table: Table) -> bool:
    """Scripts of unrelated folders give one bare name to different tables. A file of plain DDL speaks for all."""
    here, there = (path.rpartition("/")[0] + "/" for path in (file.path, table.location.path))
    if table.name.schema or "/" in (here, there) or here.startswith(there) or there.startswith(here):
        return False
    return table.location.path in catalogue.index.readers(table.name) and not catalogue.member(table.location.path)


def _searches(name: TableName, table: Table) -> bool:
    return table.name.schema.lower() in map(str.lower, name.search_path)


def _is_only_schema(catalogue: Catalogue, table: Table) -> bool:
    """Whether all the tables of its source are in one schema."""
    if table.is_listed:
        return catalogue.listings.has_one_schema
    source = catalogue.files[table.location.path].source if table.location.path in catalogue.files else ""
    return bool(source) and len(catalogue.memo.ask(set(), _schemas_in, catalogue, source)) == 1


def _schemas_in(catalogue: Catalogue, source: str) -> set[str]:
    paths = catalogue.index.answer(("sources", source))
    made = (catalogue.placement.place(name, path) for path in paths for name in catalogue.index.summary(path).created)
    return set(map(schema_key, made))
