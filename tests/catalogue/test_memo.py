"""A memo answers chains of any length as plain recursion would."""

import random

import pytest

from sqlguard.catalogue.memo import Memo, Tracker, flattened
from sqlguard.model.runtime import tuned_for_analysis


@pytest.mark.parametrize("seed", range(5))
def test_a_deep_graph_with_cycles_has_the_answers_and_inputs_of_plain_recursion(seed):
    chance, size = random.Random(seed), 1500
    edges = {n: [n + 1, *(chance.randrange(size) for _ in range(chance.randrange(3)))] for n in range(size)}
    tracker, plain = Tracker(), {}
    memo = Memo(tracker)

    def weight(node):
        if node % 100 == 0:
            tracker.note(("node", str(node)))
        return (1 + sum(memo.ask(0, weight, each) for each in edges.get(node, ()))) % 9973

    def plainly(node):
        if node not in plain:
            plain[node] = 0
            plain[node] = (1 + sum([plainly(each) for each in edges.get(node, ())])) % 9973
        return plain[node]

    with tuned_for_analysis():
        plainly(0)
        _, inputs = tracker.run(memo.ask, 0, weight, 0)
    assert {node: memo.ask(0, weight, node) for node in plain} == plain
    assert set(flattened(inputs)) == {("node", str(node)) for node in range(0, size + 1, 100)}
