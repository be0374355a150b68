"""What `run` does for one kind of database, and what it keeps out of its output."""

import json
import shutil
import sys
from urllib.parse import quote

import pytest
from servers import PASSWORD, Db
from support import run

VALUES = "SELECT 1 AS n, 0.1 + 0.2 AS sum, 1e20 AS big, NULL AS gap, 'a\tb\\\\ é' AS text, 1 = 1 AS yes"


def test_sqlite_reports_are_what_its_client_prints(sqlite, need):
    client = need(shutil.which("sqlite3"), "SQLite's client")
    sqlite.folder.write({"q.sql": f"{VALUES}, x'41', 2.0;\nVALUES (2)"})
    sqlite.ran()
    assert (sqlite.folder.root / "reports/q.txt").read_text() == run([client, ":memory:", ".read q.sql"], ".").out


def test_postgres_reports_are_what_psql_prints(folder, postgres_server):
    made, sql = (
        postgres_server.new_database(),
        f"{VALUES}, ARRAY[1, 2], '{{\"a\": 1}}'::jsonb, date '2020-01-02', point(1, 2)",
    )
    Db(folder.write({"q.sql": sql, "none.sql": "SELECT 1 WHERE false"}), "postgres", made.url).ran()
    assert (folder.root / "reports/q.txt").read_text() == made.client("psql", "-AtF\t", "-c", sql)
    assert (folder.root / "reports/none.txt").read_text() == ""


def test_mariadb_reports_are_what_its_client_prints(folder, mariadb_server):
    made, sql = mariadb_server.new_database(), f"{VALUES}, date '2020-01-02' AS day, time '01:02:03' AS at"
    Db(folder.write({"q.sql": sql}), "mariadb", made.url).ran()
    assert (folder.root / "reports/q.txt").read_text() == made.client("-e", sql)


@pytest.mark.parametrize(
    "config", [{}, {".config.sql": "ATTACH DATABASE 'result.db' AS result;"}], ids=["by name", "by config"]
)
def test_sqlite_results_go_to_an_attached_file(sqlite, config, monkeypatch):
    sqlite.execute("CREATE TABLE boat (id int)", "INSERT INTO boat VALUES (1), (2)")
    scripts = {
        "boat.sql": "create table result.boat as select id from boat where id > 1; create index result.i on boat (id)"
    }
    root = sqlite.folder.write(config | scripts | {"all.sql": "select * from result.boat"}).root
    monkeypatch.chdir(root.parent)
    assert len(sqlite.ran(root, "--dry-run", status="planned")) == 2
    assert not list(root.parent.rglob("result.db"))
    assert (len(sqlite.ran(root)), sqlite.ran(root), len(sqlite.ran(root, "--force"))) == (2, [], 2)
    assert Db(sqlite.folder, "sqlite", f"sqlite:///{root}/result.db").rows("boat") == [(2,)]
    assert ((root / "reports/all.txt").read_text(), sqlite.rows("boat")) == ("2\n", [(1,), (2,)])
    assert sqlite.run(root, "--clean").out.splitlines()[0] == "dropped table result.boat"


def test_sqlite_triggers_pragmas_and_vacuum(sqlite):
    script = """PRAGMA foreign_keys = ON; CREATE TABLE a (n int); CREATE TABLE seen (n int);
    CREATE TRIGGER note AFTER INSERT ON a BEGIN
      INSERT INTO seen VALUES (CASE WHEN new.n > 1 THEN 1 END); INSERT INTO seen SELECT * FROM pragma_foreign_keys;
    END;
    VACUUM; INSERT INTO a VALUES (2);
    .print done"""
    sqlite.folder.write({"a.sql": script})
    assert sqlite.ran() == sqlite.ran("--force") == ["a.sql"]
    assert sqlite.rows("seen") == [(1,), (1,)]


