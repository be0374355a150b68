"""Match files that are gone with those that took their place."""

import re
from collections import Counter, defaultdict
from pathlib import Path

from sqlguard.check.baseline import Entries
from sqlguard.files.git import git, git_lines
from sqlguard.model.text import decode


def find_moves(root: Path, known: Entries, found: Entries, present: set[str]) -> dict[str, str]:
    """From each vanished path of `known` to a path that has no entries and has the same findings."""
    vanished: dict[tuple[str, str], list[tuple[str, int]]] = defaultdict(list)
    for (path, rule, subject), count in known.items():
        if path not in present:
            vanished[rule, subject].append((path, count))
    has_entries = {key.path for key in known}
    shared: Counter[tuple[str, str]] = Counter()
    for (new, rule, subject), count in found.items():
        for old, known_count in vanished.get((rule, subject), ()) if new not in has_entries else ():
            shared[old, new] += min(count, known_count)

    def same_name(pair: tuple[str, str]) -> bool:
        return len({path.rpartition("/")[2].lower() for path in pair}) == 1

    moves: dict[str, str] = {}
    taken: set[str] = set()
    history = _History(root)
    for pair in sorted(shared, key=lambda pair: (-shared[pair], not same_name(pair), pair)):
        old, new = pair
        if old not in moves and new not in taken and (same_name(pair) or history.allows_move(old, new)):
            moves[old] = new
            taken.add(new)
    return moves


class _History:
    """Tells a renamed file from a new one that repeats the findings of a deleted one."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def allows_move(self, old: str, new: str) -> bool:
        """True unless git shows otherwise."""
        if (before := git(self._root, "cat-file", "blob", f"HEAD:./{old}")) is not None:
            is_new = git(self._root, "cat-file", "-e", f"HEAD:./{new}") is None
            return is_new and _alike(before, (self._root / new).read_bytes())
        deletion = (git(self._root, "log", "-1", "--format=%H", "--", old) or b"").decode().strip()
        if not deletion:
            return True
        diff = ("diff", "--relative", "--no-renames", "--name-only", "-z", "--diff-filter=A", f"{deletion}^", deletion)
        added = set(git_lines(self._root, *diff) or ())
        staged = (
            git_lines(self._root, "diff", "--relative", "-M", "--name-status", "-z", "--diff-filter=R", "HEAD") or []
        )
        name = dict(zip(staged[2::3], staged[1::3], strict=True)).get(new, new)
        names = (
            git_lines(self._root, "log", "--relative", "--follow", "--name-only", "-z", "--format=", "--", name) or []
        )
        return any(
            _alike(
                git(self._root, "cat-file", "blob", f"{deletion}^:./{old}") or b"",
                git(self._root, "cat-file", "blob", f"{deletion}:./{earlier}") or b"",
            )
            for earlier in added.intersection(names)
        )


def _alike(one: bytes, other: bytes) -> bool:
    """Whether two versions share most of their words, however they are laid out."""
    words = [set(re.findall(r"\w+", (decode(data) or "").lower())) for data in (one, other)]
    return 2 * len(words[0] & words[1]) >= len(words[0] | words[1])
