"""R. Its grammar has no wheel, and strings need only its brackets, calls, assignments and branches."""

import re

from sqlguard.reading.hosts.code import Code, Node, other
from sqlguard.reading.hosts.escapes import unescaped

_TOKEN = re.compile(
    r"""(?P<comment>\#[^\n]*)
    | (?P<raw>[rR](?P<quote>["'])(?P<dashes>-*)[(\[{](?P<inside>.*?)[)\]}](?P=dashes)(?P=quote))
    | (?P<string>"(?>(?:\\.|[^"\\])*)"|'(?>(?:\\.|[^'\\])*)')
    | (?P<name>[\w.]+(?:\$[\w.]+)*|`[^`]*`)
    | <<-|<-|->|:::?|\|>|%[^%\n]*%|[=!<>]=|[^ \t]""",
    re.S | re.X,
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_ENDS = frozenset(("", ",", ";", "\n", "else", *_CLOSERS.values()))


def parse(code: Code, start: int, end: int) -> None:
    """Add a stretch of the source to the code."""
    tokens = list(_TOKEN.finditer(code.source.text, start, end))
    code.comments += [token.span() for token in tokens if token.lastgroup == "comment"]
    code.nodes += _Parser(code, [token for token in tokens if token.lastgroup != "comment"]).sequence("")


class _Parser:
    def __init__(self, code: Code, tokens: list[re.Match[str]]) -> None:
        self._source, self._tokens, self._at = code.source, tokens, 0
        self._words = [*(token[0] for token in tokens), "", ""]

    @property
    def _end(self) -> int:
        return self._tokens[min(self._at, len(self._tokens)) - 1].end()

    def _take(self, *words: str) -> bool:
        is_there = self._words[self._at] in words
        self._at += is_there
        return is_there

    def _take_past_lines(self, word: str) -> bool:
        at = self._at
        while self._take("\n"):
            pass
        if not (is_there := self._take(word)):
            self._at = at
        return is_there

    def sequence(self, closer: str) -> list[Node]:
        nodes = []
        while self._words[self._at] and not self._take(closer):
            if not self._take(*_ENDS):
                nodes.append(self._expression(is_argument=closer == ")"))
        return nodes

    def _expression(self, is_argument: bool = False) -> Node:
        left = self._operand()
        while self._words[self._at] not in _ENDS:
            start, operator = left.start, self._words[self._at]
            self._at += 1
            if operator in ("<-", "<<-", "=") and left.kind == "name":
                value = self._expression()
                is_keyword = operator == "=" and is_argument
                kind = "keyword" if is_keyword else "assign" if operator == "<<-" else "declare"
                return Node(kind, start, value.end, [value], left.name)  # type: ignore[arg-type]
            right = self._operand()
            if operator == "->" and right.kind == "name":
                left = Node("declare", start, right.end, [left], right.name)
            elif operator in ("|>", "%>%") and right.kind == "call":
                left = Node("call", start, right.end, [right.children[0], left, *right.children[1:]], right.name)
            else:
                left = other(start, right.end, [left, right])
        return left

    def _operand(self) -> Node:
        while self._take("\n", "!", "-", "~"):
            pass
        if self._words[self._at] in _ENDS:
            return other(self._end, self._end)
        while self._words[self._at + 1] in ("::", ":::") and self._words[self._at + 2]:
            self._at += 2
        node = self._primary()
        while (bracket := self._words[self._at]) in ("(", "["):
            self._at += 1
            arguments, start = self.sequence(_CLOSERS[bracket]), node.start
            if bracket == "[" or node.kind != "name":
                node = other(start, self._end, [node, *arguments])
            elif node.name in ("c", "return"):
                node = Node("list" if node.name == "c" else "exit", start, self._end, arguments)
            else:
                node = Node("call", start, self._end, [other(start, start), *arguments], node.name.rpartition("$")[2])
        return node

    def _primary(self) -> Node:
        token = self._tokens[self._at]
        word, start = token[0], token.start()
        self._at += 1
        if token["raw"]:
            return Node("literal", *token.span(), text=self._source.slice(*token.span("inside")))
        if token["string"]:
            return Node("literal", *token.span(), text=unescaped(self._source.slice(start + 1, token.end() - 1), "r"))
        if word in _CLOSERS:
            inside = self.sequence(_CLOSERS[word])
            return inside[0] if word == "(" and len(inside) == 1 else other(start, self._end, inside)
        if word in ("function", "\\", "if", "for", "while") and self._take("("):
            return self._compound(word, start)
        return Node("name", *token.span(), name=word) if token["name"] else other(*token.span())

    def _compound(self, word: str, start: int) -> Node:
        first = self._words[self._at]
        head, body = self.sequence(")"), self._expression()
        if word == "if":
            arms = [body, self._expression() if self._take_past_lines("else") else other(body.end, body.end)]
            if all(arm.kind == "literal" for arm in arms):
                return Node("choice", start, self._end, arms)
            return other(start, self._end, [*head, Node("branch", start, self._end, arms)])
        if word in ("for", "while"):
            variable = [Node("declare", start, start, name=first)] * (word == "for")
            return Node("loop", start, self._end, [*head, *variable, body])
        parameters = [Node("declare", each.start, each.end, name=each.name) for each in head]
        return Node("function", start, self._end, [*head, *parameters, body])
