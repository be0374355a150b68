"""The check that nothing is lost: each join, write, table and column gave a fact, or lies in a reported gap.

The keyword scan checks that every keyword in the text became a token. The ledger checks that each gave its fact, and
`unread_names` does so for the names of a statement that parsed.
"""

import re
from bisect import bisect_left, bisect_right
from itertools import accumulate, pairwise
from typing import Literal, NamedTuple

from msgspec.structs import replace

from sqlguard.mining.clauses import is_join, join_start
from sqlguard.mining.mined import Mined, Mining
from sqlguard.mining.targets import target_index
from sqlguard.model.dialects import Dialect, word_set
from sqlguard.model.facts import Weakness
from sqlguard.model.gaps import ANYTHING, Contents, Gap, GapKind
from sqlguard.model.names import parse_name
from sqlguard.reading import keyword_scan
from sqlguard.reading.excerpt import HOLE, Holes, markers_in
from sqlguard.reading.starters import CHANGES, starts_statement
from sqlguard.reading.tokens import QUOTED, Tokens

type _Kind = Literal["join", "write", "read"]

_JOINS = word_set("JOIN APPLY STRAIGHT_JOIN")
_KEYWORDS = _JOINS | CHANGES | word_set("TRUNCATE DROP ALTER SELECT")
_AS_NAMES = frozenset(map(str.lower, _KEYWORDS))
_ENDS_A_SELECT_LIST = _KEYWORDS - {"REPLACE"} | word_set("FROM ; ) FETCH REVOKE COPY BULK RESTORE RECEIVE CREATE")
# These write whatever the splitter makes of them, unless they are granted.
_PLAIN_WRITES = (["INSERT", "INTO"], ["DELETE", "FROM"], ["MERGE", "INTO"], ["TRUNCATE", "TABLE"])
_BEFORE_A_PRIVILEGE = word_set("GRANT REVOKE DENY AUDIT NOAUDIT ,")
_SPOILS_A_STATEMENT = (GapKind.SYNTAX, GapKind.UNPARSED, GapKind.LOST_WORD, GapKind.FOREIGN_TAG, GapKind.MERGE_CONFLICT)
_BEFORE_A_TABLE = word_set("FROM JOIN")
_BEFORE_A_NAME = _BEFORE_A_TABLE | word_set("WHERE HAVING RETURNING THEN") | {"GROUP BY", "ORDER BY", "PARTITION BY"}
_AFTER_A_NAME = word_set(". = <> != <= >= IS LIKE BETWEEN")
# What follows these is a field, a type or a collation, whatever it looks like.
_BEFORE_OTHER_WORDS = word_set(". : :: AS COLLATE TIME DOUBLE")
_NO_QUOTES = str.maketrans("", "", '"`[]')
_SPACED_NAME = re.compile(r"""["`\[](\w[\w-]* [\w -]{1,128})["`\]]""")
_WORD = re.compile(r"[\w$#@{}&%?:.]+|[(']")
_PLACEHOLDER = re.compile(rf"[{HOLE}${{&%?:']")
_NAMES_A_TABLE = word_set("from join into update table using delete insert merge truncate")
_NO_TABLE = _NAMES_A_TABLE | word_set("( set select lateral only")
_WRITES = word_set("insert update delete merge truncate drop alter replace upsert into copy load rename swap")
# How far a statement is taken to reach past a word that was lost from it.
_REST_OF_STATEMENT = 200
# The names in a longer gap would swell the cache.
_MOST_CHARACTERS = 1 << 20
_ALWAYS_UNKNOWN = (GapKind.DYNAMIC, GapKind.UNKNOWN_ENCODING, GapKind.MISSING_FILE)
_UNKNOWN_IF_SERIOUS = (GapKind.MISSING_MACRO, GapKind.FOREIGN_TAG)


class _Expected(NamedTuple):
    kind: _Kind
    # Where its keyword starts and ends.
    start: int
    end: int
    subject: str
    is_assembled: bool = False


