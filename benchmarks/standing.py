"""Check the standing set of public repositories, and print what differs from their recorded findings."""

import argparse
import csv
import json
import shlex
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from benchmarks.compare import check

# These report what a team may choose to allow.
POLICY_RULES = ("cross-schema-join", "full-outer-join")


class Finding(NamedTuple):
    repository: str
    path: str
    line: str
    rule: str
    severity: str


def rows_of(file: Path) -> list[dict[str, str]]:
    with file.open(encoding="utf-8", newline="") as text:
        return list(csv.DictReader(text, delimiter="\t"))


def clone_of(name: str, commit: str, clones: Path, origin: str) -> Path:
    """Return a repository's folder, which is cloned if it is missing."""
    folder = clones / name.replace("/", "+")
    if not folder.exists():
        subprocess.run(["git", "clone", "-q", "--no-checkout", "--", origin.format(name), folder], check=True)
        subprocess.run(["git", "checkout", "-q", "--detach", commit], cwd=folder, check=True)
    head = subprocess.run(["git", "rev-parse", "HEAD"], cwd=folder, capture_output=True, text=True, check=True).stdout
    if not head.startswith(commit):
        sys.exit(f"{folder} is not at {commit}")
    return folder


def findings_in(name: str, folder: Path, command: list[str]) -> dict[Finding, str]:
    """Return the errors and warnings of the rules on faults, each with its message."""
    output = check([*command, "check", "--no-cache", "--no-baseline", "--format", "json"], [folder])
    return {
        Finding(name, each["path"], str(each["line"]), each["rule"], each["severity"]): each["message"]
        for each in json.loads(output)["findings"]
        if each["severity"] != "note" and each["rule"] not in POLICY_RULES
    }


def show_differences(recorded: dict[Finding, str], found: dict[Finding, str]) -> bool:
    """Return whether the build passes: it gains no error, and still reports each finding that is labelled true."""
    places = {each._replace(severity="") for each in found}
    lost, gained = sorted(recorded.keys() - found.keys()), sorted(found.keys() - recorded.keys())
    for kind, findings, notes in (("lost", lost, recorded), ("gained", gained, found)):
        for each in findings:
            print(
                f"{kind:7}{each.repository} {each.path}:{each.line} {each.severity}[{each.rule}] {notes[each]}".strip()
            )
    bugs = [each for each in lost if recorded[each] == "true" and each._replace(severity="") not in places]
    errors = [each for each in gained if each.severity == "error"]
    counts = Counter(each.severity for each in found)
    print(f"{counts['error']:,} errors and {counts['warning']:,} warnings: {len(lost):,} lost, {len(gained):,} gained")
    print(f"{len(bugs):,} true findings are lost, and {len(errors):,} errors are new")
    return not bugs and not errors


def record(file: Path, findings: Iterable[Finding], labels: dict[Finding, str]) -> None:
    """A finding keeps its label when its severity changes."""
    by_place = {each._replace(severity=""): label for each, label in labels.items() if label}
    with file.open("w", encoding="utf-8", newline="") as text:
        writer = csv.writer(text, delimiter="\t", lineterminator="\n")
        writer.writerow([*Finding._fields, "label"])
        writer.writerows([*each, by_place.get(each._replace(severity=""), "")] for each in sorted(findings))


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.standing", description=__doc__)
    parser.add_argument("clones", type=Path, help="the folder that has each repository as OWNER+NAME")
    parser.add_argument("names", nargs="*", metavar="OWNER/NAME", help="check only these")
    parser.add_argument("--command", type=shlex.split, default=[sys.executable, "-m", "sqlguard"], help="the build")
    parser.add_argument("--origin", default="https://github.com/{}", help="where missing clones come from")
    parser.add_argument("--set", type=Path, default=Path(__file__).with_name("standing_set"), help="its two lists")
    parser.add_argument("--record", action="store_true", help="accept the build's findings")
    arguments = parser.parse_args()
    commits = {row["repository"]: row["commit"] for row in rows_of(arguments.set / "repositories.tsv")}
    if strangers := set(arguments.names) - commits.keys():
        parser.error(f"the set has no {min(strangers)}")
    names, file = arguments.names or list(commits), arguments.set / "findings.tsv"
    labels = {Finding(*(row[field] for field in Finding._fields)): row["label"] for row in rows_of(file)}
    found: dict[Finding, str] = {}
    for name in names:
        folder = clone_of(name, commits[name], arguments.clones.resolve(), arguments.origin)
        found |= findings_in(name, folder, arguments.command)
    passes = show_differences({each: label for each, label in labels.items() if each.repository in names}, found)
    if arguments.record:
        record(file, [*found, *(each for each in labels if each.repository not in names)], labels)
    return 0 if passes or arguments.record else 1


if __name__ == "__main__":
    sys.exit(main())
