"""sqlguard installed outside the checkout, and the commands that the docs give."""

import json
import re
import shutil
import sys
import zipfile

import pytest
import yaml
from support import BIN, CHECKOUT, FULL_JOIN, run


def install(folder, *requirements):
    run([sys.executable, "-m", "venv", folder], folder.parent, check=True)
    run([folder / "bin/pip", "install", "-q", *requirements], folder.parent, check=True)
    return folder / "bin"


@pytest.fixture(scope="module")
def wheel(published, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    shutil.copytree(published, folder / "source")
    run([sys.executable, "-m", "build", "--outdir", folder, folder / "source"], folder, check=True)
    return next(folder.glob("*.whl"))


def check_the_example(command, tmp_path):
    example = shutil.copytree(CHECKOUT / "examples/hospital", tmp_path / "hospital")
    result = run([command, "check", "--no-cache"], example)
    assert (result.code, result.out) == (1, run([BIN / "sqlguard", "check", "--no-cache"], example).out)


def test_the_wheel_holds_every_file(wheel, published):
    packed = set(zipfile.ZipFile(wheel).namelist())
    for source, package in (("sqlguard", "sqlguard"), ("rules", "sqlguard_rules")):
        files = [path.relative_to(published / source) for path in (published / source).rglob("*") if path.is_file()]
        assert {f"{package}/{file.as_posix()}" for file in files} <= packed


def test_from_a_wheel_with_the_example_plugin(wheel, folder, tmp_path):
    shutil.copytree(CHECKOUT / "examples/plugin", tmp_path / "plugin")
    command = install(tmp_path / "venv", wheel, tmp_path / "plugin") / "sqlguard"
    check_the_example(command, tmp_path)
    folder.write({"a.sql": FULL_JOIN + "SELECT 1 FROM legacy.t"})
    findings = run([command, "check", "--format", "json"], folder.root).json["findings"]
    assert [finding["rule"] for finding in findings] == ["full-outer-join", "retired-table"]
    assert run([command, "check", "--format", "count"], folder.root).out == "2\n"
    result = run([command, "schema", "--format", "parquet", "--output", "x"], folder.root)
    assert (result.code, "extra" in result.err) == (2, True)
    folder.write({"a.sql": "SELECT 7"})
    result = run([command, "run", "--db", "sqlite:///a.db"], folder.root)
    assert (result.code, "extra" in result.err) == (2, True)
    run([command.with_name("pip"), "install", "-q", f"{wheel}[run]"], tmp_path, check=True)
    run([command, "run", "--db", "sqlite:///a.db"], folder.root, check=True)
    assert (folder.root / "reports/a.txt").read_text() == "7\n"


def test_from_a_git_url_without_the_compiled_parser_and_then_with_it(published, folder, tmp_path):
    programs = install(tmp_path / "venv", f"git+{published.as_uri()}")
    check_the_example(programs / "sqlguard", tmp_path)
    folder.write({"a.sql": "SELECT * FROM (" * 150 + FULL_JOIN + ") s" * 150})
    plain = run([programs / "sqlguard", "check", "--no-cache"], folder.root)
    assert "error[full-outer-join]" in plain.out
    assert "sqlglotc" not in run([programs / "pip", "freeze"], tmp_path).out
    run([programs / "pip", "install", "-q", "sqlguard-lint[fast]"], tmp_path, check=True)
    assert "sqlglotc" in run([programs / "pip", "freeze"], tmp_path).out
    assert run([programs / "sqlguard", "check", "--no-cache"], folder.root) == plain
    # What installing SQLMesh afterwards does.
    run([programs / "pip", "install", "-q", "sqlglot~=30.8.0"], tmp_path, check=True)
    broken = run([programs / "sqlguard", "check"], folder.root)
    assert (broken.code, "an environment of its own" in broken.err) == (2, True)
    run([programs / "pip", "install", "-q", "sqlguard-lint[fast]"], tmp_path, check=True)
    assert run([programs / "sqlguard", "check", "--no-cache"], folder.root) == plain


@pytest.mark.parametrize(
    "platforms",
    [("manylinux_2_28_x86_64", "manylinux2014_x86_64"), ("musllinux_1_2_x86_64",)],
    ids=["RHEL 8", "Alpine"],
)
def test_a_plain_install_needs_no_compiler(wheel, tmp_path, platforms):
    options = ["--only-binary", ":all:", "--dest", tmp_path, *(f"--platform={name}" for name in platforms)]
    run([sys.executable, "-m", "pip", "download", "-q", *options, wheel], tmp_path, check=True)
    assert [file.name.split("-")[0] for file in tmp_path.glob("sqlglot*")] == ["sqlglot"]


def test_the_github_actions_script(published, repo, tmp_path):
    step = yaml.safe_load((CHECKOUT / "action.yml").read_text())["runs"]["steps"][-1]
    repo.commit({"my sql/old.sql": FULL_JOIN})
    repo.write({"my sql/new.sql": FULL_JOIN})
    shutil.copytree(published, tmp_path / "action")
    inputs = {"PYTHON": sys.executable, "CHECKED": "my sql", "SINCE": "HEAD", "FAIL_ON": "", "SARIF_FILE": "out.sarif"}
    inputs |= {"SUMMARY": "true", "BASE": ""}
    assert inputs.keys() == step["env"].keys()
    runner = {"RUNNER_TEMP": str(tmp_path), "GITHUB_ACTION_PATH": str(tmp_path / "action")}
    runner["GITHUB_STEP_SUMMARY"] = str(tmp_path / "summary.md")
    result = run(["bash", "-eo", "pipefail", "-c", step["run"]], repo.root, inputs | runner)
    assert (result.code, re.findall(r"^::error file=(.*?),", result.out, re.M)) == (1, ["my sql/new.sql"])
    assert "### New findings (1)" in (tmp_path / "summary.md").read_text()
    assert "my sql/new.sql:1:23: error[full-outer-join]" in result.out
    assert len(json.loads((repo.root / "out.sarif").read_text())["runs"][0]["results"]) == 1
