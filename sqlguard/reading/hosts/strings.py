"""Follow the strings of a program: work out what each may hold, and note where it goes."""

import re
from collections import ChainMap, Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Literal, NamedTuple

from sqlguard.model import limits
from sqlguard.model.facts import Miscounted
from sqlguard.model.secrets import Constant
from sqlguard.reading.excerpt import Excerpt
from sqlguard.reading.hosts import calls, values
from sqlguard.reading.hosts.code import Code, Kind, Node, walk
from sqlguard.reading.hosts.host import HostFile
from sqlguard.reading.hosts.parameters import miscounted
from sqlguard.reading.hosts.values import Part, Text, Value

Fate = calls.HandsOver | Literal["undo"]

_PRINTF = re.compile(r"(?P<escape>%%)|%(?:\((?P<name>\w+)\)|(?P<number>\d+)\$|\[(?P<index>\d+)\])?[-+#\d.]*[a-zA-Z]")
_BRACES = re.compile(r"(?P<escape>\{\{|\}\})|\{(?P<name>[\w.$]*)[^{}\n]*\}")
_SQL_SIGNS = re.compile(
    r"(?i)(?<![^\s(])(?:select|from|where|join|insert|update|delete|merge|values|set|by|as|table|view|truncate|exec|call)\s"
    r"|\A\s*(?:select\Z|(?:and|or|on)\s)|\s[=<>]\s|\A\s*\S*,\s"
)
_PLAIN_NAME = re.compile(r"[^\W\d]\w*(?:\.[^\W\d]\w*){0,2}")
_FEW_PARTS = 100
_OWN = re.compile(r"^(?:self|this|cls)\.")
_SCOPES: tuple[Kind, ...] = ("function", "class")
_LANGUAGES_WITH_BUILDERS = ("java", "csharp", "go")


class Noted(NamedTuple):
    text: Text
    fate: Fate


