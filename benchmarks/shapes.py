"""Scripts that strain one part of a check, at any size."""

from collections.abc import Callable


def _or_terms(count: int) -> str:
    return "SELECT 1 FROM a JOIN b ON " + " OR ".join(f"a.x{n} = b.x" for n in range(count))


def _union_branches(count: int) -> str:
    branches = "\nUNION ALL ".join(f"SELECT id, parent_id FROM t{n}" for n in range(count))
    return f"CREATE VIEW v AS {branches};\nSELECT 1 FROM v AS a JOIN v AS b ON b.parent_id = a.id;"


def _select_items(count: int) -> str:
    names = ["".join(chr(ord("a") + int(digit)) * 2 for digit in f"{n:05}") for n in range(count)]
    return f"WITH c AS (SELECT {', '.join(names)} FROM t) SELECT {', '.join(f'c.{name}' for name in names)} FROM c;"


def _seed_rows(count: int) -> str:
    rows = ",\n".join(f"({n}, 'City {n}', app.state_id('S{n % 50}'), @now)" for n in range(count))
    return f"DECLARE @now date;\nINSERT INTO city (id, name, state_id, added) VALUES\n{rows};"


# Each is T-SQL, and has the larger of the two sizes at which it is timed.
SHAPES: dict[str, tuple[Callable[[int], str], int]] = {
    "OR terms in a join": (_or_terms, 5000),
    "UNION branches in a self-joined view": (_union_branches, 1000),
    "items in a select list": (_select_items, 5000),
    "seed rows with calls": (_seed_rows, 100_000),
}
