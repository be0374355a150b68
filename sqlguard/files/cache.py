"""Keep each file's facts between runs, in SQLite. Any fault in it makes a run slower, and nothing else."""

import hashlib
import os
import sqlite3
import sys
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from itertools import batched
from pathlib import Path
from typing import Any, Literal, get_args

import msgspec

# For each path: the signature that it had, and its key then.
Files = dict[str, tuple[str, str]]
_OfOneRow = Literal["files", "postings", "scans", "inputs"]
type _Statement = tuple[str, Iterable[tuple[object, ...]]]
FOLDER = ".sqlguard_cache"
_UNUSED_SECONDS = 7 * 24 * 3600
# Facts that no file has now are kept for a while, since a stash or a branch may bring them back.
_SPARE_FACTS = 500
_MEMOS = 40
_KEYS_PER_QUERY = 500
# SQLite quotes a damaged schema in its message, which Python then fails to decode.
_FAULTS = (sqlite3.Error, UnicodeDecodeError)
_SCHEMA = "".join(
    f"CREATE TABLE IF NOT EXISTS {table} (key TEXT UNIQUE, value BLOB);"
    for table in ("summaries", "facts", "answers", "memos", *get_args(_OfOneRow))
)


def digest(*parts: bytes) -> str:
    hasher = hashlib.sha256()
    for part in parts:
        hasher.update(len(part).to_bytes(8))
        hasher.update(part)
    return hasher.hexdigest()[:32]


@cache
def _version() -> str:
    """Changes with sqlguard's own code and with the libraries that shape facts. Imports none of them."""
    files = list(modules_under(os.path.dirname(os.path.dirname(__file__))))
    for package, wanted in (
        ("sqlguard_rules", ""),
        ("sqlglot", "_version.py"),
        ("jinja2", "__init__.py"),
        ("charset_normalizer", "version.py"),
    ):
        if (spec := find_spec(package)) and spec.origin:
            folder = os.path.dirname(spec.origin)
            files += [os.path.join(folder, wanted)] if wanted else modules_under(folder)
    return digest(f"{sys.version_info[:2]} {sys.byteorder} {code_digest(files)}".encode())[:16]


def code_digest(files: Iterable[str]) -> str:
    sources = []
    for file in sorted(files):
        with suppress(FileNotFoundError), open(file, "rb", buffering=0) as source:
            sources.append(source.read())
    return digest(*sources)


def modules_under(folder: str) -> Iterator[str]:
    """Yield a package's code and its tables of data."""
    for entry in os.scandir(folder):
        if entry.name.endswith((".py", ".sql", ".toml", ".tsv")):
            yield entry.path
        elif entry.is_dir() and entry.name != "__pycache__":
            yield from modules_under(entry.path)


def _checksum(key: str, value: bytes) -> bytes:
    """SQLite does not notice damage inside a value, so each starts with this."""
    return zlib.crc32(value, zlib.crc32(key.encode())).to_bytes(4)


def _storing(table: str, values: Mapping[str, bytes]) -> _Statement:
    return f"REPLACE INTO {table} VALUES (?, ?)", ((key, _checksum(key, each) + each) for key, each in values.items())


