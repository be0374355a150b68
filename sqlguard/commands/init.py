"""Write a starting sqlguard.toml from what the project holds. It approves nothing and overwrites nothing."""

import json
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from sqlguard.catalogue.places import are_apart, is_system, place_names
from sqlguard.check.engine import loaded
from sqlguard.commands.common import add_project_arguments, notify, request_from
from sqlguard.config.files import config_in
from sqlguard.errors import UsageError
from sqlguard.model.findings import first_few
from sqlguard.model.report import relative_path
from sqlguard.model.runtime import tuned_for_analysis
from sqlguard.project.project import Project
from sqlguard.questions.agreement import agreed_ddl
from sqlguard.reporters.plain import log_line, plural, printable
from sqlguard.reporters.progress import progress_bar
from sqlguard.workspace import open_workspace

_NEXT_STEPS = """
Next:
  1. Edit {file}: name the tables to protect, and approve the schema pairs that are meant.
  2. sqlguard check       see the findings
  3. sqlguard baseline    accept today's, so that only new ones fail
  4. Commit {file} and .sqlguard-baseline.json, and add the `sqlguard` hook to .pre-commit-config.yaml."""


def add_arguments(parser: ArgumentParser) -> None:
    add_project_arguments(parser)


def run(arguments: Namespace) -> int:
    workspace = open_workspace(request_from(arguments))
    root = workspace.root
    if existing := config_in(root):
        raise UsageError(f"{existing} already configures this project, and init overwrites nothing")
    with progress_bar() as progress, tuned_for_analysis():
        [(_, snapshot)] = loaded([workspace], progress)
        project, store = snapshot.project, snapshot.store
        survey = _Survey(project, voted=set(map(store.likely_dialect, store.keys)))
    notify(workspace.notices)
    file = root / "sqlguard.toml"
    try:
        with file.open("x", encoding="utf-8", newline="\n") as out:
            out.writelines(printable(line) + "\n" for line in survey.config(project.config.settings.dialect))
    except OSError as error:
        raise UsageError(f"{file}: {error.strerror}") from None
    shown = relative_path(file, Path.cwd())
    for line in (*survey.findings(), f"Wrote {shown}."):
        print(log_line(line))
    print(_NEXT_STEPS.format(file=printable(shown)))
    return 0


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


@dataclass
class _Survey:
    project: Project
    # The dialect of each folder, as its files and other tools' settings show it. Empty where they do not.
    voted: set[str]
    dialects: Counter[str] = field(default_factory=Counter)
    pairs: Counter[tuple[str, ...]] = field(default_factory=Counter)
    written: Counter[str] = field(default_factory=Counter)
    agreed: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.agreed = agreed_ddl(self.project)
        spellings: dict[str, str] = {}
        for script in self.project.scripts():
            self.dialects[script.dialect or "unreadable"] += 1
            stored = {str(w.table) for w in script.writes if not (w.table.temporary or w.table.unknown_name)}
            self.written.update(spellings.setdefault(name.lower(), name) for name in sorted(stored))
            for join in script.joins:
                ends = {(left.surface, right.surface) for _, left, right in join.traced_keys}
                named = [place_names(*pair) for pair in ends if are_apart(*pair) and not any(map(is_system, pair))]
                self.pairs.update(
                    {tuple(sorted(spellings.setdefault(n.lower(), n) for n in names)) for names in sorted(named)}
                )

    def findings(self) -> Iterator[str]:
        project = self.project
        yield f"Found {plural(len(project.paths), 'SQL file')}: {self._dialect_counts()}."
        defining = sum(bool(summary.created) for summary in project.summaries.values())
        if defining:
            yield f"DDL in {plural(defining, 'file')} defines {len(project.catalogue.names()):,} tables and views."
        else:
            yield "No DDL: add your CREATE TABLE scripts, so that columns and foreign keys can be checked."
        if self.agreed:
            yield f"The scripts agree with the DDL in {first_few(self.agreed, 3)}: see `trusted-ddl` in the config."
        for folder in project.catalogue.dbt.folders:
            yield f"A dbt project is in {folder.path or './'}."
        yield f"{plural(len(self.pairs), 'pair')} of schemas are joined. None is approved."

    def _dialect_counts(self) -> str:
        return ", ".join(
            f"{count:,} {'with no sign of a dialect' if name == 'ansi' else name}"
            for name, count in self.dialects.most_common()
        )

    def config(self, given_dialect: str) -> Iterator[str]:
        yield "# `sqlguard rules` lists the rules, and `sqlguard explain RULE` their options."
        yield ""
        detected = [name for name, _ in self.dialects.most_common() if name not in ("ansi", "unreadable")]
        is_unanimous = len(detected) == 1 and self.voted == set(detected)
        yield f"# Files: {self._dialect_counts()}. With no `dialect`, each file's is detected."
        setting = f"dialect = {_quoted(given_dialect or [*detected, 'tsql'][0])}"
        yield setting if given_dialect or is_unanimous else f"# {setting}"
        yield ""
        yield "# The schema of names that are written without one."
        yield f"# default-schema = {_quoted('dbo' if detected[:1] in ([], ['tsql'], ['fabric']) else 'public')}"
        yield '# exclude = ["vendor/**"]'
        yield ""
        if self.agreed:
            yield "# The scripts agree with this DDL. If it is complete and current, uncomment the line:"
            yield "# a name that it lacks is then an error, and not a warning."
            yield f"# trusted-ddl = [{', '.join(map(_quoted, self.agreed))}]"
            yield ""
        yield "[rules.cross-schema-join]"
        yield "# Schemas that anyone may join to, such as reference data."
        yield "shared = []"
        yield "# The pairs that are joined today. To approve one, uncomment it and give the reason."
        yield "allow = ["
        for (one, other), count in sorted(self.pairs.items(), key=lambda item: (-item[1], item[0])):
            yield f'  # {{ between = [{_quoted(one)}, {_quoted(other)}], reason = "" }},  # {plural(count, "join")}'
        yield "]"
        yield ""
        yield "[rules.protected-table-write]"
        yield "# No table is protected until it is listed here. For example:"
        yield '#   { name = "audit.*", allow = ["insert"] }, { name = "dbo.patient", writers = ["procs/**"] }'
        yield "tables = ["
        for name, count in self.written.most_common(5):
            yield f"  # {_quoted(name)},  # written by {plural(count, 'file')}"
        yield "]"
