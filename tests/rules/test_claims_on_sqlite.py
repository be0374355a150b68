"""Run generated queries on SQLite, to confirm that flagged joins do what their findings say."""

import itertools
import random
import sqlite3

from sqlguard.testing import findings_of

SCHEMA = """
CREATE TABLE customer (id INT PRIMARY KEY, x INT);
CREATE TABLE invoice (id INT PRIMARY KEY, customer_id INT REFERENCES customer, x INT);
CREATE TABLE line (invoice_id INT REFERENCES invoice, n INT, x INT, PRIMARY KEY (invoice_id, n));
CREATE TABLE payment (id INT PRIMARY KEY, invoice_id INT REFERENCES invoice, x INT);
CREATE TABLE note (invoice_id INT PRIMARY KEY REFERENCES invoice, x INT);
"""
LINKS = {
    "c": ("customer", "c.id = i.customer_id"),
    "l": ("line", "l.invoice_id = i.id"),
    "p": ("payment", "p.invoice_id = i.id"),
    "o": ("note", "o.invoice_id = i.id"),
}


def flagged(rule, queries):
    """For each query, whether the rule flags it."""
    findings = findings_of(rule, ";\n".join(queries), dialect="sqlite", files={"schema.sql": SCHEMA})
    lines = {finding.location.line for finding in findings}
    return [number in lines for number in range(1, len(queries) + 1)]


def full_database():
    """Each parent has every child that the keys allow, twice over."""
    database = sqlite3.connect(":memory:")
    database.executescript(SCHEMA)
    rows = {
        "customer": [(c, 1) for c in (1, 2)],
        "invoice": [(i, 1 + i % 2, 1) for i in range(1, 5)],
        "line": [(i, n, 1) for i in range(1, 5) for n in (1, 2)],
        "payment": [(p, 1 + p % 4, 1) for p in range(8)],
        "note": [(i, 1) for i in range(1, 5)],
    }
    for table, values in rows.items():
        database.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(values[0]))})", values)
    return database


def joined_tables(rng):
    aliases = rng.sample(sorted(LINKS), rng.randint(1, 3))
    clause = "invoice i"
    for alias in aliases:
        table, on = LINKS[alias]
        if alias == "l":
            table, on = rng.choice(
                [
                    (table, on),
                    (table, on + " AND l.n = 1"),
                    (table, on + " AND l.x > 0"),
                    ("(SELECT rowid, * FROM line WHERE x > 0)", on),
                    ("(SELECT invoice_id, MIN(rowid) rowid, MIN(x) x FROM line GROUP BY invoice_id)", on),
                    ("(SELECT invoice_id, MIN(rowid) rowid, MIN(x) x FROM line GROUP BY invoice_id, n)", on),
                ]
            )
        clause += f" {rng.choice(['JOIN', 'LEFT JOIN'])} {table} {alias} ON {on}"
    return ["i", *aliases], clause


def test_a_flagged_sum_counts_some_row_twice():
    rng, database, queries, repeats = random.Random(8), full_database(), [], []
    for _ in range(400):
        aliases, tables = joined_tables(rng)
        summed = rng.choice(aliases)
        keys = [key for key in ("i.id", "i.customer_id", "p.id", "c.id") if key[0] in aliases]
        group = rng.choice(["", "", f" GROUP BY {rng.choice(keys)}"])
        queries.append(f"SELECT SUM({summed}.x) FROM {tables}{group}")
        counts = database.execute(f"SELECT SUM({summed}.x), COUNT(DISTINCT {summed}.rowid) FROM {tables}{group}")
        repeats.append(any(total > rows for total, rows in counts))
    flags = flagged("fan-out-join", queries)
    assert [query for query, flag, repeat in zip(queries, flags, repeats, strict=True) if flag and not repeat] == []
    assert sum(flags) > 0.9 * sum(repeats) > 100


def test_a_flagged_update_has_several_values_to_choose_from():
    rng, database, queries, ambiguous = random.Random(9), full_database(), [], []
    for _ in range(150):
        aliases, tables = joined_tables(rng)
        source = rng.choice(aliases)
        target, key = rng.choice([("customer", "t.id = i.customer_id"), ("payment", "t.invoice_id = i.id")])
        queries.append(f"UPDATE {target} AS t SET x = {source}.x FROM {tables} WHERE {key}")
        database.execute(f"EXPLAIN {queries[-1]}")
        choices = f"SELECT COUNT(DISTINCT {source}.rowid) FROM {target} t, {tables} WHERE {key} GROUP BY t.id"
        ambiguous.append(any(count > 1 for (count,) in database.execute(choices)))
    flags = flagged("fan-out-join", queries)
    assert [query for query, flag, real in zip(queries, flags, ambiguous, strict=True) if flag and not real] == []
    assert sum(flags) > 0.9 * sum(ambiguous) > 40


def predicate(rng, depth):
    if depth and rng.random() < 0.7:
        form = rng.choice(["({} AND {})", "({} OR {})", "NOT ({})"])
        return form.format(predicate(rng, depth - 1), predicate(rng, depth - 1))
    terms = [
        "c.x",
        "i.x",
        "i.x",
        "1",
        "i.x + c.x",
        "ABS(i.x)",
        "COALESCE(i.x, 1)",
        "NULLIF(c.x, i.x)",
        "CAST(i.x AS INT)",
    ]
    terms += ["CASE WHEN i.x = 1 THEN 2 ELSE 1 END", "IFNULL(i.x, c.x)", "TYPEOF(i.x)"]
    forms = ["{} = {}", "{} <> {}", "{} < {}", "{} IS NULL", "{} IS NOT NULL", "{} IN ({}, {})", "{} NOT IN ({}, {})"]
    forms += [
        "{} BETWEEN {} AND {}",
        "{} NOT BETWEEN {} AND {}",
        "{} IS {}",
        "{} LIKE {}",
        "{} NOT LIKE {}",
        "{} IS TRUE",
    ]
    forms += ["{} IS NOT FALSE", "{} IN (SELECT x FROM note)", "{} NOT IN (SELECT x FROM note)"]
    forms += ["EXISTS (SELECT 1 FROM customer z WHERE z.x = {})"]
    return rng.choice(forms).format(*(f"({term})" for term in rng.choices(terms, k=3)))


def test_a_flagged_outer_join_returns_what_an_inner_join_does():
    rng, database = random.Random(10), sqlite3.connect(":memory:")
    database.executescript(SCHEMA)
    values = (None, 0, 1, 2)
    database.executemany("INSERT INTO customer VALUES (?, ?)", enumerate(values * 2))
    invoices = [(number, *row) for number, row in enumerate(itertools.product(range(4), values))]
    database.executemany("INSERT INTO invoice VALUES (?, ?, ?)", invoices)
    template = "SELECT c.id, i.id FROM customer c {} JOIN invoice i ON i.customer_id = c.id {} ORDER BY 1, 2"
    predicates = [predicate(rng, 2) for _ in range(600)]
    flags = flagged("nullified-outer-join", [template.format("LEFT", f"WHERE {each}") for each in predicates])
    assert 100 < sum(flags) < 500
    for each in itertools.compress(predicates, flags):
        outer, inner, moved = (
            database.execute(template.format(kind, f"{keyword} ({each})")).fetchall()
            for kind, keyword in (("LEFT", "WHERE"), ("INNER", "WHERE"), ("LEFT", "AND"))
        )
        assert outer == inner != moved, each
