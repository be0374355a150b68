"""Which tables, routines and dbt nodes there are, and where that list is known to be whole."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.catalogue.files import SqlFile
from sqlguard.catalogue.migrations import migration
from sqlguard.catalogue.places import DEFAULT_SCHEMAS, are_apart, is_system
from sqlguard.model.names import TableName
from sqlguard.model.slips import Likelihood, is_plural_pair, likelihood

Kind = Literal["table", "procedure", "function"]

# The tools that run migrations keep their own tables, and so do some extensions.
_BOOKKEEPING = ("migration", "schema_history", "schema_version", "changelog", "db_version", "spatial_ref", "_columns")
_USES_SAMPLED = 20


class Meaning(NamedTuple):
    """A known name, and a file that defines it or else uses it."""

    name: str
    path: str
    is_defined: bool


class Schema(NamedTuple):
    """Every object of one kind in a schema, each with its file. `source` says what shows that there are no others."""

    paths: dict[str, str]
    source: str


class Choices(NamedTuple):
    names: list[str]
    is_whole: bool
    project_file: str


def is_defined(catalogue: Catalogue, kind: Kind, name: TableName) -> bool:
    """Whether any DDL, read or not, makes an object of this name. A synonym may stand for a routine."""
    index, listings = catalogue.index, catalogue.listings
    if listings.all and (listings.places(name) or listings.may_have(name.name.lower())):
        return True
    return bool(index.creators(name) or index.definers(name) or index.hinters(name.name.lower())) or (
        kind == "table" and bool(index.changers(name))
    )


def meaning(catalogue: Catalogue, kind: Kind, name: TableName, right: str) -> Meaning | None:
    """The known object called `right`, if a name may be a slip for it."""
    alike = [entry for entry in _mentions(catalogue, kind, TableName(right)) if _may_be_beside(entry[0], name)]
    if not alike:
        return None
    found, where, is_made = max(alike, key=lambda entry: entry[2])
    rating = likelihood(name.name, right)
    # Where the project defines the one form, the other is not just someone else's object.
    if is_made and is_plural_pair(name.name, right) and (kind == "procedure" or (name.schema and found.schema)):
        rating = Likelihood.POSSIBLE
    is_established = (is_made or len(alike) > 1) and (kind != "function" or bool(name.schema))
    return Meaning(found.name, where, is_made) if rating == Likelihood.LIKELY or (rating and is_established) else None


def _may_be_beside(one: TableName, other: TableName) -> bool:
    """Two placeholders most likely stand for two schemas."""
    return not are_apart(one, other) and len({one.schema.lower(), other.schema.lower()} - {""}) < 2


def _mentions(catalogue: Catalogue, kind: Kind, name: TableName) -> Iterator[tuple[TableName, str, bool]]:
    """Objects of a name, each with a file, and whether that defines it. A few uses are enough."""
    index = catalogue.index
    if kind == "table":
        yield from ((made, path, True) for made, path in index.creators(name))
        for path in sorted({*index.readers(name), *index.writers(name)})[:_USES_SAMPLED]:
            summary = index.summary(path)
            used = {each.key: each for each in (*summary.read, *summary.written) if name.may_be(each) and not each.dbt}
            yield from ((each, path, False) for each in used.values())
    else:
        for path in (*index.definers(name), *index.callers(name)[:_USES_SAMPLED]):
            made, called = index.summary(path).routine_names
            yield from ((each, path, each in made) for each in dict.fromkeys(made + called) if name.may_be(each))


def whole_schema(catalogue: Catalogue, kind: Kind, name: TableName, file: SqlFile) -> Schema | None:
    """The schema that a name is looked for in, if the project defines all of it."""
    if name.unknown_schema or name.search_path or (kind == "function" and not name.schema):
        return None
    if kind == "table" and (listed := _of_listings(catalogue, name, file)):
        return listed
    if file.facts.in_database_project:
        # In `doc.value(...)` the qualifier is a column.
        return catalogue.memo.ask(None, _of_database_project, catalogue, kind == "table", _place_of(name))
    if kind != "table" or _is_bookkeeping(name):
        return None
    if (
        len(catalogue.index.readers(name)) + len(catalogue.index.writers(name)) > 2
        or not catalogue.index.has_migrations
    ):
        return None
    schema = catalogue.memo.ask(None, _of_migrations, catalogue, _place_of(name))
    # Scripts in another dialect are for another database.
    first = next(iter(schema.paths.values()), None) if schema else None
    return schema if first and catalogue.files[first].facts.dialect == file.facts.dialect else None


def _of_listings(catalogue: Catalogue, name: TableName, file: SqlFile) -> Schema | None:
    """A migration was written for the schema of its own day."""
    is_dictionary = file.has_public_synonyms and name.name.lower().startswith("user_")
    if not catalogue.listings.all or migration(file.path) or name.unknown_database or is_dictionary or "*" in name.name:
        return None
    return catalogue.memo.keep(_listed_schema, catalogue, TableName("", name.schema, name.database))


def _listed_schema(catalogue: Catalogue, place: TableName) -> Schema | None:
    found = {each.path: names for each in catalogue.listings.all if (names := each.names_in(place))}
    paths = {name: path for path, names in found.items() for name in names}
    return Schema(paths, " or ".join(found)) if found else None


def _is_bookkeeping(name: TableName) -> bool:
    return any(word in name.name.lower() for word in _BOOKKEEPING)


def _place_of(name: TableName) -> tuple[str, str]:
    return name.database.lower(), "" if name.schema.lower() in DEFAULT_SCHEMAS else name.schema.lower()


def _of_database_project(catalogue: Catalogue, is_table: bool, place: tuple[str, str]) -> Schema | None:
    entries = [entry for entry in catalogue.index.in_schema(place[1]) if _place_of(entry[0]) == place]
    if not any(catalogue.index.summary(path).in_database_project for _, path, role in entries[:50] if role != "used"):
        return None
    wanted = "table" if is_table else "routine"
    made = {name.name: path for name, path, role in entries if role == wanted}
    # Many missing tables are made while the code runs.
    used = {name.name.lower(): name for name, _, role in entries if role == "used" and is_table}
    missing = [name for name in used.values() if not is_defined(catalogue, "table", name)]
    return Schema(made, "the database project") if len(missing) <= 3 + len(made) // 20 else None


def _of_migrations(catalogue: Catalogue, place: tuple[str, str]) -> Schema | None:
    """Migrations start from nothing if all but the newest use only what they make, and so do nearly all scripts."""
    entries = [entry for entry in catalogue.index.in_schema(place[1]) if _place_of(entry[0]) == place]
    made = {name.name: path for name, path, role in entries if role == "table"}
    if not any(map(migration, made.values())) or catalogue.index.has_unread_migrations:
        return None
    strangers = [
        (name, path)
        for name, path, role in entries
        if role == "used" and not (is_system(name) or _is_bookkeeping(name) or catalogue.index.creators(name))
    ]
    if any(catalogue.index.changers(name) for name, _ in strangers):
        return None
    missing = [(name, path) for name, path in strangers if not is_defined(catalogue, "table", name)]
    steps = {step for _, path, _ in entries if (step := migration(path))}
    older = steps - {max(steps)} if len(steps) > 1 else steps
    if any(migration(path) in older for _, path in missing):
        return None
    is_few = len({name.name.lower() for name, _ in missing}) <= 1 + len(made) // 10
    return Schema(made, "the migrations") if is_few else None


def dbt_choices(catalogue: Catalogue, name: TableName, path: str) -> Choices | None:
    """What a `ref()` or `source()` could have named. None if it names something, or no project is known."""
    own = catalogue.dbt.folder_of(path)
    key = f"{name.schema}.{name.name}" if name.dbt == "source" else name.name
    # A package's models may refer to those of the project that installs it, such as its own tests.
    if not own or own.unreadable or key in catalogue.memo.keep(_dbt_names, catalogue):
        return None
    if name.dbt == "ref" and catalogue.index.hinters(key.lower()):
        return None
    project_file = f"{own.path}dbt_project.yml"
    if name.dbt == "ref":
        return Choices(own.nodes, not own.has_unseen_nodes, project_file)
    prefix = f"{name.schema}."
    tables = [each.removeprefix(prefix) for each in own.declared if each.startswith(prefix) and each != prefix]
    return Choices(tables, prefix in own.declared or not own.has_unseen_nodes, project_file)


def _dbt_names(catalogue: Catalogue) -> set[str]:
    return {name for folder in catalogue.dbt.folders for name in (*folder.nodes, *folder.declared)}
