"""`run` on a folder of scripts, against SQLite, PostgreSQL and MariaDB."""

import shutil
import signal

import pytest
from sqlalchemy import inspect

SHOP = {
    "paid.sql": "-- Sales that were paid.\nCREATE TABLE paid AS SELECT id, amount FROM sale WHERE amount > 0;\n",
    "big.sql": "CREATE TABLE big AS\nSELECT id, amount FROM paid WHERE amount > 10;\n",
    "list.sql": "SELECT id, amount FROM big ORDER BY id;\n",
    "refund.sql": "CREATE TABLE refund AS SELECT id FROM sale WHERE amount < 0",
}
EVERY = ["paid.sql", "big.sql", "list.sql", "refund.sql"]
# For what is decided before any database's own code is reached.
on_sqlite = pytest.mark.parametrize("db", ["sqlite"], indirect=True)


@pytest.fixture
def shop(db):
    db.execute("CREATE TABLE sale (id int, amount int)", "INSERT INTO sale VALUES (1, 5), (2, 20), (3, 30), (4, -5)")
    db.folder.write(SHOP)
    return db


@pytest.fixture
def built(shop):
    assert shop.ran() == EVERY
    return shop


def report(db, name="list"):
    return (db.folder.root / f"reports/{name}.txt").read_text()


def test_a_first_build_and_a_second_run_that_does_nothing(built):
    assert built.rows("big") == [(2, 20), (3, 30)]
    as_clients_print = {"sqlite": "2|20\n3|30\n", "postgres": "2\t20\n3\t30\n", "mariadb": "id\tamount\n2\t20\n3\t30\n"}
    assert report(built) == as_clients_print[built.kind]
    again = built.run()
    assert (again.code, again.out, again.err) == (0, "", "4 scripts: 4 up to date\n")
    assert built.tables() == {"sale", "paid", "big", "refund"}


@on_sqlite
def test_an_edit_reruns_only_its_dependants(built):
    built.folder.write({"paid.sql": SHOP["paid.sql"].replace("> 0", "> 25")})
    plan = built.run("--dry-run")
    assert plan.out.splitlines() == [
        "would run paid.sql: its SQL or commands changed",
        "would run big.sql: upstream paid.sql runs",
        "would run list.sql: upstream big.sql runs",
    ]
    assert built.rows("big") == [(2, 20), (3, 30)]
    assert built.ran() == ["paid.sql", "big.sql", "list.sql"]
    assert built.rows("big") == [(3, 30)]
    assert "20" not in report(built)


@on_sqlite
def test_a_missing_table_or_report_is_made_again(built):
    built.execute("DROP TABLE big")
    assert "big is missing" in built.run("--dry-run").out
    assert built.ran() == ["big.sql", "list.sql"]
    (built.folder.root / "reports/list.txt").unlink()
    assert built.ran() == ["list.sql"]


@on_sqlite
def test_targets_and_force(shop):
    assert shop.ran("big") == ["paid.sql", "big.sql"]
    assert shop.ran("list.sql") == ["list.sql"]
    assert shop.ran("paid.sql", "--force") == ["paid.sql"]
    assert "upstream paid.sql ran since" in shop.run("--dry-run").out
    assert shop.ran() == ["big.sql", "list.sql", "refund.sql"]
    assert shop.ran("--force") == EVERY
    unknown = shop.run("bug")
    assert (unknown.code, "did you mean 'big'" in unknown.err) == (2, True)


@pytest.mark.parametrize("root", [{}, {"sqlguard.toml": ""}], ids=["apart", "one project"])
@on_sqlite
def test_what_a_run_of_another_folder_wrote_makes_its_readers_stale(db, root):
    scripts = {
        "load/a.sql": "CREATE TABLE a AS SELECT 1 AS n",
        "sum/more.sql": "CREATE VIEW more AS SELECT n + 10 AS n FROM a",
        "use/b.sql": "CREATE TABLE b AS SELECT n FROM more",
    }
    db.folder.write(root | scripts)

    def run_each():
        return [name for folder in ("load", "sum", "use") for name in db.ran(folder)]

    assert (run_each(), run_each()) == (list(scripts), [])
    db.folder.write({"load/a.sql": "CREATE TABLE a AS SELECT 2 AS n"})
    db.ran("load")
    assert "a.sql, which is not in this run, wrote" in db.run("use", "--dry-run").out
    assert (run_each(), db.rows("b")) == (["sum/more.sql", "use/b.sql"], [(12,)])


