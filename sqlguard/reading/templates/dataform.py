"""Read Dataform's `.sqlx` by respelling it as Jinja. No JavaScript is run, so what that computes is unknown."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from sqlguard.model import limits
from sqlguard.model.dbt import EXACT
from sqlguard.model.gaps import Cause, GapKind
from sqlguard.model.names import TableName
from sqlguard.model.templates import Library
from sqlguard.reading.excerpt import Edit, Excerpt, Holes, concatenate
from sqlguard.reading.patterns import COMMENT
from sqlguard.reading.rendering import Model, Rendering, invalid
from sqlguard.reading.templates.dbt import THIS, Dbt
from sqlguard.reading.templates.renderer import Renderer
from sqlguard.reading.templates.syntax import NotJinja, expression, parse
from sqlguard.reading.templates.values import Function, Unknown

_QUOTED = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
_BLOCK = re.compile(
    r"--(?!-\s*$)[^\n]*|/\*(?s:.*?)(?:\*/|\Z)|(?P<value>\$\{)"
    r"""|(?<![\w.])(?P<block>config|js|pre_operations|post_operations|incremental_where|input\s+"[^"\n]*")\s*\{""",
    re.M,
)
_IN_CODE = re.compile(rf"{_QUOTED}|//[^\n]*|/\*(?s:.*?)\*/|[`(\[{{}}\]),]")
_IN_LITERAL = re.compile(r"\\.|\$\{|`", re.S)
_IN_SQL = re.compile(rf"{COMMENT}|\$?[{{]|[}}]")
_SQL_PART = re.compile(rf"(?P<end>^[ \t]*---[ \t]*$)|{COMMENT}|\\[`$]|\$[{{]|[{{](?=[{{%#])", re.M)
_JS_TOKEN = re.compile(rf"{_QUOTED}|[!=]==?|&&|\|\||!|\b\w+(?=\s*:)|\bnull\b|\bctx\.")
_AS_JINJA = {"===": "==", "!==": "!=", "&&": " and ", "||": " or ", "!": " not ", "null": "none", "ctx.": ""}
_CONSTANT = re.compile(rf"\b(?:const|let|var)\s+(\w+)\s*=\s*({_QUOTED}|\d+|`[^`$\\\"]*`)\s*(?:;|$)", re.M)
_VARIABLE = re.compile(r"\bdataform\.projectConfig\.vars\.(\w+)")
_TABLES = ("table", "view", "incremental")


class _Dataform(Dbt):
    def global_value(self, name: str) -> Any:
        own = self.this or THIS
        functions: dict[str, Callable[..., Any]] = {
            "ref": self._ref,
            "resolve": self._ref,
            "self": lambda: self.relations.named(own.database, own.schema, own.name),
            "name": lambda: own.name,
            "incremental": lambda: self.sandbox.unknown("is_incremental()"),
            "var": self.variable,
        }
        return Function(functions[name]) if name in functions else self.sandbox.unknown(name)

    def _ref(self, *parts: Any) -> Any:
        if isinstance(target := parts[0], dict):
            parts = tuple(target[key] for key in ("database", "schema", "name") if key in target)
        return self.relations.named(*(None, None, *parts)[-3:]) if parts[1:] else self.relations.ref(*parts)

    def unknown_call(self, callee: Any, args: tuple[Any, ...]) -> Any:
        if isinstance(callee, Unknown):
            callee = self.sandbox.unknown(callee.label)
            callee.fault = Cause(GapKind.UNRENDERED, f"the JavaScript function {callee.label} is not run")
        return super().unknown_call(callee, args)


def render(text: str, holes: Holes, library: Library) -> Rendering:
    try:
        return _render(text, holes, library)
    except NotJinja, RecursionError:
        return Rendering(gaps=[invalid(0, len(text), "a block or a `${` in this file is never closed")])


def _render(text: str, holes: Holes, library: Library) -> Rendering:
    blocks = list(_blocks(text))
    inside = {name: text[start:end] for name, _, start, end in blocks}
    config = _settings(inside.get("config", ""), library)
    given = (library.ask("node") or {}) | config
    own = TableName(given.get("name", "this"), given.get("schema", ""), config.get("database", ""))
    renderer = Renderer(text, holes, partial(_Dataform, dialect="bigquery", is_certain=True))
    renderer.this, settings = own, {"schema": own.schema, "database": own.database, EXACT: "yes"}
    renderer.result.config = {f"{own.name}/{key}": value for key, value in settings.items()}
    found = _CONSTANT.findall(inside.get("js", ""))
    constants = "".join(f"{{% set {name} = {value.replace('`', chr(34))} %}}" for name, value in found)
    whole = Excerpt(text)

    def respelt(*ranges: tuple[int, int], between: str = "") -> Excerpt:
        parts = [whole.stand_in(0, 1, constants)]
        for start, end in ranges:
            edits = ((first - start, last - start, new) for first, last, new in _sql(text, start, end))
            parts += [whole.slice(start, end).edit(edits), whole.stand_in(end - 1, end, between)]
        return concatenate(parts)

    edges = [0, *(edge for _, opener, _, end in blocks for edge in (opener, end + 1)), len(text)]
    main = respelt(*zip(edges[::2], edges[1::2], strict=True))
    # A variable that these declare is in scope in the query.
    before = respelt(*((start, end) for name, _, start, end in blocks if name == "pre_operations"), between="\n;")
    model = Model(own, unique_key=_unique_key(inside["config"])) if config.get("type") in _TABLES else None
    renderer.add(parse(concatenate([before, main])), model)
    for name, _, start, end in blocks:
        if name == "post_operations":
            renderer.add_fragment(parse(respelt((start, end))))
    return renderer.finish()


