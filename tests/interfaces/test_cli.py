"""The contract of the command line: exit codes, paths, config and discovery."""

import json
import os
import signal
import subprocess
import tomllib

import jsonschema
import pytest
from support import BIN, CLEAN, FULL_JOIN, PROTECT, WARNING, run


def test_exit_codes_follow_fail_on(folder):
    folder.write({"clean.sql": CLEAN, "warn.sql": WARNING, "bad.sql": FULL_JOIN})
    codes = [
        folder.sqlguard("check", *arguments).code
        for arguments in (["clean.sql"], ["warn.sql"], ["warn.sql", "--fail-on", "warning"], [], ["--fail-on", "never"])
    ]
    assert codes == [0, 0, 1, 1, 0]


def test_a_pipe_gets_one_line_a_finding_and_the_summary_goes_to_stderr(folder):
    result = folder.write({"etl/a.sql": FULL_JOIN}).spawn("check")
    assert result.out == "etl/a.sql:1:23: error[full-outer-join] FULL OUTER JOIN of claim and payment\n"
    assert result.err == "  full-outer-join  1 error\n1 error in 1 file, 1 statement\n"


@pytest.mark.parametrize(
    ("config", "arguments", "cause"),
    [
        ("", ["check", "gone.sql"], "gone.sql: no such file"),
        ("", ["check", "notes.txt"], "no SQL files found"),
        ("", ["check", "--config", "gone.toml"], "gone.toml: No such file"),
        ("", ["check", "--format", "sariff"], "did you mean 'sarif'"),
        ("", ["check", "--format", "json", "--format", "sarif"], "same place"),
        ("", ["check", "--select", "full-join"], "did you mean 'full-outer-join'"),
        ("", ["check", "--select", ""], "at least one rule"),
        ("", ["check", "--dialect", "postgress"], "did you mean 'postgres'"),
        ("", ["check", "--jobs", "-1"], "--jobs"),
        ("", ["check", "--tracked"], "needs a git repository"),
        ("", ["check", "--output", "a.sql/out.txt"], "a.sql/out.txt"),
        ("", ["chek"], "did you mean 'check'"),
        ("", ["explain", "nothing"], "unknown rule"),
        ("dialect = ", ["check"], "not valid TOML"),
        ("dialect = 1", ["mine"], "'dialect': expected 'str'"),
        ('default_schema = "x"', ["check"], "did you mean 'default-schema'"),
        ('fail-on = "warn"', ["check"], "did you mean 'warning'"),
        ('exclude = ["*.sql"]', ["check"], "no SQL files found"),
        ('foreign-keys = ["a(x) -> b(y, z)"]', ["check"], "must read"),
        ('plugins = ["gone.py"]', ["check"], "no such file"),
        ("[rules.full-join]", ["check"], "did you mean 'full-outer-join'"),
        ('[rules.cross-schema-join]\nshard = ["a"]', ["check"], "did you mean 'shared'"),
        ('[rules.cross-schema-join]\nallow = [{ betwen = ["a", "b"] }]', ["check"], "did you mean 'between'"),
        (
            '[rules.protected-table-write]\ntables = [{ name = "a", allow = ["insrt"] }]',
            ["check"],
            "did you mean 'insert'",
        ),
        (
            'dialekt = "x"\nfail-on = "y"',
            ["check"],
            "unknown key 'dialekt' (did you mean 'dialect'?); unknown value 'y'",
        ),
    ],
)
def test_bad_usage_gives_one_line_and_exits_2(folder, config, arguments, cause):
    result = folder.write({"a.sql": CLEAN, "notes.txt": "", "sqlguard.toml": config}).sqlguard(*arguments)
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)
    assert cause in result.err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_config_saved_on_windows(folder, encoding):
    config = ("# café\n" + PROTECT).replace("\n", "\r\n").replace("tsql", "TSQL").encode(encoding)
    assert folder.write({"sqlguard.toml": config, "a.sql": "TRUNCATE TABLE dbo.patient"}).findings() == [
        ("a.sql", 1, "protected-table-write")
    ]


def test_severity_include_exclude_select_and_ignore(folder):
    config = '[tool.sqlguard.rules.full-outer-join]\nseverity = "note"\ninclude = ["etl"]\nexclude = ["**/old_*"]\n'
    folder.write({"pyproject.toml": config, "etl/a.sql": FULL_JOIN, "etl/x/old_a.sql": FULL_JOIN, "b.sql": FULL_JOIN})
    assert [(f["path"], f["severity"]) for f in folder.data("check")["findings"]] == [("etl/a.sql", "note")]
    assert folder.findings("--ignore", "full-outer-join") == folder.findings("--select", "unanalysed-sql") == []


