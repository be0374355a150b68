"""The flow of a check: files, facts, project, findings, gate, report."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from sqlguard.check import baseline
from sqlguard.check.analysis import Analysis, analysis_of
from sqlguard.check.fingerprints import fingerprinted
from sqlguard.check.known import Entries, entries_of, match
from sqlguard.check.migrations import with_changed_migrations
from sqlguard.check.runs import linted_in
from sqlguard.check.since import base_commit
from sqlguard.config.files import git_root
from sqlguard.config.loading import Request
from sqlguard.errors import NoSqlFound
from sqlguard.files.store import Progress
from sqlguard.model.findings import Finding, first_few
from sqlguard.model.report import Report, folder_prefix, reaches, relative_path
from sqlguard.model.runtime import tuned_for_analysis
from sqlguard.workspace import Snapshot, Workspace

if TYPE_CHECKING:
    from sqlguard.check.earlier import Earlier
    from sqlguard.check.staged import StagedChange


def analyse(workspaces: list[Workspace], progress: Progress | None = None) -> list[Analysis]:
    analyses = []
    with tuned_for_analysis():
        for workspace in workspaces:
            change = _staged_change(workspace)
            if change and not change.matters:
                continue
            workspace.refuse_broken_yaml()
            snapshot = workspace.load(progress)
            paths = workspace.reported(snapshot)
            if change:
                paths = sorted([*paths, *change.others(snapshot)])
            analyses.append(analysis_of(workspace, snapshot, paths, change))
    if not workspaces[0].request.staged and not any(
        analysis.paths or analysis.workspace.asks_for_excluded_sql for analysis in analyses
    ):
        error, unread = no_sql_found(workspaces[0].request), {each for w in workspaces for each in w.unread}
        raise NoSqlFound(f"{error}; SQL in {', '.join(sorted(unread))} files is not read") if unread else error
    return analyses


def loaded(workspaces: list[Workspace], progress: Progress | None = None) -> list[tuple[Workspace, Snapshot]]:
    """The projects' facts, with no rule run."""
    with tuned_for_analysis():
        projects = [(workspace, workspace.load(progress)) for workspace in workspaces]
    if not any(workspace.reported(snapshot) or workspace.asks_for_excluded_sql for workspace, snapshot in projects):
        raise no_sql_found(workspaces[0].request)
    return projects


def _staged_change(workspace: Workspace) -> StagedChange | None:
    if not workspace.request.staged:
        return None
    from sqlguard.check.staged import StagedChange

    return StagedChange(workspace)


def no_sql_found(request: Request) -> NoSqlFound:
    where = first_few([relative_path(path, Path.cwd()) for path in request.paths], 3)
    kind = "tracked SQL" if request.tracked else "SQL"
    return NoSqlFound(f"no {kind} files found in {where} (the config's `extensions` and `exclude` choose them)")


def check(
    workspaces: list[Workspace], progress: Progress | None = None, with_loosenings: bool = True
) -> tuple[Report, list[Analysis]]:
    root = workspaces[0].root
    # A bad baseline or ref is reported before the slow part.
    baselines = {w: baseline.of(w) for w in workspaces}
    commits = {w: base_commit(w.root, w.request.since) for w in workspaces if w.request.since}
    analyses = analyse(workspaces, progress)
    rules = {active.rule.name: active.rule for workspace in workspaces for active in workspace.config.rules}
    report = Report(root, git_root(root), [rules[name] for name in sorted(rules)])
    report.notices += [notice for workspace in workspaces for notice in workspace.notices]
    report.counts.unread = dict(Counter(language for workspace in workspaces for language in workspace.unread))
    for analysis in analyses:
        if analysis.workspace in commits:
            analysis.earlier = _earlier(analysis, commits[analysis.workspace], progress)
        if analysis.earlier or analysis.change:
            with tuned_for_analysis():
                analysis.linted = with_changed_migrations(analysis)
        _add_findings(report, analysis, baselines[analysis.workspace])
        if analysis.earlier and with_loosenings:
            _add_loosenings(report, analysis, analysis.earlier)
    report.findings.sort(key=lambda finding: finding.location.path)
    return report, analyses


