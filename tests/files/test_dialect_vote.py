"""With no `dialect`, a file whose own text leaves it open takes that of the files around it."""

import time
import tomllib

import pytest

from sqlguard.files import trees
from sqlguard.reading import detection

MYSQL = "CREATE TABLE t (id INT AUTO_INCREMENT) ENGINE=InnoDB;\n"
POSTGRES = "CREATE FUNCTION f() RETURNS void LANGUAGE plpgsql AS $$ BEGIN END $$;\n"
TSQL = "SET NOCOUNT ON\nGO\n"
# A string to MySQL, and a column to the others.
PLAIN = 'SELECT 1 FROM a JOIN b ON b.x = "x";\n'
CAST = "select id::int from {{ ref('a') }}\n"


def dialects(folder, *options):
    return {name: entry["INFO"]["dialect"] for name, entry in folder.data("schema", "--per-file", *options).items()}


def table(name):
    return f"CREATE TABLE {name} (id INT);\n"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        pytest.param({}, "ansi", id="alone"),
        pytest.param({"ddl/t.sql": MYSQL}, "mysql", id="one-clear-file"),
        pytest.param({"ddl/t.sql": MYSQL.encode("utf-16")}, "mysql", id="in-utf-16"),
        pytest.param({"a.sql": MYSQL, "b.sql": POSTGRES}, "ansi", id="a-tie"),
        pytest.param({"a.sql": TSQL, "b.sql": TSQL, "c.sql": TSQL, "q/d.sql": POSTGRES}, "postgres", id="own-folder"),
        pytest.param(
            {"a.sql": MYSQL, "q/d.sql": "SELECT isnull(x) FROM t"}, "mysql", id="a-faint-sign-overturns-nothing"
        ),
        pytest.param({".sqlfluff": "[sqlfluff]\ndialect = redshift\n", "a.sql": POSTGRES}, "redshift", id="sqlfluff"),
        pytest.param({"q/Db.sqlproj": "<Project/>"}, "tsql", id="database-project"),
        pytest.param({"sqitch.conf": "[core]\n\tengine = pg\n"}, "postgres", id="sqitch"),
        pytest.param({"requirements.txt": "dbt-core\ndbt-snowflake==1.9\n"}, "snowflake", id="adapter"),
        pytest.param({"profiles.yml": "a:\n  type: duckdb\nb:\n  type: snowflake\n"}, "ansi", id="two-profiles"),
    ],
)
def test_a_plain_file_takes_its_neighbours_dialect(folder, files, expected):
    assert dialects(folder.write({**files, "q/plain.sql": table("p")}))["q/plain.sql"] == expected


def test_clear_signs_outrank_the_vote(folder):
    folder.write({"a.sql": TSQL, "b.sql": TSQL, "c.sql": MYSQL})
    assert dialects(folder)["c.sql"] == "mysql"


def test_a_statement_that_cannot_be_read_does_not_move_a_file_to_another_dialect(folder):
    folder.write({"a.sql": MYSQL, "b.sql": table("b") + 'SELECT "a" FROM b c d;\nSELECT 1 FROM c JOIN d e f;\n'})
    assert dialects(folder)["b.sql"] == "mysql"


def test_the_cache_follows_the_vote_and_reads_only_what_changed(repo, monkeypatch):
    monkeypatch.setattr(trees.time, "time_ns", lambda now=time.time_ns: now() + 10**10)
    repo.commit({"a.sql": MYSQL, "b.sql": table("b")})
    assert dialects(repo)["b.sql"] == "mysql"
    cast, ballot = [], detection.ballot
    monkeypatch.setattr(detection, "ballot", lambda data: cast.append(data) or ballot(data))
    repo.commit({"a.sql": POSTGRES})
    assert dialects(repo)["b.sql"] == "postgres"
    assert cast == [POSTGRES.encode()]
    assert dialects(repo) == dialects(repo, "--no-cache")


def test_the_hook_counts_every_tracked_file_and_no_other(repo):
    repo.commit({"a.sql": MYSQL, "b.sql": PLAIN})
    before = repo.findings("--tracked", "b.sql")
    repo.write({"c.sql": POSTGRES, "d.sql": POSTGRES, ".sqlfluff": "dialect = postgres"})
    assert repo.findings("--tracked", "b.sql") == before != repo.findings("b.sql")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        pytest.param({"models/c.sql": "select iff(x, 1, 0) from {{ ref('a') }}"}, "snowflake", id="by-signs"),
        pytest.param(
            {"profiles.yml": "shop:\n  outputs:\n    dev:\n      type: snowflake\n"}, "snowflake", id="profile"
        ),
        pytest.param({}, None, id="undecided"),
    ],
)
def test_init_proposes_the_dialect_that_won(folder, files, expected):
    folder.write({"dbt_project.yml": "name: shop", "models/a.sql": CAST, "models/b.sql": CAST, **files})
    assert folder.sqlguard("init").code == 0
    assert tomllib.loads((folder.root / "sqlguard.toml").read_text()).get("dialect") == expected
