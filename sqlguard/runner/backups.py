"""Keep a table where no transaction can: in MySQL, and while a shell command rebuilds it."""

from contextlib import suppress
from itertools import count

from sqlguard.runner.console import Console
from sqlguard.runner.plan import Plan
from sqlguard.runner.session import Failure, Found, Name, Session
from sqlguard.runner.state import Backup, State


def set_aside(session: Session, state: State, tables: list[Found]) -> None:
    """The way back is stored first, for the next run to find if this one is killed."""
    for found in tables:
        away, back = session.ways_aside(found)
        state.save(session, [Backup(found.name, tuple(back), is_new=found.kind in session.UNMOVABLE)])
        for sql in away:
            session.execute(sql)


def restore(session: Session, state: State, console: Console, was_killed: bool) -> None:
    """Put back the tables that were set aside. After a kill, others may have written to the half-built ones."""
    if not (backups := state.every(Backup)):
        return
    session.execute(session.BEGIN)
    begun = [backup.name for backup in backups if backup.is_new or session.find(session.aside(backup.name))]
    half_built = list(filter(None, map(session.find, begun)))
    for new in half_built if was_killed else ():
        if new.kind == "table" and session.ask(f"SELECT 1 FROM {session.quoted(*new.name)} LIMIT 1"):
            keep_copy(session, new, f"a killed run left {new} half built", console)
    session.drop_all(half_built)
    session.put_back({backup.name: backup.ties for backup in backups})
    discard(session, state)


def discard(session: Session, state: State) -> None:
    """Drop what was set aside, and commit."""
    backups = state.every(Backup)
    asides = [session.aside(backup.name) for backup in backups]
    state.save(session, [], backups)
    session.drop_all(filter(None, map(session.find, asides)))
    session.execute("COMMIT")
    for schema in {name.schema for name in asides} - {backup.name.schema for backup in backups}:
        with suppress(Failure):
            session.execute(f"DROP SCHEMA {session.quoted(schema)}")


def keep_copy(session: Session, found: Found, why: str, console: Console) -> None:
    names = (Name(found.name.schema, f"sqlguard_kept_{number}_{found.name.name[:40]}") for number in count(1))
    name = next(name for name in names if not session.find(name))
    session.execute(f"CREATE TABLE {session.quoted(*name)} AS SELECT * FROM {session.quoted(*found.name)}")
    console.say(f"notice: {why}; its rows are kept in {name}")


def keep_if_only_counted(session: Session, plan: Plan, tables: list[Found], console: Console) -> None:
    """State format 1 only counted rows, so it would have missed an UPDATE by hand."""
    for found in filter(plan.state.owns, tables):
        if (plan.state.artifact(found.name).old_count or 0) > 0 and not plan.options.may_replace(found.name):
            keep_copy(session, found, f"an earlier sqlguard built {found}, and could not tell edits by hand", console)
