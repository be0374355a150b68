"""`--clean`: drop what earlier runs made, and nothing that has since taken its place."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from sqlguard.model.report import relative_path
from sqlguard.runner.database import Database
from sqlguard.runner.files import stamp_of
from sqlguard.runner.ownership import Ledger
from sqlguard.runner.session import Name, Session
from sqlguard.runner.state import Changes, Made, Ran, State
from sqlguard.runner.steps import Step
from sqlguard.runner.targets import Steps


def clean(steps: Steps, database: Database, state: State, is_dry: bool) -> Iterator[str]:
    """Yields each thing as it goes. With no target, the work of scripts that are gone goes too."""
    by_name = {step.node.name: step for step in steps.every}
    asked = {step.node.name for step in steps.asked}
    records = [each for each in state.records.values() if isinstance(each, Made) and each.kind in ("table", "file")]
    runs = [each for each in state.records.values() if isinstance(each, Ran) and each.pipeline == state.pipeline]
    for ran in sorted(runs, key=lambda ran: -ran.serial):
        if ran.step in asked or steps.is_gone(ran.step):
            step = by_name.get(ran.step)
            with database.looking(step or steps.every[0]) as session:
                yield from _Cleaning(ran, step, session, state, is_dry).run(records, steps)


class _Cleaning:
    def __init__(self, ran: Ran, step: Step | None, session: Session, state: State, is_dry: bool) -> None:
        self._ran, self._step, self._session, self._state, self._is_dry = ran, step, session, state, is_dry
        self._ledger = session.ledger = Ledger(session, state, ran.step, ())

    def run(self, records: list[Made], steps: Steps) -> Iterator[str]:
        ran, session = self._ran, self._session
        mine = ran.pipeline, ran.step
        changes: Changes = {ran.key: None}
        gone: list[str] = []
        if not self._is_dry:
            session.begin()
        for made in (each for each in records if each.kind == "table"):
            if (made.pipeline, made.step) == mine or any(part[2:] == mine for part in made.parts):
                gone += self._table(made)
        if not self._is_dry:
            session.before_commit()
        files = {
            steps.folder / made.name: made
            for made in records
            if made.kind == "file" and (made.pipeline, made.step) == mine
        }
        changes |= dict.fromkeys(made.key for made in files.values())
        stamps = {file: made.stamp for file, made in files.items()}
        stamps |= {self._step.report: ran.report} if self._step and self._step.report else {}
        if not self._is_dry:
            self._state.save(session, self._ledger.changes(0) | changes)
        yield from gone
        for file in (file for file, stamp in stamps.items() if stamp and stamp_of(file) == stamp):
            file.unlink() if not self._is_dry else None
            yield f"file {relative_path(file, Path.cwd())}"

    def _table(self, made: Made) -> Iterator[str]:
        table, session = Name(made.schema, made.name), self._session
        if not session.has_schema(table.schema) or not (found := self._ledger.watch(table)):
            return
        if self._state.owns(found) and (made.pipeline, made.step) == (self._ran.pipeline, self._ran.step):
            session.make_room(found) if not self._is_dry else None
            yield f"{found.kind} {table}"
            return
        for part in sorted(self._ledger.earlier_parts(table), key=lambda part: part.kind == "column"):
            session.drop_part(part.kind, table, part.name) if not self._is_dry else None
            self._ledger.forget_part(part)
            yield f"{part.kind} {table}.{part.name}"
