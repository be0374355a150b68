"""Collect rules and reporters through pluggy."""

import os
import sys
from collections.abc import Iterable
from functools import cache, cached_property
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import TypeVar

import pluggy

from sqlguard.errors import PluginError, UsageError
from sqlguard.files.cache import code_digest, modules_under
from sqlguard.model.report import Reporter
from sqlguard.model.rule import Rule

BUILT_IN_RULES = "sqlguard_rules"
_BUILT_IN = (BUILT_IN_RULES, "sqlguard.reporters")
_Named = TypeVar("_Named", Rule, Reporter)

hookspec = pluggy.HookspecMarker("sqlguard")
hookimpl = pluggy.HookimplMarker("sqlguard")

# The modules that loading other plugins has imported. A second load in one process imports none, so this outlives it.
_imported: set[str] = set()


class Hooks:
    @hookspec
    def sqlguard_rules(self) -> Iterable[Rule] | None:
        """Return the plugin's rules."""

    @hookspec
    def sqlguard_reporters(self) -> Iterable[Reporter] | None:
        """Return the plugin's output formats."""


@cache
def _installed() -> list[EntryPoint]:
    return sorted(entry_points(group="sqlguard"), key=lambda point: point.name)


class Plugins:
    """The built-in plugins, those installed, and some local files."""

    def __init__(self, files: Iterable[Path] = ()) -> None:
        self._manager = pluggy.PluginManager("sqlguard")
        self._manager.add_hookspecs(Hooks)
        self.rules: dict[str, Rule] = {}
        self.reporters: dict[str, Reporter] = {}
        self.owners: dict[Rule | Reporter, str] = {}
        sources: list[str | EntryPoint | Path] = [*_BUILT_IN, *_installed(), *files]
        for source in sources:
            name = source.name if isinstance(source, EntryPoint) else str(source)
            if isinstance(source, Path) and not source.is_file():
                raise UsageError(f"{source}: the config names this plugin, but there is no such file")
            before = set(sys.modules)
            try:
                self._add(name, _load(source))
            except (Exception, SystemExit) as error:
                raise PluginError(f"plugin '{name}' failed to load: {type(error).__name__}: {error}") from error
            if not isinstance(source, str):
                _imported.update(sys.modules.keys() - before)

    @cached_property
    def code(self) -> str:
        """Changes with the code of other plugins' pure rules: their packages, and all that loading them imported."""
        rules = [rule for rule in self.rules.values() if rule.pure and self.owners[rule] not in _BUILT_IN]
        if not rules:
            return ""
        homes = [getattr(rule.check, "__module__", "") for rule in rules]
        homes += [getattr(self._manager.get_plugin(self.owners[rule]), "__name__", "") for rule in rules]
        packages = {name.partition(".")[0] for name in homes} - sys.stdlib_module_names
        folders = [folder for name in packages for folder in getattr(sys.modules.get(name), "__path__", ())]
        imported = [name for name in _imported if name.partition(".")[0] not in sys.stdlib_module_names]
        files = [getattr(sys.modules.get(name), "__file__", None) for name in (*packages, *imported)]
        files += [file for folder in folders if os.path.isdir(folder) for file in modules_under(folder)]
        files += [self.owners[rule] for rule in rules]
        return code_digest({file for file in files if file and os.path.isfile(file)})

    def _add(self, name: str, plugin: object) -> None:
        manager = self._manager
        others = manager.get_plugins()
        manager.register(plugin, name)
        manager.check_pending()
        if not manager.get_hookcallers(plugin):
            raise ValueError("it has no @hookimpl function named sqlguard_rules or sqlguard_reporters")
        self._collect(name, manager.subset_hook_caller("sqlguard_rules", others)(), Rule, self.rules)
        self._collect(name, manager.subset_hook_caller("sqlguard_reporters", others)(), Reporter, self.reporters)

    def _collect(
        self, plugin: str, results: list[Iterable[object]], kind: type[_Named], into: dict[str, _Named]
    ) -> None:
        for item in (item for result in results for item in result):
            if not isinstance(item, kind):
                raise TypeError(f"its hook gave {item!r}, which is not a {kind.__name__}")
            if item.name in into:
                raise ValueError(f"plugin '{self.owners[into[item.name]]}' already has the name '{item.name}'")
            into[item.name], self.owners[item] = item, plugin


def _load(source: str | EntryPoint | Path) -> object:
    if not isinstance(source, Path):
        return import_module(source) if isinstance(source, str) else source.load()
    spec = spec_from_file_location(f"sqlguard_local_{source.stem}", source)
    if not spec or not spec.loader:
        raise ImportError("it is not a Python file")
    module = sys.modules[spec.name] = module_from_spec(spec)
    # Not through the loader, whose bytecode cache misses an edit that keeps the file's size and second.
    exec(compile(source.read_bytes(), source, "exec", dont_inherit=True), vars(module))
    return module
