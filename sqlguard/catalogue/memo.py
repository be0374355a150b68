"""Remember the answers to questions that lead to other questions."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from sqlguard.model import limits

Answer = TypeVar("Answer")


class Depth:
    """How many questions are open. One is shared by a whole project, since views lead from file to file."""

    open = 0


class Memo:
    def __init__(self, depth: Depth) -> None:
        self._depth = depth
        self._answers: dict[Hashable, Any] = {}

    def ask(self, unknown: Answer, compute: Callable[..., Answer], *arguments: Hashable) -> Answer:
        """A question that leads back to itself, or is too deep, has the answer `unknown`."""
        key = compute.__name__, arguments
        answers, depth = self._answers, self._depth
        if key not in answers:
            if depth.open >= limits.TRACE_STEPS:
                return unknown
            answers[key] = unknown
            depth.open += 1
            try:
                answers[key] = compute(*arguments)
            finally:
                depth.open -= 1
        answer: Answer = answers[key]
        return answer
