"""The built-in layouts. Each loads its reader only where the tool's own files are."""

import re
from collections.abc import Iterable
from importlib import import_module

import pluggy

from sqlguard.files.layouts import numbered
from sqlguard.model.sources import Checkout, Layout, Member, Members


def _by_files(name: str, endings: tuple[str, ...], within: str = "") -> Layout:
    def members(checkout: Checkout) -> Iterable[tuple[str, Member]]:
        found = [path for path in checkout.named(*endings) if re.search(within, path)]

        def read(checkout: Checkout) -> Members:
            return list(import_module(f"{__package__}.{name}").members(checkout, found))

        return checkout.kept(checkout, [name, *found], read) if found else ()

    return Layout(name, members)


@pluggy.HookimplMarker("sqlguard")
def sqlguard_sources() -> list[Layout]:
    return [
        _by_files("database_projects", (".sqlproj",)),
        _by_files("sqitch", (".plan",)),
        _by_files("liquibase", (".xml", ".yaml", ".yml"), within="(?i)change_?-?log|liquibase|migrat"),
        _by_files("django", (".py",), within=r"/migrations/|settings|manage\.py"),
        _by_files("alembic", (".py",), within="versions/|revisions/|migrat|alembic"),
        Layout("numbered", numbered.members),
        _by_files("sqlc", ("sqlc.yaml", "sqlc.yml", "sqlc.json")),
    ]
