"""Ways in which a run could lose data or repeat a change, on each database that has them."""

import json
import signal

import pytest
from servers import Db

ORDERS = ("CREATE TABLE orders (id int, age int)", "INSERT INTO orders VALUES (1, 9), (2, 0)")
PURGE = "DELETE FROM orders WHERE age > 5"
ARCHIVES = {
    "into a kept table": "CREATE TABLE IF NOT EXISTS archive (id int); INSERT INTO archive SELECT id FROM orders WHERE age > 5",
    "as a build": "CREATE TABLE archive AS SELECT id FROM orders WHERE age > 5",
}


def data_task(db, csv, config="", columns="name varchar(20), amount decimal(10, 2)"):
    load = {"type": "data", "file": "a.csv", "table": "t", "init_code": f"CREATE TABLE t ({columns})"}
    tasks = json.dumps({"tasks": [{"name": "load", "commands": [load]}]})
    db.folder.write({"sqmake.yml": tasks, "a.csv": csv, "sqlguard.toml": config})


@pytest.mark.parametrize("archive", ARCHIVES)
def test_numbers_put_an_archive_before_its_purge(db, archive):
    db.execute(*ORDERS)
    db.folder.write({"01_archive.sql": ARCHIVES[archive], "02_purge.sql": PURGE})
    assert db.ran("02_purge.sql") == db.folder.sqlguard("order").out.split() == ["01_archive.sql", "02_purge.sql"]
    assert (db.ran(), db.rows("archive"), db.rows("orders")) == ([], [(1,)], [(2, 0)])


def test_numbers_put_a_clear_before_its_load(db):
    db.execute(*ORDERS)
    db.folder.write({"01_clear.sql": "DELETE FROM orders", "02_load.sql": "INSERT INTO orders VALUES (3, 3)"})
    assert (db.ran(), db.rows("orders")) == (["01_clear.sql", "02_load.sql"], [(3, 3)])


IN_DOUBT = {
    "archive and purge": (ARCHIVES["as a build"], PURGE),
    "export and purge": ("SELECT id FROM orders", PURGE),
    "clear and load": ("DELETE FROM orders", "INSERT INTO orders VALUES (3, 3)"),
    "two updates": ("UPDATE orders SET age = age * 2", "UPDATE orders SET age = age + 1"),
    "copy and drop a column": ("CREATE TABLE ages AS SELECT * FROM orders", "ALTER TABLE orders DROP COLUMN age"),
    "through a view": ("CREATE VIEW v AS SELECT id FROM orders", PURGE, "CREATE TABLE archive AS SELECT id FROM v"),
}
NOT_IN_DOUBT = {
    "two inserts": ("INSERT INTO orders VALUES (3, 3)", "INSERT INTO orders VALUES (4, 4)"),
    "fill and read": ("INSERT INTO orders VALUES (3, 3)", "SELECT id FROM orders"),
    "two columns": ("UPDATE orders SET age = 1", "UPDATE orders SET id = 2"),
    "build, amend and read": (
        "CREATE TABLE t AS SELECT id FROM orders",
        "UPDATE t SET id = 1",
        "CREATE TABLE u AS SELECT id FROM t",
    ),
    "by way of another table": (
        "CREATE TABLE t AS SELECT id FROM orders",
        "DELETE FROM orders WHERE id IN (SELECT id FROM t)",
    ),
}


@pytest.mark.parametrize("case", [*IN_DOUBT, *NOT_IN_DOUBT])
def test_an_order_that_matters_must_be_given(sqlite, case):
    sqlite.execute(*ORDERS)
    scripts = (IN_DOUBT | NOT_IN_DOUBT)[case]
    sqlite.folder.write({f"{name}.sql": sql for name, sql in zip("abc", scripts, strict=False)})
    if case in IN_DOUBT:
        assert "their order changes the result" in sqlite.refusal()
    else:
        assert len(sqlite.ran()) == len(scripts)


