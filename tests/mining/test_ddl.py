"""DDL comes out as typed operations, and what is not understood is opaque."""

import random

import pytest

from sqlguard.mining.miner import mine
from sqlguard.model import ddl
from sqlguard.model.facts import Settings


def facts_of(sql, dialect):
    return mine(sql.encode(), Settings(dialect))


def operations(sql, dialect):
    return [each for made in facts_of(sql, dialect).definitions for each in made.operations]


@pytest.mark.parametrize(
    ("dialect", "written", "expected"),
    [
        ("postgres", "numeric(8, 2) NOT NULL DEFAULT -1.5", ("numeric", ("8", "2"), False, "-1.5", "")),
        ("postgres", "text[] DEFAULT '{}'::text[] NOT NULL", ("text[]", (), False, "'{}'::text[]", "")),
        ("postgres", "timestamp(3) with time zone", ("timestamp with time zone", ("3",), True, "", "")),
        ("postgres", "bigint GENERATED ALWAYS AS IDENTITY (START 5)", ("bigint", (), False, "", "always")),
        ("postgres", "serial", ("serial", (), False, "", "serial")),
        ("mysql", "enum('a', 'it''s') DEFAULT 'a' COMMENT 'x'", ("enum", ("a", "it's"), True, "'a'", "")),
        ("tsql", "[nvarchar](MAX) NULL CONSTRAINT d DEFAULT (N'')", ("nvarchar", ("max",), True, "(N'')", "")),
        ("tsql", "AS b * 2 PERSISTED NOT NULL", ("", (), False, "", "computed")),
        ("oracle", "VARCHAR2(30 BYTE) DEFAULT ON NULL 'x'", ("varchar2", ("30 byte",), False, "'x'", "")),
        ("bigquery", "ARRAY<STRUCT<x INT64, y STRING>> OPTIONS (description = 'x')", ("array", (), True, "", "")),
        ("clickhouse", "UInt8 CODEC(ZSTD)", ("uint8", (), False, "", "")),
    ],
)
def test_a_column_keeps_what_was_written(dialect, written, expected):
    (added,) = operations(f"CREATE TABLE t (a {written})", dialect)
    column = added.column
    assert (column.type, column.type_arguments, column.nullable, column.default, column.generation) == expected


@pytest.mark.parametrize(
    ("dialect", "actions", "expected"),
    [
        ("postgres", "ALTER a TYPE int USING a::int, ALTER a SET NOT NULL", "AlterType SetNullable"),
        ("postgres", "VALIDATE CONSTRAINT k, SET TABLESPACE fast, INHERIT p", "ValidateConstraint Upkeep AddParent"),
        ("mysql", "CHANGE a b int AFTER c, DROP KEY k", "RenameColumn RedefineColumn MoveColumn DropIndex"),
        ("tsql", "ALTER COLUMN a int NOT NULL", "AlterType SetNullable"),
        ("tsql", "ADD CONSTRAINT d DEFAULT 0 FOR a, b int", "SetDefault AddColumn"),
        ("tsql", "DROP k, COLUMN a, b", "DropConstraint DropColumn DropColumn"),
        ("oracle", "ADD (a NUMBER) MODIFY (b NOT NULL) SET UNUSED (c)", "AddColumn SetNullable DropColumn"),
        ("snowflake", "ADD SEARCH OPTIMIZATION", "Upkeep"),
        ("databricks", "DROP COLUMN address.street", "Opaque"),
        ("mysql", "ADD SYSTEM VERSIONING", "Opaque"),
        ("postgres", "DROP COLUMN ${name}", "Opaque"),
    ],
)
def test_the_actions_of_an_alter(dialect, actions, expected):
    assert [type(each).__name__ for each in operations(f"ALTER TABLE t {actions};", dialect)] == expected.split()


