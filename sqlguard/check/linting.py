"""Run the rules over a project's scripts, and apply ignore comments."""

from collections.abc import Iterator
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from sqlguard.check.suppressions import Suppressor, expired_allowances
from sqlguard.config.settings import ActiveRule
from sqlguard.errors import PluginError
from sqlguard.model.findings import SEVERITIES, Finding
from sqlguard.plugins import Plugins
from sqlguard.project.project import Project
from sqlguard.project.script import Script
from sqlguard.project.survey import survey


class Linted(Struct):
    findings: list[Finding] = []
    statements: int = 0
    unanalysed: int = 0
    suppressed: int = 0
    notices: list[str] = []


def lint(project: Project, paths: list[str], plugins: Plugins, processes: int = 1) -> Linted:
    result = Linted()
    for part in survey(project, paths, partial(_lint_script, plugins=plugins), Linted, processes):
        result.findings += part.findings
        result.statements += part.statements
        result.unanalysed += part.unanalysed
        result.suppressed += part.suppressed
    config = project.config
    expired = list(expired_allowances(config, project.today))
    for active in config.rules:
        if expired and active.rule.scope == "ignores":
            result.findings += _run(active, expired, str(config.file), plugins)
    result.findings.sort(key=lambda finding: (finding.location, finding.rule, finding.message))
    return result


def _lint_script(script: Script, plugins: Plugins) -> Linted:
    config = script.project.config
    applying = [active for active in config.rules if active.applies_to(script.path)]
    rules = [active for active in applying if active.rule.scope == "script"]
    suppressor = Suppressor(script, config)
    found = [finding for active in rules for finding in _run(active, script, script.path, plugins)]
    kept = [finding for finding in found if not suppressor.hides(finding)]
    if idle := list(suppressor.idle({active.rule.name for active in rules})):
        audit = [f for a in applying if a.rule.scope == "ignores" for f in _run(a, idle, script.path, plugins)]
        found += audit
        kept += [finding for finding in audit if not suppressor.hides(finding)]
    facts = script.resolver.facts
    return Linted(kept, len(facts.statements), len(facts.gaps), len(found) - len(kept))


def _run(active: ActiveRule, given: object, path: str, plugins: Plugins) -> Iterator[Finding]:
    rule = active.rule
    try:
        # Renderings of one template can each give the same finding.
        distinct = {(f.location, f.message): f for f in rule.check(given, **active.options)}
        for finding in distinct.values():
            if not isinstance(finding, Finding) or finding.severity not in (None, *SEVERITIES):
                raise TypeError(f"it gave {finding!r}, which is not a valid Finding")
            yield replace(finding, rule=rule.name, severity=active.severity or finding.severity or rule.severity)
    except (Exception, SystemExit) as error:
        owner = plugins.owners[rule]
        raise PluginError(
            f"rule '{rule.name}' of plugin '{owner}' crashed on {path}: {type(error).__name__}: {error}"
        ) from error