def _add_findings(report: Report, analysis: Analysis, known: Entries) -> None:
    workspace, linted, counts = analysis.workspace, analysis.linted, report.counts
    prefix = folder_prefix(workspace.root, report.root)
    new, baselined, spare = analysis.matched(analysis.followed(known))
    findings = _introduced(analysis, new, baselined)
    for path in {finding.location.path for finding in findings}:
        report.encodings[prefix + path] = workspace.config.encoding_for(path)
    # After the baseline, so that one which is written along with the change still holds.
    every, findings = _with_proof(analysis, findings)
    findings = fingerprinted(every, findings, prefix)
    report.findings += findings
    report.failures += [finding for finding in findings if reaches(finding, workspace.config.settings.fail_on)]
    report.paths += [prefix + path for path in analysis.paths]
    report.notices += linted.notices
    counts.files += len(analysis.paths)
    counts.statements += linted.statements
    counts.unanalysed += linted.unanalysed
    counts.suppressed += linted.suppressed
    counts.baselined += len(baselined)
    counts.preexisting += len(new) - len(findings)
    counts.stale += sum(count for key, count in spare.items() if analysis.has_judged(key))


def _introduced(analysis: Analysis, findings: list[Finding], baselined: list[Finding]) -> list[Finding]:
    """Return the findings less those that were there before the change, if the check is about one."""
    if analysis.earlier and findings:
        # What the baseline hides today cannot also excuse a copy of itself.
        findings = match(findings, match(baselined, _findings_at(analysis, analysis.earlier)).spare).new
    return match(findings, _shown_before(analysis, analysis.change, findings)).new if analysis.change else findings


def _with_proof(analysis: Analysis, shown: list[Finding]) -> tuple[list[Finding], list[Finding]]:
    """Return all its findings and those that are shown, with what the change's edits of DDL prove."""
    every, before = analysis.linted.findings, analysis.earlier or analysis.change
    if not before or not any(doubt.ddl for finding in shown for doubt in finding.doubts) or not before.snapshot:
        return every, shown
    from sqlguard.check.proof import proven

    with tuned_for_analysis():
        weighed = proven(analysis, shown, before.tree, before.snapshot)
    return [weighed.get(each, each) for each in every], [weighed.get(each, each) for each in shown]


def _earlier(analysis: Analysis, commit: str, progress: Progress | None) -> Earlier:
    from sqlguard.check.earlier import Earlier

    return Earlier(analysis.workspace, analysis.snapshot, commit, progress)


def _add_loosenings(report: Report, analysis: Analysis, earlier: Earlier) -> None:
    from sqlguard.check.loosening import judged

    with tuned_for_analysis():
        findings, failures = judged(analysis, earlier)
    prefix = folder_prefix(analysis.workspace.root, report.root)
    report.findings += fingerprinted(findings, findings, prefix)
    report.failures += fingerprinted(findings, failures, prefix)
    # The change may have turned off the rule that reports it.
    missing = {finding.rule for finding in findings} - {rule.name for rule in report.rules}
    report.rules += [analysis.workspace.plugins.rules[name] for name in sorted(missing)]


def _findings_at(analysis: Analysis, earlier: Earlier) -> Entries:
    """What today's rules and config find in an earlier commit."""
    workspace = analysis.workspace
    with tuned_for_analysis():
        then = earlier.snapshot
        wanted = {finding.location.path for finding in analysis.linted.findings}
        paths = [path for path in then.store.keys if path in wanted or path not in analysis.snapshot.store.keys]
        return analysis.followed(entries_of(linted_in(workspace, then, paths).findings))


def _shown_before(analysis: Analysis, change: StagedChange, findings: list[Finding]) -> Entries:
    """What a check would have shown before the staged change, in the files that were not asked for."""
    wanted = {finding.location.path for finding in findings if not analysis.workspace.covers(finding.location.path)}
    if not wanted or not change.before or not (snapshot := change.snapshot):
        return Counter()
    with tuned_for_analysis():
        paths = [path for path in snapshot.store.keys if path in wanted]
        then = analysis_of(change.before, snapshot, paths)
    shown = then.matched(then.followed(change.baseline_before)).new
    return analysis.followed(entries_of(shown))
