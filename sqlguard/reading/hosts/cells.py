"""Files of Python or R, which may be cut into cells of several languages as Databricks saves a notebook."""

import re
from collections.abc import Iterable, Iterator
from importlib import import_module
from itertools import accumulate, pairwise
from typing import NamedTuple

from sqlguard.model import limits
from sqlguard.reading.excerpt import Excerpt, concatenate
from sqlguard.reading.hosts import programs, shapes
from sqlguard.reading.hosts.code import Code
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


class Cell(NamedTuple):
    language: str
    text: Excerpt


def read(file: HostFile, language: str) -> Iterator[Found]:
    if not _CELL_END.match(file.text):
        return _in_code(file, language, [file.whole])
    ends = [0, *(edge for mark in _CELL_END.finditer(file.text) for edge in mark.span()), len(file.text)]
    cells = (file.whole.slice(start, end) for start, end in zip(ends[::2], ends[1::2], strict=True))
    bare = (cell.edit((*mark.span(), "") for mark in _NOT_THE_CELL.finditer(cell.text)) for cell in cells)
    return sql_in_cells(file, (each for cell in bare for each in with_magics(Cell(language, cell))))


def with_magics(cell: Cell) -> Iterator[Cell]:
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


def sql_in_cells(file: HostFile, cells: Iterable[Cell]) -> Iterator[Found]:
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
            yield from _in_code(file, language, texts)


def _in_code(file: HostFile, language: str, cells: list[Excerpt]) -> Iterator[Found]:
    """Yield the SQL in the cells of one language. One that does not parse costs only itself."""
    lines = [each for cell in cells for each in (cell, cell.stand_in(len(cell.text), len(cell.text), "\n"))]
    code = Code(concatenate(lines), language)
    parse = import_module(f"sqlguard.reading.hosts.{language}").parse
    for start, end in pairwise(accumulate((len(cell.text) + 1 for cell in cells), initial=0)):
        try:
            if end - start > limits.PROGRAM_CHARACTERS:
                yield from programs.unread(code.source.slice(start, end - 1), programs.TOO_LONG)
            else:
                parse(code, start, end)
        except RecursionError:
            yield from programs.unread(code.source.slice(start, end - 1), programs.TOO_DEEP)
    yield from programs.sql_in(file, code)
