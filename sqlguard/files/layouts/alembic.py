"""Alembic runs each revision's `upgrade` after those of its `down_revision`."""

import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from typing import Any

from sqlguard.files.layouts.python_calls import Function, Module
from sqlguard.files.layouts.spelling import (
    SERIAL,
    TOOLS,
    Call,
    Unreadable,
    expression,
    filled,
    in_order,
    quoted,
    type_of,
)
from sqlguard.files.vote import folder_of, folders_above
from sqlguard.model.sources import UNKNOWN, Checkout, Member, SchemaSource, SqlStep
from sqlguard.reading.hosts.calls import role_of

_ALEMBIC, _SQLALCHEMY = TOOLS["alembic"], TOOLS["sqlalchemy"]
_ALTERS = re.compile(r"\bimport op\b|\balembic\.op|(?i:alter\s+table)")
_KNOWN_PACKAGES = {"", "alembic", "sqlalchemy", *sys.stdlib_module_names}


def members(checkout: Checkout, candidates: list[str]) -> Iterator[tuple[str, Member]]:
    series: dict[str, list[str]] = defaultdict(list)
    for path in candidates:
        if path in checkout.scripts and "down_revision" in checkout.text(path):
            home, versions, _ = path.partition("versions/")
            series[home + versions if versions else folder_of(path)].append(path)
    for root, paths in series.items():
        with suppress(Unreadable, RecursionError):
            yield from list(_series(checkout, root, paths))


def _series(checkout: Checkout, root: str, paths: list[str]) -> Iterator[tuple[str, Member]]:
    """Nothing is claimed unless every revision can be placed."""
    modules = {path: Module(checkout.text(path)) for path in paths}
    revisions = {path: each for path, each in modules.items() if isinstance(each.names.get("revision"), str)}
    calls = {path: _upgrade(module) for path, module in revisions.items()}
    makers = (
        call for each in calls.values() for call in each if call.last in ("create_table", "rename_table", "Table")
    )
    tables = {name for call in makers for name in call.args if isinstance(name, str)}
    by_id = {name: path for path, module in revisions.items() for name in _ids(module, "revision", "branch_labels")}
    before = {
        path: [by_id.get(name, root) for name in _ids(module, "down_revision", "depends_on")]
        for path, module in revisions.items()
    }
    may_alter = cache(partial(_may_alter, checkout, root))
    is_partial = any(root in each for each in before.values())
    source = SchemaSource("migrations", root, imports="a missing revision" * is_partial, tool="alembic")
    for path, order in in_order(before).items():
        steps = (step for call in calls[path] for step in _steps(call, tables, may_alter))
        yield path, Member(source, order, steps=tuple(steps))


def _upgrade(module: Module) -> list[Call]:
    """In the template for several databases, `upgrade` looks up a function for each by its name."""
    calls = module.calls_of(module.names.get("upgrade"))
    parts = [each for name, each in module.names.items() if name.startswith("upgrade_") and isinstance(each, Function)]
    if parts and any(call.is_statement and not call.name for call in calls):
        return [call for each in parts for call in module.calls_of(each)]
    return calls


def _ids(module: Module, *variables: str) -> list[str]:
    return [each for each in Call(args=[module.names.get(name) for name in variables]).parts() if isinstance(each, str)]


def _steps(call: Call, tables: set[str], may_alter: Callable[[str], bool]) -> list[SqlStep]:
    owner, _, name = call.name.rpartition(".")
    given = [*call.args, *call.named.values()]
    if name in ("execute", "exec_driver_sql") and given:
        return call.running(given[0])
    if _is_op(owner) and name in _ALEMBIC["steps"]:
        return call.steps(_statements(call))
    if _is_op(owner) and name == "bulk_insert":
        return call.running(Call("insert", given[:1]))
    if name in ("create", "drop") and call.owner and call.owner.last == "Table":
        options = call.owner.named | dict.fromkeys(("if_exists", "if_not_exists"), call.named.get("checkfirst"))
        return call.steps(_statements(Call(f"{name}_table", call.owner.args[:1] + call.owner.args[2:], options)))
    if call.is_statement and not call.name:
        return call.unread()
    if name == "create_all" or call.name.endswith("__table__.create"):
        return call.steps([f"CREATE TABLE IF NOT EXISTS {UNKNOWN} ({UNKNOWN})"])
    is_foreign = not call.owner and owner.partition(".")[0] not in _KNOWN_PACKAGES and role_of(owner, name) != "prose"
    if call.is_statement and (is_foreign or _is_op(owner)):
        named = [each for each in call.words() if each in tables]
        if (
            named
            or _is_op(owner)
            or any(isinstance(each, Call) and _is_op(each.name) for each in given)
            or may_alter(owner)
        ):
            return call.unread(named)
    return []


def _is_op(name: str) -> bool:
    return name.rpartition(".")[2] in ("op", "batch_alter_table")


def _may_alter(checkout: Checkout, root: str, module: str) -> bool:
    """Whether one of the project's modules has the means to change a table."""
    stems = (folder + module.replace(".", "/") for above in folders_above(root) for folder in (above, f"{above}src/"))
    return any(_ALTERS.search(checkout.text(stem + ending)) for stem in stems for ending in (".py", "/__init__.py"))