@on_sqlite
def test_a_colleague_shares_the_state(built, tmp_path, monkeypatch):
    clone = tmp_path / "clone"
    clone.mkdir()
    for name, sql in SHOP.items():
        (clone / name).write_bytes(sql.replace("\n", "\r\n").encode("utf-16"))
    monkeypatch.chdir(clone)
    assert built.ran() == ["list.sql"]
    (clone / "big.sql").write_text(SHOP["big.sql"].replace("> 10", "> 25"))
    assert built.ran() == ["big.sql", "list.sql"]
    shutil.copy(clone / "big.sql", built.folder.root)
    monkeypatch.chdir(built.folder.root)
    assert built.ran() == ["list.sql"]
    assert "20" not in report(built)


@pytest.mark.parametrize(
    "sql",
    [
        "\n\nCREATE TABLE paid AS SELECT id, nothing_here() FROM sale;",
        "CREATE TABLE paid AS SELECT id, amount FROM sale;\nUPDATE paid SET amount = 0;\nDELETE FROM paid WHERE nothing_here() = 1;",
        "DROP TABLE IF EXISTS paid; BEGIN;\nCREATE TABLE paid (id int, amount int); COMMIT;\nINSERT INTO paid SELECT id, nothing_here() FROM sale;",
    ],
)
def test_a_failure_keeps_the_earlier_table_and_stops_its_dependants(built, sql):
    built.folder.write({"paid.sql": sql, "refund.sql": SHOP["refund.sql"] + " AND id > 9"})
    result = built.run("--format", "json")
    assert result.code == 1
    assert [step["status"] for step in result.json["steps"]] == ["failed", "stopped", "stopped", "ran"]
    assert "paid.sql:3: error: " in result.err
    assert "nothing_here" in result.err
    assert built.rows("paid") == [(1, 5), (2, 20), (3, 30)]
    assert built.tables() == {"sale", "paid", "big", "refund"}
    assert built.ran("--dry-run", status="planned") == ["paid.sql", "big.sql", "list.sql"]


def start_slow(db):
    """Starts a run, and returns once it is at a statement that takes minutes."""
    db.folder.write({"paid.sql": f"CREATE TABLE paid (id int, amount int);\n{db.slow_statement()}"})
    process = db.start("-v")
    assert "paid.sql:2:\n" in process.stderr
    return process


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=["kill", "terminate"])
def test_a_kill_in_mid_run_loses_nothing(built, how):
    process = start_slow(built)
    process.send_signal(how)
    _, told = process.communicate(timeout=60)
    if how != signal.SIGKILL:
        assert (process.returncode, "paid.sql:2: error: interrupted" in told) == (1, True)
    elif built.kind == "mariadb":
        assert built.ran("refund") == []
    assert built.rows("paid") == [(1, 5), (2, 20), (3, 30)]
    built.folder.write({"paid.sql": SHOP["paid.sql"].replace("> 0", "> 25")})
    assert built.ran() == ["paid.sql", "big.sql", "list.sql"]
    assert built.tables() == {"sale", "paid", "big", "refund"}


def test_a_second_run_waits_for_the_first(built):
    first = start_slow(built)
    if built.kind == "sqlite":
        assert next(line for line in first.stderr if "is running: 2" in line).endswith("at paid.sql:2\n")
    built.folder.write({"paid.sql": SHOP["paid.sql"]})
    second = built.start("refund", "--force")
    assert second.stderr.readline() == "Waiting for another run on this database to finish\n"
    assert second.poll() is None
    first.send_signal(signal.SIGINT)
    first.communicate(timeout=60)
    assert (first.returncode, "ran refund.sql" in second.communicate(timeout=60)[0], second.returncode) == (1, True, 0)


@on_sqlite
def test_error_findings_stop_the_run_until_they_are_baselined(shop):
    shop.folder.write(
        {
            "sqlguard.toml": '[rules.protected-table-write]\ntables = ["paid"]\n',
            "trim.sql": "\nINSERT INTO paid VALUES (5, 0)",
        }
    )
    for options in ((), ("--dry-run",), ("--force",)):
        result = shop.run(*options)
        assert (result.code, "trim.sql:2:1: error[protected-table-write]" in result.err) == (1, True)
    assert (shop.tables(), len(shop.rows("sale"))) == ({"sale"}, 4)
    shop.folder.sqlguard("baseline")
    assert shop.ran() == ["paid.sql", "trim.sql", *EVERY[1:]]


