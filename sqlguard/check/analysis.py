"""One project's findings, and how they stand against known ones."""

from functools import cache
from typing import TYPE_CHECKING

from msgspec import Struct

from sqlguard.check.known import Entries, Entry, Matched, entries_of, match, moved
from sqlguard.check.linting import Linted
from sqlguard.check.moves import find_moves, words_of
from sqlguard.check.runs import linted_in, withholder
from sqlguard.files.trees import content
from sqlguard.workspace import Snapshot, Workspace

if TYPE_CHECKING:
    from sqlguard.check.earlier import Earlier
    from sqlguard.check.staged import StagedChange


class Analysis(Struct):
    """One project's findings, before the baseline."""

    workspace: Workspace
    snapshot: Snapshot
    paths: list[str]
    linted: Linted
    # With `--staged`.
    change: StagedChange | None = None
    # With `--since`.
    earlier: Earlier | None = None

    def followed(self, known: Entries) -> Entries:
        """Known findings, with those of moved files under today's paths."""
        return moved(withholder(self.snapshot).entries(known), self.moves(known)) if known else known

    def moves(self, known: Entries) -> dict[str, str]:
        """Today's path of each file that has known findings, and has moved."""
        present = {*self.snapshot.store.keys, self.workspace.config.locate("").path}
        known = withholder(self.snapshot).entries(known)
        return find_moves(self.workspace.tree, known, entries_of(self.linted.findings), present)

    def matched(self, known: Entries) -> Matched:
        """Its findings against a baseline's entries, once those are `followed`."""
        words_in = cache(lambda path: words_of(content(self.workspace.tree, path)))
        return match(self.linted.findings, known, words_in) if known else Matched(self.linted.findings, [], known)

    def has_judged(self, key: Entry) -> bool:
        """Whether this run would have found a baseline entry, had it still been there."""
        is_active = any(active.rule.name == key.rule for active in self.workspace.config.rules)
        is_unseen = key.path not in self.snapshot.store.keys and self.workspace.request.tracked
        return (
            is_active
            and self.workspace.covers(key.path)
            and not (is_unseen and (self.workspace.root / key.path).exists())
        )


def analysis_of(
    workspace: Workspace, snapshot: Snapshot, paths: list[str], change: StagedChange | None = None
) -> Analysis:
    return Analysis(workspace, snapshot, paths, linted_in(workspace, snapshot, paths), change)
