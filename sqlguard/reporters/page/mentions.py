"""Find the tables that a finding's message names, however its script spells them."""

import re
from collections import defaultdict
from collections.abc import Callable

from sqlguard.model.findings import Finding
from sqlguard.questions.atlas import Atlas

_PREFIX = 2
# Where a table's name may start: not inside another name, and not where the message speaks of a column.
_STARTS = re.compile(r"(?<![\w.#@])(?<!no column )\S")
_GOES_ON = re.compile(r"\w")


class Mentions:
    def __init__(self, atlas: Atlas, shown: Callable[[str], str]) -> None:
        self._tables = {shown(text).lower(): text for text in atlas.tables}
        self._tables |= {shown(str(name)).lower(): text for name, text in atlas.spellings.items()}
        self._bare = {path: {name.key for name in names if not name.schema} for path, names in atlas.named.items()}
        lengths = defaultdict(set)
        for name in self._tables:
            lengths[name[:_PREFIX]].add(len(name))
        self._lengths = {prefix: sorted(found, reverse=True) for prefix, found in lengths.items()}

    def pieces(self, finding: Finding) -> list[tuple[str, str | None]]:
        """The message in pieces, each with the key of the table that it names, if any."""
        message, done = finding.message, 0
        pieces: list[tuple[str, str | None]] = []
        for at in (start.start() for start in _STARTS.finditer(message)):
            prefix = message[at : at + _PREFIX].lower()
            for length in (*self._lengths.get(prefix, ()), 1) if at >= done else ():
                text = message[at : at + length]
                if not _GOES_ON.match(message, at + length) and self._is_table(text.lower(), finding):
                    pieces += [(message[done:at], None), (text, self._tables[text.lower()])]
                    done = at + len(text)
                    break
        return [piece for piece in (*pieces, (message[done:], None)) if piece[0]]

    def _is_table(self, name: str, finding: Finding) -> bool:
        """A table may be named `row` or `keys`, as words of a message are. A subject has no such words."""
        if name not in self._tables:
            return False
        if "." in name or name.startswith("{file "):
            return True
        is_in_subject = name in re.split(r"[\s.,=()]+", finding.subject.lower())
        return is_in_subject or (not name.isalpha() and name in self._bare.get(finding.location.path, ()))
