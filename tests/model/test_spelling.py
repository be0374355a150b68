"""The nearest valid name, and the edit that puts it in place."""

import pytest

from sqlguard.api import Location, nearest_name, respelling

NEAREST = {
    "swapped letters": ("nigths", ["nights", "lights", "cost"], "nights"),
    "the case of the definition": ("wardid", ["Ward_ID", "Stay_ID"], "Ward_ID"),
    "a short name": ("di", ["id", "title"], "id"),
    "a rename": ("ward_name", ["ward_id", "ward_full_name"], "ward_full_name"),
    "nothing like it": ("fax", ["nights", "cost"], None),
}
EDITS = {
    "bare": ("nigths", "nights", "nights"),
    "quoted": ("[nigths]", "night count", "[night count]"),
    "needs quotes": ("nigths", "night count", None),
    "holds a quote": ("[nigths]", "a]b", None),
}


@pytest.mark.parametrize(("wrong", "known", "nearest"), NEAREST.values(), ids=NEAREST)
def test_the_nearest_name(wrong, known, nearest):
    assert nearest_name(wrong, known) == nearest


@pytest.mark.parametrize(("written", "right", "result"), EDITS.values(), ids=EDITS)
def test_a_respelling_keeps_the_quotes(written, right, result):
    edit = respelling(Location("a.sql", 1, 1, 1, len(written) + 1), "nigths", right)
    at = edit and edit.location
    assert (edit and written[: at.column - 1] + edit.text + written[at.end_column - 1 :]) == result
