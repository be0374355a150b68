"""List the rules, with their severities under the config."""

from argparse import ArgumentParser, Namespace

from sqlguard.commands.common import add_project_arguments, output_to, request_from
from sqlguard.config.validation import json_schema
from sqlguard.reporters.plain import write_json, write_table
from sqlguard.workspace import open_workspace


def add_arguments(parser: ArgumentParser) -> None:
    add_project_arguments(parser, "table", "json", paths=False)
    parser.add_argument("--config-schema", action="store_true", help="print a JSON Schema for sqlguard.toml")


def run(arguments: Namespace) -> int:
    workspace = open_workspace(request_from(arguments))
    plugins = workspace.plugins
    severities = {active.rule.name: active.severity or active.rule.severity for active in workspace.config.rules}
    rows = [
        {
            "name": name,
            "severity": severities.get(name, "off"),
            "summary": rule.summary,
            "plugin": plugins.owners[rule],
            "options": list(rule.defaults),
            "kind": rule.kind,
        }
        for name, rule in sorted(plugins.rules.items())
    ]
    with output_to(arguments.output) as out:
        if arguments.config_schema:
            write_json(json_schema(plugins.rules), out)
        elif arguments.format == "json":
            write_json({"rules": rows}, out)
        else:
            fields = ("name", "severity", "kind", "summary")
            write_table(("RULE", "SEVERITY", "KIND", "SUMMARY"), ([row[each] for each in fields] for row in rows), out)
    return 0
