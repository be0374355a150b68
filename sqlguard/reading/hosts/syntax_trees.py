"""The languages that tree-sitter parses, each by its row in `grammars`."""

import re
from collections.abc import Callable, Iterable
from functools import cache, partial
from importlib import import_module
from typing import Any

import tree_sitter
from tree_sitter import Node as Syntax

from sqlguard.reading.hosts.code import Code, Kind, Node, appended, character_offsets, other
from sqlguard.reading.hosts.escapes import unescaped
from sqlguard.reading.hosts.grammars import GRAMMARS
from sqlguard.reading.hosts.scanning import has_statement

_OPENER = re.compile(r"""(?P<prefix>[$@]*)(?P<quote>"{3,}(?=[^"])|["'`])""")
_INDENT = re.compile(r"\n([ \t]*)\S")
_DOTTED = re.compile(r"[\w$]+(?:\.[\w$#]+)*")
_INTERPOLATIONS = ("template_substitution", "interpolation")
_BUILDER = re.compile(r"strings\.Builder|bytes\.Buffer")


@cache
def _parser(module: str, function: str) -> tree_sitter.Parser:
    return tree_sitter.Parser(tree_sitter.Language(getattr(import_module(module), function)()))


def parse(code: Code, start: int, end: int) -> None:
    """Add the whole source to the code. These languages have no cells."""
    grammar, data = GRAMMARS[code.language], code.source.text.encode(errors="replace")
    for function in grammar.languages:
        tree = _parser(grammar.module, function).parse(data)
        if not tree.root_node.has_error:
            break

    def is_in_string(at: int) -> bool:
        node = tree.root_node.descendant_for_byte_range(at, at + 1)
        return not node or node.is_error or any(word in node.type for word in ("string", "template", "text_block"))

    # Most files only seem to have SQL, in a name or a comment, and translating them would be most of their cost.
    if tree.root_node.has_error or b"\0" in data or has_statement(data, is_in_string):
        code.nodes += _Translator(code, data).each([tree.root_node])


def _field(node: Syntax, *names: str) -> Syntax | None:
    return next(filter(None, map(node.child_by_field_name, names)), None)


def _parts(node: Syntax | None) -> list[Syntax]:
    return [child for child in node.named_children if "comment" not in child.type] if node else []


