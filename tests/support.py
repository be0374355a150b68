"""Drive sqlguard as its users do."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from sqlguard.cli import main

CHECKOUT = Path(__file__).parents[1]
CASES = CHECKOUT / "tests/cases"
BIN = Path(sys.executable).parent
GIT_IDENTITY = {f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}

WARNING = "SELECT 1 -- sqlguard: ignore[full-outer-join] there is none\n"
FULL_JOIN = "SELECT 1 FROM claim c FULL JOIN payment p ON p.claim_id = c.claim_id\n"
CLEAN = "SELECT 1 FROM claim c LEFT JOIN payment p ON p.claim_id = c.claim_id\n"
PROTECT = 'dialect = "tsql"\n[rules.protected-table-write]\ntables = ["dbo.patient"]\n'


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def run(command, cwd, env=None, check=False):
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env={**os.environ, **GIT_IDENTITY, **(env or {})},
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    assert not (check and done.returncode), done.stdout + done.stderr
    return Result(done.returncode, done.stdout, done.stderr)


class Mined:
    """`mine --format json`, in lower case and without positions."""

    def __init__(self, data):
        self.data = data
        self.joins = [row for row in data["relationships"] if row["relationship_type"] == "JOIN"]
        stored = [use for use in data["tables"] if not use["temporary"]]
        self.reads = {use["table"].lower() for use in stored if use["role"] == "reads"}
        self.writes = {use["table"].lower() for use in stored if use["role"] == "writes"}
        self.keys = {"{}.{}={}.{}".format(*pair).lower() for row in self.joins for pair in row["key_pairs"]}
        self.gaps = data["gaps"]


class Folder:
    def __init__(self, root, capsys):
        self.root, self._capsys = root, capsys

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return self

    def sqlguard(self, *arguments):
        """Run the command line in this process, which is much quicker than starting one."""
        self._capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        return Result(code, *self._capsys.readouterr())

    def spawn(self, *arguments, env=None):
        return run([BIN / "sqlguard", *arguments], self.root, env)

    def data(self, *arguments):
        result = self.sqlguard(*arguments, "--format", "json")
        assert result.code in (0, 1), result.err
        return result.json

    def findings(self, *arguments):
        return [(f["path"], f["line"], f["rule"]) for f in self.data("check", *arguments)["findings"]]

    def mine(self, sql=None, dialect=""):
        self.write({} if sql is None else {"a.sql": sql})
        return Mined(self.data("mine", "--no-cache", "--dialect", dialect))

    def git(self, *arguments, check=True):
        return run(["git", *arguments], self.root, check=check)

    def commit(self, files=None):
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "-qm", "change")
