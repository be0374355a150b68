"""Which nodes a `ref()` or `source()` can name, and whether that list is whole."""

from typing import NamedTuple

from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.model.names import TableName


class Choices(NamedTuple):
    names: list[str]
    is_whole: bool
    project_file: str


def dbt_choices(catalogue: Catalogue, name: TableName, path: str) -> Choices | None:
    """What a `ref()` or `source()` could have named. None if it names something, or no project is known."""
    own = catalogue.dbt.folder_of(path)
    key = f"{name.schema}.{name.name}" if name.dbt == "source" else name.name
    # A package's models may refer to those of the project that installs it, such as its own tests.
    if not own or own.unreadable or key in catalogue.memo.keep(_dbt_names, catalogue):
        return None
    if name.dbt == "ref" and catalogue.index.other_makers(key.lower()):
        return None
    project_file = f"{own.path}dbt_project.yml"
    if name.dbt == "ref":
        return Choices(own.nodes, not own.has_unseen_nodes, project_file)
    prefix = f"{name.schema}."
    tables = [each.removeprefix(prefix) for each in own.declared if each.startswith(prefix) and each != prefix]
    return Choices(tables, prefix in own.declared or not own.has_unseen_nodes, project_file)


def _dbt_names(catalogue: Catalogue) -> set[str]:
    return {name for folder in catalogue.dbt.folders for name in (*folder.nodes, *folder.declared)}
