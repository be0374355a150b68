"""Hostile and damaged input costs only itself, and says so. Each case runs in a process of its own."""

import pytest
from large_inputs import READ_WHOLE

AFTER = ";\nSELECT 1 FROM x FULL JOIN y ON y.i = x.i;\n"
GUARDS = '[rules.protected-table-read]\ntables = ["a", "t"]\n'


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


def findings(folder, sql, config=""):
    folder.write({"a.sql": sql + AFTER, "sqlguard.toml": config})
    result = folder.spawn(
        "check",
        "--dialect",
        "tsql",
        "--format",
        "json",
        "--select",
        "unanalysed-sql,full-outer-join,cross-schema-join,missing-fk-join-key,protected-table-read",
    )
    assert result.code == 1, result.err
    return [(finding["rule"], finding["severity"]) for finding in result.json["findings"]]


@pytest.mark.parametrize("name", READ_WHOLE)
def test_large_input_is_read(folder, name):
    assert findings(folder, READ_WHOLE[name]()) == [("full-outer-join", "error")]


@pytest.mark.parametrize("name", REFUSED)
def test_input_that_cannot_be_read_is_an_error_where_it_is_guarded_and_the_rest_is_checked(folder, name):
    assert findings(folder, REFUSED[name](), GUARDS) == [("unanalysed-sql", "error"), ("full-outer-join", "error")]


@pytest.mark.parametrize("data", [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "DELETE FROM a".encode("utf-16-le")])
@pytest.mark.parametrize(("config", "severity"), [("", "warning"), (GUARDS, "error")])
def test_a_binary_file_is_an_error_where_a_policy_guards_something(folder, data, config, severity):
    [finding] = folder.write({"a.sql": data, "sqlguard.toml": config}).data("check")["findings"]
    assert (finding["rule"], finding["severity"]) == ("unanalysed-sql", severity)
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
