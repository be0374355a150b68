"""dbt's relations and columns. What dbt would ask the database, the project's own catalogue answers."""

import re
from typing import Any

from sqlguard.model.dialects import DIALECTS
from sqlguard.model.names import TableName, parse_name
from sqlguard.model.templates import Package, table_key
from sqlguard.reading.templates.interpreter import Interpreter
from sqlguard.reading.templates.values import Function, Record, Relation, Unknown, is_open

_WORD = re.compile(r"[^\W\d]\w*")
_NAMES = ("name", "identifier", "table")
_FOLDING = ("postgres", "redshift")


class Relations:
    """`dialect` is a guess unless it `is_certain`."""

    def __init__(self, run: Interpreter, dialect: str, is_certain: bool) -> None:
        self._run, self._sandbox, self._dialect, self._is_certain = run, run.sandbox, dialect, is_certain
        # The relation that each unknown name or schema was taken from.
        self._owners: dict[str, Relation] = {}

    def ref(self, *names: Any, v: Any = None, version: Any = None) -> Any:
        *package, name = names
        number = version if v is None else v
        if not all(isinstance(each, str) and not is_open(each) for each in names) or is_open(number):
            return self._sandbox.result_of("ref", *names)
        name = str(name) if number is None else f"{name}_v{number}"
        is_own = not package or package[0] == (self._run.library.ask("project") or Package()).name
        return self._mentioned(TableName(name, "" if is_own else str(package[0]), dbt="ref"))

    def source(self, source_name: Any, table_name: Any) -> Any:
        if not all(isinstance(each, str) and not is_open(each) for each in (source_name, table_name)):
            return self._sandbox.result_of("source", source_name, table_name)
        relation = self._mentioned(TableName(str(table_name), str(source_name), dbt="source"))
        if (settings := self._run.library.ask("source", f"{source_name}.{table_name}")) and settings.get("schema"):
            relation.members |= {key: settings[key] for key in ("database", "schema") if settings.get(key)}
            if alias := settings.get("alias", table_name):
                relation.members |= dict.fromkeys(_NAMES, alias)
        return relation

    def this(self, table: TableName | None, alias: Any) -> Any:
        if not table or self._run.is_idle_macro:
            return self._sandbox.unknown("this")
        relation = self._of(table)
        if settings := self._run.library.ask("node"):
            alias = alias or settings.get("alias") or settings["name"]
            relation.members |= dict.fromkeys(_NAMES, self._run.render_string(alias))
        return relation

    def _mentioned(self, table: TableName) -> Relation:
        self._run.mentions.append((*self._run.tag, table))
        return self._of(table)

    def _of(self, table: TableName) -> Relation:
        label = "this" if table.dbt == "this" else f"{table.dbt} {table}"
        self._sandbox.spend(5 + len(label) // 16)
        relation = self._relation(f" {self._sandbox.holes.marker(f'{{{{ {label} }}}}', table)} ", label, table)
        self._owners[f"{label}.identifier"] = self._owners[f"{label}.name"] = relation
        return relation

    def _relation(self, text: str, label: str, table: TableName | None, /, **parts: Any) -> Relation:
        relation = Relation(text)
        same = Function(lambda *_, **__: relation)
        relation.table = table
        relation.members = Record(label, include=same, quote=same, render=Function(lambda: text), **parts)
        return relation

    def named(self, database: Any = None, schema: Any = None, identifier: Any = None, **_: Any) -> Any:
        """`api.Relation.create()`."""
        if isinstance(identifier, Unknown) and (owner := self._owners.get(identifier.key)):
            is_beside = isinstance(schema, Unknown) and schema.key == f"{owner.members.label}.schema"
            if is_beside:
                return owner
        if isinstance(identifier, Unknown) and (model := self._found_in_graph(identifier)):
            return self._of(TableName(model, dbt="ref"))
        if not isinstance(identifier, str):
            return self._sandbox.unknown("relation")
        is_placed = isinstance(schema, str) and bool(schema)
        parts = [each for each in (is_placed and not is_open(database) and database, schema, identifier) if each]
        text = self._sandbox.concatenate([piece for part in parts for piece in (".", part)][1:])
        table = None if is_open(text) else parse_name(text)
        names = {"database": database, "schema": schema, **dict.fromkeys(_NAMES, identifier)}
        return self._relation(text, "relation", table, **names)

    def _found_in_graph(self, alias: Unknown) -> str | None:
        """The model whose alias this is, if its node was picked from `graph` by its name."""
        name = alias.key.replace("('alias')", "('name')") if alias.key.startswith("graph") else None
        tests = (test for test, holds in self._run.choices.assumed.items() if holds and test.subject == name)
        return next((str(test.operand) for test in tests if test.operator == "=="), None)

    def existing(self, database: Any = None, schema: Any = None, identifier: Any = None) -> Any:
        """`adapter.get_relation()`. A table that the config's `catalogue` lists is there, unless a model makes it."""
        relation = self.named(database, schema, identifier)
        if not isinstance(relation, Relation):
            return relation
        table = relation.table
        is_there = table and table.dbt in ("", "source") and self._run.library.ask("stands", table_key(table))
        return relation if is_there else self.loaded(relation)

    def loaded(self, relation: Any) -> Any:
        """`load_relation()`: the same relation, from a look in the database, which may find none."""
        if not isinstance(relation, Relation):
            return self._sandbox.derived(relation, "load")
        found = Relation(relation)
        found.table, found.members, found.may_be_none = relation.table, relation.members, True
        return found

    def columns(self, relation: Any) -> list[str] | None:
        """None unless all are known. A model's own are those of its last run."""
        table = relation.table if isinstance(relation, Relation) else None
        if not table or table.dbt == "this" or self._run.is_idle_macro:
            return None
        found: list[str] | None = self._run.library.ask("columns", table_key(table))
        self._sandbox.spend(len(found or ()))
        return found

    def column_objects(self, relation: Any) -> Any:
        """`adapter.get_columns_in_relation()`."""
        names = self.columns(relation)
        if names is None:
            return self._sandbox.derived(self._sandbox.unknown("columns"), "of", relation)
        return [
            Record("column", name=name, column=name, quoted=self.quoted(name)) for name in map(self.as_stored, names)
        ]

    def as_stored(self, name: str) -> str:
        """The letter case in which the database gives a name that was not quoted."""
        dialect = self._dialect
        return name.upper() if dialect in ("snowflake", "oracle") else name.lower() if dialect in _FOLDING else name

    def quoted(self, identifier: Any) -> str:
        name = self._sandbox.printed(identifier)
        if not self._is_certain and _WORD.fullmatch(name):
            return name
        quote = DIALECTS[self._dialect or "ansi"].name_quotes[0]
        return self._sandbox.concatenate([quote, name, quote])
