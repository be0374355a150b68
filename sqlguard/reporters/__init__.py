"""The built-in output formats. Each module is imported only when its format is asked for."""

from functools import partial
from importlib import import_module
from typing import TextIO

from sqlguard.model.report import Report, Reporter
from sqlguard.plugins import hookimpl

_MODULES = {
    "text": "text",
    "json": "json_report",
    "sarif": "sarif",
    "github": "github",
    "gitlab": "gitlab",
    "azure": "azure",
    "junit": "junit",
}


def _write(module: str, report: Report, out: TextIO) -> None:
    import_module(f"{__name__}.{module}").write(report, out)


@hookimpl
def sqlguard_reporters() -> list[Reporter]:
    return [Reporter(name, partial(_write, module)) for name, module in _MODULES.items()]
