"""Find the calls that a migration in Python would make, with their arguments. Nothing is imported or run."""

import ast
import re
import warnings
from collections import ChainMap
from collections.abc import Iterable
from itertools import accumulate
from typing import Any, NamedTuple

from sqlguard.files.layouts.spelling import EITHER, TOP, Call, Text, Unreadable, listed
from sqlguard.model import limits
from sqlguard.model.sources import UNKNOWN
from sqlguard.reading.hosts.code import character_offsets

type Scope = ChainMap[str, Any]

_FIELD = {"format": re.compile(r"\{(\w*)[^{}]*\}"), "%": re.compile(r"%(?:\((\w+)\))?[sdr]")}


class Function(NamedTuple):
    node: ast.FunctionDef | ast.AsyncFunctionDef
    scope: Scope


class Module:
    """Constants, loops over lists and the file's own functions are followed. Any other value is a `Call`."""

    def __init__(self, text: str) -> None:
        self.names: Scope = ChainMap({"return": None})
        self._calls: list[Call] = []
        self._is_guarded, self._left = False, limits.STEPS_PER_CHARACTER * len(text)
        data = text.encode(errors="replace")
        self._lines = list(accumulate((len(line) + 1 for line in data.split(b"\n")), initial=0))
        self._offset = character_offsets(data)
        try:
            with warnings.catch_warnings(action="ignore"):
                self._run(ast.parse(text).body, self.names)
        except (SyntaxError, ValueError, MemoryError) as error:
            raise Unreadable from error

    def calls_of(self, function: Any, *arguments: Call) -> list[Call]:
        """Return the calls that one of its functions makes, in order."""
        if not isinstance(function, Function):
            raise Unreadable
        self._calls = []
        self._enter(function, Call(args=list(arguments)))
        return self._calls

    def _enter(self, function: Function, call: Call) -> Any:
        signature, was_guarded = function.node.args, self._is_guarded
        names = [each.arg for each in (*signature.posonlyargs, *signature.args)]
        defaults = zip(names[::-1], self._values(signature.defaults, function.scope)[::-1], strict=False)
        scope = function.scope.new_child({**dict.fromkeys(names, Call()), **dict(defaults), **call.bound(names)})
        if signature.vararg:
            scope[signature.vararg.arg] = call.args[len(names) :]
        scope["return"] = None
        self._run(function.node.body, scope)
        self._is_guarded = was_guarded
        return scope["return"]

    def _run(self, body: list[ast.stmt], scope: Scope) -> None:
        for node in body:
            self._statement(node, scope)
            if isinstance(node, ast.Return | ast.Continue | ast.Break | ast.Raise):
                return

    def _statement(self, node: ast.stmt, scope: Scope) -> None:
        match node:
            case ast.Import():
                scope.update({each.asname or each.name: Call(each.name) for each in node.names})
            case ast.ImportFrom():
                scope.update({each.asname or each.name: Call(f"{node.module}.{each.name}") for each in node.names})
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                scope[node.name] = Function(node, scope)
            case ast.ClassDef():
                self._run(node.body, inner := scope.new_child())
                scope[node.name] = Call(f"__main__.{node.name}", named=dict(inner.maps[0]))
            case (
                ast.Assign(targets=[target, *_], value=value) | ast.AnnAssign(target=target, value=ast.expr() as value)
            ):
                _assign(target, self._value(value, scope), scope)
            case ast.AugAssign(op=ast.Add()):
                _assign(node.target, self._sum(node, *self._values([node.target, node.value], scope)), scope)
            case ast.Return(value=ast.expr() as value):
                result = self._value(value, scope)
                scope["return"] = Call(EITHER, [scope["return"], result]) if scope["return"] is not None else result
            case ast.Expr():
                if isinstance(call := self._value(node.value, scope), Call):
                    call.is_statement = True
            case ast.With() | ast.AsyncWith():
                for item in node.items:
                    _assign(item.optional_vars, self._value(item.context_expr, scope), scope)
                self._run(node.body, scope)
            case ast.For() if isinstance(items := self._value(node.iter, scope), list | dict):
                for each in list(items):
                    _assign(node.target, each, scope)
                    self._run(node.body, scope)
            case ast.If():
                self._value(node.test, scope)
                self._branch(node, [node.body, node.orelse], scope)
            case ast.For() | ast.While():
                _assign(getattr(node, "target", None), Call(), scope)
                self._branch(node, [node.body, node.orelse], scope)
            case ast.Try():
                self._branch(node, [node.body + node.orelse, *(each.body for each in node.handlers)], scope)
                self._run(node.finalbody, scope)
            case ast.Match():
                self._branch(node, [*(each.body for each in node.cases), []], scope)

    def _branch(self, node: ast.stmt, arms: list[list[ast.stmt]], scope: Scope) -> None:
        """Run each arm, though none is sure to run. If one may leave early, neither is what follows."""
        was_guarded, self._is_guarded = self._is_guarded, True
        scopes = [scope.new_child() for _ in arms]
        for arm, own in zip(arms, scopes, strict=True):
            self._run(arm, own)
        for name in {name for own in scopes for name in own.maps[0]}:
            options = list({id(own[name]): own[name] for own in scopes if name in own}.values())
            scope[name] = Call(EITHER, options) if options[1:] else options[0]
        leaves = any(isinstance(each, ast.Return | ast.Continue | ast.Break) for each in ast.walk(node))
        self._is_guarded = was_guarded or leaves

    def _values(self, nodes: Iterable[ast.expr], scope: Scope) -> list[Any]:
        found = []
        for node in nodes:
            value = self._value(node.value if isinstance(node, ast.Starred) else node, scope)
            found += value if isinstance(node, ast.Starred) and isinstance(value, list) else [value]
        return found

    def _value(self, node: ast.expr, scope: Scope) -> Any:
        value = self._evaluated(node, scope)
        self._left -= 1 + (len(value) if isinstance(value, str | list) else 0) // 10
        if self._left < 0:
            raise Unreadable
        return value

    def _evaluated(self, node: ast.expr, scope: Scope) -> Any:
        match node:
            case ast.Constant(value=value):
                return self._text(node, [value]) if isinstance(value, str) else value
            case ast.JoinedStr():
                return self._text(node, self._values(node.values, scope))
            case ast.FormattedValue(conversion=-1, format_spec=None) | ast.Await():
                return self._value(node.value, scope)
            case ast.Name():
                return scope[node.id] if node.id in scope else Call(node.id)
            case ast.List() | ast.Tuple() | ast.Set():
                return self._values(node.elts, scope)
            case ast.Dict():
                keys = (self._value(key, scope) if key else None for key in node.keys)
                return dict(zip(map(_key, keys), self._values(node.values, scope), strict=False))
            case ast.BinOp(op=ast.Add()):
                return self._sum(node, *self._values([node.left, node.right], scope))
            case ast.BinOp(op=ast.Mod()) if isinstance(left := self._value(node.left, scope), str):
                right = self._value(node.right, scope)
                given = Call(named=right) if isinstance(right, dict) else Call(args=listed(right))
                return self._formatted(node, left, "%", given)
            case ast.IfExp():
                return Call(EITHER, self._values([node.body, node.orelse], scope))
            case ast.Attribute():
                return _member(self._value(node.value, scope), node.attr)
            case ast.Call():
                return self._call(node, scope)
        return Call()

    def _call(self, node: ast.Call, scope: Scope) -> Any:
        method = node.func if isinstance(node.func, ast.Attribute) else None
        own = self._value(method.value if method else node.func, scope)
        call = Call("", self._values(node.args, scope), at=self._span(node), is_guarded=self._is_guarded)
        for keyword in node.keywords:
            value = self._value(keyword.value, scope)
            call.named |= value if isinstance(value, dict) and not keyword.arg else {keyword.arg or UNKNOWN: value}
        match own, method and method.attr, call.args:
            case Function(), None, _:
                return self._enter(own, call)
            case Call(name="set" | "list" | "tuple"), None, [list() as items]:
                return items
            case str(), "format", _:
                return self._formatted(node, own, "format", call)
            case str(), "join", [list() as items]:
                return self._text(node, [each for item in items for each in (own, item)][1:])
            case str(), "strip", []:
                return own
            case dict(), "items", []:
                return [list(pair) for pair in own.items()]
            case list(), "append" | "extend" | "insert" | "remove" | "pop", _:
                own += call.args if method and method.attr == "append" and not self._is_guarded else [Call()]
                return Call()
        callee = _member(own, method.attr) if method else own
        if isinstance(callee, Call):
            call.name, call.owner = callee.name, callee.owner
        self._calls.append(call)
        return call

    def _sum(self, node: ast.expr | ast.stmt, left: Any, right: Any) -> Any:
        if isinstance(left, str) or isinstance(right, str):
            return self._text(node, [left, right])
        return [*listed(left), *listed(right)] if isinstance(left, list) or isinstance(right, list) else Call()

    def _formatted(self, node: ast.expr, template: str, style: str, call: Call) -> Text:
        parts: list[Any] = _FIELD[style].split(template)
        numbered, unnamed = {str(at): each for at, each in enumerate(call.args)}, iter(call.args)
        parts[1::2] = [(numbered | call.named).get(key) if key else next(unnamed, None) for key in parts[1::2]]
        return self._text(node, parts)

    def _text(self, node: ast.expr | ast.stmt, parts: list[Any]) -> Text:
        """Return parts as one string. It is placed at its longest part, if that is written elsewhere."""
        start, end = self._span(node)
        longest = max((each for each in parts if isinstance(each, Text)), key=len, default=None)
        is_apart = longest and not start <= longest.at[0] < end and " " in longest
        text = "".join(str(each) if isinstance(each, str | int) else UNKNOWN for each in parts)
        return Text(text, longest.at if longest and is_apart else (start, end))

    def _span(self, node: ast.expr | ast.stmt) -> tuple[int, int]:
        start, end = self._lines[node.lineno - 1], self._lines[(node.end_lineno or 1) - 1]
        return self._offset(start + node.col_offset), self._offset(end + (node.end_col_offset or 0))


def _assign(target: ast.expr | None, value: Any, scope: Scope) -> None:
    if isinstance(target, ast.Name):
        scope[target.id] = value
    elif isinstance(target, ast.Tuple | ast.List):
        fits = isinstance(value, list) and len(value) == len(target.elts)
        for at, each in enumerate(target.elts):
            _assign(each, value[at] if fits else Call(), scope)


def _member(own: Any, name: str) -> Call:
    if not isinstance(own, Call):
        return Call()
    is_result = own.at != TOP or own.args
    return Call(f"{own.name}.{name}", owner=own if is_result else own.owner)


def _key(value: Any) -> str:
    return value if isinstance(value, str) else UNKNOWN
