"""What a person sees in a terminal, and what a pipe keeps."""

import os
import pty
import random
import re
import subprocess

import pytest
from rich.cells import cell_len
from support import BIN, FULL_JOIN

from sqlguard.reporters.fitted import fitted_lines

TSQL = 'dialect = "tsql"\n'
BUG = "SELECT 1 FROM claim c JOIN payment p ON p.claim_id = x.claim_id\n"


def screen(*arguments, columns=100):
    """Both streams, as a terminal shows them."""
    leader, follower = pty.openpty()
    env = {**os.environ, "TERM": "dumb", "COLUMNS": str(columns)}
    process = subprocess.Popen([BIN / "sqlguard", *arguments], stdout=follower, stderr=follower, env=env)
    os.close(follower)
    shown = b""
    with open(leader, "rb", buffering=0) as terminal:
        try:
            while part := terminal.read(65536):
                shown += part
        except OSError:  # How Linux says that the other end has closed.
            pass
    assert process.wait() in (0, 1), shown
    return shown.decode().replace("\r\n", "\n")


def joins(*pairs):
    return "".join(f"SELECT 1 FROM {one}.t a JOIN {other}.u b ON b.id = a.id\n" for one, other in pairs)


def folded(text):
    return [(int(count), line) for count, line in re.findall(r"(?m)^ *(\d+) \| (.*\w = \[.*)$", text)]


@pytest.fixture
def crossed(folder):
    pairs = [("hr", "fin")] * 20 + [("FIN", "HR")] * 5 + [("hr", f"s{n}") for n in range(12)]
    return folder.write({"sqlguard.toml": TSQL, "a_bug.sql": BUG, "joins.sql": joins(*pairs)})


def test_the_last_screen_has_the_fault_and_the_folded_policy(crossed):
    text = screen("check")
    assert len(text.splitlines()) < 30
    assert text.startswith("error[unresolved-join-key]")
    assert folded(text)[0] == (25, 'allow = [{ between = ["fin", "hr"] }]')
    assert "and 5 more, on 5 lines that `--select cross-schema-join` lists" in text
    assert text.splitlines()[-7:] == [
        "Faults",
        "  unresolved-join-key  1 error",
        "Policy",
        "  cross-schema-join    37 errors",
        "Start with the error of unresolved-join-key: add `--select unresolved-join-key`",
        "  at a_bug.sql:1:23",
        "38 errors in 2 files, 38 statements",
    ]


def test_a_flag_and_a_pipe_show_every_finding(crossed):
    assert screen("check", "--show-all").count("--> ") == 38
    assert len(crossed.sqlguard("check").out.splitlines()) == 38
    assert sum(count for count, _ in folded(screen("check", "--select", "cross-schema-join"))) == 37


@pytest.mark.parametrize(
    ("rule", "files"),
    [
        ("cross-schema-join", {"a.sql": joins(*[("hr", "fin")] * 8, *[("x.dbo", "[y z].dbo")] * 4)}),
        ("full-outer-join", {"a.sql": FULL_JOIN * 8, "old/a.sql": FULL_JOIN * 4}),
    ],
)
def test_a_folded_line_approves_as_many_findings_as_it_counts(folder, rule, files):
    folder.write({"sqlguard.toml": TSQL, **files})
    lines = folded(screen("check"))
    assert [count for count, _ in lines] == [8, 4]
    for count, line in lines:
        folder.write({"sqlguard.toml": f"{TSQL}[rules.{rule}]\n{line}"})
        assert len(folder.findings()) == 12 - count


def test_writes_fold_by_table(folder):
    config = TSQL + '[rules.protected-table-write]\ntables = ["dbo.pay", "dbo.log"]'
    writes = {f"etl/{n}.sql": "INSERT INTO dbo.pay VALUES (1)\n" * 2 for n in range(5)}
    folder.write({"sqlguard.toml": config, "log.sql": "INSERT INTO dbo.log VALUES (1)", **writes})
    text = screen("check")
    assert folded(text) == [
        (10, 'dbo.pay  writers = ["etl/0.sql", "etl/1.sql", "etl/2.sql"]  # and 2 more'),
        (1, 'dbo.log  writers = ["/log.sql"]'),
    ]
    assert "add it to its entry in [rules.protected-table-write]" in text


PLUGIN = """
from sqlguard.api import Finding, hookimpl, rule

@rule("no-joins", kind="{}")
def no_joins(script):
    return [Finding(join.location, "a join", join.subject) for join in script.joins]

@hookimpl
def sqlguard_rules():
    return [no_joins]
"""


