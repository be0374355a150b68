"""Interpreter settings for the length of an analysis."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# Enough for the deepest nesting that is accepted, and for long chains of CTEs.
_RECURSION_LIMIT = 20_000
# Parsing makes millions of short-lived objects, and looking for cycles among them takes a third of its time.
COLLECT_AFTER = 300_000


@contextmanager
def tuned_for_analysis() -> Iterator[None]:
    limit, thresholds = sys.getrecursionlimit(), gc.get_threshold()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    gc.set_threshold(COLLECT_AFTER, 5, 5)
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        gc.set_threshold(*thresholds)


def process_count(jobs: int) -> int:
    """`jobs`, or with 0 the number of cores that this process may use."""
    return jobs or (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)
