"""Hide what is not SQL (comments, client commands, placeholders, data rows) and split into batches."""

import json
import re
import sys
from itertools import chain, pairwise

from msgspec import Struct

from sqlguard.model.dialects import Dialect
from sqlguard.model.gaps import Cause, Gap, GapKind
from sqlguard.reading.excerpt import HOLE, Edit, Excerpt, Holes
from sqlguard.reading.hosts import notebooks
from sqlguard.reading.misquotes import INNER_QUOTE, end_around, true_end
from sqlguard.reading.patterns import COMMENT, scanner
from sqlguard.reading.rows import rows_at, thinned

UNKNOWN_TEXT = "dynamic SQL whose text is unknown"
_OPEN_QUOTE = Cause(GapKind.OPEN_QUOTE, "a quote is opened here and never closed")
_OPEN_COMMENT = Cause(GapKind.SYNTAX, "a comment is opened here and never closed")
_CONFLICT = Cause(GapKind.MERGE_CONFLICT, "git left a merge conflict here")

_COMMENT_EDGE = re.compile(r"/\*|\*/")
# MariaDB's dumps start with one for a version that no server has.
_VERSIONED_COMMENT = re.compile(r"/\*M?!(?!999999)\d*")
_COPY_END = re.compile(r"\n\\\.[ \t]*(?=\n|\Z)|\Z")
_COPY_FROM_STDIN = re.compile(r"(?:stdin|STDIN|Stdin)\b(?<!\w.....)")
_IMPORT = re.compile(r"\.import\s.*?\s([\w.]+)\s*$")
_INCLUDE = re.compile(r"(?i)(:r|\\(?:ir?|include(?:_relative)?))\s+('[^']+'|\"[^\"]+\"|[^\s;]+)\s*(?:;\s*)?(?:--.*)?")
_IN_A_PATH = re.compile(r"\$\(\w+\)|(?<!\w):\w+")
_PLACING = re.compile(r"(?im)^(use[ \t]+[^\s;]+|set[ \t]+search_path\b[^;\n]*(?=;))")
_STRING_PREFIX = re.compile(r"(?<!\w)(?i:n?q|[ber]|rb|br|n|u&|_[a-z0-9]+)\Z")
_CONTINUED = re.compile(r"(?i:exec|col|def|acc|set|bre|comp|[tb]title)(?s:.*)(?<!-)-[ \t]*")
_INSIDE_A_NAME = re.compile(r"\$\(\w+\)|&&?\w+\.?")
_CONFLICT_MARK = re.compile(r"(?m)'[^']*'|^(?:(?:<{7}|>{7}) [^\s<>][^\n']*|={7})$")
_CODE_INSIDE_QUOTES = re.compile(rf"'[^']*+(?>(?:''[^']*+)*)'|{COMMENT}")


class Batch(Struct):
    """A stretch that a client sends as one. `code` and `source` have the same offsets."""

    code: str
    source: Excerpt


class Masked(Struct):
    batches: list[Batch] = []
    # Comments that speak to sqlguard: start, end and text.
    directives: list[tuple[int, int, str]] = []
    gaps: list[Gap] = []
    # SQL inside notebook cells of another language.
    embedded: list[Excerpt] = []
    # For an INSERT of literal rows, where its skipped copies start.
    repeats: dict[int, list[int]] = {}
    # The ranges that a semicolon now stands for.
    separators: list[tuple[int, int]] = []
    client_commands: list[tuple[int, int]] = []


def mask(source: Excerpt, dialect: Dialect, holes: Holes, hides_rows: bool = False) -> Masked:
    """`hides_rows` is for cutting a script: it keeps every statement, and puts `(0)` for each list of plain rows."""
    masker = _Masker(source, dialect, holes, hides_rows)
    masker.scan()
    if masker.open_quote is not None and (culprit := _stray_quote(masker.text, masker.open_quote)):
        masker = _Masker(source, dialect, holes, hides_rows)
        masker.skip_open_quote(culprit)
        masker.scan()
    return masker.finish()


def _stray_quote(text: str, unclosed: int) -> int | None:
    """One stray quote turns all later strings inside out, and the last takes the blame. Find the first."""
    for match in _CODE_INSIDE_QUOTES.finditer(text, 0, unclosed + 1):
        if match[0][0] == "'" and "\n" in match[0] and text[match.end() : match.end() + 1].isalnum():
            return match.start()
    return None


