"""Hostile and damaged input costs only itself, and says so. Each case runs in a process of its own."""

import pytest

AFTER = ";\nSELECT 1 FROM x FULL JOIN y ON y.i = x.i;\n"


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
REFUSED = {
    "subqueries": lambda: "SELECT * FROM (" * 10_000 + "SELECT 1 FROM a JOIN b ON b.i = a.i" + ") s" * 10_000,
    "brackets": lambda: "DELETE FROM a WHERE " + "(" * 50_000 + "1 = 1" + ")" * 50_000,
    "nested joins": lambda: "SELECT 1 FROM t" + " JOIN t" * 9000 + " ON 1 = 1" * 9000,
    "negations": lambda: "DELETE FROM a WHERE " + "NOT " * 50_000 + "x",
    "open quote": lambda: "DELETE FROM a WHERE x = 'open",
    "stray quote": lambda: "DELETE FROM a WHERE x = 'open\nDELETE FROM b WHERE y = 'shut'",
    "open name": lambda: "SELECT [open FROM a",
    "open comment": lambda: "/* a /* b */ SELECT 1",
}


def findings(folder, sql):
    folder.write({"a.sql": sql + AFTER})
    result = folder.spawn(
        "check",
        "--dialect",
        "tsql",
        "--format",
        "json",
        "--select",
        "unanalysed-sql,full-outer-join,cross-schema-join,missing-fk-join-key",
    )
    assert result.code == 1, result.err
    return [(finding["rule"], finding["severity"]) for finding in result.json["findings"]]


@pytest.mark.parametrize("name", READ_WHOLE)
def test_large_input_is_read(folder, name):
    assert findings(folder, READ_WHOLE[name]()) == [("full-outer-join", "error")]


@pytest.mark.parametrize("name", REFUSED)
def test_input_that_cannot_be_read_is_an_error_and_the_rest_is_checked(folder, name):
    assert findings(folder, REFUSED[name]()) == [("unanalysed-sql", "error"), ("full-outer-join", "error")]


@pytest.mark.parametrize("data", [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "DELETE FROM a".encode("utf-16-le")])
def test_a_binary_file_is_an_error(folder, data):
    [finding] = folder.write({"a.sql": data}).data("check")["findings"]
    assert (finding["rule"], finding["severity"]) == ("unanalysed-sql", "error")
    assert "binary" in finding["message"]


def test_a_file_over_the_size_limit_is_refused_unread(folder):
    with (folder.root / "a.sql").open("wb") as file:
        file.truncate(257 * 2**20)
    [finding] = folder.data("check")["findings"]
    assert "over the limit of 256 MB" in finding["message"]


def test_a_dangling_link_is_an_error_and_an_empty_file_is_not(folder):
    folder.write({"empty.sql": "", "comment.sql": "-- nothing"})
    (folder.root / "link.sql").symlink_to("gone.sql")
    assert folder.findings() == [("link.sql", 1, "unanalysed-sql")]
