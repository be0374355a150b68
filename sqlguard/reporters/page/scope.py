"""What a report covers: the commit, the files, the rules and the baseline; and where its source is on the web."""

from datetime import date
from pathlib import Path
from urllib.parse import urlsplit, urlunsplit

from msgspec import Struct

from sqlguard.errors import UsageError
from sqlguard.files.git import git, git_lines
from sqlguard.model.report import Report, relative_path
from sqlguard.model.rule import Rule
from sqlguard.workspace import Workspace

# By a word in the host's name. Any other host is taken to spell them as GitHub does.
_FORMS = {
    "gitlab": "/-/blob/{commit}/{path}#L{line}",
    "bitbucket": "/src/{commit}/{path}#lines-{line}",
    "codeberg": "/src/commit/{commit}/{path}#L{line}",
    "gitea": "/src/commit/{commit}/{path}#L{line}",
}
_GITHUB = "/blob/{commit}/{path}#L{line}"
_AZURE = "?path=/{path}&version=GC{commit}&line={line}&lineEnd={next}&lineStartColumn=1&lineEndColumn=1"


class Scope(Struct, rename="camel"):
    day: str
    commit: str
    # Whether a file that was read differs from the commit's.
    is_changed: bool
    # Empty for the whole project.
    paths: list[str]
    is_tracked: bool
    configs: list[str]
    # The file, if there is one, and whether its findings are left out.
    baseline: str
    hides_baselined: bool


class Source(Struct):
    """`committed` holds the paths, from the repository's root, of the files that are as the commit has them."""

    commit: str
    committed: set[str]


def source_of(git_root: Path | None) -> Source:
    commit = git_root and git(git_root, "rev-parse", "--verify", "--quiet", "HEAD")
    if not git_root or not commit:
        return Source("", set())
    listed = git_lines(git_root, "ls-tree", "-r", "-z", "--name-only", "HEAD") or []
    changed = git_lines(git_root, "diff", "--no-renames", "--name-only", "-z", "HEAD", "--") or []
    return Source(commit.decode().strip(), set(listed).difference(changed))


def scope_of(report: Report, workspaces: list[Workspace], source: Source) -> Scope:
    request, baseline = workspaces[0].request, workspaces[0].baseline_file
    asked = [relative_path(path, report.root) for path in request.paths]
    return Scope(
        day=date.today().isoformat(),
        commit=source.commit,
        is_changed=any(report.repository_path(path) not in source.committed for path in report.paths),
        paths=[] if "." in asked else asked,
        is_tracked=request.tracked,
        configs=[relative_path(each.config.file, report.root) for each in workspaces if each.config.file],
        baseline=relative_path(baseline, report.root) if baseline.is_file() else "",
        hides_baselined=request.baseline,
    )


def rule_states(workspaces: list[Workspace]) -> list[tuple[Rule, str]]:
    """Each known rule, as `ran`, `skipped`, or `unset` if it can find nothing until the config gives it something."""
    active = [each for workspace in workspaces for each in workspace.config.rules]
    ran = {each.rule.name for each in active}
    configured = {each.rule.name for each in active if any(each.options.values())}
    rules = {name: rule for workspace in workspaces for name, rule in workspace.plugins.rules.items()}
    states = []
    for name, rule in sorted(rules.items()):
        is_unset = rule.kind == "policy" and "\n## Config\n" in rule.documentation and name not in configured
        states.append((rule, "skipped" if name not in ran else "unset" if is_unset else "ran"))
    return states


def link_form(address: str) -> str:
    """An address with `{path}` in it, and perhaps `{commit}` and `{line}`. It keeps no user name or password."""
    try:
        parts = urlsplit(address)
    except ValueError:
        parts = urlsplit("")
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise UsageError("--repository-url must be a web address, such as https://github.com/OWNER/NAME")
    parts = parts._replace(netloc=parts.netloc.rpartition("@")[2])
    if "{path}" in address:
        return urlunsplit(parts)
    path = parts.path.rstrip("/").removesuffix(".git")
    form = _AZURE if "/_git/" in path else next((_FORMS[word] for word in _FORMS if word in parts.netloc), _GITHUB)
    return f"{parts.scheme}://{parts.netloc}{path}{form}"
