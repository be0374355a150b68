"""Know a stretch of SQL again by its text, whatever its layout, letter case and lines of comment."""

import re

from msgspec.structs import replace

from sqlguard.files.cache import digest
from sqlguard.model.expansions import in_file
from sqlguard.model.facts import FileFacts
from sqlguard.model.gaps import Gap
from sqlguard.model.text import decode

_COMMENT_LINE = re.compile(rb"^[ \t]*--[^\r\n]*", re.M)


def text_digest(data: bytes) -> str:
    return digest(_COMMENT_LINE.sub(b"", data).lower().translate(None, b" \t\r\n"))[:12]


def with_gap_digests(facts: FileFacts, data: bytes, encoding: str) -> FileFacts:
    """Nothing is known of a gap but its text, so any edit to that may have added a fault."""
    if not facts.gaps:
        return facts
    text = decode(data, encoding)

    def digest_of(gap: Gap) -> str:
        if text is None:
            return text_digest(data)
        # One name in an unknown encoding stands for all the others in its file.
        is_whole_file = gap.start == gap.end or gap.subject == "encoding"
        start, end = in_file(facts.expansions, gap.start, gap.end)
        return text_digest((text if is_whole_file else text[start:end]).encode(errors="replace"))

    return replace(facts, gaps=tuple(replace(gap, digest=digest_of(gap)) for gap in facts.gaps))
