"""The cache and the workers never change an answer."""

import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import time

import pytest
from support import BIN, CHECKOUT, CLEAN, FULL_JOIN, run

from sqlguard.files import trees

PIECES = [
    "CREATE TABLE s.a (id int PRIMARY KEY, x int);",
    "CREATE TABLE s.b (id int PRIMARY KEY, a_id int REFERENCES s.a);",
    "ALTER TABLE s.a ADD y int;",
    "CREATE VIEW v AS SELECT id, x FROM s.a;",
    "UPDATE v SET x = 1;",
    "SELECT 1 FROM a JOIN t.c ON c.id = a.y;",
    "SELECT 1 FROM s.a JOIN s.b ON b.id = a.id;",
    "SELECT 1 FROM l JOIN p ON p.id = l.pat_key;",
    "SELECT 1 FROM l JOIN p ON p.id = l.pat_key;",
    "SELECT 1 FROM l JOIN p ON p.id = l.lab_id;",
    "-- sqlguard: ignore[full-outer-join]\n",
    FULL_JOIN,
    "SELEC;",
]
# Enough bytes and statements that workers are worth starting.
BULK = {f"bulk/{n}.sql": f"/* {'.' * 40_000} */" + f"SELECT {n} FROM z;" * 300 + FULL_JOIN for n in range(4)}


@pytest.fixture
def settled(monkeypatch):
    """Trust timestamps at once, as the cache does for files that are two seconds old."""
    monkeypatch.setattr(trees, "SETTLING_NS", 0)


def database(folder):
    [file] = (folder.root / ".sqlguard_cache").glob("*.sqlite")
    return file


def script(folder, code):
    folder.write({"../main.py": f"import sys\nfrom sqlguard.cli import main\n{code}"})
    return run([sys.executable, "../main.py"], folder.root)


@pytest.mark.parametrize("seed", range(3))
def test_cached_uncached_serial_and_parallel_runs_agree_through_random_changes(folder, settled, seed):
    rng = random.Random(seed)
    folder.write({**BULK, "sqlguard.toml": '[rules.protected-table-write]\ntables = ["s.a"]'})
    for step in range(14):
        files = sorted(folder.root.glob("*.sql"))
        action = rng.choice(["write", "write", "write", "rename", "delete"]) if step > 4 else "write"
        if action == "write" or not files:
            folder.write({f"{rng.randrange(8)}.sql": "\n".join(rng.sample(PIECES, 4))})
        elif action == "rename":
            rng.choice(files).replace(folder.root / f"{rng.randrange(8)}.sql")
        else:
            rng.choice(files).unlink()
        time.sleep(0.02)
        for command in (["check"], ["mine"]) if step % 7 == 6 else (["check"],):
            expected = folder.sqlguard(*command, "--format", "json", "--no-cache", "--jobs", "1")
            assert folder.sqlguard(*command, "--format", "json") == expected
        if step % 7 == 6:
            assert folder.spawn("check", "--no-cache", "--jobs", "3") == folder.sqlguard("check", "--jobs", "1")
            one = next(folder.root.glob("*.sql")).name
            assert folder.findings(one) == [finding for finding in folder.findings() if finding[0] == one]


def test_an_edit_that_keeps_the_size_and_modification_time_is_seen(folder, settled):
    path = folder.write({"a.sql": CLEAN}).root / "a.sql"
    before = path.stat()
    time.sleep(0.02)
    assert folder.findings() == []
    path.write_text(FULL_JOIN)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    time.sleep(0.02)
    assert len(folder.findings()) == 1


def test_a_change_of_settings_is_seen(folder, settled):
    folder.write({"a.sql": "SELECT x INTO t FROM u"})
    assert [len(folder.findings("--protect", "t", "--dialect", name)) for name in ("tsql", "mysql", "tsql")] == [
        1,
        0,
        1,
    ]


def test_with_nothing_changed_no_parser_is_imported(folder):
    folder.write({"dbt_project.yml": "name: x", "models/a.sql": "select {{ x }} from a", "b.sql": FULL_JOIN}).spawn(
        "check"
    )
    probe = "main(['check']); print(sorted({'sqlglot', 'jinja2', 'yaml', 'rich'} & set(sys.modules)))"
    assert script(folder, probe).out.endswith("\n[]\n")


