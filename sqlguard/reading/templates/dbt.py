"""The names that dbt gives a template: `ref`, `var`, `config`, `adapter`, the project's macros and the rest."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from jinja2 import nodes

from sqlguard.model.dbt import HOOK_KEYS
from sqlguard.model.gaps import Cause, GapKind
from sqlguard.model.names import TableName
from sqlguard.model.templates import Package
from sqlguard.reading.templates.choices import Choices, gives
from sqlguard.reading.templates.dbt_macros import DBT, StandIns
from sqlguard.reading.templates.dbt_relations import Relations
from sqlguard.reading.templates.evaluator import Scope
from sqlguard.reading.templates.interpreter import Interpreter, Raised, Returned
from sqlguard.reading.templates.sandbox import Sandbox
from sqlguard.reading.templates.syntax import NotJinja, parse_shared
from sqlguard.reading.templates.values import (
    UNDEFINED,
    Function,
    Record,
    Test,
    Unknown,
    is_open,
    joined,
    pieces_of,
    placed,
)

THIS = TableName("this", dbt="this")
PRODUCTION = "prod"
_RUN_TIME = frozenset(DBT["run-time"].split())
_RAISING = ("raise_compiler_error", "raise_database_error", "raise_not_implemented", "raise_fail_fast_error")
_NOT_GIVEN = object()


def adapters_of(dialect: str) -> list[list[str]]:
    """Return those that may be in use, and those that they inherit macros from."""
    found: list[list[str]] = DBT["adapters"].get(dialect, [[dialect], []])
    return found


class Dbt(Interpreter):
    """`dialect` is a guess unless it `is_certain`."""

    def __init__(self, sandbox: Sandbox, choices: Choices, dialect: str = "", is_certain: bool = False) -> None:
        super().__init__(sandbox, choices)
        self.dialect, self.is_certain = dialect, is_certain
        # The table that the template is for.
        self.this: TableName | None = THIS
        self.relations = Relations(self, dialect, is_certain)
        self._stand_ins = StandIns(self, self.relations)
        adapters = adapters_of(dialect)[0]
        self.target = Record("target", type=adapters[0]) if len(adapters) == 1 else Record("target")
        self.config: dict[str, Any] = {}
        # Each with the tag that gave it.
        self.hooks: list[tuple[str, tuple[int, int]]] = []
        self._globals: dict[str, Any] = {}
        self._searches = 0

    @property
    def project(self) -> Package:
        found: Package | None = self.library.ask("project")
        return found or Package()

    @property
    def is_sure(self) -> bool:
        """Whether some real run gives this rendering."""
        subjects = {test.subject for _, test, _ in self.choices.turns}
        is_enabled = self.config.get("enabled", True) not in (False, "False", "false")
        is_made_up = self.has_open_loop or self.has_fallen_through or self.doubted
        return is_enabled and not is_made_up and subjects <= {"is_incremental()", "target.name"}

    def usual_outcome(self, test: Test) -> bool:
        """The first rendering is that of a first run in production."""
        if test.subject == "target.name":
            return gives(PRODUCTION, test, True)
        return test.subject != "is_incremental()" and super().usual_outcome(test)

    def global_value(self, name: str) -> Any:
        if name in ("target", "this"):
            return self.target if name == "target" else self.relations.this(self.this, self.config.get("alias"))
        if name == "graph":
            # Each search of it may find another node.
            self._searches += 1
            return self.sandbox.unknown(name, f"graph {self._searches}")
        if name in self._globals:
            return self._globals[name]
        found = self.project_macro(self.project.name, name) if name not in _CORE else None
        found = found or self._context(name)
        if found is None:
            return self.project_macro(self.frame.package, name) or self.unknown_name(name)
        self._globals[name] = found
        return found

    def unknown_name(self, name: str) -> Any:
        missing = self.sandbox.unknown(name)
        missing.is_undefined = True
        return missing

    def _context(self, name: str) -> Any:
        if name in _CORE:
            return exposed(name, _CORE[name](self))
        if name in ("range", "dict", "namespace"):
            return super().global_value(name)
        return self.sandbox.unknown(name) if name in _RUN_TIME else self._built_in("dbt", name)

    def attribute(self, node: nodes.Getattr, scope: Scope) -> Any:
        owner = self.evaluate(node.node, scope)
        if isinstance(owner, Record) and (owner.label, node.attr) == ("target", "type"):
            return self._adapter_type()
        if not isinstance(owner, Unknown) or not isinstance(node.node, nodes.Name) or node.node.name in scope:
            return self.sandbox.member(owner, node.attr)
        package = node.node.name
        if not owner.is_undefined and package not in ("dbt", "dbt_utils"):
            return self.sandbox.member(owner, node.attr)
        found = self._built_in(package, node.attr) or self.project_macro(package, node.attr)
        if not found and package == "dbt":
            found = self._context(node.attr)
        return found or self.unknown_name(f"{package}.{node.attr}")

    def unknown_call(self, callee: Any, args: tuple[Any, ...]) -> Any:
        if isinstance(callee, Unknown) and callee.is_undefined and not self.is_idle_macro:
            callee = self.sandbox.unknown(callee.label)
            callee.fault = Cause(GapKind.MISSING_MACRO, f"the macro {callee.label} is not found")
        return super().unknown_call(callee, args)

    def project_macro(self, package: str, name: str) -> Function | Unknown | None:
        """A macro that is read for want of a caller calls no other, since each is read once."""
        if not package or self.is_idle_macro or not (macro := self.library.ask("macro", f"{package}.{name}")):
            return None
        with suppress(NotJinja):
            template = parse_shared(macro.text, macro.path, macro.line, package)
            if not template.faults:
                return self.macro(template.body[0], template, {})
        return self.sandbox.unknown(f"{name}.", fault=Cause(GapKind.UNRENDERED, f"the macro {name} is not valid Jinja"))

    def _built_in(self, package: str, name: str) -> Function | Unknown | None:
        """These outrank an installed dbt_utils, so that a verdict is the same without it."""
        function = self._stand_ins.function(package, name)
        if not function or package == self.project.name:
            return None
        return self.implementation(name, [each for each in self._search_order(package) if each != package]) or function

    def _search_order(self, namespace: str) -> list[str]:
        return self.project.search_order.get(namespace) or [self.project.name, namespace]

    def implementation(self, name: str, packages: list[str]) -> Function | Unknown | None:
        own, inherited = adapters_of(self.dialect)
        found = (
            self.project_macro(p, f"{prefix}__{name}") for p in packages for prefix in (*own, *inherited, "default")
        )
        return next(filter(None, found), None)

    def _dispatch(self, macro_name: str, macro_namespace: Any = None, packages: Any = None) -> Any:
        namespace = macro_namespace if isinstance(macro_namespace, str) else self.frame.package or "dbt"
        found = self.implementation(macro_name, self._search_order(namespace))
        found = found or self._built_in(namespace, macro_name) or self._built_in("dbt", macro_name)
        return found or self.unknown_name(f"default__{macro_name}")

    def _adapter_type(self) -> Any:
        found = self.sandbox.member(self.target, "type")
        return found if self.is_certain or isinstance(found, Unknown) else self.guess("target.type", found)

    def variable(self, name: Any, default: Any = _NOT_GIVEN) -> Any:
        if is_open(name):
            return self.sandbox.result_of("var", name)
        if found := self.library.ask("var", str(name)):
            value = self.copied(found[0])
            return self.render_string(value) if isinstance(value, str) else value
        label = f"var('{name}')"
        return self.sandbox.unknown(label) if default is _NOT_GIVEN else self.guess(label, default)

    def _env_var(self, var: Any, default: Any = None) -> Any:
        """The real environment is never read."""
        label = f"env_var('{self.sandbox.printed(var)}')"
        return self.sandbox.unknown(label) if default is None else self.guess(label, default)

    def _configure(self, *given: Any, **settings: Any) -> str:
        for each in (*given, settings):
            for key, value in each.items() if isinstance(each, dict) else ():
                self.config[name := str(key).replace("-", "_")] = value
                for hook in (value if isinstance(value, (list, tuple)) else [value]) if name in HOOK_KEYS else ():
                    sql = hook.get("sql") if isinstance(hook, dict) else hook
                    self.hooks += [(sql, self.tag)] if isinstance(sql, str) else []
        headers = [each["sql_header"] for each in (*given, settings) if isinstance(each, dict) and "sql_header" in each]
        return joined(
            _header(each) for each in headers if isinstance(each, str) and not is_open(each) and "{" not in each
        )

    def _config(self) -> dict[str, Any]:
        def get(name: str, *_: Any, **__: Any) -> Any:
            return self.config[name] if name in self.config else self.sandbox.unknown(f"config.{name}")

        def put(name: str, value: Any) -> str:
            return self._configure({name: value})

        return {"()": self._configure, "get": get, "require": get, "set": put}

    def _model(self) -> dict[str, str]:
        settings = self.library.ask("node") or {}
        return {key: settings[key] for key in ("name", "resource_type") if key in settings}

    def _run_query(self, sql: Any, *_: Any, **__: Any) -> Unknown:
        """Nothing is run, but the SQL is checked."""
        if isinstance(sql, str):
            self.statements.append(placed(pieces_of(sql), self.tag))
        return self.sandbox.result_of("run_query", sql)

    def _statement(self, *_: Any, caller: Function, **__: Any) -> str:
        self._run_query(caller.call())
        return ""

    def _raise(self, *_: Any, **__: Any) -> str:
        if self.ignores_errors:
            return ""
        raise Raised

    def _zip(self, *lists: Any) -> Any:
        self.sandbox.weigh(lists)
        return self.sandbox.result_of("zip", *lists) if any(map(is_open, lists)) else list(zip(*lists, strict=False))


class LooseDbt(Dbt):
    """Outside a dbt project, its commonest names still mean what they do there. The config's variables come first."""

    def global_value(self, name: str) -> Any:
        found = Interpreter.global_value(self, name)
        if isinstance(found, Unknown) and name in ("ref", "source", "this", "config", "var", "env_var", "log"):
            return super().global_value(name)
        return self.project_macro(self.project.name, name) or found

    def _config(self) -> dict[str, Any]:
        return {"()": self._configure}

    def unknown_name(self, name: str) -> Any:
        return self.sandbox.unknown(name)


