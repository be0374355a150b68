"""`schema` and `keys`, and how DDL from many files adds up."""

import csv
import io

import pyarrow.parquet
import pytest

import sqlguard

SSMS = """
USE [Clinic]
GO
CREATE TABLE [dbo].[Ward](
	[WardId] [int] IDENTITY(1,1) NOT FOR REPLICATION NOT NULL,
	[Key] [nvarchar](max) NULL,
	[Total] AS ([WardId]*(2)),
 CONSTRAINT [PK_Ward] PRIMARY KEY CLUSTERED ([WardId] ASC) WITH (PAD_INDEX = OFF) ON [PRIMARY]
) ON [PRIMARY] TEXTIMAGE_ON [PRIMARY]
GO
CREATE TABLE [dbo].[Bed]([BedId] [int] PRIMARY KEY, [WardId] [int] NOT NULL)
ALTER TABLE [dbo].[Bed] ADD  DEFAULT ((0)) FOR [WardId]
ALTER TABLE [dbo].[Bed]  WITH NOCHECK ADD  CONSTRAINT [FK] FOREIGN KEY([WardId]) REFERENCES [dbo].[Ward] ([WardId]) ON DELETE SET NULL
ALTER TABLE [dbo].[Bed] CHECK CONSTRAINT [FK]
"""
MYSQLDUMP = """
DROP TABLE IF EXISTS `bed`;
CREATE TABLE `bed` (
  `id` int(10) unsigned NOT NULL AUTO_INCREMENT COMMENT 'it\\'s, references x',
  `key` enum('a','b') CHARACTER SET utf8 DEFAULT NULL,
  ward_id int, at timestamp DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP,
  PRIMARY KEY (`id`) USING BTREE, UNIQUE KEY `u` (`key`(3)), KEY `w` (`ward_id`), INDEX (at),
  CONSTRAINT `f` FOREIGN KEY (`ward_id`) REFERENCES `ward` (`id`) ON UPDATE CASCADE
) ENGINE=InnoDB DEFAULT CHARSET=utf8;
"""
GIT_SCHEMAS = ("COLUMNS", "PRIMARY_KEYS", "FOREIGN_KEYS")


def tables(folder, *arguments):
    [entry] = folder.data("schema", *arguments).values()
    return {name: {key: table[key] for key in GIT_SCHEMAS} for name, table in entry["TABLES"].items()}


def keys(folder):
    return {
        (k["table"], *k["columns"], k["ref_table"], *k["ref_columns"]): (k["evidence"], k["files"])
        for k in folder.data("keys")["keys"]
    }


def test_ssms_output(folder):
    assert tables(folder.write({"a.sql": SSMS.encode("utf-16")})) == {
        "Clinic.dbo.Bed": {
            "COLUMNS": [["BedId", "int"], ["WardId", "int"]],
            "PRIMARY_KEYS": ["BedId"],
            "FOREIGN_KEYS": [
                {"FOREIGN_KEY": ["WardId"], "REFERENCE_TABLE": "Clinic.dbo.Ward", "REFERENCE_COLUMN": ["WardId"]}
            ],
        },
        "Clinic.dbo.Ward": {
            "COLUMNS": [["WardId", "int"], ["Key", "nvarchar"], ["Total", ""]],
            "PRIMARY_KEYS": ["WardId"],
            "FOREIGN_KEYS": [],
        },
    }


def test_mysqldump_output(folder):
    assert tables(folder.write({"a.sql": MYSQLDUMP}))["bed"] == {
        "COLUMNS": [["id", "int"], ["key", "enum"], ["ward_id", "int"], ["at", "timestamp"]],
        "PRIMARY_KEYS": ["id"],
        "FOREIGN_KEYS": [{"FOREIGN_KEY": ["ward_id"], "REFERENCE_TABLE": "ward", "REFERENCE_COLUMN": ["id"]}],
    }


