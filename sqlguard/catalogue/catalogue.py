"""Find what the project's DDL says of a table or routine, as one script at one point would see it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import Literal, NamedTuple

from msgspec.structs import replace

from sqlguard.catalogue.columns import Columns
from sqlguard.catalogue.creation import created, under
from sqlguard.catalogue.dbt import Dbt
from sqlguard.catalogue.files import Ddl, Files, SqlFile
from sqlguard.catalogue.history import NOTHING, History, State, with_unplaced
from sqlguard.catalogue.index import Index
from sqlguard.catalogue.inverted_index import StoredIndex
from sqlguard.catalogue.listings import Listing, Listings
from sqlguard.catalogue.memo import Memo, Tracker
from sqlguard.catalogue.operations import Alteration
from sqlguard.catalogue.placement import Placement
from sqlguard.catalogue.places import DEFAULT_SCHEMAS, in_two_databases, is_same, is_system, same_table
from sqlguard.catalogue.tables import Table
from sqlguard.catalogue.versions import Combined, Version, combined, loose_ddl
from sqlguard.config.settings import Config
from sqlguard.model.dbt import DbtFolder
from sqlguard.model.ddl import ColumnDefinition, Constraint
from sqlguard.model.dialects import Family
from sqlguard.model.facts import FileFacts
from sqlguard.model.findings import Doubt, Location
from sqlguard.model.names import TableName
from sqlguard.model.placeholders import have_same_placeholders
from sqlguard.model.routines import Routine
from sqlguard.model.search_paths import DEFAULT, PUBLIC_SYNONYMS
from sqlguard.model.sources import Member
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

    def doubts_for(self, caller: SqlFile) -> list[Doubt]:
        return [] if self.file is caller or self.file.has_authority else [loose_ddl([self.file.path])]


class _Viewer(NamedTuple):
    """Where a name is used: the key of the script's own source, and its kind of server if that is beyond doubt."""

    source: str = ""
    family: Family | None = None

    def may_mean(self, maker: SqlFile) -> bool:
        return self.family is None or maker.family in (None, self.family)


class _Unplaced(NamedTuple):
    """The `columns` that a file may add to any table. If it `opens` them, it may add others too."""

    file: SqlFile
    columns: list[str]
    opens: bool


