"""Graphs as Mermaid and DOT. Nodes are numbered, so that a table's name is only ever a label."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from sqlguard.questions.edges import Edge
from sqlguard.reporters.plain import plural, printable

# Mermaid's default limits.
MERMAID_EDGES = 500
MERMAID_CHARACTERS = 50_000

# Mermaid reads HTML, Markdown, icons and maths in a label. `_` and `-` inside a word mean nothing to it.
_MEANINGFUL = re.compile(r"[^\w .,=-]|(?<![^\W_])[_-]|[_-](?![^\W_])|^[\d ]|(?<=www)\.")
_MARKED = "#ffe9a8"


def _caption(edge: Edge) -> str:
    first, *others = edge.labels or ("no keys" if edge.kind == "join" else "",)
    return f"{first} and {plural(len(others), 'other')}" if others else first


def _mermaid_text(text: str) -> str:
    return _MEANINGFUL.sub(lambda found: f"#{ord(found[0])};", printable(text)) or "#32;"


class Box(NamedTuple):
    """A source table is drawn apart from a task of the same name."""

    name: str
    is_source: bool = False


def ends(edge: Edge) -> tuple[Box, Box]:
    return Box(edge.source, edge.kind == "source"), Box(edge.target)


def mermaid(boxes: Sequence[Box], edges: Sequence[Edge], marked: set[str]) -> str:
    node = {box: f"t{number}" for number, box in enumerate(boxes)}
    lines = ["flowchart LR"]
    for box in boxes:
        label = f'"{_mermaid_text(box.name)}"'
        lines.append(f"  {node[box]}[({label})]" if box.is_source else f"  {node[box]}[{label}]")
    for edge in edges:
        link = "---" if edge.kind == "join" else "-->"
        # `%%{` would start a directive, even in a comment.
        lines.append(f"  %% {printable(edge.script_name).replace('%', '%25')}:{edge.line}")
        link += f'|"{_mermaid_text(caption)}"|' if (caption := _caption(edge)) else ""
        source, target = ends(edge)
        lines.append(f"  {node[source]} {link} {node[target]}")
    lines += [f"  style {node[box]} fill:{_MARKED},color:#000" for box in boxes if box.name in marked]
    return "\n".join(lines) + "\n"


def _quoted(text: str) -> str:
    """Graphviz reads backslash escapes and HTML entities in a label."""
    return '"' + printable(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'


def dot(boxes: Sequence[Box], edges: Sequence[Edge], marked: set[str]) -> str:
    node = {box: f"t{number}" for number, box in enumerate(boxes)}
    lines = [
        "digraph sqlguard {",
        "  rankdir=LR;",
        '  node [shape=box, style="rounded,filled", fillcolor=white, fontname=Helvetica, fontsize=11];',
        "  edge [color=gray40, fontname=Helvetica, fontsize=9];",
    ]
    fill = f', fillcolor="{_MARKED}"'
    for box in boxes:
        look = fill * (box.name in marked) + ", shape=cylinder" * box.is_source
        lines.append(f"  {node[box]} [label={_quoted(box.name)}{look}];")
    for edge in edges:
        where = _quoted(f"{edge.script_name}:{edge.line}")
        style = f"label={_quoted(_caption(edge))}, tooltip={where}" + ", dir=none" * (edge.kind == "join")
        source, target = ends(edge)
        lines.append(f"  {node[source]} -> {node[target]} [{style}];")
    return "\n".join([*lines, "}\n"])
