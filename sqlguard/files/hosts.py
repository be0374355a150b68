"""Choose the files that may have SQL inside them, by their names and a scan of their bytes."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache, cached_property
from typing import NamedTuple

from msgspec import msgpack

from sqlguard.config.settings import Config
from sqlguard.errors import PluginError
from sqlguard.files.cache import Cache, digest
from sqlguard.files.git import git_lines
from sqlguard.files.trees import Tree
from sqlguard.model.dialects import DIALECT_ALIASES, DIALECTS
from sqlguard.model.facts import Settings
from sqlguard.model.globs import path_matches
from sqlguard.model.sources import is_copy
from sqlguard.reading.hosts.host import Host

# The kind of `load.sql.postgres`, which is a plain script and needs no reader.
SUFFIXED = "dialect-suffix"
_UNREAD = {
    ending: language
    for language, endings in {
        "Ruby": ".rb .rake",
        "PHP": ".php",
        "Scala": ".scala",
        "Kotlin": ".kt .kts",
        "Groovy": ".groovy",
        "Rust": ".rs",
        "C or C++": ".c .cc .cpp .cxx .pc",
        "Perl": ".pl .pm",
        "shell": ".sh .bash .ksh .bat .cmd",
        "PowerShell": ".ps1 .psm1",
        "Visual Basic": ".vb .vbs .bas .cls",
        "F#": ".fs .fsx",
        "Elixir": ".ex .exs",
        "Swift": ".swift",
        "Dart": ".dart",
        "Lua": ".lua",
        "Julia": ".jl",
        "SAS": ".sas",
        "COBOL": ".cbl .cob",
        "XML": ".xml .biml .ktr .kjb .twb .tds .jrxml .aspx",
        "Terraform": ".tf",
        "LookML": ".lkml",
    }.items()
    for ending in endings.split()
}
# What package managers and tools keep for themselves.
_TOOLS_FOLDER = re.compile(
    r"(?i)(?:^|/)(?:node_modules|bower_components|(?:site|dist)-packages"
    r"|obj|\.?venv|renv|\.tox|\.yarn|\.next|\.ipynb_checkpoints|bin/(?:debug|release|development))/"
)
_TEST = re.compile(
    r"(?:^|[/._-])(?i:tests?|testing|specs?|conftest|fixtures?|examples?|benchmarks?)[/._-]|[a-z]Tests?[./]"
)
_SUFFIXES = {**{name: name for name in DIALECTS}, **DIALECT_ALIASES, "pg": "postgres", "sqlite3": "sqlite"}


class Readers(NamedTuple):
    """The kinds of file that plugins read, and a digest of the code of each that is not built in."""

    hosts: Mapping[str, Host]
    code: Mapping[str, str]


class HostFiles(NamedTuple):
    files: dict[str, Settings]
    # The language of each file that seems to hold SQL, and that nothing reads.
    unread: dict[str, str]


def find_host_files(tree: Tree, paths: Iterable[str], config: Config, scans: Scans) -> HostFiles:
    found, readers = HostFiles({}, {}), scans.readers
    hosts = {e.lower(): host for host in readers.hosts.values() if config.reads(host.name) for e in host.endings}
    # A plugin's reader outranks the built-in one, and a longer ending a shorter one.
    longer = sorted((each for each in hosts if each.rfind(".") != 0), key=len, reverse=True)
    endings = (*hosts, *(() if config.settings.embedded is False else _UNREAD))
    exclude = config.settings.exclude
    is_left_out = cache(lambda folder: bool(_TOOLS_FOLDER.search(f"{folder}/")) or path_matches(folder, exclude))
    tracked = cache(lambda: set(git_lines(config.root, "ls-files", "-z") or ()))
    for path in paths:
        lower = path.lower()
        if ".sql." in lower and (dialect := _SUFFIXES.get(lower.rpartition(".sql.")[2])):
            if config.reads(SUFFIXED) and not path_matches(path, exclude):
                found.files[path] = Settings(dialect, encoding=config.encoding_for(path), host=SUFFIXED)
        elif lower.endswith(endings) and not is_left_out(path.rpartition("/")[0]):
            # A copy that git tracks is shipped, so policy holds in it.
            if is_copy(path) and path not in tracked():
                continue
            ending = next(filter(lower.endswith, longer), lower[lower.rfind(".") :])
            if (host := hosts.get(ending)) and scans.may_hold(tree, path, host):
                if not path_matches(path, exclude):
                    found.files[path] = _settings(path, host, config, readers)
            elif ending in _UNREAD and scans.may_hold(tree, path, None) and not path_matches(path, exclude):
                found.unread[path] = _UNREAD[ending]
    return found


def _settings(path: str, host: Host, config: Config, readers: Readers) -> Settings:
    return Settings(
        config.dialect_for(path),
        encoding=config.encoding_for(path),
        host=host.name,
        host_code=readers.code.get(host.name, ""),
        is_test=bool(_TEST.search(path)) or is_copy(path),
    )


class Scans:
    """What the scan found in each file that has not changed since. One row of the cache holds it all."""

    def __init__(self, cache: Cache, readers: Readers) -> None:
        self._cache, self.readers = cache, readers
        # Whether each file passed, by its signature and path.
        self._met: dict[bytes, bool] = {}
        self._has_news = False

    @cached_property
    def _key(self) -> str:
        return digest(repr((list(self.readers.hosts), self.readers.code)).encode())

    @cached_property
    def _known(self) -> dict[bytes, bool]:
        stored = self._cache.last("scans", self._key)
        return msgpack.decode(stored) if stored else {}

    def may_hold(self, tree: Tree, path: str, host: Host | None) -> bool:
        if (signature := tree.signature(path)) is None:
            return False
        entry = f"{signature}|{host and host.name}|{path}".encode(errors="surrogatepass")
        if (holds := self._known.get(entry)) is None:
            try:
                holds = passes_scan(path, tree.read(path), host)
            except OSError:
                # The store says why a file of a kind that is read cannot be.
                return bool(host)
            if not signature:
                return holds
            self._known[entry], self._has_news = holds, True
        self._met[entry] = holds
        return holds

    def save(self) -> None:
        if self._has_news:
            self._cache.store_last("scans", msgpack.encode(self._met), self._key)
        self._met, self._has_news = {}, False


def passes_scan(path: str, data: bytes, host: Host | None) -> bool:
    from sqlguard.reading.hosts.scanning import plainly_has_statement

    scan: Callable[[bytes], bool] = host.may_hold if host else plainly_has_statement
    try:
        return bool(scan(data))
    except Exception as error:
        raise PluginError(
            f"the scan of '{host and host.name}' files crashed on {path}: {type(error).__name__}"
        ) from error
