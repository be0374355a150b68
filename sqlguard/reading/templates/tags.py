"""Jinja tags with their offsets, and the dbt calls in them."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from jinja2 import Environment, TemplateSyntaxError

from sqlguard.model.names import TableName

_HOOKS = ("pre_hook", "post_hook", "sql_header")


@dataclass
class Tag:
    kind: str
    start: int
    end: int = 0
    words: list[str] = field(default_factory=list)
    offsets: list[int] = field(default_factory=list)

    def _is_string(self, index: int) -> bool:
        return index < len(self.words) and self.words[index][0] in "'\""

    def outline(self) -> str:
        """The expression without its arguments, which may hold literals."""
        head = self.words[: self.words.index("(")] if "(" in self.words else self.words
        if self.words[:2] in (["var", "("], ["env_var", "("]) and self._is_string(2):
            return f"{self.words[0]}({self.words[2]})"
        outline = "".join(word for word in head if word.isidentifier() or word == ".")
        return outline + "(...)" * ("(" in self.words)

    def table(self, start: int, stop: int) -> TableName | None:
        """The table that the words name, if they are `this` or one call of ref() or source()."""
        words = self.words[start:stop]
        if words == ["this"]:
            return TableName("this", dbt="this")
        if words[1:2] != ["("] or words[-1] != ")" or words.count(")") > 1:
            return None
        arguments = " ".join(words[2:-1]).split(" , ")
        positional = [argument.removesuffix(" ,") for argument in arguments if " = " not in argument]
        if not all(text[:1] in ("'", '"') and " " not in text for text in positional):
            return None
        names = [text[1:-1] for text in positional]
        if words[0] == "ref" and names:
            return TableName(names[-1], dbt="ref")
        if words[0] == "source" and len(names) == 2:
            return TableName(names[1], names[0], dbt="source")
        return None

    def tables(self) -> list[tuple[int, int, TableName]]:
        """Every ref() and source() inside the tag."""
        found = []
        for start, word in enumerate(self.words):
            if word in ("ref", "source") and ")" in self.words[start:]:
                last = self.words.index(")", start)
                if table := self.table(start, last + 1):
                    found.append((self.offsets[start], self.offsets[last] + 1, table))
        return found

    def keyword_strings(self) -> dict[str, str]:
        """The keyword arguments of `config()`. One that is not a plain string has the value `{{ }}`."""
        words = self.words
        return {
            words[at - 1]: words[at + 1][1:-1] if self._is_string(at + 1) and words[at + 2] in ",)" else "{{ }}"
            for at in range(1, len(words) - 2)
            if words[at] == "=" and words[at - 1] in ("schema", "alias", "database", "materialized")
        }

    def hooks(self) -> Iterator[tuple[int, int]]:
        """The ranges of the SQL strings that `config()` runs around the model."""
        keyword = ""
        for at, word in enumerate(self.words):
            if word == "=":
                keyword = self.words[at - 1]
            elif keyword in _HOOKS and self._is_string(at) and " " in word:
                yield self.offsets[at] + 1, self.offsets[at] + len(word) - 1


def lex_tags(environment: Environment, text: str) -> Iterator[Tag]:
    """The lexer gives no offsets and drops whitespace beside `-` marks, so each token is looked up."""
    position = 0
    tag = Tag("", 0)
    for _, kind, value in environment.lex(text):
        if kind == "data":
            position = text.find(value, position) + len(value)
            continue
        word = value.strip()
        start = text.find(word, position)
        position = start + len(word)
        if kind in ("raw_begin", "raw_end"):
            yield Tag("raw", start, position)
        elif kind.endswith("_begin"):
            tag = Tag(kind.removesuffix("_begin"), start)
        elif kind.endswith("_end"):
            tag.end = position
            yield tag
        elif word:
            tag.words.append(word)
            tag.offsets.append(start)
    if tag.kind and not tag.end:
        raise TemplateSyntaxError("a tag is never closed", 1)
