"""`--clean`: drop what earlier runs made, and nothing that has since taken its place."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from sqlguard.model.report import relative_path
from sqlguard.runner.database import Database
from sqlguard.runner.files import remove, stamp_of
from sqlguard.runner.ownership import Ledger
from sqlguard.runner.session import Name, Session
from sqlguard.runner.state import UNFINISHED, Changes, Made, Ran, State
from sqlguard.runner.targets import Steps


class Cleaning:
    def __init__(self, steps: Steps, database: Database, state: State, is_dry: bool) -> None:
        self._steps, self._database, self._state, self._is_dry = steps, database, state, is_dry
        self._by_name = {step.node.name: step for step in steps.every}
        self._made: dict[str, list[Made]] = defaultdict(list)
        for made in (each for each in state.records.values() if isinstance(each, Made)):
            makers = {(made.pipeline, made.step), *((part.pipeline, part.step) for part in made.parts)}
            for step in (step for pipeline, step in makers if pipeline == state.pipeline):
                self._made[step].append(made)

    def run(self) -> Iterator[str]:
        """Yields each thing as it goes, the latest first. With no target, the work of removed scripts goes too."""
        asked = {step.node.name for step in self._steps.asked}
        for ran in sorted(self._state.runs(), key=lambda ran: -ran.serial):
            step = self._by_name.get(ran.step)
            if ran.step in asked or (not step and self._steps.scope.would_hold(ran.step)):
                with self._database.looking(step or next(iter(self._steps.every), None)) as session:
                    yield from self._undo(ran, session)

    def _undo(self, ran: Ran, session: Session) -> list[str]:
        ledger = session.ledger = Ledger(session, self._state, ran.step, ())
        made = self._made[ran.step]
        session.begin()
        gone = [line for each in made if each.kind == "table" for line in self._drop(each, ran, session, ledger)]
        files = [each for each in made if each.kind == "file"]
        if not self._is_dry:
            session.before_commit()
            # What it did to the rows of other steps' tables stays, so a later run must still know that it ran.
            trace = replace(ran, digest=UNFINISHED, outputs=()) if self._steps.scope.names else None
            changes: Changes = {**ledger.changes(), **dict.fromkeys(each.key for each in files), ran.key: trace}
            self._state.save(session, changes)
        folder = self._steps.scope.folder
        stamps = {folder / each.name: each.stamp for each in files} | {folder / ran.report_path: ran.report}
        for file in (file for file, stamp in stamps.items() if stamp and stamp_of(file) == stamp):
            if not self._is_dry:
                remove(file)
            gone.append(f"file {relative_path(file, Path.cwd())}")
        return gone

    def _drop(self, made: Made, ran: Ran, session: Session, ledger: Ledger) -> Iterator[str]:
        table = Name(made.schema, made.name)
        # A file that SQLite has not attached may still hold the table, so its record is kept.
        if not session.has_schema(table.schema) or not (found := ledger.watch(table)):
            return
        if self._state.owns(found) and made.is_by(ran.pipeline, ran.step):
            if not self._is_dry:
                session.make_room(found)
            yield f"{found.kind} {table}"
            return
        for part in sorted(ledger.earlier_parts(table), key=lambda part: part.kind == "column"):
            if not self._is_dry:
                session.drop_part(part.kind, table, part.name)
            ledger.forget_part(part)
            yield f"{part.kind} {table}.{part.name}"
