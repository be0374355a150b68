"""Nothing is lost silently, whatever the SQL is named and whichever stage of reading fails."""

import pytest

from sqlguard.mining import miner
from sqlguard.reading import masking, pieces

STATEMENT_WORDS = """apply audit cache call comment copy deny disable enable event export flashback import load macro
    noaudit package perform prepare purge refresh rename replace reset show throw undrop unload upsert""".split()
BODY = "SELECT a.id FROM x.a a, y.b b WHERE a.id = b.a_id{0} DELETE FROM x.c WHERE id = 1{0}"
SCRIPTS = {
    "tsql-schema": ("tsql", "CREATE PROCEDURE NAME.p AS EXEC NAME.q " + BODY.format("")),
    "tsql-procedure": ("tsql", "CREATE PROCEDURE NAME AS " + BODY.format("")),
    "tsql-trigger": ("tsql", "CREATE TRIGGER t ON NAME AFTER INSERT AS " + BODY.format("")),
    "tsql-call": ("tsql", "EXEC NAME " + BODY.format("")),
    "tsql-cursor": ("tsql", "DECLARE NAME CURSOR FOR " + BODY.format("")),
    "mysql-procedure": ("mysql", "CREATE PROCEDURE NAME() BEGIN " + BODY.format(";") + " END"),
    "mysql-trigger": ("mysql", "CREATE TRIGGER t AFTER INSERT ON NAME FOR EACH ROW BEGIN " + BODY.format(";") + " END"),
    "oracle-procedure": ("oracle", "CREATE PROCEDURE NAME.p AS BEGIN " + BODY.format(";") + " END;"),
    "oracle-package": ("oracle", "CREATE PACKAGE BODY NAME AS CURSOR c IS " + BODY.format(";") + " END;"),
    "postgres-function": ("postgres", "CREATE FUNCTION NAME.f() RETURNS void AS $$" + BODY.format(";") + "$$;"),
    "postgres-variable": ("postgres", "DO $$ BEGIN NULL; NAME := (" + BODY.format(");", 1).replace("1);", "1; END $$")),
}


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_name_spelt_like_a_statement_hides_nothing(folder, script):
    dialect, sql = SCRIPTS[script]
    names = [name for name in STATEMENT_WORDS if (dialect, name) != ("tsql", "deny")]
    mined = folder.write({f"{name}.sql": sql.replace("NAME", name) for name in names}).mine(dialect=dialect)
    assert mined.gaps == []
    assert {row["script_name"] for row in mined.joins} == {f"{name}.sql" for name in names}
    assert len([use for use in mined.data["tables"] if use["role"] == "writes"]) == len(names)


def gaps(mined):
    return [(gap["line"], gap["reason"].split()[1]) for gap in mined.gaps]


def test_sql_that_a_template_swallows_is_a_gap(folder, monkeypatch):
    monkeypatch.setattr(miner, "template_in", lambda text: text)
    sql = "-- {{{\nDELETE FROM a;\nSELECT 1 FROM b\nJOIN c ON c.i = b.i;\n-- }}}\n"
    assert gaps(folder.mine(sql, "sqlite")) == [(2, "DELETE"), (3, "SELECT"), (4, "JOIN")]


def test_sql_that_masking_swallows_is_a_gap(folder, monkeypatch):
    monkeypatch.setattr(masking._Masker, "_line_end", lambda self, start: len(self.text))
    sql = "DO $$ BEGIN\n  -- drop it\n  TRUNCATE a;\nEND $$;\n\\echo delete from b\nUPDATE c SET d = 'drop e';\n"
    assert gaps(folder.mine(sql, "postgres")) == [(6, "UPDATE")]


def test_sql_that_the_splitter_steps_over_is_a_gap(folder, monkeypatch):
    monkeypatch.setattr(pieces, "_starts_grant", lambda tokens, index: True)
    assert gaps(folder.mine("CREATE PROCEDURE audit AS\nSELECT a.i FROM a, b WHERE a.i = b.i", "tsql")) == [
        (2, "SELECT")
    ]


def test_stray_marks_before_a_table_are_no_operator(folder):
    assert folder.mine("SELECT 1 FROM t JOIN **u** ON 1 = 1;", "postgres").gaps
    assert not folder.mine("SELECT |/ a FROM t JOIN u ON u.i <~> t.i;", "postgres").gaps
