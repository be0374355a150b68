"""An edit is proof: loose DDL may be stale, but whatever a change to it breaks is broken."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from sqlguard.check.analysis import Analysis
from sqlguard.check.known import entries_of, match
from sqlguard.check.runs import linted_in
from sqlguard.check.severity import weighed
from sqlguard.files.trees import Reverted
from sqlguard.model.findings import Doubt, Finding
from sqlguard.workspace import Snapshot


def proven(analysis: Analysis, findings: list[Finding], tree: Reverted, then: Snapshot) -> dict[Finding, Finding]:
    """Return each finding that an edit of DDL made, weighed again without its doubts of that DDL.

    The edit made a finding if today's script does not have it against the earlier DDL, which `tree` and `then` hold.
    """
    edits = _DdlEdits(analysis.snapshot, then, tree)
    by_edits = defaultdict(list)
    for finding in findings:
        if paths := {path for doubt in finding.doubts for path in edits.bearing_on(doubt)} - {finding.location.path}:
            by_edits[frozenset(paths)].append(finding)
    return {
        finding: _weighed_with(analysis, finding, [each for each in finding.doubts if not edits.bearing_on(each)])
        for paths, doubted in by_edits.items()
        for finding in _made_by(analysis, doubted, tree.only(paths, analysis.snapshot.store.keys))
    }


class _DdlEdits:
    """The files that a change edits, by the names that they define, in either state."""

    def __init__(self, now: Snapshot, then: Snapshot, tree: Reverted) -> None:
        self._now, self._tree = now, tree
        edited = {path for path, _ in now.store.keys.items() ^ then.store.keys.items() if tree.differs(path)}
        self._by_name: dict[str, set[str]] = defaultdict(set)
        before, after = ({(name, path) for path in edited for name in _defined(each, path)} for each in (then, now))
        for name, path in before | after:
            self._by_name[name].add(path)
        # A doubt cannot name the file that used to define something.
        self._removed = dict(before).keys() - dict(after).keys()
        self._bearing: dict[tuple[str, ...], set[str]] = {(): set()}

    def bearing_on(self, doubt: Doubt) -> set[str]:
        """Return the edited files that a doubt is about, and those that have or had a say in the same objects."""
        if doubt.ddl not in self._bearing:
            names = self._removed.union(*(_defined(self._now, path) for path in doubt.ddl))
            others = (self._by_name[name] for name in names & self._by_name.keys())
            self._bearing[doubt.ddl] = set(filter(self._tree.differs, doubt.ddl)).union(*others)
        return self._bearing[doubt.ddl]


def _defined(snapshot: Snapshot, path: str) -> Iterator[str]:
    if summary := snapshot.store.summaries.get(path):
        yield from (*(name.name.lower() for name in summary.created), *summary.changed, *summary.routines)


def _made_by(analysis: Analysis, findings: list[Finding], undone: Reverted) -> list[Finding]:
    """Return the findings that are not there once some edits are undone."""
    workspace = analysis.workspace
    snapshot = workspace.load_commit(undone)
    paths = {finding.location.path for finding in findings} & snapshot.store.keys.keys()
    today = [finding for finding in analysis.linted.findings if finding.location.path in paths]
    new = set(match(today, entries_of(linted_in(workspace, snapshot, sorted(paths)).findings)).new)
    return [finding for finding in findings if finding in new]


def _weighed_with(analysis: Analysis, finding: Finding, doubts: list[Doubt]) -> Finding:
    active = next(each for each in analysis.workspace.config.rules if each.rule.name == finding.rule)
    # A rule may itself have made it milder than its doubts do.
    is_as_doubts_have_it = weighed(replace(finding, severity=None), active).severity == finding.severity
    own = None if is_as_doubts_have_it else finding.severity
    return weighed(replace(finding, severity=own, doubts=tuple(doubts)), active)
