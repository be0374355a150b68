"""The built-in layouts. Each loads its reader only where the tool's own files are."""

import re
from collections.abc import Iterable
from importlib import import_module

import pluggy

from sqlguard.files.layouts import numbered
from sqlguard.model.sources import Checkout, Layout, Member


def _by_files(name: str, endings: tuple[str, ...], within: str = "") -> Layout:
    def members(checkout: Checkout) -> Iterable[tuple[str, Member]]:
        found = [path for path in checkout.named(*endings) if re.search(within, path)]
        return import_module(f"{__package__}.{name}").members(checkout, found) if found else ()

    return Layout(name, members)


@pluggy.HookimplMarker("sqlguard")
def sqlguard_sources() -> list[Layout]:
    return [
        _by_files("database_projects", (".sqlproj",)),
        _by_files("sqitch", (".plan",)),
        _by_files("liquibase", (".xml", ".yaml", ".yml"), within="(?i)change_?-?log|liquibase|migrat"),
        Layout("numbered", numbered.members),
        _by_files("sqlc", ("sqlc.yaml", "sqlc.yml", "sqlc.json")),
    ]
