"""Parsers count the bytes of UTF-8, and findings count characters."""

import re
from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate


def character_offsets(data: bytes) -> Callable[[int], int]:
    if data.isascii():
        return int
    runs = [run.span() for run in re.finditer(rb"[\x80-\xbf]+", data)]
    ends = [end for _, end in runs]
    skipped = list(accumulate((end - start for start, end in runs), initial=0))
    return lambda offset: offset - skipped[bisect_right(ends, offset)]
