"""Run the rules over a project's scripts, and apply ignore comments."""

from collections.abc import Iterable, Iterator
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from sqlguard.check.reuse import Reuse
from sqlguard.check.severity import weighed
from sqlguard.check.suppressions import Suppressor, expired_allowances
from sqlguard.config.settings import ActiveRule, Config
from sqlguard.errors import PluginError
from sqlguard.model.findings import SEVERITIES, Approval, Finding
from sqlguard.plugins import Plugins
from sqlguard.project.project import Project, Script
from sqlguard.project.survey import survey


class Linted(Struct):
    findings: list[Finding] = []
    statements: int = 0
    unanalysed: int = 0
    suppressed: int = 0
    notices: list[str] = []


class Batch(Struct, frozen=True):
    """Rules that run together. The main batch also counts statements, and reports ignores that no rule can use."""

    rules: tuple[ActiveRule, ...]
    is_main: bool = True

    @property
    def is_pure(self) -> bool:
        return all(active.rule.pure for active in self.rules)


def batches(config: Config) -> list[Batch]:
    """The pure rules apart from the others, which then cost them neither the cache nor the cores."""
    auditors = [active for active in config.rules if active.rule.scope == "ignores"]
    impure = [active for active in config.rules if not active.rule.pure]
    if not impure or not all(active.rule.pure for active in auditors):
        return [Batch(config.rules)]
    return [Batch(tuple(a for a in config.rules if a.rule.pure)), Batch((*impure, *auditors), is_main=False)]


def merged(parts: Iterable[Linted]) -> Linted:
    result = Linted()
    for part in parts:
        result.findings += part.findings
        result.statements += part.statements
        result.unanalysed += part.unanalysed
        result.suppressed += part.suppressed
        result.notices += part.notices
    result.findings.sort(key=lambda finding: (finding.location, finding.rule, finding.message))
    return result


def lint(
    project: Project, paths: list[str], plugins: Plugins, batch: Batch, processes: int = 1, reuse: Reuse | None = None
) -> Linted:
    ask = partial(_lint_script, batch=batch, plugins=plugins)
    parts = reuse.answers(paths, ask, Linted, processes) if reuse else survey(project, paths, ask, Linted, processes)
    config = project.config
    if batch.is_main and (expired := list(expired_allowances(config, project.today))):
        for active in batch.rules:
            if active.rule.scope == "ignores":
                parts.append(Linted(list(run_rule(active, expired, str(config.file), plugins))))
    return merged(parts)


def _lint_script(script: Script, batch: Batch, plugins: Plugins) -> Linted:
    applying = [active for active in batch.rules if active.applies_to(script.path)]
    rules = [active for active in applying if active.rule.scope == "script"]
    suppressor = Suppressor(script, script.project.config)
    found = [finding for active in rules for finding in run_rule(active, script, script.path, plugins)]
    if script.binder.facts.expansions or script.binder.facts.suppressions:
        found = [_with_its_macro(script, each) for each in found if not suppressor.is_left_to_callers(each)]
    kept = [finding for finding in found if not suppressor.hides(finding)]
    idle = list(suppressor.unused({active.rule.name for active in rules if not active.rule.judges_changes}))
    if batch.is_main:
        idle += suppressor.refused()
    if idle:
        audit = [f for a in applying if a.rule.scope == "ignores" for f in run_rule(a, idle, script.path, plugins)]
        found += audit
        kept += [finding for finding in audit if not suppressor.hides(finding)]
    linted = Linted(kept, suppressed=len(found) - len(kept))
    if batch.is_main:
        facts = script.binder.facts
        linted.statements, linted.unanalysed = len(facts.statements), len(facts.gaps)
    return linted


def _with_its_macro(script: Script, finding: Finding) -> Finding:
    """A finding in SQL that a macro made stands at the call, which is not the text to replace."""
    written = script.binder.file.written_at(finding.location)
    return replace(finding, related=(written, *finding.related), replacement=None) if written else finding


def run_rule(active: ActiveRule, given: object, path: str, plugins: Plugins) -> Iterator[Finding]:
    rule = active.rule
    try:
        # Renderings of one template can each give the same finding.
        found = sorted(rule.check(given, **active.options), key=lambda finding: -len(finding.doubts))
        distinct = {(finding.location, finding.message): finding for finding in found}
        for finding in distinct.values():
            if not isinstance(finding, Finding) or finding.severity not in (None, *SEVERITIES):
                raise TypeError(f"it gave {finding!r}, which is not a valid Finding")
            if rule.kind == "policy" and not finding.approval:
                finding = replace(finding, approval=Approval.of_path("exclude", path))
            if rule.weighed and isinstance(given, Script):
                finding = replace(finding, doubts=(*finding.doubts, *given.doubts_at(finding.location)))
            yield weighed(replace(finding, rule=rule.name), active)
    except (Exception, SystemExit) as error:
        owner = plugins.owners[rule]
        raise PluginError(
            f"rule '{rule.name}' of plugin '{owner}' crashed on {path}: {type(error).__name__}: {error}"
        ) from error