def test_an_archive_is_brought_up_to_date_before_its_purge_first_runs(db):
    db.execute(*ORDERS)
    db.folder.write({"01_archive.sql": ARCHIVES["as a build"]})
    db.ran()
    db.execute("INSERT INTO orders VALUES (3, 9)")
    db.folder.write({"02_purge.sql": PURGE})
    assert (db.ran(), db.rows("archive")) == (["01_archive.sql", "02_purge.sql"], [(1,), (3,)])
    assert "may be the only copy" in db.refusal("--force", "02_purge.sql")


def test_postgres_finds_its_state_after_a_script_creates_the_users_schema(postgres):
    postgres.execute(*ORDERS)
    postgres.folder.write({"a.sql": "CREATE SCHEMA tester; UPDATE orders SET age = age + 1"})
    assert (postgres.ran(), postgres.ran()) == (["a.sql"], [])


def test_a_failed_archive_holds_up_its_purge(db):
    db.execute(*ORDERS)
    db.folder.write({"01_archive.sql": "CREATE TABLE archive AS SELECT wrong(id) FROM orders", "02_purge.sql": PURGE})
    assert (db.run().code, len(db.rows("orders"))) == (1, 2)


@pytest.mark.parametrize(
    "first", [ARCHIVES["as a build"], "SELECT id FROM orders WHERE age > 5"], ids=["table", "report"]
)
def test_a_copy_of_rows_that_were_then_purged_is_not_made_again(db, first):
    db.execute(*ORDERS)
    db.folder.write({"01_archive.sql": first, "02_purge.sql": PURGE})
    db.ran()
    assert "may be the only copy" in db.refusal("--force")
    (db.folder.root / "02_purge.sql").unlink()
    assert db.ran() == []
    db.folder.write({"01_archive.sql": f"{first} AND id > 0"})
    assert "02_purge.sql changed" in db.refusal()


def test_an_archive_is_not_made_again_by_way_of_a_staging_table(sqlite):
    sqlite.execute(*ORDERS)
    scripts = {
        "01_stage.sql": "CREATE TABLE stage AS SELECT id FROM orders WHERE age > 5",
        "02_archive.sql": "CREATE TABLE archive AS SELECT id FROM stage",
        "03_tidy.sql": "DROP TABLE stage",
        "04_purge.sql": PURGE,
    }
    sqlite.folder.write(scripts)
    assert (sqlite.ran(), sqlite.ran()) == ([*scripts], [])
    assert "may be the only copy" in sqlite.refusal("--force", "02_archive.sql")


def test_a_migration_that_deletes_rows_reaches_the_builds_after_it(sqlite):
    made = {"migrations/V1__a.sql": "; ".join(ORDERS), "ids.sql": "CREATE TABLE ids AS SELECT id FROM orders"}
    sqlite.folder.write(made)
    sqlite.ran()
    sqlite.folder.write({"migrations/V2__b.sql": PURGE})
    assert (sqlite.ran(), sqlite.rows("ids")) == (["migrations/V2__b.sql", "ids.sql"], [(2,)])


def test_postgres_drops_a_schema_only_with_what_runs_left_in_it(postgres):
    scripts = {
        "0.sql": "DROP SCHEMA IF EXISTS mart CASCADE; CREATE SCHEMA mart",
        "1.sql": "CREATE TABLE mart.t AS SELECT 1 AS n",
    }
    postgres.folder.write(scripts)
    assert (postgres.ran(), postgres.ran("--force")) == ([*scripts], ["1.sql"])
    assert postgres.ran("--force", "0.sql") + postgres.ran() == [*scripts]
    postgres.execute("INSERT INTO mart.t VALUES (7)")
    assert "mart.t has rows that no run wrote" in postgres.refusal("--force", "0.sql")


def test_postgres_builds_again_after_a_late_statement_fails(postgres):
    script = "CREATE TABLE t AS VALUES (1), (1); CREATE UNIQUE INDEX CONCURRENTLY i ON t (column1)"
    postgres.folder.write({"t.sql": script})
    assert postgres.run().code == 1
    postgres.folder.write({"t.sql": script.replace("(1);", "(2);")})
    assert (postgres.ran(), postgres.ran()) == (["t.sql"], [])


