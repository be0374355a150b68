"""Run a template's tree. Jinja's own compiler cannot do it: values may be unknown, and output must keep its origin."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from jinja2 import nodes

from sqlguard.model import limits
from sqlguard.model.expansions import COPIED
from sqlguard.model.names import TableName
from sqlguard.model.templates import Library, Source
from sqlguard.reading.excerpt import Excerpt
from sqlguard.reading.templates.choices import Choices
from sqlguard.reading.templates.sandbox import ERRORS, PastLimit, Sandbox
from sqlguard.reading.templates.syntax import Node, NotJinja, Tree, parse_shared
from sqlguard.reading.templates.values import (
    UNDEFINED,
    UNPLACED,
    Function,
    Namespace,
    Object,
    Piece,
    Record,
    Test,
    Text,
    Unknown,
    is_open,
    is_undefined,
    pieces_of,
    placed,
    text_of,
)

Scope = dict[str, Any]
_SELECTING = {"select": True, "selectattr": True, "reject": False, "rejectattr": False}


@dataclass(slots=True)
class Frame:
    """The template that is running: some of the file's `own` text, or a `source` from elsewhere."""

    tree: Tree
    own: Excerpt | None = None
    source: Source | None = None
    package: str = ""


class Returned(Exception):
    """dbt's `return()`."""


class Raised(Exception):
    """The template stops itself with an error."""


class _Jump(Exception):
    """`break` or `continue`."""


