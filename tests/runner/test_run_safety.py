"""Ways in which a run could lose what others put in its tables and files, on each database that has them."""

import json
import signal

import pytest
from servers import Db


def data_task(db, csv, config="", columns="name varchar(20), amount decimal(10, 2)"):
    load = {"type": "data", "file": "a.csv", "table": "t", "init_code": f"CREATE TABLE t ({columns})"}
    tasks = json.dumps({"tasks": [{"name": "load", "commands": [load]}]})
    db.folder.write({"sqmake.yml": tasks, "a.csv": csv, "sqlguard.toml": config})


IN_DOUBT = {
    "clear and load": ("DELETE FROM t", "INSERT INTO t VALUES (3, 3)"),
    "two updates": ("UPDATE t SET age = age * 2", "UPDATE t SET age = age + 1"),
    "load and update": ("INSERT INTO t VALUES (3, 3)", "UPDATE t SET age = 1"),
}
NOT_IN_DOUBT = {
    "two inserts": ("INSERT INTO t VALUES (3, 3)", "INSERT INTO t VALUES (4, 4)"),
    "fill and read": ("INSERT INTO t VALUES (3, 3)", "SELECT id FROM t"),
    "two columns": ("UPDATE t SET age = 1", "UPDATE t SET id = 2"),
    "amend and read": ("UPDATE t SET id = 1", "CREATE TABLE u AS SELECT id FROM t"),
    "by way of another table": ("CREATE TABLE u AS SELECT id FROM t", "DELETE FROM t WHERE id IN (SELECT id FROM u)"),
}


@pytest.mark.parametrize("case", [*IN_DOUBT, *NOT_IN_DOUBT])
def test_an_order_that_matters_must_be_given(sqlite, case):
    one, two = (IN_DOUBT | NOT_IN_DOUBT)[case]
    sqlite.folder.write({"a.sql": one, "b.sql": two, "t.sql": "CREATE TABLE t AS SELECT 1 AS id, 2 AS age"})
    if case in IN_DOUBT:
        assert "their order changes the result" in sqlite.refusal()
    else:
        assert len(sqlite.ran()) == 3


def test_a_run_of_a_subfolder_takes_no_other_script_for_removed(sqlite):
    scripts = {
        "a/t.sql": "CREATE TABLE t (n int)",
        "b/fill.sql": "INSERT INTO t VALUES (1)",
        "b/u.sql": "CREATE TABLE u (n int)",
    }
    sqlite.folder.write(scripts)
    assert (len(sqlite.ran()), sqlite.ran("a"), sqlite.rows("t")) == (3, [], [(1,)])
    assert "holds the work of b/fill.sql" in sqlite.refusal("a", "--clean")


COUNTRY = "CREATE TABLE country (id int PRIMARY KEY); INSERT INTO country VALUES (1), (2)"
USERS = (
    "CREATE TABLE users (id int, country_id int, FOREIGN KEY (country_id) REFERENCES country (id) ON DELETE CASCADE)"
)


def test_a_parent_is_not_rebuilt_at_the_cost_of_a_childs_rows(db):
    db.folder.write({"country.sql": COUNTRY, "users.sql": USERS})
    db.ran()
    db.execute("INSERT INTO users VALUES (7, 1)")
    db.folder.write({"country.sql": f"{COUNTRY}, (3)"})
    for targets in ((), ("country",), ("--clean",)):
        assert "users has rows that no run wrote" in db.refusal(*targets)


def test_anothers_foreign_key_stops_a_rebuild(db):
    db.folder.write(
        {"country.sql": COUNTRY} | ({".config.sql": "PRAGMA foreign_keys = ON"} if db.kind == "sqlite" else {})
    )
    db.ran()
    db.execute(USERS, "INSERT INTO users VALUES (7, 1)")
    assert "users, which no run created, depends on" in db.refusal("--force")
    assert "users, which no run created, depends on" in db.refusal("--force", "--replace", "country")
    assert db.rows("users") == [(7, 1)]


