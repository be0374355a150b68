"""Run a template's tree. Jinja's own compiler cannot do it: values may be unknown, and output must keep its origin."""

from collections.abc import Callable
from typing import Any

from jinja2 import nodes

from sqlguard.model import limits
from sqlguard.model.expansions import COPIED
from sqlguard.model.gaps import Cause, GapKind
from sqlguard.model.names import TableName
from sqlguard.reading.templates.choices import Choices
from sqlguard.reading.templates.evaluator import Evaluator, Scope
from sqlguard.reading.templates.sandbox import PastLimit, Sandbox
from sqlguard.reading.templates.syntax import OUTPUT, TEXT, Node, NotJinja, Template, parse_shared
from sqlguard.reading.templates.values import (
    UNDEFINED,
    UNPLACED,
    Function,
    Piece,
    Record,
    Text,
    Unknown,
    is_open,
    pieces_of,
    placed,
    text_of,
)

# In a scope: what `loop(...)` gave a recursive loop to run over.
_INNER = "()"


class Returned(Exception):
    """dbt's `return()`."""


class Raised(Exception):
    """The template stops itself with an error."""


class _Jump(Exception):
    """`break` or `continue`."""


class Interpreter(Evaluator):
    """One rendering: it runs the statements, and keeps their output."""

    def __init__(self, sandbox: Sandbox, choices: Choices) -> None:
        super().__init__(sandbox, choices)
        self.output: list[Piece] = []
        # The tag of the file that is being run.
        self.tag = (0, 1)
        # What the file's blocks captured, and the macros that it defines.
        self.captured: list[Text] = []
        self.defined: list[tuple[Node, Template, Scope]] = []
        # SQL that it runs while it is rendered, and the tables that it names.
        self.statements: list[list[Piece]] = []
        self.mentions: list[tuple[int, int, TableName]] = []
        self.is_idle_macro = self.ignores_errors = False
        # The branches that were taken, and for those that were not, the defaults that kept them from it.
        self.taken: set[Node] = set()
        self.missed: dict[Node, set[str]] = {}
        # By a guess or a choice, it took no arm of a chain of tests.
        self.has_fallen_through = False
        # The templates that have extended another, and their blocks by name, the youngest's first.
        self._children: list[Template] = []
        self._blocks: dict[str, list[tuple[Node, Template]]] = {}
        self._depth = self._size = 0

    def render(self, frame: Template, body: list[Node], scope: Scope) -> Text:
        """What some nodes output, which is kept out of the output around them."""
        outer = self.frame, self.output, self._size, self._depth
        self.frame, self.output, self._size, self._depth = frame, [], 0, self._depth + 1
        try:
            if self._depth > limits.TEMPLATE_NESTING:
                raise PastLimit(f"{limits.TEMPLATE_NESTING} calls inside one another")
            self.run(body, scope)
            return text_of(self.output)
        finally:
            self.frame, self.output, self._size, self._depth = outer

    def render_string(self, text: str) -> Any:
        """A setting that may hold tags. One that is a single tag has that tag's value."""
        if "{" not in text:
            return text
        try:
            template = parse_shared(str(text))
        except NotJinja:
            return self.sandbox.unknown("...")
        is_one_tag = [node.kind for node in template.body] == [OUTPUT]
        return self.evaluate(template.body[0].head, {}) if is_one_tag else self.render(template, template.body, {})

    def run_file(self, frame: Template, body: list[Node], scope: Scope) -> bool:
        """Returns whether all was rendered. A part that meets a limit is left out, and the rest gets a few steps."""
        self.frame, past = frame, None
        for node in body:
            kept = len(self.output), self._size
            try:
                self.run([node], scope)
            except Returned, _Jump:
                break
            except (PastLimit, RecursionError) as error:
                self.sandbox.renew()
                past = past or (error if isinstance(error, PastLimit) else PastLimit("nesting"))
                del self.output[kept[0] :]
                self._size = kept[1]
                hole = self.sandbox.holes.marker("{{ .... }}")
                self.sandbox.faults[hole] = Cause(GapKind.OVER_LIMIT, f"the template is over the limit of {past}")
                self.output.append(Piece(f" {hole} ", *self.tag))
        return past is None

    def run(self, body: list[Node], scope: Scope) -> None:
        self.sandbox.spend(len(body))
        for node in body:
            if node.kind == TEXT:
                self._write(node.head, node.end - node.start)
                continue
            self.tag = node.tag or self.tag
            # The body of a block whose tag is not valid is read as it stands.
            is_plain = node.head is None and node.kind not in ("if", "break", "continue")
            _STATEMENTS["plain" if is_plain else node.kind](self, node, scope)

    def _write(self, pieces: list[Piece], size: int) -> None:
        self._size += size
        if self._size > limits.TEMPLATE_CHARACTERS and (self._depth or self._size > 4 * len(self.frame.text)):
            self.sandbox.allow(self._size)
        if cost := (size >> 8) + (len(pieces) >> 2):
            self.sandbox.spend(cost)
        self.output += pieces

    def emit(self, value: object, node: Node) -> None:
        pieces = pieces_of(text := self.sandbox.printed(value))
        self._write(placed(pieces, node.tag) if node.tag else _signed(pieces, node), len(text))

    def _output(self, node: Node, scope: Scope) -> None:
        try:
            self.emit(self.evaluate(node.head, scope), node)
        except Returned as returned:
            if type(value := returned.args[0]) in (str, Text):
                raise Returned(text_of(_signed(pieces_of(value), node))) from None
            raise

    def _if(self, node: Node, scope: Scope) -> None:
        mark, turns, chosen = len(self._guesses), len(self.choices.turns), None
        for arm in node.arms:
            # A chain with no `else` most often lists all that can be.
            needs_both = arm is node.arms[0] or arm is not node.arms[-1]
            if arm.head is None or self.holds(self.evaluate(arm.head, scope), arm, needs_both):
                chosen = arm
                break
        self._note_branches(node.arms, chosen, mark)
        if chosen:
            self.run(chosen.body, scope)
        elif node.arms[1:] and (len(self._guesses) > mark or len(self.choices.turns) > turns):
            self.has_fallen_through = True

    def _note_branches(self, branches: list[Node], chosen: Node | None, mark: int) -> None:
        if chosen:
            self.taken.add(chosen)
        if len(self._guesses) == mark:
            return
        # A macro's branches are many, so only the environment, which no commit fixes, is doubted for their sake.
        guesses = {each for each in self._guesses[mark:] if self.frame.own or each.startswith("env_var")}
        for branch in branches if guesses else ():
            if any(each.kind != TEXT or text_of(each.head).strip(", \n\t") for each in branch.body):
                self.missed.setdefault(branch, set()).update(guesses)

    def _for(self, node: Node, scope: Scope) -> None:
        head, mark = node.head, len(self._guesses)
        given = scope.pop(_INNER) if _INNER in scope else self.evaluate(head.iter, scope)
        items = self.items_of(given, _first_name(head.target))
        passes = f"passes {self.tag} {node.start}"
        is_unknown = isinstance(given, Unknown) and bool(items)
        if is_unknown and node.arms and not self.holds(given, node):
            items = []
        elif is_unknown and passes in self.doubted:
            items *= 2
        if head.test:
            items = [x for x in items if self.holds(self.evaluate(head.test, self._with(scope, head.target, x)), node)]
        self._note_branches([node, *node.arms], node if items else next(iter(node.arms), None), mark)
        frame = self.frame
        again = Function(lambda inner: self.render(frame, [node], scope | {_INNER: inner}))
        # Something unknown would nest without end.
        more = {"()": again} if head.recursive and not is_unknown else {}
        outer = self._guessed_names.get("loop", [])
        self._guessed_names["loop"] = [passes] * is_unknown
        try:
            for at, item in enumerate(items):
                self.sandbox.spend(3 + (len(scope) >> 4))
                try:
                    self.run(node.body, self._with(scope, head.target, item) | {"loop": _loop(items, at, more)})
                except _Jump as jump:
                    if jump.args[0] == "break":
                        break
        finally:
            self._guessed_names["loop"] = outer
        for arm in () if items else node.arms:
            self.run(arm.body, scope)

    def _with(self, scope: Scope, target: nodes.Node, value: Any) -> Scope:
        self._bind(inner := dict(scope), target, value)
        return inner

    def _bind(self, scope: Scope, target: Any, value: Any) -> None:
        if isinstance(target, nodes.Name):
            # An unknown value is shown by the name that the template gives it.
            is_nameless = isinstance(value, Unknown) and value.label == "..." and not value.outcome
            scope[target.name] = self.sandbox.unknown(target.name, value.key, value.fault) if is_nameless else value
        elif isinstance(target, nodes.NSRef):
            if isinstance(holder := scope.get(target.name), dict):
                holder[target.attr] = value
        else:
            fits = isinstance(value, (list, tuple)) and len(value) == len(target.items)
            for at, each in enumerate(target.items):
                part = value[at] if fits else self.sandbox.derived(value, "[]", at)
                self._bind(scope, each, part if fits else self.sandbox.unknown(_first_name(each), part.key, part.fault))

    def _assign(self, node: Node, scope: Scope) -> None:
        mark = len(self._guesses)
        self._bind(scope, node.head.target, self.evaluate(node.head.node, scope))
        if self.frame.own:
            self._guessed_names[_first_name(node.head.target)] = list(set(self._guesses[mark:]))

    def _capture(self, node: Node, scope: Scope) -> None:
        text = self.render(self.frame, node.body, dict(scope))
        if self.frame.own:
            self.captured.append(text)
        filters = node.head.filter
        self._bind(scope, node.head.target, self.evaluate(filters, scope | {"": text}) if filters else text)

    def _filter_block(self, node: Node, scope: Scope) -> None:
        self.emit(self.evaluate(node.head.filter, scope | {"": self.render(self.frame, node.body, dict(scope))}), node)

    def _with_block(self, node: Node, scope: Scope) -> None:
        inner = dict(scope)
        for target, value in zip(node.head.targets, node.head.values, strict=True):
            self._bind(inner, target, self.evaluate(value, scope))
        self.run(node.body, inner)

    def _define(self, node: Node, scope: Scope) -> None:
        if self.frame.own:
            self.defined.append((node, self.frame, scope))
        if node.kind == "macro":
            scope[node.head.name] = self.macro(node, self.frame, scope)

    def macro(self, node: Node, frame: Template, closure: Scope) -> Function:
        head = node.head
        names = [each.name for each in head.args]

        def call(*args: Any, **kwargs: Any) -> Any:
            self.taken.add(node)
            self.sandbox.spend(4 + (len(closure) >> 4))
            scope = closure | dict.fromkeys(names, UNDEFINED) | dict(zip(names, args, strict=False))
            scope |= {name: kwargs.pop(name) for name in (*names, "caller") if name in kwargs}
            scope |= {"varargs": list(args[len(names) :]), "kwargs": kwargs}
            for name, default in zip(names[len(names) - len(head.defaults) :], head.defaults, strict=True):
                if scope[name] is UNDEFINED:
                    scope[name] = self.evaluate(default, scope)
            tag = self.tag
            try:
                return self.render(frame, node.body, scope)
            except Returned as returned:
                return returned.args[0]
            finally:
                self.tag = tag

        return Function(call)

    def _call_block(self, node: Node, scope: Scope) -> None:
        caller = self.macro(node, self.frame, scope)
        result = self._call(node.head.call, scope, {"caller": caller})
        if node not in self.taken and self.frame.own:
            self.defined.append((node, self.frame, scope))
        self.emit(result, node)

    def _template(self, node: Node, scope: Scope) -> Template | Unknown:
        topic = "module" if node.kind in ("import", "from") else "file"
        given = self.evaluate(node.head.template, scope)
        names = given if isinstance(given, (list, tuple)) else [given]
        for name in names:
            if isinstance(name, str) and not is_open(name) and (source := self.library.ask(topic, str(name))):
                try:
                    return parse_shared(source.text, source.path, source.line)
                except NotJinja:
                    invalid = Cause(GapKind.UNRENDERED, f"{source.path} is not a valid Jinja template")
                    return self.sandbox.unknown(source.path, fault=invalid)
        shown = self.sandbox.holes.restore(self.sandbox.printed(names[0] if names else ""))
        is_optional = getattr(node.head, "ignore_missing", False)
        missing = Cause(GapKind.MISSING_FILE, f"the included file {shown} is not found")
        return self.sandbox.unknown(shown, fault=None if is_optional else missing)

    def _include(self, node: Node, scope: Scope) -> None:
        frame = self._template(node, scope)
        if isinstance(frame, Template):
            self.emit(self.render(frame, frame.body, dict(scope)), node)
        elif frame.fault:
            self.emit(frame, node)

    def _extends(self, node: Node, scope: Scope) -> None:
        """The rest of the template only gives its parent blocks and names."""
        frame = self.frame
        for each in frame.body:
            if each.kind == "block":
                self._blocks.setdefault(each.head, []).append((each, frame))
            elif each.start > node.start and each.kind in ("assign", "set", "macro", "import", "from"):
                self.run([each], scope)
        self._include(node, scope)
        self._children.append(frame)

    def _block(self, node: Node, scope: Scope) -> None:
        if not any(self.frame is child for child in self._children):
            self.emit(self._inherited([*self._blocks.get(node.head, ()), (node, self.frame)], scope), node)

    def _inherited(self, blocks: list[tuple[Node, Template]], scope: Scope) -> Text:
        (node, frame), *above = blocks
        return self.render(frame, node.body, scope | {"super": Function(lambda: self._inherited(above, scope))})

    def _import(self, node: Node, scope: Scope) -> None:
        module: Any = self._template(node, scope)
        if isinstance(frame := module, Template):
            self.render(frame, frame.body, module := dict(scope) if node.head.with_context else {})
        if node.kind == "import":
            scope[node.head.target] = module
            return
        for entry in node.head.names:
            name, alias = entry if isinstance(entry, tuple) else (entry, entry)
            scope[alias] = self.sandbox.member(module, name, is_attribute=False)

    def _jump(self, node: Node, scope: Scope) -> None:
        if "loop" in scope:
            raise _Jump(node.kind)


