"""Scripts of the largest shapes that are read whole."""


def cte_chain(count):
    ctes = "".join(f", c{n} AS (SELECT a.* FROM c{n - 1} a JOIN c{n - 1} b ON b.id = a.id)" for n in range(1, count))
    return f"WITH c0 AS (SELECT id FROM t){ctes} SELECT 1 FROM c{count - 1} c JOIN u ON u.id = c.id"


READ_WHOLE = {
    "values dump": lambda: (
        "INSERT INTO t VALUES " + "(1, 'it''s (a); row', NULL, -2.5),\n" * 150_000 + "(1, 'x', NULL, 1)"
    ),
    "row-by-row dump": lambda: "INSERT INTO t (a, b) VALUES (1, 'x');\n" * 50_000 + "SELECT 1",
    "mixed dump": lambda: (
        "".join(f"INSERT t{n % 3} VALUES (f(x, 'a' + N'b'), 1e5 * 2)\n" for n in range(50_000)) + "SELECT 1"
    ),
    "or terms": lambda: "SELECT 1 FROM a JOIN b ON " + " OR ".join(f"a.x{n} = b.x" for n in range(5000)),
    "additions": lambda: "SELECT " + " + ".join(["x"] * 20_000) + " FROM a",
    "unions": lambda: (
        "SELECT 1 FROM (" + " UNION ".join(f"SELECT x FROM t{n}" for n in range(2000)) + ") s JOIN u ON u.x = s.x"
    ),
    "cte chain": lambda: cte_chain(500),
    "temp chain": lambda: (
        "".join(f"SELECT * INTO #t{n + 1} FROM #t{n}\n" for n in range(3000))
        + "SELECT 1 FROM #t3000 t JOIN u ON u.i = t.i"
    ),
    "joins without on": lambda: "SELECT 1 FROM t " + " ".join(f"JOIN t{n}" for n in range(30)),
    "nesting at the limit": lambda: "SELECT * FROM (" * 190 + "SELECT 1 x" + ") s" * 190,
    "doubling dynamic SQL": lambda: "SET @s = 'x'\n" + "SET @s = @s + @s\n" * 60 + "EXEC p @s",
}