def test_postgres_routines_types_schemas_and_quoted_names(postgres):
    files = {
        "a_use.sql": 'SET search_path TO mart; SELECT twice(2) AS n, \'up\'::mood AS m INTO "Mixed Case";\nCREATE INDEX CONCURRENTLY i ON "Mixed Case" (n)',
        "b_call.sql": 'DO $$ BEGIN DROP TABLE IF EXISTS mart.made; CREATE TABLE mart.made AS SELECT n FROM mart."Mixed Case"; END $$',
        "c_view.sql": "CREATE MATERIALIZED VIEW Other.Held AS SELECT * FROM mart.made; COMMENT ON MATERIALIZED VIEW other.held IS 'a;b'",
        "y.sql": "CREATE TYPE mart.mood AS ENUM ('up')",
        "z.sql": "\\set ON_ERROR_STOP on\nCREATE SCHEMA mart; \nCREATE OR REPLACE FUNCTION mart.twice(n int) RETURNS int LANGUAGE sql\nBEGIN ATOMIC SELECT n * 2; END;",
    }
    postgres.folder.write(files)
    assert postgres.ran() == ["y.sql", "z.sql", "a_use.sql", "b_call.sql", "c_view.sql"]
    assert postgres.ran() == []
    postgres.folder.write({"z.sql": files["z.sql"].replace("* 2", "* 3")})
    assert len(postgres.ran()) == 4
    assert postgres.rows("other.held") == [(6,)]
    postgres.folder.write({"y.sql": files["y.sql"].replace("'up'", "'up', 'down'")})
    assert len(postgres.ran()) == 4
    assert sorted(postgres.run("--clean").out.splitlines()) == [
        "dropped function mart.twice()",
        "dropped materialized view other.held",
        "dropped table mart.Mixed Case",
        "dropped table mart.made",
        "dropped type mart.mood",
    ]
    assert len(postgres.ran()) == 5


@pytest.mark.parametrize(
    "sql",
    [
        "CREATE TABLE base AS SELECT 2 AS n",
        "DROP TABLE base CASCADE; CREATE TABLE base AS SELECT 2 AS n",
        "DROP SCHEMA theirs CASCADE",
        "DO $$ BEGIN EXECUTE 'DROP ' || 'VIEW theirs.v'; END $$",
        "DO $$ BEGIN EXECUTE reverse('v.srieht WEIV PORD'); END $$",
    ],
)
def test_postgres_keeps_what_others_built_on_a_table(postgres, sql):
    postgres.folder.write({"base.sql": "CREATE TABLE base AS SELECT 1 AS n"})
    postgres.ran()
    postgres.execute("CREATE SCHEMA theirs", "CREATE VIEW theirs.v AS SELECT n FROM base")
    postgres.folder.write({"base.sql": sql})
    assert ("cannot be known" if "reverse" in sql else "theirs") in postgres.refusal("--force", "base.sql")
    assert postgres.rows("theirs.v") == [(1,)]


def test_postgres_errors_are_at_their_own_line(postgres):
    postgres.folder.write({"a.sql": "-- é\nSELECT 1;\nCREATE TABLE a AS\nSELECT 'é',\n  wrong\nFROM (SELECT 1) s"})
    assert 'a.sql:5: error: column "wrong" does not exist' in postgres.run().err


MYSQL_STEPS = [
    "CREATE TABLE t (id int PRIMARY KEY, t int, up int, CONSTRAINT k FOREIGN KEY (up) REFERENCES t (id)) ENGINE=InnoDB",
    "INSERT INTO t (id, t) VALUES (1, 1), (2, 2), (3, 3), (4, 4)",
    "INSERT INTO t (id, t) VALUES (1, 9) ON DUPLICATE KEY UPDATE t.t = t.t + 10",
    "UPDATE t JOIN t AS b ON b.id = t.id + 1 SET t.t = t.t + b.t",
    "DELETE FROM t WHERE t.id = 4",
    "DELETE t FROM t JOIN (SELECT 3 AS id) x ON x.id = t.id",
    "ALTER TABLE `t` ADD INDEX (t); CREATE INDEX i ON t (id, t)",
    "CREATE TABLE copy LIKE t; INSERT INTO copy SELECT t.* FROM t; TRUNCATE copy; INSERT copy SELECT {db}.t.* FROM {db}.t",
    "CREATE TABLE named AS SELECT sum(t.t*2), max({db}.t.id*2) AS m FROM t; UPDATE named SET m = `sum(t.t*2)`",
    "SET @n = (SELECT count(*) FROM t)",
    "CREATE TABLE scratch AS SELECT t.id AS t FROM t t; CREATE TEMPORARY TABLE tmp AS SELECT * FROM scratch; DROP TABLE IF EXISTS scratch",
    "CREATE VIEW v AS SELECT t.t FROM t",
    "CREATE TABLE total AS WITH t AS (SELECT 5 AS id) SELECT @n AS n, (SELECT sum(t) FROM v) AS t, t.id, (SELECT count(*) FROM tmp) AS c FROM t",
    "DROP TABLE tmp",
]


