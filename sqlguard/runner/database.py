"""Turn a URL into sessions, and hold the lock that keeps two runs apart."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, chdir, contextmanager, nullcontext, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlalchemy import URL, Engine, NullPool, create_engine, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from sqlguard.errors import UsageError
from sqlguard.model.summary import Stage
from sqlguard.runner.failures import Failure
from sqlguard.runner.session import Session
from sqlguard.runner.sqlite import Sqlite
from sqlguard.runner.steps import Step

if TYPE_CHECKING:
    from sqlguard.runner.statements import Statement

# Reports and error positions are read from the driver, so each database has one.
_DRIVERS = {"sqlite": "sqlite", "postgres": "postgresql+psycopg", "mysql": "mysql+pymysql"}
_SCHEMES = {"sqlite": "sqlite", "postgresql": "postgres", "postgres": "postgres", "mysql": "mysql", "mariadb": "mysql"}
_CONNECT_SECONDS = 30
_BUSY_SECONDS = 60
_LOCK_POLL_SECONDS = 0.2

# Gives a session in which a step's names mean what they will when it runs.
Look = Callable[[Step], AbstractContextManager[Session]]


def parse_url(text: str) -> URL:
    """No message quotes the text, since the password in a malformed URL cannot be told from the rest."""
    try:
        url = make_url(text.strip())
    except (ArgumentError, ValueError):
        raise UsageError("the database URL must read like sqlite:///FILE or postgresql://USER@HOST:PORT/NAME") from None
    if "@" in (url.host or "") or ("@" in (url.database or "") and url.host):
        raise UsageError("the database URL is malformed; in a password, write `@` as %40 and `/` as %2F")
    if url.get_backend_name().lower() not in _SCHEMES:
        raise UsageError("`run` works with sqlite, postgresql, mysql and mariadb URLs")
    return url


def passwords_in(text: str) -> list[str | None]:
    with suppress(ArgumentError, ValueError):
        url = make_url(text.strip())
        return [url.password, *(v for key, values in url.normalized_query.items() if "passw" in key for v in values)]
    return []


class Database:
    """`folder` is where a SQLite file's relative path starts."""

    def __init__(self, url: URL, folder: Path, state_schema: str = "") -> None:
        self.dialect = _SCHEMES[url.get_backend_name().lower()]
        self.file = (folder / (url.database or "")).resolve() if self.dialect == "sqlite" else None
        if self.file and (url.database in (None, "", ":memory:") or url.host or url.query):
            raise UsageError(
                "a SQLite URL must name a file and no more, as in sqlite:///data.db or sqlite:////srv/data.db"
            )
        if self.dialect == "mysql" and not url.database:
            raise UsageError("a MySQL URL must name a database")
        self.url = url.set(database=str(self.file)) if self.file else url
        self.state_schema = state_schema
        # For SQLite: the schemas that the scripts name, and whether they create tables in each.
        self.attached: dict[str, bool] = {}
        self.may_create = self.has_lost_lock = False
        self._holder: Session | None = None

    def _engine_for(self, database: str | None) -> Engine:
        options: dict[str, dict[str, Any]] = {
            "sqlite": {"timeout": _BUSY_SECONDS},
            "postgres": {"connect_timeout": _CONNECT_SECONDS, "prepare_threshold": None, "client_encoding": "utf8"},
            "mysql": {"connect_timeout": _CONNECT_SECONDS, "charset": "utf8mb4"},
        }
        given = {key: value for key, value in options[self.dialect].items() if key not in self.url.query}
        url = self.url.set(drivername=_DRIVERS[self.dialect], database=database)
        return create_engine(url, poolclass=NullPool, isolation_level="AUTOCOMMIT", connect_args=given)

    @cached_property
    def _engine(self) -> Engine:
        return self._engine_for(self.url.database)

    def _open(self, file: str = "") -> Session:
        if self.file and not file and not self.may_create and not self.file.exists():
            file = ":memory:"
        try:
            connection = (self._engine_for(file) if file else self._engine).connect()
        except ImportError as error:
            raise UsageError(f"{error}; install sqlguard-lint[run]") from None
        except (DBAPIError, TypeError, ValueError) as error:
            cause = " ".join(str(getattr(error, "orig", error)).split())
            # Once steps are running, it is only that step's failure.
            kind = Failure if self.may_create else UsageError
            raise kind(f"cannot connect to {self.url.set(query={})}: {cause}") from None
        if self.dialect == "postgres":
            from sqlguard.runner.postgres import Postgres

            return Postgres(connection, self._outside)
        if self.dialect == "mysql":
            from sqlguard.runner.mysql import Mysql

            return Mysql(connection, self.state_schema or self.url.database or "", self._outside)
        return Sqlite(connection)

    def _outside(self) -> Session:
        assert self._holder
        return self._holder

    @contextmanager
    def locked(self, on_wait: Callable[[], None]) -> Iterator[None]:
        holder = self._holder = self._open(f"{self.file}-sqlguard.lock" if self.file else "")
        try:
            if not holder.lock():
                on_wait()
                while not holder.lock():
                    time.sleep(_LOCK_POLL_SECONDS)
            yield
        finally:
            holder.connection.invalidate()

    def check_lock(self) -> None:
        try:
            self._outside().ask("SELECT 1")
        except Failure as failure:
            self.has_lost_lock = True
            raise Failure(f"the connection that keeps other runs out was lost: {failure}") from None

    @contextmanager
    def session(self) -> Iterator[Session]:
        """Each step has its own, so that no setting or temp table of one reaches another."""
        session = self._open()
        try:
            if not self.state_schema:
                self.state_schema = next(iter(session.search_path()), "public")
            yield session
        except BaseException:
            session.abandon()
            raise
        finally:
            session.connection.invalidate()

    def set_up(
        self, session: Session, step: Step | None, statements: list[Statement], run: Callable[[Statement], None]
    ) -> None:
        """Run the statements that prepare a session. A file that one attaches is found from its script's folder."""
        with chdir(step.home if step else "."):
            for statement in statements:
                run(statement)
        if isinstance(session, Sqlite) and self.file:
            wanted = ((name, creates and self.may_create) for name, creates in self.attached.items())
            session.attach_missing(wanted, self.file.parent)

    @contextmanager
    def looking(self, step: Step | None) -> Iterator[Session]:
        """A session in which names mean what they will to a step, and that has changed nothing."""
        statements = [*(step.config.statements if step.config else ()), *step.attachments] if step else []
        with self.session() as session:
            self.set_up(session, step, statements, lambda statement: place_names(session, statement))
            yield session

    @contextmanager
    def looks(self) -> Iterator[Look]:
        """Steps with one `.config.sql` share such a session, unless they attach files of their own."""
        shared: dict[str, Session] = {}
        with ExitStack() as stack:

            def look(step: Step) -> AbstractContextManager[Session]:
                if step.attachments:
                    return self.looking(step)
                if step.config_path not in shared:
                    shared[step.config_path] = stack.enter_context(self.looking(step))
                return nullcontext(shared[step.config_path])

            yield look

    def attach_for(self, steps: list[Step]) -> None:
        """Note the schemas that SQLite will need, apart from those that a script attaches itself."""
        for access in (each for step in steps if self.file for each in step.node.accesses if each.table.schema):
            creates = access.stage == Stage.CREATES
            self.attached[access.table.schema] = self.attached.get(access.table.schema, False) or creates
        own = {
            chain.parts[-1].lower()
            for step in steps
            if self.attached
            for each in step.attachments
            for chain in each.chains()
        }
        self.attached = {name: creates for name, creates in self.attached.items() if name.lower() not in own}


def place_names(session: Session, statement: Statement) -> None:
    """Run a USE, ATTACH or the like, for a look at the database. One that fails here fails the step later."""
    is_new_file = statement.verb == "ATTACH" and not any(map(Path.exists, map(Path, statement.strings[:1])))
    if statement.only_places_names and not is_new_file:
        with suppress(Failure):
            session.execute(statement.sql)
