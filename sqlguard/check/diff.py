"""Compare a project with an earlier commit, for a reviewer."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from msgspec.structs import asdict, replace

from sqlguard.check import engine
from sqlguard.check.analysis import Analysis, analysis_of
from sqlguard.check.earlier import Earlier
from sqlguard.check.known import Entry, match
from sqlguard.check.loosening import loosenings
from sqlguard.check.runs import withholder
from sqlguard.files.store import Progress
from sqlguard.files.trees import content
from sqlguard.model.expressions import STAR
from sqlguard.model.findings import Finding
from sqlguard.model.names import TableName
from sqlguard.model.policy import Loosening
from sqlguard.model.report import folder_prefix
from sqlguard.model.runtime import tuned_for_analysis
from sqlguard.model.text import decode
from sqlguard.pipeline.dependencies import Dependencies
from sqlguard.project.project import Project
from sqlguard.questions import starts
from sqlguard.questions.changes import Diff, Difference, FindingRow, LooseningRow, Pair, differences
from sqlguard.questions.column_impact import ColumnImpact
from sqlguard.questions.impact import Downstream, Impact
from sqlguard.questions.usage import gap_rows
from sqlguard.workspace import Workspace

_TOKEN = re.compile(r"""--[^\n]*|/\*.*?\*/|\{#.*?#\}|('[^']*'|"[^"]*")|(\w+|[^\s;])""", re.S)
# Formatters add and remove these.
_OPTIONAL_WORDS = ("", "as", "inner", "outer")


def diff_of(workspaces: list[Workspace], progress: Progress | None = None) -> Diff:
    """The workspaces' request names the ref in `since`. Paths are from the first one's root."""
    report, analyses = engine.check(workspaces, progress, with_loosenings=False)
    parts: list[Diff] = []
    with tuned_for_analysis():
        for analysis in analyses:
            assert analysis.earlier
            prefix = folder_prefix(analysis.workspace.root, report.root)
            parts.append(_under(prefix, _diff(analysis, analysis.earlier), analysis))
    lists: Any = {name: sum((getattr(part, name) for part in parts), ()) for name in Diff.__struct_fields__[1:]}
    return replace(Diff(parts[0].base, **lists), new_findings=tuple(map(_row, report.findings)))


def _diff(analysis: Analysis, earlier: Earlier) -> Diff:
    then, now = earlier.snapshot.project, analysis.snapshot.project
    pairs, loosened = list(_pairs(analysis, earlier)), loosenings(analysis, earlier)
    changes = differences(then, now, pairs)
    edited = _edited(analysis, earlier, pairs, {row.script_name for row in changes})
    return Diff(
        base=earlier.commit,
        edited=tuple(sorted(new or old or "" for old, new in edited)),
        loosenings=tuple(
            LooseningRow(e.location.path, e.location.line, e.kind, e.rule, e.message, e.reason) for e in loosened
        ),
        new_findings=(),
        fixed_findings=tuple(map(_row, _fixed(analysis, earlier, loosened))),
        changes=tuple(changes),
        downstream=tuple(_downstream(then, now, edited, changes) if edited else ()),
        gaps=tuple(gap for _, path in edited if path for gap in gap_rows(now.script(path))),
    )


def _pairs(analysis: Analysis, earlier: Earlier) -> Iterator[Pair]:
    """The scripts that were asked about, and that are not read as they were."""
    old, new, moves = earlier.snapshot.store.keys, analysis.snapshot.store.keys, earlier.moves
    origins = {path: origin for origin, path in moves.items()}
    for path in analysis.paths:
        if old.get(path) != new[path]:
            yield origins.get(path, path if path in old else None), path
    yield from (
        (path, None) for path in old if path not in new and path not in moves and analysis.workspace.covers(path)
    )


def _code(data: bytes, encoding: str) -> list[str]:
    tokens = (quoted or word.lower() for quoted, word in _TOKEN.findall(decode(data, encoding) or repr(data)))
    return [each for each in tokens if each not in _OPTIONAL_WORDS]


def _edited(analysis: Analysis, earlier: Earlier, pairs: list[Pair], with_changes: set[str]) -> list[Pair]:
    """Those that differ by more than their place, layout, letter case and comments."""
    workspace = analysis.workspace

    def is_edited(old: str | None, new: str | None) -> bool:
        if not old or not new or old in with_changes or new in with_changes:
            return True
        encoding = workspace.config.encoding_for(new)
        return _code(content(earlier.tree, old), encoding) != _code(content(workspace.tree, new), encoding)

    touched = {path for pair in pairs for path in pair if path in earlier.edited}
    edited = [(old, new) for old, new in pairs if (old in touched or new in touched) and is_edited(old, new)]
    # A template comes out otherwise when a macro or a variable changes, and not when one is only laid out anew.
    rendered = [(old, new) for old, new in pairs if old not in touched and new not in touched]
    others = (path for path in earlier.edited - touched if analysis.snapshot.store.may_shape_others(path))
    is_shaped = rendered and (edited or any(is_edited(path, path) for path in others))
    return edited + [pair for pair in rendered if is_shaped or pair[1] in with_changes]


def _downstream(
    then: Project, now: Project, edited: list[Pair], changes: dict[Difference, list[tuple[TableName, str]]]
) -> list[Impact]:
    """What an edited query fills is followed whole. Of a table that is only declared anew, the changed columns are."""
    paths = {path for pair in edited for path in pair if path}
    graph = Dependencies(now.makers, now.nodes.every)
    downstream, nodes = Downstream(graph, with_shapes=False), starts.changed(now, then, paths)
    downstream.start_at_changes([pair for pair in nodes if any(n and not paths.isdisjoint(n.files) for n in pair)])
    gone = {name.key for columns in changes.values() for name, column in columns if column == STAR}
    for asset in (each for each in graph.assets if each.name.key in gone):
        downstream.start_at_table(asset)
    rows = downstream.rows()
    # Only the earlier commit knows who used a column that is gone.
    for project, is_gone in ((now, False), (then, True)):
        own = (columns for row, columns in changes.items() if (row.change == "removed") is is_gone)
        columns = [each for columns in own for each in columns if each[1] != STAR]
        impact = ColumnImpact(project)
        rows += [row for row in impact.rows(columns, None) if row.script_name not in paths]
    nearest = {(row.name, row.script_name): row for row in sorted(rows, key=lambda row: row.depth)[::-1]}
    return [row for row in sorted(nearest.values(), key=lambda row: (row.depth, row.name)) if row.depth]


def _fixed(analysis: Analysis, earlier: Earlier, loosened: list[Loosening]) -> list[Finding]:
    """One that a new comment hides is not fixed."""
    workspace, then, moves = analysis.workspace, earlier.snapshot, earlier.moves
    paths = [path for path in then.store.keys if workspace.covers(moves.get(path, path))]
    before = {
        replace(each, location=replace(each.location, path=moves.get(each.location.path, each.location.path))): each
        for each in analysis_of(workspace, then, paths).linted.findings
    }
    # An entry with no severity matches a finding however that has changed.
    today = Counter(Entry(each.location.path, each.rule, each.subject) for each in analysis.linted.findings)
    hidden = {(each.location.path, each.rule) for each in loosened if each.kind == "comment"}
    return [before[each] for each in match(before, today).new if (each.location.path, each.rule) not in hidden]


def _row(finding: Finding) -> FindingRow:
    return FindingRow(
        finding.location.path, finding.location.line, finding.rule, finding.severity or "", finding.message
    )


def _under(prefix: str, diff: Diff, analysis: Analysis) -> Diff:
    """With paths from the outer root, and without what may be a secret."""
    assert analysis.earlier
    now, then = withholder(analysis.snapshot).row, withholder(analysis.earlier.snapshot).row
    lists: Any = {
        name: tuple(replace(then(now(row)), script_name=prefix + row.script_name) for row in rows)
        for name, rows in asdict(diff).items()
        if name not in ("base", "edited")
    }
    return replace(diff, edited=tuple(prefix + path for path in diff.edited), **lists)
