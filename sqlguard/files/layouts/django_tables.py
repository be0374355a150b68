"""The tables that Django's models stand for, and the SQL that turns one state of a table into the next."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from hashlib import md5
from typing import Any, NamedTuple

from sqlguard.files.layouts.spelling import SERIAL, TOOLS, Call, expression, filled, listed, type_of
from sqlguard.model.sources import UNKNOWN

# What a template is filled with.
type Values = dict[str, Any]

_DJANGO = TOOLS["django"]
_LONGEST_NAME = 63


class Field(NamedTuple):
    """`identity` stays the same when it is renamed or altered."""

    call: Call
    identity: object
    target: Model | None = None

    @property
    def is_many(self) -> bool:
        return bool(self.target) and "on_delete" not in self.call.named


@dataclass(eq=False)
class Model:
    """Its dictionaries are replaced and never changed, so a shallow copy keeps its state."""

    app: str
    name: str
    fields: dict[str, Field] = field(default_factory=dict)
    options: Values = field(default_factory=dict)

    @property
    def table(self) -> str:
        return expression(self.options.get("db_table") or f"{self.app}_{self.name}".lower()).strip('"')

    @property
    def key(self) -> str:
        return next((name for name, each in self.fields.items() if each.call.named.get("primary_key")), UNKNOWN)

    @property
    def has_table(self) -> bool:
        return self.options.get("managed") is not False and not self.options.get("proxy")

    @property
    def together(self) -> list[list[str]]:
        given = listed(self.options.get("unique_together"))
        groups = [given] if given and isinstance(given[0], str) else given
        return [list(map(expression, names)) for names in groups if isinstance(names, list)]

    def column(self, name: Any) -> str:
        own = self.fields.get(name := expression(name).removeprefix("-"))
        return expression(own.call.named.get("db_column") or name + "_id" * bool(own.target)) if own else name

    def type(self, name: str, is_referred_to: bool = False) -> str:
        if (own := self.fields.get(name)) and own.target:
            return own.target.type(expression(own.call.named.get("to_field") or own.target.key), True)
        if own and is_referred_to and own.call.name.endswith("AutoField"):
            return _type(Call(own.call.name.replace("AutoField", "IntegerField")))
        return _type(own and own.call)


class Table(NamedTuple):
    """Its columns and keys go by their fields' identities."""

    name: str
    columns: dict[object, Values]
    keys: dict[object, Values]


def _type(call: Any) -> str:
    if not (isinstance(call, Call) and call.name.startswith(("django.", "models."))):
        return UNKNOWN
    if call.last == "GeneratedField":
        return _type(call.named.get("output_field"))
    values = Call(named={"max_length": _DJANGO["lengths"].get(call.last)} | call.named)
    return type_of(_DJANGO["types"].get(call.last), values, _type(call.bound(["base_field"]).get("base_field")))


def tables_of(model: Model) -> Iterator[tuple[object, Table]]:
    """Yield a model's table, and those of its many-to-many fields."""
    if model.has_table:
        yield model, _table(model)
        for name, own in model.fields.items():
            if own.target and own.is_many and not own.call.named.get("through"):
                yield own.identity, _table(_through(model, name, own.target))


def _through(model: Model, name: str, target: Model) -> Model:
    """The type of its own key is a setting, and so is not known."""
    call, identity, _ = model.fields[name]
    ends = [model.name.lower(), target.name.lower()]
    ends = [f"from_{ends[0]}", f"to_{ends[1]}"] if ends[0] == ends[1] else ends
    link = Call("ForeignKey", named={"on_delete": None, "db_constraint": call.named.get("db_constraint")})
    fields = {"id": Field(Call("AutoField", named={"primary_key": True}), (identity, "id"))}
    fields |= {ends[0]: Field(link, (identity, "from"), model), ends[1]: Field(link, (identity, "to"), target)}
    table = call.named.get("db_table") or f"{model.table}_{name}"
    return Model("", "", fields, {"db_table": table, "unique_together": [ends]})


def _table(model: Model) -> Table:
    table = Table(model.table, {}, {})
    for name, own in model.fields.items():
        kind, given = own.call.last, own.call.named
        if not (own.is_many or kind in ("CompositePrimaryKey", "ForeignObject")):
            table.columns[own.identity] = {
                "name": model.column(name),
                "type": model.type(name),
                "null": kind in ("NullBooleanField", "GeneratedField") or given.get("null", False),
                "db_default": given.get("db_default"),
                "serial": SERIAL if kind.endswith("AutoField") else None,
                "is_computed": kind == "GeneratedField",
                "has_default": bool(given.keys() & {"default", "blank", "auto_now", "auto_now_add"}),
                "is_unknown": UNKNOWN in given or not kind,
            }
    if model.options.get("order_with_respect_to"):
        table.columns["_order"] = {"name": "_order", "type": "integer", "null": False, "has_default": True}
    for kind, names, values in _keys(model):
        identities = (model.fields[name].identity if name in model.fields else name for name in names)
        columns = list(map(model.column, names))
        table.keys[kind, values.get("parent"), *identities] = {"kind": kind, "columns": columns, **values}
    return table