def _statements(call: Call) -> Iterator[str]:
    parameters, *templates = _ALEMBIC["steps"][call.last]
    parameters, batch = parameters.split(), dict[str, Any]()
    if call.owner and call.owner.last == "batch_alter_table":
        given = call.owner.bound(["table_name", "schema"])
        batch = dict.fromkeys(("table_name", "source_table"), given.get("table_name"))
        batch |= dict.fromkeys(("schema", "source_schema"), given.get("schema"))
    values = call.bound([each for each in parameters if each not in batch]) | batch
    if call.last == "create_table":
        values["elements"], indexes = _elements(values, values["rest"])
        templates += indexes
    elif call.last == "add_column":
        values["elements"], indexes = _elements(values, [values.get("column")], values.get("inline_primary_key"))
        values["elements"] = values["elements"].replace(",\n", ", ADD ")
        templates += indexes
    elif call.last == "alter_column":
        values["type"] = _type(values["type_"]) if values.get("type_") else None
        values["no_default"] = values.get("server_default", "") is None
        values["server_default"] = values.get("server_default") or values.get("server_default") == "" or None
    yield from filled(templates, values | {"is_unknown": UNKNOWN in values})


def _elements(table: dict[str, Any], items: list[Any], has_key: Any = True) -> tuple[str, list[str]]:
    """Return the columns and constraints of a table, and the statements that make its indexes."""
    calls = [each if isinstance(each, Call) else Call() for each in items]
    columns = [_column_values(each) for each in calls if each.last == "Column"]
    keyed = [each["name"] for each in columns if each.get("primary_key")]
    if keyed and has_key and not any(each.last == "PrimaryKeyConstraint" for each in calls):
        calls.append(Call("PrimaryKeyConstraint", keyed))
    key = next((each.args or keyed for each in calls if each.last == "PrimaryKeyConstraint"), [])
    listed = [_column(each, key) for each in columns]
    calls = [*(each for each in calls if each.last != "Column"), *(k for c in columns for k in _keys_of(c, table))]
    spelled = [(each.last == "Index", text) for each in calls for text in _constraint(each, table, key)]
    listed += [text for is_index, text in spelled if not is_index]
    return ",\n".join(listed), [text for is_index, text in spelled if is_index]


def _column_values(column: Call) -> dict[str, Any]:
    values = {"name": UNKNOWN} | column.bound(["name"])
    extras = [each if isinstance(each, Call) else Call() for each in values["rest"]]
    kind = values.get("type_") or next((each for each in extras if each.last not in _SQLALCHEMY["in_column"]), None)
    return values | {"type_": kind, "rest": [each for each in extras if each is not kind]}


def _column(values: dict[str, Any], key: list[Any]) -> str:
    kind, extras = _type(values["type_"]), [each.last for each in values["rest"]]
    counts = values.get("autoincrement", key == [values["name"]] and not extras and kind in _SQLALCHEMY["integers"])
    is_serial = counts is True and values["name"] in key and values.get("server_default") is None
    values = {"nullable": not values.get("primary_key")} | values | {"type": kind, "is_unknown": UNKNOWN in values}
    words = [_SQLALCHEMY["in_column"].get(each, UNKNOWN).replace("?", UNKNOWN) for each in extras]
    return " ".join([*filled([_SQLALCHEMY["column"]], values), *words, *[SERIAL] * is_serial])


def _keys_of(column: dict[str, Any], table: dict[str, Any]) -> Iterator[Call]:
    """Yield what a column declares, as parts of its table."""
    name = column["name"]
    for each in (each for each in column["rest"] if each.last == "ForeignKey"):
        yield Call("ForeignKeyConstraint", [[name], [each.bound(["column"]).get("column")]], each.named)
    if column.get("index"):
        words = (each for each in (table.get("schema"), table.get("table_name"), name) if each)
        index = Call("conv", ["_".join(["ix", *map(expression, words)])])
        yield Call("Index", [index, name], {"unique": column.get("unique")})
    elif column.get("unique"):
        yield Call("UniqueConstraint", [name])


def _constraint(call: Call, table: dict[str, Any], key: list[Any]) -> Iterator[str]:
    parameters, *templates = _SQLALCHEMY["in_table"].get(call.last, ["", UNKNOWN])
    values = call.bound(parameters.split()) | {each: table.get(each) for each in ("schema", "table_name")}
    if isinstance(targets := values.get("refcolumns"), list) and targets:
        dotted = [each.split(".") if isinstance(each, str) and "." in each else [UNKNOWN] * 2 for each in targets]
        values |= {"parent": ".".join(map(quoted, dotted[0][:-1])), "targets": [each[-1] for each in dotted]}
    return filled(templates, values | {"key": key or None})


def _type(value: Any) -> str:
    if not (isinstance(value, Call) and value.name.startswith(("sqlalchemy.", "sqlmodel."))) or value.owner:
        return UNKNOWN
    if value.named.get("unsigned") or value.named.get("native_enum") is False:
        return UNKNOWN
    item = _type(value.bound(["item_type"]).get("item_type"))
    return type_of(_SQLALCHEMY["types"].get(value.last.lower()), value, item)