class Interpreter:
    """One rendering. A host, such as dbt, adds its names by overriding `global_value`.

    A default is a guess, such as that of a variable which nothing sets. `doubted` names those to treat as unknown.
    """

    def __init__(self, sandbox: Sandbox, choices: Choices, library: Library, doubted: frozenset[str]) -> None:
        self.sandbox, self.choices, self.library, self.doubted = sandbox, choices, library, doubted
        self.frame = Frame(Tree(""))
        self.output: list[Piece] = []
        # The tag of the file that is being run.
        self.tag = (0, 1)
        # What the file's blocks captured, and the macros that it defines.
        self.captured: list[Text] = []
        self.defined: list[tuple[Node, Frame, Scope]] = []
        # SQL that it runs while it is rendered, and the tables that it names.
        self.statements: list[list[Piece]] = []
        self.mentions: list[tuple[int, int, TableName]] = []
        self.is_idle_macro = self.ignores_errors = False
        # The branches that were taken, and for those that were not, the defaults that kept them from it.
        self.taken: set[Node] = set()
        self.missed: dict[Node, set[str]] = {}
        # A loop over something unknown was given a made-up number of passes.
        self.has_open_loop = False
        # By a guess or a choice, it took no arm of a chain of tests.
        self.has_fallen_through = False
        self._guesses: list[str] = []
        self._guessed_names: dict[str, list[str]] = {}
        self._depth = self._size = 0

    @property
    def is_sure(self) -> bool:
        """Whether some real run gives this rendering."""
        return not (self.has_open_loop or self.has_fallen_through or self.doubted or self.choices.turns)

    def usual_outcome(self, test: Test) -> bool:
        """In the first rendering, things exist."""
        return (test.operator, test.operand) != ("==", None)

    def global_value(self, name: str) -> Any:
        """The value of a name that the template does not set."""
        if name in ("range", "dict", "namespace"):
            return Function(name, getattr(self, f"_make_{name}"), takes_unknowns=name != "range")
        found = self.library.ask("var", name)
        return self.copied(found[0]) if found else self.sandbox.unknown(name)

    def copied(self, value: Any) -> Any:
        """A template may change a list that it is given."""
        self.sandbox.spend()
        if isinstance(value, dict):
            return {key: self.copied(each) for key, each in value.items()}
        return list(map(self.copied, value)) if isinstance(value, list) else value

    def guess(self, label: str, default: Any) -> Any:
        if label in self.doubted:
            return self.sandbox.unknown(label)
        self._guesses.append(label)
        return default

    def render(self, frame: Frame, body: list[Node], scope: Scope) -> Text:
        """What some nodes output, which is kept out of the output around them."""
        outer = self.frame, self.output, self._size
        self.frame, self.output, self._size = frame, [], 0
        try:
            with self._nested():
                self.run(body, scope)
            return text_of(self.output)
        finally:
            self.frame, self.output, self._size = outer

    def render_string(self, text: str) -> Any:
        """A setting that may hold tags. One that is a single tag has that tag's value."""
        if "{" not in text:
            return text
        try:
            tree = parse_shared(str(text))
        except NotJinja:
            return self.sandbox.unknown("...")
        if len(tree.body) == 1 and tree.body[0].kind == "output":
            with self._nested():
                return self.evaluate(tree.body[0].head, {})
        return self.render(Frame(tree), tree.body, {})

    @contextmanager
    def _nested(self) -> Iterator[None]:
        self._depth += 1
        try:
            if self._depth > limits.TEMPLATE_NESTING:
                raise PastLimit(f"{limits.TEMPLATE_NESTING} calls inside one another")
            yield
        finally:
            self._depth -= 1

    def run_file(self, frame: Frame, body: list[Node], scope: Scope) -> bool:
        """Returns whether all was rendered. A part that meets a limit is left out, and the rest gets a few steps."""
        self.frame, past = frame, None
        for node in body:
            kept = len(self.output), self._size
            try:
                self.run([node], scope)
            except (Returned, _Jump):
                break
            except (PastLimit, RecursionError) as error:
                self.sandbox.renew()
                past = past or (error if isinstance(error, PastLimit) else PastLimit("nesting"))
                del self.output[kept[0] :]
                self._size = kept[1]
                hole = self.sandbox.holes.marker("{{ .... }}")
                self.sandbox.faults[hole] = f"the template is over the limit of {past}"
                self.output.append(Piece(f" {hole} ", *self.tag))
        return past is None

    def run(self, body: list[Node], scope: Scope) -> None:
        frame = self.frame
        for node in body:
            if node.kind == "text":
                self._text(node)
                continue
            if frame.own:
                self.tag = frame.own.span(node.start, node.end)
            self.sandbox.spend()
            # The body of a block whose tag is not valid is read as it stands.
            is_plain = node.head is None and node.kind not in ("if", "break", "continue")
            _STATEMENTS["block" if is_plain else node.kind](self, node, scope)

    def _text(self, node: Node) -> None:
        self._grow(node.end - node.start)
        if own := self.frame.own:
            self.output += [Piece(text, start) for text, start in own.slice(node.start, node.end).pieces()]
        else:
            self.output.append(Piece(node.head, UNPLACED, COPIED, *self._line(node)))

    def _line(self, node: Node) -> tuple[str, int]:
        source = self.frame.source
        return (source.path, source.line + node.line) if source and source.path else ("", 0)

    def _grow(self, size: int) -> None:
        self._size += size
        if self._size > limits.TEMPLATE_CHARACTERS and (self._depth or self._size > 4 * len(self.frame.tree.text)):
            self.sandbox.allow(self._size)
        self.sandbox.spend(size >> 8)

    def emit(self, value: object, node: Node) -> None:
        pieces = pieces_of(text := self.sandbox.printed(value))
        self._grow(len(text))
        self.sandbox.spend(len(pieces) >> 2)
        if own := self.frame.own:
            self.output += placed(pieces, own.span(node.start, node.end))
        else:
            self.output += self._signed(pieces, node)

    def _signed(self, pieces: list[Piece], node: Node) -> list[Piece]:
        """Text that no macro has written out is put down to the tag that makes it."""
        path, line = self._line(node)
        return [p if p.path or p.start != UNPLACED else Piece(p.text, UNPLACED, COPIED, path, line) for p in pieces]

    def _output(self, node: Node, scope: Scope) -> None:
        try:
            self.emit(self.evaluate(node.head, scope), node)
        except Returned as returned:
            if type(value := returned.args[0]) in (str, Text):
                raise Returned(text_of(self._signed(pieces_of(value), node))) from None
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
            if any(each.kind != "text" or each.head.strip(", \n\t") for each in branch.body):
                self.missed.setdefault(branch, set()).update(guesses)

    def _for(self, node: Node, scope: Scope) -> None:
        head, mark = node.head, len(self._guesses)
        given = self.evaluate(head.iter, scope)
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
        outer = self._guessed_names.get("loop", [])
        self._guessed_names["loop"] = [passes] * is_unknown
        try:
            for at, item in enumerate(items):
                self.sandbox.spend(3 + (len(scope) >> 4))
                try:
                    self.run(node.body, self._with(scope, head.target, item) | {"loop": _loop(items, at)})
                except _Jump as jump:
                    if jump.args[0] == "break":
                        break
        finally:
            self._guessed_names["loop"] = outer
        for arm in () if items else node.arms:
            self.run(arm.body, scope)

    def items_of(self, value: Any, label: str = "") -> list[Any]:
        """Something unknown has one item."""
        if is_undefined(value) or not isinstance(value, (str, list, tuple, dict)):
            return []
        if is_open(value) or isinstance(value, Record):
            self.has_open_loop = True
            item = self.sandbox.derived(value, "item")
            return [self.sandbox.unknown(label or item.label, item.key, item.fault)]
        self.sandbox.spend(len(value) >> 3)
        return list(value)

    def _with(self, scope: Scope, target: nodes.Node, value: Any) -> Scope:
        self._bind(inner := dict(scope), target, value)
        return inner

    def _bind(self, scope: Scope, target: Any, value: Any) -> None:
        if isinstance(target, nodes.Name):
            # An unknown value is shown by the name that the template gives it.
            is_nameless = isinstance(value, Unknown) and value.label == "..." and not value.outcome
            scope[target.name] = self.sandbox.unknown(target.name, value.key, value.fault) if is_nameless else value
        elif isinstance(target, nodes.NSRef):
            if isinstance(holder := scope.get(target.name), Namespace):
                holder[target.attr] = value
        else:
            fits = isinstance(value, (list, tuple)) and len(value) == len(target.items)
            for at, each in enumerate(target.items):
                if fits:
                    self._bind(scope, each, value[at])
                else:
                    part = self.sandbox.derived(value, "[]", at)
                    self._bind(scope, each, self.sandbox.unknown(_first_name(each), part.key, part.fault))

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

    def macro(self, node: Node, frame: Frame, closure: Scope) -> Function:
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

        return Function(getattr(head, "name", "caller"), call)

    def _call_block(self, node: Node, scope: Scope) -> None:
        caller = self.macro(node, self.frame, scope)
        result = self._call(node.head.call, scope, {"caller": caller})
        if node not in self.taken and self.frame.own:
            self.defined.append((node, self.frame, scope))
        self.emit(result, node)

    def _template(self, node: Node, scope: Scope) -> Frame | Unknown:
        topic = "module" if node.kind in ("import", "from") else "file"
        given = self.evaluate(node.head.template, scope)
        names = given if isinstance(given, (list, tuple)) else [given]
        for name in names:
            if isinstance(name, str) and not is_open(name) and (source := self.library.ask(topic, str(name))):
                try:
                    return Frame(parse_shared(source.text), source=source)
                except NotJinja:
                    return self.sandbox.unknown(source.path, fault=f"{source.path} is not a valid Jinja template")
        shown = self.sandbox.holes.restore(self.sandbox.printed(names[0] if names else ""))
        is_optional = getattr(node.head, "ignore_missing", False)
        return self.sandbox.unknown(shown, fault="" if is_optional else f"the included file {shown} is not found")

    def _include(self, node: Node, scope: Scope) -> None:
        frame = self._template(node, scope)
        if isinstance(frame, Frame):
            self.emit(self.render(frame, frame.tree.body, dict(scope)), node)
        elif frame.fault:
            self.emit(frame, node)

    def _import(self, node: Node, scope: Scope) -> None:
        module: Any = self._template(node, scope)
        if isinstance(frame := module, Frame):
            self.render(frame, frame.tree.body, module := dict(scope) if node.head.with_context else {})
        if node.kind == "import":
            scope[node.head.target] = module
            return
        for entry in node.head.names:
            name, alias = entry if isinstance(entry, tuple) else (entry, entry)
            scope[alias] = self.sandbox.member(module, name, is_attribute=False)

    def _jump(self, node: Node, scope: Scope) -> None:
        if "loop" in scope:
            raise _Jump(node.kind)

    def holds(self, value: Any, place: object, needs_both: bool = True) -> bool:
        """Whether a value is true in this rendering."""
        if isinstance(value, Object) and value.may_be_none:
            value = self.sandbox.compare("ne", value, None)
        if not isinstance(value, Unknown):
            return bool(value)
        if value.is_undefined:
            return False
        test, polarity = value.outcome or (Test(value.key), True)
        self.sandbox.spend(5 + len(self.choices.assumed) // 16)
        first = self.usual_outcome(test) if needs_both else polarity
        return self.choices.decide(id(place), test, first, needs_both) == polarity

    def evaluate(self, node: Any, scope: Scope) -> Any:
        if type(node) is nodes.Const:
            return node.value
        self.sandbox.spend()
        try:
            return _EXPRESSIONS[type(node)](self, node, scope)
        except RecursionError:
            raise
        except ERRORS:
            return self.sandbox.unknown("...", f"error {id(node)}")

    def _name(self, node: nodes.Name, scope: Scope) -> Any:
        if node.name not in scope:
            return self.global_value(node.name)
        if self.frame.own:
            self._guesses += self._guessed_names.get(node.name, ())
        return scope[node.name]

    def attribute(self, node: nodes.Getattr, scope: Scope) -> Any:
        return self.sandbox.member(self.evaluate(node.node, scope), node.attr)

    def _item(self, node: nodes.Getitem, scope: Scope) -> Any:
        value, key = self.evaluate(node.node, scope), node.arg
        if not isinstance(key, nodes.Slice):
            return self.sandbox.member(value, self.evaluate(key, scope), is_attribute=False)
        edges = [each and self.evaluate(each, scope) for each in (key.start, key.stop, key.step)]
        if is_open(value) or any(map(is_open, edges)):
            return self.sandbox.derived(value, "[:]", *edges)
        return self.sandbox.member(value, slice(*edges), is_attribute=False)

    def _arguments(self, node: Any, scope: Scope) -> tuple[tuple[Any, ...], dict[str, Any]]:
        args = self._each(node.args, scope)
        kwargs = {each.key: self.evaluate(each.value, scope) for each in node.kwargs}
        if node.dyn_args:
            args += self.items_of(self.evaluate(node.dyn_args, scope))
        if node.dyn_kwargs and isinstance(more := self.evaluate(node.dyn_kwargs, scope), dict):
            kwargs |= more
        return tuple(args), kwargs

    def _call(self, node: nodes.Call, scope: Scope, more: Scope | None = None) -> Any:
        callee = self.evaluate(node.node, scope)
        args, kwargs = self._arguments(node, scope)
        if isinstance(callee, Record):
            callee = callee.get("()")
        if not isinstance(callee, Function):
            return self.unknown_call(callee, (*args, *kwargs.values()))
        if not callee.takes_unknowns and self.sandbox.weigh((args, kwargs))[1]:
            return self.unknown_call(self.sandbox.unknown(callee.name), (*args, *kwargs.values()))
        return callee.call(*args, **kwargs, **more or {})

    def unknown_call(self, callee: Any, args: tuple[Any, ...]) -> Any:
        return self.sandbox.derived(
            callee if isinstance(callee, Unknown) else self.sandbox.unknown("..."), "", *args, shown="(...)"
        )

    def _filter(self, node: nodes.Filter, scope: Scope) -> Any:
        value = self.evaluate(node.node, scope) if node.node else scope[""]
        return self.filtered(node, node.name, value, *self._arguments(node, scope))

    def filtered(self, place: object, name: str, value: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Those that test values, or call other filters, are here, since a test may have to be decided."""
        if name in ("default", "d"):
            is_strict = (args[1:] and args[1]) or kwargs.get("boolean")
            is_missing = is_undefined(value) or (is_strict and not is_open(value) and not value)
            return (args[0] if args else kwargs.get("default_value", "")) if is_missing else value
        if (name != "map" and name not in _SELECTING) or isinstance(value, Unknown):
            return self.sandbox.filter(name, value, args, kwargs)
        items = self.items_of(value)
        self.sandbox.spend(len(items))
        if name == "map" and args:
            return [self.filtered(place, args[0], item, args[1:], kwargs) for item in items]
        if name == "map":
            found = (self._path(item, kwargs["attribute"]) for item in items)
            return [kwargs.get("default", each) if each is UNDEFINED else each for each in found]
        tested = [self._path(item, args[0]) for item in items] if name.endswith("attr") else items
        args = args[name.endswith("attr") :]
        outcomes = (self.sandbox.test(args[0], each, args[1:]) if args else each for each in tested)
        return [item for item, each in zip(items, outcomes, strict=True) if self.holds(each, place) == _SELECTING[name]]

    def _path(self, value: Any, path: object) -> Any:
        for part in str(path).split("."):
            value = self.sandbox.member(value, int(part) if part.isdigit() else part, is_attribute=False)
        return value

    def _test(self, node: nodes.Test, scope: Scope) -> Any:
        return self.sandbox.test(node.name, self.evaluate(node.node, scope), self._arguments(node, scope)[0])

    def _compare(self, node: nodes.Compare, scope: Scope) -> Any:
        left, result = self.evaluate(node.expr, scope), True
        for operand in node.ops:
            if not self.holds(result, operand):
                return False
            right = self.evaluate(operand.expr, scope)
            left, result = right, self.sandbox.compare(operand.op, left, right)
        return result

    def _not(self, node: nodes.Not, scope: Scope) -> Any:
        value = self.evaluate(node.node, scope)
        if not isinstance(value, Unknown) or value.is_undefined:
            return not self.holds(value, node)
        test, polarity = value.outcome or (Test(value.key), True)
        return self.sandbox.outcome(test, not polarity)

    def _logic(self, node: nodes.BinExpr, scope: Scope) -> Any:
        left = self.evaluate(node.left, scope)
        if self.holds(left, node) == (node.operator == "and"):
            return self.evaluate(node.right, scope)
        return node.operator == "or" if isinstance(left, Unknown) and left.outcome else left

    def _choose(self, node: nodes.CondExpr, scope: Scope) -> Any:
        chosen = node.expr1 if self.holds(self.evaluate(node.test, scope), node) else node.expr2
        return self.evaluate(chosen, scope) if chosen else UNDEFINED

    def _arithmetic(self, node: nodes.BinExpr, scope: Scope) -> Any:
        return self.sandbox.calculate(node.operator, self.evaluate(node.left, scope), self.evaluate(node.right, scope))

    def _signed_number(self, node: nodes.UnaryExpr, scope: Scope) -> Any:
        return self.sandbox.calculate(node.operator, 0, self.evaluate(node.node, scope))

    def _each(self, items: Sequence[nodes.Node], scope: Scope) -> list[Any]:
        self.sandbox.spend(len(items) >> 2)
        return [self.evaluate(item, scope) for item in items]

    def _dict(self, node: nodes.Dict, scope: Scope) -> dict[Any, Any]:
        keys = self._each([pair.key for pair in node.items], scope)
        self.sandbox.weigh(keys)
        return dict(zip(keys, self._each([pair.value for pair in node.items], scope), strict=True))

    def _make_range(self, *args: int) -> list[int]:
        self.sandbox.allow(len(numbers := range(*args)) * 8)
        return list(numbers)

    def _make_dict(self, *args: Any, **kwargs: Any) -> dict[Any, Any]:
        self.sandbox.weigh(args)
        return dict(*args, **kwargs)

    def _make_namespace(self, *args: Any, **kwargs: Any) -> Namespace:
        return Namespace(self._make_dict(*args, **kwargs))


def _first_name(target: Any) -> str:
    return (
        _first_name(target.items[0])
        if isinstance(target, nodes.Tuple) and target.items
        else getattr(target, "name", "")
    )


def _loop(items: list[Any], at: int) -> Record:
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
        cycle=Function("cycle", lambda *values: values[at % len(values)]),
    )


_STATEMENTS: dict[str, Callable[[Interpreter, Node, Scope], object]] = {
    "output": Interpreter._output,
    "if": Interpreter._if,
    "for": Interpreter._for,
    "assign": Interpreter._assign,
    "set": Interpreter._capture,
    "filter": Interpreter._filter_block,
    "with": Interpreter._with_block,
    "call": Interpreter._call_block,
    "do": lambda self, node, scope: self.evaluate(node.head.node, scope),
    **dict.fromkeys(("include", "extends"), Interpreter._include),
    **dict.fromkeys(("import", "from"), Interpreter._import),
    **dict.fromkeys(("break", "continue"), Interpreter._jump),
    **dict.fromkeys(("macro", "test", "data_test", "materialization"), Interpreter._define),
    **dict.fromkeys(("block", "autoescape", "snapshot"), lambda self, node, scope: self.run(node.body, scope)),
}
_EXPRESSIONS: dict[type, Callable[[Any, Any, Scope], Any]] = {
    nodes.Name: Interpreter._name,
    nodes.Getattr: lambda self, node, scope: self.attribute(node, scope),
    nodes.Getitem: Interpreter._item,
    nodes.Call: Interpreter._call,
    nodes.Filter: Interpreter._filter,
    nodes.Test: Interpreter._test,
    nodes.Compare: Interpreter._compare,
    nodes.Not: Interpreter._not,
    nodes.CondExpr: Interpreter._choose,
    nodes.Dict: Interpreter._dict,
    nodes.List: lambda self, node, scope: self._each(node.items, scope),
    nodes.Tuple: lambda self, node, scope: tuple(self._each(node.items, scope)),
    nodes.Concat: lambda self, node, scope: self.sandbox.concatenate(self._each(node.nodes, scope)),
    **dict.fromkeys((nodes.And, nodes.Or), Interpreter._logic),
    **dict.fromkeys((nodes.Neg, nodes.Pos), Interpreter._signed_number),
    **dict.fromkeys(
        (nodes.Add, nodes.Sub, nodes.Mul, nodes.Div, nodes.FloorDiv, nodes.Mod, nodes.Pow), Interpreter._arithmetic
    ),
}
