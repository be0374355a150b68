"""Run the checks on one batch, and keep one fault for each statement."""

import re
from bisect import bisect_right
from collections.abc import Iterator

from sqlguard.model.dialects import Family, word_set
from sqlguard.model.gaps import Gap, GapKind
from sqlguard.reading.pieces import Piece
from sqlguard.reading.starters import CHANGES, opens_query
from sqlguard.reading.syntax import definitions, punctuation, queries, statements
from sqlguard.reading.syntax.shapes import Fault, shape_of
from sqlguard.reading.tokens import Tokens

# The marks of template languages and preprocessors that are not rendered, and source code that is not SQL.
_NOT_PLAIN_SQL = ("{", "[%", "<%", "[[", "<#", "#if", "#IF", "$if", "$IF", ">>>")
_HOLDS_OTHER_CODE = word_set("JAVA WRAPPED MLE")
# The keyword, a dotted table, perhaps an alias, and then at once a column and `=`.
_UPDATE_WITHOUT_SET = re.compile(r"X[nq](?:\.[nq])*[nq]{1,2}(?:\.[nq])?=")
_BLANK_LINE = re.compile(r"\n[ \t\r]*\n")
_QUERIES = CHANGES | word_set("SELECT WITH PERFORM (")


def syntax_errors(tokens: Tokens, pieces: list[Piece], procedural: bool) -> list[Gap]:
    if not tokens.dialect.has_known_syntax or not tokens.count or not _is_plain_sql(tokens):
        return []
    shape = shape_of(tokens)
    faults = list(punctuation.unpaired_brackets(tokens, shape))
    # Beside a bracket that does not pair up, nothing else can be told before the next semicolon.
    spoilt = {shape.find(";", token) for fault in faults for token in (fault.token, fault.until or fault.token)}
    others = (*punctuation.stray_tokens(tokens, shape), *_statement_faults(tokens, shape, pieces, procedural))
    faults += [fault for fault in others if shape.find(";", fault.token) not in spoilt]
    if not faults and not tokens.seems_foreign and not _has_free_text(tokens, shape):
        faults = list(statements.block_faults(tokens, shape, 0, tokens.count, {"BEGIN", "CASE", "IF"}))
    starts = [piece.start for piece in pieces]
    gaps = []
    reported_until = -1
    for fault in sorted(faults):
        index = bisect_right(starts, fault.token) - 1
        piece = pieces[index] if index >= 0 and fault.token < pieces[index].stop else None
        is_foreign = piece and piece.kind == "unknown" and piece.start < fault.token
        if fault.token > reported_until and not is_foreign and not _is_cut_by_a_client(tokens, shape, fault.token):
            start, end = tokens.span(fault.token, max(fault.token, fault.until))
            reason, runs_on = f"syntax error: {fault.message}", not procedural and _runs_on(tokens, fault)
            gaps.append(Gap(start, end, reason, True, GapKind.SYNTAX, fault=start, runs_on=runs_on))
            reported_until = piece.stop if piece and piece.kind == "data" else shape.find(";", fault.token)
    return gaps


def _runs_on(tokens: Tokens, fault: Fault) -> bool:
    is_between_statements = fault.message == statements.MISSING_SEMICOLON and "BEGIN" not in tokens.vocabulary
    return is_between_statements and bool(_BLANK_LINE.search(tokens.between(fault.token)))


def _is_plain_sql(tokens: Tokens) -> bool:
    code = tokens.code
    present = [mark for mark in _NOT_PLAIN_SQL if mark[-1] in code and mark in code]
    marks = (tokens.index_at(found.start()) for mark in present for found in re.finditer(re.escape(mark), code))
    is_marked = any(tokens.words[at] not in ("'", '"') or tokens.items[at].text[:1] in "%[" for at in marks)
    return not is_marked and _HOLDS_OTHER_CODE.isdisjoint(tokens.words[:12])


def _has_free_text(tokens: Tokens, shape: str) -> bool:
    """A placeholder or an included file that stands for a whole statement may open or close a block."""
    return bool("h" in shape and re.search(r"(?:^|;)h|[nqdsvz)]h(?!\.)", shape)) or any(
        _is_client_line(tokens, found.start()) for found in re.finditer(";", shape[: tokens.count - 1])
    )