@pytest.mark.parametrize(
    "sql",
    [
        "CREATE TABLE refund AS SELECT id FROM sale",
        "DROP TABLE IF EXISTS refund; CREATE TABLE refund AS SELECT id FROM sale",
        "CREATE VIEW refund AS SELECT id FROM sale",
        "CREATE TABLE new AS SELECT id FROM sale; DROP TABLE refund; ALTER TABLE new RENAME TO refund",
    ],
)
def test_another_owners_table_is_replaced_only_when_told(shop, sql):
    shop.execute("CREATE TABLE refund (note text)", "INSERT INTO refund VALUES ('mine')")
    shop.folder.write({"refund.sql": sql})
    for options in ((), ("--force",), ("--replace", "other")):
        result = shop.run(*options)
        assert (result.code, "refund.sql:1: no run created table" in result.err) == (1, True)
    assert (shop.tables(), shop.rows("refund")) == ({"sale", "refund"}, [("mine",)])
    assert shop.ran("--replace", "ref*") == EVERY
    assert len(shop.rows("refund")) == 4
    assert shop.run("--clean").code == 0
    assert shop.tables() == {"sale"}


def test_a_table_that_took_the_place_of_ours_is_not_ours(built):
    built.execute("DROP TABLE refund", "CREATE TABLE refund (note text)")
    assert built.run("--force").code == 1
    assert built.run("--clean").code == 0
    assert built.tables() == {"sale", "refund"}


def test_clean_drops_only_what_runs_of_this_pipeline_made(built, tmp_path):
    (other := tmp_path / "other").mkdir()
    (other / "big.sql").write_text("CREATE TABLE theirs AS SELECT id FROM sale")
    assert len(built.ran(other)) == 1
    built.folder.write(
        {
            "mark.sql": "CREATE TABLE IF NOT EXISTS mark (n int)",
            "reports/notes.txt": "mine",
        }
    )
    built.ran()
    (built.folder.root / "refund.sql").unlink()
    (built.folder.root / "list.sql").rename(built.folder.root / "list.old")
    assert "refund" in built.run("--clean", "--dry-run").out
    assert built.run("--clean", "big").out.split()[:2] == ["dropped", "table"]
    assert built.tables() == {"sale", "mark", "paid", "refund", "theirs"}
    assert built.run("--clean").code == 0
    assert built.tables() == {"sale", "mark", "theirs"}
    assert [file.name for file in (built.folder.root / "reports").iterdir()] == ["notes.txt"]
    assert built.ran() == ["paid.sql", "big.sql"]


def test_a_dry_run_changes_nothing(shop):
    assert shop.ran("--dry-run", status="planned") == EVERY
    assert shop.execute("SELECT 1 FROM sale")
    assert not (shop.folder.root / "reports").exists()
    assert shop.run("--clean").err == "Nothing to drop\n"
    with pytest.raises(Exception, match="sqlguard_state"):
        shop.rows("sqlguard_state")


def test_the_config_script_runs_first_in_each_session(shop):
    shop.folder.write({".config.sql": "CREATE TEMPORARY TABLE bound AS SELECT 25 AS least_amount;"})
    shop.folder.write(
        {"sub/top.sql": "CREATE TABLE top AS SELECT id FROM sale WHERE amount > (SELECT least_amount FROM bound)"}
    )
    assert "CREATE TEMPORARY TABLE bound" in shop.run("-v", "top").err
    assert shop.rows("top") == [(3,)]
    shop.folder.write({".config.sql": "CREATE TEMPORARY TABLE bound AS SELECT 10 AS least_amount;"})
    assert shop.ran("top") == ["sub/top.sql"]
    assert shop.rows("top") == [(2,), (3,)]


def test_views_and_keys_do_not_stand_in_the_way(db):
    db.folder.write(
        {
            "shelf.sql": "CREATE TABLE shelf (id int PRIMARY KEY); INSERT INTO shelf VALUES (1), (2);",
            "jar.sql": "CREATE TABLE jar (id int, shelf_id int, CONSTRAINT on_shelf FOREIGN KEY (shelf_id) REFERENCES shelf (id));\nINSERT INTO jar VALUES (1, 2);",
            "seen.sql": "CREATE VIEW seen AS SELECT id FROM shelf; CREATE VIEW seen_too AS SELECT seen.id FROM seen;",
        }
    )
    assert db.ran() == ["shelf.sql", "jar.sql", "seen.sql"]
    assert db.ran("shelf", "--force") == ["shelf.sql", "jar.sql", "seen.sql"]
    assert (db.rows("seen_too"), db.ran()) == ([(1,), (2,)], [])
    assert db.ran("--force") == ["shelf.sql", "jar.sql", "seen.sql"]
    if db.kind != "sqlite":
        with pytest.raises(Exception, match=r"(?i)foreign key"):
            db.execute("INSERT INTO jar VALUES (2, 9)")
    assert (db.run("--clean").code, db.tables()) == (0, set())


