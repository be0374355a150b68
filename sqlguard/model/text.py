"""Bytes to text, and offsets to lines."""

from array import array
from contextlib import suppress
from itertools import accumulate

# Characters that editors and pasted text leave, which servers' own clients read as spaces.
INVISIBLE = "\ufeff\u200b\u200c\u200d\u2060\x1a"


def decode_unicode(data: bytes) -> str | None:
    """The text of a UTF-8, UTF-16 or UTF-32 file with `\\n` line ends; None for anything else."""
    if b"\0" not in data:
        with suppress(UnicodeError):
            return _tidied(data.decode())
    from charset_normalizer import from_bytes

    best = from_bytes(
        data,
        cp_isolation=["utf_8", "utf_16", "utf_32"],
        steps=1,
        chunk_size=64,
        threshold=100.0,
        preemptive_behaviour=False,
    ).best()
    return None if best is None else _tidied(str(best))


def decode(data: bytes, encoding: str = "") -> str | None:
    """A file's text, or None if it is binary or does not fit `encoding`, which is for files that are not Unicode.

    With no `encoding`, such a file is read as Windows-1252, so only its ASCII characters are sure to be right.
    """
    if (text := decode_unicode(data)) is not None:
        return text
    try:
        return _tidied(data.decode(encoding) if encoding else data.decode("cp1252", "replace"))
    except UnicodeError:
        return None


def _tidied(text: str) -> str | None:
    return None if "\0" in text else text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def line_starts(text: str) -> bytes:
    return array("I", accumulate((len(line) + 1 for line in text.split("\n")), initial=0)).tobytes()
