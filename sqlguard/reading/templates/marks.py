"""Tell Jinja's tags from braces that only stand in a comment or a string. Imports no Jinja."""

import re

from sqlguard.reading.patterns import COMMENT

_OPENER = re.compile(
    r"""\{\{[-+]?\s*[A-Za-z_('"]|\{#[\s-]"""
    r"|\{%[-+]?\s*(?:if|for|set|macro|raw|do|call|include|import|from|snapshot|test|extends|block|with|filter)\b"
)
_ARGUMENTS = r"""(?:[^'"\n;{}%]|%(?!\})|(?<=[\s(\[,=~:])(?:'[^'\n]*'|"[^"\n]*"))*+"""
# Inside a comment or a string, only a tag that is whole on its line is one.
_WHOLE_TAG = rf"\{{\{{[-+]?\s*[A-Za-z_]{_ARGUMENTS}\}}\}}|\{{%{_ARGUMENTS}%\}}|\{{#[^'\n]*?#\}}"
_PARTS = re.compile(
    r"\{\{(?s:.*?)(?:\}\}|\Z)|\{%(?s:.*?)(?:%\}|\Z)|\{#(?s:.*?)(?:#\}|\Z)"
    rf"""|(?P<inert>(?:--|//|#(?=\s|\{{{{3}}))[^\n]*|/\*(?s:.*?)(?:\*/|\Z)|'(?>(?:{_WHOLE_TAG}|[^'])*)'"""
    rf"""|"(?>(?:{_WHOLE_TAG}|[^"\n])*)")"""
)
_BRACES = re.compile(rf"(?P<tag>{_WHOLE_TAG})|\{{(?=[{{%#])")
_SQLMESH_HEADER = re.compile(rf"(?>(?:\s++|{COMMENT})*)(?i:model|audit|metric)\s*\(")


def template_in(text: str) -> str | None:
    """The text as Jinja's lexer should see it, with the same offsets. None if it holds no tag."""
    if "{" not in text or not _OPENER.search(text):
        return None

    def without_stray_braces(part: re.Match[str]) -> str:
        return _BRACES.sub(lambda found: found["tag"] or " ", part[0]) if part["inert"] else part[0]

    template = _PARTS.sub(without_stray_braces, text)
    return template if _OPENER.search(template) else None


def is_sqlmesh(text: str) -> bool:
    return bool(_SQLMESH_HEADER.match(text))
