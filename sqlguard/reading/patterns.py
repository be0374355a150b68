"""The regular expressions that find comments, strings and client syntax in one dialect."""

import re
from functools import cache

from sqlguard.model.dialects import Dialect, Family

# For a look at text whose dialect is not known yet. One that is never closed runs to the end.
COMMENT = r"--[^\n]*+|/\*(?s:.*?)(?:\*/|\Z)"
_QUOTED_NAMES = {'"': r'"[^"]*+"', "`": r"`[^`]*+`", "[": r"\[(?:[^\]\n]++|\]\])*+\]"}
_IN_SQLCMD = r'\[\w*+\$\(\w+\)[\w$()]*+\]|"\w*+\$\(\w+\)[\w$()]*+"'
_QUOTED_PLACEHOLDERS = {"tsql": _IN_SQLCMD, "fabric": _IN_SQLCMD, "oracle": r'"\w*+&[\w&.]++"'}

_PLACEHOLDER = r"""
      \$\{[^{}\n]*+\} | \$\(\w+\) | \{\{[^{}\n]*+\}\} | \#\{[\w.]+\}
    | (?<![\w\#])\#(?:prompt|promptmany|sq|dq|csv)\([^\#\n]*\)[^\#\n]{0,40}\#
    | \{(?:[\w.]*+|(?!(?i:call|fn|oj)\b)\w+(?:[ ]\w+){1,4}|\w+:[\w.=<>-]+)\}
    | \?\d++ | \?(?=\.\w) | (?i:(?<=from[ ])|(?<=join[ ])|(?<=into[ ])|(?<=table[ ])|(?<=update[ ]))\?
    | %\(\w+\)s | (?<![\w)%])%s\b
    | (?<![)\]&])&&\w++(?:\.(?=[._]))?
    | (?<![\w)\]:"'`]):(?:[^\W\d]\w*+|\d++(?![\]\d])|'\w+'|"\w+")
"""


def string_pattern(quote: str, backslash_escapes: bool) -> str:
    if backslash_escapes:
        return rf"{quote}(?:[^{quote}\\]++|\\(?s:.)|{quote}{quote})*+(?:{quote})"
    return rf"{quote}[^{quote}]*+(?:{quote}{quote}[^{quote}]*+)*+{quote}"


def any_string(dialect: Dialect) -> str:
    return "|".join(string_pattern(quote, dialect.backslash_escapes) for quote in dialect.string_quotes)


@cache
def scanner(dialect: Dialect, delimiter: str = "", has_stdin: bool = False, has_sqlc: bool = False) -> re.Pattern[str]:
    """Matches up to the end of the next thing that needs masking, which the last group names."""
    placeholders = [f"(?x:{_PLACEHOLDER})"]
    if dialect.family is Family.ORACLE:
        placeholders.append(r"&\w++(?:\.(?=[._]))?")
    if "@" not in dialect.name_characters:
        # PostgreSQL's @extschema@, a Snowflake stage with its path, or a parameter.
        placeholders += [r"@\w++(?::\w++)?@", r"(?<![\w@<])@(?:[~%]\w*+|\w++)(?:[\w.]*+/[\w./=*-]*+)?"]
    line_starts = {
        "separator": dialect.batch_separator,
        "client": dialect.client_line and rf"(?:{dialect.client_line})[^\n]*",
        "delimiter": r"delimiter[ \t]+\S+" if dialect.client == "mysql" else "",
        "magic": r"(?:--[ \t]*magic[ \t]+)?%[a-z]{2,}\b" if dialect.client == "notebook" else "",
        "cell": r"--[ \t]*command[ \t]+-{5,}" if dialect.client == "notebook" else "",
    }
    plain = [_QUOTED_NAMES[quote] for quote in dialect.name_quotes]
    # The tokenizer reads '...' itself, unless a backslash may change where it ends.
    string = string_pattern("'", dialect.backslash_escapes)
    simple = r"'[^'\\]*+'(?!')" if dialect.backslash_escapes else string
    stops = {
        "end": re.escape(delimiter) if delimiter else "",
        "other_string": "|".join(dialect.other_strings),
        "placeholder": "|".join(placeholders),
        "quoted_placeholder": _QUOTED_PLACEHOLDERS.get(dialect.name, ""),
        "line_comment": "|".join(rf"{start}[^\n]*+" for start in dialect.line_comments),
        "block_comment": r"/\*",
        "backslash": r"\\[a-zA-Z!?;.]" if dialect.client in ("psql", "mysql") else "",
        "values": r"(?<![\w.$@#])[vV](?i:alues?)\s*+(?=\()",
        "stdin": r"(?<=\s)[sS](?i:tdin)\b(?:[^;']|'[^']*+')*+;" if has_stdin else "",
        "sqlc": r"(?<![\w.])sqlc\.(?:n?arg|slice|embed)\s*\([\s'\"\w.]+\)" if has_sqlc else "",
        "glued": rf"(?>{string})(?=[^\W\d_])",
        "string": f"(?!{simple})(?:{any_string(dialect)})",
        "open": f"(?!{'|'.join([simple, *plain])})[{re.escape(dialect.name_quotes + dialect.string_quotes)}]",
    }
    alternatives = [f"(?P<{name}>{pattern})" for name, pattern in stops.items() if pattern]
    if anchored := [f"(?P<{name}>{pattern})" for name, pattern in line_starts.items() if pattern]:
        alternatives.insert(0, rf"\n[^\S\n]*+(?im:{'|'.join(anchored)})")
    first = re.escape("-/#'\"`[$\\:&%{?vV" + delimiter[:1])
    first += "\\n" * bool(anchored) + "@" * ("@" not in dialect.name_characters) + "sS" * (has_stdin or has_sqlc)
    skip = f"[^{first}]*+"
    return re.compile(rf"{skip}(?:(?>{'|'.join([simple, *plain])}|(?s:.)){skip})*?(?:{'|'.join(alternatives)}|\Z)")
