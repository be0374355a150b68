"""What earlier runs did, kept in a table of the database so that all who run the pipeline share it."""

from collections.abc import Callable, Iterable, Sequence
from typing import cast

import msgspec
from msgspec import Struct

from sqlguard.errors import UsageError
from sqlguard.runner.session import STATE_TABLE, Found, Name, Part, Session, digest_of

VERSION = 2


class Execution(Struct, frozen=True, omit_defaults=True, tag="step", tag_field="record"):
    """A step's last run. `serial` orders the runs of all steps, and `checkout` is a digest of machine and folder."""

    id: str
    pipeline: str
    checkout: str
    step: str
    serial: int
    digest: str = ""
    data: str = ""
    is_finished: bool = True
    read: tuple[Name, ...] = ()
    wrote: tuple[Name, ...] = ()
    # The rest tell the records of earlier releases. A change has its forms that ran, and the tables that it purged.
    records_routines: bool = False
    is_change: bool = False
    identities: tuple[str, ...] = ()
    purged: tuple[Name, ...] = ()


class Artifact(Struct, frozen=True, omit_defaults=True, tag="table", tag_field="record"):
    """A table, routine or file as runs left it, with no stamp if they dropped it."""

    name: Name
    stamp: str = ""
    # Empty once it is known to hold what others wrote.
    contents: str = ""
    parts: frozenset[Part] = frozenset()
    # The ids of the steps that made it so, in order.
    steps: tuple[str, ...] = ()
    # All that format 1 knew of its rows, or -1 for a view.
    old_count: int | None = None

    @property
    def is_dropped(self) -> bool:
        return bool(self.steps) and not self.stamp


class Backup(Struct, frozen=True, tag="backup", tag_field="record"):
    """How to take back the building of a table that no transaction holds. It is stored only while that goes on."""

    name: Name
    ties: tuple[str, ...]
    is_new: bool


Record = Execution | Artifact | Backup
_decode = msgspec.json.Decoder(Record).decode


def file_key(pipeline: str, path: str) -> Name:
    return Name(f"file:{pipeline}", path)


def _id(record: Record) -> str:
    return record.id if isinstance(record, Execution) else digest_of(type(record).__name__, *record.name)


class State:
    def __init__(self, session: Session, schema: str, convert: Callable[[str], Iterable[Record]]) -> None:
        # A script may have created a schema that comes earlier on the search path than the one with the state.
        names = [Name(each, STATE_TABLE) for each in ([schema] if schema else session.search_path())]
        found, schemas = list(filter(session.has, names)), session.schemas()
        self._name = (found or [each for each in names if each.schema in schemas] or names[-1:])[0]
        self._table, self._convert = session.quoted(*self._name), convert
        self.load(session)

    def load(self, session: Session) -> None:
        rows = session.ask(f"SELECT version, details FROM {self._table}") if session.has(self._name) else []
        if (newest := max((version for version, _ in rows), default=VERSION)) > VERSION:
            problem = f"this sqlguard reads run state up to version {VERSION}, not {newest}"
            raise UsageError(f"{self._name}: {problem}; upgrade it")
        self._is_old = any(version < VERSION for version, _ in rows)
        self._records: dict[str, Record] = {}
        self.serial, self.purges = 0, list[Execution]()
        try:
            for version, details in rows:
                self.remember(self._convert(details) if version < VERSION else [_decode(details)])
        except msgspec.DecodeError as error:
            raise UsageError(f"{self._name}: the run state is corrupt ({error})") from None

    def every[Kind: (Execution, Artifact, Backup)](self, kind: type[Kind]) -> list[Kind]:
        return [each for each in self._records.values() if isinstance(each, kind)]

    def artifact(self, name: Name) -> Artifact:
        """A blank one, if no run has made it."""
        return cast(Artifact, self._records.get(_id(blank := Artifact(name)), blank))

    def makers(self, name: Name) -> list[Execution]:
        return [each for each in map(self._records.get, self.artifact(name).steps) if isinstance(each, Execution)]

    def owns(self, found: Found) -> bool:
        return self.artifact(found.name).stamp == found.stamp

    def remember(self, records: Iterable[Record]) -> None:
        for record in records:
            self._records[_id(record)] = record
            if isinstance(record, Execution):
                self.serial = max(self.serial, record.serial)
                self.purges += [record] if record.purged else []

    def open_for_writing(self, session: Session, news: Sequence[Record]) -> None:
        """Create the table or rewrite format 1, and commit."""
        if not session.has(self._name):
            session.make_schema(self._name.schema)
            session.execute(f"CREATE TABLE {self._table} {session.STATE_COLUMNS}")
        session.execute(session.BEGIN)
        if self._is_old:
            session.execute(f"DELETE FROM {self._table}")
            news = [*self._records.values(), *news]
        self.save(session, news)
        session.execute("COMMIT")

    def save(self, session: Session, records: Sequence[Record], forgotten: Sequence[Record] = ()) -> None:
        """Write records in the session's transaction."""
        table = self._table.replace(":", r"\:")
        for record in (*forgotten, *records):
            session.ask(f"DELETE FROM {table} WHERE id = :id", id=_id(record))
            self._records.pop(_id(record), None)
        for key, record in {_id(each): each for each in records}.items():
            details = msgspec.json.encode(record).decode()
            session.ask(f"INSERT INTO {table} VALUES (:id, {VERSION}, :details)", id=key, details=details)
        self.remember(records)
