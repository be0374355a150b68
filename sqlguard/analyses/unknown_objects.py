"""Find the tables, views, routines and dbt nodes that a file names and that do not exist, or that read as slips."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from sqlguard.analyses.reading_doubts import statement_doubts
from sqlguard.binding.binder import Binder
from sqlguard.catalogue.dbt_nodes import dbt_choices
from sqlguard.catalogue.excuses import excuses
from sqlguard.catalogue.learned import Meaning, copies_of_slip, meaning
from sqlguard.catalogue.lookup import Absent, Found, ObjectKind, look_up
from sqlguard.catalogue.places import is_system, may_be_provided, schema_key
from sqlguard.migrations.missing import objects_not_there
from sqlguard.model.bad_names import BadName
from sqlguard.model.dialects import Family
from sqlguard.model.findings import Doubt, Location, Related
from sqlguard.model.names import TableName
from sqlguard.model.queries import Relation
from sqlguard.model.slips import likelihood, near_miss
from sqlguard.model.spelling import nearest_name, respelling

_USES_ROWS = ("insert", "update", "delete", "merge", "load", "truncate", "refresh")
_UNSEEN = Doubt("schema", "no DDL shows all that its schema holds", "add that DDL, or a `catalogue`")
_IN_A_PACKAGE = Doubt("schema", "a package that is not installed may have it", "run `dbt deps`")
_ONLY_WARNED = Doubt("fault", "dbt only warns of this, and skips the tests that need it")


class _Mention(NamedTuple):
    """`statement` is -1 outside a data statement."""

    kind: ObjectKind
    name: TableName
    start: int
    end: int
    name_start: int
    statement: int = -1


def unknown_objects(binder: Binder) -> Iterator[BadName]:
    facts, catalogue = binder.facts, binder.catalogue
    suspects = catalogue.index.suspects(binder.path)
    for mention in dict.fromkeys(_mentions(binder)):
        name = mention.name
        if name.dbt:
            is_compiled = mention.statement < 0 or not facts.statements[mention.statement].is_fragment
            found = _missing_node(binder, mention) if name.dbt != "this" and is_compiled else None
        elif name.unknown_name or is_system(name) or facts.is_undo(mention.start):
            continue
        elif name.temporary:
            found = None if binder.file.ddl(name) else _slip(binder, mention, suspects)
        else:
            answer = binder.memo.ask(Found(), look_up, catalogue, mention.kind, name, binder.file)
            found = _missing(binder, mention, answer) if isinstance(answer, Absent) else None
            if not (found or isinstance(answer, Found) or _is_known_elsewhere(binder, name)):
                found = _slip(binder, mention, suspects) or _for_unread_cte(binder, mention)
        if found:
            doubts = [*found.doubts, *excuses(catalogue, binder.file, name.name)]
            doubts += statement_doubts(facts.statements[mention.statement]) if mention.statement >= 0 else ()
            yield found._replace(doubts=tuple(doubts))
    for claim in (each for each in facts.claims if not each.column):
        if found := _missing_node(binder, _Mention("table", claim.table, claim.start, claim.end, -1)):
            yield found if claim.by == "exposure" else found._replace(doubts=(*found.doubts, _ONLY_WARNED))
    yield from objects_not_there(binder)


def _is_known_elsewhere(binder: Binder, name: TableName) -> bool:
    """Whether DDL names it in any schema, which shows that it is spelt as it was meant."""
    index = binder.catalogue.index
    return bool(index.creators(name) or index.definers(name) or index.changers(name))


def _mentions(binder: Binder) -> Iterator[_Mention]:
    facts = binder.facts
    reads: list[tuple[Relation, int]] = [(each, query.statement) for query in facts.queries for each in query.relations]
    for relation, statement in (*reads, *((each, -1) for each in facts.bare_reads)):
        if relation.table and relation.kind == "table":
            yield _Mention("table", relation.table, relation.start, relation.end, relation.name_start, statement)
    for write in facts.writes:
        if write.table and write.operation in _USES_ROWS:
            yield _Mention("table", write.table, write.start, write.end, write.name_start, write.statement)
    for each in facts.definitions if binder.file.is_step else ():
        if each.kind == "alter" and not (each.if_exists or each.is_conditional):
            yield _Mention("table", each.table, each.start, each.end, -1, each.statement)
    for call in facts.calls:
        kind: ObjectKind = "procedure" if call.style == "procedure" else "function"
        yield _Mention(kind, call.name, call.start, call.end, call.name_start)


def _bad(
    binder: Binder, mention: _Mention, doubts: tuple[Doubt, ...], nearest: str | None, evidence: Related | None
) -> BadName:
    name, start = mention.name, mention.name_start
    is_placed = mention.start <= start <= mention.end - len(name.name) and not name.dbt
    location = binder.locate(start, start + len(name.name)) if is_placed else binder.locate(mention.start, mention.end)
    return BadName(
        "slip" if _UNSEEN in doubts or _IN_A_PACKAGE in doubts else "no-object",
        name.name,
        location,
        doubts,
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
    # Any other name may be a package's.
    names = choices.names if choices.is_whole else [each for each in choices.names if likelihood(name.name, each)]
    nearest = nearest_name(name.name, names)
    if not choices.is_whole and not nearest:
        return None
    evidence = Related(Location(choices.project_file, 1, 1, 1, 2), "the dbt project is")
    doubts = [] if choices.is_whole else [_IN_A_PACKAGE]
    if (folder := binder.catalogue.dbt.folder_of(binder.path)) and not folder.compiles(binder.path):
        doubts.append(Doubt("runs", "the file lies outside the dbt project's paths, so dbt never compiles it"))
    bad = _bad(binder, mention, tuple(doubts), nearest, evidence)
    return bad._replace(owners=(*bad.owners, choices.among))


def _missing(binder: Binder, mention: _Mention, absent: Absent) -> BadName | None:
    if mention.statement >= 0:
        statement = binder.facts.statements[mention.statement]
        # It may be a CTE that was not seen.
        if statement.is_fragment or (statement.incomplete and not mention.name.schema):
            return None
    missed = near_miss(mention.name.name, absent.names)
    if missed:
        doubts = [replace(doubt, at_most="warning") for doubt in absent.doubts]
    else:
        doubts = [*absent.doubts, *_may_be_elsewhere(binder, mention, absent)]
    nearest = missed or nearest_name(mention.name.name, absent.names)
    evidence = _evidence(binder, Meaning(nearest, absent.names[nearest], True)) if nearest else None
    bad = _bad(binder, mention, tuple(doubts), nearest, evidence)
    return bad._replace(owners=(*bad.owners, absent.proof))


def _may_be_elsewhere(binder: Binder, mention: _Mention, absent: Absent) -> Iterator[Doubt]:
    """What may explain a name that is not just misspelt."""
    is_written = any(write.start == mention.start for write in binder.facts.writes)
    if absent.kind == "catalogue" and binder.dialect.family is Family.SNOWFLAKE and not is_written:
        yield Doubt("schema", "it may be a stream, which Snowflake does not list among its tables", "add its DDL")
    if absent.is_own:
        facts, place = binder.facts, binder.locate(mention.start, mention.end)
        around = [facts.statements[at] for at in binder.file.statements_at(place)] if binder.file.is_in_project else []
        if any(each.runs_at >= 0 for each in around):
            yield Doubt("schema", "dynamic SQL is how a project uses what it does not hold", at_most="note")
        elif any(each.stored for each in around):
            yield Doubt("schema", "a routine may use what is made outside the project", "add its DDL")
        return
    beside = [each for at in binder.file.queries_of(mention.statement) for each in binder.queries[at].relations]
    tables = (binder.place(each.table) for each in beside if each.table)
    if not (schema_key(binder.file.place(mention.name)) or any(each.name in absent.names for each in tables)):
        doubt = Doubt("names", "nothing shows that the statement runs in that database", "set `database` for its file")
        # A server mostly has other databases beside a project's, and an application has one.
        yield replace(doubt, at_most="note") if absent.kind == "project" else doubt


def _slip(binder: Binder, mention: _Mention, suspects: dict[str, list[str]]) -> BadName | None:
    name, catalogue = mention.name, binder.catalogue
    for right in suspects.get(name.name.lower(), ()):
        # A table is not made from itself.
        if any(each.definition.statement == mention.statement for each in binder.file.ddl(TableName(right))):
            continue
        evidence = _own_definition(binder, mention, right)
        if not evidence and not name.temporary and (meant := meaning(catalogue, mention.kind, name, right)):
            if may_be_provided(name) and not meant.is_defined:
                continue
            right, evidence = meant.name, _evidence(binder, meant)
        if evidence and (copies := copies_of_slip(catalogue, name.name, right, binder.path, is_close=True)) is not None:
            return _bad(binder, mention, (_UNSEEN,), right, evidence)._replace(copies=copies)
    return None


def _for_unread_cte(binder: Binder, mention: _Mention) -> BadName | None:
    """A CTE that nothing reads shows a slip, however many other scripts have the same one."""
    if mention.statement < 0 or mention.name.schema or binder.facts.statements[mention.statement].incomplete:
        return None
    for right in binder.memo.keep(_unread_ctes, binder, mention.statement):
        if evidence := _own_definition(binder, mention, right):
            return _bad(binder, mention, (_UNSEEN,), right, evidence)
    return None


def _unread_ctes(binder: Binder, statement: int) -> list[str]:
    """One that reads a table with much its own name is named after that."""
    queries = [binder.queries[at] for at in binder.file.queries_of(statement)]
    read = {each.name.lower() for query in queries for each in query.relations if each.kind == "cte"}
    return [
        query.name
        for query in queries
        if query.name
        and query.name.lower() not in read
        and not any(each.table and likelihood(each.table.name, query.name) for each in query.relations)
    ]


def _own_definition(binder: Binder, mention: _Mention, right: str) -> Related | None:
    """The statement's CTE, or the script's temp table, that is called `right`."""
    name = mention.name
    if not likelihood(name.name, right):
        return None
    if name.temporary:
        made = binder.file.ddl(replace(name, name=right))
        return Related(made[0].location, f"{right} is defined") if made else None
    if mention.statement < 0 or name.schema:
        return None
    queries = (binder.queries[at] for at in binder.file.queries_of(mention.statement))
    start = next((query.start for query in queries if query.name.lower() == right.lower()), None)
    return None if start is None else Related(binder.locate(start, start + 1), f"{right} is defined")


def _evidence(binder: Binder, meant: Meaning) -> Related | None:
    if listed := binder.catalogue.listings.location(meant.path, meant.name):
        return Related(listed, f"{meant.name} is listed")
    other, name = binder.at(meant.path), meant.name.lower()
    spans = [(each.start, each.end) for each in other.facts.definitions if each.table.name.lower() == name]
    spans += [(each.start, each.end) for each in other.facts.routines if each.name.name.lower() == name]
    spans = spans or [(each.start, each.end) for each in _mentions(other) if each.name.name.lower() == name]
    message = f"{meant.name} is {'defined' if meant.is_defined else 'used'}"
    return Related(other.locate(*min(spans)), message) if spans else None
