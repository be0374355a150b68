"""Remember answers, each with the inputs that it was worked out from."""

from collections.abc import Callable, Container, Hashable
from typing import Any, NamedTuple
from weakref import WeakSet

# A topic and a key, such as the files that create a table of one name.
Input = tuple[str, str]


class Derived(NamedTuple):
    """A question that stands for the inputs of its answer."""

    name: Input
    inputs: Inputs


# Answers share these, so that passing them on takes no time.
type Inputs = Input | Derived | frozenset[Inputs]

EVERYTHING: Input = ("everything", "")
TODAY: Input = ("today", "")
# An answer that has more inputs than this is taken to depend on every file.
_MOST_INPUTS = 2000
# Questions inside one another on Python's stack.
_MOST_NESTED = 200

type _Known = tuple[Any, Inputs | None]
type _Key = tuple[Callable[..., Any], tuple[Hashable, ...]]
# Where its answer is kept, its key there, and the answer that it has while it is open.
type _Question = tuple[dict[Hashable, _Known], _Key, Any]


class _TooDeep(BaseException):
    """Unwinds the open questions, so that the inner ones can be answered first."""


class Tracker:
    """Notes the inputs of the questions that are open. A project has one, since views lead from file to file."""

    def __init__(self) -> None:
        self.open = 0
        self.log: list[Inputs] = []
        # The open questions, outermost first. Only those from `_floor` on are on Python's stack.
        self._asked: list[_Question] = []
        self._floor = 0
        self.memos: WeakSet[Memo] = WeakSet()

    def note(self, inputs: Inputs) -> None:
        if self.open:
            self.log.append(inputs)

    def run[Answer](self, compute: Callable[..., Answer], *arguments: object) -> tuple[Answer, Inputs | None]:
        """An answer, and its inputs if it has any. They count for the question around it too."""
        log = self.log
        mark = len(log)
        self.open += 1
        try:
            answer = compute(*arguments)
        finally:
            self.open -= 1
        if len(log) == mark:
            return answer, None
        if len(log) > mark + 1:
            log[mark:] = (_joined(log[mark:]),)
        return answer, log[-1] if self.open else log.pop()

    def answer(self, question: _Question) -> _Known:
        depth = len(self._asked)
        if depth - self._floor >= _MOST_NESTED:
            raise _TooDeep
        return self._attempt(question) if depth else self._answer_in_stages(question)

    def _attempt(self, question: _Question) -> _Known:
        answers, key, unknown = question
        answers[key] = unknown, None
        self._asked.append(question)
        known = answers[key] = self.run(key[0], *key[1])
        self._asked.pop()
        return known

    def _answer_in_stages(self, question: _Question) -> _Known:
        """A chain of any length is answered from its far end, and each stage is then tried again."""
        stages, mark = [(0, question)], len(self.log)
        try:
            while stages:
                self._floor, question = stages[-1]
                self._withdraw(self._floor)
                del self.log[mark:]
                try:
                    known = self._attempt(question)
                    stages.pop()
                except _TooDeep:
                    # From the middle, so that a question with many parts is not unwound for each of them.
                    middle = self._floor + _MOST_NESTED // 2
                    stages.append((middle, self._asked[middle]))
        finally:
            self._floor = 0
            self._withdraw(0)
        return known

    def _withdraw(self, depth: int) -> None:
        while len(self._asked) > depth:
            answers, key, _ = self._asked.pop()
            del answers[key]

    def derived[Answer](self, name: Input, compute: Callable[..., Answer], *arguments: object) -> Answer:
        """An answer that counts as an input itself: it takes many files to make, is quick, and seldom changes."""
        answer, inputs = self.run(compute, *arguments)
        if inputs and self.open:
            self.log[-1] = Derived(name, inputs)
        return answer

    def forget(self, changed: Container[Input]) -> None:
        """Drop each memo's answers that rest on one of these inputs."""
        judged: dict[Inputs, bool] = {}

        def is_stale(inputs: Inputs) -> bool:
            if isinstance(inputs, Derived):
                return is_stale(inputs.inputs)
            if inputs not in judged:
                judged[inputs] = any(map(is_stale, inputs)) if isinstance(inputs, frozenset) else inputs in changed
            return judged[inputs]

        for memo in list(self.memos):
            memo.forget(is_stale)


def _joined(noted: list[Inputs]) -> Inputs:
    distinct = frozenset(noted)
    if len(distinct) == 1:
        return noted[0]
    return EVERYTHING if EVERYTHING in distinct else distinct


def flattened(inputs: Inputs | None, is_deep: bool = False) -> list[Input]:
    """Return each input once. A derived one is listed by its name, or if `is_deep` by the inputs behind it."""
    found: set[Input] = set()
    pending, seen = [inputs] if inputs else [], set()
    while pending:
        each = pending.pop()
        if isinstance(each, Derived):
            pending.append(each.inputs if is_deep else each.name)
        elif not isinstance(each, frozenset):
            found.add(each)
        elif each not in seen:
            seen.add(each)
            pending += each
        if len(found) > _MOST_INPUTS or each is EVERYTHING:
            return [EVERYTHING]
    return sorted(found)


class Memo:
    """Whatever outlives the check of one script, and depends on another file, must be remembered here."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        self._answers: dict[Hashable, _Known] = {}
        tracker.memos.add(self)

    def __len__(self) -> int:
        return len(self._answers)

    def keep[Answer](self, compute: Callable[..., Answer], *arguments: Hashable) -> Answer:
        """For what depends on no other file, and leads to no other question."""
        key = compute, arguments
        if key not in self._answers:
            self._answers[key] = compute(*arguments), None
        answer: Answer = self._answers[key][0]
        return answer

    def ask[Answer](self, unknown: Any, compute: Callable[..., Answer], *arguments: Hashable) -> Answer:
        """A question that leads back to itself has the answer `unknown`. `compute` may be stopped and run again."""
        key, tracker = (compute, arguments), self._tracker
        known = self._answers.get(key)
        if known is None:
            known = tracker.answer((self._answers, key, unknown))
        elif known[1] and tracker.open:
            tracker.log.append(known[1])
        answer: Answer = known[0]
        return answer

    def record(self, key: Hashable, answer: object, inputs: Inputs | None) -> None:
        """Keep an answer that a walk has found along with others. `inputs` are those that `Tracker.run` gave."""
        self._answers[key] = answer, inputs

    def recall(self, key: Hashable) -> Any:
        """Return the answer that was recorded, or None."""
        answer, inputs = self._answers.get(key, (None, None))
        if inputs:
            self._tracker.note(inputs)
        return answer

    def forget(self, is_stale: Callable[[Inputs], bool]) -> None:
        for key in [key for key, (_, inputs) in self._answers.items() if inputs and is_stale(inputs)]:
            del self._answers[key]

    def clear(self) -> None:
        self._answers.clear()
