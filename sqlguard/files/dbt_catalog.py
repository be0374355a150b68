"""Read the `catalog.json` that `dbt docs generate` writes."""

import json
import re
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from sqlguard.catalogue.listings import Listed, Listing, listing_of
from sqlguard.errors import UsageError
from sqlguard.files.server_csv import type_name
from sqlguard.model.ddl import ColumnDefinition
from sqlguard.model.findings import Location
from sqlguard.model.names import TableName


class _Column(Struct):
    name: str
    type: str | None = None
    index: float = 0


class _Metadata(Struct):
    name: str
    schema: str
    database: str | None = None
    type: str | None = None


class _Relation(Struct):
    metadata: _Metadata
    columns: dict[str, _Column]


class _Catalog(Struct):
    nodes: dict[str, _Relation]
    sources: dict[str, _Relation]


def read_catalog(path: str, text: str) -> Listing:
    """It has only the tables that its project names, so no schema is whole."""
    try:
        catalog = msgspec.json.decode(text, type=_Catalog)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"{path}: this is not the catalog.json that `dbt docs generate` writes: {error}") from None
    lines = dict(_lines_of_keys(text))
    tables = {}
    for key, each in (catalog.nodes | catalog.sources).items():
        about, line = each.metadata, lines.get(json.dumps(key), 1)
        name = TableName(about.name, about.schema, about.database or "")
        # BigQuery lists the fields of a struct as columns.
        own = (c for c in each.columns.values() if "." not in c.name or c.name.partition(".")[0] not in each.columns)
        columns = [ColumnDefinition(c.name, type_name(c.type or "")) for c in sorted(own, key=lambda c: c.index)]
        kind = "view" if "view" in (about.type or "").lower() else "table"
        tables[name] = Listed(name, kind, Location(path, line, 1, line, 2), columns, incomplete=not columns)
    return listing_of(path, list(tables.values()), has_keys=False, is_whole=False)


def _lines_of_keys(text: str) -> Iterator[tuple[str, int]]:
    line, counted = 1, 0
    for key in re.finditer(r'("(?:source|model|seed|snapshot)\.[^"\n]*")\s*:', text):
        line, counted = line + text.count("\n", counted, key.start()), key.start()
        yield key[1], line
