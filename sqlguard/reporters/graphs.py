"""Graphs as Mermaid and DOT. Nodes are numbered, so that a table's name is only ever a label."""

import re
from collections.abc import Sequence

from sqlguard.questions.edges import Edge
from sqlguard.reporters.plain import plural, printable

# Mermaid's default limits.
MERMAID_EDGES = 500
MERMAID_CHARACTERS = 50_000

# Mermaid reads HTML, Markdown, icons and maths in a label. `_` and `-` inside a word mean nothing to it.
_MEANINGFUL = re.compile(r"[^\w .,=-]|(?<![^\W_])[_-]|[_-](?![^\W_])|^[\d ]|(?<=www)\.")
_MARKED = "#ffe9a8"


def _caption(edge: Edge) -> str:
    first, *others = edge.labels or ("no keys",)
    return f"{first} and {plural(len(others), 'other')}" if others else first


def _mermaid_text(text: str) -> str:
    return _MEANINGFUL.sub(lambda found: f"#{ord(found[0])};", printable(text)) or "#32;"


def mermaid(tables: Sequence[str], edges: Sequence[Edge], marked: set[str]) -> str:
    node = {name: f"t{number}" for number, name in enumerate(tables)}
    lines = ["flowchart LR", *(f'  {node[name]}["{_mermaid_text(name)}"]' for name in tables)]
    for edge in edges:
        link = "---" if edge.kind == "join" else "-->"
        # `%%{` would start a directive, even in a comment.
        lines.append(f"  %% {printable(edge.script_name).replace('%', '%25')}:{edge.line}")
        lines.append(f'  {node[edge.source]} {link}|"{_mermaid_text(_caption(edge))}"| {node[edge.target]}')
    lines += [f"  style {node[name]} fill:{_MARKED},color:#000" for name in tables if name in marked]
    return "\n".join(lines) + "\n"


def _quoted(text: str) -> str:
    """Graphviz reads backslash escapes and HTML entities in a label."""
    return '"' + printable(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'


def dot(tables: Sequence[str], edges: Sequence[Edge], marked: set[str]) -> str:
    node = {name: f"t{number}" for number, name in enumerate(tables)}
    lines = [
        "digraph sqlguard {",
        "  rankdir=LR;",
        '  node [shape=box, style="rounded,filled", fillcolor=white, fontname=Helvetica, fontsize=11];',
        "  edge [color=gray40, fontname=Helvetica, fontsize=9];",
    ]
    fill = f', fillcolor="{_MARKED}"'
    lines += [f"  {node[name]} [label={_quoted(name)}{fill * (name in marked)}];" for name in tables]
    for edge in edges:
        where = _quoted(f"{edge.script_name}:{edge.line}")
        style = f"label={_quoted(_caption(edge))}, tooltip={where}" + ", dir=none" * (edge.kind == "join")
        lines.append(f"  {node[edge.source]} -> {node[edge.target]} [{style}];")
    return "\n".join([*lines, "}\n"])
