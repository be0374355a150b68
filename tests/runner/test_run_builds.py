"""What `run` takes for a build, and what it refuses before anything runs."""

import pytest

THEIRS = (
    "CREATE TABLE orders (id int PRIMARY KEY, age int)",
    "INSERT INTO orders VALUES (1, 9), (2, 0)",
    "CREATE TABLE line (id int, FOREIGN KEY (id) REFERENCES orders (id) ON DELETE CASCADE)",
    "INSERT INTO line VALUES (1), (2)",
    "CREATE VIEW old AS SELECT id FROM orders WHERE age > 5",
)
KINDS = ("sqlite", "postgres", "mariadb")


def cases(table):
    """A case is for each database, unless its name ends in those that it is for."""
    pairs = [(kind, case) for case in table for kind in KINDS if kind in (case.partition(" on ")[2] or KINDS)]
    return pytest.mark.parametrize(("db", "case"), pairs, indirect=["db"])


@pytest.fixture
def shop(db):
    db.execute(*THEIRS)
    return db


@pytest.mark.parametrize(
    "marks", [("+goose Up", "+goose Down"), ("migrate:up", "migrate:down")], ids=["goose", "dbmate"]
)
def test_a_migration_is_left_out_wherever_it_lies(db, marks):
    migration = "-- {}\nCREATE TABLE users (id int);\n-- {}\nDROP TABLE users;\n".format(*marks)
    db.execute("CREATE TABLE users AS SELECT 7 AS id")
    db.folder.write({"sql/20240101_users.sql": migration, "ids.sql": "CREATE TABLE ids AS SELECT id FROM users"})
    result = db.run()
    assert (result.code, "20240101_users.sql is left out, since it is a migration" in result.err) == (0, True)
    assert (db.rows("users"), db.rows("ids"), db.run("sql/20240101_users.sql").code) == ([(7,)], [(7,)], 2)
    db.folder.write({"sqmake.yml": "tasks: [{name: a, commands: [{type: sql, file: sql/20240101_users.sql}]}]"})
    assert "is part of a migration" in db.refusal()


def test_a_migration_that_is_renamed_and_edited_never_runs(shop):
    before, file = shop.snapshot(), shop.folder.root / "migrations/001_age.sql"
    shop.folder.write({"migrations/001_age.sql": "UPDATE orders SET age = age + 1"})
    assert shop.ran() == shop.ran("migrations", "--force") == []
    file.unlink()
    schema = {"sqlite": "main", "postgres": "public", "mariadb": shop.engine.url.database}[shop.kind]
    shop.folder.write({"migrations/002_older.sql": f"UPDATE {schema}.orders SET age = age + 1"})
    assert (shop.ran(), shop.snapshot()) == ([], before)


def test_the_name_of_a_projects_own_folder_makes_no_migration(sqlite):
    sqlite.folder.write({"bird-migration/01_t.sql": "CREATE TABLE t (n int)", "bird-migration/sqlguard.toml": ""})
    assert sqlite.ran("bird-migration") == ["bird-migration/01_t.sql"]


def test_a_name_that_ends_in_up_or_down_is_no_migration(sqlite):
    scripts = {
        "01_warm_up.sql": "CREATE TABLE t AS SELECT 10 AS n",
        "02_scale_down.sql": "UPDATE t SET n = n / 2",
        "03_copy.sql": "CREATE TABLE u AS SELECT n FROM t",
    }
    sqlite.folder.write(scripts)
    assert sqlite.ran() == sqlite.folder.sqlguard("order").out.split() == [*scripts]
    assert sqlite.rows("u") == [(5,)]


