"""Match files that are gone with those that took their place."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Set
from contextlib import suppress
from itertools import islice
from pathlib import PurePosixPath

from sqlguard.check.known import Entries
from sqlguard.files.history import Step, read_blobs, steps_since_deletion
from sqlguard.files.trees import WorkTree
from sqlguard.model.text import decode

# For each path, what its file is known by: its words, or its findings.
Traits = Mapping[str, frozenset[Hashable]]
Keys = Callable[[str, frozenset[Hashable]], Iterable[Hashable]]

# Thousands of files may have a name or a trait in common. Each is compared with this many, which keeps the time linear.
_CANDIDATES = 8


def find_moves(tree: WorkTree, known: Entries, found: Entries, present: Set[str]) -> dict[str, str]:
    """From each vanished path of `known` to the path that its file has now, if that has no entries of its own."""
    listed = {path for entry in known for path in (entry.path, *dict(entry.files))}
    gone = _findings_by_path(known, lambda path: path not in present)
    fresh = _findings_by_path(found, lambda path: path not in listed) if gone else {}
    wanted = frozenset[Hashable]().union(*fresh.values())
    gone = {path: findings for path, findings in gone.items() if findings & wanted}
    if not gone:
        return {}
    moves, deleted = _follow(tree, set(gone), present)
    taken = set(moves.values())
    # A file that comes back in a later commit must have kept its name as well as its words.
    names = set(map(_name, deleted))
    namesakes = _words_on_disk(tree, (path for path in fresh if _name(path) in names and path not in taken))
    moves |= _pair(deleted, namesakes, same_name=True)
    # Where git knows nothing, as in a shallow clone, the findings are all that there is to go by.
    taken = set(moves.values())
    moves |= _pair(
        {path: findings for path, findings in gone.items() if path not in moves and path not in deleted},
        {path: findings for path, findings in fresh.items() if path not in taken},
        least=0,
    )
    return {old: new for old, new in moves.items() if new not in listed}


def _findings_by_path(entries: Entries, is_chosen: Callable[[str], bool]) -> Traits:
    findings: dict[str, set[Hashable]] = defaultdict(set)
    for entry in entries:
        for path in filter(is_chosen, (entry.path, *dict(entry.files))):
            findings[path].add((entry.rule, entry.subject))
    return {path: frozenset(each) for path, each in findings.items()}


def _follow(tree: WorkTree, gone: set[str], present: Set[str]) -> tuple[dict[str, str], Traits]:
    """By git's history: where each file is now, and the last words of those that were deleted."""
    suffixes = tuple({PurePosixPath(path).suffix.lower() for path in (*gone, *present)})
    steps = steps_since_deletion(tree.root, gone, present)
    last_deletion = {path: step for step in steps for path in step.deleted if path in gone}
    # From a file's path at this step to its path in `gone`.
    origins: dict[str, str] = {}
    deleted: dict[str, frozenset[Hashable]] = {}
    for step in steps:
        origins |= {path: path for path in step.deleted if last_deletion.get(path) is step}
        if not any(path in origins for path in step.deleted):
            continue
        before, after = _words_in(tree, step, suffixes)
        moves = _pair(before, after)
        for path, origin in [(path, origins.pop(path)) for path in before if path in origins]:
            if path in moves:
                origins[moves[path]] = origin
            else:
                deleted[origin] = before[path]
    return {origin: path for path, origin in origins.items()}, deleted


def _words_in(tree: WorkTree, step: Step, suffixes: tuple[str, ...]) -> tuple[Traits, Traits]:
    """The words of the scripts that a step deletes, and of those that it adds."""
    deleted, added = (
        {path: blob for path, blob in side.items() if path.lower().endswith(suffixes)}
        for side in (step.deleted, step.added)
    )
    blobs = read_blobs(tree.root, filter(None, (*deleted.values(), *added.values())))
    before, after = (
        {path: words_of(blobs.get(blob, b"")) for path, blob in side.items() if blob} for side in (deleted, added)
    )
    return before, {**after, **_words_on_disk(tree, (path for path, blob in added.items() if not blob))}


def _words_on_disk(tree: WorkTree, paths: Iterable[str]) -> Traits:
    words: dict[str, frozenset[Hashable]] = {}
    for path in paths:
        with suppress(OSError):
            words[path] = words_of(tree.read(path))
    return words


def pair_by_words(gone: Mapping[str, bytes], added: Mapping[str, bytes]) -> dict[str, str]:
    """From each file that is gone to the added one that has most of its words."""
    old, new = ({path: words_of(data) for path, data in side.items()} for side in (gone, added))
    return _pair(old, new)


def words_of(data: bytes) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", (decode(data) or "").lower()))


def _name(path: str) -> str:
    return path.rpartition("/")[2].lower()


def _pair(old: Traits, new: Traits, same_name: bool = False, least: float = 0.5) -> dict[str, str]:
    """Pair files that share some traits, and at `least` that part of them, the surest pairs first."""
    frequency = Counter(trait for traits in new.values() for trait in traits)

    def rarest(traits: frozenset[Hashable]) -> list[Hashable]:
        shared = (trait for trait in traits if trait in frequency)
        return sorted(shared, key=lambda trait: (frequency[trait], str(trait)))[:_CANDIDATES]

    # Files are compared when they have a key in common. Each of these gives a file its keys.
    rounds: list[Keys] = [lambda path, traits: [(_name(path), traits)], lambda path, _: [_name(path)]]
    if not same_name:
        rounds.insert(1, lambda _, traits: [traits])
        rounds.append(lambda path, traits: rarest(traits) if path in old else traits)
    moves: dict[str, str] = {}
    for keys in rounds:
        _match(old, new, moves, keys, least)
    return moves


def _match(old: Traits, new: Traits, moves: dict[str, str], keys: Keys, least: float) -> None:
    """Add to `moves` the likest of the files that have a key in common."""
    taken = set(moves.values())
    # Last first, since taking from the end of a list is cheap.
    waiting: dict[Hashable, list[str]] = defaultdict(list)
    for path in sorted(new.keys() - taken, reverse=True):
        for key in keys(path, new[path]):
            waiting[key].append(path)
    for path in sorted(old.keys() - moves.keys()):
        likeness: dict[str, float] = {}
        for key in keys(path, old[path]):
            queue = waiting[key]
            while queue and queue[-1] in taken:
                queue.pop()
            for other in islice(reversed(queue), _CANDIDATES):
                if other not in taken and other not in likeness and (shared := old[path] & new[other]):
                    likeness[other] = len(shared) / len(old[path] | new[other])
        if likeness and likeness[best := max(likeness, key=likeness.__getitem__)] >= least:
            moves[path] = best
            taken.add(best)
