"""One name for each table in every answer, however scripts case it and whether or not they give its database."""

import re
from collections import defaultdict
from functools import cache

from msgspec.structs import replace

from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.catalogue.places import DEFAULT_SCHEMAS
from sqlguard.model.names import TableName

# As `{{ relation }}`, `$(Table)` or `&name` is, and `sales_{{ year }}` is not.
_PLACEHOLDER = re.compile(r"\W.*[})>]\w?|\W+\w*")
# A schema and a table, in lower case.
_Key = tuple[str, str]


def identity(catalogue: Catalogue, name: TableName) -> TableName:
    identities: _Identities = catalogue.memo.ask(None, _Identities, catalogue)
    return name if name.temporary else identities.of(name)


def spelled(catalogue: Catalogue, name: TableName, path: str = "") -> str:
    """Return a table's name in answers. With the `path` that it stands in, a placeholder is that script's own."""
    return str(identity(catalogue, name)) + f" in {path}" * bool(path and is_placeholder(name))


def is_placeholder(name: TableName) -> bool:
    """Whether it may be any table, and another one in each script."""
    return name.unknown_name and bool(_PLACEHOLDER.fullmatch(name.name))


def _key(name: TableName) -> _Key:
    return name.schema.lower(), name.name.lower()


class _Identities:
    def __init__(self, catalogue: Catalogue) -> None:
        created: set[TableName] = set()
        used: set[TableName] = set()
        # Tables that a script copies to or from their namesakes in another database.
        self._copied: set[_Key] = set()
        place = catalogue.placement.place
        for path, summary in catalogue.index.summaries.items():
            created.update(place(name, path) for name in summary.created)
            used.update(
                name if name.schema and not name.dbt else place(name, path)
                for name in (*summary.read, *summary.written)
            )
            if summary.written and any(name.database for name in (*summary.read, *summary.written)):
                written = {_key(name): bool(name.database) for name in summary.written if name not in summary.read}
                self._copied.update(
                    _key(each) for each in summary.read if written.get(_key(each)) is (not each.database)
                )
        # The spelling of each whole name, schema and database. That of DDL comes first.
        self._spellings: dict[tuple[str, ...], str] = {}
        self._schemas: dict[str, set[str]] = defaultdict(set)
        databases: dict[_Key, set[str]] = defaultdict(set)
        made_in: dict[_Key, set[str]] = defaultdict(set)
        for name in [*sorted(created, key=str), *sorted(used - created, key=str)]:
            (schema, table), database = _key(name), name.database.lower()
            self._spellings.setdefault((database,), name.database)
            self._spellings.setdefault(("", schema), name.schema)
            self._spellings.setdefault(("", schema, table), name.name)
            self._schemas[table].add(schema)
            databases[schema, table].add(database)
            if name in created:
                made_in[schema, table].add(database)
        self._databases, self._homes = self._placed(databases, made_in)
        self.of = cache(self._identity)

    def _placed(
        self, databases: dict[_Key, set[str]], made_in: dict[_Key, set[str]]
    ) -> tuple[dict[_Key, str], dict[str, str]]:
        """The database of each table that is named with and without one, and of each schema that shows only one."""
        placed: dict[_Key, str] = {}
        homes: dict[str, set[str]] = defaultdict(set)
        for key, given in databases.items():
            if "" in given and len(given) > 1:
                likely = (made_in[key] - {""}) or (given - {""})
                placed[key] = likely.pop() if len(likely) == 1 and key not in self._copied else ""
                homes[key[0]].add(placed[key])
            elif key[0] not in DEFAULT_SCHEMAS:
                # Every database has a `dbo`, so that takes a table which is named both ways.
                homes[key[0]] |= given - {""}
        return placed, {schema: min(found) for schema, found in homes.items() if schema and len(found) == 1}

    def _identity(self, name: TableName) -> TableName:
        (schema, table), database = _key(name), name.database.lower()
        if not schema and not name.unknown_name:
            defaults = self._schemas.get(table, set()).intersection(DEFAULT_SCHEMAS[1:])
            schema = min(defaults) if len(defaults) == 1 else ""
        database = database or self._databases.get((schema, table), self._homes.get(schema, ""))
        spelling = self._spellings.get
        return replace(
            name,
            name=spelling(("", schema, table), name.name),
            schema=spelling(("", schema), name.schema),
            database=spelling((database,), name.database),
        )