def _blocks(text: str) -> Iterator[tuple[str, int, int, int]]:
    """Each block's name, where that starts, and the range between its braces."""
    position = 0
    while found := _BLOCK.search(text, position):
        position = found.end()
        if found.lastgroup:
            is_code = found["block"] in (None, "config", "js")
            position = _arguments(text, found.end())[-1][1] if is_code else _end_of_sql(text, found.end())
        if found["block"]:
            yield found["block"], found.start(), found.end(), position


def _end_of_sql(text: str, position: int) -> int:
    depth = 0
    while mark := _IN_SQL.search(text, position):
        position = _arguments(text, mark.end())[-1][1] + 1 if mark[0] == "${" else mark.end()
        depth += {"{": 1, "}": -1}.get(mark[0], 0)
        if depth < 0:
            return mark.start()
    raise NotJinja


def _arguments(text: str, position: int, depth: int = 0) -> list[tuple[int, int]]:
    """The ranges between the commas of some JavaScript, up to the bracket that closes it."""
    ranges, start = [], position
    while depth < limits.NESTING and (mark := _IN_CODE.search(text, position)):
        position = mark.end()
        if mark[0] in ("(", "[", "{"):
            position = _arguments(text, position, depth + 1)[-1][1] + 1
        elif mark[0] == "`":
            while (inner := _IN_LITERAL.search(text, position)) and inner[0] != "`":
                position = _arguments(text, inner.end(), depth + 1)[-1][1] + 1 if inner[0] == "${" else inner.end()
            position = inner.end() if inner else len(text)
        elif mark[0] in (",", ")", "]", "}"):
            ranges.append((start, mark.start()))
            start = position
            if mark[0] != ",":
                return ranges
    raise NotJinja


def _sql(text: str, position: int, stop: int) -> Iterator[Edit]:
    """The edits that make Jinja of some SQL."""
    while mark := _SQL_PART.search(text, position, stop):
        start, position = mark.span()
        if mark[0] == "${":
            position = _arguments(text, position)[-1][1] + 1
            yield from _value(text, start, position)
        elif mark["end"] or mark[0][0] in "\\{":
            yield start, position, ";" if mark["end"] else "{{ '{' }}" if mark[0] == "{" else mark[0][1]
        elif "{" in mark[0]:
            yield start, position, mark[0].replace("{", "(")


def _value(text: str, start: int, end: int) -> Iterator[Edit]:
    """`${...}`. A `when` of literal SQL becomes an `if`."""
    call = re.compile(r"\$\{\s*(?:ctx\.)?when\s*\(").match(text, start)
    ranges = [each for each in _arguments(text, call.end()) if text[slice(*each)].strip()] if call else []
    arms = [re.compile(r"""\s*([`'"])(.*)\1\s*""", re.S).fullmatch(text, *each) for each in ranges[1:3]]
    if not arms or not all(arms):
        yield start, end, f"{{{{ {_jinja(text[start + 2 : end - 1])} }}}}"
        return
    tag = f"{{% if {_jinja(text[slice(*ranges[0])])} %}}"
    for arm in filter(None, arms):
        yield start, arm.start(2), tag
        yield from _sql(text, *arm.span(2))
        start, tag = arm.end(2), "{% else %}"
    yield start, end, "{% endif %}"


def _jinja(code: str) -> str:
    """What Jinja cannot read is a call of something unknown, which keeps the tables that it names."""

    def respelled(token: re.Match[str]) -> str:
        # A bare word here is the key of an object.
        return _AS_JINJA.get(token[0], repr(token[0]) if token[0].isidentifier() else token[0])

    respelt = _VARIABLE.sub(r"var('\1')", _JS_TOKEN.sub(respelled, code))
    if expression(respelt):
        return respelt
    named = re.match(r"\s*([A-Za-z_][\w.]*\w)\s*\(", code)
    tables = re.findall(rf"\bref\(\s*(?:(?:{_QUOTED})[\s,]*)+\)", code)
    return f"{named[1] if named else 'expression'}({', '.join(tables)})"


def _settings(config: str, library: Library) -> dict[str, str]:
    """The type and the parts of the name. One that is computed is empty."""
    settings = {}
    for start, end in _arguments(config + "}", 0):
        entry = re.sub(r"(?m)^\s*//.*", "", config[start:end])
        if found := re.fullmatch(r"""\s*['"]?(type|name|schema|database)['"]?\s*:\s*(.*?)\s*""", entry, re.S):
            variable = library.ask("var", named[1]) if (named := _VARIABLE.fullmatch(found[2])) else None
            literal = re.match(r"""(['"`])([\w-]+)\1\s*(?://.*)?$""", repr(variable[0]) if variable else found[2])
            settings[found[1]] = literal[2] if literal else ""
    return {key: value for key, value in settings.items() if value or key != "name"}


def _unique_key(config: str) -> tuple[str, ...]:
    found = re.search(r"\buniqueKey\s*:\s*\[([^\]]*)\]", config)
    return tuple(re.findall(r"\w+", found[1])) if found else ()