_ANYWHERE = _Viewer()
_NO_TABLE = Combined(None)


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
        stored_index: StoredIndex | None = None,
    ) -> None:
        self.tracker = Tracker()
        # The answers that belong to no one file, of every layer.
        self.memo = Memo(self.tracker)
        self.dbt = Dbt(summaries, dbt_folders)
        self.listings = Listings(listings)
        self.placement = Placement(config, self.dbt)
        self.index = Index(summaries, self.placement, self.tracker, stored_index)
        self.files = Files(load_facts, summaries, self.placement, self.tracker)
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
        table, is_conflict = self.memo.ask(_NO_TABLE, self._today, name, _ANYWHERE)
        if is_conflict:
            self.conflicts.add(name)
        elif table and table.parents:
            return self.memo.ask(table, self._under_parents, table)
        return None if is_conflict else table

    def seen_from(self, name: TableName, file: SqlFile, statement: int) -> Table | None:
        """A script's own definition comes first, then its own source's. A migration sees only those before it."""
        runs_later = file.has_version and file.is_bound_later(statement)
        count = (
            len(file.ddl(name))
            if runs_later and file.undoes and not name.temporary
            else file.ddl_before(name, statement)
        )
        table = file.memo.ask(None, self._seen_after, name, file, count, runs_later)
        return file.memo.ask(table, self._under_parents, table, file, statement) if table and table.parents else table

    def _under_parents(self, table: Table, file: SqlFile | None = None, statement: int = 0) -> Table:
        """A parent's later ALTER reaches its children."""
        names = map(self.place, table.parents)
        return under(table, [self.seen_from(name, file, statement) if file else self.table(name) for name in names])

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
        member = self.member(path) if path in self.files else None
        series = self.memo.ask(None, self._series, name, member.source.key) if member else None
        return series.last.standing if series else None

    def member(self, path: str) -> Member | None:
        """A script's place in a schema source."""
        return next(iter(self.index.answer(("members", path))), None)

    def runs_after(self, path: str, other: str) -> bool | None:
        """Whether one migration runs after another. None unless version numbers in one series tell."""
        member = self.member(path)
        return member.runs_after(self.member(other)) if member else None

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
                entries = [
                    e for e in entries if not self.files[e[1]].is_step or e[0].known_schema in ("", *DEFAULT_SCHEMAS)
                ]
            return [entry for entry in entries if not entry[0].unknown_schema] or entries
        return [entry for entry in entries if entry[0].schema] or entries

    def history(self, name: TableName, steps: Sequence[Ddl], memo: Memo, start: State = NOTHING) -> History:
        return History(name, steps, partial(created, self), memo, start)

    def before(self, name: TableName, file: SqlFile, statement: int, offset: int = -1) -> State:
        """A table as a script's own DDL, and the migrations before it, have left it by some statement."""
        history = file.memo.ask(None, self._own_history, name, file)
        return history.before(file, statement, offset) if history else NOTHING

    def _own_history(self, name: TableName, file: SqlFile) -> History | None:
        start = NOTHING
        if file.has_version and not name.temporary and (series := self.memo.ask(None, self._series, name, file.source)):
            start = series.before(file, 0, -1)
        return self.history(name, with_unplaced(file.ddl(name), name, [file], start.table), file.memo, start)

    def _series(self, name: TableName, source: str) -> History | None:
        """What one series of migrations does to a table."""
        files = (file for path in self.paths(name) if (file := self.files[path]).is_step and file.source == source)
        steps = [each for file in sorted(files, key=attrgetter("place_in_series")) for each in file.ddl(name)]
        changers = (self.files[path] for path in self.index.answer(("type changers", source)))
        return self.history(name, with_unplaced(steps, name, changers), self.memo)

    def _seen_after(self, name: TableName, file: SqlFile, count: int, runs_later: bool) -> Table | None:
        in_series = file.has_version and not name.temporary
        statement = file.ddl(name)[count - 1].definition.statement + 1 if count else 0
        table = self.before(name, file, statement).standing if count or in_series else None
        if name.temporary:
            return table
        if not in_series:
            viewer = _Viewer((file.member and file.member.source.schema_key) or file.source, file.family)
            if not table:
                return self.memo.ask(_NO_TABLE, self._today, name, viewer).table
            return self._as_its_maker_sees(table, name, file, viewer)
        return self._in_its_day(name, file, table, runs_later)

    def _in_its_day(self, name: TableName, file: SqlFile, table: Table | None, runs_later: bool) -> Table | None:
        """`table` is as a migration finds it. What is bound later sees today's too."""
        viewer = _Viewer(file.source, file.family)
        if table and table.location.path == file.path and not runs_later:
            return self._as_its_maker_sees(table, name, file, viewer)
        todays = self.memo.ask([], self._versions, name, viewer) if table or runs_later else []
        versions = [each for each in todays if runs_later and each.file.source == file.source]
        if table:
            versions.append(self._version(table, name, self.files[table.location.path], viewer))
            # With no authority, the series need not tell the whole story.
            versions += [each for each in todays if each.file.source != file.source and not file.has_authority]
        return combined(versions).table if versions else None

    def _today(self, name: TableName, viewer: _Viewer) -> Combined:
        versions = self.memo.ask([], self._versions, name, viewer)
        near = [each for each in versions if each.file.source == viewer.source != "" and each.file.has_authority]
        near = near or [each for each in versions if each.file.is_vouched_for and viewer.may_mean(each.file)]
        near = near or [each for each in versions if viewer.may_mean(each.file)]
        table, is_conflict = combined(near or versions) if versions else _NO_TABLE
        if table:
            table = self._as_named(table, name, versions[0].file if not near else near[0].file, viewer)
        elif not is_conflict:
            table = self._seed(name) or self._listed(name)
        return Combined(self._with_dbt_keys(name, table), is_conflict and not self.dbt.keys_of(name))

    def _as_named(self, table: Table, name: TableName, maker: SqlFile, viewer: _Viewer) -> Table:
        """Open a table that a name may not mean at all. `maker` is the file that creates it."""
        source = maker.member and maker.member.source
        database = (table.name.database or (source.database if source else "")).lower()
        if (name.unknown_schema or name.unknown_name) and not have_same_placeholders(name, table.name):
            why = "a placeholder in its name may have another value"
        elif name.database and not table.name.database and name.database.lower() != database:
            why = f"the DDL in {maker.path} may be for another database than {name.database}"
        elif is_system(name):
            why = f"the server provides it, so the DDL in {maker.path} is a stand-in"
        elif not viewer.may_mean(maker):
            why = f"the DDL in {maker.path} is for another server"
        else:
            return table
        return replace(table, incomplete=True, doubts=(*table.doubts, Doubt("names", why)))

    def _versions(self, name: TableName, viewer: _Viewer) -> list[Version]:
        """A table as each series of migrations, and each other file that creates it, leaves it."""
        creators = self._creators(name)
        if len({found.known_schema for found, _ in creators} - {""}) > 1:
            return []
        files = (self.files[path] for _, path in creators)
        versions = []
        for file in {file.source if file.is_step else file.path: file for file in files if not file.undoes}.values():
            if file.is_step:
                series = self.memo.ask(None, self._series, name, file.source)
                table = series.last.standing if series else None
            else:
                own = file.memo.ask(None, self._own_history, name, file)
                table = own.last.table if own else None
            if table:
                maker = self.files[table.location.path] if file.is_step else file
                versions.append(self._version(table, name, maker if maker.source == file.source else file, viewer))
        return versions

    def _version(self, table: Table, name: TableName, maker: SqlFile, viewer: _Viewer) -> Version:
        table = self._as_its_maker_sees(table, name, maker, viewer)
        source = maker.member and maker.member.source
        if source and maker.is_step and source.unread and source.unread_order >= maker.place_in_series[0]:
            table = _opened(table, Location(source.unread, 1, 1, 1, 2), "this step is not read")
        for unplaced in self.memo.ask([], self._unplaced, maker.source if maker.is_step else maker.path):
            if unplaced.file.place_in_series >= maker.place_in_series and table.kind == "table":
                others = {*table.others, *unplaced.columns} - table.columns.keys()
                table = replace(table, others=tuple(sorted(others)))
                if unplaced.opens:
                    table = _opened(table, unplaced.file.locate(0, 1), "this script runs DDL that cannot be seen")
        return Version(table, maker)

    def _as_its_maker_sees(self, table: Table, name: TableName, maker: SqlFile, viewer: _Viewer) -> Table:
        table = self._altered_elsewhere(table, name, maker, viewer)
        if not maker.is_in_project and (call := self.handed_over(name, maker)):
            return _opened(table, call, "a routine whose DDL cannot be seen is given its name")
        return table

    def handed_over(self, table: TableName, maker: SqlFile) -> Location | None:
        """Return a script that gives a table's name to one of the project's routines, which may alter it unseen."""
        return self.memo.ask(None, self._handed_over, table.name.lower(), maker.source * maker.is_step)

    def _handed_over(self, table: str, series: str) -> Location | None:
        files = (self.files[path] for path in self.index.answer(("in calls", table)))
        for file in (each for each in files if not (series and each.is_step and each.source != series)):
            for routine, given in file.facts.hints.given:
                definers = map(self.index.summary, self.index.definers(routine) if table in given else ())
                if any(each.runs_unknown_sql for each in definers):
                    return file.locate(0, 1)
        return None

    def _unplaced(self, source: str) -> list[_Unplaced]:
        """What the files of a series, or one other file, may do to tables that they name only as they run."""
        found = []
        for file in (self.files[path] for path in self.index.answer(("unplaced", source))):
            alters = [
                each
                for each in file.facts.definitions
                if each.kind == "alter" and each.table.unknown_name and not self.index.creators(each.table)
            ]
            columns = [column.name.lower() for each in alters for column in each.columns]
            columns += [new.lower() for each in alters for _, new in each.renamed_columns]
            opens = any(each.incomplete and not file.is_stored(each.statement) for each in alters)
            found.append(_Unplaced(file, columns, opens or self.index.summary(file.path).hides_ddl))
        return found

    def _listed(self, name: TableName) -> Table | None:
        table = None if name.temporary or name.unknown_name else self.listings.table(name)
        if not table or self._is_the_projects(name) or self._is_the_projects(table.name):
            return None
        return self._altered_elsewhere(table, name, None, _ANYWHERE)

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

    def _altered_elsewhere(self, table: Table, name: TableName, maker: SqlFile | None, viewer: _Viewer) -> Table:
        """Other files' ALTERs run at no known time. Inside a database project, only its own count."""
        alters = [
            each
            for each in self.memo.ask([], self._loose_alters, name)
            if each.file is not maker and is_same(table.name, each.name)
            if not (maker and maker.is_step and each.file.is_step and each.file.source == maker.source)
            if not (maker and maker.is_in_project and maker.source == viewer.source != each.file.source)
        ]
        if alters:
            table = table.copy()
        for each in alters:
            Alteration(table, each, in_order=False).apply()
        return table

    def _loose_alters(self, name: TableName) -> list[Ddl]:
        """A file, or a series of migrations, that makes its own table of this name alters that one."""
        makers = [each.file for each in self.ddl(name) if each.definition.kind in _CREATES and is_same(name, each.name)]
        series = {file.source for file in makers if file.is_step and file.has_authority}
        files = (self.files[path] for path in self.index.changers(name))
        others = (file for file in files if not (file.undoes or file in makers))
        others = (file for file in others if not (file.is_step and file.source in series))
        return [each for file in others for each in file.ddl(name) if each.definition.kind == "alter"]

    def _with_dbt_keys(self, name: TableName, table: Table | None) -> Table | None:
        if keys := self.dbt.keys_of(name):
            table = table and table.copy()
        for key in keys:
            location = Location(key.path, key.line, 1, key.line, 2)
            table = table or Table(name, "table", location, incomplete=True)
            parent = self.dbt.place(key.ref_table, key.path) if key.ref_table and key.ref_table.dbt else key.ref_table
            kind: Literal["foreign", "primary", "unique"] = (
                "foreign" if parent else "primary" if key.primary else "unique"
            )
            table.constraints += (Constraint(kind, key.columns, 0, "", parent, key.ref_columns, location=location),)
        return table


def _opened(table: Table, location: Location, reason: str) -> Table:
    table = replace(table)
    table.open(location, reason)
    return table
