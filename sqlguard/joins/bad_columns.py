"""Find the names in a join's condition that are provably wrong."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from sqlguard.binding.bindings import Bound, Unbound
from sqlguard.joins.links import (
    Key,
    Test,
)
from sqlguard.joins.scope import Scope
from sqlguard.joins.sources import Source
from sqlguard.model.dialects import DIALECTS, word_set
from sqlguard.model.facts import ColumnRef, Form
from sqlguard.model.naming import words

_PACKAGE_WORDS = word_set("api const constants dbms fnd pack package pck pkg util utils utl")


class BadColumn(NamedTuple):
    """A column in a join's condition that cannot be bound. `sources` are those that were searched."""

    reason: Literal["no-alias", "no-column", "ambiguous", "maybe-field"]
    name: str
    qualifier: str
    sources: tuple[Source, ...]


def bad_columns(scope: Scope, tests: list[Test], using: list[Key], has_keys: bool) -> list[BadColumn]:
    if scope.statement.incomplete:
        return []
    found = [bad for test in tests for bad in _bad_in(scope, test, has_keys)]
    found += [
        BadColumn("no-column", side.columns[0], "", (side.source,))
        for key in using
        for side in key
        if side.source.has_column(side.columns[0]) is False
    ]
    return [bad for bad in dict.fromkeys(found) if bad.reason != "no-column" or not _is_in_use(scope, bad)]


def _is_in_use(scope: Scope, bad: BadColumn) -> bool:
    project = scope.resolver.project
    tables = [source.definition for source in bad.sources]
    return any(project and table and project.catalogue.is_written(table, bad.name.lower()) for table in tables)


def _bad_in(scope: Scope, test: Test, has_keys: bool) -> Iterator[BadColumn]:
    for value, references in ((test.condition.left, test.left), (test.condition.right, test.right)):
        for reference, bound in references[: len(value.columns) + len(value.steering)] if value else ():
            # Inside a call, a bare word may be a date part or a lambda's parameter.
            is_column = reference.qualifier or (value and value.form in (Form.COLUMN, Form.CAST))
            if is_column and not reference.unknown and (bad := _bad_column(scope, reference, bound, has_keys)):
                yield bad


def _bad_column(scope: Scope, reference: ColumnRef, bound: Bound | Unbound, has_keys: bool) -> BadColumn | None:
    dialect = DIALECTS[scope.resolver.facts.dialect]
    if isinstance(bound, Bound):
        source = Source(scope.resolver, bound.query, bound.relation)
        missing = source.has_column(bound.column) is False
        return BadColumn("no-column", bound.column, reference.qualifier, (source,)) if missing else None
    sources = tuple(map(scope.source, bound.candidates))
    if bound.reason == "ambiguous":
        return BadColumn("ambiguous", reference.name, "", sources)
    if scope.statement.has_variables or reference.qualifier.lower() in ("new", "old"):
        return None
    if bound.reason == "no-alias":
        if dialect.has_packages and _is_named_like_package(scope, reference.qualifier):
            return None
        as_column = scope.resolver.bind(scope.index, ColumnRef(reference.qualifier.partition(".")[0], 0))
        may_be_field = dialect.struct_fields and as_column[0] != "no-column"
        if may_be_field and (has_keys or reference.qualifier.count(".")):
            return None
        return BadColumn("maybe-field" if may_be_field else "no-alias", reference.name, reference.qualifier, ())
    is_alias = reference.name.lower() in scope.resolver.output_positions(scope.index)
    may_be_string = dialect.quoted_names_may_be_strings and has_keys
    is_whole_row = any(reference.name.lower() == relation.alias.lower() for relation in scope.query.relations)
    if (
        bound.reason == "no-column"
        and not (may_be_string or is_whole_row)
        and not (is_alias and not dialect.temp_prefixes)
    ):
        return BadColumn("no-column", reference.name, "", sources)
    return None


def _is_named_like_package(scope: Scope, qualifier: str) -> bool:
    tables = {relation.table.name.lower() for relation in scope.query.relations if relation.table}
    return qualifier.lower() not in tables and not _PACKAGE_WORDS.isdisjoint(words(qualifier))
