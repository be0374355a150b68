"""`python -m benchmarks.standing`, on a set of one repository."""

import csv
import sys

from support import BIN, CHECKOUT, run

HEADER = "repository\tpath\tline\trule\tseverity\tlabel\n"
WRONG = "CREATE TABLE ward (ward_id int);\nSELECT w.title FROM ward w;\n"


def test_a_build_fails_by_a_new_error_or_a_lost_bug(repo, tmp_path):
    repo.commit({"sqlguard.toml": 'dialect = "postgres"', "a.sql": WRONG})
    commit = repo.git("rev-parse", "HEAD").out.strip()
    repo.commit({"later.sql": WRONG})
    (tmp_path / "repositories.tsv").write_text(f"repository\tcommit\nteam/wards\t{commit}\n")
    findings = tmp_path / "findings.tsv"
    findings.write_text(HEADER)

    def standing(*arguments):
        options = ["--set", tmp_path, "--origin", repo.root, "--command", BIN / "sqlguard"]
        return run([sys.executable, "-m", "benchmarks.standing", tmp_path / "clones", *options, *arguments], CHECKOUT)

    first = standing()
    assert (first.code, first.out.splitlines()[0]) == (
        1,
        "gained team/wards a.sql:2 error[unknown-column] ward has no column title",
    )

    findings.write_text(f"{HEADER}team/wards\ta.sql\t2\tunknown-column\twarning\ttrue\n")
    assert standing("--record").code == 0
    assert findings.read_text() == f"{HEADER}team/wards\ta.sql\t2\tunknown-column\terror\ttrue\n"

    findings.write_text(f"{findings.read_text()}team/wards\ta.sql\t1\tunknown-object\terror\ttrue\n")
    last = standing()
    assert (last.code, last.out.splitlines()[-1]) == (1, "1 true findings are lost, and 0 errors are new")


def test_the_recorded_set_is_whole():
    def rows(name):
        with (CHECKOUT / "benchmarks/standing_set" / name).open(encoding="utf-8", newline="") as text:
            return list(csv.DictReader(text, delimiter="\t"))

    commits = {row["repository"]: row["commit"] for row in rows("repositories.tsv")}
    findings = rows("findings.tsv")
    assert len(commits) >= 60
    assert {len(commit) for commit in commits.values()} == {40}
    assert {row["repository"] for row in findings} <= commits.keys()
    assert {row["label"] for row in findings} == {"", "true", "noise", "false"}
