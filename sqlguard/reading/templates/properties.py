"""Walk the nodes and tests of a dbt properties file. Imports no Jinja."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from sqlguard.model.names import TableName, parse_name
from sqlguard.reading.yaml_values import Fields, fields, mappings, strings

_CALL = re.compile(
    r"""(ref|source)\s*\(\s*['"]([^'"]+)['"](?:\s*,\s*['"]([^'"]+)['"])?(?:.*\bv(?:ersion)?\s*=\s*['"]?([\w.]+))?"""
)
_COLUMN_LISTS = ("columns", "combination_of_columns", "column_name")


class Entry(NamedTuple):
    """A model or one of its versions, a seed, a snapshot, or a source's table."""

    table: TableName
    node: Fields


class Check(NamedTuple):
    """A test or a constraint. Its `config` is among its arguments."""

    kind: str
    is_test: bool
    columns: tuple[Any, ...]
    arguments: Fields
    line: int

    @property
    def parent(self) -> tuple[TableName, tuple[Any, ...]] | None:
        """The table and the columns that it refers to."""
        if self.kind.rpartition(".")[2] not in ("relationships", "foreign_key"):
            return None
        target = "".join(strings(self.arguments, "to", "expression"))
        columns = strings(self.arguments, "field", "to_columns")
        if node := node_named(target):
            return node, columns
        name, _, listed = re.sub(r"\{\{.*?\}\}\.", "", target).partition("(")
        return (parse_name(name), columns or tuple(re.findall(r"\w+", listed))) if name.strip() else None


def node_named(code: str) -> TableName | None:
    """Return what the `ref()` or `source()` in some text names."""
    if not (call := _CALL.search(code)):
        return None
    function, first, second, version = call.groups()
    if function == "source" and second:
        return TableName(second, first, dbt="source")
    return TableName((second or first) + (f"_v{version}" if version else ""), first if second else "", dbt="ref")


def entries(document: Fields) -> Iterator[Entry]:
    for node in (node for kind in ("models", "seeds", "snapshots") for node in mappings(document.get(kind))):
        for name in strings(node, "name"):
            versions = [(number, each) for each in mappings(node.get("versions")) for number in strings(each, "v")]
            for number, version in versions:
                yield Entry(TableName(f"{name}_v{number}", dbt="ref"), _inheriting(node, version))
            if not versions:
                yield Entry(TableName(str(name), dbt="ref"), node)
    for source in mappings(document.get("sources")):
        for node in mappings(source.get("tables")):
            for schema, name in zip(strings(source, "name"), strings(node, "name"), strict=False):
                yield Entry(TableName(str(name), str(schema), dbt="source"), node)


def _inheriting(model: Fields, version: Fields) -> Fields:
    """A version has its model's settings and tests unless it has its own, and the columns that it includes."""
    own = mappings(version.get("columns"))
    choice = next((each for each in own if "name" not in each), Fields(include="all" if not own else []))
    included, excluded = set(strings(choice, "include")), strings(choice, "exclude")
    kept = [
        column
        for column in mappings(model.get("columns"))
        for name in strings(column, "name")
        if included & {"all", "*", name} and name not in excluded
    ]
    config = Fields(fields(model.get("config")) | fields(version.get("config")))
    merged = Fields(model | version, columns=[*kept, *own], config=config)
    merged.line = model.line
    return merged


def checks(node: Fields) -> Iterator[Check]:
    for owner in (node, *mappings(node.get("columns"))):
        own = () if owner is node else strings(owner, "name")
        for kind, is_test, given, line in _written_checks(owner):
            arguments = Fields(given | fields(given.get("arguments")) | fields(given.get("config")))
            yield Check(kind, is_test, own or strings(arguments, *_COLUMN_LISTS), arguments, max(line, owner.line))


def _written_checks(owner: Fields) -> Iterator[tuple[str, bool, Fields, int]]:
    for test in (test for key in ("tests", "data_tests") if isinstance(owner.get(key), list) for test in owner[key]):
        named = test.items() if isinstance(test, Fields) else [(test, None)]
        for name, given in [(test["test_name"], test)] if "test_name" in fields(test) else named:
            yield str(name), True, fields(given), fields(test).line
    for constraint in mappings(owner.get("constraints")):
        yield str(constraint.get("type")), False, constraint, constraint.line
