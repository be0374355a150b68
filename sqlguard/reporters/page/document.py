"""Put the page's markup, style, script and data in one file, with the findings and with what the report covers."""

import re
from base64 import b64encode
from datetime import date
from hashlib import sha256
from importlib.resources import files
from string import Template
from typing import Any
from urllib.parse import urlsplit, urlunsplit

from markdown_it import MarkdownIt

from sqlguard.errors import UsageError
from sqlguard.files.git import git, git_lines
from sqlguard.model.findings import SEVERITIES, Finding
from sqlguard.model.report import Report, folder_prefix, relative_path
from sqlguard.model.version import __version__
from sqlguard.reporters.plain import json_text
from sqlguard.reporters.ranking import Tally, folds_of, ranked, starting_point
from sqlguard.workspace import Workspace

# They share one scope, and each may use at its top level what those before it define.
_SCRIPTS = """data dom links lists filters findings rules matrix joins drawing columns tables table exceptions gaps
    overview router""".split()
# By a word in the host's name. Any other host is taken to spell them as GitHub does.
_FORMS = {
    "gitlab": "/-/blob/{commit}/{path}#L{line}",
    "bitbucket": "/src/{commit}/{path}#lines-{line}",
    "codeberg": "/src/commit/{commit}/{path}#L{line}",
    "gitea": "/src/commit/{commit}/{path}#L{line}",
}
_GITHUB = "/blob/{commit}/{path}#L{line}"
_AZURE = "?path=/{path}&version=GC{commit}&line={line}&lineEnd={next}&lineStartColumn=1&lineEndColumn=1"


def page(report: Report, workspaces: list[Workspace], form: str, answers: dict[str, Any]) -> str:
    """`form` is the address of a line of source, if known."""
    tallies, policies = ranked(report), report.policies
    findings = [finding for tally in tallies for finding in tally.findings]
    findings.sort(key=lambda each: (each.rule in policies, SEVERITIES.index(each.severity or "error")))
    data = {
        "title": report.root.name,
        "version": __version__,
        "counts": report.counts,
        "notices": report.notices,
        "paths": report.paths,
        "scope": _scope(report, workspaces, form),
        "rules": _rules(workspaces, tallies),
        "start": starting_point(tallies).rule if tallies else None,
        "findings": list(map(_finding, findings)),
    }
    script = "".join(['"use strict";\n', *(_text(f"{name}.js") for name in _SCRIPTS)])
    return Template(_text("page.html")).substitute(
        style=_text("page.css"),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        # With no `<` in it, no name can end the element that holds the data.
        data=json_text(data | answers, indent=-1).replace("<", "\\u003c"),
    )


def _text(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _finding(finding: Finding) -> dict[str, object]:
    return {
        "at": (finding.location.path, finding.location.line),
        "rule": finding.rule,
        "severity": finding.severity,
        "message": finding.message,
        # Those of a message's words that are names, and not prose.
        "names": [word for word in re.split(r"[\s.,=()]+", finding.subject.lower()) if word in finding.message.lower()],
        "doubts": list(map(str, finding.doubts)),
        "help": finding.help,
        "related": [(each.location.path, each.location.line, each.message) for each in finding.related],
    }


def _rules(workspaces: list[Workspace], ranking: list[Tally]) -> list[dict[str, object]]:
    """Those with findings come first, as the terminal ranks them. An `unset` one needs the config to guard anything."""
    active = [each for workspace in workspaces for each in workspace.config.rules]
    known = {name: rule for workspace in workspaces for name, rule in workspace.plugins.rules.items()}
    tallies = {tally.rule: tally for tally in ranking}
    # With these off, a manual gives nothing but text and the tags of its own structure.
    markdown = MarkdownIt("commonmark", {"html": False}).disable(["link", "image", "autolink"])
    rows: list[dict[str, object]] = []
    for name in dict.fromkeys([*tallies, *sorted(known)]):
        rule, own, tally = known[name], [each for each in active if each.rule.name == name], tallies.get(name)
        is_set = tally or any(value for each in own for value in each.options.values())
        is_unset = rule.kind == "policy" and "\n## Config\n" in rule.documentation and not is_set
        folds = folds_of(tally.findings) if tally and tally.is_policy else []
        rows.append(
            {
                "name": name,
                "kind": rule.kind,
                "state": "skipped" if not (own or tally) else "unset" if is_unset else "ran",
                "summary": rule.summary.replace("`", ""),
                "manual": markdown.render(rule.documentation.replace("\n## ", "\n### ")),
                "folds": [(len(fold.findings), fold.topic, fold.config_line) for fold in folds],
            }
        )
    return rows


def _scope(report: Report, workspaces: list[Workspace], form: str) -> dict[str, object]:
    root, request, baseline = report.root, workspaces[0].request, workspaces[0].baseline_file
    commit = (git(root, "rev-parse", "--verify", "--quiet", "HEAD") or b"").decode().strip()
    listed = git_lines(root, "ls-tree", "-r", "-z", "--name-only", "HEAD") or []
    edited = git_lines(root, "diff", "--relative", "--no-renames", "--name-only", "-z", "HEAD", "--") or []
    configs = [relative_path(each.config.file, root) for each in workspaces if each.config.file]
    asked = [relative_path(path, root) for path in request.paths]
    return {
        "day": date.today(),
        "commit": commit,
        "changed": sorted({*report.paths, *configs}.difference(listed).union(edited)) if commit else [],
        "form": form.replace("{commit}", commit or "HEAD"),
        "prefix": folder_prefix(root, report.git_root or root),
        "paths": [] if "." in asked else asked,
        "excluded": [folder_prefix(w.root, root) + each for w in workspaces for each in w.config.settings.exclude],
        "isTracked": request.tracked,
        "configs": configs,
        "baseline": relative_path(baseline, root) if baseline.is_file() else "",
        "hidesBaselined": request.baseline,
    }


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
