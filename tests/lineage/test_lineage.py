"""The base columns behind each column that a script writes. The cases' answers are model-labelled."""

import json

import pytest
from support import CASES

import sqlguard

LINEAGE = json.loads((CASES / "lineage.json").read_text())


@pytest.mark.parametrize("case", LINEAGE, ids=lambda case: case["name"])
def test_a_written_column_has_the_sources_that_make_it(case):
    script = sqlguard.read_sql(case["sql"], dialect=case["dialect"], files=case.get("files"))
    found = {}
    for row in script.outputs():
        if row.target:
            found.setdefault(f"{row.target}.{row.name}".lower(), set()).update(map(str.lower, row.sources))
    optional = case.get("outputs_optional", {})
    wanted = {column: set(sources) for column, sources in case["outputs"].items()}
    assert {column: sources - set(optional.get(column, ())) for column, sources in found.items()} == wanted
    assert not script.gaps()
