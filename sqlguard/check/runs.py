"""Run a project's rules on some of its scripts, through the cache where the rules allow it."""

from datetime import date

from sqlguard.check.linting import Batch, Linted, batches, lint, merged
from sqlguard.check.reuse import Reuse
from sqlguard.check.withholding import Withholder
from sqlguard.files.cache import digest
from sqlguard.model.runtime import process_count
from sqlguard.workspace import Snapshot, Workspace


def linted_in(workspace: Workspace, snapshot: Snapshot, paths: list[str]) -> Linted:
    return merged(_batch_linted(workspace, snapshot, paths, batch) for batch in batches(workspace.config))


def _batch_linted(workspace: Workspace, snapshot: Snapshot, paths: list[str], batch: Batch) -> Linted:
    keys = snapshot.store.keys

    def run(reuse: Reuse | None = None) -> Linted:
        processes = process_count(workspace.request.jobs) if batch.is_pure else 1
        linted = lint(snapshot.project, paths, workspace.plugins, batch, processes, reuse)
        linted.findings = list(map(withholder(snapshot).finding, linted.findings))
        if batch.is_main and len(paths) == len(keys):
            from sqlguard.check.patterns import unmatched_patterns

            linted.notices += unmatched_patterns(snapshot.project)
        return linted

    # A rule that is not pure may keep state or depend on anything at all, so it runs here, and every time.
    if not workspace.request.cache or not batch.is_pure:
        return run()
    settings = _settings(workspace, snapshot)
    inputs = (settings, str(date.today()), "\0".join(keys), "".join(keys.values()), "\0".join(paths))
    return workspace.cache.memo(
        digest(*(each.encode(errors="backslashreplace") for each in inputs)),
        Linted,
        lambda: run(reuse_in(workspace, snapshot)),
    )


def reuse_in(workspace: Workspace, snapshot: Snapshot) -> Reuse:
    """Return what keeps the findings of the pure rules."""
    return Reuse(snapshot.project, snapshot.store.keys, workspace.cache, _settings(workspace, snapshot))


def _settings(workspace: Workspace, snapshot: Snapshot) -> str:
    """Return all that findings depend on, besides their tracked inputs."""
    config = workspace.config
    rules = [(active.rule.name, active.rule.pure, active.options) for active in config.rules]
    code, found = workspace.plugins.code, snapshot.found
    return repr((rules, code, config.known_rules, config.text, config.file, found.state, list(found.makefiles)))


def withholder(snapshot: Snapshot) -> Withholder:
    return Withholder(snapshot.project)
