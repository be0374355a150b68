"""Read the settings of dbt, SQLMesh and Dataform projects, with none of them installed."""

import posixpath
import re
from collections.abc import Callable, Iterator
from typing import Any

from sqlguard.errors import UsageError
from sqlguard.files.vote import folder_of
from sqlguard.model.dbt import HOOK_KEYS, DbtFolder, DbtKey, Kind, NodeSettings, Properties
from sqlguard.model.names import TableName, parse_name
from sqlguard.model.templates import Package
from sqlguard.reading.yaml_values import MOST_VALUES, Fields, InvalidYaml, fields, mappings, typed, untyped

_SETTINGS = """schema database alias materialized enabled target_schema target_database hard_deletes dbt_scd_id
    dbt_updated_at dbt_valid_from dbt_valid_to dbt_is_deleted""".split()
_HOOK = rf"(?m)^[^#\n]*\b(?:{'|'.join(HOOK_KEYS).replace('_', '[-_]')})['\"]?\s*:".encode()
_VERSION = r"""\bv(?:ersion)?\s*=\s*['"]?([\w.]+)"""
_DEFAULTED = r"""\{\{\s*env_var\([^,{}]+,\s*(['"])(?P<default>[^'"]*)\1\s*\)\s*\}\}"""
_CALL = r"""(ref|source)\s*\(\s*['"]([^'"]+)['"](?:\s*,\s*['"]([^'"]+)['"])?"""


def _loaded[Value](load: Callable[[bytes], Value], path: str, data: bytes) -> Value:
    try:
        return load(data)
    except InvalidYaml as fault:
        raise UsageError(f"{path}: not valid YAML: {fault}") from None


def _strings(value: object) -> tuple[str, ...]:
    return tuple(item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str) and item)


def _settings(node: Fields) -> NodeSettings:
    given = {key.removeprefix("+"): value for key, value in (node | fields(node.get("config"))).items()}
    given |= fields(given.get("snapshot_meta_column_names"))
    given.setdefault("alias", given.get("identifier"))
    return {key: value for key in _SETTINGS if isinstance(value := given.get(key), str)}


def read_project(path: str, data: bytes) -> DbtFolder:
    """What `dbt_project.yml` at `path` says."""
    folder = path.removesuffix("dbt_project.yml")
    project = _loaded(untyped, path, data)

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
        for each in mappings(project.get("dispatch"))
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
        scripts=[path] if re.search(_HOOK, data) else [],
    )

    for kind in kinds:
        configured = fields(project.get(f"{kind}s"))
        result.folder_settings[f"{kind}:"] = _settings(configured)
        for count, (key, settings) in enumerate(_folders_in(configured, "")):
            if count > MOST_VALUES:
                raise UsageError(f"{path}: it configures over {MOST_VALUES:,} folders")
            package, _, below = key.partition("/")
            if package == name:
                result.folder_settings[f"{kind}:{below}"] = result.folder_settings.get(f"{kind}:{below}", {}) | settings
            elif settings.get("enabled", "false").lower() != "false":
                result.switches.setdefault(package, []).append(f"{kind}:{below}")
    return result


def _with_defaults(setting: str) -> str:
    """The real environment is never read, so an `env_var` has its default."""
    return re.sub(_DEFAULTED, lambda call: call["default"], setting)


def _folders_in(node: Fields, prefix: str) -> Iterator[tuple[str, NodeSettings]]:
    for name, child in node.items():
        if isinstance(child, Fields) and not name.startswith("+"):
            yield f"{prefix}{name}/", _settings(child)
            yield from _folders_in(child, f"{prefix}{name}/")


def read_variables(path: str, data: bytes, project: str) -> dict[str, Any]:
    """Those under the project's name outrank the others."""
    document = _loaded(typed, path, data)
    given = document.get("vars") if isinstance(document, dict) else None
    given = given if isinstance(given, dict) else {}
    own = given.get(project)
    return {str(name): value for name, value in (given | (own if isinstance(own, dict) else {})).items()}


def read_properties(path: str, data: bytes) -> Properties:
    """A properties file's names and keys."""
    try:
        document = untyped(data)
    except InvalidYaml as fault:
        return Properties(unreadable={path: str(fault)})
    found = Properties()
    for node in (node for kind in ("models", "seeds", "snapshots") for node in mappings(document.get(kind))):
        for name in _strings(node.get("name")):
            if mappings(node.get("versions")):
                _add_versions(found, name, node, path)
            else:
                found.declared[name] = _settings(node)
                found.keys += _keys(TableName(name, dbt="ref"), node, path)
    for source in mappings(document.get("sources")):
        for source_name in _strings(source.get("name")):
            found.declared[f"{source_name}."] = _settings(source)
            for node in mappings(source.get("tables")):
                for name in _strings(node.get("name")):
                    found.declared[f"{source_name}.{name}"] = _settings(node)
                    found.keys += _keys(TableName(name, source_name, dbt="source"), node, path)
    if re.search(_HOOK, data) or any("relation" in node for node in mappings(document.get("snapshots"))):
        found.scripts.append(path)
    return found


