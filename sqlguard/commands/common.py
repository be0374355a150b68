"""The options and steps that commands share."""

import io
import os
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from sqlguard.config.files import config_in, project_root, read_table
from sqlguard.config.loading import Request
from sqlguard.config.settings import BASELINE_FILE, EXTENSIONS
from sqlguard.errors import UsageError
from sqlguard.reporters.plain import log_line

_OTHER_SOURCES = (".toml", ".yml", ".yaml", ".py", ".sqlproj")


def _count(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"'{text}' is not a whole number")
    return int(text)


def _names(text: str) -> list[str]:
    if names := text.replace(",", " ").split():
        return names
    raise ArgumentTypeError("name at least one rule")


def output_file(text: str) -> Path:
    """Refuses a file that sqlguard reads, which a slip of the hand or of a shell's wildcard would otherwise destroy."""
    if text != "-" and os.path.isfile(os.path.realpath(text)):
        for file in (Path(os.path.abspath(text)), Path(text).resolve()):
            root = project_root(file.parent)
            config = root and config_in(root)
            table = read_table(config)[0] if config else {}
            given = table.get("extensions")
            own = ["." + str(each).lower().lstrip("*.") for each in given] if isinstance(given, list) else []
            is_baseline = file.name in (BASELINE_FILE, Path(str(table.get("baseline", ""))).name)
            if is_baseline or file.name.lower().endswith((*EXTENSIONS, *_OTHER_SOURCES, *own)):
                raise ArgumentTypeError(f"{text} is a source file, and was left as it is; choose another name")
    return Path(text)


def add_project_arguments(parser: ArgumentParser, *formats: str, paths: bool = True) -> None:
    """The first of the `formats` is the default."""
    if paths:
        about = "what to report on (default: this folder)"
        parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help=about)
    parser.add_argument("--config", type=Path, metavar="FILE", help="use this config file")
    parser.add_argument("--dialect", default="", help="read files as this dialect (default: detect it)")
    parser.add_argument("--no-cache", action="store_true", help="neither read nor write the cache")
    parser.add_argument("--jobs", type=_count, default=0, metavar="N", help="processes to use (default: all cores)")
    if formats:
        add_format_arguments(parser, *formats)


def add_rule_arguments(parser: ArgumentParser) -> None:
    many = {"action": "extend", "type": _names, "default": [], "metavar": "A,B"}
    parser.add_argument("--select", help="run only these rules", **many)  # type: ignore[arg-type]
    parser.add_argument("--ignore", help="skip these rules", **many)  # type: ignore[arg-type]
    parser.add_argument("--protect", action="append", default=[], metavar="PATTERN", help="also protect these tables")
    parser.add_argument("--tracked", action="store_true", help="read only the files that git tracks")


def add_format_arguments(parser: ArgumentParser, *formats: str) -> None:
    parser.add_argument("--format", choices=formats, default=formats[0])
    parser.add_argument("--output", type=output_file, metavar="FILE", help="write to this file")


def request_from(arguments: Namespace) -> Request:
    given = vars(arguments)
    return Request(
        paths=tuple(given.get("paths", ())),
        config=arguments.config,
        dialect=arguments.dialect,
        select=tuple(given.get("select", ())),
        ignore=tuple(given.get("ignore", ())),
        protect=tuple(given.get("protect", ())),
        fail_on=given.get("fail_on"),
        baseline=not given.get("no_baseline"),
        since=given.get("since") or "",
        tracked=bool(given.get("tracked") or given.get("staged")),
        only_named=given.get("only_named", False),
        staged=given.get("staged", False),
        cache=not arguments.no_cache,
        jobs=arguments.jobs,
    )


def notify(notices: Iterable[str]) -> None:
    for notice in notices:
        print(log_line(f"notice: {notice}"), file=sys.stderr)


@contextmanager
def output_to(file: Path | None) -> Iterator[TextIO]:
    """Standard output, or a file that is written only once all its text is ready."""
    if file is None or str(file) == "-":
        yield sys.stdout
        return
    text = io.StringIO()
    yield text
    write_file(file, text.getvalue().encode(errors="backslashreplace"))


def write_file(file: Path, data: bytes) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
    except OSError as error:
        raise UsageError(f"{file}: {error.strerror}") from None