def test_text_reaches_the_server_as_written(db):
    value = "100% :name; -- /* é {{x}} ? %s $1 \u00a0\u200b"
    db.folder.write(
        {
            "a.sql": f"CREATE\u00a0TABLE a\u200b (t text); /* ; */ INSERT INTO a VALUES ('{value}');\nINSERT INTO a SELECT 'b\u00a0';;\n-- end;"
        }
    )
    db.ran()
    assert db.rows("a") == [(value,), ("b\u00a0",)]


LOADS = {
    "schema.sql": "CREATE TABLE stock (n int); CREATE TABLE IF NOT EXISTS history (n int);",
    "load.sql": "INSERT INTO stock SELECT amount FROM sale WHERE amount > 10",
}


def test_a_load_is_rebuilt_with_its_table_and_a_declared_table_is_left_to_others(shop):
    shop.folder.write(LOADS)
    assert shop.ran("stock") == ["schema.sql", "load.sql"]
    shop.execute("INSERT INTO history VALUES (7)")
    shop.folder.write({"load.sql": LOADS["load.sql"] + " AND nothing_here()"})
    failed = shop.run("stock")
    assert ("schema.sql, since it stands or falls with load.sql" in failed.err, shop.rows("stock")) == (
        True,
        [(20,), (30,)],
    )
    shop.folder.write({"load.sql": LOADS["load.sql"].replace("> 10", "> 25")})
    assert shop.ran("stock") == ["schema.sql", "load.sql"]
    assert (shop.rows("stock"), shop.rows("history")) == ([(30,)], [(7,)])


@on_sqlite
def test_an_index_script_does_not_rebuild_the_other_tables_that_it_serves(built):
    built.folder.write({"index.sql": "CREATE INDEX by_id ON big (id); CREATE INDEX refund_id ON refund (id)"})
    assert built.ran() == ["index.sql"]
    assert built.ran("--force", "refund.sql") == ["refund.sql", "index.sql"]
    assert built.ran() == []
    assert [index["name"] for index in inspect(built.engine).get_indexes("refund")] == ["refund_id"]


def test_numbered_scripts_may_create_one_table_in_turn(db):
    scripts = {
        "1.sql": "CREATE TABLE w AS SELECT 1 AS n; CREATE INDEX i ON w (n)",
        "2.sql": "CREATE TABLE a AS SELECT n FROM w",
        "3.sql": "DROP TABLE w; CREATE TABLE w AS SELECT 2 AS n",
        "4.sql": "CREATE TABLE fresh AS SELECT n FROM w; DROP TABLE IF EXISTS b; ALTER TABLE fresh RENAME TO b",
    }
    db.folder.write(scripts)
    assert (db.ran(), db.ran(), db.ran("--force", "2.sql"), db.ran(), db.ran()) == (
        [*scripts],
        [],
        [*scripts][:3],
        ["4.sql"],
        [],
    )
    assert (db.rows("a"), db.rows("b"), db.tables()) == ([(1,)], [(2,)], {"a", "b", "w"})


def test_a_staging_table_that_a_later_script_drops_is_not_missing(db):
    use = "CREATE TABLE t AS SELECT n FROM stage"
    db.folder.write({"a.sql": "CREATE TABLE stage AS SELECT 1 AS n", "b.sql": use, "c.sql": "DROP TABLE stage"})
    assert (len(db.ran()), db.ran()) == (3, [])
    db.folder.write({"b.sql": use.replace("n FROM", "n + 1 AS n FROM")})
    assert (len(db.ran()), db.ran(), db.tables(), db.rows("t")) == (3, [], {"t"}, [(2,)])


def test_a_failure_puts_back_what_a_script_of_drops_took(db):
    scripts = {
        "0_drop.sql": "DROP TABLE IF EXISTS a; DROP TABLE IF EXISTS b",
        "1_make.sql": "CREATE TABLE a AS SELECT 1 AS n; CREATE TABLE b AS SELECT 2 AS n",
    }
    db.folder.write(scripts)
    assert (db.ran(), db.ran(), db.ran("--force")) == ([*scripts], [], [*scripts])
    db.folder.write(
        {"0_drop.sql": scripts["0_drop.sql"] + "; SELECT 1", "1_make.sql": scripts["1_make.sql"] + ", wrong()"}
    )
    assert (db.run().code, db.rows("a"), db.rows("b"), db.tables()) == (1, [(1,)], [(2,)], {"a", "b"})
