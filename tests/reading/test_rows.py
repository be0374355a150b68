"""Long runs of seed rows are thinned, and each row that could be wrong in a way of its own is still read."""

import random

import pytest

from sqlguard.model.dialects import DIALECTS
from sqlguard.reading.excerpt import Excerpt, Holes
from sqlguard.reading.masking import mask

ROWS = 4500
LAYOUTS = {
    "one list": lambda rows: "INSERT INTO t VALUES\n" + ",\n".join(rows) + ";\n",
    "a statement each": lambda rows: "".join(f"INSERT INTO t VALUES {row};\n" for row in rows),
    "batches": lambda rows: "".join(
        f"INSERT t VALUES {', '.join(rows[at : at + 7])}\nGO\n" for at in range(0, len(rows), 7)
    ),
}
ODD_ITEMS = [
    (0, "NULL"),
    (0, "'seven'"),
    (0, "-1"),
    (0, "99999999999"),
    (1, "'abcdefghi'"),
    (2, "'opne'"),
    (3, "'2021-02-29'"),
    (3, "'2021-13-01'"),
    (4, "[app].[other_id] ('KS')"),
    (4, "app.state_id('KS', 1)"),
    (5, "@now2"),
    (5, "@now1, 1"),
]


def seed_rows(rng):
    return [
        [
            str(number),
            rng.choice(["'i''m a,b)'", f"'{''.join(rng.choices('abcdef', k=rng.randint(1, 8)))}'"]),
            rng.choice(["'open'", "'held'", "'paid'"]),
            f"'{rng.randint(2000, 2030)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}'",
            f"[app].[state_id] ('{rng.choice('KLMN')}S')",
            "@now1",
        ]
        for number in range(ROWS)
    ]


def spelled(rows):
    return [f"({', '.join(row)})" for row in rows]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_few_rows_stay_and_each_odd_one_is_among_them(layout):
    rng = random.Random(layout)
    for column, item in ODD_ITEMS:
        rows, at = seed_rows(rng), rng.randrange(ROWS)
        rows[at][column] = item
        text = LAYOUTS[layout](spelled(rows))
        batches = mask(Excerpt(text), DIALECTS["tsql"], Holes()).batches
        odd = spelled(rows)[at]
        [batch] = [each for each in batches if odd in each.code]
        assert batch.source.origin(batch.code.index(odd)) == text.index(odd)
        assert sum(len(each.code) for each in batches) < len(text) / 30


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_short_row_deep_in_a_seed_is_reported_on_its_line(folder, layout):
    rows = seed_rows(random.Random(0))
    rows[3333] = ["3333", "'short'"]
    table = "CREATE TABLE t (a int, b text, c text, d date, e int, f date);\nDECLARE @now1 date;\n"
    text = table + LAYOUTS[layout](spelled(rows))
    line = text.count("\n", 0, text.index("(3333, 'short')")) + 1
    folder.write({"a.sql": text, "sqlguard.toml": 'dialect = "tsql"'})
    assert folder.findings("--select", "column-count-mismatch") == [("a.sql", line, "column-count-mismatch")]
