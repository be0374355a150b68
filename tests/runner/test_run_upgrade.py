"""Run state that earlier releases wrote.

`cases/run-state-1` has dumps of databases that commit e4f361e built, and `cases/run-state-2` of those of 3c2b792.
"""

import json

import pytest
from servers import Db
from support import CASES

ONE = "CREATE OR REPLACE FUNCTION one() RETURNS int {} RETURN 1;\n"
ROUTINES = {"postgres": {"one.sql": ONE.format("LANGUAGE sql")}, "mariadb": {"one.sql": ONE.format("DETERMINISTIC")}}
SALE = "CREATE TABLE sale (id int PRIMARY KEY, amount int);\nINSERT INTO sale VALUES (1, 5), (2, 30);\n"


def restored(db, version):
    case = CASES / f"run-state-{version}"
    if db.kind == "mariadb":
        # A view's stamp holds the name of its database, so the dump goes back under that name.
        db.execute(f"DROP DATABASE IF EXISTS format_{version}", f"CREATE DATABASE format_{version}")
        db = Db(db.folder, db.kind, db.url.replace(f"/{db.engine.url.database}?", f"/format_{version}?"))
    db.execute(*(case / f"{db.kind}.sql").read_text().strip().removesuffix(";").split(";\n"))
    if db.kind == "postgres":
        renumber(db)
    scripts = json.loads((case / "scripts.json").read_text()) | (ROUTINES.get(db.kind, {}) if version == 2 else {})
    db.folder.write(scripts | {"reports/list.txt": (case / f"{db.kind}.txt").read_bytes()})
    return db


def renumber(db):
    """The state knows a PostgreSQL table by its OID and its rows by their transactions, and no dump keeps those."""
    updates = []
    for key, details in db.execute("SELECT id, details FROM sqlguard_state"):
        if (record := json.loads(details)).get("stamp"):
            table = record["name"] if "schema" in record else record["name"][1]
            record["stamp"] = db.execute(f"SELECT '{table}'::regclass::oid::text")[0][0]
            rows = f"SELECT concat(count(*), ' ', sum(xmin::text::bigint)) FROM {table}"
            query = f"SELECT md5(ev_action::text) FROM pg_rewrite WHERE ev_class = {record['stamp']}"
            if record.get("contents"):
                record["contents"] = (db.execute(query) or db.execute(rows))[0][0]
            updates.append(f"UPDATE sqlguard_state SET details = $${json.dumps(record)}$$ WHERE id = '{key}'")
    db.execute(*updates)


@pytest.fixture(params=[1, 2])
def version(request):
    return request.param


@pytest.fixture
def old(db, version):
    return restored(db, version)


def without_state(db):
    tables, views = db.snapshot()
    return tables | {"sqlguard_state": None}, views


def test_nothing_reruns_because_of_the_upgrade(old, version):
    before = without_state(old)
    assert "keep.sql is left alone" in old.run("--dry-run").err
    assert old.execute("SELECT DISTINCT version FROM sqlguard_state") == [(version,)]
    assert (old.ran("migrations"), old.ran(), old.ran(), without_state(old)) == ([], [], [], before)
    assert old.execute("SELECT DISTINCT version FROM sqlguard_state") == [(2,)]
    old.folder.write({file.name: f"-- A note.\n{file.read_text()}" for file in old.folder.root.glob("*.sql")})
    assert old.ran() == []


def test_a_build_reruns_after_it_and_a_change_is_left_alone(old, version):
    old.folder.write({"sale.sql": SALE})
    assert set(old.ran()) == {"sale.sql", "sale_index.sql", "schema.sql", "load.sql", "seen.sql", "list.sql"}
    assert (old.rows("seen"), old.rows("history"), old.rows("price")) == ([(5,), (30,)], [(2,)], [(500, None)])
    assert ("sqlguard_kept_1_stock" in old.tables()) == (version == 1)
    assert "would pile up" in old.refusal("--force", "keep.sql")
    old.folder.write({"02_cents.sql": "UPDATE price SET p = p * 1000"})
    assert "02_cents.sql:1: UPDATE writes to" in old.refusal()


def test_format_1_loses_no_earlier_edit_by_hand(db):
    old = restored(db, 1)
    old.execute("UPDATE stock SET n = 7 WHERE n = 5")
    assert (len(old.ran("--force", "load.sql")), old.rows("sqlguard_kept_1_stock")) == (3, [(7,), (20,)])
    tables = old.tables()
    assert (len(old.ran("--force", "load.sql")), old.tables()) == (3, tables)


@pytest.mark.parametrize("by_hand", ["INSERT INTO stock VALUES (7)", "CREATE INDEX mine ON stock (n)"])
def test_what_others_added_before_it_is_not_taken_for_the_runs_own(sqlite, version, by_hand):
    old = restored(sqlite, version)
    old.execute(by_hand)
    assert old.ran() == []
    assert "stock has" in old.refusal("--force", "load.sql")


def test_what_changes_made_or_purged_outlasts_their_scripts(db):
    old = restored(db, 2)
    for script in ("04_purge.sql", "keep.sql", "migrations/V1__users.sql", "migrations/V2__seed.sql"):
        (old.folder.root / script).unlink()
    assert "archive may be the only copy" in old.refusal("--force")
    assert old.run("--clean", "--replace", "archive", "--replace", "old_price").code == 0
    assert old.tables() == {"history", "inbox", "price", "users"}


@pytest.mark.parametrize("db", ROUTINES, indirect=True)
def test_a_routine_that_format_2_made_is_the_runs_own(db):
    old = restored(db, 2)
    old.folder.write({"one.sql": ROUTINES[db.kind]["one.sql"].replace("1", "2")})
    assert (old.ran(), old.ran(), old.execute("SELECT one()")) == (["one.sql"], [], [(2,)])


def test_a_later_format_is_refused(sqlite):
    sqlite.folder.write({"a.sql": "CREATE TABLE t (n int)"})
    sqlite.ran()
    sqlite.execute("UPDATE sqlguard_state SET version = 3")
    result = sqlite.run()
    assert (result.code, "not 3; upgrade it" in result.err) == (2, True)