@pytest.mark.parametrize("root", [{}, {"sqlguard.toml": ""}], ids=["apart", "one project"])
def test_a_purge_in_another_folder_does_not_empty_its_archive(sqlite, root):
    sqlite.execute(*ORDERS)
    sqlite.folder.write(root | {"keep/archive.sql": ARCHIVES["as a build"], "tidy/purge.sql": PURGE})
    assert (len(sqlite.ran("keep")), len(sqlite.ran("tidy"))) == (1, 1)
    assert "may be the only copy" in sqlite.refusal("keep")
    assert (len(sqlite.ran("keep", "--replace", "archive")), len(sqlite.ran("keep", "--force"))) == (1, 1)


def test_a_run_of_a_subfolder_takes_no_other_script_for_removed(sqlite):
    sqlite.execute(*ORDERS)
    scripts = {
        "a/t.sql": "CREATE TABLE t (n int)",
        "b/fill.sql": "INSERT INTO t VALUES (1)",
        "b/u.sql": "CREATE TABLE u (n int)",
    }
    sqlite.folder.write(scripts | {"a/age.sql": "UPDATE orders SET age = age + 1"})
    assert (len(sqlite.ran()), sqlite.ran("a"), sqlite.rows("t")) == (4, [], [(1,)])
    assert "holds the work of b/fill.sql" in sqlite.refusal("a", "--clean")
    sqlite.folder.write({"a/age.sql": "UPDATE orders SET age = age + 2"})
    assert "was edited after it ran" in sqlite.refusal("a")


def test_a_column_added_to_anothers_table_is_added_once(db):
    db.execute(*ORDERS)
    db.folder.write({"note.sql": "ALTER TABLE orders ADD COLUMN note int"})
    db.ran()
    db.execute("UPDATE orders SET note = 7")
    db.folder.write({"note.sql": "-- For the desk.\nalter table orders\n  add column note int;\n"})
    assert (db.ran(), db.ran("--force"), db.run("--clean").code) == ([], [], 0)
    db.folder.write({"note.sql": "ALTER TABLE orders ADD COLUMN note bigint"})
    assert "was edited after it ran" in db.refusal()
    assert db.rows("orders") == [(1, 9, 7), (2, 0, 7)]


@pytest.mark.parametrize("names", [("V1__a.sql", "V2__b.sql"), ("001_a.sql", "002_b.sql")], ids=["flyway", "numbers"])
def test_a_migration_runs_once_though_its_table_is_dropped_or_its_folder_moves(db, names):
    one, two = (f"migrations/{name}" for name in names)
    db.folder.write({one: "CREATE TABLE a (n int); CREATE TABLE b (n int); INSERT INTO a VALUES (1)"})
    db.ran()
    db.execute("INSERT INTO b VALUES (7)")
    db.folder.write({two: "DROP TABLE a"})
    assert (db.ran(), db.ran()) == ([two], [])
    (db.folder.root / "migrations").rename(db.folder.root / "sql")
    assert (db.ran(), db.ran("--force"), db.ran("sql"), db.rows("b")) == ([], [], [], [(7,)])


def test_a_change_that_is_moved_and_edited_or_copied_is_refused(sqlite):
    sqlite.execute(*ORDERS)
    sqlite.folder.write({"age.sql": "UPDATE orders SET age = age + 1"})
    sqlite.ran()
    sqlite.folder.write({"age copy.sql": "UPDATE orders SET age = age + 1"})
    assert "has the same statements as age.sql" in sqlite.refusal()
    (sqlite.folder.root / "age.sql").unlink()
    sqlite.folder.write({"age copy.sql": "UPDATE orders SET age = age + 2"})
    assert "was edited after it ran as age.sql" in sqlite.refusal()
    assert (sqlite.ran("--force", "age copy.sql"), sqlite.ran()) == (["age copy.sql"], [])
    assert sqlite.rows("orders") == [(1, 12), (2, 3)]