class Cache:
    """With no root, it stores nothing."""

    def __init__(self, root: Path | None, name: str = "") -> None:
        self._root, self._file = root, root and root / FOLDER / f"{_version()}{name}.sqlite"
        self._connection: sqlite3.Connection | None = None
        self._inherited: sqlite3.Connection | None = None
        self._process = os.getpid()
        if self._file and not os.path.islink(self._file.parent) and not os.path.islink(self._file):
            self._open(self._file)

    def beside(self, name: str) -> Cache:
        """Another, for what is too costly to be crowded out of this one."""
        return Cache(self._root, f"-{name}")

    def _open(self, file: Path) -> None:
        with suppress(OSError):
            if not file.exists():
                _make_folder(file.parent)
        for _ in range(2):
            try:
                self._connection = sqlite3.connect(file, timeout=5, check_same_thread=False)
                self._connection.executescript("PRAGMA synchronous = OFF; PRAGMA auto_vacuum = FULL;" + _SCHEMA)
                return
            except _FAULTS as error:
                self._give_up(error)
                if isinstance(error, sqlite3.OperationalError):
                    return

    def _give_up(self, error: Exception) -> None:
        self.close()
        is_busy_or_read_only = getattr(error, "sqlite_errorname", "").startswith(
            ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_READONLY", "SQLITE_CANTOPEN")
        )
        if self._file and not is_busy_or_read_only:
            with suppress(OSError):
                self._file.unlink()

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _select(self, query: str, *parameters: object) -> list[Any]:
        if self._connection and self._file and self._process != os.getpid():
            # SQLite forbids using, or even closing, a connection across a fork.
            self._inherited, self._process = self._connection, os.getpid()
            self._open(self._file)
        try:
            return self._connection.execute(query, parameters).fetchall() if self._connection else []
        except _FAULTS as error:
            self._give_up(error)
            return []

    def _write(self, *statements: _Statement) -> bool:
        if not self._connection:
            return False
        try:
            with self._connection:
                for query, rows in statements:
                    self._connection.executemany(query, rows)
        except _FAULTS as error:
            self._give_up(error)
            return False
        return True

    def _read(self, table: str, keys: Sequence[str] = ()) -> dict[str, bytes]:
        """Return the undamaged values of some keys, or with none of all."""
        chosen = f" WHERE key IN ({','.join('?' * len(keys))})" if keys else ""
        rows = self._select(f"SELECT key, value FROM {table}{chosen}", *keys)
        typed = ((key, stored) for key, stored in rows if isinstance(key, str) and isinstance(stored, bytes))
        return {key: value for key, stored in typed if stored[:4] == _checksum(key, value := stored[4:])}

    def _store(self, table: str, values: Mapping[str, bytes], room: int) -> None:
        """Only the newest `room` rows of the table are kept."""
        pruning = f"DELETE FROM {table} WHERE rowid <= (SELECT max(rowid) FROM {table}) - ?"
        self._write(_storing(table, values), (pruning, [(room,)]))

    def files(self) -> Files:
        stored = self.last("files")
        words = iter(os.fsdecode(stored).split("\0") if stored else ())
        return {path: (signature, key) for path, signature, key in zip(words, words, words, strict=True)}

    def store_files(self, files: Files) -> None:
        self.store_last(
            "files", os.fsencode("\0".join(f"{path}\0{sign}\0{key}" for path, (sign, key) in files.items()))
        )

    def summary_keys(self) -> list[str]:
        """Oldest first."""
        # The plus keeps SQLite to the index of keys, which is far smaller than the table.
        return [key for (key,) in self._select("SELECT key FROM summaries ORDER BY +rowid") if isinstance(key, str)]

    def summaries(self, *keys: str) -> dict[str, bytes]:
        return self._read("summaries", keys)

    def facts(self, key: str) -> bytes | None:
        return self._read("facts", [key]).get(key)

    def store_facts(self, mined: Sequence[tuple[str, bytes, bytes]]) -> bool:
        """Takes keys with their summaries and facts. Returns whether they were stored."""
        summaries, facts = {key: each for key, each, _ in mined}, {key: each for key, _, each in mined}
        return self._write(_storing("summaries", summaries), _storing("facts", facts))

    def prune(self, spare: list[str]) -> None:
        """`spare` lists the keys that no file has, oldest first."""
        pruned = [(key,) for key in spare[:-_SPARE_FACTS]]
        self._write(("DELETE FROM summaries WHERE key = ?", pruned), ("DELETE FROM facts WHERE key = ?", pruned))

    def answers(self, keys: list[str]) -> dict[str, bytes]:
        """What has been stored for single scripts."""
        batches = batched(keys, _KEYS_PER_QUERY, strict=False)
        return {key: value for some in batches for key, value in self._read("answers", some).items()}

    def store_answers(self, answers: dict[str, bytes], files: int) -> None:
        """There is room for a few answers for each of a project's files, since branches and hooks go back and forth."""
        self._store("answers", answers, 4 * files + _SPARE_FACTS)

    def memo[T](self, key: str, kind: type[T], compute: Callable[[], T], room: int = _MEMOS) -> T:
        """A value that depends on nothing but its key."""
        if (stored := self._read("memos", [key]).get(key)) is not None:
            return msgspec.msgpack.decode(stored, type=kind)
        value = compute()
        if self._connection:
            with suppress(UnicodeEncodeError):  # A path that is not valid Unicode.
                self._store("memos", {key: msgspec.msgpack.encode(value)}, room)
        return value

    def last(self, table: _OfOneRow, key: str = "") -> bytes | None:
        return self._read(table, [key]).get(key)

    def store_last(self, table: _OfOneRow, value: bytes, key: str = "") -> None:
        self._store(table, {key: value}, room=1)

    @property
    def is_open(self) -> bool:
        return self._connection is not None


def _make_folder(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    with suppress(FileExistsError), (folder / ".gitignore").open("x") as ignore:
        ignore.write("*\n")
    for other_version in folder.glob("*.sqlite*"):
        if other_version.stat().st_mtime < time.time() - _UNUSED_SECONDS:
            other_version.unlink()