def _add_versions(found: Properties, name: str, node: Fields, path: str) -> None:
    """Each version is a model of its own, which inherits the settings, and the keys on the columns that it keeps."""
    versions = {number: each for each in mappings(node.get("versions")) for number in _strings(each.get("v"))}
    newest = max(versions, key=lambda number: (len(number.partition(".")[0]), number), default="")
    latest = "".join(_strings(node.get("latest_version"))) or newest
    for number, version in versions.items():
        versioned = f"{name}_v{number}"
        stem = "".join(_strings(version.get("defined_in"))) or versioned
        own = {"name": name, "version": number, "alias": versioned.replace(".", "_")}
        found.declared[stem] = own | _settings(node) | _settings(version)
        found.versions |= dict.fromkeys([versioned, *[name] * (number == latest)], stem)
        table, lists = TableName(versioned, dbt="ref"), mappings(version.get("columns"))
        dropped = {column for each in lists for column in _strings(each.get("exclude"))}
        inherited = [key for key in _keys(table, node, path) if dropped.isdisjoint(key.columns)]
        found.keys += [*inherited, *_keys(table, version, path)]


def _keys(table: TableName, node: Fields, path: str) -> Iterator[DbtKey]:
    for owner in (node, *mappings(node.get("columns"))):
        own = () if owner is node else _strings(owner.get("name"))
        for kind, arguments in _checks(owner):
            listed = ("columns", "combination_of_columns", "column_name")
            columns = own or next(filter(None, (_strings(arguments.get(key)) for key in listed)), ())
            line = max(arguments.line, owner.line)
            if not columns or not all(re.fullmatch(r"[\w $#]+", column) for column in columns):
                continue
            is_partial = "where" in arguments or "where" in fields(arguments.get("config"))
            if kind in ("unique", "primary_key", "unique_combination_of_columns") and not is_partial:
                yield DbtKey(table, columns, path, line, primary=kind != "unique" or bool(own) or len(columns) == 1)
            elif kind in ("relationships", "foreign_key") and (reference := _parent(arguments)):
                yield DbtKey(table, columns, path, line, False, *reference)


def _checks(owner: Fields) -> Iterator[tuple[str, Fields]]:
    """Each test and constraint, by its kind, with its arguments."""
    tests = [owner.get("tests"), owner.get("data_tests")]
    for test in (test for listed in tests if isinstance(listed, list) for test in listed):
        named = test.items() if isinstance(test, Fields) else [(str(test), None)]
        for name, given in [(str(test["test_name"]), test)] if "test_name" in fields(test) else named:
            arguments = Fields(fields(given) | fields(fields(given).get("arguments")))
            arguments.line = fields(test).line
            yield name.rpartition(".")[2], arguments
    for constraint in mappings(owner.get("constraints")):
        yield str(constraint.get("type")), constraint


def _parent(arguments: Fields) -> tuple[TableName, tuple[str, ...]] | None:
    target = "".join(_strings(arguments.get("to")) or _strings(arguments.get("expression")))
    columns = _strings(arguments.get("field")) or _strings(arguments.get("to_columns"))
    if call := re.search(_CALL, target):
        if call[1] == "source" and call[3]:
            return TableName(call[3], call[2], dbt="source"), columns
        version = re.search(_VERSION, target[call.end() :])
        return TableName((call[3] or call[2]) + (f"_v{version[1]}" if version else ""), dbt="ref"), columns
    name, _, listed = re.sub(r"\{\{.*?\}\}\.", "", target).partition("(")
    return (parse_name(name), columns or tuple(re.findall(r"\w+", listed))) if name.strip() else None


def read_dataform(path: str, data: bytes) -> DbtFolder:
    """`workflow_settings.yaml`, or the older `dataform.json`, which is YAML too."""
    settings, folder = _config(path, data.replace(b"\t", b" ")), folder_of(path)
    schema = str(settings.get("defaultDataset") or settings.get("defaultSchema") or "")
    return DbtFolder(
        path=folder,
        file=path,
        roots={f"{folder}definitions/": "model"},
        folder_settings={"model:": {"schema": schema if re.fullmatch(r"\w+", schema) else ""}},
        variables=_given(settings.get("vars")),
    )


def read_sqlmesh(path: str, data: bytes) -> DbtFolder | None:
    """Return None for another tool's file of the same name."""
    if not re.search(rb"\bmodel_defaults\b", data):
        return None
    folder = folder_of(path)
    variables = {} if path.endswith(".py") else _given(_config(path, data).get("variables"))
    return DbtFolder(
        path=folder, file=path, package=Package("_"), macro_paths=(f"{folder}macros/",), variables=variables
    )


def _config(path: str, data: bytes) -> dict[str, Any]:
    """SQLMesh fills in the tags of its config before it reads that."""
    return _given(_loaded(typed, path, re.sub(rb"\{\{[^\n]*?\}\}", b"", data)))


def _given(value: object) -> dict[str, Any]:
    return {str(key): each for key, each in value.items() if each not in (None, "")} if isinstance(value, dict) else {}
