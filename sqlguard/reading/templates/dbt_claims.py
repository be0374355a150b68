"""Find the tables and columns that dbt's YAML and configs take to exist."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from sqlguard.model.dbt import Claim
from sqlguard.model.names import TableName
from sqlguard.reading.templates.properties import Entry, checks, entries, node_named
from sqlguard.reading.yaml_values import Fields, Scalar, fields, mappings, strings

# Any other text may be an expression. Of a struct's field, only the column is looked for.
_COLUMN = re.compile(r"""\s*(?:([^\W\d][\w$]*)|["`\[]([^"`\]{]+)["`\]])(?:\.[\w.`]+)?\s*""")


def claims_in(document: Fields, text: str) -> Iterator[Claim]:
    for entry in entries(document):
        if _is_enabled(entry.node):
            yield from _of_entry(entry, text)
    for exposure in filter(_is_enabled, mappings(document.get("exposures"))):
        for call in strings(exposure, "depends_on"):
            if table := node_named(call):
                start, end = call.span
                yield Claim("exposure", table, start, end, "".join(strings(exposure, "name")))


def _of_entry(entry: Entry, text: str) -> Iterator[Claim]:
    table, node = entry
    yield (own := Claim("description", table, *strings(node, "v", "name")[0].span))
    for column in mappings(node.get("columns")):
        for name in strings(column, "name"):
            claim = replace(own, type="".join(strings(column, "data_type")) if "." not in name else "")
            yield from _columns(claim, [name], text) or [replace(claim, column=str(name), is_expression=True)]
    yield from unique_key(table, strings(fields(node.get("config")), "unique_key"), text)
    for check in (each for each in checks(node) if _is_enabled(each.arguments)):
        claim = replace(own, by="test" if check.is_test else "constraint", label=check.kind)
        yield from _columns(claim, check.columns, text) or [claim]
        if (parent := check.parent) and parent[0].dbt:
            start, end = strings(check.arguments, "to", "expression")[0].span
            yield (claim := replace(claim, table=parent[0], start=start, end=end))
            yield from _columns(claim, parent[1], text)


def unique_key(table: TableName, keys: Sequence[Scalar], text: str) -> list[Claim]:
    """A key that is one text may list its columns."""
    names = [Scalar.at(name, key.span) for key in keys for name in key.split(",")]
    return _columns(Claim("unique_key", table, 0, 0), names, text)


def _columns(claim: Claim, written: Sequence[Scalar], text: str) -> list[Claim]:
    """Return a claim for each name, or none if one is an expression."""
    claims = []
    for each in written:
        if not (found := _COLUMN.fullmatch(each)):
            return []
        name = found[1] or found[2]
        start = max(text.find(name, *each.span), each.span[0])
        claims.append(replace(claim, column=name, start=start, end=min(start + len(name), each.span[1])))
    return claims


def _is_enabled(node: Fields) -> bool:
    """One that a variable switches may never run."""
    return str((node | fields(node.get("config"))).get("enabled", "true")).lower() == "true"
