"""The docs say what the code does."""

import re
import runpy
import shutil
import tomllib

import pytest
from support import CHECKOUT

MADE = runpy.run_path(str(CHECKOUT / "docs/generate.py"))["MADE"]
PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]


@pytest.mark.parametrize("name", MADE)
def test_generated_files_are_current(name):
    assert (CHECKOUT / "docs" / name).read_text(encoding="utf-8") == MADE[name](), "run `python docs/generate.py`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_configs_load(folder, page):
    text = page.read_text(encoding="utf-8")
    assert [link for link in re.findall(r"\]\(([^)#:]+)[)#]", text) if not (page.parent / link).exists()] == []
    for config in re.findall(r"```toml\n(.*?)```", text, re.S):
        if {"project", "plugins", "language"}.isdisjoint(tomllib.loads(config)):
            assert folder.write({"sqlguard.toml": config}).sqlguard("rules").err == ""


def test_the_pipeline_examples_run(repo):
    shutil.copytree(
        CHECKOUT / "examples/market", repo.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("reports")
    )
    repo.commit()
    page = (CHECKOUT / "docs/pipelines.md").read_text(encoding="utf-8")
    assert {repo.sqlguard(*command.split()).code for command in re.findall(r"\| `sqlguard (.*?)` \|", page)} == {0}
    assert repo.sqlguard("run", "--db", "sqlite:///market.db").code == 0
    assert (repo.root / "reports/best_stalls.txt").read_text() == "apples|1350\nhoney|1200\n"
    repo.write({"ferry/sqmake.yml": re.search(r"```yaml\n(.*?)```", page, re.S)[1]})
    assert repo.sqlguard("run", "ferry").err == "3 tasks: 3 ran\n"


def test_the_hospital_example_shows_what_the_readme_says(folder):
    findings = folder.findings(CHECKOUT / "examples/hospital", "--no-cache")
    assert [rule for _, _, rule in findings] == [
        "protected-table-write",
        "missing-fk-join-key",
        "unknown-column",
        "cross-schema-join",
    ]
    shown = re.search(r"\n\n```\n(.*?)\n```", (CHECKOUT / "README.md").read_text(encoding="utf-8"), re.S)[1]
    assert shown in folder.sqlguard("check", CHECKOUT / "examples/hospital", "--no-cache").out


@pytest.mark.parametrize("name", ["sql-server.md", "dbt.md", "applications.md", "migrations.md", "types.md"])
def test_a_guide_shows_what_check_prints(folder, name):
    page = (CHECKOUT / "docs" / name).read_text(encoding="utf-8")
    files = {path: text for text, path in re.findall(r"```\w+\n((?:--|#) (\S+\.\w+)\n.*?)```", page, re.S)}
    assert folder.write(files).sqlguard("check").out == re.search(r"\n\n```\n(.*?)```", page, re.S)[1]
