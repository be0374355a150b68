"""The tables that the config's `catalogue` lists. They are known, though no script of the project makes them."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

from msgspec import Raw, Struct, msgpack
from msgspec.structs import replace

from sqlguard.catalogue.places import DEFAULT_SCHEMAS, same_table
from sqlguard.catalogue.tables import ForeignKey, Table, UniqueKey
from sqlguard.model.ddl import ColumnDefinition, Constraint
from sqlguard.model.findings import Location
from sqlguard.model.names import TableName
from sqlguard.model.summary import packed, unpacked


class Listed(Struct, array_like=True, omit_defaults=True, gc=False):
    """A table, view or synonym."""

    name: TableName
    kind: str
    location: Location
    columns: list[ColumnDefinition] = []
    unique_keys: list[UniqueKey] = []
    foreign_keys: list[ForeignKey] = []
    incomplete: bool = False
    synonym_for: TableName | None = None


class Listing(Struct):
    """What one entry of `catalogue` holds. Tables stay encoded until they are asked for, since a hook needs few."""

    path: str
    # Changes when anything else here does.
    state: str = ""
    # By the last part of a name, in lower case: the `Listed` tables, and the names of those with a key to them.
    tables: dict[str, Raw] = {}
    referrers: dict[str, Raw] = {}
    # The packed names in each schema that it has all of, by the database and the schema in lower case.
    schemas: dict[str, dict[str, str]] = {}
    # In lower case, if all the tables are in one. Their names then leave it out.
    database: str = ""
    # It shows keys, and which columns the server fills.
    has_keys: bool = True
    # In lower case: its routines, and what DDL in it that was not read may make.
    hinted: frozenset[str] = frozenset()

    def named(self, name: TableName) -> list[Listed]:
        """Those whose names have the same last part."""
        found = self.tables.get(name.name.lower())
        is_elsewhere = self.database and name.known_database not in ("", self.database)
        return [] if found is None or is_elsewhere else _decoder(list[Listed]).decode(found)

    def names_in(self, name: TableName) -> list[str] | None:
        """Every table of the schema that a name is looked for in. None unless this has all of that."""
        found = []
        for database, schemas in self.schemas.items():
            if not name.known_database or name.known_database == database:
                is_default = name.known_schema in DEFAULT_SCHEMAS
                is_only = not name.schema and len(schemas) == 1
                wanted = schemas if is_only else DEFAULT_SCHEMAS if is_default else [name.known_schema]
                found += [schemas[each] for each in wanted if each in schemas]
        return unpacked("\0".join(found)) if found else None


def listing_of(
    path: str, tables: Sequence[Listed], *, has_keys: bool = True, is_whole: bool = True, hinted: Iterable[str] = ()
) -> Listing:
    """With `is_whole`, a schema has no tables but these."""
    databases = {each.name.known_database for each in tables}
    database = min(databases) if len(databases) == 1 else ""

    def local(name: TableName) -> TableName:
        return replace(name, database="") if database and name.known_database == database else name

    named: dict[str, list[Listed]] = defaultdict(list)
    referrers: dict[str, list[TableName]] = defaultdict(list)
    schemas: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for table in tables:
        if is_whole and not table.name.unknown_schema:
            schemas[table.name.known_database][table.name.known_schema].append(table.name.name)
        name = local(table.name)
        keys = [replace(key, table=name, ref_table=local(key.ref_table)) for key in table.foreign_keys]
        named[name.name.lower()].append(replace(table, name=name, foreign_keys=keys))
        for key in keys:
            referrers[key.ref_table.name.lower()].append(name)
    listing = Listing(
        path,
        tables={key: Raw(msgpack.encode(each)) for key, each in named.items()},
        referrers={key: Raw(msgpack.encode(each)) for key, each in referrers.items()},
        schemas={key: {schema: packed(names) for schema, names in each.items()} for key, each in schemas.items()},
        database=database,
        has_keys=has_keys,
        hinted=frozenset(hinted),
    )
    listing.state = hashlib.sha256(msgpack.encode(listing, order="deterministic")).hexdigest()
    return listing


class Listings:
    """Those that come first in the config outrank the others."""

    def __init__(self, listings: Iterable[Listing]) -> None:
        self.all = tuple(listings)

    @property
    def has_one_schema(self) -> bool:
        return len({schema for listing in self.all for each in listing.schemas.values() for schema in each}) == 1

    def names(self) -> Iterator[TableName]:
        for listing in self.all:
            yield from (each.name for key in listing.tables for each in listing.named(TableName(key)))

    def places(self, name: TableName) -> list[TableName]:
        """The listed tables that a name may be."""
        return [each.name for listing in self.all for each in listing.named(name) if name.may_be(each.name)]

    def location(self, path: str, name: str) -> Location | None:
        """Where the entry at `path` has a table of this name."""
        found = (each for listing in self.all if listing.path == path for each in listing.named(TableName(name)))
        return next((each.location for each in found), None)

    def may_have(self, name: str) -> bool:
        """For a name in lower case, of anything but a listed table."""
        return any(name in listing.hinted for listing in self.all)

    def referrers(self, name: TableName) -> list[TableName]:
        found = (each.referrers[key] for each in self.all if (key := name.name.lower()) in each.referrers)
        return [child for encoded in found for child in _decoder(list[TableName]).decode(encoded)]

    def table(self, name: TableName) -> Table | None:
        """None also if the name may mean several."""
        found = [(listing, each) for listing in self.all for each in listing.named(name) if same_table(name, each.name)]
        if not found:
            return None
        listing, listed = found[0]
        place = listing.database or listed.name.known_database, listed.name.known_schema
        for other, each in found[1:]:
            database, schema = other.database or each.name.known_database, each.name.known_schema
            if other is listing or len({database, place[0]} - {""}) > 1 or len({schema, place[1]} - {""}) > 1:
                return None
        columns = {column.name.lower(): column for column in listed.columns}
        may_be_elsewhere = bool(name.database and not (name.known_database and place[0]))
        return Table(
            listed.name,
            listed.kind,
            listed.location,
            columns,
            (*map(_constraint, listed.unique_keys), *map(_constraint, listed.foreign_keys)),
            # Two columns may differ only in letter case.
            incomplete=listed.incomplete or may_be_elsewhere or len(columns) < len(listed.columns),
            synonym_for=listed.synonym_for,
            is_listed=True,
            hides_keys=not listing.has_keys,
        )


def _constraint(key: UniqueKey | ForeignKey) -> Constraint:
    if isinstance(key, UniqueKey):
        return Constraint("primary" if key.primary else "unique", key.columns, 0, key.name, location=key.location)
    link = key.ref_table, key.ref_columns, key.on_delete, key.follows_updates
    return Constraint("foreign", key.columns, 0, key.name, *link, location=key.location)


@cache
def _decoder(kind: Any) -> msgpack.Decoder[Any]:
    return msgpack.Decoder(kind)