def test_a_foreign_key_that_no_longer_fits_undoes_the_rebuild(db):
    config = {".config.sql": "PRAGMA foreign_keys = ON"} if db.kind == "sqlite" else {}
    db.folder.write(config | {"country.sql": COUNTRY, "users.sql": f"{USERS}; INSERT INTO users VALUES (7, 2)"})
    db.ran()
    db.folder.write({"country.sql": COUNTRY.replace("(2)", "(3)")})
    assert (db.run("country").code, db.rows("country"), db.rows("users")) == (1, [(1,), (2,)], [(7, 2)])
    db.execute(*config.values(), "DELETE FROM country")
    assert (db.rows("users"), db.tables()) == ([], {"country", "users"})


BY_HAND = {
    "update": "UPDATE t SET n = 9 WHERE id = 1",
    "swap": "UPDATE t SET n = 3 - n",
    "insert": "INSERT INTO t VALUES (9, 9)",
    "delete": "DELETE FROM t WHERE id = 1",
    "column": "ALTER TABLE t ADD COLUMN m int",
    "index": "CREATE INDEX mine ON t (n)",
    "view": "CREATE VIEW mine AS SELECT count(*) AS n FROM t",
    "trigger on sqlite": "CREATE TRIGGER mine AFTER INSERT ON t BEGIN SELECT 1; END",
    "trigger on mariadb": "CREATE TRIGGER mine BEFORE INSERT ON t FOR EACH ROW SET NEW.n = 1",
    "trigger on postgres": "CREATE TRIGGER mine BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()",
    "grant on mariadb": "GRANT SELECT ON t TO tester@localhost",
    "grant on postgres": "GRANT SELECT ON t TO PUBLIC",
    "column grant on postgres": "GRANT SELECT (n) ON t TO PUBLIC",
    "policy on postgres": "CREATE POLICY mine ON t USING (id = 1)",
    "row security on postgres": "ALTER TABLE t ENABLE ROW LEVEL SECURITY",
    "function on postgres": "CREATE FUNCTION mine() RETURNS SETOF t LANGUAGE sql AS 'TABLE t'",
}


@pytest.mark.parametrize(
    ("kind", "case"),
    [
        (kind, case)
        for kind in ("sqlite", "postgres", "mariadb")
        for case in BY_HAND
        if case.partition(" on ")[2] in ("", kind)
    ],
)
def test_what_others_did_to_a_table_stops_its_rebuild(request, kind, case):
    db = request.getfixturevalue(kind)
    db.folder.write({"01_t.sql": "CREATE TABLE t (id int, n int); INSERT INTO t VALUES (1, 1), (2, 2)"})
    db.ran()
    db.execute(BY_HAND[case])
    # A step that only adds to the table must not make that the runs' own.
    db.folder.write({"02_more.sql": "CREATE INDEX more ON t (id)"})
    assert (db.ran(), db.ran()) == (["02_more.sql"], [])
    assert "`--replace" in db.refusal("--force")
    assert len(db.ran("--force", "--replace", "t")) == 2
    db.execute("DROP VIEW IF EXISTS mine")
    assert len(db.ran("--force")) == 2
    assert db.rows("t") == [(1, 1), (2, 2)]


@pytest.mark.parametrize("sql", ["INSERT INTO t VALUES (1)", "DELETE FROM t; INSERT INTO t VALUES (1)"])
def test_a_new_script_does_not_write_to_a_table_with_others_rows(db, sql):
    db.folder.write({"01_t.sql": "CREATE TABLE t (n int)"})
    db.ran()
    db.execute("INSERT INTO t VALUES (7)")
    db.folder.write({"02_load.sql": sql})
    assert "t has rows that no run wrote" in db.refusal()
    assert (len(db.ran("--replace", "t")), db.rows("t")) == (2, [(1,)])


