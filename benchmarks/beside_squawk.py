"""Check each of a folder's last migrations as its own change, and compare with squawk's rules on locks and rewrites."""

import argparse
import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

_LOCK_RULES = """adding-field-with-default adding-foreign-key-constraint adding-not-nullable-field adding-required-field
    adding-serial-primary-key-field changing-column-type constraint-missing-not-valid disallowed-unique-constraint
    require-concurrent-index-creation require-concurrent-index-deletion""".split()
_UNDO = re.compile(r"^--\s*\+(?:migrate|goose) down\b.*", re.I | re.M | re.S)
_CHECK = [sys.executable, "-m", "sqlguard", "check", "--staged", "--select", "unsafe-migration", "--format", "json"]


def statement_at(text: str, line: int) -> str:
    """Return the text between the semicolons around a line, which is counted from 0."""
    code = re.sub(r"--.*", "", text)
    offset = sum(len(each) + 1 for each in code.split("\n")[:line])
    return " ".join(code[code.rfind(";", 0, offset) + 1 :].partition(";")[0].split())


def compare(scripts: list[Path], count: int, squawk: str, root: Path) -> Counter[str]:
    def output(*command: str, given: str = "") -> str:
        return subprocess.run(command, cwd=root, input=given, capture_output=True, text=True, check=False).stdout

    (root / "migrations").mkdir()
    (root / "sqlguard.toml").write_text('dialect = "postgres"')
    output("git", "init", "-q", "-b", "main")
    tally = Counter[str]()
    for number, script in enumerate(scripts, 1):
        (root / "migrations" / script.name).write_text(text := script.read_text())
        if number < len(scripts) - count:
            continue
        output("git", "add", "-A")
        if number > len(scripts) - count:
            ours = {statement_at(text, each["line"] - 1) for each in json.loads(output(*_CHECK))["findings"]}
            said = json.loads(output(squawk, "--reporter", "json", given=_UNDO.sub("", text)) or "[]")
            theirs = {statement_at(text, each["line"]) for each in said if each["rule_name"] in _LOCK_RULES}
            tally.update({"both": len(ours & theirs), "sqlguard": len(ours - theirs), "squawk": len(theirs - ours)})
            for tool, statements in (("sqlguard", ours - theirs), ("squawk", theirs - ours)):
                print(*(f"only {tool}: {script.name}: {each[:200]}\n" for each in sorted(statements)), sep="", end="")
        output("git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com", "commit", "-qm", "step")
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--last", type=int, default=100)
    parser.add_argument("--squawk", default="squawk", help="its command")
    arguments = parser.parse_args()
    scripts = sorted(each for each in arguments.folder.glob("*.sql") if not each.name.endswith(".down.sql"))
    with TemporaryDirectory() as root:
        print(dict(compare(scripts, min(arguments.last, len(scripts) - 1), arguments.squawk, Path(root))))


if __name__ == "__main__":
    main()
