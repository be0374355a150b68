"""Choose the outcomes of the tests that cannot be decided, so that a few renderings together take every branch.

Within one rendering the outcomes agree: some value of each subject would give them all.
"""

import operator
from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from itertools import islice
from typing import Any

from sqlguard.reading.templates.values import UNDEFINED, Test

Assumed = dict[Test, bool]
# A place in a template, with one outcome of a test there.
_Turn = tuple[Hashable, Test, bool]

_HOLDS: dict[str, Callable[[Any, Any], bool]] = {
    "true": lambda value, _: bool(value),
    "defined": lambda value, _: value is not UNDEFINED,
    "==": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
    "in": lambda value, operand: value in operand,
}


class Choices:
    """`given` holds in every rendering."""

    def __init__(self, given: Assumed) -> None:
        self._given = given
        # A default is a guess, such as that of a variable which nothing sets. These are to be treated as unknown.
        self.doubted = frozenset[str]()
        self._taken: set[_Turn] = set()
        self._fatal: set[_Turn] = set()
        self._noted: set[_Turn] = set()
        self._repeated: set[_Turn] = set()
        # Each turn that was passed by, with the rendering's outcomes and how many of them came before it.
        self._pending: deque[tuple[_Turn, Assumed, int]] = deque()
        self.restart()

    def restart(self) -> None:
        """Begin a rendering in which nothing is assumed yet."""
        self.assumed: Assumed = {}
        self.turns: list[_Turn] = []
        self.is_aiming = False
        self._about: dict[str, Assumed] = defaultdict(dict)
        for test, outcome in self._given.items():
            self._assume(test, outcome)

    def advance(self) -> bool:
        """Begin a rendering that aims at a turn which none has taken. False if there is no such turn."""
        while self._pending:
            turn, earlier, count = self._pending.popleft()
            if turn in self._taken:
                continue
            self.restart()
            if self._assume(turn[1], turn[2]):
                for test, outcome in islice(earlier.items(), count):
                    self._assume(test, outcome)
                self.is_aiming = True
                return True
        return False

    def decide(self, place: Hashable, test: Test, first: bool = True, needs_both: bool = True) -> bool:
        """The outcome in this rendering. Unless it `needs_both`, none is made just to see the other outcome."""
        if test not in self.assumed:
            usual, other = (place, test, first), (place, test, not first)
            is_spent = usual in self._fatal or (needs_both and usual in self._taken and other not in self._taken)
            outcome = first != (is_spent and other not in self._fatal)
            if not self._assume(test, outcome):
                self._assume(test, not outcome)
        outcome = self.assumed[test]
        self.turns.append((place, test, outcome))
        if (missed := (place, test, not outcome)) not in self._noted and (needs_both or outcome != first):
            self._noted.add(missed)
            self._pending.append((missed, self.assumed, len(self.assumed)))
        return outcome

    def finish(self) -> None:
        self._taken.update(self.turns)

    def repeat(self) -> None:
        """No real run may give this rendering, so its turns are each aimed at once more."""
        self._pending += [(turn, {}, 0) for turn in dict.fromkeys(self.turns) if turn not in self._repeated]
        self._repeated.update(self.turns)

    def abandon(self) -> None:
        """The template raised an error, so no real run takes the last turn."""
        for place, test, outcome in self.turns[-1:]:
            self._fatal.add((place, test, outcome))
            self._taken.add((place, test, outcome))
            self._taken.discard(other := (place, test, not outcome))
            if other not in self._fatal:
                self._pending.appendleft((other, self.assumed, len(self.assumed)))

    def _assume(self, test: Test, outcome: bool) -> bool:
        """Returns whether that agrees with what is assumed already."""
        if test in self.assumed:
            return self.assumed[test] == outcome
        about = self._about[test.subject]
        if about and not _is_possible(about | {test: outcome}):
            return False
        self.assumed[test] = about[test] = outcome
        return True


def _is_possible(assumed: Assumed) -> bool:
    """If any value passes the tests, one that they mention does, or one just beside it, or one unlike them all."""
    named = [value for test in assumed for value in (test.operand if test.operator == "in" else [test.operand])]
    beside: list[object] = [
        value + step for value in named if isinstance(value, (int, float)) for step in (-0.001, 0.001)
    ]
    beside += [f"{value}\0" for value in named if isinstance(value, str)]
    candidates = (*named, *beside, "\0", "", 0, UNDEFINED)
    return any(all(gives(value, test, outcome) for test, outcome in assumed.items()) for value in candidates)


def gives(value: object, test: Test, outcome: bool) -> bool:
    try:
        return _HOLDS[test.operator](value, test.operand) == outcome
    except TypeError:
        return not outcome
