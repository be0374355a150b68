"""Time sqlguard, with all its default rules, beside sqruff and sqlfluff with one join rule each."""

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
from itertools import count
from pathlib import Path

from benchmarks.corpus import generated, multiplied, read_folder, write_repository
from benchmarks.dbt_project import dbt_project
from benchmarks.editor import keystroke_row
from benchmarks.questions import questions
from benchmarks.timing import Command, once, side_by_side

PARTS = ("cold", "hook", "unchanged", "scaling", "questions", "sources", "dbt", "editor", "large", "large-editor")
_EDITED_BYTES = 11_000
_PLUGGY_ALONE = "import pluggy; pluggy.PluginManager('sqlguard').load_setuptools_entrypoints('sqlguard')"

Row = tuple[str, Command, str, Command]


def tool(name: str) -> str:
    own = (Path(sys.executable).parent, Path(__file__).parents[1] / "tests/.dbt/bin")
    found = shutil.which(name, path=os.pathsep.join(map(str, own))) or shutil.which(name)
    return found or sys.exit(f"{name} is not installed; see docs/performance.md")


def editor(file: Path, ending: str = "; SELECT") -> Callable[[], object]:
    """Each call gives the file code that it has not had before."""
    text, edits = file.read_text(encoding="utf-8"), count()
    return lambda: file.write_text(f"{text}\n{ending} {next(edits)}\n", encoding="utf-8")


def staged_editor(folder: Path, name: str, ending: str = "; SELECT") -> Callable[[], None]:
    change = editor(folder / name, ending)

    def edit() -> None:
        change()
        subprocess.run(["git", "add", "--", name], cwd=folder, check=True)

    return edit


