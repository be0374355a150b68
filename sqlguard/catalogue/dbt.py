"""Give dbt's `ref()`, `source()` and `this` their real names, and its tests' keys to their tables."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

from msgspec.structs import replace

from sqlguard.catalogue.memo import Input
from sqlguard.catalogue.places import DEFAULT_SCHEMAS
from sqlguard.model.dbt import EXACT, DbtFolder, DbtKey, NodeSettings, stem_of
from sqlguard.model.names import TableName
from sqlguard.model.summary import Summary

# Stands for the schema in a developer's profile, where that is all that tells a model from a source.
_TARGET = "<target>"
# The input that stands for which nodes there are.
NODES: Input = ("dbt nodes", "")
# The topic of the inputs that stand for whether one is there, and is enabled.
NODE = "dbt node"


class Dbt:
    def __init__(self, summaries: Mapping[str, Summary], folders: Iterable[DbtFolder]) -> None:
        self._summaries = summaries
        self.folders = sorted(folders, key=lambda folder: -len(folder.path))
        self._placed: dict[tuple[str, str, str, str], TableName] = {}

    def folder_of(self, path: str) -> DbtFolder | None:
        """The innermost project that holds a file."""
        return next((folder for folder in self.folders if path.startswith(folder.path)), None)

    def place(self, name: TableName, path: str) -> TableName:
        folder = self.folder_of(path)
        model = stem_of(path) if (name.dbt, name.name) == ("this", "this") else name.name
        if not folder:
            return TableName(model, name.schema if name.dbt == "source" else "")
        if name.dbt == "this" and (path, model) in self._replaced:
            return TableName(f"{model} (disabled)")
        key = folder.path, name.dbt, name.schema, model
        if key not in self._placed:
            owners = self._owners(folder, name)
            if name.dbt == "source":
                self._placed[key] = self._source(owners, name)
            elif name.schema and not owners and model in self._nodes[folder.path]:
                # A package's model that has the name of one of the project's own.
                self._placed[key] = TableName(model, f"<{name.schema}>", unknown_schema=True)
            else:
                self._placed[key] = self._node(owners, model, is_file=name.dbt == "this")
        return self._placed[key]

    def _owners(self, folder: DbtFolder, name: TableName) -> list[DbtFolder]:
        """The projects that may define a name, the likeliest first."""
        if name.dbt == "ref" and name.schema:
            return [each for each in self.folders if each.package.name == name.schema]
        return [folder, *(each for each in self.folders if each.path in folder.local_packages)]

    def _source(self, owners: list[DbtFolder], name: TableName) -> TableName:
        keys = (f"{name.schema}.{name.name}", f"{name.schema}.")
        found = (each.named[key] for key in keys for each in owners if key in each.named)
        settings = next(found, {"schema": name.schema})
        table = _named(settings.get("alias") or name.name, settings)
        # With no known schema, it would be taken for a model of its name.
        is_taken = not table.schema and self._holders.get(table.name.lower())
        return replace(table, schema=f"<{name.schema}>", unknown_schema=True) if is_taken else table

    def _node(self, owners: list[DbtFolder], model: str, is_file: bool) -> TableName:
        for folder in owners:
            node = model if is_file else folder.versions.get(model, model)
            if (settings := self._nodes[folder.path].get(node)) is not None:
                name = self._model(folder, node, settings)
                is_shared = self.folders[1:] and not name.database and self._is_in_another_project(name, folder)
                # Each project builds its own.
                return replace(name, database=f"<{folder.package.name}>") if is_shared else name
        return TableName(model)

    def _model(self, folder: DbtFolder, node: str, settings: NodeSettings) -> TableName:
        if settings.get("materialized") == "ephemeral":
            return TableName(node)
        alias, schema = settings.get("alias") or node, settings.get("schema", "")
        sources = self._sources[folder.path]
        if not schema:
            # Without its schema, an alias may be that of several models.
            name = alias if self._aliases[folder.path][alias.lower()] == 1 else node
            is_taken = any(name.lower() in sources.get(each, ()) for each in DEFAULT_SCHEMAS)
            return TableName(name, _TARGET, unknown_schema=True) if is_taken else TableName(name)
        if schema.lower() in sources and not settings.get(EXACT):
            return _named(alias, settings | {"schema": f"{_TARGET}_{schema}"})
        return _named(alias, settings)

    @cached_property
    def _nodes(self) -> dict[str, dict[str, NodeSettings]]:
        """For each project, where its models, snapshots and seeds are."""
        found = {
            folder.path: {key: each for key, each in folder.named.items() if "." not in key} for folder in self.folders
        }
        for (path, node), settings in self._in_files.items():
            nodes = found[self._folder_of(path)]
            if node not in nodes or _is_enabled(settings):
                nodes[node] = settings
        return found

    @cached_property
    def _in_files(self) -> dict[tuple[str, str], NodeSettings]:
        """The settings of each node that a SQL file makes, by the file and the node's name."""
        found: dict[tuple[str, str], NodeSettings] = defaultdict(dict)
        roots = tuple(folder.path for folder in self.folders)
        for path, summary in self._summaries.items():
            for key, value in summary.model_config if path.startswith(roots) else ():
                node, _, setting = key.rpartition("/")
                found[path, node or stem_of(path)][setting] = value
        return found

    @cached_property
    def _replaced(self) -> set[tuple[str, str]]:
        """The disabled nodes whose name an enabled one has."""
        disabled = (key for key, settings in self._in_files.items() if not _is_enabled(settings))
        return {(path, node) for path, node in disabled if _is_enabled(self._nodes[self._folder_of(path)][node])}

    def _folder_of(self, path: str) -> str:
        return next(folder.path for folder in self.folders if path.startswith(folder.path))

    @cached_property
    def _aliases(self) -> dict[str, Counter[str]]:
        return {
            folder: Counter((settings.get("alias") or node).lower() for node, settings in nodes.items())
            for folder, nodes in self._nodes.items()
        }

    def _is_in_another_project(self, name: TableName, folder: DbtFolder) -> bool:
        own = name.known_schema.removeprefix(f"{_TARGET}_")
        others = (schema for path, schema in self._holders[name.name.lower()] if path != folder.path)
        return any(not schema or own in ("", schema) for schema in others)

    @cached_property
    def _holders(self) -> dict[str, list[tuple[str, str]]]:
        """The project and the schema of each node, by its name and its alias in lower case."""
        found = defaultdict(list)
        for path, nodes in self._nodes.items():
            for node, settings in nodes.items():
                for name in {node.lower(), (settings.get("alias") or node).lower()}:
                    found[name].append((path, settings.get("schema", "").lower()))
        return found

    @cached_property
    def _sources(self) -> dict[str, dict[str, set[str]]]:
        """For each project, the names of its sources' tables by their schema, in lower case."""
        found: dict[str, dict[str, set[str]]] = {folder.path: defaultdict(set) for folder in self.folders}
        for folder in self.folders:
            for key, settings in folder.named.items():
                if "." in key:
                    name = settings.get("alias") or key.partition(".")[2]
                    found[folder.path][settings.get("schema", "").lower()].add(name.lower())
        return found

    @cached_property
    def _keys(self) -> dict[TableName, list[DbtKey]]:
        keys = defaultdict(list)
        for folder in self.folders:
            for key in folder.keys:
                keys[self.place(key.table, folder.file)].append(key)
        return keys

    @cached_property
    def seeds(self) -> dict[TableName, tuple[str, tuple[str, ...]]]:
        """The CSV file and the columns of each table that one makes."""
        return {
            self.place(TableName(node, dbt="this"), folder.file): (seed.path, seed.columns)
            for folder in self.folders
            for node, seed in folder.seeds.items()
        }

    def is_model(self, path: str) -> bool:
        return any(folder.is_model(path) for folder in self.folders)

    def table_names(self) -> list[TableName]:
        return list(self._keys)

    def keys_of(self, name: TableName) -> list[DbtKey]:
        return self._keys.get(name, [])

    def places_in(self, path: str, summary: Summary) -> list[TableName]:
        """Return the real names of the nodes that a file names, which other files' configs decide."""
        return [self.place(name, path) for name in (*summary.created, *summary.read, *summary.written) if name.dbt]

    def places_in_yaml(self) -> list[TableName]:
        """Return the real names of the seeds, and of the tables that keys are on or refer to."""
        parents = ((key.ref_table, key.path) for folder in self.folders for key in folder.keys)
        owners = (self.place(key.table, folder.file) for folder in self.folders for key in folder.keys)
        return [*self.seeds, *owners, *(self.place(name, path) for name, path in parents if name and name.dbt)]

    @cached_property
    def names(self) -> set[str]:
        """All that a `ref()` or `source()` can name. A package's models may refer to the project that installs it."""
        sources = (name for folder in self.folders for name in folder.declared if "." in name)
        return {*sources, *(name for folder in self.folders for name in folder.nodes)}

    @cached_property
    def disabled(self) -> set[str]:
        """The names of the nodes that are disabled in every project that has them."""
        nodes = [each for nodes in self._nodes.values() for each in nodes.items()]
        return {node for node, _ in nodes} - {node for node, settings in nodes if _is_enabled(settings)}


def _is_enabled(settings: NodeSettings) -> bool:
    return settings.get("enabled") != ""


def _named(name: str, settings: NodeSettings) -> TableName:
    schema = settings.get("schema", "")
    return TableName(name, schema, settings.get("database", "") if schema else "")
