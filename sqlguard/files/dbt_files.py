"""Read a dbt project's YAML and manifest, with no dbt installed."""

import json
import posixpath
import re
from collections.abc import Iterator
from typing import Any

import yaml

from sqlguard.errors import UsageError
from sqlguard.model.dbt import DbtFolder, DbtKey, NodeSettings
from sqlguard.model.names import TableName, parse_name

_SETTINGS = ("schema", "database", "alias", "materialized")
_CALL = re.compile(r"""(ref|source)\s*\(\s*['"]([^'"]+)['"](?:\s*,\s*['"]([^'"]+)['"])?""")
# Every scalar stays a string, so that a column called `on` or `no` keeps its name.
_LOADER: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class _Mapping(dict[str, Any]):
    line = 1


def _plain(node: yaml.Node, seen: dict[int, Any]) -> Any:
    if isinstance(node, yaml.ScalarNode):
        return "" if node.value in ("null", "~") else node.value
    if id(node) not in seen:
        seen[id(node)] = None
        if isinstance(node, yaml.SequenceNode):
            seen[id(node)] = [_plain(item, seen) for item in node.value]
        else:
            mapping = _Mapping((str(key.value), _plain(value, seen)) for key, value in node.value)
            mapping.line = node.start_mark.line + 1
            for merged in _mappings(mapping.pop("<<", None)):
                mapping.update(merged | mapping)
            seen[id(node)] = mapping
    return seen[id(node)]


def _load(data: bytes) -> _Mapping:
    node = yaml.compose(data, Loader=_LOADER)
    return _mapping(node and _plain(node, {}))


def fault_in(error: Exception) -> str:
    """What is wrong and where, without the excerpt that PyYAML adds."""
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return f"line {error.problem_mark.line + 1}: {error.problem}"
    return str(error).partition("\n")[0]


def _mapping(value: object) -> _Mapping:
    return value if isinstance(value, _Mapping) else _Mapping()


def _mappings(value: object) -> list[_Mapping]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, _Mapping)]


def _strings(value: object) -> tuple[str, ...]:
    return tuple(item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str) and item)


def _settings(node: _Mapping) -> NodeSettings:
    given = {key.removeprefix("+"): value for key, value in (node | _mapping(node.get("config"))).items()}
    given.setdefault("alias", given.get("identifier"))
    return {key: value for key in _SETTINGS if isinstance(value := given.get(key), str) and value}


def read_project(path: str, data: bytes) -> DbtFolder:
    """What `dbt_project.yml` at `path` says."""
    folder = path.removesuffix("dbt_project.yml")
    try:
        project = _load(data)
    except yaml.YAMLError as error:
        raise UsageError(f"{path}: not valid YAML: {fault_in(error)}") from None

    def folders(*keys: str, default: str) -> tuple[str, ...]:
        given = next(filter(None, (_strings(project.get(key)) for key in keys)), (default,))
        return tuple(f"{posixpath.normpath(folder + name)}/".removeprefix("./") for name in given)

    models = folders("model-paths", "source-paths", default="models")
    target = folders("target-path", default="target")
    packages = folders("packages-install-path", default="dbt_packages")
    result = DbtFolder(
        folder,
        models + folders("snapshot-paths", default="snapshots"),
        (*target, *packages, f"{folder}target/", f"{folder}dbt_packages/", f"{folder}dbt_modules/"),
        f"{target[0]}manifest.json",
    )

    def inherit(node: _Mapping, prefix: str) -> None:
        for root in models:
            result.folder_settings[root + prefix] = result.folder_settings.get(root + prefix, {}) | _settings(node)
        for name, child in node.items():
            if isinstance(child, _Mapping) and not name.startswith("+"):
                inherit(child, f"{prefix}{name}/")

    configured = _mapping(project.get("models"))
    result.folder_settings[""] = _settings(configured)
    inherit(_mapping(configured.get(project.get("name", ""))), "")
    return result


