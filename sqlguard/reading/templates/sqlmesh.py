"""Read a SQLMesh model or audit by respelling its macros as Jinja. No Python is run, so what that makes is unknown."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from sqlguard.model import limits
from sqlguard.model.ddl import ColumnDefinition
from sqlguard.model.dialects import word_set
from sqlguard.model.gaps import Cause, GapKind
from sqlguard.model.names import TableName, parse_name
from sqlguard.model.templates import Library
from sqlguard.reading.excerpt import Edit, Excerpt, Holes
from sqlguard.reading.patterns import COMMENT
from sqlguard.reading.rendering import Model, Rendering, invalid
from sqlguard.reading.templates.dbt import THIS, LooseDbt
from sqlguard.reading.templates.marks import template_in
from sqlguard.reading.templates.renderer import Renderer
from sqlguard.reading.templates.syntax import NotJinja, parse
from sqlguard.reading.templates.values import Function

_INERT = rf"""{COMMENT}|'(?:[^']|'')*+'"""
_BRACKET = re.compile(rf"""{_INERT}|"[^"]*+"|[(\[)\],]""")
_PART = re.compile(
    rf"{_INERT}|\{{[{{%](?s:.*?)[%}}]\}}"
    r"|(?P<header>(?:^|(?<=;))[ \t]*(?i:model|audit|metric)\s*\()"
    r"|(?P<edge>\b(?i:jinja_(?:query_begin|statement_begin|end)|on_virtual_update_(?:begin|end))\b)"
    r"|(?<![@\w])@(?P<macro>[^\W\d]\w*)(?P<call>\()?|@\{(?P<inside>\w+)\}|(?P<word>\b[^\W\d]\w*)",
    re.M,
)
_CLAUSES = word_set("with join where group_by having qualify order_by limit")
# These make one value of their arguments.
_FUNCTIONS = word_set("generate_surrogate_key safe_add safe_sub safe_div haversine_distance and or eval")


class _SqlMesh(LooseDbt):
    def global_value(self, name: str) -> Any:
        return Function(self._python_macro) if name == "python_macro" else super().global_value(name)

    def _python_macro(self, name: str) -> str:
        return self.sandbox.unknown(f"@{name}", fault=Cause(GapKind.UNRENDERED, f"the macro @{name} is not run"))


def render(text: str, holes: Holes, library: Library) -> Rendering:
    try:
        respeller = _Respeller(text)
        sql = Excerpt(text).edit(list(respeller.edits(0, len(text))))
        frame = parse(sql, template_in(sql.text) or sql.text.replace("{", " "))
    except NotJinja, RecursionError:
        return Rendering(gaps=[invalid(0, len(text), "a bracket or a tag in this file is never closed")])
    renderer = Renderer(text, holes, _SqlMesh)
    renderer.add(frame, respeller.model)
    renderer.add_idle_macros()
    renderer.result.dialect = respeller.dialect
    return renderer.finish()