def test_a_plugin_says_whether_its_rule_is_a_policy(folder):
    folder.write({"sqlguard.toml": 'plugins = ["own.py"]', "a.sql": joins(*[("s", "s")] * 11)})
    folder.write({"own.py": PLUGIN.format("policy")})
    assert folded(screen("check")) == [(11, 'exclude = ["/a.sql"]')]
    folder.write({"own.py": PLUGIN.format("fault")})
    assert screen("check").count("--> ") == 11
    folder.write({"own.py": PLUGIN.format("polcy")})
    assert "neither 'fault' nor 'policy'" in folder.spawn("check").err


def test_the_worst_faults_are_drawn_last_and_a_few_of_a_policy_keep_their_frames(folder):
    folder.write({"sqlguard.toml": TSQL, "a.sql": FULL_JOIN, "b.sql": BUG, "c.sql": "EXEC (@sql)"})
    assert re.findall(r"--> (\w)", screen("check")) == ["c", "b", "a"]


def test_gaps_fold_by_cause(folder):
    folder.write({"sqlguard.toml": TSQL, **{f"{n}.sql": "SELECT 1 FROM t\nEXEC (@sql)" for n in range(9)}})
    text = screen("check")
    assert (text.count("--> "), text.count("also at"), "and at 3 more places" in text) == (1, 5, True)
    assert "0.sql:2 and 8 more places were not analysed: dynamic SQL" in screen("mine")
    assert folder.sqlguard("mine").err.count("was not analysed") == 9


@pytest.mark.parametrize(
    ("sql", "reason", "stopped_at"),
    [
        ("SELECT 1;\nSELECT 1\nFROM t JOIN\n= u ON 1 = 1;\nSELECT 2", "does not parse as postgres, near '", [4]),
        ("SELECT 1;\nUPDATE t\n[% IF old %] SET a = 1", "it holds a template tag that is not rendered", [3]),
        ("SELECT 1;\nSELECT 1\nFROM t JOIN\n= u ON 1 = 1", "(to line 4), because of line 4: ", [4]),
        ("SELECT 1;\n====== 9434765919", "not a known statement in postgres, near '=", []),
    ],
)
def test_a_gap_names_its_cause_and_where_reading_stopped(folder, sql, reason, stopped_at):
    (gap,) = folder.write({"a.sql": sql}).data("check", "--dialect", "postgres")["findings"]
    assert reason in gap["message"]
    assert (gap["line"], [each["line"] for each in gap["related"]]) == (2, stopped_at)


def test_a_piped_finding_keeps_its_chain(folder):
    sql = "SELECT id INTO #a FROM hr.t\nSELECT id INTO #b FROM #a\nSELECT 1 FROM #b b JOIN fin.u u ON u.id = b.id"
    (finding,) = folder.write({"sqlguard.toml": TSQL, "a.sql": sql}).data("check")["findings"]
    chain = [f"{each['message']} at a.sql:{each['line']}" for each in finding["related"]]
    assert len(chain) == 2
    assert folder.sqlguard("check").out.rstrip("\n").split("; ")[1:] == chain


def test_a_cut_list_says_how_much_was_cut(folder):
    folder.write({"sqlguard.toml": TSQL, "a.sql": joins(*[("s", "s")] * 5)})
    assert "--limit shows 2 of 5 relationships" in folder.sqlguard("mine", "--limit", "2").err


@pytest.mark.parametrize("columns", [60, 80, 120])
def test_a_wide_table_fits_the_terminal_and_is_whole_in_a_pipe(folder, columns):
    sql = "".join(f"SELECT id INTO warehouse.monthly_summary_{n:03} FROM raw.visits\n" for n in range(80))
    folder.write({"sqlguard.toml": TSQL, "etl/load.sql": sql})
    text = screen("impact", "raw.visits", columns=columns)
    assert max(map(len, text.splitlines())) <= columns
    (cut,) = re.findall(r"\((\d+)\s+more\)", re.sub(r"raw.visits.*", "", text))
    assert len(re.findall(r"0\d\d", text)) + int(cut) == 80
    assert folder.sqlguard("impact", "raw.visits").out.count("monthly_summary") == 80


def test_wrapping_loses_nothing(monkeypatch):
    rng = random.Random(20)
    for _ in range(200):
        monkeypatch.setenv("COLUMNS", str(room := rng.randint(30, 90)))
        row = ["".join(rng.choices(letters, k=rng.randint(1, 150))) for letters in ("aB_ ", "cD/", "表é.")]
        lines = list(fitted_lines([["1", "2", "3"], row]))[1:]
        assert max(map(cell_len, lines)) <= room
        for cell in row:
            assert [c for c in "".join(lines) if c in cell.replace(" ", "")] == list(cell.replace(" ", ""))


def test_a_piped_finding_says_what_is_in_doubt(folder):
    folder.write({"ddl.sql": "CREATE TABLE t (id int)", "a.sql": "SELECT nope FROM t"})
    assert "; in doubt: the DDL in ddl.sql may be out of date (if it is current" in folder.sqlguard("check").out