class _Translator:
    """The grammars mostly agree on the names of fields. Where they do not, each name is tried."""

    def __init__(self, code: Code, data: bytes) -> None:
        self._code, self._offset = code, character_offsets(data)
        roles = GRAMMARS[code.language].roles
        self._methods = {kind: self._method(role) for role, kinds in roles.items() for kind in kinds.split()}
        self._has_directives = b"sqlguard" in data.lower()

    def _method(self, role: Any) -> Callable[[Syntax], Node]:
        """Return what translates the nodes of a role. These five roles are kinds of node too."""
        shared = dict.fromkeys(("list", "exit", "class"), self._whole) | {"declare": self._set, "assign": self._set}
        return partial(shared[role], role) if role in shared else getattr(self, f"_{role}")

    def each(self, nodes: Iterable[Syntax | None]) -> list[Node]:
        return [self._node(node) for node in nodes if node]

    def _node(self, node: Syntax) -> Node:
        if self._has_directives:
            self._code.comments += [self._span(each) for each in node.children if "comment" in each.type]
        return self._methods.get(node.type, self._other)(node)

    def _span(self, node: Syntax) -> tuple[int, int]:
        return self._offset(node.start_byte), self._offset(node.end_byte)

    def _text(self, node: Syntax | None) -> str:
        return self._code.source.text[slice(*self._span(node))] if node else ""

    def _whole(self, kind: Kind, node: Syntax) -> Node:
        return Node(kind, *self._span(node), self.each(_parts(node)), self._text(_field(node, "name")))

    def _other(self, node: Syntax) -> Node:
        return other(*self._span(node), self.each(_parts(node)))

    def _skip(self, node: Syntax) -> Node:
        return other(*self._span(node))

    def _string(self, node: Syntax) -> Node:
        source, (start, end) = self._code.source, self._span(node)
        if not (opener := _OPENER.match(source.text, start, end)):
            return other(start, end)
        prefix, quote, language = opener["prefix"], opener["quote"], self._code.language
        is_raw = (language, quote[:3]) in (("go", "`"), ("csharp", '"""'))
        escapes = "" if is_raw or "@" in prefix else language
        doubled = "" if is_raw else '"' * ("@" in prefix) + "{}" * ("$" in prefix)
        # Java takes the least indentation off every line of a text block.
        indent = min(map(len, _INDENT.findall(source.text, start, end)), default=0) if language == "java" else 0
        parts, at = list[Node](), opener.end()
        for field in [*(each for each in node.named_children if each.type in _INTERPOLATIONS), None]:
            stop, after = self._span(field) if field else (max(source.text.rfind(quote, at, end), at), end)
            text = unescaped(source.slice(at, stop), escapes, doubled, indent)
            parts.append(Node("literal", at if parts else start, after, text=text))
            inside = [each for each in _parts(field) if each.type != "interpolation_brace"]
            if field:
                parts.append(self._node(inside[0]) if len(inside) == 1 else other(stop, after))
            at = after
        return parts[0] if len(parts) == 1 else Node("template", start, end, parts)

    def _name(self, node: Syntax) -> Node:
        name = self._text(node)
        return Node("name", *self._span(node), name=name) if _DOTTED.fullmatch(name) else self._other(node)

    def _binary(self, node: Syntax) -> Node:
        operator, terms, left = self._text(_field(node, "operator")), [], node
        while left.type == node.type and self._text(_field(left, "operator")) == operator and len(_parts(left)) == 2:
            if self._has_directives and left is not node:
                self._code.comments += [self._span(each) for each in left.children if "comment" in each.type]
            left, right = _parts(left)
            terms.append(right)
        at, operands = self._span(node), self.each([left, *reversed(terms)] if terms else _parts(node))
        if operator in ("==", "!=", "===", "!=="):
            return Node("call", *at, [other(*at), *operands], "compare")
        return Node("concat" if operator == "+" else "choice" if operator in ("||", "??") else "other", *at, operands)

    def _choice(self, node: Syntax) -> Node:
        return Node("choice", *self._span(node), self.each(_parts(node)[1:]))

    def _inner(self, node: Syntax) -> Node:
        """Return what is in brackets, a cast or the like."""
        unnamed = (each for each in _parts(node) if each != _field(node, "name"))
        inside = _field(node, "value", "body", "operand") or next(unnamed, None)
        return self._node(inside) if inside else self._skip(node)

    def _call(self, node: Syntax) -> Node:
        at, callee = self._span(node), _field(node, "function", "constructor", "type", "name")
        while callee and callee.type == "await_expression":
            callee = _parts(callee)[-1]
        member = _field(callee, "property", "field", "name") if callee else None
        name = _DOTTED.match(self._text(member or callee))
        receiver = _field(callee, "object", "operand", "expression") if callee and member else _field(node, "object")
        # What is called may be a function that is written there, or the result of another call.
        receiver = receiver or (callee if callee and not member and _parts(callee) else None)
        given = _field(node, "arguments")
        if given and given.type == "template_string":
            tagged = self._string(given)
            arguments = [Node("template", tagged.start, tagged.end, tagged.children or [tagged], "`")]
        else:
            arguments = self.each([given])[0].children if given else []  # type: ignore[assignment]
        rest = self.each(each for each in _parts(node) if each.type in ("class_body", "initializer_expression"))
        own = self._node(receiver) if receiver else other(at[0], at[0])
        return Node("call", *at, [own, *arguments, *rest], name[0].rpartition(".")[2] if name else "")

    def _keyword(self, node: Syntax) -> Node:
        parts = _parts(node)
        return Node("keyword", *self._span(node), self.each(parts[-1:]), self._text(parts[0]).strip("\"'"))

    def _set(self, kind: Kind, node: Syntax) -> Node:
        at, parts = self._span(node), _parts(node)
        left, right = _field(node, "left", "name", "property"), _field(node, "right", "value")
        # C# gives a variable's value no field.
        if not right and len(parts) > 1 and any(each.type == "=" for each in node.children):
            right = parts[-1]
        if not left:
            return self._other(node)
        targets = _parts(left) if left.type == "expression_list" else node.children_by_field_name("name") or [left]
        names = [self._text(each) for each in targets if each.is_named]
        given = self.each(_parts(right) if right and right.type == "expression_list" else [right])
        if _BUILDER.match(self._text(_field(node, "type") or right).lstrip("&")):
            given = [Node("call", *at, [other(at[0], at[0])], "StringBuilder")]
        operator = self._text(_field(node, "operator"))
        if operator == "+=" and len(given) == 1 and _DOTTED.fullmatch(names[0]):
            return appended(Node("name", *self._span(left), name=names[0]), given[0])
        is_plain = operator in ("", "=") and node.type != "range_clause" and all(map(_DOTTED.fullmatch, names))
        if is_plain and len(names) == len(given):
            made = [Node(kind, *at, [value], name) for name, value in zip(names, given, strict=True)]
            return made[0] if len(made) == 1 else other(*at, made)
        accessors = self.each([_field(node, "accessors")])
        return other(*at, [*given, *accessors, *self._unknown(kind, node, " ".join(names))])

    def _unknown(self, kind: Kind, node: Syntax, names: str = "") -> list[Node]:
        """Return a variable of unknown value for each word of a pattern or a list of parameters."""
        return [Node(kind, *self._span(node), name=name) for name in _DOTTED.findall(names or self._text(node))]

    def _parameters(self, node: Syntax) -> Node:
        return other(*self._span(node), self._unknown("declare", node))

    def _if(self, node: Syntax) -> Node:
        """Return the nodes of an `if`, with all its later arms in one branch."""
        at, tests, arms = self._span(node), [], []
        rest: Syntax | None = node
        while rest and rest.type == node.type:
            tests += self.each([_field(rest, "initializer"), _field(rest, "condition")])
            arms += self.each([_field(rest, "consequence")])
            rest = _field(rest, "alternative")
            rest = _parts(rest)[-1] if rest and rest.type == "else_clause" and _parts(rest) else rest
        return other(*at, [*tests, Node("branch", *at, [*arms, self._node(rest) if rest else other(*at)])])

    def _switch(self, node: Syntax) -> Node:
        return Node("branch", *self._span(node), [*self.each(_parts(node)), self._skip(node)])

    def _maybe(self, node: Syntax) -> Node:
        return Node("branch", *self._span(node), [self._other(node), self._skip(node)])

    def _loop(self, node: Syntax) -> Node:
        variable = _field(node, "left", "name")
        hidden = self._unknown("declare", variable) if variable else []
        return Node("loop", *self._span(node), [*hidden, *self.each(_parts(node))])

    def _function(self, node: Syntax) -> Node:
        function, lone = self._whole("function", node), _field(node, "parameter", "parameters")
        if lone and lone.type in ("identifier", "implicit_parameter"):
            function.children = [*self._unknown("declare", lone), *function.children]
        return function
