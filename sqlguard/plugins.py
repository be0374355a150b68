"""Collect rules, reporters, the readers of other kinds of file and schema sources through pluggy."""

import os
import sys
from collections.abc import Iterable
from functools import cache, cached_property
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import pluggy

from sqlguard.errors import PluginError, UsageError
from sqlguard.files.cache import code_digest, modules_under
from sqlguard.files.hosts import Readers
from sqlguard.model.report import Reporter
from sqlguard.model.rule import Rule
from sqlguard.model.sources import Layout
from sqlguard.reading.hosts.host import Host

BUILT_IN_RULES = "sqlguard_rules"
_BUILT_IN = (BUILT_IN_RULES, "sqlguard.reporters", "sqlguard.reading.hosts.built_in", "sqlguard.files.layouts.built_in")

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

    @hookspec
    def sqlguard_hosts(self) -> Iterable[Host] | None:
        """Return the kinds of file in which the plugin finds SQL."""

    @hookspec
    def sqlguard_sources(self) -> Iterable[Layout] | None:
        """Return the ways in which tools keep a schema."""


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
        self.hosts: dict[str, Host] = {}
        self.layouts: dict[str, Layout] = {}
        self.owners: dict[Rule | Reporter | Host | Layout, str] = {}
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

    @property
    def sources(self) -> list[Layout]:
        """The layouts, with those of other plugins before the built-in ones."""
        return sorted(self.layouts.values(), key=lambda layout: self.owners[layout] in _BUILT_IN)

    @cached_property
    def code(self) -> str:
        """Changes with the code of other plugins' pure rules."""
        rules = [rule for rule in self.rules.values() if rule.pure and self.owners[rule] not in _BUILT_IN]
        return self._code_of([(rule.check, self.owners[rule]) for rule in rules]) if rules else ""

    @cached_property
    def readers(self) -> Readers:
        others = [(host, self.owners[host]) for host in self.hosts.values() if self.owners[host] not in _BUILT_IN]
        return Readers(self.hosts, {host.name: self._code_of([(host.read, owner)]) for host, owner in others})

    def _code_of(self, functions: list[tuple[object, str]]) -> str:
        """A digest of the packages of some functions and of their plugins, and of all that loading plugins imported."""
        homes = [getattr(function, "__module__", "") for function, _ in functions]
        homes += [getattr(self._manager.get_plugin(owner), "__name__", "") for _, owner in functions]
        packages = {name.partition(".")[0] for name in homes} - sys.stdlib_module_names
        folders = [folder for name in packages for folder in getattr(sys.modules.get(name), "__path__", ())]
        imported = [name for name in _imported if name.partition(".")[0] not in sys.stdlib_module_names]
        files = [getattr(sys.modules.get(name), "__file__", None) for name in (*packages, *imported)]
        files += [file for folder in folders if os.path.isdir(folder) for file in modules_under(folder)]
        files += [owner for _, owner in functions]
        return code_digest({file for file in files if file and os.path.isfile(file)})

    def _add(self, name: str, plugin: object) -> None:
        manager = self._manager
        others = manager.get_plugins()
        manager.register(plugin, name)
        manager.check_pending()
        if not manager.get_hookcallers(plugin):
            raise ValueError(
                "it has no @hookimpl function named sqlguard_rules, sqlguard_reporters, "
                "sqlguard_hosts or sqlguard_sources"
            )
        self._collect(name, manager.subset_hook_caller("sqlguard_rules", others)(), Rule, self.rules)
        self._collect(name, manager.subset_hook_caller("sqlguard_reporters", others)(), Reporter, self.reporters)
        self._collect(name, manager.subset_hook_caller("sqlguard_hosts", others)(), Host, self.hosts)
        self._collect(name, manager.subset_hook_caller("sqlguard_sources", others)(), Layout, self.layouts)

    def _collect[Named: (Rule, Reporter, Host, Layout)](
        self, plugin: str, results: list[Iterable[object]], kind: type[Named], into: dict[str, Named]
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
