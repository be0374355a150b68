"""Find what the project's DDL says of a table or routine, as one script at one point would see it."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from sqlguard.catalogue.columns import Columns
from sqlguard.catalogue.concordance import Concordance
from sqlguard.catalogue.creation import created
from sqlguard.catalogue.dbt import Dbt
from sqlguard.catalogue.files import Ddl, Files, SqlFile
from sqlguard.catalogue.history import NOTHING, History, merged, snapshot_among
from sqlguard.catalogue.index import Index
from sqlguard.catalogue.listings import Listing, Listings
from sqlguard.catalogue.memo import Memo, Tracker
from sqlguard.catalogue.migrations import Migration, migration
from sqlguard.catalogue.placement import Placement
from sqlguard.catalogue.places import DEFAULT_SCHEMAS, in_two_databases, is_same, same_table
from sqlguard.catalogue.tables import ForeignKey, Table, UniqueKey
from sqlguard.config.settings import Config
from sqlguard.model.dbt import DbtFolder
from sqlguard.model.ddl import ColumnDefinition
from sqlguard.model.facts import FileFacts
from sqlguard.model.findings import Location
from sqlguard.model.names import TableName
from sqlguard.model.placeholders import have_same_placeholders
from sqlguard.model.routines import Routine
from sqlguard.model.search_paths import DEFAULT, PUBLIC_SYNONYMS
from sqlguard.model.summary import Summary

_CREATES = ("table", "view", "synonym", "rename")
_SYNONYM_CHAIN = 8


class Defined(NamedTuple):
    """A routine, by its file and its index there."""

    file: SqlFile
    number: int

    @property
    def routine(self) -> Routine:
        return self.file.facts.routines[self.number]

    @property
    def location(self) -> Location:
        return self.file.locate(self.routine.start, self.routine.end)


class Catalogue:
    """`describe` gives a query's columns, which are those of the view or table that it makes."""

    def __init__(
        self,
        config: Config | None,
        summaries: Mapping[str, Summary],
        load_facts: Callable[[str], FileFacts],
        dbt_folders: Iterable[DbtFolder],
        describe: Callable[[Catalogue, SqlFile, int], Columns],
        listings: Iterable[Listing] = (),
        concordance: Concordance | None = None,
    ) -> None:
        self.tracker = Tracker()
        # The answers that belong to no one file, of every layer.
        self.memo = Memo(self.tracker)
        self.dbt = Dbt(summaries, dbt_folders)
        self.listings = Listings(listings)
        self.placement = Placement(config, self.dbt)
        self.index = Index(summaries, self.placement, self.tracker, concordance)
        self.files = Files(load_facts, self.placement, self.tracker)
        self.config, self.describe = config, partial(describe, self)
        # The names looked up so far whose definitions disagree.
        self.conflicts: set[TableName] = set()

    def names(self) -> list[TableName]:
        """Each distinct name that DDL creates, or that the config's `catalogue` lists."""
        found = {name.key: name for name in self.listed_names()}
        found |= {name.key: name for entries in self.index.whole("creators").values() for name, _ in entries}
        return [found[key] for key in sorted(found)]

    def listed_names(self) -> list[TableName]:
        return [name for name in self.listings.names() if not self._is_the_projects(name)]

    @property
    def has_types(self) -> bool:
        """Whether any stored table's column has a type."""
        return bool(self.listings.all) or self.index.has_types

    def schemas_of(self, name: TableName) -> dict[str, str]:
        """The schemas that hold a table of this name, by their lower case."""
        return self.memo.ask({}, self._schemas_of, name)

    def _schemas_of(self, name: TableName) -> dict[str, str]:
        made = [found for found, _ in self.index.creators(name) if name.may_be(found)] or self.listings.places(name)
        # A placeholder's schema counts only where no other has the name.
        return {found.known_schema: found.schema for found in sorted(made, key=lambda found: not found.unknown_schema)}

    def place(self, name: TableName) -> TableName:
        """A bare name is in the first schema of its search path that has it, or in the only one that does."""
        if name.temporary or name.unknown_name or (name.schema and not name.search_path) or not self.config:
            return name
        path, name = name.search_path, replace(name, search_path=())
        schemas = self.schemas_of(replace(name, schema=""))
        for entry in path:
            schema = entry or name.schema
            if schema.lower() in schemas:
                return replace(name, schema=schema)
            # DDL that names no schema may have been run with this same path, or with the default one.
            if "" in schemas and entry.lower() in DEFAULT_SCHEMAS:
                return replace(name, schema=schema) if entry == path[0] or not entry else name
            if entry != PUBLIC_SYNONYMS and DEFAULT in path and entry and self._is_named_in(name, entry):
                return replace(name, schema=entry)
        if path and DEFAULT not in path:
            likely = [entry for entry in path if entry.lower() not in ("public", PUBLIC_SYNONYMS)]
            return replace(name, schema=likely[0]) if len(likely) == 1 else name
        holders = [schema for schema in schemas.values() if schema != PUBLIC_SYNONYMS]
        return replace(name, schema=holders[0]) if len(holders) == 1 and not name.schema else name

    def _is_named_in(self, name: TableName, schema: str) -> bool:
        """With no DDL, a script or the config that names a table with its schema shows that it is there."""
        assert self.config
        wanted = replace(name, schema=schema)
        is_protected = any(each.schema and wanted.may_be(each) for each in self.config.protected_names)
        return is_protected or schema.lower() in self.index.answer(("qualifiers", name.name.lower()))

    def place_in(self, name: TableName, file: SqlFile) -> TableName:
        """Where a name that a file uses is."""
        if name.dbt:
            return file.place(name)
        if not (name.schema or name.search_path or name.database) and file.has_public_synonyms and self.config:
            name = replace(name, search_path=(DEFAULT, PUBLIC_SYNONYMS))
        placed = self.place(file.place(name))
        return replace(placed, search_path=()) if placed.search_path and self.config else placed

    def tables_in(self, place: TableName, is_default: bool) -> list[TableName]:
        """The tables that a script or the config names in the schema or database of `place`.

        With `is_default`, that schema is the one where bare names are.
        """
        keys = [place.known_schema, *[""] * is_default] if place.known_schema else [f"{place.known_database}."]
        named = [name for key in keys for name in self.index.answer(("places", key))]
        for name in self.config.protected_names if self.config else ():
            if (name.known_schema if place.known_schema else f"{name.known_database}.") in keys:
                named.append(name)
        return [name for name in dict.fromkeys(named) if not in_two_databases(name, place)]

    def table(self, name: TableName) -> Table | None:
        """Today's table. None if nothing defines it, or definitions conflict."""
        return self.memo.ask(None, self._today, name)

    def seen_from(self, name: TableName, file: SqlFile, statement: int) -> Table | None:
        """A script's own definition comes first, and a migration sees only those before it."""
        return file.memo.ask(None, self._seen_after, name, file, file.ddl_before(name, statement))

    def real_name(self, name: TableName, file: SqlFile, statement: int) -> TableName:
        """What a placed name stands for, through any synonyms."""
        for _ in range(_SYNONYM_CHAIN):
            table = self.seen_from(name, file, statement)
            if not table or not table.synonym_for:
                break
            name = table.synonym_for
        return name

    def as_migrated(self, name: TableName, path: str) -> Table | None:
        """A table as the series that a migration is in leaves it, whatever other scripts define by that name."""
        step = migration(path)
        series = self.memo.ask(None, self._series, name, step.folder) if step else None
        return series.last.standing if series else None

    def renamed_to(self, name: TableName) -> TableName:
        """What a table that no longer has this name is called now."""
        for ddl in self.ddl(name) if self.table(name) is None else ():
            if ddl.definition.kind == "rename" and not is_same(name, ddl.name):
                return ddl.name
        return name

    def paths(self, name: TableName) -> list[str]:
        """The files whose DDL may be about a table."""
        return self.memo.ask([], self._paths, name)

    def ddl(self, name: TableName) -> list[Ddl]:
        """All the DDL about a table, by path."""
        return self.memo.ask([], self._ddl, name)

    def routines(self, name: TableName) -> list[Defined]:
        """The procedures and functions that a call of this name may mean."""
        return self.memo.ask([], self._routines, name)

    def _routines(self, name: TableName) -> list[Defined]:
        files = [self.files[path] for path in self.index.definers(name)]
        return [
            Defined(file, number)
            for file in files
            for number in file.routine_numbers.get(name.name.lower(), ())
            if is_same(name, file.facts.routines[number].name)
        ]

    def _paths(self, name: TableName) -> list[str]:
        return sorted({*(path for _, path in self._creators(name)), *self.index.changers(name)})

    def _ddl(self, name: TableName) -> list[Ddl]:
        return [each for path in self.paths(name) for each in self.files[path].ddl(name)]

    def _creators(self, name: TableName) -> list[tuple[TableName, str]]:
        entries = [entry for entry in self.index.creators(name) if same_table(name, entry[0])]
        if not name.schema:
            # Beside DDL that names no schema, a migration that names one means another table.
            if any(not found.schema for found, _ in entries):
                entries = [e for e in entries if not migration(e[1]) or e[0].known_schema in ("", *DEFAULT_SCHEMAS)]
            return [entry for entry in entries if not entry[0].unknown_schema] or entries
        return [entry for entry in entries if entry[0].schema] or entries

    def _is_all_migrations(self, name: TableName) -> bool:
        return all(migration(path) for _, path in self._creators(name))

    def history(self, name: TableName, steps: list[Ddl], memo: Memo) -> History:
        return History(name, steps, partial(created, self), memo)

    def _own_history(self, name: TableName, file: SqlFile) -> History | None:
        start, here = NOTHING, None if name.temporary else migration(file.path)
        if here and (series := self.memo.ask(None, self._series, name, here.folder)):
            start = series.after(bisect_left(series.steps, here.order, key=lambda each: _version(each).order))
        return History(name, file.ddl(name), partial(created, self), file.memo, start)

    def _series(self, name: TableName, folder: str) -> History | None:
        """What one folder's migrations do to a table."""
        versions = (
            (each.order, path)
            for path in self.paths(name)
            if (each := migration(path)) and not each.undoes and each.folder == folder
        )
        steps = [each for _, path in sorted(versions) for each in self.files[path].ddl(name)]
        return self.history(name, steps, self.memo)

    def _seen_after(self, name: TableName, file: SqlFile, count: int) -> Table | None:
        here = None if name.temporary else migration(file.path)
        if here and here.undoes:
            return None
        history = file.memo.ask(None, self._own_history, name, file) if count or here else None
        table = history.after(count).standing if history else None
        if name.temporary:
            return table
        if here:
            # With a schema file beside them, the migrations need not tell the whole story.
            is_whole = not table or self.memo.ask(True, self._is_all_migrations, name)
            return table if is_whole or not table else replace(table, incomplete=True)
        if not table:
            return self.table(name)
        return self._altered_elsewhere(table, name, {file.path})

    def _today(self, name: TableName) -> Table | None:
        creators = self._creators(name)
        if len({found.known_schema for found, _ in creators} - {""}) > 1:
            return None
        table: Table | None = None
        folded: set[str] = set()
        for _, path in creators:
            if path in folded:
                continue
            if step := migration(path):
                folded.update(p for p in self.paths(name) if (other := migration(p)) and other.folder == step.folder)
                series = self.memo.ask(None, self._series, name, step.folder)
                version = series.last.standing if series else None
            else:
                folded.add(path)
                file = self.files[path]
                own = file.memo.ask(None, self._own_history, name, file)
                version = own.last.table if own else None
            if table and version and not (both := merged(table, version)):
                if not (table := snapshot_among(table, version) if len(creators) == 2 else None):
                    self.conflicts.add(name)
                    return None
                folded = {table.location.path}
                break
            table = both if table and version else version or table
        if table:
            table = self._altered_elsewhere(table, name, folded)
            # The DDL may be for another database than this name's, or a placeholder may have another value.
            is_unknown = (name.unknown_schema or name.unknown_name) and not have_same_placeholders(name, table.name)
            if is_unknown or (name.database and not table.name.database):
                table = replace(table, incomplete=True)
        return self._with_dbt_keys(name, table or self._seed(name) or self._listed(name))

    def _listed(self, name: TableName) -> Table | None:
        table = None if name.temporary or name.unknown_name else self.listings.table(name)
        if not table or self._is_the_projects(name) or self._is_the_projects(table.name):
            return None
        return self._altered_elsewhere(table, name, set())

    def _is_the_projects(self, name: TableName) -> bool:
        """Whether its own DDL makes, drops or renames a table. That outranks what is listed."""
        if any(each.definition.kind != "alter" for each in self.ddl(name)):
            return True
        # DDL that names no schema is run in the only one that is listed.
        bare = (path for made, path in self.index.creators(name) if not made.schema and not self.dbt.is_model(path))
        return any(bare) and self.listings.has_one_schema

    def _seed(self, name: TableName) -> Table | None:
        if name not in self.dbt.seeds:
            return None
        path, columns = self.dbt.seeds[name]
        listed = {column.lower(): ColumnDefinition(column) for column in columns}
        return Table(name, "table", Location(path, 1, 1, 1, 2), listed)

    def _altered_elsewhere(self, table: Table, name: TableName, folded: set[str]) -> Table:
        """Other files' ALTERs run at no known time."""
        alters = [each for each in self.memo.ask([], self._loose_alters, name) if each.file.path not in folded]
        if alters:
            table = table.copy()
        for each in alters:
            if is_same(table.name, each.name):
                table.apply(each, in_order=False)
        return table

    def _loose_alters(self, name: TableName) -> list[Ddl]:
        found = []
        for path in self.index.changers(name):
            own = self.files[path].ddl(name)
            # A file that makes its own table of this name alters that one.
            if not any(each.definition.kind in _CREATES and is_same(name, each.name) for each in own):
                found += [each for each in own if each.definition.kind == "alter"]
        return found

    def _with_dbt_keys(self, name: TableName, table: Table | None) -> Table | None:
        if keys := self.dbt.keys_of(name):
            table = table and table.copy()
        for key in keys:
            location = Location(key.path, key.line, 1, key.line, 2)
            table = table or Table(name, "table", location, incomplete=True)
            if key.ref_table:
                parent = self.dbt.place(key.ref_table, key.path) if key.ref_table.dbt else key.ref_table
                table.add_foreign_key(ForeignKey(name, key.columns, parent, key.ref_columns, "declared", location))
            else:
                table.add_unique_key(UniqueKey(key.columns, key.primary, location))
        return table


def _version(ddl: Ddl) -> Migration:
    found = migration(ddl.file.path)
    assert found
    return found
