"""Find each way in which a change lets more pass: in the config, in ignore comments and in the baseline."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from typing import get_args

from msgspec.structs import replace

from sqlguard.check import baseline
from sqlguard.check.analysis import Analysis
from sqlguard.check.earlier import Earlier, baseline_in, had_config
from sqlguard.check.known import Entries, Entry
from sqlguard.check.linting import Linted, run_rule
from sqlguard.check.policy import Term, as_written, policy_of
from sqlguard.check.runs import withholder
from sqlguard.check.suppressions import problem_of, terms_of, written_in
from sqlguard.config.files import CONFIG_NAMES
from sqlguard.config.loading import Request
from sqlguard.config.places import KeyPath, Places
from sqlguard.config.settings import ActiveRule, Config, FailOn
from sqlguard.errors import UsageError
from sqlguard.model.findings import SEVERITIES, Finding, Location
from sqlguard.model.policy import Loosening
from sqlguard.model.report import reaches, relative_path
from sqlguard.project.project import Project
from sqlguard.workspace import open_workspace

# More new entries of one rule than this are told as one.
_ENTRIES_LISTED = 20


def loosenings(analysis: Analysis, earlier: Earlier) -> list[Loosening]:
    workspace, found = analysis.workspace, list[Loosening]()
    file, at = workspace.baseline_file, workspace.config.locate("")
    try:
        then = earlier.config(Request())
    except UsageError:
        found.append(Loosening(at, "config", "", "the earlier config cannot be read, so any of it may be gone"))
    else:
        file = workspace.root / then.settings.baseline
        if not then.file and workspace.is_nested:
            found.append(Loosening(at, "config", "", "this folder has its own config, so the outer one does not apply"))
        elif then.text != workspace.config.text:
            found += _in_config(then, as_written(workspace))
    found += _lost_configs(analysis, earlier)
    found += _in_comments(analysis, earlier)
    found += _in_baseline(analysis, baseline_in(earlier.tree, workspace, file))
    return list(dict.fromkeys(found))


def judged(analysis: Analysis, earlier: Earlier) -> tuple[list[Finding], list[Finding]]:
    """The loosenings' findings, and those that fail. The stricter config decides, so a change cannot excuse itself."""
    workspace, configs = analysis.workspace, [analysis.workspace.config]
    with suppress(UsageError):
        configs.append(earlier.config(workspace.request))
        # A folder that has gained a config was under the outer one until now.
        if not configs[-1].file and workspace.is_nested:
            outer = open_workspace(replace(workspace.request, paths=(workspace.root.parent,)))
            configs.append(Earlier(outer, analysis.snapshot, earlier.commit).config(workspace.request))
    judges = [active for config in configs for active in config.rules if active.rule.scope == "policy"]
    found = loosenings(analysis, earlier) if judges else []
    strictest: dict[tuple[str, Location, str], Finding] = {}
    for active in sorted(judges, key=_rank, reverse=True) if found else ():
        own = [each for each in found if active.applies_to(each.location.path)]
        for finding in run_rule(active, own, str(workspace.config.file), workspace.plugins):
            strictest.setdefault((finding.rule, finding.location, finding.message), finding)
    findings = sorted(strictest.values(), key=lambda each: each.location)
    return findings, [each for each in findings if any(reaches(each, config.settings.fail_on) for config in configs)]


def _rank(active: ActiveRule) -> tuple[int, bool]:
    """A severity that is set also holds for the findings that the rule itself would put lower."""
    return -SEVERITIES.index(active.severity or active.rule.severity), active.severity == "error"


def _in_config(then: Config, now: Config) -> Iterator[Loosening]:
    places, old, new = Places(now), policy_of(then), policy_of(now)
    before, after = ({each.rule.name: each for each in config.rules} for config in (then, now))

    def loosening(path: KeyPath, kind: str, rule: str, message: str, reason: str = "") -> Loosening:
        return Loosening(places.locate(path), kind, rule, message, reason or places.comment(path))

    def excused(term: Term, demand: Term | None = None) -> Loosening:
        where = f"`{term.setting}` of " + " for ".join(map(str, filter(None, (term.rule or "the project", demand))))
        until = f" until {term.expires}" if term.expires else ""
        change = (
            f"gains {term}{until}" if not term.is_unbounded else "no longer limits it" if demand else "is turned on"
        )
        return loosening(term.path, term.setting, term.rule, f"{where} {change}", term.reason)

    # From the strictest.
    levels = (*reversed(SEVERITIES), *get_args(FailOn)[-1:])
    if levels.index(now.settings.fail_on) > levels.index(then.settings.fail_on):
        yield loosening(
            ("fail-on",), "fail-on", "", f"`fail-on` goes from {then.settings.fail_on} to {now.settings.fail_on}"
        )
    for name, was in before.items():
        if name not in after:
            yield loosening(("rules", name, "severity"), "severity", name, f"{name} is turned off")
        elif _rank(after[name]) < _rank(was):
            level = after[name].severity or "its own levels"
            message = f"{name} goes from {was.severity or was.rule.severity} to {level}"
            yield loosening(("rules", name, "severity"), "severity", name, message)
    in_both = {"", *(before.keys() & after.keys())}
    yield from map(excused, _wider([term for term in new.exceptions if term.rule in in_both], old.exceptions))
    unchanged, alike = {_said(term) for term in new.demands}, defaultdict(list)
    for term in new.demands:
        alike[term.rule, term.setting].append(term)
    for whole in (each for each in old.demands if each.rule in in_both and _said(each) not in unchanged):
        for demand in whole.singles():
            kept = [each for each in alike[demand.rule, demand.setting] if each.covers(demand)]
            if not kept:
                yield loosening(demand.path[:-1], demand.setting, demand.rule, _lost(demand))
                continue
            # What is checked must pass every entry that matches it, so the strictest counts.
            gained = min((list(_wider(each.exceptions, demand.exceptions)) for each in kept), key=len)
            yield from (excused(term, whole) for term in gained)