def test_schema_shows_nullability_defaults_and_what_opened_a_table(folder):
    first = "CREATE TABLE a (id int PRIMARY KEY, code varchar(8) DEFAULT 'x'); CREATE TABLE b (id int);"
    folder.write(
        {"migrations/1.sql": first, "migrations/2.sql": "ALTER TABLE b FROB x;", "c.sql": "CREATE TABLE c (i int)"}
    )
    [entry] = folder.data("schema", "--dialect", "postgres").values()
    assert entry["TABLES"]["a"]["COLUMN_DETAILS"] == [
        {"NAME": "id", "TYPE": "int", "NULLABLE": False, "DEFAULT": None},
        {"NAME": "code", "TYPE": "varchar(8)", "NULLABLE": True, "DEFAULT": "(?)"},
    ]
    assert {name: (table["CLOSED"], table["OPENED_BY"]) for name, table in entry["TABLES"].items()} == {
        "a": (True, None),
        "b": (False, "migrations/2.sql:1: `FROB x` was not understood"),
        "c": (False, "the DDL in c.sql may be out of date"),
    }


@pytest.mark.parametrize(
    ("dialect", "later", "keyed"),
    [
        ("postgres", "DROP INDEX CONCURRENTLY IF EXISTS other, one", ["b"]),
        ("postgres", "DROP INDEX archive.one, other", ["a", "b"]),
        ("postgres", "CREATE UNIQUE INDEX three ON app.a (code); DROP INDEX one", ["a", "b"]),
        ("postgres", "CREATE UNIQUE INDEX three ON app.a (code); DROP INDEX one; DROP INDEX three", ["b"]),
        ("postgres", "DROP INDEX one; CREATE UNIQUE INDEX one ON app.a (code)", ["a", "b"]),
        ("postgres", "ALTER TABLE app.a RENAME TO c; DROP INDEX app.one", ["b"]),
        ("mysql", "DROP INDEX two ON app.b", ["a"]),
        ("mysql", "DROP INDEX two ON app.a", ["a", "b"]),
        ("tsql", "DROP INDEX a.one", ["b"]),
    ],
)
def test_a_dropped_index_is_no_longer_a_key(folder, dialect, later, keyed):
    first = """CREATE TABLE app.a (code int); CREATE UNIQUE INDEX one ON app.a (code);
        CREATE TABLE app.b (code int); CREATE UNIQUE INDEX two ON app.b (code);"""
    folder.write({"sqlguard.toml": f'dialect = "{dialect}"', "migrations/1.sql": first, "migrations/2.sql": later})
    catalogue = sqlguard.read_paths(folder.root)._project.catalogue
    standing = filter(None, map(catalogue.table, catalogue.names()))
    assert [table.name.name for table in standing if table.unique_keys] == keyed


@pytest.mark.parametrize(
    ("character_set", "types"),
    [("utf8mb4 COLLATE utf8mb4_bin", ["int", "varchar", "", "", "longtext"]), ("binary", ["int", "", "", "", ""])],
)
def test_a_type_that_another_character_set_may_change_is_not_known(folder, character_set, types):
    first = "CREATE TABLE a (id int, code varchar(8), page varchar(20000), note text, book longtext);"
    later = f"ALTER TABLE a CONVERT TO CHARACTER SET {character_set};"
    folder.write({"sqlguard.toml": 'dialect = "mysql"', "migrations/1.sql": first, "migrations/2.sql": later})
    assert [each for _, each in tables(folder)["a"]["COLUMNS"]] == types


def test_the_api_lists_declared_columns(folder):
    folder.write(
        {
            "migrations/1.sql": "CREATE TABLE a (id int NOT NULL);",
            "migrations/2.sql": "ALTER TABLE a ADD b text DEFAULT '';",
        }
    )
    rows = [
        (each.table, each.name, each.type, each.nullable, each.default, each.closed)
        for each in sqlguard.read_paths(folder.root).schema()
    ]
    assert rows == [("a", "id", "int", False, None, True), ("a", "b", "text", True, "(?)", True)]


