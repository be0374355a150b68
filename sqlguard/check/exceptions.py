"""Every exception to the rules, with its place, reason and expiry."""

from collections.abc import Iterable, Iterator
from datetime import date
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from sqlguard.check import baseline
from sqlguard.check.policy import Term, as_written, policy_of
from sqlguard.check.runs import withholder
from sqlguard.check.suppressions import problem_of, terms_of, written_in
from sqlguard.config.places import KeyPath, Places
from sqlguard.config.settings import EXTENSIONS, Config
from sqlguard.model.findings import SEVERITIES
from sqlguard.model.report import folder_prefix, relative_path
from sqlguard.project.project import Project
from sqlguard.workspace import Snapshot, Workspace


class Exemption(Struct, frozen=True):
    """`kind` is `comment`, `baseline` or the setting's name. `rule` is empty where it holds for all rules.

    It holds through the day on which it `expires`. One that is `refused` never had any effect.
    """

    script_name: str
    line: int
    kind: str
    rule: str
    subject: str
    reason: str = ""
    expires: date | None = None
    status: Literal["active", "expired", "refused"] = "active"
    # How many findings a baseline entry accepts.
    count: int = 1


def exceptions_of(projects: Iterable[tuple[Workspace, Snapshot]]) -> list[Exemption]:
    """Each project's, from its config, then its comments, then its baseline. Paths are from the first one's root."""
    rows: list[Exemption] = []
    root = None
    for workspace, snapshot in projects:
        root = root or workspace.root
        config, prefix = as_written(workspace), folder_prefix(workspace.root, root)
        own = [
            *in_config(config),
            *in_comments(snapshot.project, workspace.reported(snapshot)),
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
        status: Literal["active", "expired"] = "expired" if expires and today > expires else "active"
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


def in_comments(project: Project, paths: Iterable[str]) -> Iterator[Exemption]:
    for path in (each for each in paths if project.summaries[each].has_ignores):
        binder = project.binder(path)
        for comment in written_in(binder):
            reason, expires, _ = terms_of(comment)
            line, subject = binder.file.line_of(comment.start), f"this {comment.scope}"
            for rule in comment.rules or ("",):
                problem = problem_of(comment, rule, project.config, project.today)
                row = Exemption(path, line, "comment", rule, subject, reason, expires)
                yield replace(row, status="expired" if problem == "lapsed" else "refused") if problem else row


def _in_baseline(workspace: Workspace, snapshot: Snapshot) -> Iterator[Exemption]:
    path, withheld = relative_path(workspace.baseline_file, workspace.root), withholder(snapshot).text
    for entry, (count, reason, line) in baseline.records_of(workspace).items():
        if workspace.covers(entry.path):
            subject = f"{entry.path}: {withheld(entry.subject)}"
            yield Exemption(path, line, "baseline", entry.rule, subject, reason, count=count)
