"""The SQL inside Databricks notebook cells that start with a `%` command."""

import re

from sqlguard.reading.excerpt import Excerpt

_CELL_END = re.compile(r"\n[ \t]*--[ \t]*COMMAND[ \t]+-{5,}|\Z")
# Cells that were pasted into one file have no marks between them.
_SQL_LINE = re.compile(
    r"\n[ \t]*(?:%|--(?![ \t]*MAGIC)|(?:select|with|create|drop|alter|insert|update|delete|merge)\s)|\Z", re.I
)
_STRING = re.compile(r"""#[^\n]*|(?P<quote>\"\"\"|'''|"|')(?P<text>(?s:\\.|.)*?)(?P=quote)""")
_SQL = re.compile(
    r"(?:\s|--[^\n]*?MAGIC)*(?:select\s.+?\sfrom|with\s+\w+\s+as|insert\s+(?:into|overwrite)|delete\s+from|merge\s+into"
    r"|update\s+\S+\s+(?:\w+\s+)?set|(?:create|drop|alter|truncate)\s+(?:\w+\s+){0,4}(?:table|view))\b",
    re.I | re.S,
)
_MAGIC_PREFIX = re.compile(r"^--[ \t]*MAGIC\b|\\$|\\(?=[\"'])", re.M)


def sql_in_cell(text: str, start: int, command_end: int) -> tuple[int, list[tuple[int, int]]]:
    """Return where the cell whose command lies at `start` ends, and the ranges of SQL in it."""
    is_export = "-- COMMAND --" in text or "notebook source" in text[:200]
    closer = (_CELL_END if is_export else _SQL_LINE).search(text, command_end)
    end = closer.start() if closer else len(text)
    language = text[start:command_end].rpartition("%")[2].lower()
    if language == "sql":
        return end, [(command_end, end)]
    if language in ("py", "python", "scala"):
        strings = _STRING.finditer(text, command_end, end)
        return end, [string.span("text") for string in strings if _SQL.match(string["text"] or "")]
    return end, []


def without_prefixes(cell: Excerpt) -> Excerpt:
    """Remove the comment marks that an export puts before each line, and Python's backslashes."""
    return cell.edit((*prefix.span(), " ") for prefix in _MAGIC_PREFIX.finditer(cell.text))
