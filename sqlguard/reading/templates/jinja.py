"""Render Jinja without running it: enough renderings to take every branch, with holes for output."""

import re
from contextlib import suppress
from dataclasses import dataclass, field

from jinja2 import Environment, TemplateSyntaxError

from sqlguard.model import limits
from sqlguard.model.facts import Gap
from sqlguard.model.names import TableName
from sqlguard.reading.excerpt import Excerpt, Holes, concatenate
from sqlguard.reading.rendering import Rendering
from sqlguard.reading.templates.tags import Tag, lex_tags

# Their bodies are not output where they stand.
_CAPTURES = ("set", "macro", "call", "test", "materialization")
# A loop is rendered once, so its only pass is both first and last.
_IS_ONLY_PASS = re.compile(r"\w*loop \. (?:first|last)")
_IS_LATER_PASS = re.compile(r"\w*loop \. (?:index > 1|index0 > 0|index < \w*loop \. length)")
_RAW_MARK = re.compile(r"\{%[-+]?\s*(?:end)?raw\s*[-+]?%\}")
_COMPARISON = re.compile(r"(.+) == ('[^']*'|\"[^\"]*\")")


@dataclass(eq=False)
class _Branch:
    """One arm of an `if`. An `else` has no condition."""

    condition: str
    nodes: list["_Node"] = field(default_factory=list)
    taken: bool = False

    def has_untaken(self) -> bool:
        return not self.taken or any(arm.has_untaken() for node in self.nodes if isinstance(node, list) for arm in node)


_Node = Excerpt | list[_Branch]


def render(source: Excerpt, holes: Holes, template: str) -> Rendering:
    """Tags are looked for in `template`, which has the source's offsets. Raises jinja2.TemplateSyntaxError."""
    tree = _Tree(source, holes)
    position = 0
    for tag in _tags(template):
        tree.add_text(position, tag.start)
        tree.add_tag(tag)
        position = tag.end
    tree.add_text(position, len(source.text))
    result = tree.result
    for root in tree.roots:
        variants = result.variants if root is tree.roots[0] else result.fragments
        consistent = True
        for _ in range(limits.TEMPLATE_VARIANTS):
            pieces: list[Excerpt] = []
            progress = _choose(root, _leading_to_untaken(root, {}) if consistent else None, pieces)
            if progress:
                variants.append(concatenate(pieces))
            consistent = progress
            if not root.has_untaken():
                break
        else:
            reason = f"the template needs over {limits.TEMPLATE_VARIANTS} renderings to take every branch"
            result.gaps.append(Gap(0, len(source.text), reason, True))
    return result


def _tags(text: str) -> list[Tag]:
    """Tags inside `{% raw %}` are there for a second rendering, so they count too."""
    environment = Environment(keep_trailing_newline=True)
    if "raw" in text:
        with suppress(TemplateSyntaxError):
            return list(lex_tags(environment, _RAW_MARK.sub(lambda mark: "{#".ljust(len(mark[0]) - 2) + "#}", text)))
    return list(lex_tags(environment, text))