def test_mariadb_rebuilds_what_its_client_builds(folder, mariadb_server):
    ours, theirs = (Db(folder, "mariadb", (made := mariadb_server.new_database()).url) for _ in range(2))
    script, names = ";\n".join(MYSQL_STEPS), [each.engine.url.database for each in (ours, theirs)]
    made.client("-e", script.format(db=names[1]))
    expected = {table: theirs.rows(table) for table in theirs.tables()}
    folder.write({"a.sql": script.format(db=names[0])})
    for _ in range(3):
        assert ours.ran("--force") == ["a.sql"]
        assert {table: ours.rows(table) for table in ours.tables()} == expected
    folder.write({"a.sql": script.format(db=names[0]).replace("(2, 2)", "(2, 7)") + ";\nSELECT wrong FROM t"})
    assert ours.run().code == 1
    assert {table: ours.rows(table) for table in ours.tables()} == expected


def test_mariadb_routines_see_the_new_table(mariadb):
    script = """CREATE TABLE a (n int);
DELIMITER //
CREATE TRIGGER bump BEFORE INSERT ON a FOR EACH ROW IF NEW.n > 0 THEN SET NEW.n = NEW.n + 1; END IF //
CREATE OR REPLACE PROCEDURE fill() BEGIN INSERT INTO a VALUES (1); INSERT INTO a VALUES (0); END//
DELIMITER ;
/*!40101 SET @x = 1 */; # a comment; with a semicolon
CALL fill();"""
    mariadb.folder.write({"a.sql": script})
    assert mariadb.ran() == mariadb.ran("--force") == ["a.sql"]
    assert mariadb.rows("a") == [(0,), (2,)]


@pytest.mark.parametrize(
    "sql", ["DROP DATABASE theirs", "CREATE OR REPLACE DATABASE theirs", "EXECUTE IMMEDIATE 'DROP SCHEMA theirs'"]
)
def test_mariadb_keeps_a_database_with_others_tables(mariadb, sql):
    mariadb.execute("CREATE OR REPLACE DATABASE theirs", "CREATE TABLE theirs.t AS SELECT 1 AS n")
    mariadb.folder.write({"a.sql": sql})
    assert ("drops the schema theirs" in mariadb.refusal(), mariadb.rows("theirs.t")) == (True, [(1,)])


@pytest.mark.parametrize(
    ("kind", "cut_off"),
    [
        ("postgres", "SELECT pg_terminate_backend(pid, 9000) FROM pg_locks WHERE locktype = 'advisory'"),
        (
            "mariadb",
            "SELECT concat('KILL ', min(id)) FROM information_schema.processlist WHERE db = DATABASE()",
        ),
    ],
)
def test_a_run_that_loses_its_lock_stops(request, kind, cut_off):
    db = request.getfixturevalue(kind)
    cut = f"import sqlalchemy as s; c = s.create_engine({db.engine.url.render_as_string(False)!r}).connect()\n"
    cut += f"sql = c.exec_driver_sql({cut_off!r}).scalar(); sql is True or c.exec_driver_sql(sql)"
    tasks = [{"name": "a", "commands": [{"type": "sh", "code": f"{sys.executable} cut.py"}]}]
    tasks += [{"name": name, "commands": [{"type": "sql", "code": f"CREATE TABLE {name} (n int)"}]} for name in "bcd"]
    db.folder.write({"cut.py": cut, "sqmake.yml": json.dumps({"tasks": tasks})})
    result = db.run("--format", "json")
    assert [step["status"] for step in result.json["steps"]] == ["ran", "failed", "stopped", "stopped"]
    assert (result.code, "keeps other runs out was lost" in result.err, db.tables()) == (1, True, set())


def test_a_column_is_replaced_and_survives_a_failure(db):
    add = "ALTER TABLE a ADD COLUMN score int; UPDATE a SET score = n * 2; CREATE INDEX by_score ON a (score);"
    db.folder.write({"a.sql": "CREATE TABLE a AS SELECT 1 AS n", "score.sql": add})
    db.ran()
    db.folder.write({"score.sql": add.replace("* 2", "* wrong")})
    assert (db.run().code, db.rows("a")) == (1, [(1, 2)])
    db.folder.write({"score.sql": add.replace("* 2", "* 3")})
    assert (db.ran(), db.rows("a")) == (["a.sql", "score.sql"], [(1, 3)])
    assert db.ran("--force") == ["a.sql", "score.sql"]


