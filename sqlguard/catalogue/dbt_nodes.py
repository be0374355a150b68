"""Which nodes a `ref()` or `source()` can name, and whether that list is whole."""

from typing import NamedTuple

from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.catalogue.dbt import NODE, NODES
from sqlguard.model.names import TableName


class Choices(NamedTuple):
    names: list[str]
    is_whole: bool
    project_file: str
    # Where the name was looked for.
    among: str = "the dbt project"


def dbt_choices(catalogue: Catalogue, name: TableName, path: str) -> Choices | None:
    """What a `ref()` or `source()` could have named. None if it names something, or no project is known."""
    own = catalogue.dbt.folder_of(path)
    key = f"{name.schema}.{name.name}" if name.dbt == "source" else name.name
    if not own or own.unreadable:
        return None
    project_file = f"{own.path}dbt_project.yml"
    catalogue.tracker.note((NODE, key))
    # dbt skips a test of a disabled node, but refuses a model that reads one.
    if key in catalogue.dbt.disabled and ("enabled", "yes") in catalogue.index.summary(path).model_config:
        return Choices([], not (own.has_unseen_nodes or name.schema), project_file, "the dbt project's enabled nodes")
    if key in catalogue.dbt.names or (name.dbt == "ref" and catalogue.index.other_makers(key.lower())):
        return None
    if name.dbt == "ref":
        catalogue.tracker.note(NODES)
        return Choices(own.nodes, not own.has_unseen_nodes, project_file)
    prefix = f"{name.schema}."
    tables = [each.removeprefix(prefix) for each in own.declared if each.startswith(prefix) and each != prefix]
    return Choices(tables, prefix in own.declared or not own.has_unseen_nodes, project_file)
