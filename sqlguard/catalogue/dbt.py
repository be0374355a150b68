"""Give dbt's `ref()`, `source()` and `this` their real names, and its tests' keys to their tables."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from sqlguard.model.dbt import DbtFolder, DbtKey
from sqlguard.model.facts import ColumnDefinition
from sqlguard.model.findings import Location
from sqlguard.model.names import TableName
from sqlguard.model.summary import Summary

if TYPE_CHECKING:
    from sqlguard.catalogue.tables import Table


def _named(name: str, settings: dict[str, str]) -> TableName:
    """A schema or alias that a template computes is unknown."""
    schema, database, alias = (settings.get(part, "") for part in ("schema", "database", "alias"))
    known = [part if "{" not in part else "" for part in (alias, schema, database)]
    # Without its schema, an alias may be that of several models.
    return TableName((known[1] and known[0]) or name, known[1], known[2] if known[1] else "")


class Dbt:
    def __init__(self, summaries: Mapping[str, Summary], folders: Iterable[DbtFolder]) -> None:
        self._summaries = summaries
        self.folders = sorted(folders, key=lambda folder: -len(folder.path))
        self._placed: dict[tuple[str, str, str], TableName] = {}

    def place(self, name: TableName, path: str) -> TableName:
        folder = next((folder for folder in self.folders if path.startswith(folder.path)), None)
        model = _model_name(path) if name.dbt == "this" else name.name
        if not folder:
            return TableName(model, name.schema)
        key = folder.path, name.schema, model
        if key not in self._placed:
            self._placed[key] = self._source(folder, name) if name.dbt == "source" else self._model(folder, model)
        return self._placed[key]

    @staticmethod
    def _source(folder: DbtFolder, name: TableName) -> TableName:
        key = f"{name.schema}.{name.name}"
        settings = folder.compiled.get(key) or {
            "schema": name.schema,
            **folder.declared.get(f"{name.schema}.", {}),
            **folder.declared.get(key, {}),
        }
        return _named(name.name, settings)

    @cached_property
    def _model_paths(self) -> dict[tuple[str, str], str]:
        return {
            (folder.path, _model_name(path)): path
            for folder in self.folders
            for path in self._summaries
            if folder.is_model(path)
        }

    def _model(self, folder: DbtFolder, model: str) -> TableName:
        if model in folder.compiled:
            return _named(model, folder.compiled[model])
        settings: dict[str, str] = {}
        if path := self._model_paths.get((folder.path, model)):
            for prefix, inherited in sorted(folder.folder_settings.items()):
                if f"{path.rpartition('.')[0]}/".startswith(prefix):
                    settings |= inherited
        settings |= folder.declared.get(model, {})
        settings |= self._summaries[path].model_config if path else ()
        return TableName(model) if settings.get("materialized") == "ephemeral" else _named(model, settings)

    @cached_property
    def _keys(self) -> dict[TableName, list[DbtKey]]:
        keys = defaultdict(list)
        for folder in self.folders:
            for key in folder.keys:
                keys[self.place(key.table, key.path)].append(key)
        return keys

    def seed(self, name: TableName) -> Table | None:
        """The table that a CSV file makes."""
        return self._seeds.get(name) if self.folders else None

    @cached_property
    def _seeds(self) -> dict[TableName, Table]:
        # Tables refer to files, whose names are placed here.
        from sqlguard.catalogue.tables import Table

        tables = {}
        for folder in self.folders:
            for node, seed in folder.seeds.items():
                name = self.place(TableName(node, dbt="ref"), folder.path)
                columns = {column.lower(): ColumnDefinition(column) for column in seed.columns}
                tables[name] = Table(name, "table", Location(seed.path, 1, 1, 1, 2), columns)
        return tables

    def is_model(self, path: str) -> bool:
        return any(folder.is_model(path) for folder in self.folders)

    def table_names(self) -> list[TableName]:
        return list(self._keys)

    def keys_of(self, name: TableName) -> list[DbtKey]:
        return self._keys.get(name, []) if self.folders else []

    def model_configs(self) -> list[tuple[str, tuple[tuple[str, str], ...]]]:
        """All that placing a model takes from SQL files."""
        return [(path, self._summaries[path].model_config) for path in self._model_paths.values()]


def _model_name(path: str) -> str:
    return PurePosixPath(path).stem
