"""Match a table against a policy's pattern, which gives its name or the folder of the script that makes it."""

import re

from msgspec.structs import replace

from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.catalogue.places import in_two_databases
from sqlguard.model.findings import Doubt
from sqlguard.model.globs import path_matches
from sqlguard.model.names import TableName, parse_name

_KNOWN_START = re.compile(r"\w*")


def is_selected(catalogue: Catalogue, table: TableName, pattern: str) -> bool:
    """A pattern with a `/` also selects the models, tables and views that the scripts at that path create."""
    if table.matches(pattern):
        return True
    return (
        "/" in pattern
        and not table.temporary
        and any(
            made.known_schema == table.known_schema
            and not in_two_databases(made, table)
            and path_matches(path, [pattern])
            for made, path in catalogue.index.creators(table)
        )
    )


def placeholder_doubt(table: TableName, pattern: str) -> Doubt | None:
    """Return why a table that a pattern does not match may be its table: a placeholder stands in its name."""
    if table.temporary or table.dbt or not (table.unknown_name or table.unknown_schema or table.unknown_database):
        return None
    wanted, unplaced = parse_name(pattern.lower()), table
    # A star stands for all the tables of a schema that is dropped.
    if table.unknown_name and table.name != "*" and _may_become(table.name, wanted.name):
        unplaced = replace(unplaced, name=wanted.name, unknown_name=False)
    if table.unknown_database and _may_become(table.database, wanted.database):
        unplaced = replace(unplaced, database="", unknown_database=False)
    if table.unknown_schema and _may_become(table.schema, wanted.schema):
        unplaced = replace(unplaced, schema="", unknown_schema=False)
    if not unplaced.matches(pattern):
        return None
    is_anything = table.unknown_name and not (table.known_schema or table.name[:1].isalnum())
    what = f"a placeholder decides whether {table} is {pattern}"
    return Doubt("names", what, "give its value in `variables`", "note" if is_anything else "warning")


def _may_become(part: str, glob: str) -> bool:
    """Whether the text before a placeholder agrees with that before a wildcard."""
    starts = [found[0] if (found := _KNOWN_START.match(text.lower())) else "" for text in (part, glob)]
    return starts[1].startswith(starts[0]) or (starts[1] != glob and starts[0].startswith(starts[1]))
