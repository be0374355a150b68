"""Read the settings of dbt, SQLMesh and Dataform projects, with none of them installed."""

import posixpath
import re
from collections.abc import Callable, Iterator
from typing import Any

from sqlguard.errors import UsageError
from sqlguard.files.vote import folder_of
from sqlguard.model.dbt import CONTRACT, HOOK_KEYS, DbtFolder, DbtKey, Kind, NodeSettings, Properties
from sqlguard.model.templates import Package
from sqlguard.reading.templates.properties import Entry, checks, entries
from sqlguard.reading.yaml_values import MOST_VALUES, Fields, InvalidYaml, fields, mappings, strings, typed, untyped

_SETTINGS = """schema database alias materialized enabled target_schema target_database hard_deletes dbt_scd_id
    dbt_updated_at dbt_valid_from dbt_valid_to dbt_is_deleted incremental_strategy contract""".split()
_HOOK = rf"(?m)^[^#\n]*\b(?:{'|'.join(HOOK_KEYS).replace('_', '[-_]')})['\"]?\s*:".encode()
_DEFAULTED = r"""\{\{\s*env_var\([^,{}]+,\s*(['"])(?P<default>[^'"]*)\1\s*\)\s*\}\}"""


def _loaded[Value](load: Callable[[bytes], Value], path: str, data: bytes) -> Value:
    try:
        return load(data)
    except InvalidYaml as fault:
        raise UsageError(f"{path}: not valid YAML: {fault}") from None


def _settings(node: Fields) -> NodeSettings:
    given = {key.removeprefix("+"): value for key, value in (node | fields(node.get("config"))).items()}
    given |= fields(given.get("snapshot_meta_column_names"))
    given[CONTRACT] = fields(given.get(CONTRACT)).get("enforced")
    given.setdefault("alias", given.get("identifier"))
    return {key: value for key in _SETTINGS if isinstance(value := given.get(key), str)}


def read_project(path: str, data: bytes) -> DbtFolder:
    """What `dbt_project.yml` at `path` says."""
    folder = path.removesuffix("dbt_project.yml")
    project = _loaded(untyped, path, data)

    def folders(*keys: str, default: str) -> tuple[str, ...]:
        given = strings(project, *keys) or (default,)
        return tuple(f"{posixpath.normpath(folder + name)}/".removeprefix("./") for name in map(_with_defaults, given))

    kinds: dict[Kind, tuple[str, ...]] = {
        "function": folders("function-paths", default="functions"),
        "seed": folders("seed-paths", "data-paths", default="seeds"),
        "snapshot": folders("snapshot-paths", default="snapshots"),
        "model": folders("model-paths", "source-paths", default="models"),
    }
    target = folders("target-path", default="target")
    packages = folders("packages-install-path", "modules-path", default="dbt_packages")
    name = "".join(strings(project, "name")) or "_"
    orders = {
        "".join(strings(each, "macro_namespace")): list(strings(each, "search_order"))
        for each in mappings(project.get("dispatch"))
    }
    result = DbtFolder(
        path=folder,
        file=path,
        package=Package(name, orders),
        roots={root: kind for kind, roots in kinds.items() for root in roots},
        macro_paths=folders("macro-paths", default="macros"),
        other_paths=(*folders("test-paths", default="tests"), *folders("analysis-paths", default="analyses")),
        ignored_paths=(*target, *packages, f"{folder}target/", f"{folder}dbt_packages/", f"{folder}dbt_modules/"),
        packages_path=packages[0],
        variables=read_variables(path, data, name) if "vars" in project else {},
        scripts=[path] if re.search(_HOOK, data) else [],
    )

    for kind in (*kinds, "test"):
        configured = fields(project.get(f"{kind}s") or project.get(f"data_{kind}s"))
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
    for source in mappings(document.get("sources")):
        found.declared |= {f"{name}.": _settings(source) for name in strings(source, "name")}
    for entry in entries(document):
        table, node = entry
        if "v" in node:
            _add_version(found, entry)
        else:
            found.declared[f"{table.schema}.{table.name}".removeprefix(".")] = _settings(node)
        found.keys += _keys(entry, path)
    if found.declared or "exposures" in document or re.search(_HOOK, data):
        found.scripts.append(path)
    return found


def _add_version(found: Properties, entry: Entry) -> None:
    """Each version is a model of its own."""
    versioned, node = entry.table.name, entry.node
    name, number = ("".join(strings(node, key)) for key in ("name", "v"))
    numbers = [number for each in mappings(node.get("versions")) for number in strings(each, "v")]
    newest = max(numbers, key=lambda number: (len(number.partition(".")[0]), number), default="")
    latest, stem = "".join(strings(node, "latest_version")) or newest, "".join(strings(node, "defined_in")) or versioned
    found.declared[stem] = {"name": name, "version": number, "alias": versioned.replace(".", "_")} | _settings(node)
    found.versions |= dict.fromkeys([versioned, *[name] * (number == latest)], stem)


def _keys(entry: Entry, path: str) -> Iterator[DbtKey]:
    for check in checks(entry.node):
        kind, columns = check.kind.rpartition(".")[2], check.columns
        if not columns or not all(re.fullmatch(r"[\w $#]+", column) for column in columns):
            continue
        if kind in ("unique", "primary_key", "unique_combination_of_columns") and "where" not in check.arguments:
            yield DbtKey(entry.table, columns, path, check.line, primary=kind != "unique" or len(columns) == 1)
        elif parent := check.parent:
            yield DbtKey(entry.table, columns, path, check.line, False, *parent)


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