def _said(term: Term) -> object:
    """All that a term says, wherever it stands and whatever its reason."""
    return term.rule, term.setting, term.fields, term.expires, tuple(map(_said, term.exceptions))


def _wider(terms: list[Term] | tuple[Term, ...], others: list[Term] | tuple[Term, ...]) -> Iterator[Term]:
    """The parts of some terms that the others do not cover."""
    same = set(map(_said, others))
    for term in (each for each in terms if _said(each) not in same and (each.expires or date.max) >= date.today()):
        yield from (part for part in term.singles() if not any(other.covers(part) for other in others))


def _lost(demand: Term) -> str:
    where = f"`{demand.setting}` of {demand.rule or 'the project'}"
    if not demand.is_unbounded:
        return f"{where} no longer covers {demand}"
    return f"{where} {'is narrowed' if demand.rule else 'is turned off'}"


def _lost_configs(analysis: Analysis, earlier: Earlier) -> Iterator[Loosening]:
    scripts = analysis.snapshot.store.keys
    for path in sorted(each for each in earlier.edited if "/" in each and each.rpartition("/")[2] in CONFIG_NAMES):
        folder = path.rpartition("/")[0] + "/"
        if had_config(earlier.tree, folder) and any(each.startswith(folder) for each in scripts):
            yield Loosening(Location(path, 1, 1, 1, 1), "config", "", f"{folder} no longer has its own config")


def _comments(project: Project, path: str) -> Iterator[tuple[str, bool, date, Loosening]]:
    """Those in force: the rule, whether it covers the file, its last day, and what adding it would be."""
    if path not in project.summaries or not project.summaries[path].has_ignores:
        return
    binder = project.binder(path)
    for comment in written_in(binder):
        reason, expires, _ = terms_of(comment)
        at, until = binder.locate(comment.start, comment.end), f" until {expires}" if expires else ""
        for rule in (each for each in comment.rules if not problem_of(comment, each, project.config, project.today)):
            message = f"a comment ignores {rule} in this {comment.scope}{until}"
            yield rule, comment.scope == "file", expires or date.max, Loosening(at, "comment", rule, message, reason)


def _in_comments(analysis: Analysis, earlier: Earlier) -> Iterator[Loosening]:
    """Each comment of today takes an earlier one of its file that covers as much, the one that reads the same first."""
    project = analysis.snapshot.project
    paths = [path for path in analysis.paths if path in earlier.edited and project.summaries[path].has_ignores]
    origins = {new: old for old, new in earlier.moves.items()} if paths else {}
    for path in paths:
        spare, now = list(_comments(earlier.snapshot.project, origins.get(path, path))), list(_comments(project, path))
        reasons = {(each[0], each[3].reason) for each in spare}
        for rule, is_whole, last_day, added in sorted(now, key=lambda each: (each[0], each[3].reason) not in reasons):
            fits = [each for each in spare if each[0] == rule and each[1] >= is_whole and each[2] >= last_day]
            if not fits:
                yield added
            elif not (taken := min(fits, key=lambda each: (each[3].reason != added.reason, each[1:3])))[1]:
                spare.remove(taken)


def _in_baseline(analysis: Analysis, before: Entries) -> Iterator[Loosening]:
    workspace, records = analysis.workspace, baseline.records_of(analysis.workspace)
    entries = baseline.counted(records)
    if not entries - before:
        return
    path, withheld = relative_path(workspace.baseline_file, workspace.root), withholder(analysis.snapshot).text
    moves, before = analysis.moves(entries), analysis.followed(before)
    # Entries are judged as the findings that they would accept, so that one which has moved or narrowed is not new.
    accepted: dict[Finding, int] = {}
    for entry, record in records.items():
        entry = entry._replace(path=moves.get(entry.path, entry.path), subject=withheld(entry.subject))
        same = min(record.copies, before[entry])
        before[entry] -= same
        if workspace.covers(entry.path):
            accepted[_accepted_by(entry, record)] = record.copies - same
    findings = [finding for finding, count in accepted.items() for _ in range(min(count, _ENTRIES_LISTED + 1))]
    by_rule: dict[str, dict[Finding, None]] = defaultdict(dict)
    for finding in replace(analysis, linted=Linted(findings)).matched(+before).new:
        by_rule[finding.rule][finding] = None
    for rule, own in by_rule.items():
        told = {each: f"{rule} in {each.location.path}: {each.subject}" for each in own}
        if len(own) > _ENTRIES_LISTED:
            told = {next(iter(own)): f"{len(own):,} more entries of {rule}"}
        for finding, what in told.items():
            at = replace(finding.location, path=path)
            yield Loosening(at, "baseline", rule, f"the baseline accepts {what}", finding.message)


def _accepted_by(entry: Entry, record: baseline.Record) -> Finding:
    """The worst finding that an entry hides, at the entry's line and with its reason for a message."""
    return Finding(
        Location(entry.path, record.line, 1, record.line, 1),
        record.reason,
        entry.subject,
        severity=next((each for each in SEVERITIES if each == entry.severity), "error"),
        rule=entry.rule,
        details=entry.details if entry.severity else ("anything",),
        files=tuple(path for path, count in entry.files for _ in range(count)),
    )
