"""Offer tables, columns, dbt nodes and ON clauses."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from lsprotocol import types as lsp

from sqlguard.binding.binder import Binder
from sqlguard.binding.bindings import Bound
from sqlguard.binding.uses import Use, tables_behind, target_definition, uses_by_table
from sqlguard.catalogue.columns import UNKNOWN_COLUMNS, Columns
from sqlguard.catalogue.places import same_table
from sqlguard.check.withholding import Withholder
from sqlguard.datatypes.inference import node_type
from sqlguard.editor.documents import Document
from sqlguard.editor.drafts import MARK, Draft, draft
from sqlguard.editor.join_keys import joins, on_clauses
from sqlguard.editor.offers import CLOSERS, Kind, Offer, column_offer, name_for, quoted, table_name
from sqlguard.editor.session import Session
from sqlguard.joins.sources import Source
from sqlguard.model.dbt import DbtFolder
from sqlguard.model.expressions import STAR
from sqlguard.model.names import TableName
from sqlguard.project.project import Project

_MOST_ITEMS = 300
# With no DDL, a table's columns are learned from this many of the scripts that use it.
_READERS = 20
_LOOK_BACK = 400
_TYPED = re.compile(r"""(?:(?<![\w\])"`])(?P<quote>["`\[])(?:\w[\w$# ]*)?|[\w$#@]*)\Z""")
_QUALIFIER = re.compile(r"""([\w$#]+)["`\]]?\.\Z""")
_DBT_CALL = re.compile(r"""\b(?:ref|(source))\(\s*['"](?:(\w+)['"]\s*,\s*['"])?(?P<typed>\w*)\Z""")
_AFTER_JOINED_TABLE = re.compile(
    r"\bjoin\s++(?:(?!\b(?:on|using|join|where|select|group|order|union)\b)[^;])*?[^\s,.;(](?<!\bas)\s+\Z", re.I
)


def completions(document: Document, position: lsp.Position) -> lsp.CompletionList:
    lines, session = document.lines, document.session
    offset = lines.offset_at(position)
    recent = lines.text[max(0, offset - _LOOK_BACK) : offset]
    folder = session.project.catalogue.dbt.folder_of(document.path)
    if folder and (call := _DBT_CALL.search(recent)):
        typed, quote, end, offers = call["typed"], "", offset, _nodes(folder, bool(call[1]), call[2])
    else:
        word = _TYPED.search(recent)
        assert word
        typed, quote = word[0], word["quote"] or ""
        # The editor may have closed the quote.
        end = offset + bool(quote and lines.text.startswith(CLOSERS[quote], offset))
        tail = re.sub(r"\A[\w$#]+", "", lines.text[end:])
        offers = _offers(session, document.path, lines.text[: offset - len(typed)], tail, folder)
    letters = re.compile(".*?".join(map(re.escape, typed.removeprefix(quote)[:20])), re.I)
    shown = Withholder(session.project).text
    wanted = (each for each in offers if letters.search(each.label) and shown(each.label) == each.label)
    fitting = list(islice(_distinct(wanted), _MOST_ITEMS + 1))
    span = lines.range(lines.location(document.path, offset - len(typed), end))
    items = [
        lsp.CompletionItem(
            each.label,
            kind=each.kind,
            detail=shown(each.detail) or None,
            sort_text=f"{number:04}",
            filter_text=quote + each.label,
            text_edit=lsp.TextEdit(span, quoted(each.label, quote) if quote else each.text or each.label),
        )
        for number, each in enumerate(fitting[:_MOST_ITEMS])
        if not quote or each.kind != Kind.Snippet
    ]
    return lsp.CompletionList(len(fitting) > _MOST_ITEMS, items)


def _distinct(offers: Iterable[Offer]) -> Iterator[Offer]:
    seen = set()
    for offer in offers:
        if (key := (offer.text or offer.label).lower()) not in seen and MARK not in key:
            seen.add(key)
            yield offer


def _offers(session: Session, path: str, head: str, tail: str, folder: DbtFolder | None) -> Iterator[Offer]:
    project, recent = session.project, head[-_LOOK_BACK:]
    has_on = re.match(r"(?i)\s*(?:as\s+)?(?:\w+\s+)?(?:on|using)\b", tail)
    if _AFTER_JOINED_TABLE.search(recent) and not has_on and (found := draft(session, path, f"{head}ON ", tail)):
        yield from on_clauses(project, found, "ON ")
    elif found := draft(session, path, head, tail):
        if found.use:
            if re.search(r"(?i)\bon\s+\Z", recent):
                yield from on_clauses(project, found, "")
            yield from _columns(project, found.binder, found.use)
        elif qualifier := _QUALIFIER.search(recent):
            yield from _in_schema(found.binder, qualifier[1].lower())
        else:
            models = folder if folder and folder.is_model(path) else None
            if found.place and not has_on and re.search(r"(?i)\bjoin\s+\Z", recent) and not models:
                yield from joins(project, found.binder, found.place)
            yield from _tables(found, models)


def _nodes(folder: DbtFolder, is_source: bool, source: str | None) -> Iterator[Offer]:
    tables = [key.partition(".") for key in sorted(folder.declared) if "." in key]
    if not is_source:
        return (Offer(name, Kind.Class) for name in folder.nodes)
    if source is None:
        return (Offer(name, Kind.Module) for name, _, _ in tables)
    return (Offer(name, Kind.Class) for owner, _, name in tables if owner == source and name)


def _tables(found: Draft, models: DbtFolder | None) -> Iterator[Offer]:
    binder = found.binder
    statement = binder.queries[found.place[0]].statement if found.place else None
    for query in binder.queries:
        if query.name and query.statement == statement:
            yield Offer(query.name, Kind.Struct, "CTE", name_for(query.name, binder.dialect))
    for definition in binder.facts.definitions:
        if definition.table.temporary and definition.kind == "table":
            yield Offer(definition.table.name, Kind.Struct, "temporary table")
    if models:
        yield from (Offer(name, Kind.Class, "ref", f"{{{{ ref('{name}') }}}}") for name in models.nodes)
        for source, _, name in (key.partition(".") for key in sorted(models.declared)):
            if name:
                yield Offer(f"{source}.{name}", Kind.Class, "source", f"{{{{ source('{source}', '{name}') }}}}")
        return
    for table in _stored_tables(binder):
        yield Offer(str(table), Kind.Class, text=table_name(table, binder.dialect))


def _in_schema(binder: Binder, place: str) -> Iterator[Offer]:
    for table in _stored_tables(binder):
        if table.schema.lower() == place:
            yield Offer(table.name, Kind.Class, text=name_for(table.name, binder.dialect, table.letter_case == "kept"))
        elif table.database.lower() == place and table.schema:
            yield Offer(table.schema, Kind.Module, text=name_for(table.schema, binder.dialect))


def _stored_tables(binder: Binder) -> Iterator[TableName]:
    """Those that DDL makes, and then those that other files only use. A name that is still being typed is neither."""
    catalogue = binder.catalogue
    index = catalogue.index
    used = {name for names in index.whole("places").values() for name in names}
    for name in catalogue.names():
        last = catalogue.ddl(name)[-1:] if index.changers(name) and catalogue.table(name) is None else []
        is_dropped = any(each.definition.kind in ("drop", "rename") for each in last)
        if not (name.unknown_name or name.unknown_schema or is_dropped):
            yield name
    for name in sorted(used, key=str):
        is_made = any(same_table(name, made) for made, _ in index.creators(name))
        if not is_made and {*index.readers(name), *index.writers(name)} != {binder.path}:
            yield name


def _columns(project: Project, binder: Binder, use: Use) -> Iterator[Offer]:
    if use.table:
        table = target_definition(binder, use.table, use.statement)
        names = _known(project, binder, use, table.known_columns() if table else UNKNOWN_COLUMNS)
        yield from (column_offer(binder, table, name, use.table.name, "") for name in names)
        return
    site = binder.references(use.query).get(use.reference)
    if use.reference.qualifier or not site:
        places = [use.binding[:2]] if isinstance(use.binding, Bound) else []
    else:
        places = [(scope, at) for scope, visible in binder.scopes(use.query, site.visible) for at in visible]
    sources = [Source(binder, *place) for place in places]
    listed = [
        _known(project, binder, use._replace(binding=Bound(*place, MARK)), binder.relation_columns(*place))
        for place in places
    ]
    for source, names in zip(sources, listed, strict=True):
        rivals = {
            name.lower()
            for other, others in zip(sources, listed, strict=True)
            if other != source and other.query <= source.query
            for name in others
        }
        for name in names:
            declared = node_type(source.node(name)).declared
            offer = column_offer(binder, source.definition, name, source.label, declared.name if declared else "")
            # It would be ambiguous without its table.
            is_shared = name.lower() in rivals and source.alias
            yield offer._replace(text=f"{name_for(source.alias, binder.dialect)}.{offer.text}") if is_shared else offer
    if not use.reference.qualifier:
        for source in (each for each in sources if each.alias):
            yield Offer(source.alias, Kind.Variable, source.label, name_for(source.alias, binder.dialect))
        if site and site.clause == "order by":
            outputs = binder.heading(use.query).columns.names
            yield from (column_offer(binder, None, name, "", "") for name in outputs if name not in ("", STAR))


def _known(project: Project, binder: Binder, use: Use, columns: Columns) -> list[str]:
    """Where the list is not whole, also the columns that scripts look for there."""
    names = [name for name in columns.names if name not in ("", STAR)]
    for table, _ in () if columns.is_exact else tables_behind(binder, use):
        others = [] if table.temporary else [*project.writers_of(table), *project.readers_of(table)][:_READERS]
        for user in (binder, *(project.binder(path) for path in others if path != binder.path)):
            names += [uses[0].column for uses in uses_by_table(user, table).values()]
    return names