def test_per_file_drops_copies_and_keeps_a_file_of_alters(folder):
    alters = "ALTER TABLE bed ADD FOREIGN KEY (room) REFERENCES room (id), ADD FOREIGN KEY (a, b) REFERENCES c (a, b);"
    folder.write({"a.sql": MYSQLDUMP, "copy.sql": MYSQLDUMP, "keys.sql": alters, "query.sql": "SELECT 1"})
    schemas = folder.data("schema", "--per-file")
    assert list(schemas) == ["a.sql", "keys.sql"]
    assert [key["REFERENCE_TABLE"] for key in schemas["keys.sql"]["TABLES"]["bed"]["FOREIGN_KEYS"]] == ["room", "c"]
    assert len(tables(folder)["bed"]["FOREIGN_KEYS"]) == 3


def test_the_foreign_key_data_set(folder):
    folder.write({"a.sql": 'CREATE TABLE p (id int PRIMARY KEY); CREATE TABLE "=c" (n int, p_id int REFERENCES p);'})
    [row] = csv.DictReader(io.StringIO(folder.sqlguard("schema", "--per-file", "--format", "csv").out))
    assert list(row.values()) == ["a.sql", "'=c", "p", '["n", "p_id"]', '["id"]', "[]", '["id"]', "p_id", "id"]
    assert folder.sqlguard("schema", "--per-file", "--format", "parquet", "--output", "k.parquet").code == 0
    [stored] = pyarrow.parquet.read_table(folder.root / "k.parquet").to_pylist()
    assert list(stored) == list(row)
    assert (stored["table_name_a"], stored["columns_a"]) == ("=c", ["n", "p_id"])


def test_migrations_apply_in_version_order_and_each_sees_its_own_day(folder):
    folder.write(
        {
            "db/V1__a.sql": "CREATE TABLE a (id int PRIMARY KEY, old int); CREATE TABLE b (id int, a_id int REFERENCES a); CREATE TABLE z (i int);",
            "db/V2__use.sql": "SELECT 1 FROM a JOIN z ON z.i = a.old;\nSELECT 1 FROM a JOIN z ON z.i = a.late;",
            "db/V9__add.sql": "ALTER TABLE a ADD COLUMN mid int; ALTER TABLE b DROP CONSTRAINT b_a_id_fkey;",
            "db/V10__change.sql": "ALTER TABLE a DROP COLUMN old; ALTER TABLE a RENAME COLUMN mid TO late; ALTER TABLE b RENAME TO c;",
            "db/U10__change.sql": "DROP TABLE a;",
            "report.sql": "SELECT 1 FROM a JOIN z ON z.i = a.late;\nSELECT 1 FROM a JOIN z ON z.i = a.old;",
        }
    )
    assert {name: (table["COLUMNS"], table["FOREIGN_KEYS"]) for name, table in tables(folder).items()} == {
        "a": ([["id", "int"], ["late", "int"]], []),
        "c": ([["id", "int"], ["a_id", "int"]], []),
        "z": ([["i", "int"]], []),
    }
    assert folder.findings() == [
        ("db/V10__change.sql", 1, "dropped-object-in-use"),
        ("db/V2__use.sql", 2, "unresolved-join-key"),
        ("report.sql", 2, "unresolved-join-key"),
    ]


def test_the_undo_part_of_a_migration_is_not_applied(folder):
    folder.write({"migrations/001_a.sql": "-- +goose Up\nCREATE TABLE a (id int);\n-- +goose Down\nDROP TABLE a;"})
    assert list(tables(folder)) == ["a"]


