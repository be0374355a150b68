"""One file's bytes to its facts. A pure function, so that it can be cached and run in parallel."""

import re
from bisect import bisect_left
from collections import deque
from itertools import accumulate
from typing import TYPE_CHECKING

from msgspec.structs import replace

from sqlguard.mining.comparisons import kept_comparisons
from sqlguard.mining.conditions import sets_nulls_as_values
from sqlguard.mining.dialect_choice import in_best_dialect, varies_by_dialect
from sqlguard.mining.gap_contents import contents_of
from sqlguard.mining.hints import hints_in
from sqlguard.mining.losses import Ledger
from sqlguard.mining.mined import Mined
from sqlguard.mining.schema_operations import schema_operations
from sqlguard.mining.secrets import SecretScan
from sqlguard.mining.statements import StatementMiner, fed_by
from sqlguard.mining.variables import linked_assignments
from sqlguard.model.ddl import SchemaOperation
from sqlguard.model.dialects import DIALECTS, Dialect
from sqlguard.model.facts import FileFacts, Settings, Suppression, Weakness, WriteClause, unreadable
from sqlguard.model.gaps import Gap, GapKind
from sqlguard.model.queries import NO_QUERY, Relation
from sqlguard.model.templates import IN_CALLERS, Library
from sqlguard.model.text import INVISIBLE, decode, decode_unicode, line_starts
from sqlguard.reading.context import Context
from sqlguard.reading.directives import suppressions
from sqlguard.reading.excerpt import Excerpt, Holes, concatenate
from sqlguard.reading.reader import Reader
from sqlguard.reading.rendering import Model, Rendering
from sqlguard.reading.templates.marks import is_sqlmesh, template_in
from sqlguard.reading.templates.models import table_of
from sqlguard.reading.tokens import STRING, Tokens
from sqlguard.reading.undo import undo_parts, undo_start, without_tool_comments

if TYPE_CHECKING:
    from sqlguard.mining.embedded import Embedded
    from sqlguard.reading.hosts.host import Host

_INVISIBLE = re.compile(f"[{INVISIBLE}]")
# The bytes of CR LF as one UTF-16 character. No script has it.
_SHIFTED_LINE_END = "\u0a0d"
_SPOILS_A_STATEMENT = (GapKind.SYNTAX, GapKind.UNPARSED, GapKind.LOST_WORD, GapKind.FOREIGN_TAG, GapKind.MERGE_CONFLICT)


def mine(data: bytes, settings: Settings, library: Library | None = None, host: Host | None = None) -> FileFacts:
    """`library` answers what a template asks of its project. `host` finds the SQL in a file of another kind."""
    text = decode(data, settings.encoding)
    if text is None:
        return unreadable(f"the file is binary, or not text in Unicode or {settings.encoding or 'a set `encoding`'}")
    if _SHIFTED_LINE_END in text:
        return unreadable("the file is UTF-16, and a tool has changed its line ends as if it were not")
    is_guessed = not (settings.encoding or text.isascii()) and decode_unicode(data) is None
    if not text.isascii() or "\x1a" in text:
        text = _INVISIBLE.sub(" ", text)
    holes = Holes(dict(settings.variables), library)
    if host:
        from sqlguard.mining.embedded import Embedded

        embedded = Embedded(text, holes, host, settings.is_test)
        rendering, sql = embedded.rendering, "\n".join(each.text.text for each in embedded.sql)
        if embedded.likely_dialect:
            settings = replace(settings, likely_dialect=embedded.likely_dialect, is_dialect_faint=False)
    else:
        embedded, text = None, without_tool_comments(text)
        rendering = _render(text, holes, settings, holes.library)
        sql = "\n".join(each.text for each in rendering.variants) if settings.is_makefile else rendering.text or text
    given = rendering.dialect if rendering.dialect in DIALECTS else settings.dialect

    def mine_as(dialect: Dialect, is_sure: bool) -> FileFacts:
        return _mine_as(dialect, is_sure, text, rendering, holes, settings, embedded)

    best = mine_as(DIALECTS[given], True) if given else in_best_dialect(sql, settings, mine_as)
    sources = [each.text for each in embedded.sql] if embedded else [*rendering.variants, *rendering.fragments]
    if is_guessed and (gap := _first_foreign_word(DIALECTS[best.dialect], sources, holes)):
        return replace(best, gaps=(gap, *best.gaps))
    return best


