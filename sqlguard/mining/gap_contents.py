"""Note the names and keywords in a gap's text, so that a policy can ask what the gap may hide."""

import re
from itertools import pairwise

from sqlguard.model.dialects import word_set
from sqlguard.model.gaps import ANYTHING, Contents, Gap, GapKind
from sqlguard.model.names import parse_name
from sqlguard.reading.excerpt import HOLE, Holes, markers_in

_NO_QUOTES = str.maketrans("", "", '"`[]')
_SPACED_NAME = re.compile(r"""["`\[](\w[\w-]* [\w -]{1,128})["`\]]""")
_WORD = re.compile(r"[\w$#@{}&%?:.]+|[(']")
_PLACEHOLDER = re.compile(rf"[{HOLE}${{&%?:']")
_BEFORE_A_TABLE = word_set("from join into update table using delete insert merge truncate")
_NO_TABLE = _BEFORE_A_TABLE | word_set("( set select lateral only")
_WRITES = word_set("insert update delete merge truncate drop alter replace upsert into copy load rename swap")
# How far a statement is taken to reach past a word that was lost from it.
_REST_OF_STATEMENT = 200
# The names in a longer gap would swell the cache.
_MOST_CHARACTERS = 1 << 20
_ALWAYS_UNKNOWN = (GapKind.DYNAMIC, GapKind.UNKNOWN_ENCODING, GapKind.MISSING_FILE)
_UNKNOWN_IF_SERIOUS = (GapKind.MISSING_MACRO, GapKind.FOREIGN_TAG)


def contents_of(gap: Gap, text: str, holes: Holes) -> Contents:
    """`text` is the one that the gap's offsets are into. Its strings count too, since they may be dynamic SQL."""
    if gap.end - gap.start > _MOST_CHARACTERS:
        return ANYTHING
    code = text[gap.start : gap.end]
    if gap.kind in _ALWAYS_UNKNOWN or (gap.serious and gap.kind in _UNKNOWN_IF_SERIOUS):
        return _read(code, holes, ANYTHING)
    if gap.kind is GapKind.LOST_WORD:
        code += text[gap.end : gap.end + _REST_OF_STATEMENT].partition(";")[0]
    before = text[max(gap.start - 40, 0) : gap.start].lower().split()[-1:]
    found = _read(" ".join([*_BEFORE_A_TABLE.intersection(before), code]), holes, Contents())
    return ANYTHING if gap.serious and holes.is_blank(code) else found


def _read(code: str, holes: Holes, known: Contents) -> Contents:
    words = [word.strip(".") for word in _WORD.findall(code.translate(_NO_QUOTES).lower())]
    named = {word: None for before, word in pairwise(words) if before in _BEFORE_A_TABLE}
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