PILES = {
    "declared by a query": "CREATE TABLE IF NOT EXISTS h AS SELECT id FROM orders WHERE 1 = 0; {fill}",
    "declared": "CREATE TABLE IF NOT EXISTS h (id int); {fill}",
    "emptied in part": "CREATE TABLE IF NOT EXISTS h (id int); DELETE FROM h WHERE id = 1; {fill}",
    "read before it is emptied": """CREATE TABLE IF NOT EXISTS h (id int); CREATE TABLE was AS SELECT id FROM h;
        DELETE FROM h; INSERT INTO h SELECT id FROM was; {fill}""",
    "under a condition on postgres": "DO $$ BEGIN IF to_regclass('h') IS NULL THEN CREATE TABLE h (id int); END IF; END $$; {fill}",
}


@cases(PILES)
def test_rows_that_would_pile_up_are_refused(shop, case):
    shop.execute("CREATE TABLE h AS SELECT 7 AS id")
    shop.folder.write({"h.sql": PILES[case].format(fill="INSERT INTO h SELECT id FROM orders")})
    assert "would pile up" in shop.refusal("--force", "h.sql", "--replace", "h")


def test_a_backup_that_is_numbered_before_its_table_is_made_again_is_refused(db):
    db.execute("CREATE TABLE t AS SELECT 7 AS n")
    backup, recreate = "CREATE TABLE backup AS SELECT n FROM t", "DROP TABLE t; CREATE TABLE t (n int)"
    restore = "INSERT INTO t SELECT n FROM backup"
    db.folder.write({"01_backup.sql": backup, "02_recreate.sql": recreate, "03_restore.sql": restore})
    for options in ((), ("--replace", "t"), ("--replace", "t", "02_recreate.sql")):
        told = db.refusal(*options)
        assert ("but is numbered before it" in told, "--replace" in told) == (True, False)
    db.folder.write({"01_backup.sql": f"{backup}; {recreate}; {restore}", "02_recreate.sql": "", "03_restore.sql": ""})
    assert "before the pipeline creates it" in db.refusal("--replace", "t")


