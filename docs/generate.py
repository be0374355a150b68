"""Write the pages and pictures that are made from the code: `python docs/generate.py`."""

import contextlib
import io
import os
import re
from pathlib import Path
from unittest import mock

from rich.console import Console
from rich.text import Text

from sqlguard.cli import main
from sqlguard.plugins import BUILT_IN_RULES, Plugins

DOCS = Path(__file__).resolve().parent
_COLUMNS = 112


class _Terminal(io.StringIO):
    def isatty(self) -> bool:
        return True


def rules_page() -> str:
    plugins = Plugins()
    rules = [rule for _, rule in sorted(plugins.rules.items()) if plugins.owners[rule] == BUILT_IN_RULES]
    index = "".join(f"| [`{r.name}`](#{r.name}) | {r.kind} | {r.severity} | {r.summary} |\n" for r in rules)
    manuals = "".join(f"\n## {rule.name}\n\n{re.sub(r'(?m)^## ', '### ', rule.documentation)}\n" for rule in rules)
    return (
        "<!-- Made from the rules' docstrings by `python docs/generate.py`. -->\n\n# Rules\n\n"
        "An error is proven, and names its evidence. A warning is inferred. Missing or conflicting DDL means\n"
        "unknown, not wrong. `sqlguard explain RULE` prints a rule's part of this page.\n\n"
        f"| Rule | Kind | Default | Flags |\n|---|---|---|---|\n{index}{manuals}"
    )


def config_schema() -> str:
    with contextlib.chdir(DOCS), contextlib.redirect_stdout(io.StringIO()) as out:
        main(["rules", "--config-schema"])
    return out.getvalue()


def picture() -> str:
    """What a terminal shows for the hospital example."""
    screen = _Terminal()
    with (
        contextlib.chdir(DOCS.parent / "examples/hospital"),
        mock.patch.dict(os.environ, {"TERM": "xterm", "COLUMNS": str(_COLUMNS)}, clear=True),
        contextlib.redirect_stdout(screen),
        contextlib.redirect_stderr(screen),
    ):
        main(["check", "--no-cache"])
    console = Console(record=True, width=_COLUMNS, file=io.StringIO())
    console.print(Text.from_ansi(screen.getvalue()))
    return re.sub(r"@font-face \{.*?\}\s*", "", console.export_svg(title="sqlguard check", unique_id="t"), flags=re.S)


MADE = {"rules.md": rules_page, "sqlguard.schema.json": config_schema, "check.svg": picture}

if __name__ == "__main__":
    for name, make in MADE.items():
        (DOCS / name).write_text(make(), encoding="utf-8", newline="\n")