def _first_foreign_word(dialect: Dialect, sources: list[Excerpt], holes: Holes) -> Gap | None:
    """Outside comments and strings, a character in an unknown code page is part of a name that cannot be matched."""
    spans = []

    def look(tokens: Tokens) -> None:
        for at, token in enumerate(tokens.items):
            if tokens.words[at] != STRING and not holes.restore(token.text).isascii():
                spans.append(tokens.span(at, at))
                return

    reader = Reader(dialect, holes, look)
    for source in sources:
        deque(reader.read(source, Context()), maxlen=0)
    if not spans:
        return None
    reason = "the file is not Unicode, so this name is unknown; set `encoding`, or save the file as UTF-8"
    return Gap(*min(spans), reason, True, GapKind.UNKNOWN_ENCODING, "encoding")


def _render(text: str, holes: Holes, settings: Settings, library: Library) -> Rendering:
    if settings.is_makefile:
        from sqlguard.reading.hosts.sqmake import inline_sql

        rendering = inline_sql(text)
        rendering.gaps = [replace(gap, kind=GapKind.INVALID_FILE) for gap in rendering.gaps]
        return rendering
    if settings.dbt == "dataform":
        from sqlguard.reading.templates import dataform

        return dataform.render(text, holes, library)
    if is_sqlmesh(text):
        from sqlguard.reading.templates import sqlmesh

        return sqlmesh.render(text, holes, library)
    if settings.dbt:
        from sqlguard.reading.templates import dbt_files

        return dbt_files.render(text, holes, settings, library)
    if marks := template_in(text):
        from sqlguard.reading.templates import jinja

        return jinja.render(text, marks, holes, library)
    return Rendering([Excerpt(text)])