def test_what_decides_a_lock_is_kept():
    check, index = operations(
        "ALTER TABLE t ADD CONSTRAINT k CHECK (a > 0) NOT VALID;"
        "CREATE UNIQUE INDEX CONCURRENTLY i ON t (a, lower(b)) WHERE c;",
        "postgres",
    )
    assert (check.constraint.name, check.constraint.condition, check.checks_rows) == ("k", "a > 0", False)
    assert (index.columns, index.condition, index.is_concurrent, index.constraint.is_key) == (
        ("a", ""),
        "c",
        True,
        False,
    )


def test_statements_that_name_no_table():
    sql = """BEGIN; CREATE TYPE mood AS ENUM ('ok', 'sad'); ALTER TYPE mood ADD VALUE 'glad'; DROP INDEX CONCURRENTLY i;
        CREATE EXTENSION citext; CREATE EXTENSION postgis; ROLLBACK TO here; COMMIT; ALTER TABLE t ATTACH PARTITION u DEFAULT"""
    found = facts_of(sql, "postgres").operations
    kinds = "Transaction CreateType AddMember DropIndex CreateExtension CreateExtension Opaque Transaction"
    assert [type(each).__name__ for each in found] == kinds.split()
    assert found[1].members == ("ok", "sad")


@pytest.mark.parametrize(
    ("dialect", "sql", "is_opaque"),
    [
        ("sqlite", "ATTACH 'other.db' AS other", True),
        ("tsql", "RESTORE DATABASE d FROM DISK = 'd.bak'", True),
        ("snowflake", "CREATE OR REPLACE SCHEMA s CLONE other", True),
        ("postgres", "CREATE DATABASE d WITH OWNER app TEMPLATE other", True),
        ("postgres", "CREATE DATABASE d TEMPLATE = template0", False),
        ("postgres", "CREATE SCHEMA s AUTHORIZATION app", False),
    ],
)
def test_what_may_bring_in_tables_is_opaque(dialect, sql, is_opaque):
    assert any(isinstance(each, ddl.Opaque) for each in facts_of(sql, dialect).operations) == is_opaque


WHOLE = [
    (
        "postgres",
        "CREATE TABLE t ( a int NOT NULL DEFAULT 1 , b text REFERENCES u ( c ) , PRIMARY KEY ( a ) ) INHERITS ( p )",
    ),
    ("postgres", "ALTER TABLE t ADD COLUMN a int UNIQUE , DROP COLUMN b CASCADE , ALTER c SET NOT NULL"),
    ("mysql", "ALTER TABLE t CHANGE a b int unsigned NULL AFTER c , ADD KEY k ( b ) , RENAME COLUMN d TO e"),
    ("tsql", "CREATE TABLE t ( a int IDENTITY ( 1 , 1 ) , CONSTRAINT k UNIQUE CLUSTERED ( a ) ) ON [PRIMARY]"),
    ("oracle", "ALTER TABLE t MODIFY ( a NUMBER ( 5 ) DEFAULT 0 ) DROP ( b , c ) DROP PRIMARY KEY"),
]


@pytest.mark.parametrize(("dialect", "sql"), WHOLE)
def test_an_unknown_clause_opens_the_table(dialect, sql):
    assert not facts_of(sql, dialect).definitions[0].incomplete
    for edited in (f"{sql} FROB y z", sql.replace(" , ", " FROB y z , ", 1) if "( 1" not in sql else f"{sql} FROB"):
        assert facts_of(edited, dialect).definitions[0].incomplete, edited


@pytest.mark.parametrize(("dialect", "sql"), WHOLE)
def test_broken_ddl_still_defines_its_table(dialect, sql):
    rng, (verb, kind, name, *words) = random.Random(0), sql.split()
    for _ in range(150):
        kept = [word if rng.random() < 0.9 else rng.choice(words) for word in words if rng.random() < 0.9]
        broken = " ".join([verb, kind, name, *kept[: rng.randint(0, len(words))]])
        made = facts_of(broken, dialect).definitions[0]
        assert "t" in (made.table.name, made.other and made.other.name), broken
