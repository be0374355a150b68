"""A template as a tree of its tags, each with its offsets. Jinja parses what is inside a tag.

Tags are parsed one by one, so that a faulty one costs only itself, and one that many files share is parsed once.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from jinja2 import Environment, TemplateSyntaxError, nodes

from sqlguard.model import limits
from sqlguard.model.expansions import COPIED
from sqlguard.reading.excerpt import Excerpt
from sqlguard.reading.templates.values import UNPLACED, Piece

_PARSER = Environment(extensions=["jinja2.ext.do"])
_OPENER = re.compile(r"\{([{%#])([-+]?)")
_STRING = r"""'(?>(?:[^'\\]++|\\.)*)'|"(?>(?:[^"\\]++|\\.)*)\""""
_MARK = re.compile(rf"{_STRING}|%\}}|[{{}}]", re.S)
_END_OF_TEXT = {word: re.compile(rf"\{{%([-+]?)\s*end{word}\s*([-+]?)%\}}") for word in ("raw", "docs")}
_KEYWORD = re.compile(r"\w*")
# The tags that have a body, each with what Jinja knows it as.
_BLOCKS = {
    **{word: word for word in ("if", "for", "set", "macro", "call", "filter", "with")},
    **dict.fromkeys(("test", "data_test"), "macro"),
    **dict.fromkeys(("snapshot", "materialization", "block", "autoescape"), ""),
}
# The kinds of node that have no keyword.
TEXT, OUTPUT = "(text)", "{"
_SINGLE = ("set", "do", "include", "import", "from", "extends")


class NotJinja(Exception):
    """The tags cannot be told from the text."""


@dataclass(slots=True, eq=False)
class Node:
    """TEXT, OUTPUT, or a statement by its keyword. `head` is the text's pieces, or Jinja's tree of the tag.

    `start` and `end` are those of the opening tag. An `if` has its `arms`, and a `for` has its `else` as one.
    """

    kind: str
    start: int
    end: int
    head: Any = None
    body: list[Node] = field(default_factory=list)
    arms: list[Node] = field(default_factory=list)
    # Where its closing tag ends.
    stop: int = 0
    # Its range of the file that is checked, or else its place in another.
    tag: tuple[int, int] | None = None
    path: str = ""
    line: int = 0


@dataclass(slots=True, eq=False)
class Template:
    """Some of the `own` text of the file that is checked, or text from elsewhere."""

    text: str
    own: Excerpt | None = None
    package: str = ""
    body: list[Node] = field(default_factory=list)
    comments: list[tuple[int, int]] = field(default_factory=list)
    # Tags that are not valid, or that have no partner.
    faults: list[tuple[int, int]] = field(default_factory=list)


def parse(own: Excerpt, marks: str | None = None) -> Template:
    """Tags are looked for in `marks`, which has the text's offsets. Raises NotJinja."""
    return _parsed(Template(own.text, own), own.text if marks is None else marks, "", 0)


@lru_cache(maxsize=4096)
def parse_shared(text: str, path: str = "", line: int = 0, package: str = "") -> Template:
    """For macros and other text that many files use. Raises NotJinja."""
    return _parsed(Template(text, None, package), text, path, line)


def _parsed(template: Template, marks: str, path: str, line: int) -> Template:
    # Each block that is open, with the list that takes what comes next.
    opened: list[tuple[Node, list[Node]]] = [(Node("", 0, 0), template.body)]
    text, own, counted = template.text, template.own, 0
    for kind, start, end, inside in _parts(marks):
        block, body = opened[-1]
        line, counted = line + text.count("\n", counted, start) if path else 0, start
        node = Node(kind, start, end, tag=own.span(start, end) if own else None, path=path, line=line)
        if kind == TEXT:
            own_pieces = [Piece(*each) for each in own.slice(start, end).pieces()] if own else None
            node.head = own_pieces or [Piece(text[start:end], UNPLACED, COPIED, path, line)]
            body.append(node)
        elif kind == "#":
            template.comments.append((start, end))
        elif kind == OUTPUT:
            node.head = (head := expression(inside)) or nodes.Name(_outline(inside), "load")
            body.append(node)
            template.faults += [] if head else [(start, end)]
        elif kind == f"end{block.kind}" and block.kind:
            opened.pop()[0].stop = end
        elif not _add_statement(opened, node, inside):
            template.faults.append((start, end))
        if len(opened) > limits.NESTING:
            raise NotJinja
    template.faults += [(block.start, block.end) for block, _ in opened[1:]]
    return template


