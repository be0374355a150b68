"""In a large project the cache answers questions about names, and always as the summaries themselves would."""

import random
import sqlite3

import pytest
from test_cache import PIECES, database

from sqlguard.catalogue.topics import TOPICS
from sqlguard.config.loading import Request
from sqlguard.files.template_rounds import TemplateRounds
from sqlguard.workspace import open_workspace

NAMES = ["patient_id", "Patient_ID", "pateint_id", "patients_id", "visit_date", "vist_date", "VisitDate", "ward"]
TABLES = ["visit", "Visit", "vist", "s.ward", "t.ward", "bed", "{{ ref('bed') }}", "{{ this }}", "#tmp"]
FORMS = [
    "SELECT x.{c}, {d} FROM {t} x JOIN {u} y ON y.{c} = x.{d};",
    "CREATE TABLE {t} ({c} int REFERENCES {u});",
    "INSERT INTO {t} SELECT {c} FROM {u};",
    "ALTER TABLE {t} DROP COLUMN {c};",
    "CREATE PROCEDURE {c} AS BEGIN EXEC {d}; END;\nGO",
    "CREATE TRIGGER {c} ON {t} AFTER INSERT AS DELETE FROM {u};\nGO",
    "GRANT SELECT ON {t} TO {c};",
    "-- CREATE TABLE {t} ({c} int);",
]


def some_script(rng):
    names = {"c": rng.choice(NAMES), "d": rng.choice(NAMES), "t": rng.choice(TABLES), "u": rng.choice(TABLES)}
    return "\n".join([rng.choice(PIECES), rng.choice(FORMS).format(**names)])


@pytest.fixture
def large(folder):
    filler = {f"filler/{n}.sql": f"SELECT column_{n} FROM table_{n};" for n in range(220)}
    folder.write({**filler, "sqlguard.toml": 'dialect = "tsql"\ndefault-schema = "s"'})
    return folder


def index_of(**request):
    return open_workspace(Request(**request)).load().project.catalogue.index


@pytest.mark.parametrize("seed", range(3))
def test_it_agrees_with_the_summaries_through_random_changes(large, seed):
    rng = random.Random(seed)
    paths = [f"{folder}{n}.sql" for folder in ("", "migrations/", "z/") for n in range(4)]
    large.write({path: some_script(rng) for path in paths[::2]}).sqlguard("check")
    words = {name.lower() for name in NAMES} | {"visit", "vist", "bed", "patient", "date"}
    keys = set()
    for _ in range(6):
        (large.root / rng.choice(paths)).unlink(missing_ok=True)
        large.write({path: some_script(rng) for path in rng.sample(paths, 2)})
        whole = index_of(cache=False)
        keys |= {(topic, key) for topic in TOPICS for key in whole.whole(topic) if "table_" not in key}
        keys |= {(topic, word) for topic in ("scripts with", "names with", "settled") for word in words}
        keys |= {("suspects", path) for path in paths}
        stored = index_of()
        assert {key: list(stored.answer(key)) for key in keys} == {key: list(whole.answer(key)) for key in keys}
        assert large.sqlguard("check") == large.sqlguard("check", "--no-cache")


def test_a_check_of_one_script_reads_few_summaries(large, monkeypatch):
    large.write({"ddl.sql": "CREATE TABLE visit (visit_id int);"}).sqlguard("check")
    read, summary = set(), TemplateRounds.summary
    monkeypatch.setattr(TemplateRounds, "summary", lambda self, key: read.add(key) or summary(self, key))
    large.write({"q.sql": "SELECT v.vist_id FROM visit v;"})
    assert large.findings("q.sql") == [("q.sql", 1, "unknown-column")]
    assert 0 < len(read) < 10


@pytest.mark.parametrize("table", ["summaries", "postings", "files"])
def test_damage_to_what_it_leads_to_changes_nothing(large, table):
    large.write({"ddl.sql": "CREATE TABLE visit (visit_id int);", "t.sql": "SELECT {{ x }} FROM visit;"})
    large.sqlguard("check")
    connection = sqlite3.connect(database(large))
    with connection:
        connection.execute(f"UPDATE {table} SET value = zeroblob(99)")
    connection.close()
    large.write({"q.sql": "SELECT v.vist_id FROM visit v;"})
    assert large.findings("q.sql") == [("q.sql", 1, "unknown-column")]
    assert large.sqlguard("check") == large.sqlguard("check", "--no-cache")
