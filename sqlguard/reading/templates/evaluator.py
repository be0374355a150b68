"""Work out the value of an expression. It may be unknown, and then a test of it has to be decided."""

from collections.abc import Callable, Sequence
from typing import Any

from jinja2 import nodes

from sqlguard.reading.templates.choices import Choices
from sqlguard.reading.templates.sandbox import ERRORS, Sandbox
from sqlguard.reading.templates.syntax import Template
from sqlguard.reading.templates.values import (
    UNDEFINED,
    Function,
    Record,
    Relation,
    Test,
    Unknown,
    is_open,
    is_undefined,
)

Scope = dict[str, Any]
_SELECTING = {"select": True, "selectattr": True, "reject": False, "rejectattr": False}


class Evaluator:
    """A host, such as dbt, adds its names by overriding `global_value`."""

    def __init__(self, sandbox: Sandbox, choices: Choices) -> None:
        self.sandbox, self.choices, self.library = sandbox, choices, sandbox.holes.library
        self.doubted = choices.doubted
        self.frame = Template("")
        # A loop over something unknown was given a made-up number of passes.
        self.has_open_loop = False
        self._guesses: list[str] = []
        self._guessed_names: dict[str, list[str]] = {}

    def usual_outcome(self, test: Test) -> bool:
        """In the first rendering, things exist."""
        return (test.operator, test.operand) != ("==", None)

    def global_value(self, name: str) -> Any:
        """The value of a name that the template does not set."""
        if name in ("range", "dict", "namespace"):
            return self.sandbox.pure(name, self.sandbox.numbers) if name == "range" else Function(self._make_dict)
        found = self.library.ask("var", name)
        return self.copied(found[0]) if found else self.sandbox.unknown(name)

    def copied(self, value: Any) -> Any:
        """A template may change a list that it is given."""
        self.sandbox.spend()
        if isinstance(value, dict):
            return {key: self.copied(each) for key, each in value.items()}
        return list(map(self.copied, value)) if isinstance(value, list) else value

    def guess(self, label: str, default: Any) -> Any:
        if label in self.doubted:
            return self.sandbox.unknown(label)
        self._guesses.append(label)
        return default

    def items_of(self, value: Any, label: str = "") -> list[Any]:
        """Something unknown has one item."""
        if is_undefined(value) or not isinstance(value, (str, list, tuple, dict)):
            return []
        if is_open(value) or isinstance(value, Record):
            self.has_open_loop = True
            item = self.sandbox.derived(value, "item")
            return [self.sandbox.unknown(label or item.label, item.key, item.fault)]
        self.sandbox.spend(len(value) >> 3)
        return list(value)

    def holds(self, value: Any, place: object, needs_both: bool = True) -> bool:
        """Whether a value is true in this rendering."""
        if isinstance(value, Relation) and value.may_be_none:
            value = self.sandbox.compare("ne", value, None)
        if not isinstance(value, Unknown):
            return bool(value)
        if value.is_undefined:
            return False
        test, polarity = value.outcome or (Test(value.key), True)
        self.sandbox.spend(5 + len(self.choices.assumed) // 16)
        first = self.usual_outcome(test) if needs_both else polarity
        return self.choices.decide(id(place), test, first, needs_both) == polarity

    def evaluate(self, node: Any, scope: Scope) -> Any:
        if type(node) is nodes.Const:
            return node.value
        self.sandbox.spend()
        try:
            return _EXPRESSIONS[type(node)](self, node, scope)
        except RecursionError:
            raise
        except ERRORS:
            return self.sandbox.unknown("...", f"error {id(node)}")

    def _name(self, node: nodes.Name, scope: Scope) -> Any:
        if node.name not in scope:
            return self.global_value(node.name)
        if self.frame.own:
            self._guesses += self._guessed_names.get(node.name, ())
        return scope[node.name]

    def attribute(self, node: nodes.Getattr, scope: Scope) -> Any:
        return self.sandbox.member(self.evaluate(node.node, scope), node.attr)

    def _item(self, node: nodes.Getitem, scope: Scope) -> Any:
        value, key = self.evaluate(node.node, scope), node.arg
        if not isinstance(key, nodes.Slice):
            return self.sandbox.member(value, self.evaluate(key, scope), is_attribute=False)
        edges = [each and self.evaluate(each, scope) for each in (key.start, key.stop, key.step)]
        if is_open(value) or any(map(is_open, edges)):
            return self.sandbox.derived(value, "[:]", *edges)
        return self.sandbox.member(value, slice(*edges), is_attribute=False)

    def _arguments(self, node: Any, scope: Scope) -> tuple[tuple[Any, ...], dict[str, Any]]:
        args = self._each(node.args, scope)
        kwargs = {each.key: self.evaluate(each.value, scope) for each in node.kwargs}
        if node.dyn_args:
            args += self.items_of(self.evaluate(node.dyn_args, scope))
        if node.dyn_kwargs and isinstance(more := self.evaluate(node.dyn_kwargs, scope), dict):
            kwargs |= more
        return tuple(args), kwargs

    def _call(self, node: nodes.Call, scope: Scope, more: Scope | None = None) -> Any:
        callee = self.evaluate(node.node, scope)
        args, kwargs = self._arguments(node, scope)
        if isinstance(callee, Record):
            callee = callee.get("()")
        if not isinstance(callee, Function):
            return self.unknown_call(callee, (*args, *kwargs.values()))
        return callee.call(*args, **kwargs, **more or {})

    def unknown_call(self, callee: Any, args: tuple[Any, ...]) -> Any:
        callee = callee if isinstance(callee, Unknown) else self.sandbox.unknown("...")
        return self.sandbox.derived(callee, "", *args, shown="(...)")

    def _filter(self, node: nodes.Filter, scope: Scope) -> Any:
        value = self.evaluate(node.node, scope) if node.node else scope[""]
        return self.filtered(node, node.name, value, *self._arguments(node, scope))

    def filtered(self, place: object, name: str, value: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Those that test values, or call other filters, are here, since a test may have to be decided."""
        if name in ("default", "d"):
            is_strict = (args[1:] and args[1]) or kwargs.get("boolean")
            is_missing = is_undefined(value) or (is_strict and not is_open(value) and not value)
            return (args[0] if args else kwargs.get("default_value", "")) if is_missing else value
        if (name != "map" and name not in _SELECTING) or isinstance(value, Unknown):
            return self.sandbox.filter(name, value, args, kwargs)
        items = self.items_of(value)
        self.sandbox.spend(len(items))
        if name == "map" and args:
            return [self.filtered(place, args[0], item, args[1:], kwargs) for item in items]
        if name == "map":
            found = (self._path(item, kwargs["attribute"]) for item in items)
            return [kwargs.get("default", each) if each is UNDEFINED else each for each in found]
        tested = [self._path(item, args[0]) for item in items] if name.endswith("attr") else items
        args = args[name.endswith("attr") :]
        outcomes = (self.sandbox.test(args[0], each, args[1:]) if args else each for each in tested)
        return [item for item, each in zip(items, outcomes, strict=True) if self.holds(each, place) == _SELECTING[name]]

    def _path(self, value: Any, path: object) -> Any:
        for part in str(path).split("."):
            value = self.sandbox.member(value, int(part) if part.isdigit() else part, is_attribute=False)
        return value

    def _test(self, node: nodes.Test, scope: Scope) -> Any:
        return self.sandbox.test(node.name, self.evaluate(node.node, scope), self._arguments(node, scope)[0])

    def _compare(self, node: nodes.Compare, scope: Scope) -> Any:
        left, result = self.evaluate(node.expr, scope), True
        for operand in node.ops:
            if not self.holds(result, operand):
                return False
            right = self.evaluate(operand.expr, scope)
            left, result = right, self.sandbox.compare(operand.op, left, right)
        return result

    def _not(self, node: nodes.Not, scope: Scope) -> Any:
        value = self.evaluate(node.node, scope)
        if not isinstance(value, Unknown) or value.is_undefined:
            return not self.holds(value, node)
        test, polarity = value.outcome or (Test(value.key), True)
        return self.sandbox.outcome(test, not polarity)

    def _logic(self, node: nodes.BinExpr, scope: Scope) -> Any:
        left = self.evaluate(node.left, scope)
        if self.holds(left, node) == (node.operator == "and"):
            return self.evaluate(node.right, scope)
        return node.operator == "or" if isinstance(left, Unknown) and left.outcome else left

    def _choose(self, node: nodes.CondExpr, scope: Scope) -> Any:
        chosen = node.expr1 if self.holds(self.evaluate(node.test, scope), node) else node.expr2
        return self.evaluate(chosen, scope) if chosen else UNDEFINED

    def _arithmetic(self, node: nodes.BinExpr, scope: Scope) -> Any:
        return self.sandbox.calculate(node.operator, self.evaluate(node.left, scope), self.evaluate(node.right, scope))

    def _signed_number(self, node: nodes.UnaryExpr, scope: Scope) -> Any:
        return self.sandbox.calculate(node.operator, 0, self.evaluate(node.node, scope))

    def _each(self, items: Sequence[nodes.Node], scope: Scope) -> list[Any]:
        self.sandbox.spend(len(items) >> 2)
        return [self.evaluate(item, scope) for item in items]

    def _dict(self, node: nodes.Dict, scope: Scope) -> dict[Any, Any]:
        keys = self._each([pair.key for pair in node.items], scope)
        self.sandbox.weigh(keys)
        return dict(zip(keys, self._each([pair.value for pair in node.items], scope), strict=True))

    def _make_dict(self, *args: Any, **kwargs: Any) -> dict[Any, Any]:
        self.sandbox.weigh(args)
        return dict(*args, **kwargs)


_EXPRESSIONS: dict[type, Callable[[Any, Any, Scope], Any]] = {
    nodes.Name: Evaluator._name,
    nodes.Getattr: lambda self, node, scope: self.attribute(node, scope),
    nodes.Getitem: Evaluator._item,
    nodes.Call: Evaluator._call,
    nodes.Filter: Evaluator._filter,
    nodes.Test: Evaluator._test,
    nodes.Compare: Evaluator._compare,
    nodes.Not: Evaluator._not,
    nodes.CondExpr: Evaluator._choose,
    nodes.Dict: Evaluator._dict,
    nodes.List: lambda self, node, scope: self._each(node.items, scope),
    nodes.Tuple: lambda self, node, scope: tuple(self._each(node.items, scope)),
    nodes.Concat: lambda self, node, scope: self.sandbox.concatenate(self._each(node.nodes, scope)),
    **dict.fromkeys((nodes.And, nodes.Or), Evaluator._logic),
    **dict.fromkeys((nodes.Neg, nodes.Pos), Evaluator._signed_number),
    **dict.fromkeys(
        (nodes.Add, nodes.Sub, nodes.Mul, nodes.Div, nodes.FloorDiv, nodes.Mod, nodes.Pow), Evaluator._arithmetic
    ),
}
