"""The built-in rules: one in each module of this package. All of them are pure."""

import pkgutil
from collections.abc import Iterator
from importlib import import_module

from msgspec.structs import replace

from sqlguard.api import Rule, hookimpl


@hookimpl
def sqlguard_rules() -> Iterator[Rule]:
    for module in pkgutil.iter_modules(__path__):
        members = vars(import_module(f"{__name__}.{module.name}")).values()
        yield from (replace(member, pure=True) for member in members if isinstance(member, Rule))