def _is_client_line(tokens: Tokens, semicolon: int) -> bool:
    """Masking leaves a semicolon in the place of a client's command."""
    return 0 <= semicolon < tokens.count and tokens.source.text[tokens.items[semicolon].start] in "\\:@!."


def _is_cut_by_a_client(tokens: Tokens, shape: str, at: int) -> bool:
    """A command such as `\\if` may stand in the middle of a statement."""
    is_continuation = shape[at] in ")&,UWBJFk(" and _is_client_line(tokens, shape.rfind(";", 0, at))
    return is_continuation or _is_client_line(tokens, shape.find(";", at))


def _statement_faults(tokens: Tokens, shape: str, pieces: list[Piece], procedural: bool) -> Iterator[Fault]:
    words, dialect = tokens.words, tokens.dialect
    needs_semicolons = not (dialect.has_optional_semicolons or dialect.family is Family.ANSI or tokens.seems_foreign)
    if needs_semicolons:
        yield from statements.unterminated_statements(tokens, shape)
    for piece in pieces:
        procedural = procedural or piece.kind in ("routine", "block")
        if piece.kind == "data":
            yield from _data_faults(tokens, shape, piece)
            if needs_semicolons:
                yield from statements.missing_semicolon(tokens, shape, piece, procedural)
        elif piece.kind == "routine" and words[piece.verb] in ("PROCEDURE", "PROC", "FUNCTION"):
            yield from definitions.header_faults(tokens, shape, piece.verb)
        elif piece.kind == "object" and words[piece.start] == "CREATE":
            yield from definitions.table_faults(tokens, shape, piece.start)
        elif piece.kind == "unknown":
            yield from statements.misspelt_start(tokens, shape, piece)
        elif needs_semicolons and procedural and words[piece.start] in ("IF", "ELSIF", "ELSEIF"):
            yield from _condition_faults(tokens, shape, piece.start)
        elif dialect.has_optional_semicolons and words[piece.start] == "DECLARE":
            yield from definitions.variable_faults(tokens, shape, piece.start + 1)
        elif dialect.has_optional_semicolons and words[piece.start] in ("EXEC", "EXECUTE"):
            name = piece.start + 1 + 2 * (words[piece.start + 2] == "=")
            yield from definitions.variable_faults(tokens, shape, tokens.dotted(name)[1])


def _condition_faults(tokens: Tokens, shape: str, keyword: int) -> Iterator[Fault]:
    then = tokens.find(("THEN", "CASE", ";"), keyword, tokens.count)
    if tokens.words[then] == "THEN" and tokens.words[keyword - 1] in statements.BEFORE_A_STATEMENT:
        yield from punctuation.stray_tokens_in_query(tokens, shape, keyword, then)
        yield from queries.missing_separators(tokens, shape, keyword + 1, then, queries.CONDITION)


def _data_faults(tokens: Tokens, shape: str, piece: Piece) -> Iterator[Fault]:
    start: int | None = piece.start
    if tokens.words[piece.verb] not in _QUERIES:
        if tokens.words[piece.start] == "CREATE" or shape[piece.start] == "v":
            yield from definitions.table_faults(tokens, shape, piece.start)
        elif tokens.words[piece.start] == "ALTER":
            yield from definitions.alter_faults(tokens, shape, piece.start, piece.stop)
        start = next((at for at in tokens.level(piece.start, piece.stop) if opens_query(tokens, at)), None)
    needs_from = tokens.words[piece.verb] == "DELETE" and tokens.dialect.has_strict_grammar
    if needs_from and tokens.find(("FROM",), piece.verb, piece.stop) == piece.stop:
        yield Fault(piece.verb, "this DELETE has no FROM")
    lacks_set = tokens.words[piece.verb] == "UPDATE" and "T" not in shape[piece.verb : piece.stop + 1]
    if lacks_set and _UPDATE_WITHOUT_SET.match(shape[piece.verb : piece.verb + 16]):
        yield Fault(piece.verb, "this UPDATE has no SET")
    if start is not None:
        yield from queries.foreign_row_limits(tokens, start, piece.stop)
        yield from punctuation.stray_tokens_in_query(tokens, shape, start, piece.stop)
        yield from queries.missing_separators(tokens, shape, start, piece.stop)
        query = shape[start : piece.stop]
        if query.count("C") > query.count("E") and "h" not in query:
            yield from statements.block_faults(tokens, shape, start, piece.stop, {"CASE"})
