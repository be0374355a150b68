"""The command line: choose a command, import it, and turn every failure into an exit code."""

import argparse
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from sqlguard.errors import PluginError, UsageError, suggestion
from sqlguard.model.runtime import COLLECT_AFTER
from sqlguard.model.version import __version__

COMMANDS = {
    "check": "run the rules",
    "baseline": "accept today's findings, so that only new ones fail",
    "exceptions": "list every exception to the rules, with its reason and expiry",
    "diff": "say what a change does, as Markdown for a pull request",
    "init": "write a starting config",
    "rules": "list the rules",
    "explain": "show one rule's manual",
    "mine": "print the joins, reads and writes",
    "uses": "list who uses, reaches or is granted a table, a column or a routine",
    "deps": "list what a script reads, writes and calls",
    "columns": "show a script's columns, lineage, join comparisons and filters",
    "graph": "draw the joins, the flow of data or the scripts, as Mermaid or DOT",
    "report": "write one HTML page of the findings, joins and tables",
    "keys": "list the foreign keys, with their evidence",
    "schema": "print the tables that the DDL defines",
    "order": "list the scripts in dependency order",
    "impact": "list all that is downstream of a script, a table, a column or a change",
    "tags": "write a ctags file of definitions",
    "lsp": "run the language server, for an editor",
    "run": "run the scripts that are stale, if the rules pass",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see `{self.prog} --help`)")


def run() -> NoReturn:
    """The console script."""
    if sys.getfilesystemencoding() != "utf-8" and not sys.flags.utf8_mode:
        _restart_in_utf_8()
    gc.set_threshold(COLLECT_AFTER)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    code = main()
    # Spares the interpreter a last search for cycles, which on a large project takes a while.
    gc.freeze()
    sys.exit(code)


def _restart_in_utf_8() -> NoReturn:
    """Paths must match the config and the baseline in any locale. Python fixes their encoding as it starts."""
    words = [word if _is_path_or_utf_8(word) else word.encode(errors="surrogateescape") for word in sys.argv[1:]]
    os.execv(sys.executable, [sys.executable, "-X", "utf8", "-P", "-m", "sqlguard", *words])


def _is_path_or_utf_8(word: str) -> bool:
    """Such an argument keeps its bytes. Any other was typed in the locale's encoding."""
    return os.path.lexists(word) or "\ufffd" not in os.fsencode(word).decode(errors="replace")


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        code = _dispatch(list(sys.argv[1:] if arguments is None else arguments))
        sys.stdout.flush()
    except UsageError as error:
        return _fail(error, 2)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if isinstance(error, OSError) and error.filename:
            return _fail(f"{os.fsdecode(error.filename)}: {error.strerror}", 2)
        if os.environ.get("SQLGUARD_DEBUG"):
            import traceback

            traceback.print_exc()
        cause = error if isinstance(error, PluginError) else f"internal error: {type(error).__name__}: {error}"
        return _fail(f"{cause} (set SQLGUARD_DEBUG=1 for the traceback)", 3)
    return code


def _fail(cause: object, code: int) -> int:
    from sqlguard.reporters.plain import log_line, without_url_passwords

    print(log_line(without_url_passwords(f"sqlguard: {cause}")), file=sys.stderr)
    return code


def _dispatch(arguments: list[str]) -> int:
    name = arguments[0] if arguments else ""
    if name == "--version":
        print(f"sqlguard {__version__}")
        return 0
    if name in ("", "-h", "--help", "help"):
        listed = "".join(f"  {command:12}{job}\n" for command, job in COMMANDS.items())
        text = f"usage: sqlguard COMMAND [OPTIONS]\n\n{listed}\n`sqlguard COMMAND --help` lists a command's options."
        print(text, file=sys.stdout if name else sys.stderr)
        return 0 if name else 2
    if name not in COMMANDS:
        raise UsageError(f"unknown command '{name}'{suggestion(name, COMMANDS)}")
    command = import_module(f"sqlguard.commands.{name}")
    parser = _Parser(f"sqlguard {name}", description=command.__doc__, allow_abbrev=False)
    command.add_arguments(parser)
    # pre-commit puts no `--` before file names.
    rest = [f"./{word}" if word.startswith("-") and os.path.isfile(word) else word for word in arguments[1:]]
    return int(command.run(parser.parse_args(rest) if "--" in rest else parser.parse_intermixed_args(rest)))
