"""Complete a table's name from the config and from dbt's files."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec.structs import replace

from sqlguard.model.names import TableName

if TYPE_CHECKING:
    from sqlguard.project.project import Project


class Placement:
    def __init__(self, project: Project) -> None:
        self._project = project

    def place(self, name: TableName, path: str) -> TableName:
        """Place a name that stands in the file at `path`."""
        if name.dbt:
            return self._project.dbt.place(name, path)
        if name.schema or name.temporary or name.unknown_name or name.search_path:
            return name
        default = self._project.config.default_schema_for(path)
        return replace(name, schema=default) if default else name

    def place_by_catalogue(self, name: TableName) -> TableName:
        """A bare name is in the first schema of its search path that has it, or in the only one that does."""
        if name.temporary or name.unknown_name or (name.schema and not name.search_path):
            return name
        schemas = self._project.catalogue.schemas_of(replace(name, schema=""))
        if name.search_path:
            found = next((entry for entry in name.search_path if entry.lower() in schemas), name.schema)
            return replace(name, schema=found, search_path=())
        return replace(name, schema=next(iter(schemas.values()))) if len(schemas) == 1 and "" not in schemas else name
