"""What earlier runs did, kept in a table of the database so that all who run the pipeline share it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar, cast

import msgspec
from msgspec import Struct

from sqlguard.errors import UsageError
from sqlguard.runner.session import Found, Name, Part, Session, digest_of

VERSION = 2


class Ran(Struct, frozen=True, omit_defaults=True, tag="step", tag_field="record"):
    """A step's last run. `serial` orders the runs of all steps, and `checkout` is a digest of machine and folder."""

    id: str
    pipeline: str
    checkout: str
    step: str
    serial: int
    digest: str = ""
    # Every form in which it has run as a change, the latest first.
    identities: tuple[str, ...] = ()
    data: str = ""
    is_change: bool = False
    is_finished: bool = True
    outputs: tuple[Name, ...] = ()
    wrote: tuple[Name, ...] = ()
    # Those of them that it only took rows from.
    purged: tuple[Name, ...] = ()
    # Format 1's digest of its text, until a run has the script to take the others from.
    old_digest: str | None = None


class Made(Struct, frozen=True, omit_defaults=True, tag="table", tag_field="record"):
    """A table or view as runs left it, with no stamp if they dropped it. A file's name is its pipeline and path."""

    name: Name
    stamp: str = ""
    # Empty once it is known to hold what others wrote.
    contents: str = ""
    parts: frozenset[Part] = frozenset()
    # The ids of the steps that made it so, in order.
    steps: tuple[str, ...] = ()
    # Why it may be the only copy of its rows.
    lost_source: str = ""
    # All that format 1 knew of its rows, or -1 for a view.
    old_count: int | None = None


class Aside(Struct, frozen=True, tag="aside", tag_field="record"):
    """How to take back the building of a table in MySQL. It is stored only while that goes on."""

    name: Name
    restore: tuple[str, ...] = ()
    is_new: bool = False


Record = Ran | Made | Aside
Kind = TypeVar("Kind", Ran, Made, Aside)


def _id(record: Record) -> str:
    return digest_of(type(record).__name__, *([record.id] if isinstance(record, Ran) else record.name))


class State:
    def __init__(self, session: Session, schema: str) -> None:
        # A script may have created a schema that comes earlier on the search path than the one with the state.
        names = [Name(each, "sqlguard_state") for each in ([schema] if schema else session.search_path())]
        schemas = session.schemas()
        self.name = (
            list(filter(session.has, names)) or [each for each in names if each.schema in schemas] or names[-1:]
        )[0]
        self._table = session.quoted(*self.name)
        self._records: dict[str, Record] = {}
        self.serial = 0
        # The rows of format 1.
        self.old: list[str] = []
        for version, details in (
            session.ask(f"SELECT version, details FROM {self._table}") if session.find(self.name) else ()
        ):
            if version > VERSION:
                raise UsageError(
                    f"{self.name}: this sqlguard reads run state up to version {VERSION}, not {version}; upgrade it"
                )
            if version == VERSION:
                self.remember([self.decoded(details, Record)])
            else:
                self.old.append(details)

    def decoded(self, details: str, kind: Any) -> Any:
        try:
            return msgspec.json.decode(details, type=kind)
        except msgspec.DecodeError as error:
            raise UsageError(f"{self.name}: the run state is corrupt ({error})") from None

    def every(self, kind: type[Kind]) -> list[Kind]:
        return [each for each in self._records.values() if isinstance(each, kind)]

    def ran(self, step_id: str) -> Ran | None:
        return cast("Ran | None", self._records.get(digest_of("Ran", step_id)))

    def made(self, name: Name) -> Made | None:
        return cast("Made | None", self._records.get(digest_of("Made", *name)))

    def owns(self, found: Found) -> bool:
        return bool((made := self.made(found.name)) and made.stamp == found.stamp)

    def remember(self, records: Iterable[Record]) -> None:
        for record in records:
            self._records[_id(record)] = record
            self.serial = max(self.serial, record.serial if isinstance(record, Ran) else 0)

    def create(self, session: Session, dialect: str) -> None:
        if not session.find(self.name):
            session.make_schema(self.name.schema)
            text, options = ("LONGTEXT CHARACTER SET utf8mb4", "ENGINE=InnoDB") if dialect == "mysql" else ("TEXT", "")
            columns = f"id VARCHAR(64) PRIMARY KEY, version INTEGER NOT NULL, details {text} NOT NULL"
            session.execute(f"CREATE TABLE {self._table} ({columns}) {options}")

    def save(self, session: Session, records: Sequence[Record], forgotten: Sequence[Record] = ()) -> None:
        """Write records in the session's transaction, and commit it. The first save replaces format 1."""
        table, written = self._table.replace(":", r"\:"), {_id(each): each for each in records}
        if self.old:
            session.execute(f"DELETE FROM {self._table}")
            written = self._records | written
        for key in (*written, *map(_id, forgotten)):
            session.ask(f"DELETE FROM {table} WHERE id = :id", id=key)
        for key in written.keys() - map(_id, forgotten):
            details = msgspec.json.encode(written[key]).decode()
            session.ask(f"INSERT INTO {table} VALUES (:id, {VERSION}, :details)", id=key, details=details)
        session.execute("COMMIT")
        self.old = []
        self.remember(records)
        for each in forgotten:
            self._records.pop(_id(each), None)