def _signed(pieces: list[Piece], node: Node) -> list[Piece]:
    """Text that no macro has written out is put down to the tag that makes it."""
    place = UNPLACED, COPIED, node.path, node.line
    return [each if each.path or each.start != UNPLACED else Piece(each.text, *place) for each in pieces]


def _first_name(target: Any) -> str:
    is_tuple = isinstance(target, nodes.Tuple) and target.items
    return _first_name(target.items[0]) if is_tuple else getattr(target, "name", "")


def _loop(items: list[Any], at: int, more: dict[str, Function]) -> Record:
    left = len(items) - at
    return Record(
        "loop",
        index=at + 1,
        index0=at,
        revindex=left,
        revindex0=left - 1,
        first=not at,
        last=left == 1,
        length=len(items),
        previtem=items[at - 1] if at else UNDEFINED,
        nextitem=items[at + 1] if left > 1 else UNDEFINED,
        cycle=Function(lambda *values: values[at % len(values)]),
        **more,
    )


_STATEMENTS: dict[str, Callable[[Interpreter, Node, Scope], object]] = {
    OUTPUT: Interpreter._output,
    "if": Interpreter._if,
    "for": Interpreter._for,
    "assign": Interpreter._assign,
    "set": Interpreter._capture,
    "filter": Interpreter._filter_block,
    "with": Interpreter._with_block,
    "call": Interpreter._call_block,
    "do": lambda self, node, scope: self.evaluate(node.head.node, scope),
    "include": Interpreter._include,
    "extends": Interpreter._extends,
    "block": Interpreter._block,
    **dict.fromkeys(("import", "from"), Interpreter._import),
    **dict.fromkeys(("break", "continue"), Interpreter._jump),
    **dict.fromkeys(("macro", "test", "data_test", "materialization"), Interpreter._define),
    **dict.fromkeys(("plain", "autoescape", "snapshot"), lambda self, node, scope: self.run(node.body, scope)),
}
