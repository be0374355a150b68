"""Find the tables, views, routines and dbt nodes that a file names and that do not exist, or that read as slips."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlguard.binding.binder import Binder
from sqlguard.binding.vocabulary import vocabulary_of
from sqlguard.catalogue.known_objects import Kind, Meaning, dbt_choices, is_defined, meanings, whole_schema
from sqlguard.catalogue.migrations import is_undo
from sqlguard.catalogue.places import is_system
from sqlguard.model.bad_names import BadName
from sqlguard.model.facts import Relation
from sqlguard.model.findings import Location, Related, Severity
from sqlguard.model.names import TableName
from sqlguard.model.slips import Likelihood, likelihood
from sqlguard.model.spelling import nearest_name, respelling

_USES_ROWS = ("insert", "update", "delete", "merge", "load", "truncate", "refresh")
_SYSTEM_PREFIXES = ("sp_", "xp_", "fn_", "sys", "spt_", "dbms_", "utl_", "v$", "dba_", "all_", "stl_", "svv_")


class _Mention(NamedTuple):
    """`statement` is -1 outside a data statement."""

    kind: Kind
    name: TableName
    start: int
    end: int
    name_start: int
    statement: int = -1


def unknown_objects(binder: Binder) -> Iterator[BadName]:
    facts, catalogue = binder.facts, binder.catalogue
    for mention in dict.fromkeys(_mentions(binder)):
        name = mention.name
        if name.dbt:
            found = _missing_node(binder, mention) if name.dbt != "this" else None
        elif name.unknown_name or name.name.lower() in facts.hints.tested or is_system(name):
            continue
        elif name.temporary:
            found = None if binder.file.ddl(name) else _slip(binder, mention)
        elif is_defined(catalogue, mention.kind, name) or 0 <= facts.undo_start < mention.start:
            continue
        else:
            found = _missing(binder, mention) or _slip(binder, mention)
        if found:
            yield found


def _mentions(binder: Binder) -> Iterator[_Mention]:
    facts = binder.facts
    reads: list[tuple[Relation, int]] = [(each, query.statement) for query in facts.queries for each in query.relations]
    for relation, statement in (*reads, *((each, -1) for each in facts.bare_reads)):
        if relation.table and relation.kind == "table":
            yield _Mention("table", relation.table, relation.start, relation.end, relation.name_start, statement)
    for write in facts.writes:
        if write.table and write.operation in _USES_ROWS:
            yield _Mention("table", write.table, write.start, write.end, write.name_start, write.statement)
    for call in facts.calls:
        kind: Kind = "procedure" if call.style == "procedure" else "function"
        yield _Mention(kind, call.name, call.start, call.end, call.name_start)


def _bad(
    binder: Binder, mention: _Mention, severity: Severity, nearest: str | None, evidence: Related | None
) -> BadName:
    name, start = mention.name, mention.name_start
    is_placed = mention.start <= start <= mention.end - len(name.name) and not name.dbt
    location = binder.locate(start, start + len(name.name)) if is_placed else binder.locate(mention.start, mention.end)
    return BadName(
        "no-object" if severity == "error" else "slip",
        name.name,
        location,
        severity,
        qualifier=name.schema,
        owners=({"ref": "model", "source": "source"}.get(name.dbt, mention.kind),),
        identity=name.key,
        nearest=nearest,
        replacement=respelling(location, name.name, nearest) if is_placed else None,
        evidence=(evidence,) if evidence else (),
    )


def _missing_node(binder: Binder, mention: _Mention) -> BadName | None:
    name = mention.name
    choices = dbt_choices(binder.catalogue, name, binder.path)
    if not choices:
        return None
    nearest = nearest_name(name.name, choices.names)
    if not choices.is_whole and not (nearest and likelihood(name.name, nearest)):
        return None
    evidence = Related(Location(choices.project_file, 1, 1, 1, 2), "the dbt project is")
    return _bad(binder, mention, "error" if choices.is_whole else "warning", nearest, evidence)


def _missing(binder: Binder, mention: _Mention) -> BadName | None:
    """One that is absent from a schema which is wholly known."""
    name = binder.file.place(mention.name)
    if is_undo(binder.path) or name.name.lower().startswith(_SYSTEM_PREFIXES):
        return None
    if mention.statement >= 0:
        statement = binder.facts.statements[mention.statement]
        # It may be a CTE that was not seen.
        if statement.is_fragment or (statement.incomplete and not name.schema):
            return None
    schema = whole_schema(binder.catalogue, mention.kind, name, binder.file)
    if not schema:
        return None
    nearest = nearest_name(name.name, schema.paths)
    evidence = _evidence(binder, Meaning(nearest, schema.paths[nearest], True)) if nearest else None
    bad = _bad(binder, mention, "error", nearest, evidence)
    return bad._replace(owners=(*bad.owners, schema.source))


def _slip(binder: Binder, mention: _Mention) -> BadName | None:
    name, catalogue = mention.name, binder.catalogue
    vocabulary = vocabulary_of(binder)
    if vocabulary.counts[name.name.lower()] != 1 or name.schema.lower().startswith(("dbms_", "utl_", "apex_")):
        return None
    for right, evidence in _meanings(binder, mention):
        is_plural = name.name.lower().rstrip("s") == right.lower().rstrip("s")
        if is_plural and set(catalogue.index.spellers(name.name.lower())) <= {binder.path}:
            return _bad(binder, mention, "warning", right, evidence)
        if (copies := vocabulary.copies_of_slip(name.name, right, is_close=True)) is not None:
            return _bad(binder, mention, "warning", right, evidence)._replace(copies=copies)
    return None


def _meanings(binder: Binder, mention: _Mention) -> Iterator[tuple[str, Related | None]]:
    name = mention.name
    if mention.statement >= 0 and not name.schema:
        for query in (binder.queries[at] for at in binder.file.queries_of(mention.statement)):
            if query.name and likelihood(name.name, query.name):
                yield query.name, Related(binder.locate(query.start, query.start + 1), f"{query.name} is defined")
    if not name.temporary:
        for meaning in meanings(binder.catalogue, mention.kind, name):
            yield meaning.name, _evidence(binder, meaning)
        return
    for made in binder.facts.definitions:
        if (
            made.table.temporary
            and made.kind == "table"
            and likelihood(name.name, made.table.name) > Likelihood.SIBLING
        ):
            yield made.table.name, Related(binder.locate(made.start, made.end), f"{made.table} is defined")


def _evidence(binder: Binder, meaning: Meaning) -> Related | None:
    other, name = binder.at(meaning.path), meaning.name.lower()
    spans = [(each.start, each.end) for each in other.facts.definitions if each.table.name.lower() == name]
    spans += [(each.start, each.end) for each in other.facts.routines if each.name.name.lower() == name]
    spans = spans or [(each.start, each.end) for each in _mentions(other) if each.name.name.lower() == name]
    message = f"{meaning.name} is {'defined' if meaning.is_defined else 'used'}"
    return Related(other.locate(*min(spans)), message) if spans else None
