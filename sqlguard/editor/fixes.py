"""Quick fixes: a finding's own replacement, and a comment that ignores it."""

import re
from collections.abc import Iterator

from lsprotocol import types as lsp

from sqlguard.editor.documents import Document
from sqlguard.model.findings import Finding

_RULE_LIST = re.compile(r"sqlguard\s*:\s*ignore[ \t]*\[[^\]\n]+(?=\])", re.I)
# That of SQL, and those of the languages around it.
_MARKERS = ("--", "#", "//")
_SHOWN_CHARACTERS = 60


def quick_fixes(document: Document, chosen: lsp.Range) -> list[lsp.CodeAction]:
    """For the findings on the chosen lines, as the document was last checked."""
    assert document.checked
    fixes, ignores = [], {}
    for finding, shown in zip(document.findings, document.checked[1], strict=False):
        if shown.range.end.line < chosen.start.line or shown.range.start.line > chosen.end.line:
            continue
        if (edit := finding.replacement) and edit.location.path == document.path:
            text = edit.text.replace("\n", document.lines.line_end)
            title = f"Change to {' '.join(text.split())[:_SHOWN_CHARACTERS]}" if text.strip() else "Remove it"
            fixes.append(_action(document, title, shown, lsp.TextEdit(document.lines.range(edit.location), text), True))
        if (key := (finding.rule, finding.location.line)) not in ignores:
            ignores[key] = _ignoring(document, finding, shown)
    return [*fixes, *filter(None, ignores.values())]


def _action(
    document: Document, title: str, shown: lsp.Diagnostic, edit: lsp.TextEdit, is_preferred: bool = False
) -> lsp.CodeAction:
    change = lsp.WorkspaceEdit({document.uri: [edit]})
    return lsp.CodeAction(title, lsp.CodeActionKind.QuickFix, [shown], is_preferred or None, edit=change)


def _ignoring(document: Document, finding: Finding, shown: lsp.Diagnostic) -> lsp.CodeAction | None:
    """A line may end inside a string or a tag, so each place for the comment is tried on the text first."""
    policy, lines = document.session.workspace.config.settings.suppressions, document.lines
    if finding.rule in policy.forbid or finding.rule == "unused-suppression":
        return None
    for line, column, comment in _comments(document, finding):
        offset = lines.offset(line, column)
        if _is_heeded(document, finding, lines.text[:offset] + comment + lines.text[offset:], line, comment):
            at = lines.position(line, column)
            edit = lsp.TextEdit(lsp.Range(at, at), comment.replace("\n", lines.line_end))
            title = f"Ignore {finding.rule} here" + ", with a reason that you add" * policy.require_reason
            return _action(document, title, shown, edit)
    return None


def _comments(document: Document, finding: Finding) -> Iterator[tuple[int, int, str]]:
    """Text to insert, each with its line and column. Those that ignore the least come first."""
    lines, number = document.lines.lines, finding.location.line
    if listed := _RULE_LIST.search(lines[number - 1]):
        yield number, listed.end() + 1, f", {finding.rule}"
    comments = [f"{marker} sqlguard: ignore[{finding.rule}]" for marker in _MARKERS]
    yield from ((number, len(lines[number - 1].rstrip()) + 1, f" {comment}") for comment in comments)
    binder = document.session.project.binder(document.path)
    spans = (binder.locate(each.start, each.end) for each in binder.facts.statements)
    first = max((at.line for at in spans if at.line <= number <= at.end_line), default=number)
    for above in dict.fromkeys((number, first)):
        indent = lines[above - 1][: len(lines[above - 1]) - len(lines[above - 1].lstrip())]
        yield from ((above, 1, f"{indent}{comment}\n") for comment in comments)


def _is_heeded(document: Document, finding: Finding, text: str, line: int, comment: str) -> bool:
    """Whether the comment covers the finding, and leaves the SQL as it was."""
    now, then = document.session.project.binder(document.path), document.session.binder_if(document.path, text)
    added = comment.count("\n")
    covering = (each for each in then.facts.suppressions if finding.rule in each.rules)
    is_covered = any(then.file.line_of(each.target) == line + added for each in covering)
    return is_covered and all(
        len(getattr(now.facts, part)) == len(getattr(then.facts, part)) for part in ("statements", "queries", "gaps")
    )
