"""Work out the database, schema and alias of a dbt node, as they are in production and with no target's prefix."""

import re
from collections.abc import Callable
from typing import Any

from sqlguard.model.dbt import EXACT, NodeSettings
from sqlguard.model.templates import Library
from sqlguard.reading.excerpt import HOLE, Holes
from sqlguard.reading.templates.choices import Choices
from sqlguard.reading.templates.dbt import PRODUCTION, Dbt
from sqlguard.reading.templates.interpreter import Raised, Returned
from sqlguard.reading.templates.sandbox import ERRORS, PastLimit, Sandbox
from sqlguard.reading.templates.values import Function, Record, is_open

_TARGET_PREFIX = re.compile(rf"^{HOLE}\d+{HOLE}_+")
_STOPS = (Raised, Returned, PastLimit, *ERRORS)


def named(library: Library, dialect: str, given: NodeSettings, is_source: bool = False) -> NodeSettings:
    """The settings that place a node. One that is unknown is empty. `given` may hold tags."""
    dbt = Dbt(Sandbox(Holes(library=library)), Choices({}), dialect)
    dbt.this, dbt.target["name"] = None, PRODUCTION
    keys = ("schema", "database", "alias", "materialized", "target_schema", "target_database")
    settings = {key: _certain(dbt, dbt.render_string, given[key]) for key in keys if key in given}
    if "target_schema" in settings:
        settings |= {"schema": settings["target_schema"], "database": settings.get("target_database", ""), EXACT: "yes"}
    elif not is_source:
        node = _node(given, settings)
        for key in ("schema", "database", "alias"):
            name, project = f"generate_{key}_name", dbt.project.name
            macro = dbt.project_macro(project, name) or dbt.implementation(name, [project])
            made = _certain(dbt, macro.call, settings.get(key) or None, node) if isinstance(macro, Function) else ""
            if key == "schema" and made and not is_open(made):
                settings[EXACT] = "yes"
            if made and not is_open(made := _TARGET_PREFIX.sub("", made) if key == "schema" else made):
                settings[key] = made
    kept = ("schema", "database", "alias", "materialized", EXACT)
    return {key: "" if is_open(value) else value.strip('"`[]') for key, value in settings.items() if key in kept}


def _certain(dbt: Dbt, call: Callable[..., Any], *arguments: Any) -> str:
    """Return the text that a call gives, or a hole if it fails or hangs on a test that cannot be decided."""
    dbt.choices.restart()
    try:
        value = call(*arguments)
        return "" if value is None else HOLE if dbt.choices.turns else str(dbt.sandbox.printed(value)).strip()
    except _STOPS:
        return HOLE


def _node(given: NodeSettings, settings: NodeSettings) -> Record:
    config: dict[str, Any] = {key: settings.get(key) or None for key in ("schema", "database", "alias")}
    known = {key: given[key] for key in ("name", "resource_type", "package_name", "path") if key in given}
    node = Record("node", **known, version=given.get("version"), config=Record("node.config", **config))
    if "path" in given:
        node["fqn"] = [given["package_name"], *given["path"].split("/")[:-1], given["name"]]
    return node
