"""Print the findings that one build of sqlguard loses, gains and changes against another."""

import argparse
import hashlib
import json
import os
import shlex
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby, zip_longest
from pathlib import Path
from typing import NamedTuple

KINDS = ("lost", "gained", "changed")


class Found(NamedTuple):
    rule: str
    path: str
    line: int
    severity: str
    message: str


class Difference(NamedTuple):
    kind: str
    finding: Found
    # What a changed finding was.
    before: Found | None = None


def check(command: list[str], folders: list[Path]) -> bytes:
    done = subprocess.run([*command, "--", *folders], capture_output=True, check=False)
    if done.returncode not in (0, 1) or not done.stdout:
        sys.exit(f"{command[0]} exited {done.returncode}: {done.stderr[-500:].decode(errors='replace')}")
    return done.stdout


def kept_check(command: list[str], folders: list[Path], store: Path) -> bytes:
    """The output of an earlier run of this command, if no file in the folders has changed since."""
    files = sorted(file for folder in folders for file in (folder, *folder.rglob("*")) if file.is_file())
    state = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    kept = store / f"{hashlib.sha256(json.dumps([command, state]).encode()).hexdigest()[:32]}.json"
    if not kept.exists():
        store.mkdir(parents=True, exist_ok=True)
        draft = kept.with_suffix(f".{os.getpid()}")
        draft.write_bytes(check(command, folders))
        draft.replace(kept)
    return kept.read_bytes()


def findings_in(output: bytes) -> Counter[Found]:
    return Counter(Found(*(each[field] for field in Found._fields)) for each in json.loads(output)["findings"])


def differences(old: Counter[Found], new: Counter[Found]) -> Iterator[Difference]:
    """A finding that gives way to another of the same rule on the same line has changed."""
    places: dict[tuple[str, str, int], tuple[list[Found], list[Found]]] = defaultdict(lambda: ([], []))
    for side, only in enumerate((old - new, new - old)):
        for finding in sorted(only.elements()):
            places[finding.rule, finding.path, finding.line][side].append(finding)
    for place in sorted(places):
        for before, after in zip_longest(*places[place]):
            if before and after:
                yield Difference("changed", after, before)
            else:
                yield Difference("lost", before) if before else Difference("gained", after)


def tally(found: list[Difference]) -> str:
    counts = Counter(difference.kind for difference in found)
    return ", ".join(f"{counts[kind]:,} {kind}" for kind in KINDS)


def show(old: Counter[Found], new: Counter[Found], limit: int | None) -> None:
    found = list(differences(old, new))
    for rule, group in groupby(found, key=lambda difference: difference.finding.rule):
        of_rule = list(group)
        print(f"{rule}: {tally(of_rule)}")
        for kind in KINDS:
            for _, finding, before in [each for each in of_rule if each.kind == kind][:limit]:
                print(f"  {kind:8}{finding.path}:{finding.line}: {finding.severity}: {finding.message}")
                if before:
                    print(f"    was {before.severity}: {before.message}")
    print(f"total: {tally(found)}; {old.total():,} findings before, {new.total():,} after")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.compare", description=__doc__)
    parser.add_argument("old", type=shlex.split, help="the command that starts the old build")
    parser.add_argument("new", type=shlex.split, help="the command that starts the new build")
    parser.add_argument("folders", nargs="+", type=Path, metavar="folder", help="checked together, as one project")
    parser.add_argument("--dialect", default="")
    parser.add_argument("--limit", type=int, metavar="N", help="list at most N of each kind for each rule")
    parser.add_argument("--keep-old", type=Path, metavar="DIR", help="keep the old build's output here, and reuse it")
    arguments = parser.parse_args()
    folders = [folder.resolve() for folder in arguments.folders]
    options = ["check", "--no-cache", "--no-baseline", "--format", "json", "--dialect", arguments.dialect]
    old, new = [*arguments.old, *options], [*arguments.new, *options]
    try:
        before = kept_check(old, folders, arguments.keep_old) if arguments.keep_old else check(old, folders)
        after = check(new, folders)
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}")
    show(findings_in(before), findings_in(after), arguments.limit)


if __name__ == "__main__":
    main()