def _add_statement(opened: list[tuple[Node, list[Node]]], node: Node, inside: str) -> bool:
    """Returns whether the tag is valid. A test that is not is still a test, of something unknown."""
    (block, body), word = opened[-1], node.kind
    rest = inside[len(word) :].strip().removesuffix(":")
    if word in ("if", "elif", "else"):
        test = None if word == "else" else expression(rest)
        arm = Node("arm", node.start, node.end, test or (None if word == "else" else nodes.Name(rest, "load")))
        if word == "if":
            node.arms.append(arm)
            body.append(node)
            opened.append((node, arm.body))
        elif block.kind == "if" or (block.kind, word) == ("for", "else"):
            block.arms.append(arm)
            opened[-1] = block, arm.body
        else:
            return False
        return word == "else" or test is not None
    if word in ("break", "continue"):
        body.append(node)
    elif word in _SINGLE and (head := _statement(f"{{% {inside} %}}")):
        node.kind, node.head = "assign" if word == "set" else word, head
        body.append(node)
    elif word in _BLOCKS:
        known = _BLOCKS[word]
        node.head = _statement(f"{{% {known} {rest} %}}{{% end{known} %}}") if known else rest
        body.append(node)
        opened.append((node, node.body))
        return node.head is not None
    else:
        return False
    return True


def expression(text: str) -> nodes.Node | None:
    """None if it is not valid."""
    output = _statement(f"{{{{ {text} }}}}")
    return output.nodes[0] if isinstance(output, nodes.Output) and len(output.nodes) == 1 else None


@lru_cache(maxsize=16384)
def _statement(tag: str) -> nodes.Node | None:
    if sum(map(tag.count, "([{")) > limits.NESTING and _depth(tag) > limits.NESTING:
        return None
    try:
        return _PARSER.parse(tag).body[0]
    except TemplateSyntaxError, RecursionError, ValueError:
        return None


def _depth(tag: str) -> int:
    depth = deepest = 0
    for bracket in re.findall(r"[(\[{)\]}]", tag):
        depth += 1 if bracket in "([{" else -1
        deepest = max(deepest, depth)
    return deepest


def _outline(inside: str) -> str:
    """A name for a tag of another template language, without its arguments, which may hold literals."""
    return "".join(re.findall(r"[\w.]+", re.split(r"""[('"]""", inside)[0]))


def _parts(text: str) -> Iterator[tuple[str, int, int, str]]:
    """Text, less the spaces that a `-` strips, and tags by their kind, each with what is inside."""
    position, strips = 0, False
    while True:
        opener = _OPENER.search(text, position)
        stop = opener.start() if opener else len(text)
        yield from _text(text, position, stop, strips, bool(opener and opener[2] == "-"))
        if not opener:
            return
        close = _closer(text, opener[1], opener.end())
        inside, position = text[opener.end() : close], close + 2
        strips = inside.endswith("-")
        inside = (inside[:-1] if inside.endswith(("-", "+")) else inside).strip()
        word = _KEYWORD.findall(inside)[0] if opener[1] == "%" else opener[1]
        if word not in _END_OF_TEXT:
            yield word, stop, position, inside
            continue
        end = _END_OF_TEXT[word].search(text, position)
        if not end:
            raise NotJinja
        if word == "raw":
            yield from _text(text, position, end.start(), strips, end[1] == "-")
        position, strips = end.end(), end[2] == "-"


def _text(text: str, start: int, end: int, strips_left: bool, strips_right: bool) -> list[tuple[str, int, int, str]]:
    if strips_left:
        start = end - len(text[start:end].lstrip())
    if strips_right:
        end = start + len(text[start:end].rstrip())
    return [(TEXT, start, end, "")] if start < end else []


def _closer(text: str, kind: str, position: int) -> int:
    """Where a tag's last two characters start. Those in a string, or that close a dict, do not count."""
    if kind == "#" and (close := text.find("#}", position)) >= 0:
        return close
    depth = 0
    for mark in _MARK.finditer(text, position) if kind != "#" else ():
        if not depth and text.startswith("}}" if kind == "{" else "%}", mark.start()):
            return mark.start()
        depth += {"{": 1, "}": -1, "%}": -1}.get(mark[0], 0)
        if depth < 0:
            break
    raise NotJinja
