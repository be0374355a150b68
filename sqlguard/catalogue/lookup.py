"""Whether a table or routine exists: found, absent with proof, or unknown with a reason."""

import re
from collections import defaultdict
from typing import Literal, NamedTuple

from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.catalogue.files import SqlFile
from sqlguard.catalogue.places import are_apart, may_be_provided, schema_key
from sqlguard.model.dialects import word_set
from sqlguard.model.findings import Doubt
from sqlguard.model.names import TableName
from sqlguard.model.slips import near_miss
from sqlguard.model.sources import SchemaSource
from sqlguard.model.summary import Stage

ObjectKind = Literal["table", "procedure", "function"]

# The tools that run migrations keep their records in these.
_BOOKKEEPING = word_set(
    """schema_migrations schema_migration schema_version schemaversions flyway_schema_history databasechangelog
    databasechangeloglock goose_db_version gorp_migrations _prisma_migrations __drizzle_migrations _sqlx_migrations
    __diesel_schema_migrations play_evolutions alembic_version pgmigrations migrations __efmigrationshistory
    __refactorlog"""
)
# Oracle's views of a user's own objects, and their short synonyms.
_DICTIONARY = re.compile(r"user_.*|cat|clu|cols?|dict|ind|obj|seq|syn|tabs?")
_TITLES = {"migrations": "the migrations", "project": "the database project", "ddl": "the trusted DDL"}
# A database and a schema, as `schema_key` gives it.
_Place = tuple[str, str]


class Found(NamedTuple):
    """Some DDL makes it."""


class Absent(NamedTuple):
    """`proof` names the closed schema that lacks it. `names` are those that the schema has, each with its file."""

    proof: str
    names: dict[str, str]
    doubts: tuple[Doubt, ...] = ()
    # The script is itself a part of that source, or the config says that it is for that database.
    is_own: bool = True
    # That of its schema source, or `catalogue` for the config's.
    kind: str = "catalogue"


class Unknown(NamedTuple):
    why: str


def look_up(catalogue: Catalogue, kind: ObjectKind, written: TableName, file: SqlFile) -> Found | Absent | Unknown:
    name = file.place(written)
    makers = _makers(catalogue, name)
    # A database project builds only the files that it holds.
    left_out = file.is_in_project and not any(catalogue.files[path].is_in_project for path in makers)
    if (makers and not left_out) or catalogue.listings.places(name) or catalogue.listings.may_have(name.name.lower()):
        return Found()
    is_dictionary = file.has_public_synonyms and _DICTIONARY.fullmatch(name.name.lower())
    if may_be_provided(name) or is_dictionary or name.name.lower() in _BOOKKEEPING:
        return Unknown("the server or a tool may provide it")
    if "*" in name.name:
        return Unknown("it stands for all the tables whose names start so")
    if name.unknown_schema or name.search_path or (kind == "function" and not name.schema):
        return Unknown("it may be in any of several schemas")
    answer = (kind == "table" and _in_listings(catalogue, name, file)) or _in_sources(catalogue, kind, name, file)
    if makers and isinstance(answer, Absent):
        doubt = Doubt("schema", f"{makers[0]} defines it, outside the project", "add that file to the project")
        return answer._replace(doubts=(*answer.doubts, doubt))
    return Found() if makers else answer


def _makers(catalogue: Catalogue, name: TableName) -> list[str]:
    """The files that make anything which a name may mean. A synonym may stand for a routine."""
    index = catalogue.index
    made = [*index.creators(name)]
    made += [(each, path) for path in index.definers(name) for each in index.summary(path).routine_names[0]]
    # Each schema of a search path is tried.
    meant = (
        path
        for each, path in made
        if each.name.lower() == name.name.lower() and (name.search_path or not are_apart(each, name))
    )
    return [*meant, *index.other_makers(name.name.lower())]


def _in_listings(catalogue: Catalogue, name: TableName, file: SqlFile) -> Absent | None:
    """A migration was written for the schema of its own day."""
    if not catalogue.listings.all or file.runs_once or name.unknown_database:
        return None
    return catalogue.memo.keep(_listed_schema, catalogue, TableName("", name.schema, name.database))


def _listed_schema(catalogue: Catalogue, place: TableName) -> Absent | None:
    found = {each.path: names for each in catalogue.listings.all if (names := each.names_in(place))}
    paths = {name: path for path, names in found.items() for name in names}
    return Absent(" or ".join(found), paths) if found else None


