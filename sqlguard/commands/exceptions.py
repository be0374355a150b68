"""List every exception to the rules: in the config, in ignore comments and in the baseline."""

from argparse import ArgumentParser, Namespace

from sqlguard.check.engine import loaded
from sqlguard.check.exceptions import exceptions_of
from sqlguard.commands.answers import answer
from sqlguard.commands.common import add_project_arguments, notify, request_from
from sqlguard.inventory import Exemption, Inventory, Rows
from sqlguard.model.runtime import tuned_for_analysis
from sqlguard.reporters.progress import progress_bar
from sqlguard.workspace import open_workspaces


def add_arguments(parser: ArgumentParser) -> None:
    add_project_arguments(parser, "table", "json", "csv")


def run(arguments: Namespace) -> int:
    with progress_bar() as progress:
        projects = loaded(open_workspaces(request_from(arguments)), progress)
    notify(notice for workspace, _ in projects for notice in workspace.notices)
    with tuned_for_analysis():
        rows = Rows(Exemption, tuple(exceptions_of(projects)))
    return answer(arguments, Inventory(projects[0][1].project, []), exceptions=rows)
