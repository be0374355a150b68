"""After an edit, only the scripts that depend on it are checked again, and the findings are those of a fresh run."""

import random

import pytest

# It says that it is pure, and tells the test which scripts it was run on.
WITNESS = """
from pathlib import Path
from sqlguard.api import hookimpl, rule

@rule("witness", pure=True)
def witness(script):
    with Path("../checked").open("a") as log:
        print(script.path, file=log)
    return []

@hookimpl
def sqlguard_rules():
    return [witness]
"""
PROJECT = {
    "sqlguard.toml": 'dialect = "postgres"\nplugins = ["witness.py"]',
    "witness.py": WITNESS,
    "ward.sql": "CREATE TABLE ward (id int PRIMARY KEY, title text);",
    "stay.sql": "CREATE TABLE stay (id int PRIMARY KEY, ward_id int);",
    "view.sql": "CREATE VIEW named AS SELECT * FROM ward;",
    "by_view.sql": "SELECT 1 FROM named n JOIN rota r ON r.ward_id = n.id;",
    "by_stay.sql": "SELECT 1 FROM stay s JOIN bill b ON b.stay_id = s.id;",
    "apart.sql": "SELECT 1 FROM van v JOIN depot d ON d.depot_id = v.depot_id;",
}
EDITS = {
    "a query": ({"apart.sql": "SELECT 2 FROM van v JOIN depot d ON d.depot_id = v.depot_id;"}, {"apart.sql"}),
    "a table": ({"stay.sql": "CREATE TABLE stay (id int PRIMARY KEY);"}, {"stay.sql", "by_stay.sql"}),
    "a table under a view": ({"ward.sql": "CREATE TABLE ward (id int);"}, {"ward.sql", "view.sql", "by_view.sql"}),
    "a new table": ({"bill.sql": "CREATE TABLE bill (stay_id int);"}, {"bill.sql", "by_stay.sql"}),
    "the config": ({"sqlguard.toml": PROJECT["sqlguard.toml"] + "\n#"}, {n for n in PROJECT if n.endswith(".sql")}),
}


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_is_followed_to_what_depends_on_it_and_no_further(folder, name):
    edit, dependants = EDITS[name]
    folder.write(PROJECT).findings()
    log = folder.root.parent / "checked"
    log.write_text("")
    folder.write(edit).findings()
    checked = set(log.read_text().split())
    assert checked <= dependants
    # Whether a view's own script asks for the table under it is up to the rules.
    assert checked >= dependants - {"view.sql"}


CONFIG = """dialect = "postgres"
[rules.protected-table-write]
tables = ["s.a"]
[rules.restricted-data-flow]
flows = [{ from = ["s.a.x"], to = ["out.*"] }]
[rules.missing-required-filter]
tables = [{ name = "v", columns = ["y"] }]
"""
STATEMENTS = [
    "CREATE TABLE s.a (id int PRIMARY KEY, x int);",
    "CREATE TABLE s.a (id text PRIMARY KEY, x int, y int);",
    "CREATE TABLE t.a (id int PRIMARY KEY);",
    "CREATE TABLE s.b (id int PRIMARY KEY, a_id int REFERENCES s.a, n int);",
    "CREATE TABLE s.c (LIKE s.a);",
    "ALTER TABLE s.a ADD y int;",
    "ALTER TABLE s.a DROP COLUMN x;",
    "ALTER TABLE s.c RENAME TO d;",
    "DROP TABLE s.b;",
    "CREATE VIEW v AS SELECT * FROM s.a;",
    "CREATE VIEW v AS SELECT id, n AS x FROM s.b WHERE y = 1;",
    "CREATE VIEW w AS SELECT v.x AS z, v.id FROM v;",
    "CREATE TABLE mid AS SELECT z AS m FROM w;",
    "CREATE TABLE mid AS SELECT 1 AS m FROM out.q;",
    "INSERT INTO mid (m) SELECT x FROM a;",
    "CREATE TABLE out.q AS SELECT m FROM mid;",
    "INSERT INTO out.r SELECT f();",
    "CREATE FUNCTION f() RETURNS int LANGUAGE sql AS $$ SELECT x FROM s.a $$;",
    "CREATE FUNCTION f(k int) RETURNS int LANGUAGE sql AS $$ SELECT 1 $$;",
    "CREATE PROCEDURE p(k int) LANGUAGE sql AS $$ INSERT INTO out.p VALUES (k) $$;",
    "CALL p((SELECT x FROM v));",
    "UPDATE v SET x = 1 WHERE id = 1;",
    "SELECT 1 FROM a JOIN t.c ON c.id = a.y;",
    "SELECT 1 FROM w JOIN s.b ON b.id = w.id;",
    "SELECT sum(a.x) FROM s.a JOIN s.b ON b.a_id = a.id;",
    "SELECT d.x FROM s.d JOIN s.c ON c.y = d.id;",
    *["SELECT l.taken FROM l JOIN p ON p.id = l.pat_key;"] * 3,
    *["SELECT 1 FROM m JOIN n ON n.site_id = m.site_id JOIN o ON o.site_id = n.site_id;"] * 2,
    "SELECT n.site_id FROM m JOIN n ON n.surname = m.site_id;",
    "SELECT l.takne FROM l JOIN p ON p.id = l.lab_id;",
]
PATHS = [*(f"{name}.sql" for name in "abcdefghijkl"), *(f"migrations/V{number}__step.sql" for number in range(1, 5))]


@pytest.mark.parametrize("seed", range(6))
def test_reused_findings_are_those_of_a_fresh_run(folder, seed):
    rng = random.Random(seed)
    folder.write({"sqlguard.toml": CONFIG, "kept.sql": "SELECT 1;"})
    folder.write({path: "\n".join(rng.sample(STATEMENTS, 2)) for path in PATHS})
    for _ in range(25):
        path = rng.choice(PATHS)
        if rng.random() < 0.2:
            (folder.root / path).unlink(missing_ok=True)
        else:
            folder.write({path: "\n" * rng.randrange(2) + "\n".join(rng.sample(STATEMENTS, rng.randint(1, 2)))})
        asked = ["kept.sql", *rng.sample(sorted(each.name for each in folder.root.glob("*.sql")), 2)]
        for paths in (asked, []):
            assert folder.data("check", *paths) == folder.data("check", *paths, "--no-cache")