def exposed(label: str, value: Any) -> Any:
    """Return a Python function, or a dict of such, as a value that a template can use."""
    if isinstance(value, dict):
        return Record(label, **{name: exposed(f"{label}.{name}", each) for name, each in value.items()})
    return Function(value) if callable(value) else value


def _silent(*_: Any, **__: Any) -> str:
    return ""


def _header(sql: str) -> str:
    """dbt runs a model's header in the model's own script, so its variables are in scope."""
    return joined([sql, "\n;\n"])


def _return(value: Any = UNDEFINED) -> NoReturn:
    raise Returned(value)


# A project's own `ref` or `source` is not run: it only moves the relation to where a developer has it.
_CORE: dict[str, Callable[[Dbt], Any]] = {
    "ref": lambda dbt: dbt.relations.ref,
    "source": lambda dbt: dbt.relations.source,
    "get_columns_in_relation": lambda dbt: dbt.relations.column_objects,
    "var": lambda dbt: dbt.variable,
    "env_var": lambda dbt: dbt._env_var,
    "config": lambda dbt: dbt._config(),
    "model": Dbt._model,
    "adapter": lambda dbt: {
        "dispatch": dbt._dispatch,
        "quote": dbt.relations.quoted,
        "get_columns_in_relation": dbt.relations.column_objects,
        "get_relation": dbt.relations.existing,
        "type": dbt._adapter_type,
    },
    "api": lambda dbt: {"Relation": {"create": dbt.relations.named}, "Column": {"translate_type": lambda dtype: dtype}},
    "builtins": lambda dbt: {name: _CORE[name](dbt) for name in ("ref", "source", "config", "var", "env_var")},
    "exceptions": lambda dbt: {"warn": _silent, **dict.fromkeys(_RAISING, dbt._raise)},
    "execute": lambda _: True,
    "project_name": lambda dbt: dbt.project.name,
    "return": lambda _: _return,
    "run_query": lambda dbt: dbt._run_query,
    "statement": lambda dbt: dbt._statement,
    "set_sql_header": lambda _: lambda *_, caller, **__: _header(caller.call()),
    "render": lambda dbt: dbt.render_string,
    "fromjson": lambda dbt: dbt.sandbox.pure("fromjson", lambda string, *_: json.loads(string)),
    "tojson": lambda dbt: lambda value, *_, **__: dbt.sandbox.filter("tojson", value, (), {}),
    **dict.fromkeys(("load_relation", "load_cached_relation"), lambda dbt: dbt.relations.loaded),
    **dict.fromkeys(("zip", "zip_strict"), lambda dbt: dbt._zip),
    **dict.fromkeys(("set", "set_strict"), lambda dbt: dbt.sandbox.pure("set", lambda it, *_: [*dict.fromkeys(it)])),
    **dict.fromkeys(("log", "print"), lambda _: _silent),
    **dict.fromkeys(("before_begin", "in_transaction", "after_commit"), lambda _: lambda sql, *_, **__: sql),
}
