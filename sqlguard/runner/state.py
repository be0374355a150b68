"""What earlier runs did, kept in a table of the database so that all who run the pipeline share it."""

from __future__ import annotations

import hashlib
import os
import platform
import secrets
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct
from sqlalchemy import Column, Integer, MetaData, String, Table, Text, delete, insert, select
from sqlalchemy.dialects.mysql import LONGTEXT
from sqlalchemy.schema import CreateTable

from sqlguard.errors import UsageError
from sqlguard.runner.session import Found, Name, Session
from sqlguard.runner.steps import Step

TABLE = "sqlguard_state"
VERSION = 1
# Stands for a stamp that a swap is about to change.
ANY_STAMP = ""
# Stands for the digest of a step that changed the database and is not done.
UNFINISHED = ""


class Ran(Struct, frozen=True, tag="step", tag_field="record"):
    """A step's last run.

    `serial` orders the runs of all steps. It is 0 for a task whose outputs were found in place.
    An output is a schema, a table and perhaps a column.
    """

    pipeline: str
    step: str
    digest: str
    serial: int
    # A digest of the machine and folder that it ran in.
    checkout: str
    outputs: tuple[tuple[str, str, str], ...] = ()
    # The schema and name of each table that it made or changed.
    wrote: tuple[tuple[str, str], ...] = ()
    # The digest of its report, and that file's path from the run's folder.
    report: str = ""
    report_path: str = ""

    @property
    def key(self) -> Key:
        return Key("step", self.pipeline, self.step)


class Part(NamedTuple):
    """A column, index or trigger that a step added to a table that it did not create."""

    kind: str
    name: str
    pipeline: str
    step: str


class Made(Struct, frozen=True, tag="object", tag_field="record"):
    """A table or view, a routine, a type or a file that a run created. Unless `is_whole`, it made only the `parts`."""

    pipeline: str
    step: str
    kind: str
    schema: str
    name: str
    stamp: str = ANY_STAMP
    is_whole: bool = True
    parts: tuple[Part, ...] = ()
    # How many of a table's rows runs put there, if they may start it over.
    rows: int | None = None

    @property
    def key(self) -> Key:
        return Key(self.kind, self.schema, self.name)

    def is_by(self, pipeline: str, step: str) -> bool:
        return (self.pipeline, self.step) == (pipeline, step)


class Key(NamedTuple):
    kind: str
    scope: str
    name: str


Changes = dict[Key, Ran | Made | None]


class State:
    def __init__(self, session: Session, schema: str, steps: list[Step], home: Path) -> None:
        self.checkout = hashlib.sha256(os.fsencode(f"{platform.node()} {home}")).hexdigest()[:16]
        self.name = Name(schema, TABLE)
        self._table = Table(
            TABLE,
            MetaData(),
            Column("id", String(64), primary_key=True),
            Column("version", Integer, nullable=False),
            Column("details", Text().with_variant(LONGTEXT(charset="utf8mb4"), "mysql"), nullable=False),
            schema=schema,
            mysql_engine="InnoDB",
        )
        self.records = {each.key: each for each in self._read(session)} if session.find(self.name) else {}
        self.serial = max((each.serial for each in self.records.values() if isinstance(each, Ran)), default=0)
        self.pipeline = self._recognise(steps)

    def _read(self, session: Session) -> Iterable[Ran | Made]:
        for version, details in session.ask(select(self._table.c.version, self._table.c.details)):
            if version != VERSION:
                raise UsageError(
                    f"{self.name}: this sqlguard reads run state version {VERSION}, not {version}; upgrade it"
                )
            try:
                yield msgspec.json.decode(details, type=Ran | Made)
            except msgspec.DecodeError as error:
                raise UsageError(f"{self.name}: the run state is corrupt ({error})") from None

    def _recognise(self, steps: list[Step]) -> str:
        """Pipelines can share a database, and clones differ in path. So a new clone's is known by most of its steps."""
        runs = sorted((each for each in self.records.values() if isinstance(each, Ran)), key=lambda each: each.key)
        if own := next((ran.pipeline for ran in runs if ran.checkout == self.checkout), None):
            return own
        by_name, digests = {step.node.name: step for step in steps}, {step.digest for step in steps}

        def is_here(ran: Ran) -> bool:
            step = by_name.get(ran.step)
            names = {access.table.name.lower() for access in step.node.accesses} if step else set()
            is_alike = ran.digest == UNFINISHED or any(name.lower() in names for _, name, _ in ran.outputs)
            return ran.digest in digests or bool(step and is_alike)

        sizes, votes = Counter(ran.pipeline for ran in runs), Counter(ran.pipeline for ran in runs if is_here(ran))
        likely = (name for name, count in votes.most_common() if 2 * count >= min(sizes[name], len(steps)))
        return next(likely, secrets.token_hex(8))

    def run_of(self, step: Step, digest: str, serial: int) -> Ran:
        return Ran(self.pipeline, step.node.name, digest, serial, self.checkout)

    def runs(self) -> list[Ran]:
        return [each for each in self.records.values() if isinstance(each, Ran) and each.pipeline == self.pipeline]

    def ran(self, step: Step) -> Ran | None:
        record = self.records.get(Key("step", self.pipeline, step.node.name))
        return record if isinstance(record, Ran) else None

    def made(self, key: Key) -> Made | None:
        record = self.records.get(key)
        return record if isinstance(record, Made) else None

    def record_of(self, found: Found | None) -> Made | None:
        """The record of this very table, and not just of one that had its name."""
        made = self.made(Key("table", *found.name)) if found else None
        return made if made and found and made.stamp in (found.stamp, ANY_STAMP) else None

    def owns(self, found: Found) -> bool:
        return bool((made := self.record_of(found)) and made.is_whole)

    def create(self, session: Session) -> None:
        if not session.find(self.name):
            session.make_schema(self.name.schema)
            session.ask(CreateTable(self._table))

    def save(self, session: Session, changes: Changes) -> None:
        """Write changes in the session's transaction, and commit it."""
        changes = {key: record for key, record in changes.items() if self.records.get(key) != record}
        ids = {key: hashlib.sha256("\0".join(key).encode()).hexdigest() for key in changes}
        for key, record in changes.items():
            session.ask(delete(self._table).where(self._table.c.id == ids[key]))
            if record:
                details = msgspec.json.encode(record).decode()
                session.ask(insert(self._table).values(id=ids[key], version=VERSION, details=details))
        session.execute("COMMIT")
        for key, record in changes.items():
            self.records.pop(key, None)
            self.records |= {key: record} if record else {}