@pytest.mark.parametrize(
    ("files", "code", "message"),
    [
        ({"a.sql": "SELECT 1;\n.import x.csv t"}, 1, "a.sql:2: error: `.import` needs the database's own client"),
        (
            {"a.sql": "BEGIN; CREATE TABLE a (n int);\nROLLBACK"},
            1,
            "a.sql:2: error: a script is run as one transaction",
        ),
        (
            {"a.sql": "CREATE TABLE a AS SELECT * FROM b", "b.sql": "CREATE TABLE b AS SELECT * FROM a"},
            1,
            "a.sql needs b from b.sql; b.sql needs a from a.sql",
        ),
        (
            {"a.sql": "CREATE TABLE t (n int)", "b.sql": "CREATE TABLE t (m int)", "c.sql": "SELECT * FROM t"},
            1,
            "a.sql and b.sql each create main.t",
        ),
        ({"a.sql": b"\0\1\2\xff\0\0\3"}, 2, "a.sql: not a text file"),
        ({".config.sql": "DELETE FROM t", "a.sql": "SELECT 1"}, 1, ".config.sql:1: DELETE runs before every step"),
        (
            {"a.sql": "CREATE TABLE a (n int);\nPRAGMA foreign_keys=ON; DELETE FROM a"},
            1,
            "a.sql:2: error: a script is run as one",
        ),
        ({"notes.txt": ""}, 2, "no SQL files found"),
    ],
)
def test_what_cannot_run_says_why(sqlite, files, code, message):
    sqlite.folder.write(files)
    result = sqlite.run()
    assert (result.code, message in result.err, sqlite.tables()) == (code, True, set()), result.err


def test_migrations_and_scripts_that_undo_or_run_others_are_left_out(sqlite):
    sqlite.folder.write(
        {
            "1_a.up.sql": "CREATE TABLE a (n int)",
            "1_a.down.sql": "DROP TABLE a",
            "teardown.sql": "DROP TABLE a",
            "all.sql": ".read 1_a.up.sql",
            "2_b_up.sql": "CREATE TABLE b (n int)",
            "2_b_down.sql": "DROP TABLE b",
        }
    )
    result = sqlite.run()
    assert (result.code, result.err.count("is left out"), sqlite.tables()) == (0, 6, set())


def test_reports_of_one_name_keep_their_folders(sqlite):
    sqlite.folder.write(
        {"a/q.sql": "SELECT 1", "b/q.sql": "SELECT 2", "b/r.sql": "WITH c AS (SELECT 3) SELECT * FROM c"}
    )
    sqlite.ran()
    reports = sqlite.folder.root / "reports"
    assert {str(file.relative_to(reports)): file.read_text() for file in reports.rglob("*.txt")} == {
        "a/q.txt": "1\n",
        "b/q.txt": "2\n",
        "r.txt": "3\n",
    }


COPIED_URLS = {
    "a socket as host": ("postgres", "postgres://{login}@{socket}/{name}?sslmode=disable"),
    "Prisma": ("postgres", "postgresql://{login}@{socket}/{name}?schema=Sales&pgbouncer=true&connection_limit=1"),
    "JDBC": ("postgres", "jdbc:postgresql://{login}@{socket}/{name}?currentSchema=Sales&ssl=false"),
    "a MySQL socket as host": ("mariadb", "mysql://{login}@{socket}/{name}?ssl-mode=DISABLED"),
    "a socket in brackets": ("mariadb", "mysql://{login}@({path})/{name}?ssl-mode=PREFERRED"),
    "a socket as an option": ("mariadb", "mysql://{login}@localhost/{name}?socket={path}&connection_limit=1"),
}


@pytest.mark.parametrize("case", COPIED_URLS)
def test_urls_as_people_copy_them(request, case):
    kind, form = COPIED_URLS[case]
    db = request.getfixturevalue(kind)
    [path] = db.engine.url.query.values()
    url = form.format(
        login=f"tester:{quote(PASSWORD, safe='')}", socket=quote(path, safe=""), path=path, name=db.engine.url.database
    )
    db.folder.write({"a.sql": "CREATE TABLE a AS SELECT 1 AS n"})
    told = [db.folder.sqlguard("run", "--db", url).err for _ in range(2)]
    assert told == ["1 script: 1 ran\n", "1 script: 1 up to date\n"]
    assert db.rows('"Sales".a' if "Sales" in url else "a") == [(1,)]


