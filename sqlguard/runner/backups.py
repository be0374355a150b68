"""Keep a table where no transaction can: while MySQL rebuilds it, or when it is not known whose its rows are."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import count

from sqlguard.runner.console import Console
from sqlguard.runner.failures import Failure
from sqlguard.runner.mysql import Mysql
from sqlguard.runner.session import Found, Name, Session, digest_of
from sqlguard.runner.state import Backup, State


def backup_name(table: Name) -> Name:
    return Name(table.schema, f"sqlguard_old_{digest_of(table.name)[:12]}")


def back_up(session: Mysql, state: State, table: Name, is_intact: bool) -> None:
    """Move a table out of the way. The way back is stored first, for the next run to find if this one is killed."""
    found, aside = session.find(table), backup_name(table)
    ties = list(session.ties(found)) if found else []
    discard(session, table)
    state.save(session, [Backup(table, tuple(add for _, add in ties), is_new=not found)])
    if found:
        for drop, _ in ties:
            session.execute(drop)
        session.execute(f"RENAME TABLE {session.quoted(*table)} TO {session.quoted(*aside)}")
        if is_intact and session.contents(found._replace(name=aside)) != state.artifact(table).contents:
            raise Failure(f"{found} was written to while the run started on it, so it is kept")


def discard(session: Session, table: Name) -> None:
    if found := session.find(backup_name(table)):
        session.drop(found)


def restore(session: Session, state: State, console: Console, was_killed: bool) -> set[Name]:
    """Put back the tables that were moved. After a kill, others may have written to the half-built ones."""
    if not (backups := state.every(Backup)):
        return set()
    home = session.quoted(session.search_path()[0])
    for backup in backups:
        table = backup.name
        old, new = session.find(backup_name(table)), session.find(table)
        if new and (old or backup.is_new):
            if was_killed and not new.is_view and session.ask(f"SELECT 1 FROM {session.quoted(*table)} LIMIT 1"):
                keep_copy(session, new, f"a killed run left {new} half built", console)
            session.drop(new)
        if old:
            session.execute(f"RENAME TABLE {session.quoted(*old.name)} TO {session.quoted(*table)}")
    session.execute("SET foreign_key_checks = 0")
    for backup in backups:
        for sql in (f"USE {session.quoted(backup.name.schema)}", *backup.ties, f"USE {home}"):
            # It is still there if the run stopped before taking it away.
            with suppress(Failure):
                session.execute(sql)
    state.save(session, [], backups)
    return {backup.name for backup in backups}


def keep_copy(session: Session, found: Found, why: str, console: Console) -> None:
    names = (Name(found.name.schema, f"sqlguard_kept_{number}_{found.name.name[:40]}") for number in count(1))
    name = next(name for name in names if not session.find(name))
    session.execute(f"CREATE TABLE {session.quoted(*name)} AS SELECT * FROM {session.quoted(*found.name)}")
    console.say(f"notice: {why}; its rows are kept in {name}")


def keep_if_only_counted(
    session: Session, state: State, found: Found, allowed: Sequence[str], console: Console
) -> None:
    """State format 1 only counted rows, so it would have missed an UPDATE by hand."""
    if (state.artifact(found.name).old_count or 0) > 0 and state.owns(found) and not found.name.matches(allowed):
        keep_copy(session, found, f"an earlier sqlguard built {found}, and could not tell edits by hand", console)
