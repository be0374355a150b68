"""Read a dbt project's YAML, with no dbt installed."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any

import yaml

from sqlguard.errors import UsageError
from sqlguard.model.dbt import HOOK_KEYS, DbtFolder, DbtKey, Kind, NodeSettings, Properties
from sqlguard.model.names import TableName, parse_name
from sqlguard.model.templates import Package

_SETTINGS = """schema database alias materialized enabled target_schema target_database hard_deletes dbt_scd_id
    dbt_updated_at dbt_valid_from dbt_valid_to dbt_is_deleted""".split()
_HOOK = re.compile(rf"^[^#\n]*\b(?:{'|'.join(HOOK_KEYS).replace('_', '[-_]')})['\"]?\s*:".encode(), re.M)
_VERSION = re.compile(r"""\bv(?:ersion)?\s*=\s*['"]?([\w.]+)""")
# In a file of settings. An alias can make a few lines into millions.
_MOST_VALUES = 200_000
_DEFAULTED = re.compile(r"""\{\{\s*env_var\([^,{}]+,\s*(['"])(?P<default>[^'"]*)\1\s*\)\s*\}\}""")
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
    given |= _mapping(given.get("snapshot_meta_column_names"))
    given.setdefault("alias", given.get("identifier"))
    return {key: value for key in _SETTINGS if isinstance(value := given.get(key), str)}


def read_project(path: str, data: bytes) -> DbtFolder:
    """What `dbt_project.yml` at `path` says."""
    folder = path.removesuffix("dbt_project.yml")
    try:
        project = _load(data)
    except yaml.YAMLError as error:
        raise UsageError(f"{path}: not valid YAML: {fault_in(error)}") from None

    def folders(*keys: str, default: str) -> tuple[str, ...]:
        given = next(filter(None, (_strings(project.get(key)) for key in keys)), (default,))
        return tuple(f"{posixpath.normpath(folder + name)}/".removeprefix("./") for name in map(_with_defaults, given))

    kinds: dict[Kind, tuple[str, ...]] = {
        "function": folders("function-paths", default="functions"),
        "seed": folders("seed-paths", "data-paths", default="seeds"),
        "snapshot": folders("snapshot-paths", default="snapshots"),
        "model": folders("model-paths", "source-paths", default="models"),
    }
    target = folders("target-path", default="target")
    packages = folders("packages-install-path", "modules-path", default="dbt_packages")
    name = "".join(_strings(project.get("name"))) or "_"
    orders = {
        "".join(_strings(each.get("macro_namespace"))): list(_strings(each.get("search_order")))
        for each in _mappings(project.get("dispatch"))
    }
    result = DbtFolder(
        path=folder,
        file=path,
        package=Package(name, orders),
        roots={root: kind for kind, roots in kinds.items() for root in roots},
        macro_paths=folders("macro-paths", default="macros"),
        ignored_paths=(*target, *packages, f"{folder}target/", f"{folder}dbt_packages/", f"{folder}dbt_modules/"),
        packages_path=packages[0],
        variables=read_variables(path, data, name) if "vars" in project else {},
        scripts=[path] if _HOOK.search(data) else [],
    )

    for kind in kinds:
        configured = _mapping(project.get(f"{kind}s"))
        result.folder_settings[f"{kind}:"] = _settings(configured)
        for count, (key, settings) in enumerate(_folders_in(configured, "")):
            if count > _MOST_VALUES:
                raise UsageError(f"{path}: it configures over {_MOST_VALUES:,} folders")
            package, _, below = key.partition("/")
            if package == name:
                result.folder_settings[f"{kind}:{below}"] = result.folder_settings.get(f"{kind}:{below}", {}) | settings
            elif settings.get("enabled", "false").lower() != "false":
                result.switches.setdefault(package, []).append(f"{kind}:{below}")
    return result


def _with_defaults(setting: str) -> str:
    """The real environment is never read, so an `env_var` has its default."""
    return _DEFAULTED.sub(lambda call: call["default"], setting)


def _folders_in(node: _Mapping, prefix: str) -> Iterator[tuple[str, NodeSettings]]:
    for name, child in node.items():
        if isinstance(child, _Mapping) and not name.startswith("+"):
            yield f"{prefix}{name}/", _settings(child)
            yield from _folders_in(child, f"{prefix}{name}/")


def typed_yaml(data: bytes) -> Any:
    """Here a scalar has its type, as far as that is one of JSON's. Raises yaml.YAMLError and ValueError."""
    left = _MOST_VALUES

    def plain(value: object) -> Any:
        nonlocal left
        if (left := left - 1) < 0:
            raise ValueError(f"it holds over {_MOST_VALUES:,} values")
        if isinstance(value, dict):
            return {key if isinstance(key, int) else str(key): plain(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(plain, value))
        is_simple = value is None or isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**63)
        return value if is_simple else str(value)

    return plain(yaml.load(data, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))


def read_variables(path: str, data: bytes, project: str) -> dict[str, Any]:
    """Those under the project's name outrank the others."""
    try:
        document = typed_yaml(data)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not valid YAML: {fault_in(error)}") from None
    given = document.get("vars") if isinstance(document, dict) else None
    given = given if isinstance(given, dict) else {}
    own = given.get(project)
    return {str(name): value for name, value in (given | (own if isinstance(own, dict) else {})).items()}


def read_properties(path: str, data: bytes) -> Properties:
    """A properties file's names and keys."""
    try:
        document = _load(data)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        return Properties(unreadable={path: fault_in(error)})
    found = Properties()
    for node in (node for kind in ("models", "seeds", "snapshots") for node in _mappings(document.get(kind))):
        for name in _strings(node.get("name")):
            if _mappings(node.get("versions")):
                _add_versions(found, name, node, path)
            else:
                found.declared[name] = _settings(node)
                found.keys += _keys(TableName(name, dbt="ref"), node, path)
    for source in _mappings(document.get("sources")):
        for source_name in _strings(source.get("name")):
            found.declared[f"{source_name}."] = _settings(source)
            for node in _mappings(source.get("tables")):
                for name in _strings(node.get("name")):
                    found.declared[f"{source_name}.{name}"] = _settings(node)
                    found.keys += _keys(TableName(name, source_name, dbt="source"), node, path)
    if _HOOK.search(data) or any("relation" in node for node in _mappings(document.get("snapshots"))):
        found.scripts.append(path)
    return found


def _add_versions(found: Properties, name: str, node: _Mapping, path: str) -> None:
    """Each version is a model of its own, which inherits the settings, and the keys on the columns that it keeps."""
    versions = {number: each for each in _mappings(node.get("versions")) for number in _strings(each.get("v"))}
    newest = max(versions, key=lambda number: (len(number.partition(".")[0]), number), default="")
    latest = "".join(_strings(node.get("latest_version"))) or newest
    for number, version in versions.items():
        versioned = f"{name}_v{number}"
        stem = "".join(_strings(version.get("defined_in"))) or versioned
        own = {"name": name, "version": number, "alias": versioned.replace(".", "_")}
        found.declared[stem] = own | _settings(node) | _settings(version)
        found.versions |= dict.fromkeys([versioned, *[name] * (number == latest)], stem)
        table, lists = TableName(versioned, dbt="ref"), _mappings(version.get("columns"))
        dropped = {column for each in lists for column in _strings(each.get("exclude"))}
        inherited = [key for key in _keys(table, node, path) if dropped.isdisjoint(key.columns)]
        found.keys += [*inherited, *_keys(table, version, path)]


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
        named = test.items() if isinstance(test, _Mapping) else [(str(test), None)]
        for name, given in [(str(test["test_name"]), test)] if "test_name" in _mapping(test) else named:
            arguments = _Mapping(_mapping(given) | _mapping(_mapping(given).get("arguments")))
            arguments.line = _mapping(test).line
            yield name.rpartition(".")[2], arguments
    for constraint in _mappings(owner.get("constraints")):
        yield str(constraint.get("type")), constraint


def _parent(arguments: _Mapping) -> tuple[TableName, tuple[str, ...]] | None:
    target = "".join(_strings(arguments.get("to")) or _strings(arguments.get("expression")))
    columns = _strings(arguments.get("field")) or _strings(arguments.get("to_columns"))
    if call := _CALL.search(target):
        if call[1] == "source" and call[3]:
            return TableName(call[3], call[2], dbt="source"), columns
        version = _VERSION.search(target, call.end())
        return TableName((call[3] or call[2]) + (f"_v{version[1]}" if version else ""), dbt="ref"), columns
    name, _, listed = re.sub(r"\{\{.*?\}\}\.", "", target).partition("(")
    return (parse_name(name), columns or tuple(re.findall(r"\w+", listed))) if name.strip() else None
