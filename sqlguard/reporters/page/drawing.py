"""Lay out the tables near each table, in layers from left to right."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from fast_sugiyama import from_edges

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
        tables, lines, left_out = [table], [], 0
        for direction in (-1, 1):
            layer, seen = {table: 0}, {table}
            for limit in self._limits:
                steps = [(box, *step) for each, box in layer.items() for step in self._next[direction, each]]
                reached = list(dict.fromkeys(other for _, other, _ in steps if other not in seen))[:limit]
                left_out += len(self._next[direction, table]) - len(reached) if table in layer else 0
                layer = {other: len(tables) + at for at, other in enumerate(reached)}
                seen.update(reached)
                tables += reached
                lines += [(arc, *(box, layer[other])[::direction]) for box, other, arc in steps if other in layer]
        if not lines:
            return None
        places = _places(tuple([(one, other) for _, one, other in lines]))
        return Drawing([(each, *place) for each, place in zip(tables, places, strict=True)], lines, left_out)


@cache
def _places(links: tuple[tuple[int, int], ...]) -> list[tuple[int, float]]:
    """Remembered, since most neighbourhoods have one of a few shapes."""
    positions = dict(from_edges(links, vertex_spacing=10, dummy_vertices=False)[0][0])
    top, first = max(y for _, y in positions.values()), min(x for x, _ in positions.values())
    return [
        (round((top - positions[box][1]) / 10), round((positions[box][0] - first) / 10, 2)) for box in sorted(positions)
    ]