MIGRATIONS = (
    "CREATE TABLE a (n int PRIMARY KEY); INSERT INTO a VALUES (1); CREATE VIEW v AS SELECT n FROM a",
    "UPDATE a SET n = n + 1",
    "UPDATE a SET n = n + 1",
    "DROP VIEW v; CREATE TABLE fresh (n int, m int); INSERT INTO fresh SELECT n, 0 FROM a; DROP TABLE a; ALTER TABLE fresh RENAME TO a",
    "ALTER TABLE a RENAME TO old",
    "CREATE TABLE a AS SELECT n FROM old; DROP TABLE old",
)


def test_migrations_may_repeat_rename_and_drop_but_lose_no_live_rows(db):
    scripts = [(f"V{at}__step.sql", sql) for at, sql in enumerate(MIGRATIONS, 1)]
    db.folder.write(dict(scripts[:4]))
    assert (len(db.ran()), db.rows("a")) == (4, [(3, 0)])
    db.execute("INSERT INTO a VALUES (7, 7)")
    db.folder.write(dict(scripts))
    assert "`--replace" in db.refusal()
    assert (len(db.ran("--replace", "old")), db.rows("a"), db.tables()) == (2, [(3,), (7,)], {"a"})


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
    assert db.run("--force", "--replace", "country").code == (db.kind == "sqlite")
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
    db.folder.write({"02_more.sql": "INSERT INTO t (id, n) VALUES (3, 3)"})
    assert (db.ran(), db.ran()) == (["02_more.sql"], [])
    assert "`--replace" in db.refusal("--force")
    assert len(db.ran("--force", "--replace", "t")) == 2
    db.execute("DROP VIEW IF EXISTS mine")
    assert len(db.ran("--force")) == 2
    assert db.rows("t") == [(1, 1), (2, 2), (3, 3)]


def test_a_new_build_does_not_empty_a_table_with_others_rows(db):
    db.folder.write({"01_t.sql": "CREATE TABLE t (n int)"})
    db.ran()
    db.execute("INSERT INTO t VALUES (7)")
    db.folder.write({"02_reload.sql": "DELETE FROM t; INSERT INTO t VALUES (1)"})
    assert "this build could lose them" in db.refusal()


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


def test_a_change_that_moves_rows_is_not_forced_over_them(postgres):
    postgres.execute(*ORDERS)
    postgres.folder.write({"a.sql": f"CREATE TABLE archive AS WITH gone AS ({PURGE} RETURNING id) SELECT id FROM gone"})
    postgres.ran()
    assert "may be the only copy" in postgres.refusal("--force", "a.sql")


def test_postgres_replaces_a_view_in_place_for_those_who_use_it(postgres):
    postgres.folder.write({"v.sql": "CREATE OR REPLACE VIEW v AS SELECT 1 AS n"})
    postgres.ran()
    postgres.execute("CREATE VIEW theirs AS SELECT n FROM v")
    for n in (2, 3):
        postgres.folder.write({"v.sql": f"CREATE OR REPLACE VIEW v AS SELECT {n} AS n"})
        assert (postgres.ran(), postgres.rows("theirs")) == (["v.sql"], [(n,)])


def test_a_change_does_not_follow_its_upstream(db):
    db.execute("CREATE TABLE price (p int)", "INSERT INTO price VALUES (5)", "CREATE TABLE log (n int)")
    scripts = {
        "cents.sql": "ALTER TABLE price ADD COLUMN unit text; UPDATE price SET p = p * 100",
        "t.sql": "CREATE TABLE t AS SELECT 1 AS n",
        "log.sql": "INSERT INTO log SELECT n FROM t",
    }
    db.folder.write(scripts)
    db.ran()
    db.folder.write(
        {"t.sql": "CREATE TABLE t AS SELECT 2 AS n", "cents.sql": f"/* In cents. */ {scripts['cents.sql']}"}
    )
    assert "t.sql runs, but log.sql does not follow" in db.run("--dry-run").err
    assert db.ran() == db.ran("--force") == ["t.sql"]
    assert (db.rows("price"), db.rows("log")) == ([(500, None)], [(1,)])
    assert (db.ran("--force", "log.sql"), db.rows("log")) == (["log.sql"], [(1,), (2,)])