@pytest.mark.parametrize("mode", ["REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY", "SOMETIMES"])
def test_a_mysql_url_that_asks_for_tls_does_not_go_without(mariadb, mode):
    result = mariadb.folder.write({"a.sql": "SELECT 1"}).sqlguard("run", "--db", f"{mariadb.url}&ssl-mode={mode}")
    assert (result.code, "ssl" in result.err.lower()) == (2, True)


@pytest.mark.parametrize("kind", ["postgres", "mariadb"])
def test_no_output_holds_the_password(request, kind, folder):
    db = request.getfixturevalue(kind)
    tasks = [
        {"name": "tell", "commands": [{"type": "sh", "code": 'echo "$SQMAKE_DB $SQMAKE_PASSWORD"; exit 1'}]},
        {"name": "user", "commands": [{"type": "sql", "code": "SET wrong wrong PASSWORD 'other-secret'"}]},
    ]
    folder.write({"sqmake.yml": json.dumps({"db": db.url, "tasks": tasks})})
    bad_logins = [
        db.url.replace("tester", "nobody"),
        db.url.replace("%40", "@"),
        db.url.replace("://", ":/"),
        db.url + "&no=such",
    ]
    results = [
        folder.sqlguard("run", "-v", "--format", "json"),
        *(folder.sqlguard("run", "--db", url) for url in bad_logins),
    ]
    results += [
        folder.sqlguard("run", "--bd", db.url),
        folder.sqlguard("run", db.url),
        folder.sqlguard("check", db.url),
    ]
    assert [result.code for result in results] == [1, 2, 2, 2, 2, 2, 2, 2]
    for result in results:
        for secret in (PASSWORD, quote(PASSWORD, safe=""), "s3cr", "other-secret"):
            assert secret not in result.out + result.err
    assert "tester:***@" in results[0].err


SECRETS = {
    "sqlite": [
        'PRAGMA key = "hunter2"',
        "CREATE TABLE t AS SELECT 'hunter2' /* hunter2 */",
        "SELECT 1 password 'hunter2'",
    ],
    "postgres": [
        "CREATE ROLE r PASSWORD $$hunter2$$",
        "DO $$ BEGIN EXECUTE 'CREATE ROLE r PASSWORD ''hunter2'''; END $$",
        "DO $a$ BEGIN EXECUTE 'SELECT ''hunter2''::int AS password'; END $a$",
        "CREATE TABLE t AS SELECT $b$hunter2$b$::int AS password",
        "CREATE TABLE t AS SELECT E'\\' hunter2' AS a, $$hunter2$$ AS b -- hunter2\n, 1 AS c",
    ],
    "mariadb": [
        "EXECUTE IMMEDIATE 'CREATE USER r IDENTIFIED BY ''hunter2'''",
        "CREATE TABLE t AS SELECT '\\' hunter2' AS a, \"hunter2\" AS b # hunter2\n, 1 AS c",
        "SET wrong wrong wrong, password('hunter2')",
    ],
}


def test_no_output_holds_a_secret_of_the_sql(db):
    for sql in SECRETS[db.kind]:
        db.folder.write({"a.sql": sql})
        result = db.run("-v", "--format", "json")
        assert ("a.sql:1" in result.err, "hunter2" in result.out + result.err) == (True, False), result.err
    db.folder.write(
        {"sqmake.yml": json.dumps({"tasks": [{"name": "a", "commands": [{"type": "sh", "code": ": hunter2"}]}]})}
    )
    assert db.run("-v").err == "sqmake.yml:1:\n    run a shell command\n1 task: 1 ran\n"


def test_no_other_command_loads_the_runner_or_runs_anything(folder):
    tasks = [
        {
            "name": "a",
            "commands": [{"type": "sh", "code": "touch ran"}, {"type": "sql", "code": "CREATE TABLE a (n int)"}],
        }
    ]
    folder.write({"sqmake.yml": json.dumps({"db": "sqlite:///made.db", "tasks": tasks})})
    program = """if True:
        import sys
        from sqlguard.cli import main
        assert not any(main(words.split()) for words in ("check", "order", "impact a", "tags", "graph --kind script"))
        print("loaded:", [name for name in sys.modules if name.startswith(("sqlguard.runner", "sqlalchemy"))])"""
    assert run([sys.executable, "-c", program], folder.root, check=True).out.endswith("loaded: []\n")
    assert {file.name for file in folder.root.iterdir()} == {"sqmake.yml", "tags", ".sqlguard_cache"}
