"""Read the settings of SQLMesh and Dataform projects."""

import re
from typing import Any

import yaml

from sqlguard.errors import UsageError
from sqlguard.files.dbt_files import fault_in, typed_yaml
from sqlguard.files.vote import folder_of
from sqlguard.model.dbt import DbtFolder
from sqlguard.model.templates import Package


def read_dataform(path: str, data: bytes) -> DbtFolder:
    """`workflow_settings.yaml`, or the older `dataform.json`, which is YAML too."""
    settings, folder = _settings(path, data.replace(b"\t", b" ")), folder_of(path)
    schema = str(settings.get("defaultDataset") or settings.get("defaultSchema") or "")
    return DbtFolder(
        path=folder,
        file=path,
        roots={f"{folder}definitions/": "model"},
        folder_settings={"model:": {"schema": schema if re.fullmatch(r"\w+", schema) else ""}},
        variables=_mapping(settings.get("vars")),
    )


def read_sqlmesh(path: str, data: bytes) -> DbtFolder:
    folder = folder_of(path)
    variables = {} if path.endswith(".py") else _mapping(_settings(path, data).get("variables"))
    return DbtFolder(
        path=folder, file=path, package=Package("_"), macro_paths=(f"{folder}macros/",), variables=variables
    )


def _settings(path: str, data: bytes) -> dict[str, Any]:
    try:
        # SQLMesh fills in the tags of its config before it reads that.
        return _mapping(typed_yaml(re.sub(rb"\{\{[^\n]*?\}\}", b"", data)))
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not valid YAML: {fault_in(error)}") from None


def _mapping(value: object) -> dict[str, Any]:
    return {str(key): each for key, each in value.items() if each not in (None, "")} if isinstance(value, dict) else {}
