"""`schema` says that a column has a default, and shows no literal of it."""

import pytest

import sqlguard

COLUMNS = [
    ("postgres", "text DEFAULT 'hunter2'", "text", "(?)"),
    ("postgres", "text DEFAULT $$hunter2$$", "text", "(?)"),
    ("postgres", "text DEFAULT md5('hunter2') || now()", "text", "(?)"),
    ("postgres", "numeric(10,2) DEFAULT 4711", "numeric(10,2)", "(?)"),
    ("sqlite", "text DEFAULT hunter2", "text", "(?)"),
    ("mysql", "enum('new','a)b') DEFAULT 'new'", "enum('new','a)b')", "(?)"),
    ("postgres", "timestamp DEFAULT now()", "timestamp", "now()"),
    ("mysql", "datetime DEFAULT CURRENT_TIMESTAMP", "datetime", "CURRENT_TIMESTAMP"),
    ("tsql", "datetime DEFAULT (getdate())", "datetime", "(getdate())"),
]


@pytest.mark.parametrize(("dialect", "written", "kind", "default"), COLUMNS)
def test_no_literal_is_shown(folder, dialect, written, kind, default):
    ddl = f"CREATE TABLE account (code {written});"
    [row] = sqlguard.read_sql(ddl, dialect=dialect).schema()
    assert (row.type, row.default) == (kind, default)
    folder.write({"ddl.sql": ddl})
    for options in ((), ("--per-file",)):
        [entry] = folder.data("schema", "--dialect", dialect, *options).values()
        [column] = entry["TABLES"]["account"]["COLUMN_DETAILS"]
        assert (column["TYPE"], column["DEFAULT"]) == (kind, default)