class _Tree:
    def __init__(self, source: Excerpt, holes: Holes) -> None:
        self._source, self._holes = source, holes
        self.result = Rendering(is_template=True)
        self.roots = [_Branch("")]
        self._open: list[tuple[str, _Branch]] = [("", self.roots[0])]
        self._variables: dict[str, TableName | None] = {}

    def add_text(self, start: int, end: int) -> None:
        if start < end:
            self._open[-1][1].nodes.append(self._source.slice(start, end))

    def add_tag(self, tag: Tag) -> None:
        if tag.kind == "comment":
            self.result.directives.append((tag.start, tag.end, self._source.text[tag.start : tag.end]))
        elif tag.kind == "variable":
            self._open[-1][1].nodes.append(self._source.stand_in(tag.start, tag.end, self._output(tag)))
        elif tag.words:
            self._statement(tag)

    def _output(self, tag: Tag) -> str:
        words = tag.words
        if words[:2] == ["config", "("]:
            self.result.config |= tag.keyword_strings()
            self.result.fragments += [self._hook(start, end) for start, end in tag.hooks()]
            return " "
        if ("if" in words and any(word.endswith("loop") for word in words)) or words[:2] in (
            ["log", "("],
            ["return", "("],
        ):
            return " "
        label = "{{ " + tag.outline() + " }}"
        if table := tag.table(0, len(words)) or self._variables.get(" ".join(words)):
            return f" {self._holes.marker(f'{{{{ {table.dbt} {table} }}}}', table)} "
        self.result.mentions += tag.tables()
        return self._holes.marker(label)

    def _hook(self, start: int, end: int) -> Excerpt:
        hook = self._source.slice(start, end)
        this = self._holes.marker("{{ this }}", TableName("this", dbt="this"))
        return hook.edit(
            (*tag.span(), this if tag[1] == "this" else self._holes.marker("{{ ... }}"))
            for tag in re.finditer(r"\{\{-?\s*(.*?)\s*-?\}\}|\{%.*?%\}", hook.text, re.S)
        )

    def _statement(self, tag: Tag) -> None:
        keyword, opened = tag.words[0], self._open[-1][0]
        if keyword == "set" and tag.words[2:3] == ["="]:
            table = tag.table(3, len(tag.words))
            self._variables[tag.words[1]] = None if tag.words[1] in self._variables else table
        self.result.mentions += tag.tables()
        if keyword in ("if", "for"):
            branch = _Branch(" ".join(tag.words[1:]) if keyword == "if" else f"for {tag.start}")
            self._open[-1][1].nodes.append([branch])
            self._open.append((keyword, branch))
        elif keyword in ("elif", "else") and opened in ("if", "for"):
            branch = _Branch(" ".join(tag.words[1:]))
            arms = self._open[-2][1].nodes[-1]
            assert isinstance(arms, list)
            arms.append(branch)
            self._open[-1] = (opened, branch)
        elif keyword == "docs":
            self._open.append((keyword, _Branch("")))
        elif keyword in _CAPTURES and not (keyword == "set" and "=" in tag.words):
            self.roots.append(_Branch(""))
            self._open.append((keyword, self.roots[-1]))
        elif keyword == f"end{opened}" and opened:
            self._close(opened)

    def _close(self, keyword: str) -> None:
        self._open.pop()
        nodes = self._open[-1][1].nodes
        if keyword == "if" and isinstance(arms := nodes[-1], list):
            positive, wanted = _polarity(arms[0].condition)
            if (holds := bool(_IS_ONLY_PASS.fullmatch(positive))) or _IS_LATER_PASS.fullmatch(positive):
                kept = arms[:1] if holds == wanted else arms[1:2]
                nodes[-1:] = kept[0].nodes if kept else []
                # What only other passes would output is read on its own.
                self.roots += [arm for arm in arms if arm not in kept]


def _polarity(condition: str) -> tuple[str, bool]:
    if condition.startswith("not ") and " and " not in condition and " or " not in condition:
        return condition[4:], False
    return condition.replace(" != ", " == "), " != " not in condition


def _assume(assumed: dict[str, bool], condition: str, holds: bool) -> bool:
    """Record a condition's value, unless that contradicts what this rendering has assumed."""
    positive, wanted = _polarity(condition)
    value = holds == wanted
    if value and (comparison := _COMPARISON.fullmatch(positive)):
        rival = f"{comparison[1]} == "
        if any(known and other != positive and other.startswith(rival) for other, known in assumed.items()):
            return False
    return assumed.setdefault(positive, value) == value


def _leading_to_untaken(branch: _Branch, assumed: dict[str, bool]) -> dict[str, bool]:
    """What must hold for the first arm that is not yet taken to be reached."""
    for arms in (node for node in branch.nodes if isinstance(node, list)):
        for position, arm in enumerate(arms):
            if arm.has_untaken():
                _assume_arm(assumed, arms, position)
                return _leading_to_untaken(arm, assumed)
    return assumed


def _assume_arm(assumed: dict[str, bool], arms: list[_Branch], position: int) -> bool:
    condition = arms[position].condition
    earlier_fail = all(_assume(assumed, other.condition, False) for other in arms[:position])
    return earlier_fail and (not condition or _assume(assumed, condition, True))


def _choose(branch: _Branch, assumed: dict[str, bool] | None, pieces: list[Excerpt]) -> bool:
    """Render a branch, preferring arms not yet taken. Returns whether it took any."""
    progress = not branch.taken
    branch.taken = True
    for node in branch.nodes:
        if isinstance(node, Excerpt):
            pieces.append(node)
            continue
        for arm in sorted(node, key=lambda arm: not arm.has_untaken()):
            trial = dict(assumed or {})
            if assumed is None or _assume_arm(trial, node, node.index(arm)):
                if assumed is not None:
                    assumed.update(trial)
                progress |= _choose(arm, assumed, pieces)
                break
    return progress
