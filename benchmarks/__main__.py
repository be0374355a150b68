"""Time sqlguard, with all its default rules, beside other tools. Prints a Markdown table."""

import argparse
import compileall
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import NamedTuple

from benchmarks.corpus import generated, multiplied, read_folder, sampled, write_repository
from benchmarks.dbt_project import dbt_project
from benchmarks.editor import keystrokes
from benchmarks.questions import questions
from benchmarks.shapes import SHAPES
from benchmarks.timing import Command, Timing, once, side_by_side
from sqlguard.mining.miner import mine
from sqlguard.model.facts import Settings
from sqlguard.model.runtime import process_count

FOR_EACH_FOLDER = ("cold", "hook", "editor", "pytest", "pre_commit", "questions")
FOR_THE_FIRST = ("large", "dbt", "scaling")
DEFAULT_PARTS = (*FOR_EACH_FOLDER[:3], *FOR_THE_FIRST)
_EDITED_BYTES = 11_000


class Row(NamedTuple):
    case: str
    ours: Timing
    beside: str
    theirs: Timing

    def __str__(self) -> str:
        ratio = self.theirs.seconds / self.ours.seconds
        verdict = f"{ratio:.1f}x the speed" if ratio >= 1 else f"{1 / ratio:.1f}x the time"
        ours, theirs = (f"{each.seconds:.3g} s, {each.megabytes:.0f} MB" for each in (self.ours, self.theirs))
        return f"| {self.case} | {ours} | {self.beside} | {theirs} | {verdict} |"


def tool(name: str) -> str:
    own = (Path(sys.executable).parent, Path(__file__).parents[1] / "tests/.dbt/bin")
    found = shutil.which(name, path=os.pathsep.join(map(str, own))) or shutil.which(name)
    return found or sys.exit(f"{name} is not installed; see docs/performance.md")


def check(folder: Path, *arguments: str, prepare: Callable[[], object] = lambda: None) -> Command:
    return Command([tool("sqlguard"), "check", *arguments], folder, prepare)


def editor(folder: Path, name: str, ending: str = "; SELECT") -> Callable[[], None]:
    """Return a function that stages the file with code that it has not had before."""
    text, edits = (folder / name).read_text(encoding="utf-8"), count()

    def edit() -> None:
        (folder / name).write_text(f"{text}\n{ending} {next(edits)}\n", encoding="utf-8")
        subprocess.run(["git", "add", "--", name], cwd=folder, check=True)

    return edit


