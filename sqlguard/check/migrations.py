"""Run the rules that judge a change on the migrations that it adds, edits or deletes."""

from msgspec.structs import replace

from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.check.analysis import Analysis
from sqlguard.check.linting import Batch, Linted, lint, merged
from sqlguard.check.runs import withholder
from sqlguard.files.git import git
from sqlguard.files.history import committed_files
from sqlguard.files.trees import content
from sqlguard.migrations.change import Change
from sqlguard.model.text import decode
from sqlguard.workspace import Snapshot

_TRUNKS = ("origin/HEAD", "origin/main", "origin/master", "main", "master")


def with_changed_migrations(analysis: Analysis) -> Linted:
    workspace, now = analysis.workspace, analysis.snapshot
    active = [each for each in workspace.config.rules if each.rule.judges_changes]
    if not active or not (found := _change(analysis)):
        return analysis.linted
    change, then = found
    batch = Batch(tuple(replace(each, options={**each.options, "change": change}) for each in active), is_main=False)
    asked = set(analysis.paths)
    linted = lint(
        now.project, [each for each in (*change.added, *change.edited) if each in asked], workspace.plugins, batch
    )
    deleted = [path for path in change.deleted if analysis.change or workspace.covers(path)]
    gone = lint(then.project, deleted, workspace.plugins, batch)
    linted = merged([linted, gone])
    linted.findings = list(map(withholder(now).finding, linted.findings))
    return merged([analysis.linted, linted])


def _change(analysis: Analysis) -> tuple[Change, Snapshot] | None:
    """Return None, without a look at the earlier commit, unless something differs in a folder of migrations."""
    workspace, now, earlier = analysis.workspace, analysis.snapshot, analysis.earlier
    before = earlier or analysis.change
    touched = earlier.edited if earlier else analysis.change.files.keys() if analysis.change else set()
    members = (settings.member for settings in now.found.files.values())
    roots = tuple({each.source.root.rstrip("*") for each in members if each and each.source.kind == "migrations"})
    is_migration = (settings and settings.member for settings in map(now.found.files.get, touched))
    if (
        not (any(path.startswith(roots) for path in touched) or any(is_migration))
        or not before
        or not (then := before.snapshot)
    ):
        return None

    def read(catalogue: Catalogue, path: str) -> str:
        tree = workspace.tree if catalogue is now.project.catalogue else before.tree
        return decode(content(tree, path), workspace.config.encoding_for(path)) or ""

    # A branch's own earlier commits have not been deployed.
    trunk = (
        None
        if earlier
        else next((ref for ref in _TRUNKS if git(workspace.root, "rev-parse", "-q", "--verify", ref)), None)
    )
    released = committed_files(workspace.root, trunk) if trunk else None
    return Change(then.project.catalogue, now.project.catalogue, touched, released, read), then
