"""Work out the text of dynamic SQL from literals, concatenations and variables."""

import re
from collections.abc import Callable

from sqlguard.model import limits
from sqlguard.model.dialects import word_set
from sqlguard.reading.excerpt import Excerpt, concatenate, joined
from sqlguard.reading.tokens import STRING, Tokens

# A string being built, and the strings that an expression may be, one for each path through the code.
Text = tuple[Excerpt, ...]
Choices = list[Text]

# Stands for text that could have been known.
PAST_LIMIT = "{past the limit}"
PAST_LIMIT_REASON = (
    f"dynamic SQL is over the limit of {limits.DYNAMIC_CHARACTERS >> 20} MB, or of {limits.NESTING} nested expressions"
)
_CHOICES = ("IF", "IIF", "IFF")
_KEEPS_FIRST_ARGUMENT = word_set("CAST COALESCE IFNULL ISNULL LOWER LTRIM NVL QUOTE_IDENT RTRIM TO_CLOB TRIM UPPER")
_AFTER_AN_EXPRESSION = word_set("; , ( )") | {""}
_FORMAT_FIELD = re.compile(r"%(?:(\d+)\$)?[-'+]*\d*(?:\.\d+)?([sILdifgxtT%])")


class Variables:
    """What each variable of a batch may hold."""

    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self._values: dict[str, Choices] = {}
        self._unused: dict[str, int] = {}
        # What each variable held before the IF that it was last set in; and those not yet set again since an ELSE.
        self._before_if: dict[str, Choices | None] = {}
        self._before_else: dict[str, Choices | None] = {}
        self._branches = 0
        self._depth = 0
        # The variables whose text is pieced together; and those with known text that an expression has read.
        self._assembled: set[str] = set()
        self._read: set[str] = set()
        self._has_chosen = False

    def branch(self, index: int) -> None:
        words = self._tokens.words
        self._branches += 1
        if words[index] == "IF" and words[index - 1] != "ELSE":
            self._before_if, self._before_else = {}, {}
        elif words[index] in ("ELSE", "ELSIF", "ELSEIF"):
            self._before_else = dict(self._before_if)

    def assign(self, name_at: int, operator: int) -> None:
        name = self._name(name_at)
        current = self._values.get(name)
        self._before_if.setdefault(name, current)
        # What the IF arm appended is not there when the ELSE arm runs.
        if before := self._before_else.pop(name, None):
            self._values[name] = before
        choices, _, is_assembled = self.expression(operator + 1)
        if self._tokens.words[operator - 1 : operator + 1] == ["+", "="]:
            choices, is_assembled = joined([self._variable(name_at), choices]), True
        if current and name in self._unused:
            # A value that was never read, and is replaced only after a branch, may be the one that runs.
            if self._unused[name] != self._branches:
                choices = [text for text in current if self._is_known(text)] + choices
        elif current and before:
            choices = (current[:-1] or current) + choices[-1:]
        self._values[name] = choices
        self._unused[name] = self._branches
        if is_assembled or len(choices) > 1:
            self._assembled.add(name)
        else:
            self._assembled.discard(name)

    def expression(self, index: int) -> tuple[Choices, int, bool]:
        """As `_evaluate`, and whether the text rests on a guess at the path that the code takes."""
        self._read, self._has_chosen = set(), False
        choices, stop = self._evaluate(index)
        is_assembled = any(name in self._assembled or self._values[name] != choices for name in self._read)
        return choices, stop, is_assembled or self._has_chosen

    def _evaluate(self, index: int) -> tuple[Choices, int]:
        """The values of the expression that starts at `index`, and the index after it."""
        words = self._tokens.words
        terms = []
        self._depth += 1
        while True:
            start = index
            term, index = self._term(start)
            if (after := self._past_subscripts(index)) > index:
                term, index = self._hole(start, after), after
            terms.append(term)
            while words[index] in ("::", "COLLATE"):
                index = self._past_type(index + 1)
            if words[index] in ("||", self._tokens.dialect.concatenation):
                index += 1
            elif words[index] != STRING or words[index - 1] != STRING:
                break
        # An operator that is not followed may add anything.
        if words[index] not in _AFTER_AN_EXPRESSION and not self._tokens.is_name(index):
            terms.append(self._hole(index, index + 1))
        self._depth -= 1
        choices = joined(terms)
        if any(sum(len(piece.text) for piece in text) > limits.DYNAMIC_CHARACTERS for text in choices):
            return self._past_limit(index - 1, index), index
        return choices, index

    def _past_type(self, index: int) -> int:
        tokens = self._tokens
        index = tokens.skip(max(tokens.dotted(index)[1], index + 1), ("PRECISION", "VARYING"))
        return self._past_subscripts(tokens.after(index) if index in tokens.closers else index)

    def _past_subscripts(self, index: int) -> int:
        """Past any `[1]`, `.field` and `.method()` at `index`."""
        tokens = self._tokens
        while tokens.words[index] == "[" or (tokens.words[index] == "." and tokens.is_name(index + 1)):
            last = index + 1 if tokens.words[index] == "." else tokens.find(("]", ";"), index, tokens.count - 1)
            index = tokens.after(last + 1) if last + 1 in tokens.closers else last + 1
        return index

    def _term(self, index: int) -> tuple[Choices, int]:
        tokens = self._tokens
        index = tokens.skip(index, ("+",))
        word = tokens.words[index]
        if word == STRING:
            return [(tokens.string(index),)], index + 1
        if self._depth > limits.NESTING:
            return self._past_limit(index, tokens.after(index)), tokens.after(index)
        if word == "(" and tokens.words[index + 1] != "SELECT":
            return self._evaluate(index + 1)[0], tokens.after(index)
        if word == "(" and tokens.words[index + 2] in _CHOICES and tokens.after(index + 3) == tokens.closers.get(index):
            return self._evaluate(index + 2)[0], tokens.after(index)
        if word == "CASE":
            return self._case(index)
        stop = max(tokens.dotted(index)[1], index + (word not in ("", ";", "(")))
        if stop in tokens.closers:
            return self._call(word, index, stop), tokens.after(stop)
        if word[:1].isdigit():
            return [(tokens.stand_in(index, stop, word),)], stop
        return (self._variable(index) if stop == index + 1 else self._hole(index, stop)), stop

    def _variable(self, index: int) -> Choices:
        name = self._name(index)
        self._unused.pop(name, None)
        if name in self._assembled or any(map(self._is_known, self._values.get(name, ()))):
            self._read.add(name)
        return self._values.get(name) or self._hole(index, index + 1)

    def _case(self, index: int) -> tuple[Choices, int]:
        """One result stands for all: the longest, which shows the most."""
        words, start = self._tokens.words, index
        results: Choices = []
        self._has_chosen = True
        index += 1
        while words[index] not in ("END", ";", ""):
            if words[index] in ("THEN", "ELSE"):
                choices, index = self._evaluate(index + 1)
                results += choices
            else:
                index = self._tokens.after(index)
        longest = max(results, key=lambda text: sum(len(piece.text) for piece in text), default=None)
        return ([longest] if longest else self._hole(start, index)), index + (words[index] == "END")

    def _call(self, function: str, start: int, opener: int) -> Choices:
        tokens = self._tokens
        stop = tokens.after(opener)
        ranges = list(tokens.split(opener + 1, stop - 1))

        def argument(position: int) -> Choices:
            return self._evaluate(ranges[position][0])[0] if position < len(ranges) else self._hole(start, stop)

        def constant(text: str) -> Choices:
            return [(tokens.stand_in(start, stop, text),)]

        if function in _KEEPS_FIRST_ARGUMENT or (function == "QUOTENAME" and len(ranges) == 1):
            return argument(0)
        if function in ("QUOTE_LITERAL", "QUOTE_NULLABLE", "QUOTE"):
            return constant("''")
        if function == "QUOTENAME":
            return constant("''") if _text(argument(1)[0]) == "'" else argument(0)
        if function == "CONVERT" and len(ranges) > 1 and tokens.dialect.concatenation == "+":
            return argument(1)
        if function in ("CHAR", "NCHAR", "CHR") and (code := tokens.words[opener + 1]) in ("9", "10", "13", "39"):
            return constant("'" if code == "39" else "\n")
        if function in _CHOICES and len(ranges) == 3:
            # As for CASE, the longer result stands for both.
            self._has_chosen = True
            return [max([*argument(1), *argument(2)], key=lambda text: len(_text(text)))]
        if function == "CONCAT":
            return joined([argument(position) for position in range(len(ranges))])
        if function == "CONCAT_WS":
            return joined([term for at in range(1, len(ranges)) for term in (argument(0), argument(at))][1:])
        if function == "REPLACE" and (old := _text(argument(1)[0])) and "'" not in old:
            new = argument(2)[-1]
            return [_substitute(text, re.compile(re.escape(old)), lambda _: new) for text in argument(0)]
        if function in ("FORMAT", "FORMATMESSAGE") and ranges:
            return [self._formatted(text, argument, constant) for text in argument(0)]
        return self._hole(start, stop)

    @staticmethod
    def _formatted(text: Text, argument: Callable[[int], Choices], constant: Callable[[str], Choices]) -> Text:
        position = 0

        def fill(field: re.Match[str]) -> Text:
            nonlocal position
            if field[2] == "%":
                return constant("%")[0]
            position = int(field[1][:6]) if field[1] else position + 1
            return constant("''")[0] if field[2] in "LT" else argument(position)[-1]

        return _substitute(text, _FORMAT_FIELD, fill)

    def _hole(self, start: int, stop: int) -> Choices:
        """Labelled by a name alone, since the expression may hold literals."""
        tokens = self._tokens
        names = [at for at in range(start, stop) if tokens.is_name(at) and tokens.words[at + 1] != "("]
        label = tokens.holes.restore(tokens.items[names[0]].text) if names else "..."
        return [(tokens.stand_in(start, stop, tokens.holes.marker(f"{{{label}}}")),)]

    def _past_limit(self, start: int, stop: int) -> Choices:
        return [(self._tokens.stand_in(start, stop, self._tokens.holes.marker(PAST_LIMIT)),)]

    def _name(self, index: int) -> str:
        text = self._tokens.items[min(index, self._tokens.count - 1)].text
        return self._tokens.holes.restore(text).lstrip(":$").lower()

    def _is_known(self, text: Text) -> bool:
        holes = self._tokens.holes
        return not holes.is_blank(_text(text)) or PAST_LIMIT in holes.restore(_text(text))


def _text(text: Text) -> str:
    return "".join(piece.text for piece in text)


def _substitute(text: Text, pattern: re.Pattern[str], fill: Callable[[re.Match[str]], Text]) -> Text:
    whole = concatenate(text)
    pieces: list[Excerpt] = []
    done = 0
    for match in pattern.finditer(whole.text):
        pieces += [whole.slice(done, match.start()), *fill(match)]
        done = match.end()
    return (*pieces, whole.slice(done, len(whole.text)))