class _Masker:
    """Offsets here count a newline put before the text, so that the first line starts like any other."""

    def __init__(self, source: Excerpt, dialect: Dialect, holes: Holes, hides_rows: bool = False) -> None:
        self.source, self.dialect, self.holes, self._hides_rows = source, dialect, holes, hides_rows
        self.text = "\n" + source.text
        self.result = Masked()
        self.open_quote: int | None = None
        has_stdin = dialect.client == "psql" and bool(_COPY_FROM_STDIN.search(self.text))
        self._pattern = scanner(dialect, "", has_stdin, has_sqlc="sqlc." in self.text)
        self._pieces: list[str] = []
        self._done = 1
        self._has_stray = False
        self._resized: list[Edit] = []
        self._growth = 0
        self._cuts = [0]
        self._variables = dict(holes.values)
        self._included: set[str] = set()
        self._thinned_until = 0

    def scan(self, position: int = 0, stop: int = sys.maxsize) -> None:
        while (match := self._pattern.match(self.text, position, stop)) and (kind := match.lastgroup):
            position = getattr(self, f"_{kind}")(*match.span(kind))

    def finish(self) -> Masked:
        code = "".join([*self._pieces, self.text[self._done :]])
        source = self.source.edit(self._resized)
        if "<" * 7 in code or ">" * 7 in code:
            code = self._without_conflict_marks(code, source)
        for start, end in pairwise([*self._cuts, len(code)]):
            if (batch := code[start:end]) and batch.strip(" \n;"):
                self.result.batches.append(Batch(batch, source.slice(start, end)))
        return self.result

    def _without_conflict_marks(self, code: str, source: Excerpt) -> str:
        def blanked(found: re.Match[str]) -> str:
            if found[0][0] == "'":
                return found[0]
            if found[0][0] != "=":
                self.result.gaps.append(Gap(*source.span(*found.span()), _CONFLICT.reason, True, _CONFLICT.kind))
            return " " * len(found[0])

        return _CONFLICT_MARK.sub(blanked, code)

    def skip_open_quote(self, start: int) -> None:
        end = self._line_end(start)
        self._gap(start, _OPEN_QUOTE)
        self.text = self.text[:start] + "?;".ljust(end - start)[: end - start] + self.text[end:]

    def _put(self, start: int, end: int, text: str = "") -> int:
        """Overwrite a stretch, padding with spaces to keep its length."""
        self._pieces += [self.text[self._done : start], text.ljust(end - start)]
        self._done = end
        return end

    def _resize(self, start: int, end: int, text: str) -> int:
        self._pieces += [self.text[self._done : start], text]
        self._resized.append((start - 1, end - 1, text))
        self._growth += len(text) - (end - start)
        self._done = end
        return end

    def _cut(self, start: int, end: int) -> int:
        self._put(start, end, ";")
        self.result.separators.append((start - 1, end - 1))
        self._cuts.append(end - 1 + self._growth)
        return end

    def _line_end(self, start: int) -> int:
        end = self.text.find("\n", start)
        return len(self.text) if end < 0 else end

    def _gap(self, start: int, cause: Cause, end: int = 0, serious: bool = True, fault: int = -1) -> None:
        """With no `end`, it runs to the end of the text."""
        span = self.source.span(start - 1, (end or len(self.text)) - 1)
        if cause is _OPEN_QUOTE and self.text[start - 1] == "\\":
            cause = Cause(GapKind.PARTIAL_STRING, "its quotes are escaped, as in text that is pasted into a string")
        self.result.gaps.append(Gap(*span, cause.reason, serious, cause.kind, fault=fault))

    _separator = _end = _cell = _cut

    def _line_comment(self, start: int, end: int) -> int:
        if "sqlguard" in (comment := self.text[start:end]).lower():
            self.result.directives.append((*self.source.span(start - 1, end - 1), comment))
        return self._put(start, end)

    def _block_comment(self, start: int, end: int) -> int:
        if self.dialect.client == "mysql" and (opener := _VERSIONED_COMMENT.match(self.text, start)):
            return self._versioned_comment(start, opener.end())
        depth = 1
        while depth and (edge := _COMMENT_EDGE.search(self.text, end)):
            closes = edge[0] == "*/"
            depth += -1 if closes else self.dialect.nested_comments
            end = edge.end() if closes or self.dialect.nested_comments else edge.start() + 1
        if depth:
            self._gap(start, _OPEN_COMMENT)
            first_close = self.text.find("*/", start + 2)
            end = first_close + 2 if first_close > 0 else len(self.text)
        return self._line_comment(start, end)

    def _versioned_comment(self, start: int, inside: int) -> int:
        """MySQL runs what is in `/*!50003 ... */`."""
        self._put(start, inside)
        while (match := self._pattern.match(self.text, inside)) and (kind := match.lastgroup):
            if self.text.find("*/", inside, match.start(kind) + 1) >= 0:
                break
            inside = getattr(self, f"_{kind}")(*match.span(kind))
        close = self.text.find("*/", inside)
        return inside if close < 0 else self._put(close, close + 2)

    def _string(self, start: int, end: int) -> int:
        """Respell any string as a plain one, so that the tokenizer agrees on where it ends."""
        if prefix := _STRING_PREFIX.search(self.text, max(self._done, start - 12), start):
            start = prefix.start()
        inside = self.text[start + 1 : end - 1].replace("'", " ")
        return self._put(start, end, f"'{inside}'")

    _other_string = _string

    def _glued(self, start: int, end: int) -> int:
        """A misquoted string would turn all later ones inside out, so that their words are read as SQL."""
        close = true_end(self.text, end)
        if close is None:
            return self._string(start, end) if self.dialect.backslash_escapes else end
        if not self.text[end - 2].isalnum() and (close := end_around(self.text, start, close)) is None:
            # That gap runs to the end of the text, so one is enough.
            if not self._has_stray:
                self._gap(start, _OPEN_QUOTE)
            self._has_stray = True
            return self._put(start, line_end := self._line_end(start), "?;"[start - line_end :])
        self._gap(start, Cause(GapKind.SYNTAX, INNER_QUOTE), close, fault=self.source.origin(end - 2))
        return self._string(start, close)

    def _open(self, start: int, end: int) -> int:
        if self.text[start] == "'" and self.open_quote is None:
            self.open_quote = start
        self._gap(start, _OPEN_QUOTE)
        end = self._line_end(end)
        return self._put(start, end, "?;"[start - end :])

    def _placeholder(self, start: int, end: int) -> int:
        label = self.text[start:end]
        return self._resize(start, end, self._value(label) or self.holes.marker(label))

    def _sqlc(self, start: int, end: int) -> int:
        """sqlc replaces `sqlc.embed(t)` with the columns of `t`, and its other macros with a parameter."""
        macro, _, argument = self.text[start : end - 1].partition("(")
        if "embed" in macro:
            self._put(start, start + len(macro) + 1)
            return self._resize(end - 1, end, ".*")
        return self._resize(start, end, self.holes.marker(":" + argument.strip().strip("'\"")))

    def _value(self, placeholder: str) -> str | None:
        """`:'name'` is a string, whatever it holds."""
        name = placeholder.removesuffix(")s").strip('$():&."{}%#@ ').lower()
        if name in self._variables or not self.dialect.client_variable or not placeholder.startswith(("$(", ":")):
            return self._variables.get(name)
        inherited: dict[str, str] = self.holes.library.ask("inherited") or {}
        return inherited.get(name)

    def _quoted_placeholder(self, start: int, end: int) -> int:
        """sqlcmd and SQL*Plus fill in a quoted name too."""
        name = self.text[start:end]
        filled = _INSIDE_A_NAME.sub(lambda found: self._value(found[0]) or found[0], name)
        return end if filled == name else self._resize(start, end, filled)

    def _client(self, start: int, end: int) -> int:
        """`host` and `show` may be columns, so a client's word counts only where a statement is due."""
        pieces = chain([self.text[self._done : start]], reversed(self._pieces))
        last = next((code[-1] for piece in pieces if (code := piece[-2000:].rstrip())), ";")
        if last != ";" and self.text[start] not in ":!\\@":
            return start
        # In SQL*Plus, a dash carries a command on to the next line.
        while self.dialect.has_packages and _CONTINUED.fullmatch(self.text, start, end) and end < len(self.text):
            end = self._line_end(end + 1)
        if self.dialect.has_packages and self.text[start : start + 4].lower() == "exec":
            self.result.client_commands.append((start - 1, end - 1))
            if "\n" in (line := self.text[start:end]):
                self.text = self.text[:start] + re.sub(r"-(?=[ \t]*\n)", " ", line) + self.text[end:]
            return self._line_statement(start, end)
        return self._command(start, end)

    def _line_statement(self, inside: int, line_end: int) -> int:
        """A client's command that is a statement too, which the line's end closes."""
        while (match := self._pattern.match(self.text, inside, line_end)) and (kind := match.lastgroup):
            inside = match.end() if kind in ("stdin", "client") else getattr(self, f"_{kind}")(*match.span(kind))
        return self._resize(max(inside, line_end), max(inside, line_end), ";")

    def _command(self, start: int, end: int) -> int:
        line = self.text[start:end]
        self.result.client_commands.append((start - 1, end - 1))
        if self.dialect.client_variable and (found := re.match(self.dialect.client_variable, line, re.I)):
            self._variables[found[1].lower()] = found[2]
        if found := _INCLUDE.fullmatch(line):
            return self._include(start, end, found[2].strip("'\""))
        if found := _IMPORT.match(line):
            return self._resize(start, end, f"COPY {found[1]} FROM {HOLE};")
        return self._put(start, end, ";")

    def _include(self, start: int, end: int, name: str) -> int:
        """The other file is checked on its own. Here it leaves its variables, and its choice of database or schema."""
        name = _IN_A_PATH.sub(lambda found: self._value(found[0]) or found[0], name)
        library = self.holes.library
        library.ask("passes", json.dumps([name, (library.ask("inherited") or {}) | self._variables]))
        script = library.ask("script", name)
        if script is False:
            self._gap(start, Cause(GapKind.MISSING_FILE, f"the included file {name} is not found"), end, serious=False)
        if not script or script.path in self._included:
            return self._put(start, end, ";")
        self._included.add(script.path)
        inner = _Masker(Excerpt(script.text), self.dialect, self.holes)
        inner._variables, inner._included = self._variables, self._included
        inner.scan()
        placing = [each for batch in inner.finish().batches for each in _PLACING.findall(batch.code)]
        return self._resize(start, end, f";{placing[-1]};") if placing else self._put(start, end, ";")

    def _delimiter(self, start: int, end: int) -> int:
        delimiter = self.text[start:end].split()[1]
        self._pattern = scanner(self.dialect, "" if delimiter == ";" else delimiter)
        return self._cut(start, end)

    def _backslash(self, start: int, end: int) -> int:
        line_end = self._line_end(start)
        if self.dialect.client == "mysql" or self.text[start + 1] == ";":
            return self._command(start, end)
        if self.text.startswith("gexec", start + 1):
            self._gap(start, Cause(GapKind.DYNAMIC, UNKNOWN_TEXT), line_end, serious=False)
        if self.text[start + 1 : start + 6].lower() != "copy ":
            return self._command(start, line_end)
        # The rest of the line is a COPY statement, which the line's end closes.
        self._put(start, start + 1, ";")
        self.result.client_commands.append((start - 1, line_end - 1))
        end = self._line_statement(start + 1, line_end)
        return self._stdin(end, end) if _COPY_FROM_STDIN.search(self.text, start, line_end) else end

    def _stdin(self, start: int, end: int) -> int:
        """The rows of a COPY follow it, up to a line that holds only `\\.`."""
        if start < end and not self.text[max(start - 40, 0) : start].rstrip().lower().endswith("from"):
            return start + 1
        closer = _COPY_END.search(self.text, end)
        return self._resize(end, closer.end(), ";") if closer else end

    def _magic(self, start: int, end: int) -> int:
        if self.text[start:end].lower() == "%sql":
            return self._put(start, end)
        cell_end, embedded = notebooks.sql_in_cell(self.text, start, end)
        self.result.embedded += [self.source.slice(a - 1, b - 1) for a, b in embedded]
        return self._put(start, cell_end)

    def _values(self, start: int, end: int) -> int:
        if self._hides_rows:
            last = max(rows_at(self.text, end, self.dialect), default=None)
            return self._resize(end, last[1], "(0)") if last else end
        if start < self._thinned_until:
            return end
        dropped, repeats, self._thinned_until = thinned(self.text, self._done, end, self.dialect)
        origin = self.source.origin
        self.result.repeats |= {origin(at - 1): [origin(copy - 1) for copy in each] for at, each in repeats.items()}
        for first, stop in dropped:
            self.scan(end, first)
            end = self._resize(first, stop, "")
        return end
