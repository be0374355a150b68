"""Read a file's text into data statements, through templates, routine bodies and dynamic SQL."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec.structs import replace
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType

from sqlguard.model import limits
from sqlguard.model.dialects import Dialect
from sqlguard.model.facts import Grant, ObjectName
from sqlguard.model.gaps import Cause, Gap, GapKind
from sqlguard.model.names import UNSEEN
from sqlguard.model.routines import SCRIPT
from sqlguard.reading.context import Context, after_creating, configured, inside, placed
from sqlguard.reading.dynamic import PAST_LIMIT, PAST_LIMIT_REASON, Choices, Variables
from sqlguard.reading.dynamic_calls import called_procedure, dynamic_text, named_literal, with_dynamic_calls
from sqlguard.reading.excerpt import HOLE, Excerpt, Holes, concatenate
from sqlguard.reading.extent import routine_end
from sqlguard.reading.headers import read_header
from sqlguard.reading.hosts import notebooks
from sqlguard.reading.masking import UNKNOWN_TEXT, mask
from sqlguard.reading.objects import JOINS_A_ROLE, grants_at, memberships, object_names
from sqlguard.reading.pieces import Piece, split_into_pieces
from sqlguard.reading.procedures import Procedures, Scanner
from sqlguard.reading.starters import ddl_object, skip_if_exists
from sqlguard.reading.syntax.check import syntax_errors
from sqlguard.reading.tokens import STRING, Tokens

_OTHER_LANGUAGES = re.compile(
    r"c|internal|java\w*|js|scala|wasm|(?:pl)?(?:python|perl|tcl|v8|java|lua|rust)\w*|(?:pl)?r"
    r"|pl(?:sh|proxy|ruby|php|go)",
    re.I,
)
_LOOKS_LIKE_SQL = re.compile(
    r"\bselect\b.{1,2000}?\bfrom\b|\b(?:insert\s+into|delete\s+from|merge\s+into|copy\s+into)\b"
    r"|\b(?:truncate|drop|alter|create|replace)\s+table\b|\bupdate\s.{1,200}?\sset\s",
    re.I | re.S,
)
_STARTS_WITH_JOIN = re.compile(r"\s*(?:(?:left|right|full|inner|cross|outer)\s+)*join\s", re.I)
_STARTS_WITH_CTE = re.compile(r"\s*(,?)\s*\w+\s+as\s*\(", re.I)
# Unknown text that a clause follows at once most likely ends with a space.
_GLUED_CLAUSE = re.compile(rf"{HOLE}(?=(?:from|where|join|left|inner|union|group\s+by|order\s+by)\s)", re.I)
_INCLUDE = re.compile(r"(?:\\(?:ir?|include\w*|\.)|\.read|source|:r)\s|@", re.I)
_TEMPLATE_TAG = re.compile(r"\[%\s|<%|<#|\{\w+:")


class DataStatement(NamedTuple):
    """Tokens `start` to `stop`, whose main keyword is at `verb`."""

    tokens: Tokens
    start: int
    verb: int
    stop: int
    context: Context


class Reader:
    def __init__(
        self, dialect: Dialect, holes: Holes, on_batch: Callable[[Tokens], None], checks_syntax: bool = False
    ) -> None:
        self._dialect, self._holes, self._on_batch, self._checks_syntax = dialect, holes, on_batch, checks_syntax
        self.gaps: list[Gap] = []
        self.directives: list[tuple[int, int, str]] = []
        self.repeats: dict[int, list[int]] = {}
        self.objects: list[ObjectName] = []
        self.grants: list[Grant] = []
        self.procedures = Procedures()
        self.runs_scripts = self.sets_session = False
        # The file has words that belong to another dialect.
        self.seems_foreign = False
        self.last_context = Context()

    def read(self, source: Excerpt, context: Context, depth: int = 0) -> Iterator[DataStatement]:
        if depth > limits.STRING_NESTING:
            self._over_limit(source, f"strings of SQL are nested over {limits.STRING_NESTING} deep")
            return
        masked = mask(self._completed(source) if context.fragment else source, self._dialect, self._holes)
        self.gaps += map(_in_assembled_text, masked.gaps) if context.assembled else masked.gaps
        self.directives += masked.directives
        self.repeats |= masked.repeats
        self.sets_session |= bool(masked.client_commands)
        self.runs_scripts |= any(_INCLUDE.match(source.text, start) for start, _ in masked.client_commands)
        if sum(len(batch.code) for batch in masked.batches) > limits.CODE_CHARACTERS:
            self._over_limit(source, f"over the limit of {limits.CODE_CHARACTERS >> 20} MB of code")
            return
        for batch in masked.batches:
            try:
                tokens = Tokens(batch, self._dialect, self._holes, context.assembled)
            except TokenError:
                self.gaps.append(Gap(*batch.source.span(0, len(batch.code)), "the text is not SQL", True))
                continue
            self._on_batch(tokens)
            self.seems_foreign |= tokens.seems_foreign and not context.fragment
            pieces = list(split_into_pieces(tokens, context.procedural))
            # Text that is pieced together, or that a stray quote has turned inside out, proves nothing.
            if self._checks_syntax and not context.fragment and not any(gap.serious for gap in masked.gaps):
                self.gaps += syntax_errors(tokens, pieces, context.procedural)
            last = context
            for item in self._batch(tokens, with_dynamic_calls(tokens, _with_members(tokens, pieces)), context, depth):
                if isinstance(item, Context):
                    last = item
                else:
                    yield item
            context = context.at_place_of(last)
        if not depth:
            self.last_context = context
        for cell in masked.embedded:
            yield from self.read(notebooks.without_prefixes(cell), replace(context, fragment=True), depth + 1)

    def _completed(self, fragment: Excerpt) -> Excerpt:
        """Give a run of joins or CTEs the statement that it will be pasted into."""
        rest, end = self._holes.marker(UNSEEN), len(fragment.text)
        if _STARTS_WITH_JOIN.match(fragment.text):
            return fragment.edit([(0, 0, f"SELECT {rest} FROM {rest} ")])
        if cte := _STARTS_WITH_CTE.match(fragment.text):
            return fragment.edit([(*cte.span(1), "WITH "), (end, end, f"\n{rest}")])
        return fragment

    def _batch(
        self, tokens: Tokens, pieces: list[Piece], context: Context, depth: int
    ) -> Iterator[DataStatement | Context]:
        """Yields the batch's statements, then the context that it leaves."""
        variables = Variables(tokens)
        may_execute = any(piece.kind == "execute" for piece in pieces)
        has_remote_queries = not tokens.vocabulary.isdisjoint(("OPENQUERY", "OPENROWSET"))
        header_end, in_atomic_body = 0, False
        unknown_from = None
        stored_until = tokens.count if context.stored else 0
        scanner = Scanner(
            tokens,
            self.procedures,
            statements={piece.start: piece.stop for piece in pieces if piece.kind == "data"},
            assigned={piece.verb: piece.start for piece in pieces if piece.kind == "assign"},
        )
        scanned, outer = 0, context
        sets_config = not tokens.vocabulary.isdisjoint(("SET_CONFIG", "set_config"))
        for piece in [*pieces, Piece("unknown", tokens.count, tokens.count, tokens.count)]:
            if context.stored and scanned <= stored_until <= piece.start:
                scanner.scan(scanned, stored_until, context)
                scanned, context = stored_until, replace(context, stored=False, owner=outer.owner).at_place_of(outer)
            if piece.kind not in ("branch", "assign", "execute"):
                scanner.scan(scanned, piece.start, context)
                scanned = max(scanned, piece.stop if piece.kind == "data" else piece.start)
            if piece.start == tokens.count:
                break
            if piece.kind in ("routine", "execute", "object") or tokens.words[piece.start] == "CREATE":
                self.objects += object_names(tokens, piece, context)
            if tokens.words[piece.start] == "CREATE" and tokens.dialect.enters_new_places:
                context = after_creating(context, tokens, piece.start)
            unknown_from = unknown_from if piece.kind == "unknown" else None
            if piece.kind == "data":
                if may_execute:
                    _note_assignments(tokens, piece, variables)
                yield DataStatement(tokens, piece.start, piece.verb, piece.stop, _of_view(tokens, piece, context))
                if sets_config:
                    context = configured(context, tokens, piece.start, piece.stop)
                if has_remote_queries:
                    yield from self._remote_queries(tokens, piece, context, depth)
            elif piece.kind == "branch":
                variables.branch(piece.start)
                if in_atomic_body and tokens.words[piece.start] == "END":
                    context, in_atomic_body = replace(context, procedural=False), False
                elif context.session_path is not None and tokens.words[piece.start] == "END":
                    context = placed(context, tokens, piece.start)
            elif piece.kind == "assign":
                if may_execute and piece.start >= header_end:
                    variables.assign(piece.start, piece.verb)
            elif piece.kind == "place":
                self.sets_session = True
                if piece.start >= header_end:
                    context = placed(context, tokens, piece.start)
            elif piece.kind == "block":
                in_atomic_body = not tokens.dialect.inline_routines and not context.procedural
                context = replace(context, procedural=True)
            elif piece.kind == "routine":
                inline = tokens.dialect.inline_routines
                header_end = tokens.find((";", "BEGIN", "AS", "IS") if inline else (";",), piece.verb, tokens.count)
                if not context.stored:
                    stored_until, outer = routine_end(tokens, piece.verb), context
                context = self._entered(tokens, piece, context, header_end)
                scanner.header_end = header_end if inline else _end_of_parameters(tokens, piece.verb, header_end)
                if body := _quoted_body(tokens, piece.verb):
                    yield from self._routine(tokens, piece.verb, body, context, depth)
                elif inline:
                    context = replace(
                        context,
                        procedural=True,
                        routine=tokens.span(piece.start, piece.start)[0],
                        trigger_table=self.procedures.routines[context.owner].table,
                    )
            elif piece.kind == "execute":
                yield from self._execute(tokens, piece.start, variables, context, depth)
            elif piece.kind == "object":
                if tokens.words[piece.start] in ("GRANT", "REVOKE", "DENY"):
                    self.grants += grants_at(tokens, piece.start, context)
            elif not context.fragment:
                # A run of unknown statements is one gap.
                if unknown_from is None:
                    unknown_from = piece.start
                else:
                    self.gaps.pop()
                kind, cause = cause_of(tokens, tokens.items[unknown_from], unknown_from, unknown_from + 1)
                reason = f"not a known statement in {tokens.dialect.name}{cause}"
                self.gaps.append(Gap(*tokens.span(unknown_from, piece.stop - 1), reason, False, kind))
            elif depth and tokens.holes.is_blank(tokens.words[piece.start]):
                self._unknown_text(tokens, piece.start, piece.stop)
        if not JOINS_A_ROLE.isdisjoint(tokens.vocabulary):
            self.grants += memberships(tokens, context)
        yield context

    def _entered(self, tokens: Tokens, piece: Piece, context: Context, header_end: int) -> Context:
        """The context inside the routine that a piece defines."""
        routines, word = self.procedures.routines, tokens.words[piece.start]
        routine, parent = None, SCRIPT
        if piece.start == piece.verb:
            parent = context.owner if routines[context.owner].kind == "package" else routines[context.owner].parent
            routine = read_header(tokens, piece.verb, context, routines[parent]) if parent else None
        elif word == "CREATE" or not tokens.dialect.bare_variables:
            routine = read_header(tokens, piece.verb, context)
        owner = self.procedures.add(replace(routine, parent=parent)) if routine else context.owner
        if routine and parent == SCRIPT:
            # A trigger that is named with no schema is in its table's.
            name = (
                routine.table
                if routine.table and not routine.name.schema and not tokens.dialect.has_packages
                else routine.name
            )
            context = inside(context, tokens, name, tokens.words[piece.start : header_end + 2])
        return replace(context, stored=True, owner=owner)

    def _remote_queries(self, tokens: Tokens, piece: Piece, context: Context, depth: int) -> Iterator[DataStatement]:
        """The text of `OPENQUERY(server, '...')` or `OPENROWSET(...)` runs on another server."""
        for at in range(piece.start, piece.stop):
            if (
                (remote := tokens.remote_query(at))
                and tokens.words[remote[1]] == STRING
                and not tokens.named_by_call(at)
            ):
                inner = replace(context, database=remote[0], search_path=(), own_schema="", fragment=True)
                yield from self.read(tokens.string(remote[1]), inner, depth + 1)

    def _routine(self, tokens: Tokens, header: int, body: int, context: Context, depth: int) -> Iterator[DataStatement]:
        words = tokens.words
        end = tokens.find((";",), body, tokens.count)
        languages = [tokens.items[at + 1].text for at in tokens.level(header, end - 1) if words[at] == "LANGUAGE"]
        text = tokens.string(body)
        if any(map(_OTHER_LANGUAGES.fullmatch, languages)):
            if _LOOKS_LIKE_SQL.search(text.text):
                reason = "dynamic SQL inside a routine in another language"
                self.gaps.append(Gap(*tokens.span(body, body), reason, False, GapKind.DYNAMIC))
            return
        for at in tokens.level(header, end):
            if words[at] == "SET" and at + 1 < end and tokens.items[at + 1].text.lower() == "search_path":
                context = placed(context, tokens, at)
        yield from self.read(text, replace(context, procedural=True), depth + 1)

    def _execute(
        self, tokens: Tokens, index: int, variables: Variables, context: Context, depth: int
    ) -> Iterator[DataStatement]:
        words = tokens.words
        if words[index] == "DO":
            body = tokens.find((STRING,), index, min(index + 4, tokens.count))
            if words[body] == STRING:
                yield from self._routine(tokens, index, body, context, depth)
            return
        called, arguments = called_procedure(tokens, index)
        if called == "sp_rename":
            if words[index] != "SP_RENAME" or words[index - 1] not in ("EXEC", "EXECUTE"):
                yield DataStatement(tokens, index, arguments - 1, min(arguments + 12, tokens.count), context)
            return
        start = dynamic_text(tokens, index, context)
        if start is None:
            return
        choices, stop, is_assembled = variables.expression(start)
        block = words[start] == STRING and tokens.source.text[tokens.items[start].start] == "$"
        runs_at = tokens.span(index, index)[0] if context.runs_at < 0 else context.runs_at
        # T-SQL runs it as a batch of its own, outside the routine's schema.
        inner = replace(context, fragment=True, procedural=block, trigger_table=None, runs_at=runs_at, own_schema="")
        inner = replace(inner, assembled=True) if is_assembled else inner
        inner = replace(inner, unloads=True) if words[index] == "UNLOAD" else inner
        if called.endswith("_jobstep"):
            inner = replace(inner, database=named_literal(tokens, index, "@DATABASE_NAME"), search_path=())
        for text in _distinct(choices):
            if PAST_LIMIT in tokens.holes.restore(text.text):
                self.gaps.append(Gap(*tokens.span(index, stop - 1), PAST_LIMIT_REASON, True, GapKind.DYNAMIC))
            elif tokens.holes.is_blank(text.text):
                if text.text.strip(" \t\n;"):
                    self._unknown_text(tokens, index, stop)
            else:
                spaced = text.edit((glued.end(), glued.end(), " ") for glued in _GLUED_CLAUSE.finditer(text.text))
                yield from self.read(spaced, inner, depth + 1)

    def _over_limit(self, source: Excerpt, reason: str) -> None:
        self.gaps.append(Gap(*source.span(0, len(source.text)), reason, True, GapKind.OVER_LIMIT))

    def _unknown_text(self, tokens: Tokens, start: int, stop: int) -> None:
        self.gaps.append(Gap(*tokens.span(start, stop - 1), UNKNOWN_TEXT, False, GapKind.DYNAMIC))


