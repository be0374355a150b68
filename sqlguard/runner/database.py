"""Open sessions, and hold the lock that keeps two runs apart."""

import re
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir, closing, contextmanager, suppress
from pathlib import Path

from sqlalchemy import URL, Engine, NullPool, create_engine
from sqlalchemy.exc import DBAPIError

from sqlguard.errors import UsageError
from sqlguard.model.summary import Stage
from sqlguard.runner.mysql import Mysql
from sqlguard.runner.session import Failure, Session
from sqlguard.runner.sqlite import Sqlite
from sqlguard.runner.statements import Statement
from sqlguard.runner.steps import RunStep
from sqlguard.runner.targets import Targets
from sqlguard.runner.urls import DIALECTS, for_driver

_LOCK_POLL_SECONDS = 0.2
_PLAIN_NAME = re.compile(r"\w[\w-]*")


class Database:
    def __init__(self, url: URL, state_schema: str, targets: Targets) -> None:
        self.url, self.dialect = url, DIALECTS[url.get_backend_name().lower()]
        self._owner, self._engines = state_schema or url.database or "", dict[str, Engine]()
        self.file = Path(url.database or "") if self.dialect == "sqlite" else None
        self.steps = [RunStep(node, targets.sources, self.dialect, targets.folder) for node in targets.nodes]
        # Until steps run, no SQLite file is created. Once there is a reason to stop, no more steps start.
        self.is_running, self.stop_reason = False, ""
        # For SQLite: the schemas that no script attaches, and whether one creates tables in each.
        self._schemas: dict[str, bool] = {}
        named = (name for step in self.steps for each in step.setup for name in each.names_after("AS"))
        attached = {"temp", *(name.strip('"`[]').lower() for name in named)}
        for access in (each for node in targets.nodes if self.file for each in node.accesses):
            if _PLAIN_NAME.fullmatch(schema := access.table.schema) and schema.lower() not in attached:
                self._schemas[schema] = self._schemas.get(schema, False) or access.stage == Stage.CREATES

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

    def set_up(self, session: Session, steps: list[RunStep], send: Callable[[Statement], None] | None = None) -> None:
        """Attach SQLite's files. With no `send`, only those that are there, and nothing fails."""
        for step in steps:
            with chdir(step.home):
                for statement in step.setup:
                    named = re.search("'([^']*)'", statement.spelling)
                    if send:
                        send(statement)
                    elif statement.verb == "ATTACH" and (not named or Path(named[1]).exists()):
                        with suppress(Failure):
                            session.execute(statement.sql)
        for schema, is_created in self._schemas.items():
            file = Path(self.url.database or "").with_name(f"{schema}.db")
            if session.fold(schema) not in session.schemas() and (file.is_file() or (is_created and self.is_running)):
                session.ask("ATTACH :file AS :name", file=str(file), name=schema)

    @contextmanager
    def locked(self, say: Callable[[str], None]) -> Iterator[None]:
        """Meanwhile Ctrl-C and `kill` both fail the step that is running."""
        with ExitStack() as stack:
            for each in (
                (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
            ):
                stack.callback(signal.signal, each, signal.signal(each, self._interrupt))
            self._holder = stack.enter_context(closing(self.open(f"{self.file}-sqlguard.lock" if self.file else "")))
            if not self._holder.lock(self._owner):
                say("Waiting for another run on this database to finish")
                while not self._holder.lock(self._owner):
                    time.sleep(_LOCK_POLL_SECONDS)
            yield

    def _interrupt(self, *_: object) -> None:
        self.stop_reason = "interrupted"
        raise KeyboardInterrupt

    @property
    def outside(self) -> Session:
        """The session that holds the lock, which is in no step's transaction."""
        try:
            self._holder.ask("SELECT 1")
        except Failure as failure:
            self.stop_reason = f"the connection that keeps other runs out was lost: {failure}"
            raise
        return self._holder
