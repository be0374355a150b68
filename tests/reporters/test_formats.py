"""Output formats, read back by the tools that consume them."""

import csv
import json
import os
import pty
import subprocess

import pytest
from junitparser import JUnitXml
from support import BIN, FULL_JOIN, run

ODD_NAME = "a,b: ü 100%.sql"
ODD_SQL = "SELECT 1 FROM [<b>{x\x1b[31m] FULL JOIN [[bold]](u) ##[error]]&] p ON p.nhs = '9434765919'\n"


@pytest.fixture
def odd(folder):
    return folder.write({ODD_NAME: ODD_SQL * 2, "::clean.sql": "SELECT 1", "sqlguard.toml": 'dialect = "tsql"'})


def in_terminal(folder, env):
    leader, follower = pty.openpty()
    environment = {key: value for key, value in os.environ.items() if key != "NO_COLOR"}
    process = subprocess.Popen(
        [BIN / "sqlguard", "check"], stdout=follower, env={**environment, "TERM": "xterm", **env}
    )
    os.close(follower)
    process.wait()
    with open(leader, "rb", buffering=0) as screen:
        return screen.read(65536).decode().replace("\r\n", "\n")


def test_a_terminal_gets_source_frames(folder):
    folder.write({"a.sql": "\n\t" + FULL_JOIN})
    assert in_terminal(folder, {"TERM": "dumb"}) == (
        "error[full-outer-join]: FULL OUTER JOIN of claim and payment\n"
        " --> a.sql:2:24\n"
        "  |\n"
        "2 | SELECT 1 FROM claim c FULL JOIN payment p ON p.claim_id = c.claim_id\n"
        "  |                       ^^^^^^^^^^^^^^^^^^^\n"
        "  = help: start from the table whose rows you want, and LEFT JOIN the other\n\n"
    )
    assert "31m" in in_terminal(folder, {})
    assert "31m" not in in_terminal(folder, {"NO_COLOR": "1"})


def test_names_stay_text_in_a_terminal_and_a_log(odd):
    screen = in_terminal(odd, {"TERM": "dumb"})
    assert "[bold](u)" in screen
    for text in (
        screen,
        odd.sqlguard("check").out,
        odd.sqlguard("check", "--format", "github").out,
        odd.sqlguard("mine").out,
    ):
        assert "\x1b" not in text
        assert "##[" not in text
    odd.write({"::clean.sql": FULL_JOIN})
    assert odd.sqlguard("check").out.startswith("./::clean.sql")


def test_several_formats_from_one_run_hold_no_literals(odd):
    odd.write(
        {
            "more.sql": "DELETE p WHERE nhs = = '9434765919'; SELEC '9434765919'; 9434765919;"
            "EXEC ('DELETE FROM s.' + f('9434765919')); SELECT 1 FROM a.t JOIN b.u ON u.x = t.x + 9434765919"
        }
    )
    names = ["json", "sarif", "github", "gitlab", "azure", "junit"]
    outputs = [word for name in names for word in ("--format", name, "--output", f"out/{name}")]
    result = odd.sqlguard("check", "--protect", "s.*", *outputs, "--format", "text")
    assert result.code == 1
    odd.sqlguard("baseline", "--protect", "s.*")
    for file in (*(odd.root / "out" / name for name in names), odd.root / ".sqlguard-baseline.json"):
        assert "unanalysed-sql" in file.read_text()
        assert "9434765919" not in file.read_text()


def test_one_identity_serves_json_sarif_and_gitlab(odd):
    own = [finding["fingerprint"] for finding in odd.data("check")["findings"]]
    results = odd.sqlguard("check", "--format", "sarif").json["runs"][0]["results"]
    issues = odd.sqlguard("check", "--format", "gitlab").json
    assert (
        own
        == [result["partialFingerprints"]["sqlguard/v1"] for result in results]
        == [i["fingerprint"] for i in issues]
    )
    assert len(set(own)) == len(own)
    odd.write({ODD_NAME: "\n\n" + ODD_SQL.lower() * 2})
    assert [finding["fingerprint"] for finding in odd.data("check")["findings"]] == own


