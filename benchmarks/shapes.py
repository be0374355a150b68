"""Scripts that strain one part of a check, at any size."""

import random
from collections.abc import Callable


def _or_terms(count: int) -> str:
    return "SELECT 1 FROM a JOIN b ON " + " OR ".join(f"a.x{n} = b.x" for n in range(count))


def _union_branches(count: int) -> str:
    branches = "\nUNION ALL ".join(f"SELECT id, parent_id FROM t{n}" for n in range(count))
    return f"CREATE VIEW v AS {branches};\nSELECT 1 FROM v AS a JOIN v AS b ON b.parent_id = a.id;"


def _select_items(count: int) -> str:
    rng = random.Random(0)
    names = ["".join(rng.choices("abcdefghijklmnop", k=9)) for _ in range(count // 2)]
    near = [f"{name[:4]}z{name[5:]}" for name in names]
    return f"SELECT {', '.join(names + near)} FROM t;\nSELECT {', '.join(names)} FROM t;"


def _seed_rows(count: int) -> str:
    rows = ",\n".join(f"({n}, 'City {n}', app.state_id('S{n % 50}'), @now)" for n in range(count))
    return f"DECLARE @now date;\nINSERT INTO city (id, name, state_id, added) VALUES\n{rows};"


# Each is T-SQL, and has the larger of the two sizes at which it is timed.
SHAPES: dict[str, tuple[Callable[[int], str], int]] = {
    "OR terms in a join": (_or_terms, 5000),
    "UNION branches in a self-joined view": (_union_branches, 1000),
    "look-alike names in a select list": (_select_items, 4000),
    "seed rows with calls": (_seed_rows, 100_000),
}
