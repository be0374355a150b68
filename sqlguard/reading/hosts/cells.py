"""Files that are cut into cells of several languages: Jupyter, R Markdown, Quarto and the sources of Databricks."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from sqlguard.reading.excerpt import Excerpt, concatenate
from sqlguard.reading.hosts import programs, shapes
from sqlguard.reading.hosts.escapes import unescaped
from sqlguard.reading.hosts.host import Found, HostFile, Sql

_CELL_END = re.compile(r"^# (?:COMMAND -{5,}|Databricks notebook source)[ \t]*$", re.M)
_NOT_THE_CELL = re.compile(r"^# (?:MAGIC ?|DBTITLE .*)", re.M)
_CELL_MAGIC = re.compile(
    r"\s*(?:%%(?P<name>\w+)(?P<options>[^\n]*)|%(?P<language>sql|python|py|r|md|scala|sh)[ \t]*(?=\n))"
)
_SQL_MAGICS = ("sql", "bigquery", "sparksql", "spark_sql", "read_sql", "duckdb", "tsql")
_PLAIN_MAGICS = ("time", "timeit", "capture", "pyspark")
_LINE_MAGIC = re.compile(
    r"^([ \t]*)((?:\w+\s*=\s*)?[%!](?=[a-z./])(?:sql\s+(?:\w+\s*<<)?(?P<sql>[^\n]*)|[^\n]*))", re.M
)
_SAVES_RESULT = re.compile(r"\s*\w+\s*=?<<")
_JSON_TOKEN = re.compile(r'"(?P<text>(?>(?:[^"\\]++|\\.)*))"(?P<key>\s*:)?|[\[\]{}]')
_CHUNK = re.compile(
    r"^[ \t]*(?P<fence>`{3,}+)(?P<header>[^\n`]*)\n(?P<code>.*?)(?:^[ \t]*(?P=fence)`*[ \t]*$|\Z)", re.M | re.S
)
_ENGINE = re.compile(r"\s*\{(\w+)")
_OPTION = re.compile(r"^[ \t]*(?:#|--)\|.*", re.M)
_NOT_RUN = re.compile(r"\beval\s*[=:]\s*(?:F\b|FALSE|false)")
# knitr fills `?name` from R's variables.
_VARIABLE = re.compile(r"(?<=[\s=(,])\?(?=[^\W\d])")


class Cell(NamedTuple):
    language: str
    text: Excerpt


def read_source(file: HostFile, language: str) -> Iterator[Found]:
    """Yield the SQL in a file of Python or R, which Databricks may have saved from a notebook."""
    if not _CELL_END.match(file.text):
        return programs.read(file, language)
    ends = [0, *(edge for mark in _CELL_END.finditer(file.text) for edge in mark.span()), len(file.text)]
    cells = (file.whole.slice(start, end) for start, end in zip(ends[::2], ends[1::2], strict=True))
    bare = (cell.edit((*mark.span(), "") for mark in _NOT_THE_CELL.finditer(cell.text)) for cell in cells)
    return _sql_in_cells(file, (each for cell in bare for each in _with_magics(Cell(language, cell))))


def _with_magics(cell: Cell) -> Iterator[Cell]:
    """Yield a cell in the language that its `%%` command names, with each `%sql` line apart."""
    language, text = cell
    if magic := _CELL_MAGIC.match(text.text):
        name = (magic["name"] or magic["language"]).lower()
        language = "sql" if name in _SQL_MAGICS else "python" if name in ("py", *_PLAIN_MAGICS) else name
        # The statement may start on the command's own line.
        is_sql = magic["options"] and shapes.starts_with_verb(magic["options"])
        start = magic.start("options") if is_sql else magic.end()
        start = saves.end() if (saves := _SAVES_RESULT.match(text.text, start)) else start
        text = text.slice(start, len(text.text))
    lines = list(_LINE_MAGIC.finditer(text.text)) if language == "python" else []
    sql = (text.slice(*line.span("sql")) for line in lines if line["sql"])
    yield from (Cell("sql", each) for each in sql if shapes.starts_with_verb(each.text))
    yield Cell(language, text.edit((*line.span(2), "pass") for line in lines))


def _sql_in_cells(file: HostFile, cells: Iterable[Cell]) -> Iterator[Found]:
    """Yield the SQL in cells. Those of one language share their variables."""
    code: dict[str, list[Excerpt]] = {"python": [], "r": []}
    for language, text in cells:
        if language in code:
            code[language].append(text)
        elif language == "sql":
            # The branches of a template cannot all be there at once.
            yield Sql(text, "mixed" if "{%" in text.text else "script")
        elif language == "scala":
            yield from programs.unread(text, "SQL in Scala is not read")
    for language, texts in code.items():
        if texts:
            yield from programs.read(file, language, texts)


def read_jupyter(file: HostFile) -> Iterator[Found]:
    try:
        notebook = json.loads(file.text)
        languages = [_language(cell, notebook.get("metadata", {})) for cell in notebook["cells"]]
    except ValueError, LookupError, TypeError, AttributeError, RecursionError:
        return programs.unread(file.whole, "the file is not a valid notebook of format 4")
    cells = (Cell(language, text) for language, text in zip(languages, _sources(file), strict=False) if language)
    return _sql_in_cells(file, (each for cell in cells for each in _with_magics(cell)))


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
    for token in _JSON_TOKEN.finditer(file.text):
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


def read_markdown(file: HostFile) -> Iterator[Found]:
    return _sql_in_cells(file, _chunks(file))


def _chunks(file: HostFile) -> Iterator[Cell]:
    """Yield the chunks that run: those with an engine in braces, and without `eval = FALSE`."""
    for chunk in _CHUNK.finditer(file.text):
        engine, options = _ENGINE.match(chunk["header"]), list(_OPTION.finditer(chunk["code"]))
        if engine and not any(map(_NOT_RUN.search, [chunk["header"], *(option[0] for option in options)])):
            language = engine[1].lower()
            code = file.whole.slice(*chunk.span("code")).edit((*option.span(), "") for option in options)
            variables = _VARIABLE.finditer(code.text) if language == "sql" else ()
            yield Cell(language, code.edit((*each.span(), ":") for each in variables))
