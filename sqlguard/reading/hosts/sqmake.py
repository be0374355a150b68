"""Read a `sqmake.yml`, and map its inline SQL back to the file's own characters."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import Any

import yaml

from sqlguard.errors import suggestion
from sqlguard.model import limits
from sqlguard.model.gaps import Gap, GapKind
from sqlguard.model.sqmake import Command, Include, Makefile, Output, Task, Text
from sqlguard.reading.excerpt import HOLE, Excerpt, concatenate
from sqlguard.reading.rendering import Rendering

_LOADER: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_Fields = dict[str, yaml.Node]
# One character of a scalar's value, as each style of quoting writes it. Escaped spaces match no group.
_CHARACTERS = {
    '"': re.compile(r"\\[ntrvfNLP_\s]|\\(?:x|u00)(?:20|0[9aAdD])|(\\x..|\\u....|\\U.{8}|\\.|\S)"),
    "'": re.compile(r"(''|\S)"),
}
_VISIBLE = re.compile(r"(\S)")
_DIRECTIVE = re.compile(r"(?<!\S)#[^\n]*sqlguard[^\n]*", re.I)


class _Malformed(ValueError):
    def __init__(self, node: Any, problem: str) -> None:
        self.fault = Text("", node.start_mark.index, node.start_mark.index + 1), problem


def read_makefile(text: str) -> Makefile:
    """A fault costs only the task or include that it is in. No message quotes the file, which may hold a password."""
    makefile = Makefile()
    try:
        top = _fields(root, "the file") if (root := composed(text)) else {}
        makefile.db, makefile.schema = ((_text(top, key) or Text()).value.strip() for key in ("db", "schema"))
        listed = [(node, key) for key in ("tasks", "includes") for node in _items(top, key)]
    except _Malformed as error:
        makefile.faults.append(error.fault)
        return makefile
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        at = min(mark.index if mark else getattr(error, "position", 0), max(len(text) - 1, 0))
        cause = getattr(error, "problem", None) or getattr(error, "reason", "")
        makefile.faults.append((Text("", at, at + 1), f"the file is not valid YAML: {cause}"))
        return makefile
    for node, key in listed:
        try:
            if key == "tasks":
                makefile.tasks.append(_task(node))
            else:
                makefile.includes.append(_include(node))
        except _Malformed as error:
            makefile.faults.append(error.fault)
    return makefile


def composed(text: str) -> yaml.Node | None:
    """The parser's depth is measured first, since the compiled composer overflows the C stack."""
    depth = 0
    for event in yaml.parse(text, Loader=_LOADER):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > limits.NESTING:
            raise _Malformed(event, f"the file is nested over {limits.NESTING} deep")
    root: yaml.Node | None = yaml.compose(text, Loader=_LOADER)
    return root


def _fields(node: yaml.Node, what: str) -> _Fields:
    """Keys with no value are left out, and `<<` merges are followed."""
    if not isinstance(node, yaml.MappingNode):
        raise _Malformed(node, f"{what} must be a mapping of keys to values")
    fields: _Fields = {}
    mappings = [node]
    for mapping in mappings:
        for key, value in reversed(mapping.value):
            if key.value == "<<":
                merged = value.value if isinstance(value, yaml.SequenceNode) else [value]
                mappings += [each for each in merged if isinstance(each, yaml.MappingNode) and each not in mappings]
            elif isinstance(key.value, str):
                fields.setdefault(key.value, value)
    return {key: value for key, value in fields.items() if not value.tag.endswith(":null")}


def _items(fields: _Fields, key: str) -> list[yaml.Node]:
    """One item may stand alone."""
    node = fields.get(key)
    return [] if node is None else node.value if isinstance(node, yaml.SequenceNode) else [node]


def _scalar(node: yaml.Node, key: str) -> Text:
    if not isinstance(node, yaml.ScalarNode):
        raise _Malformed(node, f"`{key}` must be text")
    return Text(node.value, node.start_mark.index, node.end_mark.index)


def _text(fields: _Fields, key: str) -> Text | None:
    return _scalar(fields[key], key) if key in fields else None


def _required(node: yaml.Node, fields: _Fields, key: str, what: str) -> Text:
    if (text := _text(fields, key)) and text.value.strip():
        return text
    raise _Malformed(node, f"{what} needs a `{key}`")


