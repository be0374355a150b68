"""Django's migrations change its models, each after those that it depends on."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from sqlguard.files.layouts.django_tables import Field, Model, Values, difference, spelled, tables_of
from sqlguard.files.layouts.python_calls import Function, Module
from sqlguard.files.layouts.spelling import TOOLS, Call, Unreadable, expression, in_order, listed
from sqlguard.files.vote import folder_of, folders_above
from sqlguard.model.sources import UNKNOWN, Checkout, Member, SchemaSource, SqlStep, is_in_tests, undoing

_DJANGO = TOOLS["django"]
_MIGRATION = re.compile(r"(.*?)([^/]+)/migrations/([^/_~][^/]*)\.py")
_LABEL = re.compile(r"""^\s+label\s*=\s*["'](\w+)["']""", re.M)
_USER_MODEL = re.compile(r"""^AUTH_USER_MODEL\s*=\s*["']([\w.]+)["']""", re.M)
_LINKS = ("ForeignKey", "OneToOneField", "ManyToManyField")
# What a schema editor can do to a table.
_EDITS = re.compile(r"editor\.(?:add|remove|alter|create|delete|rename)_\w+")


class _Migration(NamedTuple):
    path: str
    module: Module
    attributes: dict[str, Any]

    def keys(self, attribute: str) -> list[str]:
        pairs = (each for each in listed(self.attributes.get(attribute)) if isinstance(each, list))
        return [".".join(map(str, pair)) for pair in pairs]


def members(checkout: Checkout, candidates: list[str]) -> Iterator[tuple[str, Member]]:
    """The apps under one `manage.py` share a database."""
    homes = {folder_of(path) for path in candidates if path.endswith("manage.py")}
    projects: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for path in candidates:
        if path in checkout.scripts and (found := _MIGRATION.fullmatch(path)):
            app = f"{found[1]}{found[2]}/"
            home = app if is_in_tests(app) else next((each for each in folders_above(app) if each in homes), "")
            projects[home][app].append(path)
    for home, apps in projects.items():
        settings = (checkout.text(path) for path in candidates if path.startswith(home) and "settings" in path)
        users = {name for text in settings for name in _USER_MODEL.findall(text)} or {"auth.User"}
        migrations: dict[str, _Migration] = {}
        for app, paths in apps.items():
            with suppress(Unreadable, RecursionError):
                migrations = _app(checkout, app, paths) | migrations
        yield from _project(home, migrations, users.pop() if len(users) == 1 else UNKNOWN)


def _app(checkout: Checkout, folder: str, paths: list[str]) -> dict[str, _Migration]:
    """Return an app's migrations by their keys, such as `shop.0001_initial`."""
    labelled = _LABEL.search(checkout.text(f"{folder}apps.py"))
    label, found = labelled[1] if labelled else folder.split("/")[-2], {}
    for path in paths:
        if "class Migration" in (text := checkout.text(path)):
            module = Module(text)
            if isinstance(own := module.names.get("Migration"), Call) and "forwards" not in own.named:
                found[f"{label}.{path[len(folder_of(path)) : -3]}"] = _Migration(path, module, own.named)
    needed = (key for each in found.values() for key in (*each.keys("dependencies"), *each.keys("replaces")))
    if len(found) > 1 and not any(key.startswith(f"{label}.") for key in needed):
        raise Unreadable
    return found


def _project(home: str, migrations: dict[str, _Migration], user: str) -> Iterator[tuple[str, Member]]:
    """A squash is set aside while all that it replaces is there."""
    source = SchemaSource("migrations", home or ".", imports="the rest of INSTALLED_APPS", tool="django")
    instead: dict[str, list[str]] = {}
    for key, migration in migrations.items():
        replaced = [each for each in migration.keys("replaces") if each != key]
        is_aside = replaced and migrations.keys() >= {*replaced}
        instead |= {key: replaced} if is_aside else {each: [key] for each in replaced}
    before: dict[str, list[str]] = {key: [] for key in migrations if key not in instead}
    for key, needs in before.items():
        needs += _meant(migrations[key].keys("dependencies"), instead)
        for later in _meant(migrations[key].keys("run_before"), instead) & before.keys():
            before[later].append(key)
    models = _Models(user)
    for key, order in in_order({key: {*needs} - {key} for key, needs in before.items()}).items():
        path, models.module, attributes = migrations[key]
        models.app = key.partition(".")[0]
        try:
            steps = list(models.apply(attributes.get("operations", [])))
        except Unreadable, RecursionError:
            steps = Call().unread()
        begin = Call().steps(["BEGIN"] * (bool(steps) and attributes.get("atomic", True) is True))
        yield path, Member(source, order, steps=(*begin, *steps))
    yield from ((migrations[key].path, undoing(source, ())) for key in instead.keys() & migrations.keys())


def _meant(keys: Iterable[str], instead: dict[str, list[str]]) -> set[str]:
    pending = list(keys)
    for key in pending:
        pending += [each for each in instead.get(key, ()) if each not in pending]
    return {*pending} - instead.keys()


class _Models:
    """The state of all models. `app` and `module` are those of the migration that is being applied."""

    module: Module

    def __init__(self, user: str) -> None:
        self.app, self._user, self._models = "", user, dict[str, Model]()
        # A key keeps its first name when its table or columns are renamed.
        self._names: dict[object, str] = {}
        for name, table in _DJANGO["own_tables"].items():
            self._model(name).fields = {"id": self._field(Call("django.AutoField", named={"primary_key": True}))}
            self._model(name).options = {"db_table": table}

    def apply(self, operations: Any) -> Iterator[SqlStep]:
        for call in (each if isinstance(each, Call) else Call() for each in listed(operations)):
            parameters = _DJANGO["operations"].get(call.last) if call.name.startswith(("django.", "migr")) else None
            if parameters is None or UNKNOWN in call.named:
                yield from self._unread(call)
            elif parameters:
                yield from self._operation(call, call.bound(parameters.split()), parameters.split()[0])

    def _unread(self, call: Call) -> list[SqlStep]:
        words = set(map(str.lower, call.words()))
        return call.unread(each.table for each in self._models.values() if {each.name.lower(), each.table} & words)

    def _operation(self, call: Call, values: Values, first: str) -> Iterator[SqlStep]:
        match call.last, values.get(first):
            case "RunSQL", given:
                for sql in listed(given):
                    is_noop = isinstance(sql, Call) and sql.last == "noop"
                    yield from () if is_noop else call.running(next(iter(listed(sql)), None))
            case "RunPython", function:
                yield from self._code(function)
            case "SeparateDatabaseAndState", operations:
                saved = dict(self._models), dict(self._names)
                states = {model: dict(vars(model)) for model in self._models.values()}
                yield from self.apply(operations)
                self._models, self._names = saved
                for model, state in states.items():
                    vars(model).update(state)
            case "CreateExtension", _:
                yield from call.steps(spelled(call.last, "", values))
            case operation, str() as name if operation in _DJANGO["changes"]:
                yield from call.steps(_named_key(operation, self._model(name), values))
            case operation, str() as name:
                yield from call.steps(self._statements(operation, self._model(name), values))
            case _:
                yield from call.unread()
        # These change the models alone.
        list(self.apply(values.get("state_operations")))

    def _code(self, function: Any) -> Iterator[SqlStep]:
        """Code from another file is taken to change only rows, which is what `RunPython` is for."""
        for call in self.module.calls_of(function, Call(), Call("editor")) if isinstance(function, Function) else ():
            if call.last in ("execute", "executemany") and call.args:
                yield from call.running(call.args[0])
            elif call.name == "editor.alter_db_table" and len(call.args) == 3:
                yield from call.steps(spelled("rename", call.args[1], {"new_name": call.args[2]}))
            elif _EDITS.fullmatch(call.name):
                yield from self._unread(call)

    def _statements(self, operation: str, model: Model, values: Values) -> list[str]:
        """Change a model, and return the difference that this makes to the tables."""
        name = expression(values.get("name") or values.get("old_name"))
        if operation in ("RemoveField", "AlterField", "RenameField") and name not in model.fields:
            model.fields = model.fields | {name: self._field(Call("Field"))}
        # The tables that refer to it follow its name and its key.
        others = self._models.values() if operation == "RenameModel" or name == model.key else ()
        touched = [model, *(other for other in others if any(each.target is model for each in other.fields.values()))]
        old = {key: table for each in touched if operation != "CreateModel" for key, table in tables_of(each)}
        self._change(operation, model, name, values)
        new = {key: table for each in touched if operation != "DeleteModel" for key, table in tables_of(each)}
        made = [*listed(model.options.get("indexes")), *listed(model.options.get("constraints"))] if not old else []
        changes = [sql for key in new | old for sql in difference(old.get(key), new.get(key), self._names)]
        return changes + [sql for each in made for sql in _named_key("AddIndex", model, {"index": each})]

    def _change(self, operation: str, model: Model, name: str, values: Values) -> None:
        new_name, options = expression(values.get("new_name")), values.get("options") or {}
        options = options if isinstance(options, dict) else {"db_table": UNKNOWN}
        match operation:
            case "CreateModel":
                pairs = ([*listed(each), None, None] for each in listed(values.get("fields")))
                model.fields = {expression(each[0]): self._field(each[1], model) for each in pairs}
                model.name, model.options = name, options
            case "DeleteModel" | "RenameModel":
                self._models.pop(f"{model.app}.{name}".lower(), None)
                if operation == "RenameModel":
                    self._models[f"{model.app}.{new_name}".lower()], model.name = model, new_name
            case "AddField" | "AlterField":
                new, old = self._field(values.get("field"), model), model.fields.get(name)
                model.fields = model.fields | {name: new._replace(identity=(old or new).identity)}
            case "RemoveField":
                model.fields = {key: each for key, each in model.fields.items() if key != name}
            case "RenameField":
                together = [[new_name if each == name else each for each in names] for names in model.together]
                model.fields = {new_name if key == name else key: each for key, each in model.fields.items()}
                model.options = model.options | {"unique_together": together}
            case "AlterModelOptions":
                model.options = model.options | {"managed": options.get("managed")}
            case _:
                option = _DJANGO["operations"][operation].split()[1]
                model.options = model.options | {"db_table" if option == "table" else option: values.get(option)}

    def _model(self, name: Any) -> Model:
        is_user = isinstance(name, Call) and name.last == "AUTH_USER_MODEL"
        app, _, name = (self._user if is_user else expression(name)).rpartition(".")
        return self._models.setdefault(f"{app or self.app}.{name}".lower(), Model(app or self.app, name))

    def _field(self, value: Any, model: Model | None = None) -> Field:
        call = value if isinstance(value, Call) else Call()
        if not (call.last.endswith(_LINKS) or "to" in call.named):
            return Field(call, object())
        # Before Django 2.0, a foreign key needed no `on_delete`.
        named = dict.fromkeys(["on_delete"] * call.last.endswith(_LINKS[:2])) | call.bound(["to", "on_delete"])
        target = model if named.get("to") == "self" else self._model(named.get("to"))
        return Field(Call(call.name, named=named), object(), target)


def _named_key(operation: str, model: Model, values: Values) -> Iterable[str]:
    """Return the statements of an operation on an index or constraint that has a name."""
    values = values | {"concurrently": "Concurrently" in operation, "not_valid": "NotValid" in operation}
    if isinstance(made := values.get("index") or values.get("constraint"), Call):
        columns = list(map(model.column, listed(made.named.get("fields")) or [None]))
        values |= made.named | {"columns": columns, "unique": made.last == "UniqueConstraint"}
        is_index = values["unique"] and (made.args or made.named.keys() & {"condition", "include", "opclasses"})
        operation = made.last if made.last.endswith("Constraint") and not is_index else "AddIndex"
    return spelled(operation, model.table, values) if model.has_table else ()