class Strings:
    """Each function is followed on its own, from top to bottom, with the constants around it."""

    def __init__(self, file: HostFile, code: Code, has_entities: bool) -> None:
        self._file, self._code, self._has_entities = file, code, has_entities
        self.noted: list[Noted] = []
        # DDL for the tables that the program makes with no SQL.
        self.tables: list[Excerpt] = []
        self.miscounted: list[Miscounted] = []
        self._fate: Fate = "unknown"
        self._variables: ChainMap[str, Value] = ChainMap()
        # Functions wait until the block around them is done, since they may use what it defines later.
        self._waiting: list[tuple[Node, Fate]] = []
        self._unsteady = _reassigned(code.nodes)
        self._scope(code.nodes, {})

    def _scope(self, nodes: Sequence[Node], outer: Mapping[str, Value]) -> dict[str, Value]:
        """Returns the constants that it defines."""
        saved = self._variables, self._waiting, self._fate
        self._variables, self._waiting = ChainMap({}, outer), []  # type: ignore[arg-type]
        self._run(nodes)
        counts = Counter(node.name for node in walk(nodes, _SCOPES) if node.kind in ("assign", "declare"))
        constants = {
            name: value if counts[name] == 1 and name not in self._unsteady and not values.is_list(value) else []
            for name, value in self._variables.maps[0].items()
        }
        inner = ChainMap(constants, outer)  # type: ignore[arg-type]
        for function, fate in self._waiting:
            self._fate = fate
            self._scope(function.children, inner)
        self._variables, self._waiting, self._fate = saved
        return constants

    def _run(self, nodes: Sequence[Node]) -> None:
        for node in nodes:
            self._value(node)

    def _value(self, node: Node) -> Value:
        value: Value | None = getattr(self, f"_{node.kind}")(node)
        if not value:
            return self._hole(node)
        if node.kind in ("literal", "concat", "template", "call"):
            self._note(value, self._fate)
        return self._bounded(value, node)

    def _bounded(self, value: Value, node: Node) -> Value:
        """Return the value or, if it has too many parts, a placeholder and its end, where a statement may go on."""
        if len(value[0]) <= limits.STRING_PARTS:
            return value
        return values.concatenated([self._hole(node), [text[-_FEW_PARTS:] for text in value]])

    def _note(self, value: Value, fate: Fate) -> None:
        if fate != "prose" and values.is_known(value) and not values.is_list(value):
            self.noted += [Noted(text, fate) for text in value]

    @contextmanager
    def _with_fate(self, fate: Fate | None) -> Iterator[None]:
        outer = self._fate
        self._fate = fate if fate and outer != "undo" else outer
        yield
        self._fate = outer

    def _hole(self, node: Node) -> Value:
        """Return a placeholder, labelled by a name alone since an expression may hold literals."""
        marker = self._file.unknown(_OWN.sub("", node.name) if node.kind == "name" else "...")
        return [(Part(self._code.source.stand_in(node.start, node.end, marker)),)]

    def _literal(self, node: Node) -> Value:
        assert node.text
        return [(Part(node.text, node.start),)]

    def _name(self, node: Node) -> Value | None:
        return self._pasted(self._look_up(node.name), _OWN.sub("", node.name))

    def _pasted(self, value: Value | None, name: str) -> Value | None:
        """Return the value, and note it if it is no SQL by itself, since it may be a key or a password."""
        for text in value or ():
            if len(text) < _FEW_PARTS and not any(_SQL_SIGNS.search(part.excerpt.text) for part in text):
                pieces = (each for part in text if part.literal != values.NO_LITERAL for each in part.excerpt.pieces())
                for piece, start in pieces:
                    self._file.constants.setdefault(start, Constant(start, start + len(piece), f"{{{name}}}"))
        return value

    def _look_up(self, name: str) -> Value | None:
        if name in self._variables or not _OWN.match(name):
            return self._variables.get(name)
        # A subclass may have its own value for a field, which is unlikely for a constant or a whole statement.
        value = self._variables.get(field := _OWN.sub("", name))
        return value if value and (field.isupper() or " " in (values.constant(value) or "").strip()) else None

    def _concat(self, node: Node) -> Value:
        return values.concatenated(map(self._value, node.children))

    _template = _concat

    def _choice(self, node: Node) -> Value:
        return values.either(list(map(self._value, node.children)), frozenset([node.start]))

    def _list(self, node: Node) -> Value:
        return values.with_items(values.EMPTY_LIST, map(self._value, node.children))

    def _keyword(self, node: Node) -> Value:
        with self._with_fate("prose" if calls.is_prose_keyword(node.name) else _undo_if(node.name)):
            return self._value(node.children[0])

    def _assign(self, node: Node) -> None:
        with self._with_fate(_undo_if(node.name.rpartition(".")[2])):
            value = self._value(node.children[0]) if node.children else []
        if node.name.endswith("CommandText"):
            self._note(value, "runs")
        # What is unknown goes by the variable's name.
        self._variables[node.name] = value if value and (values.is_known(value) or _is_empty(value)) else []

    _declare = _assign

    def _other(self, node: Node) -> None:
        self._run(node.children)

    _exit = _other

    def _function(self, node: Node) -> None:
        self._waiting.append((node, "undo" if self._fate == "undo" or calls.is_undo(node.name) else "unknown"))

    def _class(self, node: Node) -> None:
        for name, value in self._scope(node.children, self._variables).items():
            self._variables[f"{node.name}.{name}"] = value

    def _branch(self, node: Node) -> None:
        self._merge(node, node.children, frozenset([node.start]))

    def _loop(self, node: Node) -> None:
        """Run the body once, for any number of passes. That counts as two conditions."""
        self._merge(node, [node], frozenset([node.start, -node.end]))

    def _merge(self, node: Node, arms: Sequence[Node], conditions: frozenset[int]) -> None:
        before = self._variables
        changes = []
        for arm in arms:
            self._variables = before.new_child()
            self._run(arm.children if arm is node else [arm])
            if arm is node or not _leaves(arm):
                changes.append(self._variables.maps[0])
        self._variables = before
        for name in dict.fromkeys(name for change in changes for name in change):
            old = before.get(name) or []
            # The arms that change it come first, so that a text which they only add to is not shown again.
            options = sorted((change.get(name, old) for change in changes), key=lambda value: value is old)
            known = [value for value in options if value]
            before[name] = values.either(known, conditions, old) if known else []

    def _call(self, node: Node) -> Value | None:
        receiver, *arguments = node.children
        role = calls.role_of(receiver.name, node.name)
        own = self._value(receiver)
        if node.name in calls.TABLE_MAKERS and self._fate != "undo":
            role = "makes"
        has_own = values.is_known(own) or _is_empty(own)
        if self._has_entities and calls.takes_jpql(node.name, [each.name for each in arguments]):
            role = "not SQL"
        if role in ("runs", "may run", "unknown", "prose", "not SQL"):
            self._hand_over(node, role, own)
            return None
        if role == "appends":
            return self._append(node, own)
        name = node.name.lower()
        if name == "sql" and arguments and arguments[0].name == "`":
            return self._bound(arguments[0])
        given = [self._value(each) for each in arguments if each.kind != "keyword"]
        named = {each.name: self._value(each) for each in arguments if each.kind == "keyword"}
        if role == "makes":
            self._note_table(node, given, named)
            return None
        if role == "builds":
            return values.concatenated([[(values.BUILDER,)], *filter(values.is_known, given)])
        if role == "pastes":
            space: Value = [(Part(self._code.source.stand_in(node.start, node.end, " " * (name == "paste"))),)]
            listed = values.with_items(values.EMPTY_LIST, [own] * has_own + given)
            is_vector = "collapse" in named or any(map(values.is_list, given))
            return None if is_vector else values.separated(listed, named.get("sep", space))
        subject, *rest = [own, *given] if has_own or not given else given
        if role == "keeps":
            return [text[1:] for text in subject] if values.is_builder(subject) else subject
        if role == "formats":
            return self._formatted(name, subject, rest, named)
        if role == "joins" and rest:
            items, separator = (subject, rest[0]) if values.is_list(subject) else (rest[0], subject)
            return values.separated(items, separator) if values.is_list(items) else None
        if role == "replaces" and len(rest) > 1 and (old := values.constant(rest[0])):
            return values.substituted(subject, re.compile(re.escape(old)), lambda *_: rest[1])
        return None

    def _hand_over(self, call: Node, fate: Fate, receiver: Value) -> None:
        """Note a call's arguments. What the call adds to a list or a builder is unknown."""
        if values.is_known(receiver) and values.is_list(receiver):
            self._forget(call.children[0])
        for at, argument in enumerate(call.children[1:]):
            # Django's `RunSQL(forwards, backwards)`, and yoyo's `step`.
            is_undo = at == 1 and call.name in ("RunSQL", "step")
            is_prose = fate == "prose" or (argument.kind == "keyword" and calls.is_prose_keyword(argument.name))
            with self._with_fate("undo" if is_undo else "prose" if is_prose else "unknown"):
                is_bound = argument.kind == "template" and (argument.name == "`" or calls.binds_values(call.name))
                value = self._bound(argument) if is_bound else self._value(argument)
                self._note(value, fate if self._fate == "unknown" else self._fate)
                if fate == "runs" and self._fate == "unknown" and (sql := values.constant(value)):
                    self.miscounted += filter(None, [miscounted(self._code, call, at, sql)])
            if fate == "unknown" and (values.is_list(value) or values.is_builder(value)):
                self._forget(argument)

    def _note_table(self, call: Node, given: list[Value], named: dict[str, Value]) -> None:
        """Note the CREATE TABLE that a call amounts to, with a placeholder for its columns."""
        position = calls.TABLE_MAKERS[call.name]
        names = [*filter(None, map(named.get, calls.TABLE_KEYWORDS)), *given[position:]]
        appends = "append" in named or any(values.constant(each) == "append" for each in named.values())
        # Query builders have a `to_sql` too, which takes no name. Rows are appended to a table that other DDL defines.
        if appends or (position is not None and not names):
            return
        parts = [named.get("schema"), self._hole(call) if position is None else names[0]]
        dotted = ".".join(self._name_in(part) for part in parts if part)
        sql = f"CREATE TABLE IF NOT EXISTS {dotted} ({self._file.unknown()});"
        self.tables.append(self._code.source.stand_in(call.start, call.end, sql))

    def _name_in(self, value: Value) -> str:
        name = values.constant(value)
        return name if name and _PLAIN_NAME.fullmatch(name) else self._file.unknown()

    def _forget(self, node: Node) -> None:
        if node.kind == "name" and (value := self._variables.get(node.name)):
            rest = self._hole(node)
            added = values.with_items(value, [rest]) if values.is_list(value) else values.concatenated([value, rest])
            self._variables[node.name] = added

    def _bound(self, template: Node) -> Value:
        self._run([each for each in template.children if each.kind != "literal"])
        return values.concatenated(
            self._literal(each) if each.kind == "literal" else self._hole(each) for each in template.children
        )

    def _append(self, call: Node, own: Value) -> Value | None:
        target, *arguments = call.children
        name = call.name.lower()
        # Go's `append(list, item)` and `fmt.Fprintf(&builder, ...)`.
        if arguments and (name == "fprintf" or (target.kind == "other" and target.start == target.end)):
            target, *arguments = arguments
            own = self._value(target)
        given = list(map(self._value, arguments))
        if name in ("fprintf", "appendformat") and given:
            given = [self._formatted(name, given[0], given[1:], {})]
        if name == "appendline":
            given.append([(Part(self._code.source.stand_in(call.end - 1, call.end, "\n")),)])
        is_builder = self._code.language in _LANGUAGES_WITH_BUILDERS and name != "add" and not values.is_list(own)
        if name == "extend" and given and values.is_list(given[0]):
            result = values.concatenated([own, given[0]])
        else:
            result = values.concatenated([own, *given]) if is_builder else values.with_items(own, given)
        while target.kind == "call" and calls.role_of("", target.name) == "appends":
            target = target.children[0]
        if target.kind == "name":
            self._variables[target.name] = self._bounded(result, call)
        return result

    def _formatted(self, function: str, template: Value, given: list[Value], named: dict[str, Value]) -> Value:
        is_glue = "glue" in function
        if is_glue:
            template, given = values.concatenated([template, *given]), []
        has_numbers = any(re.search(r"\{\d", part.excerpt.text) for part in template[0])
        is_python = function == "format" and self._code.language == "python"

        def fill(position: int, field: re.Match[str]) -> Value | str:
            if field["escape"]:
                return field[0][0]
            name, number = field["name"] or "", field.groupdict().get("number") or field.groupdict().get("index")
            position = int(name[:6]) if name.isdecimal() else int(number[:6]) - 1 if number else position
            if name and not name.isdecimal():
                value = named.get(name) or (self._look_up(name) if is_glue else None)
            else:
                value = given[position] if position < len(given) else None
            # These quote what they are given.
            is_quoted = function == "glue_sql" or field[0][-1] in "qL" or field[0].endswith(("r", "!r}"))
            label = name if name.isidentifier() else "..."
            if value and values.is_known(value) and not values.is_list(value) and not is_quoted:
                self._pasted(value, label)
                return value
            return self._file.unknown(label)

        return values.substituted(template, _BRACES if is_glue or is_python or has_numbers else _PRINTF, fill)


def _undo_if(name: str) -> Fate | None:
    return "undo" if calls.is_undo(name) else None


def _is_empty(value: Value) -> bool:
    """Whether it is an empty list, or a builder with nothing in it yet."""
    return not any(part.excerpt.text for text in value for part in text)


def _leaves(arm: Node) -> bool:
    while arm.kind == "other" and arm.children:
        arm = arm.children[-1]
    return arm.kind == "exit"


def _reassigned(nodes: Sequence[Node]) -> set[str]:
    """Return the variables and fields that some function sets, though they are not its own."""
    names: set[str] = set()
    for function in (node for node in walk(nodes) if node.kind == "function"):
        own = walk(function.children, _SCOPES)
        declared = {node.name for node in own if node.kind == "declare" and "." not in node.name}
        names.update(_OWN.sub("", n.name) for n in own if n.kind in ("assign", "declare") and n.name not in declared)
    return names