def read_properties(folder: DbtFolder, path: str, data: bytes) -> None:
    """Add a properties file's names and keys. Raises yaml.YAMLError."""
    document = _load(data)
    for node in (node for kind in ("models", "seeds", "snapshots") for node in _mappings(document.get(kind))):
        for name in _strings(node.get("name")):
            folder.declared[name] = _settings(node)
            folder.keys += _keys(TableName(name, dbt="ref"), node, path)
    for source in _mappings(document.get("sources")):
        for source_name in _strings(source.get("name")):
            folder.declared[f"{source_name}."] = _settings(source)
            for node in _mappings(source.get("tables")):
                for name in _strings(node.get("name")):
                    folder.declared[f"{source_name}.{name}"] = _settings(node)
                    folder.keys += _keys(TableName(name, source_name, dbt="source"), node, path)


def _keys(table: TableName, node: _Mapping, path: str) -> Iterator[DbtKey]:
    for owner in (node, *_mappings(node.get("columns"))):
        own = () if owner is node else _strings(owner.get("name"))
        for kind, arguments in _checks(owner):
            listed = ("columns", "combination_of_columns", "column_name")
            columns = own or next(filter(None, (_strings(arguments.get(key)) for key in listed)), ())
            line = max(arguments.line, owner.line)
            if not columns or not all(re.fullmatch(r"[\w $#]+", column) for column in columns):
                continue
            is_partial = "where" in arguments or "where" in _mapping(arguments.get("config"))
            if kind in ("unique", "primary_key", "unique_combination_of_columns") and not is_partial:
                yield DbtKey(table, columns, path, line, primary=kind != "unique" or bool(own) or len(columns) == 1)
            elif kind in ("relationships", "foreign_key") and (reference := _parent(arguments)):
                yield DbtKey(table, columns, path, line, False, *reference)


def _checks(owner: _Mapping) -> Iterator[tuple[str, _Mapping]]:
    """Each test and constraint, by its kind, with its arguments."""
    tests = [owner.get("tests"), owner.get("data_tests")]
    for test in (test for listed in tests if isinstance(listed, list) for test in listed):
        for name, given in test.items() if isinstance(test, _Mapping) else [(str(test), None)]:
            arguments = _Mapping(_mapping(given) | _mapping(_mapping(given).get("arguments")))
            arguments.line = _mapping(test).line
            yield name.rpartition(".")[2], arguments
    for constraint in _mappings(owner.get("constraints")):
        yield str(constraint.get("type")), constraint


def _parent(arguments: _Mapping) -> tuple[TableName, tuple[str, ...]] | None:
    target = "".join(_strings(arguments.get("to")) or _strings(arguments.get("expression")))
    columns = _strings(arguments.get("field")) or _strings(arguments.get("to_columns"))
    if call := _CALL.search(target):
        is_source = call[1] == "source" and call[3]
        return (
            TableName(call[3], call[2], dbt="source") if is_source else TableName(call[3] or call[2], dbt="ref")
        ), columns
    name, _, listed = re.sub(r"\{\{.*?\}\}\.", "", target).partition("(")
    return (parse_name(name), columns or tuple(re.findall(r"\w+", listed))) if name.strip() else None


def read_manifest(folder: DbtFolder, data: bytes) -> None:
    """Add the names that dbt itself resolved. Raises ValueError."""
    manifest = json.loads(data)
    try:
        nodes = [*manifest.get("nodes", {}).values(), *manifest.get("sources", {}).values()]
        for node in nodes:
            if node["resource_type"] in ("model", "seed", "snapshot", "source"):
                key = f"{node['source_name']}.{node['name']}" if "source_name" in node else node["name"]
                is_ephemeral = node.get("config", {}).get("materialized") == "ephemeral"
                folder.compiled[key] = {} if is_ephemeral else _settings(_Mapping({**node, "config": None}))
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError(error) from None