def test_postgres_security_in_scripts_is_rebuilt_with_its_table(postgres):
    policy = "CREATE POLICY few ON t USING (id = 1); GRANT SELECT ON ALL TABLES IN SCHEMA public TO PUBLIC"
    postgres.folder.write(
        {"t.sql": "CREATE TABLE t AS SELECT 1 AS id; ALTER TABLE t ENABLE ROW LEVEL SECURITY", "a.sql": policy}
    )
    assert postgres.ran() == postgres.ran("t.sql", "--force") == ["t.sql", "a.sql"]
    postgres.folder.write({"t.sql": "CREATE TABLE t AS SELECT 1 AS other"})
    assert (postgres.run().code, postgres.execute("SELECT policyname FROM pg_policies")) == (1, [("few",)])


def test_postgres_rebuilds_a_table_with_its_partitions_and_functions(postgres):
    scripts = {
        "t.sql": "CREATE TABLE t (id serial, k int) PARTITION BY LIST (k); CREATE TABLE t1 PARTITION OF t DEFAULT",
        "load.sql": "INSERT INTO t (k) VALUES (1)",
        "f.sql": "CREATE OR REPLACE FUNCTION f() RETURNS SETOF t LANGUAGE sql AS 'TABLE t'",
    }
    postgres.folder.write(scripts)
    postgres.ran()
    postgres.execute("VACUUM FULL t")
    assert (postgres.ran("--force", "load.sql"), postgres.rows("f()")) == ([*scripts], [(1, 1)])
    postgres.execute("INSERT INTO t (k) VALUES (7)")
    assert "t1 has rows that no run wrote" in postgres.refusal("--force")


def test_postgres_replaces_a_view_in_place_for_those_who_use_it(postgres):
    postgres.folder.write({"v.sql": "CREATE OR REPLACE VIEW v AS SELECT 1 AS n"})
    postgres.ran()
    postgres.execute("CREATE VIEW theirs AS SELECT n FROM v")
    for n in (2, 3):
        postgres.folder.write({"v.sql": f"CREATE OR REPLACE VIEW v AS SELECT {n} AS n"})
        assert (postgres.ran(), postgres.rows("theirs")) == (["v.sql"], [(n,)])


def test_mariadb_truncates_alters_and_locks_as_its_client_does(mariadb):
    scripts = {
        "01_reset.sql": "CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY); INSERT INTO t VALUES (NULL); TRUNCATE t; INSERT INTO t VALUES (NULL)",
        "02_make.sql": "CREATE TABLE u (id int AUTO_INCREMENT PRIMARY KEY); LOCK TABLES u WRITE; INSERT INTO u VALUES (NULL), (NULL); UNLOCK TABLES",
        "03_trim.sql": "LOCK TABLES u WRITE; DELETE FROM u WHERE id = 2",
        "04_widen.sql": "ALTER TABLE u ADD COLUMN n int; INSERT INTO u VALUES (NULL, 1)",
    }
    mariadb.folder.write(scripts)
    assert (len(mariadb.ran()), len(mariadb.ran("--force"))) == (4, 4)
    assert (mariadb.rows("t"), mariadb.rows("u")) == ([(1,)], [(1, None), (3, 1)])


def test_mariadb_puts_back_a_table_with_its_triggers_after_a_failure(mariadb):
    script = "CREATE TABLE t (n int, CONSTRAINT c CHECK (n < 9)); CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.n = NEW.n + 1"
    mariadb.folder.write({"a.sql": script})
    mariadb.ran()
    mariadb.folder.write({"a.sql": f"{script}; CREATE TABLE u (n int); SELECT wrong()"})
    assert (mariadb.run().code, mariadb.tables()) == (1, {"t"})
    assert mariadb.execute("INSERT INTO t VALUES (1)", "SELECT n FROM t") == [(2,)]


def test_mariadb_keeps_what_others_wrote_to_a_table_that_a_kill_left_half_built(mariadb):
    mariadb.folder.write({"a.sql": "CREATE TABLE t AS SELECT 1 AS n"})
    mariadb.ran()
    mariadb.folder.write({"a.sql": "CREATE TABLE t (n int); \nSET @n = SLEEP(1)"})
    process = mariadb.start("-v")
    assert "a.sql:2:\n" in process.stderr
    process.send_signal(signal.SIGKILL)
    process.communicate()
    mariadb.execute("INSERT INTO t VALUES (7)")
    mariadb.folder.write({"a.sql": "CREATE TABLE t AS SELECT 2 AS n"})
    assert "its rows are kept in" in mariadb.run().err
    assert (mariadb.rows("t"), mariadb.rows("sqlguard_kept_1_t")) == ([(2,)], [(7,)])


