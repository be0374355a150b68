"""Lay out the tables near each table, in layers from left to right."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from statistics import fmean
from typing import NamedTuple

# More would be a hairball. The table's page lists them all.
_NEAREST = 12
_NEXT_NEAREST = 8


class Arc(NamedTuple):
    """An edge between two numbered tables."""

    source: int
    target: int
    weight: int


class Drawing(NamedTuple):
    """A line is an arc's number and its two boxes. A box is a table, its column, its row, and how many of the arcs
    that lead on from it are not drawn: to the left, and to the right.
    """

    boxes: list[tuple[int, int, float, int, int]]
    lines: list[tuple[int, ...]]


class Neighbourhoods:
    """Flows are drawn two steps upstream and downstream; joins one step, by the side that each table is on."""

    def __init__(self, arcs: Iterable[Arc], steps: int) -> None:
        self._limits = (_NEAREST, _NEXT_NEAREST)[:steps]
        # By direction and table: each neighbour and the arc to it, the heaviest first.
        self._next: dict[tuple[int, int], list[tuple[int, int]]] = defaultdict(list)
        for number, arc in sorted(enumerate(arcs), key=lambda each: -each[1].weight):
            if arc.source != arc.target:
                self._next[1, arc.source].append((arc.target, number))
                self._next[-1, arc.target].append((arc.source, number))

    def of(self, table: int) -> Drawing | None:
        # Until the end, columns and rows count from the table in the middle.
        boxes: list[tuple[int, int, float]] = [(table, 0, 0)]
        lines: list[tuple[int, ...]] = []
        for direction in (-1, 1):
            layer, seen = {table: 0}, {table}
            for distance, limit in enumerate(self._limits, 1):
                steps = [(box, *step) for each, box in layer.items() for step in self._next[direction, each]]
                reached = list(dict.fromkeys(other for _, other, _ in steps if other not in seen))[:limit]
                # Each stands level with those that lead to it, as far as it can, so that few lines cross.
                levels = {each: fmean(boxes[box][2] for box, other, _ in steps if other == each) for each in reached}
                reached.sort(key=levels.__getitem__)
                layer = {other: len(boxes) + at for at, other in enumerate(reached)}
                seen.update(reached)
                boxes += [(each, direction * distance, at - (len(reached) - 1) / 2) for at, each in enumerate(reached)]
                lines += [(arc, *(box, layer[other])[::direction]) for box, other, arc in steps if other in layer]
        if not lines:
            return None
        left, top = min(column for _, column, _ in boxes), min(row for _, _, row in boxes)
        drawn = Counter(end for _, source, target in lines for end in ((1, source), (-1, target)))

        def cut(box: int, direction: int) -> int:
            each, column, _ = boxes[box]
            # Joins do not form chains, so only those of the table in the middle count.
            leads_on = column * direction >= 0 if self._limits[1:] else not column
            return len(self._next[direction, each]) - drawn[direction, box] if leads_on else 0

        return Drawing([(t, c - left, r - top, cut(at, -1), cut(at, 1)) for at, (t, c, r) in enumerate(boxes)], lines)
