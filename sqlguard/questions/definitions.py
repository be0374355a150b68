"""Where tables, views and routines are defined."""

from msgspec import Struct

from sqlguard.model.names import TableName
from sqlguard.project.project import Script
from sqlguard.questions.identities import spelled


class Definition(Struct, frozen=True):
    """`name` is the last part of `full_name`."""

    script_name: str
    line: int
    kind: str
    name: str
    full_name: str


def definitions(script: Script) -> list[Definition]:
    binder, facts = script.binder, script.binder.facts
    made: list[tuple[int, str, TableName]] = [
        (each.start, "table" if each.kind == "rename" else each.kind, binder.file.place(each.table))
        for each in facts.definitions
        if each.kind not in ("alter", "drop", "object")
    ]
    made += [(each.start, each.kind, each.name) for each in facts.objects if each.role == "defines"]
    rows = (
        Definition(script.path, binder.file.line_of(start), kind, name.name, spelled(binder.catalogue, name))
        for start, kind, name in sorted(made, key=lambda each: each[0])
        if not (name.temporary or name.unknown_name)
    )
    return list(dict.fromkeys(rows))