PURGES = {
    "plain": ((), "DELETE FROM orders WHERE age > 5"),
    "by a cascade": (("CREATE TABLE archive_line (id int)",), "DELETE FROM orders WHERE id IN (SELECT id FROM line)"),
    "by an index's name on sqlite, postgres": (
        ("CREATE INDEX i ON orders (age)",),
        "CREATE TABLE t (n int); DROP INDEX IF EXISTS i; CREATE INDEX i ON t (n)",
    ),
    "by an index's name on mariadb": (
        ("CREATE INDEX i ON orders (age)",),
        "CREATE TABLE t (n int); DROP INDEX i ON orders; CREATE INDEX i ON t (n)",
    ),
    "by a trigger's name on mariadb": (
        ("CREATE TRIGGER g BEFORE INSERT ON orders FOR EACH ROW SET NEW.age = 1",),
        "CREATE TABLE t (n int); DROP TRIGGER g; CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.n = 1",
    ),
    "in a list of routines on postgres": (
        ("CREATE FUNCTION g() RETURNS int RETURN 1",),
        "CREATE FUNCTION f(int) RETURNS int RETURN 1; DROP FUNCTION f(int), g()",
    ),
    "through a view": ((), "DELETE FROM old"),
    "through its own view": ((), "CREATE VIEW v AS SELECT id FROM orders; DELETE FROM v"),
    "by a partition on postgres": (
        ("CREATE TABLE p (k int) PARTITION BY LIST (k)", "CREATE TABLE p1 PARTITION OF p DEFAULT"),
        "TRUNCATE p1",
    ),
    "by a partition on mariadb": (
        ("CREATE TABLE p (k int) PARTITION BY HASH (k) PARTITIONS 2",),
        "ALTER TABLE p TRUNCATE PARTITION p1",
    ),
    "by a trigger on sqlite": (
        (),
        "CREATE TABLE t (n int); CREATE TRIGGER g AFTER INSERT ON t BEGIN DELETE FROM orders; END; INSERT INTO t VALUES (1)",
    ),
    "by a function on postgres": (
        ("CREATE FUNCTION f() RETURNS void LANGUAGE sql AS 'DELETE FROM orders'",),
        "SELECT f()",
    ),
    "by a view's function on postgres": (
        (
            "CREATE FUNCTION f() RETURNS int LANGUAGE sql AS 'DELETE FROM orders RETURNING 1'",
            "CREATE VIEW v AS SELECT f()",
        ),
        "CREATE TABLE t AS TABLE v",
    ),
    "in a query on postgres": ((), "CREATE TABLE t AS WITH gone AS (DELETE FROM orders RETURNING id) TABLE gone"),
    "in a plan on postgres": ((), "EXPLAIN ANALYZE DELETE FROM orders"),
    "in a block on postgres": ((), "DO $$ BEGIN EXECUTE 'DELETE ' || 'FROM orders'; END $$"),
    "by unknown text on postgres": ((), "DO $$ BEGIN EXECUTE reverse('sredro MORF ETELED'); END $$"),
    "by a rule on postgres": ((), "CREATE TABLE t (n int); CREATE RULE r AS ON INSERT TO t DO DELETE FROM orders"),
    "as a child on postgres": ((), "CREATE TABLE t (id int); ALTER TABLE orders INHERIT t"),
    "as a partition on postgres": (
        ("CREATE TABLE p1 (k int)",),
        "CREATE TABLE p (k int) PARTITION BY LIST (k); ALTER TABLE p ATTACH PARTITION p1 DEFAULT",
    ),
    "with its schema on postgres": ((), "DROP SCHEMA public CASCADE; CREATE SCHEMA public"),
    "by an exchange on mariadb": (
        ("CREATE TABLE p1 (k int)",),
        "CREATE TABLE p (k int) PARTITION BY HASH (k); ALTER TABLE p EXCHANGE PARTITION p0 WITH TABLE p1",
    ),
    "through a merge table on mariadb": ((), "CREATE TABLE m (id int) ENGINE=MERGE UNION=(line); DELETE FROM m"),
    "through a foreign table on postgres": ((), "CREATE FOREIGN TABLE f (id int) SERVER s; DELETE FROM f"),
    "by a bare column on mariadb": ((), "CREATE TABLE t (id int); UPDATE t JOIN orders USING (id) SET age = 5"),
    "prepared on mariadb": ((), "PREPARE s FROM 'DROP TABLE line'; EXECUTE s"),
    "from a variable on mariadb": ((), "SET @s = CONCAT('DROP TABLE ', 'line'); PREPARE s FROM @s; EXECUTE s"),
    "by unknown text on mariadb": ((), "SET @s = reverse('enil ELBAT PORD'); PREPARE s FROM @s; EXECUTE s"),
    "by its procedure on mariadb": (
        (),
        "DELIMITER //\nCREATE PROCEDURE p() BEGIN DROP TABLE line; END//\nDELIMITER ;\nCALL p()",
    ),
    "by stored procedures on mariadb": (
        ("CREATE PROCEDURE a() DROP TABLE line", "CREATE PROCEDURE b() CALL a()"),
        "CALL b",
    ),
    "in a block on mariadb": ((), "DELIMITER //\nBEGIN NOT ATOMIC DROP TABLE line; END//"),
    "after a rename on mariadb": ((), "CREATE TABLE n (id int); RENAME TABLE orders TO o, n TO orders; DROP TABLE o"),
    "behind a temp table on mariadb": ((), "CREATE TEMPORARY TABLE line (id int); DROP TABLE line; DROP TABLE line"),
    "with a setting on mariadb": ((), "SET STATEMENT max_statement_time = 9 FOR DROP TABLE line"),
    "in a version's comment on mariadb": ((), "/*!40101 DROP TABLE line */;"),
    "in MariaDB's comment on mariadb": ((), "/*M! DELETE FROM line WHERE 1 IN */ (SELECT 1)"),
}