def _in_assembled_text(gap: Gap) -> Gap:
    """A piece that is unknown, or that belongs to another branch, may close the quote."""
    return replace(gap.in_assembled_text(), serious=False) if gap.kind.is_syntax_error else gap


def _of_view(tokens: Tokens, piece: Piece, context: Context) -> Context:
    """A view's query looks in the view's own schema, as a routine does, except in MySQL."""
    words = tokens.words
    if words[piece.start] not in ("CREATE", "ALTER") or tokens.dialect.databases_are_schemas:
        return context
    kind = ddl_object(tokens, piece.start)
    parts = tokens.dotted(skip_if_exists(tokens, kind + 1))[0] if words[kind] == "VIEW" else []
    return inside(context, tokens, context.created(tokens, parts), []) if len(parts) > 1 else context


def _distinct(choices: Choices) -> list[Excerpt]:
    return list({text.text: text for text in map(concatenate, choices)}.values())


def _quoted_body(tokens: Tokens, header: int) -> int | None:
    """The string that holds a routine's body, if it is in one."""
    words = tokens.words
    at = tokens.find(("AS", ";", "BEGIN"), header, tokens.count)
    while words[at] == "AS" and words[at - 1] == "EXECUTE":
        at = tokens.find(("AS", ";", "BEGIN"), at + 1, tokens.count)
    return at + 1 if words[at] == "AS" and words[at + 1] == STRING else None


