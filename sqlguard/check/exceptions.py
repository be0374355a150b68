"""Every exception to the rules, with its place, reason and expiry."""

from collections.abc import Iterable, Iterator
from datetime import date

from msgspec.structs import replace

from sqlguard.check import baseline
from sqlguard.check.analysis import analysis_of
from sqlguard.check.linting import run_rule
from sqlguard.check.policy import Term, as_written, policy_of
from sqlguard.check.runs import withholder
from sqlguard.check.suppressions import Suppressor, problem_of, terms_of, written_in
from sqlguard.config.places import KeyPath, Places
from sqlguard.config.settings import EXTENSIONS, Config
from sqlguard.model.findings import SEVERITIES
from sqlguard.model.report import folder_prefix, relative_path
from sqlguard.plugins import Plugins
from sqlguard.project.project import Project, Script
from sqlguard.questions.changes import Exemption, Status
from sqlguard.workspace import Snapshot, Workspace


def exceptions_of(projects: Iterable[tuple[Workspace, Snapshot]]) -> list[Exemption]:
    """Each project's, from its config, then its comments, then its baseline. Paths are from the first one's root."""
    rows: list[Exemption] = []
    root = None
    for workspace, snapshot in projects:
        root = root or workspace.root
        config, prefix = as_written(workspace), folder_prefix(workspace.root, root)
        own = [
            *in_config(config),
            *in_comments(snapshot.project, workspace.reported(snapshot), workspace.plugins),
            *_in_baseline(workspace, snapshot),
        ]
        if prefix and workspace.is_nested:
            own.insert(0, Exemption(config.locate("").path, 1, "config", "", f"{prefix} is outside the outer config"))
        rows += [replace(row, script_name=prefix + row.script_name) for row in own]
    return rows


def in_config(config: Config) -> list[Exemption]:
    places, policy, today = Places(config), policy_of(config), date.today()

    def row(path: KeyPath, kind: str, rule: str, subject: str, term: Term | None = None) -> Exemption:
        at, expires = places.locate(path), term.expires if term else None
        reason = (term.reason if term else "") or places.comment(path)
        status: Status = "expired" if expires and today > expires else "active"
        return Exemption(at.path, at.line, kind, rule, subject, reason, expires, status)

    rows = [row(term.path, term.setting, term.rule, str(term) or "everywhere", term) for term in policy.exceptions]
    for demand in policy.demands:
        given = (term for term in demand.exceptions if not term.is_unbounded)
        rows += [row(term.path, term.setting, term.rule, f"{demand}: {term}", term) for term in given]
    rows += [row(path, str(path[-1]), rule, subject) for path, rule, subject in _narrowings(config)]
    return sorted(rows, key=lambda each: each.line)


def _narrowings(config: Config) -> Iterator[tuple[KeyPath, str, str]]:
    """The settings that ask for less than the defaults do."""
    settings, active = config.settings, {each.rule.name: each for each in config.rules}
    if settings.fail_on == "never":
        yield ("fail-on",), "", "no finding fails a check"
    if not set(EXTENSIONS) <= set(settings.extensions):
        yield ("extensions",), "", f"only {', '.join(settings.extensions)} files are read"
    for name in config.known_rules:
        if not (own := active.get(name)):
            if name not in config.off_by_default:
                yield ("rules", name, "severity"), name, "off"
            continue
        if own.severity and SEVERITIES.index(own.severity) > SEVERITIES.index(own.rule.severity):
            yield ("rules", name, "severity"), name, f"{own.severity}, not {own.rule.severity}"
        if own.include:
            yield ("rules", name, "include"), name, f"only {', '.join(own.include)}"


def in_comments(project: Project, paths: Iterable[str], plugins: Plugins) -> Iterator[Exemption]:
    for script in project.scripts(each for each in paths if project.summaries[each].has_ignores):
        unused = _unused(script, plugins)
        for comment in written_in(script.binder):
            reason, expires, _ = terms_of(comment)
            line, subject = script.binder.file.line_of(comment.start), f"this {comment.scope}"
            for rule in comment.rules or ("",):
                problem = problem_of(comment, rule, project.config, project.today)
                status: Status = "unused" if (line, rule) in unused else "active"
                status = "expired" if problem == "lapsed" else "refused" if problem else status
                yield Exemption(script.path, line, "comment", rule, subject, reason, expires, status)


def _unused(script: Script, plugins: Plugins) -> set[tuple[int, str]]:
    """Return the line and rule of each comment that hides nothing. Only the rules that comments name are run."""
    config, suppressor = script.project.config, Suppressor(script, script.project.config)
    named = {rule for comment in script.binder.facts.suppressions for rule in comment.rules}
    rules = [each for each in config.rules if each.rule.name in named and each.rule.scope == "script"]
    for active in (each for each in rules if each.applies_to(script.path)):
        for finding in run_rule(active, script, script.path, plugins):
            suppressor.hides(finding)
    return {(each.location.line, each.rule) for each in suppressor.unused({active.rule.name for active in rules})}


def _in_baseline(workspace: Workspace, snapshot: Snapshot) -> Iterator[Exemption]:
    path, withheld = relative_path(workspace.baseline_file, workspace.root), withholder(snapshot).text
    if not (records := baseline.records_of(workspace)):
        return
    analysis = analysis_of(workspace, snapshot, workspace.reported(snapshot))
    spare = analysis.matched(analysis.followed(baseline.counted(records))).spare
    for entry, (count, reason, line) in records.items():
        if workspace.covers(entry.path):
            status: Status = "unused" if spare[entry] >= count and analysis.has_judged(entry) else "active"
            subject = f"{entry.path}: {withheld(entry.subject)}"
            yield Exemption(path, line, "baseline", entry.rule, subject, reason, None, status, count)