def _mine_as(
    dialect: Dialect,
    is_sure: bool,
    source: str,
    rendering: Rendering,
    holes: Holes,
    settings: Settings,
    embedded: Embedded | None,
) -> FileFacts:
    mined, ledger, text = Mined(), Ledger(), rendering.text or source
    secrets = SecretScan(embedded.constants if embedded else (), rendering.expansions)
    operations: list[SchemaOperation] = []

    def look(tokens: Tokens) -> None:
        ledger.expect(tokens)
        operations.extend(schema_operations(tokens))
        secrets.look(tokens)

    reader = Reader(dialect, holes, look, checks_syntax=not rendering.foreign_tags)
    seen: dict[tuple[int, str], int] = {}
    # The statements of each text that was added.
    read: list[list[int]] = []
    start = _first_context(dialect, holes, settings)

    def add(sql: Excerpt, context: Context) -> list[int]:
        """Returns the query that comes last, if there is one."""
        numbers = []
        for statement in reader.read(sql, context.at_place_of(start)):
            tokens, number = statement.tokens, len(mined.statements)
            # Renderings of a template, and choices of dynamic SQL, share many of their statements.
            if len(rendering.variants) > 1 or statement.context.fragment:
                key = (tokens.span(statement.start, statement.start)[0], tokens.text(statement.start, statement.stop))
                number = seen.setdefault(key, number)
            if number == len(mined.statements):
                StatementMiner(statement, mined).mine()
                if not is_sure and varies_by_dialect(statement):
                    mined.statements[number] = mined.statements[number].weakened(Weakness.DIALECT)
            numbers.append(number)
        read.append(numbers)
        return [query for number in numbers if (query := mined.statements[number].result) != NO_QUERY][-1:]

    queries: dict[int, list[int]] = {}
    errors: dict[int, set[Gap]] = {}
    for number, variant in enumerate(rendering.variants):
        if number not in rendering.optional or _reads_cleanly(dialect, holes, variant):
            first = len(reader.gaps)
            queries[number] = add(variant, Context())
            errors[number] = {gap for gap in reader.gaps[first:] if gap.kind is GapKind.SYNTAX}
    _doubt_rare_statements(mined, rendering, dict(zip(queries, read, strict=True)))
    doubted = _doubted_errors(rendering, errors)
    reader.gaps[:] = [gap for gap in reader.gaps if gap not in doubted]
    for model in rendering.models:
        _add_model(mined, model, [query for number in model.variants for query in queries.get(number, ())])
    for fragment in rendering.fragments:
        add(fragment, Context(fragment=True))
    if embedded:
        embedded.mine(add, mined, reader)
    elif rendering.text is None and not settings.is_makefile:
        ledger.expect_text(text, dialect, False, reader.repeats)
    elif rendering.text and queries:
        ledger.expect_text(rendering.variants[min(queries)].in_place(), dialect, False, reader.repeats)
    if rendering.foreign_tags:
        mined.statements[:] = [each.weakened(Weakness.FOREIGN_TAGS) for each in mined.statements]
        mined.definitions[:] = [each.opened("its template is not rendered") for each in mined.definitions]
        tags = concatenate(Excerpt(text).slice(*span) for span in dict.fromkeys(rendering.foreign_tags))
        ledger.expect_text(tags.in_place(), dialect, True, reader.repeats)
    gaps = ledger.settle(mined, [*rendering.gaps, *reader.gaps, *mined.gaps])
    _doubt_faulty_statements(mined, gaps)
    in_callers = tuple(Suppression(start, end, start, (IN_CALLERS,), "", "line") for start, end in rendering.in_callers)
    gaps = tuple(
        replace(gap, contents=contents_of(gap, text, holes))
        for gap in gaps
        if not _is_within(rendering.in_callers, gap.start)
    )
    # This also gives `INSERT ... EXEC` its dynamic queries.
    assignments = linked_assignments(mined, reader.procedures)
    calls = tuple(dict.fromkeys([*reader.procedures.calls, *mined.calls]))
    hints = hints_in(text, calls)
    # A `ref()` can mean these, though no file has their names.
    named = sorted({key.rpartition("/")[0].lower() for key in rendering.config} - {"", *hints.made})
    facts = FileFacts(
        dialect.name,
        line_starts(source),
        statements=tuple(mined.statements),
        queries=tuple(mined.queries),
        writes=tuple(
            replace(write, repeats=tuple(reader.repeats[write.start])) if write.start in reader.repeats else write
            for write in mined.writes
        ),
        definitions=tuple(mined.definitions),
        gaps=gaps,
        suppressions=(*suppressions(text, [*rendering.directives, *reader.directives]), *in_callers),
        bare_reads=(*mined.bare_reads, *_only_mentioned(rendering, mined)),
        model_config=tuple(sorted(rendering.config.items())),
        undo_start=undo_start(text) if mined.definitions else -1,
        undo_parts=() if embedded else undo_parts(text),
        objects=tuple(dict.fromkeys(reader.objects)),
        runs_scripts=reader.runs_scripts,
        sets_session=reader.sets_session,
        routines=reader.procedures.finished_routines(),
        calls=calls,
        assignments=assignments,
        hints=replace(hints, made=(*hints.made, *named)),
        comparisons=kept_comparisons([*reader.procedures.comparisons, *mined.comparisons], text),
        control_tests=tuple(reader.procedures.tests),
        nulls_are_values=sets_nulls_as_values(text),
        is_dialect_in_doubt=reader.seems_foreign,
        expansions=rendering.expansions,
        possible_secrets=secrets.found(),
        grants=tuple(dict.fromkeys(reader.grants)),
        operations=tuple(sorted(dict.fromkeys(operations), key=lambda each: each.start)),
    )
    return embedded.finished(facts, dialect) if embedded else facts


def _is_within(spans: list[tuple[int, int]], offset: int) -> bool:
    at = bisect_left(spans, (offset + 1, 0))
    return bool(at) and offset < spans[at - 1][1]