def _in_sources(catalogue: Catalogue, kind: ObjectKind, name: TableName, file: SqlFile) -> Absent | Unknown:
    """Where several sources may be meant, a name is absent if it is absent from each."""
    place = name.database.lower(), schema_key(name)
    schemas = catalogue.memo.ask({}, _schemas, catalogue, place, kind == "table")
    if file.is_in_project or file.runs_once:
        meant = [schemas[file.source]] if file.source in schemas else []
    else:
        meant = [each for each in schemas.values() if file.family is None or each.file.family in (None, file.family)]
    # Only a database project has all of its routines: an extension may bring any other's.
    if not meant or (kind != "table" and not file.is_in_project):
        return Unknown("no source with authority defines its schema")
    if why := next(filter(None, (catalogue.memo.ask("", _opened_by, catalogue, each.source) for each in meant)), ""):
        return Unknown(why)
    if not file.is_in_project and _may_be_made_as_it_runs(catalogue, file, meant):
        return Unknown("some tables are named only as the code runs")
    names = {name: path for each in meant for name, path in each.names.items()}
    doubts = [
        doubt for each in meant if (doubt := catalogue.memo.ask(None, _outside_tables, catalogue, each.source, place))
    ]
    proof = " or ".join(dict.fromkeys(_TITLES[each.source.kind] for each in meant))
    return Absent(proof, names, tuple(doubts), file.source == meant[0].source.key, meant[0].source.kind)


class _Schema(NamedTuple):
    """What one source defines in a schema, and one of the files that do."""

    source: SchemaSource
    file: SqlFile
    names: dict[str, str]


def _schemas(catalogue: Catalogue, place: _Place, of_tables: bool) -> dict[str, _Schema]:
    """By the keys of their sources."""
    names: dict[str, dict[str, str]] = defaultdict(dict)
    firsts: dict[str, tuple[SchemaSource, str]] = {}
    for name, path, is_table in catalogue.index.answer(("schemas", place[1])):
        if name.database.lower() == place[0] and (member := catalogue.member(path)):
            firsts.setdefault(member.source.key, (member.source, path))
            names[member.source.key] |= {name.name: path} if is_table == of_tables else {}
    return {
        key: _Schema(source, catalogue.files[path], names[key])
        for key, (source, path) in firsts.items()
        if names[key] or source.kind == "project"
    }


def _opened_by(catalogue: Catalogue, source: SchemaSource) -> str:
    """Say what may have added objects that a source does not show, if anything."""
    if source.unread or source.imports:
        return f"{source.unread or source.imports} is not read"
    for path in catalogue.index.answer(("sources", source.key)):
        summary = catalogue.index.summary(path)
        if (summary.imports or summary.hides_ddl) and not (summary.member and summary.member.undoes):
            return f"{path} may bring in more"
    return ""


def _may_be_made_as_it_runs(catalogue: Catalogue, file: SqlFile, meant: list[_Schema]) -> bool:
    """Whether the sources, this script or the application that it is a part of makes tables under unknown names."""
    index, keys = catalogue.index, {each.source.key for each in meant}
    for path in index.answer(("unnamed", "")):
        summary = index.summary(path)
        is_in_source = summary.member and summary.member.source.key in keys and summary.member.source.kind != "project"
        if is_in_source or path == file.path or (summary.is_host and index.summary(file.path).is_host):
            return True
    return False


def _outside_tables(catalogue: Catalogue, source: SchemaSource, place: _Place) -> Doubt | None:
    """A migration that later ones follow has run. So a table that it needs exists, though nothing here makes it."""
    if source.kind != "migrations":
        return None
    names = catalogue.memo.ask({}, _schemas, catalogue, place, True)[source.key].names
    members = ((catalogue.member(path), path) for path in catalogue.index.answer(("sources", source.key)))
    steps = [path for _, path in sorted((each.order, path) for each, path in members if each and each.is_step)]
    for path in steps[:-1] or steps:
        for access in catalogue.index.summary(path).accesses:
            if access.is_table and access.at_once and access.stage not in (Stage.CREATES, Stage.DROPS):
                name = catalogue.placement.place(access.table, path)
                if (name.database.lower(), schema_key(name)) == place and _is_outside(catalogue, name, path, names):
                    what = f"{path} uses {name}, which no migration makes, so the database has other tables"
                    return Doubt("schema", what, "add their DDL, or a `catalogue`", "note")
    return None


def _is_outside(catalogue: Catalogue, name: TableName, path: str, known: dict[str, str]) -> bool:
    key = name.name.lower()
    if may_be_provided(name) or key in _BOOKKEEPING or catalogue.index.definers(name):
        return False
    source = catalogue.files[path].source
    if any(catalogue.files[maker].source == source for _, maker in catalogue.index.creators(name)):
        return False
    if catalogue.index.other_makers(key) or key in catalogue.files[path].facts.hints.tested:
        return False
    return not near_miss(name.name, known)
