"""A pattern in any rule's options that matches nothing gets a notice."""

import re

import pytest

FILES = {
    "ddl/t.sql": "CREATE TABLE crm.person (id int, email text, gone int); CREATE TABLE crm.note (id int)",
    "etl/a.sql": "INSERT INTO export.list SELECT id FROM hr.staff",
}
# A rule, its options, and the pattern in them that matches nothing.
CASES = {
    "protected table": ("protected-table-write", 'tables = ["crm.*", "crm.persons"]', "crm.persons", "table"),
    "protected entry": ("protected-table-write", 'tables = [{ name = "crn.*", writers = ["etl"] }]', "crn.*", "table"),
    "writers": ("protected-table-write", 'tables = [{ name = "crm.*", writers = ["elt/**"] }]', "elt/**", "path"),
    "shared schema": ("cross-schema-join", 'shared = ["crm", "h*", "ref"]', "ref", "schema"),
    "approved pair": ("cross-schema-join", 'allow = [{ between = ["crm", "rh"] }]', "rh", "schema"),
    "approved paths": ("cross-schema-join", 'allow = [{ between = ["crm", "hr"], paths = ["x"] }]', "x", "path"),
    "filtered table": ("missing-required-filter", 'tables = [{ name = "crm.x", columns = ["gone"] }]', "crm.x", "table"),
    "filter column": ("missing-required-filter", 'tables = [{ name = "crm.*", columns = ["Gone", "goen"] }]', "goen", "column"),
    "flow column": ("restricted-data-flow", 'flows = [{ from = ["*.email", "hr.*", "hr.staff.pay", "crm.person.emial"], to = ["export.*"] }]', "crm.person.emial", "column"),
    "flow table": ("restricted-data-flow", 'flows = [{ from = ["crm.person.e*", "crn.person.email"], to = ["export.*"] }]', "crn.person.email", "column"),
    "flow target": ("restricted-data-flow", 'flows = [{ from = ["crm.person"], to = ["exprot.*"] }]', "exprot.*", "table"),
    "include": ("full-outer-join", 'include = ["etl", "reports"]', "reports", "path"),
    "exclude": ("full-outer-join", 'exclude = ["old/*.sql"]', "old/*.sql", "path"),
}  # fmt: skip
PLUGIN = """
from sqlguard.api import ColumnPattern, Options, PathPattern, SchemaPattern, TablePattern, hookimpl, rule

class Owner(Options, frozen=True):
    schemas: list[SchemaPattern]
    note: str = ""

@rule("owned")
def owned(script, *, by_path: dict[PathPattern, Owner] = {}, key: ColumnPattern | None = None, old: TablePattern = "no.such"):
    return []

@hookimpl
def sqlguard_rules():
    return [owned]
"""


def notices(result):
    return re.findall(r"notice: (\S+): pattern '(.*)' matches no (\w+) in the project", result.err)


@pytest.mark.parametrize(("rule", "options", "pattern", "kind"), CASES.values(), ids=CASES)
def test_a_built_in_rules_pattern(folder, rule, options, pattern, kind):
    folder.write({**FILES, "sqlguard.toml": f"[rules.{rule}]\n{options}"})
    for _ in ("cold", "cached"):
        assert notices(folder.sqlguard("check")) == [(rule, pattern, kind)]
    assert notices(folder.sqlguard("check", "etl")) == []


def test_a_pattern_on_the_command_line(folder):
    result = folder.write(FILES).sqlguard("check", "--protect", "crm.people", "--protect", "crm.*")
    assert notices(result) == [("protected-table-write", "crm.people", "table")]


def test_a_plugins_patterns_but_not_its_defaults(folder):
    options = (
        'key = "crm.note.email"\nby-path = { etl = { schemas = ["crm", "fin"], note = "x" }, jobs = { schemas = [] } }'
    )
    folder.write({**FILES, "own.py": PLUGIN, "sqlguard.toml": f'plugins = ["own.py"]\n[rules.owned]\n{options}'})
    assert notices(folder.sqlguard("check")) == [
        ("owned", "crm.note.email", "column"),
        ("owned", "fin", "schema"),
        ("owned", "jobs", "path"),
    ]
