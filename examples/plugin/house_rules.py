"""An example plugin: one rule and one output format."""

from collections.abc import Iterator
from typing import TextIO

from sqlguard.api import Finding, Report, Reporter, Rule, Script, TablePattern, hookimpl, rule


@rule("retired-table", "warning", pure=True)
def retired_table(script: Script, *, tables: tuple[TablePattern, ...] = ("legacy.*",)) -> Iterator[Finding]:
    """A script reads a table that is being retired."""
    for read in script.reads:
        if any(read.table.matches(pattern) for pattern in tables):
            yield Finding(read.location, f"{read.table} is being retired", subject=read.table.key)


def write_count(report: Report, out: TextIO) -> None:
    out.write(f"{len(report.findings)}\n")


@hookimpl
def sqlguard_rules() -> list[Rule]:
    return [retired_table]


@hookimpl
def sqlguard_reporters() -> list[Reporter]:
    return [Reporter("count", write_count)]