@pytest.mark.parametrize("seed", range(8))
def test_a_damaged_cache_changes_nothing(folder, settled, seed):
    rng = random.Random(seed)
    expected = folder.write({f"{n}.sql": piece for n, piece in enumerate(PIECES)}).sqlguard("check")
    data = bytearray(database(folder).read_bytes())
    used = [at for at, byte in enumerate(data) if byte]
    for at in rng.sample(used, 2**seed):
        data[at] = rng.randrange(256)
    database(folder).write_bytes(data[: rng.choice([len(data), len(data), len(data) // 2])])
    assert folder.sqlguard("check") == folder.sqlguard("check") == expected
    assert folder.sqlguard("mine") == folder.sqlguard("mine", "--no-cache")


def test_concurrent_runs_and_a_kill_in_mid_write(folder):
    expected = folder.write(BULK).spawn("check", "--no-cache").out
    runs = [subprocess.Popen([BIN / "sqlguard", "check"], stdout=subprocess.PIPE, text=True) for _ in range(4)]
    assert [each.communicate()[0] for each in runs] == [expected] * 4
    half_written = (
        f"import os, sqlite3; c = sqlite3.connect({str(database(folder))!r}); c.execute('PRAGMA cache_size = 1');"
        "c.execute('UPDATE facts SET value = zeroblob(99999)'); os.kill(os.getpid(), 9)"
    )
    assert run([sys.executable, "-c", half_written], folder.root).code == -signal.SIGKILL
    assert folder.spawn("check", "--fail-on", "note", "bulk/0.sql").out == expected.splitlines(keepends=True)[0]


def test_a_checkout_where_no_cache_can_be_made(folder):
    assert len(folder.write({"a.sql": FULL_JOIN, ".sqlguard_cache": "a file in the way"}).findings()) == 1


def test_git_ignores_the_cache_and_one_that_is_committed_is_not_used(repo):
    repo.commit({"a.sql": FULL_JOIN})
    repo.sqlguard("check")
    assert repo.git("status", "--porcelain").out == ""
    repo.git("add", "-f", ".sqlguard_cache")
    shipped = database(repo).read_bytes()
    assert repo.write({"a.sql": CLEAN}).findings() == []
    assert database(repo).read_bytes() == shipped


def test_it_prunes_itself(folder):
    folder.write({f"{n}.sql": f"SELECT {n}" for n in range(700)}).sqlguard("check")
    for path in folder.root.glob("*.sql"):
        path.unlink()
    folder.write({"a.sql": CLEAN}).sqlguard("check")
    connection = sqlite3.connect(database(folder))
    assert connection.execute("SELECT count(*) FROM facts").fetchone() == (501,)
    connection.close()


def test_workers_can_be_spawned(folder):
    code = "if __name__ == '__main__':\n import multiprocessing as m; m.set_start_method('spawn'); main(['check', '--no-cache', '--jobs=2'])"
    assert script(folder.write(BULK), code).out == folder.sqlguard("check", "--jobs", "1").out != ""


@pytest.mark.skipif(sys.platform != "linux", reason="the fault is planted before a fork")
@pytest.mark.parametrize(
    ("fault", "cause"), [("os.kill(os.getpid(), 11)", "crashed"), ("time.sleep(99)", "took too long")]
)
def test_a_worker_that_dies_or_hangs_costs_one_file_and_is_not_remembered(folder, fault, cause):
    code = f"""import os, time
from sqlguard.mining import miner
from sqlguard.model import limits
limits.seconds_for, mine = lambda size: 3, miner.mine
miner.mine = lambda data, *rest: {fault} if b"poison" in data else mine(data, *rest)
main(["check", "--jobs=2"])"""
    folder.write({**BULK, "a.sql": f"{CLEAN} -- poison", "b.sql": FULL_JOIN})
    first, *others = script(folder, code).out.splitlines()
    message = f"not checked: the process that was reading this file {cause}"
    assert first.partition("; in doubt")[0] == f"a.sql:1:1: warning[unanalysed-sql] {message}"
    assert folder.sqlguard("check").out.splitlines() == others
    assert len(others) == 5


def test_a_change_to_a_nested_module_starts_a_new_cache(folder, tmp_path_factory):
    copy = tmp_path_factory.mktemp("copy")
    shutil.copytree(CHECKOUT / "sqlguard", copy / "sqlguard")
    folder.write({"a.sql": CLEAN})
    for comment in ("", "# changed\n"):
        with (copy / "sqlguard/reading/templates/tags.py").open("a") as module:
            module.write(comment)
        run([sys.executable, "-m", "sqlguard", "check"], folder.root, {"PYTHONPATH": str(copy)}, check=True)
    assert len(list((folder.root / ".sqlguard_cache").glob("*.sqlite"))) == 2
