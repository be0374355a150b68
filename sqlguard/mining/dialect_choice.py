"""Mine a file in the dialect that fits it best, and note what is in doubt because none is set."""

from collections.abc import Callable

from msgspec.structs import replace

from sqlguard.functions.built_ins import is_foreign
from sqlguard.model.dialects import DIALECTS, Dialect, word_set
from sqlguard.model.facts import FileFacts, Settings, Weakness
from sqlguard.model.gaps import Gap
from sqlguard.reading.cursor import Cursor
from sqlguard.reading.detection import Candidate, likely_dialects
from sqlguard.reading.reader import DataStatement
from sqlguard.reading.tokens import QUOTED

# Takes a dialect, and whether it is beyond doubt.
type MineAs = Callable[[Dialect, bool], FileFacts]

# Each dialect tried costs a whole pass.
_RETRY_CHARACTERS = 400_000
_CLEAR_LEAD = 5
_BEFORE_A_NAME = word_set(". FROM JOIN INTO UPDATE TABLE AS")


def in_best_dialect(sql: str, settings: Settings, mine_as: MineAs) -> FileFacts:
    first, *rivals = likely_dialects(sql, settings.likely_dialect)
    # A template that asks for its warehouse holds SQL for several.
    is_sure = _is_beyond_doubt(first, rivals, settings) and not (settings.dbt and "target.type" in sql)
    likeliest = best = mine_as(DIALECTS[first.dialect], is_sure)
    may_retry = len(sql) <= _RETRY_CHARACTERS
    for rival in rivals if may_retry else ():
        if not any(_shortfall(best)):
            break
        # A dialect with less to show for itself may only seem to read more, unless it reads all.
        is_contender = rival.signs > first.signs or not (first.signs or settings.likely_dialect)
        # Nearly any slip is right in some dialect.
        is_slip = all(gap.kind.is_syntax_error for gap in _failures(best))
        # A dbt project has one warehouse.
        if not (is_contender or rival.signs) and (is_slip or settings.dbt):
            continue
        facts = mine_as(DIALECTS[rival.dialect], False)
        if _shortfall(facts) < _shortfall(best) if is_contender else not any(_shortfall(facts)):
            best = facts if rival.signs > first.signs else _as_fallback(facts, likeliest)
    # Only a file's own clear signs outweigh its calls of another dialect's functions.
    if first.signs <= _CLEAR_LEAD and any(is_foreign(best.dialect, each.name, each.count) for each in best.bare_calls):
        is_sure = False
    # An application may talk to several servers, so only its own signs prove what one dialect alone rejects.
    if is_sure and best is likeliest and (first.signs or not settings.host):
        return best
    # `ansi` rejects only what every server does, so it speaks for the dialects that have no signs.
    others = [each.dialect for each in (first, *rivals) if each.signs] + ["ansi"]
    for other in dict.fromkeys(name for name in others if name != best.dialect):
        if any(gap.kind.is_syntax_error and not gap.allowed_by for gap in best.gaps):
            best = _unless_rejected(best, other, mine_as(DIALECTS[other], False).gaps if may_retry else ())
    return replace(best, is_dialect_in_doubt=not (is_sure and best.dialect == first.dialect))


def varies_by_dialect(statement: DataStatement) -> bool:
    """Whether it has a token that is a name in some dialects, and a string, an array or a comment in others."""
    tokens = statement.tokens
    for at in range(statement.start, statement.stop):
        cursor, first = Cursor(tokens, at, statement.stop), tokens.code[tokens.items[at].start]
        is_bare = cursor.peek(-1) not in _BEFORE_A_NAME and cursor.peek(1) != "."
        if (first == "#" and tokens.is_name(at)) or (is_bare and cursor.peek() in (QUOTED, "[") and first != "`"):
            return True
    return False


def _is_beyond_doubt(first: Candidate, rivals: list[Candidate], settings: Settings) -> bool:
    """Whether the file's own signs are clear, or its project's are and nothing in the file speaks against them."""
    is_the_projects = first.dialect == settings.likely_dialect and not settings.is_dialect_faint
    return all(first.signs - rival.signs >= (0 if is_the_projects else _CLEAR_LEAD) for rival in rivals)


def _as_fallback(facts: FileFacts, likeliest: FileFacts) -> FileFacts:
    """A statement that the likeliest dialect reads alike owes nothing to the fallback."""
    alike = {(each.start, each.end) for each in likeliest.statements if Weakness.HAS_GAP not in each.weaknesses}
    statements = (s if (s.start, s.end) in alike else s.weakened(Weakness.FALLBACK) for s in facts.statements)
    return replace(facts, statements=tuple(statements))


def _unless_rejected(facts: FileFacts, other: str, its_gaps: tuple[Gap, ...]) -> FileFacts:
    """Mark the syntax errors that another dialect does not share."""
    shared = {_place(gap) for gap in its_gaps if gap.kind.is_syntax_error}
    gaps = (
        replace(gap, allowed_by=gap.allowed_by or other)
        if gap.kind.is_syntax_error and _place(gap) not in shared
        else gap
        for gap in facts.gaps
    )
    return replace(facts, gaps=tuple(gaps))


def _place(gap: Gap) -> int:
    return gap.fault if gap.fault >= 0 else gap.start


def _failures(facts: FileFacts) -> list[Gap]:
    """Unknown dynamic SQL is no fault of the dialect."""
    return [gap for gap in facts.gaps if not gap.kind.is_dynamic]


def _shortfall(facts: FileFacts) -> tuple[int, int]:
    """How much of a file a dialect failed to read."""
    gaps = _failures(facts)
    return sum(gap.end - gap.start for gap in gaps if gap.serious), sum(gap.end - gap.start for gap in gaps)
