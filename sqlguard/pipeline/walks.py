"""Walks over a directed graph that is given as a function. None of them recurses."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator


def post_order[Item: Hashable](starts: Iterable[Item], leads_to: Callable[[Item], Iterable[Item]]) -> Iterator[Item]:
    """Everything reached, each after all that it leads to, as far as cycles allow."""
    seen: set[Item] = set()
    stack: list[tuple[Item | None, Iterator[Item]]] = [(None, iter(starts))]
    while stack:
        for item in stack[-1][1]:
            if item not in seen:
                seen.add(item)
                stack.append((item, iter(leads_to(item))))
                break
        else:
            if (done := stack.pop()[0]) is not None:
                yield done


def components[Item: Hashable](
    starts: Iterable[Item], leads_to: Callable[[Item], Iterable[Item]]
) -> Iterator[list[Item]]:
    """The groups of items that all lead to one another. An item in no cycle is a group of its own."""
    reached = list(post_order(starts, leads_to))
    led_from = defaultdict(list)
    for item in reached:
        for other in leads_to(item):
            led_from[other].append(item)
    grouped: set[Item] = set()
    for item in reversed(reached):
        if item not in grouped:
            group = list(post_order([item], lambda each: (one for one in led_from[each] if one not in grouped)))
            grouped.update(group)
            yield group


def shortest_cycle[Item: Hashable](start: Item, leads_to: Callable[[Item], Iterable[Item]]) -> list[Item]:
    """The items on the shortest way from one back to itself, beginning with it. Empty if there is none."""
    ways: dict[Item, Item] = {}
    pending = deque([start])
    while pending and start not in ways:
        item = pending.popleft()
        for other in leads_to(item):
            if other not in ways:
                ways[other] = item
                pending.append(other)
    cycle = [ways[start]] if start in ways else []
    while cycle and cycle[-1] != start:
        cycle.append(ways[cycle[-1]])
    return cycle[::-1]
