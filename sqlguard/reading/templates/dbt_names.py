"""Work out the database, schema and alias of a dbt node, as they are in production and with no target's prefix."""

import re
from contextlib import suppress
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


class _InProduction(Dbt):
    def _target(self) -> Record:
        target = super()._target()
        target["name"] = PRODUCTION
        return target


def named(library: Library, dialect: str, given: NodeSettings, is_source: bool = False) -> NodeSettings:
    """The settings that place a node. One that is unknown is empty. `given` may hold tags."""
    dbt = _InProduction(Sandbox(Holes()), Choices({}), library, frozenset(), dialect=dialect, this=None)
    keys = ("schema", "database", "alias", "materialized", "target_schema", "target_database")
    settings = {key: _rendered(dbt, given[key]) for key in keys if key in given}
    if "target_schema" in settings:
        settings |= {"schema": settings["target_schema"], "database": settings.get("target_database", ""), EXACT: "yes"}
    elif not is_source:
        node = _node(given, settings)
        for key in ("schema", "database", "alias"):
            made = _generated(dbt, key, settings.get(key) or None, node)
            if key == "schema" and made and not is_open(made):
                settings[EXACT] = "yes"
            if made and not is_open(made := _TARGET_PREFIX.sub("", made) if key == "schema" else made):
                settings[key] = made
    kept = ("schema", "database", "alias", "materialized", EXACT)
    return {key: "" if is_open(value) else value.strip('"`[]') for key, value in settings.items() if key in kept}


def _rendered(dbt: Dbt, text: str) -> str:
    try:
        value = dbt.render_string(text)
        return "" if value is None else HOLE if dbt.choices.turns else str(dbt.sandbox.printed(value)).strip()
    except _STOPS:
        return HOLE
    finally:
        dbt.choices.restart()


def _node(given: NodeSettings, settings: NodeSettings) -> Record:
    config: dict[str, Any] = {key: settings.get(key) or None for key in ("schema", "database", "alias")}
    known = {key: given[key] for key in ("name", "resource_type", "package_name", "path") if key in given}
    node = Record("node", **known, version=given.get("version"), config=Record("node.config", **config))
    if "path" in given:
        node["fqn"] = [given["package_name"], *given["path"].split("/")[:-1], given["name"]]
    return node


def _generated(dbt: Dbt, kind: str, custom: str | None, node: Record) -> str:
    """What the project's own `generate_..._name` makes of a setting. Empty if it has none, or that cannot be told."""
    name = f"generate_{kind}_name"
    macro = dbt.project_macro(dbt.project.name, name) or dbt.implementation(name, [dbt.project.name])
    dbt.choices.restart()
    with suppress(*_STOPS):
        if isinstance(macro, Function):
            made = macro.call(custom, node)
            return "" if made is None or dbt.choices.turns else str(dbt.sandbox.printed(made)).strip()
    return ""
