"""What a dbt project's YAML and its folders say."""

from typing import Any, Literal

from msgspec import Struct

from sqlguard.model.names import TableName
from sqlguard.model.record import Fact
from sqlguard.model.templates import Package

# A node's schema, database, alias and so on, as far as they are given.
NodeSettings = dict[str, str]
# The setting that says that a schema is used as it is, with no target's prefix.
EXACT = "exact"
# The setting that says that a project which installs the node's own may enable it, whatever that one says.
SWITCHED_ON = "switched on"
# The settings that say that dbt holds a model to its contract, and whether it uses its `unique_key`: yes, or maybe.
CONTRACT, KEYED = "contract", "keyed"
HOOK_KEYS = ("pre_hook", "post_hook", "sql_header", "on_run_start", "on_run_end")
Kind = Literal["model", "seed", "snapshot", "function"]


class Claim(Fact, frozen=True):
    """A table, or one of its columns, that some config takes to exist. `label` names the test or the exposure."""

    by: Literal["description", "test", "constraint", "exposure", "unique_key"]
    table: TableName
    start: int
    end: int
    label: str = ""
    column: str = ""
    type: str = ""
    # It is no plain name, so only a contract takes it for one.
    is_expression: bool = False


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


class Properties(Struct):
    """What YAML files say. A model is keyed by its name, a source's table by `source.table`, a source by `source.`."""

    declared: dict[str, NodeSettings] = {}
    keys: list[DbtKey] = []
    # The file, by its stem, that `ref()` means by a versioned model's name, or by that name with `_v1` after it.
    versions: dict[str, str] = {}
    # The files that are checked: they hold SQL, or describe nodes.
    scripts: list[str] = []
    # The files that could not be read, each with its fault.
    unreadable: dict[str, str] = {}

    def add(self, other: Properties) -> None:
        self.declared |= other.declared
        self.keys += other.keys
        self.versions |= other.versions
        self.scripts += other.scripts
        self.unreadable |= other.unreadable


class DbtFolder(Properties, kw_only=True):
    """A dbt project, or one of a tool that has the same parts.

    Paths are relative to the project root, and those of folders end with `/`.
    """

    path: str
    # The one that holds its settings.
    file: str
    package: Package = Package()
    # For each folder of nodes, their kind.
    roots: dict[str, Kind] = {}
    macro_paths: tuple[str, ...] = ()
    # Those of its tests and analyses.
    other_paths: tuple[str, ...] = ()
    ignored_paths: tuple[str, ...] = ()
    packages_path: str = ""
    variables: dict[str, Any] = {}
    # By the kind of node, and the path below its root.
    folder_settings: dict[str, NodeSettings] = {}
    # For each package that it configures, the keys of that one's `folder_settings` under which it may enable nodes.
    switches: dict[str, list[str]] = {}
    # Where sources and seeds are.
    named: dict[str, NodeSettings] = {}
    seeds: dict[str, Seed] = {}
    # The names of all the files that `ref()` can mean: models in SQL or Python, snapshots and seeds.
    nodes: list[str] = []
    # Whether a package, or a folder outside the repository, may bring models and sources.
    has_unseen_nodes: bool = False
    # The folders of the repository that it installs as packages.
    local_packages: list[str] = []

    def root_of(self, path: str) -> str:
        """The folder of nodes that a file is in, if any."""
        return max((root for root in self.roots if path.startswith(root)), key=len, default="")

    def kind_of(self, path: str) -> Kind | None:
        return self.roots.get(self.root_of(path))

    def is_model(self, path: str) -> bool:
        return self.kind_of(path) in ("model", "snapshot") and not path.endswith((".yml", ".yaml"))

    def compiles(self, path: str) -> bool:
        return path == self.file or path.startswith((*self.roots, *self.macro_paths, *self.other_paths))

    def runs_tests_in(self, path: str) -> bool:
        """Whether no setting of the project may disable the tests of a properties file."""
        below = f"test:{path.removeprefix(self.root_of(path))}"
        switches = (each.get("enabled", "true") for key, each in self.folder_settings.items() if below.startswith(key))
        return all(each.lower() == "true" for each in switches)

    def settings_of(self, path: str, name: str = "") -> NodeSettings:
        """All that the YAML says of the node in a file. It has the file's name unless it is given one."""
        root = self.root_of(path)
        kind, below = "snapshot" if name else self.roots.get(root, "model"), path[len(root) :]
        *folders, stem = below.rpartition(".")[0].split("/")
        settings = {"name": name or stem, "path": below, "resource_type": kind, "package_name": self.package.name}
        prefix = f"{kind}:"
        for part in ("", *folders, stem, *[name] * bool(name and name != stem)):
            prefix += part and f"{part}/"
            settings |= self.folder_settings.get(prefix, {})
        if name:
            settings |= self.folder_settings.get(f"{kind}:{'/'.join([*folders, name])}/", {})
        return settings | self.declared.get(name or stem, {})


def stem_of(path: str) -> str:
    """Return a file's name without its ending, which is the name of its node."""
    return path.rpartition("/")[2].rpartition(".")[0]
