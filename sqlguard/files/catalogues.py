"""Read each entry of the config's `catalogue`, or get it from a cache of its own."""

import os
from collections.abc import Iterator

from msgspec import msgpack
from msgspec.structs import replace

from sqlguard.binding.binder import open_catalogue
from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.catalogue.listings import Listed, Listing, listing_of
from sqlguard.config.settings import Config
from sqlguard.errors import UsageError
from sqlguard.files.cache import Cache, digest
from sqlguard.files.other_folders import loaded, scripts_among
from sqlguard.files.trees import Tree, WorkTree
from sqlguard.keys.keys import Keys
from sqlguard.model.ddl import ColumnDefinition
from sqlguard.model.text import decode, decode_unicode

# As it is, as it is staged, as it was committed, and one more.
_VERSIONS_KEPT = 4


def read_catalogues(tree: Tree, config: Config, cache: Cache, jobs: int, is_earlier: bool) -> list[Listing]:
    """An earlier commit need not have them all."""
    # The entries are excluded from the project, and what else is says nothing of them.
    config = replace(config, settings=replace(config.settings, exclude=()))
    listings = []
    for path in config.settings.catalogue:
        own = cache.beside(digest(os.fsencode(path))[:12])
        if tree.signature(path) is None:
            listing = _of_scripts(tree, path, _files_in(tree, path, config), config, own, jobs)
        elif path.lower().endswith(config.settings.extensions):
            listing = _of_scripts(tree, path, [path], config, own, jobs)
        else:
            listing = _of_export(tree, path, config, own)
        own.close()
        if listing:
            listings.append(listing)
        elif not is_earlier:
            fault = "holds no DDL" if (config.root / path).exists() else "does not exist"
            raise UsageError(f"{config.file}: the catalogue {path} {fault}")
    return listings


def _of_export(tree: Tree, path: str, config: Config, cache: Cache) -> Listing:
    encoding = config.encoding_for(path)

    def read() -> Listing:
        data = _read(tree, path)
        text = decode(data, encoding)
        if text is None:
            raise UsageError(f"{path}: a catalogue must be text; save it as CSV, in UTF-8")
        if text.lstrip().startswith("{"):
            from sqlguard.files.dbt_catalog import read_catalog

            return read_catalog(path, text)
        from sqlguard.files.server_csv import read_csv

        return read_csv(path, text, bool(encoding) or text.isascii() or decode_unicode(data) is not None)

    return cache.memo(digest(_version(tree, path), encoding.encode()), Listing, read, _VERSIONS_KEPT)


def _files_in(tree: Tree, folder: str, config: Config) -> list[str]:
    """A folder that is outside the project, ignored or a submodule is listed from the disk."""
    paths = [path for path in tree.paths if path.startswith(f"{folder}/")]
    if not paths and (config.root / folder).is_dir():
        paths = [f"{folder}/{path}" for path in WorkTree((config.root / folder).resolve(), tracked=False).paths]
    return paths


def _of_scripts(tree: Tree, entry: str, paths: list[str], config: Config, cache: Cache, jobs: int) -> Listing | None:
    found = scripts_among(tree, paths, config)

    def read() -> Listing:
        store = loaded(tree, found, config, cache, jobs)
        catalogue = open_catalogue(config, store.summaries, store.facts)
        # What was not read, or is named by a placeholder, may be any table.
        is_whole = not any(
            summary.hides_ddl or any(name.unknown_name for name in summary.created)
            for summary in store.summaries.values()
        )
        hinted = (name for summary in store.summaries.values() for name in (*summary.other_names, *summary.routines))
        return listing_of(entry, list(_tables_of(catalogue)), is_whole=is_whole, hinted=hinted)

    versions = (os.fsencode(path) + _version(tree, path) for path in found.files)
    key = digest(repr(config.settings).encode(), msgpack.encode(list(found.files.values())), *versions)
    listing = cache.memo(key, Listing, read, _VERSIONS_KEPT)
    return listing if listing.tables else None


def _tables_of(catalogue: Catalogue) -> Iterator[Listed]:
    keys = Keys(catalogue)
    for name in catalogue.names():
        if table := catalogue.table(name):
            known = table.known_columns()
            columns = [table.columns.get(each.lower()) or ColumnDefinition(each) for each in known.names]
            is_incomplete = not (known.is_exact and known.is_listed)
            yield Listed(
                name,
                table.kind,
                table.location,
                columns if known.is_listed else list(table.columns.values()),
                table.unique_keys,
                list(map(keys.completed, table.foreign_keys)),
                is_incomplete,
                table.synonym_for,
            )
        elif name in catalogue.conflicts:
            yield Listed(name, "table", catalogue.ddl(name)[0].location, incomplete=True)


def _version(tree: Tree, path: str) -> bytes:
    return (tree.signature(path) or digest(_read(tree, path))).encode()


def _read(tree: Tree, path: str) -> bytes:
    try:
        return tree.read(path)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
