"""Read the scripts of a folder that is not the project's. No config or plugin in it is used."""

from contextlib import suppress

from sqlguard.config.settings import Config
from sqlguard.files.cache import Cache
from sqlguard.files.discovery import Discovered
from sqlguard.files.layouts.built_in import sqlguard_sources
from sqlguard.files.sources import add_sources
from sqlguard.files.store import Store
from sqlguard.files.surroundings import add_surroundings
from sqlguard.files.trees import Tree
from sqlguard.model.facts import Settings


def scripts_among(tree: Tree, paths: list[str], config: Config) -> Discovered:
    """`paths` are all the folder's files, some of which may say what dialect the scripts are in."""

    def read(path: str) -> bytes | None:
        with suppress(OSError):
            return tree.read(path)
        return None

    files = {
        path: Settings(config.dialect_for(path), encoding=config.encoding_for(path))
        for path in sorted(paths)
        if path.lower().endswith(config.settings.extensions) and tree.signature(path) is not None
    }
    add_surroundings(files, paths, config, read)
    add_sources(files, paths, config, read, sqlguard_sources())
    return Discovered(files)


def loaded(tree: Tree, found: Discovered, config: Config, cache: Cache, jobs: int) -> Store:
    store = Store(tree, found, config, cache)
    store.load(jobs)
    return store