def _task(node: yaml.Node) -> Task:
    fields = _fields(node, "a task")
    return Task(
        _required(node, fields, "name", "a task"),
        tuple(map(_command, _items(fields, "commands"))),
        tuple(map(_output, _items(fields, "outputs"))),
        tuple(_scalar(each, "depends_on") for each in _items(fields, "depends_on")),
    )


def _include(node: yaml.Node) -> Include:
    fields = _fields(node, "an include")
    return Include(*(_required(node, fields, key, "an include") for key in ("name", "file")))


def _command(node: yaml.Node) -> Command:
    fields, start = _fields(node, "a command"), node.start_mark.index
    kind = _required(node, fields, "type", "a command").value.lower()
    if kind == "data":
        file, table = (_required(node, fields, key, "a data command") for key in ("file", "table"))
        return Command("data", start, _text(fields, "init_code"), file, table, _text(fields, "cleanup_code"))
    if kind not in ("sql", "sh"):
        raise _Malformed(fields["type"], f"unknown command type{suggestion(kind, ('sql', 'sh', 'data'))}")
    code = _text(fields, "code")
    if not code and "file" not in fields:
        raise _Malformed(node, "a command needs `code` or a `file`")
    is_system = (_text(fields, "system_shell") or Text()).value.lower() in ("true", "yes", "on")
    source = None if code else _text(fields, "file")
    return Command("sql" if kind == "sql" else "sh", start, code, source, system_shell=is_system)


def _output(node: yaml.Node) -> Output:
    fields = _fields(node, "an output")
    if ("file" in fields) == ("table" in fields) or ("file" in fields and "column" in fields):
        raise _Malformed(node, "an output is a `file`, a `table`, or a `table` with a `column`")
    name = _required(node, fields, "file" if "file" in fields else "table", "an output")
    return Output(name, "file" in fields, _text(fields, "column"))


def excerpt_of(scalar: Text, text: str) -> Excerpt:
    """Folding and indentation change only spaces, so the other characters pair off with the file's.

    They are paired from the end, since an anchor, a tag or a block's header may come first.
    """
    opener = re.compile(r"""(?:[&!]\S*\s+)*(['"]?)""").match(text, scalar.start)
    quote = opener[1] if opener else ""
    start = opener.end() if opener else scalar.start
    found = _CHARACTERS.get(quote, _VISIBLE).finditer(text, start, scalar.end - len(quote))
    written = [each.start() for each in found if each.lastindex]
    visible = [each.start() for each in _VISIBLE.finditer(scalar.value)]
    starts, origins = [0], [start]
    for at, origin in zip(visible, written[max(len(written) - len(visible), 0) :], strict=False):
        if origin - at != origins[-1] - starts[-1]:
            starts.append(at)
            origins.append(origin)
    return Excerpt(scalar.value, starts, origins)


def inline_sql(text: str) -> Rendering:
    """Each task's SQL, as one script. A `data` command is given the statement that would load its table."""
    makefile, whole = read_makefile(text), Excerpt(text)
    scripts: list[Excerpt] = []
    seen: set[Text] = set()
    for task in makefile.tasks:
        pieces = []
        for command in task.commands:
            for scalar in (each for each in command.sql_parts if each not in seen):
                seen.add(scalar)
                load = f"COPY {scalar.value} FROM {HOLE}" if scalar is command.table else ""
                pieces.append(whole.stand_in(scalar.start, scalar.end, load) if load else excerpt_of(scalar, text))
                pieces.append(whole.stand_in(scalar.end - 1, scalar.end, "\n;\n"))
        scripts.append(concatenate(pieces))
    return Rendering(
        scripts,
        directives=list(_comments(text, sorted(seen, key=lambda each: each.start))),
        gaps=[Gap(at.start, at.end, problem, True, GapKind.INVALID_FILE) for at, problem in makefile.faults],
    )


def _comments(text: str, scalars: list[Text]) -> Iterator[tuple[int, int, str]]:
    for comment in _DIRECTIVE.finditer(text):
        before = bisect_right(scalars, comment.start(), key=lambda each: each.start)
        if not before or scalars[before - 1].end <= comment.start():
            yield *comment.span(), comment[0]
