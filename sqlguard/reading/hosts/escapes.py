"""Undo the escapes of a string literal, as each language's specification has them."""

import re
import sys
import unicodedata
from contextlib import suppress

from sqlguard.reading.excerpt import Excerpt

_HEX = "[0-9a-fA-F]"
_SURROGATES = rf"u[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}}"
_UNICODE = rf"u{_HEX}{{4}}|U{_HEX}{{8}}"
_OCTAL = "[0-3][0-7]{2}|[0-7]{1,2}"
_SCRIPT = rf"{_SURROGATES}|u{_HEX}{{4}}|u\{{{_HEX}+\}}|x{_HEX}{{2}}|{_OCTAL}|(?s:.)"
# What may follow a backslash. Anything else keeps its backslash.
_AFTER_A_BACKSLASH = {
    "python": rf"""{_UNICODE}|N\{{[^}}\n]+\}}|x{_HEX}{{2}}|[0-7]{{1,3}}|[\\'"abfnrtv\n]""",
    "java": rf"""{_SURROGATES}|u+{_HEX}{{4}}|{_OCTAL}|[\\'"bfnrst\n]""",
    "csharp": rf"""{_SURROGATES}|{_UNICODE}|x{_HEX}{{1,4}}|[\\'"0abefnrtv]""",
    "go": rf"""{_UNICODE}|x{_HEX}{{2}}|[0-7]{{3}}|[\\'"abfnrtv]""",
    "javascript": _SCRIPT,
    "typescript": _SCRIPT,
    "r": rf"[uU]\{{{_HEX}+\}}|u{_HEX}{{1,4}}|U{_HEX}{{1,8}}|x{_HEX}{{1,2}}|[0-7]{{1,3}}|(?s:.)",
    "json": rf"""{_SURROGATES}|u{_HEX}{{4}}|[\\"/bfnrt]""",
}
_CONTROLS = {"a": "\a", "b": "\b", "e": "\x1b", "f": "\f", "n": "\n", "r": "\r", "s": " ", "t": "\t", "v": "\v"}
# Where any other character after a backslash stands for itself, these letters do too.
_PLAIN_LETTERS = {"javascript": "aes", "typescript": "aes", "r": "es\n"}


def unescaped(text: Excerpt, language: str = "", doubled: str = "", indent: int = 0) -> Excerpt:
    """With no `language`, a backslash is plain. Each character of `doubled` is written twice to stand for itself.

    A line that is joined to the one before loses `indent` characters.
    """
    forms = [re.escape(character * 2) for character in doubled]
    if language:
        forms.append(rf"\\(?P<escape>{_AFTER_A_BACKSLASH[language]})(?:(?<=\n)[ \t]{{0,{indent}}})?")
    found = re.finditer("|".join(forms), text.text) if forms else ()
    return text.edit(
        (*each.span(), _shown(_meaning(each["escape"], language)) if each.lastgroup else each[0][0]) for each in found
    )


def _meaning(escape: str, language: str) -> str:
    if escape[0] in "01234567":
        return chr(int(escape, 8))
    if len(escape) == 1:
        return escape if escape in _PLAIN_LETTERS.get(language, "") else _CONTROLS.get(escape, escape.strip("\n"))
    if escape[0] == "N":
        with suppress(KeyError):
            return unicodedata.lookup(escape[2:-1])
        return " "
    units = (chr(min(int(digits, 16), sys.maxunicode)) for digits in re.findall(f"{_HEX}+", escape))
    return "".join(units).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _shown(text: str) -> str:
    """The readers of SQL take any other control character for a space."""
    return text if text.isprintable() or text in "\n\t" else " "
