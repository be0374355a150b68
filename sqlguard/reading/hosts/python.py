"""Python, on its own parser."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator
from itertools import accumulate

from sqlguard.reading.hosts.code import Code, Node, appended, other
from sqlguard.reading.hosts.escapes import unescaped

_OPENER = re.compile(r"""(?>(?:[\s\\]|#[^\n]*)*)(?P<prefix>(?i:[rbuft]{0,2}))(?P<quote>\"\"\"|'''|"|')""")
_STRING = r"""\"\"\"(?s:\\.|.)*?\"\"\"|'''(?s:\\.|.)*?'''|"(?>(?s:\\.|[^"\n])*)"|'(?>(?s:\\.|[^'\n])*)'"""
_COMMENT = re.compile(rf"{_STRING}|(#[^\n]*)")
_NEXT_STRING = re.compile(r"""(?P<comment>#[^\n]*)|(?i:\b[rbuft]{1,2})?["']""")
_OPEN_CALL = re.compile(r"(?:\b(\w+)\.)?\b(\w+)\(\Z")
_IN_A_FIELD = re.compile(rf"{_STRING}|[{{}}]")
_BRACES = r"\{\{|\}\}"


def parse(code: Code, start: int, end: int) -> None:
    """Add a stretch of the source to the code."""
    text = code.source.text[start:end]
    translator = _Translator(code, start, text)
    try:
        code.nodes += translator.parsed("exec")
    except SyntaxError, ValueError, MemoryError:
        code.nodes += translator.literals(start, end)
    if "sqlguard" in text.lower():
        code.comments += [(start + each.start(), start + each.end()) for each in _COMMENT.finditer(text) if each[1]]


class _Translator:
    def __init__(self, code: Code, start: int, text: str) -> None:
        self._code, self._text = code, text
        self._lines = text.split("\n")
        self._line_starts = list(accumulate((len(line) + 1 for line in self._lines), initial=start))
        self._globals: set[str] = set()

    def parsed(self, mode: str) -> list[Node]:
        with warnings.catch_warnings(action="ignore"):
            return self._each(ast.iter_child_nodes(ast.parse(self._text, mode=mode)))

    def literals(self, at: int, end: int) -> Iterator[Node]:
        """Yield each run of literals, with the call that it opens, in code that this Python cannot parse."""
        text = self._code.source.text
        while found := _NEXT_STRING.search(text, at, end):
            at = found.end()
            if found["comment"] or not (parts := list(self._strings(found.start(), end))):
                continue
            before, at = text[max(found.start() - 200, 0) : found.start()].rstrip(), parts[-1].end
            node, call = Node("template", found.start(), at, parts), _OPEN_CALL.search(before)
            if call and text[at : at + 200].lstrip().startswith((",", ")")):
                yield Node("call", node.start, at, [Node("name", at, at, name=call[1] or ""), node], call[2])
            elif before and not before.endswith((":", "print")):
                yield node

    def _offset(self, line: int, column: int) -> int:
        """Return the offset of a line and a column, which counts bytes."""
        text = self._lines[line - 1]
        return self._line_starts[line - 1] + (column if text.isascii() else len(text.encode()[:column].decode()))

    def _each(self, nodes: Iterable[ast.AST | None]) -> list[Node]:
        found: list[Node] = []
        for node in nodes:
            if isinstance(node, (ast.expr, ast.stmt, ast.keyword, ast.arg, ast.excepthandler)):
                found.append(self._node(node))
            elif node:
                found += self._each(ast.iter_child_nodes(node))
        return found

    def _node(self, node: ast.expr | ast.stmt | ast.keyword | ast.arg | ast.excepthandler) -> Node:
        at = self._offset(node.lineno, node.col_offset), self._offset(node.end_lineno or 1, node.end_col_offset or 0)
        each = self._each
        match node:
            case ast.Name(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()) if name := _dotted(node):
                return Node("assign" if name in self._globals else "declare", *at, name=name)
            case ast.Name() | ast.Attribute() if name := _dotted(node):
                return Node("name", *at, name=name)
            case ast.Constant(value=str() | bytes()) | ast.JoinedStr():
                parts = list(self._strings(*at))
                return parts[0] if len(parts) == 1 else Node("template", *at, parts)
            case ast.Call(func=ast.Attribute() as method):
                return Node("call", *at, each([method.value, *node.args, *node.keywords]), method.attr)
            case ast.Call(func=ast.Name() as function):
                return Node("call", *at, [other(at[0], at[0]), *each([*node.args, *node.keywords])], function.id)
            case ast.keyword():
                return Node("keyword", *at, each([node.value]), node.arg or "")
            case ast.Expr(value=ast.Constant() | ast.JoinedStr()):
                return other(*at)
            case ast.Assign(targets=[ast.Name() | ast.Attribute() as target]) | ast.AnnAssign(target=target):
                made = self._node(target)
                return Node(made.kind, *at, each([node.value]), made.name)
            case ast.AugAssign(op=ast.Add()) if name := _dotted(node.target):
                return appended(Node("name", *at, name=name), self._node(node.value))
            case ast.BinOp(op=ast.Add()):
                return Node("concat", *at, each(_terms(node)))
            case ast.BinOp(op=ast.Mod()):
                return Node("call", *at, [self._node(node.left), *self._fields(node.right)], "%")
            case ast.IfExp():
                return Node("choice", *at, each([node.body, node.orelse]))
            case ast.BoolOp(op=ast.Or()):
                return Node("choice", *at, each(node.values))
            case ast.List() | ast.Tuple():
                return Node("list", *at, each(node.elts))
            case ast.Compare(ops=[ast.Eq() | ast.NotEq() | ast.In() | ast.NotIn()]):
                return Node("call", *at, [other(at[0], at[0]), *each([node.left, *node.comparators])], "compare")
            case ast.If():
                return other(*at, self._if(node, at))
            case ast.Match():
                arms = [other(*at, each(case.body)) for case in node.cases]
                return other(*at, [self._node(node.subject), Node("branch", *at, [*arms, other(*at)])])
            case ast.ExceptHandler():
                return Node("branch", *at, [other(*at, each(node.body)), other(*at)])
            case ast.For() | ast.AsyncFor() | ast.While():
                return Node("loop", *at, each(ast.iter_child_nodes(node)))
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp():
                return Node("loop", *at, each([*node.generators, node.elt]))
            case ast.Return() | ast.Continue():
                return Node("exit", *at, each(ast.iter_child_nodes(node)))
            case ast.Raise():
                return Node("exit", *at, [Node("call", *at, [other(*at), *each([node.exc])], "throw")])
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda():
                return Node("function", *at, each(ast.iter_child_nodes(node)), getattr(node, "name", ""))
            case ast.ClassDef():
                return Node("class", *at, each(node.body), node.name)
            case ast.arg():
                return Node("declare", *at, name=node.arg)
            case ast.Global() | ast.Nonlocal():
                self._globals.update(node.names)
            case ast.Assign() | ast.AugAssign() | ast.NamedExpr():
                return other(*at, each(ast.iter_child_nodes(node))[::-1])
        return other(*at, each(ast.iter_child_nodes(node)))

    def _if(self, node: ast.If, at: tuple[int, int]) -> list[Node]:
        """Return the nodes of an `if`, with all its later arms in one branch."""
        tests, arms, rest = [], [], list[ast.stmt]([node])
        while len(rest) == 1 and isinstance(first := rest[0], ast.If):
            tests.append(first.test)
            arms.append(first.body)
            rest = first.orelse
        return [*self._each(tests), Node("branch", *at, [other(*at, self._each(arm)) for arm in (*arms, rest)])]

    def _fields(self, node: ast.expr) -> list[Node]:
        """Return the right side of `%`."""
        if not isinstance(node, ast.Dict):
            return self._each(node.elts if isinstance(node, ast.Tuple) else [node])
        pairs = zip(node.keys, self._each(node.values), strict=True)
        return [Node("keyword", each.start, each.end, [each], str(getattr(key, "value", ""))) for key, each in pairs]

    def _strings(self, at: int, end: int) -> Iterator[Node]:
        """Yield the parts of adjacent literals and f-strings, whose places the tree does not give."""
        source = self._code.source
        while opener := _OPENER.match(source.text, at, end):
            prefix, start, at = opener["prefix"].lower(), opener.start("prefix"), opener.end()
            has_fields = "f" in prefix or "t" in prefix
            named = "" if "r" in prefix else r"\\N\{[^}]*\}|"
            stops = re.compile(
                rf"{named}\\[^{{]|{_BRACES}|(?P<quote>{opener['quote']})" + r"|(?P<field>\{)" * has_fields
            )
            while stop := next((each for each in stops.finditer(source.text, at, end) if each.lastgroup), None):
                text = unescaped(source.slice(at, stop.start()), "" if "r" in prefix else "python", "{}" * has_fields)
                yield Node("literal", start, stop.end(), text=text)
                if stop.lastgroup == "quote":
                    at = stop.end()
                    break
                start = at = _field_end(source.text, stop.start(), end)
                yield self._field(stop.start(), at)
            else:
                return

    def _field(self, start: int, end: int) -> Node:
        """Return an f-string's field. One with a conversion or a format is unknown."""
        try:
            [node] = _Translator(self._code, start, f"({self._code.source.text[start + 1 : end - 1]})").parsed("eval")
        except SyntaxError, ValueError:
            return other(start, end)
        return node


def _field_end(text: str, start: int, end: int) -> int:
    depth = 0
    for found in _IN_A_FIELD.finditer(text, start, end):
        depth += (found[0] == "{") - (found[0] == "}")
        if not depth:
            return found.end()
    return end


def _dotted(node: ast.AST) -> str:
    if isinstance(node, ast.Attribute):
        return (owner := _dotted(node.value)) and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _terms(node: ast.expr) -> list[ast.expr]:
    terms = []
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        terms.append(node.right)
        node = node.left
    return [node, *reversed(terms)]