@cases(PURGES)
def test_what_reaches_anothers_objects_refuses_the_whole_run(shop, case):
    set_up, purge = PURGES[case]
    shop.execute("SELECT 1", *set_up)
    shop.folder.write({"01_archive.sql": "CREATE TABLE archive AS SELECT id FROM line", "02_purge.sql": purge})
    told = shop.refusal("--force", "--replace", "*")
    assert ("02_purge.sql:" in told, "`exclude` this script, or give it to a migration tool" in told) == (True, True)


def test_an_archive_runs_once_its_purge_is_excluded(sqlite):
    sqlite.execute(*THEIRS)
    scripts = {"01_archive.sql": "CREATE TABLE archive AS SELECT id FROM old", "02_purge.sql": "DELETE FROM orders"}
    sqlite.folder.write(scripts | {"sqlguard.toml": 'exclude = ["02_purge.sql"]'})
    assert (sqlite.ran(), sqlite.rows("archive"), len(sqlite.rows("orders"))) == (["01_archive.sql"], [(1,)], 2)


BUILT = "CREATE TABLE built (id int PRIMARY KEY); INSERT INTO built VALUES (1)"


@pytest.mark.parametrize("sql", ["TRUNCATE built CASCADE", "DROP TABLE built CASCADE", "DELETE FROM built"])
def test_a_cascade_from_a_built_table_does_not_reach_anothers_rows(db, sql):
    db.folder.write({"01_built.sql": BUILT, ".config.sql": "PRAGMA foreign_keys = ON" * (db.kind == "sqlite")})
    db.ran()
    db.execute(
        "CREATE TABLE kid (id int, FOREIGN KEY (id) REFERENCES built (id) ON DELETE CASCADE)",
        "INSERT INTO kid VALUES (1)",
    )
    db.folder.write({"02_clear.sql": sql})
    assert ("CASCADE" if "CASCADE" in sql else "kid") in db.refusal()


MOOD = """DROP TYPE IF EXISTS mood CASCADE; CREATE TYPE mood AS ENUM ('up');
CREATE TABLE day (m mood); INSERT INTO day VALUES ('up')"""


def test_postgres_makes_a_type_again_only_while_no_other_uses_it(postgres):
    postgres.folder.write({"schema.sql": MOOD})
    assert postgres.ran() == postgres.ran("--force") == ["schema.sql"]
    for column in ("mood", "mood[]"):
        postgres.execute("DROP TABLE IF EXISTS diary", f"CREATE TABLE diary (m {column})")
        assert "diary, which no run created, depends on type public.mood" in postgres.refusal(
            "--force", "--replace", "*"
        )


FUNCTIONS = {
    "postgres": "DROP FUNCTION IF EXISTS f(); CREATE FUNCTION f() RETURNS int LANGUAGE sql AS 'SELECT {}'",
    "mariadb": "DROP FUNCTION IF EXISTS f; CREATE FUNCTION f() RETURNS int DETERMINISTIC RETURN {}",
}
with_routines = pytest.mark.parametrize("db", FUNCTIONS, indirect=True)


@with_routines
def test_a_routine_is_dropped_only_with_the_grants_that_runs_left(db):
    script = FUNCTIONS[db.kind]
    for value in (1, 2):
        db.folder.write({"f.sql": script.format(value)})
        assert (db.ran(), db.execute("SELECT f()")) == (["f.sql"], [(value,)])
    if db.kind == "mariadb":
        db.execute("CREATE OR REPLACE USER reader", "GRANT EXECUTE ON FUNCTION f TO reader")
        grants = "SELECT proc_priv FROM mysql.procs_priv WHERE user = 'reader'"
    else:
        db.execute("REVOKE ALL ON FUNCTION f FROM PUBLIC")
        grants = "SELECT proacl::text FROM pg_proc WHERE proname = 'f'"
    before = db.execute(grants)
    db.folder.write({"f.sql": script.format(3)})
    assert "has what no run gave it: grant" in db.refusal()
    db.folder.write({"f.sql": script.format(3).replace("CREATE", "CREATE OR REPLACE")})
    assert (db.ran(), db.execute("SELECT f()"), db.execute(grants)) == (["f.sql"], [(3,)], before)


