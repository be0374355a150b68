"""What every programming language is boiled down to: strings, and the ways in which they are put together."""

import re
from bisect import bisect_right
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Literal

from sqlguard.reading.excerpt import Excerpt

Kind = Literal[
    "literal",  # `text`
    "name",  # a variable or a dotted path, `name`
    "concat",  # its children, one after another
    "template",  # the same, written as one string with expressions in it
    "choice",  # one of its children
    "list",
    "call",  # of `name`; the first child is the receiver, and the others are arguments
    "keyword",  # an argument or field called `name`
    "declare",  # a new variable `name`, with its child for a value
    "assign",
    "branch",  # runs one of its children
    "loop",
    "exit",  # leaves the block, with any children for values
    "function",
    "class",
    "other",  # has no known value; its children are run in turn
]


@dataclass(slots=True)
class Node:
    kind: Kind
    start: int
    end: int
    children: Sequence[Node] = ()
    name: str = ""
    text: Excerpt | None = None


@dataclass(slots=True)
class Code:
    """A file's code, or that of all its cells in one language. Offsets are into `source`."""

    source: Excerpt
    language: str
    nodes: list[Node] = field(default_factory=list)
    comments: list[tuple[int, int]] = field(default_factory=list)


def other(start: int, end: int, children: Sequence[Node] = ()) -> Node:
    return Node("other", start, end, children)


def appended(name: Node, value: Node) -> Node:
    """Return the node for `name += value`."""
    return Node("assign", name.start, value.end, [Node("concat", name.start, value.end, [name, value])], name.name)


def walk(nodes: Iterable[Node], closed: Container[Kind] = ()) -> list[Node]:
    """Return the nodes and all that they hold, except what is inside those of the `closed` kinds."""
    every = list(nodes)
    for node in every:
        every += () if node.kind in closed else node.children
    return every


def character_offsets(data: bytes) -> Callable[[int], int]:
    """Return what turns a parser's count of UTF-8 bytes into a count of characters."""
    if data.isascii():
        return int
    runs = [run.span() for run in re.finditer(rb"[\x80-\xbf]+", data)]
    ends = [end for _, end in runs]
    skipped = list(accumulate((end - start for start, end in runs), initial=0))
    return lambda offset: offset - skipped[bisect_right(ends, offset)]
