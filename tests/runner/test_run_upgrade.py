"""Run state that earlier releases wrote. `cases/run-state-1` has dumps of databases that commit e4f361e built."""

import json
import re
from hashlib import sha256

import pytest
from servers import Db
from support import CASES

FORMAT_1 = CASES / "run-state-1"
SCRIPTS = json.loads((FORMAT_1 / "scripts.json").read_text())


@pytest.fixture
def old(db):
    dump = (FORMAT_1 / f"{db.kind}.sql").read_text()
    if db.kind == "mariadb":
        # A view's stamp holds the name of its database, so the dump goes back under that name.
        db.execute("DROP DATABASE IF EXISTS format_1", "CREATE DATABASE format_1")
        db = Db(db.folder, db.kind, db.url.replace(f"/{db.engine.url.database}?", "/format_1?"))
    db.execute(*dump.strip().removesuffix(";").split(";\n"))
    # A PostgreSQL table's stamp is its OID, which no dump keeps.
    for table, oid in json.loads(found[1]).items() if (found := re.match("-- OIDs: (.*)", dump)) else ():
        db.execute(
            f"""UPDATE sqlguard_state SET details = replace(details, '"{oid}"', '"' || '{table}'::regclass::oid || '"')"""
        )
    db.folder.write(SCRIPTS | {"reports/list.txt": (FORMAT_1 / f"{db.kind}.txt").read_bytes()})
    return db


def without_state(db):
    tables, views = db.snapshot()
    return tables | {"sqlguard_state": None}, views


def test_nothing_reruns_because_of_the_upgrade(old):
    before = without_state(old)
    assert old.ran("--dry-run", status="planned") == []
    assert old.execute("SELECT DISTINCT version FROM sqlguard_state") == [(1,)]
    assert (old.ran("migrations"), old.ran(), old.ran(), without_state(old)) == ([], [], [], before)
    assert old.execute("SELECT DISTINCT version FROM sqlguard_state") == [(2,)]
    old.folder.write({name: f"-- A note.\n{sql}" for name, sql in SCRIPTS.items()})
    assert old.ran() == []


def test_a_build_reruns_after_it_and_loses_no_earlier_edit_by_hand(old):
    old.execute("UPDATE stock SET n = 7 WHERE n = 5")
    old.folder.write({"sale.sql": SCRIPTS["sale.sql"].replace("20", "30")})
    assert set(old.ran()) == {"sale.sql", "sale_index.sql", "schema.sql", "load.sql", "seen.sql", "list.sql"}
    assert (old.rows("seen"), old.rows("sqlguard_kept_1_stock"), old.rows("history")) == (
        [(5,), (30,)],
        [(7,), (20,)],
        [(2,)],
    )
    tables = old.tables()
    assert (len(old.ran("--force", "sale.sql", "list.sql")), old.tables()) == (6, tables)


@pytest.mark.parametrize("by_hand", ["INSERT INTO stock VALUES (7)", "CREATE INDEX mine ON stock (n)"])
def test_what_others_added_before_it_is_not_taken_for_the_runs_own(old, by_hand):
    old.execute(by_hand)
    assert old.ran() == []
    assert "stock has" in old.refusal("--force")


def test_a_change_that_was_edited_before_it_is_refused(old):
    old.folder.write({"02_cents.sql": SCRIPTS["02_cents.sql"].replace("100", "1000")})
    assert "02_cents.sql was edited after it ran" in old.refusal()


def test_format_2_knows_a_change_by_this_digest_and_a_later_format_is_refused(sqlite):
    sqlite.execute("CREATE TABLE t (n int, s text)")
    sqlite.folder.write(
        {"a.sql": "insert into t values (1.5, 'a  b'), (-2, NULL); UPDATE \"t\" SET n = n*2 WHERE s<>'x'"}
    )
    sqlite.ran()
    identity = sha256(b"INSERTINTOTVALUES(1.5,'a  b'),(-2,NULL)\0UPDATE\"t\"SETN=N*2WHERES<>'x'").hexdigest()
    assert identity in str(sqlite.rows("sqlguard_state"))
    sqlite.execute("UPDATE sqlguard_state SET version = 3")
    result = sqlite.run()
    assert (result.code, "not 3; upgrade it" in result.err) == (2, True)
