"""Jupyter notebooks."""

import json
import re
from collections.abc import Iterator
from typing import Any

from sqlguard.reading.excerpt import Excerpt, concatenate
from sqlguard.reading.hosts import programs
from sqlguard.reading.hosts.cells import Cell, sql_in_cells, with_magics
from sqlguard.reading.hosts.escapes import unescaped
from sqlguard.reading.hosts.host import Found, HostFile

_TOKEN = re.compile(r'"(?P<text>(?>(?:[^"\\]++|\\.)*))"(?P<key>\s*:)?|[\[\]{}]')


def read(file: HostFile) -> Iterator[Found]:
    try:
        notebook = json.loads(file.text)
        languages = [_language(cell, notebook.get("metadata", {})) for cell in notebook["cells"]]
    except ValueError, LookupError, TypeError, AttributeError, RecursionError:
        return programs.unread(file.whole, "the file is not a valid notebook of format 4")
    cells = (Cell(language, text) for language, text in zip(languages, _sources(file), strict=False) if language)
    return sql_in_cells(file, (each for cell in cells for each in with_magics(cell)))


def _language(cell: Any, metadata: Any) -> str:
    """Return a cell's language, or nothing if it is not code. Azure Data Studio and Databricks each keep it apart."""
    if cell["cell_type"] != "code":
        return ""
    named = (
        cell.get("metadata", {}).get("language"),
        metadata.get("application/vnd.databricks.v1+notebook", {}).get("language"),
        metadata.get("kernelspec", {}).get("language"),
        metadata.get("language_info", {}).get("name"),
    )
    language = str(next(filter(None, named), "python")).lower()
    return "sql" if language.endswith("sql") else language.removesuffix("3")


def _sources(file: HostFile) -> Iterator[Excerpt]:
    """Yield each cell's source. The JSON parser gives no positions."""
    # The last key at each open bracket.
    keys: list[str] = []
    lines: list[Excerpt] = []
    for token in _TOKEN.finditer(file.text):
        if token["key"]:
            keys[-1] = token["text"]
        elif token["text"] is not None:
            if keys[:3] == ["cells", "", "source"]:
                lines.append(unescaped(file.whole.slice(*token.span("text")), "json"))
        elif token[0] in "[{":
            keys.append("")
        else:
            keys.pop()
            if keys == ["cells", ""]:
                yield concatenate(lines)
                lines = []
