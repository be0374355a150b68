"""The code chunks of R Markdown and Quarto."""

import re
from collections.abc import Iterator

from sqlguard.reading.hosts.cells import Cell, sql_in_cells
from sqlguard.reading.hosts.host import Found, HostFile

_CHUNK = re.compile(
    r"^[ \t]*(?P<fence>`{3,}+)(?P<header>[^\n`]*)\n(?P<code>.*?)(?:^[ \t]*(?P=fence)`*[ \t]*$|\Z)", re.M | re.S
)
_ENGINE = re.compile(r"\s*\{(\w+)")
_OPTION = re.compile(r"^[ \t]*(?:#|--)\|.*", re.M)
_NOT_RUN = re.compile(r"\beval\s*[=:]\s*(?:F\b|FALSE|false)")
# knitr fills `?name` from R's variables.
_VARIABLE = re.compile(r"(?<=[\s=(,])\?(?=[^\W\d])")


def read(file: HostFile) -> Iterator[Found]:
    return sql_in_cells(file, _chunks(file))


def _chunks(file: HostFile) -> Iterator[Cell]:
    """Yield the chunks that run: those with an engine in braces, and without `eval = FALSE`."""
    for chunk in _CHUNK.finditer(file.text):
        engine, options = _ENGINE.match(chunk["header"]), list(_OPTION.finditer(chunk["code"]))
        if engine and not any(map(_NOT_RUN.search, [chunk["header"], *(option[0] for option in options)])):
            language = engine[1].lower()
            code = file.whole.slice(*chunk.span("code")).edit((*option.span(), "") for option in options)
            variables = _VARIABLE.finditer(code.text) if language == "sql" else ()
            yield Cell(language, code.edit((*each.span(), ":") for each in variables))