def test_a_table_that_a_change_wrote_is_rebuilt_only_with_it(db):
    db.execute("CREATE TABLE log (n int)")
    db.folder.write(
        {"t.sql": "CREATE TABLE t AS SELECT 1 AS n", "u.sql": "UPDATE t SET n = n + 10; INSERT INTO log VALUES (1)"}
    )
    db.ran()
    db.folder.write({"t.sql": "CREATE TABLE t AS SELECT 2 AS n"})
    assert "holds the work of u.sql, which would not run again" in db.refusal()
    assert (db.ran("--force", "u.sql"), db.rows("t")) == (["t.sql", "u.sql"], [(12,)])


HIDDEN_WRITES = {
    "sqlite": "CREATE TRIGGER g AFTER INSERT ON t BEGIN INSERT INTO log VALUES (1); END; INSERT INTO t VALUES (1)",
    "postgres": "SELECT note()",
    "mariadb": "CALL note()",
}


def test_a_write_by_a_routine_or_trigger_makes_a_change(db):
    routines = {
        "postgres": ["CREATE FUNCTION note() RETURNS void LANGUAGE sql AS 'INSERT INTO log VALUES (1)'"],
        "mariadb": ["CREATE PROCEDURE note() INSERT INTO log VALUES (1)"],
    }
    db.execute("CREATE TABLE log (n int)", *routines.get(db.kind, ()))
    db.folder.write({"a.sql": f"CREATE TABLE t (n int); {HIDDEN_WRITES[db.kind]}"})
    assert (db.ran(), db.ran("--force"), db.rows("log")) == (["a.sql"], [], [(1,)])


def test_mariadb_truncates_alters_and_locks_as_its_client_does(mariadb):
    mariadb.execute("CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY)", "INSERT INTO t VALUES (NULL), (NULL)")
    mariadb.execute(
        COUNTRY.partition(";")[0], "INSERT INTO country VALUES (1)", USERS, "INSERT INTO users VALUES (7, 1)"
    )
    scripts = {
        "01_reset.sql": "TRUNCATE t; INSERT INTO t VALUES (NULL)",
        "02_make.sql": "CREATE TABLE u (id int AUTO_INCREMENT PRIMARY KEY); LOCK TABLES u WRITE; INSERT INTO u VALUES (NULL), (NULL); UNLOCK TABLES",
        "03_trim.sql": "LOCK TABLES u WRITE; DELETE FROM u WHERE id = 2",
        "04_widen.sql": "ALTER TABLE u ADD COLUMN n int; INSERT INTO u VALUES (NULL, 1)",
    }
    mariadb.folder.write(scripts)
    assert (len(mariadb.ran()), len(mariadb.ran("--force"))) == (4, 3)
    assert (mariadb.rows("t"), mariadb.rows("u")) == ([(1,)], [(1, None), (3, 1)])
    mariadb.folder.write({"05_empty.sql": "TRUNCATE country"})
    assert ("Cannot truncate" in mariadb.run().err, mariadb.rows("users")) == (True, [(7, 1)])


@pytest.mark.parametrize(("kind", "query"), [("mariadb", "SELECT nextval(s)"), ("postgres", "SELECT nextval('s')")])
def test_a_sequence_is_made_once(request, kind, query):
    db = request.getfixturevalue(kind)
    db.folder.write({"s.sql": "DROP SEQUENCE IF EXISTS s; CREATE SEQUENCE s"})
    db.ran()
    db.execute(query)
    db.folder.write({"s.sql": "-- Invoices.\nDROP SEQUENCE IF EXISTS s;\nCREATE SEQUENCE s"})
    assert (db.ran(), db.ran("--force"), db.execute(query)) == ([], [], [(2,)])


