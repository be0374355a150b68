"""What a dbt project's YAML and manifest say."""

from msgspec import Struct

from sqlguard.model.names import TableName

# A node's schema, database, alias and materialization, as far as they are given.
NodeSettings = dict[str, str]


class DbtKey(Struct, frozen=True):
    """A unique key, or with `ref_table` a foreign one, from a test or constraint."""

    table: TableName
    columns: tuple[str, ...]
    path: str
    line: int
    primary: bool = False
    ref_table: TableName | None = None
    ref_columns: tuple[str, ...] = ()


class Seed(Struct, frozen=True):
    path: str
    columns: tuple[str, ...]


class DbtFolder(Struct):
    """Paths are relative to the project root, and those of folders end with `/`.

    A model is keyed by its name, a source's table by `source.table` and a whole source by `source.`.
    """

    path: str
    model_paths: tuple[str, ...]
    ignored_paths: tuple[str, ...]
    manifest_path: str
    folder_settings: dict[str, NodeSettings] = {}
    declared: dict[str, NodeSettings] = {}
    compiled: dict[str, NodeSettings] = {}
    keys: list[DbtKey] = []
    seeds: dict[str, Seed] = {}
    # The files that could not be read, each with its fault.
    unreadable: dict[str, str] = {}
    # The names of all the files that `ref()` can mean: models in SQL or Python, snapshots and seeds.
    nodes: list[str] = []
    # Whether it installs a package that may bring models and sources.
    has_packages: bool = False

    def is_model(self, path: str) -> bool:
        return path.startswith(self.model_paths)
