"""`diff` tells every change to a table, and follows the changed columns downstream."""

import pytest
from question_cases import picked

TABLE = """CREATE TABLE p (id int PRIMARY KEY);
CREATE TABLE t (id int NOT NULL, name varchar(100), code text DEFAULT 'hunter2', p int CONSTRAINT positive CHECK (p > 4711));
CREATE INDEX by_name ON t (name);
"""
READERS = {
    "sqlguard.toml": 'dialect = "postgres"',
    "names.sql": "CREATE TABLE n AS SELECT name AS called, id FROM t",
    "called.sql": "SELECT called FROM n",
    "ids.sql": "SELECT id FROM n",
    "codes.sql": "SELECT 1 FROM t WHERE code = 'a'",
    "all.sql": "SELECT * FROM t",
    "fill.sql": "INSERT INTO t VALUES (1, 'a', 'b', 5000)",
}
# An action of ALTER TABLE, the same edit of the CREATE, and what either is told as.
EDITS = {
    "length": ("ALTER name TYPE varchar(30)", ("(100)", "(30)"), "changed column t.name: now varchar(30), no longer varchar(100)"),
    "required": ("ALTER name SET NOT NULL", ("(100)", "(100) NOT NULL"), "changed column t.name: now not null"),
    "optional": ("ALTER id DROP NOT NULL", (" NOT NULL", ""), "changed column t.id: no longer not null"),
    "default": ("ALTER code SET DEFAULT 'hunter3'", ("hunter2", "hunter3"), "changed column t.code: another default (?)"),
    "no default": ("ALTER code DROP DEFAULT", (" DEFAULT 'hunter2'", ""), "changed column t.code: no longer default (?)"),
    "key": ("ADD UNIQUE (id)", ("NOT NULL", "NOT NULL UNIQUE"), "added constraint t: unique (id)"),
    "foreign key": (
        "ADD CONSTRAINT up FOREIGN KEY (p) REFERENCES p ON DELETE CASCADE",
        ("p int", "p int CONSTRAINT up REFERENCES p ON DELETE CASCADE"),
        "added constraint up on t: foreign key (p), references p, on delete cascade",
    ),
    "check": (
        "DROP CONSTRAINT positive, ADD CONSTRAINT positive CHECK (p > 4712)",
        ("4711", "4712"),
        "changed constraint positive on t: another condition (?)",
    ),
    "index": ("OWNER TO me; DROP INDEX by_name", ("CREATE INDEX", "--"), "removed index by_name on t: index (name)"),
}  # fmt: skip


def told(repo):
    result = repo.sqlguard("diff", "HEAD", "--format", "json")
    assert not any(literal in result.out for literal in ("hunter", "4711", "4712"))
    rows = picked(result.json["changes"], "change", "kind", "name", "detail")
    return ["{} {} {}: {}".format(*row) for row in rows]


@pytest.mark.parametrize(("action", "edit", "words"), EDITS.values(), ids=EDITS)
def test_an_edit_and_a_migration_are_told_alike(repo, action, edit, words):
    repo.commit({"sqlguard.toml": READERS["sqlguard.toml"], "migrations/V1__t.sql": TABLE})
    assert told(repo.write({"migrations/V1__t.sql": TABLE.replace(*edit)})) == [words]
    repo.write({"migrations/V1__t.sql": TABLE, "migrations/V2__t.sql": f"ALTER TABLE t {action};"})
    assert told(repo) == [words]


def test_a_table_that_is_laid_out_anew_has_not_changed(repo):
    repo.commit({"t.sql": "CREATE TABLE t (a NUMERIC(9,2) DEFAULT (0), CHECK (a>0))"})
    assert told(repo.write({"t.sql": "create table T (\n  A numeric (9, 2) default 0,\n  check ((A > 0)))"})) == []


def test_a_table_that_is_defined_elsewhere_has_its_changes_told(repo):
    repo.commit(READERS)
    sql = "ALTER TABLE t ALTER name TYPE varchar(30), ALTER code SET DEFAULT 'hunter2'; CREATE INDEX i ON t (id);"
    assert told(repo.write({"alter.sql": sql})) == [
        "changed column t.name: varchar(30)",
        "changed column t.code: now default (?)",
        "added index i on t: index (id)",
    ]


@pytest.mark.parametrize(
    ("action", "scripts"),
    [
        ("ALTER TABLE t ALTER name TYPE varchar(30)", "all fill migrations/V1__t names called"),
        ("ALTER TABLE t DROP COLUMN code", "all codes fill"),
        ("ALTER TABLE t ADD COLUMN more int", "all fill"),
        ("CREATE INDEX by_code ON t (code)", ""),
        ("DROP TABLE t", "all codes fill names called ids"),
    ],
)
def test_only_those_who_use_a_changed_column_are_downstream(repo, action, scripts):
    repo.commit({**READERS, "migrations/V1__t.sql": TABLE})
    rows = repo.write({"migrations/V2__t.sql": action}).data("diff", "HEAD")["downstream"]
    assert [name.removesuffix(".sql") for name in picked(rows, "name")] == scripts.split()