HIDDEN_DROPS = {
    "prepared": "PREPARE s FROM 'DROP TABLE orders'; EXECUTE s",
    "from a variable": "SET @s = CONCAT('DROP TABLE ', 'orders'); PREPARE s FROM @s; EXECUTE s",
    "from unknown text": "SET @s = reverse('sredro ELBAT PORD'); PREPARE s FROM @s; EXECUTE s",
    "immediate": "EXECUTE IMMEDIATE 'DROP TABLE orders'",
    "in the script's procedure": "DELIMITER //\nCREATE PROCEDURE p() BEGIN DROP TABLE orders; END//\nDELIMITER ;\nCALL p()",
    "in a stored procedure": "CALL outer_one",
    "in a block": "DELIMITER //\nBEGIN NOT ATOMIC DROP TABLE orders; END//",
    "after a rename": "CREATE TABLE n (id int); RENAME TABLE orders TO o, n TO orders; DROP TABLE o",
    "behind a temp table": "CREATE TEMPORARY TABLE orders (id int); DROP TABLE orders; DROP TABLE orders",
    "by a replace": "CREATE OR REPLACE TABLE orders (id int)",
    "with a setting": "SET STATEMENT max_statement_time = 9 FOR DROP TABLE orders",
}


@pytest.mark.parametrize("case", HIDDEN_DROPS)
def test_mariadb_guards_a_drop_however_it_is_reached(mariadb, case):
    mariadb.execute(
        *ORDERS, "CREATE PROCEDURE inner_one() DROP TABLE orders", "CREATE PROCEDURE outer_one() CALL inner_one()"
    )
    mariadb.folder.write({"a.sql": HIDDEN_DROPS[case]})
    told = mariadb.refusal()
    assert "no run created table" in told or "cannot be read" in told


def test_mariadb_says_which_statements_of_a_failed_change_took_effect(mariadb):
    mariadb.execute(*ORDERS)
    script = "UPDATE orders SET age = age + 1;\nALTER TABLE orders ADD n int;\nUPDATE orders SET n = 1;\nSELECT wrong()"
    mariadb.folder.write({"a.sql": script})
    assert "cannot undo what took effect: UPDATE at a.sql:1, ALTER at a.sql:2\n" in mariadb.run().err
    assert mariadb.rows("orders") == [(1, 10, None), (2, 1, None)]
    mariadb.folder.write({"a.sql": script.replace("wrong()", "1")})
    assert "did not finish its last run" in mariadb.refusal()


@pytest.mark.parametrize(
    ("engine", "last", "stays"),
    [
        ("InnoDB", "SELECT wrong()", False),
        ("MyISAM", "SELECT wrong()", True),
        ("InnoDB", "ALTER TABLE t DROP absent", True),
    ],
    ids=["rolled back", "MyISAM", "committed by DDL that fails"],
)
def test_mariadb_knows_whether_a_failure_left_anything(mariadb, engine, last, stays):
    mariadb.execute(f"CREATE TABLE t (n int) ENGINE={engine}")
    mariadb.folder.write({"a.sql": f"INSERT INTO t VALUES (1);\n{last}"})
    assert ("took effect: INSERT at a.sql:1" in mariadb.run().err, bool(mariadb.rows("t"))) == (stays, stays)
    mariadb.folder.write({"a.sql": "INSERT INTO t VALUES (1)"})
    assert (mariadb.run().code, mariadb.rows("t")) == (stays, [(1,)])


def test_mariadb_puts_back_a_table_with_its_triggers_after_a_failure(mariadb):
    script = "CREATE TABLE t (n int, CONSTRAINT c CHECK (n < 9)); CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.n = NEW.n + 1"
    mariadb.folder.write({"a.sql": script})
    mariadb.ran()
    mariadb.folder.write({"a.sql": f"{script}; CREATE TABLE u (n int); SELECT wrong()"})
    assert ("took effect" in mariadb.run().err, mariadb.tables()) == (False, {"t"})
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


def test_an_edited_data_file_is_not_added_to_a_kept_table_again(sqlite):
    data_task(sqlite, "name,amount\na,1\n")
    makefile = (sqlite.folder.root / "sqmake.yml").read_text()
    sqlite.folder.write({"sqmake.yml": makefile.replace("TABLE", "TABLE IF NOT EXISTS")})
    sqlite.ran()
    sqlite.folder.write({"a.csv": "name,amount\na,1\nb,2\n"})
    assert "load was edited after it ran" in sqlite.refusal()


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