@dataclass
class Bench:
    files: dict[str, str]
    dialect: str
    scratch: Path
    runs: int

    def repository(self, files: dict[str, str], dialect: str = "", templater: str = "raw") -> Path:
        return write_repository(Path(tempfile.mkdtemp(dir=self.scratch)), files, dialect or self.dialect, templater)

    def rows(self, case: str, ours: Command, others: dict[str, Command], runs: int = 0) -> Iterator[Row]:
        own, *timings = side_by_side([ours, *others.values()], runs or self.runs)
        return (Row(case, own, beside, theirs) for beside, theirs in zip(others, timings, strict=True))

    @cached_property
    def parsed(self) -> dict[str, str]:
        """The files that sqruff parses. It gives up early on the others."""
        command = [tool("sqruff"), "lint", "--parsing-errors", "--format", "json", "."]
        report = json.loads(subprocess.run(command, cwd=self.repository(self.files), capture_output=True).stdout)
        return {name: self.files[name] for name, found in report.items() if all(f.get("code") == "AM05" for f in found)}

    def cold(self) -> Iterator[Row]:
        folder, listed = self.repository(self.parsed), self.scratch / "statements.json"
        mined = ((text, mine(text.encode(), Settings(self.dialect))) for text in self.parsed.values())
        listed.write_text(json.dumps([text[s.start : s.end] for text, facts in mined for s in facts.statements]))
        usual = self.repository(self.parsed)
        # sqruff prefers sqlfluff's config to its own.
        (usual / ".sqlfluff").unlink()
        (usual / ".sqruff").write_text(f"[sqruff]\ndialect = {self.dialect}\nlarge_file_skip_byte_limit = 0\n")
        floor = Path(__file__).with_name("floor.py")
        others = {
            "the floor": Command([sys.executable, "-P", floor, listed, self.dialect, str(process_count(0))], folder),
            "sqruff, one rule": Command([tool("sqruff"), "lint", "."], folder),
            "sqruff, default rules": Command([tool("sqruff"), "lint", "."], usual, is_slow=True),
        }
        size = sum(map(len, self.parsed.values())) / 1e6
        return self.rows(f"No cache, {len(self.parsed):,} files, {size:.1f} MB", check(folder, "--no-cache"), others)

    def pytest(self) -> Iterator[Row]:
        folder = self.repository(self.parsed)
        words = [tool("pytest"), "--sqlguard", "-q", "--tb=line", "-p", "no:cacheprovider"]
        ours = Command(words, folder, lambda: shutil.rmtree(folder / ".sqlguard_cache", ignore_errors=True))
        return self.rows("No cache, through pytest", ours, {"check": check(folder, "--no-cache")})

    def warm(self, size: int, longest: int) -> tuple[Path, str]:
        """Return a project with a full cache, and its file to edit: the one with joins that is nearest 11 KB.

        The others are copies of the files of up to `longest` characters, or else of the ten shortest.
        """
        edited = min(self.files.values(), key=lambda text: ("join" not in text.lower(), abs(len(text) - _EDITED_BYTES)))
        longest = max(longest, *sorted(map(len, self.files.values()))[:10])
        short = {name: text for name, text in self.files.items() if len(text) <= longest}
        folder = self.repository(multiplied(short, size - 1) | {"edited.sql": edited})
        # The cache trusts a file's timestamps only once they are two seconds old.
        time.sleep(2.1)
        # The first hook reads and checks every file.
        once(check(folder, "--staged", prepare=editor(folder, "edited.sql", "; SELECT 0,")))
        return folder, "edited.sql"

    @cached_property
    def project(self) -> tuple[Path, str]:
        return self.warm(2000, longest=4000)

    def _hook(self, case: str, folder: Path, name: str, ending: str = "; SELECT") -> Iterator[Row]:
        ours = check(folder, "--staged", "--quiet", name, prepare=editor(folder, name, ending))
        return self.rows(case, ours, {"sqlfluff, one rule": Command([tool("sqlfluff"), "lint", name], folder)})

    def hook(self) -> Iterator[Row]:
        return self._hook("The hook, among 2,000 files", *self.project)

    def large(self) -> Iterator[Row]:
        return self._hook("The hook, among 20,000 files", *self.warm(20_000, longest=1000))

    def pre_commit(self) -> Iterator[Row]:
        folder, name = self.project
        entries = {"sqlguard": f"{tool('sqlguard')} check --staged --quiet", "sqlfluff": f"{tool('sqlfluff')} lint"}
        hooks = [{"id": key, "name": key, "entry": entry, "language": "system"} for key, entry in entries.items()]
        (folder / ".pre-commit-config.yaml").write_text(json.dumps({"repos": [{"repo": "local", "hooks": hooks}]}))
        edit = editor(folder, name)
        ours, theirs = (Command([tool("pre-commit"), "run", key, "--files", name], folder, edit) for key in entries)
        return self.rows("The hook through pre-commit, among 2,000 files", ours, {"sqlfluff, one rule": theirs})

    def editor(self) -> Iterator[Row]:
        ours, theirs = keystrokes([[tool("sqlguard"), "lsp"], [tool("sqruff"), "lsp"]], *self.project, 10 * self.runs)
        yield Row("A keystroke, among 2,000 files", ours, "sqruff lsp, one rule", theirs)

    def questions(self) -> Iterator[Row]:
        folder, name = self.project
        for label, words in questions(tool("sqlguard"), folder, name):
            command = Command([tool("sqlguard"), *words], folder)
            yield from self.rows(f"`{label}`, among 2,000 files", command, {"check FILE": check(folder, name)})

    def dbt(self) -> Iterator[Row]:
        """sqlfluff renders with its Jinja templater, which is far quicker than its dbt one."""
        folder = self.repository(dbt_project(1000), "duckdb", "jinja")
        words = [tool("dbt"), "parse", "--no-partial-parse", "--no-send-anonymous-usage-stats"]
        parse = Command(words, folder, is_slow=True)
        yield from self.rows("No cache, 1,000 generated dbt models", check(folder, "--no-cache"), {"dbt parse": parse})
        once(check(folder, "--staged", prepare=editor(folder, name := "models/marts/mart_0.sql", "--")))
        yield from self._hook("The hook, among 1,000 dbt models", folder, name, "limit")

    def scaling(self) -> Iterator[Row]:
        for label, (script, size) in SHAPES.items():
            large, small = (
                check(self.repository({"a.sql": script(n)}, "tsql"), "--no-cache") for n in (size, size // 10)
            )
            yield from self.rows(f"{size:,} {label}", large, {"a tenth of them": small}, runs=1)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("folders", nargs="*", metavar="DIALECT:FOLDER", help="default: generated SQL")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--megabytes", type=float, default=2, help="how much of each folder is taken (default: 2)")
    parser.add_argument("--parts", nargs="+", choices=FOR_EACH_FOLDER + FOR_THE_FIRST, default=DEFAULT_PARTS)
    arguments = parser.parse_args()
    # Every tool gets to keep its bytecode.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for package in ("sqlguard", "rules"):
        compileall.compile_dir(Path(__file__).parents[1] / package, quiet=1)
    print("| Case | sqlguard | Beside | It takes | sqlguard has |\n|---|---|---|---|---|")
    for number, given in enumerate(arguments.folders or ["postgres:"]):
        dialect, _, folder = given.partition(":")
        files = sampled(read_folder(Path(folder)) if folder else generated(), int(arguments.megabytes * 1e6))
        if not files:
            sys.exit(f"{given}: no SQL found; give a dialect and a folder, as in tsql:reports")
        print(f"| **{Path(folder).name or 'generated'}** ({dialect}) | | | | |", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(files, dialect, Path(scratch), arguments.runs)
            for part in (each for each in arguments.parts if each in FOR_EACH_FOLDER or not number):
                for row in getattr(bench, part)():
                    print(row, flush=True)


if __name__ == "__main__":
    main()