def test_a_script_in_a_code_page_needs_its_encoding(db):
    db.folder.write({"a.sql": "-- Город\nCREATE TABLE a AS SELECT 1 AS n".encode("cp1251")})
    assert db.ran() == ["a.sql"]
    db.folder.write({"b.sql": "CREATE TABLE b AS SELECT 'Щиф' AS town".encode("cp1251")})
    assert "b.sql is not Unicode; set `encoding`" in db.refusal()
    db.folder.write({"sqlguard.toml": 'encoding = "cp1251"'})
    assert (db.ran(), db.rows("b")) == (["b.sql"], [("Щиф",)])


def test_a_data_file_in_a_code_page_needs_its_encoding(db):
    csv = "name;amount\nЩиф;2\n".encode("cp1251")
    data_task(db, csv)
    assert "a.csv is not Unicode; set `encoding`" in db.refusal()
    data_task(db, csv, '[[overrides]]\npaths = ["*.csv"]\nencoding = "cp1251"')
    assert (db.ran(), db.rows("t")) == (["load"], [("Щиф", 2)])


@pytest.mark.parametrize(("kind", "value"), [("decimal(10, 2)", "1.234,25"), ("real", "1 234"), ("int", "1.234")])
def test_a_number_that_is_not_plain_is_not_loaded(db, kind, value):
    data_task(db, f"name;amount\na;1\nb;{value}\n", columns=f"name text, amount {kind}")
    result = db.run()
    assert (result.code, f"a.csv:3: '{value}' does not fit amount" in result.err, db.tables()) == (1, True, set())


def test_an_edited_data_file_is_loaded_again(db):
    data_task(db, "name,amount\na,1\n")
    db.ran()
    data_task(db, "name,amount\r\na,1\r\n")
    assert db.ran() == []
    data_task(db, "name,amount\na,2\n")
    assert (db.ran(), db.rows("t")) == (["load"], [("a", 2)])


def test_a_task_that_fails_after_its_shell_command_starts_from_nothing(db):
    commands = [
        ("sql", "CREATE TABLE t AS SELECT 1 AS n"),
        ("sh", "test -e go && date > out"),
        ("sql", "INSERT INTO t VALUES (2)"),
    ]
    task = {
        "name": "a",
        "commands": [{"type": kind, "code": code} for kind, code in commands],
        "outputs": [{"file": "out"}],
    }
    db.folder.write({"sqmake.yml": json.dumps({"tasks": [task]})})
    assert db.run().code == 1
    db.folder.write({"go": ""})
    assert (db.ran(), db.ran(), db.rows("t")) == (["a"], [], [(1,), (2,)])
    db.folder.write({"out": "mine"})
    assert "no run wrote out" in db.refusal("--force")


def test_a_report_that_a_person_wrote_is_kept(db):
    report = db.folder.write({"q.sql": "SELECT 1", "reports/q.txt": "mine"}).root / "reports/q.txt"
    assert "`--replace reports/q.txt`" in db.refusal()
    assert db.ran("--replace", "reports/*") == ["q.sql"]
    report.write_text("1, as checked by the desk")
    assert (db.ran(), db.run("--clean").code) == ([], 0)
    db.folder.write({"q.sql": "SELECT 2"})
    assert ("no run wrote reports/q.txt" in db.refusal(), "desk" in report.read_text()) == (True, True)


def test_a_report_from_another_database_is_replaced(sqlite):
    sqlite.folder.write({"q.sql": "SELECT random()"})
    other = Db(sqlite.folder, "sqlite", "sqlite:///other.db")
    assert sqlite.ran() == other.ran() == sqlite.ran() == ["q.sql"]
