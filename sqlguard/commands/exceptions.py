"""List every exception to the rules: in the config, in ignore comments and in the baseline."""

from argparse import ArgumentParser, Namespace

from sqlguard.check.engine import loaded
from sqlguard.check.exceptions import Exemption, exceptions_of
from sqlguard.commands.answers import Section, answer
from sqlguard.commands.common import add_project_arguments, notify, request_from
from sqlguard.inventory import Inventory, Rows
from sqlguard.reporters.progress import progress_bar
from sqlguard.workspace import open_workspaces


def add_arguments(parser: ArgumentParser) -> None:
    add_project_arguments(parser, "table", "json", "csv")


def run(arguments: Namespace) -> int:
    with progress_bar() as progress:
        projects = loaded(open_workspaces(request_from(arguments)), progress)
    notify(notice for workspace, _ in projects for notice in workspace.notices)
    rows = Rows.of(Exemption, exceptions_of(projects))
    section = Section(rows, ("KIND", "RULE", "COVERS", "EXPIRES", "REASON"), _cells)
    return answer(arguments, Inventory(projects[0][1].project, []), {"exceptions": section})


def _cells(row: Exemption) -> tuple[str, ...]:
    subject = row.subject + f" (x{row.count})" * (row.count > 1)
    expiry = f"{row.expires or ''} ({row.status})".strip() if row.status != "active" else str(row.expires or "never")
    return row.kind, row.rule or "(all)" * (row.kind != "comment"), subject, expiry, row.reason or "(none)"
