"""Mine all the SQL of one file in one dialect, and put together what the renderings of a template give."""

from bisect import bisect_left
from collections import deque
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from sqlguard.mining.conditions import sets_nulls_as_values
from sqlguard.mining.dialect_choice import varies_by_dialect
from sqlguard.mining.hints import hints_in
from sqlguard.mining.losses import Ledger, contents_of, weaken_statements
from sqlguard.mining.mined import Mined
from sqlguard.mining.schema_operations import directives, schema_operations
from sqlguard.mining.secrets import SecretScan
from sqlguard.mining.statements import StatementMiner, fed_by
from sqlguard.mining.variables import linked_assignments
from sqlguard.model.ddl import SchemaOperation
from sqlguard.model.dialects import Dialect
from sqlguard.model.facts import FileFacts, Settings, Suppression, Weakness, WriteClause
from sqlguard.model.gaps import Gap, GapKind
from sqlguard.model.queries import NO_QUERY, Relation
from sqlguard.model.templates import IN_CALLERS
from sqlguard.model.text import line_starts
from sqlguard.reading.context import Context
from sqlguard.reading.directives import suppressions
from sqlguard.reading.excerpt import Excerpt, Holes, concatenate
from sqlguard.reading.reader import Reader
from sqlguard.reading.rendering import Model, Rendering
from sqlguard.reading.templates.models import table_of
from sqlguard.reading.tokens import Tokens
from sqlguard.reading.undo import undo_parts

if TYPE_CHECKING:
    from sqlguard.mining.embedded import Embedded


class Source(NamedTuple):
    """A file whose template has been rendered, or whose SQL has been found in its host."""

    file_text: str
    rendering: Rendering
    holes: Holes
    settings: Settings
    embedded: Embedded | None


