"""Complete a table's name from the config and from dbt's files."""

from msgspec.structs import replace

from sqlguard.catalogue.dbt import Dbt
from sqlguard.config.settings import Config
from sqlguard.model.names import TableName
from sqlguard.model.search_paths import DEFAULT


class Placement:
    """With no config, names stay as they are written."""

    def __init__(self, config: Config | None, dbt: Dbt) -> None:
        self._config, self._dbt = config, dbt

    def place(self, name: TableName, path: str) -> TableName:
        """Place a name that stands in the file at `path`."""
        if not self._config:
            return name
        if name.dbt:
            return self._dbt.place(name, path)
        takes_default = DEFAULT in name.search_path or not (name.schema or name.search_path)
        if not takes_default or name.temporary or name.unknown_name:
            return name
        default = self._config.default_schema_for(path)
        return replace(name, schema=default) if default else name
