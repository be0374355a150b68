"""sqlc compiles its queries against the `schema` that its config names, and so vouches for that DDL."""

import posixpath
from collections.abc import Iterator

import yaml

from sqlguard.files.vote import folder_of
from sqlguard.model.dialects import DIALECT_ALIASES
from sqlguard.model.globs import path_matches
from sqlguard.model.sources import Checkout, Member, SchemaSource, order_of


def members(checkout: Checkout, configs: list[str]) -> Iterator[tuple[str, Member]]:
    for config in configs:
        for package in _packages(checkout.read(config) or b""):
            engine = str(package.get("engine", "postgresql"))
            dialect, schema = DIALECT_ALIASES.get(engine, engine), _scripts(checkout, config, package.get("schema"))
            # It applies a folder's files in the order of their names.
            root = folder_of(schema[0]) if schema[1:] else config
            source = SchemaSource("migrations" if schema[1:] else "ddl", root, dialect=dialect, tool="sqlc")
            for at, path in enumerate(schema):
                yield path, Member(source, order_of(str(at)) if schema[1:] else (), path.endswith(".down.sql"))
            queries = Member(SchemaSource("ddl", config, has_authority=False, dialect=dialect, schema_key=source.key))
            yield from ((path, queries) for path in _scripts(checkout, config, package.get("queries")))


def _packages(data: bytes) -> list[dict[str, object]]:
    """Version 1 of the config lists them under `packages`, and version 2 under `sql`."""
    try:
        config = yaml.load(data, yaml.BaseLoader)
    except yaml.YAMLError, RecursionError:
        return []
    listed = (config.get("sql") or config.get("packages")) if isinstance(config, dict) else None
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []


def _scripts(checkout: Checkout, config: str, given: object) -> list[str]:
    """A path names a file, some files by a pattern, or those directly in a folder."""
    found = []
    for entry in given if isinstance(given, list) else [given] if given else []:
        place = posixpath.normpath(folder_of(config) + str(entry))
        folder = "" if place == "." else f"{place}/"
        scripts = (path for path, host in checkout.scripts.items() if not host)
        found += sorted(
            path
            for path in scripts
            if folder_of(path) == folder or (path.count("/") == place.count("/") and path_matches(path, [f"/{place}"]))
        )
    return found