def test_paths_narrow_the_report_but_the_whole_project_is_read(repo, monkeypatch):
    repo.write(
        {
            "db/sqlguard.toml": "",
            "db/ddl/t.sql": "CREATE TABLE a (id int);" + FULL_JOIN,
            "db/q/a.sql": "SELECT 1 FROM a JOIN b ON b.x = a.x",
        }
    )
    monkeypatch.chdir(repo.root / "db/q")
    assert repo.findings() == [("q/a.sql", 1, "unresolved-join-key")]
    assert repo.sqlguard("check").out.startswith("a.sql:1:")
    assert "file=db/q/a.sql," in repo.sqlguard("check", "--format", "github").out


def test_a_nested_project_is_checked_under_its_own_config(repo):
    repo.write(
        {
            "db/sqlguard.toml": PROTECT,
            "db/a.sql": "TRUNCATE TABLE dbo.patient",
            "other/a.sql": "TRUNCATE TABLE dbo.patient",
        }
    )
    assert repo.findings() == repo.findings("other/a.sql", "db/a.sql") == [("db/a.sql", 1, "protected-table-write")]
    assert repo.sqlguard("baseline").code == repo.sqlguard("check").code == 0
    assert (repo.root / "db/.sqlguard-baseline.json").exists()


def test_extensions_in_any_case_and_gits_ignores(repo):
    names = ["A.SQL", "b.Ddl", "c.pkb", "d.hql", "e.sql.j2"]
    repo.write({**dict.fromkeys([*names, "f.txt", "out/g.sql"], FULL_JOIN), ".gitignore": "out/"})
    assert [path for path, _, _ in repo.findings()] == names
    assert [path for path, _, _ in repo.findings("out")] == ["out/g.sql"]
    repo.write({"sqlguard.toml": 'extensions = ["TXT"]'})
    assert [path for path, _, _ in repo.findings()] == ["f.txt"]


def test_rules_and_explain(folder):
    folder.write({"sqlguard.toml": '[rules.full-outer-join]\nseverity = "off"'})
    severities = {rule["name"]: rule["severity"] for rule in folder.data("rules")["rules"]}
    assert (severities["full-outer-join"], severities["cross-schema-join"]) == ("off", "error")
    assert "## Bad" in folder.sqlguard("explain", "full-outer-join").out


def test_init_approves_nothing_and_overwrites_nothing(folder):
    join = "SELECT 1 FROM [clinical].[p] JOIN billing.c WITH (NOLOCK) ON c.id = p.id\nGO\n"
    folder.write({"a.sql": join * 2, "b.sql": "CREATE TABLE clinical.p (id INT)\nGO\n"})
    before = folder.findings()
    assert "sqlguard baseline" in folder.sqlguard("init").out
    config = (folder.root / "sqlguard.toml").read_text()
    assert tomllib.loads(config)["dialect"] == "tsql"
    assert '# { between = ["billing", "clinical"], reason = "" },  # 2 joins' in config
    assert folder.findings() == before != []
    assert folder.sqlguard("init").code == 2
    assert (folder.root / "sqlguard.toml").read_text() == config
    assert folder.write({"sqlguard.toml": config.replace("# { between", "{ between")}).findings() == []


def test_the_config_schema_knows_each_rules_options(folder):
    schema = json.loads(folder.sqlguard("rules", "--config-schema").out)
    jsonschema.validate(
        tomllib.loads(PROTECT + '[rules.cross-schema-join]\nallow = [{ between = ["a", "b"] }]'), schema
    )
    for wrong in (
        'dialect = "x"',
        "[rules.full-outer-join]\ntables = []",
        "[rules.unresolved-join-key]\nallow-range = 1",
    ):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(tomllib.loads(wrong), schema)


def test_a_closed_pipe_ends_quietly(folder):
    folder.write({"a.sql": FULL_JOIN * 3000})
    result = run(["sh", "-c", f"'{BIN}/sqlguard' check | head -n 1"], folder.root)
    assert (result.out.count("\n"), result.err) == (1, "")


def test_ctrl_c_ends_quietly(folder):
    plugin = "import sys, time\nprint('ready', file=sys.stderr, flush=True)\ntime.sleep(60)\n"
    folder.write({"a.sql": CLEAN, "slow.py": plugin, "sqlguard.toml": 'plugins = ["slow.py"]'})
    with subprocess.Popen(
        [BIN / "sqlguard", "check"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stderr.readline() == b"ready\n"
        os.kill(process.pid, signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"", 130)
