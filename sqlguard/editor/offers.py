"""What completion offers, with names spelt as their dialect needs them."""

import re
from typing import NamedTuple

from lsprotocol import types as lsp

from sqlguard.binding.binder import Binder
from sqlguard.catalogue.tables import Table
from sqlguard.model.dialects import Dialect, word_set
from sqlguard.model.names import TableName

Kind = lsp.CompletionItemKind

CLOSERS = {"[": "]", '"': '"', "`": "`"}
# Those that all servers reserve, and that people name things after, or that a table's initials may spell.
RESERVED = word_set(
    """add all and as asc at by case check column default desc do end for from group if in index is key limit not of on
    or order select set table to user values when where"""
)


class Offer(NamedTuple):
    label: str
    kind: lsp.CompletionItemKind
    detail: str = ""
    # If it is not the label.
    text: str = ""


def column_offer(binder: Binder, table: Table | None, name: str, owner: str, kind: str) -> Offer:
    declared = table.columns.get(name.lower()) if table else None
    detail = ", ".join(filter(None, (kind or (declared.type if declared else ""), owner)))
    return Offer(name, Kind.Field, detail, name_for(name, binder.dialect, bool(declared and declared.keeps_case)))


def table_name(table: TableName, dialect: Dialect) -> str:
    places = [*table.database.split("."), table.schema] if table.database else [table.schema] * bool(table.schema)
    own = name_for(table.name, dialect, table.letter_case == "kept")
    return ".".join([*(part and name_for(part, dialect) for part in places), own])


def name_for(name: str, dialect: Dialect, keeps_case: bool = False) -> str:
    """As it must be written."""
    if re.fullmatch(r"[@#]*[^\W\d][\w$#]*", name) and name.lower() not in RESERVED and not keeps_case:
        return name
    return quoted(name, "[" if "#" in dialect.temp_prefixes and "[" in dialect.name_quotes else dialect.name_quotes[0])


def quoted(name: str, quote: str) -> str:
    closer = CLOSERS[quote]
    return f"{quote}{name.replace(closer, closer * 2)}{closer}"
