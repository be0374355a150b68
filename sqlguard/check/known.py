"""Tell known findings from new ones. A finding is known while it is no worse than it was."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Set
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from sqlguard.model.findings import SEVERITIES, WITHHELD, Finding


class Entry(NamedTuple):
    """A finding, less all that an innocent edit changes. One from a version 1 baseline has no severity."""

    path: str
    rule: str
    subject: str
    severity: str = ""
    details: tuple[str, ...] = ()
    # The other files that take part, each with how often.
    files: tuple[tuple[str, int], ...] = ()

    def covers(self, found: Entry) -> bool:
        """Whether a finding of the same path, rule and subject is no worse."""
        if not self.severity:
            return True
        allowed = dict(self.files)
        return (
            SEVERITIES.index(found.severity) >= SEVERITIES.index(self.severity)
            and set(self.details).issuperset(found.details)
            and all(count <= allowed.get(path, 0) for path, count in found.files)
        )


Entries = Counter[Entry]


def entry_of(finding: Finding) -> Entry:
    return Entry(
        finding.location.path,
        finding.rule,
        finding.subject,
        severity=finding.severity or "",
        details=tuple(sorted(set(finding.details))) if finding.details else (),
        files=tuple(sorted(Counter(finding.files).items())) if finding.files else (),
    )


def entries_of(findings: Iterable[Finding]) -> Entries:
    return Counter(map(entry_of, findings))


def moved(entries: Entries, moves: Mapping[str, str]) -> Entries:
    """The entries, with moved files under their new paths."""
    if not moves:
        return entries
    result: Entries = Counter()
    for entry, count in entries.items():
        files = tuple(sorted((moves.get(path, path), uses) for path, uses in entry.files))
        result[entry._replace(path=moves.get(entry.path, entry.path), files=files)] += count
    return result


class Matched(NamedTuple):
    new: list[Finding]
    known: list[Finding]
    # The entries that no finding took.
    spare: Entries


def match(findings: Iterable[Finding], known: Entries, words_in: Callable[[str], Set[str]] | None = None) -> Matched:
    """Give each finding an entry of its own. Exact matches come first, so that the changed copy is the new one.

    `words_in` gives a file's words in lower case, and serves for version 1 entries.
    """
    spare = known.copy()
    listed = list(findings)
    found = list(map(entry_of, listed))
    unmatched = []
    for at, entry in enumerate(found):
        if spare[entry]:
            spare[entry] -= 1
        else:
            unmatched.append(at)

    def take(group: Callable[[Entry], object], fits: Callable[[Entry, Entry], bool]) -> list[int]:
        waiting: dict[object, list[Entry]] = defaultdict(list)
        # The entries that allow the least go first.
        for entry in sorted(+spare, key=lambda entry: (not entry.severity, len(entry.details) + len(entry.files))):
            waiting[group(entry)].append(entry)
        left = []
        for at in unmatched:
            wanted = found[at]
            queue = waiting[group(wanted)]
            taken = next((entry for entry in queue if fits(entry, wanted)), None)
            if taken is None:
                left.append(at)
                continue
            spare[taken] -= 1
            if not spare[taken]:
                queue.remove(taken)
        return left

    if unmatched:
        unmatched = take(attrgetter("path", "rule", "subject"), Entry.covers)
    if unmatched:
        unmatched = take(attrgetter("path", "rule"), _is_earlier_spelling)
    if unmatched and words_in:
        unmatched = take(attrgetter("path", "rule"), partial(_is_traced_otherwise, words_in=words_in))
    is_new = set(unmatched)
    return Matched(
        new=[listed[at] for at in unmatched],
        known=[finding for at, finding in enumerate(listed) if at not in is_new],
        spare=+spare,
    )


def _is_earlier_spelling(stored: Entry, found: Entry) -> bool:
    """A version 1 subject may hold a name that is now placed in a schema or database, or one that is withheld."""
    if stored.severity:
        return False
    if WITHHELD in found.subject:
        pattern = re.escape(found.subject).replace(re.escape(WITHHELD), "[^,]*")
        return bool(re.fullmatch(pattern, stored.subject))
    # Names are sorted within a subject, so placing one can move it.
    old, new = (sorted(_parts_from_right(entry.subject)) for entry in (stored, found))
    return len(old) == len(new) and all(
        len(was) <= len(now) and all(part in ("", other) for part, other in zip(was, now, strict=False))
        for was, now in zip(old, new, strict=True)
    )


def _is_traced_otherwise(stored: Entry, found: Entry, words_in: Callable[[str], Set[str]]) -> bool:
    """Version 1 may have traced a join's keys to other tables. The join is still there while all its names are."""
    if stored.severity or " = " not in stored.subject or " = " not in found.subject:
        return False
    return set(re.findall(r"\w+", stored.subject)) <= words_in(stored.path)


def _parts_from_right(subject: str) -> list[list[str]]:
    return [word.rstrip(",").split(".")[::-1] for word in subject.split()]
