"""Open sessions, and hold the lock that keeps two runs apart."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, closing, contextmanager, suppress
from pathlib import Path

from sqlalchemy import URL, Engine, NullPool, create_engine
from sqlalchemy.exc import DBAPIError

from sqlguard.errors import UsageError
from sqlguard.model.summary import Stage
from sqlguard.runner.failures import Failure
from sqlguard.runner.mysql import Mysql
from sqlguard.runner.session import Session
from sqlguard.runner.sqlite import Sqlite
from sqlguard.runner.statements import Statement
from sqlguard.runner.steps import RunStep
from sqlguard.runner.urls import DIALECTS, for_driver

_LOCK_POLL_SECONDS = 0.2
_PLAIN_NAME = re.compile(r"\w[\w-]*")


class Database:
    def __init__(self, url: URL, state_schema: str) -> None:
        self.url, self.state_schema, self.dialect = url, state_schema, DIALECTS[url.get_backend_name().lower()]
        self.file = Path(url.database or "") if self.dialect == "sqlite" else None
        # Until steps run, no SQLite file is created.
        self.is_running = False
        self._engines: dict[str, Engine] = {}
        self._holder: Session | None = None
        # For SQLite: the schemas that no script attaches, and whether one creates tables in each.
        self._schemas: dict[str, bool] = {}

    def open(self, file: str = "") -> Session:
        if self.file and not file and not self.is_running and not self.file.exists():
            file = ":memory:"
        try:
            if file not in self._engines:
                url, arguments = for_driver(self.url.set(database=file or self.url.database))
                self._engines[file] = create_engine(
                    url, poolclass=NullPool, isolation_level="AUTOCOMMIT", connect_args=arguments
                )
            connection = self._engines[file].connect()
        except ImportError as error:
            raise UsageError(f"{error}; install sqlguard-lint[run]") from None
        except (DBAPIError, TypeError, ValueError, OSError) as error:
            cause = " ".join(str(getattr(error, "orig", error)).split())
            kind = Failure if self.is_running else UsageError
            raise kind(f"cannot connect to {self.url.set(query={})}: {cause}") from None
        if self.dialect == "postgres":
            from sqlguard.runner.postgres import Postgres

            return Postgres(connection)
        return Sqlite(connection) if self.file else Mysql(connection)

    def note_schemas(self, steps: list[RunStep]) -> None:
        attached = {name.strip('"`[]').lower() for step in steps for s in step.setup for name in s.names_after("AS")}
        for access in (each for step in steps if self.file for each in step.node.accesses):
            if _PLAIN_NAME.fullmatch(schema := access.table.schema) and schema.lower() not in (*attached, "temp"):
                self._schemas[schema] = self._schemas.get(schema, False) or access.stage == Stage.CREATES

    def set_up(self, session: Session, step: RunStep, send: Callable[[Statement], None]) -> None:
        """A file that a script attaches is found from its folder. Any other schema is `NAME.db` beside the database."""
        with chdir(step.home):
            for statement in step.setup:
                send(statement)
        for schema, is_created in self._schemas.items():
            file = Path(self.url.database or "").with_name(f"{schema}.db")
            if session.fold(schema) not in session.schemas() and (file.is_file() or (is_created and self.is_running)):
                session.ask("ATTACH :file AS :name", file=str(file), name=schema)

    def look_around(self, session: Session, steps: list[RunStep]) -> None:
        """Attach the files that steps will, if they are there. An ATTACH that fails here fails its step later."""

        def attach(statement: Statement) -> None:
            file = re.search("'([^']*)'", statement.spelling)
            if statement.verb == "ATTACH" and (not file or Path(file[1]).exists()):
                with suppress(Failure):
                    session.execute(statement.sql)

        for step in steps:
            self.set_up(session, step, attach)

    @contextmanager
    def locked(self, on_wait: Callable[[], None]) -> Iterator[None]:
        with closing(self.open(f"{self.file}-sqlguard.lock" if self.file else "")) as self._holder:
            owner = self.state_schema or self.url.database or ""
            if not self._holder.lock(owner):
                on_wait()
                while not self._holder.lock(owner):
                    time.sleep(_LOCK_POLL_SECONDS)
            yield

    @property
    def outside(self) -> Session:
        """The session that holds the lock, which is in no step's transaction."""
        assert self._holder
        try:
            self._holder.ask("SELECT 1")
        except Failure as failure:
            self.is_running = False
            raise Failure(f"the connection that keeps other runs out was lost: {failure}") from None
        return self._holder