class Ledger:
    """Counts keywords straight from the tokens, so that it does not share the splitter's mistakes."""

    def __init__(self) -> None:
        # By the offset at which its fact should start.
        self._expected: dict[int, _Expected] = {}
        self._seen: set[int] = set()

    def expect(self, tokens: Tokens) -> None:
        words, items, origin = tokens.words, tokens.items, tokens.source.origin
        for index in tokens.indexes(_KEYWORDS | _AS_NAMES):
            self._seen.add(origin(items[index].start))
            if words[index] in _AS_NAMES:
                continue
            if words[index] == "SELECT":
                if table := _first_table(tokens, index):
                    self._expected[origin(items[table].start)] = _Expected("read", *tokens.span(index, index), "select")
            elif words[index] in _JOINS:
                if is_join(words, index):
                    self._note("join", tokens, join_start(words, index), index, name=index + 1)
            elif _is_write(tokens, index):
                self._note("write", tokens, index, index, name=target_index(tokens, index))

    def _note(self, kind: _Kind, tokens: Tokens, first: int, keyword: int, name: int) -> None:
        start, end = tokens.span(first, keyword)
        table = tokens.holes.restore(".".join(tokens.dotted(name)[0]))
        subject = f"{tokens.words[keyword]} {table}".strip().lower()
        self._expected[start] = _Expected(kind, start, end, subject, tokens.is_assembled)

    def expect_text(self, text: str, dialect: Dialect, is_template: bool, repeats: dict[int, list[int]]) -> None:
        """Call it after the last batch. `repeats` holds the INSERTs that were skipped as copies of another."""
        seen = self._seen.union(*repeats.values())
        for start, word in keyword_scan.unseen_keywords(text, dialect, is_template, seen):
            kind: _Kind = "read" if word == "select" else "join" if word == "join" else "write"
            self._expected[start] = _Expected(kind, start, start + len(word), word)

    def settle(self, mined: Mined, gaps: list[Gap]) -> tuple[Gap, ...]:
        """The gaps, now that it is known what they hide, and a new one for each keyword outside them."""
        found = {fact.start for query in mined.queries for facts in (query.joins, query.relations) for fact in facts}
        found.update(fact.start for facts in (mined.writes, mined.bare_reads) for fact in facts)
        every = sorted(self._expected)
        lost = {start for start in every if start not in found}
        causes = sorted(gap.start for gap in gaps if gap.kind is GapKind.OPEN_QUOTE)
        settled: dict[int, Gap] = {}
        for gap in sorted(_with_their_causes(gaps), key=lambda gap: (gap.start, -gap.end)):
            inside = every[bisect_left(every, gap.start) : bisect_left(every, gap.end)]
            named = {start: self._expected[start] for start in inside if self._expected[start].kind != "read"}
            serious = gap.serious or any(start in lost or each.kind == "write" for start, each in named.items())
            if gap.kind is GapKind.ASSEMBLED:
                serious = any(start in lost and each.kind == "write" for start, each in named.items())
            lost.difference_update(inside)
            subject = ", ".join(sorted({each.subject for each in named.values()})[:8])
            # An open quote spoils the statement that it is in. That is one cause.
            cause = bisect_right(causes, gap.start)
            if cause == len(causes) or causes[cause] > gap.end:
                settled.setdefault(gap.start, replace(gap, serious=serious, subject=subject))
        for kind, start, end, subject, is_assembled in map(self._expected.__getitem__, lost):
            reason = f"this {subject.split()[0].upper()} is not part of a statement that could be read"
            serious = kind == "write" or (kind == "join" and not is_assembled)
            gap = Gap(start, end, reason, serious, GapKind.LOST_WORD, subject)
            settled.setdefault(start, gap.in_assembled_text() if is_assembled else gap)
        return tuple(gap for _, gap in sorted(settled.items()))


