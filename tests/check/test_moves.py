"""Baseline entries follow a file that moves, and no other file."""

import random

import pytest
from support import FULL_JOIN

LOAD = f"-- Nightly load of the claims ledger, for finance\nSELECT total, due FROM ledger WHERE paid = 0;\n{FULL_JOIN}"
UNRELATED = (
    f"-- Rota of ward staff by week\nSELECT nurse, shift, bed INTO #w FROM rota ORDER BY week DESC;\n{FULL_JOIN}"
)


@pytest.fixture
def adopted(repo):
    repo.write({"etl/load.sql": LOAD, "stays.sql": "SELECT 1"}).sqlguard("baseline")
    repo.commit()
    return repo


@pytest.mark.parametrize("commits", [0, 1, 2])
@pytest.mark.parametrize(("text", "expected"), [(LOAD, 0), (UNRELATED, 1)], ids=["same", "unrelated"])
def test_a_file_with_a_deleted_ones_name_must_be_like_it(adopted, commits, text, expected):
    adopted.git("rm", "etl/load.sql")
    if commits == 2:
        adopted.commit()
    adopted.write({"ward/load.sql": text})
    if commits:
        adopted.commit()
    assert adopted.sqlguard("check").code == expected


def test_a_move_is_followed_through_many_later_commits_and_a_rewrite(adopted):
    adopted.git("mv", "etl/load.sql", "nightly.sql")
    for n in range(20):
        adopted.commit({f"{n}.sql": "SELECT 1"})
    assert adopted.write({"nightly.sql": UNRELATED}).sqlguard("check", "--fail-on-stale").code == 0


def test_a_move_is_followed_in_a_shallow_clone(adopted, tmp_path, monkeypatch):
    adopted.git("mv", "etl/load.sql", "nightly.sql")
    adopted.commit()
    adopted.git("clone", "--depth", "1", adopted.root.as_uri(), tmp_path / "shallow")
    monkeypatch.chdir(tmp_path / "shallow")
    assert adopted.sqlguard("check", "--fail-on-stale").code == 0


@pytest.mark.parametrize("history", ["none", "uncommitted", "committed"])
@pytest.mark.parametrize("new_path", ["new/{n}.sql", "new/{shuffled}x.sql", "{shuffled}/load.sql"])
def test_many_files_that_share_a_finding_are_each_followed(folder, history, new_path):
    texts = [f"{FULL_JOIN};SELECT 1 FROM t{n} FULL JOIN u{n} ON u{n}.i = t{n}.i\n" * (1 + n % 3) for n in range(40)]
    folder.write({f"old/{n}.sql": text for n, text in enumerate(texts)}).sqlguard("baseline")
    if history != "none":
        folder.git("init", "-q")
        folder.commit()
    for n, shuffled in enumerate(random.Random(1).sample(range(40), 40)):
        (folder.root / f"old/{n}.sql").unlink()
        folder.write({new_path.format(n=n, shuffled=shuffled): f"-- moved{n}\n{texts[n]}"})
    if history == "committed":
        folder.commit()
    assert folder.sqlguard("check", "--fail-on-stale").code == 0
