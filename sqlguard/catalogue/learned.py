"""What the project's scripts show of tables and columns by using them, with or without DDL."""

from collections import defaultdict
from typing import NamedTuple

from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.catalogue.files import SqlFile
from sqlguard.catalogue.migrations import migration
from sqlguard.catalogue.places import are_apart
from sqlguard.catalogue.tables import Table
from sqlguard.model.facts import ANY_COLUMN
from sqlguard.model.findings import Severity
from sqlguard.model.names import TableName
from sqlguard.model.slips import Likelihood, Speller, changed_word, likelihood

# DDL may be out of date when scripts use this many columns that it lacks, and surely is at the second figure.
_DRIFT, _WIDE_DRIFT = 3, 5


class UsedColumns(NamedTuple):
    """The scripts that use each column of a table, by its name in lower case."""

    paths: dict[str, list[str]]
    speller: Speller


def used_columns(catalogue: Catalogue, table: TableName) -> UsedColumns:
    return catalogue.memo.ask(UsedColumns({}, Speller(())), _used_columns, catalogue, table)


def _used_columns(catalogue: Catalogue, table: TableName) -> UsedColumns:
    paths, spellings = defaultdict(list), set()
    for path, name, columns in catalogue.index.used_columns(table):
        if not are_apart(name, table):
            spellings.update(listed := columns.split("\0"))
            for column in listed:
                paths[column.lower()].append(path)
    return UsedColumns(dict(paths), Speller(sorted(spellings, reverse=True)))


def copies_of_slip(catalogue: Catalogue, wrong: str, right: str, path: str, is_close: bool) -> int | None:
    """How many other scripts have a name that may be a slip. None if they show that it is a name of its own.

    Scripts are copied with their slips. So where the evidence `is_close`, others that each have the name once count for
    nothing against a spelling that is far more common.
    """
    index, typed = catalogue.index, wrong.lower()
    copies = set(index.spellers(typed)) - {path}
    if copies and (not is_close or likelihood(wrong, right) < Likelihood.LIKELY or index.is_settled(typed)):
        return None
    if copies and len(index.spellers(right.lower())) <= 2 * (len(copies) + 1):
        return None
    # `list_date` is no slip for `last_date` where other names have `list` in them.
    word = changed_word(wrong, right)
    return None if word and set(index.spellers(word)) - copies - {path} else len(copies)


def may_gain_column(catalogue: Catalogue, file: SqlFile, table: TableName, column: str) -> bool:
    """Whether DDL that was not read may add a column."""
    hints = (column, table.name.lower() + ANY_COLUMN)
    if table.temporary:
        return any(hint in file.facts.hints.made for hint in hints)
    return any(catalogue.index.hinters(hint) for hint in hints)


def weight_of_absence(catalogue: Catalogue, table: Table, column: str, in_statement: int) -> Severity:
    """What it shows that a table's DDL lacks a column, in a statement that looks for so many that it lacks.

    A loose copy of DDL falls behind the server. It then lacks more columns than mistakes would explain.
    """
    path = table.location.path
    if table.name.temporary or migration(path) or catalogue.dbt.is_model(path):
        return "error"
    if not catalogue.index.creators(table.name) or catalogue.files[path].facts.in_database_project:
        return "error"
    lacking = catalogue.memo.ask({}, _lacking, catalogue, table)
    is_spread = len({path for paths in lacking.values() for path in paths}) > 1
    count = len(lacking) if is_spread else min(len(lacking), in_statement)
    if count < _DRIFT:
        return "error"
    return "note" if column in lacking and (len(lacking[column]) > 1 or count >= _WIDE_DRIFT) else "warning"


def _lacking(catalogue: Catalogue, table: Table) -> dict[str, list[str]]:
    """The scripts that use each column that the DDL lacks, slips aside."""
    speller = Speller(table.known_columns().names)
    return {
        name: paths
        for name, paths in used_columns(catalogue, table.name).paths.items()
        if table.has_column(name) is False and not speller.slips_for(name, Likelihood.POSSIBLE)
    }