def unread_names(mining: Mining, start: int) -> list[Gap]:
    """Return a gap at the first name, from `start` on, that nothing has accounted for.

    It goes by the words around a name, and so shares no mistake with the repairs, the parser or the walks over a tree.
    """
    tokens, seen = mining.tokens, mining.seen
    words, items = tokens.words, tokens.items
    for at in [
        at
        for at in range(start + 1, mining.statement.stop)
        if (words[at + 1] in _AFTER_A_NAME or words[at - 1] in _BEFORE_A_NAME)
        and items[at].start not in seen
        and not (words[at + 1] == "." and items[min(at + 2, tokens.count - 1)].start in seen)
    ]:
        if not tokens.is_plain_name(at) or words[at - 1] in _BEFORE_OTHER_WORDS or words[at][0] in f"@${HOLE}":
            continue
        # sqlglot reads these as calls with no position.
        if words[at] in ("DBMS_RANDOM", "SYSDATE", "SYSTIMESTAMP"):
            continue
        # A schema's operator, or the rest of a BigQuery project's name.
        if words[at - 2] == "OPERATOR" or (words[at - 1] == "-" and items[at - 2].end + 2 == items[at].start):
            continue
        # BigQuery's `ANY_VALUE(a HAVING MAX b)`.
        if words[at - 1] == "HAVING" and words[at] in ("MAX", "MIN"):
            continue
        after = tokens.dotted(at)[1]
        stop = after + (words[after - 1] == ".")
        is_read = any(item.start in seen for item in items[at:stop]) or words[after] in ("(", "::", "'")
        if not is_read and not any(first <= at < end for first, end in mining.repairs.skipped):
            is_table = words[at - 1] in _BEFORE_A_TABLE
            reason = f"this {'table' if is_table else 'name'} is in a part of the statement that could not be read"
            return [Gap(*tokens.span(at, after - 1), reason, is_table, GapKind.LOST_WORD)]
    return []


def weaken_statements(mined: Mined, gaps: tuple[Gap, ...]) -> None:
    """Weaken each statement that a gap overlaps. One with a syntax error is not what was meant, so it is also open."""
    unread = [gap for gap in gaps if gap.kind in _SPOILS_A_STATEMENT]
    if not gaps:
        return
    starts, reach = [gap.start for gap in unread], [0, *accumulate((gap.end for gap in unread), max)]
    quotes = [gap.start for gap in gaps if gap.kind is GapKind.OPEN_QUOTE]
    faults = sorted([*quotes, *(gap.fault for gap in unread if gap.kind is GapKind.SYNTAX)])
    spoilt = set()
    for number, statement in enumerate(mined.statements):
        if bisect_left(faults, statement.start) < bisect_left(faults, statement.end):
            spoilt.add(number)
            mined.statements[number] = statement = replace(statement, incomplete=True, hides_only_values=False)
        if reach[bisect_left(starts, statement.end)] > statement.start:
            mined.statements[number] = statement.weakened(Weakness.HAS_GAP)
    mined.definitions[:] = [
        d.opened("it has a syntax error") if d.statement in spoilt else d for d in mined.definitions
    ]


def _with_their_causes(gaps: list[Gap]) -> list[Gap]:
    """A stretch that could not be read takes the reason of a syntax error in it, or just after it."""
    errors = sorted(
        {gap for gap in gaps if gap.kind is GapKind.SYNTAX and gap.fault == gap.start}, key=lambda gap: gap.start
    )
    if not errors:
        return gaps
    ends = list(accumulate((error.end for error in errors), max))
    merged: dict[Gap, Gap] = {error: error for error in errors}
    others = []
    for gap in (gap for gap in gaps if gap not in merged):
        at = bisect_right(ends, gap.start)
        if at < len(errors) and errors[at].start <= gap.end and not gap.kind.is_dynamic:
            so_far = merged[errors[at]]
            merged[errors[at]] = replace(so_far, start=min(so_far.start, gap.start), end=max(so_far.end, gap.end))
        else:
            others.append(gap)
    return [*merged.values(), *others]