def _end_of_parameters(tokens: Tokens, kind_at: int, stop: int) -> int:
    return kind_at if tokens.words[kind_at] == "TRIGGER" else tokens.after(tokens.find(("(",), kind_at, stop))


def _with_members(tokens: Tokens, pieces: list[Piece]) -> list[Piece]:
    """A package's procedures and functions start with no CREATE."""
    words = tokens.words
    if not any(piece.kind == "routine" and words[piece.verb] == "PACKAGE" for piece in pieces):
        return pieces
    starts = [at for at, word in enumerate(words) if word in ("PROCEDURE", "FUNCTION")]
    members = [Piece("routine", at, at, at + 1) for at in starts if words[at - 1] in (";", "AS", "IS")]
    return sorted([*pieces, *members], key=lambda piece: piece.start)


def _note_assignments(tokens: Tokens, piece: Piece, variables: Variables) -> None:
    """`SELECT @sql = ...` and `SELECT ... INTO name` give variables new values."""
    words = tokens.words
    if words[piece.verb] != "SELECT":
        return
    first = piece.verb + 1
    if words[first] == "TOP":
        first = tokens.after(first + 1)
    if words[first].startswith("@"):
        for start, _ in tokens.split(first, tokens.find(("FROM",), first, piece.stop)):
            operator = start + 1 + (words[start + 1] == "+")
            if words[start].startswith("@") and words[operator] in ("=", ":="):
                variables.assign(start, operator)
    elif tokens.dialect.bare_variables and (into := tokens.find(("INTO",), first, piece.stop)) < piece.stop:
        end = tokens.find(("FROM",), into, piece.stop)
        targets = tokens.split(tokens.skip(into + 1, ("STRICT",)), end)
        for (value, _), (name, _) in zip(tokens.split(first, into), targets, strict=False):
            variables.assign(name, value - 1)


def cause_of(tokens: Tokens, token: Token, start: int, stop: int) -> Cause:
    """Return a gap's kind and the end of its reason. The statement went wrong at `token`."""
    if any(_TEMPLATE_TAG.match(tokens.code, item.start) for item in tokens.items[start:stop]):
        return Cause(GapKind.FOREIGN_TAG, ": it holds a template tag that is not rendered")
    return Cause(GapKind.UNPARSED, _near(tokens, token))


def _near(tokens: Tokens, token: Token) -> str:
    written = tokens.code[token.start : token.end + 1]
    if HOLE in written:
        return ", near a placeholder"
    if token.token_type == TokenType.NUMBER:
        return ", near a number"
    if token.token_type in (TokenType.VAR, TokenType.IDENTIFIER):
        return ", near a name"
    if written.upper() in tokens.parser.dialect.tokenizer_class.KEYWORDS or re.fullmatch(r"[^\w\s'\"]{1,3}", written):
        return f", near '{written.upper()}'"
    return ", near a string" if "'" in written or '"' in written else ""