def test_sarif(odd):
    odd.sqlguard("check", "--select", "full-outer-join", "--format", "sarif", "--output", "out.sarif")
    [sarif_run] = json.loads((odd.root / "out.sarif").read_text())["runs"]
    result = sarif_run["results"][0]
    assert sarif_run["columnKind"] == "unicodeCodePoints"
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "a%2Cb%3A%20%C3%BC%20100%25.sql"
    assert "{{x" in result["message"]["text"]
    assert "\\[bold\\](u)" in result["message"]["text"]
    run([BIN / "sarif", "csv", "out.sarif", "--output", "out.csv"], odd.root, check=True)
    with (odd.root / "out.csv").open() as file:
        assert [(row["Code"], row["Line"]) for row in csv.DictReader(file)] == [
            ("full-outer-join", "1"),
            ("full-outer-join", "2"),
        ]


def test_a_sarif_message_links_to_each_related_location(folder):
    sql = 'CREATE VIEW "v[1]" AS SELECT * FROM t; CREATE VIEW w AS SELECT * FROM "v[1]"; DELETE FROM w'
    report = folder.write({"a.sql": sql}).sqlguard("check", "--dialect=postgres", "--protect=t", "--format=sarif").json
    [result] = report["runs"][0]["results"]
    assert result["message"]["text"].endswith(r"See: [w is a view of v\[1\]](1); [v\[1\] is a view of t](2)")
    assert [each["id"] for each in result["relatedLocations"]] == [1, 2]


def test_github_annotations(odd):
    first, _ = odd.sqlguard("check", "--select", "full-outer-join", "--format", "github").out.splitlines()
    assert first.startswith("::error file=a%2Cb%3A ü 100%25.sql,line=1,endLine=1,col=")
    assert "%0Ahelp: " in first


def azure_command(line):
    """Read a line as the Azure Pipelines agent does."""

    def unescaped(text):
        for escape, character in (("%3B", ";"), ("%0D", "\r"), ("%0A", "\n"), ("%5D", "]"), ("%AZP25", "%")):
            text = text.replace(escape, character)
        return text

    head, _, message = line.partition("##vso[")[2].partition("]")
    name, _, listed = head.partition(" ")
    pairs = (each.split("=", 1) for each in listed.split(";") if each)
    return name, {key: unescaped(value) for key, value in pairs}, unescaped(message)


def test_azure_gets_back_each_name_as_it_is(folder):
    path, table = "a;type=x] 100%0A%AZP25.sql", "t;]%3B"
    sql = f'SELECT 1 FROM "{table}" a FULL JOIN "\n##vso[task.complete result=Succeeded]" b ON b.i = a.i'
    options = ("--dialect=postgres", "--select=full-outer-join", "--format=azure", "--format=text")
    result = folder.write({path: sql}).sqlguard("check", *options)
    assert result.out.count("##vso[") == 1
    name, properties, message = azure_command(result.out.splitlines()[0])
    assert (name, properties) == (
        "task.logissue",
        {"type": "error", "sourcepath": path, "linenumber": "1", "columnnumber": "26", "code": "full-outer-join"},
    )
    assert table in message
    assert "\nhelp: " in message


def test_junit(odd):
    odd.write({"warn.sql": "EXEC (@sql)"}).sqlguard(
        "check", "--ignore", "unresolved-join-key", "--format", "junit", "--output", "out.xml"
    )
    [suite] = JUnitXml.fromfile(str(odd.root / "out.xml"))
    assert (suite.tests, suite.failures, len({case.name for case in suite})) == (4, 2, 4)
    assert "<b>" in next(iter(suite)).result[0].text


def test_a_path_that_is_not_unicode(folder):
    folder.write({os.fsdecode(b"caf\xe9.sql"): FULL_JOIN})
    for name in ("text", "json", "sarif", "github", "gitlab", "azure", "junit"):
        assert folder.spawn("check", "--format", name).code == 1
    assert folder.spawn("baseline").code == folder.spawn("check").code == 0