def _first_table(tokens: Tokens, select: int) -> int | None:
    """The name after a SELECT's FROM, if it is plainly a table's."""
    words = tokens.words
    if words[select - 1] in _BEFORE_A_PRIVILEGE or words[select + 1] in ("ON", ","):
        return None
    at = tokens.find(_ENDS_A_SELECT_LIST, select + 1, tokens.count)
    if words[at] != "FROM" or words[at - 1] == "DISTINCT":
        return None
    after = tokens.dotted(at + 1)[1]
    # A name that holds quoted dots is taken apart, and its fact starts elsewhere.
    is_whole = not any(words[part] == QUOTED and "." in tokens.items[part].text for part in range(at + 2, after))
    is_plain = after > at + 1 and tokens.is_plain_name(at + 1) and HOLE not in words[at + 1] and is_whole
    return at + 1 if is_plain and words[after] != "(" and words[at + 1] != "STREAM" else None


def _is_write(tokens: Tokens, index: int) -> bool:
    words = tokens.words
    word, before, after = words[index], words[index - 1], words[index + 1]
    if word in ("DROP", "ALTER"):
        return after == "TABLE" and before != "OR" and words[index + 2] != "FUNCTION"
    if [word, after] in _PLAIN_WRITES and before not in _BEFORE_A_PRIVILEGE:
        return True
    if before == "BULK" or not starts_statement(tokens, index) or tokens.words[index + 2] == "=":
        return False
    # These write, but their facts start elsewhere or they write to files.
    name = tokens.skip(target_index(tokens, index), ("LOCAL",))
    return words[name] not in ("ALL", "FIRST", "DIRECTORY") and not (before == "THEN" and after in ("*", "BY"))


def contents_of(gap: Gap, text: str, holes: Holes) -> Contents:
    """`text` is the one that the gap's offsets are into. Its strings count too, since they may be dynamic SQL."""
    if gap.end - gap.start > _MOST_CHARACTERS:
        return ANYTHING
    code = text[gap.start : gap.end]
    if gap.kind in _ALWAYS_UNKNOWN or (gap.serious and gap.kind in _UNKNOWN_IF_SERIOUS):
        return _contents(code, holes, ANYTHING)
    if gap.kind is GapKind.LOST_WORD:
        code += text[gap.end : gap.end + _REST_OF_STATEMENT].partition(";")[0]
    before = text[max(gap.start - 40, 0) : gap.start].lower().split()[-1:]
    found = _contents(" ".join([*_NAMES_A_TABLE.intersection(before), code]), holes, Contents())
    return ANYTHING if gap.serious and holes.is_blank(code) else found


def _contents(code: str, holes: Holes, known: Contents) -> Contents:
    words = [word.strip(".") for word in _WORD.findall(code.translate(_NO_QUOTES).lower())]
    named = {word: None for before, word in pairwise(words) if before in _NAMES_A_TABLE}
    written = [word for word in named if word and word not in _NO_TABLE and word not in holes.tables]
    referred = [holes.tables[marker] for marker in dict.fromkeys(markers_in(code)) if marker in holes.tables]
    names = {*words, *map(str.lower, _SPACED_NAME.findall(code))}
    after_full = {word for before, word in pairwise(words) if before == "full"}
    return Contents(
        names=tuple(sorted(name for name in names if name[:1].isalpha() or name[:1] == "_")),
        tables=(*(parse_name(word) for word in written if not _PLACEHOLDER.search(word)), *referred),
        has_unknown_table=known.has_unknown_table or any(map(_PLACEHOLDER.search, written)),
        has_write=known.has_write or not _WRITES.isdisjoint(names),
        has_join="join" in names,
        has_full_join=not after_full.isdisjoint(("join", "outer")),
    )
