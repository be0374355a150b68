"""Real database servers for the tests. Each listens only on a socket in a folder of its own."""

import glob
import itertools
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from sqlalchemy import NullPool, create_engine, inspect, make_url
from support import BIN, run

PASSWORD = "s3cr@t/pass word"
_NUMBERS = itertools.count()
_DRIVERS = {"sqlite": "sqlite", "postgres": "postgresql+psycopg", "mariadb": "mysql+pymysql"}


class Database(NamedTuple):
    url: str
    # Runs one of the server's client programs on it.
    client: Callable[..., str]


class Server(NamedTuple):
    new_database: Callable[[], Database]
    # One that tests take in turn.
    shared: Database


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)


def postgres(need):
    initdb = need(
        max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None) or shutil.which("initdb"), "PostgreSQL"
    )
    programs = Path(initdb).parent
    with tempfile.TemporaryDirectory() as home:
        # The server refuses to run as root.
        as_owner = ["runuser", "-u", "postgres", "--"] if os.geteuid() == 0 else []
        if as_owner:
            shutil.chown(home, "postgres")
        Path(home, "password").write_text(PASSWORD)
        control = [*as_owner, programs / "pg_ctl", "-D", f"{home}/data", "-w"]
        login = ["-U", "tester", "-A", "password", f"--pwfile={home}/password"]
        run([*as_owner, initdb, "-D", f"{home}/data", *login, "-E", "UTF8", "--no-sync"], home, check=True)
        run([*control, "-l", f"{home}/log", "-o", f"-F -k {home} -c listen_addresses=", "start"], home, check=True)

        def new_database():
            def client(program, *words):
                command = [programs / program, "-h", home, "-U", "tester", *words, name]
                return run(command, home, {"PGPASSWORD": PASSWORD}, check=True).out

            name = f"db{next(_NUMBERS)}"
            client("createdb")
            return Database(f"postgresql://tester:{quote(PASSWORD, safe='')}@/{name}?host={home}", client)

        try:
            yield Server(new_database, new_database())
        finally:
            run([*control, "-m", "immediate", "stop"], home)


def mariadb(need):
    daemon = need(shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin"), "MariaDB")
    with tempfile.TemporaryDirectory() as home:
        options = ["--no-defaults", f"--datadir={home}/data", f"--tmpdir={home}", "--innodb-log-file-size=8M"]
        options += ["--innodb-file-per-table=0", "--innodb-flush-method=nosync", "--debug-no-sync"]
        options += ["--user=root"] * (os.geteuid() == 0)
        run(
            ["mariadb-install-db", *options, "--auth-root-authentication-method=normal", "--skip-test-db"],
            home,
            check=True,
        )
        options += [
            f"--socket={home}/socket",
            "--skip-networking",
            f"--log-error={home}/log",
            "--character-set-server=utf8mb4",
        ]
        client = ["mariadb", "--no-defaults", "--default-character-set=utf8mb4", f"--socket={home}/socket", "-uroot"]

        def new_database():
            name = f"db{next(_NUMBERS)}"
            run([*client, "-e", f"CREATE DATABASE {name}"], home, check=True)
            url = f"mariadb://tester:{quote(PASSWORD, safe='')}@localhost/{name}?unix_socket={home}/socket"
            return Database(url, lambda *words: run([*client, *words, name], home, check=True).out)

        with subprocess.Popen([daemon, *options, "--innodb-flush-log-at-trx-commit=0"]) as process:
            try:
                wait_until(lambda: not run([*client, "-e", "SELECT 1"], home).code)
                grant = f"GRANT ALL ON *.* TO tester@localhost IDENTIFIED BY '{PASSWORD}' WITH GRANT OPTION"
                run([*client, "-e", grant], home, check=True)
                yield Server(new_database, new_database())
            finally:
                process.kill()


class Db:
    """A database, and `sqlguard run` on it."""

    def __init__(self, folder, kind, url):
        self.folder, self.kind, self.url = folder, kind, url
        address = make_url(url).set(drivername=_DRIVERS[kind])
        # PyMySQL would load the system's certificates for each connection.
        options = {"ssl_disabled": True} if kind == "mariadb" else {}
        self.engine = create_engine(address, poolclass=NullPool, isolation_level="AUTOCOMMIT", connect_args=options)

    def execute(self, *statements):
        with self.engine.connect() as connection:
            results = [connection.exec_driver_sql(sql, execution_options={"no_parameters": True}) for sql in statements]
            return [tuple(row) for row in results[-1]] if results[-1].returns_rows else None

    def rows(self, table):
        return self.execute(f"SELECT * FROM {table} ORDER BY 1")

    def tables(self):
        inspector = inspect(self.engine)
        return {*inspector.get_table_names(), *inspector.get_view_names()} - {"sqlguard_state"}

    def run(self, *arguments):
        return self.folder.sqlguard("run", "--db", self.url, *arguments)

    def ran(self, *arguments, status="ran"):
        """The names of the steps that a successful run ran."""
        result = self.run("--format", "json", *arguments)
        assert result.code == 0, result.err
        return [step["name"] for step in result.json["steps"] if step["status"] == status]

    def snapshot(self):
        """Every table's rows, the run state's included."""
        with self.engine.connect() as connection:
            inspector, ask = inspect(connection), connection.exec_driver_sql
            tables = {
                name: sorted(map(tuple, ask(f"SELECT * FROM {name}")), key=repr) for name in inspector.get_table_names()
            }
            return tables, sorted(inspector.get_view_names())

    def refusal(self, *arguments):
        """What a run says when it is refused, and so changes nothing."""
        before = self.snapshot()
        result = self.run("--format", "json", *arguments)
        assert (result.code, bool(result.json["refused"])) == (1, True), result.err
        assert self.snapshot() == before
        return result.err

    def start(self, *arguments):
        command = [BIN / "sqlguard", "run", "--db", self.url, *arguments]
        return subprocess.Popen(
            command, cwd=self.folder.root, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )

    def slow_statement(self):
        return {
            "sqlite": "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n",
            "postgres": "SELECT pg_sleep(300)",
            "mariadb": "SELECT SLEEP(300)",
        }[self.kind]

    def emptied(self):
        """This is far quicker than a new database, and keeps the server's catalogue small."""
        if self.kind == "postgres":
            query = "SELECT nspname FROM pg_namespace WHERE nspname !~ '^pg_|^information_schema$'"
            self.execute(*(f'DROP SCHEMA "{name}" CASCADE' for (name,) in self.execute(query)), "CREATE SCHEMA public")
        else:
            name = self.engine.url.database
            self.execute(
                f"DROP DATABASE {name}",
                f"CREATE DATABASE {name}",
                f"DELETE FROM mysql.tables_priv WHERE db = '{name}'",
                "FLUSH PRIVILEGES",
            )
        return self