@dataclass
class Bench:
    files: dict[str, str]
    dialect: str
    scratch: Path

    def repository(self, files: dict[str, str]) -> Path:
        return write_repository(Path(tempfile.mkdtemp(dir=self.scratch)), files, self.dialect)

    def cold(self) -> Iterator[Row]:
        """sqruff gives up early on a file that it cannot parse, so those are left out."""
        command = [tool("sqruff"), "lint", "--parsing-errors", "--format", "json", "."]
        report = json.loads(
            subprocess.run(command, cwd=self.repository(self.files), capture_output=True, check=False).stdout
        )
        parsed = {
            name: self.files[name]
            for name, found in report.items()
            if all(each.get("code") == "AM05" for each in found)
        }
        folder = self.repository(parsed)
        label = f"No cache, {len(parsed):,} files, {sum(map(len, parsed.values())) / 1e6:.1f} MB"
        ours = Command([tool("sqlguard"), "check", "--no-cache"], folder)
        yield label, ours, "sqruff", Command([tool("sqruff"), "lint", "."], folder)
        pytest = [tool("pytest"), "--sqlguard", "-q", "--tb=line", "-p", "no:cacheprovider"]
        forget = lambda: shutil.rmtree(folder / ".sqlguard_cache", ignore_errors=True)  # noqa: E731
        yield (
            f"{label}, through pytest",
            Command(pytest, folder, forget),
            "sqruff",
            Command([tool("sqruff"), "lint", "."], folder),
        )

    def warm(self, size: int, others: dict[str, str] | None = None) -> tuple[Path, str]:
        """A project with a full cache, and the file with joins that is nearest 11 KB."""
        files = multiplied(self.files, size)
        folder = self.repository(files | (others or {}))
        # The cache trusts a file's timestamps only once they are two seconds old.
        time.sleep(2.1)
        first = once(Command([tool("sqlguard"), "check"], folder))
        print(f"First run on {size:,} files: {first.seconds:.1f} s, {first.megabytes:.0f} MB", file=sys.stderr)
        return folder, min(
            files, key=lambda name: ("join" not in files[name].lower(), abs(len(files[name]) - _EDITED_BYTES))
        )

    def hook(self, size: int = 2000) -> Iterator[Row]:
        folder, name = self.warm(size)
        edit = staged_editor(folder, name)
        label = f"One {(folder / name).stat().st_size / 1000:.0f} KB file edited among {size:,}"
        entries = {
            "sqlguard": [tool("sqlguard"), "check", "--staged", "--quiet"],
            "sqlfluff": [tool("sqlfluff"), "lint"],
        }
        yield (
            label,
            Command([*entries["sqlguard"], name], folder, edit),
            "sqlfluff",
            Command([*entries["sqlfluff"], name], folder),
        )
        hooks = [
            {"id": key, "name": key, "entry": " ".join(words), "language": "system"} for key, words in entries.items()
        ]
        (folder / ".pre-commit-config.yaml").write_text(json.dumps({"repos": [{"repo": "local", "hooks": hooks}]}))
        ours, theirs = (Command([tool("pre-commit"), "run", key, "--files", name], folder, edit) for key in entries)
        yield f"{label}, through pre-commit", ours, "sqlfluff", theirs

    def large(self) -> Iterator[Row]:
        return self.hook(20_000)

    def dbt(self) -> Iterator[Row]:
        """On a generated project. sqlfluff renders with its Jinja templater, which is far quicker than its dbt one."""
        folder = write_repository(Path(tempfile.mkdtemp(dir=self.scratch)), dbt_project(1000), "duckdb", "jinja")
        parse = Command([tool("dbt"), "parse", "--no-partial-parse", "--no-send-anonymous-usage-stats"], folder)
        yield (
            "No cache, 1,000 dbt models",
            Command([tool("sqlguard"), "check", "--no-cache"], folder),
            "dbt parse",
            parse,
        )
        once(Command([tool("sqlguard"), "check"], folder))
        name = "models/marts/mart_0.sql"
        edit = staged_editor(folder, name, "limit")
        ours = Command([tool("sqlguard"), "check", "--staged", "--quiet", name], folder, edit)
        yield "One of 1,000 dbt models edited", ours, "sqlfluff", Command([tool("sqlfluff"), "lint", name], folder)

    def unchanged(self) -> Iterator[Row]:
        folder, _ = self.warm(200)
        floor = Command([sys.executable, "-c", _PLUGGY_ALONE], folder)
        yield ("Nothing changed, 200 files", Command([tool("sqlguard"), "check"], folder), "pluggy alone", floor)

    def questions(self) -> Iterator[Row]:
        """Each question about a warm project, beside a `check` of one unchanged file."""
        folder, name = self.warm(2000)
        floor = Command([tool("sqlguard"), "check", name], folder)
        for label, words in questions(tool("sqlguard"), folder, name):
            command = Command([tool("sqlguard"), *words], folder)
            yield f"`{label}` among 2,000 files", command, "check FILE", floor
        yield (
            "`graph` among 2,000 files, one of them edited",
            Command([tool("sqlguard"), "graph"], folder, editor(folder / name)),
            "check FILE",
            floor,
        )
        once(diff := Command([tool("sqlguard"), "diff", "HEAD"], folder, editor(folder / name)))
        yield "`diff` among 2,000 files, one of them edited", diff, "check FILE", floor

    def sources(self) -> Iterator[Row]:
        """What an application's code costs the hook, where none of it holds SQL."""
        code = {f"app/m{n // 100}/f{n}.py": f"def f():\n    return {n}\n" * 50 for n in range(20_000)}
        hooks = [
            Command([tool("sqlguard"), "check", "--staged", "--quiet", name], folder, staged_editor(folder, name))
            for folder, name in (self.warm(2000, code), self.warm(2000))
        ]
        yield "The hook, with 20,000 source files too", hooks[0], "without them", hooks[1]

    def scaling(self) -> Iterator[Row]:
        longest = max((text for text in self.files.values() if len(text) < 200_000), key=len)
        for label, small, large in (
            (
                "Ten times the files",
                multiplied(self.files, len(self.files)),
                multiplied(self.files, 10 * len(self.files)),
            ),
            ("A file ten times as long", {"a.sql": f"{longest}\n;\n" * 3}, {"a.sql": f"{longest}\n;\n" * 30}),
        ):
            commands = [
                Command([tool("sqlguard"), "check", "--no-cache"], self.repository(files)) for files in (large, small)
            ]
            yield label, commands[0], "one tenth", commands[1]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="a folder of SQL (default: generate 2 MB)")
    parser.add_argument("--dialect", default="postgres")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument(
        "--parts", nargs="+", choices=PARTS, default=PARTS[:-2], help="the large ones are among 20,000 files"
    )
    arguments = parser.parse_args()
    files = read_folder(arguments.folder) if arguments.folder else generated()
    if not files:
        sys.exit(f"no SQL in {arguments.folder}")
    for package in ("sqlguard", "rules"):
        compileall.compile_dir(Path(__file__).parents[1] / package, quiet=1)
    print("| Case | sqlguard | Beside | Its time | Ratio | Peak MB, sqlguard / other |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(files, arguments.dialect, Path(scratch))
        for part in arguments.parts:
            if size := {"editor": 2000, "large-editor": 20_000}.get(part):
                print(keystroke_row(tool("sqlguard"), tool("sqruff"), *bench.warm(size), size, arguments.runs))
                continue
            for label, command, other_name, other_command in getattr(bench, part)():
                ours, other = side_by_side([command, other_command], arguments.runs)
                ratio = other.seconds / ours.seconds
                verdict = f"{ratio:.1f}x the speed" if ratio >= 1 else f"{1 / ratio:.1f}x the time"
                cells = (label, f"{ours.seconds:.2f} s", other_name, f"{other.seconds:.2f} s", verdict)
                print(f"| {' | '.join(cells)} | {ours.megabytes:.0f} / {other.megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    main()
