"""The `encoding` setting, for `check`."""

import pytest

PROTECT = '[rules.protected-table-write]\ntables = ["dbo.Зарплата"]\n'
WRITE = "DELETE FROM dbo.[Зарплата] WHERE id = 1"

UNKNOWN_NAMES = {
    "quoted": ("tsql", WRITE),
    "bare": ("tsql", "SELECT оклад FROM pay"),
    "in dynamic SQL": ("tsql", f"EXEC('{WRITE}')"),
    "in a routine's body": ("postgres", "CREATE FUNCTION f() RETURNS void AS $$ SELECT 1 FROM оклад $$ LANGUAGE sql"),
}
HARMLESS = {
    "comments": "-- Зарплата\nSELECT 1 /* оклад */".encode("cp1251"),
    "a string": "SELECT 1 FROM pay WHERE kind = N'оклад' AND id = $(id)".encode("cp1251"),
    "bytes that Windows-1252 lacks": "-- 給与、賞与\nSELECT 1".encode("shift_jis"),
    "a no-break space": "SELECT\u00a01".encode("cp1252"),
}


@pytest.mark.parametrize("case", UNKNOWN_NAMES)
def test_a_name_in_an_unknown_code_page_is_a_warning_that_names_the_setting(folder, case):
    dialect, sql = UNKNOWN_NAMES[case]
    [finding] = folder.write({"a.sql": sql.encode("cp1251")}).data("check", "--dialect", dialect)["findings"]
    assert (finding["rule"], finding["severity"]) == ("unanalysed-sql", "warning")
    assert "`encoding`" in finding["message"]


@pytest.mark.parametrize("case", HARMLESS)
def test_other_text_in_an_unknown_code_page_passes(folder, case):
    assert folder.write({"a.sql": HARMLESS[case]}).findings("--dialect", "tsql") == []


@pytest.mark.parametrize("saved_as", ["utf-8", "cp1251"])
def test_the_setting_and_its_overrides_apply_to_files_that_are_not_unicode(folder, saved_as):
    config = f'dialect = "tsql"\nencoding = "cp1251"\n[[overrides]]\npaths = ["dos"]\nencoding = "cp866"\n{PROTECT}'
    files = {"a.sql": "cp1251", "b.sql": "utf-8", "c.sql": "utf-16", "dos/d.sql": "cp866"}
    folder.write({path: WRITE.encode(encoding) for path, encoding in files.items()})
    assert ("a.sql", 1, "unanalysed-sql") in folder.findings()
    folder.write({"sqlguard.toml": config.encode(saved_as)})
    assert folder.findings() == [(path, 1, "protected-table-write") for path in files]


def test_a_file_that_does_not_fit_the_setting_is_an_error(folder):
    folder.write({"sqlguard.toml": 'encoding = "ascii"', "a.sql": WRITE.encode("cp1251")})
    [finding] = folder.data("check")["findings"]
    assert "not text in Unicode or ascii" in finding["message"]


@pytest.mark.parametrize("name", ["cp9999", "base64"])
def test_an_unknown_encoding_exits_2(folder, name):
    result = folder.write({"sqlguard.toml": f'encoding = "{name}" # é', "a.sql": ""}).sqlguard("check")
    assert (result.code, f"unknown encoding '{name}'" in result.err) == (2, True)


def test_utf_16_whose_line_ends_were_converted_as_bytes_is_named_as_the_cause(folder):
    saved = "SELECT 1\r\nFROM a\r\nJOIN b ON b.id = a.id\r\n;\r\n".encode("utf-16")
    folder.write({"a.sql": saved.replace(b"\r", b"\r\n").replace(b"\0\n", b"\0\r\n")})
    (finding,) = folder.data("check")["findings"]
    assert finding["severity"] == "warning"
    assert "UTF-16, and a tool has changed its line ends" in finding["message"]