class _Respeller:
    def __init__(self, text: str) -> None:
        self._text = text
        self.model: Model | None = None
        self.dialect = ""

    def edits(self, position: int, stop: int, item: str = "") -> Iterator[Edit]:
        """`item` is the parameter of the `@EACH` around the text, which needs no `@`."""
        while found := _PART.search(self._text, position, stop):
            start, position = found.span()
            name = found["macro"] or found["inside"] or (item if found["word"] == item else "")
            if found["header"] or found["call"]:
                arguments = self._arguments(position)
                position = arguments[-1][1] + 1
                if found["call"]:
                    yield from self._call(name.lower(), start, arguments, item)
                else:
                    self._read_header(found["header"].strip().lower().startswith("model"), start, arguments)
                    yield start, position, ";"
            elif found["edge"]:
                yield start, position, ";"
            elif self.model and name == "this_model":
                yield start, position, str(self.model.table)
            elif name:
                yield start, position, f"{{{{ {name} }}}}"

    def _call(self, name: str, start: int, arguments: list[tuple[int, int]], item: str) -> Iterator[Edit]:
        first, *rest = arguments
        given, end = self._text[slice(*first)].strip(), arguments[-1][1] + 1
        each = re.compile(r"\s*(\w+)\s*->").match(self._text, *rest[0]) if rest else None
        if name == "def" and rest and given.isidentifier() and "->" not in self._text[slice(*rest[0])]:
            yield start, rest[0][0], f"{{% set {given} | trim %}}"
            yield from self.edits(*rest[0], item)
            yield rest[0][1], end, "{% endset %}"
        elif name == "def":
            yield start, end, " "
        elif name == "if" and rest:
            tag = f"{{% if conditions[{' '.join(given.split())!r}] %}}"
            for arm in rest[:2]:
                yield start, arm[0], tag
                yield from self.edits(*arm, item)
                start, tag = arm[1], "{% else %}"
            yield start, end, "{% endif %}"
        elif name == "each" and each:
            listed = self._arguments(self._text.index("[", *first) + 1) if given.startswith("[") else None
            items = repr([self._text[slice(*one)].strip() for one in listed]) if listed else "items"
            yield start, each.end(), f"{{% for {each[1]} in {items} %}}"
            yield from self.edits(each.end(), rest[0][1], each[1])
            yield rest[0][1], end, "{{ ',' if not loop.last }}{% endfor %}"
        elif name == "var" and re.fullmatch(r"'\w+'", given):
            yield start, end, f"{{{{ var({given}) }}}}"
        elif name in _CLAUSES:
            yield start, end, f" {name.replace('_', ' ')} "
        elif name in _FUNCTIONS:
            yield start, first[0], f"sqlmesh_{name}("
            yield from self.edits(first[0], end, item)
        else:
            yield start, end, f"{{{{ python_macro({name!r}) }}}}"

    def _arguments(self, position: int) -> list[tuple[int, int]]:
        """The ranges between commas, up to the bracket that closes them."""
        ranges, depth = [], 0
        for mark in _BRACKET.finditer(self._text, position):
            if not depth and mark[0] in (",", ")", "]"):
                ranges.append((position, mark.start()))
                position = mark.end()
            depth += {"(": 1, "[": 1, ")": -1, "]": -1}.get(mark[0], 0)
            if depth < 0:
                return ranges
            if depth > limits.NESTING:
                break
        raise NotJinja

    def _code(self, start: int, end: int) -> str:
        return re.sub(_INERT, lambda found: found[0] if found[0][0] == "'" else " ", self._text[start:end]).strip()

    def _read_header(self, is_model: bool, start: int, arguments: list[tuple[int, int]]) -> None:
        entries = {words[0].lower(): (words[-1], each) for each in arguments if (words := _halves(self._code(*each)))}
        values = {key: value for key, (value, _) in entries.items()}
        self.dialect = values.get("dialect", "").strip("'\"").lower() or self.dialect
        if not is_model:
            return
        columns: list[ColumnDefinition] = []
        if "columns" in entries and (opener := self._text.find("(", *entries["columns"][1])) >= 0:
            listed = filter(None, (_halves(self._code(*each)) for each in self._arguments(opener + 1)))
            columns = [ColumnDefinition(name.strip('"`[]'), kind.lower()) for name, kind in listed]
        is_declared = bool(columns)
        if values.get("kind", "").lower().startswith("scd_type_2"):
            for name in ("valid_from", "valid_to"):
                renamed = re.search(rf"""{name}_name\s+['"]?(\w+)""", values["kind"], re.I)
                columns.append(ColumnDefinition(renamed[1] if renamed else name, "timestamp"))
        grain = values.get("grain", "")
        key = tuple(re.findall(r"\w+", grain)) if re.fullmatch(r"[\w\s,()\[\]]+", grain) else ()
        self.model = Model(_table(values.get("name", "")), range(0), start, tuple(columns), is_declared, key)


def _halves(entry: str) -> tuple[str, str] | None:
    found = re.match(r"""("[^"]*"|`[^`]*`|\w+)\s*(.*)""", entry, re.S)
    return (found[1], found[2]) if found else None


def _table(name: str) -> TableName:
    """A model with no name of its own is named after its file."""
    if not name:
        return THIS
    table = parse_name(name.strip("'"))
    return replace(table, **{f"unknown_{part}": "@" in getattr(table, part) for part in ("name", "schema", "database")})
