"""Bytes to text, and offsets to lines."""

from array import array
from itertools import accumulate

# Characters that editors and pasted text leave, which servers' own clients read as spaces.
INVISIBLE = "\ufeff\u200b\u200c\u200d\u2060\x1a"


def decode(data: bytes) -> str | None:
    """The text of a UTF-8, UTF-16 or Windows-1252 file with `\\n` line ends; None for anything else."""
    from charset_normalizer import from_bytes

    matches = from_bytes(
        data,
        cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252"],
        steps=1,
        chunk_size=64,
        threshold=100.0,
        preemptive_behaviour=False,
    )
    # Windows-1252 reads nearly any bytes, and may even score above the Unicode that they are.
    best = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if best is None:
        return None
    text = str(best).removeprefix("\ufeff")
    return None if "\0" in text else text.replace("\r\n", "\n").replace("\r", "\n")


def line_starts(text: str) -> bytes:
    return array("I", accumulate((len(line) + 1 for line in text.split("\n")), initial=0)).tobytes()
