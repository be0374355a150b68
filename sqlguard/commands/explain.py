"""Show one rule's manual."""

from argparse import ArgumentParser, Namespace

from sqlguard.commands.common import add_project_arguments, output_to, request_from
from sqlguard.errors import UsageError, suggestion
from sqlguard.reporters.plain import write_json
from sqlguard.reporters.text import write_manual
from sqlguard.workspace import open_workspace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("rule", metavar="RULE")
    add_project_arguments(parser, "text", "json", paths=False)


def run(arguments: Namespace) -> int:
    rules = open_workspace(request_from(arguments)).plugins.rules
    if not (rule := rules.get(arguments.rule)):
        raise UsageError(f"unknown rule '{arguments.rule}'{suggestion(arguments.rule, rules)}")
    with output_to(arguments.output) as out:
        if arguments.format == "json":
            write_json({"name": rule.name, "severity": rule.severity, "documentation": rule.documentation}, out)
        else:
            write_manual(rule, out)
    return 0
