"""Write one HTML page of the findings, the joins between schemas and each table. It works offline and holds no SQL."""

from argparse import ArgumentParser, Namespace

from sqlguard.check import engine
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
from sqlguard.reporters.page.document import page
from sqlguard.reporters.plain import plural
from sqlguard.reporters.progress import progress_bar
from sqlguard.workspace import open_workspace


def add_arguments(parser: ArgumentParser) -> None:
    add_project_arguments(parser)
    add_rule_arguments(parser)
    parser.add_argument("--output", type=output_file, required=True, metavar="FILE", help="the page, or `-` for stdout")
    parser.add_argument("--no-baseline", action="store_true", help="also list baselined findings")


def run(arguments: Namespace) -> int:
    workspace = open_workspace(request_from(arguments))
    with progress_bar() as progress:
        report, (analysis,) = engine.check([workspace], progress)
    with tuned_for_analysis(), output_to(arguments.output) as out:
        atlas = atlas_of(analysis.snapshot.project, analysis.paths, process_count(arguments.jobs))
        out.write(page(report, atlas, engine.withholder(analysis.snapshot).text))
    counts = (
        plural(len(report.findings), "finding"),
        plural(len(atlas.tables), "table"),
        plural(len(atlas.gaps), "gap"),
    )
    notify([*report.notices, f"wrote {arguments.output}: {', '.join(counts)}"])
    return 0
