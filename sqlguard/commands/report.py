"""Write one HTML page of the findings, joins, tables and exceptions. It works offline and holds none of your SQL."""

from argparse import ArgumentParser, Namespace
from functools import cache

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
from sqlguard.questions.atlas import atlas_of
from sqlguard.reporters.page.data import Contents
from sqlguard.reporters.page.document import page
from sqlguard.reporters.page.scope import link_form, rule_states, scope_of, source_of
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
        atlas = atlas_of(snapshot.project, whole.reported(snapshot), process_count(arguments.jobs))
        source = source_of(report.git_root)
        contents = Contents(
            report=report,
            atlas=atlas,
            shown=cache(withholder(snapshot).text),
            rules=rule_states(workspaces),
            exceptions=exceptions_of((each.workspace, each.snapshot) for each in analyses),
            scope=scope_of(report, workspaces, source),
            source=source,
            link_form=form,
        )
        out.write(page(contents))
    counts = (
        plural(len(report.findings), "finding"),
        plural(len(atlas.tables), "table"),
        plural(len(atlas.gaps), "gap"),
    )
    notify([*report.notices, f"wrote {arguments.output}: {', '.join(counts)}"])
    return 0
