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
from sqlguard.model.slips import Likelihood, Speller, words_in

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


def is_used_elsewhere(catalogue: Catalogue, word: str, path: str) -> bool:
    """Whether another script has this name, or a name with this word in it."""
    return any(other != path for other in catalogue.index.spellers(word))


def has_new_word(catalogue: Catalogue, wrong: str, right: str, path: str, own_words: set[str]) -> bool:
    """`list_date` is no slip for `last_date` where other names have `list` in them."""
    typed, meant = words_in(wrong), words_in(right)
    changed = [word for word in typed if word not in meant]
    if len(typed) != len(meant) or len(changed) != 1 or len(changed[0]) < 3:
        return True
    return changed[0] not in own_words and not is_used_elsewhere(catalogue, changed[0], path)


def may_gain_column(catalogue: Catalogue, file: SqlFile, table: TableName, column: str) -> bool:
    """Whether DDL that was not read may add a column."""
    hints = (column, table.name.lower() + ANY_COLUMN)
    if table.temporary:
        return any(hint in file.facts.hints.made for hint in hints)
    return any(catalogue.index.hinters(hint) for hint in hints)


def weight_of_absence(catalogue: Catalogue, table: Table, column: str) -> Severity:
    """What it shows that a table's DDL lacks a column. A loose copy of DDL falls behind the server."""
    path = table.location.path
    if table.name.temporary or migration(path) or catalogue.dbt.is_model(path):
        return "error"
    if table.kind != "table" or catalogue.files[path].facts.in_database_project:
        return "error"
    lacking = catalogue.memo.ask({}, _lacking, catalogue, table)
    if len(lacking) < _DRIFT or len({path for paths in lacking.values() for path in paths}) == 1:
        return "error"
    is_drift = column in lacking and (len(lacking[column]) > 1 or len(lacking) >= _WIDE_DRIFT)
    return "note" if is_drift else "warning"


def _lacking(catalogue: Catalogue, table: Table) -> dict[str, list[str]]:
    """The scripts that use each column that the DDL lacks, slips aside."""
    speller = Speller(table.known_columns().names)
    return {
        name: paths
        for name, paths in used_columns(catalogue, table.name).paths.items()
        if table.has_column(name) is False and not speller.slips_for(name, Likelihood.POSSIBLE)
    }