def _reads_cleanly(dialect: Dialect, holes: Holes, variant: Excerpt) -> bool:
    """Some part of a template that seems optional is needed, so that no real run leaves it out."""
    reader, mined = Reader(dialect, holes, lambda _: None, checks_syntax=True), Mined()
    for statement in reader.read(variant, Context()):
        StatementMiner(statement, mined).mine()
    return not reader.gaps and not mined.gaps


def _doubt_rare_statements(mined: Mined, rendering: Rendering, by_variant: dict[int, list[int]]) -> None:
    """Weaken each statement that no rendering has while all variables are at their defaults."""
    needs = {n: rendering.not_by_default.get(variant) for variant in reversed(by_variant) for n in by_variant[variant]}
    for number, weakness in needs.items():
        if weakness:
            mined.statements[number] = mined.statements[number].weakened(weakness)


def _doubted_errors(rendering: Rendering, errors: dict[int, set[Gap]]) -> set[Gap]:
    """A syntax error counts if some real run has it, or if every rendering does."""
    if not rendering.unsure or not errors:
        return set()
    proven = [found for number, found in errors.items() if number not in rendering.unsure]
    faults = [{gap.fault for gap in found if number not in rendering.made_up} for number, found in errors.items()]
    shared = set.intersection(*faults)
    return {gap for found in errors.values() for gap in found if gap.fault not in shared}.difference(*proven)


def _only_mentioned(rendering: Rendering, mined: Mined) -> list[Relation]:
    """A model depends on each table that its template names, whether or not its SQL does."""
    if not rendering.mentions:
        return []
    used = {relation.table for query in mined.queries for relation in query.relations}
    used.update(write.table for write in mined.writes)
    unused = (each for each in rendering.mentions if each[2] not in used)
    return [Relation("table", table.name, start, end, table) for start, end, table in unused]


def _first_context(dialect: Dialect, holes: Holes, settings: Settings) -> Context:
    """Where names are before the file's first statement: in its database, as its `.config.sql` leaves them."""
    is_schema = dialect.databases_are_schemas and settings.database
    context = Context(search_path=(settings.database,)) if is_schema else Context(database=settings.database)
    if not settings.preamble:
        return context
    reader = Reader(dialect, holes, lambda _: None)
    deque(reader.read(Excerpt(settings.preamble), context), maxlen=0)
    return reader.last_context


def _doubt_faulty_statements(mined: Mined, gaps: tuple[Gap, ...]) -> None:
    """Weaken each statement that a gap overlaps. One with a syntax error is not what was meant, so it is also open."""
    unread = [gap for gap in gaps if gap.kind in _SPOILS_A_STATEMENT]
    if not unread:
        return
    starts, reach = [gap.start for gap in unread], [0, *accumulate((gap.end for gap in unread), max)]
    faults = sorted(gap.fault for gap in unread if gap.kind is GapKind.SYNTAX)
    spoilt = set()
    for number, statement in enumerate(mined.statements):
        if bisect_left(faults, statement.start) < bisect_left(faults, statement.end):
            spoilt.add(number)
            statement = replace(statement, incomplete=True, hides_only_values=False)
        if reach[bisect_left(starts, statement.end)] > statement.start:
            mined.statements[number] = statement.weakened(Weakness.HAS_GAP)
    mined.definitions[:] = [
        d.opened("it has a syntax error") if d.statement in spoilt else d for d in mined.definitions
    ]


def _add_model(mined: Mined, model: Model, queries: list[int]) -> None:
    """A model writes its table, with the query of each rendering."""
    writes = []
    for query in dict.fromkeys(queries) or [NO_QUERY]:
        number = mined.queries[query].statement if query != NO_QUERY else len(mined.statements)
        start = mined.statements[number].start if query != NO_QUERY else model.start
        writes.append(fed_by(WriteClause("create-as", start, start + 1, number, model.table), query))
    mined.writes += writes
    mined.definitions.append(table_of(model, writes, mined.queries))
