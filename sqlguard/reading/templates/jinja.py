"""Render a Jinja template that no known tool runs. A name that neither it nor the config sets is unknown."""

import re
from contextlib import suppress

from sqlguard.model.gaps import Gap, GapKind
from sqlguard.model.templates import Library
from sqlguard.reading.excerpt import Excerpt, Holes
from sqlguard.reading.patterns import COMMENT
from sqlguard.reading.rendering import Rendering
from sqlguard.reading.templates.dbt import LooseDbt
from sqlguard.reading.templates.renderer import Renderer
from sqlguard.reading.templates.syntax import NotJinja, Template, parse

_RAW_MARK = re.compile(r"\{%[-+]?\s*(?:end)?raw\s*[-+]?%\}")
# A line that calls a function of Go's templates, or a helper of Handlebars, which may give whole statements.
_FOREIGN_CALL = re.compile(r"(?m)^\{\{-?\s*(?!(?:if|else|end|range|with|define|block)\b)[A-Za-z]\w*\s+[\w.$\"]")
# Jinja takes Go's `{{if .x}}` for an attribute of a variable.
_FOREIGN_BLOCK = re.compile(r"\{\{-?\s*(?:if|range|with)\s+\.[^{}]*\}\}")
_GO_INCLUDE = re.compile(
    rf"""{COMMENT}|\{{\{{-?\s*template\s+"(?P<file>[^"\n]+)"[\s.-]*\}}\}}|\{{\{{[^{{}}]*\}}\}}|(?P<code>'[^']*'|\w+|\S)"""
)
_NOT_RUN = "this template tag is not rendered"


def render(text: str, marks: str, holes: Holes, library: Library) -> Rendering:
    """Tags are looked for in `marks`, which has the text's offsets."""
    marks = _without_checked_includes(text, marks, library) if "template" in marks else marks
    try:
        tree = _tree(text, marks)
    except NotJinja:
        return Rendering([Excerpt(text)])
    renderer = Renderer(text, holes, LooseDbt)
    renderer.note_comments(tree)
    renderer.result.foreign_tags += [*tree.faults, *(found.span() for found in _FOREIGN_BLOCK.finditer(marks))]
    calls = (span for span in tree.faults if _FOREIGN_CALL.match(text, span[0]))
    renderer.result.gaps += [Gap(*span, _NOT_RUN, True, GapKind.FOREIGN_TAG) for span in calls]
    renderer.add(tree)
    renderer.add_idle_macros()
    return renderer.finish()


def _without_checked_includes(text: str, marks: str, library: Library) -> str:
    """Make a comment of each `{{ template "x.sql" . }}` that stands for whole statements which are checked anyway."""
    is_between_statements, edits = True, []
    for found in _GO_INCLUDE.finditer(text):
        if found["code"]:
            is_between_statements = found["code"] == ";"
        # A script that is checked, and that leaves nothing to its includer, is given with no text.
        elif found["file"] and is_between_statements and (script := library.ask("script", found["file"])):
            edits += [] if script.text else [(*found.span(), _as_comment(found))]
    return Excerpt(marks).edit(edits).text


def _as_comment(tag: re.Match[str]) -> str:
    return "{#".ljust(len(tag[0]) - 2) + "#}"


def _tree(text: str, marks: str) -> Template:
    """Tags inside `{% raw %}` are there for a second rendering, so they count too."""
    if "raw" in marks:
        with suppress(NotJinja):
            return parse(Excerpt(text), _RAW_MARK.sub(_as_comment, marks))
    return parse(Excerpt(text), marks)