class FileMiner:
    def __init__(self, source: Source, dialect: Dialect, is_dialect_sure: bool) -> None:
        self._source, self._dialect, self._is_dialect_sure = source, dialect, is_dialect_sure
        self._rendering = rendering = source.rendering
        # The one that all offsets are into.
        self._text = rendering.text or source.file_text
        self._mined, self._ledger = Mined(), Ledger()
        self._secrets = SecretScan(source.embedded.constants if source.embedded else (), rendering.expansions)
        self._operations: list[SchemaOperation] = [*directives(self._text)]
        self._reader = Reader(dialect, source.holes, self._look, checks_syntax=not rendering.foreign_tags)
        self._start = _first_context(dialect, source.holes, source.settings)
        # By where a statement starts and its text.
        self._numbers: dict[tuple[int, str], int] = {}

    def mine(self) -> FileFacts:
        embedded = self._source.embedded
        first_variant = self._add_variants()
        for fragment in self._rendering.fragments:
            self._add(fragment, Context(fragment=True))
        if embedded:
            embedded.mine(self._add, self._mined, self._reader, self._dialect)
        elif not self._source.settings.is_makefile and first_variant:
            self._ledger.expect_text(first_variant.in_place(), self._dialect, False, self._reader.repeats)
        if self._rendering.foreign_tags:
            self._doubt_foreign_template()
        facts = self._facts(self._gaps())
        return embedded.finished(facts, self._dialect) if embedded else facts

    def _look(self, tokens: Tokens) -> None:
        self._ledger.expect(tokens)
        self._operations += schema_operations(tokens)
        self._secrets.look(tokens)

    def _add(self, sql: Excerpt, context: Context) -> list[int]:
        """Mine some text, and return the numbers of its statements."""
        statements, numbers = self._mined.statements, []
        for statement in self._reader.read(sql, context.at_place_of(self._start)):
            tokens, number = statement.tokens, len(statements)
            # Renderings of a template, and choices of dynamic SQL, share many of their statements.
            if len(self._rendering.variants) > 1 or statement.context.fragment:
                key = (tokens.span(statement.start, statement.start)[0], tokens.text(statement.start, statement.stop))
                number = self._numbers.setdefault(key, number)
            if number == len(statements):
                StatementMiner(statement, self._mined).mine()
                if not self._is_dialect_sure and varies_by_dialect(statement):
                    statements[number] = statements[number].weakened(Weakness.DIALECT)
            numbers.append(number)
        return numbers

    def _add_variants(self) -> Excerpt | None:
        """Mine each rendering of the file, and return the first, or the file itself if it has none."""
        rendering, gaps = self._rendering, self._reader.gaps
        numbers: dict[int, list[int]] = {}
        errors: dict[int, set[Gap]] = {}
        for variant, sql in enumerate(rendering.variants):
            if variant not in rendering.optional or _reads_cleanly(self._dialect, self._source.holes, sql):
                known = len(gaps)
                numbers[variant] = self._add(sql, Context())
                errors[variant] = {gap for gap in gaps[known:] if gap.kind is GapKind.SYNTAX}
        _doubt_rare_statements(self._mined, rendering, numbers)
        doubted = _doubted_errors(rendering, errors)
        gaps[:] = [gap for gap in gaps if gap not in doubted]
        for model in rendering.models:
            _add_model(self._mined, model, numbers)
        if numbers:
            return rendering.variants[min(numbers)]
        return Excerpt(self._text) if rendering.text is None else None

    def _doubt_foreign_template(self) -> None:
        mined = self._mined
        mined.statements[:] = [each.weakened(Weakness.FOREIGN_TAGS) for each in mined.statements]
        mined.definitions[:] = [each.opened("its template is not rendered") for each in mined.definitions]
        tags = concatenate(Excerpt(self._text).slice(*span) for span in dict.fromkeys(self._rendering.foreign_tags))
        self._ledger.expect_text(tags.in_place(), self._dialect, True, self._reader.repeats)

    def _gaps(self) -> tuple[Gap, ...]:
        gaps = self._ledger.settle(self._mined, [*self._rendering.gaps, *self._reader.gaps, *self._mined.gaps])
        weaken_statements(self._mined, gaps)
        own = (gap for gap in gaps if not _is_within(self._rendering.in_callers, gap.start))
        return tuple(replace(gap, contents=contents_of(gap, self._text, self._source.holes)) for gap in own)

    def _facts(self, gaps: tuple[Gap, ...]) -> FileFacts:
        mined, reader, rendering, text = self._mined, self._reader, self._rendering, self._text
        in_callers = (Suppression(start, end, start, (IN_CALLERS,), "", "line") for start, end in rendering.in_callers)
        # This also gives `INSERT ... EXEC` its dynamic queries.
        assignments = linked_assignments(mined, reader.procedures)
        calls = tuple(dict.fromkeys([*reader.procedures.calls, *mined.calls]))
        hints = hints_in(text, calls)
        # A `ref()` can mean these, though no file has their names.
        named = sorted({key.rpartition("/")[0].lower() for key in rendering.config} - {"", *hints.made})
        return FileFacts(
            self._dialect.name,
            line_starts(self._source.file_text),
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
            claims=tuple(rendering.claims),
            undo_parts=() if self._source.embedded else undo_parts(text),
            objects=tuple(dict.fromkeys(reader.objects)),
            runs_scripts=reader.runs_scripts,
            sets_session=reader.sets_session,
            routines=reader.procedures.finished_routines(),
            calls=calls,
            bare_calls=tuple(dict.fromkeys(reader.procedures.bare_calls)),
            assignments=assignments,
            hints=replace(hints, made=(*hints.made, *named)),
            control_tests=tuple(reader.procedures.tests),
            plain_expressions=tuple(dict.fromkeys(reader.procedures.expressions)),
            nulls_are_values=sets_nulls_as_values(text),
            is_dialect_in_doubt=reader.seems_foreign,
            expansions=rendering.expansions,
            possible_secrets=self._secrets.found(),
            grants=tuple(dict.fromkeys(reader.grants)),
            operations=tuple(sorted(dict.fromkeys(self._operations), key=lambda each: each.start)),
        )


def _is_within(spans: list[tuple[int, int]], offset: int) -> bool:
    at = bisect_left(spans, (offset + 1, 0))
    return bool(at) and offset < spans[at - 1][1]


def _first_context(dialect: Dialect, holes: Holes, settings: Settings) -> Context:
    """Where names are before the file's first statement: in its database, as its `.config.sql` leaves them."""
    is_schema = dialect.databases_are_schemas and settings.database
    context = Context(search_path=(settings.database,)) if is_schema else Context(database=settings.database)
    if not settings.preamble:
        return context
    reader = Reader(dialect, holes, lambda _: None)
    deque(reader.read(Excerpt(settings.preamble), context), maxlen=0)
    return reader.last_context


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


def _add_model(mined: Mined, model: Model, by_variant: dict[int, list[int]]) -> None:
    """A model writes its table, with the last query of each rendering."""
    queries = []
    for variant in model.variants:
        results = (mined.statements[number].result for number in by_variant.get(variant, ()))
        queries += [query for query in results if query != NO_QUERY][-1:]
    writes = []
    for query in dict.fromkeys(queries) or [NO_QUERY]:
        number = mined.queries[query].statement if query != NO_QUERY else len(mined.statements)
        start = mined.statements[number].start if query != NO_QUERY else model.start
        writes.append(fed_by(WriteClause("create-as", start, start + 1, number, model.table), query))
    mined.writes += writes
    mined.definitions.append(table_of(model, writes, mined.queries))
