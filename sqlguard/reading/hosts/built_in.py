"""The built-in kinds of file. Each reader is imported only when one of its files is mined."""

from collections.abc import Iterable
from functools import partial
from importlib import import_module

import pluggy

from sqlguard.reading.hosts.host import Found, Host, HostFile, may_hold_sql

# Minified code has lines of this many bytes on average, or more.
_MINIFIED_LINE = 500


def _read(name: str, arguments: tuple[str, ...], file: HostFile) -> Iterable[Found]:
    module, function = name.split(".")
    found: Iterable[Found] = getattr(import_module(f"sqlguard.reading.hosts.{module}"), function)(file, *arguments)
    return found


def _reader(name: str, *arguments: str) -> partial[Iterable[Found]]:
    return partial(_read, name, arguments)


def _unless_minified(data: bytes) -> bool:
    """Whether it may hold SQL. Minified code is slow to parse, so it must show a plain statement or a write."""
    from sqlguard.reading.hosts.scanning import has_write, plainly_has_statement

    is_minified = len(data) >= _MINIFIED_LINE * (data.count(b"\n") + data.count(b"\r") + 4)
    return (plainly_has_statement(data) or has_write(data)) if is_minified else may_hold_sql(data)


def _has(marks: tuple[bytes, ...], data: bytes) -> bool:
    """Whether the data has a mark, in UTF-16 too."""
    return any(map(data.replace(b"\0", b"").__contains__, marks))


def _with_cells(data: bytes) -> bool:
    return _has((b"%sql", b"{sql", b"down_revision", b"class Migration("), data) or may_hold_sql(data)


HOSTS = (
    Host("python", (".py", ".pyw"), _reader("cells.read_source", "python"), _with_cells),
    Host("r", (".r",), _reader("cells.read_source", "r"), _with_cells),
    Host("jupyter", (".ipynb",), _reader("cells.read_jupyter"), _with_cells),
    Host("markdown", (".rmd", ".qmd"), _reader("cells.read_markdown"), _with_cells),
    Host("go", (".go",), _reader("programs.read", "go")),
    Host("java", (".java",), _reader("programs.read", "java")),
    Host("csharp", (".cs",), _reader("programs.read", "csharp")),
    Host("javascript", (".js", ".jsx", ".mjs", ".cjs"), _reader("programs.read", "javascript"), _unless_minified),
    Host("typescript", (".ts", ".tsx", ".mts", ".cts"), _reader("programs.read", "typescript"), _unless_minified),
    Host("ssis", (".dtsx",), _reader("ssis.read"), partial(_has, (b"Sql", b"OpenRowset", b"TableOrViewName")), "tsql"),
    Host("ssrs", (".rdl", ".rdlc", ".rsd"), _reader("ssrs.read"), partial(_has, (b"CommandText",)), "tsql"),
)
# A hook is told of files with these endings. It finds changelogs by itself, as it does other YAML.
ENDINGS = tuple(ending for host in HOSTS for ending in host.endings)


@pluggy.HookimplMarker("sqlguard")
def sqlguard_hosts() -> Iterable[Host]:
    has_changes = partial(_has, (b"databaseChangeLog",))
    return *HOSTS, Host("liquibase", (".xml", ".yaml", ".yml"), _reader("steps.changelog_comments"), has_changes)
