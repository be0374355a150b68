"""Where no transaction helps: MySQL's DDL, and tables whose rows an earlier state format did not vouch for."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count

from sqlguard.runner.console import Console
from sqlguard.runner.failures import Failure
from sqlguard.runner.mysql import Mysql, aside
from sqlguard.runner.session import Found, Name, Session
from sqlguard.runner.state import Aside, Made, State

# These commit what came before them, even if they then fail.
_COMMITTING = ("CREATE", "ALTER", "DROP", "RENAME", "TRUNCATE", "GRANT", "REVOKE", "LOCK", "ANALYZE", "OPTIMIZE")
_COMPOUND = ("CALL", "EXECUTE", "BEGIN")


class Progress:
    """The statements of a step that have run in MySQL, and how many of them are committed."""

    def __init__(self) -> None:
        self._done: list[str] = []
        self._committed = 0
        self._running = ("", "")

    @contextmanager
    def of(self, session: Session, where: str, verb: str) -> Iterator[None]:
        self._running = where, verb
        yield
        self._running = "", ""
        if isinstance(session, Mysql):
            self._done.append(f"{verb} at {where}")
            if not session.is_in_transaction:
                self._committed = len(self._done)
            elif verb in (*_COMMITTING, *_COMPOUND):
                self._committed = len(self._done) - (verb == "LOCK")

    def roll_back(self, session: Session, outside: Session) -> str:
        """Ends the session, and tells which statements stay."""
        (where, verb), is_partial = self._running, self._running[1] in _COMPOUND
        if isinstance(session, Mysql):
            try:
                session.execute("DO 0")
                if verb in (*_COMMITTING, *_COMPOUND) and not session.is_in_transaction:
                    self._committed = len(self._done)
                if not session.roll_back():
                    self._committed, is_partial = len(self._done), bool(verb)
            except Failure:
                # The run was interrupted, and the server goes on with the statement until told.
                with suppress(Failure):
                    outside.execute(f"KILL {session.driver.thread_id()}")
                if verb in (*_COMMITTING, *_COMPOUND):
                    self._committed, is_partial = len(self._done), True
        session.close()
        lasting = self._done[: self._committed]
        if is_partial and isinstance(session, Mysql):
            lasting.append(f"perhaps a part of {verb} at {where}")
        return ", ".join(lasting if len(lasting) <= 12 else [*lasting[:6], "all from there up to", *lasting[-5:]])


def set_aside(session: Session, state: State, table: Name, is_intact: bool) -> None:
    """The way back is stored first, so that the next run finds it if this one is killed."""
    assert isinstance(session, Mysql)
    found = session.find(table)
    steps, back = session.way_aside(found) if found else ([], [])
    discard_aside(session, [Aside(table, is_new=not found)])
    state.save(session, [Aside(table, tuple(back), is_new=not found)])
    for sql in steps:
        session.execute(sql)
    made = state.made(table)
    if found and made and is_intact and session.contents(found._replace(name=aside(table))) != made.contents:
        raise Failure(f"{found} was written to while the run started on it, so it is kept")


def discard_aside(session: Session, records: list[Aside]) -> None:
    for found in filter(None, (session.find(aside(each.name)) for each in records if not each.is_new)):
        session.drop(found)


def restore(session: Session, state: State, console: Console, keeps_rows: bool) -> set[Name]:
    """Put back the tables that were set aside. After a kill, others may have written to the half-built ones."""
    records = state.every(Aside)
    for record in records:
        old, new = session.find(aside(record.name)), session.find(record.name)
        if new and (old or record.is_new):
            if keeps_rows and not new.is_view and session.ask(f"SELECT 1 FROM {session.quoted(*new.name)} LIMIT 1"):
                console.say(f"notice: a killed run left {new} half built; its rows are kept in {_copy(session, new)}")
            session.drop(new)
        if old:
            session.execute(f"RENAME TABLE {session.quoted(*old.name)} TO {session.quoted(*record.name)}")
    if records:
        home = session.search_path()[0]
        for sql in ("SET foreign_key_checks = 0", *(sql for record in records for sql in record.restore)):
            # It is still there if the run stopped before taking it away.
            with suppress(Failure):
                session.execute(sql)
        session.execute(f"USE {session.quoted(home)}")
        state.save(session, [], records)
    return {record.name for record in records}


def keep_copy(session: Session, found: Found, made: Made | None, console: Console) -> None:
    """State format 1 only counted rows, so it would have missed an UPDATE by hand."""
    if made and made.old_count and made.stamp == found.stamp:
        why = f"an earlier sqlguard built {found}, and could not tell edits by hand"
        console.say(f"notice: {why}; its rows are kept in {_copy(session, found)}")


def _copy(session: Session, found: Found) -> Name:
    names = (Name(found.name.schema, f"sqlguard_kept_{number}_{found.name.name[:40]}") for number in count(1))
    name = next(name for name in names if not session.find(name))
    session.execute(f"CREATE TABLE {session.quoted(*name)} AS SELECT * FROM {session.quoted(*found.name)}")
    return name