@with_routines
def test_anothers_routine_is_not_replaced_and_a_failure_keeps_ones_own(db):
    db.execute(*FUNCTIONS[db.kind].format(7).split("; "))
    db.folder.write({"f.sql": FUNCTIONS[db.kind].format(1)})
    assert "no run created function" in db.refusal()
    db.ran("--replace", "f")
    db.folder.write({"f.sql": FUNCTIONS[db.kind].format(2) + "; SELECT wrong()"})
    assert (db.run().code, db.execute("SELECT f()")) == (1, [(1,)])


@with_routines
def test_a_table_is_stale_once_its_function_ran_in_another_folder(db):
    for value in (1, 2):
        db.folder.write(
            {"lib/f.sql": FUNCTIONS[db.kind].format(value), "use/t.sql": "CREATE TABLE t AS SELECT f() AS n"}
        )
        assert (db.ran("lib"), db.ran("use"), db.ran("use"), db.rows("t")) == (
            ["lib/f.sql"],
            ["use/t.sql"],
            [],
            [(value,)],
        )


DECLARE, LOAD = "CREATE TABLE IF NOT EXISTS t (n int)", "INSERT INTO t SELECT n FROM up"
RELOADS = {
    "in one script": {"t.sql": f"{DECLARE}; DELETE FROM t; {LOAD}"},
    "after a schema file": {"schema.sql": DECLARE, "load.sql": f"DELETE FROM t; {LOAD}"},
    "in numbered scripts": {"1.sql": DECLARE, "2.sql": "DELETE FROM t", "3.sql": LOAD},
    "truncated on postgres, mariadb": {"schema.sql": DECLARE, "empty.sql": "TRUNCATE t", "load.sql": LOAD},
    "with an enum on postgres": {
        "schema.sql": "CREATE TYPE mood AS ENUM ('up'); CREATE TABLE t (n int); CREATE TABLE day (m mood)",
        "load.sql": f"TRUNCATE t; {LOAD}",
    },
    "with a guarded enum on postgres": {
        "mood.sql": "DO $$ BEGIN CREATE TYPE mood AS ENUM ('up'); EXCEPTION WHEN duplicate_object THEN NULL; END $$",
        "t.sql": "CREATE TABLE t AS SELECT n FROM up WHERE 'up'::mood IS NOT NULL",
    },
    "with setval on postgres": {
        "schema.sql": "CREATE TABLE t (n serial)",
        "load.sql": f"{LOAD}; SELECT setval('t_n_seq', 9), setval(pg_get_serial_sequence('t', 'n'), 9)",
    },
    "as pg_dump has it on postgres": {
        "t.sql": f"""CREATE TABLE t (n int); CREATE SEQUENCE s; ALTER SEQUENCE s OWNED BY t.n;
        ALTER TABLE ONLY t ALTER COLUMN n SET DEFAULT nextval('s'::regclass); {LOAD}; SELECT pg_catalog.setval('s', 9)"""
    },
    "dropped with CASCADE on postgres, mariadb": {
        "t.sql": "DROP TABLE IF EXISTS t CASCADE; CREATE TABLE t AS SELECT n FROM up"
    },
    "by a procedure on postgres": {
        "p.sql": f"CREATE PROCEDURE p() LANGUAGE plpgsql AS $$ BEGIN DROP TABLE IF EXISTS t; CREATE TABLE t (n int); {LOAD}; CREATE INDEX ON t (n); END $$",
        "t.sql": "CALL p()",
    },
    "refreshed on postgres": {
        "t.sql": "CREATE MATERIALIZED VIEW IF NOT EXISTS t AS SELECT n FROM up; REFRESH MATERIALIZED VIEW t"
    },
    "with its index dropped first on sqlite, postgres": {
        "t.sql": f"DROP INDEX IF EXISTS i; DROP TABLE IF EXISTS t; {DECLARE}; CREATE INDEX i ON t (n); {LOAD}"
    },
    "by a join on mariadb": {
        "t.sql": "CREATE TABLE t AS SELECT 0 AS m; UPDATE t JOIN up ON up.n > t.m SET m = n; ALTER TABLE t CHANGE m n int"
    },
    "searchable on sqlite": {"t.sql": f"CREATE VIRTUAL TABLE t USING fts5(n); {LOAD}"},
}


