"""Say what has changed since a git ref: tables, columns, joins, writes, what is downstream, findings and policy."""

from argparse import ArgumentParser, Namespace

from sqlguard.check.diff import diff_of
from sqlguard.commands.common import add_project_arguments, notify, output_to, request_from
from sqlguard.config.files import git_root
from sqlguard.errors import UsageError
from sqlguard.model.report import path_shower
from sqlguard.reporters import diff_markdown
from sqlguard.reporters.plain import write_json
from sqlguard.reporters.progress import progress_bar
from sqlguard.workspace import open_workspaces


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("since", metavar="REF", help="the branch or commit that the change started from")
    add_project_arguments(parser, "markdown", "json")


def run(arguments: Namespace) -> int:
    if not arguments.since:
        raise UsageError("diff needs a git ref, and was given an empty one")
    workspaces = open_workspaces(request_from(arguments))
    with progress_bar() as progress:
        diff = diff_of(workspaces, progress)
    notify(notice for workspace in workspaces for notice in workspace.notices)
    root = workspaces[0].root
    with output_to(arguments.output) as out:
        if arguments.format == "json":
            write_json(diff, out)
        else:
            diff_markdown.write(diff, out, path_shower(root, git_root(root) or root))
    return 0