def _keys(model: Model) -> Iterator[tuple[str, list[str], Values]]:
    """Yield the keys and indexes that have no name in a model, each with its kind and its fields."""
    for name, own in model.fields.items():
        kind, given, parent = own.call.last, own.call.named, own.target
        if own.is_many or kind == "ForeignObject":
            continue
        if given.get("primary_key") is True:
            yield "primary", list(map(expression, own.call.args)) if kind == "CompositePrimaryKey" else [name], {}
        elif given.get("unique") is True or kind.endswith("OneToOneField"):
            yield "unique", [name], {}
        elif given.get("db_index", bool(parent) or kind == "SlugField") is True:
            yield "index", [name], {}
        if parent and parent.fields and given.get("db_constraint") is not False:
            target = parent.column(given.get("to_field") or parent.key)
            action = _DJANGO["actions"].get(getattr(given["on_delete"], "last", ""))
            yield "foreign", [name], {"parent": parent, "referred": parent.table, "target": target, "action": action}
    yield from (("together", names, {}) for names in model.together)


def difference(old: Table | None, new: Table | None, names: dict[object, str]) -> Iterator[str]:
    """Yield the statements that turn one table into another. `names` gains and loses those of its keys."""
    before, after = (each.keys if each else {} for each in (old, new))
    dropped = [each | {"name": names.pop(key, None)} for key, each in before.items() if key not in after]
    added = [each | {"name": _named(new, key, names)} for key, each in after.items() if new and key not in before]
    clauses = [sql for key in added if new and key["kind"] != "index" for sql in spelled(key["kind"], new.name, key)]
    if old and new:
        yield from (sql for key in dropped for sql in spelled(f"drop_{key['kind']}", old.name, key))
        yield from _column_changes(old, new)
        yield from (sql for clause in clauses for sql in spelled("add_key", new.name, {"clause": clause}))
    elif new:
        columns = (sql for column in new.columns.values() for sql in spelled("column", new.name, column))
        yield from spelled("create", new.name, {"elements": ", ".join([*columns, *clauses])})
    elif old:
        yield from spelled("drop", old.name, {})
    yield from (sql for key in added if new and key["kind"] == "index" for sql in spelled("index", new.name, key))


def _named(table: Table, identity: object, names: dict[object, str]) -> str:
    """Return the name that a key has on PostgreSQL, and note it."""
    key = table.keys[identity]
    stem, parts = "_".join(key["columns"]), "".join([table.name, *key["columns"]])
    hashed = md5(parts.encode(errors="replace"), usedforsecurity=False).hexdigest()[:8]
    end = _DJANGO["suffixes"][key["kind"]].format(hashed, **key)
    if len(name := f"{table.name}_{stem}_{end}") > _LONGEST_NAME:
        room = (_LONGEST_NAME - len(end := end[: _LONGEST_NAME // 3])) // 2 - 1
        name = f"{table.name[:room]}_{stem[:room]}_{end}"
    return names.setdefault(identity, f"{name[:50]}_{len(names)}" if name in names.values() else name)


def _column_changes(old: Table, new: Table) -> Iterator[str]:
    for column in (each for identity, each in old.columns.items() if identity not in new.columns):
        yield from spelled("drop_column", old.name, column)
    yield from spelled("rename", old.name, {"new_name": new.name if new.name != old.name else None})
    for identity, column in new.columns.items():
        if not (before := old.columns.get(identity)):
            fills = column["has_default"] and column.get("db_default") is None and column["null"] is False
            whole = "".join(spelled("column", new.name, column))
            yield from spelled("add_column", new.name, column | {"column": whole, "fills": fills})
        elif before != column:
            changed = {f"new_{key}": value for key, value in column.items() if value != before[key]}
            changed["no_default"] = "new_db_default" in changed and column["db_default"] is None
            changed["casts"] = column["type"].partition("(")[0] != before["type"].partition("(")[0]
            yield from spelled("alter_column", new.name, column | changed | {"old_name": before["name"]})


def spelled(change: str, table: Any, values: Values) -> Iterator[str]:
    return filled(_DJANGO["changes"].get(change, ()), values | {"table": table})