@cases(RELOADS)
def test_a_table_that_is_loaded_afresh_follows_its_upstream(db, case):
    for value in (1, 2):
        db.folder.write(RELOADS[case] | {"up.sql": f"CREATE TABLE up AS SELECT {value} AS n"})
        assert db.ran()
        assert (db.ran(), db.rows("t")) == ([], [(value,)])
    assert (len(db.ran("--force")), db.rows("t")) == (len(RELOADS[case]) + 1, [(2,)])


def test_mariadb_does_not_set_off_anothers_trigger(mariadb):
    mariadb.execute(*THEIRS)
    mariadb.folder.write({"01_built.sql": BUILT})
    mariadb.ran()
    mariadb.execute("CREATE TRIGGER g AFTER INSERT ON built FOR EACH ROW DELETE FROM line")
    mariadb.folder.write({"02_more.sql": "INSERT INTO built VALUES (2)"})
    assert "has a trigger that no run gave it: g" in mariadb.refusal()
    mariadb.execute("CREATE TRIGGER h AFTER UPDATE ON orders FOR EACH ROW DELETE FROM line")
    add = "{type: sql, code: 'ALTER TABLE orders ADD m int; UPDATE orders SET m = 1'}"
    mariadb.folder.write(
        {"sqmake.yml": f"tasks: [{{name: a, commands: [{add}], outputs: [{{table: orders, column: m}}]}}]"}
    )
    assert "line, which the pipeline does not create" in mariadb.refusal()


def test_postgres_does_not_set_anothers_sequence(postgres):
    postgres.execute("CREATE SEQUENCE t_n_seq")
    postgres.folder.write({"t.sql": "CREATE TABLE t (n int); SELECT setval('t_n_seq', 9)"})
    assert "t_n_seq, which the pipeline does not create" in postgres.refusal()


def test_sqlite_holds_a_build_to_its_tables(sqlite):
    """No SQL names the child table: only the database knows that the key's action reaches it."""
    sqlite.execute("CREATE TABLE kid (id int REFERENCES built (id) ON DELETE CASCADE)", "INSERT INTO kid VALUES (1)")
    sqlite.folder.write({"built.sql": f"PRAGMA foreign_keys = ON; {BUILT}; DELETE FROM built"})
    assert "would change main.kid, which it does not build" in sqlite.run().err
    assert (sqlite.rows("kid"), sqlite.tables()) == ([(1,)], {"kid"})


@pytest.mark.parametrize("hidden", ["DELETE FROM t", "TRUNCATE t", "DROP TABLE t", "ALTER TABLE t DROP n"])
def test_postgres_holds_a_build_to_its_tables(postgres, hidden):
    """The runner does not follow an operator to its function."""
    postgres.execute(
        "CREATE TABLE t AS SELECT 7 AS n",
        f"CREATE FUNCTION f(int) RETURNS int LANGUAGE plpgsql AS 'BEGIN {hidden}; RETURN 1; END'",
        "CREATE OPERATOR ## (FUNCTION = f, RIGHTARG = int)",
    )
    postgres.folder.write({"a.sql": "CREATE TABLE a AS SELECT ## 1 AS n"})
    assert "would change public.t, which it does not build" in postgres.run().err
    assert (postgres.rows("t"), postgres.tables()) == ([(7,)], {"t"})
