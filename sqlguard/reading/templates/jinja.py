"""Render a Jinja template that no known tool runs. A name that neither it nor the config sets is unknown."""

import re
from contextlib import suppress

from sqlguard.model.templates import Library
from sqlguard.reading.excerpt import Excerpt, Holes
from sqlguard.reading.rendering import Rendering
from sqlguard.reading.templates.dbt import LooseDbt
from sqlguard.reading.templates.evaluator import Frame
from sqlguard.reading.templates.renderer import Renderer
from sqlguard.reading.templates.syntax import NotJinja, Tree, parse

_RAW_MARK = re.compile(r"\{%[-+]?\s*(?:end)?raw\s*[-+]?%\}")


def render(text: str, marks: str, holes: Holes, library: Library) -> Rendering:
    """Tags are looked for in `marks`, which has the text's offsets."""
    try:
        tree = _tree(text, marks)
    except NotJinja:
        return Rendering([Excerpt(text)])
    renderer = Renderer(text, holes, library, LooseDbt)
    renderer.note(tree, is_strict=False)
    renderer.add(Frame(tree, Excerpt(text)), tree.body)
    renderer.add_idle_macros()
    return renderer.finish()


def _tree(text: str, marks: str) -> Tree:
    """Tags inside `{% raw %}` are there for a second rendering, so they count too."""
    if "raw" in marks:
        with suppress(NotJinja):
            return parse(text, _RAW_MARK.sub(lambda mark: "{#".ljust(len(mark[0]) - 2) + "#}", marks))
    return parse(text, marks)
