"""The built-in output formats. Each module is imported only when its format is asked for."""

from functools import partial
from importlib import import_module
from typing import TextIO

from sqlguard.model.report import Report, Reporter
from sqlguard.plugins import hookimpl

# Each format is written by the function of its name in one of these modules.
_MODULES = {"text": "text", "sarif": "sarif"} | dict.fromkeys(("json", "github", "gitlab", "azure", "junit"), "ci")


def _write(name: str, report: Report, out: TextIO) -> None:
    getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)(report, out)


@hookimpl
def sqlguard_reporters() -> list[Reporter]:
    return [Reporter(name, partial(_write, name)) for name in _MODULES]
