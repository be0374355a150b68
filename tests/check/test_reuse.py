"""After an edit, only the scripts that depend on it are checked again, and the findings are those of a fresh run."""

from datetime import date, timedelta
from types import SimpleNamespace

import pytest
from support import FULL_JOIN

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


def test_an_exception_expires_though_no_file_has_changed(folder, monkeypatch):
    comment = f"-- sqlguard: ignore-file[full-outer-join] expires {date.today()}\n"
    assert folder.write({"a.sql": comment + FULL_JOIN}).findings() == []
    tomorrow = SimpleNamespace(today=lambda: date.today() + timedelta(days=1))
    for module in ("check.runs", "project.project"):
        monkeypatch.setattr(f"sqlguard.{module}.date", tomorrow)
    assert ("a.sql", 2, "full-outer-join") in folder.findings()
