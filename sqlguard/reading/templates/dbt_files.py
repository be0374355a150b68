"""Render each kind of file in a dbt project: models, snapshots, macros, and the YAML that holds hooks."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from sqlguard.model import sqmake
from sqlguard.model.dbt import CONTRACT, HOOK_KEYS, KEYED, SWITCHED_ON, NodeSettings
from sqlguard.model.ddl import ColumnDefinition
from sqlguard.model.dialects import DIALECTS
from sqlguard.model.facts import Settings
from sqlguard.model.names import TableName
from sqlguard.model.templates import Library
from sqlguard.reading.excerpt import Excerpt, Holes, concatenate
from sqlguard.reading.rendering import Model, Rendering, invalid
from sqlguard.reading.templates.dbt import THIS, Dbt, adapters_of
from sqlguard.reading.templates.dbt_claims import claims_in, unique_key
from sqlguard.reading.templates.dbt_macros import DBT
from sqlguard.reading.templates.dbt_names import named
from sqlguard.reading.templates.renderer import Renderer
from sqlguard.reading.templates.syntax import OUTPUT, Node, NotJinja, Template, parse, parse_shared
from sqlguard.reading.templates.values import Test, Text, is_open
from sqlguard.reading.yaml_values import Fields, InvalidYaml, Scalar, fields, mappings, placed, untyped

_NOT_JINJA = "the file is not a valid Jinja template"
_WAREHOUSES = {*DIALECTS, "sqlserver", "synapse", "fabric", "athena", "spark", "clickhouse", "trino"}
_CONTRACTED = ("table", "view", "incremental")
_STRATEGY = "incremental_strategy"
# An adapter of these may append unless it is told to merge.
_APPENDING = ("trino", "hive", "databricks", "ansi", "")
_DISABLED = re.compile(r"""\benabled['"]?\s*[=:]\s*['"]?[Ff]alse['"]?\s*[,)}]""")


def render(text: str, holes: Holes, settings: Settings, library: Library) -> Rendering:
    project = _File(text, holes, settings, library)
    try:
        if settings.dbt == "yaml":
            project.add_yaml()
        else:
            project.add_sql()
    except NotJinja:
        models = [Model(THIS)] * (settings.dbt == "model")
        return Rendering([Excerpt(text)], gaps=[invalid(0, len(text), _NOT_JINJA)], models=models)
    return project.renderer.finish()


class _File:
    def __init__(self, text: str, holes: Holes, settings: Settings, library: Library) -> None:
        self._text, self._role, self._library = text, settings.dbt, library
        self._dialect = settings.dialect or settings.likely_dialect
        self._adapters = adapters_of(settings.dialect)
        adapters = self._adapters[0]
        given = {Test("target.type", "in", tuple(adapters)): True} if adapters else {}
        host = partial(Dbt, dialect=self._dialect, is_certain=bool(settings.dialect))
        self.renderer = Renderer(text, holes, host, given)
        self.renderer.this = None

    def add_sql(self) -> None:
        frame, renderer = parse(Excerpt(self._text)), self.renderer
        renderer.note_comments(frame)
        renderer.result.gaps += [invalid(*span, "this tag is not valid Jinja") for span in frame.faults]
        snapshots = [node for node in frame.body if node.kind == "snapshot"]
        for node in snapshots:
            self._add_model(frame, node.body, Model(TableName(node.head, dbt="this"), start=node.start))
        if self._role == "model" and not snapshots:
            self._add_model(frame, frame.body, Model(THIS))
        elif self._role == "macros":
            # dbt ignores what stands between macros.
            renderer.add(frame, body=[node for node in frame.body if node.body])
        elif (self._library.ask("node") or {}).get("resource_type") == "function":
            # Its body may be a bare expression.
            renderer.add_fragment(frame)
        elif not snapshots:
            renderer.add(frame)
        renderer.add_idle_macros(self._is_for_this_warehouse)

    def _is_for_this_warehouse(self, node: Node) -> bool:
        """`adapter.dispatch` never picks `athena__load` on Snowflake."""
        prefix, _, name = getattr(node.head, "name", "").partition("__")
        own, inherited = self._adapters
        return not (own and name and prefix in _WAREHOUSES) or prefix in (*own, *inherited)

    def _add_model(self, frame: Template, body: list[Node], model: Model) -> None:
        renderer, is_snapshot = self.renderer, model.table != THIS
        renderer.this = model.table
        runs = renderer.add(frame, model, body)
        config = runs[0].config if runs else {}
        given: NodeSettings = self._library.ask("node", model.table.name if is_snapshot else "") or {}
        switch = str(config.get("enabled", given.get("enabled", True))).lower()
        given = given | {key: _setting(value) for key, value in config.items() if isinstance(value, str)}
        given |= {key: "" for key, value in config.items() if value is None}
        # One that a variable turns off is turned on somewhere.
        outside_ifs = (frame.text[node.start : node.end] for node in body if node.kind == OUTPUT)
        is_literal = "enabled" not in config or any(map(_DISABLED.search, outside_ifs))
        model.is_disabled = switch == "false" and is_literal and SWITCHED_ON not in given
        materialized = given.get("materialized", "")
        model.is_custom = materialized.isidentifier() and materialized not in DBT["materializations"].split()
        prefix = f"{model.table.name}/" * is_snapshot
        settings = named(self._library, self._dialect, given)
        settings["enabled"] = "" if model.is_disabled else "yes" if switch == "true" else "maybe"
        settings |= self._enforced(given, config, is_snapshot)
        self._claim_key(model.table, config.get("unique_key"))
        renderer.result.config |= {prefix + key: value for key, value in settings.items()}
        if is_snapshot or given.get("materialized") == "snapshot":
            model.columns = _snapshot_columns(given, config.get("snapshot_meta_column_names"))
        for hook, tag in dict.fromkeys(each for run in runs for each in run.hooks):
            self._add_hook(hook, tag)

    def _enforced(self, given: NodeSettings, config: dict[str, Any], is_snapshot: bool) -> NodeSettings:
        """Return the settings that say what dbt holds a model to."""
        kind, strategy = "snapshot" if is_snapshot else given.get("materialized", "view"), given.get(_STRATEGY, "")
        contract = config[CONTRACT].get("enforced") if isinstance(config.get(CONTRACT), dict) else given.get(CONTRACT)
        found = {CONTRACT: "yes"} if str(contract).lower() == "true" and kind in _CONTRACTED else {}
        if kind == "snapshot" or (kind == "incremental" and strategy not in ("append", "insert_overwrite")):
            is_sure = strategy in ("merge", "delete+insert") or (not strategy and self._dialect not in _APPENDING)
            found[KEYED] = "yes" if is_sure or kind == "snapshot" else "maybe"
        return found

    def _claim_key(self, table: TableName, key: object) -> None:
        span = max(self._text.find("unique_key"), 0), len(self._text)
        parts: list[Any] = list(key) if isinstance(key, list | tuple) else [key]
        if all(isinstance(part, str) and not is_open(part) for part in parts):
            self.renderer.result.claims += unique_key(table, [Scalar.at(part, span) for part in parts], self._text)

    def _add_hook(self, hook: str, tag: tuple[int, int]) -> None:
        """A hook is a template itself. One that is written out in the file is checked where it stands."""
        start = self._text.find(hook, *tag) if hook in self._text[slice(*tag)] else self._text.find(hook)
        with self._as_hook(*tag):
            if start >= 0:
                self.renderer.add_fragment(parse(Excerpt(self._text).slice(start, start + len(hook))))
            elif isinstance(hook, Text) and "{" not in hook:
                self.renderer.add_pieces(hook.pieces, tag)
            else:
                self.renderer.add_fragment(parse_shared(str(hook)), tag)

    @contextmanager
    def _as_hook(self, start: int, end: int) -> Iterator[None]:
        try:
            yield
        except NotJinja:
            self.renderer.result.gaps.append(invalid(start, end, "this hook is not a valid Jinja template"))

    def add_yaml(self) -> None:
        from sqlguard.reading.hosts.sqmake import excerpt_of

        self.renderer.result.directives += _yaml_comments(self._text)
        try:
            document = untyped(self._text, placed)
        except InvalidYaml:
            return
        self.renderer.result.claims += claims_in(document, self._text)
        for snapshot, scalar in _sql_in_yaml(document):
            sql = excerpt_of(sqmake.Text(str(scalar), *scalar.span), self._text)
            start, end = sql.span(0, len(sql.text))
            with self._as_hook(start, end):
                if snapshot:
                    before, after = (sql.stand_in(0, 1, each) for each in ("select * from {{ ", " }}"))
                    query = parse(concatenate([before, sql, after]))
                    self._add_model(query, query.body, Model(TableName(snapshot, dbt="this"), start=start))
                else:
                    self.renderer.this = None
                    self.renderer.add_fragment(parse(sql))


def _sql_in_yaml(root: Fields) -> Iterator[tuple[str, Scalar]]:
    """Yield each snapshot's relation after its name, and each hook."""
    for snapshot in mappings(root.get("snapshots")):
        if isinstance(name := snapshot.get("name"), Scalar) and isinstance(snapshot.get("relation"), Scalar):
            yield str(name), snapshot["relation"]
    pending: list[tuple[object, bool]] = [(root, False)]
    seen = set()
    while pending:
        node, is_hook = pending.pop()
        # An alias may lead to a node again.
        if (identity := (node.span if isinstance(node, Scalar) else id(node), is_hook)) in seen:
            continue
        seen.add(identity)
        if isinstance(node, Scalar) and is_hook:
            yield "", node
        pending += [(item, is_hook) for item in node] if isinstance(node, list) else []
        for key, value in fields(node).items():
            if key not in ("vars", "meta", "+meta"):
                pending.append((value, key == "sql" if is_hook else key.lstrip("+").replace("-", "_") in HOOK_KEYS))


def _yaml_comments(text: str) -> Iterator[tuple[int, int, str]]:
    return ((*found.span(), found[0]) for found in re.finditer(r"(?<!\S)#[ \t]*sqlguard.*", text))


def _setting(value: str) -> str:
    return "{{ target.schema }}" if is_open(value) else str(value)


def _snapshot_columns(given: NodeSettings, renamed: Any) -> tuple[ColumnDefinition, ...]:
    marks_deletes = given.get("hard_deletes") == "new_record"
    types = DBT["snapshot-columns"] | ({"dbt_is_deleted": "varchar"} if marks_deletes else {})
    names = given | (renamed if isinstance(renamed, dict) else {})
    return tuple(ColumnDefinition(str(names.get(name) or name), kind) for name, kind in types.items())
