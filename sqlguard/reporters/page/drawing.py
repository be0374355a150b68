"""Lay out the tables near each table, in layers from left to right."""

from __future__ import annotations

from collections import defaultdict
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
    """A box is a table, its column and its row. A line is an arc's number and its two boxes."""

    boxes: list[tuple[int, int, float]]
    lines: list[tuple[int, ...]]
    left_out: int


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
        left_out = 0
        for direction in (-1, 1):
            layer, seen = {table: 0}, {table}
            for distance, limit in enumerate(self._limits, 1):
                steps = [(box, *step) for each, box in layer.items() for step in self._next[direction, each]]
                reached = list(dict.fromkeys(other for _, other, _ in steps if other not in seen))[:limit]
                if distance == 1:
                    left_out += len(self._next[direction, table]) - len(reached)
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
        return Drawing([(each, column - left, row - top) for each, column, row in boxes], lines, left_out)