@pytest.mark.parametrize(
    ("other", "is_flagged"),
    [
        ("CREATE TABLE s.a (id int)", True),
        ("CREATE TABLE s.a (id int, y int)", True),
        ("CREATE TABLE s.a (id int, x int)", False),
        ("ALTER TABLE s.a ADD x int", False),
        ("CREATE TABLE t.a (id int, x int)", True),
        ("DROP TABLE s.a", True),
    ],
)
def test_a_column_is_missing_if_every_definition_lacks_it(folder, other, is_flagged):
    folder.write(
        {"one.sql": "CREATE TABLE s.a (id int)", "two.sql": other, "q.sql": "SELECT 1 FROM s.a JOIN z ON z.i = a.x"}
    )
    assert folder.findings() == [("q.sql", 1, "unresolved-join-key")] * is_flagged


def test_bare_columns_and_stars_resolve_across_files(folder):
    folder.write(
        {
            "ddl.sql": "CREATE TABLE a (a_id int, x int); CREATE TABLE b (b_id int, y int); CREATE TABLE c (z int);",
            "view.sql": "CREATE VIEW v AS SELECT * FROM a JOIN b ON b_id = x",
            "copy.sql": "SELECT * INTO copied FROM v",
            "q.sql": "SELECT 1 FROM v JOIN c ON z = y",
        }
    )
    assert folder.mine().keys == {"a.x=b.b_id", "b.y=c.z"}
    assert [name for name, _ in tables(folder)["copied"]["COLUMNS"]] == ["a_id", "x", "b_id", "y"]


def test_views_and_synonyms_that_refer_to_each_other_end(folder):
    folder.write(
        {
            "a.sql": "CREATE VIEW a AS SELECT * FROM b; CREATE SYNONYM s FOR t;",
            "b.sql": "CREATE VIEW b AS SELECT * FROM a; CREATE SYNONYM t FOR s;",
            "q.sql": "UPDATE a SET x = 1 WHERE id = 1; DELETE FROM s WHERE id = 1; SELECT 1 FROM a JOIN s ON s.id = a.id",
        }
    )
    assert folder.findings("--protect", "other") == [("a.sql", 1, "dependency-cycle")]


def test_keys_with_each_kind_of_evidence(folder):
    usual = "SELECT 1 FROM lab l JOIN patients p ON p.id = l.pat_key JOIN visit v ON v.who = p.id"
    folder.write(
        {
            "sqlguard.toml": 'foreign-keys = ["note(author) -> patients(id)"]',
            "ddl.sql": """CREATE TABLE patients (id int PRIMARY KEY); CREATE TABLE OrderStatuses (StatusCode text PRIMARY KEY);
                CREATE TABLE visit (id int PRIMARY KEY, who int REFERENCES patients, StatusCode text, paid int);
                CREATE TABLE bill (id int PRIMARY KEY, first_visit_id int, patient text)""",
            **{f"{n}.sql": usual for n in range(3)},
        }
    )
    assert keys(folder) == {
        ("visit", "who", "patients", "id"): ("declared", 3),
        ("note", "author", "patients", "id"): ("configured", 0),
        ("lab", "pat_key", "patients", "id"): ("usage", 3),
        ("visit", "StatusCode", "OrderStatuses", "StatusCode"): ("name", 0),
        ("bill", "first_visit_id", "visit", "id"): ("name", 0),
    }


def test_a_unique_index_is_a_key_unless_it_is_partial(folder):
    ddl = "CREATE TABLE a (id int PRIMARY KEY, x int, y int); CREATE TABLE b (id int PRIMARY KEY, a_id int REFERENCES a, x int, y int);"
    indexes = "CREATE UNIQUE INDEX i ON a USING btree (x); CREATE UNIQUE INDEX j ON a (y) WHERE id > 5;"
    folder.write(
        {
            "ddl.sql": ddl,
            "index.sql": indexes,
            "q.sql": "SELECT 1 FROM a JOIN b ON b.a_id = a.x;\nSELECT 1 FROM a JOIN b ON b.a_id = a.y",
        }
    )
    complaints = [each["message"].partition(";")[0].rpartition(", ")[2] for each in folder.data("check")["findings"]]
    assert complaints == ["which are two different keys", "not on their foreign key"]
