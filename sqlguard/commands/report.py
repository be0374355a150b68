"""Write one HTML page of the findings, joins, tables and exceptions. It works offline and holds none of your SQL."""

from argparse import ArgumentParser, Namespace

from sqlguard.check import engine
from sqlguard.check.exceptions import exceptions_of
from sqlguard.check.runs import withholder
from sqlguard.commands.common import (
    add_project_arguments,
    add_rule_arguments,
    notify,
    output_file,
    output_to,
    request_from,
)
from sqlguard.model.runtime import process_count, tuned_for_analysis
from sqlguard.questions.usage import unread_rows
from sqlguard.reporters.page.data import answers
from sqlguard.reporters.page.document import link_form, page
from sqlguard.reporters.plain import plural
from sqlguard.reporters.progress import progress_bar
from sqlguard.workspace import open_workspace, open_workspaces


def add_arguments(parser: ArgumentParser) -> None:
    add_project_arguments(parser)
    add_rule_arguments(parser)
    parser.add_argument("--output", type=output_file, required=True, metavar="FILE", help="the page, or `-` for stdout")
    parser.add_argument("--no-baseline", action="store_true", help="also list baselined findings")
    parser.add_argument("--repository-url", metavar="URL", help="the repository's web address, to link each place")


def run(arguments: Namespace) -> int:
    form = "" if arguments.repository_url is None else link_form(arguments.repository_url)
    request = request_from(arguments)
    whole, workspaces = open_workspace(request), open_workspaces(request)
    with progress_bar() as progress:
        report, analyses = engine.check(workspaces, progress)
        # `check` takes a nested project on its own, and `uses` and `mine` take it as part of the whole.
        [(_, snapshot)] = engine.loaded([whole], progress) if workspaces[1:] else [(whole, analyses[0].snapshot)]
    with tuned_for_analysis(), output_to(arguments.output) as out:
        unread = unread_rows(whole.found.unread, whole.covers)
        exceptions = exceptions_of((each.workspace, each.snapshot) for each in analyses)
        found = answers(snapshot.project, whole.reported(snapshot), process_count(arguments.jobs), withholder(snapshot))
        out.write(page(report, workspaces, form, found | {"unread": unread, "exceptions": exceptions}))
    counts = {"finding": len(report.findings), "gap": report.counts.unanalysed}
    notify([*report.notices, f"wrote {arguments.output}: {', '.join(plural(n, noun) for noun, n in counts.items())}"])
    return 0
