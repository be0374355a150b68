"""Read `sqlguard: ignore[...]` comments."""

import re
from collections.abc import Iterable

from sqlguard.model.facts import Suppression

_DIRECTIVE = re.compile(
    r"sqlguard\s*:\s*ignore(?P<file>-file)?\b[ \t]*(?:\[(?P<rules>[^\]\n]*)\])?(?P<reason>[^\n]*)", re.I
)
_CLOSER = re.compile(r"\s*(?:\*/|-?#\})\s*$")
_UP_TO_CODE = re.compile(r"(?>(?:[\s;]++|(?:--|//|#(?![\w#]))[^\n]*+|/\*(?s:.*?)\*/|\{#(?s:.*?)#\})*)")


def suppressions(text: str, comments: Iterable[tuple[int, int, str]]) -> tuple[Suppression, ...]:
    """A comment after code speaks of its own line. One before code speaks of that code."""
    found = []
    for start, end, comment in sorted(set(comments)):
        after_code = bool(text[text.rfind("\n", 0, start) + 1 : start].strip())
        skipped = _UP_TO_CODE.match(text, end)
        target = start if after_code or not skipped else skipped.end()
        for directive in _DIRECTIVE.finditer(comment):
            rules = tuple(re.findall(r"[^,\s]+", (directive["rules"] or "").lower()))
            reason = _CLOSER.sub("", directive["reason"]).strip(" \t:-")
            found.append(
                Suppression(
                    start,
                    end,
                    target,
                    rules,
                    reason,
                    "file" if directive["file"] else "line" if after_code else "statement",
                )
            )
    return tuple(found)
